"""What the widgets share: a static stand-in for headless runs, and pictures inside HTML."""

import base64
import io
import os
from collections.abc import Callable
from functools import cached_property
from html import escape
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike
lazy import ipywidgets

from vocat.data.images import Photo, as_image
from vocat.views.theme import figure_of, themed

HEADLESS = "VOCAT_HEADLESS"  # If this variable is set, widgets show only their pictures.


class Explorer:
    """Shows live controls in a notebook, and ``figure()`` wherever nobody can move them.

    ``caption`` is written under both, for example to say that the data is synthetic.
    """

    caption = ""

    def figure(self) -> Any:
        """A matplotlib figure that stands in for the widget."""
        raise NotImplementedError

    @cached_property
    def widget(self) -> Any:
        """The ipywidgets box. ``controls`` then holds its inputs by name."""
        self.controls: dict[str, Any] = {}
        parts = [
            *self._build(ipywidgets),
            ipywidgets.HTML(f"<small>{escape(self.caption)}</small>"),
        ]
        return ipywidgets.VBox(parts).add_class("vocat").add_class(type(self).__name__)

    def _build(self, widgets: Any) -> list[Any]:
        raise NotImplementedError

    def _row(self, widgets: Any, on_change: Callable[[], None], **controls: Any) -> Any:
        """Register controls, and lay them out in a row that wraps."""
        for name, control in controls.items():
            control.style.description_width = "initial"
            control.layout.margin = "2px 14px 2px 0"
            control.add_class(f"vocat-{name}").observe(lambda _: on_change(), "value")
        self.controls |= controls
        return widgets.HBox(list(controls.values()), layout={"flex_flow": "row wrap"})

    def _repr_mimebundle_(self, **_: Any) -> dict[str, Any]:
        bundle = self.widget._repr_mimebundle_() if not os.environ.get(HEADLESS) else {}
        still = stamped(self.figure(), self.caption)
        text = f"<{type(self).__name__}: run this cell in JupyterLab to use it>"
        return bundle | {
            "image/png": base64.b64encode(rendered(still)).decode(),
            "text/plain": text,
        }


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


def jpeg(image: ArrayLike) -> bytes:
    pixels = (255 * np.asarray(image)[..., ::-1]).clip(0, 255).astype(np.uint8)
    return bytes(cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, 88])[1])


def address(content: bytes, kind: str = "jpeg") -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def thumbnail(photo: Photo, side: int = 96) -> str:
    return address(jpeg(as_image(photo, side)))


def captioned(source: str, caption: str, height: int, hover: str = "") -> str:
    """A picture with text under it. ``decoding=sync`` stops it from blinking when replaced."""
    return (
        '<figure style="display:inline-block;margin:2px 6px '
        '2px 0;vertical-align:top;line-height:1.3">'
        f'<img src="{source}" decoding="sync" '
        f'alt="{escape(hover or caption)}" title="{escape(hover)}" '
        f'style="height:{height}px;max-width:100%;object-fit:contain;display:block">'
        f'<figcaption style="font-size:11px">{escape(caption)}</figcaption></figure>'
    )
