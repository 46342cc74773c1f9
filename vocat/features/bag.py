"""Bags of visual words (thesis 3.2.4 and 3.3)."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils.validation import check_is_fitted

from vocat.data.images import Photo, Pixels
from vocat.features.codebooks import forest, kmeans
from vocat.features.codebooks.nearest import nearest_words
from vocat.features.descriptors.local import Describer, Local, OwnDescriptor
from vocat.features.descriptors.sift import Descriptors, Points
from vocat.features.encoder import PhotoEncoder
from vocat.features.pyramid import pyramid_of
from vocat.runtime.archive import expect
from vocat.runtime.errors import InputError, check_choice, check_whole
from vocat.runtime.options import parse_options
from vocat.runtime.seeds import as_seed

FEATURE_SETS: dict[str, dict[str, Any]] = {
    "dSIFT500": {"step": 15, "bin_sizes": (4, 6, 8, 10), "n_words": 500},
    "hCSIFT300": {"detector": "harris-laplace", "descriptor": "rgb-sift", "n_words": 300},
    "dSIFT300": {"step": 6, "bin_sizes": (6,), "n_words": 300},
    "hSIFT300": {"detector": "harris-laplace", "n_words": 300},
    "opponent1500": {
        "descriptor": "opponent-sift", "step": 8, "bin_sizes": (4, 8, 12), "codebook": "forest",
        "n_words": 1500, "n_samples": 50_000,
    },
    "dino500": {"descriptor": "dinov2", "n_words": 500},
}  # fmt: skip
THESIS_SETS = ("dSIFT500", "hCSIFT300", "dSIFT300", "hSIFT300")


class BagOfWords(PhotoEncoder):
    """Count each photograph's visual words.

    Parameters
    ----------
    detector : "dense" (a grid of ``step`` pixels at each of ``bin_sizes``) or "harris-laplace".
    descriptor : "sift", "rgb-sift", "opponent-sift", "colour" or "dinov2"; or your own function.
        That takes an RGB image with values from 0 to 1, and returns the (x, y) of its points and a
        descriptor for each. It chooses the points itself, so the detector plays no part.
    root : Use RootSIFT.
    codebook : "kmeans", or "forest", which needs labels and gives ``n_trees`` words a descriptor.
    n_samples : Descriptors to learn the codebook from, spread evenly over the images.
    pyramid : Grids of (rows, columns); each region adds ``n_words`` columns.
    max_side : Larger photographs are shrunk to this many pixels.
    augment : Also count the words of other views: "mirror", "flips" (both ways) or "turns"
        (all eight). "half-mirror" counts the photograph twice and its mirror image once.
    """

    _dtype = np.int32
    _column = "word"

    def __init__(
        self,
        *,
        detector: str = "dense",
        descriptor: str | OwnDescriptor = "sift",
        step: int = 6,
        bin_sizes: Sequence[int] = (6,),
        root: bool = False,
        n_words: int = 300,
        codebook: str = "kmeans",
        n_trees: int = 5,
        n_samples: int = 100_000,
        pyramid: Sequence[Sequence[int]] = ((1, 1),),
        max_side: int | None = 500,
        augment: str | None = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.detector = detector
        self.descriptor = descriptor
        self.step = step
        self.bin_sizes = bin_sizes
        self.root = root
        self.n_words = n_words
        self.codebook = codebook
        self.n_trees = n_trees
        self.n_samples = n_samples
        self.pyramid = pyramid
        self.max_side = max_side
        self.augment = augment
        self.random_state = random_state
        self.n_jobs = n_jobs

    @classmethod
    def named(cls, name: str, **changes: Any) -> Self:
        """One of ``FEATURE_SETS``, perhaps with options: ``"dSIFT500:n_words=1000,root=true"``."""
        base, _, typed = feature_set_name(name).partition(":")
        return cls(**FEATURE_SETS[base]).set_params(**changes | parse_options(typed))

    def fit(self, X: Sequence[Photo], y: ArrayLike | None = None) -> Self:
        photos, seed = self._check(X), as_seed(self.random_state)
        if self.codebook == "forest" and (y is None or len(np.asarray(y)) != len(photos)):
            raise InputError(
                "A forest codebook needs one label, or one row of labels, for each image."
            )
        ((sample, owners),) = self._sample(photos, [self.describer], self.n_samples, seed)
        if callable(self.descriptor):
            self.descriptor_length_ = sample.descriptors.shape[1]
        if self.codebook == "kmeans":
            self.codebook_ = {"centres": kmeans.fit_centres(sample.descriptors, self.n_words, seed)}
        elif not len(owners):
            raise InputError("The photographs are too small to give any descriptors.")
        else:
            labels = _one_label_each(np.asarray(y), owners, seed)
            self.codebook_ = forest.fit_forest(
                sample.descriptors, labels, self.n_words, self.n_trees, seed, self.n_jobs
            )
        return self

    def words(self, photo: Photo) -> tuple[Points, NDArray[np.int32]]:
        """The (x, y, cell width) of each word in the image that ``read`` gives, and the words."""
        check_is_fitted(self)
        local = self.describer(self.read(photo))
        words = self.quantise(local.descriptors)
        return local.points.repeat(words.shape[1], axis=0), words.ravel()

    def quantise(self, descriptors: Descriptors) -> NDArray[np.int32]:
        """Each descriptor's words: one column for k-means, and one a tree for a forest."""
        descriptors = np.ascontiguousarray(descriptors, np.float32)
        if not descriptors.size:
            return np.empty((0, self.n_trees if self.codebook == "forest" else 1), np.int32)
        if descriptors.shape[1:] != (self._length,):
            raise InputError(
                f"This codebook's descriptors have {self._length} values each, and these have the "
                f"shape {descriptors.shape}."
            )
        if self.codebook == "forest":
            return forest.leaf_words(descriptors, self.codebook_, self.n_trees)
        return nearest_words(descriptors, self.codebook_["centres"])[:, None]

    @property
    def learns_from_labels(self) -> bool:
        return self.codebook == "forest"

    @property
    def describer(self) -> Describer:
        sizes = tuple(np.atleast_1d(self.bin_sizes).tolist())
        return Describer(self.detector, self.descriptor, self.step, sizes, self.root)

    @property
    def n_outputs(self) -> int:
        return self.n_words * len(pyramid_of(self.pyramid).regions)

    def check_state(self) -> None:
        self._check_options()
        if self.codebook == "forest":
            forest.check_forest(self.codebook_, self.n_words, self.n_trees, self._length)
        else:
            expect(self.codebook_["centres"], (self.n_words, self._length))

    def _check_options(self) -> None:
        super()._check_options()
        _ = self.describer, pyramid_of(self.pyramid)  # Each checks its own options.
        check_choice("codebook", self.codebook, ("kmeans", "forest"))
        check_whole("n_trees", self.n_trees, most=1000)
        check_whole(
            "n_words", self.n_words, 2 * self.n_trees if self.codebook == "forest" else 1, 100_000
        )

    @property
    def _length(self) -> int:
        return self.descriptor_length_ if callable(self.descriptor) else self.describer.length

    @property
    def _reads_grey(self) -> bool:
        return self.descriptor == "sift"

    def _describe(self, image: Pixels) -> list[Local]:
        return [self.describer(image)]

    def _statistics(self, described: list[Local]) -> list[NDArray[Any]]:
        pyramid, (local,) = pyramid_of(self.pyramid), described
        slots = self.quantise(local.descriptors)
        if pyramid.n_cells > 1:
            slots += pyramid.cells(local.places)[:, None] * self.n_words
        return [np.bincount(slots.ravel(), minlength=pyramid.n_cells * self.n_words)]

    def _finish(self, statistics: list[NDArray[Any]]) -> NDArray[Any]:
        by_cell = statistics[0].reshape(-1, self.n_words)
        return (pyramid_of(self.pyramid).regions @ by_cell).ravel().astype(np.int32)


def count_with_each(bags: Sequence[BagOfWords], photos: Sequence[Photo]) -> NDArray[Any]:
    """``[bag.transform(photos) for bag in bags]``, describing each photograph only once."""
    bags = [bag.as_fitted() for bag in bags]
    first = bags[0]
    if len({(b.describer, b.max_side, b.augment, b.n_outputs) for b in bags}) > 1 or first.augment:
        raise InputError("Bags that share descriptors need the same options, and no augmentation.")

    def count(image: Pixels, _: int) -> list[NDArray[Any]]:
        described = first._describe(image)
        return [bag._finish(bag._statistics(described)) for bag in bags]

    counts = np.empty((len(bags), len(photos), first.n_outputs), np.int32)
    for row, vectors in enumerate(first.map_images(first._check(photos), count, "Encoding")):
        counts[:, row] = vectors
    return counts.astype(np.min_scalar_type(counts.max(initial=0)))  # They are many, and small.


def feature_set_name(name: str) -> str:
    """The proper spelling of a feature set. The thesis also calls hCSIFT300 cSIFT300."""
    spellings = {known.lower(): known for known in FEATURE_SETS} | {"csift300": "hCSIFT300"}
    base, _, typed = (part.strip() for part in str(name).partition(":"))
    base = spellings.get(base.lower(), base)
    check_choice("feature set", base, FEATURE_SETS)
    if not (options := parse_options(typed)):
        return base
    for option in options:
        check_choice(f"option of {base}", option, BagOfWords().get_params())
    BagOfWords(**FEATURE_SETS[base] | options)._check_options()
    return f"{base}:{typed.replace(' ', '')}"


def _one_label_each(y: NDArray[Any], owners: NDArray[np.intp], seed: int) -> NDArray[np.intp]:
    """A descriptor takes one of its image's labels at random; having none is a class of its own."""
    if y.ndim == 1 or y.shape[1] == 1:
        return np.unique(y.ravel(), return_inverse=True)[1][owners]
    present = y[owners] == 1
    draws = present * np.random.default_rng(seed).uniform(0.1, 1, present.shape)
    return np.where(present.any(axis=1), draws.argmax(axis=1), y.shape[1])
