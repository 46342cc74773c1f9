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
# # 1. The data set
#
# **What makes it hard for a program to say what is in a picture?**
#
# Before fitting anything, look at the data. By the end of this chapter you will know:
#
# - why the task has several labels for each picture, and what a *difficult* object is;
# - what each of the three splits is for;
# - why a classifier can be right nearly all the time and still be useless.
#
# The first five chapters follow Andreas Damianou's thesis, *Visual Object Categorization using
# Topic Models* (Edinburgh, 2009). This one is its section 3.1. To use other pictures, change
# `dataset` below to `"voc2008"` or to the path of a folder.

# %%
import numpy as np
import pandas as pd

import vocat
from vocat.evaluation.thresholds import confusion
from vocat.lessons.chapter import Chapter
from vocat.lessons.datasets import open_dataset
from vocat.lessons.exercises import check
from vocat.lessons.parameters import check_parameters, note_defaults
from vocat.views import plots

# %% tags=["parameters"]
dataset = "demo"
official_classes = False  # On PASCAL VOC: keep its 20 classes, instead of the thesis's.
seed = 0
reading = {}  # Keywords for load_dataset, such as label_column.
out = ""  # A folder in which to save the tables and figures.
note_defaults(globals())

# %%
check_parameters(globals())
data = open_dataset(dataset, official_classes, seed, **reading)
chapter = Chapter(data, out)

# %% [markdown]
# ## What does a class look like?
#
# A **class** is a kind of object, such as boat, and a picture's **labels** are the classes that are
# in it. Pick a class and page through its pictures. Look for three kinds of trouble: two objects of
# one class that look nothing alike, an object that fills little of its picture, and one that is
# partly hidden.
#
# Where the data set has boxes round its objects, they are drawn. But no model in this course learns
# from them. A model is told only *which* classes are in each picture.

# %%
vocat.DatasetBrowser(data)

# %% [markdown]
# A dashed box is a *difficult* object, such as one too small to recognise without its surroundings.
# If all of a picture's objects of a class are difficult, the picture counts as neither a yes nor a
# no for that class.
#
# So the labels form a table with a row for each picture and a column for each class. It holds 1 for
# present, 0 for absent, and NaN ("not a number") for a cell that is not to be scored.

# %%
labels = pd.DataFrame(data.train.indicator, data.train.ids, data.classes)
chapter.table(
    labels.iloc[:5, :8].rename_axis("picture"), "A corner of the labels", plain=data.classes
)

per_image = data.train.labels.sum(axis=1)
chapter.say(
    f"Training pictures have {per_image.mean():.2f} labels on average, and at most "
    f"{per_image.max()}. Of the table's cells, {data.train.ignore.sum()} are not scored."
)

# %% [markdown]
# ## Three splits, three jobs
#
# The pictures are divided into three parts, called **splits**.
#
# - **Training** pictures are the ones that a model learns from. We say that it is *fitted* to them.
# - **Validation** pictures help us to choose between models, and between their settings.
# - **Test** pictures give the final score. If they helped to choose anything, that score would be
#   too hopeful.
#
# The thesis uses the photographs of the PASCAL Visual Object Classes challenge, or VOC, of 2008. It
# leaves out one of the 20 classes, railway trains, and adds `no_object` for pictures with none of
# the other 19. Every VOC picture has some object, so `no_object` really means a train and nothing
# else. The thesis's lists of pictures are lost. So we draw 350 of the official validation set for
# validation, as it did, and test on all the rest.
#
# The splits are only comparable if their classes come in similar proportions. Do they?

# %%
shares = {
    name: split.labels.sum(axis=0) / split.labels.sum() for name, split in data.splits.items()
}
ax = plots.class_bars(shares, data.classes, ylabel="share of all labels (%)")
chapter.show(ax, "fig3-2_class_shares", "Figure 3.2: each class's share of the labels")


# %%
def balance_in_words(sizes):
    if sizes.max() == sizes.min():
        return f"The classes are balanced: each has {sizes.max()} training pictures."
    return (
        f"The commonest class, {sizes.idxmax()}, has {sizes.max()} training pictures. The rarest, "
        f"{sizes.idxmin()}, has {sizes.min()}: a ratio of {sizes.max() / sizes.min():.1f}."
    )


sizes = pd.Series(data.train.labels.sum(axis=0), data.classes)
chapter.say(balance_in_words(sizes), finding=True)
if data.official_voc and "no_object" in data.classes:
    people = data.test.labels[:, data.classes.index("person")].mean()
    chapter.say(
        "The thesis had 2,093, 350 and 759 pictures, with 940 training pictures of people and "
        f"53 of dining tables; we have {sizes['person']} and {sizes['diningtable']}. People are "
        f"in 27% of its test pictures and {people:.0%} of ours.",
        finding=True,
    )

# %% [markdown]
# ## Why accuracy misleads
#
# A **classifier** is a program that says which classes are in a picture. Here is one that never
# looks at the picture: it says "no" to everything. Its *accuracy* is the share of its answers that
# are right. Its *recall* is the share of a class's pictures that it finds. Guess both for the
# rarest class before you run the cell.

# %%
always_no = np.zeros(data.val.labels.shape)
counts = confusion(data.val.indicator, always_no, thresholds=0.5)

ax = plots.class_bars(
    {"accuracy": counts.accuracy}, data.classes, ylabel="accuracy (%)", heading='Always saying "no"'
)
chapter.show(ax, title="The accuracy of a classifier that never looks")
chapter.say(
    f"Its mean accuracy is {counts.macro('accuracy'):.0%}, and "
    f"its mean recall is {counts.macro('recall'):.0%}."
)

# %% [markdown]
# The rarer the class, the better this useless classifier looks, because nearly every right answer
# is "no". Chapter 5 builds measures that give no credit for that.
#
# ## Which classes come together?
#
# Some objects tend to appear together. Each row below takes the pictures of one class and shows how
# often each other class is also there. A classifier will use such hints whether we want it to or
# not: it may find a boat by finding water.

# %%
present = data.train.labels.astype(float)
together = pd.DataFrame(
    present.T @ present / present.sum(axis=0)[:, None], data.classes, data.classes
)
together = together.rename_axis(index="pictures with", columns="also have")
chapter.show(
    plots.heatmap(together, heading="share of pictures (%)", digits=0),
    title="How often one class comes with another",
)

# %% [markdown]
# ## Recap
#
# - The task is one yes-or-no question for each class, learned from labels on whole pictures.
# - We fit on the training split, choose on validation, and report on test.
# - On a rare class, accuracy mostly measures the rarity.
#
# Next, [chapter 2](02_features.ipynb) turns each picture into numbers.

# %% [markdown]
# ## Exercises
#
# Write each function, and run `check` to try it on small cases.
#
# **1.** Given a boolean table of labels, find the mean number of labels on a picture.


# %% tags=["exercise"]
def labels_per_image(labels):
    ### BEGIN SOLUTION
    return labels.sum(axis=1).mean()
    ### END SOLUTION


# %% tags=["check"]
check(labels_per_image)
### BEGIN HIDDEN TESTS
check(
    labels_per_image,
    (([[True, True, False, True], [False, False, False, True]],), 2),
    must_pass=True,
)
### END HIDDEN TESTS

# %% [markdown]
# **2.** For each class, find the best accuracy that a classifier can reach by always giving the
# same answer. For some classes that answer is "yes".


# %% tags=["exercise"]
def lazy_accuracy(labels):
    ### BEGIN SOLUTION
    frequency = labels.mean(axis=0)
    return np.maximum(frequency, 1 - frequency)
    ### END SOLUTION


# %% tags=["check"]
check(lazy_accuracy)
### BEGIN HIDDEN TESTS
check(
    lazy_accuracy,
    (([[True, False], [True, False], [True, True], [False, False], [True, True]],), [0.8, 0.6]),
    must_pass=True,
)
### END HIDDEN TESTS

# %% [markdown]
# **3.** Find the chance that a picture has class `other`, given that it has class `given`. Both are
# column numbers. Is it the same the other way round?


# %% tags=["exercise"]
def chance_together(labels, given, other):
    ### BEGIN SOLUTION
    return labels[labels[:, given], other].mean()
    ### END SOLUTION


# %% tags=["check"]
check(chance_together)
### BEGIN HIDDEN TESTS
check(
    chance_together,
    (([[True, True], [True, False], [True, False], [True, False]], 0, 1), 0.25),
    must_pass=True,
)
### END HIDDEN TESTS

# %% [markdown]
# **4. An experiment.** How small can a test set be? Draw `size` different pictures at random, 200
# times, and return the share of those draws in which some class has no picture at all. Before you
# run it, predict the size at which that share falls below one in ten.


# %% tags=["exercise"]
def share_missing_a_class(labels, size):
    ### BEGIN SOLUTION
    rng = np.random.default_rng(0)
    draws = [rng.permutation(labels)[:size] for _ in range(200)]
    return np.mean([not drawn.any(axis=0).all() for drawn in draws])
    ### END SOLUTION


some_labels = data.train.labels[:2000]
print({size: str(share_missing_a_class(some_labels, size)) for size in (5, 10, 30, 100)})

# %% tags=["check"]
### BEGIN HIDDEN TESTS
one_in_ten = np.eye(2, dtype=bool).repeat([90, 10], axis=0)
assert share_missing_a_class(one_in_ten, 1) == 1 and share_missing_a_class(one_in_ten, 100) == 0
assert 0.2 < share_missing_a_class(one_in_ten, 10) < 0.47
### END HIDDEN TESTS

# %% [markdown] tags=["explanation"]
# The rarest class decides. If it is in a share $p$ of the pictures, then a draw of $n$ misses it
# with a chance of about $(1 - p)^n$. That falls below one in ten when $n$ is about $2.3 / p$. Even
# then, the class's score would rest on two or three pictures.
