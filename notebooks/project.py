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
# # A project: your own photographs
#
# **Can you sort a whole folder by labelling only a few of its pictures?**
#
# Set `folder` below to your own photographs. They need no labels yet. If you leave it empty, we
# practise on a temporary folder of drawn scenes, two thirds of which are labelled already, one of
# them wrongly.
#
# Each step is one of the `vocat` commands, so you can also type it in a terminal. The first run
# downloads a pretrained network of 88 MB.

# %%
import io
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd

import vocat
from vocat.lessons.chapter import Chapter
from vocat.lessons.datasets import open_dataset
from vocat.lessons.parameters import check_parameters, note_defaults
from vocat.views import pictures

# %% tags=["parameters"]
folder = ""  # Your photographs.
results = "my-project"  # A folder for the model, its report and the sorted copies.
precision = 0.8  # The share of its labels that the model must get right.
note_defaults(globals())

# %%
check_parameters(globals())
photos, work = Path(folder).expanduser(), Path(results).expanduser()
if not folder:
    work = Path(tempfile.mkdtemp(prefix="vocat-project-"))
    photos, scenes = work / "photos", vocat.load_dataset("demo-scenes")
    some = scenes.everything.take(scenes.everything.target < 3)
    some = some.take(range(0, len(some), 1 + len(some) // 200))
    photos.mkdir()
    names = [Path(shutil.copy(path, photos / f"{n}.jpg")).name for n, path in enumerate(some.paths)]
    known = pd.DataFrame({"file": names, "label": [scenes.classes[c] for c in some.target]})
    known = known.sample(frac=2 / 3, random_state=0)
    known.iloc[0, 1] = next(label for label in known.label if label != known.iloc[0, 1])
    known.to_csv(photos / "labels.csv", index=False)


def run(*words):
    """Run a `vocat` command, and return what it prints."""
    line = [sys.executable, "-m", "vocat", *map(str, words)]
    done = subprocess.run(line, capture_output=True, encoding="utf-8", errors="replace")
    if done.returncode:
        raise vocat.InputError(done.stderr.strip())
    if words[0] == "predict":  # Its notes. Those of the other commands are in their reports.
        print(done.stderr, end="")
    return done.stdout.replace(str(work), work.name if folder else "practice")


# %% [markdown]
# ## 1. Label a few
#
# Click a picture, and type its label in the box. After that, each label has a number key. At the
# end of each batch the labeller learns, and then asks about the pictures that it is least sure of.
# Every label is saved at once, in `labels.csv` among the photographs.
#
# Give at least ten of each class before you go on. If your photographs are labelled already, by
# folders or a table, skip this cell.

# %%
vocat.Labeller(photos)

# %% [markdown]
# ## 2. See how it is read
#
# Check the classes and their sizes. A misspelt label shows up here as a class of its own.

# %%
data = open_dataset(photos)
chapter = Chapter(data)

# %% [markdown]
# ## 3. Train
#
# With `--all`, the model learns from every label, and each picture is scored as if it had been left
# out. The labeller chose hard pictures on purpose, so these scores are lower than the ones that you
# can expect on the rest of the folder.

# %%
model = work / "model.vocat"
print(run("train", photos, "--all", "--out", model))

# %% [markdown]
# ## 4. Look at the mistakes
#
# These are the labels that the model disagrees with most. Some may be its mistakes, and some yours.
# Correct yours in `labels.csv`, and train again: it is much quicker the second time. The report has
# the whole list.

# %%
suspects = pd.read_csv(work / "model-report/suspects.csv", dtype=str).head(8)
paths = dict(zip(data.everything.ids, data.everything.paths))
images = [vocat.read_image(paths[name], 300) for name in suspects.image]
headings = [f"{name[-16:]}: {label}" for name, label in zip(suspects.image, suspects.true_labels)]
chapter.show(pictures.gallery(images, headings), title="The labels that are least certain")

# %% [markdown]
# ## 5. Choose a threshold
#
# How much does it cost to be careful? Drag the threshold, and see how many pictures of a class you
# give up for each false alarm that you avoid. Then set `precision` at the top.

# %%
scores = pd.read_csv(work / "model-report/scores.csv", dtype={"image": str}).set_index("image")
scored = data.everything.take(pd.Index(data.everything.ids).get_indexer(scores.index))
values = scores.iloc[:, 1 : 1 + len(data.classes)].to_numpy()
vocat.ThresholdInspector(scored.indicator, values, classes=data.classes, photos=scored.paths)

# %% [markdown]
# ## 6. Sort
#
# A threshold that only just reaches your precision on these pictures would often fall short on new
# ones. So `predict` leaves a margin for luck, and says so if you have too few labels for one.
#
# It copies each photograph into a folder for its label. Those that it is unsure of, and those that
# look like none of your classes, go into folders of their own. Look through those by hand.

# %%
options = "--precision", precision, "--details", "--sort-into", work / "sorted"
answers = pd.read_csv(io.StringIO(run("predict", model, photos, *options)), dtype={"labels": str})
counts = pd.crosstab(answers.labels.fillna("(none)"), answers.status)
chapter.table(counts.rename_axis(index="label", columns=None), "Where the photographs went")
