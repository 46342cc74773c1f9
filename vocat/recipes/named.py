"""Named pipelines from photographs to the probability that each class is present."""

from collections.abc import Callable
from typing import Any

from vocat.features.bag import BagOfWords
from vocat.features.fisher import FisherVectors
from vocat.features.learned import PatchTokens
from vocat.models.linear.patches import PatchClassifier
from vocat.models.linear.presence import PresenceClassifier
from vocat.models.svm.classifiers import PairwiseSVM
from vocat.models.topics.supervised import SupervisedLDA
from vocat.recipes.pipeline import Recipe
from vocat.runtime.errors import check_choice

DEFAULT = "learned"
RECIPES: dict[str, Callable[[], tuple[Any, Any]]] = {
    "learned": lambda: (PatchTokens(), PatchClassifier()),
    "fisher": lambda: (
        FisherVectors(pyramid=((1, 1), (3, 1)), augment="half-mirror"),
        PresenceClassifier(),
    ),
    "fast": lambda: (
        FisherVectors(step=8, bin_sizes=(4, 8), n_components=46, n_gaussians=64, n_samples=50_000),
        PresenceClassifier(),
    ),
    "thesis": lambda: (
        BagOfWords.named("dSIFT500"),
        PresenceClassifier(estimator=PairwiseSVM(C=2, gamma=2**-7)),
    ),
    "topics": lambda: (
        BagOfWords.named("dSIFT500", step=6, root=True),
        PresenceClassifier(estimator=SupervisedLDA()),
    ),
}


def recipe(name: str = DEFAULT, **parameters: Any) -> Recipe:
    """An unfitted pipeline with the steps ``features`` and ``classifier``.

    A short parameter such as ``max_side=800`` is set on every step that uses it.
    """
    name = DEFAULT if name == "default" else name
    check_choice("recipe", name, RECIPES)
    pipeline = Recipe(list(zip(("features", "classifier"), RECIPES[name]())))
    for short in sorted(parameters, key=lambda short: not short.endswith("estimator")):
        known = _used_parameters(pipeline)
        if short not in known:
            check_choice("parameter", short, sorted({full.split("__")[-1] for full in known}))
        matching = [full for full in known if short in (full, full.split("__")[-1])]
        pipeline.set_params(**dict.fromkeys(matching, parameters[short]))
    return pipeline


def _used_parameters(pipeline: Recipe) -> list[str]:
    """Ridge regression's settings mean nothing once another classifier stands in for it."""
    has_inner = getattr(pipeline[-1], "estimator", None) is not None
    unused = ("classifier__kernel", "classifier__penalty") if has_inner else ()
    return [full for full in pipeline.get_params() if "__" in full and full not in unused]
