"""Hashes by which a model knows its training pictures again, without holding them.

A row has a hash of the file, a hash of the pixels, and the signs of random projections (Charikar,
2002) of the outline and of the fine detail. Model files keep these rows, so a change to how they
are made, here or in ``likeness``, needs a new ``WIDTH`` and a way to read the old one.
"""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from vocat.data import likeness
from vocat.data.images import Pixels
from vocat.data.likeness import TURNS, outline, turned
from vocat.runtime.errors import InputError
from vocat.runtime.files import file_digest

WIDTH = 30  # In 64-bit words.
FILE, PIXELS, OUTLINE, DETAIL = 0, 1, slice(2, 6), slice(6, WIDTH)
# Detail comes from the middle of the square, which a small crop keeps.
INNER, INNER_SIDE = slice(8, 56), 48
# A copy differs from its original by at most this share of what the usual picture does.
SHARE = 0.3
# Unlike NumPy's random streams, these signs are the same in every release.
_BITS = np.frombuffer(hashlib.shake_128(b"vocat").digest(INNER_SIDE**2), np.int8) >= 0
_SIGNS = np.where(_BITS, 1, -1).astype(np.float32).reshape(INNER_SIDE, INNER_SIDE)


def picture_hashes(paths: Sequence[Path]) -> NDArray[Any]:
    """A row for each picture, by which ``seen_before`` knows it again. Model files keep them."""
    hashes = np.zeros((len(paths), WIDTH), np.uint64)
    hashes[:, FILE] = _file_hashes(paths)
    squares, hashes[:, PIXELS] = likeness.thumbnails(paths)
    for row, square in zip(hashes, squares):
        row[OUTLINE] = _bits(np.tile(outline(square).reshape(8, 8), (2, 2)))
        row[DETAIL] = _detail_bits(_texture(turned(square, 0))[INNER, INNER])
    return hashes


def seen_before(paths: Sequence[Path], hashes: NDArray[Any]) -> NDArray[np.bool_]:
    """Which of these pictures are copies of one that gave ``hashes``."""
    if isinstance(hashes, list) and not hashes:
        return np.zeros(len(paths), bool)
    is_words = isinstance(hashes, np.ndarray) and hashes.dtype == np.uint64
    if not is_words or (hashes.ndim != 1 and hashes.shape[1:] != (WIDTH,)):
        raise InputError("The model's record of its training pictures is damaged. Train it again.")
    if hashes.ndim == 1 or not len(hashes):  # vocat 0.1.0 hashed only the files.
        return np.isin(_file_hashes(paths), hashes)
    squares, pixels = likeness.thumbnails(paths)
    seen = np.isin(_file_hashes(paths), hashes[:, FILE])
    seen |= np.isin(pixels, hashes[:, PIXELS]) & (pixels != 0)
    index = likeness.OutlineIndex(np.array([_stored_outline(row) for row in hashes]))
    usual = hashes[:: len(hashes) // 256 + 1, DETAIL]

    def matches(square: NDArray[np.uint8]) -> bool:
        turns = [turned(square, turn) for turn in range(TURNS)]
        which, rows, _ = index.nearest([outline(each) for each in turns], 8)
        stored = hashes[rows, DETAIL]
        middles = [_texture(each)[INNER, INNER] for each in turns]
        for turn, bits in zip(which[:2], stored):
            with suppress(cv2.error):  # This is how OpenCV says that they do not align.
                middles.append(_aligned(turns[turn], _restored(bits, INNER_SIDE)))
        return any(_stands_out(_detail_bits(m), stored, usual) for m in middles if m.any())

    for row in np.flatnonzero(~seen):
        seen[row] = matches(squares[row])
    return seen


def _stands_out(bits: NDArray[Any], stored: NDArray[Any], usual: NDArray[Any]) -> bool:
    """Whether one of ``stored`` is far closer to these bits than a quarter of ``usual`` are."""

    def distances(rows: NDArray[Any]) -> NDArray[Any]:
        """One minus the correlation, which the share of differing signs gives."""
        return 1 - np.cos(np.pi * np.bitwise_count(rows ^ bits).mean(axis=1) / 64)

    closest = distances(stored).min()
    if closest > SHARE:
        return False
    others = np.sort(np.append(distances(usual), 1))
    return bool(closest < SHARE * others[max(1, len(others) // 4)])


def _aligned(square: Pixels, template: Pixels) -> Pixels:
    """The part of the square's texture that is most like the template, at any likely scale."""
    textures = [_texture(likeness.resized(square, side)) for side in (54, 57, 60, 64, 68, 72)]
    peaks = [cv2.minMaxLoc(cv2.matchTemplate(t, template, cv2.TM_CCORR_NORMED)) for t in textures]
    texture, (*_, (left, top)) = max(zip(textures, peaks), key=lambda pair: pair[1][1])
    warp = np.array([[1, 0, left], [0, 1, top]], np.float32)
    return likeness.warped(texture, likeness.refined(template, texture, warp, 8)[1], INNER_SIDE)


def _texture(square: Pixels) -> Pixels:
    """Faint detail counts as much as bold, since look-alikes differ only in the faint."""
    return np.tanh(likeness.detail(square) / 0.3)


def _detail_bits(middle: Pixels) -> NDArray[np.uint64]:
    return _bits(middle)[: WIDTH - DETAIL.start]


def _bits(square: Pixels) -> NDArray[np.uint64]:
    """Random signs and then a cosine transform make a quick random projection."""
    side = len(square)
    return np.packbits(cv2.dct(square * _SIGNS[:side, :side]) > 0).view("<u8")


def _restored(bits: NDArray[np.uint64], side: int) -> Pixels:
    """A noisy estimate of the square that gave these bits."""
    signs = np.zeros((side, side), np.float32)
    signs.flat[: 64 * len(bits)] = np.unpackbits(bits.astype("<u8").view(np.uint8)) - 0.5
    return cv2.idct(signs) * _SIGNS[:side, :side]


def _stored_outline(row: NDArray[np.uint64]) -> Pixels:
    summed = _restored(row[OUTLINE], 16).reshape(2, 8, 2, 8).sum(axis=(0, 2)).ravel()
    return summed / (np.linalg.norm(summed) + np.float32(1e-6))


def _file_hashes(paths: Sequence[Path]) -> NDArray[np.uint64]:
    return np.array([int(file_digest(path)[:16], 16) for path in paths], np.uint64)
