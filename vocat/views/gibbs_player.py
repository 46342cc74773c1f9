"""The Gibbs player."""

from typing import Any

import cv2
import numpy as np
from matplotlib import colormaps
from numpy.typing import NDArray

from vocat.data.drawn.bars import SIDE, bars_found, draw_bars
from vocat.models.base import normalised
from vocat.models.topics.chain import Chain, log_evidence
from vocat.views import diagrams, pictures
from vocat.views.theme import PAGE, panels
from vocat.views.widget import Explorer, address
lazy from vocat.views.scripted import Flipbook

N_SWEEPS = 150


class GibbsPlayer(Explorer):
    """Watch collapsed Gibbs sampling find ten bar-shaped topics, from a random start."""

    caption = "synthetic bars"

    def __init__(self, *, random_state: int = 0) -> None:
        self.counts, self.random_state = draw_bars()[0], random_state

    def run(
        self, n_topics: int = 10, alpha: float = 0.3, beta: float = 0.1
    ) -> list[tuple[NDArray[Any], float]]:
        """phi, and log p(words | topics) for each token, at the start and after every sweep."""
        chain = Chain(self.counts, n_topics, alpha, beta, np.random.default_rng(self.random_state))
        frames = []
        for _ in range(N_SWEEPS + 1):
            frames.append(
                (
                    normalised(chain.word_counts + beta),
                    log_evidence(chain.word_counts, beta) / int(self.counts.sum()),
                )
            )
            chain.collapsed_sweep()
        return frames

    def figure(self) -> Any:
        frames, sweeps = self.run(), (0, 5, 20, N_SWEEPS)
        axes = panels(len(sweeps), size=(PAGE * 0.8, 3.4))
        for ax, sweep in zip(axes, sweeps):
            sheet = _sheet(frames[sweep][0]).repeat(12, axis=0).repeat(12, axis=1)
            pictures.photo(sheet, _status(sweep, *frames[sweep]), ax=ax)
        return axes[0].figure

    def _build(self, widgets: Any) -> list[Any]:
        def prior(name: str, value: float) -> Any:
            options = [0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0]
            return widgets.SelectionSlider(
                options=options, value=value, description=name, continuous_update=False
            )

        settings = self._row(
            widgets, self._rerun,
            n_topics=widgets.IntSlider(10, min=2, max=20, description="K", continuous_update=False),
            alpha=prior("alpha", 0.3), beta=prior("beta", 0.1),
        )  # fmt: skip
        self.flipbook = Flipbook(unit="sweep")
        self._rerun()
        return [settings, self.flipbook]

    def _rerun(self) -> None:
        """The browser gets every frame at once, so that playing never waits for the kernel."""
        frames = self.run(**{name: control.value for name, control in self.controls.items()})
        self.flipbook.frames = [
            (_png(_sheet(phi)), _status(sweep, phi, likelihood))
            for sweep, (phi, likelihood) in enumerate(frames)
        ]


def _sheet(phi: NDArray[Any]) -> NDArray[np.uint8]:
    """A pixel for each word of each topic. The gaps between topics are transparent."""
    return colormaps["Blues"](0.08 + 0.92 * diagrams.tiles(phi, SIDE), bytes=True)


def _png(sheet: NDArray[np.uint8]) -> str:
    return address(bytes(cv2.imencode(".png", cv2.cvtColor(sheet, cv2.COLOR_RGBA2BGRA))[1]), "png")


def _status(sweep: int, phi: NDArray[Any], likelihood: float) -> str:
    return (
        f"sweep {sweep}: {bars_found(phi)} of {2 * SIDE} bars "
        f"found; log-likelihood {likelihood:.3f} per word"
    )
