"""From VOC's JPEGs to both models' test scores, with dSIFT500."""

import operator
from functools import partial

import numpy as np

import vocat
from benchmarks import peers
from benchmarks.harness import ALL, on_all_cores, race, timed
from vocat.models.topics.captions import fit_label_topics
from vocat.models.topics.heldout import completion_perplexity

PEERS = "VLFeat + faiss + libsvm + tomotopy"


def end_to_end(inputs):
    train, test = inputs.voc.train, inputs.voc.test
    # tomotopy has no start from EM. From a random one, 450 of our sweeps match its 200.
    topic_models = {
        "JPEGs to both models' scores, VOC": (vocat.GMLDA(), 10),
        "The same, with LDA from a random start": (vocat.GMLDA(init="random", n_iter=450), 2),
    }
    for lda, _ in topic_models.values():
        _ours(train.take(np.arange(0, len(train), 10)), test.take([0]), lda)
    theirs, (*their_scores, phi, counts, new) = timed(lambda: _theirs(train, test))
    for work, (lda, goal) in topic_models.items():
        ours, scores = timed(partial(_ours, train, test, lda))
        maps = [
            100 * vocat.mean_average_precision(test.indicator, side)
            for model in zip(scores, their_scores)
            for side in model
        ]
        # Perplexities are comparable only on one vocabulary, so ours is refitted on the peer's.
        topics = lda.fit(counts, train.target).components_, phi
        perplexities = [completion_perplexity(new, side, 50 / 35) for side in topics]
        quality = "mean AP, SVM {:.1f}; {:.1f}. LDA {:.1f}; {:.1f}. Perplexity {:.1f}; {:.1f}"
        yield race(work, PEERS, ALL, ours, theirs, quality.format(*maps, *perplexities), goal)


def _ours(train, test, lda):
    bag = vocat.BagOfWords.named("dSIFT500").fit(train.paths)
    counts, new = bag.transform(train.paths), bag.transform(test.paths)
    models = vocat.PairwiseSVM(gamma=2**-7), lda
    return [model.fit(counts, train.target).predict_proba(new) for model in models]


def _theirs(train, test):
    import faiss

    bag = vocat.BagOfWords.named("dSIFT500")

    def sample(row):
        """As vocat does: 48 descriptors from one scale of each photograph."""
        descriptors = peers.describer(bag)(train.paths[row], [bag.bin_sizes[row % 4]])
        return np.random.default_rng(row).permutation(descriptors)[:48]

    kmeans = faiss.Kmeans(128, 500, niter=5)
    kmeans.train(np.vstack(on_all_cores(sample, range(len(train)))))
    counts, new = (
        np.array(on_all_cores(peers.word_counter(bag, kmeans.centroids), s.paths))
        for s in (train, test)
    )
    fit, scaled = peers.scaled(counts, new)
    # libsvm's fit and the loading of tomotopy's documents are each serial, so they run together.
    serial = [
        lambda: peers.libsvm_given(fit, train.labels, scaled, 2**-7)(2),
        lambda: peers.tomotopy_lda(counts, 35),
    ]
    svm, model = on_all_cores(operator.call, serial)
    model.train(200, workers=ALL)
    label_topics = fit_label_topics(
        np.array([d.get_topic_dist() for d in model.docs]), train.labels, 0.1
    )
    theta, _ = model.infer(
        [model.make_doc(words) for words in peers.documents(new)], 30, workers=ALL
    )
    return svm, np.array(theta) @ label_topics, peers.tomotopy_phi(model, 500), counts, new
