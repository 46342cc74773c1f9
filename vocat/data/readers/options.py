"""The keywords of ``load_dataset``, which settle what the files leave open."""

import codecs
from dataclasses import dataclass
from typing import Any

from vocat.runtime.errors import InputError, check_choice, check_whole

LAYOUTS = ("folders", "tables", "voc", "coco", "yolo")
NONE = "none"


@dataclass(frozen=True)
class Options:
    labels: Any = None  # One of LAYOUTS, a path or a DataFrame.
    file_column: str | None = None
    label_column: str | list[str] | None = None
    group_column: str | None = None
    split_column: str | None = None
    class_level: int | None = None
    separator: str | None = None
    blank: str | None = None
    encoding: str | None = None

    def __post_init__(self) -> None:
        for name in ("file_column", "group_column", "split_column", "separator", "encoding"):
            if (value := getattr(self, name)) is not None and not (
                isinstance(value, str) and value
            ):
                raise InputError(f"{name} must be some text, not {value!r}.")
        if self.blank is not None:
            check_choice("meaning of a blank", self.blank, ["unlabelled", "unlabeled", NONE])
        if self.class_level is not None:
            check_whole("class_level", self.class_level, -100, 100)
            if self.class_level == 0:
                raise InputError("class_level counts from 1, the photograph's own folder.")
        try:
            "".encode(codecs.lookup(self.encoding or "utf-8").name)
        except LookupError:
            raise InputError(
                f"Unknown encoding {self.encoding!r}. Usual ones are utf-8, cp1252 and mac-roman."
            ) from None
