"""Reading photographs: Pillow checks the header, and OpenCV decodes."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import ExifTags, Image

from vocat.runtime.errors import InputError
from vocat.runtime.kernels import kernel

Pixels = NDArray[np.float32]
Photo = str | os.PathLike[str] | NDArray[Any]

MAX_PIXELS = 150_000_000
READABLE = {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".tif", ".tiff", ".webp", ".bmp"}
# Listed with the photographs, so that reading names them instead of dropping them in silence.
OTHER_PICTURES = {
    ".heic", ".heif", ".avif", ".jxl", ".gif", ".jp2", ".psd", ".pgm", ".ppm", ".exr", ".dcm",
    ".dng", ".cr2", ".cr3", ".nef", ".arw", ".orf", ".raf", ".rw2", ".czi", ".nd2", ".svs",
}  # fmt: skip
_FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "BMP")

# vocat's threads each work on an image; OpenCV's own would multiply them and escape VOCAT_JOBS.
cv2.setNumThreads(0)
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # MAX_PIXELS rules.


def read_image(
    path: str | os.PathLike[str], max_side: int | None = None, *, grey: bool = False
) -> Pixels:
    """An upright RGB picture as float32 in [0, 1], shrunk if a side exceeds ``max_side``.

    Transparent areas are white. A 16-bit file with no value above 4,095 is taken as 12-bit data.
    ``grey`` gives what ``to_grey`` would make of the picture, more quickly.
    """
    # One read serves the header and the picture: each call to the system lets other threads in.
    with _opened(path, buffering=1 << 18) as file:
        header = _read_header(file, path)
        file.seek(0)
        content = np.frombuffer(file.read(), np.uint8)
    flags = cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH
    if header["transparent"]:
        flags = cv2.IMREAD_UNCHANGED
    elif header["jpeg"]:
        flags = cv2.IMREAD_COLOR_RGB
        for factor in (2, 4, 8):  # JPEG decodes much faster at a fraction of its size.
            if max_side and max(header["size"]) >= 2 * factor * max_side:
                flags = cv2.IMREAD_COLOR_RGB | getattr(cv2, f"IMREAD_REDUCED_GRAYSCALE_{factor}")
    pixels = cv2.imdecode(content, flags)
    if pixels is None or (header["jpeg"] and _ends_early(content, flags, pixels)):
        raise InputError(f"{path}: the file is truncated or damaged")
    if header["transparent"]:
        pixels = _upright(pixels, header["orientation"])
    if pixels.ndim == 3 and not header["jpeg"]:
        pixels = cv2.cvtColor(
            pixels, cv2.COLOR_BGR2RGB if pixels.shape[2] == 3 else cv2.COLOR_BGRA2RGBA
        )
    try:
        return _as_pixels(pixels, max_side, grey)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def as_image(photo: Photo, max_side: int | None = None, *, grey: bool = False) -> Pixels:
    """``read_image`` for a path, and the same conversion for an array."""
    if isinstance(photo, str | os.PathLike):
        return read_image(photo, max_side, grey=grey)
    return _as_pixels(np.asarray(photo), max_side, grey)


def to_grey(image: ArrayLike) -> Pixels:
    """The luma of an RGB image, as float32 in [0, 1]. A grey image keeps its values."""
    pixels = np.asarray(image)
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
    if not cv2.checkRange(grey)[0]:
        raise InputError("The image holds NaN or infinite values.")
    return grey


def image_size(path: str | os.PathLike[str]) -> tuple[int, int]:
    """Upright width and height, from the header alone."""
    with _opened(path) as file:
        header = _read_header(file, path)
    width, height = header["size"]
    return (height, width) if header["orientation"] >= 5 else (width, height)


def shrink(pixels: NDArray[Any], max_side: int | None) -> NDArray[Any]:
    height, width = pixels.shape[:2]
    if max_side is None or max(height, width) <= max_side:
        return pixels
    factor = max_side / max(height, width)
    size = max(1, round(width * factor)), max(1, round(height * factor))
    return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)


@contextmanager
def _opened(path: str | os.PathLike[str], buffering: int = -1) -> Iterator[IO[bytes]]:
    try:
        with open(path, "rb", buffering) as file:
            yield file
    except FileNotFoundError:
        raise InputError(f"{path}: no such file") from None
    except (OSError, SyntaxError) as error:
        raise InputError(f"{path}: cannot be read ({error})") from None


def _read_header(file: IO[bytes], path: str | os.PathLike[str]) -> dict[str, Any]:
    too_large = InputError(f"{path}: more than the limit of {MAX_PIXELS:,} pixels; shrink it first")
    try:
        with Image.open(file, formats=_FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise too_large
            jpeg = image.format in ("JPEG", "MPO")  # A phone's extra frames are previews.
            if not jpeg and getattr(image, "n_frames", 1) > 1:
                raise InputError(f"{path}: holds several pages or frames; save each on its own")
            tags = getattr(image, "tag_v2", {})
            if tags.get(ExifTags.Base.PlanarConfiguration) == 2 and (
                tags[ExifTags.Base.BitsPerSample][0] > 8 and len(image.getbands()) > 1
            ):
                raise InputError(f"{path}: a planar 16-bit TIFF; save it with interleaved channels")
            # The base method, because PNG's own decodes the whole picture to look further.
            orientation = Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1)
            return {
                "size": image.size,
                "jpeg": jpeg,
                "transparent": image.has_transparency_data,
                # Both libraries turn a TIFF by themselves.
                "orientation": orientation if orientation in range(9) and not tags else 1,
            }
    except Image.DecompressionBombError:
        raise too_large from None
    except Image.UnidentifiedImageError:
        raise InputError(f"{path}: not a readable JPEG, PNG, TIFF, WebP or BMP picture") from None


def _ends_early(content: NDArray[np.uint8], flags: int, pixels: NDArray[Any]) -> bool:
    """A cut JPEG that still has its end marker decodes, with mid-grey for all that is missing.

    A whole picture may end in that grey too, but then a few more bytes of data change nothing.
    """
    if [128] * 3 not in (pixels[y, x].tolist() for y in (0, -1) for x in (0, -1)):
        return False
    longer = np.insert(content, content.tobytes().rfind(b"\xff\xd9"), [0xAA, 0x55] * 2)
    return not np.array_equal(cv2.imdecode(longer, flags), pixels)


def _upright(pixels: NDArray[Any], orientation: int) -> NDArray[Any]:
    """Apply an EXIF orientation, which OpenCV leaves undone when it keeps the alpha channel."""
    if orientation >= 5:
        pixels = pixels.swapaxes(0, 1)
    if orientation in (3, 4, 7, 8):
        pixels = pixels[::-1]
    if orientation in (2, 3, 6, 7):
        pixels = pixels[:, ::-1]
    return np.ascontiguousarray(pixels)


def _as_pixels(pixels: NDArray[Any], max_side: int | None = None, grey: bool = False) -> Pixels:
    if pixels.ndim == 2:
        pixels = pixels[..., None]
    if pixels.ndim != 3 or pixels.shape[2] not in (1, 3, 4) or not pixels.size:
        raise InputError(
            f"An image has shape (height, width) or (height, width, 3), not {pixels.shape}."
        )
    if pixels.dtype == np.uint8:
        white = 255
    elif pixels.dtype == np.uint16:
        white = 4095 if pixels[..., :3].max() < 4096 else 65535
    elif pixels.dtype.kind in "fb" and pixels.min() >= -1e-3 and pixels.max() <= 1 + 1e-3:
        pixels, white = pixels.astype(np.float32, copy=False), 1
    else:
        raise InputError("Pixels must be 8-bit, 16-bit, or floats from 0 to 1.")
    if pixels.shape[2] == 4:
        opaque = np.iinfo(pixels.dtype).max if white > 1 else 1
        alpha = pixels[..., 3:] / np.float32(opaque)
        pixels = pixels[..., :3] * alpha + white * (1 - alpha)
    pixels = np.atleast_3d(shrink(np.ascontiguousarray(pixels), max_side))
    if pixels.shape[2] == 1:
        pixels = pixels.repeat(3, axis=2)
    if grey and pixels.dtype == np.uint8:
        return _luma(pixels, 1 / white)
    image = np.divide(pixels, np.float32(white), dtype=np.float32)
    return _luma(image, 1.0) if grey else image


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
