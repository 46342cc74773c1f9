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
# **If one topic model overfits, do twenty do better?**
#
# This chapter reruns Erik Rodner and Joachim Denzler's *Randomized Probabilistic Latent Semantic
# Analysis for Scene Recognition* (2009). Each picture now has one label, such as coast or forest.
# Topics no longer predict it; they are features for an SVM. You will learn:
#
# - how a forest of random trees makes a vocabulary;
# - how pLSA is fitted by EM, and what folding in means;
# - how to judge a paper's claims with repeated, paired runs.
#
# The paper's pictures are `dataset = "scenes8"`. With `"demo"` we use drawn scenes.

# %% tags=["parameters"]
dataset = "demo"
n_runs = None  # None gives the paper's 10, or 3 on the drawn scenes.
max_images = 6000  # Every run counts the words of them all. Past this, large classes are thinned.
more_classes = ""  # A second data set for the last experiment, such as "voc2008".
seed = 0

# %%
import math

import numpy as np

import vocat
from vocat import cached
from vocat.evaluation.intervals import Bootstrap, chance_aps, interval, mean_interval
from vocat.features.descriptors.colour import channels
from vocat.lessons import published
from vocat.lessons.chapter import Chapter
from vocat.lessons.exercises import check
from vocat.lessons.parameters import check_parameters
from vocat.study import scenes, stages
from vocat.study.tables import from_rows
from vocat.views import pictures, plots
from vocat.views.theme import panels, title

check_parameters(globals())
data = scenes.open_scenes(dataset, seed, max_images)
chapter = Chapter(data, prefix="scenes")
pool, n_classes = data.everything, len(data.classes)
n_runs = n_runs or (3 if data.synthetic else 10)
few = min(n_runs, 2 if data.synthetic else 3)  # Runs for the experiments beyond the paper's own.

# %%
examples = [vocat.read_image(pool.paths[row], 300) for row in pool.labels.argmax(axis=0)[:8]]
chapter.show(pictures.gallery(examples, data.classes))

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
    )
)

# %% [markdown]
# k-means spends its words wherever descriptors are dense, useful or not. A **randomized clustering
# forest** (Moosmann, Triggs and Jurie, 2006) uses the labels. Each node of a tree tries a few
# random questions, like "is value 212 above 0.08?", and keeps the one that best separates the
# classes. Each leaf is a word. Five trees of 300 leaves give 1,500 words, and five words for every
# descriptor.
#
# Because the forest sees labels, it must never see a test picture. So every run draws its own
# training pictures, and grows its own forest on them alone.

# %%
sizes = scenes.training_sizes(pool)
draws = {size: [scenes.draw(pool, size, run, seed) for run in range(n_runs)] for size in sizes}

bag = vocat.BagOfWords.named("opponent1500", random_state=seed)
counts = {size: scenes.counts_for(pool, draws[size], bag) for size in sizes}

small, large = sizes[0], sizes[-1]
one = draws[large][0]
chapter.say(
    f"{n_runs} runs at each of {', '.join(map(str, sizes))} "
    f"training pictures a class. At {large}, a run "
    f"trains on {len(one.train):,}, tunes its SVM on "
    f"{len(one.tune):,} and tests on {len(one.test):,}."
)

# %% [markdown]
# ## pLSA
#
# Probabilistic latent semantic analysis is chapter 4's LDA without the priors:
#
# $$p(\mathrm{word} \mid \mathrm{picture}) = \sum_k \theta_{\mathrm{picture}, k} \, \phi_{k,
# \mathrm{word}}$$
#
# **EM** fits it by repeating two steps. First, share each word's count among the topics in
# proportion to $\theta \phi$. Then set $\theta$ and $\phi$ to the shares that they received. For a
# new picture we run the same steps with $\phi$ frozen, which is called **folding in**.
#
# So 1,500 counts become 25 topic shares. Do the classes use different topics?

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
    )
)

# %% [markdown]
# ## The ensemble
#
# pLSA has a $\theta$ to fit for every training picture, and nothing to hold it back. The paper's
# remedy is to fit $M$ models, each on the pictures of only $N$ random classes, and to lay their
# topic shares side by side. A model of few classes can afford topics that tell just those apart.
#
# We compare it with a single pLSA, and with the plain **bag of features** (BoF). The paper also
# cuts each BoF value to 0 or 1, at the threshold that carries the most mutual information (MI)
# about the class. Every method gets the same 12 SVM settings to choose from, on pictures that its
# forest and topics never saw.

# %%
subsets = sorted({min(n, max(1, n_classes - 1)) for n in (4, 5, 6, 7)})
usual = f"r-plsa, N = {min(5, subsets[-1])}"
methods = {
    "bof": None,
    "bof-mi": vocat.InformationThresholds(),
    "plsa": vocat.PLSA(n_topics=25, random_state=seed),
    **{
        f"r-plsa, N = {n}": vocat.RandomizedPLSA(
            n_models=20, classes_per_model=n, random_state=seed
        )
        for n in subsets
    },
}
runs = {
    size: {
        name: scenes.run_method(method, counts[size], pool, draws[size])
        for name, method in methods.items()
    }
    for size in sizes
}
rates = {size: {name: run["rate"] for name, run in runs[size].items()} for size in sizes}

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
chapter.summarise(scenes.summary_rows("opponent1500", runs[large]))
if scenes.is_the_papers(data):
    chapter.say(
        f"The paper reports {published.RANDOMIZED_PLSA}% for r-pLSA at 150 pictures a class.",
        finding=True,
    )

# %%
ax = plots.confusion_heatmap(runs[large][usual]["confusion"].sum(axis=0), data.classes)
chapter.show(ax, "confusion", f"Confusion matrix of {usual} at {large} pictures a class")

# %% [markdown]
# Look back at the pictures of the two classes that are most confused. Would you always tell them
# apart?
#
# ## How many models?
#
# Each added model costs as much as the last. Guess where the curve flattens.


# %%
def ensemble(**changes):
    return vocat.RandomizedPLSA(**methods[usual].get_params() | changes)


by_size = {
    m: scenes.run_method(ensemble(n_models=m), counts[large], pool, draws[large])["rate"]
    for m in (1, 2, 5, 10, 20, 40)
}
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
# data set only.


# %%
def gain(size, rival):
    return rates[size][usual] - rates[size][rival]


def preference(size):
    return rates[size][f"r-plsa, N = {subsets[-1]}"] - rates[size][f"r-plsa, N = {subsets[0]}"]


claims = {
    f"1. r-pLSA beats {title(rival)}, at {size}": gain(size, rival)
    for rival in ("plsa", "bof-mi", "bof")
    for size in sizes
}
claims[f"1. Its lead over pLSA is larger at {large} than at {small}"] = gain(large, "plsa") - gain(
    small, "plsa"
)
claims["2. Twenty models beat one"] = by_size[20] - by_size[1]
claims["2. It levels out: twenty more add under a point"] = 0.01 - (by_size[40] - by_size[20])
depends = {"3. The best N depends on the training size": preference(large) - preference(small)}
chapter.table(
    scenes.verdicts(claims, either_way=depends), "The paper's hypotheses (points)", "hypotheses"
)

# %% [markdown]
# ## Is it really less overfitting?
#
# The paper explains its gain by less overfitting, but does not measure that. We can. *Perplexity*
# says among how many words a model is, in effect, guessing. A model overfits as far as it is less
# perplexed by its training pictures than by new ones. We use the smallest training set, where the
# danger is greatest.

# %%
steps, quality = (5, 10, 20, 50, 150), {}
for name, model in {"plsa": vocat.PLSA, "r-plsa": ensemble}.items():
    models = [model(n_iter=n) for n in steps]
    quality[name] = np.array(
        [
            cached(scenes.fit_quality, models, counts[small][run], pool.target, draws[small][run])
            for run in range(n_runs)
        ]
    )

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
# Some of each gap belongs to the forest, which was grown on the same training pictures. Both
# models share that part.
#
# The paper also says that its forest beat k-means in every experiment. We give k-means the same
# descriptors and the same number of words.

# %%
some = draws[large][:few]
by_kmeans = scenes.counts_for(
    pool, some, vocat.BagOfWords.named("opponent1500", codebook="kmeans", random_state=seed)
)

gaps = {
    name: values[:, steps.index(50), 1] / values[:, steps.index(50), 0]
    for name, values in quality.items()
}
claims = {
    "r-pLSA overfits less (held-out over training perplexity, %)": gaps["plsa"] - gaps["r-plsa"]
}
for name in ("bof", usual):
    claims[f"The forest beats k-means, for {name}"] = (
        rates[large][name][:few] - scenes.run_method(methods[name], by_kmeans, pool, some)["rate"]
    )
chapter.table(scenes.verdicts(claims), f"Two more claims, over {n_runs} runs and {few}", "claims")

# %% [markdown]
# ## The paper's future work
#
# **LDA in place of pLSA** adds priors, which is the other cure for overfitting.
#
# A **spatial pyramid** restores some of the layout that a bag forgets: sky is above, road below.
# We count words in the whole picture, in its quarters and in four horizontal bands, and fold each
# region in as if it were a picture. A small region is often filled by one texture, whose words
# then come in a burst, so the topics get the square roots of the counts.


# %%
def with_pyramid(first):
    """A few runs at a time, because their counts are nine times as wide."""
    batch = draws[large][first : first + few]
    bag = vocat.BagOfWords.named("opponent1500", pyramid=scenes.PYRAMID, random_state=seed + first)
    by_region = scenes.counts_for(pool, batch, bag)
    rooted, model = np.sqrt(by_region, dtype=np.float32), ensemble(random_state=seed + first)
    topics = scenes.run_method(model, rooted, pool, batch, scenes.PYRAMID)
    return topics["rate"], scenes.run_method(None, by_region, pool, batch)["rate"]


of_topics, of_words = np.hstack([with_pyramid(first) for first in range(0, n_runs, few)])

# %%
extensions = {
    "r-pLSA with LDA": scenes.run_method(ensemble(base="lda"), counts[large], pool, some)["rate"],
    "r-pLSA with a pyramid": of_topics,
    "BoF with a pyramid": of_words,
}
rows = {
    name: {
        "runs": len(values),
        "recognition rate": mean_interval(values),
        "lead over plain r-pLSA": mean_interval(values - rates[large][usual][: len(values)]),
    }
    for name, values in extensions.items()
}
chapter.table(
    from_rows(rows, "method"), f"Extensions at {large} pictures a class (%)", "extensions"
)
if scenes.is_the_papers(data):
    chapter.say(
        f"The paper cites {published.BOSCH:.1%} for Bosch et al., who also use spatial layout.",
        finding=True,
    )

# %% [markdown]
# **Accuracy against cost.** By the paper's equation 5, each model costs a single fit on its own
# share of the pictures, plus folding in the others.

# %%
times = cached(scenes.costs, ensemble(), list(by_size), train_counts, train_classes)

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
# pictures that have any of its $N$ classes, and the score is mean AP. Set `more_classes` at the
# top to run this.

# %%
if more_classes:
    other = stages.open_dataset(more_classes, official_classes=True, seed=seed)
    words = stages.features(other, "dSIFT500", seed)
    bootstrap = Bootstrap.of(other.test.indicator, other.test.groups)
    splits = [words.train, words.val, words.test]
    maps = {
        name: bootstrap.mean_ap(
            cached(
                scenes.on_several_labels,
                methods[name],
                splits,
                other.train.indicator,
                other.val.indicator,
            )
        )
        for name in ("plsa", usual, "bof")
    }
    rows = {
        name: {"mean AP": interval(m), "lead over pLSA": interval(m - maps["plsa"])}
        for name, m in maps.items()
    }
    del rows["plsa"]["lead over pLSA"]
    chance = 100 * np.nanmean(chance_aps(other.test.indicator))
    Chapter(other, prefix="scenes").table(
        from_rows(rows, "method"),
        f"More classes, on dSIFT500; chance is {chance:.1f}",
        "more_classes",
    )

# %% [markdown]
# ## Recap
#
# - pLSA squeezes a histogram into a few topic shares. An ensemble tries to get back what one
#   model loses.
# - Any step that uses labels belongs inside the run, and tuning needs pictures that it has not
#   seen.
# - A method has to beat a baseline that was tuned as carefully as itself.
#
# Next, [chapter 7](07_open_questions.ipynb) lets labels shape the topics.

# %% [markdown]
# ## Exercises
#
# Write each function, and run its cell to check it.
#
# **1.** Write one EM step of folding in. Share each word's count among the topics in proportion to
# `theta[k] * phi[k, word]`, and return the topics' new shares.


# %% tags=["exercise"]
def fold_in_step(counts, theta, phi):
    return ...  # Your answer.


check(fold_in_step)


# %% jupyter={"source_hidden": true, "outputs_hidden": true} tags=["solution"]
# Solution 1
def fold_in_step(counts, theta, phi):
    received = theta * (phi @ (counts / (theta @ phi)))
    return received / received.sum()


check(fold_in_step, must_pass=True)

# %% [markdown]
# **2.** Find the average recognition rate from a confusion matrix whose rows are the true classes.
# When does it differ from plain accuracy?


# %% tags=["exercise"]
def average_rate(matrix):
    return ...  # Your answer.


check(average_rate)


# %% jupyter={"source_hidden": true, "outputs_hidden": true} tags=["solution"]
# Solution 2
def average_rate(matrix):
    return (matrix.diagonal() / matrix.sum(axis=1)).mean()


check(average_rate, must_pass=True)

# %% [markdown]
# **3.** Each of `m` models takes `n` of the classes at random. What is the chance that two given
# classes never meet in one model? (`math.comb` helps.) How large must `m` be for 20 classes?


# %% tags=["exercise"]
def chance_never_together(classes, n, m):
    return ...  # Your answer.


check(chance_never_together)


# %% jupyter={"source_hidden": true, "outputs_hidden": true} tags=["solution"]
# Solution 3
def chance_never_together(classes, n, m):
    return (1 - math.comb(classes - 2, n - 2) / math.comb(classes, n)) ** m


check(chance_never_together, must_pass=True)
