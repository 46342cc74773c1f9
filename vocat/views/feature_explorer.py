"""The feature explorer."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from vocat.data.images import Photo, as_image, to_grey
from vocat.features.bag import BagOfWords
from vocat.features.descriptors.harris import harris_laplace
from vocat.features.descriptors.keypoints import MAGNIFICATION, sift_at
from vocat.features.descriptors.sift import dense_sift
from vocat.runtime.errors import InputError
from vocat.views import pictures
from vocat.views.theme import PAGE, panels
from vocat.views.widget import Explorer, address, captioned, jpeg, rendered


class FeatureExplorer(Explorer):
    """See where a detector looks, the descriptor at a point, and the patches behind a word.

    The patches need a fitted ``bag``.
    """

    def __init__(
        self, photos: Sequence[Photo], bag: BagOfWords | None = None, *, caption: str = ""
    ) -> None:
        self.photos, self.bag, self.caption = list(photos), bag, caption
        if not self.photos:
            raise InputError("There are no photographs to explore.")

    def figure(self) -> Any:
        figure = self.picture()
        if self.bag is not None:
            figure.set_figheight(4.7)
            figure.get_layout_engine().set(rect=(0, 0.33, 1, 0.67))
            words = np.argsort(-np.bincount(self.index.words))[:: max(1, self.bag.n_words // 6)][
                1:4
            ]
            sheet = np.vstack(
                [pictures.mosaic(self.index.patches(int(w), 16), 16, 1) for w in words]
            )
            heading = f"patches behind the words {', '.join(map(str, words))}"
            pictures.photo(sheet, heading, ax=figure.add_axes((0.02, 0.04, 0.96, 0.27)))
        return figure

    def picture(
        self,
        photo: int = 0,
        detector: str | None = None,
        step: int = 12,
        size: int = 6,
        laplace: float = 0.03,
        x: int = 50,
        y: int = 60,
    ) -> Any:
        """``x`` and ``y`` are percentages; the point nearest them is described."""
        image = as_image(self.photos[photo], 500)
        grey, corners = to_grey(image), (detector or self._detector()) != "dense"
        if corners:
            points = harris_laplace(grey, laplace_threshold=laplace)
            descriptors = sift_at(grey, points)
            cells = points * np.array([1, 1, MAGNIFICATION], np.float32)
        else:
            cells, descriptors = points, _ = dense_sift(grey, step, size)
        self.n_points = len(points)
        left, right = panels(1, 2, size=(PAGE, 3.2), width_ratios=[1.7, 1])
        pictures.photo(image, f"{len(points):,} points", ax=left)
        pictures.draw_points(left, points * np.array([1, 1, 2], np.float32), circles=corners)
        if not len(points):
            right.set_axis_off()
            return left.figure
        chosen = np.hypot(*(points[:, :2] - np.multiply([x, y], grey.shape[::-1]) / 100).T).argmin()
        pictures.draw_window(left, cells[chosen])
        pictures.descriptor_stars(
            descriptors[chosen], pictures.patch(image, cells[chosen]), ax=right
        )
        return left.figure

    @cached_property
    def index(self) -> pictures.PatchIndex:
        assert self.bag is not None
        return pictures.PatchIndex(self.bag, self.photos)

    def _detector(self) -> str:
        return self.bag.detector if self.bag else "dense"

    def _build(self, widgets: Any) -> list[Any]:
        def slider(description: str, value: int, low: int, high: int) -> Any:
            return widgets.IntSlider(
                value, min=low, max=high, description=description, continuous_update=False
            )

        controls = self._row(
            widgets,
            self._show,
            photo=slider("picture", 0, 0, len(self.photos) - 1),
            detector=widgets.Dropdown(
                options=["dense", "harris-laplace"], value=self._detector(), description="detector"
            ),
            step=slider("grid step", 12, 3, 30),
            size=slider("cell width", 6, 2, 16),
            laplace=widgets.FloatSlider(
                0.03,
                min=0,
                max=0.2,
                step=0.01,
                description="Laplace threshold",
                continuous_update=False,
            ),
            x=slider("across (%)", 50, 0, 100),
            y=slider("down (%)", 60, 0, 100),
        )
        self.view, self.patches = widgets.HTML(), widgets.HTML()
        self._show()
        if self.bag is None:
            return [controls, self.view]
        word = self._row(
            widgets, self._show_word, word=slider("visual word", 0, 0, self.bag.n_words - 1)
        )
        self._show_word()
        return [controls, self.view, word, self.patches]

    def _show(self) -> None:
        value = {name: control.value for name, control in self.controls.items() if name != "word"}
        for name in ("step", "size", "laplace"):
            self.controls[name].disabled = (value["detector"] == "dense") == (name == "laplace")
        picture = address(rendered(self.picture(**value)), "png")
        self.view.value = captioned(picture, f"{self.n_points} points", 360)

    def _show_word(self) -> None:
        word = self.controls["word"].value
        sheet = pictures.mosaic(self.index.patches(word, 28), 14, 2)
        caption = (
            f"word {word} occurs {(self.index.words == word).sum()} times "
            f"in {len(self.index.images)} sampled pictures"
        )
        self.patches.value = captioned(address(jpeg(sheet)), caption, len(sheet))
