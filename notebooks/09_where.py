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
# # 9. Where is it?
#
# **Can labels on whole pictures teach a model where the objects are?**
#
# The thesis hoped that topics would turn out to be objects: that a model told only "dog, sofa"
# would find which words were the dog. We now have better words, and can put that hope to a test.
# You will learn:
#
# - what an attention head computes, by building one;
# - how a topic model, or a linear one, gives each patch a label;
# - how to score a map of evidence, and what a guess would score.
#
# True boxes are used for scoring only. No model sees one. This chapter needs DINOv2's weights,
# which are downloaded on first use (88 MB).

# %%
from dataclasses import replace

import numpy as np
from scipy.special import softmax
from sklearn.linear_model import RidgeCV

import vocat
from vocat import cached
from vocat.data.images import image_size
from vocat.evaluation.intervals import interval
from vocat.evaluation.places import box_of, hit_rates, judge
from vocat.features.codebooks.kmeans import fit_centres
from vocat.features.codebooks.nearest import nearest_words
from vocat.features.descriptors import dinov2
from vocat.lessons.chapter import Chapter
from vocat.lessons.datasets import open_dataset
from vocat.lessons.exercises import check
from vocat.lessons.parameters import check_parameters, note_defaults
from vocat.lessons.verdicts import lead_in_words
from vocat.models.linear.naming import smoothed
from vocat.study.tables import UNIT, from_rows
from vocat.views import pictures, plots

# %% tags=["parameters"]
dataset = "demo"
official_classes = True
patches = 0  # For each picture. 0 lets its size decide, and fewer are quicker.
n_words = 1000
max_images = 2500  # To train on, and again to score. Their tokens are kept in memory.
seed = 0
reading = {}  # Keywords for load_dataset, such as label_column.
out = ""  # A folder in which to save the tables and figures.
note_defaults(globals())

# %%
check_parameters(globals())
network = dinov2.network()  # Without the weights, this stops and says how to get them.
rng = np.random.default_rng(seed)


def thinned(split):
    return split.take(np.sort(rng.permutation(len(split))[:max_images]))


data = open_dataset(dataset, official_classes, seed, **reading)
data.require_photographs("Maps of evidence")
train, test = thinned(data.train), thinned(data.val + data.test)
data = replace(data, train=train, val=data.val.take([]), test=test)
chapter = Chapter(data, out, prefix="where")

# %% [markdown]
# ## One attention head
#
# A SIFT descriptor knows only its own few pixels. A transformer's patch can ask the others. The
# network cuts the picture into squares of 14 pixels and turns each into a **token** of 384 values.
# One extra token, the first, stands for the whole picture. Twelve layers then revise the tokens.
# Let us run eleven of them, and open the last.

# %%
photo = vocat.read_image(train.paths[train.labels.sum(axis=1).argmax()], 500)
pixels = dinov2.network_input(photo)

tokens = network.embed(pixels)
for layer in network.layers[:11]:
    tokens = layer(tokens)
chapter.say(f"This picture has become {len(tokens)} tokens of {tokens.shape[1]} values.")

# %% [markdown]
# From each token, a head makes a **query** $q$ (what am I looking for?) and a **key** $k$ (what
# have I got?), of 64 values each. Token $i$ shares its attention among all tokens $j$, by how well
# their keys match its query:
#
# $$a_{ij} = \frac{\exp(q_i \cdot k_j / \sqrt{64})}{\sum_l \exp(q_i \cdot k_l / \sqrt{64})}$$
#
# This formula, which turns any scores into shares that sum to one, is called the **softmax**. The
# token then adds to itself a mixture of what those tokens hold, weighted by $a_{ij}$. The layer has
# six heads, and each owns 64 rows of the weights.

# %%
last = network.layers[11]
normal = network.normalise(tokens, "encoder.layer.11.norm1")


def attention_head(head):
    own = slice(64 * head, 64 * (head + 1))
    queries = normal @ last.weights["query_weight"][own].T + last.weights["query_bias"][own]
    keys = normal @ last.weights["key_weight"][own].T + last.weights["key_bias"][own]
    return softmax(queries @ keys.T / np.sqrt(64), axis=1)


ours, theirs = np.array([attention_head(head) for head in range(6)]), last.attention(tokens)
np.testing.assert_allclose(ours, theirs, atol=1e-4)
chapter.say(f"Our heads differ from the network's by at most {abs(ours - theirs).max():.0e}.")

# %% [markdown]
# Row 0 is where the whole picture's token looks. The network was never given a label or a box, so
# see how much of its attention falls on objects. It cannot tell us *which* object, though: these
# maps are the same whatever we ask about.

# %%
grid_shape = np.array(pixels.shape[:2]) // 14
looks = [pictures.lit(photo, head[0, 1:].reshape(grid_shape)) for head in ours[:3]]
chapter.show(
    pictures.gallery([photo, *looks], ["the picture", "head 0", "head 1", "head 2"]),
    title="Where three heads of the whole picture's token look",
)

# %% [markdown]
# ## Patches as words
#
# `PatchTokens` runs all twelve layers, and packs each picture's tokens into one row of bytes. As in
# chapter 2, k-means turns the descriptors into words, and we count them.

# %%
encoder = vocat.PatchTokens(patches=patches or None).fit(train.paths)
train_rows = cached(encoder.transform, train.paths)
test_rows = cached(encoder.transform, test.paths)


def tokens_of(row):
    """(patches, 384), in reading order."""
    return encoder.unpack(row)[1].reshape(-1, 384)


sample = np.vstack([rng.permutation(tokens_of(row))[:40] for row in train_rows])
centres = cached(fit_centres, sample, n_words, seed)


def words_and_counts(rows):
    words = [nearest_words(tokens_of(row), centres) for row in rows]
    return words, np.array([np.bincount(own, minlength=n_words) for own in words])


_, train_counts = words_and_counts(train_rows)
test_words, test_counts = words_and_counts(test_rows)

# %% [markdown]
# A topic model explains each word by a topic. Given the picture's topic shares $\theta$ and the
# topics $\phi$, word $w$ came from topic $z$ with a probability proportional to
# $\theta_z \phi_{zw}$. If we also know which labels go with each topic, every patch gets a label:
#
# $$p(c \mid w) = \sum_z p(c \mid z) \, p(z \mid w)$$
#
# The thesis's GM-LDA learns $p(c \mid z)$. In chapter 7's `SupervisedLDA` each class owns a few
# topics outright, and the rest belong to nobody.


# %%
def topic_maps(model, topic_labels):
    """For each test picture, (patches, classes)."""
    maps = []
    for words, theta in zip(test_words, cached(model.transform, test_counts)):
        joint = theta * model.components_.T[words]
        maps.append(joint / joint.sum(axis=1, keepdims=True) @ topic_labels)
    return maps


columns = np.arange(len(data.classes))
lda = cached(vocat.GMLDA(random_state=seed).fit, train_counts, train.target)
supervised = vocat.SupervisedLDA(n_restarts=1, random_state=seed)
supervised = cached(supervised.fit, train_counts, train.target, train.groups)

by_patch = {
    "GM-LDA": topic_maps(lda, lda.label_topics_[:, columns]),
    "SupervisedLDA": topic_maps(supervised, supervised.topic_classes_[:, None] == columns),
}

# %% [markdown]
# ## Naming the patches
#
# Here is another way, with no words. Fit a linear model to each picture's *mean* token. A linear
# function of a mean is the mean of that function, so the picture's score is just the average of a
# score for each patch:
#
# $$w \cdot \left(\frac{1}{n} \sum_i x_i\right) = \frac{1}{n} \sum_i w \cdot x_i$$
#
# We have been fitting a model of patches all along, and need only apply it to them.

# %%
means = np.array([tokens_of(row).sum(axis=0) / max(len(tokens_of(row)), 1) for row in train_rows])
ridge = RidgeCV(np.geomspace(0.01, 10, 7)).fit(means, train.labels)
weights = ridge.coef_.reshape(len(columns), -1).T

by_patch["linear model"] = [tokens_of(row) @ weights + ridge.intercept_ for row in test_rows]

# %% [markdown]
# Those scores are noisy, and the **patch model** cleans them up in two ways. It *smooths*: each
# patch takes the mean score of the patches that look like it, which is one more attention head,
# with the tokens as both queries and keys. And it *learns again*: patches near a present class's
# peak become examples of that class, those far below become background, and a linear classifier is
# fitted to these single patches. This is the classifier that `vocat train` uses.

# %%
model = vocat.PatchClassifier(random_state=seed)
model = cached(model.fit, train_rows, train.target, train.groups)


def as_map(row, values):
    """(rows, columns, classes). A flat picture has no patches, and gets one empty cell."""
    shape = encoder.unpack(row)[1].shape[:2]
    return values.reshape(*shape, -1) if len(values) else np.zeros((1, 1, len(columns)))


maps = {name: list(map(as_map, test_rows, values)) for name, values in by_patch.items()}
maps["patch model"] = [model.patch_maps(row) for row in test_rows]

# %% [markdown]
# Choose a label, and step through the pictures that hold it. Each map's box surrounds its heaviest
# region above the cut. Before reading on, decide which model you would trust. What happens when two
# objects of one class touch?

# %%
explorer = vocat.PlaceExplorer(test, data.classes, maps, caption=data.title)
explorer

# %% [markdown]
# ## Which map is right?
#
# There are two usual tests, each on the pictures that hold the class, and averaged over classes.
#
# - The **pointing game** asks whether the map's strongest point is on a true box, give or take 15
#   pixels in 500.
# - **CorLoc** asks whether the map's box overlaps a true one by half: their intersection, divided
#   by their union.
#
# Photographers put their subject in the middle, so chance is not zero. Our baseline points at the
# centre, and draws a box of half the picture's area there. To see what smoothing alone is worth, we
# also give it to the three simpler models.

# %%
for name, values in by_patch.items():
    maps[f"{name}, smoothed"] = [
        as_map(row, smoothed(tokens_of(row), own)) for row, own in zip(test_rows, values)
    ]
maps["the centre"] = [None] * len(test)

sizes = [image_size(path) for path in test.paths]
has_boxes = any(not box.difficult for boxes in test.boxes for box in boxes)
rates = {}
if has_boxes:
    for name in maps:
        hits = [
            judge(own, boxes, data.classes, size)
            for own, boxes, size in zip(maps[name], test.boxes, sizes)
        ]
        rates[name] = hit_rates(hits, test.groups)
else:
    chapter.say("This data set has no boxes, so its maps can be looked at, but not scored.")

# %%
measures = {"pointing": "pointing", "corloc": "CorLoc"}
scores = {
    name: {measures[key]: interval(draws, UNIT) for key, draws in own.items()}
    for name, own in sorted(rates.items(), key=lambda item: -item[1]["corloc"][0])
}
if has_boxes:
    title = f"Pointing and CorLoc (%) on {len(test):,} pictures"
    chapter.table(from_rows(scores, "map"), title, "places", headline=True)
    corloc = {name: own["CorLoc"] for name, own in scores.items() if name != "the centre"}
    ax = plots.intervals(corloc, xlabel="CorLoc (%)")
    ax.axvline(100 * scores["the centre"]["CorLoc"].value, color="grey", ls="--", lw=1)
    ax.set_title("The dashed line is the centre of the picture")
    chapter.show(ax, "corloc", "Boxes that overlap a true one by half")

# %% [markdown]
# Every map met the same resampled pictures, so we can take paired differences. A model wins only if
# the whole interval of its lead is above zero.


# %%
def lead(first, second, measure="corloc"):
    return interval(rates[first][measure] - rates[second][measure])


if has_boxes:
    rivals = "the centre", "GM-LDA", "SupervisedLDA, smoothed", "linear model, smoothed"
    leads = {
        rival: {measures[key]: lead("patch model", rival, key) for key in measures}
        for rival in rivals
    }
    chapter.table(from_rows(leads, "rival"), "The patch model's lead (points)", "leads")
    topics = next(name for name in scores if "LDA" in name)
    chapter.conclude(
        f"We asked four models where each object is in {len(test):,} pictures. The "
        f"patch model's box is right in {scores['patch model']['CorLoc']} cases in 100. "
        f"{lead_in_words('It', f'the best topic model ({topics})', lead('patch model', topics))} "
        f"{lead_in_words('It', 'a box in the centre', lead('patch model', 'the centre'))}"
    )

# %% [markdown]
# ## Why they differ
#
# A topic model is fitted to explain *every word*. Water comes with boats, so a topic that holds
# both explains the counts well, and nothing asks the model to part them. Attention adds to the
# trouble: a patch of water has asked the boat about itself, so it gets a word of its own that
# occurs only near boats. And a word is all that the model sees of a patch, so patches with the same
# word get the same score.
#
# The patch model is fitted to *tell patches apart*. It keeps the whole token, and is shown a
# picture's weaker patches as examples of background, so a boat must stand out from its own water.
# The smoothed rows of the table show how much of the gap is only noise between neighbours.
#
# ## Recap
#
# - Attention is a softmax of queries against keys. It lets a patch's token describe its context.
# - Labels on whole pictures can give a map, through a topic model or a linear one.
# - Score a map against the centre of the picture, and never against zero.
# - One box for each label cannot count objects, or part two that touch.
#
# That ends the course. To get boxes for your own photographs, run:
#
#     vocat train photos --out photos.vocat
#     vocat predict photos.vocat new-photos --boxes boxes.json --explain evidence

# %% [markdown]
# ## Exercises
#
# Write each function, and run `check` to try it on small cases.
#
# **1.** Finish the attention head. Each row of `queries` attends to the rows of `keys`, and gathers
# the matching rows of `values`. Divide by the square root of the queries' length.


# %% tags=["exercise"]
def attend(queries, keys, values):
    ### BEGIN SOLUTION
    return softmax(queries @ keys.T / np.sqrt(queries.shape[1]), axis=1) @ values
    ### END SOLUTION


# %% tags=["check"]
check(attend)
### BEGIN HIDDEN TESTS
check(attend, (([[2]], [[0], [1]], [[1, 0], [0, 1]]), [[0.1192, 0.8808]]), must_pass=True)
### END HIDDEN TESTS

# %% [markdown]
# **2.** Find the intersection over union of two boxes, each given as left, top, right and bottom.
# Take care when they do not meet.


# %% tags=["exercise"]
def box_overlap(first, second):
    ### BEGIN SOLUTION
    sides = np.minimum(first[2:], second[2:]) - np.maximum(first[:2], second[:2])
    shared = sides.clip(0).prod()
    areas = [(box[2:] - box[:2]).prod() for box in (first, second)]
    return shared / (sum(areas) - shared)
    ### END SOLUTION


# %% tags=["check"]
check(box_overlap)
### BEGIN HIDDEN TESTS
check(box_overlap, (([0, 0, 4, 4], [1, 1, 3, 2]), 0.125), must_pass=True)
### END HIDDEN TESTS

# %% [markdown]
# **3.** Return the left, top, right and bottom of the smallest box around all the cells that reach
# `cut` times a map's peak. Cell (0, 0) runs from 0 to 1. Why does vocat keep only one connected
# region?


# %% tags=["exercise"]
def box_around(evidence, cut):
    ### BEGIN SOLUTION
    # One stray cell stretches this box across the picture, and so does a second object.
    rows, columns = np.nonzero(evidence >= cut * evidence.max())
    return columns.min(), rows.min(), columns.max() + 1, rows.max() + 1
    ### END SOLUTION


# %% tags=["check"]
check(box_around)
### BEGIN HIDDEN TESTS
check(box_around, (([[0, 0, 0], [3, 0, 0], [0, 1, 4]], 0.6), [0, 1, 3, 3]), must_pass=True)
### END HIDDEN TESTS

# %% [markdown]
# **4. An experiment.** Where should a map be cut? `box_of(evidence, (1, 1), cut)` gives the left,
# top, right and bottom of a map's box, in a picture that is one unit wide and high. Return the mean
# area of the boxes of some maps. Predict how it changes with the cut, and then use the explorer
# above to find an object that wants a low cut and one that wants a high one.


# %% tags=["exercise"]
def mean_box_area(evidences, cut):
    ### BEGIN SOLUTION
    left, top, right, bottom = np.transpose([box_of(one, (1, 1), cut) for one in evidences])
    return round(float(np.mean((right - left) * (bottom - top))), 3)
    ### END SOLUTION


evidences = [maps["patch model"][row][..., label] for row, label in np.argwhere(test.labels)[:200]]
print({cut: mean_box_area(evidences, cut) for cut in (0.1, 0.3, 0.5, 0.7, 0.9)})

# %% tags=["check"]
### BEGIN HIDDEN TESTS
terraces = np.pad(np.ones((4, 4)), 2, constant_values=0.4)
assert mean_box_area([terraces], 0.2) == 1 and abs(mean_box_area([terraces], 0.7) - 0.25) < 0.03
### END HIDDEN TESTS

# %% [markdown] tags=["explanation"]
# The higher the cut, the smaller the box. A low cut lets in the surroundings that come with the
# class, such as a boat's water. A high one keeps only the most telling part, such as a face. No one
# cut suits every object, which is a large part of why CorLoc is lower than the pointing score.
