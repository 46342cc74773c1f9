# ---
# jupyter:
#   jupytext:
#     formats: ipynb,py:percent
#     notebook_metadata_filter: kernelspec,jupytext,-jupytext.text_representation
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 7. Can a topic model beat the SVM?
#
# **Why does the thesis's topic model score as it does, and what would it take to win?**
#
# The thesis ends with a list of things that it had no time to try (section 7.2). We try them all.
# You will learn:
#
# - why it is hard for a few labels to shape topics made from many words;
# - how to estimate the evidence for a number of topics, and how not to;
# - how Gaussian GM-LDA, Corr-LDA and a supervised topic model differ;
# - what unlabelled pictures are worth.
#
# The validation split is too small to settle close calls, so comparisons here use three-fold
# cross-validation on the training split. The test split waits until the end.

# %% tags=["parameters"]
dataset = "demo"
feature_set = "dSIFT500"
official_classes = False
seed = 0
n_seeds = 5

# %%
import numpy as np
import pandas as pd
from scipy.special import logsumexp
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

import vocat
from vocat import cached
from vocat.data.drawn import bars
from vocat.evaluation.intervals import chance_aps, interval
from vocat.lessons.chapter import Chapter
from vocat.lessons.exercises import check
from vocat.lessons.parameters import check_parameters
from vocat.study import beyond, stages
from vocat.views import diagrams, plots
from vocat.views.theme import panels

check_parameters(globals())
data = stages.open_dataset(dataset, official_classes, seed)
counts = beyond.as_counts(stages.features(data, feature_set, seed))
chapter = Chapter(data, prefix="open")
y, chance = data.train.target, np.nanmean(chance_aps(data.train.indicator))


def compare(models, title, name, features=counts.train):
    maps = beyond.cross_validated(models, data, features)
    table = pd.Series(maps | {"chance": chance}, name="cross-validated mean AP").rename_axis(
        "model"
    )
    chapter.table(table.to_frame(), title, name)
    return maps


# %% [markdown]
# ## Let the labels speak
#
# In chapter 4's sampler, labels never shape the topics. In the model that the thesis *wrote down*,
# they do: a label's topic counts towards its picture's blend like any word's. `joint=True` samples
# from that model.
#
# But a label is one voice among all the picture's words. To make it louder we can count it many
# times. The thesis also wonders about a separate $\beta$ for labels, and `learn_priors` estimates
# all three priors from the counts.

# %%
ratio = counts.train.sum() / data.train.labels.sum()
chapter.say(f"There are {ratio:,.0f} visual words for every label.")

variants = {
    "the thesis's sampler": vocat.GMLDA(),
    "joint": vocat.GMLDA(joint=True),
    "joint, labels counted 30 times": vocat.GMLDA(joint=True, label_weight=30),
    "joint, labels counted 300 times": vocat.GMLDA(joint=True, label_weight=300),
    "beta of 1 for labels": vocat.GMLDA(caption_beta=1.0),
    "learned priors": vocat.GMLDA(learn_priors=True),
}
compare(variants, "Variants of GM-LDA, with 35 topics (%)", "variants")

learned = cached(vocat.GMLDA(learn_priors=True).fit, counts.train, y)
chapter.say(
    f"The learned priors are alpha = {learned.alpha_:.2f}, beta "
    f"= {learned.beta_:.2f} for visual words and "
    f"{learned.caption_beta_:.2f} for labels. They started at {50 / 35:.2f}, 0.1 and 0.1.",
    finding=True,
)

# %% [markdown]
# ## How many topics? Ask the evidence
#
# The *evidence* for a model is the probability that it gives to the data, with its unknowns summed
# out. A model that is too small cannot fit, and one that is too large spreads its probability
# thinly. The sum is far too long to do exactly, so it has to be estimated.
#
# - Griffiths and Steyvers (2004), whom the thesis cites, take the **harmonic mean** of the
#   likelihood over Gibbs samples. It is easy, but the answer is ruled by samples too rare ever to
#   be drawn.
# - A **particle filter** reads a held-out picture word by word, and multiplies the chance of each
#   given those before. It estimates the picture's probability without bias (Wallach et al., 2009).
#
# Try both where the truth is known. Chapter 4's bars have ten topics.

# %%
toy, _ = bars.draw_bars(n_images=700)
on_bars = cached(beyond.evidence, (4, 7, 10, 14, 20, 40), toy[:500], toy[500:], alpha=0.3)
on_data = cached(beyond.evidence, (5, 15, 35, 100, 200), counts.train, counts.val[:100])

axes = panels(2, 2, sharex="col")
for column, heading, curves in zip(axes.T, ("synthetic bars", counts.name), (on_bars, on_data)):
    column[0].set_title(heading)
    for ax, (name, curve) in zip(column, curves.items()):
        plots.sweep(
            {name: curve},
            xlabel="topics, K",
            ylabel="log evidence a word",
            percent=False,
            log=True,
            ax=ax,
        )
chapter.show(axes, "evidence", "Two estimates of the evidence")

(bars_sound, bars_harmonic), (sound, harmonic) = (
    [max(c, key=c.get) for c in curves.values()] for curves in (on_bars, on_data)
)
chapter.say(
    f"On the bars the particle filter picks K = {bars_sound} "
    f"and the harmonic mean {bars_harmonic}. On "
    f"{counts.name} they pick {sound} and {harmonic}, where the largest tried is 200.",
    finding=True,
)

# %% [markdown]
# The two curves estimate different things, new pictures and training pictures, so compare their
# peaks and not their heights. Either way, the evidence asks which $K$ explains the *words*. That
# need not be the $K$ that predicts the labels.
#
# ## Was the vocabulary a mistake?
#
# In Blei and Jordan's original GM-LDA (2003), a topic is a Gaussian over the descriptors
# themselves. The thesis used visual words instead, and never tested that choice. For a fair test
# both models get the same 300 descriptors from each picture, reduced to 32 values by PCA.

# %%
if data.has_photographs:
    sets, their_words = cached(
        beyond.descriptor_sets, counts.bag, data.train.paths, data.test.paths
    )
    n_train = len(data.train)
    gaussian = {f"Gaussian, K = {k}": vocat.GaussianGMLDA(n_topics=k) for k in (35, 100)}
    compare(gaussian, "Topics as Gaussians over descriptors (%)", "gaussian", sets[:n_train])
    discrete = {
        f"visual words, K = {k}": vocat.GMLDA(n_topics=k, method="em", n_iter=60) for k in (35, 100)
    }
    compare(
        discrete,
        "Topics over words, from the same descriptors (%)",
        "discrete",
        their_words[:n_train],
    )

# %% [markdown]
# A Gaussian topic is a single blob of descriptors, so it is really one large visual word. A
# discrete topic can join words that look unlike but occur together.
#
# ## Corr-LDA
#
# In GM-LDA a label may use a topic that none of the picture's words did. **Corr-LDA** forbids
# that: each label picks one of the picture's words at random and takes its topic. One arrow moves.

# %%
chapter.show(diagrams.plate(corresponding=True), toy=True)

# %% [markdown]
# Blei and Jordan judged it by *caption perplexity*: among how many labels the model is, in
# effect, guessing, so lower is better. Their pictures were cut into only a few regions.
# With many words, the share of words in a
# topic is almost exactly $\theta$, and the two arrows say the same thing. So we also thin each
# picture to about ten words.

# %%
topic_counts, axes = (5, 15, 35, 100), panels(1, 2)
for ax, tokens in zip(axes, (None, 10)):
    lines = {}
    for name, model in {"lda": vocat.GMLDA, "corr-lda": vocat.CorrLDA}.items():
        sweeps = {"alpha": 0.1, "n_iter": 300, "n_inference_iter": 200} if tokens else {}
        models = [model(n_topics=k, **sweeps) for k in topic_counts]
        values = cached(
            beyond.caption_perplexities,
            models,
            counts.train,
            y,
            counts.val,
            data.val.target,
            tokens,
        )
        lines[name] = dict(zip(topic_counts, values))
    frequency = data.train.labels.sum(axis=0) / data.train.labels.sum()
    lines["frequency alone"] = dict.fromkeys(
        topic_counts, np.exp(-np.log(frequency)[data.val.labels.nonzero()[1]].mean())
    )
    ax.set_title(f"about {tokens} words a picture" if tokens else "all the words")
    plots.sweep(
        lines,
        xlabel="topics, K",
        ylabel="caption perplexity",
        percent=False,
        log=True,
        ax=ax,
    )
chapter.show(axes, "caption_perplexity", "Caption perplexity on validation")

# %% [markdown]
# ## Do topics find objects by themselves?
#
# Sivic et al. (2005) gave pLSA one topic for each class and no labels, and found that the topics
# *were* the classes. We repeat this on the
# training pictures that have one label, and match topics to classes as kindly as possible.

# %%
shares, rate, shuffled = cached(beyond.discovery, counts.train, data.train.labels, seed)
table = pd.DataFrame(shares, data.classes).rename_axis(index="class", columns="strongest topic")
chapter.show(
    plots.heatmap(table, heading="share of each class's pictures (%)", digits=0),
    "discovery",
    "Unsupervised discovery",
)
chapter.say(
    f"{rate:.0%} of a class's pictures land in its own topic, "
    f"on average. Shuffled labels get {shuffled:.0%}.",
    finding=True,
)

# %% [markdown]
# ## The topics, or the way they are read?
#
# There are two suspects. The topics may have lost what matters, or the formula
# $\sum_k \theta_k \psi_{k, w}$ may fail to use it. That formula is a weighted average. No topic
# can count *against* a label, and two topics cannot mean more together than apart.
#
# To separate them, keep the very same topics and let an SVM read them. Quelhas et al. (2005) did
# this with pLSA.


# %%
def into_svm(topics):
    return make_pipeline(topics, vocat.PairwiseSVM(kernel="chi2"))


suspects = {
    "35 topics, the thesis's formula": vocat.GMLDA(),
    "35 topics, read by an SVM": into_svm(vocat.GMLDA()),
    "100 topics, the thesis's formula": vocat.GMLDA(n_topics=100),
    "100 topics, read by an SVM": into_svm(vocat.GMLDA(n_topics=100)),
    "60 pLSA topics, read by an SVM": into_svm(vocat.PLSA(n_topics=60)),
    "all the words, read by that SVM": vocat.PairwiseSVM(kernel="chi2"),
}
found = list(compare(suspects, "Where the score goes (%)", "suspects").values())
chapter.say(
    "With the same 35 topics, replacing the formula by an SVM changes "
    f"mean AP by {100 * (found[1] - found[0]):+.1f} "
    "points. Giving that SVM all the words instead changes it "
    f"by a further {100 * (found[5] - found[1]):+.1f}.",
    finding=True,
)

# %% [markdown]
# ## A topic model built to win
#
# `SupervisedLDA` acts on both suspects.
#
# 1. Each class **owns** a few topics, which only its pictures may use in training. Many more are
#    shared.
# 2. It fits several times from different starts, as in chapter 6, on counts that are damped
#    because words come in bursts.
# 3. Every picture is then folded in *without* that restriction, as a new picture would be.
# 4. A kernel classifier with a logistic link reads the square roots of all the shares.
#
# This is not the supervised LDA of Wang, Blei and Li (2009). There, all topics are shared, and one
# softmax on the picture's mean topic assignment is trained together with them by variational EM,
# for one label a picture.
#
# Which ingredients matter? Remove them one at a time.

# %%
ablations = {
    "the defaults": vocat.SupervisedLDA(),
    "no owned topics": vocat.SupervisedLDA(topics_per_class=0),
    "hardly any shared topics": vocat.SupervisedLDA(n_shared=1),
    "one restart": vocat.SupervisedLDA(n_restarts=1),
    "no damping": vocat.SupervisedLDA(damping=1),
}
_ = compare(ablations, "SupervisedLDA, less one ingredient (%)", "ablations")
# %% [markdown]
# The owned topics come first in each restart, class by class. Do they show the object, or its
# usual surroundings?

# %%
explorer = None
if data.has_photographs:
    supervised = cached(vocat.SupervisedLDA().fit, counts.train, y, data.train.groups)
    explorer = vocat.TopicExplorer(
        supervised,
        counts.bag,
        data.val.paths,
        classes=data.classes,
        labels=data.val.labels,
        counts=counts.val,
        caption=data.title,
    )
explorer

# %% [markdown]
# ## When labels are scarce
#
# Topics can be learned from pictures that nobody has labelled, and the thesis hoped that this
# would pay (section 6.2.4). We hide most of the labels, by setting their rows to NaN.

# %%
thesis_svm = vocat.PairwiseSVM(C=2, gamma=2**-7)
sizes = sorted(
    {max(2 * len(data.classes), len(data.train) // part) for part in (20, 7, 2)} | {len(data.train)}
)
contenders = {
    "svm": (thesis_svm, False),
    "svm-chi2": (vocat.PairwiseSVM(kernel="chi2"), False),
    "LDA, with unlabelled": (vocat.GMLDA(), True),
    "SupervisedLDA, labelled only": (vocat.SupervisedLDA(), False),
    "SupervisedLDA, with unlabelled": (vocat.SupervisedLDA(), True),
}
curves = {
    name: {
        n: beyond.with_few_labels(data, counts, model, n, n_draws=3, unlabelled=keep) for n in sizes
    }
    for name, (model, keep) in contenders.items()
}
test_chance = np.nanmean(chance_aps(data.test.indicator))
ax = plots.sweep(
    curves,
    xlabel="labelled pictures",
    ylabel="test mean AP (%)",
    chance=test_chance,
    log=True,
    ax=panels(size=(5.5, 3.6)),
)
chapter.show(ax, "few_labels", "Partly labelled data; bands span three draws")

# %% [markdown]
# ## The leaderboard
#
# Every model gets the same counts, at settings fixed before this cell. Scores are means over
# seeds, and each lead is paired: both models meet the same resamples of the test split. The times
# are for fitting and predicting.

# %%
models = {
    "svm-rbf": thesis_svm,
    "svm-chi2": vocat.PairwiseSVM(kernel="chi2"),
    "gm-lda": vocat.GMLDA(),
    "gm-lda-joint": vocat.GMLDA(joint=True),
    "gm-lda-priors": vocat.GMLDA(learn_priors=True),
    "gm-lda-evidence": vocat.GMLDA(n_topics=sound),
    "corr-lda": vocat.CorrLDA(),
    "plsa-svm": into_svm(vocat.PLSA(n_topics=60)),
    "r-plsa-svm": into_svm(vocat.RandomizedPLSA()),
    "supervised-lda": vocat.SupervisedLDA(),
}


def seeded(model, number):
    return clone(model).set_params(
        **{key: number for key in model.get_params() if key.endswith("random_state")}
    )


def trials(model, train, test, n):
    return [
        cached(stages.timed_scores, seeded(model, seed + s), train, y, test, data.train.groups)
        for s in range(n)
    ]


runs = {name: trials(model, counts.train, counts.test, n_seeds) for name, model in models.items()}
if data.has_photographs:  # The one model that cannot take counts.
    runs["gaussian-gm-lda"] = trials(vocat.GaussianGMLDA(), sets[:n_train], sets[n_train:], 1)

# %%
bootstrap = chapter.bootstrap
board = beyond.leaderboard(bootstrap, runs, "svm-rbf", data.test.single_label)
title = f"Test mean AP (%, 11-point) on {counts.name}; chance is {100 * test_chance:.1f}"
chapter.table(board, title, "leaderboard", plain=["seconds"], headline=True)
chapter.show(
    plots.intervals(board["mean AP"].to_dict(), xlabel="test mean AP (%)", chance=test_chance),
    "leaderboard",
    "The leaderboard",
)
chapter.record(counts.name, {name: fits[0][0] for name, fits in runs.items()})

maps = {
    name: np.mean([bootstrap.mean_ap(scores) for scores, _ in fits], axis=0)
    for name, fits in runs.items()
}
for rival in ("svm-rbf", "svm-chi2"):
    lead = interval(maps["supervised-lda"] - maps[rival])
    chapter.say(
        f"SupervisedLDA leads {rival} by {lead} points. That it wins: {lead.verdict}.", finding=True
    )

# %% [markdown]
# ## Recap
#
# - Topics fitted to words explain words. A handful of labels barely moves them, whichever arrow
#   joins the two.
# - Before blaming a representation, try a stronger reader on it.
# - Estimate evidence on held-out data, and check the estimator where the truth is known.
#
# Every model here saw the same words. [Chapter 8](08_stronger_features.ipynb) changes the words.

# %% [markdown]
# ## Exercises
#
# Write each function, and run its cell to check it.
#
# **1.** Given one picture's boolean `labels`, and the class that owns each topic (-1 for a shared
# one), say which topics the picture may use in training.


# %% tags=["exercise"]
def allowed_topics(labels, owners):
    return ...  # Your answer.


check(allowed_topics)


# %% jupyter={"source_hidden": true, "outputs_hidden": true} tags=["solution"]
# Solution 1
def allowed_topics(labels, owners):
    return labels[owners] | (owners < 0)


check(allowed_topics, must_pass=True)

# %% [markdown]
# **2.** Find the log of the harmonic mean of some likelihoods, given their logs. `np.exp` would
# overflow, so use `logsumexp`. Which sample decides the answer?


# %% tags=["exercise"]
def log_harmonic_mean(logs):
    return ...  # Your answer.


check(log_harmonic_mean)


# %% jupyter={"source_hidden": true, "outputs_hidden": true} tags=["solution"]
# Solution 2
def log_harmonic_mean(logs):
    return np.log(len(logs)) - logsumexp(-logs)


check(log_harmonic_mean, must_pass=True)

# %% [markdown]
# **3.** Find the caption perplexity: the exponential of minus the mean log probability of the true
# labels.


# %% tags=["exercise"]
def caption_perplexity(probabilities, labels):
    return ...  # Your answer.


check(caption_perplexity)


# %% jupyter={"source_hidden": true, "outputs_hidden": true} tags=["solution"]
# Solution 3
def caption_perplexity(probabilities, labels):
    return np.exp(-np.log(probabilities[labels]).mean())


check(caption_perplexity, must_pass=True)
