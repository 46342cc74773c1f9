"""Gibbs sampling, LDA, pLSA and supervised LDA."""

from functools import partial

import numpy as np
from sklearn.base import clone
from sklearn.decomposition import NMF, LatentDirichletAllocation

import vocat
from benchmarks import peers
from benchmarks.environments import OLDER_PYTHON, environment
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
    cases = [("VOC", counts.train[:300], counts.val, k) for k in (35, 100)]
    for name, train, held_out, k in [
        *cases,
        ("LabelMe", labelme.train.counts[::2], labelme.val.counts, 35),
    ]:
        yield _sweeps(f"Collapsed Gibbs, a token, K = {k}, {name}", train.astype(int), held_out, k)


def _sweeps(work, train, held_out, k, turns=10, n_sweeps=5):
    Chain(train[:2], k, 1.0, 0.1, np.random.default_rng(0)).collapsed_sweep()
    chain = Chain(train, k, 50 / k, 0.1, np.random.default_rng(0))
    model = peers.tomotopy_lda(train, k)
    times = in_turn(
        lambda: [chain.collapsed_sweep() for _ in range(n_sweeps)],
        lambda: model.train(n_sweeps, workers=1),
        turns,
    )
    topics = normalised(chain.word_counts + 0.1), peers.tomotopy_phi(model, train.shape[1])
    ours, theirs = (completion_perplexity(held_out, phi, 50 / k) for phi in topics)
    quality = f"perplexity after {turns * n_sweeps} sweeps {ours:.1f}; {theirs:.1f}"
    return race(work, "tomotopy", 1, *times / (train.sum() * n_sweeps), quality, 2)


def lda_fit(inputs):
    counts, labelme = inputs.counts, inputs.labelme
    yield from _lda_fit(
        "VOC", counts.train, inputs.voc.train.target, counts.val, (_gensim, _scikit_learn)
    )
    yield from _lda_fit(
        "LabelMe", labelme.train.counts.astype(int), labelme.train.target, labelme.test.counts
    )


def _lda_fit(name, train, y, held_out, online_peers=(), k=35):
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

    enough, patience = max(mine, goal), PATIENCE * ours
    for peer, passes in (run(train, k, patience) for run in online_peers):
        theirs, phi = next((one for one in passes if perplexity(one[1]) <= enough), passes[-1])
        quality = f"perplexity {mine:.1f}; {perplexity(phi):.1f}"
        yield race(work, peer, ALL, ours, theirs, quality, 10, reached=perplexity(phi) <= enough)


def _gensim(train, k, patience):
    """The peer's name, and its seconds and topics after each pass over the images."""
    with environment("gensim", python=OLDER_PYTHON) as (folder, run):
        np.save(folder / "counts.npy", train)
        files = folder / "counts.npy", folder / "passes.npz"
        release = run("gensim_passes.py", *files, k, max(1, ALL - 1), patience).strip()
        with np.load(files[1]) as saved:
            return f"gensim {release}, online", list(zip(saved["seconds"], saved["topics"]))


def _scikit_learn(train, k, patience):
    priors = {"doc_topic_prior": min(1, 50 / k), "topic_word_prior": 0.1}
    model = LatentDirichletAllocation(
        k, **priors, total_samples=len(train), n_jobs=ALL, random_state=0
    )
    clone(model).partial_fit(train[:10])  # Its worker processes start here, untimed.
    passes, spent = [], 0
    while spent < patience:
        spent += timed(lambda: model.partial_fit(train))[0]
        passes.append((spent, normalised(model.components_)))
    return "scikit-learn, online", passes


def plsa(inputs):
    scenes = counts_of(inputs.scenes, "opponent1500").train
    cases = {
        "VOC, 500 words": inputs.counts.train.astype("f4"),
        "scenes, 1,500 words": scenes.astype("f4"),
    }
    for name, counts in cases.items():
        yield _against_nmf(f"pLSA, 25 topics, {name}", counts)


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
        2,
    )
