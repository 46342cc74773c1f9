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

# %%
from dataclasses import replace
from itertools import pairwise

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import vocat
from vocat import cached
from vocat.evaluation.intervals import HOLDS
from vocat.features.codebooks.mixture import fit_mixture
from vocat.features.descriptors import dinov2
from vocat.features.fisher import improved_vector, principal_axes
from vocat.lessons.chapter import Chapter
from vocat.lessons.datasets import open_dataset
from vocat.lessons.exercises import check
from vocat.lessons.parameters import check_parameters, note_defaults
from vocat.study.tables import from_rows
from vocat.views import diagrams, pictures

# %% tags=["parameters"]
dataset = "demo"
official_classes = True
use_learned = True  # False skips the pretrained network, and its download of 88 MB.
seed = 0
seeds = []  # Such as [0, 1, 2], to repeat each step with other codebooks and seeds.
reading = {}  # Keywords for load_dataset, such as label_column.
out = ""  # A folder in which to save the tables and figures.
note_defaults(globals())

# %%
check_parameters(globals())
data = open_dataset(dataset, official_classes, seed, **reading)
data = replace(data, val=data.val.take([]), test=data.val + data.test)
chapter = Chapter(data, out, prefix="stronger")
steps = {}


def climb(features, models):
    """Score these models on these features, as the next steps of the climb."""
    result = vocat.compare(data, {"climb": features}, models, seeds or seed)
    steps[tuple(models)] = result
    for name in models:
        chapter.say(f"Mean AP, {name}: {result.mean_ap(('climb', name))}.")
    return result


def on_first(n_columns, model):
    """The model, shown only the first columns of its features."""
    return make_pipeline(FunctionTransformer(lambda rows: rows[:, :n_columns]), model)


# %% [markdown]
# ## Three repairs
#
# We start from the thesis's best: `dSIFT500` and an RBF kernel. The first repair is chapter 3's
# **chi-squared kernel**, which suits histograms.

# %%
thesis_svm, chi2_svm = vocat.PairwiseSVM(C=2, gamma=2**-7), vocat.PairwiseSVM(kernel="chi2")
_ = climb("dSIFT500", {"the thesis": thesis_svm, "chi-squared kernel": chi2_svm})

# %% [markdown]
# A SIFT descriptor is a histogram too, so the same reasoning applies inside it. **RootSIFT**
# divides it by its sum and takes square roots, which stops a few strong edges from dominating the
# distance. We also sample the picture nine times as densely, so that the counts are less noisy.
#
# The third repair is chapter 6's **spatial pyramid**: count the words again in the top, middle and
# bottom thirds. The first 500 columns are still those of the whole picture, so one set of counts
# serves both steps.

# %%
bag = vocat.BagOfWords.named("dSIFT500", step=5, root=True, pyramid=((1, 1), (3, 1)))
_ = climb(bag, {"dense RootSIFT": on_first(500, chi2_svm), "spatial pyramid": chi2_svm})

# %% [markdown]
# ## Fisher vectors
#
# A count says only how many descriptors fell near each word. These two clouds have the same counts,
# and are plainly different.

# %%
chapter.show(
    diagrams.same_counts(),
    title="Equal counts. Each arrow runs from a word to its descriptors' mean",
    toy=True,
)

# %% [markdown]
# A **Fisher vector** keeps the arrows. Its words are Gaussians with weights $\pi_k$, means $\mu_k$
# and deviations $\sigma_k$. Descriptor $x_i$ belongs to word $k$ with probability $q_{ik}$, and for
# each word we record the mean offset
#
# $$u_k = \frac{1}{\sqrt{\pi_k}} \sum_i q_{ik} \, \frac{x_i - \mu_k}{\sigma_k}$$
#
# We also record whether the descriptors are more or less spread out than the word expects:
#
# $$v_k = \frac{1}{\sqrt{2 \pi_k}} \sum_i q_{ik} \, \left( \frac{(x_i - \mu_k)^2}{\sigma_k^2} - 1
# \right)$$
#
# Both are near zero for a picture that is just as the vocabulary expects. So the vector says how
# this picture is *unusual*. Last, we take the square root of each value and keep its sign, which
# damps repeated textures, and scale to unit length.


# %%
def plain_fisher(x, priors, means, deviations):
    offsets = (x[:, None] - means) / deviations  # Its axes are descriptor, word and value.
    densities = priors * np.exp(-(offsets**2).sum(axis=2) / 2) / deviations.prod(axis=1)
    q = (densities / densities.sum(axis=1, keepdims=True))[..., None]
    u = (q * offsets).sum(axis=0) / np.sqrt(priors)[:, None]
    v = (q * (offsets**2 - 1)).sum(axis=0) / np.sqrt(2 * priors)[:, None]
    vector = np.concatenate([u, v]).ravel()
    damped = np.sign(vector) * np.sqrt(abs(vector))
    return damped / np.linalg.norm(damped)


# %% [markdown]
# To check it, we fit eight Gaussians to the SIFT descriptors of a few pictures, shortened to 16
# values by PCA. Then we encode one picture both ways.

# %%
greys = [vocat.read_image(path, 300, grey=True) for path in data.train.paths[:10]]
sifts = [vocat.dense_sift(grey)[1] for grey in greys]
pca = principal_axes(np.vstack(sifts), 16)
shortened = [(sift - pca["centre"]) @ pca["axes"] for sift in sifts]
mixture = fit_mixture(np.vstack(shortened), 8, seed=0, n_jobs=None)

x = max(shortened, key=len)
ours = plain_fisher(x, mixture.priors, mixture.means, np.sqrt(mixture.variances, dtype=float))
(mass,), (sums,) = mixture.moments(x, np.zeros(len(x), "int32"), 1)
cosine = ours @ improved_vector(mass, sums, *mixture)
assert cosine > 0.99
chapter.say(
    f"Eight words give {len(ours)} numbers, where a bag would have 8. The cosine between our "
    f"vector and the package's is {cosine:.4f}, where 1 would mean that they are the same."
)

# %% [markdown]
# `FisherVectors` does this with many more words, and adds each descriptor's position to it. The
# vector has tens of thousands of values, so a *linear* classifier is enough. We use ridge
# regression: a least-squares fit to the labels, with a penalty on large weights.
#
# SIFT ignores colour, so a second Fisher vector describes the mean and spread of colour in each
# cell.

# %%
n_gaussians = 64 if data.synthetic else 256  # The drawn scenes are few and simple.
options = {"n_gaussians": n_gaussians, "n_samples": 1000 * n_gaussians - 6000, "random_state": seed}

sift_columns = vocat.FisherVectors(**options, colour=0).n_outputs
ridge = vocat.PresenceClassifier()
models = {"Fisher vectors": on_first(sift_columns, ridge), "colour": ridge}
_ = climb(vocat.FisherVectors(**options), models)

# %% [markdown]
# ## The Fisher recipe
#
# An object facing left is the same object facing right, so the mirror image is free evidence. The
# `fisher` recipe of `vocat train` adds it, at half weight so that left and right can still be told
# apart, and adds the pyramid. A recipe is an ordinary scikit-learn pipeline, from file names to
# probabilities. So here the "features" are just the names of the files.

# %%
recipe = vocat.recipe("fisher", **options)
model = cached(clone(recipe).fit, data.train.paths, data.train.target, groups=data.train.groups)
result = climb(data.everything.paths, {"mirror and pyramid": recipe})

# %% [markdown]
# ## Where is the evidence?
#
# `vocat.explain` leaves out the descriptors in one small window at a time, and measures how far a
# label's score falls. Here is the highest-scoring picture of a few classes, lit where the evidence
# is. Is the model looking at the object, or at its usual surroundings?

# %%
columns = np.argsort(-data.test.labels.sum(axis=0))[:4]
best_rows = result.scores(("climb", "mirror and pyramid")).argmax(axis=0)
photos = [vocat.read_image(data.test.paths[row], 500) for row in best_rows[columns]]
lit = [
    pictures.lit(photo, vocat.explain(model, photo, column))
    for photo, column in zip(photos, columns)
]

names = [data.classes[column] for column in columns]
chapter.show(
    pictures.gallery(
        photos + lit, names + [f"evidence for {name}" for name in names], len(columns)
    ),
    title="The evidence that the Fisher recipe finds for four labels",
)

# %% [markdown]
# ## Learned features
#
# Every descriptor so far was designed by a person. **DINOv2** (Oquab et al., 2023) is a network
# trained without labels on 142 million photographs. For each 14-pixel patch it gives 384 numbers,
# called a **token**, which is just one more descriptor. So we can build 500 words from tokens, and
# rerun the thesis's models unchanged. The `learned` recipe, which `vocat train` uses by default,
# reads the tokens themselves.
#
# The network's training pictures were gathered partly for their likeness to well-known data sets,
# VOC among them. Expect a smaller gain on unusual pictures.

# %%
with_network = use_learned and dinov2.available()
if with_network:
    sample = data.train.paths[:: 1 + len(data.train) // (60 if data.synthetic else 400)]
    bag = cached(vocat.BagOfWords.named("dino500", random_state=seed).fit, sample)
    encoder = vocat.PatchTokens().fit(sample)  # A row holds all of one picture's tokens.
    rows = np.vstack([cached(encoder.transform, part.paths) for part in (data.train, data.test)])
    tokens = (encoder.unpack(row)[1].reshape(-1, dinov2.TOKEN_LENGTH) for row in rows)
    words = np.array([np.bincount(bag.quantise(own).ravel(), minlength=500) for own in tokens])

    climb(words, {"DINOv2 words": chi2_svm})
    climb(rows, {"DINOv2, learned recipe": vocat.PatchClassifier()})
elif use_learned:
    chapter.say(dinov2.HOW_TO_INSTALL)

# %% [markdown]
# Now we can answer the chapter's question. Reading across this table changes the classifier, and
# reading down it changes the features.

# %%
vocabularies = {"SIFT words": "dSIFT500"}
if with_network:
    vocabularies["DINOv2 words"] = words
classifiers = {"GM-LDA": vocat.GMLDA(), "RBF SVM": vocat.PairwiseSVM(), "chi-squared SVM": chi2_svm}
grid = vocat.compare(data, vocabularies, classifiers, seeds or seed)
chapter.table(
    grid.mean_aps(), "Features against classifiers: mean AP (%)", "features_or_classifier"
)

explorer = None
if with_network:
    start = "SIFT words", "GM-LDA"
    chapter.say(
        "From GM-LDA on SIFT words, the chi-squared SVM changes mean AP by "
        f"{grid.difference(('SIFT words', 'chi-squared SVM'), start)} points. DINOv2's words, "
        f"with the same GM-LDA, change it by {grid.difference(('DINOv2 words', 'GM-LDA'), start)}.",
        finding=True,
    )
    chapter.say("Here are that GM-LDA's topics. Are they more like objects than chapter 4's were?")
    train_words, test_words = np.split(words, [len(data.train)])
    lda = cached(vocat.GMLDA(random_state=seed).fit, train_words, data.train.target)
    explorer = vocat.TopicExplorer(
        lda, bag, data.test.paths, classes=data.classes, counts=test_words, caption=data.title
    )
explorer

# %% [markdown]
# ## The whole climb
#
# Each gain is paired with the step before it. A step has clearly helped only if the whole interval
# of its gain is above zero.


# %%
def gains_in_words(gains):
    helped = [name for name, gain in gains.items() if gain.verdict == HOLDS]
    others = [name for name in gains if name not in helped]
    if not others:
        return "Every step is a clear gain."
    if not helped:
        return "No step is a clear gain."
    return f"These steps are clear gains: {'; '.join(helped)}. These are not: {'; '.join(others)}."


result = sum(steps.values())
gains = {pair[1]: result.difference(pair, before) for before, pair in pairwise(result.pairs)}
rows = {
    name: {"mean AP": result.mean_ap(("climb", name)), "gain": gains.get(name)}
    for _, name in result.pairs
}

title = f"The climb: mean AP (%, 11-point) on {len(data.test):,} pictures"
chapter.table(from_rows(rows, "step"), title, "climb", headline=True)
start, end = result.pairs[0], result.pairs[-1]
chapter.conclude(
    f"We improved the thesis's features one step at a time, scoring on {len(data.test):,} "
    f"pictures. Mean average precision goes from {result.mean_ap(start)} to {result.mean_ap(end)}. "
    f"{gains_in_words(gains)}"
)
chapter.show(result.plot(), "climb", "From the thesis to the strongest features")
chapter.record(result)

# %% [markdown]
# ## Recap
#
# - Square roots, dense sampling and a little layout are cheap to try on a bag of words. Whether
#   each one helps depends on the pictures, so measure it.
# - A Fisher vector records how descriptors differ from their word, and not only that they are near
#   it.
# - A classifier can only use what its features kept.
#
# Next, [chapter 9](09_where.ipynb) asks where in the picture each object is. To train on your own
# photographs, put each class in a folder and run:
#
#     vocat train photos --out photos.vocat
#     vocat predict photos.vocat new-photos

# %% [markdown]
# ## Exercises
#
# Write each function, and run `check` to try it on small cases.
#
# **1.** Turn each row into RootSIFT. What is the length of the result?


# %% tags=["exercise"]
def root_sift(descriptors):
    ### BEGIN SOLUTION
    return np.sqrt(descriptors / descriptors.sum(axis=1, keepdims=True))
    ### END SOLUTION


# %% tags=["check"]
check(root_sift)
### BEGIN HIDDEN TESTS
check(root_sift, (([[9, 16]],), [[0.6, 0.8]]), must_pass=True)
### END HIDDEN TESTS

# %% [markdown]
# **2.** Count the words in each of three horizontal bands, given each word's number and its height
# as a fraction from the top. Return a row for each band.


# %% tags=["exercise"]
def band_counts(words, heights, n_words):
    ### BEGIN SOLUTION
    return np.bincount((3 * heights).astype(int) * n_words + words, minlength=3 * n_words).reshape(
        3, -1
    )
    ### END SOLUTION


# %% tags=["check"]
check(band_counts)
### BEGIN HIDDEN TESTS
check(
    band_counts,
    (([2, 0, 2], [0.99, 0.4, 0.7], 3), [[0, 0, 0], [1, 0, 0], [0, 0, 2]]),
    must_pass=True,
)
### END HIDDEN TESTS

# %% [markdown]
# **3.** Without looking back, write the Fisher vector's last step as a function.


# %% tags=["exercise"]
def improve(vector):
    ### BEGIN SOLUTION
    damped = np.sign(vector) * np.sqrt(abs(vector))
    return damped / np.linalg.norm(damped)
    ### END SOLUTION


# %% tags=["check"]
check(improve)
### BEGIN HIDDEN TESTS
check(improve, (([-1.0, 1.0, -1.0, 1.0],), [-0.5, 0.5, -0.5, 0.5]), must_pass=True)
### END HIDDEN TESTS

# %% [markdown]
# **4. An experiment.** The Fisher recipe has seen mirrored pictures, but never upside-down ones.
# Return a model's `score` on photographs that have each been through `change`. Predict how much
# each change will cost before you run it.


# %% tags=["exercise"]
def score_after(change, model, photos, labels):
    ### BEGIN SOLUTION
    return round(model.score([change(photo) for photo in photos], labels), 3)
    ### END SOLUTION


some = data.test.take(np.random.default_rng(0).permutation(len(data.test))[:40])
photos = [vocat.read_image(path, 500) for path in some.paths]
for name, change in {
    "as they are": np.copy,
    "mirrored": np.fliplr,
    "upside down": np.flipud,
}.items():
    print(name, score_after(change, model, photos, some.target))

# %% tags=["check"]
### BEGIN HIDDEN TESTS
from sklearn.svm import SVC

by_sign = SVC().fit([[-1], [1]], [0, 1])
assert score_after(np.negative, by_sign, [[-2], [3], [4], [5]], [1, 0, 0, 1]) == 0.75
### END HIDDEN TESTS

# %% [markdown] tags=["explanation"]
# Mirroring costs little or nothing, because the recipe pools each picture with its mirror image.
# Turning a picture upside down changes the direction of most gradients, and also swaps the
# pyramid's top and bottom bands. Only colour and some textures survive. A model is indifferent only
# to the changes that it was built or trained to ignore.
