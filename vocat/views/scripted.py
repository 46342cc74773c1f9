"""The widgets whose behaviour is a script in ``static``, so that no step waits for the kernel."""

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
    frames: traitlets.List[list[str]] = traitlets.List().tag(sync=True)
