"""Feature sets, however they are given, as a row for each picture of each split."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone

from vocat.data.dataset import Dataset
from vocat.features.bag import BagOfWords, feature_set_name
from vocat.features.encoder import PhotoEncoder
from vocat.models.adapter import rows_of
from vocat.runtime.cache import cached
from vocat.runtime.errors import InputError


@dataclass(frozen=True)
class Features:
    """One feature set's rows for each split. ``bag`` is the fitted codebook, if there is one."""

    name: str
    bag: Any
    train: Any
    val: Any
    test: Any

    def map(self, change: Callable[[Any], Any]) -> Features:
        """The same change, made to each split's rows."""
        train, val, test = map(change, (self.train, self.val, self.test))
        return replace(self, train=train, val=val, test=test)


def counts_of(data: Dataset, name: str, seed: int = 0) -> Features:
    """The word counts of a named feature set, or the features that came with the data."""
    if not data.has_photographs:
        return Features(data.name, None, *(split.counts for split in data.splits.values()))
    return replace(features_of(data, resolved(data, name, seed)), name=feature_set_name(name))


def resolved(data: Dataset, feature_set: Any, seed: int) -> Any:
    """An unfitted transformer with this seed, or the ``Features`` that were given as rows."""
    if isinstance(feature_set, Features):
        return feature_set
    if isinstance(feature_set, str):
        if feature_set == data.name and not data.has_photographs:
            return counts_of(data, feature_set)
        data.require_photographs("Named feature sets")
        return BagOfWords.named(feature_set, random_state=seed)
    if hasattr(feature_set, "transform") and not hasattr(feature_set, "shape"):  # No DataFrame.
        data.require_photographs("Transformers")
        return seeded(feature_set, seed)
    if callable(feature_set):
        raise InputError(
            f"{feature_set!r} is not a feature set. For a function of an image, give "
            "BagOfWords(descriptor=function); for one of a list of paths, FunctionTransformer."
        )
    rows = _as_rows(feature_set, len(data.everything))
    edges = np.cumsum([0, *map(len, data.splits.values())])
    return Features("", None, *(rows[start:stop] for start, stop in pairwise(edges)))


def seeded(estimator: Any, seed: int) -> Any:
    """An unfitted copy, with this seed in every step that takes one."""
    copy = clone(estimator, safe=False)
    names = copy.get_params() if hasattr(copy, "get_params") else ()
    seeds = {name: seed for name in names if name.split("__")[-1] == "random_state"}
    return copy.set_params(**seeds) if seeds else copy


def features_of(data: Dataset, source: Any) -> Features:
    """The rows that a ``resolved`` feature set gives, once it is fitted on the training split."""
    if isinstance(source, Features):
        return source
    train, others = data.train, (data.val.paths, data.test.paths)
    if isinstance(source, BagOfWords) and not callable(source.descriptor):
        labels = [train.target] if source.learns_from_labels else []
        bag = cached(clone(source).fit, train.paths, *labels)
        return Features(
            "", bag, *(cached(bag.transform, paths) for paths in (train.paths, *others))
        )
    long = isinstance(source, PhotoEncoder) and not isinstance(source, BagOfWords)
    arguments = source, train.paths, train.target, others  # Long vectors would fill the cache.
    return Features(
        "", None, *(_transformed(*arguments) if long else cached(_transformed, *arguments))
    )


def fold_features(
    data: Dataset, source: Any, fitted: Any, held: Any, whole: Callable[[], Features]
) -> Features:
    """The rows of one fold. Whatever may have learned from labels is fitted again without it."""
    transformer = source.bag if isinstance(source, Features) else source
    ours = isinstance(transformer, PhotoEncoder)
    if transformer is None or (ours and not getattr(transformer, "learns_from_labels", False)):
        rows = whole().train
        return Features("", None, rows_of(rows, fitted), None, rows_of(rows, held))
    train, nothing = data.train, data.val.take([])
    fold = replace(data, train=train.take(fitted), val=nothing, test=train.take(held))
    return features_of(fold, clone(transformer, safe=False))


def _transformed(transformer: Any, paths: Any, y: Any, others: Any) -> list[Any]:
    transformer = clone(transformer, safe=False)
    if hasattr(transformer, "fit_transform"):
        train = transformer.fit_transform(paths, y)
    else:
        transformer.fit(paths, y)
        train = transformer.transform(paths)
    rest = (_as_rows(transformer.transform(own), len(own)) if own else None for own in others)
    return [_as_rows(train, len(paths)), *rest]


def _as_rows(values: Any, n_pictures: int) -> Any:
    """An array or CSR matrix; or a list, if its items are paths or sets of descriptors."""
    if sparse.issparse(values):
        values = sparse.csr_array(values)
    elif not isinstance(values, list) or all(np.ndim(row) == 1 for row in values):
        values = np.asarray(values)
    n_rows = len(values) if isinstance(values, list) else (values.shape or [1])[0]
    if n_rows != n_pictures:
        raise InputError(f"Expected a row for each of {n_pictures:,} pictures, not {n_rows:,}.")
    return values
