"""Topics shaped by labels, read by a classifier."""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from vocat.data.splits import deal
from vocat.evaluation.curves import Floats
from vocat.models.base import Classifier, Counts
from vocat.models.linear.presence import TOO_FEW_TO_HOLD_OUT, PresenceClassifier
from vocat.models.topics import em
from vocat.models.topics.base import TopicModel
from vocat.models.topics.em import Shares
from vocat.runtime.archive import expect
from vocat.runtime.errors import InputError, check_positive, check_whole
from vocat.runtime.parallel import parallel_map
from vocat.runtime.seeds import as_seed


class SupervisedLDA(Classifier, TopicModel):
    """Classes own some topics, the rest are shared, and a calibrated head reads the shares.

    Each restart fits LDA by EM from another random start, letting an image use only the
    shared topics and those of its own classes. Every image is then folded in without that mask,
    as a new one would be. The head is Gaussian-kernel ridge regression on the square roots of all
    the restarts' shares, with a logistic link, so it gives the probability that a class is present.
    Topics make their own training images look easy, so each restart goes without a fifth of the
    labels, and the link is fitted on the scores that it gives those images.

    Wang, Blei and Li's model (2009) differs in four ways. All its topics are shared; the label is
    drawn from a softmax of the image's mean topic assignment; that softmax is trained jointly with
    the topics, by variational EM; and it has one run, on raw counts, with one label an image.

    Rows of NaN labels help to learn the topics, and may use any of them.

    Parameters
    ----------
    topics_per_class, n_shared, n_restarts : The topics of one restart, and how many restarts.
    alpha, beta : Added to the expected counts of theta and phi.
    damping : Counts are raised to this power, since words come in bursts; 1 leaves them alone.
    penalty : The head's, as in ``PresenceClassifier``.

    Attributes
    ----------
    components_ : The topics of all the restarts.
    topic_classes_ : The column of the class that owns each topic, or -1 for a shared one.
    """

    __metadata_request__fit: ClassVar = {"groups": True}

    def __init__(
        self,
        *,
        topics_per_class: int = 4,
        n_shared: int = 100,
        n_restarts: int = 5,
        alpha: float = 0.3,
        beta: float = 0.3,
        damping: float = 0.75,
        penalty: float | str = 1.0,
        n_iter: int = 40,
        n_inference_iter: int = 15,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.topics_per_class = topics_per_class
        self.n_shared = n_shared
        self.n_restarts = n_restarts
        self.alpha = alpha
        self.beta = beta
        self.damping = damping
        self.penalty = penalty
        self.n_iter = n_iter
        self.n_inference_iter = n_inference_iter
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        self._check_options()
        checked = self._check_rows(X, fitting=True)
        indicator, seed = self._learn_labels(y, checked.shape[0]), as_seed(self.random_state)
        # Histograms that are not counts would drown in the priors, so give them a usual length.
        length = float(checked.sum()) / len(indicator)
        self.count_scale_ = 1000 / length if 0 < length < 5 else 1.0
        counts = self._damped(checked)
        owners = np.r_[
            np.arange(len(self.classes_)).repeat(self.topics_per_class), np.full(self.n_shared, -1)
        ]
        self._check_size(len(owners) * self.n_restarts, counts.shape)
        allowed = (indicator[:, owners] != 0) | (owners < 0)
        # Each restart is blind to one fold's labels, so it can score that fold as new images.
        n_folds = max(self.n_restarts, 5)
        hidden = n_folds - 1 - deal(indicator == 1, np.ones(n_folds), groups, seed)

        def restart(number: int) -> Shares:
            rng = np.random.default_rng([seed, number])
            return em.fit_topics(
                counts, len(owners), self.n_iter, rng, alpha=self.alpha, beta=self.beta,
                allowed=allowed | (hidden == number)[:, None], n_jobs=self.n_jobs,
            )[1]  # fmt: skip

        self.components_ = np.vstack(
            parallel_map(restart, range(self.n_restarts), self.n_jobs, remote=True)
        )
        self.topic_classes_ = np.tile(owners, self.n_restarts)
        head = PresenceClassifier(
            kernel="rbf", penalty=self.penalty, random_state=seed, n_jobs=self.n_jobs
        )
        roots = np.sqrt(self._shares(checked))
        held_out = self._held_out_scores(head, roots, indicator, hidden)
        self.head_ = head.fit(roots, self._target(indicator), groups, held_out)
        self.threshold_ = self.head_.threshold_
        return self

    def transform(self, X: ArrayLike) -> Shares:
        """Topic shares. Those of each restart sum to one."""
        return self._shares(self._check_rows(X, fitting=False))

    def predict_proba(self, X: ArrayLike) -> Floats:
        shares = self._shares(self._check_rows(X, fitting=False))
        self.head_.n_jobs = self.n_jobs
        return self.head_.predict_proba(np.sqrt(shares))

    def check_state(self) -> None:
        self._check_options()
        n_topics = (
            self._check_label_state() * self.topics_per_class + self.n_shared
        ) * self.n_restarts
        self._check_topic_state(n_topics)
        expect(self.topic_classes_, (n_topics,), np.int64)
        check_positive("count_scale_", self.count_scale_)
        if (self.head_.n_features_in_, len(self.head_.classes_)) != (n_topics, len(self.classes_)):
            raise ValueError("the head does not match the topics")

    def _check_options(self) -> None:
        self._check_steps()
        check_whole("topics_per_class", self.topics_per_class, 0, 1000)
        for name in ("n_shared", "n_restarts"):
            check_whole(name, getattr(self, name), most=10_000)
        for name in ("alpha", "beta", "damping"):
            check_positive(name, getattr(self, name))

    def _held_out_scores(
        self, head: PresenceClassifier, roots: Shares, indicator: Floats, hidden: NDArray[np.int64]
    ) -> Floats:
        """Each fold's scores, from a head on the one restart that did not see its labels."""
        by_restart, scores = np.hsplit(roots, self.n_restarts), np.full(indicator.shape, np.nan)

        def score(number: int) -> None:
            held, shares = hidden == number, by_restart[number]
            if held.any() and (indicator[~held] == 1).any():
                scores[held] = head.uncalibrated_scores(
                    shares[~held], indicator[~held], None, shares[held]
                )

        parallel_map(score, range(self.n_restarts), self.n_jobs)
        if np.isnan(scores[(indicator == 1).any(axis=1)]).all():
            raise InputError(TOO_FEW_TO_HOLD_OUT)
        return scores

    def _damped(self, counts: Counts) -> Counts:
        scaled = counts * np.float32(self.count_scale_)
        if sparse.issparse(scaled):
            scaled.sum_duplicates()
            return scaled.power(self.damping)
        return scaled ** np.float32(self.damping)

    def _shares(self, counts: Counts) -> Shares:
        restarts = self.components_.reshape(self.n_restarts, -1, self.n_features_in_)
        return em.fold_in(
            self._damped(counts), restarts, self.n_inference_iter, self.alpha, self.n_jobs
        )
