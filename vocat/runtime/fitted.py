"""What keeps an estimator's fitted state whole, and in step with its parameters.

Kernels trust the shapes that the parameters imply. So ``fit`` works on a copy, and a failure leaves
the old model. Every other method sees the parameters as they were at the last ``fit``, whatever
``set_params`` has done since; only ``n_jobs``, which changes no result, takes effect at once.
"""

import copy
from collections.abc import Callable
from functools import wraps
from types import FunctionType
from typing import Any, Self


class Storable:
    """An estimator whose fitted state is plain data in attributes that end with ``_``."""

    get_params: Callable[..., dict[str, Any]]

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        for name, member in list(vars(cls).items()):
            if name.startswith("_") or hasattr(member, "fits_copies"):
                continue
            if name in ("fit", "fit_transform"):
                setattr(cls, name, _fitting(member))
            elif isinstance(member, FunctionType):
                setattr(cls, name, _answering(member))
            elif isinstance(member, property) and member.fget:
                setattr(cls, name, member.getter(_answering(member.fget)))

    def fitted_state(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name.endswith("_")}

    def check_state(self) -> None:
        """Raise ValueError unless the arrays fit together. Runs on every load."""
        raise NotImplementedError

    def as_fitted(self) -> Self:
        """A shallow copy with the parameters that it was fitted with."""
        if "_fitted_with" not in vars(self):
            return self
        view = copy.copy(self)
        vars(view).update(vars(view).pop("_fitted_with"))
        return view

    def mark_fitted(self) -> None:
        """Remember the parameters that the fitted state belongs to."""
        parameters = self.get_params(deep=False)
        parameters.pop("n_jobs", None)
        self._fitted_with = copy.deepcopy(parameters)


def fits_copies[Method](method: Method) -> Method:
    """Mark a method that fits only copies. Like ``fit``, it sees the parameters as they are now."""
    vars(method)["fits_copies"] = True
    return method


def _fitting(method: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(method)
    def fit(self: Storable, *args: Any, **kwargs: Any) -> Any:
        trial = copy.copy(self)
        for name in [*self.fitted_state(), "_fitted_with"]:
            vars(trial).pop(name, None)
        result = method(trial, *args, **kwargs)
        trial.mark_fitted()
        self.__dict__ = vars(trial)
        return self if result is trial else result

    return fit


def _answering(method: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(method)
    def answer(self: Storable, *args: Any, **kwargs: Any) -> Any:
        view = self.as_fitted()
        result = method(view, *args, **kwargs)
        if result is not view:
            return result
        vars(self).update(view.fitted_state())  # Such as the threshold that it has just chosen.
        return self

    return answer
