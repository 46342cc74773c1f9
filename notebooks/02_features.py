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
# This is the thesis's sections 3.2 and 3.3. The numbers that stand for a picture are its
# **features**, and one way of making them is a **feature set**. The thesis has four, whose parts
# this chapter explains:
#
# | Name | Points | Descriptor | Words |
# |---|---|---|---|
# | `dSIFT500` | 15-pixel grid, four sizes | SIFT | 500 |
# | `dSIFT300` | 6-pixel grid | SIFT | 300 |
# | `hSIFT300` | Harris-Laplace corners | SIFT | 300 |
# | `hCSIFT300` | Harris-Laplace corners | SIFT on red, green and blue | 300 |

# %%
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
chapter.show(
    diagrams.edges_corners_blobs(grey), title="Where each kind of detector responds, in black"
)

# %% [markdown]
# The **gradient** $(g_x, g_y)$ at a pixel says how fast the brightness changes across and down. The
# Harris-Laplace detector averages $g_x^2$, $g_x g_y$ and $g_y^2$ over a window, and sets them out
# as a 2 by 2 matrix $M$. It then keeps the peaks of
#
# $$\det M - 0.06 \, (\mathrm{trace} \, M)^2$$
#
# which is large only if the gradients point in more than one direction. It does this with windows
# of many sizes, and keeps each corner at the size where it looks most like a blob.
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
chapter.show(axes, title="Two ways to choose points. A circle shows the size of its corner")

# %% [markdown]
# Corners skip smooth areas, and the grid does not. Sky and water say a lot about what else is
# there, so it is not obvious which is better. Chapter 5 finds out.
#
# ## SIFT from scratch
#
# Next we need a **descriptor**: a short list of numbers that is nearly the same for patches that
# look alike. We will build the best known one, SIFT (Lowe, 2004), in four steps on a single patch.
#
# **Step 1: gradients.** Brightness changes with the light, but the *direction* in which it changes
# mostly does not. So we describe each pixel by its gradient's strength and direction.

# %%
cell, half = 6, 15  # The patch is five cells wide, and we take the busiest that we can find.
padded = np.pad(grey, half + 1, mode="reflect")
points, descriptors = vocat.dense_sift(padded, step=6, bin_size=cell)
patches = {
    number: padded[y - half : y + half + 1, x - half : x + half + 1]
    for number, (x, y) in enumerate(points[:, :2].astype(int))
    if half <= x < padded.shape[1] - half and half <= y < padded.shape[0] - half
}
number = max(patches, key=lambda number: patches[number].std())
patch = patches[number]

dy, dx = np.gradient(patch)
strength, direction = np.hypot(dx, dy), np.arctan2(dy, dx)

# %% [markdown]
# **Step 2: eight directions.** We sort the gradients into eight layers, one for each point of the
# compass. A gradient that points between two of them is shared between both, by the *tent* function
#
# $$t(d) = \max(0, \, 1 - |d|)$$
#
# where $d$ is how far away it points, in eighths of a turn. Sharing means that a slight turn of the
# patch changes the numbers only slightly.


# %%
def tent(distance):
    return np.maximum(0, 1 - abs(distance))


eighths = direction / (2 * np.pi) * 8
layers = np.array([strength * tent((eighths - k + 4) % 8 - 4) for k in range(8)])

brightest = strength.max() + 1e-9
sheets = [patch, 1 - strength / brightest, *(1 - layers / brightest)]
compass = ["east", "south-east", "south", "south-west", "west", "north-west", "north", "north-east"]
axes = pictures.gallery(sheets, ["the patch", "all gradients", *compass], columns=5)
chapter.show(axes, title="A patch's gradients, sorted by the way from dark to light")

# %% [markdown]
# **Step 3: sixteen cells.** We lay 4 by 4 cells over the patch, and add up each layer within each
# cell. The same tent shares each pixel between its nearest cells, so a small shift matters little
# too. That leaves 4 × 4 × 8 = 128 numbers.

# %%
shares = tent(np.arange(len(patch)) / cell - np.arange(1, 5)[:, None])  # A row for each cell.
histogram = np.stack([shares @ layer @ shares.T for layer in layers], axis=-1)

window = np.exp(-((np.arange(4) - 1.5) ** 2) / 8)  # The middle of the patch counts most.
values = (histogram * np.outer(window, window)[..., None]).ravel()

# %% [markdown]
# **Step 4: forget the contrast.** Scaling the numbers to unit length makes a dim patch equal to a
# bright one. We then cap them at 0.2, so that no single glaring edge can dominate, and scale them
# again. Finally we check the result against the package's.

# %%
capped = np.minimum(values / (np.linalg.norm(values) + 1e-12), 0.2)
ours = capped / (np.linalg.norm(capped) + 1e-12)

gap = abs(ours - descriptors[number]).max()
assert gap < 0.02
chapter.show(
    pictures.descriptor_stars(ours, patch[3:-3, 3:-3]),
    title="The finished descriptor. Each star is a cell, and each ray is one of the 128 numbers",
)
each = seconds(lambda: vocat.dense_sift(padded, 6, cell)) / len(points)
chapter.say(
    f"Our 128 numbers are within {gap:.4f} of the package's. It takes {each * 1e6:.1f} "
    "microseconds a descriptor, because it is compiled and neighbouring patches share their cells."
)

# %% [markdown]
# ## A vocabulary
#
# No two descriptors are exactly equal, so we cannot count them yet. The **k-means** method finds a
# few hundred typical ones among a sample from the training pictures. It gives each descriptor to
# its nearest centre, moves each centre to the mean of its descriptors, and repeats. The centres
# $c_k$ are the visual words, and the list of them is the *vocabulary* or **codebook**. A descriptor
# $d$ becomes the nearest word:
#
# $$\mathrm{word}(d) = \arg\min_k \Vert d - c_k \Vert$$
#
# `cached(f, ...)` calls `f(...)` and keeps the result on disk, so later chapters get the same
# counts at once.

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
# Each picture is now one row of counts: a **bag of words**. Divided by its total, the row is called
# a *histogram*. Here is that of the chapter's first picture, beside the average.

# %%
shares = counts["train"] / counts["train"].sum(axis=1, keepdims=True).clip(1)
order = np.argsort(-shares.mean(axis=0))
lines = {"this picture": shares[busiest], "the average picture": shares.mean(axis=0)}
series = {name: dict(enumerate(line[order])) for name, line in lines.items()}
chapter.show(
    plots.sweep(series, xlabel="visual words, commonest first", ylabel="share of words (%)"),
    title="One picture's histogram of words",
)

lengths = np.concatenate([table.sum(axis=1) for table in counts.values()])
low, middle, high = np.percentile(lengths, [10, 50, 90])
spread = f" Four in five have {low:,.0f} to {high:,.0f}." if low < high else ""
chapter.say(f"With {feature_set}, a typical picture has {middle:,.0f} words.{spread}", finding=True)
if data.official_voc and bag.detector != "dense":
    chapter.say("The thesis found 600 to 2,500 corners in most pictures.", finding=True)
if empty := [name for name, length in zip(data.everything.ids, lengths) if not length]:
    chapter.say(f"These pictures have no words at all, and keep empty rows: {', '.join(empty)}.")

# %% [markdown]
# The counts forget *where* each word was. Cut a picture into large tiles and shuffle them, and its
# row hardly changes. That is why a moved object is no longer a problem, and also why the bag cannot
# see shape.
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
# Write each function, and run `check` to try it on small cases.
#
# **1.** A descriptor's four cell centres span `3 * cell + 1` pixels, and must lie inside the
# picture. How many descriptors fit on a grid that starts at pixel 0?


# %% tags=["exercise"]
def grid_size(width, height, step, cell):
    ### BEGIN SOLUTION
    return len(range(0, width - 3 * cell, step)) * len(range(0, height - 3 * cell, step))
    ### END SOLUTION


# %% tags=["check"]
check(grid_size)
### BEGIN HIDDEN TESTS
check(grid_size, ((40, 30, 10, 4), 6), must_pass=True)
### END HIDDEN TESTS

# %% [markdown]
# **2.** For each row of `descriptors`, find the number of the nearest row of `centres`. Try it
# without a loop.


# %% tags=["exercise"]
def nearest_word(descriptors, centres):
    ### BEGIN SOLUTION
    return ((descriptors[:, None] - centres) ** 2).sum(axis=2).argmin(axis=1)
    ### END SOLUTION


# %% tags=["check"]
check(nearest_word)
### BEGIN HIDDEN TESTS
check(
    nearest_word, (([[5, 5], [0, 1], [3, 0]], [[0, 0], [6, 6], [4, 0]]), [1, 0, 2]), must_pass=True
)
### END HIDDEN TESTS

# %% [markdown]
# **3.** Without looking back, write SIFT's last step as a function. What happens to the result if
# the picture's contrast is doubled?


# %% tags=["exercise"]
def tame(values):
    ### BEGIN SOLUTION
    capped = np.minimum(values / np.linalg.norm(values), 0.2)
    return capped / np.linalg.norm(capped)
    ### END SOLUTION


# %% tags=["check"]
check(tame)
### BEGIN HIDDEN TESTS
check(tame, (([2.0, 2.0, 0.0, 2.0, 2.0],), [0.5, 0.5, 0, 0.5, 0.5]), must_pass=True)
### END HIDDEN TESTS

# %% [markdown]
# **4. An experiment.** Which changes does a bag of words notice? Write the *overlap* of two
# pictures' histograms: for each word take the smaller of its two shares, and add those up. We try
# it on a picture that is dimmed, mirrored, and turned on its side. Before you run it, put those
# three changes in order, from the one that will matter least to the one that will matter most.


# %% tags=["exercise"]
def overlap(bag, first, second):
    ### BEGIN SOLUTION
    rows = bag.transform([first, second])
    histograms = rows / rows.sum(axis=1, keepdims=True).clip(1)
    return round(float(histograms.min(axis=0).sum()), 3)
    ### END SOLUTION


changed = {"dimmed": image / 2, "mirrored": image[:, ::-1], "on its side": np.rot90(image)}
print({change: overlap(bag, image, other) for change, other in changed.items()})

# %% tags=["check"]
### BEGIN HIDDEN TESTS
from sklearn.preprocessing import FunctionTransformer

as_they_are = FunctionTransformer(np.array)
assert np.isclose(overlap(as_they_are, [1, 3, 0], [4, 2, 2]), 0.5)
### END HIDDEN TESTS

# %% [markdown] tags=["explanation"]
# Dimming matters least, because step 4 removes contrast. Mirroring swaps left and right, so it
# leaves the words for level edges alone but changes the slanting ones. Turning the picture on its
# side changes nearly every direction, and so most words. This SIFT does not turn with the patch, on
# purpose: which way is up says a lot about a scene.
