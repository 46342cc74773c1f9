"""Checking a chapter's parameters, which papermill itself only warns about."""

import ast
from contextlib import suppress
from typing import Any

from vocat.runtime.errors import InputError, check_choice, check_whole
from vocat.runtime.options import parse_value, split_list

_TRUTHS = dict.fromkeys(("true", "yes", "y", "1"), True)
_TRUTHS |= dict.fromkeys(("false", "no", "n", "0"), False)
_DEFAULTS = "_vocat_defaults"


def note_defaults(notebook: dict[str, Any]) -> None:
    """End the cell of parameters with this, on ``globals()``. papermill's values come next."""
    notebook[_DEFAULTS] = _plain_values(notebook)


def check_parameters(notebook: dict[str, Any]) -> None:
    """Start the next cell with this. It refuses a misspelt name, and reads ``false`` as False."""
    if (defaults := notebook.pop(_DEFAULTS, None)) is not None:
        for name, value in _plain_values(notebook).items():
            check_choice("parameter", name, defaults)
            if value is not defaults[name]:
                notebook[name] = like_default(name, value, defaults[name])


def declared(source: str) -> dict[str, Any]:
    """The names to which a cell assigns plain values, and those values."""
    values = {}
    python = [line for line in source.splitlines() if not line.startswith(("%", "!"))]
    for line in ast.parse("\n".join(python)).body:
        match line:
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, value):
                with suppress(ValueError):
                    values[name] = ast.literal_eval(value or "...")
    return values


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
        items = split_list(value) if isinstance(value, str) else value
        items = items if isinstance(items, list | tuple) else [items]
        return [like_default(name, item, default[0] if default else 0) for item in items]
    if isinstance(default, dict) and not isinstance(value, dict):
        raise InputError(f"{name} must be a dictionary, not {value!r}.")
    if isinstance(default, int):
        check_whole(name, value, least=min(default, 1))
    return value


def _plain_values(notebook: dict[str, Any]) -> dict[str, Any]:
    plain = str | int | float | list | dict | None
    return {
        name: value
        for name, value in notebook.items()
        if isinstance(value, plain) and not name.startswith("_") and name not in ("In", "Out")
    }
