"""DINOv2-small (Oquab et al., 2023) as a descriptor. Only this module touches PyTorch."""

import math
import os
import threading
from functools import cache
from importlib.util import find_spec
from typing import Any

import cv2
import numpy as np
lazy import torch
lazy from transformers import Dinov2Model, logging

from vocat.data.images import Pixels
from vocat.features.descriptors.sift import Descriptors, Points
from vocat.runtime.errors import InputError

MODEL, PATCH, TOKEN_LENGTH = "facebook/dinov2-small", 14, 384
HOW_TO_INSTALL = 'Learned features need an extra. In the checkout, run: pip install ".[learned]"'
# Pixels of the photograph for each patch, and the fewest and most patches. Time grows with them.
_PIXELS_EACH, _PATCHES = 19, (196, 512)
_MEAN, _DEVIATION = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)
_loading = threading.Lock()


def available() -> bool:
    return bool(find_spec("torch") and find_spec("transformers"))


def source() -> str:
    """The model's name on Hugging Face, or a folder that holds a copy of it."""
    return os.environ.get("VOCAT_DINOV2") or MODEL


def tokens(image: Pixels) -> tuple[Points, Descriptors, Descriptors]:
    """Each patch's place and token, and the token for the whole image, all of unit length."""
    with _loading:
        torch, network = _network()
    height, width = image.shape[:2]
    side = math.sqrt(height * width / np.clip(height * width / _PIXELS_EACH**2, *_PATCHES))
    rows, columns = (min(max(round(length / side), 1), 64) for length in (height, width))
    method = cv2.INTER_AREA if side > PATCH else cv2.INTER_CUBIC
    resized = cv2.resize(image, (columns * PATCH, rows * PATCH), interpolation=method)
    with torch.inference_mode():
        batch = torch.from_numpy((resized - _MEAN) / _DEVIATION).permute(2, 0, 1)[None]
        states = network(pixel_values=batch).last_hidden_state[0].numpy()
    states = states / np.linalg.norm(states, axis=1, keepdims=True)
    ys, xs = np.mgrid[:rows, :columns].reshape(2, -1) + 0.5
    points = np.c_[xs * width / columns, ys * height / rows, np.full(len(xs), side / 2)]
    return points.astype(np.float32), states[1:], states[:1]


@cache
def _network() -> tuple[Any, Any]:
    if not available():
        raise InputError(HOW_TO_INSTALL)
    logging.disable_progress_bar()
    torch.set_num_threads(1)  # Images run in parallel instead, which also makes results repeat.
    try:
        return torch, Dinov2Model.from_pretrained(source(), use_safetensors=True).eval()
    except OSError as error:
        raise RuntimeError(
            f"{source()} could not be loaded: {error}\nSet VOCAT_DINOV2 to a folder that holds it."
        ) from None
