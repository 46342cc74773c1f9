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
from vocat.views.widget import Explorer, address, captioned, jpeg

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
            pictures.photo(_sheet(frames[sweep][0]), _status(sweep, *frames[sweep]), ax=ax)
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
        sweep = self._row(
            widgets,
            self._show,
            sweep=widgets.IntSlider(
                0, max=N_SWEEPS, description="sweep", layout={"width": "480px"}
            ),
        )
        play = widgets.Play(0, max=N_SWEEPS, interval=120)
        self._link = widgets.jslink((play, "value"), (self.controls["sweep"], "value"))
        self.view = widgets.HTML()
        self._rerun()
        return [settings, widgets.HBox([play, sweep]), self.view]

    def _rerun(self) -> None:
        self.frames = self.run(
            *(self.controls[name].value for name in ("n_topics", "alpha", "beta"))
        )
        self._show()

    def _show(self) -> None:
        sweep = self.controls["sweep"].value
        sheet = _sheet(self.frames[sweep][0])
        self.view.value = captioned(
            address(jpeg(sheet)), _status(sweep, *self.frames[sweep]), len(sheet)
        )


def _sheet(phi: NDArray[Any]) -> NDArray[np.float32]:
    coloured = colormaps["Blues"].with_extremes(bad="white")(
        0.08 + 0.92 * diagrams.tiles(phi, SIDE)
    )[..., :3]
    return cv2.resize(
        coloured.astype(np.float32), None, fx=12, fy=12, interpolation=cv2.INTER_NEAREST
    )


def _status(sweep: int, phi: NDArray[Any], likelihood: float) -> str:
    return (
        f"sweep {sweep}: {bars_found(phi)} of {2 * SIDE} bars "
        f"found; log-likelihood {likelihood:.3f} a token"
    )
