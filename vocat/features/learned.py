"""Learned features of photographs: one pooled vector each, or every patch's token."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from vocat.data.images import Photo, Pixels
from vocat.features.descriptors import dinov2
from vocat.features.descriptors.dinov2 import TOKEN_LENGTH
from vocat.features.descriptors.local import Local, located
from vocat.features.descriptors.sift import Descriptors
from vocat.features.encoder import AUGMENTATIONS, PhotoEncoder
from vocat.runtime.errors import check_whole

_WHOLE_IMAGE_WEIGHT = 0.3


class LearnedFeatures(PhotoEncoder):
    """DINOv2-small's token for the whole image, beside the extremes of its patch tokens.

    Parameters
    ----------
    patches : About how many each photograph is cut into; the time grows with them. None gives one
        for every 19 by 19 pixels, but at least 196 and at most 512.
    max_side, augment : As for ``BagOfWords``.
    """

    _additive = False

    def __init__(
        self,
        *,
        patches: int | None = None,
        max_side: int | None = 500,
        augment: str | None = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.patches = patches
        self.max_side = max_side
        self.augment = augment
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Sequence[Photo], y: Any = None) -> Self:
        """Nothing is learned here: the network is already trained."""
        self._check(X)
        self.network_ = dinov2.MODEL
        return self

    @property
    def n_outputs(self) -> int:
        return 3 * TOKEN_LENGTH

    def check_state(self) -> None:
        self._check_options()
        if self.network_ != dinov2.MODEL:
            raise ValueError(f"the features came from {self.network_!r}")

    def _check(self, X: Any) -> list[Photo]:
        photos = super()._check(X)
        dinov2.network()  # Any download happens here, once, before the threads start.
        return photos

    def _check_options(self) -> None:
        super()._check_options()
        if self.patches is not None:
            check_whole("patches", self.patches, *dinov2.PATCH_LIMITS)

    def _describe(self, image: Pixels) -> list[Local]:
        points, patches, whole = dinov2.tokens(image, self.patches)
        nowhere = np.full((len(whole), 3), -1, np.float32)
        return [located(nowhere, whole, image), located(points, patches, image)]

    def _statistics(self, described: list[Local]) -> list[NDArray[Any]]:
        whole, patches = (local.descriptors for local in described)
        return [joined(whole, patches)]

    def _finish(self, statistics: list[NDArray[Any]]) -> NDArray[Any]:
        return statistics[0] / np.float32(sum(view[-1] for view in AUGMENTATIONS[self.augment]))


class PatchTokens(LearnedFeatures):
    """All of a photograph's tokens in one row of bytes, for ``PatchClassifier``.

    A row holds the numbers of rows and columns of patches, the whole image's token, that of its
    setting, the patches' tokens, and then zeros. ``unpack`` reads it. The parameters are those of
    ``LearnedFeatures``.
    """

    _dtype = np.int8

    @property
    def n_outputs(self) -> int:
        return 2 + TOKEN_LENGTH * (2 + dinov2.most_patches(self.patches))

    @staticmethod
    def unpack(row: NDArray[np.int8]) -> tuple[Descriptors, Descriptors]:
        """The whole image's token above its setting's, and a (rows, columns, 384) grid."""
        rows, columns = map(int, row[:2])
        tokens = row[2:].reshape(-1, TOKEN_LENGTH)[: 2 + rows * columns].astype(np.float32)
        tokens /= np.sqrt(np.einsum("ij,ij->i", tokens, tokens).clip(1))[:, None]
        return tokens[:2], tokens[2:].reshape(rows, columns, TOKEN_LENGTH)

    @staticmethod
    def pooled(row: NDArray[np.int8]) -> NDArray[np.float32]:
        """The vector that ``LearnedFeatures`` gives for the same photograph."""
        whole, grid = PatchTokens.unpack(row)
        return joined(whole, grid.reshape(-1, TOKEN_LENGTH))

    def _statistics(self, described: list[Local]) -> list[NDArray[Any]]:
        """In the original's reading order, so that the views of one patch add up."""
        whole, patches = described
        xs, ys = patches.points[:, :2].T
        in_order = patches.descriptors[np.lexsort((xs, ys))]
        return [whole.descriptors, in_order.reshape(len(np.unique(ys)), -1, TOKEN_LENGTH)]

    def _finish(self, statistics: list[NDArray[Any]]) -> NDArray[Any]:
        whole, grid = statistics
        tokens = np.vstack([whole, grid.reshape(-1, TOKEN_LENGTH)])
        # Only a token's direction matters, so each can use the whole range of a byte.
        tokens *= 127 / np.abs(tokens).max(axis=1, keepdims=True)
        row = np.zeros(self.n_outputs, np.int8)
        row[:2], row[2 : 2 + tokens.size] = grid.shape[:2], np.rint(tokens).ravel()
        return row


def joined(whole: Descriptors, patches: Descriptors) -> NDArray[np.float32]:
    """The extremes of the patch tokens find a small object, which their mean would drown."""
    extremes = patches.max(axis=0, initial=0), patches.min(axis=0, initial=0)
    return np.concatenate([np.float32(_WHOLE_IMAGE_WEIGHT) * whole[0], *extremes])
