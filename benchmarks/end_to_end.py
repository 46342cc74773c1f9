"""From VOC's JPEGs to both models' test scores, with dSIFT500."""

import numpy as np

import vocat
from benchmarks import peers
from benchmarks.harness import ALL, in_turn, on_all_cores, race
from vocat.models.topics.captions import fit_label_topics
from vocat.models.topics.heldout import completion_perplexity


def end_to_end(inputs):
    train, test = inputs.voc.train, inputs.voc.test
    _ours(train.take(np.arange(0, len(train), 5)), test.take([0]))
    results = {}

    def run(side):
        results[side] = side(train, test)

    ours, theirs = in_turn(lambda: run(_ours), lambda: run(_theirs), rounds=3)
    mine, their = results[_ours], results[_theirs]
    maps = [
        100 * vocat.mean_average_precision(test.indicator, side[model])
        for model in (0, 1)
        for side in (mine, their)
    ]
    # Perplexities are comparable only on one vocabulary, so ours is refitted on the peer's counts.
    _, _, phi, counts, new = their
    perplexities = [
        completion_perplexity(new, p, 50 / 35)
        for p in (vocat.GMLDA().fit(counts, train.target).components_, phi)
    ]
    quality = "mean AP, SVM {:.1f}; {:.1f}. LDA {:.1f}; {:.1f}. Perplexity {:.1f}; {:.1f}".format(
        *maps, *perplexities
    )
    yield race(
        "JPEGs to both models' scores, VOC",
        "VLFeat + faiss + libsvm + tomotopy",
        ALL,
        ours,
        theirs,
        quality,
        10,
    )


def _ours(train, test):
    bag = vocat.BagOfWords.named("dSIFT500").fit(train.paths)
    counts, new = bag.transform(train.paths), bag.transform(test.paths)
    return [
        model.fit(counts, train.target).predict_proba(new)
        for model in (vocat.PairwiseSVM(gamma=2**-7), vocat.GMLDA())
    ]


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
    svm = peers.libsvm_probabilities(fit, train.labels, scaled, 2, 2**-7)
    model = peers.tomotopy_lda(counts, 35)
    model.train(200, workers=ALL)
    label_topics = fit_label_topics(
        np.array([d.get_topic_dist() for d in model.docs]), train.labels, 0.1
    )
    theta, _ = model.infer(
        [model.make_doc(words) for words in peers.documents(new)], 30, workers=ALL
    )
    return svm, np.array(theta) @ label_topics, peers.tomotopy_phi(model, 500), counts, new
