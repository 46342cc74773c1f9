"""Checking a chapter's parameters, which papermill itself only warns about."""

import ast
import contextlib
from typing import Any

from vocat.runtime.errors import InputError, check_choice, check_whole

_TRUTHS = dict.fromkeys(("true", "yes", "y", "1"), True)
_TRUTHS |= dict.fromkeys(("false", "no", "n", "0"), False)


def declared(source: str) -> dict[str, Any]:
    """The names and values that a cell assigns."""
    assignments = [node for node in ast.parse(source).body if isinstance(node, ast.Assign)]
    return {ast.unparse(node.targets[0]): ast.literal_eval(node.value) for node in assignments}


def parse_value(text: Any) -> Any:
    """A value as typed on a command line: a Python literal, true, false, none, or else text."""
    if not isinstance(text, str):
        return text
    words = {"true": True, "false": False, "none": None, "null": None}
    with contextlib.suppress(ValueError, SyntaxError, MemoryError, RecursionError):
        return words[text.lower()] if text.lower() in words else ast.literal_eval(text)
    return text


def like_default(name: str, value: Any, default: Any) -> Any:
    """A parameter's value, as the kind of thing that its default is."""
    if isinstance(default, str):
        return str(value)
    if isinstance(default, bool):
        if str(value).lower() not in _TRUTHS:
            raise InputError(f"{name} must be true or false, not {value!r}.")
        return _TRUTHS[str(value).lower()]
    value = parse_value(value)
    if isinstance(default, list):
        if isinstance(value, str):
            value = [item.strip() for item in value.split(",")]
        items = value if isinstance(value, list | tuple) else [value]
        return [like_default(name, item, default[0] if default else 1) for item in items]
    if not (value is None and default is None):
        check_whole(name, value, least=0 if default == 0 else 1)
    return value


def check_parameters(notebook: dict[str, Any]) -> None:
    """Call with ``globals()``. Refuses a misspelt parameter, and reads ``false`` as False."""
    cells = notebook.get("In", [])
    if len(cells) >= 3 and cells[-2].startswith("# Parameters\n"):  # The cell that papermill adds.
        defaults = declared(cells[-3])
        for name in declared(cells[-2]):
            check_choice("parameter", name, defaults)
            notebook[name] = like_default(name, notebook[name], defaults[name])
