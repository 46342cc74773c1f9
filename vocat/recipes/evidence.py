"""Where in a photograph a model finds its evidence."""

from typing import Any

import cv2
import numpy as np
from scipy.special import logit

from vocat.data.dataset import folded
from vocat.data.images import Photo, Pixels, image_size
from vocat.features.encoder import PhotoEncoder
from vocat.runtime.errors import InputError, check_choice
from vocat.runtime.parallel import serial_libraries

_TILES = 14  # Along the longer side.


def explain(model: Any, photo: Photo, label: Any) -> Pixels:
    """A (height, width) map of the photograph's evidence for a label, given by name or class.

    Each value is how far the label's log-odds fall when the descriptors in a small window there
    are left out. It works for any fitted pipeline that starts with one of vocat's encoders.
    """
    names = [folded(name) for name in class_names(model)]
    classes = list(model.classes_)
    if not isinstance(label, str) and label in classes:
        column = classes.index(label)
    else:
        check_choice("label", folded(str(label)), names)
        column = names.index(folded(str(label)))
    size = photo.shape[1::-1] if isinstance(photo, np.ndarray) else image_size(photo)
    return cv2.resize(evidence_tiles(model, model[0].read(photo))[..., column].copy(), size)


def evidence_tiles(model: Any, image: Pixels) -> Pixels:
    """(rows, columns, classes): the mean effect of the four windows that cover each tile."""
    encoder, (height, width) = model[0], image.shape[:2]
    rows, columns = (max(1, round(_TILES * side / max(height, width))) for side in (height, width))
    ys, xs = np.mgrid[: rows + 1, : columns + 1].reshape(2, -1)
    windows = np.c_[xs - 1, ys - 1, xs + 1, ys + 1].clip(0) * ([width / columns, height / rows] * 2)
    with serial_libraries():
        vectors = np.array(list(encoder.encode_without(image, np.vstack([np.zeros(4), windows]))))
    for _, step in model.steps[1:-1]:
        vectors = vectors if step in (None, "passthrough") else step.transform(vectors)
    if hasattr(model[-1], "log_odds"):
        odds = model[-1].log_odds(vectors)
    else:
        odds = logit(model[-1].predict_proba(vectors).clip(1e-9, 1 - 1e-9))
    drops = (odds[0] - odds[1:]).reshape(rows + 1, columns + 1, -1).astype(np.float32)
    return (drops[:-1, :-1] + drops[1:, :-1] + drops[:-1, 1:] + drops[1:, 1:]) / 4


def class_names(model: Any) -> list[str]:
    """The names of the classes of a pipeline that goes from photographs to probabilities."""
    if not (
        hasattr(model, "steps")
        and isinstance(model[0], PhotoEncoder)
        and hasattr(model, "predict_proba")
    ):
        raise InputError(
            "This needs a pipeline from photographs to probabilities, such as vocat.recipe() gives."
        )
    return list(getattr(model[-1], "names", map(str, model.classes_)))
