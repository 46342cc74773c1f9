"""How much longer each stage takes when a tuned kernel gives way to its plain form.

    python -m benchmarks.plain DATA [PART OF A KERNEL'S NAME ...]

A tuning earns its place if its stage takes at least a quarter longer without it, or if a row of
docs/performance.md would lose more than a tenth.
"""

import argparse
import time
import warnings
from contextlib import nullcontext
from functools import cached_property, partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
from scipy import sparse

import vocat
from benchmarks import plain_features as features
from benchmarks import plain_models as models
from vocat.data.readers.voc import with_thesis_classes
from vocat.features import fisher
from vocat.features.bag import count_with_each
from vocat.features.codebooks.mixture import fit_mixture
from vocat.features.fisher import principal_axes
from vocat.runtime.parallel import serial_libraries

SECONDS = 1.5  # For each side of a row, after a first call that is not counted.
# What is tuned, what stands in for it, and the stages that it is judged by.
TUNINGS = [
    ("features.bag.nearest_words", features.nearest_words, "count_dsift300 count_dsift500"),
    ("features.codebooks.mixture.Mixture.moments", features.moments, "encode_fisher encode_fast"),
    ("features.codebooks.forest.leaf_words", features.leaf_words, "count_by_ten_forests"),
    ("features.descriptors.smoothing._smooth", features.smooth, "count_dsift500 harris_laplace"),
    ("features.descriptors.sift.pool_cells", features.pool_cells, "dense_sift count_dsift500"),
    ("features.descriptors.sift._gather", features.gather, "dense_sift dense_sift_3"),
    ("features.descriptors.harris._products", features.products, "harris_laplace"),
    ("features.descriptors.harris._measure", features.measure, "harris_laplace"),
    ("features.descriptors.colour._gather", features.colour_gather, "encode_fast"),
    ("features.fisher.improved_vector", features.improved_vector, "encode_few_descriptors"),
    ("models.svm.classifiers.pairwise_distances", models.both_triangles, "fit_chi2_svm"),
    ("models.gram._chi2_distances", models.chi2_distances, "fit_chi2_svm"),
    ("models.svm.binary.solve_dual", models.from_nothing(models.solve_dual), "fit_svm"),
    ("models.svm.binary.solve_dual", models.from_nothing(models.libsvm), "fit_svm"),
    ("models.svm.binary.solve_linear", models.liblinear, "fit_landmark_svm"),
    ("models.topics.gibbs.collapsed_sweep", models.collapsed_sweep, "fit_collapsed_lda"),
    ("models.topics.blocked.draw_given", models.draw_given, "fit_lda"),
    ("models.topics.em.sparse_step", models.sparse_step, "fit_sparse_plsa predict_lda"),
    ("models.topics.em._update_images", models.update_images, "fit_plsa fit_supervised_lda"),
    ("models.topics.em._update_words", models.update_words, "fit_plsa fit_sparse_plsa"),
]


class Stages:
    """Each method prepares a call that a user would make, on VOC 2008 unless it says otherwise."""

    def __init__(self, folder):
        self.folder = folder
        self.train = with_thesis_classes(vocat.load_dataset(folder / "VOC2008")).train

    @cached_property
    def counts(self):
        return vocat.cached(
            self._fitted(vocat.BagOfWords.named("dSIFT500")).transform, self.train.paths
        )

    @cached_property
    def labelme(self):
        return vocat.load_dataset(self.folder / "labelme").train

    def _fitted(self, encoder):
        few = self.train.take(np.arange(200))
        return vocat.cached(
            encoder.set_params(n_jobs=1, n_samples=30_000).fit, few.paths, few.target
        )

    def _encoding(self, encoder, count):
        return partial(self._fitted(encoder).transform, self.train.paths[-count:])

    def _on_greys(self, work):
        greys = [vocat.to_grey(vocat.read_image(path)) for path in self.train.paths[:12]]
        return lambda: [work(grey) for grey in greys][-1]

    def _fitting(self, model, counts=None, y=None):
        counts, y = self.counts if counts is None else counts, self.train.target if y is None else y
        return partial(model.set_params(n_jobs=1).fit, counts, y)

    def count_dsift300(self):
        return self._encoding(vocat.BagOfWords.named("dSIFT300"), 24)

    def count_dsift500(self):
        return self._encoding(vocat.BagOfWords.named("dSIFT500"), 24)

    def encode_fisher(self):
        return self._encoding(vocat.recipe("fisher")[0], 2)

    def encode_fast(self):
        return self._encoding(vocat.recipe("fast")[0], 8)

    def count_by_ten_forests(self):
        """The scenes chapter describes each picture once, for the forests of all its runs."""
        bags = [self._fitted(vocat.BagOfWords.named("opponent1500"))] * 10
        return partial(count_with_each, bags, self.train.paths[-4:])

    def encode_few_descriptors(self):
        points = vocat.dense_sift(vocat.read_image(self.train.paths[0], grey=True), 4)[1]
        pca = principal_axes(points, 80)
        points = (points - pca["centre"]) @ pca["axes"]
        mixture, few = fit_mixture(points, 256, 0, 1), points[:3449]

        def encode():
            (mass,), (sums,) = mixture.moments(few, np.zeros(len(few), np.int32), 1)
            return fisher.improved_vector(mass, sums, *mixture)

        return encode

    def predict_lda(self):
        return partial(self.fit_lda()().predict_proba, self.counts[-200:])

    def dense_sift(self):
        return self._on_greys(lambda grey: vocat.dense_sift(grey)[1])

    def dense_sift_3(self):
        return self._on_greys(lambda grey: vocat.dense_sift(grey, 3)[1])

    def harris_laplace(self):
        return self._on_greys(
            lambda grey: vocat.sift_at(grey, vocat.harris_laplace(grey, min_scale=1.6))
        )

    def fit_svm(self):
        return self._fitting(vocat.PairwiseSVM(gamma=2**-7))

    def fit_chi2_svm(self):
        return self._fitting(vocat.PairwiseSVM(kernel="chi2"))

    def fit_landmark_svm(self):
        return self._fitting(vocat.PairwiseSVM(max_exact=300, n_landmarks=300))

    def fit_lda(self):
        return self._fitting(vocat.GMLDA(), self.counts[:700], self.train.target[:700])

    def fit_collapsed_lda(self):
        model = vocat.GMLDA(method="collapsed", init="random")
        return self._fitting(model, self.counts[:100], self.train.target[:100])

    def fit_plsa(self):
        return self._fitting(vocat.PLSA())

    def fit_sparse_plsa(self):
        counts = sparse.random_array((400, 20_000), density=0.06, format="csr", rng=0)
        return self._fitting(vocat.PLSA(), counts.ceil())

    def fit_supervised_lda(self):
        return self._fitting(vocat.SupervisedLDA(), self.labelme.counts, self.labelme.target)


def slowdown(stage, tuned, plain):
    """The median ratio of processor times. The sides take turns, so a busy spell hits both."""

    def seconds(swapped):
        with patch(f"vocat.{tuned}", plain) if swapped else nullcontext():
            start = time.process_time()
            stage()
            return time.process_time() - start

    seconds(False), seconds(True)
    turns = []
    while len(turns) < 3 or np.sum(turns) < 2 * SECONDS:
        turns.append((seconds(False), seconds(True)))
    ours, theirs = np.transpose(turns)
    return np.median(ours), np.median(theirs / ours)


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.plain", description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with VOC2008 and labelme")
    parser.add_argument("only", nargs="*", default=[""])
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    stages = Stages(options.data)
    for tuned, plain, names in TUNINGS:
        what = f"{tuned} -> {plain.__name__}"
        for name in names.split() if any(part in what for part in options.only) else []:
            with serial_libraries():
                seconds, ratio = slowdown(getattr(stages, name)(), tuned, plain)
            print(f"{ratio:5.2f} times {1000 * seconds:5.0f} ms  {name:20} {what}", flush=True)


if __name__ == "__main__":
    main()
