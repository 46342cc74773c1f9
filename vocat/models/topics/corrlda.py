"""Smoothed Corr-LDA (Blei and Jordan, 2003), on discrete visual words."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from vocat.evaluation.curves import Floats
from vocat.models.base import normalised
from vocat.models.topics.captions import AnchoredCaptions, Captions
from vocat.models.topics.chain import Chain
from vocat.models.topics.gmlda import SampledModel


class CorrLDA(SampledModel):
    """Each label comes from the topic of one of the image's own tokens, picked at random.

    So a label can only use a topic that is really in the picture. It is fitted by blocked Gibbs
    sampling, where Blei and Jordan use variational EM. Options are as for ``GMLDA``.
    """

    method = "blocked"

    def __init__(
        self,
        *,
        n_topics: int = 35,
        alpha: float | None = None,
        beta: float = 0.1,
        caption_beta: float | None = None,
        learn_priors: bool = False,
        init: str = "em",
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
        self.init = init
        self.n_iter = n_iter
        self.n_inference_iter = n_inference_iter
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _captions(self, chain: Chain, present: NDArray[np.bool_]) -> Captions:
        return AnchoredCaptions(chain, present, self.caption_beta_)

    def _theta(self, topic_counts: NDArray[Any]) -> Floats:
        """The share of tokens in each topic, with no prior; equal shares if there are none."""
        return normalised(topic_counts + 1e-9)
