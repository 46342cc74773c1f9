"""Dense SIFT, Harris-Laplace, word counts and Fisher vectors."""

import json
from functools import partial

import numpy as np
from sklearn.mixture import GaussianMixture

import vocat
from benchmarks import peers, vlfeat
from benchmarks.environments import environment
from benchmarks.harness import ALL, each, in_turn, on_all_cores, per_item, race
from benchmarks.quality import mean_repeatability
from vocat.features.codebooks.mixture import fit_mixture
from vocat.features.fisher import improved_vector, principal_axes
from vocat.runtime.parallel import serial_libraries
from vocat.study.features import counts_of


def dense_sift(inputs):
    voc = inputs.greys(inputs.voc, 40)
    cases = [("VOC", voc, *grid) for grid in ((3, 4), (5, 7), (6, 6), (15, 8), (5, 12))]
    cases.append(("9 megapixels", [inputs.large_grey()], 6, 6))
    for name, images, step, size in cases:
        ours, theirs = (
            partial(side.dense_sift, step=step, bin_size=size) for side in (vocat, vlfeat)
        )
        first, second = ours(images[0])[1], theirs(images[0])[1]
        cosines = (first * second).sum(axis=1)[np.linalg.norm(second, axis=1) > 0.99]
        times = in_turn(*(partial(each, side, images) for side in (ours, theirs)), 5) / len(images)
        work = f"Dense SIFT, step {step}, bins of {size}, {name}"
        yield race(work, "VLFeat, flat window", 1, *times, f"least cosine {cosines.min():.4f}", 8)


def harris_laplace(inputs):
    images = inputs.greys(inputs.voc, 25)

    def theirs(grey, describe=True):
        return vlfeat.harris_laplace(grey, 1e-9, describe)[0]

    located = partial(theirs, describe=False)
    found = np.mean([len(located(grey)) for grey in images])
    rivals = {"VLFeat": (per_item(theirs, images, 1), found, mean_repeatability(located, images))}
    release, *measured = _contrib(images)
    rivals[f"OpenCV-contrib {release}"] = measured
    for peer, (seconds, n_points, repeated) in rivals.items():
        # The peers start at a sigma of 1.6 or more, so we do too, and then match their counts.
        options = [
            partial(vocat.harris_laplace, harris_threshold=t, min_scale=1.6)
            for t in np.geomspace(1e-11, 1e-5, 25)
        ]
        counts = np.array([np.mean([len(detect(grey)) for grey in images]) for detect in options])
        best = abs(counts - n_points).argmin()
        detect = options[best]
        ours = per_item(lambda grey, detect=detect: vocat.sift_at(grey, detect(grey)), images)
        quality = (
            f"points {counts[best]:.0f}; {n_points:.0f}. Repeatability "
            f"{mean_repeatability(detect, images):.2f}; {repeated:.2f}"
        )
        yield race("Harris-Laplace with SIFT, VOC", peer, 1, ours, seconds, quality, 2)


def _contrib(images):
    with environment("opencv-contrib-python-headless") as (folder, run):
        np.savez(folder / "images.npz", *images)
        return json.loads(run("contrib_harris.py", folder / "images.npz"))


def word_counts(inputs):
    for name, data, where in (
        ("dSIFT500", inputs.voc, "VOC"),
        ("dSIFT300", inputs.scenes, "scenes"),
    ):
        bag, paths = counts_of(inputs.voc, name).bag, data.test.paths[:300]
        count = peers.word_counter(bag, bag.codebook_["centres"])
        sides = partial(bag.transform, paths), partial(on_all_cores, count, paths)
        counts, their_counts = (side() for side in sides)
        same = np.minimum(counts, their_counts).sum() / counts.sum()
        yield race(
            f"JPEG to {name} counts, {where}",
            "VLFeat + faiss",
            ALL,
            *in_turn(*sides) / len(paths),
            f"{same:.1%} of counts agree",
            2,
        )


def fisher(inputs):
    from skimage.feature import fisher_vector

    sets = [vocat.dense_sift(grey, 5, (3, 4, 6, 8, 12))[1] for grey in inputs.greys(inputs.voc, 24)]
    sample = np.vstack(sets[:16])[::3].copy()
    pca = principal_axes(sample, 80)
    mixture = fit_mixture((sample - pca["centre"]) @ pca["axes"], 256, 0, None)
    twin = GaussianMixture(256, covariance_type="diag")
    twin.weights_, twin.means_, twin.covariances_ = mixture
    twin.precisions_cholesky_ = mixture.variances**-0.5

    def ours(points):
        (mass,), (sums,) = mixture.moments(points, np.zeros(len(points), np.int32), 1)
        return improved_vector(mass, sums, *mixture)

    def skimage(points):
        # Its vector also has a term for each weight, and its deviations have the other sign.
        vector = fisher_vector(points, twin, improved=True)[256:].reshape(2, -1) * [[1], [-1]]
        return vector.ravel() / np.linalg.norm(vector)

    images = [(points - pca["centre"]) @ pca["axes"] for points in sets[16:]]
    work = f"Fisher encoding, {np.mean([len(points) for points in images]):,.0f} descriptors"
    for peer, theirs in (
        ("VLFeat", lambda points: vlfeat.fisher(points, *mixture)),
        ("scikit-image", skimage),
    ):
        cosine = min(ours(points) @ theirs(points) for points in images)
        with serial_libraries():
            times = in_turn(*(partial(each, side, images) for side in (ours, theirs)))
        yield race(work, peer, 1, *times / len(images), f"least cosine {cosine:.5f}", 2)
