"""A toy corpus whose true topics are known: the bars of Griffiths and Steyvers (2004)."""

import numpy as np
from numpy.typing import NDArray

SIDE = 5


def bar_topics() -> NDArray[np.float64]:
    """The words are the cells of a square, and each topic is one of its rows or columns."""
    lines = np.eye(SIDE) / SIDE
    return np.vstack([lines.repeat(SIDE, axis=1), np.tile(lines, SIDE)])


def draw_bars(
    n_images: int = 300, n_tokens: int = 100, alpha: float = 0.3, seed: int = 0
) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """Counts drawn from LDA's generative story, and each image's true theta."""
    rng = np.random.default_rng(seed)
    theta = rng.dirichlet(np.full(2 * SIDE, alpha), n_images)
    return rng.multinomial(n_tokens, theta @ bar_topics()), theta


def bars_found(phi: NDArray[np.floating]) -> int:
    """How many bars have a topic that shares four fifths of its probability with them."""
    overlaps = np.minimum(bar_topics()[:, None], phi).sum(axis=2)
    return int((overlaps.max(axis=1) > 0.8).sum())
