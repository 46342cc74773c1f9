"""What the widgets share: a picture that stands in for each, and pictures inside HTML."""

import base64
import io
import os
from collections.abc import Callable
from functools import cached_property
from html import escape
from pathlib import Path
from string import Template
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike
lazy import ipywidgets
lazy from IPython.display import display

from vocat.data.images import Photo, as_image
from vocat.runtime.errors import InputError
from vocat.runtime.parallel import HEADLESS
from vocat.views.theme import figure_of, themed

PAGE_TYPE = "application/vnd.vocat.page+json"  # The output that carries a ``fragment()``.
RUN_ME = "run this cell in JupyterLab to use it."


class Explorer:
    """Shows live controls in a notebook, and ``figure()`` wherever nobody can move them.

    ``caption`` is written under both, for example to say that the data is synthetic.
    """

    caption = ""

    def figure(self) -> Any:
        """A matplotlib figure that stands in for the widget."""
        raise NotImplementedError

    def fragment(self) -> str | None:
        """Markup and script that work in any page, if the widget can do without Python."""
        return None

    @cached_property
    def widget(self) -> Any:
        """The ipywidgets box. ``controls`` then holds its inputs by name."""
        self.controls: dict[str, Any] = {}
        self._footer = ipywidgets.HTML(footnote(self.caption))
        box = ipywidgets.VBox([*self._build(ipywidgets), self._footer])
        for name in ("vocat", type(self).__name__, f"vocat-live-{box.model_id}"):
            box.add_class(name)
        return box

    def _build(self, widgets: Any) -> list[Any]:
        raise NotImplementedError

    def _row(self, widgets: Any, on_change: Callable[[], None], **controls: Any) -> Any:
        """Register controls, and lay them out in a row that wraps."""
        for name, control in controls.items():
            control.style.description_width = "initial"
            control.layout.margin = "2px 14px 2px 0"
            control.layout.max_width = "calc(100% - 14px)"
            control.add_class(f"vocat-{name}").observe(lambda _: self._attempt(on_change), "value")
        self.controls |= controls
        return widgets.HBox(list(controls.values()), layout={"flex_flow": "row wrap"})

    def _attempt(self, on_change: Callable[[], None]) -> None:
        """ipywidgets would show nothing of an error, such as a photograph that has been moved."""
        try:
            on_change()
            self._footer.value = footnote(self.caption)
        except InputError as error:
            self._footer.value = f'<b role="alert">{escape(str(error))}</b>'

    def _ipython_display_(self) -> None:
        name, picture = type(self).__name__, rendered(stamped(self.figure(), self.caption))
        still: dict[str, Any] = {
            "image/png": base64.b64encode(picture).decode(),
            "text/plain": f"{name}: {RUN_ME}",
        }
        if os.environ.get(HEADLESS):
            fragment = self.fragment()
            display(still | ({PAGE_TYPE: {"html": fragment}} if fragment else {}), raw=True)
            return
        # Two outputs, because within one JupyterLab prefers a widget that is gone to its picture.
        # The style in the first shows whichever is of use.
        still["text/html"] = Template(static("still.html")).substitute(
            name=self.widget.model_id, title=name, source=address(picture, "png")
        )
        display(still, self.widget._repr_mimebundle_() | {"text/plain": ""}, raw=True)


def static(name: str) -> str:
    """The text of one of the widgets' scripts, styles or pages."""
    return (Path(__file__).with_name("static") / name).read_text(encoding="utf-8")


def stamped(drawn: Any, caption: str) -> Any:
    figure = figure_of(drawn)
    if caption:
        figure.supxlabel(
            caption, x=0.995, ha="right", fontsize=6.5, color="#666666", parse_math=False
        )
    return figure


def rendered(drawn: Any, kind: str = "png", dpi: int = 120) -> bytes:
    buffer = io.BytesIO()
    with themed():
        # No date, so that the same figure gives the same file.
        figure_of(drawn).savefig(
            buffer, format=kind, dpi=dpi, metadata={"CreationDate": None} if kind == "pdf" else None
        )
    return buffer.getvalue()


def jpeg(image: ArrayLike, quality: int = 88) -> bytes:
    pixels = (255 * np.asarray(image)[..., ::-1]).clip(0, 255).astype(np.uint8)
    return bytes(cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, quality])[1])


def address(content: bytes, kind: str = "jpeg") -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def thumbnail(photo: Photo, side: int = 96, quality: int = 88) -> str:
    return address(jpeg(as_image(photo, side), quality))


def captioned(source: str, caption: str, height: int, hover: str = "") -> str:
    """A picture with text under it. ``decoding=sync`` stops it from blinking when replaced."""
    return (
        '<figure style="display:inline-block;margin:2px 6px 2px 0;'
        'max-width:calc(100% - 6px);vertical-align:top;line-height:1.3">'
        f'<img src="{source}" decoding="sync" '
        f'alt="{escape(hover or caption)}" title="{escape(hover)}" '
        f'style="max-height:{height}px;max-width:100%;display:block">'
        f'<figcaption style="font-size:11px">{escape(caption)}</figcaption></figure>'
    )


def footnote(text: str) -> str:
    return f'<div style="font-size:11px;line-height:1.4">{escape(text)}</div>'
