import functools
import hashlib
import http.server
import os
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import save_file
from scipy.special import softmax
from sklearn.preprocessing import normalize

import vocat
from vocat.features.descriptors import dinov2, transformer
from vocat.features.descriptors.integer_attention import attend
from vocat.features.descriptors.integer_layer import IntegerLayer
from vocat.features.descriptors.integer_products import as_factor, multiply

REFERENCE = np.load(Path(__file__).with_name("data") / "v1-tokens.npz")


@pytest.fixture(scope="module")
def network(require):
    require(dinov2.available(), "DINOv2's weights")
    return dinov2.network()


def waves(height, width):
    """The pictures whose tokens PyTorch gave. They must never change."""
    ys, xs = np.mgrid[:height, :width]
    periods = (5, 40), (30, 7), (11, -13)
    planes = [np.sin(xs / p + ys / q) * np.cos(xs * ys / 9000) for p, q in periods]
    return (0.5 + 0.5 * np.dstack(planes)).astype(np.float32)


@pytest.fixture(scope="module", params=["OpenCV", "integers"])
def engine(network, request):
    """Each way of doing the layers' work, whichever this processor would get."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(transformer, "has_feature", lambda _: request.param == "integers")
        return transformer.Transformer(network.weights)


@pytest.mark.parametrize("size", REFERENCE.files)
def test_the_tokens_are_pytorchs(engine, size, monkeypatch):
    monkeypatch.setattr(dinov2, "network", lambda: engine)
    _, patches, whole = dinov2.tokens(waves(*map(int, size.split("x"))))
    np.testing.assert_allclose(np.vstack([whole[0], patches])[::40], REFERENCE[size], atol=1e-3)


@pytest.mark.parametrize("n_tokens", [1, 31, 64, 97, 1089])
def test_an_integer_layer_is_opencvs_at_any_number_of_tokens(network, n_tokens, rng):
    layer, tokens = network.layers[5], rng.normal(size=(n_tokens, 384)).astype(np.float32)
    change = layer(tokens) - tokens
    ours = IntegerLayer(layer.folded(), 6, 1e-6)(tokens) - tokens
    np.testing.assert_allclose(ours, change, atol=0.005 * abs(change).max())


@given(st.integers(1, 150), st.sampled_from([1e-3, 1, 30]), st.integers(0, 99))
def test_integer_attention_is_numpys_whether_it_is_flat_or_sharp(n_tokens, sharpness, seed):
    tokens = np.random.default_rng(seed).normal(size=(n_tokens, 3, 2, 32)).astype(np.float32)
    tokens[:, 0] *= sharpness / 8
    tokens[:, 2] += 3  # Flat attention on values of one sign gives the largest sums.
    queries, keys, values = tokens.transpose(1, 2, 0, 3)
    expected = softmax(queries @ keys.mT, axis=2) @ values
    ours = attend(tokens.reshape(n_tokens, -1), 2).reshape(n_tokens, 2, 32).swapaxes(0, 1)
    np.testing.assert_allclose(ours, expected, atol=0.003 + 0.0003 * sharpness)


@given(st.integers(1, 150), st.sampled_from([32, 96]), st.sampled_from([64, 128]))
def test_an_integer_product_keeps_four_digits_of_each_rows_length(n_rows, length, n_columns):
    rng = np.random.default_rng(n_rows)
    rows = (rng.normal(size=(n_rows, length)) * rng.lognormal(0, 4, (n_rows, 1))).astype("f4")
    columns = rng.normal(size=(n_columns, length)).astype(np.float32)
    columns[0] = rows[0]  # The largest sum that there can be.
    ours = multiply(rows, as_factor(columns.T), np.zeros(n_columns, "f4"))
    lengths = np.outer(*(np.linalg.norm(side, axis=1) for side in (rows, columns)))
    assert (abs(ours - rows @ columns.T) < 1e-4 * lengths).all()


def test_the_setting_is_the_mean_patch_of_an_earlier_layer(network):
    tokens = network.embed(dinov2.network_input(waves(60, 90), 24))
    for layer in network.layers[: dinov2.SETTING_DEPTH]:
        tokens = layer(tokens)
    expected = normalize(normalize(network.finish(tokens))[1:].mean(axis=0, keepdims=True))[0]
    np.testing.assert_allclose(dinov2.tokens(waves(60, 90), 24)[2][1], expected, atol=1e-3)


def test_the_attention_is_a_softmax_of_queries_against_keys(network):
    tokens, layer = network.embed(dinov2.network_input(waves(40, 60), 24)), network.layers[0]
    normal, weights = network.normalise(tokens, "encoder.layer.0.norm1"), layer.weights
    queries, keys = (
        (normal @ weights[f"{name}_weight"].T + weights[f"{name}_bias"]).reshape(-1, 6, 64)
        for name in ("query", "key")
    )
    expected = softmax(np.einsum("qhd,khd->hqk", queries, keys) / 8, axis=2)
    np.testing.assert_allclose(layer.attention(tokens), expected, atol=1e-4)


def test_a_pictures_vector_depends_on_neither_its_batch_nor_the_threads(network):
    photos = [waves(40 + 9 * n, 120 - 7 * n) for n in range(5)]
    together = vocat.LearnedFeatures(n_jobs=2).fit_transform(photos)
    alone = vocat.LearnedFeatures(n_jobs=1).fit_transform(photos[::-2])
    np.testing.assert_array_equal(alone, together[::-2])


def test_a_folder_of_weights_that_were_saved_again_works(network, tmp_path, monkeypatch):
    expected = dinov2.tokens(waves(30, 40))[1]
    save_file(network.weights, tmp_path / dinov2.FILE, {"saved": "again"})
    monkeypatch.setenv("VOCAT_DINOV2", str(tmp_path))
    np.testing.assert_array_equal(dinov2.tokens(waves(30, 40))[1], expected)


@pytest.mark.parametrize(
    "make, message",
    [
        (lambda path: None, "not a folder with model.safetensors"),
        (lambda path: path.write_bytes(b"cut short"), "cannot be read"),
        (lambda path: save_file({"other": np.ones(3)}, path), "is not facebook/dinov2-small"),
    ],
)
def test_a_folder_without_the_right_weights_is_refused(tmp_path, monkeypatch, make, message):
    make(tmp_path / dinov2.FILE)
    monkeypatch.setenv("VOCAT_DINOV2", str(tmp_path))
    assert not dinov2.available()
    with pytest.raises(vocat.InputError, match=message):
        vocat.LearnedFeatures().fit([waves(30, 40)])


@pytest.fixture
def served(tmp_path, empty_cache, monkeypatch):
    """A file on a loopback server, which takes the place of the weights."""
    path = tmp_path / dinov2.FILE
    path.write_bytes(b"weights" * 1000)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("VOCAT_DINOV2", raising=False)
    monkeypatch.setattr(dinov2, "SHA256", hashlib.sha256(path.read_bytes()).hexdigest())
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setattr(dinov2, "URL", f"http://127.0.0.1:{server.server_port}/{dinov2.FILE}")
        yield path
        server.shutdown()


def test_the_download_is_kept_and_a_damaged_copy_is_not_used(served):
    content, kept = served.read_bytes(), dinov2.weights_folder() / dinov2.FILE
    kept.write_bytes(content[:-1])
    assert (dinov2.weights_folder() / dinov2.FILE).read_bytes() == content
    served.unlink()
    assert (dinov2.weights_folder() / dinov2.FILE).read_bytes() == content


@pytest.mark.parametrize("spoil", [Path.unlink, lambda path: path.write_bytes(b"weights")])
def test_a_failed_download_leaves_nothing_and_names_the_other_recipe(served, empty_cache, spoil):
    spoil(served)
    with pytest.raises(vocat.InputError, match="--recipe fisher"):
        dinov2.weights_folder()
    assert not [path for path in empty_cache.rglob("*") if path.is_file()]


def test_a_product_that_an_earlier_process_compiled_can_join_a_new_kernel(tmp_path):
    """As after a first run that was stopped. LLVM must then assemble code that it did not emit."""
    start = (
        "import numpy as n, numba; from vocat.features.descriptors.integer_products import *; "
        "x = n.ones((64, 64), 'f4'); factor = as_factor(x); "
    )
    for code in (
        "multiply(x, factor, x[0])",
        "assert n.allclose(numba.njit(lambda *a: multiply(*a))(x, factor, x[0]), 65, 0.01)",
    ):
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
        subprocess.run([sys.executable, "-c", start + code], env=environment, check=True)
