"""How labels, the thesis's caption words, attach to visual topics."""

import numpy as np
from numpy.typing import NDArray

from vocat.evaluation.curves import Floats
from vocat.models.base import normalised
from vocat.models.topics.chain import Chain
from vocat.models.topics.em import Shares
from vocat.models.topics.gibbs import Tallies, Topics
from vocat.runtime.kernels import inline, kernel
from vocat.runtime.seeds import Stream, uniform


class Captions:
    """A topic for each label of each image, sampled by equation 5.14.

    That equation reads the image's visual counts alone, so labels never shape the topics. With
    ``joint``, an image's labels count towards its theta too, which is Gibbs sampling for the
    model in equation 5.3. ``tallies`` is the thesis's n_k^(w).
    """

    def __init__(
        self,
        chain: Chain,
        present: NDArray[np.bool_],
        beta: float,
        *,
        joint: bool = False,
        repeats: int = 1,
    ) -> None:
        self.chain, self.beta, self.joint = chain, beta, joint
        self.images, self.labels = (part.repeat(repeats) for part in np.nonzero(present))
        self.topics = np.full(len(self.images), -1)  # Each gets a topic in the first sweep.
        self.tallies = np.zeros((chain.n_topics, present.shape[1]), np.int32)
        self.by_image = np.zeros_like(chain.by_image)

    def sweep(self, alpha: float, passes: int = 1) -> Floats:
        """Resample every label ``passes`` times, and return the mean of the tallies."""
        sums = np.zeros(self.tallies.shape)
        for _ in range(passes):
            self._resample(float(alpha))
            sums += self.tallies
        n_topics = self.chain.n_topics
        self.chain.priors[:, :n_topics] = alpha + self.by_image[:, :n_topics]
        return sums / passes

    def _resample(self, alpha: float) -> None:
        _resample(
            self.images, self.labels, self.chain.by_image, self.joint, alpha, float(self.beta),
            self.chain.stream, self.topics, self.tallies, self.by_image,
        )  # fmt: skip


class AnchoredCaptions(Captions):
    """Corr-LDA's captions: each label picks one of its image's tokens, and takes that topic.

    Given the picks, the other tokens follow plain LDA. So the chain sweeps as usual, the picked
    tokens are put back as they were, and then the labels pick again.
    """

    def __init__(self, chain: Chain, present: NDArray[np.bool_], beta: float) -> None:
        super().__init__(chain, present & (np.diff(chain.tokens.first_tokens) > 0)[:, None], beta)
        self.anchors = np.full(len(self.images), -1)

    def sweep(self, alpha: float, passes: int = 1) -> Floats:
        chain = self.chain
        if len(self.anchors) and self.anchors[0] >= 0:
            tokens, first = np.unique(self.anchors, return_index=True)
            images, words = self.images[first], chain.token_words(tokens)
            for topics, change in ((chain.topics[tokens], -1), (self.topics[first], 1)):
                np.add.at(chain.by_image, (images, topics), change)
                np.add.at(chain.by_word, (words, topics), change)
            chain.topics[tokens] = self.topics[first]
        mean_tallies = super().sweep(alpha, passes)
        _pick(
            self.images,
            self.topics,
            chain.tokens.first_tokens,
            chain.topics,
            chain.by_image,
            chain.stream,
            self.anchors,
        )
        return mean_tallies

    def _resample(self, alpha: float) -> None:
        super()._resample(0.0)  # With no prior, a label can only take a topic that a token has.


def fit_label_topics(
    theta: Shares, present: NDArray[np.bool_], beta: float, n_steps: int = 30
) -> Floats:
    """p(label | topic) by EM, with each image's theta fixed: equation 5.14 in expectation."""
    label_topics = np.ones((theta.shape[1], present.shape[1]))
    shares = theta.astype(float)
    for _ in range(n_steps):
        label_topics = normalised(
            label_topics * (shares.T @ (present / (shares @ label_topics))) + beta
        )
    return label_topics


@inline
def _draw(weights: Floats, stream: Stream) -> int:
    left = 0.0
    for weight in weights:
        left += weight
    left *= uniform(stream)
    chosen = 0
    for topic in range(len(weights)):
        if weights[topic] > 0:
            chosen, left = topic, left - weights[topic]
            if left < 0:
                break
    return chosen


@kernel
def _resample(
    images: NDArray[np.intp],
    labels: NDArray[np.intp],
    visual: Tallies,
    joint: bool,
    alpha: float,
    beta: float,
    stream: Stream,
    topics: NDArray[np.intp],
    tallies: Tallies,
    by_image: Tallies,
) -> None:
    n_topics, n_labels = tallies.shape
    weights, totals = np.empty(n_topics), np.full(n_topics, n_labels * beta)
    for topic in range(n_topics):
        for count in tallies[topic]:
            totals[topic] += count
    for i in range(len(images)):
        image, label = np.uint64(images[i]), np.uint64(labels[i])
        if topics[i] >= 0:
            tallies[topics[i], label] -= 1
            totals[topics[i]] -= 1
            by_image[image, topics[i]] -= joint
        for topic in range(n_topics):
            of_image = visual[image, topic] + by_image[image, topic] + alpha
            weights[topic] = (tallies[topic, label] + beta) / totals[topic] * of_image
        topics[i] = _draw(weights, stream)
        tallies[topics[i], label] += 1
        totals[topics[i]] += 1
        by_image[image, topics[i]] += joint


@kernel
def _pick(
    images: NDArray[np.intp],
    topics: NDArray[np.intp],
    first_tokens: NDArray[np.int64],
    visual_topics: Topics,
    visual: Tallies,
    stream: Stream,
    anchors: NDArray[np.intp],
) -> None:
    """For each label, one of its image's tokens that has its topic, each equally likely."""
    for i in range(len(images)):
        image, topic = images[i], topics[i]
        skip = int(np.float64(uniform(stream)) * visual[image, topic])
        for token in range(first_tokens[image], first_tokens[image + 1]):
            skip -= visual_topics[token] == topic
            if skip < 0:
                anchors[i] = token
                break
