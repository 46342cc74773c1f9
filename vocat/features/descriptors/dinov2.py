"""DINOv2-small (Oquab et al., 2023) as a descriptor, and the download of its weights."""

import hashlib
import math
import os
import threading
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np
lazy from safetensors import SafetensorError
lazy from safetensors.numpy import load_file

from vocat.data.fetching import fetch
from vocat.data.images import Pixels
from vocat.data.store import stored_folder
from vocat.features.descriptors.sift import Descriptors, Points
from vocat.features.descriptors.transformer import LAYERS, PATCH, WIDTH, Transformer, Weights
from vocat.runtime.errors import InputError

MODEL = "facebook/dinov2-small"
TOKEN_LENGTH: int = WIDTH
REVISION = "ed25f3a31f01632728cabb09d1542f84ab7b0056"
SHA256 = "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1"
FILE = "model.safetensors"
URL = f"https://huggingface.co/{MODEL}/resolve/{REVISION}/{FILE}"
# Of the arrays alone, which stay the same when another program saves the file again.
_ARRAYS_SHA256 = "b1820a25d8ef5e4c63a42f8f534586d66ec4b5e7d44c7c01598dff6b292c121e"
HOW_TO_INSTALL = (
    f"Learned features need {FILE} (88 MB) from {MODEL} on Hugging Face. Try again with a "
    "network, or set VOCAT_DINOV2 to a folder that holds that file. `--recipe fisher`, or "
    'vocat.recipe("fisher"), needs no download, but is less accurate.'
)
PATCH_LIMITS = 16, 1024
SETTING_DEPTH = 9  # Layers, of the 12.
# By default: pixels of the photograph for each patch, and the fewest and most patches.
_PIXELS_EACH, USUAL_PATCHES = 19, (196, 512)
_LONGEST_SIDE = 64  # In patches.
_MEAN, _DEVIATION = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)
_loading = threading.Lock()


def available() -> bool:
    """Whether the weights are here or can be had. Finding out may download them."""
    try:
        network()
    except InputError:
        return False
    return True


def source() -> str:
    """The model's name on Hugging Face, or a folder that holds a copy of it."""
    return os.environ.get("VOCAT_DINOV2") or MODEL


def network() -> Transformer:
    with _loading:
        return _network(source())


def tokens(image: Pixels, patches: int | None = None) -> tuple[Points, Descriptors, Descriptors]:
    """Each patch's place and token, and two tokens for the whole image, all of unit length.

    Those two are the network's own, and the *setting*: the patches' mean in an earlier layer, where
    a token still says more about its surface than about the object that it belongs to.
    """
    pixels = network_input(image, patches)
    earlier, last = map(_unit, network().after(pixels, SETTING_DEPTH, LAYERS))
    setting = _unit(earlier[1:].mean(axis=0))
    (height, width), (rows, columns) = image.shape[:2], np.array(pixels.shape[:2]) // PATCH
    ys, xs = np.mgrid[:rows, :columns].reshape(2, -1) + 0.5
    cells = np.full(len(xs), _patch_side(image, patches) / 2)
    points = np.c_[xs * width / columns, ys * height / rows, cells]
    return points.astype(np.float32), last[1:], np.stack([last[0], setting])


def network_input(image: Pixels, patches: int | None = None) -> Pixels:
    """The image in whole patches, with its shape kept and its colours standardised."""
    side = _patch_side(image, patches)
    rows, columns = (min(max(round(length / side), 1), _LONGEST_SIDE) for length in image.shape[:2])
    method = cv2.INTER_AREA if side > PATCH else cv2.INTER_CUBIC
    resized = cv2.resize(image, (columns * PATCH, rows * PATCH), interpolation=method)
    return (resized - _MEAN) / _DEVIATION


def most_patches(patches: int | None) -> int:
    """Rounding both sides up adds at most half a row and half a column."""
    return (patches or USUAL_PATCHES[1]) + _LONGEST_SIDE


def weights_folder() -> Path:
    """The folder that ``VOCAT_DINOV2`` names, or else one in the cache, downloaded if need be."""
    if source() != MODEL:
        return Path(source()).expanduser()

    def download(folder: Path) -> None:
        fetch(MODEL, URL, f"sha256:{SHA256}", folder, HOW_TO_INSTALL)

    return stored_folder(f"dinov2-small-{REVISION[:8]}", download)


def _unit(vectors: Descriptors) -> Descriptors:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def _patch_side(image: Pixels, patches: int | None) -> float:
    area = image.shape[0] * image.shape[1]
    return math.sqrt(area / (patches or np.clip(area / _PIXELS_EACH**2, *USUAL_PATCHES)))


@lru_cache(1)
def _network(source: str) -> Transformer:
    path = weights_folder() / FILE
    if not path.is_file():
        raise InputError(
            f"VOCAT_DINOV2 names {source}, which is not a folder with {FILE} in it.\n"
            f"{HOW_TO_INSTALL}"
        )
    try:
        weights = load_file(path)
    except (SafetensorError, OSError, TypeError) as error:
        raise InputError(f"{path} cannot be read ({error}). Download it from {URL}") from None
    if _digest(weights) != _ARRAYS_SHA256:
        raise InputError(f"{path} is damaged, or is not {MODEL}. Download it from {URL}")
    return Transformer(weights)


def _digest(weights: Weights) -> str:
    hasher = hashlib.sha256()
    for name in sorted(weights):
        hasher.update(weights[name].data)
    return hasher.hexdigest()
