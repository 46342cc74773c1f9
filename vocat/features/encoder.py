"""What every transformer of photographs shares: reading, sampling, augmenting and reporting."""

import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import count
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from vocat.data.images import READABLE, Photo, Pixels, as_image, why_too_small
from vocat.features.descriptors.local import Describer, Local
from vocat.runtime.errors import InputError, check_choice, check_whole, listing
from vocat.runtime.fitted import Storable
from vocat.runtime.parallel import chunks, parallel_stream
from vocat.runtime.spill import large_array, release

# Each view is (transpose, flip top to bottom, flip left to right, weight). Equal weights make the
# views impossible to tell apart; "half-mirror" gains nearly as much, and keeps them apart.
AUGMENTATIONS = {
    None: [(0, 0, 0, 1)],
    "half-mirror": [(0, 0, 0, 2), (0, 0, 1, 1)],
    "mirror": [(0, 0, 0, 1), (0, 0, 1, 1)],
    "flips": [(0, down, across, 1) for down in (0, 1) for across in (0, 1)],
    "turns": [(swap, down, across, 1) for swap in (0, 1) for down in (0, 1) for across in (0, 1)],
}
SMALLEST_SIDE = 13  # One SIFT patch with cells of 4 pixels.
MAX_WORKING_SIDE = 4096
_READ_AHEAD_SIDE = 640  # A batch of larger pictures would take too much memory.


class FeaturelessImageWarning(UserWarning):
    """Some photographs gave no descriptors. Their rows are kept, as zeros."""


class PhotoEncoder(TransformerMixin, BaseEstimator, Storable):
    """Photographs in, one vector each out.

    A subclass says how to describe an image, how to sum descriptors into statistics, and how to
    finish those into a vector. Keeping those apart lets views of an image be pooled, and a
    region be left out to explain a score.
    """

    max_side: int | None
    min_side: int | None = None
    augment: str | None
    n_jobs: int | None
    _dtype: Any = np.float32
    _column = "feature"
    _additive = True  # The statistics of two sets of descriptors add up to those of both.

    def read(self, photo: Photo, *, grey: bool = False) -> Pixels:
        """The photograph at the working size."""
        image = as_image(photo, self.max_side, grey=grey)
        height, width = image.shape[:2]
        if max(height, width) > MAX_WORKING_SIDE:
            raise InputError(f"{_name(photo, 0)}: too large to describe; set max_side")
        factor = min(self.min_side or 0, self.max_side or MAX_WORKING_SIDE) / max(height, width)
        if factor > 1 and min(height, width) >= SMALLEST_SIDE:
            return cv2.resize(image, None, fx=factor, fy=factor).clip(0, 1)
        return image

    def transform(self, X: Sequence[Photo]) -> NDArray[Any]:
        """One row for each photograph, given as a path or an array, or in a column of paths."""
        check_is_fitted(self)
        photos = self._check(X)
        vectors = large_array((len(photos), self.n_outputs), self._dtype)
        featureless = []
        for row, vector in enumerate(
            self.map_images(photos, lambda image, _: self.encode(image), "Encoding")
        ):
            vectors[row] = vector
            if not vector.any():
                why = why_too_small(photos[row], self.max_side, self._smallest_side)
                featureless.append(_name(photos[row], row) + (f": {why}" if why else ""))
            if row % 256 == 255:
                release(vectors)
        release(vectors)
        if featureless:
            heading = "These images are too small or too flat to describe, so their rows are empty:"
            warnings.warn(listing(heading, featureless), FeaturelessImageWarning, stacklevel=3)
        return vectors

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        check_is_fitted(self)
        return np.array([f"{self._column}{number}" for number in range(self.n_outputs)], object)

    def encode(self, image: Pixels) -> NDArray[Any]:
        """The vector of one image that is already at the working size."""
        if _is_blank(image):
            return np.zeros(self.n_outputs, self._dtype)
        return self._finish(self._pooled(map(self._statistics, self._views(image))))

    def encode_without(
        self, image: Pixels, windows: NDArray[np.floating]
    ) -> Iterator[NDArray[Any]]:
        """For each (left, top, right, bottom), the vector without the descriptors centred there."""
        views = list(self._views(image))
        whole = self._pooled(map(self._statistics, views))

        def part(window: Any, *, inside: bool) -> list[NDArray[Any]]:
            kept = (
                [one.take(_within(one.points, window) == inside) for one in view] for view in views
            )
            return self._pooled(map(self._statistics, kept))

        for window in windows:
            if self._additive:  # Then the few descriptors inside are all that need encoding again.
                yield self._finish([a - b for a, b in zip(whole, part(window, inside=True))])
            else:
                yield self._finish(part(window, inside=False))

    @property
    def n_outputs(self) -> int:
        raise NotImplementedError

    @property
    def _smallest_side(self) -> int:
        """The span of the smallest patch's cells."""
        return max(SMALLEST_SIDE, 3 * int(np.min(getattr(self, "bin_sizes", 0))) + 1)

    @property
    def _reads_grey(self) -> bool:
        return False

    def _describe(self, image: Pixels) -> list[Local]:
        raise NotImplementedError

    def _statistics(self, described: list[Local]) -> list[NDArray[Any]]:
        raise NotImplementedError

    def _finish(self, statistics: list[NDArray[Any]]) -> NDArray[Any]:
        raise NotImplementedError

    def _pooled(self, views: Iterable[list[NDArray[Any]]]) -> list[NDArray[Any]]:
        weights = [view[-1] for view in AUGMENTATIONS[self.augment]]
        by_kind = zip(*views)
        return [sum(weight * part for weight, part in zip(weights, parts)) for parts in by_kind]  # type: ignore[misc]

    def _views(self, image: Pixels) -> Iterator[list[Local]]:
        """The descriptors of each augmented view, with their points in the original's frame."""
        for swap, down, across, _ in AUGMENTATIONS[self.augment]:
            view = image.swapaxes(0, 1) if swap else image
            if down or across:
                view = cv2.flip(view, -1 if down and across else across)
            described = self._describe(np.ascontiguousarray(view))
            for number, local in enumerate(described if swap or down or across else []):
                points = local.points.copy()
                for axis in np.flatnonzero([across, down]):
                    points[:, axis] = view.shape[1 - axis] - 1 - points[:, axis]
                described[number] = local._replace(points=points[:, [1, 0, 2]] if swap else points)
            yield described

    def _sample(
        self, photos: Sequence[Photo], describers: list[Describer], size: int, seed: int
    ) -> list[tuple[Local, NDArray[np.intp]]]:
        """About ``size`` descriptors of each kind, spread evenly, with the image each came from."""
        check_whole("n_samples", size, most=5_000_000)
        if not photos:
            raise InputError("There are no photographs to fit on.")
        # The thesis takes at least five from an image; past that, use fewer images.
        n_images = max(1, size // 5)
        if any(describer.detector != "dense" for describer in describers):
            # All of an image's corners must be found before any is chosen, and that is slow.
            n_images = min(n_images, max(500, size // 200))
        rows = np.unique(np.linspace(0, len(photos) - 1, n_images).round().astype(int))
        each = -(-size // len(rows))

        def sample(image: Pixels, position: int) -> list[Local]:
            rng = np.random.default_rng([seed, position])

            def thin(candidates: NDArray[Any], scale: int, n_scales: int) -> NDArray[Any]:
                wanted = -(-each // n_scales)
                if len(rows) >= 50 * n_scales:  # One scale from each image is as even, and quicker.
                    wanted = each * (scale == position % n_scales)
                return candidates[
                    rng.choice(len(candidates), min(len(candidates), wanted), replace=False)
                ]

            return [describer(image, thin) for describer in describers]

        samples = []
        for kind in zip(*self.map_images([photos[row] for row in rows], sample, "Sampling")):
            found = [local for local in kind if len(local.points)] or kind
            if len(lengths := {local.descriptors.shape[1] for local in found}) > 1:
                raise InputError(f"Descriptors must all have one length, not {sorted(lengths)}.")
            pooled = Local(*map(np.concatenate, zip(*found)))
            samples.append((pooled, rows.repeat([len(local.points) for local in kind])))
        return samples

    def map_images[Result](
        self, photos: Sequence[Photo], work: Callable[[Pixels, int], Result], label: str
    ) -> Iterator[Result]:
        """``work(image, position)`` in order. After one bad file, only looks for the others."""
        problems: list[str] = []
        # Once it has freed a block this large, glibc stops giving back each image's working memory.
        np.empty(30_000_000, np.uint8)

        def read(photo: Photo, position: int) -> Pixels | InputError:
            try:
                return self.read(photo, grey=self._reads_grey)
            except InputError as error:
                prefix = "" if isinstance(photo, str | os.PathLike) else f"image {position}: "
                return InputError(f"{prefix}{error}")

        def run(batch: tuple[int, Sequence[Photo]]) -> list[Any]:
            images: Iterable[Any] = map(read, batch[1], count(batch[0]))
            if self.max_side and self.max_side <= _READ_AHEAD_SIDE:
                images = list(images)  # In one go, so that the reader stays in the CPU's cache.
            return [
                image if isinstance(image, InputError) else None if problems else work(image, row)
                for row, image in enumerate(images, batch[0])
            ]

        batches = [
            (rows.start, photos[rows]) for rows in chunks(len(photos), 8 if len(photos) > 64 else 1)
        ]
        progress = f"{label} {len(photos):,} images"
        for results in parallel_stream(run, batches, self.n_jobs, progress=progress, remote=True):
            problems += [str(result) for result in results if isinstance(result, InputError)]
            if not problems:
                yield from results
        if problems:
            raise InputError(
                listing(f"{len(problems)} of the photographs cannot be read:", problems)
            )

    def _check(self, X: Any) -> list[Photo]:
        self._check_options()
        if hasattr(X, "columns") or (isinstance(X, np.ndarray) and X.dtype.kind in "OU"):
            X = _column_of_paths(np.asarray(X))
        one_picture = (
            isinstance(X, np.ndarray) and X.ndim > 1 and (X.ndim == 2 or X.shape[2:] == (3,))
        )
        if isinstance(X, str | os.PathLike) or one_picture:
            raise InputError("Give a list of photographs, even for one: [photo].")
        # A cluster's workers have their own working folders.
        remote = os.environ.get("VOCAT_SCHEDULER")
        return [os.path.abspath(p) if remote and isinstance(p, str | os.PathLike) else p for p in X]

    def _check_options(self) -> None:
        check_choice("augmentation", self.augment, AUGMENTATIONS)
        for name in ("max_side", "min_side"):
            if getattr(self, name) is not None:
                check_whole(name, getattr(self, name), SMALLEST_SIDE, MAX_WORKING_SIDE)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.string = False, True
        return tags


def _column_of_paths(table: NDArray[Any]) -> NDArray[Any]:
    if table.ndim != 2:
        return table
    columns = (
        [c for c in table.T if all(map(_names_a_picture, c))] if table.shape[1] > 1 else table.T
    )
    if len(columns) != 1:
        raise InputError(f"A table needs one column of photographs' paths, not {len(columns)}.")
    return columns[0]


def _names_a_picture(cell: Any) -> bool:
    return isinstance(cell, str | os.PathLike) and Path(cell).suffix.lower() in READABLE


def _within(points: NDArray[np.float32], window: NDArray[np.floating]) -> NDArray[np.bool_]:
    (left, top, right, bottom), x, y = window, points[:, 0], points[:, 1]
    return (left <= x) & (x < right) & (top <= y) & (y < bottom)


def _is_blank(image: Pixels) -> bool:
    if min(image.shape[:2]) < SMALLEST_SIDE:
        return True
    # One row settles it for nearly every photograph. Enlarging a flat one leaves rounding error.
    return all(abs(part - image[0, 0]).max() < 1e-6 for part in (image[len(image) // 2], image))


def _name(photo: Photo, position: int) -> str:
    return str(photo) if isinstance(photo, str | os.PathLike) else f"image {position}"
