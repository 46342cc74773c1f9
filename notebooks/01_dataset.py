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
# Pick a class and page through it. Look for three kinds of trouble: two objects of one class that
# look nothing alike, an object that fills little of its picture, and one that is partly hidden.
# Where the data set has boxes they are drawn, but no model in this course learns from them. A model
# is told only *which* classes are in each picture.

# %%
vocat.DatasetBrowser(data)

# %% [markdown]
# A dashed box is a *difficult* object, such as one too small to recognise without its
# surroundings. If all of a picture's objects of a class are difficult, the picture counts as
# neither a yes nor a no for that class.
#
# So the labels form a table with a row for each picture and a column for each class. It holds 1
# for present, 0 for absent and NaN for "do not score this".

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
# - **Training** pictures fit everything: the visual vocabulary and the classifiers.
# - **Validation** pictures choose between settings, such as the number of topics.
# - **Test** pictures give the final score. If they helped to choose anything, that score would be
#   too hopeful.
#
# On PASCAL VOC the thesis replaces the class `train` by `no_object`, for pictures with none of the
# other 19 classes. Every VOC picture has some object, so those are all pictures of trains. The
# thesis's lists of pictures are lost, so we draw 350 of the official validation set for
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
# Here is a classifier that never looks at the picture: it says "no" to everything. Its *accuracy*
# is the share of its answers that are right. Its *recall* is the share of a class's pictures that
# it finds. Guess both for the rarest class before you run the cell.

# %%
always_no = np.zeros(data.val.labels.shape)
counts = confusion(data.val.indicator, always_no, thresholds=0.5)

ax = plots.class_bars(
    {"accuracy": counts.accuracy}, data.classes, ylabel="accuracy (%)", heading='Always saying "no"'
)
chapter.show(ax)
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
# Objects keep company. Each row below takes the pictures of one class and shows how often each
# other class is also there. A classifier will use such hints whether we want it to or not: it may
# find a boat by finding water.

# %%
present = data.train.labels.astype(float)
together = pd.DataFrame(
    present.T @ present / present.sum(axis=0)[:, None], data.classes, data.classes
)
together = together.rename_axis(index="pictures with", columns="also have")
chapter.show(plots.heatmap(together, heading="share of pictures (%)", digits=0))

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
# Write each function, and run its cell to check it.
#
# **1.** Given a boolean table of labels, find the mean number of labels on a picture.


# %% tags=["exercise"]
def labels_per_image(labels):
    return ...  # Your answer.


check(labels_per_image)


# %% jupyter={"source_hidden": true, "outputs_hidden": true} tags=["solution"]
# Solution 1
def labels_per_image(labels):
    return labels.sum(axis=1).mean()


check(labels_per_image, must_pass=True)

# %% [markdown]
# **2.** For each class, find the best accuracy that a classifier can reach by always giving the
# same answer. For some classes that answer is "yes".


# %% tags=["exercise"]
def lazy_accuracy(labels):
    return ...  # Your answer.


check(lazy_accuracy)


# %% jupyter={"source_hidden": true, "outputs_hidden": true} tags=["solution"]
# Solution 2
def lazy_accuracy(labels):
    frequency = labels.mean(axis=0)
    return np.maximum(frequency, 1 - frequency)


check(lazy_accuracy, must_pass=True)

# %% [markdown]
# **3.** Find the chance that a picture has class `other`, given that it has class `given`. Both
# are column numbers. Is it the same the other way round?


# %% tags=["exercise"]
def chance_together(labels, given, other):
    return ...  # Your answer.


check(chance_together)


# %% jupyter={"source_hidden": true, "outputs_hidden": true} tags=["solution"]
# Solution 3
def chance_together(labels, given, other):
    return labels[labels[:, given], other].mean()


check(chance_together, must_pass=True)
