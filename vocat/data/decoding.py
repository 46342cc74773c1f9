"""From a picture's file to its upright samples.

Pillow reads the headers, and decodes most formats. It keeps only 8 bits of deep colour, so
tifffile reads grey and RGB TIFFs, and imagecodecs 16-bit PNGs. Pillow's plug-ins are called
directly, because ``Image.open`` is steered by settings that belong to the whole process.
"""

import io
import os
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, JpegImagePlugin
lazy import imagecodecs
lazy import pillow_heif
lazy import tifffile
lazy from PIL import (
    AvifImagePlugin,
    BmpImagePlugin,
    GifImagePlugin,
    PngImagePlugin,
    PpmImagePlugin,
    TiffImagePlugin,
    WebPImagePlugin,
)

from vocat.runtime.errors import InputError

MAX_PIXELS = 150_000_000
_JPEG_END = b"\xff\xd9"
_PNG_PICTURE_CHUNKS = {b"IHDR", b"PLTE", b"tRNS", b"IDAT", b"IEND", b"eXIf", b"acTL"}
_SEVERAL_FRAMES = "holds several pages or frames; save each on its own"


class Picture(NamedTuple):
    """A file whose header has been read. ``decode`` may shrink it, to no less than twice a side."""

    width: int
    height: int
    orientation: int
    decode: Callable[[int | None], NDArray[Any]]


@contextmanager
def opened(path: str | os.PathLike[str], buffering: int = -1) -> Iterator[Picture]:
    """Whatever goes wrong in the block is reported as a fault of this file."""
    try:
        with open(path, "rb", buffering) as file:
            picture = _read_header(file)
            if picture.width * picture.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            yield picture
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except Image.DecompressionBombError:
        raise InputError(
            f"{path}: more than the limit of {MAX_PIXELS:,} pixels; shrink it first"
        ) from None
    except FileNotFoundError:
        raise InputError(f"{path}: no such file") from None
    except MemoryError, ImportError:
        raise
    except Exception as error:  # Decoders raise errors of every kind for a damaged file.
        locked = isinstance(error, PermissionError | IsADirectoryError)
        cause = "cannot be read" if locked else "the file is truncated or damaged"
        raise InputError(f"{path}: {cause} ({error})") from None


def samples_of(image: Image.Image) -> NDArray[Any]:
    """Grey or RGB samples, with alpha last if there is any."""
    if image.mode.startswith(("I", "F")):
        samples = np.asarray(image)
        samples = samples.astype(samples.dtype.newbyteorder("="), copy=False)
        if "transparency" in image.info:
            alpha = np.where(samples == image.info["transparency"], 0, 65535)
            return np.dstack([samples, alpha]).astype(np.uint16)
        return samples
    if image.mode in ("L", "LA", "La", "1"):
        mode = "LA" if image.has_transparency_data else "L"
    else:
        mode = "RGBA" if image.has_transparency_data else "RGB"
    return np.asarray(image if image.mode == mode else image.convert(mode))


def orientation_of(image: Image.Image) -> int:
    """The EXIF orientation, if a broken block still holds it. Pillow would warn of the rest."""
    block = (image.info.get("exif") or b"").removeprefix(b"Exif\0\0")
    order = "<" if block.startswith(b"II") else ">"
    with suppress(struct.error):
        (start,) = struct.unpack_from(f"{order}I", block, 4)
        for entry in range(*struct.unpack_from(f"{order}H", block, start)):
            tag, _, _, value = struct.unpack_from(f"{order}HHIH", block, start + 2 + 12 * entry)
            if tag == ExifTags.Base.Orientation and 1 <= value <= 8:
                return int(value)
    return 1


def upright(samples: NDArray[Any], orientation: int) -> NDArray[Any]:
    if orientation >= 5:
        samples = samples.swapaxes(0, 1)
    if orientation in (3, 4, 7, 8):
        samples = samples[::-1]
    if orientation in (2, 3, 6, 7):
        samples = samples[:, ::-1]
    return samples


def _read_header(file: IO[bytes]) -> Picture:
    start = file.read(32)
    file.seek(0)
    if start.startswith(b"\xff\xd8\xff"):
        return _jpeg(file)
    if start.startswith(b"\x89PNG"):
        return _png(file)
    if start.startswith((b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")):
        return _tiff(file)
    if start.startswith(b"RIFF") and start[8:12] == b"WEBP":
        return _still(WebPImagePlugin.WebPImageFile(file))
    if start.startswith(b"BM"):
        return _still(BmpImagePlugin.BmpImageFile(file))
    if start.startswith(b"GIF8"):
        return _still(GifImagePlugin.GifImageFile(file))
    if start.startswith((b"P2", b"P3", b"P5", b"P6")):
        return _still(PpmImagePlugin.PpmImageFile(file))
    if start[4:8] == b"ftyp" and (b"avif" in start or b"avis" in start):
        return _still(AvifImagePlugin.AvifImageFile(file))
    if start[4:8] == b"ftyp" and (b"hei" in start or b"mif1" in start):
        return _by_pillow(pillow_heif.HeifImageFile(file))  # It opens at the main picture.
    if start.startswith(b"version https://git-lfs"):
        raise InputError("a Git LFS pointer, not the picture; fetch it with `git lfs pull`")
    raise InputError("not a JPEG, PNG, TIFF, WebP, BMP, GIF, HEIC, AVIF, PGM or PPM picture")


def _still(image: Image.Image) -> Picture:
    if getattr(image, "is_animated", False):
        raise InputError(_SEVERAL_FRAMES)
    return _by_pillow(image)


def _by_pillow(image: Image.Image) -> Picture:
    def decode(_: int | None) -> NDArray[Any]:
        samples = samples_of(image)
        image.close()  # Frees Pillow's copy before the next one is made.
        return samples

    return Picture(*image.size, orientation_of(image), decode)


class _Jpeg(JpegImagePlugin.JpegImageFile):
    """The first picture only: a phone's extra frames are previews."""

    def getexif(self) -> Image.Exif:
        return Image.Exif()  # Opening looks here for the resolution, and warns if it is broken.


def _jpeg(file: IO[bytes]) -> Picture:
    header = _Jpeg(file)
    width, height = header.size

    def samples_in(content: bytes, factor: int) -> NDArray[Any]:
        if factor == 1 and header.mode != "CMYK" and content.endswith(_JPEG_END):
            # The same libjpeg-turbo as Pillow's, without two copies of the pixels.
            return imagecodecs.jpeg8_decode(content)
        image = _Jpeg(io.BytesIO(content))
        image.draft(None, (width // factor, height // factor))
        return samples_of(image)

    def decode(side: int | None) -> NDArray[Any]:
        # JPEG decodes much faster at a fraction of its size.
        most = min(max(width, height) // (2 * side), width, height) if side else 1
        factor = next((factor for factor in (8, 4, 2) if factor <= most), 1)
        file.seek(0)
        samples = samples_in(content := file.read(), factor)
        # A cut JPEG that still has its end marker decodes, with mid-grey for all that is missing.
        # A whole picture may end in that grey too, but then a few more bytes change nothing.
        if samples[-1, -1].tolist() in (128, [128] * 3, [64] * 3):  # The last is CMYK's.
            data, marker, rest = content.rpartition(_JPEG_END)
            longer = data + b"\xaa\x55" * 2 + marker + rest
            if marker and not np.array_equal(samples_in(longer, factor), samples):
                raise InputError("the file is truncated or damaged")
        return samples

    return Picture(width, height, orientation_of(header), decode)


def _png(file: IO[bytes]) -> Picture:
    """Text and colour profiles are left behind, because Pillow refuses a file with large ones."""
    content = io.BytesIO()
    content.write(file.read(8))
    kind = b""
    while kind != b"IEND" and len(head := file.read(8)) == 8:
        length, kind = struct.unpack(">I4s", head)
        if kind in _PNG_PICTURE_CHUNKS:
            content.writelines([head, file.read(length + 4)])
        else:
            file.seek(length + 4, os.SEEK_CUR)
    bits = content.getvalue()[24]
    content.seek(0)
    picture = _still(PngImagePlugin.PngImageFile(content))
    if bits == 16:
        return picture._replace(decode=lambda _: imagecodecs.png_decode(content.getvalue()))
    return picture


def _tiff(file: IO[bytes]) -> Picture:
    pages = tifffile.TiffFile(file).pages
    page, kinds = pages.first, tifffile.PHOTOMETRIC
    if page.is_dng or page.is_reduced or page.photometric in (kinds.CFA, kinds.LINEAR_RAW):
        raise InputError("a camera's raw file; export it as JPEG or TIFF")
    # Thumbnails and the smaller levels of a pyramid are the same picture.
    if page.imagedepth > 1 or any(not other.is_reduced for other in pages[1:]):
        raise InputError(_SEVERAL_FRAMES)
    if page.photometric not in (kinds.MINISWHITE, kinds.MINISBLACK, kinds.RGB):
        file.seek(0)
        return _by_pillow(TiffImagePlugin.TiffImageFile(file))  # It turns a TIFF by itself.
    colours = 3 if page.photometric == kinds.RGB else 1
    extra = page.extrasamples[0] if page.extrasamples else tifffile.EXTRASAMPLE.UNSPECIFIED
    has_alpha = extra != tifffile.EXTRASAMPLE.UNSPECIFIED
    if page.samplesperpixel > colours + (has_alpha or colours == 3) or page.dtype.kind == "c":
        raise InputError("its channels are not grey or RGB; save the ones that you want as such")

    def decode(_: int | None) -> NDArray[Any]:
        if not all(page.databytecounts):
            raise InputError("the file is truncated or damaged")
        planes = page.asarray(squeeze=False, maxworkers=1)[:, 0]
        samples = np.moveaxis(planes, 0, 2).reshape(page.imagelength, page.imagewidth, -1)
        white = 1 if samples.dtype.kind == "f" else 2**page.bitspersample - 1
        if page.bitspersample < 8:
            samples, white = samples.astype(np.uint8) * np.uint8(255 // white), 255
        if page.photometric == kinds.MINISWHITE:
            samples[..., 0] = white - samples[..., 0]
        if extra == tifffile.EXTRASAMPLE.ASSOCALPHA:  # The colours are multiplied by it already.
            alpha = samples[..., -1:]
            return np.minimum(samples[..., :colours], alpha) + (white - alpha)
        return samples[..., : colours + has_alpha]

    orientation = page.tags.valueof("Orientation", 1)
    orientation = int(orientation) if orientation in range(1, 9) else 1
    return Picture(page.imagewidth, page.imagelength, orientation, decode)
