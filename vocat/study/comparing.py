"""Fitting each model on each feature set."""

import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache
from itertools import batched
from typing import Any

import numpy as np
from scipy import sparse

from vocat.data.dataset import Dataset
from vocat.data.splits import deal, folds
from vocat.evaluation.curves import Floats
from vocat.features.bag import BagOfWords, feature_set_name
from vocat.models.adapter import adapted, group_option, needs_counts, rows_of
from vocat.models.svm.classifiers import OneAgainstAllSVM, PairwiseSVM
from vocat.models.topics.gmlda import GMLDA
from vocat.runtime.cache import MISSING, recall, store
from vocat.runtime.errors import InputError, check_choice, check_whole, listing
from vocat.runtime.keys import key_of
from vocat.runtime.parallel import parallel_stream
from vocat.study.features import Features, features_of, fold_features, resolved, seeded
from vocat.study.results import Comparison, Run

N_FOLDS = 3
# Training pictures. A larger fit uses every core by itself, and several at once would fill memory.
_ONE_AT_A_TIME_FROM = 8000


def compare(
    data: Dataset,
    features: Any = None,
    models: Any = None,
    seeds: int | Iterable[int] = (0,),
    *,
    on: str = "test",
    train_size: int | None = None,
    keep_unlabelled: bool = False,
) -> Comparison:
    """Fit each model on each feature set, with each seed, and score them on the same pictures.

    Results are cached. A pair that cannot work is left out, and named with the reason.

    Parameters
    ----------
    features : {name: feature set}, a list of names, or one feature set. Each is a name with
        options, such as ``"dSIFT500:n_words=1000"``; a transformer of photographs; or an array with
        a row for each of ``data.everything``. Ready-made features go by the data set's name. The
        default is those, or else dSIFT500.
    models : {name: classifier}, a list, or one classifier. By default, an SVM and GM-LDA.
    seeds : They replace every ``random_state`` in the features and models. The split stays.
    on : "test"; or, for choosing between settings, "val" or "folds", which is three-fold
        cross-validation on the training split.
    train_size : Give the models the labels of only about this many training pictures.
    keep_unlabelled : Also give them the other training pictures, with labels of NaN.
    """
    if not isinstance(data, Dataset):
        raise InputError("compare takes a data set first: vocat.load_dataset(...) gives one.")
    check_choice("split to score on", on, ("test", "val", "folds"))
    seeds = list(dict.fromkeys(seeds if isinstance(seeds, Iterable) else [seeds]))
    for seed in seeds:
        check_whole("A seed", seed, 0, 2**32 - 1)
    if train_size is not None:
        check_whole("train_size", train_size)
        if train_size >= len(data.train):
            train_size = None  # The same fits, so they share their place in the cache.
    scored = data.train if on == "folds" else data.splits[on]
    if not scored.labels.any():
        raise InputError(f"{data.name} has no labelled picture to score on ({on}).")
    models = _by_name({"svm": PairwiseSVM(), "lda": GMLDA()} if models is None else models)
    for model in models.values():
        adapted(model)
    if features is None:
        features = "dSIFT500" if data.has_photographs else data.name
    sources = {
        name: {seed: resolved(data, feature_set, seed) for seed in seeds}
        for name, feature_set in _by_name(features).items()
    }
    if not (sources and models and seeds):
        raise InputError("compare needs at least one feature set, one model and one seed.")

    runs, skipped = [], {}
    for name, by_seed in sources.items():
        # Counts are small, so all their seeds can be fitted side by side. Vectors may not be.
        small = isinstance(by_seed[seeds[0]], Features | BagOfWords)
        for together in batched(by_seed.items(), len(seeds) if small else 1, strict=True):
            protocol = on, train_size, keep_unlabelled
            outcomes = _outcomes(data, dict(together), models, protocol, f"Fitting on {name}")
            for (model, seed), outcome in outcomes.items():
                if isinstance(outcome, str):
                    skipped[name, model] = outcome
                else:
                    runs.append(Run(name, model, seed, *outcome))
    runs = [run for run in runs if (run.feature_set, run.model) not in skipped]
    reasons = [f"{model} on {name}: {why}" for (name, model), why in skipped.items()]
    if not runs:
        raise InputError(listing("No model could be fitted:", reasons))
    if reasons:
        warnings.warn(listing("These pairs were left out:", reasons), stacklevel=2)
    return Comparison(data, on, runs, skipped)


def stratified(labels: Any, size: int | None, groups: Any = None, seed: int = 0) -> Any:
    """The positions of a draw of about ``size`` pictures, with every class in proportion."""
    if size is None or size >= len(labels):
        return np.arange(len(labels))
    return np.flatnonzero(deal(labels, [size, len(labels) - size], groups, seed) == 0)


def _by_name(given: Any) -> dict[Any, Any]:
    if isinstance(given, Mapping):
        return {key if isinstance(key, int | float) else str(key): given[key] for key in given}
    several = isinstance(given, list | tuple) and all(
        isinstance(item, str | Features) or hasattr(item, "fit") for item in given
    )
    items = given if several else [given]
    named = {_name_of(item): item for item in items}
    if len(named) < len(items):
        raise InputError("Two of these have the same name. Give a dictionary of {name: ...}.")
    return named


def _name_of(item: Any) -> str:
    if isinstance(item, str):
        with suppress(InputError):  # What is wrong with the name is said when it is used.
            return feature_set_name(item)
        return item
    return item.name if isinstance(item, Features) else type(item).__name__


def _outcomes(
    data: Dataset,
    sources: dict[int, Any],
    models: dict[Any, Any],
    protocol: tuple[str, int | None, bool],
    progress: str,
) -> dict[tuple[Any, int], Any]:
    """For each model and seed, its (scores, validation scores), or why it cannot work."""
    copies, keys = {}, {}
    for seed, source in sources.items():
        shared = _key(data, source, (*protocol, seed))
        for name, model in models.items():
            copies[name, seed] = seeded(model, seed)
            keys[name, seed] = shared and key_of([shared, copies[name, seed]])
    outcomes = {run: recall(key) for run, key in keys.items()}
    missing = [run for run, outcome in outcomes.items() if outcome is MISSING]
    if not missing:
        return outcomes
    parts = {
        seed: list(_parts(data, sources[seed], *protocol, seed))
        for seed in dict.fromkeys(seed for _, seed in missing)
    }

    def score(job: tuple[Any, int, int]) -> Any:
        name, seed, part = job
        return _scores(copies[name, seed], *parts[seed][part][1])

    jobs = [(name, seed, part) for name, seed in missing for part in range(len(parts[seed]))]
    n_jobs = 1 if len(data.train) > _ONE_AT_A_TIME_FROM else None
    found = parallel_stream(score, jobs, n_jobs, progress=progress, remote=True)
    n_parts = len(jobs) // len(missing)
    for run, own in zip(missing, batched(found, n_parts, strict=True), strict=True):
        if reasons := [one for one in own if isinstance(one, str)]:
            outcomes[run] = reasons[0]
        elif protocol[0] == "folds":
            order = np.argsort(np.concatenate([held for held, _ in parts[run[1]]]))
            outcomes[run] = store(keys[run], (np.vstack([one[0] for one in own])[order], None))
        else:
            outcomes[run] = store(keys[run], own[0])
    return outcomes


def _key(data: Dataset, source: Any, protocol: tuple[Any, ...]) -> str | None:
    # Given rows owe nothing more to the photographs, unless a fold fits their codebook again.
    given = isinstance(source, Features) and (source.bag is None or protocol[0] != "folds")
    splits = [
        (None if given else split.paths, split.indicator, split.groups)
        for split in data.splits.values()
    ]
    return key_of([_outcomes, source, splits, data.train.single_label, protocol])


def _parts(
    data: Dataset, source: Any, on: str, train_size: int | None, keep_unlabelled: bool, seed: int
) -> Iterator[tuple[Any, tuple[Any, ...]]]:
    """For each fit: the training rows that it holds out, and the arguments of ``_scores``."""
    whole = cache(lambda: features_of(data, source))

    def training(X: Any, split: Any) -> tuple[Any, ...]:
        rows = stratified(split.labels, train_size, split.groups, seed)
        if len(rows) == len(split):
            return X, split.target, split.groups, len(data.classes)
        if not keep_unlabelled:
            return rows_of(X, rows), split.target[rows], split.groups[rows], len(data.classes)
        y = np.full(split.labels.shape, np.nan)
        y[rows] = split.indicator[rows]
        return X, y, split.groups, len(data.classes)

    if on != "folds":
        rows = whole()
        val = rows.val if on == "test" and len(data.val) else None
        yield None, (*training(rows.train, data.train), [getattr(rows, on), val])
        return
    for fitted, held in folds(data.train.labels, N_FOLDS, data.train.groups):
        rows = fold_features(data, source, fitted, held, whole)
        yield held, (*training(rows.train, data.train.take(fitted)), [rows.test])


def _scores(model: Any, X: Any, y: Any, groups: Any, n_classes: int, others: list[Any]) -> Any:
    if (isinstance(X, np.ndarray) or sparse.issparse(X)) and X.dtype.kind in "if" and X.min() < 0:
        if getattr(model, "scaling", None) == "histogram" and isinstance(
            model, PairwiseSVM | OneAgainstAllSVM
        ):
            model = adapted(model).set_params(scaling="columns")
        if needs_counts(model):
            return "it takes counts or histograms, and these features have negative values"
    model = adapted(model)
    options = group_option(model, groups)

    def probabilities(rows: Any) -> Floats:
        values = model.predict_proba(rows)
        if y.ndim == 2:
            return values
        return values @ np.eye(n_classes)[model.classes_]  # A fold may lack a class.

    try:
        # A chapter may have made this very fit already, in order to look inside the model.
        earlier = recall(key_of([model.fit, (X, y), options]))
        model = model.fit(X, y, **options) if earlier is MISSING else earlier
        return tuple(None if rows is None else probabilities(rows) for rows in others)
    except ValueError as error:
        return str(error)
