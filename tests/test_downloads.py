import functools
import hashlib
import http.server
import io
import shutil
import tarfile
import threading
import zipfile
from pathlib import Path
from types import SimpleNamespace

import pytest

import vocat
from vocat.data import archives, downloads, fetching


@pytest.fixture
def served(class_folders, tmp_path, empty_cache, monkeypatch):
    """An archive on a loopback server, as (address, path)."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    archive = Path(
        shutil.make_archive(tmp_path / "photos", "tar", class_folders.parent, class_folders.name)
    )
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/photos.tar", archive
        server.shutdown()


def test_a_download_is_checked_unpacked_and_kept(served, monkeypatch):
    address, archive = served
    monkeypatch.setitem(
        downloads.DOWNLOADS, "voc2008", {address: hashlib.md5(archive.read_bytes()).hexdigest()}
    )
    assert len(vocat.load_dataset("voc2008").everything) == 48
    archive.unlink()
    assert vocat.load_dataset("VOC2008").classes == ["city", "coast", "forest"]


@pytest.mark.parametrize("suffix", ["", ".missing"])
def test_a_wrong_checksum_or_dead_link_says_how_to_pass_an_archive(
    served, empty_cache, monkeypatch, suffix
):
    monkeypatch.setitem(downloads.DOWNLOADS, "voc2008", {served[0] + suffix: "0" * 32})
    with pytest.raises(vocat.InputError, match=r"--dataset path/to/photos.tar"):
        vocat.load_dataset("voc2008")
    assert not [path for path in empty_cache.rglob("*") if path.is_file()]


def test_a_download_without_a_checksum_has_its_contents_counted(served, monkeypatch):
    monkeypatch.setitem(downloads.DOWNLOADS, "scenes8", {served[0]: None})
    with pytest.raises(vocat.InputError, match="should hold"):
        vocat.load_dataset("scenes8")


def test_a_damaged_data_set_in_the_cache_is_built_again(served, empty_cache):
    photo = vocat.load_dataset(served[1]).train.paths[0]
    content = photo.read_bytes()
    photo.write_bytes(content[:100])
    assert vocat.load_dataset(served[1]).train.paths[0].read_bytes() == content


@pytest.mark.parametrize("kind", ["zip", "gztar"])
def test_a_local_archive_reads_like_its_folder(class_folders, tmp_path, empty_cache, kind):
    archive = Path(shutil.make_archive(tmp_path / "photos", kind, class_folders))
    assert vocat.load_dataset(archive).test.ids == vocat.load_dataset(class_folders).test.ids
    archive.write_bytes(archive.read_bytes()[:50_000])
    with pytest.raises(vocat.InputError, match="not a whole"):
        vocat.load_dataset(archive)


@pytest.mark.parametrize(
    "name",
    [
        "../escape.jpg",
        "a/../../escape.jpg",
        "..\\escape.jpg",
        "ROOT/escape.jpg",
        "/ROOT/escape.jpg",
        "link",
    ],
)
@pytest.mark.parametrize("kind", ["tar", "zip"])
def test_archives_cannot_write_outside_their_folder(tmp_path, name, kind):
    archive, name = tmp_path / f"bad.{kind}", name.replace("ROOT", tmp_path.as_posix())
    if kind == "zip":
        member = zipfile.ZipInfo(name)
        member.external_attr = (0o120777 << 16) * (name == "link")
        with zipfile.ZipFile(archive, "w") as file:
            file.writestr(member, "..")
    else:
        member = tarfile.TarInfo(name)
        member.type, member.linkname = (
            (tarfile.SYMTYPE, "..") if name == "link" else (tarfile.REGTYPE, "")
        )
        with tarfile.open(archive, "w") as file:
            file.addfile(member, io.BytesIO())
    (tmp_path / "inside").mkdir()
    with pytest.raises(vocat.InputError, match="unsafe"):
        archives.unpack(archive, tmp_path / "inside")
    assert not (tmp_path / "escape.jpg").exists()


@pytest.fixture
def flaky(rng, monkeypatch):
    """A server that hangs up after 100 kB of each reply. Its settings can be changed."""
    state = SimpleNamespace(content=rng.bytes(450_000), resumes=True, starts=[])

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            asked = self.headers["Range"] if state.resumes else None
            start = int(asked.removeprefix("bytes=").rstrip("-")) if asked else 0
            state.starts.append(start)
            self.send_response(206 if asked else 200)
            self.send_header("Content-Length", len(state.content) - start)
            self.end_headers()
            self.wfile.write(state.content[start:][:100_000])

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(fetching, "_WAITS", (0, 0))
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        state.url = f"http://127.0.0.1:{server.server_port}/large"
        yield state
        server.shutdown()


def test_a_download_resumes_each_time_that_the_connection_drops(flaky, tmp_path):
    assert fetching.fetch("it", flaky.url, None, tmp_path, "").read_bytes() == flaky.content
    assert len(flaky.starts) == 5 and flaky.starts == sorted(set(flaky.starts))


def test_a_download_that_gets_no_further_stops_and_leaves_nothing(flaky, tmp_path):
    flaky.resumes = False
    with pytest.raises(vocat.InputError, match="could not be downloaded"):
        fetching.fetch("it", flaky.url, None, tmp_path, "")
    assert flaky.starts == [0, 0, 0] and not list(tmp_path.iterdir())
