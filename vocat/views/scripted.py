"""The widgets whose behaviour is a script in ``static``, which draws them in the browser."""

import traitlets
from anywidget import AnyWidget

from vocat.views.widget import static


class InspectorView(AnyWidget):
    _esm, _css = static("inspector.js"), static("inspector.css")

    packed = traitlets.Unicode().tag(sync=True)
    # One value, so that a class never arrives without its threshold.
    choice = traitlets.Dict().tag(sync=True)


class Flipbook(AnyWidget):
    """Plays ``frames``, each a picture's address and its caption."""

    _esm, _css = static("flipbook.js"), static("flipbook.css")

    unit = traitlets.Unicode("frame").tag(sync=True)
    frames: traitlets.List[tuple[str, str]] = traitlets.List().tag(sync=True)


class LabellerView(AnyWidget):
    """It only shows and asks. Python keeps the labels, so what is on show has been saved."""

    _esm, _css = static("labeller.js"), static("labeller.css")

    pictures = traitlets.Dict().tag(sync=True)
    state = traitlets.Dict().tag(sync=True)
