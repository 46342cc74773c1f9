"""Merging tokens that look alike, so that later layers have fewer (Bolya et al., 2023)."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Tokens = NDArray[np.float32]
MERGED_BEFORE = 4, 6, 8  # These layers.
_SHARE = 0.25  # Of the tokens, each time.


class Merger:
    """Follows one picture's tokens as they merge. The first, the whole picture's, never does.

    ``sizes`` says how many of the original tokens each one now stands for.
    """

    def __init__(self, tokens: Tokens) -> None:
        self.sizes = np.ones(len(tokens), np.float32)
        self._owners = np.arange(len(tokens))
        self._differences = np.zeros_like(tokens)

    def merge(self, tokens: Tokens, looks: Tokens) -> Tokens:
        """Each odd token picks an even one, by the cosine of ``looks``. The closest pairs join."""
        looks = looks / np.linalg.norm(looks, axis=1, keepdims=True)
        odd, even = np.arange(1, len(tokens), 2), np.arange(2, len(tokens), 2)
        cosines = looks[odd] @ looks[even].T
        closest = np.argsort(-cosines.max(axis=1), kind="stable")[: int(_SHARE * len(tokens))]
        everyone = np.arange(len(tokens))
        partners = everyone.copy()
        partners[odd[closest]] = even[cosines[closest].argmax(axis=1)]
        places = np.unique_inverse(partners).inverse_indices

        weights = sparse.csr_array((self.sizes, (places, everyone)))
        self.sizes = weights.sum(axis=1)
        merged = weights @ tokens / self.sizes[:, None]
        self._differences += (tokens - merged[places])[self._owners]
        self._owners = places[self._owners]
        return merged

    def unmerge(self, tokens: Tokens) -> Tokens:
        """A token for each original: its owner's, plus whatever set it apart when they merged."""
        return tokens[self._owners] + self._differences
