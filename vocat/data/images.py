"""Photographs as float32 pixels, from files, arrays and Pillow's images."""

import math
import os
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image

from vocat.data.decoding import opened, orientation_of, samples_of, upright
from vocat.runtime.errors import InputError
from vocat.runtime.kernels import kernel

Pixels = NDArray[np.float32]
Photo = str | os.PathLike[str] | NDArray[Any] | Image.Image

READABLE = {
    ".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".tif", ".tiff", ".webp", ".bmp", ".gif", ".heic",
    ".heif", ".hif", ".avif", ".pgm", ".ppm",
}  # fmt: skip
# Listed with the photographs, so that reading names them instead of dropping them in silence.
OTHER_PICTURES = {
    ".jxl", ".jp2", ".psd", ".exr", ".dcm", ".dng", ".cr2", ".cr3", ".nef", ".arw", ".orf", ".raf",
    ".rw2", ".czi", ".nd2", ".svs",
}  # fmt: skip
PICTURES = READABLE | OTHER_PICTURES
_STRIP_PIXELS = 1 << 18


def read_image(
    path: str | os.PathLike[str], max_side: int | None = None, *, grey: bool = False
) -> Pixels:
    """An upright RGB picture as float32 in [0, 1], shrunk if a side exceeds ``max_side``.

    Transparent areas are white. A 16-bit file with no value above 4,095, hot pixels aside, is
    taken as 12-bit data. ``grey`` gives what ``to_grey`` would make of the picture, more quickly.
    """
    # One read serves the header and the picture: each call to the system lets other threads in.
    with opened(path, buffering=1 << 18) as picture:
        samples = upright(picture.decode(max_side), picture.orientation)
    return _as_pixels(_in_range(samples), max_side, grey)


def as_image(photo: Photo, max_side: int | None = None, *, grey: bool = False) -> Pixels:
    """``read_image`` for a path, and the same conversion for an array or a Pillow image."""
    if isinstance(photo, str | os.PathLike):
        return read_image(photo, max_side, grey=grey)
    return _as_pixels(_as_array(photo), max_side, grey)


def to_grey(image: ArrayLike | Image.Image) -> Pixels:
    """The luma of an RGB image, as float32 in [0, 1]. A grey image keeps its values."""
    pixels = _as_array(image)
    if pixels.dtype.kind == "f" and pixels.ndim == 2:
        return np.ascontiguousarray(pixels, np.float32)
    if pixels.dtype != np.float32 or pixels.shape[2:] != (3,):
        return _as_pixels(pixels, grey=True)
    return _luma(np.ascontiguousarray(pixels), 1.0)


def check_grey(image: ArrayLike) -> Pixels:
    """A finite, two-dimensional float32 image, for the kernels."""
    pixels = np.asarray(image)
    if pixels.ndim != 2 or not pixels.size:
        raise InputError(f"Expected a grey image, not shape {pixels.shape}. See vocat.to_grey.")
    grey = to_grey(pixels)
    if not np.isfinite(grey).all():
        raise InputError("The image holds NaN or infinite values.")
    return grey


def image_size(path: str | os.PathLike[str]) -> tuple[int, int]:
    """Upright width and height, from the header alone."""
    with opened(path) as (width, height, orientation, _):
        return (height, width) if orientation >= 5 else (width, height)


def why_too_small(photo: Photo, max_side: int | None, smallest_side: int) -> str:
    """Why a side of the photograph ends up under ``smallest_side``; empty if none does."""
    if isinstance(photo, str | os.PathLike):
        width, height = image_size(photo)
    else:
        height, width = _as_array(photo).shape[:2]
    short, long = sorted((width, height))
    if short < smallest_side:
        return f"{width:,} by {height:,} pixels, and a side must have {smallest_side}"
    if max_side is None or (shrunk := round(short * max_side / long)) >= smallest_side:
        return ""
    return (
        f"max_side={max_side} shrinks {width:,} by {height:,} pixels to {max(1, shrunk)} on the "
        f"short side, which must have {smallest_side}; raise max_side to "
        f"{math.ceil(smallest_side * long / short)} or more, or cut the picture into pieces"
    )


def shrink(pixels: NDArray[Any], max_side: int | None) -> NDArray[Any]:
    height, width = pixels.shape[:2]
    if max_side is None or max(height, width) <= max_side:
        return pixels
    factor = max_side / max(height, width)
    size = max(1, round(width * factor)), max(1, round(height * factor))
    return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)


def _as_array(image: ArrayLike | Image.Image) -> NDArray[Any]:
    if isinstance(image, Image.Image):
        orientation = orientation_of(image)
        return _in_range(upright(samples_of(image), orientation))
    return np.asarray(image)


def _in_range(samples: NDArray[Any]) -> NDArray[Any]:
    """Floats, and signed or 32-bit numbers, have no fixed white. Give them one, from 0 to 1.

    White is 1, 255, 4,095 or 65,535 where the values fill a sixteenth of that range or more.
    Otherwise they are stretched, as a viewer would.
    """
    if samples.dtype in (np.uint8, np.uint16):
        return samples
    values = np.nan_to_num(np.atleast_3d(samples).astype(np.float32), False, 0, 0, 0)
    colours = values[..., : 3 if values.shape[2] > 2 else 1]
    low, high = float(colours.min()), float(colours.max())
    white = next((w for w in (1, 255, 4095, 65535) if _fits(colours, w + 1e-3)), high)
    if low < -high / 100:
        colours -= low
        white = high - low or 1
    elif white > 1 and high < white / 16:
        white = high
    colours /= white
    return values.clip(0, 1, out=values)


def _fits(colours: NDArray[Any], white: float) -> bool:
    """Whether all is below ``white`` but hot pixels: one in a thousand, and none 2 by 2."""
    if colours.max() <= white:
        return True
    over = (colours > white).any(axis=2)
    if np.count_nonzero(over) > math.ceil(over.size / 1000):
        return False
    return not (over[1:, 1:] & over[1:, :-1] & over[:-1, 1:] & over[:-1, :-1]).any()


def _as_pixels(pixels: NDArray[Any], max_side: int | None = None, grey: bool = False) -> Pixels:
    if pixels.ndim == 2:
        pixels = pixels[..., None]
    if pixels.ndim != 3 or pixels.shape[2] not in (1, 2, 3, 4) or not pixels.size:
        raise InputError(
            f"An image has shape (height, width) or (height, width, 3), not {pixels.shape}."
        )
    colours = pixels[..., : 3 if pixels.shape[2] > 2 else 1]
    if pixels.dtype == np.uint8:
        white = opaque = 255
    elif pixels.dtype == np.uint16:
        white, opaque = 4095 if _fits(colours, 4095) else 65535, 65535
        colours = np.minimum(colours, white) if white < opaque else colours
    elif pixels.dtype.kind in "fb" and pixels.min() >= -1e-3 and pixels.max() <= 1 + 1e-3:
        colours, white, opaque = colours.astype(np.float32, copy=False), 1, 1
    else:
        raise InputError("Pixels must be 8-bit, 16-bit, or floats from 0 to 1.")
    if pixels.shape[2] in (2, 4):
        colours = _over_white(colours, pixels[..., -1:], white, opaque)
    pixels = np.atleast_3d(shrink(np.ascontiguousarray(colours), max_side))
    if pixels.shape[2] == 1:
        pixels = pixels.repeat(3, axis=2)
    if grey and pixels.dtype == np.uint8:
        return _luma(pixels, 1 / white)
    image = np.divide(pixels, np.float32(white), dtype=np.float32)
    return _luma(image, 1.0) if grey else image


def _over_white(
    colours: NDArray[Any], alpha: NDArray[Any], white: int, opaque: int
) -> NDArray[Any]:
    """In strips, so that a large picture is never held as floats."""
    blended = np.empty(colours.shape, colours.dtype)
    step = max(1, _STRIP_PIXELS // colours.shape[1])
    for top in range(0, len(colours), step):
        share = alpha[top : top + step] / np.float32(opaque)
        strip = colours[top : top + step] * share + white * (1 - share)
        blended[top : top + step] = strip if white == 1 else strip.round()
    return blended


@kernel
def _luma(pixels: NDArray[Any], scale: float) -> Pixels:
    """Summed in float64, so that bytes and their float32 fractions give the very same grey."""
    grey = np.empty(pixels.shape[:2], np.float32)
    source, target = pixels.reshape(-1), grey.reshape(-1)
    for i in range(len(target)):
        red = np.float32(scale * source[np.uint64(3 * i)])
        green = np.float32(scale * source[np.uint64(3 * i + 1)])
        blue = np.float32(scale * source[np.uint64(3 * i + 2)])
        target[i] = 0.299 * red + 0.587 * green + 0.114 * blue
    return grey
