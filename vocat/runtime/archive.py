"""Values on disk as a zip of plain arrays and one JSON tree. Reading one never runs code."""

import json
import os
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy import pandas as pd
lazy from sklearn.pipeline import Pipeline

import vocat
from vocat.runtime.errors import InputError
from vocat.runtime.fitted import Storable

# What a truncated, overwritten or foreign file raises on the way in.
DAMAGE = (
    zipfile.BadZipFile, zlib.error, EOFError, LookupError, ValueError, TypeError, AttributeError,
    RuntimeError, MemoryError, OSError,
)  # fmt: skip


class NotPlainDataError(InputError):
    """The value could not be read back as it is."""


def expect(array: Any, shape: tuple[int, ...], kind: Any = np.float32) -> None:
    """For ``check_state``: a finite array of this shape and type."""
    if not isinstance(array, np.ndarray) or array.shape != shape or array.dtype != kind:
        raise ValueError(f"expected a {np.dtype(kind)} array of shape {shape}")
    if not np.isfinite(array).all():
        raise ValueError("an array holds values that are not finite")


def write_archive(path: Path, value: Any, header: dict[str, Any] | None = None) -> None:
    arrays: list[NDArray[Any]] = []
    tree = json.dumps({**(header or {}), "value": _pack(value, arrays)})
    with path.open("wb") as file:
        with zipfile.ZipFile(file, "w") as archive:
            archive.writestr("tree.json", tree)
            for number, array in enumerate(arrays):
                with archive.open(f"{number}.npy", "w", force_zip64=True) as member:
                    np.lib.format.write_array(member, array, allow_pickle=False)
        file.flush()
        os.fsync(file.fileno())


def read_header(path: Path) -> dict[str, Any]:
    with zipfile.ZipFile(path) as archive:
        return dict(json.loads(archive.read("tree.json")))


def read_archive(path: Path) -> Any:
    """The stored value. Members carry checksums, so damage raises one of ``DAMAGE``."""
    with zipfile.ZipFile(path) as archive:
        if any(member.compress_type != zipfile.ZIP_STORED for member in archive.infolist()):
            raise ValueError("compressed members could hide their size")
        return _unpack(json.loads(archive.read("tree.json"))["value"], archive)


def _pack(value: Any, arrays: list[NDArray[Any]]) -> Any:
    kind = type(value)
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list):
        return [_pack(item, arrays) for item in value]
    if kind is tuple:
        return {"tuple": _pack(list(value), arrays)}
    if kind is dict:
        return {"dict": _pack([list(pair) for pair in value.items()], arrays)}
    if isinstance(value, np.ndarray):
        if value.dtype == object:
            return {"objects": _pack(value.tolist(), arrays)}
        arrays.append(value)
        return {"array": len(arrays) - 1}
    if kind.__name__ == "DataFrame":
        return {"table": _pack(value.to_dict("tight"), arrays)}
    if isinstance(value, Pipeline):
        return {"pipeline": _pack(list(value.steps), arrays)}
    if isinstance(value, Storable) and getattr(vocat, kind.__name__, None) is kind:
        parameters = value.as_fitted().get_params(deep=False)
        if isinstance(parameters.get("random_state"), np.random.RandomState | np.random.Generator):
            parameters["random_state"] = None  # Prediction uses the seed that fit drew from it.
        return {"estimator": _pack([kind.__name__, parameters, value.fitted_state()], arrays)}
    raise NotPlainDataError(
        f"A {kind.__name__} cannot be saved: vocat's files hold only its own estimators, as plain "
        "arrays. Remove that step, or store the pipeline with joblib, whose files can run code."
    )


def _unpack(tree: Any, archive: zipfile.ZipFile) -> Any:
    if isinstance(tree, list):
        return [_unpack(item, archive) for item in tree]
    if not isinstance(tree, dict):
        return tree
    ((tag, content),) = tree.items()
    content = _unpack(content, archive)
    match tag:
        case "tuple":
            return tuple(content)
        case "dict":
            return dict(content)
        case "objects":
            return np.array(content, dtype=object)
        case "array":
            with archive.open(f"{content}.npy") as member:
                array = np.lib.format.read_array(member, allow_pickle=False)
                if member.read(1):  # Reading to the end is also what verifies the checksum.
                    raise ValueError("an array is longer than its header says")
            return np.require(array, requirements="C")
        case "table":
            return pd.DataFrame.from_dict(content, "tight")
        case "pipeline":
            return Pipeline(content)
        case "estimator":
            return _estimator(*content)
    raise ValueError(f"unknown kind of value {tag!r}")


def _estimator(name: str, parameters: dict[str, Any], state: dict[str, Any]) -> Storable:
    kind: Any = getattr(vocat, name) if name in vocat.__all__ else None
    if not (isinstance(kind, type) and issubclass(kind, Storable)):
        raise ValueError(f"{name!r} is not one of vocat's estimators")
    if not all(key.endswith("_") and not key.startswith("_") for key in state):
        raise ValueError(f"{name} has attributes that are not fitted state")
    estimator = kind(**parameters)
    vars(estimator).update(state)
    if state:
        estimator.check_state()
        estimator.mark_fitted()
    return estimator
