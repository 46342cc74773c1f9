import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

import vocat
from benchmarks import vlfeat
from benchmarks.quality import repeatability
from vocat.features.descriptors.colour import channels, colour_statistics
from vocat.features.descriptors.harris import corner_measure
from vocat.features.descriptors.sift import describe
from vocat.features.descriptors.smoothing import smooth


def naive_sift(grey, corners, size):
    """Every plane convolved in full, and then read at the cells."""
    dy, dx = np.gradient(grey.astype(float))
    angle, triangle = np.arctan2(dy, dx) / np.pi * 4, 1 - abs(np.arange(1 - size, size)) / size
    planes = [np.hypot(dx, dy) * (1 - abs((angle - d + 4) % 8 - 4)).clip(0) for d in range(8)]
    pooled = ndimage.convolve(
        np.dstack(planes), np.outer(triangle, triangle)[..., None], mode="nearest"
    )
    window = [
        np.mean(
            [np.exp(-((t - size * (c - 1.5)) ** 2) / (8 * size**2)) for t in range(1 - size, size)]
        )
        for c in range(4)
    ]
    descriptors = np.zeros((len(corners), 4, 4, 8))
    for descriptor, (left, top) in zip(descriptors, corners):
        for row, column in np.ndindex(4, 4):
            x, y = left + column * size, top + row * size
            if 0 <= x < grey.shape[1] and 0 <= y < grey.shape[0]:
                descriptor[row, column] = pooled[y, x] * window[row] * window[column]
        descriptor[:] = np.minimum(descriptor / (np.linalg.norm(descriptor) + 1e-9), 0.2)
        descriptor /= np.linalg.norm(descriptor) + 1e-9
    return descriptors.reshape(-1, 128)


def noise(height, width):
    return np.random.default_rng(height * width).random((height, width), np.float32)


@given(st.integers(2, 45), st.integers(2, 80), st.integers(2, 20), st.integers(1, 7))
def test_dense_sift_matches_a_naive_twin(height, width, step, size):
    points, descriptors = vocat.dense_sift(noise(height, width), step, size)
    corners = [
        (x, y) for y in range(0, height - 3 * size, step) for x in range(0, width - 3 * size, step)
    ]
    np.testing.assert_array_equal(points[:, :2], np.reshape(corners, (-1, 2)) + 1.5 * size)
    np.testing.assert_allclose(
        descriptors, naive_sift(noise(height, width), corners, size), atol=2e-4
    )


@given(
    st.lists(st.tuples(st.integers(-40, 60), st.integers(-40, 60)), min_size=1, max_size=9),
    st.integers(1, 9),
)
def test_scattered_points_may_hang_over_the_border(corners, size):
    found = describe(noise(30, 41), np.array(corners, np.int32), size)
    np.testing.assert_allclose(found, naive_sift(noise(30, 41), corners, size), atol=2e-4)


@pytest.mark.parametrize("step, size", [(6, 6), (3, 4), (15, 10)])
def test_dense_sift_agrees_with_vlfeat(grey, require, step, size):
    require(vlfeat.available(), "VLFeat")
    points, ours = vocat.dense_sift(grey, step, size)
    their_points, theirs = vlfeat.dense_sift(grey, step, size)
    np.testing.assert_array_equal(points[:, :2], their_points)
    assert (ours * theirs).sum(axis=1)[np.linalg.norm(theirs, axis=1) > 0.99].min() > 0.999


def test_several_scales_smooth_first_and_root_sift_is_the_square_root(grey):
    points, descriptors = vocat.dense_sift(grey, 15, (4, 8))
    np.testing.assert_allclose(
        descriptors[points[:, 2] == 8], vocat.dense_sift(smooth(grey, 8 / 6), 15, 8)[1], atol=1e-6
    )
    plain, root = (
        describe(grey, np.array([[90, 90]], np.int32), 6, root=root) for root in (False, True)
    )
    np.testing.assert_allclose(root**2, plain / plain.sum(), atol=1e-6)


@given(st.integers(1, 30), st.integers(1, 140), st.sampled_from([0.5, 1.3, 4.0]))
def test_smoothing_matches_scipy(height, width, sigma):
    expected = ndimage.gaussian_filter(
        noise(height, width), sigma, mode="nearest", radius=int(np.ceil(3 * sigma))
    )
    np.testing.assert_allclose(smooth(noise(height, width), sigma), expected, atol=1e-5)


@pytest.mark.parametrize(
    "image", [np.zeros((5, 5, 3)), np.zeros((0, 4)), np.full((30, 30), np.nan)]
)
def test_bad_images_are_refused_before_the_kernel(image):
    with pytest.raises(vocat.InputError):
        vocat.dense_sift(image)


def test_corner_measure_matches_its_formula(grey):
    dy, dx = 1.2 * np.array(np.gradient(grey.astype(float)))
    xx, yy, xy = (ndimage.gaussian_filter(p, 2, radius=6) for p in (dx * dx, dy * dy, dx * dy))
    expected = xx * yy - xy**2 - 0.06 * (xx + yy) ** 2
    np.testing.assert_allclose(
        corner_measure(grey, 1.2, 2, 0.06)[8:-8, 8:-8], expected[8:-8, 8:-8], atol=1e-8
    )


@pytest.mark.parametrize("sigma", [2.0, 4.0, 9.0])
def test_a_blob_is_found_at_its_place_and_scale(sigma):
    ys, xs = np.mgrid[:200, :200]
    points = vocat.harris_laplace(np.exp(-((xs - 96) ** 2 + (ys - 104) ** 2) / (2 * sigma**2)))
    x, y, scale = points[np.hypot(points[:, 0] - 96, points[:, 1] - 104).argmin()]
    assert np.hypot(x - 96, y - 104) < 0.5 and scale == pytest.approx(sigma, rel=0.15)


@pytest.mark.parametrize(
    "angle, zoom, gain, least",
    [(90, 1, 1, 0.8), (30, 1, 1, 0.45), (0, 1.5, 1, 0.45), (0, 1, 1.4, 0.99)],
)
def test_points_repeat(demo, angle, zoom, gain, least):
    images = [vocat.to_grey(vocat.read_image(path)) for path in demo.train.paths[:12]]
    assert repeatability(vocat.harris_laplace, images, angle, zoom, gain) > least
    # Points from another picture show what luck alone would score.
    assert repeatability(lambda image: vocat.harris_laplace(image[::-1]), images, 30, 1, 1) < 0.1


def test_descriptors_at_points_follow_scale(grey):
    points = vocat.harris_laplace(grey)
    points = points[points[:, 2] > 1.5]
    doubled = vocat.sift_at(cv2.resize(grey, None, fx=2, fy=2), 2 * points + [0.5, 0.5, 0])
    assert np.median((vocat.sift_at(grey, points) * doubled).sum(axis=1)) > 0.97


def test_colour_channels_and_statistics(rng):
    image = rng.random((30, 30, 3), np.float32)
    red, green, blue = image.transpose(2, 0, 1)
    expected = [
        (red - green) / 2**0.5,
        (red + green - 2 * blue) / 6**0.5,
        (red + green + blue) / 3**0.5,
    ]
    np.testing.assert_allclose(channels(image, "opponent-sift"), expected, atol=1e-6)
    cells = image[2:22, 4:24].reshape(4, 5, 4, 5, 3)
    expected = np.r_[cells.mean(axis=(1, 3)).ravel(), cells.std(axis=(1, 3)).ravel()]
    np.testing.assert_allclose(
        colour_statistics(image, np.array([[6, 4]], np.int32), 5)[0], expected, atol=1e-5
    )
