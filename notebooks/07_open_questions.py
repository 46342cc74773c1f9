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
# The validation split is too small to settle close calls, so comparisons here use
# **cross-validation**. We cut the training split into three folds, and score each fold with a model
# fitted on the other two. Nothing is chosen on the test split.

# %%
import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from scipy.special import logsumexp
from sklearn.pipeline import make_pipeline

import vocat
from vocat import cached
from vocat.data.drawn import bars
from vocat.features.codebooks.kmeans import fit_centres
from vocat.features.codebooks.nearest import nearest_words
from vocat.features.fisher import principal_axes
from vocat.lessons.chapter import Chapter
from vocat.lessons.datasets import open_dataset
from vocat.lessons.exercises import check
from vocat.lessons.parameters import check_parameters, note_defaults
from vocat.lessons.timing import seconds_to_fit
from vocat.lessons.verdicts import lead_in_words
from vocat.models.base import normalised
from vocat.models.topics.base import discretise, token_size
from vocat.models.topics.gaussian import even_sample
from vocat.models.topics.heldout import harmonic_mean, image_evidence, thinned
from vocat.runtime.cache import cached_map
from vocat.study.features import counts_of
from vocat.views import diagrams, plots
from vocat.views.theme import panels

# %% tags=["parameters"]
dataset = "demo"
feature_set = "dSIFT500"
official_classes = False
seed = 0
n_seeds = 5  # For the models on the leaderboard.
seeds = []  # Such as [0, 1, 2], to use those instead, with a new codebook for each.
reading = {}  # Keywords for load_dataset, such as label_column.
out = ""  # A folder in which to save the tables and figures.
note_defaults(globals())

# %%
check_parameters(globals())
data = open_dataset(dataset, official_classes, seed, **reading)
chapter = Chapter(data, out, prefix="open")
counts, y = counts_of(data, feature_set, seed), data.train.target
if (unit := token_size(counts.train)) != 1:  # Ready-made fractions go through equation 5.1.
    counts = counts.map(lambda rows: discretise(rows, unit))


def cross_validate(models, title, name, features=counts):
    """Show and return each model's mean AP, with every picture scored by a fit without it."""
    result = vocat.compare(data, {counts.name: features}, models, seed, on="folds")
    table = result.table().droplevel("feature set")
    chapter.table(table, f"{title}; chance is {100 * result.chance:.1f}", name)
    return result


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
_ = cross_validate(variants, "Variants of GM-LDA, with 35 topics (%)", "variants")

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
def evidence(topic_counts, train, held_out, alpha=None):
    """Both estimates of the log evidence per word, for each number of topics."""
    any_labels = np.arange(len(train)) % 2  # They play no part.
    fits = [
        (vocat.GMLDA(n_topics=k, alpha=alpha, n_iter=40), train, any_labels) for k in topic_counts
    ]
    by_filter, by_harmonic_mean = {}, {}
    for k, model in zip(topic_counts, cached_map(vocat.GMLDA.fit, fits, "Fitting")):
        each_picture = cached(image_evidence, held_out, model.components_, model.alpha_)
        by_filter[k] = each_picture.sum() / held_out.sum()
        by_harmonic_mean[k] = harmonic_mean(model.word_log_likelihood_[20:]) / train.sum()
    return {"held-out, particle filter": by_filter, "harmonic mean": by_harmonic_mean}


toy, _ = bars.draw_bars(n_images=700)
on_bars = evidence((4, 7, 10, 14, 20, 40), toy[:500], toy[500:], alpha=0.3)
on_data = evidence((5, 15, 35, 100, 200), counts.train, counts.val[:100])

axes = panels(2, 2, sharex="col")
for column, heading, curves in zip(axes.T, ("synthetic bars", counts.name), (on_bars, on_data)):
    column[0].set_title(heading)
    for ax, (name, curve) in zip(column, curves.items()):
        plots.sweep(
            {name: curve},
            xlabel="topics, K",
            ylabel="log evidence per word",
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
# In Blei and Jordan's original GM-LDA (2003), a topic is a Gaussian, or bell-shaped cloud, over the
# descriptors themselves. The thesis used visual words instead, and never tested that choice. For a
# fair test both models get the same 300 descriptors from each picture, shortened to 32 values by
# **principal component analysis** (PCA), which keeps the directions in which they vary most.


# %%
def describe(bag, train_photos, photos):
    """Each photograph's short descriptors, and the counts of words that are made from them."""

    def sample(image, position):
        rng = np.random.default_rng(position)

        def thin(points, scale, n_scales):
            return rng.permutation(points)[: 300 // n_scales]

        return bag.describer(image, thin).descriptors

    def shortened(image, position):
        return (sample(image, position) - pca["centre"]) @ pca["axes"]

    few = train_photos[:: 1 + len(train_photos) // 300]
    pca = principal_axes(np.vstack(list(bag.map_images(few, sample, "Sampling"))), 32)
    sets = list(bag.map_images(photos, shortened, "Describing"))
    centres = fit_centres(even_sample(sets[: len(train_photos)]), bag.n_words, 0)
    words = [np.bincount(nearest_words(own, centres), minlength=bag.n_words) for own in sets]
    return sets, np.array(words)


if data.has_photographs:
    sets, their_words = cached(describe, counts.bag, data.train.paths, data.everything.paths)

    gaussian = {f"Gaussian, K = {k}": vocat.GaussianGMLDA(n_topics=k) for k in (35, 100)}
    cross_validate(gaussian, "Topics as Gaussians over descriptors (%)", "gaussian", sets)

    discrete = {
        f"visual words, K = {k}": vocat.GMLDA(n_topics=k, method="em", n_iter=60) for k in (35, 100)
    }
    title = "Topics over words, from the same descriptors (%)"
    cross_validate(discrete, title, "discrete", their_words)

# %% [markdown]
# A Gaussian topic is a single blob of descriptors, so it is really one large visual word. A
# discrete topic can join words that look unlike but occur together.
#
# ## Corr-LDA
#
# In GM-LDA a label may use a topic that none of the picture's words did. **Corr-LDA** forbids that:
# each label picks one of the picture's words at random and takes its topic. In the diagram, the
# arrow into a label's topic now starts at the words' topics, not at $\theta$.

# %%
chapter.show(
    diagrams.plate(corresponding=True), title="How Corr-LDA imagines that labels are made", toy=True
)

# %% [markdown]
# Blei and Jordan judged it by *caption perplexity*: among how many labels the model is, in effect,
# guessing, so lower is better. Their pictures were cut into only a few regions. With many words,
# the share of words in a topic is almost exactly $\theta$, and the two arrows say the same thing.
# So we also thin each picture to about ten words.

# %%
topic_counts, axes = (5, 15, 35, 100), panels(1, 2)
for ax, tokens in zip(axes, (None, 10)):
    train, val, sweeps = counts.train, counts.val, {}
    if tokens:
        train, val = (thinned(rows, tokens / rows.sum(axis=1).clip(1)) for rows in (train, val))
        sweeps = {"alpha": 0.1, "n_iter": 300, "n_inference_iter": 200}
    lines = {}
    for name, kind in {"lda": vocat.GMLDA, "corr-lda": vocat.CorrLDA}.items():
        fits = [(kind(n_topics=k, **sweeps), train, y) for k in topic_counts]
        lines[name] = {
            model.n_topics: cached(model.caption_perplexity, val, data.val.target)
            for model in cached_map(kind.fit, fits, "Fitting")
        }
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
# *were* the classes. We repeat this on the training pictures that have one label, and pair each
# class with a different topic, in the way that agrees best.

# %%
alone = data.train.labels.sum(axis=1) == 1
labels, n_classes = data.train.labels[alone], len(data.classes)
plsa = vocat.PLSA(n_topics=n_classes, random_state=seed)
strongest = np.eye(n_classes)[cached(plsa.fit_transform, counts.train[alone]).argmax(axis=1)]


def matched(labels):
    """The share of each class in each topic, with the topics in the order that agrees best."""
    shares = normalised(labels.T @ strongest)
    return shares[:, linear_sum_assignment(shares, maximize=True)[1]]


rng, shares = np.random.default_rng(seed), matched(labels)
rate = shares.diagonal().mean()
shuffled = np.mean([matched(rng.permutation(labels)).diagonal().mean() for _ in range(20)])

table = pd.DataFrame(shares, data.classes).rename_axis(index="class", columns="strongest topic")
chapter.show(
    plots.heatmap(table, heading="share of each class's pictures (%)", digits=0),
    "discovery",
    "Which topic each class falls into, when no label is used",
)
chapter.say(
    f"{rate:.0%} of a class's pictures land in its own topic, "
    f"on average. Shuffled labels get {shuffled:.0%}.",
    finding=True,
)

# %% [markdown]
# ## The topics, or the way they are read?
#
# If GM-LDA trails the SVM, there are two suspects. The topics may have lost what matters, or the
# formula $\sum_k \theta_k \psi_{k, w}$ may fail to use it. That formula is a weighted average. No
# topic can count *against* a label, and two topics cannot mean more together than apart.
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
result = cross_validate(suspects, "Where the score goes (%)", "suspects")

formula, by_svm, *_, all_words = result.pairs
chapter.say(
    "With the same 35 topics, replacing the formula by an SVM changes mean AP by "
    f"{result.difference(by_svm, formula)} points. Giving that SVM all the words instead changes "
    f"it by a further {result.difference(all_words, by_svm)}.",
    finding=True,
)

# %% [markdown]
# ## A topic model built to win
#
# `SupervisedLDA` acts on both suspects.
#
# 1. Each class **owns** a few topics, which only its pictures may use in training. Many more are
#    shared.
# 2. It fits several times from different starts, as in chapter 6, on counts that are *damped*:
#    large ones are shrunk, because one patch of texture gives the same word many times.
# 3. Every picture is then folded in *without* that restriction, as a new picture would be.
# 4. A kernel classifier reads the square roots of all the shares, and a sigmoid turns its scores
#    into probabilities.
#
# This is not the supervised LDA of Wang, Blei and Li (2009). Theirs shares all its topics, trains a
# linear classifier together with them, and allows only one label a picture.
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
_ = cross_validate(ablations, "SupervisedLDA without one ingredient (%)", "ablations")

# %% [markdown]
# The owned topics come first in each restart, class by class. Do they show the object, or its usual
# surroundings?

# %%
explorer = None
if data.has_photographs:
    supervised = cached(vocat.SupervisedLDA().fit, counts.train, y, groups=data.train.groups)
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
# Topics can be learned from pictures that nobody has labelled, and the thesis hoped that this would
# pay (section 6.2.4). We hide most of the labels, by setting their rows to NaN.

# %%
thesis_svm = vocat.PairwiseSVM(C=2, gamma=2**-7)
sizes = sorted(
    {max(2 * len(data.classes), len(data.train) // part) for part in (20, 7, 2)} | {len(data.train)}
)
labelled_only = {
    "svm": thesis_svm,
    "svm-chi2": vocat.PairwiseSVM(kernel="chi2"),
    "SupervisedLDA, labelled only": vocat.SupervisedLDA(),
}
with_unlabelled = {
    "LDA, with unlabelled": vocat.GMLDA(),
    "SupervisedLDA, with unlabelled": vocat.SupervisedLDA(),
}
three = range(seed, seed + 3)
curves = {name: {} for name in labelled_only | with_unlabelled}
for size in sizes:
    result = vocat.compare(data, counts, labelled_only, three, train_size=size)
    result += vocat.compare(
        data, counts, with_unlabelled, three, train_size=size, keep_unlabelled=True
    )
    for pair in result.pairs:
        curves[pair[1]][size] = [
            vocat.mean_average_precision(data.test.indicator, run.scores)
            for run in result.runs_of(pair)
        ]

ax = plots.sweep(
    curves,
    xlabel="labelled pictures",
    ylabel="test mean AP (%)",
    chance=result.chance,
    log=True,
    ax=panels(size=(5.5, 3.6)),
)
chapter.show(ax, "few_labels", "Partly labelled data; bands span three draws")

# %% [markdown]
# ## The leaderboard
#
# Every model gets the same counts, at settings fixed before this cell. Scores are means over seeds,
# and each lead is paired: both models meet the same resamples of the test split. The times are for
# fitting and predicting.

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
if seeds:
    result = vocat.compare(data, counts.name, models, seeds)
else:
    result = vocat.compare(data, counts, models, range(seed, seed + n_seeds))
seconds = {
    name: cached(seconds_to_fit, model, counts.train, y, counts.test)
    for name, model in models.items()
}

if data.has_photographs:  # The one model that cannot take counts. It is slow, so it runs once.
    gaussian = vocat.GaussianGMLDA()
    result += vocat.compare(data, {counts.name: sets}, {"gaussian-gm-lda": gaussian}, seed)
    train, test = sets[: len(data.train)], sets[-len(data.test) :]
    seconds["gaussian-gm-lda"] = cached(seconds_to_fit, gaussian, train, y, test)

# %%
board = result.table(baseline=(counts.name, "svm-rbf")).droplevel("feature set")
board = board.assign(seconds=pd.Series(seconds).round(2)).sort_values("mean AP", ascending=False)

title = f"Test mean AP (%, 11-point) on {counts.name}; chance is {100 * result.chance:.1f}"
chapter.table(board, title, "leaderboard", plain=["seconds"], headline=True)
ax = plots.intervals(board["mean AP"].to_dict(), xlabel="test mean AP (%)", chance=result.chance)
chapter.show(ax, "leaderboard", "The leaderboard")
chapter.record(result)

leads = [
    lead_in_words(
        "It", name, result.difference((counts.name, "supervised-lda"), (counts.name, rival))
    )
    for rival, name in {"svm-rbf": "the thesis's SVM", "svm-chi2": "a chi-squared SVM"}.items()
]
chapter.conclude(
    f"We compared {len(board)} models on {counts.name}, with {len(data.test):,} test pictures. "
    f"SupervisedLDA, the topic model that was built to win, has a mean average precision of "
    f"{board['mean AP']['supervised-lda']}. {leads[0]} {leads[1]}"
)

# %% [markdown]
# ## Recap
#
# - Topics are fitted to explain words. A few labels among thousands of words have little say,
#   unless the model is built to give them more.
# - Before blaming the features, try a stronger classifier on them.
# - Estimate evidence on held-out data, and check the estimator where the truth is known.
#
# Every model here saw the same words. [Chapter 8](08_stronger_features.ipynb) changes the words.

# %% [markdown]
# ## Exercises
#
# Write each function, and run `check` to try it on small cases.
#
# **1.** Given one picture's boolean `labels`, and the class that owns each topic (-1 for a shared
# one), say which topics the picture may use in training.


# %% tags=["exercise"]
def allowed_topics(labels, owners):
    ### BEGIN SOLUTION
    return labels[owners] | (owners < 0)
    ### END SOLUTION


# %% tags=["check"]
check(allowed_topics)
### BEGIN HIDDEN TESTS
check(allowed_topics, (([False, True, True], [2, 0, -1, 1]), [1, 0, 1, 1]), must_pass=True)
### END HIDDEN TESTS

# %% [markdown]
# **2.** Find the log of the harmonic mean of some likelihoods, given their logs. `np.exp` would
# overflow, so use `logsumexp`. Which sample decides the answer?


# %% tags=["exercise"]
def log_harmonic_mean(logs):
    ### BEGIN SOLUTION
    return np.log(len(logs)) - logsumexp(-logs)
    ### END SOLUTION


# %% tags=["check"]
check(log_harmonic_mean)
### BEGIN HIDDEN TESTS
check(log_harmonic_mean, (([-900.0, -900.0, -900.0, -950.0],), -948.61371), must_pass=True)
### END HIDDEN TESTS

# %% [markdown]
# **3.** Find the caption perplexity: the exponential of minus the mean log probability of the true
# labels.


# %% tags=["exercise"]
def caption_perplexity(probabilities, labels):
    ### BEGIN SOLUTION
    return np.exp(-np.log(probabilities[labels]).mean())
    ### END SOLUTION


# %% tags=["check"]
check(caption_perplexity)
### BEGIN HIDDEN TESTS
check(caption_perplexity, (([[0.25, 0.5, 0.25]], [[True, False, True]]), 4), must_pass=True)
### END HIDDEN TESTS

# %% [markdown]
# **4. An experiment.** Does an SVM help more with few topics, or with many? For a number of
# topics, use `vocat.compare` on validation to find by how much an SVM on `GMLDA`'s topics leads
# `GMLDA`'s own formula, in mean AP. Predict the answer first.


# %% tags=["exercise"]
def gain_from_svm(data, features, n_topics):
    ### BEGIN SOLUTION
    topics = vocat.GMLDA(n_topics=n_topics)
    readers = {"formula": topics, "svm": into_svm(topics)}
    maps = vocat.compare(data, features, readers, on="val", train_size=2000).mean_aps().iloc[0]
    return round(float(maps["svm"] - maps["formula"]), 3)
    ### END SOLUTION


print({n_topics: gain_from_svm(data, counts, n_topics) for n_topics in (4, 16, 64)})

# %% tags=["check"]
### BEGIN HIDDEN TESTS
pair = {"formula": vocat.GMLDA(n_topics=4), "svm": into_svm(vocat.GMLDA(n_topics=4))}
maps = vocat.compare(data, counts, pair, on="val", train_size=2000).mean_aps().iloc[0]
assert abs(gain_from_svm(data, counts, 4) - (maps["svm"] - maps["formula"])) < 0.03
### END HIDDEN TESTS

# %% [markdown] tags=["explanation"]
# Two things pull against each other. With few topics, each is a mixture of many classes, and only
# their combinations say much. The formula cannot use combinations, so the SVM has an edge, but
# there is little to find. With many topics there is more to find, and some topics come to stand for
# one class, which suits the formula. The validation split is small, so a difference of a point or
# two may be luck.
