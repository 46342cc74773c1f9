"""Gibbs sampling, LDA, pLSA and supervised LDA."""

import logging
from functools import partial

import numpy as np
from scipy import sparse
from sklearn.decomposition import NMF, LatentDirichletAllocation

import vocat
from benchmarks import peers
from benchmarks.harness import ALL, in_turn, race, timed
from vocat.models.base import normalised
from vocat.models.topics import em
from vocat.models.topics.chain import Chain
from vocat.models.topics.heldout import completion_perplexity
from vocat.runtime.parallel import serial_libraries
from vocat.study.features import counts_of

PATIENCE = 20  # Times our own time. A peer that is still behind by then is stopped.


def collapsed_gibbs(inputs):
    counts, labelme = inputs.counts, inputs.labelme
    cases = [("VOC", counts.train[:300], counts.val, k) for k in (15, 35, 100)]
    for name, train, held_out, k in [
        *cases,
        ("LabelMe", labelme.train.counts[::2], labelme.val.counts, 35),
    ]:
        yield from _sweeps(
            f"Collapsed Gibbs, a token, K = {k}, {name}", train.astype(int), held_out, k
        )


def _sweeps(work, train, held_out, k, n_sweeps=50):
    import lda

    logging.getLogger("lda").setLevel(logging.ERROR)
    perplexity = partial(completion_perplexity, held_out, alpha=50 / k)
    tokens = train.sum() * n_sweeps
    Chain(train[:2], k, 1.0, 0.1, np.random.default_rng(0)).collapsed_sweep()
    chain = Chain(train, k, 50 / k, 0.1, np.random.default_rng(0))
    model = peers.tomotopy_lda(train, k)
    ours = timed(lambda: [chain.collapsed_sweep() for _ in range(n_sweeps)])[0] / tokens
    quality = (
        f"perplexity after {n_sweeps} sweeps "
        f"{perplexity(normalised(chain.word_counts + 0.1)):.1f}; "
    )
    theirs = timed(lambda: model.train(n_sweeps, workers=1))[0] / tokens
    yield race(
        work,
        "tomotopy",
        1,
        ours,
        theirs,
        f"{quality}{perplexity(peers.tomotopy_phi(model, train.shape[1])):.1f}",
        2,
    )
    if k == 35:
        # Its start-up is timed apart, and taken off.
        (start, _), (whole, fitted) = (
            timed(partial(lda.LDA(k, n, 50 / k, 0.1, 0, 1000).fit, train))
            for n in (1, n_sweeps + 1)
        )
        yield race(
            work,
            "lda",
            1,
            ours,
            (whole - start) / tokens,
            f"{quality}{perplexity(fitted.topic_word_):.1f}",
            2,
        )


def lda_fit(inputs):
    counts, labelme = inputs.counts, inputs.labelme
    yield from _lda_fit("VOC", counts.train, inputs.voc.train.target, counts.val)
    yield from _lda_fit(
        "LabelMe", labelme.train.counts.astype(int), labelme.train.target, labelme.test.counts
    )


def _lda_fit(name, train, y, held_out, k=35):
    from gensim.matutils import Dense2Corpus
    from gensim.models import LdaMulticore

    perplexity = partial(completion_perplexity, held_out, alpha=50 / k)
    work = f"Default GMLDA.fit, {name}"
    vocat.GMLDA().fit(train, y)
    ours, fitted = timed(lambda: vocat.GMLDA().fit(train, y), 3)
    model, mine = peers.tomotopy_lda(train, k), perplexity(fitted.components_)
    theirs = timed(lambda: model.train(200, workers=ALL))[0]
    goal = perplexity(peers.tomotopy_phi(model, train.shape[1]))
    yield race(
        work, "tomotopy, 200 sweeps", ALL, ours, theirs, f"perplexity {mine:.1f}; {goal:.1f}", 10
    )
    for n_iter in (200, 300, 450, 700):
        seconds, fitted = timed(partial(vocat.GMLDA(init="random", n_iter=n_iter).fit, train, y))
        if perplexity(fitted.components_) <= goal:
            break
    quality = f"perplexity {perplexity(fitted.components_):.1f}; {goal:.1f}"
    yield race(
        f"The same from a random start, {n_iter} sweeps",
        "tomotopy, 200 sweeps",
        ALL,
        seconds,
        theirs,
        quality,
    )

    corpus = list(Dense2Corpus(train, documents_columns=False))
    words = {word: str(word) for word in range(train.shape[1])}
    gensim = LdaMulticore(
        None, k, words, max(1, ALL - 1), 256, alpha=50 / k, eta=0.1, random_state=0
    )
    online = LatentDirichletAllocation(
        k,
        doc_topic_prior=min(1, 50 / k),
        topic_word_prior=0.1,
        total_samples=len(train),
        random_state=0,
    )
    rivals = {
        "gensim, online": (lambda: gensim.update(corpus), gensim.get_topics),
        "scikit-learn, online": (
            lambda: online.partial_fit(train),
            lambda: normalised(online.components_),
        ),
    }
    for peer, (step, phi) in rivals.items():
        theirs, _, reached = peers.until(
            step, lambda phi=phi: perplexity(phi()) <= max(mine, goal), PATIENCE * ours
        )
        yield race(
            work,
            peer,
            ALL,
            ours,
            theirs,
            f"perplexity {mine:.1f}; {perplexity(phi()):.1f}",
            10,
            reached=reached,
        )


def plsa(inputs):
    scenes = counts_of(inputs.scenes, "opponent1500").train
    many_words = counts_of(inputs.scenes, "dSIFT300:codebook=forest,n_trees=1,n_words=20000").train
    cases = {
        "VOC, 500 words": inputs.counts.train.astype("f4"),
        "scenes, 1,500 words": scenes.astype("f4"),
        f"20,000 words, {np.mean(many_words > 0):.0%} non-zero": sparse.csr_array(
            many_words.astype("f4")
        ),
    }
    for name, counts in cases.items():
        yield _against_nmf(f"pLSA, 25 topics, {name}", counts)
    y, fits = inputs.scenes.train.target, (vocat.RandomizedPLSA(), vocat.PLSA())
    ensemble, single = (timed(partial(model.fit_transform, scenes, y), 3)[0] for model in fits)
    yield race(
        "RandomizedPLSA.fit_transform, for each model",
        "vocat, one PLSA",
        ALL,
        ensemble / 20,
        single,
        "",
        1,
    )


def _against_nmf(work, counts):
    def loss(theta, phi):
        """Cross-entropy a token, which is the KL divergence up to a constant."""
        return -em.log_likelihood(counts, theta, phi) / counts.sum(dtype=float)

    nmf = NMF(
        25,
        init="random",
        solver="mu",
        beta_loss="kullback-leibler",
        max_iter=100,
        tol=0,
        random_state=0,
    )
    with serial_libraries():
        weights = nmf.fit_transform(counts)
    goal = loss(normalised(weights * nmf.components_.sum(axis=1)), normalised(nmf.components_))
    for n_iter in range(10, 200, 5):
        model = vocat.PLSA(n_iter=n_iter, n_jobs=1)
        if (mine := loss(model.fit_transform(counts), model.components_)) <= goal:
            break
    with serial_libraries():
        ours, theirs = in_turn(lambda: model.fit(counts), lambda: nmf.fit(counts), rounds=3)
    return race(
        work,
        "scikit-learn, KL-NMF, 100 steps",
        1,
        ours,
        theirs,
        f"nats a token {mine:.4f} in {n_iter} steps; {goal:.4f}",
        3,
    )


def supervised_lda(inputs):
    import tomotopy

    train, test = inputs.labelme.train + inputs.labelme.val, inputs.labelme.test
    vocat.SupervisedLDA().fit(train.counts, train.target)
    fits = [
        timed(partial(vocat.SupervisedLDA(random_state=seed).fit, train.counts, train.target))
        for seed in range(5)
    ]
    accuracy = np.mean([model.score(test.counts, test.target) for _, model in fits])
    # The peer may pick its topics and its stopping point on the test split, which only helps it.
    checkpoints = []
    for k in (20, 40):
        model, spent = tomotopy.SLDAModel(k=k, vars="b" * 8, alpha=0.1, seed=0), 0
        for document, labels in zip(peers.documents(train.counts), train.indicator):
            model.add_doc(document, y=labels.tolist())
        for _ in range(4):
            spent += timed(partial(model.train, 15, workers=ALL))[0]
            new = [model.make_doc(document) for document in peers.documents(test.counts)]
            model.infer(new, 15, workers=ALL)
            checkpoints.append(
                (
                    (np.argmax([model.estimate(d) for d in new], axis=1) == test.target).mean(),
                    -spent,
                    k,
                )
            )
    best, spent, k = max(checkpoints)
    quality = f"accuracy {accuracy:.1%} over 5 seeds; {best:.1%}, its best in 60 sweeps"
    yield race(
        "SupervisedLDA.fit, LabelMe",
        f"tomotopy, SLDAModel, K = {k}",
        ALL,
        np.median([s for s, _ in fits]),
        -spent,
        quality,
        5,
    )
