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
# # 3. Support vector machines
#
# **Where should the boundary between two classes go?**
#
# The SVM is the thesis's baseline, the model that its topic model has to beat. You will learn:
#
# - what a margin is, and what the cost $C$ trades it against;
# - how a kernel bends a straight boundary;
# - how many two-class machines give one probability for each class;
# - how to choose settings without touching the test split.
#
# This is the thesis's chapter 4. Scores here are *mean AP*, which is 100 when every class's
# pictures are ranked above all the others. Chapter 5 explains it.

# %%
import numpy as np
import pandas as pd
from sklearn.datasets import make_blobs, make_circles
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer
from sklearn.svm import SVC

import vocat
from vocat import cached
from vocat.evaluation.intervals import chance_aps
from vocat.lessons import published
from vocat.lessons.chapter import Chapter
from vocat.lessons.datasets import open_dataset
from vocat.lessons.exercises import check
from vocat.lessons.parameters import check_parameters, note_defaults
from vocat.lessons.verdicts import TIE
from vocat.models.svm.classifiers import grid_probabilities
from vocat.study.comparing import stratified
from vocat.study.features import counts_of
from vocat.views import diagrams, plots
from vocat.views.theme import panels

# %% tags=["parameters"]
dataset = "demo"
feature_set = "dSIFT500"
official_classes = False
seed = 0
seeds = []  # Such as [0, 1, 2], to repeat the final fit with other codebooks and seeds.
reading = {}  # Keywords for load_dataset, such as label_column.
out = ""  # A folder in which to save the tables and figures.
note_defaults(globals())

# %%
check_parameters(globals())
data = open_dataset(dataset, official_classes, seed, **reading)
counts = counts_of(data, feature_set, seed)  # What chapter 2 made.
chapter = Chapter(data, out, counts.name)
chance = np.nanmean(chance_aps(data.val.indicator))

# %% [markdown]
# ## The widest street
#
# Many lines separate two clouds of points. The SVM takes the one with the widest empty street
# round it, the **margin**, because new points that land a little off are then still on the right
# side. Only the ringed points, the **support vectors**, hold the street in place.
#
# Real classes overlap, so points may stand in the street, at a price $C$. A low price buys a wide
# street.

# %%
points, sides = make_blobs(60, centers=[(0, 0), (2.4, 2)], cluster_std=0.85, random_state=4)
axes = panels(1, 2)
for ax, cost in zip(axes, (0.05, 50)):
    diagrams.margin(
        SVC(kernel="linear", C=cost).fit(points, sides), points, sides, f"C = {cost}", ax=ax
    )
chapter.show(axes, toy=True)

# %% [markdown]
# With labels $y_i = \pm 1$ and the score $f(x) = w \cdot x + b$, the street is $2 / \Vert w \Vert$
# wide. So the SVM minimises
#
# $$\frac{1}{2} \Vert w \Vert^2 + C \sum_i \max(0, \, 1 - y_i f(x_i))$$
#
# ## Kernels
#
# The best $w$ is a weighted sum of the support vectors, so the score needs only dot products:
# $f(x) = \sum_i a_i \, (x_i \cdot x) + b$. Replace the dot product by another measure of
# similarity, a **kernel**, and the same method draws curves. The RBF kernel is
#
# $$k(x, x') = \exp(-\gamma \Vert x - x' \Vert^2)$$
#
# Each support vector now raises or lowers the score near itself, and $\gamma$ says how near.

# %%
points, sides = make_circles(90, noise=0.13, factor=0.45, random_state=1)
machines = {
    "linear": SVC(kernel="linear"),
    "RBF, gamma = 1": SVC(gamma=1, C=10),
    "RBF, gamma = 60": SVC(gamma=60, C=10),
}
axes = panels(1, 3)
for ax, (name, machine) in zip(axes, machines.items()):
    diagrams.margin(machine.fit(points, sides), points, sides, name, ax=ax)
chapter.show(axes, toy=True)

# %% [markdown]
# With too large a $\gamma$, every point is a support vector and resembles only itself. The machine
# has memorised its training set.
#
# ## From two classes to many
#
# `PairwiseSVM` does what the thesis did with libsvm:
#
# 1. Repeat each picture once for each of its labels, and train a machine for every *pair* of
#    classes.
# 2. Turn each machine's score into a probability $r_{ij}$ that class $i$ beats class $j$, with a
#    sigmoid fitted on pictures that the machine did not see (Platt scaling).
# 3. Find the class probabilities $p$ that agree best with all the pairs, by minimising
#
# $$\sum_i \sum_{j \neq i} (r_{ji} \, p_i - r_{ij} \, p_j)^2$$
#
# These probabilities sum to one, so a picture with two objects must share its probability between
# them.
#
# ## Linear or RBF?
#
# We try the thesis's grid of $C$ and $\gamma$, fitting on the training split and scoring on
# validation. The distances between pictures are the costly part, and one matrix of them serves the
# whole grid. Past 5,000 training pictures, the searches here use a stratified draw of that many.

# %%
rows = stratified(data.train.labels, 5000, data.train.groups, seed)
train, train_counts = data.train.take(rows), counts.train[rows]


def search(kernel, settings):
    """Validation mean AP after a fit with each of the settings."""
    svm = vocat.PairwiseSVM(kernel=kernel, random_state=seed)
    scores = cached(
        grid_probabilities, svm, settings, train_counts, train.target, counts.val, train.groups
    )
    return np.array([vocat.mean_average_precision(data.val.indicator, one) for one in scores])


pairs = [{"C": cost, "gamma": gamma} for cost in published.COSTS for gamma in published.GAMMAS]
rbf_maps = search("rbf", pairs).reshape(len(published.COSTS), -1)
linear_maps = search("linear", [{"C": cost} for cost in published.COSTS])

grid = pd.DataFrame(rbf_maps, published.COSTS, [f"{gamma:.3g}" for gamma in published.GAMMAS])
grid = grid.assign(linear=linear_maps).rename_axis(index="C", columns="gamma of the RBF kernel")
ax = plots.heatmap(grid, heading=f"validation mean AP (%); chance is {100 * chance:.1f}")
chapter.show(ax, "svm_grid", "Section 4.4: linear against RBF")


# %%
def kernels_in_words(rbf, linear):
    if abs(rbf - linear) < TIE:
        return "At their best settings, the RBF and linear kernels are within half a point."
    side = "ahead of" if rbf > linear else "behind"
    return f"At its best, RBF is {100 * abs(rbf - linear):.1f} points {side} the best linear SVM."


chapter.say(
    f"{kernels_in_words(rbf_maps.max(), linear_maps.max())} "
    f"With its worst settings, RBF scores {100 * rbf_maps.min():.1f}.",
    finding=True,
)
if data.official_voc:
    chapter.say(
        "The thesis reports a lead of 2 to 3 points, and a worst case of a third of the linear "
        "kernel's score.",
        finding=True,
    )

# %% [markdown]
# Compare the effect of a wrong $\gamma$ with that of a wrong $C$. With hundreds of features, most
# pairs of classes can be separated outright, and then raising the price changes nothing.
#
# The thesis then compares four combinations on each feature set (its Tables 4.1 and 4.2). This is
# a job for `vocat.compare`, which fits each model on each feature set and scores them all on the
# same pictures. We ask for the validation pictures, and keep the best combination.

# %%
combinations = published.table_4_1(n_words=counts.train.shape[1])
machines = {number: vocat.PairwiseSVM(**settings) for number, settings in combinations.items()}
maps = vocat.compare(data, counts, machines, seed, on="val", train_size=5000).mean_aps().iloc[0]
best = combinations[maps.idxmax()]

table = pd.DataFrame(combinations).T.assign(**{"validation mean AP": maps})
chapter.table(table.rename_axis("combination"), "Table 4.1", "table4-1", plain=["C", "gamma"])

# %% [markdown]
# ## Three variations
#
# - The thesis's $\gamma$ only suits features whose columns are each stretched to $[-1, 1]$. It
#   does not mention this step. What happens without it?
# - The **chi-squared** kernel uses the distance $\sum_w (x_w - x'_w)^2 / (x_w + x'_w)$, so a
#   difference in a rare word counts for more than the same difference in a common one.
# - **One-against-all** trains one machine for each class, against every other picture.

# %%
variants = {
    "svm": vocat.PairwiseSVM(**best),
    "one-against-all": vocat.OneAgainstAllSVM(**best),
    "svm-chi2": vocat.PairwiseSVM(kernel="chi2"),
    "columns not stretched": make_pipeline(
        Normalizer("l1"), vocat.PairwiseSVM(**best, scaling=None)
    ),
}
tried = vocat.compare(data, counts, variants, seed, on="val")
chapter.show(tried.plot(), "svm_variants", "Variants of the SVM, with 95% intervals")

# %% [markdown]
# The intervals are wide because the validation split is small. Any choice made on it is partly
# luck, which is one more reason to keep the test split apart.
#
# ## The final model
#
# To stay comparable with the thesis, we keep its RBF kernel. Only now do we look at the test
# split.

# %%
final = vocat.compare(data, counts.name, {"svm": vocat.PairwiseSVM(**best)}, seeds or seed)
chapter.record(final)
chapter.say(
    f"With C = {best['C']} and gamma = {best['gamma']:.3g}, test mean AP is "
    f"{final.mean_ap((counts.name, 'svm'))}, by the 11-point rule."
)

# %% [markdown]
# ## Recap
#
# - An SVM picks the boundary with the widest margin, and $C$ is the price of standing in it.
# - A kernel swaps the dot product for a similarity. Its $\gamma$ means nothing apart from the
#   scale of the features.
# - Pairwise machines, sigmoids and coupling give probabilities that sum to one.
#
# Next, [chapter 4](04_lda.ipynb) tries to explain the pictures instead of separating them.

# %% [markdown]
# ## Exercises
#
# Write each function, and run its cell to check it.
#
# **1.** Write the RBF kernel for two vectors.


# %% tags=["exercise"]
def rbf(x, y, gamma):
    return ...  # Your answer.


check(rbf)


# %% jupyter={"source_hidden": true, "outputs_hidden": true} tags=["solution"]
# Solution 1
def rbf(x, y, gamma):
    return np.exp(-gamma * ((x - y) ** 2).sum())


check(rbf, must_pass=True)

# %% [markdown]
# **2.** Write the chi-squared distance between two histograms. A word that neither has adds
# nothing.


# %% tags=["exercise"]
def chi2(x, y):
    return ...  # Your answer.


check(chi2)


# %% jupyter={"source_hidden": true, "outputs_hidden": true} tags=["solution"]
# Solution 2
def chi2(x, y):
    used = x + y > 0
    return ((x - y)[used] ** 2 / (x + y)[used]).sum()


check(chi2, must_pass=True)

# %% [markdown]
# **3.** Coupling is not the only way to combine pairs. Given `beats[i, j]`, the probability that
# class `i` beats class `j`, return the class that wins the most duels. What does this rule throw
# away?


# %% tags=["exercise"]
def max_wins(beats):
    return ...  # Your answer.


check(max_wins)


# %% jupyter={"source_hidden": true, "outputs_hidden": true} tags=["solution"]
# Solution 3
def max_wins(beats):
    return (beats > 0.5).sum(axis=1).argmax()


check(max_wins, must_pass=True)
