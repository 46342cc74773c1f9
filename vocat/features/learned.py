"""One vector of learned features for each photograph."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from vocat.data.images import Photo, Pixels
from vocat.features.descriptors import dinov2
from vocat.features.descriptors.local import Local, located
from vocat.features.descriptors.sift import Descriptors
from vocat.features.encoder import AUGMENTATIONS, PhotoEncoder

_WHOLE_IMAGE_WEIGHT = 0.3


class LearnedFeatures(PhotoEncoder):
    """DINOv2-small's token for the whole image, beside the extremes of its patch tokens.

    ``max_side`` and ``augment`` are as for ``BagOfWords``.
    """

    _additive = False

    def __init__(
        self,
        *,
        max_side: int | None = 500,
        augment: str | None = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.max_side = max_side
        self.augment = augment
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Sequence[Photo], y: Any = None) -> Self:
        """Nothing is learned here: the network is already trained."""
        self._check(X)
        dinov2.network()
        self.network_ = dinov2.MODEL
        return self

    @property
    def n_outputs(self) -> int:
        return 3 * dinov2.TOKEN_LENGTH

    def check_state(self) -> None:
        self._check_options()
        if self.network_ != dinov2.MODEL:
            raise ValueError(f"the features came from {self.network_!r}")

    def _describe(self, image: Pixels) -> list[Local]:
        points, patches, whole = dinov2.tokens(image)
        nowhere = np.full((1, 3), -1, np.float32)
        return [located(nowhere, whole, image), located(points, patches, image)]

    def _statistics(self, described: list[Local]) -> list[NDArray[Any]]:
        whole, patches = (local.descriptors for local in described)
        return [joined(whole, patches)]

    def _finish(self, statistics: list[NDArray[Any]]) -> NDArray[Any]:
        return statistics[0] / np.float32(sum(view[-1] for view in AUGMENTATIONS[self.augment]))


def joined(whole: Descriptors, patches: Descriptors) -> NDArray[np.float32]:
    """The extremes of the patch tokens find a small object, which their mean would drown."""
    extremes = patches.max(axis=0, initial=0), patches.min(axis=0, initial=0)
    return np.concatenate([np.float32(_WHOLE_IMAGE_WEIGHT) * whole[0], *extremes])
