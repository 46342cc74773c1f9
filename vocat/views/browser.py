"""The data set browser."""

from html import escape
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vocat.data.dataset import Dataset, Split
from vocat.data.images import image_size, read_image
from vocat.views import pictures
from vocat.views.widget import Explorer, thumbnail

_PER_PAGE, _HEIGHT = 8, 150


class DatasetBrowser(Explorer):
    """Page through a class's photographs, with their boxes. Dashed boxes are difficult objects."""

    def __init__(self, data: Dataset) -> None:
        data.require_photographs("The browser's pages")
        self.data, self.caption = data, data.title

    def members(self, split: Split, column: int, difficult: bool) -> NDArray[np.intp]:
        """The images with a class, or those with a difficult instance of it."""
        if not difficult:
            return np.flatnonzero(split.labels[:, column])
        marked = [
            any(b.difficult and b.name == self.data.classes[column] for b in boxes)
            for boxes in split.boxes
        ]
        return np.flatnonzero(split.ignore[:, column] | np.array(marked, bool))

    def figure(self) -> Any:
        train = self.data.train
        rows = list(
            dict.fromkeys(int(column.argmax()) for column in train.labels.T if column.any())
        )[:_PER_PAGE]
        images = [read_image(train.paths[row], 300) for row in rows]
        axes = pictures.gallery(images, [self._labels(train, row) for row in rows])
        for ax, image, row in zip(axes, images, rows):
            pictures.draw_boxes(
                ax, train.boxes[row], image.shape[1] / image_size(train.paths[row])[0]
            )
        return axes[0].figure

    def _labels(self, split: Split, row: int) -> str:
        return ", ".join(self.data.classes[column] for column in np.flatnonzero(split.labels[row]))

    def _build(self, widgets: Any) -> list[Any]:
        narrow = {"width": "auto"}
        options = [(name, number) for number, name in enumerate(self.data.classes)]
        controls = self._row(
            widgets,
            self._show,
            split=widgets.Dropdown(
                options=list(self.data.splits), description="split", layout=narrow
            ),
            label=widgets.Dropdown(options=options, description="class", layout=narrow),
            boxes=widgets.Checkbox(True, description="boxes", indent=False, layout=narrow),
            difficult=widgets.Checkbox(
                False, description="only difficult", indent=False, layout=narrow
            ),
            page=widgets.IntSlider(1, min=1, description="page"),
        )
        self.sheet = widgets.HTML()
        self._show()
        return [controls, self.sheet]

    def _show(self) -> None:
        value = {name: control.value for name, control in self.controls.items()}
        split, page = self.data.splits[value["split"]], self.controls["page"]
        rows = self.members(split, value["label"], value["difficult"])
        page.max = max(1, -(-len(rows) // _PER_PAGE))
        cards = (
            self._card(split, row, value["boxes"])
            for row in rows[(page.value - 1) * _PER_PAGE :][:_PER_PAGE]
        )
        self.sheet.value = f'<div class="vocat-status">{len(rows)} images</div>{"".join(cards)}'

    def _card(self, split: Split, row: int, with_boxes: bool) -> str:
        width, height = image_size(split.paths[row])
        marks = "".join(
            f'<rect x="{b.left}" y="{b.top}" width="{b.right - b.left}" '
            f'height="{b.bottom - b.top}" fill="none" '
            f'stroke="{"white" if b.difficult else pictures.HIGHLIGHT}" stroke-width="2" '
            f'stroke-dasharray="{"4 3" if b.difficult else "none"}" '
            'vector-effect="non-scaling-stroke">'
            f"<title>{escape(b.name)}</title></rect>"
            for b in (split.boxes[row] if with_boxes else ())
        )
        shown = min(_HEIGHT * width // height, 2 * _HEIGHT)
        return (
            f'<div style="display:inline-block;vertical-align:top;margin:3px;width:{shown}px;'
            'font-size:11px;line-height:1.3">'
            f'<svg viewBox="0 0 {width} {height}" width="{shown}" height="{_HEIGHT}">'
            f'<image href="{thumbnail(split.paths[row], 300)}" '
            f'width="{width}" height="{height}"/>{marks}</svg>'
            f"<br>{escape(self._labels(split, row))}</div>"
        )
