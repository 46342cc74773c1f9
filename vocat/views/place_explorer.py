"""The place explorer."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vocat.data.dataset import Box, Split, folded
from vocat.data.images import image_size, read_image
from vocat.evaluation.places import BOX_CUT, box_of, overlap
from vocat.runtime.errors import InputError
from vocat.views import pictures
from vocat.views.evidence import draw_map, draw_place
from vocat.views.theme import PAGE, panels
from vocat.views.widget import Explorer, address, captioned, rendered


class PlaceExplorer(Explorer):
    """See where each model finds a label, and the box that its map gives, beside the true boxes.

    ``maps`` holds, for each model's name, a (rows, columns, classes) array for each of the split's
    photographs, such as ``PatchClassifier.patch_maps`` gives.
    """

    def __init__(
        self,
        split: Split,
        classes: Sequence[str],
        maps: Mapping[str, Sequence[NDArray[np.floating]]],
        *,
        caption: str = "",
    ) -> None:
        self.split, self.classes, self.maps = split, list(classes), dict(maps)
        self.caption = caption
        if not maps or any(len(own) != len(split.paths) for own in maps.values()):
            raise InputError("Each model needs one map for each photograph.")
        self.labels = np.flatnonzero(split.labels.any(axis=0)).tolist()
        if not self.labels:
            raise InputError("There are no labelled photographs to explore.")
        self.commonest = int(split.labels.sum(axis=0).argmax())

    def figure(self) -> Any:
        return self.picture(self.commonest)

    def picture(self, label: int, photo: int = 0, cut: float = BOX_CUT) -> Any:
        """``photo`` counts among the photographs that hold the label."""
        row = self._rows(label)[photo]
        image = read_image(self.split.paths[row], 400)
        scale = image.shape[1] / image_size(self.split.paths[row])[0]
        aspect, width = np.clip(image.shape[0] / image.shape[1], 0.4, 1.4), PAGE / len(self.maps)
        axes = panels(1, len(self.maps), size=(PAGE, 1 + aspect * width), squeeze=False)[0]
        for ax, (name, maps) in zip(axes, self.maps.items()):
            draw_map(ax, maps[row][..., label], image)
            pictures.draw_boxes(ax, self._true_boxes(row, label), scale)
            draw_place(ax, maps[row][..., label], image, cut)
            ax.set_title(name)
        figure = axes[0].figure
        figure.suptitle(
            f"{self.classes[label]}: brighter is stronger; each map's box and peak are blue, and "
            "true boxes yellow", x=0.01, ha="left", size=8.5,
        )  # fmt: skip
        return figure

    def overlaps(self, label: int, photo: int = 0, cut: float = BOX_CUT) -> dict[str, float]:
        """Each model's best intersection over union with a true box, if there are any."""
        row = self._rows(label)[photo]
        size, truth = image_size(self.split.paths[row]), self._true_boxes(row, label)
        found = {name: box_of(maps[row][..., label], size, cut) for name, maps in self.maps.items()}
        return {
            name: max(overlap(box, true[1:5]) for true in truth)
            for name, box in found.items()
            if truth
        }

    def _rows(self, label: int) -> NDArray[np.intp]:
        return np.flatnonzero(self.split.labels[:, label])

    def _true_boxes(self, row: int, label: int) -> list[Box]:
        name = folded(self.classes[label])
        return [box for box in self.split.boxes[row] if folded(box.name) == name]

    def _build(self, widgets: Any) -> list[Any]:
        controls = self._row(
            widgets,
            self._show,
            label=widgets.Dropdown(
                options=[(self.classes[label], label) for label in self.labels],
                value=self.commonest,
                description="label",
            ),
            photo=widgets.IntSlider(0, description="picture", continuous_update=False),
            cut=widgets.FloatSlider(
                BOX_CUT, min=0.1, max=0.9, step=0.05, description="cut, as a share of the peak",
                continuous_update=False, layout={"width": "400px"},
            ),
        )  # fmt: skip
        self.view = widgets.HTML()
        self._show()
        return [controls, self.view]

    def _show(self) -> None:
        self.controls["photo"].max = len(self._rows(self.controls["label"].value)) - 1
        chosen = {name: control.value for name, control in self.controls.items()}
        overlaps = ", ".join(f"{name} {iou:.2f}" for name, iou in self.overlaps(**chosen).items())
        caption = overlaps and f"Overlap with a true box: {overlaps}"
        picture = address(rendered(self.picture(**chosen), dpi=140), "png")
        self.view.value = captioned(picture, caption, 300)
