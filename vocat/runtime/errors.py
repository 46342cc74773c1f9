"""The error for input that vocat refuses, and the checks that raise it."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches
from numbers import Integral, Real
from typing import Any


class InputError(ValueError):
    """A file, option or array is wrong; the message says which, and what to do."""

    def _render_traceback_(self) -> list[str]:
        """What IPython shows in place of a traceback, which would only bury the message."""
        return [f"{type(self).__name__}: {self}"]


def check_choice(what: str, value: Any, choices: Collection[Any]) -> None:
    """Refuse a value outside ``choices``, suggesting the nearest one."""
    if any(value == choice for choice in choices):
        return
    names = [str(choice) for choice in choices]
    near = get_close_matches(str(value), names, n=1)
    hint = f" Did you mean {near[0]!r}?" if near else ""
    raise InputError(f"Unknown {what} {value!r}.{hint} Choose from: {', '.join(names)}.")


def check_whole(what: str, value: Any, least: int = 1, most: int = 10**9) -> None:
    if (
        isinstance(value, bool)
        or not isinstance(value, Integral)
        or not least <= int(value) <= most
    ):
        raise InputError(f"{what} must be a whole number from {least} to {most:,}, not {value!r}.")


def check_positive(what: str, value: Any) -> None:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < 1e30:
        raise InputError(f"{what} must be a positive number, not {value!r}.")


def listing(heading: str, items: Iterable[object]) -> str:
    """A heading with one item on each line under it."""
    return "\n  ".join([heading, *map(str, items)])
