"""The thesis's topic model: LDA on visual words, with labels attached to its topics (chapter 5)."""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import clone

from vocat.evaluation.curves import Floats
from vocat.evaluation.thresholds import best_threshold
from vocat.models.base import Classifier, Counts, normalised, with_background
from vocat.models.topics import em
from vocat.models.topics.base import MAX_MEAN_TOKENS, TopicModel, discretise, token_size
from vocat.models.topics.captions import Captions, fit_label_topics
from vocat.models.topics.chain import Chain, infer_counts, likelier_prior, log_evidence
from vocat.models.topics.heldout import completion_perplexity
from vocat.runtime.archive import expect
from vocat.runtime.errors import InputError, check_choice, check_positive, check_whole
from vocat.runtime.fitted import fits_copies
from vocat.runtime.parallel import serial_libraries, with_progress
from vocat.runtime.seeds import as_seed

EM_START_STEPS = 160


class CaptionModel(Classifier):
    """Predicts by equation 5.4, from theta and ``label_topics_``, which is p(label | topic).

    Probabilities sum to one over the classes; if some training images have no label at all,
    "none of these" takes a share too.
    """

    label_topics_: Floats

    def predict_proba(self, X: Any) -> Floats:
        return self._label_chances(self._infer(X))

    def caption_perplexity(self, X: Any, y: ArrayLike) -> float:
        """Blei and Jordan's exp of minus the mean log p(label | image), over the true labels."""
        return float(np.exp(-np.log(self.predict_proba(X)[self._as_indicator(y) == 1]).mean()))

    def _infer(self, X: Any) -> Floats:
        raise NotImplementedError

    def _label_chances(self, theta: NDArray[Any]) -> Floats:
        with serial_libraries():
            return (normalised(theta.astype(float)) @ self.label_topics_)[:, : len(self.classes_)]

    def _check_caption_state(self, n_topics: int) -> None:
        background = self.label_topics_.shape[1] > self._check_label_state()
        expect(self.label_topics_, (n_topics, len(self.classes_) + background), np.float64)


class SampledModel(CaptionModel, TopicModel):
    """The Gibbs sampling loop that GM-LDA and Corr-LDA share."""

    n_topics: int
    alpha: float | None
    beta: float
    caption_beta: float | None
    learn_priors: bool
    method: str
    init: str
    n_iter: int
    n_inference_iter: int
    random_state: Any
    n_jobs: int | None

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        (model,) = self._stages(X, y, [self.n_iter])
        return model

    @fits_copies
    def fit_stages(self, X: ArrayLike, y: ArrayLike, lengths: Sequence[int]) -> list[Self]:
        """A fitted copy for each of several rising values of ``n_iter``, all from one chain."""
        for length in lengths:
            check_whole("A length", length)
        if self.method == "em" or list(lengths) != sorted(set(lengths)) or not len(lengths):
            raise InputError("fit_stages needs a sampler, and lengths that rise.")
        stages = clone(self).set_params(n_iter=lengths[-1])._stages(X, y, lengths)
        models = list(map(deepcopy, stages))
        for model, length in zip(models, lengths):
            model.set_params(n_iter=length).mark_fitted()
        return models

    def transform(self, X: ArrayLike) -> Floats:
        """Each image's theta, with the topics frozen (equation 5.15)."""
        return self._theta(self._topic_counts(X))

    def perplexity(self, X: ArrayLike) -> float:
        """Held-out perplexity: half of each image's tokens are predicted from the other half."""
        counts = self._counts(X, fitting=False)
        return completion_perplexity(counts, self.components_, self.alpha_, n_jobs=self.n_jobs)

    def check_state(self) -> None:
        self._check_options()
        self._check_topic_state(self.n_topics)
        self._check_caption_state(self.n_topics)
        check_positive("alpha_", self.alpha_)
        check_positive("unit_", self.unit_)
        as_seed(self.seed_)

    def _captions(self, chain: Chain, present: NDArray[np.bool_]) -> Captions:
        raise NotImplementedError

    def _stages(self, X: ArrayLike, y: ArrayLike, lengths: Sequence[int]) -> Iterator[Self]:
        """This very model, each time that it has had one of those numbers of sweeps."""
        self._check_options()
        counts = self._counts(X, fitting=True)
        self._check_size(self.n_topics, counts.shape)
        indicator = self._learn_labels(y, counts.shape[0])
        self.seed_ = as_seed(self.random_state)
        self.alpha_, self.beta_ = float(self.alpha or 50 / self.n_topics), float(self.beta)
        self.caption_beta_ = float(self.caption_beta or self.beta)
        present, rng = with_background(indicator), np.random.default_rng(self.seed_)
        with serial_libraries():
            if self.method == "em":
                thetas = iter([self._maximise(counts, present, rng)])
            else:
                thetas = self._sample(counts, present, rng, lengths)
            for theta in thetas:
                self.threshold_ = best_threshold(indicator, self._label_chances(theta))
                yield self

    def _check_options(self) -> None:
        check_choice("init", self.init, ("em", "random"))
        self._check_steps()
        for name in ("alpha", "beta", "caption_beta"):
            if name == "beta" or getattr(self, name) is not None:
                check_positive(name, getattr(self, name))

    def _counts(self, X: ArrayLike, *, fitting: bool) -> Counts:
        features = self._check_rows(X, fitting=fitting, dtype=[np.float32, np.float64])
        unit = token_size(features)
        if fitting:
            self.unit_ = unit
        elif self.unit_ == 1 and unit != 1:
            raise InputError(
                "This model was fitted on whole counts, but these features are fractions."
            )
        if self.unit_ == 1:
            return features
        if features.sum() / features.shape[0] / self.unit_ > 30 * MAX_MEAN_TOKENS:
            raise InputError("These features are far larger than the fractions it was fitted on.")
        return discretise(features, self.unit_)

    def _infer(self, X: Any) -> Floats:
        return self._theta(self._topic_counts(X))

    def _theta(self, topic_counts: NDArray[Any]) -> Floats:
        return normalised(topic_counts + self.alpha_)

    def _topic_counts(self, X: ArrayLike) -> Floats:
        counts = self._counts(X, fitting=False)
        if self.method != "em":
            return infer_counts(
                counts,
                self.components_,
                self.alpha_,
                self.n_inference_iter,
                self.seed_,
                self.n_jobs,
            )
        theta = em.fold_in(
            counts, self.components_, self.n_inference_iter, self.alpha_, self.n_jobs
        )
        lengths = np.asarray(counts.sum(axis=1), float).reshape(-1, 1)
        return theta * (lengths + len(self.components_) * self.alpha_) - self.alpha_

    def _fit_by_em(
        self, counts: Counts, n_steps: int, rng: np.random.Generator, trace: Any = None
    ) -> Any:
        return em.fit_topics(
            counts,
            self.n_topics,
            n_steps,
            rng,
            alpha=self.alpha_,
            beta=self.beta_,
            trace=trace,
            n_jobs=self.n_jobs,
        )

    def _maximise(
        self, counts: Counts, present: NDArray[np.bool_], rng: np.random.Generator
    ) -> Floats:
        trace: list[float] = []
        theta, self.components_ = self._fit_by_em(counts, self.n_iter, rng, trace)
        self.label_topics_ = fit_label_topics(theta, present, self.caption_beta_)
        self.log_likelihood_ = np.array(trace)
        return theta

    def _sample(
        self,
        counts: Counts,
        present: NDArray[np.bool_],
        rng: np.random.Generator,
        lengths: Sequence[int],
    ) -> Iterator[Floats]:
        start = self._fit_by_em(counts, EM_START_STEPS, rng) if self.init == "em" else None
        chain = Chain(counts, self.n_topics, self.alpha_, self.beta_, rng, start, self.n_jobs)
        captions, trace = self._captions(chain, present), []
        # Labels are few, so their tallies are noisy and cheap: a short chain resamples them more.
        cheap_passes = len(chain.topics) / 50 / max(len(captions.images), 1)
        for done, length in pairwise([0, *lengths]):
            passes = int(np.clip(min(400 / length, cheap_passes), 1, 20))
            # Averages over the last sweeps are less noisy than the last state alone.
            n_kept = int(np.clip(length // (2 if start else 10), 1, length - done))
            word_sums = np.zeros(chain.word_counts.shape)
            label_sums = np.zeros(captions.tallies.shape)
            for sweep in with_progress(range(done, length), "Gibbs sweeps"):
                label_counts, evidence = self._sweep(chain, captions, passes)
                trace.append(evidence)
                if sweep >= length - n_kept:
                    word_sums += chain.word_counts
                    label_sums += label_counts
            phi = normalised(word_sums / n_kept + self.beta_)
            self.components_ = phi.astype(np.float32, order="C")
            self.label_topics_ = normalised(label_sums / n_kept + self.caption_beta_)
            self.word_log_likelihood_, self.log_likelihood_ = np.cumsum(trace, axis=1).T.copy()
            yield self._theta(chain.image_counts)

    def _sweep(
        self, chain: Chain, captions: Captions, passes: int
    ) -> tuple[Floats, tuple[float, float]]:
        """Returns the labels' mean tallies, and the values of equations 5.8 and 5.10."""
        chain.collapsed_sweep() if self.method == "collapsed" else chain.blocked_sweep()
        label_counts = captions.sweep(self.alpha_, passes)
        by_image = chain.image_counts + captions.by_image[:, : self.n_topics]
        if self.learn_priors:
            self.alpha_ = likelier_prior(by_image, self.alpha_)
            self.beta_ = chain.beta = likelier_prior(chain.word_counts, self.beta_)
            self.caption_beta_ = captions.beta = likelier_prior(
                captions.tallies, self.caption_beta_
            )
        evidence = log_evidence(chain.word_counts, self.beta_), log_evidence(by_image, self.alpha_)
        return label_counts, evidence


class GMLDA(SampledModel):
    """The thesis's GM-LDA, on counts. Other non-negative features go through equation 5.1.

    Probabilities sum to one over the classes. Rows of NaN labels still help to learn the topics.

    Parameters
    ----------
    alpha, beta : Dirichlet priors on theta and phi; alpha defaults to the thesis's 50 / n_topics.
    caption_beta : The prior on p(label | topic); the thesis uses ``beta``.
    learn_priors : Re-estimate all three after each sweep.
    method : "collapsed" is equations 5.13 and 5.14. "blocked" samples the same distribution on
        all cores, by drawing theta and phi too. "em" finds one point estimate.
    init : Start the samplers from "em", or at "random" as the thesis does.
    joint : Let labels shape the topics, as equation 5.3 says and the thesis's sampler does not.
    label_weight : Count each label this many times.
    n_iter, n_inference_iter : Sweeps (or EM steps) in training, and for each new image.

    Attributes
    ----------
    components_, label_topics_ : p(visual word | topic) and p(label | topic), a row for each topic.
    log_likelihood_ : After each sweep, log p(v, z) by equations 5.8 and 5.10; for EM, log p(v).
    word_log_likelihood_ : After each sweep, log p(v | z) alone.
    """

    def __init__(
        self,
        *,
        n_topics: int = 35,
        alpha: float | None = None,
        beta: float = 0.1,
        caption_beta: float | None = None,
        learn_priors: bool = False,
        method: str = "blocked",
        init: str = "em",
        joint: bool = False,
        label_weight: int = 1,
        n_iter: int = 30,
        n_inference_iter: int = 30,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_topics = n_topics
        self.alpha = alpha
        self.beta = beta
        self.caption_beta = caption_beta
        self.learn_priors = learn_priors
        self.method = method
        self.init = init
        self.joint = joint
        self.label_weight = label_weight
        self.n_iter = n_iter
        self.n_inference_iter = n_inference_iter
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _captions(self, chain: Chain, present: NDArray[np.bool_]) -> Captions:
        return Captions(
            chain, present, self.caption_beta_, joint=bool(self.joint), repeats=self.label_weight
        )

    def _check_options(self) -> None:
        super()._check_options()
        check_choice("method", self.method, ("blocked", "collapsed", "em"))
        check_whole("label_weight", self.label_weight, most=10_000)
        if self.method == "em" and (self.joint or self.learn_priors or self.label_weight > 1):
            raise InputError(
                'joint, label_weight and learn_priors need a sampler, not method="em".'
            )
