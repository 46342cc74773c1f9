import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from PIL import Image
from scipy.spatial.distance import cdist
from scipy.special import softmax
from scipy.stats import norm
from sklearn.decomposition import PCA
from sklearn.tree import ExtraTreeClassifier

import vocat
from benchmarks import vlfeat
from vocat.features.bag import THESIS_SETS, count_with_each
from vocat.features.codebooks import forest
from vocat.features.codebooks.mixture import Mixture, fit_mixture
from vocat.features.codebooks.nearest import nearest_words
from vocat.features.descriptors import dinov2
from vocat.features.encoder import FeaturelessImageWarning
from vocat.features.fisher import improved_vector
from vocat.runtime import spill

SMALL = {"n_words": 30, "n_samples": 3000}


def small_fisher(**changes):
    return vocat.FisherVectors(
        step=8, bin_sizes=(4,), n_components=10, n_gaussians=5, n_samples=3000, **changes
    )


@pytest.fixture(scope="module")
def photos(demo):
    return demo.train.paths[:12]


@given(st.integers(0, 900), st.integers(1, 70), st.integers(1, 70))
def test_nearest_words_are_nearest(n_points, n_words, length):
    rng = np.random.default_rng(n_points)
    points, centres = (rng.normal(size=(n, length)).astype("f4") for n in (n_points, n_words))
    distances = cdist(points, centres, "sqeuclidean")
    np.testing.assert_allclose(
        distances[range(n_points), nearest_words(points, centres)], distances.min(axis=1), atol=1e-4
    )


@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
def test_words_closer_than_16_bits_can_tell_are_still_told_apart(rng, scale):
    centres = (rng.random(128) + rng.normal(0, 0.002, (100, 128))) * scale
    centres[:, 7] *= 1e-4
    centres = centres.astype("f4")
    assert nearest_words(centres[::-1].copy(), centres).tolist() == list(range(100))[::-1]


@given(st.integers(1, 300), st.integers(40, 200), st.sampled_from([0.1, 1, 10]))
def test_the_axes_that_a_bound_leaves_out_can_still_decide(n_words, length, distance):
    rng = np.random.default_rng(n_words)
    centres = (rng.normal(size=(n_words, length)) / np.arange(1, length + 1)).astype("f4")
    points = centres[rng.integers(n_words, size=200)] + distance * rng.normal(size=(200, length))
    points[:100, :30] = 0
    distances = cdist(points.astype("f4"), centres)
    found = distances[range(200), nearest_words(points.astype("f4"), centres)]
    np.testing.assert_allclose(found, distances.min(axis=1), rtol=1e-5)


def test_equal_words_go_to_the_first_and_an_edited_codebook_is_read_again(rng):
    centres = np.tile(rng.random((35, 128), np.float32), (2, 1))
    assert nearest_words(centres, centres).tolist() == 2 * list(range(35))
    centres[-1] = 0
    assert nearest_words(centres[-1:], centres).tolist() == [69]
    assert nearest_words(centres, np.zeros_like(centres)).tolist() == [0] * 70


@given(st.integers(0, 2600), st.integers(1, 40), st.integers(1, 40), st.integers(1, 3))
@example(2048, 9, 16, 1)  # Whole blocks, with nothing left over.
def test_moments_are_the_posteriors_sums_in_each_cell(n_points, n_gaussians, length, n_cells):
    rng = np.random.default_rng(n_points)
    points, cells = rng.normal(size=(n_points, length)), rng.integers(n_cells, size=n_points)
    priors, means = rng.dirichlet([3] * n_gaussians), rng.normal(size=(n_gaussians, length))
    deviations = rng.uniform(0.7, 1.5, means.shape)
    scores = np.log(priors) + norm.logpdf(points[:, None], means, deviations).sum(axis=2)
    scores[scores < scores.max(axis=1, keepdims=True) - np.log(1e4)] = -np.inf
    shares = np.exp(scores) / np.exp(scores).sum(axis=1, keepdims=True)
    by_cell = (cells == np.arange(n_cells)[:, None])[:, None] * shares.T
    mixture = Mixture(*(a.astype("f4") for a in (priors, means, deviations**2)))
    mass, sums = mixture.moments(points, cells.astype(np.int32), n_cells)
    np.testing.assert_allclose(mass, by_cell.sum(axis=2), 1e-4, 2e-4)
    np.testing.assert_allclose(sums, by_cell @ np.hstack([points, points**2]), 1e-4, 2e-3)


def test_moments_hold_when_some_gaussians_are_very_narrow(rng):
    means, deviations = rng.normal(size=(40, 21)), np.geomspace(0.03, 3, 40)[:, None].repeat(21, 1)
    points = (means + deviations * rng.normal(size=(9, 40, 21))).reshape(-1, 21)
    shares = softmax(norm.logpdf(points[:, None], means, deviations).sum(axis=2), axis=1)
    mixture = Mixture(*(a.astype("f4") for a in (np.full(40, 1 / 40), means, deviations**2)))
    (mass,), (sums,) = mixture.moments(points, np.zeros(len(points), np.int32), 1)
    np.testing.assert_allclose(mass, shares.sum(axis=0), atol=2e-3)
    np.testing.assert_allclose(sums[:, :21], shares.T @ points, atol=2e-2)


def test_the_integer_kernel_gives_the_same_words_without_wide_vectors(rng, tmp_path):
    points, centres = (rng.normal(size=(n, 45)).astype("f4") for n in (77, 70))
    np.savez(tmp_path / "inputs.npz", points, centres)
    code = (
        "import sys, numpy; from vocat.features.codebooks.nearest import nearest_words;"
        "print(*nearest_words(*numpy.load(sys.argv[1]).values()))"
    )
    plain = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path)}
    words = subprocess.check_output(
        [sys.executable, "-c", code, tmp_path / "inputs.npz"], env=plain
    )
    assert list(map(int, words.split())) == cdist(points, centres).argmin(axis=1).tolist()


def test_forest_leaves_are_scikit_learns(rng):
    points, labels = rng.random((500, 9), np.float32), rng.integers(3, size=500)
    words = forest.leaf_words(points, forest.fit_forest(points, labels, 31, 2, 7, None), 2)
    assert set(words.ravel()) == set(range(31))
    for tree, column in enumerate(words.T):
        twin = ExtraTreeClassifier(
            criterion="entropy", max_leaf_nodes=15 + tree, random_state=7 + tree
        )
        assert (
            len(set(zip(column, twin.fit(points, labels).apply(points))))
            == len(set(column))
            == 15 + tree
        )


@pytest.mark.parametrize("name", [*THESIS_SETS, "opponent1500"])
def test_counts_are_the_words_whatever_the_threads_or_the_input_form(demo, photos, name):
    one, two = (
        vocat.BagOfWords.named(name, **SMALL, n_jobs=n).fit(photos, demo.train.target[:12])
        for n in (1, 2)
    )
    counts = one.transform(photos)
    np.testing.assert_array_equal(
        counts, two.transform([vocat.read_image(path) for path in photos])
    )
    np.testing.assert_array_equal(counts[3], np.bincount(one.words(photos[3])[1], minlength=30))
    np.testing.assert_array_equal(counts, count_with_each([two, one], photos)[1])


def test_pyramid_regions_count_their_own_words(photos):
    bag = vocat.BagOfWords(**SMALL, pyramid=((1, 1), (2, 2), (3, 1))).fit(photos)
    regions, (points, words) = bag.transform(photos[:1]).reshape(8, 30), bag.words(photos[0])
    x, y = points[:, 0], points[:, 1]
    for region, inside in {0: x >= 0, 2: (x >= 160) & (y < 120), 6: (y >= 80) & (y < 160)}.items():
        np.testing.assert_array_equal(regions[region], np.bincount(words[inside], minlength=30))


@pytest.mark.parametrize(
    "augment, change, same",
    [
        ("mirror", np.fliplr, True),
        ("flips", np.flipud, True),
        ("turns", np.rot90, True),
        ("half-mirror", np.fliplr, False),
        ("flips", np.rot90, False),
    ],
)
def test_augmentation_gives_exactly_its_own_invariance(photos, augment, change, same):
    image = vocat.read_image(photos[0])
    counts = (
        vocat.BagOfWords(**SMALL, augment=augment).fit(photos).transform([image, change(image)])
    )
    assert (counts[0] == counts[1]).all() == same


def test_a_window_removes_the_same_place_from_every_view(photos):
    bag = vocat.BagOfWords(**SMALL, augment="turns").fit(photos)
    image = np.zeros((120, 200, 3), "f4")
    image[20:40, 130:170] = np.random.default_rng(0).random((20, 40, 3))
    (left,) = bag.encode_without(image, np.array([[105, 0, 200, 65]]))
    assert np.count_nonzero(left) == 1 < np.count_nonzero(bag.encode(image))


@pytest.mark.parametrize(
    "encoder",
    [vocat.BagOfWords(**SMALL), vocat.BagOfWords.named("hSIFT300", **SMALL), small_fisher()],
)
def test_featureless_images_keep_their_rows_and_are_named(photos, tmp_path, rng, encoder):
    shapes = {"dot": (1, 1), "thin": (3, 400), "flat": (80, 80)}
    for name, shape in shapes.items():
        Image.fromarray(
            rng.integers(1 if name == "flat" else 256, size=shape, dtype=np.uint8)
        ).save(tmp_path / f"{name}.png")
    paths = [*photos, *(tmp_path / f"{name}.png" for name in shapes)]
    with pytest.warns(FeaturelessImageWarning, match=r"(?s)dot.*thin.*flat"):
        rows = encoder.fit_transform(paths)
    assert rows.any(axis=1).tolist() == [True] * 12 + [False] * 3


def test_every_unreadable_file_is_named(photos, tmp_path):
    bad = [shutil.copy(__file__, tmp_path / f"bad{n}.jpg") for n in range(2)]
    with pytest.raises(vocat.InputError, match=r"(?s)2 of.*bad0.*bad1"):
        vocat.BagOfWords(**SMALL).fit([bad[0], *photos, bad[1]])


def test_vectors_past_the_memory_limit_go_to_disk_unchanged(photos, monkeypatch):
    encoder = small_fisher().fit(photos)
    expected = encoder.transform(photos)
    monkeypatch.setattr(spill, "MEMORY_BYTES", 100)
    spilled = encoder.transform(photos)
    assert not spilled.flags.owndata
    np.testing.assert_array_equal(spilled, expected)


@pytest.fixture(scope="module")
def mixture_and_points(grey):
    points = PCA(20).fit_transform(vocat.dense_sift(grey, 3, 4)[1]).astype("f4", order="C")
    return fit_mixture(points, 70, 0, None), points[::3].copy()


def our_fisher(mixture, points):
    (mass,), (sums,) = mixture.moments(points, np.zeros(len(points), np.int32), 1)
    return improved_vector(mass.copy(), sums.copy(), *mixture)


def test_fisher_vector_matches_its_formula(mixture_and_points):
    (priors, means, variances), points = mixture_and_points
    offsets = (points[:, None].astype(float) - means) / np.sqrt(variances)
    shares = softmax(
        (norm.logpdf(offsets) - np.log(variances) / 2).sum(axis=2) + np.log(priors), axis=1
    ) / np.sqrt(priors)
    vector = np.ravel(
        [np.einsum("nk,nkd->kd", shares, part) for part in (offsets, (offsets**2 - 1) / 2**0.5)]
    )
    vector = np.sign(vector) * np.sqrt(abs(vector) / abs(vector).sum())
    assert our_fisher(*mixture_and_points) @ vector > 0.9999


def test_fisher_vector_agrees_with_vlfeat(mixture_and_points, require):
    require(vlfeat.available(), "VLFeat")
    mixture, points = mixture_and_points
    assert our_fisher(mixture, points) @ vlfeat.fisher(points, *mixture) > 0.9999


def test_mixture_recovers_known_gaussians(rng):
    members = rng.choice(3, 20_000, p=[0.2, 0.3, 0.5])
    means = np.array([[-4, 0], [0, 3], [4, 0]])
    deviations = np.array([[1, 0.5], [0.7, 1], [0.4, 1.2]])
    fitted = fit_mixture(rng.normal(means[members], deviations[members]).astype("f4"), 3, 0, None)
    order = fitted.means[:, 0].argsort()
    for found, true in zip(fitted, ([0.2, 0.3, 0.5], means, deviations**2)):
        np.testing.assert_allclose(found[order], true, atol=0.06)


def test_fisher_vectors_have_unit_length_and_repeat_across_threads(photos):
    one, two = (
        small_fisher(pyramid=((1, 1), (3, 1)), n_jobs=n).fit_transform(photos) for n in (1, 2)
    )
    np.testing.assert_array_equal(one, two)
    np.testing.assert_allclose(np.linalg.norm(one, axis=1), 1, atol=1e-4)


def test_learned_features_separate_scenes_and_feed_a_codebook(class_folders, require):
    require(dinov2.available(), "DINOv2's weights")
    data = vocat.load_dataset(class_folders)
    model = vocat.recipe("learned").fit(data.train.paths, data.train.target)
    assert model.score(data.test.paths, data.test.target) > 0.8
    bag = vocat.BagOfWords.named("dino500", n_words=10).fit(data.train.paths[:2])
    points, words = bag.words(data.test.paths[0])
    assert len(set(words)) > 1 and ((points[:, :2] > 0) & (points[:, :2] < (320, 240))).all()
