import shutil

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import vocat
from benchmarks.copies import EDITS, cropped, dimmed, next_frame, plant, resized, turned
from vocat.data import likeness
from vocat.data.copies import find_copies, picture_hashes, seen_before
from vocat.recipes.training import train
from vocat.runtime.files import file_digest


def clouds(seed, size=(200, 150)):
    """Noise at several scales, which has a photograph's mix of outline and detail."""
    rng = np.random.default_rng(seed)
    layers = [cv2.resize(rng.normal(size=(n, n)), size, interpolation=2) for n in (4, 10, 25, 60)]
    return Image.fromarray((128 + 22 * sum(layers)).clip(0, 255).astype(np.uint8)).convert("RGB")


def part(seed):
    """Aligned parts share their bold structure, and differ only in a faint grain."""
    pixels = 150 + (np.array(clouds(seed, (160, 160))) - 128.0) / 8
    pixels[30:34] = pixels[80:84] = pixels[126:130] = pixels[:, :5] = pixels[:, -5:] = 20
    return Image.fromarray(pixels.astype(np.uint8))


def before_one_wall(seed):
    wall, (left, top) = clouds(999), np.random.default_rng(seed).integers(30, 70, 2)
    wall.paste(clouds(seed, (60, 50)), (int(left), int(top)))
    return wall


def save(folder, images, suffix=".jpg"):
    folder.mkdir(exist_ok=True)
    images = list(images)
    paths = [folder / f"{row}{suffix}" for row in range(len(images))]
    for image, path in zip(images, paths):
        image.save(path, quality=90)
    return paths


def tagged(path):
    content, copy = path.read_bytes(), path.with_stem(f"{path.stem}-tagged")
    copy.write_bytes(content[:2] + b"\xff\xfe\x00\x09holiday" + content[2:])
    return copy


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    return save(tmp_path_factory.mktemp("clouds"), map(clouds, range(28)))


def test_each_kind_of_copy_joins_its_original_and_nothing_else(photos, tmp_path):
    sets = find_copies(photos + plant(photos, tmp_path))
    assert sets == [[row, row + len(photos)] for row in range(len(photos))]


@settings(max_examples=15)
@given(st.integers(100, 10**6), st.sampled_from(list(EDITS)), st.permutations(range(6)))
def test_a_copy_is_found_wherever_it_is_listed(photos, tmp_path_factory, seed, edit, order):
    pair = [clouds(seed), EDITS[edit](clouds(seed), np.random.default_rng(seed))]
    paths = [*save(tmp_path_factory.mktemp("pair"), pair), *photos[:3], None]
    assert find_copies([paths[row] for row in order]) == [sorted(map(order.index, (0, 1)))]


def test_long_bursts_stay_whole_and_apart(tmp_path, rng):
    frames = [next_frame(clouds(seed), rng) for seed in range(3) for _ in range(30)]
    assert find_copies(save(tmp_path, frames)) == np.arange(90).reshape(3, 30).tolist()


def test_a_slow_pan_does_not_chain_the_whole_set(tmp_path):
    view = np.hstack([clouds(seed) for seed in range(4)])
    frames = [Image.fromarray(view[:, left : left + 200]) for left in range(0, 560, 8)]
    assert 10 < max(map(len, find_copies(save(tmp_path, frames)))) <= 35


@pytest.mark.parametrize("draw", [part, before_one_wall])
def test_look_alikes_are_told_from_their_copies(draw, tmp_path, rng):
    paths = save(tmp_path, map(draw, range(60)))
    copies = save(tmp_path / "copies", (turned(draw(seed), rng) for seed in range(5)))
    assert find_copies(paths + copies) == [[row, 60 + row] for row in range(5)]
    seen = seen_before(copies + paths[40:], picture_hashes(paths[:40]))
    assert seen.tolist() == [True] * 5 + [False] * 20


def test_the_drawn_sets_hold_no_copies(demo, scenes):
    for data in (demo, scenes):
        assert len(set(data.everything.groups)) == len(data.everything)


def test_solar_cells_only_look_alike(real_data):
    paths = sorted(real_data.glob("solar-cells/*.jpg"))
    assert sum(map(len, find_copies(paths))) <= 0.1 * len(paths)
    assert seen_before(paths[200:], picture_hashes(paths[:200])).sum() <= 3


def test_copies_with_random_labels_score_at_chance(tmp_path, rng):
    for seed, label in enumerate(rng.permutation(80) % 4):
        image = clouds(seed)
        copies = [image, cropped(image, rng), resized(turned(image, rng), rng), dimmed(image, rng)]
        (tmp_path / f"class{label}").mkdir(exist_ok=True)
        for number, copy in enumerate(copies):
            copy.save(tmp_path / f"class{label}" / f"{seed}-{number}.jpg")
    data = vocat.load_dataset(tmp_path)
    assert len(set(data.everything.groups)) == 80
    trial = train(vocat.recipe("fast"), data)
    assert (trial.scores.argmax(axis=1) == trial.split.labels.argmax(axis=1)).mean() < 0.55


def test_odd_files_join_only_their_own_pixels(photos, tmp_path):
    odd = [Image.new("L", (50, 50), grey) for grey in (0, 90, 255)]
    odd += [clouds(1, (1, 1)), clouds(2, (2, 3)), clouds(3, (900, 1)), clouds(4, (2, 700))]
    paths = save(tmp_path, odd)
    (tmp_path / "empty.jpg").touch()
    (tmp_path / "cut.jpg").write_bytes(photos[0].read_bytes()[:900])
    bad = [tmp_path / name for name in ("empty.jpg", "cut.jpg", "cut.jpg", "missing.jpg", ".")]
    assert find_copies([*paths, *bad, None, tagged(paths[1])]) == [[1, 13]]
    assert find_copies(bad) == find_copies(photos[:1]) == find_copies([]) == []
    seen = seen_before([tagged(paths[0]), *paths[1::2], bad[0]], picture_hashes(paths[::2]))
    assert seen.tolist() == [True, False, False, False, False]


def test_a_second_search_decodes_nothing_until_a_file_changes(tmp_path, empty_cache, monkeypatch):
    paths = save(tmp_path, map(clouds, range(3)))
    assert find_copies(paths) == []
    with monkeypatch.context() as patch:
        patch.delattr(likeness, "read_image")
        assert find_copies(paths) == []
    shutil.copy(paths[0], paths[2])
    assert find_copies(paths) == [[0, 2]]


def test_an_unwritable_cache_does_not_stop_the_search(photos, empty_cache):
    empty_cache.touch()
    with pytest.warns(UserWarning, match="could not be cached"):
        assert find_copies([photos[0], photos[1], photos[0]]) == [[0, 2]]


@pytest.mark.parametrize("edit", [edit for edit in EDITS if edit != "next frame"])
def test_hashes_know_an_edited_picture_and_no_other(edit, photos, tmp_path, rng):
    edited = save(tmp_path, (EDITS[edit](clouds(seed), rng) for seed in range(8)))
    assert seen_before(edited, picture_hashes(photos[:4])).tolist() == [True] * 4 + [False] * 4


def test_hashes_are_small_and_know_a_tagged_picture(photos):
    hashes = picture_hashes(photos[:1])
    assert hashes.nbytes <= 256
    assert seen_before([tagged(photos[0]), photos[1]], hashes).tolist() == [True, False]
    assert seen_before([], hashes).shape == (0,)
    assert not seen_before(photos, picture_hashes([])).any()


def test_the_file_hashes_of_old_models_still_work(photos):
    old = np.array([int(file_digest(photos[1])[:16], 16)], np.uint64)
    assert seen_before(photos[:3], old).tolist() == [False, True, False]
    assert not seen_before(photos, []).any()


@pytest.mark.parametrize(
    "damage",
    [np.zeros((2, 7), np.uint64), np.zeros((2, 30)), np.uint64(3), "text", None, [[1], [2, 3]]],
)
def test_damaged_hashes_are_refused(damage, photos):
    with pytest.raises(vocat.InputError, match="damaged"):
        seen_before(photos[:1], damage)


@pytest.mark.parametrize("word", [0, 2**64 - 1])
def test_hashes_of_the_right_shape_but_no_picture_match_nothing(word, photos):
    assert not seen_before(photos[:3], np.full((4, 30), word, np.uint64)).any()
