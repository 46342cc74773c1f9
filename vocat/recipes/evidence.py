"""Where in a photograph a model finds its evidence."""

import os
from typing import Any

import cv2
import numpy as np
from scipy.special import logit

from vocat.data.dataset import folded
from vocat.data.images import Photo, Pixels, as_image, image_size
from vocat.evaluation.places import Corners, box_of
from vocat.features.encoder import PhotoEncoder
from vocat.models.linear.patches import PatchClassifier
from vocat.runtime.errors import InputError, check_choice
from vocat.runtime.parallel import serial_libraries

_TILES = 14  # Along the longer side.


def explain(model: Any, photo: Photo, label: Any) -> Pixels:
    """A (height, width) map of the photograph's evidence for a label, given by name or class.

    With the ``learned`` recipe, each value is the probability that the patch there shows the label.
    With any other pipeline that starts with one of vocat's encoders, it is how far the label's
    log-odds fall when the descriptors in a small window there are left out.
    """
    return cv2.resize(*_label_tiles(model, photo, label))


def locate(model: Any, photo: Photo, label: Any) -> Corners:
    """(left, top, right, bottom) around the label's evidence, in the upright photograph's pixels.

    There is always one box, even if the label is absent: ``predict`` says whether it is there.
    """
    return box_of(*_label_tiles(model, photo, label))


def names_patches(model: Any) -> bool:
    """Whether the model's maps are probabilities, which cost no more than a prediction."""
    return isinstance(model[-1], PatchClassifier)


def evidence_tiles(model: Any, photo: Photo, vector: Any = None) -> Pixels:
    """(rows, columns, classes). ``vector``, the encoder's row for the photograph, saves time."""
    if not names_patches(model):
        return _left_out_tiles(model, model[0].read(photo))
    if vector is None:
        vector = model[0].encode(model[0].read(photo))
    return model[-1].patch_maps(vector)


def _label_tiles(model: Any, photo: Photo, label: Any) -> tuple[Pixels, tuple[int, int]]:
    """One label's evidence, and the photograph's width and height."""
    names = [folded(name) for name in class_names(model)]
    classes = list(model.classes_)
    if not isinstance(label, str) and label in classes:
        column = classes.index(label)
    else:
        check_choice("label", folded(str(label)), names)
        column = names.index(folded(str(label)))
    tiles = evidence_tiles(model, photo)[..., column].copy()
    if isinstance(photo, str | os.PathLike):
        return tiles, image_size(photo)
    height, width = as_image(photo).shape[:2]
    return tiles, (width, height)


def _left_out_tiles(model: Any, image: Pixels) -> Pixels:
    """The mean effect of the four windows that cover each tile."""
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
