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
# # 8. Stronger features
#
# **Was the thesis held back by its classifiers, or by what they were shown?**
#
# So far we have changed the model and kept the words. Now we climb from the thesis's score, one
# change at a time. You will learn:
#
# - three cheap repairs to a bag of words;
# - what a Fisher vector records that a count does not;
# - how to see where a model finds its evidence;
# - how much more a pretrained network knows.
#
# Nothing is chosen on validation here, so we score on validation and test together. On PASCAL VOC
# that is its official validation set, with its own 20 classes.

# %% tags=["parameters"]
dataset = "demo"
official_classes = True
use_learned = True  # False skips the last section, even if the extra is installed.
seed = 0

# %%
import numpy as np

import vocat
from vocat import cached
from vocat.evaluation.intervals import chance_aps, interval
from vocat.features.descriptors import dinov2
from vocat.lessons.chapter import Chapter
from vocat.lessons.exercises import check
from vocat.lessons.parameters import check_parameters
from vocat.study import climb, stages
from vocat.study.tables import from_rows
from vocat.views import diagrams, pictures, plots

check_parameters(globals())
splits = stages.open_dataset(dataset, official_classes, seed)
data = climb.scoring_on_all_held_out(splits)
chapter = Chapter(data, prefix="stronger")
steps = {}


def report(*names):
    maps = {name: vocat.mean_average_precision(data.test.indicator, steps[name]) for name in names}
    chapter.say(
        "Mean AP: " + "; ".join(f"{name}, {100 * value:.1f}" for name, value in maps.items()) + "."
    )


def counted(name, **changes):
    counts = stages.features(splits, name, seed, **changes)
    return counts.train, np.vstack([counts.val, counts.test])


# %% [markdown]
# ## Three repairs
#
# We start from the thesis's best: `dSIFT500` and an RBF kernel. The first repair is chapter 3's
# **chi-squared kernel**, which suits histograms.

# %%
thesis_svm, chi2_svm = vocat.PairwiseSVM(C=2, gamma=2**-7), vocat.PairwiseSVM(kernel="chi2")
thesis_words = counted("dSIFT500")

steps["the thesis"] = climb.scores(thesis_svm, data, *thesis_words)
steps["chi-squared kernel"] = climb.scores(chi2_svm, data, *thesis_words)
report(*steps)

# %% [markdown]
# A SIFT descriptor is a histogram too, so the same reasoning applies inside it. **RootSIFT**
# divides it by its sum and takes square roots, which stops a few strong edges from ruling the
# distance. We also sample the picture nine times as densely, so that the counts are less noisy.
#
# The third repair is chapter 6's **spatial pyramid**: count the words again in the top, middle and
# bottom thirds.

# %%
train, test = counted("dSIFT500", step=5, root=True, pyramid=((1, 1), (3, 1)))

steps["dense RootSIFT"] = climb.scores(chi2_svm, data, train[:, :500], test[:, :500])
steps["spatial pyramid"] = climb.scores(chi2_svm, data, train, test)
report("dense RootSIFT", "spatial pyramid")

# %% [markdown]
# ## Fisher vectors
#
# A count says only how many descriptors fell near each word. These two clouds have the same
# counts, and are plainly different.

# %%
chapter.show(diagrams.same_counts(), toy=True)

# %% [markdown]
# A **Fisher vector** keeps the arrows. Its words are Gaussians with weights $\pi_k$, means $\mu_k$
# and deviations $\sigma_k$. Descriptor $x_i$ belongs to word $k$ with probability $q_{ik}$, and
# for each word we record the mean offset
#
# $$u_k = \frac{1}{\sqrt{\pi_k}} \sum_i q_{ik} \, \frac{x_i - \mu_k}{\sigma_k}$$
#
# and a like term for the spread. PCA first shortens the descriptors, and each one's position is
# appended. A signed square root then damps repeated textures. The vector has tens of thousands of
# values, so a *linear* classifier is enough.
#
# SIFT ignores colour, so a second Fisher vector describes the mean and spread of colour in each
# cell.

# %%
n_gaussians = 64 if data.synthetic else 256  # The drawn scenes are few and simple.
options = {"n_gaussians": n_gaussians, "n_samples": 1000 * n_gaussians - 6000, "random_state": seed}

encoder = vocat.FisherVectors(**options)
steps["Fisher vectors"], steps["colour"] = cached(climb.without_and_with_colour, encoder, data)
report("Fisher vectors", "colour")

# %% [markdown]
# ## The default recipe
#
# An object facing left is the same object facing right, so the mirror image is free evidence. The
# recipe that `vocat train` uses adds it, at half weight so that left and right can still be told
# apart, and adds the pyramid. A recipe is an ordinary scikit-learn pipeline, from file names to
# probabilities.

# %%
model = vocat.recipe("fisher", **options)
model = cached(model.fit, data.train.paths, data.train.target, classifier__groups=data.train.groups)

steps["mirror and pyramid"] = cached(model.predict_proba, data.test.paths)
report("mirror and pyramid")

# %% [markdown]
# ## Where is the evidence?
#
# `vocat.explain` leaves out the descriptors in one small window at a time, and measures how far a
# label's score falls. Here is the highest-scoring picture of a few classes, lit where the evidence
# is. Is the model looking at the object, or at its usual surroundings?

# %%
columns = np.argsort(-data.test.labels.sum(axis=0))[:4]
photos = [
    vocat.read_image(data.test.paths[steps["mirror and pyramid"][:, c].argmax()], 500)
    for c in columns
]
lit = [
    pictures.lit(photo, vocat.explain(model, photo, column))
    for photo, column in zip(photos, columns)
]

names = [data.classes[column] for column in columns]
chapter.show(
    pictures.gallery(photos + lit, names + [f"evidence for {name}" for name in names], len(columns))
)

# %% [markdown]
# ## Learned features
#
# Every descriptor so far was designed by a person. **DINOv2** (Oquab et al., 2023) is a network
# trained without labels on 142 million photographs. It gives a 384-value token for each 14-pixel
# patch, and a token is just one more descriptor. So we can build 500 words from tokens, and rerun
# the thesis's two models unchanged.
#
# The network's training pictures were gathered partly for their likeness to well-known data sets,
# VOC among them. Expect a smaller gain on unusual pictures.

# %%
with_network = use_learned and dinov2.available()
if with_network:
    sample = data.train.paths[:: 1 + len(data.train) // (60 if data.synthetic else 400)]
    bag = cached(vocat.BagOfWords.named("dino500", random_state=seed).fit, sample)
    words, pooled = zip(
        *(cached(climb.learned_views, bag, split.paths) for split in (data.train, data.test))
    )

    steps["DINOv2 words"] = climb.scores(chi2_svm, data, *words)
    steps["DINOv2, learned recipe"] = climb.scores(vocat.recipe("learned")[-1], data, *pooled)
    report("DINOv2 words", "DINOv2, learned recipe")
elif use_learned:
    chapter.say(dinov2.HOW_TO_INSTALL)

# %% [markdown]
# Now we can answer the chapter's question. Reading across this table changes the classifier, and
# reading down it changes the features.

# %%
vocabularies = {"SIFT words": thesis_words} | ({"DINOv2 words": words} if with_network else {})
classifiers = {"GM-LDA": vocat.GMLDA(), "RBF SVM": vocat.PairwiseSVM(), "chi-squared SVM": chi2_svm}
grid = {
    name: {
        kind: vocat.mean_average_precision(data.test.indicator, climb.scores(c, data, *counts))
        for kind, c in classifiers.items()
    }
    for name, counts in vocabularies.items()
}
chapter.table(
    from_rows(grid, "features"),
    "Features against classifiers: mean AP (%)",
    "features_or_classifier",
)

explorer = None
if with_network:
    sift, dino = grid.values()
    chapter.say(
        "From GM-LDA on SIFT words, the chi-squared SVM changes mean AP by "
        f"{100 * (sift['chi-squared SVM'] - sift['GM-LDA']):+.1f} "
        "points. DINOv2's words, with the same GM-LDA, change it by "
        f"{100 * (dino['GM-LDA'] - sift['GM-LDA']):+.1f}.",
        finding=True,
    )
    lda = cached(vocat.GMLDA().fit, words[0], data.train.target)
    explorer = vocat.TopicExplorer(
        lda, bag, data.test.paths, classes=data.classes, counts=words[1], caption=data.title
    )
explorer

# %% [markdown]
# ## The whole climb
#
# Each gain is paired with the step before it.

# %%
maps = {name: chapter.bootstrap.mean_ap(scores) for name, scores in steps.items()}
rows = {name: {"mean AP": interval(draws, (0, 1))} for name, draws in maps.items()}
for before, name in zip(list(maps), list(maps)[1:]):
    rows[name]["gain"] = interval(maps[name] - maps[before])

chance = np.nanmean(chance_aps(data.test.indicator))
chapter.table(
    from_rows(rows, "step"),
    f"The climb: mean AP (%, 11-point) on {len(data.test):,} pictures",
    "climb",
    headline=True,
)
ax = plots.intervals(
    {name: row["mean AP"] for name, row in rows.items()}, xlabel="mean AP (%)", chance=chance
)
chapter.show(ax, "climb", "From the thesis to the strongest features")
chapter.record("climb", steps)

# %% [markdown]
# ## Recap
#
# - Square roots, dense sampling and a little layout each help a bag of words for almost nothing.
# - A Fisher vector records how descriptors differ from their word, and not only that they are near
#   it.
# - A classifier can only use what its features kept.
#
# To train on your own photographs, put each class in a folder and run:
#
#     vocat train photos --out photos.vocat
#     vocat predict photos.vocat new-photos

# %% [markdown]
# ## Exercises
#
# Write each function, and run its cell to check it.
#
# **1.** Turn each row into RootSIFT. What is the length of the result?


# %% tags=["exercise"]
def root_sift(descriptors):
    return ...  # Your answer.


check(root_sift)


# %% jupyter={"source_hidden": true, "outputs_hidden": true} tags=["solution"]
# Solution 1
def root_sift(descriptors):
    return np.sqrt(descriptors / descriptors.sum(axis=1, keepdims=True))


check(root_sift, must_pass=True)

# %% [markdown]
# **2.** Count the words in each of three horizontal bands, given each word's number and its height
# as a fraction from the top. Return a row for each band.


# %% tags=["exercise"]
def band_counts(words, heights, n_words):
    return ...  # Your answer.


check(band_counts)


# %% jupyter={"source_hidden": true, "outputs_hidden": true} tags=["solution"]
# Solution 2
def band_counts(words, heights, n_words):
    return np.bincount((3 * heights).astype(int) * n_words + words, minlength=3 * n_words).reshape(
        3, -1
    )


check(band_counts, must_pass=True)

# %% [markdown]
# **3.** Write the last step of an improved Fisher vector: take the square root of each value's
# size, keep its sign, and scale to unit length.


# %% tags=["exercise"]
def improve(vector):
    return ...  # Your answer.


check(improve)


# %% jupyter={"source_hidden": true, "outputs_hidden": true} tags=["solution"]
# Solution 3
def improve(vector):
    damped = np.sign(vector) * np.sqrt(abs(vector))
    return damped / np.linalg.norm(damped)


check(improve, must_pass=True)
