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
# The support vector machine (SVM) is the thesis's *baseline*: the standard model that its own has
# to beat. You will learn:
#
# - what a margin is, and what the cost $C$ trades it against;
# - how a kernel bends a straight boundary;
# - how an SVM is fitted, by writing a solver yourself;
# - how two-class machines combine to give a probability for each class;
# - how to choose settings without touching the test split.
#
# This is the thesis's chapter 4. Scores here are *mean average precision* (mean AP), which is 100
# when every class's pictures are ranked above all the others. Chapter 5 explains it.

# %%
import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import expit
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
from vocat.models.calibration import couple, fit_sigmoid
from vocat.models.svm.classifiers import grid_probabilities
from vocat.models.svm.smo import solve_dual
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
# Many lines separate two clouds of points. The SVM takes the one with the widest empty street round
# it, the **margin**, because new points that land a little off are then still on the right side.
# Only the ringed points, the **support vectors**, hold the street in place.
#
# Real classes overlap, so we let points stand in the street, and charge a **cost** $C$ for each
# step that they take into it. The lower the cost, the wider the street.

# %%
points, sides = make_blobs(60, centers=[(0, 0), (2.4, 2)], cluster_std=0.85, random_state=4)
axes = panels(1, 2)
for ax, cost in zip(axes, (0.05, 50)):
    diagrams.margin(
        SVC(kernel="linear", C=cost).fit(points, sides), points, sides, f"C = {cost}", ax=ax
    )
chapter.show(axes, title="The same points at a low and a high cost", toy=True)

# %% [markdown]
# With labels $y_i = \pm 1$ and the score $f(x) = w \cdot x + b$, the street is $2 / \Vert w \Vert$
# wide. So the SVM minimises
#
# $$\frac{1}{2} \Vert w \Vert^2 + C \sum_i \max(0, \, 1 - y_i f(x_i))$$
#
# The first term widens the street, and the second charges the points that are in it or beyond it.
#
# ## Kernels
#
# The best $w$ is a weighted sum of the support vectors, so the score needs only dot products:
# $f(x) = \sum_i a_i \, (x_i \cdot x) + b$. Replace the dot product by another measure of
# similarity, a **kernel**, and the same method draws curves. The usual one is the *radial basis
# function* (RBF) kernel:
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
chapter.show(axes, title="A ring needs a curved boundary, but not too curved", toy=True)

# %% [markdown]
# With too large a $\gamma$, nearly every point is a support vector and resembles only itself. The
# machine has memorised its training set. Try it yourself: can a low cost rescue a large $\gamma$?

# %%
vocat.SVMPlayground()

# %% [markdown]
# ## Fitting an SVM from scratch
#
# Since the score depends only on the weights $a_i$, we can solve for those directly. This form of
# the problem is called the **dual**. It asks us to maximise
#
# $$\sum_i a_i y_i - \frac{1}{2} \sum_i \sum_j a_i a_j \, k(x_i, x_j)$$
#
# under two rules: the weights add up to zero, and each $a_i$ lies between 0 and $C y_i$.
#
# Because of the first rule, no weight can move alone. But two can, if one goes up by as much as the
# other goes down. **Sequential minimal optimisation** (SMO) takes the weight that most wants to
# rise and the one that most wants to fall, and moves them as far as helps. It stops when no pair
# can gain.


# %%
def plain_smo(kernel, y, cost):
    a, low, high = np.zeros(len(y)), np.minimum(0, cost * y), np.maximum(0, cost * y)
    while True:
        slope = y - kernel @ a  # How fast the objective grows with each weight.
        i = np.where(a < high, slope, -np.inf).argmax()
        j = np.where(a > low, slope, np.inf).argmin()
        if slope[i] - slope[j] < 1e-3:
            return a, (slope[i] + slope[j]) / 2
        best = (slope[i] - slope[j]) / (kernel[i, i] + kernel[j, j] - 2 * kernel[i, j])
        step = min(best, high[i] - a[i], a[j] - low[j])
        a[i], a[j] = a[i] + step, a[j] - step


# %% [markdown]
# Let us check it on a noisier ring, against the package's solver. That one also fits five more
# machines, each without a fifth of the points. Each fifth is called a **fold**, and we will need
# them in a moment.

# %%
points, sides = make_circles(200, noise=0.22, factor=0.45, random_state=1)
y, everyone = 2.0 * sides - 1, np.arange(len(points))
kernel = np.exp(-((points[:, None] - points) ** 2).sum(axis=2))
a, b = plain_smo(kernel, y, cost=1)

folds = everyone % 5
*_, scores = solve_dual(kernel.astype("float32"), everyone, y, folds, 1.0)
gap = abs(kernel @ a + b - scores[-1]).max()
assert gap < 0.01
chapter.say(
    f"Our scores are within {gap:.4f} of the package's. Only {np.count_nonzero(a)} of the "
    f"{len(a)} weights are not zero: those points are the support vectors."
)

# %% [markdown]
# ## From scores to probabilities
#
# A score of 2 is surer than a score of 1, but how sure? **Platt scaling** passes the score through
# an S-shaped curve, the *sigmoid*,
#
# $$p(y = 1 \mid x) = \frac{1}{1 + e^{-(A f(x) + B)}}$$
#
# and picks the $A$ and $B$ that make the true labels likeliest. A machine is too sure of the points
# that it was fitted on, so each point's score comes from the machine that did not see its fold. The
# targets are kept a little away from 0 and 1, or the curve could become a cliff.


# %%
def plain_platt(scores, positive):
    n_yes, n_no = positive.sum(), (~positive).sum()
    targets = np.where(positive, (n_yes + 1) / (n_yes + 2), 1 / (n_no + 2))

    def surprise(line):
        odds = line[0] * scores + line[1]
        return (np.logaddexp(0, odds) - targets * odds).sum()

    return minimize(surprise, [0, 0]).x


held_out = scores[folds, everyone]
slope, offset = plain_platt(held_out, y > 0)
assert np.allclose([slope, offset], fit_sigmoid(held_out, y > 0), atol=0.01)

bands = np.array_split(np.argsort(held_out), 8)
lines = {
    "the sigmoid": {score: expit(slope * score + offset) for score in np.sort(held_out)},
    "really positive": {held_out[band].mean(): sides[band].mean() for band in bands},
}
ax = plots.sweep(lines, xlabel="held-out score", ylabel="chance of being positive (%)")
chapter.show(ax, title="Platt's sigmoid, and the truth in eight bands of scores", toy=True)

# %% [markdown]
# ## From two classes to many
#
# An SVM knows only two classes. So the thesis trains a machine for every *pair* of classes, and
# each gives a probability $r_{ij}$ that class $i$ beats class $j$. If the classes' own
# probabilities were $p$, we would expect $r_{ij} = p_i / (p_i + p_j)$. The machines never agree
# that exactly. **Pairwise coupling** finds the $p$ that comes closest, by minimising
#
# $$\sum_i \sum_{j \neq i} (r_{ji} \, p_i - r_{ij} \, p_j)^2$$


# %%
def plain_couple(beats):
    def disagreement(p):
        return ((beats.T * p[:, None] - beats * p) ** 2).sum()

    even = np.full(len(beats), 1 / len(beats))
    return minimize(disagreement, even, constraints={"type": "eq", "fun": lambda p: p.sum() - 1}).x


beats = np.array([[0, 0.9, 0.4], [0.1, 0, 0.7], [0.6, 0.3, 0]])
p = plain_couple(beats)
assert np.allclose(p, couple(beats[None, *np.triu_indices(3, 1)], 3), atol=0.01)
chapter.say(
    "Here the first class beats the second, the second the third, and the third the first. "
    f"Coupling gives them {p[0]:.0%}, {p[1]:.0%} and {p[2]:.0%}, as the package does."
)

# %% [markdown]
# `PairwiseSVM` is these three pieces together: SMO, sigmoids and coupling. A training picture with
# several labels is used once for each. The probabilities sum to one, so a picture with two objects
# must share its probability between them.
#
# ## Linear or RBF?
#
# We try the thesis's grid of $C$ and $\gamma$, fitting on the training split and scoring on
# validation. The distances between pictures are the costly part, and one matrix of them serves the
# whole grid. Past 5,000 training pictures, the searches here use a random sample of that many, with
# every class in proportion.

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
# pairs of classes can be separated outright, and then raising the cost changes nothing. A very
# large $\gamma$ gives every new picture the same score. That can come out below chance, because
# random scores are sometimes lucky.
#
# The thesis then compares four combinations on each feature set (its Tables 4.1 and 4.2). This is a
# job for `vocat.compare`, which fits each model on each feature set and scores them all on the same
# pictures. We ask for the validation pictures, and keep the best combination. The first sets
# $\gamma$ to one over the number of words, so with 500 words it is the same as the third.

# %%
combinations = published.table_4_1(n_words=counts.train.shape[1])
machines = {number: vocat.PairwiseSVM(**settings) for number, settings in combinations.items()}
maps = vocat.compare(data, counts, machines, seed, on="val", train_size=5000).mean_aps().iloc[0]
best = combinations[maps.idxmax()]

table = pd.DataFrame(combinations).T.assign(**{"validation mean AP": maps})
chapter.table(
    table.rename_axis("combination"),
    "Table 4.1: the four combinations",
    "table4-1",
    plain=["C", "gamma"],
)

# %% [markdown]
# ## Three variations
#
# - The thesis's $\gamma$ only suits features whose columns are each stretched to $[-1, 1]$. It does
#   not mention this step. What happens without it?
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
# To stay comparable with the thesis, we keep its RBF kernel. Only now do we look at the test split.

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
# - An SVM picks the boundary with the widest margin, and $C$ is the cost of standing in it.
# - A kernel swaps the dot product for a similarity. Its $\gamma$ means nothing apart from the scale
#   of the features.
# - Pairwise machines, sigmoids and coupling give probabilities that sum to one.
#
# Next, [chapter 4](04_lda.ipynb) tries to explain the pictures instead of separating them.

# %% [markdown]
# ## Exercises
#
# Write each function, and run `check` to try it on small cases.
#
# **1.** Write the RBF kernel for two vectors.


# %% tags=["exercise"]
def rbf(x, y, gamma):
    ### BEGIN SOLUTION
    return np.exp(-gamma * ((x - y) ** 2).sum())
    ### END SOLUTION


# %% tags=["check"]
check(rbf)
### BEGIN HIDDEN TESTS
check(rbf, (([1, 0, 2], [0, 0, 0], 0.4), 0.13534), must_pass=True)
### END HIDDEN TESTS

# %% [markdown]
# **2.** Write the chi-squared distance between two histograms. A word that neither has adds
# nothing.


# %% tags=["exercise"]
def chi2(x, y):
    ### BEGIN SOLUTION
    used = x + y > 0
    return ((x - y)[used] ** 2 / (x + y)[used]).sum()
    ### END SOLUTION


# %% tags=["check"]
check(chi2)
### BEGIN HIDDEN TESTS
check(chi2, (([0.1, 0, 0.9], [0.4, 0, 0.6]), 0.24), must_pass=True)
### END HIDDEN TESTS

# %% [markdown]
# **3.** Coupling is not the only way to combine pairs. Given `beats[i, j]`, the probability that
# class `i` beats class `j`, return the class that wins the most duels. What does this rule throw
# away?


# %% tags=["exercise"]
def max_wins(beats):
    ### BEGIN SOLUTION
    return (beats > 0.5).sum(axis=1).argmax()
    ### END SOLUTION


# %% tags=["check"]
check(max_wins)
### BEGIN HIDDEN TESTS
check(max_wins, (([[0, 0.49, 1], [0.51, 0, 0.51], [0, 0.49, 0]],), 1), must_pass=True)
### END HIDDEN TESTS

# %% [markdown]
# **4. An experiment.** Can an SVM learn nonsense? Fit a `PairwiseSVM` with a cost of 100, and
# return its `score` on the pictures that it was fitted on and on the validation pictures. We run it
# with the true labels, and with the labels shuffled among the pictures. Predict all four numbers
# first.


# %% tags=["exercise"]
def train_and_val_scores(X, y, X_val, y_val):
    ### BEGIN SOLUTION
    svm = vocat.PairwiseSVM(C=100).fit(X, y)
    return round(svm.score(X, y), 3), round(svm.score(X_val, y_val), 3)
    ### END SOLUTION


shuffled = np.random.default_rng(0).permutation(train.indicator)
for name, labels in {"true": train.indicator, "shuffled": shuffled}.items():
    print(name, train_and_val_scores(train_counts, labels, counts.val, data.val.indicator))

# %% tags=["check"]
### BEGIN HIDDEN TESTS
plain_counts, plain_labels = 1 + 9 * np.eye(2).repeat(20, axis=0), np.arange(40) // 20
assert tuple(train_and_val_scores(plain_counts, plain_labels, plain_counts, 1 - plain_labels)) == (
    1,
    0,
)
### END HIDDEN TESTS

# %% [markdown] tags=["explanation"]
# With shuffled labels the validation score falls to chance, since there is nothing to learn. Yet
# the training score stays well above chance: with hundreds of features, almost any labelling can be
# separated. So a training score says nothing about a model. The sigmoids are not fooled, because
# they were fitted on held-out scores, and they flatten the machines that learned nothing.
