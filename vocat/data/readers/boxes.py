"""Boxes that are given as fractions of their photograph."""

from pathlib import Path

from vocat.data.dataset import Box
from vocat.data.images import image_size
from vocat.runtime.errors import InputError


def in_pixels(boxes: list[Box], photograph: Path) -> list[Box]:
    """The boxes in pixels. They are fractions if none reaches beyond the second pixel."""
    if not boxes or any(max(box.right, box.bottom) >= 2 for box in boxes):
        return boxes
    try:
        width, height = image_size(photograph)
    except InputError:
        return []  # The labels stand, and whatever reads the pixels names the file.
    return [
        Box(name, left * width, top * height, right * width, bottom * height, difficult)
        for name, left, top, right, bottom, difficult in boxes
    ]
