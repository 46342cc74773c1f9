"""Values and options as they are typed on a command line."""

import ast
import re
from contextlib import suppress
from typing import Any

from vocat.runtime.errors import InputError

_WORDS = {"true": True, "false": False, "none": None, "null": None}


def parse_value(text: Any) -> Any:
    """A Python literal, true, false, none, or else the text itself."""
    if not isinstance(text, str):
        return text
    with suppress(ValueError, SyntaxError, MemoryError, RecursionError):
        return _WORDS[text.lower()] if text.lower() in _WORDS else ast.literal_eval(text)
    return text


def parse_options(text: str) -> dict[str, Any]:
    """Options such as ``n_words=1000,root=true,bin_sizes=4,8``."""
    options = {}
    for option in filter(str.strip, re.split(r",\s*(?=[A-Za-z])", text)):
        name, equals, value = option.partition("=")
        if not equals:
            raise InputError(f"Write each option as name=value, not {option!r}.")
        options[name.strip()] = parse_value(value.strip(" ,"))
    return options


def split_list(text: str) -> list[str]:
    """Items separated by commas. Those inside one item's options do not separate."""
    items: list[str] = []
    for piece in filter(None, map(str.strip, text.split(","))):
        starts_an_item = re.fullmatch(r"[A-Za-z]\w*(:.*)?", piece)
        if items and ":" in items[-1] and not starts_an_item:
            items[-1] += f",{piece}"
        else:
            items.append(piece)
    return items
