"""A model's boxes as a COCO file, which labelling tools can open."""

import json
import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from vocat.evaluation.places import Corners


class CocoFile:
    """Photographs are named by their paths from the folder that holds all the ``sources``."""

    def __init__(self, classes: Sequence[str], sources: Sequence[Path]) -> None:
        self.categories = [{"id": number, "name": name} for number, name in enumerate(classes, 1)]
        self.images: list[dict[str, Any]] = []
        self.annotations: list[dict[str, Any]] = []
        folders = [os.path.abspath(path if path.is_dir() else path.parent) for path in sources]
        one_drive = len({Path(folder).anchor for folder in folders}) == 1
        self.root = os.path.commonpath(folders) if one_drive else None

    def add_image(self, path: Path, size: tuple[int, int]) -> None:
        name = os.path.relpath(path, self.root) if self.root else os.path.abspath(path)
        self.images.append(
            {
                "id": len(self.images) + 1,
                "file_name": Path(name).as_posix(),
                "width": size[0],
                "height": size[1],
            }
        )

    def add_box(self, column: int, box: Corners, probability: float) -> None:
        """To the image that was added last. The box grows to whole pixels."""
        left, top, right, bottom = *map(math.floor, box[:2]), *map(math.ceil, box[2:])
        self.annotations.append(
            {
                "id": len(self.annotations) + 1,
                "image_id": len(self.images),
                "category_id": int(column) + 1,
                "bbox": [left, top, right - left, bottom - top],
                "area": (right - left) * (bottom - top),
                "segmentation": [],
                "iscrowd": 0,
                "score": round(float(probability), 6),
            }
        )

    def text(self) -> str:
        content = {
            "info": {"description": "Boxes predicted by vocat"},
            "licenses": [],
            "categories": self.categories,
            "images": self.images,
            "annotations": self.annotations,
        }
        return json.dumps(content, indent=1)
