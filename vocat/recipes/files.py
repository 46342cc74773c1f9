"""Model files: a zip of plain arrays and JSON. docs/api.md describes the format."""

import os
from pathlib import Path
from typing import Any

from sklearn.utils.validation import check_is_fitted

import vocat
from vocat.recipes.pipeline import Recipe
from vocat.runtime.archive import DAMAGE, read_archive, read_header, write_archive
from vocat.runtime.errors import InputError
from vocat.runtime.files import replacing
from vocat.runtime.fitted import Storable

FORMAT, VERSION = "vocat-model", 1


def save_model(model: Any, path: str | os.PathLike[str]) -> None:
    """Save a fitted estimator of vocat's, or a pipeline of them, whole or not at all."""
    for step in _steps(model):
        if isinstance(step, Storable):
            check_is_fitted(step)
        elif not hasattr(step, "fit"):
            raise InputError(f"Expected a fitted estimator or pipeline, not {type(step).__name__}.")
    header = {"format": FORMAT, "version": VERSION, "written_by": vocat.__version__}
    with replacing(Path(path)) as scratch:
        write_archive(scratch, model, header)


def load_model(path: str | os.PathLike[str]) -> Any:
    """Read a model, checking every array first. Nothing in the file is run."""
    if not Path(path).is_file():
        raise InputError(f"There is no model file at {path}.")
    try:
        header = read_header(Path(path))
        newer = header["format"] == FORMAT and header["version"] > VERSION
        if not newer:
            if (header["format"], header["version"]) != (FORMAT, VERSION):
                raise ValueError("unknown format")
            model = read_archive(Path(path))
            if not all(
                isinstance(step, Storable) and step.fitted_state() for step in _steps(model)
            ):
                raise ValueError("it holds no fitted model")
            if any(hasattr(step, "feature_names_in_") for step in _steps(model)[1:]):
                model[:-1].set_output(transform="pandas")  # As it was when it was fitted.
            is_recipe = list(getattr(model, "named_steps", ())) == ["features", "classifier"]
            return Recipe(model.steps) if is_recipe else model
    except DAMAGE as error:
        raise InputError(f"{path} is damaged, or is not a vocat model ({error}).") from None
    raise InputError(
        f"{path} has format version {header['version']}, from a newer vocat; this one reads "
        f"version {VERSION}. Upgrade vocat to open it."
    )


def _steps(model: Any) -> list[Any]:
    if not hasattr(model, "steps"):
        return [model]
    return [
        inner
        for _, step in model.steps
        if step not in (None, "passthrough")
        for inner in _steps(step)
    ]
