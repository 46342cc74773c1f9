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
# # 6. Scenes, and an ensemble of topic models
#
# **If one topic model fits its training pictures too closely, do twenty do better?**
#
# This chapter reruns Erik Rodner and Joachim Denzler's *Randomized Probabilistic Latent Semantic
# Analysis for Scene Recognition* (2009). Each picture now has one label, such as coast or forest.
# Topics no longer predict it; they are features for an SVM. You will learn:
#
# - how a forest of random trees makes a vocabulary;
# - how a topic model is fitted without sampling, by writing that yourself;
# - how to judge a paper's claims with repeated, paired runs.
#
# The paper's pictures are `dataset = "scenes8"`. With `"demo"` we use drawn scenes.

# %%
import math
from itertools import batched

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.preprocessing import Normalizer

import vocat
from vocat import cached
from vocat.data.drawn import bars
from vocat.evaluation.curves import class_aps
from vocat.evaluation.intervals import (
    FAILS,
    HOLDS,
    Bootstrap,
    chance_aps,
    difference_interval,
    interval,
    mean_interval,
)
from vocat.evaluation.thresholds import confusion_matrix, recognition_rate
from vocat.features.bag import count_with_each
from vocat.features.descriptors.colour import channels
from vocat.features.pyramid import pyramid_of
from vocat.lessons import published
from vocat.lessons.chapter import Chapter
from vocat.lessons.datasets import draw, open_dataset, open_scenes
from vocat.lessons.exercises import check
from vocat.lessons.parameters import check_parameters, note_defaults
from vocat.lessons.timing import seconds
from vocat.lessons.verdicts import claims_table, lead_in_words
from vocat.models.base import normalised
from vocat.models.svm.classifiers import grid_probabilities
from vocat.runtime.cache import cached_map
from vocat.study.comparing import stratified
from vocat.study.features import counts_of, seeded
from vocat.study.tables import UNIT, from_rows
from vocat.views import pictures, plots
from vocat.views.theme import panels, title

# %% tags=["parameters"]
dataset = "demo"
n_runs = None  # None gives the paper's 10, or 3 on the drawn scenes.
max_images = 6000  # Every run counts the words of them all. Past this, large classes are thinned.
more_classes = ""  # A second data set for the last experiment, such as "voc2008".
seed = 0
reading = {}  # Keywords for load_dataset, such as label_column.
out = ""  # A folder in which to save the tables and figures.
note_defaults(globals())

# %%
check_parameters(globals())
data = open_scenes(dataset, seed, max_images, **reading)
chapter = Chapter(data, out, prefix="scenes")
pool, n_classes = data.everything, len(data.classes)
n_runs = n_runs or (3 if data.synthetic else 10)
few = min(n_runs, 2 if data.synthetic else 3)  # Runs for the experiments beyond the paper's own.

# %%
examples = [vocat.read_image(pool.paths[row], 300) for row in pool.labels.argmax(axis=0)[:8]]
chapter.show(pictures.gallery(examples, data.classes), title="One picture of each class")

# %% [markdown]
# ## Colour, and a vocabulary that knows the classes
#
# **OpponentSIFT** describes each patch three times: in red against green, in yellow against blue,
# and in brightness.

# %%
planes = channels(examples[1], "opponent-sift")
chapter.show(
    pictures.gallery(
        [examples[1], *planes], ["the picture", "red - green", "yellow - blue", "brightness"]
    ),
    title="The three layers that OpponentSIFT describes",
)

# %% [markdown]
# k-means spends its words wherever descriptors are dense, useful or not. A **randomized clustering
# forest** (Moosmann, Triggs and Jurie, 2006) uses the labels. Each node of a tree tries a few
# random questions, like "is value 212 above 0.08?", and keeps the one that best separates the
# classes. Each leaf is a word. Five trees of 300 leaves give 1,500 words, and five words for every
# descriptor.
#
# Because the forest sees labels, it must never see a test picture. So every run draws its own
# training pictures, and grows its own forest on them alone. A draw keeps near-copies together, and
# sets a few pictures aside for tuning. The paper trains on 10, 50 and 150 pictures a class, and we
# take fewer if a class cannot spare them.


# %%
def count_words(draws, seed, **options):
    """For each run, the counts of all the pictures, in the words of that run's own codebook."""
    fits = []
    for run, own in enumerate(draws):
        bag = vocat.BagOfWords.named("opponent1500", random_state=seed + run, **options)
        bag.set_params(n_samples=min(bag.n_samples, 200 * len(own.train)))
        fits.append((bag, pool.take(own.train).paths, pool.target[own.train]))
    bags = cached_map(vocat.BagOfWords.fit, fits, "Fitting codebooks")
    return cached(count_with_each, bags, pool.paths)


most = int(0.6 * pool.labels.sum(axis=0).min())
sizes = [10, 50, 150] if most >= 150 else [max(2, most // 7), max(3, 2 * most // 5), most]
draws = {size: [draw(pool, size, run, seed) for run in range(n_runs)] for size in sizes}
counts = {size: count_words(draws[size], seed) for size in sizes}

small, large = sizes[0], sizes[-1]
one = draws[large][0]
chapter.say(
    f"We make {n_runs} runs with each of {small}, {sizes[1]} and {large} training pictures a "
    f"class. With {large}, a run trains on {len(one.train):,} pictures, tunes its SVM on "
    f"{len(one.tune):,} and tests on {len(one.test):,}."
)

# %% [markdown]
# ## pLSA
#
# **Probabilistic latent semantic analysis** (pLSA) is chapter 4's LDA without the priors:
#
# $$p(\mathrm{word} \mid \mathrm{picture}) = \sum_k \theta_{\mathrm{picture}, k} \, \phi_{k,
# \mathrm{word}}$$
#
# We can fit it without any sampling, by **expectation-maximisation** (EM). If we knew which topic
# each word came from, $\theta$ and $\phi$ would be simple counts. And if we knew $\theta$ and
# $\phi$, we could say how likely each topic is for each word:
#
# $$p(k \mid \mathrm{picture}, \mathrm{word}) \propto \theta_{\mathrm{picture}, k} \, \phi_{k,
# \mathrm{word}}$$
#
# So EM takes turns. The *E step* shares each word's count among the topics by this formula. The *M
# step* adds up what each topic received.


# %%
def plain_em_step(counts, theta, phi):
    chances = theta[:, :, None] * phi  # Its axes are picture, topic and word.
    received = counts[:, None, :] * chances / chances.sum(axis=1, keepdims=True)
    return normalised(received.sum(axis=2)), normalised(received.sum(axis=0))


# %% [markdown]
# No step can lower the likelihood, so EM climbs to a peak and stays there. We check both halves of
# that on chapter 4's bars: from a random start our steps should only climb, and from the package's
# answer they should have nowhere to go.


# %%
def climb(counts, theta, phi, n_steps=100):
    """The log-likelihood per word, before each step."""
    heights = []
    for _ in range(n_steps):
        heights.append((counts * np.log(theta @ phi + 1e-12)).sum() / counts.sum())
        theta, phi = plain_em_step(counts, theta + 1e-12, phi + 1e-12)
    return np.array(heights)


toy, rng = bars.draw_bars()[0], np.random.default_rng(0)
from_random = climb(toy, rng.dirichlet(np.ones(10), len(toy)), rng.dirichlet(np.ones(25), 10))
plsa = vocat.PLSA(n_topics=10, n_iter=200)
from_package = climb(toy, plsa.fit_transform(toy), plsa.components_)
assert np.diff(from_random).min() > -1e-9 and np.ptp(from_package) < 0.002

lines = {"from a random start": from_random, "from the package's answer": from_package}
lines = {name: dict(enumerate(heights)) for name, heights in lines.items()}
ax = plots.sweep(lines, xlabel="EM steps", ylabel="log-likelihood per word", percent=False)
chapter.show(ax, title="Our EM climbs towards the package's answer", toy=True)

# %% [markdown]
# For a new picture we run the same steps with $\phi$ frozen, which is called **folding in**.
#
# On the scenes, 1,500 counts become 25 topic shares. Do the classes use different topics?

# %%
train_counts, train_classes = counts[large][0][one.train], pool.target[one.train]
theta = vocat.PLSA(n_topics=25, random_state=seed).fit_transform(train_counts)

usage = from_rows(
    {
        name: dict(enumerate(theta[train_classes == c].mean(axis=0)))
        for c, name in enumerate(data.classes)
    },
    "class",
)
chapter.show(
    plots.heatmap(
        usage.astype(float).rename_axis(columns="topic"), heading="mean share of each topic (%)"
    ),
    title="The topics that each class uses",
)

# %% [markdown]
# ## The ensemble
#
# pLSA has a $\theta$ to fit for every training picture, and no prior to hold it back. So it may
# **overfit**: learn accidents of its training pictures that new ones do not share. The paper's
# remedy is an **ensemble** of $M$ models, each fitted on the pictures of only $N$ random classes.
# Their topic shares are laid side by side. A model of few classes can afford topics that tell just
# those apart. This is *randomized pLSA*, or r-pLSA.
#
# We compare it with a single pLSA, and with the plain histogram of words, which the paper calls a
# **bag of features** (BoF). The paper also cuts each BoF value to 0 or 1, at the threshold that
# says most about the class, as measured by *mutual information* (MI).
#
# A comparison is only fair if every method is tuned equally well. So each gets the same 12 RBF SVMs
# to choose from: two costs, three widths of the kernel, and its features as they are or after a
# square root. The choice is made on the tuning pictures, which its forest and topics never saw.


# %%
def tuned_svm(train, labels, tune, merit, test):
    """Test probabilities from the SVM whose probabilities on `tune` have the most `merit`."""
    rows, candidates = stratified(labels == 1, 5000), []
    svm = vocat.PairwiseSVM(scaling=None)
    for power in (0.5, 1):
        features = train[rows] ** power
        gamma = 1 / (2 * float(features.var(axis=0).sum()) + 1e-12)  # One over the mean distance.
        grid = [{"C": cost, "gamma": gamma * factor} for cost in (2, 16) for factor in (1, 0.5, 2)]
        scores = grid_probabilities(svm, grid, features, labels[rows], tune**power)
        candidates += [(merit(own), power, setting) for own, setting in zip(scores, grid)]
    _, power, setting = max(candidates, key=lambda candidate: candidate[0])
    return svm.set_params(**setting).fit(train**power, labels).predict_proba(test**power)


def one_run(method, counts, labels, draw):
    """Turn counts into the method's features, tune an SVM on them, and score the test pictures."""
    train = method.fit_transform(counts[draw.train], labels[draw.train].argmax(axis=1))
    tune, test = method.transform(counts[draw.tune]), method.transform(counts[draw.test])

    def merit(scores):
        # On so few pictures, the probability of the right class is steadier than a count of hits.
        return np.log(scores[labels[draw.tune]] + 1e-9).mean()

    scores, truth = tuned_svm(train, labels[draw.train], tune, merit, test), labels[draw.test]
    return {
        "recognition_rate": recognition_rate(truth, scores),
        "mean_ap": np.nanmean(class_aps(truth, scores)),
        "median_ap": np.nanmedian(class_aps(truth, scores)),
        "confusion": confusion_matrix(truth, scores),
    }


def all_runs(methods, counts, draws, seed):
    """For each method, each of those measures, with a value for each run."""
    calls = [
        (seeded(method, seed + run), counts[run], pool.labels, own)
        for method in methods.values()
        for run, own in enumerate(draws)
    ]
    by_method = batched(cached_map(one_run, calls, "Runs"), len(draws), strict=True)
    return {
        name: {measure: np.array([run[measure] for run in found]) for measure in found[0]}
        for name, found in zip(methods, by_method)
    }


def rates_of(methods, counts, draws, seed=seed):
    found = all_runs(methods, counts, draws, seed)
    return {name: found[name]["recognition_rate"] for name in methods}


# %%
subsets = sorted({min(n, max(1, n_classes - 1)) for n in (4, 5, 6, 7)})
usual = f"r-plsa, N = {min(5, subsets[-1])}"
methods = {
    "bof": Normalizer("l1"),
    "bof-mi": vocat.InformationThresholds(),
    "plsa": vocat.PLSA(n_topics=25),
}
for n in subsets:
    methods[f"r-plsa, N = {n}"] = vocat.RandomizedPLSA(n_models=20, classes_per_model=n)

runs, rates = {}, {}
for size in sizes:
    runs[size] = all_runs(methods, counts[size], draws[size], seed)
    rates[size] = {name: runs[size][name]["recognition_rate"] for name in methods}

# %% [markdown]
# The score is the **average recognition rate**: the share of each class's test pictures that get
# the right label, averaged over classes. Each box holds the middle half of the runs.

# %%
for letter, size in zip("abc", sizes):
    ax = plots.boxes(
        rates[size],
        ylabel="recognition rate (%)",
        heading=f"{size} pictures a class",
        chance=1 / n_classes,
    )
    chapter.show(ax, f"fig3{letter}", f"Figure 3{letter}: {size} training pictures a class")

table = from_rows(
    {
        name: {f"{size} a class": mean_interval(rates[size][name]) for size in sizes}
        for name in methods
    },
    "method",
)
chapter.table(
    table,
    f"Average recognition rate (%) over {n_runs} runs, with 95% intervals",
    "rates",
    headline=True,
)
for name, found in runs[large].items():
    means = {key: found[key].mean() for key in ("mean_ap", "median_ap", "recognition_rate")}
    row = {"feature_set": "opponent1500", "model": name, "seed": seed, "ap_rule": "11-point"}
    chapter.summarise([row | means])
lead_over = {
    rival: difference_interval(rates[large][usual] - rates[large][rival])
    for rival in ("plsa", "bof")
}
chapter.conclude(
    f"We compared three ways to describe {n_classes} kinds of scene, in {n_runs} runs with {large} "
    "training pictures of each. An ensemble of topic models names "
    f"{rates[large][usual].mean():.1%} of the test pictures rightly. "
    f"{lead_in_words('It', 'a single topic model', lead_over['plsa'])} "
    f"{lead_in_words('It', 'a plain bag of words', lead_over['bof'])}"
)
if published.is_the_papers_data(data):
    chapter.say(
        f"The paper reports {published.RANDOMIZED_PLSA}% for r-pLSA at 150 pictures a class.",
        finding=True,
    )

# %%
ax = plots.confusion_heatmap(runs[large][usual]["confusion"].sum(axis=0), data.classes)
chapter.show(ax, "confusion", f"What r-pLSA confuses, with {large} training pictures a class")

# %% [markdown]
# Look back at the pictures of the two classes that are most confused. Would you always tell them
# apart?
#
# ## How many models?
#
# Each added model costs as much as the last. Guess where the curve flattens.


# %%
def ensemble(**changes):
    return clone(methods[usual]).set_params(random_state=seed, **changes)


ensembles = {m: ensemble(n_models=m) for m in (1, 2, 5, 10, 20, 40)}
by_size = rates_of(ensembles, counts[large], draws[large])
lines = {"r-plsa": by_size, "plsa": dict.fromkeys(by_size, rates[large]["plsa"].mean())}
ax = plots.sweep(lines, xlabel="models, M", ylabel="recognition rate (%)", log=True)
chapter.show(
    plots.note_chance(ax, 1 / n_classes),
    "fig3d",
    "Figure 3d: the size of the ensemble; the band spans the runs",
)

# %% [markdown]
# ## The paper's three hypotheses
#
# Within a run all methods see the same pictures, so we subtract run by run and put a 95% interval
# round the mean difference. The runs share one pool of pictures, so the intervals speak for this
# data set only. The paper's first two hypotheses are that the ensemble wins, and that it gains from
# more models until it levels out. For that last part, the difference is one point minus the gain.


# %%
def gain(size, rival):
    return rates[size][usual] - rates[size][rival]


claims = {}
for rival in ("plsa", "bof-mi", "bof"):
    for size in sizes:
        claims[f"1. r-pLSA beats {title(rival)}, with {size} a class"] = gain(size, rival)
growth = gain(large, "plsa") - gain(small, "plsa")
claims[f"1. Its lead over pLSA is larger with {large} a class than with {small}"] = growth
claims["2. Twenty models beat one"] = by_size[20] - by_size[1]
claims["2. It levels out: twenty more add under a point"] = 0.01 - (by_size[40] - by_size[20])

found = {claim: difference_interval(differences) for claim, differences in claims.items()}
chapter.table(claims_table(found), "The paper's first two hypotheses (points)", "hypotheses")

# %% [markdown]
# The third is that the best $N$ depends on the size of the training set. That is true only if the
# winner changes: a large $N$ must be ahead at one size, and behind at another.


# %%
def best_n_in_words(leads):
    """`leads` has the largest N's lead over the smallest, at each training size."""
    verdicts = {lead.verdict for lead in leads}
    if {HOLDS, FAILS} <= verdicts:
        return "The third hypothesis holds: the better N changes with the training size."
    if verdicts in ({HOLDS}, {FAILS}):
        return "The third hypothesis does not hold: the same N is better at every training size."
    return "The third hypothesis is too close to call: the runs show no change of winner."


if len(subsets) > 1:
    widest, narrowest = f"r-plsa, N = {subsets[-1]}", f"r-plsa, N = {subsets[0]}"
    leads = {}
    for size in sizes:
        claim = f"N = {subsets[-1]} beats N = {subsets[0]}, with {size} a class"
        leads[claim] = difference_interval(rates[size][widest] - rates[size][narrowest])
    chapter.table(claims_table(leads), "The paper's third hypothesis (points)", "best_n")
    chapter.say(best_n_in_words(leads.values()), finding=True)

# %% [markdown]
# ## Is it really less overfitting?
#
# The paper explains its gain by less overfitting, but does not measure that. We can. *Perplexity*
# says among how many words a model is, in effect, guessing. A model that overfits has a lower
# perplexity on its training pictures than on new ones. We use the smallest training set, where the
# danger is greatest.


# %%
def perplexities(model, counts, classes, draw):
    """On the training pictures, and on some unseen ones."""
    unseen = np.random.default_rng(0).permutation(draw.test)[: max(200, len(draw.train))]
    model.fit(counts[draw.train], classes[draw.train])
    return model.perplexity(counts[draw.train]), model.perplexity(counts[unseen])


steps, quality = (5, 10, 20, 50, 150), {}
for name, model in {"plsa": vocat.PLSA, "r-plsa": ensemble}.items():
    calls = [
        (model(n_iter=n), counts[small][run], pool.target, draws[small][run])
        for run in range(n_runs)
        for n in steps
    ]
    quality[name] = np.reshape(cached_map(perplexities, calls), (n_runs, len(steps), 2))

axes = panels(1, 2, sharey=True)
for ax, (name, values) in zip(axes, quality.items()):
    lines = {
        "training": dict(zip(steps, values[..., 0].T)),
        "held out": dict(zip(steps, values[..., 1].T)),
    }
    ax.set_title(title(name))
    plots.sweep(lines, xlabel="EM steps", ylabel="perplexity", percent=False, log=True, ax=ax)
chapter.show(axes, "overfitting", f"Training against held-out fit, at {small} pictures a class")

# %% [markdown]
# Some of each gap belongs to the forest, which was grown on the same training pictures. Both models
# share that part.
#
# The paper also says that its forest beat k-means in every experiment. We give k-means the same
# descriptors and the same number of words.

# %%
some = draws[large][:few]
by_kmeans = count_words(some, seed, codebook="kmeans")

gaps = {
    name: values[:, steps.index(50), 1] / values[:, steps.index(50), 0]
    for name, values in quality.items()
}
claims = {
    "r-pLSA overfits less (held-out over training perplexity, %)": gaps["plsa"] - gaps["r-plsa"]
}
two_methods = {name: methods[name] for name in ("bof", usual)}
for name, with_kmeans in rates_of(two_methods, by_kmeans, some).items():
    claims[f"The forest beats k-means, for {title(name)}"] = rates[large][name][:few] - with_kmeans

found = {claim: difference_interval(differences) for claim, differences in claims.items()}
chapter.table(claims_table(found), f"Two more claims; k-means had {few} runs", "claims")

# %% [markdown]
# ## The paper's future work
#
# **LDA in place of pLSA** adds priors, which is the other cure for overfitting.
#
# A **spatial pyramid** restores some of the layout that a bag forgets: sky is above, road below. We
# count words in the whole picture, in its quarters and in four horizontal bands, and fold each
# region in as if it were a picture. A small region is often filled by one texture, whose words then
# come in a burst, so the topics get the square roots of the counts.


# %%
PYRAMID = (1, 1), (2, 2), (4, 1)
weights = pyramid_of(PYRAMID).shares  # One for each region. The first is the whole picture.


class TopicsByRegion(TransformerMixin, BaseEstimator):
    """Topics from whole pictures, and then the shares of those topics in each region."""

    def __init__(self, topics):
        self.topics = topics

    def fit(self, counts, classes):
        whole_picture = np.hsplit(counts, len(weights))[0]
        self.topics_ = clone(self.topics).fit(np.sqrt(whole_picture, dtype="float32"), classes)
        return self

    def transform(self, counts):
        regions = np.hsplit(np.sqrt(counts, dtype="float32"), len(weights))
        return np.hstack([w * self.topics_.transform(own) for w, own in zip(weights, regions)])


regional = {"topics": TopicsByRegion(ensemble()), "words": methods["bof"]}
of_topics, of_words = [], []
for first in range(0, n_runs, few):  # A few at a time, because the counts are nine times as wide.
    batch = draws[large][first : first + few]
    by_region = count_words(batch, seed + first, pyramid=PYRAMID)
    found = rates_of(regional, by_region, batch, seed + first)
    of_topics.extend(found["topics"])
    of_words.extend(found["words"])

# %%
extensions = rates_of({"r-pLSA with LDA": ensemble(base="lda")}, counts[large], some) | {
    "r-pLSA with a pyramid": of_topics,
    "BoF with a pyramid": of_words,
}
rows = {
    name: {
        "runs": len(values),
        "recognition rate": mean_interval(values),
        "lead over plain r-pLSA": difference_interval(values - rates[large][usual][: len(values)]),
    }
    for name, values in extensions.items()
}
chapter.table(
    from_rows(rows, "method"), f"Extensions at {large} pictures a class (%)", "extensions"
)
if published.is_the_papers_data(data):
    chapter.say(
        f"The paper cites {published.BOSCH:.1%} for Bosch et al., who also use spatial layout.",
        finding=True,
    )

# %% [markdown]
# **Accuracy against cost.** The paper's equation 5 predicts the time that an ensemble takes. Each
# model is fitted on its own share of the pictures, and then folds in the others.


# %%
def costs(ensemble, counts, classes):
    """Seconds on one thread: as measured, by equation 5, and for as many single fits."""
    single = vocat.PLSA(n_topics=ensemble.n_topics, n_jobs=1)
    one_fit = seconds(lambda: single.fit(counts))
    folding_in = seconds(lambda: single.transform(counts))
    measured = seconds(lambda: ensemble.fit_transform(counts, classes), repeats=1)
    shares = np.array([np.isin(classes, own).mean() for own in ensemble.model_classes_])
    return {
        "measured": measured,
        "equation 5": (shares * one_fit + (1 - shares) * folding_in).sum(),
        "M single fits": ensemble.n_models * one_fit,
    }


timed = {
    m: cached(costs, ensemble(n_models=m, n_jobs=1), train_counts, train_classes) for m in by_size
}
times = {kind: {m: timed[m][kind] for m in timed} for kind in timed[1]}

axes = panels(1, 2)
plots.sweep(times, xlabel="models, M", ylabel="seconds on one thread", percent=False, ax=axes[0])
bought = {"r-plsa": {times["measured"][m]: by_size[m] for m in by_size}}
plots.sweep(bought, xlabel="seconds on one thread", ylabel="recognition rate (%)", ax=axes[1])
chapter.show(plots.note_chance(axes[1], 1 / n_classes), "cost", "Cost, and what it buys")
chapter.say(
    f"Twenty models take {times['measured'][20]:.2f} s. Equation "
    f"5 gives {times['equation 5'][20]:.2f} s, "
    f"and twenty single fits would take {times['M single fits'][20]:.2f} s.",
    finding=True,
)

# %% [markdown]
# **More classes.** PASCAL VOC has twenty, and several in one picture. A model then takes the
# pictures that have any of its $N$ classes, and the score is mean AP. Set `more_classes` at the top
# to run this.


# %%
def with_several_labels(method, words, labels, val_labels):
    train = method.fit_transform(words.train, labels)
    val, test = method.transform(words.val), method.transform(words.test)
    return tuned_svm(
        train, labels, val, lambda scores: vocat.mean_average_precision(val_labels, scores), test
    )


if more_classes:
    other = open_dataset(more_classes, official_classes=True, seed=seed)
    given = counts_of(other, "dSIFT500", seed), other.train.indicator, other.val.indicator
    bootstrap = Bootstrap.of(other.test.indicator, other.test.groups)
    maps = {
        name: bootstrap.mean_ap(cached(with_several_labels, seeded(methods[name], seed), *given))
        for name in ("plsa", usual, "bof")
    }
    rows = {
        name: {"mean AP": interval(m, UNIT), "lead over pLSA": interval(m - maps["plsa"])}
        for name, m in maps.items()
    }
    del rows["plsa"]["lead over pLSA"]
    chance = 100 * np.nanmean(chance_aps(other.test.indicator))
    Chapter(other, out, prefix="scenes").table(
        from_rows(rows, "method"),
        f"More classes, on dSIFT500; chance is {chance:.1f}",
        "more_classes",
    )

# %% [markdown]
# ## Recap
#
# - pLSA squeezes a histogram into a few topic shares. An ensemble tries to get back what one model
#   loses.
# - Any step that uses labels belongs inside the run, and tuning needs pictures that it has not
#   seen.
# - A method has to beat a baseline that was tuned as carefully as itself.
#
# Next, [chapter 7](07_open_questions.ipynb) lets labels shape the topics.

# %% [markdown]
# ## Exercises
#
# Write each function, and run `check` to try it on small cases.
#
# **1.** Write one EM step of folding in. Share each word's count among the topics in proportion to
# `theta[k] * phi[k, word]`, and return the topics' new shares.


# %% tags=["exercise"]
def fold_in_step(counts, theta, phi):
    ### BEGIN SOLUTION
    received = theta * (phi @ (counts / (theta @ phi)))
    return received / received.sum()
    ### END SOLUTION


# %% tags=["check"]
check(fold_in_step)
### BEGIN HIDDEN TESTS
check(
    fold_in_step,
    (([1, 1, 2], [0.5, 0.5], [[0.5, 0, 0.5], [0, 1, 0]]), [0.75, 0.25]),
    must_pass=True,
)
### END HIDDEN TESTS

# %% [markdown]
# **2.** Find the average recognition rate from a confusion matrix whose rows are the true classes.
# When does it differ from plain accuracy?


# %% tags=["exercise"]
def average_rate(matrix):
    ### BEGIN SOLUTION
    return (matrix.diagonal() / matrix.sum(axis=1)).mean()
    ### END SOLUTION


# %% tags=["check"]
check(average_rate)
### BEGIN HIDDEN TESTS
check(average_rate, (([[3, 1], [0, 40]],), 0.875), must_pass=True)
### END HIDDEN TESTS

# %% [markdown]
# **3.** Each of `m` models takes `n` of the classes at random. What is the chance that two given
# classes never meet in one model? (`math.comb` helps.) How large must `m` be for 20 classes?


# %% tags=["exercise"]
def chance_never_together(classes, n, m):
    ### BEGIN SOLUTION
    return (1 - math.comb(classes - 2, n - 2) / math.comb(classes, n)) ** m
    ### END SOLUTION


# %% tags=["check"]
check(chance_never_together)
### BEGIN HIDDEN TESTS
check(chance_never_together, ((5, 2, 3), 0.729), must_pass=True)
### END HIDDEN TESTS

# %% [markdown]
# **4. An experiment.** Do more topics always describe pictures better? Fit a `PLSA` on the first
# set of counts, and return its `perplexity` on each set. We try it with the smallest training set.
# Sketch both curves against the number of topics before you run it.


# %% tags=["exercise"]
def seen_and_unseen(n_topics, seen, unseen):
    ### BEGIN SOLUTION
    plsa = vocat.PLSA(n_topics=n_topics).fit(seen)
    return round(plsa.perplexity(seen), 1), round(plsa.perplexity(unseen), 1)
    ### END SOLUTION


words, rows = counts[small][0], draws[small][0]
for n_topics in (2, 8, 32, 128):
    print(n_topics, "topics:", seen_and_unseen(n_topics, words[rows.train], words[rows.test[:200]]))

# %% tags=["check"]
### BEGIN HIDDEN TESTS
on_bars, on_noise = seen_and_unseen(10, bars.draw_bars()[0], np.ones((20, 25)))
assert 20 < on_bars < 30 and on_noise > 2 * on_bars
### END HIDDEN TESTS

# %% [markdown] tags=["explanation"]
# On the training pictures, perplexity falls until there is a topic for each picture, and pLSA can
# simply remember them all. On new pictures the gain is smaller, and it can turn into a loss. The
# gap between the two curves is the overfitting.
