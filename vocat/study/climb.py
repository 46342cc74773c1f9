"""Steps from the thesis's features to the strongest ones."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

from vocat.data.dataset import Dataset
from vocat.evaluation.curves import Floats
from vocat.features.bag import BagOfWords
from vocat.features.descriptors import dinov2
from vocat.features.fisher import FisherVectors
from vocat.features.learned import LearnedFeatures, joined
from vocat.models.linear.presence import PresenceClassifier
from vocat.runtime.cache import cached
from vocat.study import stages


def scoring_on_all_held_out(data: Dataset) -> Dataset:
    """Validation joins test, for a chapter that chooses nothing on either."""
    return replace(data, val=data.val.take([]), test=data.val + data.test)


def scores(model: Any, data: Dataset, train: Any, test: Any) -> Floats:
    """Test probabilities from a model that is fitted on these training rows."""
    return cached(stages.scores_of, [model], train, data.train.target, test, data.train.groups)[0]


def without_and_with_colour(encoder: FisherVectors, data: Dataset) -> list[Floats]:
    """Ridge's test probabilities on a Fisher vector's SIFT part alone, and on all of it."""
    encoder = clone(encoder).fit(data.train.paths)
    train, test = encoder.transform(data.train.paths), encoder.transform(data.test.paths)
    lengths = clone(encoder).set_params(colour=0).n_outputs, encoder.n_outputs
    fits = (
        PresenceClassifier().fit(train[:, :n], data.train.target, data.train.groups)
        for n in lengths
    )
    return [fit.predict_proba(test[:, :n]) for fit, n in zip(fits, lengths)]


def learned_views(
    bag: BagOfWords, photos: Sequence[Path]
) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
    """What ``bag`` and ``LearnedFeatures`` would each give, from one pass through the network."""

    def both(image: Any, position: int) -> tuple[Any, Any]:
        _, patches, whole = dinov2.tokens(image)
        counts = np.bincount(bag.quantise(patches).ravel(), minlength=bag.n_words)
        return counts, joined(whole, patches)

    counts, vectors = zip(*LearnedFeatures().map_images(photos, both, "Describing"))
    return np.array(counts), np.array(vectors)
