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
# # 2. Bags of visual words
#
# **How can pictures of any size become rows of numbers that a classifier can compare?**
#
# Comparing pixels fails: move an object a little and every pixel changes. Instead we treat a
# picture as a text. We cut it into small patches, give each patch the name of the *visual word*
# that it most resembles, and count the words. You will learn:
#
# - where to look: on a grid, or at corners;
# - how SIFT describes a patch, by writing it yourself;
# - how k-means invents a vocabulary, and what the counts forget.
#
# This is the thesis's sections 3.2 and 3.3. Its four feature sets are:
#
# | Name | Points | Descriptor | Words |
# |---|---|---|---|
# | `dSIFT500` | 15-pixel grid, four sizes | SIFT | 500 |
# | `dSIFT300` | 6-pixel grid | SIFT | 300 |
# | `hSIFT300` | Harris-Laplace corners | SIFT | 300 |
# | `hCSIFT300` | Harris-Laplace corners | SIFT on red, green and blue | 300 |

# %%
import math

import numpy as np

import vocat
from vocat import cached
from vocat.data.writing import feature_table
from vocat.lessons.chapter import Chapter
from vocat.lessons.datasets import open_dataset
from vocat.lessons.exercises import check
from vocat.lessons.parameters import check_parameters, note_defaults
from vocat.lessons.timing import seconds
from vocat.views import diagrams, pictures, plots

# %% tags=["parameters"]
dataset = "demo"
feature_set = "dSIFT500"  # A name, with any options after a colon.
official_classes = False
seed = 0
reading = {}  # Keywords for load_dataset, such as label_column.
out = ""  # A folder in which to save the tables and figures.
note_defaults(globals())

# %%
check_parameters(globals())
data = open_dataset(dataset, official_classes, seed, **reading)
chapter = Chapter(data, out, feature_set)

# %% [markdown]
# ## Where to look
#
# Slide a small window over a picture. On a blank wall nothing changes. On an **edge** the view
# changes as you cross it, but not as you slide along it. At a **corner** it changes whichever way
# you move, so a corner can be found again in another picture. A **blob** is a spot that differs
# from all round it, and it has a size as well as a place.

# %%
busiest = data.train.labels.sum(axis=1).argmax()
image = vocat.read_image(data.train.paths[busiest], max_side=500)
grey = vocat.to_grey(image)
chapter.show(diagrams.edges_corners_blobs(grey))

# %% [markdown]
# The Harris-Laplace detector uses both of the last two. Over a window it averages products of the
# gradient $(g_x, g_y)$ into a matrix $M$, and keeps the peaks of
#
# $$\det M - 0.06 \, (\mathrm{trace} \, M)^2$$
#
# which is large only if the gradients point in more than one direction. It does this at many
# scales, and keeps a corner only at the scale where the blob response peaks too.
#
# The alternative is not to choose at all, and to take every point of a grid.

# %%
corners = vocat.harris_laplace(grey)
grid, _ = vocat.dense_sift(grey, step=15)

axes = pictures.gallery(
    [image, image], [f"{len(corners)} corners", f"{len(grid)} grid points"], columns=2
)
pictures.draw_points(axes[0], corners * [1, 1, 2], circles=True)
pictures.draw_points(axes[1], grid, circles=False)
chapter.show(axes)

# %% [markdown]
# Corners skip smooth areas, and the grid does not. Sky and water say a lot about what else is
# there, so it is not obvious which is better. Chapter 5 finds out.
#
# ## SIFT from scratch
#
# Brightness changes with the light, but the *direction* in which it changes mostly does not. SIFT
# lays 4 by 4 cells over a patch, and in each cell adds up the gradients that point in each of 8
# directions. That makes 128 numbers. Each gradient is shared between its nearest cells and
# directions, so that a small shift changes the numbers only a little.


# %%
def plain_sift(patch, cell):
    """The descriptor of a patch that is five cells wide."""
    dy, dx = np.gradient(patch)
    histogram = np.zeros((4, 4, 8))
    for y, x in np.ndindex(patch.shape):
        strength = math.hypot(dx[y, x], dy[y, x])
        direction = math.atan2(dy[y, x], dx[y, x]) / (2 * math.pi) * 8 % 8
        low, part = int(direction), direction % 1
        for row, column in np.ndindex(4, 4):
            share = max(0, 1 - abs(y / cell - row - 1)) * max(0, 1 - abs(x / cell - column - 1))
            histogram[row, column, low % 8] += strength * share * (1 - part)
            histogram[row, column, (low + 1) % 8] += strength * share * part
    window = np.exp(-((np.arange(4) - 1.5) ** 2) / 8)  # The middle of the patch counts most.
    values = (histogram * np.outer(window, window)[..., None]).ravel()
    values = np.minimum(values / np.linalg.norm(values), 0.2)  # No one edge may dominate.
    return values / np.linalg.norm(values)


# %%
cell = 6
points, descriptors = vocat.dense_sift(grey, step=6, bin_size=cell)
patches = {
    number: grey[y - 15 : y + 16, x - 15 : x + 16]
    for number, (x, y) in enumerate(points[:, :2].astype(int))
    if 15 <= x < grey.shape[1] - 15 and 15 <= y < grey.shape[0] - 15
}
if patches:
    number = max(patches, key=lambda number: patches[number].std())
    ours = plain_sift(patches[number], cell)
    assert ours @ descriptors[number] > 0.999
    chapter.show(pictures.descriptor_stars(ours, patches[number][3:-3, 3:-3]))

    slow = seconds(lambda: plain_sift(patches[number], cell))
    fast = seconds(lambda: vocat.dense_sift(grey, 6, cell)) / len(points)
    chapter.say(
        f"The cosine between ours and the package's is {ours @ descriptors[number]:.5f}. Ours "
        f"takes {slow * 1e3:.0f} ms a descriptor and the package {fast * 1e6:.2f} µs: it is "
        "compiled, and neighbouring descriptors share their cells."
    )

# %% [markdown]
# Each star is a cell, and each ray points from dark towards light.
#
# ## A vocabulary
#
# No two descriptors are exactly equal, so we cannot count them yet. k-means finds a few hundred
# typical ones among a sample from the training pictures. These centres $c_k$ are the visual words,
# and a descriptor $d$ becomes the word
#
# $$\mathrm{word}(d) = \arg\min_k \Vert d - c_k \Vert$$
#
# `cached(f, ...)` is `f(...)`, kept on disk. Later chapters ask for the same counts and get them
# at once.

# %%
bag = vocat.BagOfWords.named(feature_set, random_state=seed)
labels = [data.train.target] if bag.learns_from_labels else []  # See chapter 6.
bag = cached(bag.fit, data.train.paths, *labels)
counts = {name: cached(bag.transform, split.paths) for name, split in data.splits.items()}

for name, split in data.splits.items():
    chapter.export(name, feature_table(counts[name], split, data.classes))

# %% [markdown]
# Move the point and watch its descriptor. Then step through the words: some are an edge at one
# angle, some a texture, and some only noise. Does any word belong to a single kind of object?

# %%
vocat.FeatureExplorer(data.train.paths, bag, caption=data.title)

# %% [markdown]
# ## The bag
#
# Each picture is now one row of counts. Here is the picture from above, beside the average.

# %%
shares = counts["train"] / counts["train"].sum(axis=1, keepdims=True).clip(1)
order = np.argsort(-shares.mean(axis=0))
lines = {"this picture": shares[busiest], "the average picture": shares.mean(axis=0)}
series = {name: dict(enumerate(line[order])) for name, line in lines.items()}
chapter.show(
    plots.sweep(series, xlabel="visual words, commonest first", ylabel="share of words (%)")
)

lengths = np.concatenate([table.sum(axis=1) for table in counts.values()])
low, middle, high = np.percentile(lengths, [10, 50, 90])
chapter.say(
    f"With {feature_set}, the median picture has {middle:,.0f} words, and four in five have "
    f"{low:,.0f} to {high:,.0f}.",
    finding=True,
)
if data.official_voc and bag.detector != "dense":
    chapter.say("The thesis found 600 to 2,500 corners in most pictures.", finding=True)
if empty := [name for name, length in zip(data.everything.ids, lengths) if not length]:
    chapter.say(f"These pictures have no words at all, and keep empty rows: {', '.join(empty)}.")

# %% [markdown]
# The counts forget *where* each word was. Cut a picture into large tiles and shuffle them, and its
# row hardly changes. That is why a moved object is no longer a problem, and also why the bag
# cannot see shape.
#
# ## Recap
#
# - A detector picks points, SIFT describes the gradients round each, and k-means names them.
# - A picture becomes a row of word counts, whatever its size.
# - The vocabulary is fitted on training pictures only, and without their labels.
#
# Next, [chapter 3](03_svm.ipynb) draws boundaries between these rows.

# %% [markdown]
# ## Exercises
#
# Write each function, and run its cell to check it.
#
# **1.** A descriptor's four cell centres span `3 * cell + 1` pixels, and must lie inside the
# picture. How many descriptors fit on a grid that starts at pixel 0?


# %% tags=["exercise"]
def grid_size(width, height, step, cell):
    return ...  # Your answer.


check(grid_size)


# %% jupyter={"source_hidden": true, "outputs_hidden": true} tags=["solution"]
# Solution 1
def grid_size(width, height, step, cell):
    return len(range(0, width - 3 * cell, step)) * len(range(0, height - 3 * cell, step))


check(grid_size, must_pass=True)

# %% [markdown]
# **2.** For each row of `descriptors`, find the number of the nearest row of `centres`. Try it
# without a loop.


# %% tags=["exercise"]
def nearest_word(descriptors, centres):
    return ...  # Your answer.


check(nearest_word)


# %% jupyter={"source_hidden": true, "outputs_hidden": true} tags=["solution"]
# Solution 2
def nearest_word(descriptors, centres):
    return ((descriptors[:, None] - centres) ** 2).sum(axis=2).argmin(axis=1)


check(nearest_word, must_pass=True)

# %% [markdown]
# **3.** Write SIFT's last step: scale to unit length, cap each value at 0.2, and scale again. What
# happens to the result if the picture's contrast is doubled?


# %% tags=["exercise"]
def tame(values):
    return ...  # Your answer.


check(tame)


# %% jupyter={"source_hidden": true, "outputs_hidden": true} tags=["solution"]
# Solution 3
def tame(values):
    capped = np.minimum(values / np.linalg.norm(values), 0.2)
    return capped / np.linalg.norm(capped)


check(tame, must_pass=True)
