import io
import json
import os
import zipfile
from pathlib import Path

import numpy as np
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import vocat
from vocat.features.descriptors import dinov2

DATA = Path(__file__).with_name("data")
RELEASED = sorted(DATA.glob("*.vocat"))


def textures():
    """The pictures that the released models were checked on. They must never change."""
    ys, xs = np.mgrid[:64, :80]
    waves = [
        np.sin(xs / p + ys / q) * np.cos(xs * ys / 900)
        for p, q in ((2, 50), (50, 2), (3, 3), (4, -9))
    ]
    return [np.dstack([0.5 + wave * gain for gain in (0.4, 0.3, -0.2)]) for wave in waves]


def rewritten(source, target, change):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        for name in old.namelist():
            new.writestr(name, change(name, old.read(name)))
    return target


@pytest.mark.parametrize("path", RELEASED, ids=lambda path: path.name)
def test_models_saved_by_a_release_still_predict_the_same(path, require):
    require("learned" not in path.name or dinov2.available(), "DINOv2's weights")
    expected = json.loads((DATA / "predictions.json").read_text(encoding="utf-8"))[path.name]
    tolerance = 0.003 if "learned" in path.name else 0.02
    np.testing.assert_allclose(
        vocat.load_model(path).predict_proba(textures()), expected, atol=tolerance
    )


@pytest.mark.parametrize("path", RELEASED, ids=lambda path: path.name)
def test_no_array_of_the_wrong_shape_or_range_reaches_a_kernel(path, tmp_path, require):
    require("learned" not in path.name or dinov2.available(), "DINOv2's weights")
    changes = [
        lambda a: a[:-1],
        lambda a: a[..., :-1],
        lambda a: a + 10**6 if a.dtype.kind == "i" else a * np.nan,
        lambda a: a.astype(object),
    ]
    refused = 0
    with zipfile.ZipFile(path) as archive:
        members = [name for name in archive.namelist() if name.endswith(".npy")]
    for member in members:
        for alter in changes:

            def change(name, content, member=member, alter=alter):
                if name != member:
                    return content
                np.save(buffer := io.BytesIO(), alter(np.load(io.BytesIO(content))))
                return buffer.getvalue()

            try:
                model = vocat.load_model(rewritten(path, tmp_path / "model", change))
            except vocat.InputError:
                refused += 1
            else:  # What gets through changes no class's probability.
                expected = vocat.load_model(path).predict_proba(textures()[:1])
                np.testing.assert_array_equal(
                    model.predict_proba(textures()[:1]), expected[:, : len(model.classes_)]
                )
    assert refused > 2 * len(members)


@pytest.mark.parametrize(
    "old, new, message",
    [
        (b'"version": 1', b'"version": 2', "newer vocat"),
        (b"FisherVectors", b"load_dataset", "damaged"),
        (b"vocat-model", b"other", "not a vocat model"),
        (b"{", b"[", "damaged"),
    ],
)
def test_newer_and_foreign_files_are_refused(tmp_path, old, new, message):
    path = rewritten(
        DATA / "v1-fisher.vocat",
        tmp_path / "model",
        lambda name, b: b.replace(old, new) if name == "tree.json" else b,
    )
    with pytest.raises(vocat.InputError, match=message):
        vocat.load_model(path)


def test_flipped_bytes_never_change_a_prediction(tmp_path, rng):
    content = (DATA / "v1-fisher.vocat").read_bytes()
    expected = vocat.load_model(DATA / "v1-fisher.vocat").predict_proba(textures()[:1])
    refused = 0
    for place in rng.integers(len(content), size=150):
        (tmp_path / "model").write_bytes(
            content[:place] + bytes([content[place] ^ 4]) + content[place + 1 :]
        )
        try:
            np.testing.assert_array_equal(
                vocat.load_model(tmp_path / "model").predict_proba(textures()[:1]), expected
            )
        except vocat.InputError:
            refused += 1
    assert refused > 100


def test_a_failed_save_leaves_the_old_model(tmp_path, monkeypatch):
    path, model = tmp_path / "model", vocat.PLSA(n_topics=2).fit(np.eye(4))
    path.write_bytes(b"old")
    with pytest.raises(vocat.InputError, match="StandardScaler cannot be saved"):
        vocat.save_model(make_pipeline(model, StandardScaler()).fit(np.eye(4)), path)
    with pytest.raises(ValueError, match="not fitted"):
        vocat.save_model(vocat.recipe(), path)
    monkeypatch.setattr(os, "fsync", lambda _: (_ for _ in ()).throw(KeyboardInterrupt))
    with pytest.raises(KeyboardInterrupt):
        vocat.save_model(model, path)
    assert list(tmp_path.iterdir()) == [path] and path.read_bytes() == b"old"
