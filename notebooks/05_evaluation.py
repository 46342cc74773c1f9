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
# # 5. Which model is better?
#
# **Is the difference between the two models real, and what is it made of?**
#
# You will learn:
#
# - what precision and recall trade, and how average precision sums that up;
# - how to choose a threshold;
# - how to tell a real difference from luck;
# - which of the thesis's conclusions survive that test.
#
# This is the thesis's chapter 6, with the error bars that it lacks. Figures and tables carry its
# numbers.

# %% tags=["parameters"]
dataset = "demo"
feature_sets = ["dSIFT500"]  # The thesis also has hCSIFT300, dSIFT300 and hSIFT300.
official_classes = False
seed = 0
n_topics = None
n_iter = 500
n_inference_iter = 1100
n_repeats = 5  # Seeds, and draws of smaller training sets.

# %%
import numpy as np

import vocat
from vocat.evaluation.curves import class_aps
from vocat.evaluation.intervals import chance_aps, interval
from vocat.evaluation.thresholds import best_threshold, confusion
from vocat.lessons.chapter import Chapter
from vocat.lessons.exercises import check
from vocat.lessons.parameters import check_parameters
from vocat.lessons.timing import seconds
from vocat.study import comparison, robustness, stages, thesis
from vocat.study.conclusions import thesis_conclusions
from vocat.study.tables import from_rows
from vocat.views import plots
from vocat.views.theme import panels

check_parameters(globals())
data = stages.open_dataset(dataset, official_classes, seed)
chapter = Chapter(data)

# %% [markdown]
# First we fetch the models of chapters 3 and 4, and choose each one's threshold on validation. The
# details below are for the first feature set.

# %%
counts = {c.name: c for c in (stages.features(data, name, seed) for name in feature_sets)}
results = {
    name: thesis.both_models(data, c, seed, n_topics, n_iter, n_inference_iter)
    for name, c in counts.items()
}
scores = {name: {m: r.test for m, r in models.items()} for name, models in results.items()}
thresholds = {
    name: {m: best_threshold(data.val.indicator, r.val) for m, r in models.items()}
    for name, models in results.items()
}
for name in results:
    chapter.record(name, scores[name], thresholds[name])

first, truth = next(iter(results)), data.test.indicator
chance = chance_aps(truth)

# %% [markdown]
# ## One threshold, two kinds of mistake
#
# A model gives each picture a score for each class, and says "yes" from some threshold up. A right
# yes is a **hit**, a wrong yes a **false alarm**, and a wrong no a **miss**.
#
# - **Precision** is the share of its yeses that are hits.
# - **Recall** is the share of the class's pictures that it finds.
# - **F** is their harmonic mean, which is high only if both are.
#
# Drag the threshold up. False alarms fall and misses rise. (The thesis's section 6.2.2 says the
# reverse, by a slip.) The pictures shown are those nearest the threshold, which will be the next
# to change sides.

# %%
vocat.ThresholdInspector(
    truth,
    scores,
    classes=data.classes,
    photos=data.test.paths,
    thresholds=thresholds,
    caption=data.title,
)

# %% [markdown]
# ## Average precision from scratch
#
# The curve shows every threshold at once, and **average precision** (AP) is its typical height.
# PASCAL VOC's *11-point* rule takes the recalls 0, 0.1, ..., 1, finds the best precision at each
# or beyond it, and averages them.


# %%
def plain_ap(labels, values):
    points = []
    for threshold in set(values):
        chosen = [label for label, value in zip(labels, values) if value >= threshold]
        points.append((sum(chosen), sum(chosen) / len(chosen)))
    # Recall is compared in whole numbers, because 3 * 0.1 > 0.3 in floating point.
    positives = sum(labels)
    return (
        sum(max(p for hits, p in points if 10 * hits >= level * positives) for level in range(11))
        / 11
    )


commonest = int(data.test.labels.sum(axis=0).argmax())
rows = np.argsort(~data.test.labels[:, commonest], kind="stable")[:: 1 + len(truth) // 2000]
rows = rows[~data.test.ignore[rows, commonest]]
example = data.test.labels[rows, commonest].tolist(), scores[first]["svm"][rows, commonest].tolist()

assert abs(plain_ap(*example) - vocat.average_precision(*example)) < 1e-12
ratio = seconds(lambda: plain_ap(*example)) / seconds(lambda: vocat.average_precision(*example))
chapter.say(
    f"Both give {plain_ap(*example):.4f}. The package sorts "
    "once instead of recounting at each threshold, "
    f"and is {ratio:,.0f} times as fast here."
)

# %% [markdown]
# Here are the curves of three classes. Random scores give a flat line at the class's frequency, so
# a curve must be read against that line and not against zero.

# %%
shown = comparison.showcase(data)
axes = panels(1, len(shown), size=(7, 3), squeeze=False)[0]
for ax, column in zip(axes, shown):
    curves = {model: values[:, column] for model, values in scores[first].items()}
    plots.pr_curves(truth[:, column], curves, heading=data.classes[column], ax=ax)
chapter.show(axes, "fig6-2_curves", f"Figure 6.2: precision and recall, {first}")

# %% [markdown]
# ## The headline, and how sure it is
#
# **Mean AP** averages over classes, each counting alike. Another sample of test pictures would
# give another value. The **bootstrap** imitates that: draw as many pictures as we have, with
# replacement, score them, and repeat 1,000 times.
#
# To compare two models, score both on the *same* draws and subtract. The luck that they share then
# cancels. Interpolated AP runs high on resamples, so each interval is shifted back by that bias.

# %%
bootstrap = chapter.bootstrap
maps = {
    name: {m: bootstrap.mean_ap(s) for m, s in models.items()} for name, models in scores.items()
}
title = "Table 6.1: test mean AP (%, 11-point rule), with 95% intervals"
chapter.table(comparison.table_6_1(data, maps), title, "table6-1", headline=True)

dots = {
    f"{name}, {m}": interval(draws) for name, models in maps.items() for m, draws in models.items()
}
ax = plots.intervals(
    dots,
    xlabel="test mean AP (%)",
    chance=np.nanmean(chance),
    published=comparison.published_maps(data),
)
chapter.show(ax, "table6-1", "Table 6.1 as a picture")

# %% [markdown]
# The number also depends on things that are not the model:
#
# - **The rule.** Since 2010 VOC has used the *area* under the curve. The thesis drew its curves
#   from the thresholds 0, 0.01, ..., 1, which merges pictures with close scores.
# - **The summary.** The thesis's Figure 6.9 compares *median* AP with the VOC challenge's entries.
# - **The seed** of the sampler, and of the SVM's folds. These reruns give LDA only 30 sweeps.
# - **The test set.** AP rises on smaller sets, and with a class's frequency. On VOC, the last
#   column imitates the thesis's 759 pictures, 27% of them with people.

# %%
seeds = range(seed, seed + n_repeats)
reruns = {
    name: {m: robustness.over_seeds(data, counts[name], r.model, seeds) for m, r in models.items()}
    for name, models in results.items()
}
chapter.table(
    comparison.sensitivity(data, scores, reruns), "What else moves mean AP (%)", "sensitivity"
)

medians = {
    f"{name}, {m}": interval(np.nanmedian(bootstrap.class_aps(s), axis=1))
    for name, models in scores.items()
    for m, s in models.items()
}
ax = plots.intervals(medians, xlabel="test median AP (%)", chance=np.nanmedian(chance))
chapter.show(
    ax, "fig6-9_median_ap", "Figure 6.9: median AP (the challenge's entries used another test set)"
)

# %% [markdown]
# Chapters 3 and 4 chose settings on validation. Here are their rankings, best first, with brackets
# round scores within half a point. A ranking made mostly of ties cannot be expected to repeat.

# %%
for number, table in comparison.selection_tables(data, counts, seed).items():
    chapter.table(table, f"Table {number}", f"table{number.split(':')[0].replace('.', '-')}")

# %% [markdown]
# ## Class by class
#
# A mean hides a lot. The black marks are what random scores would get.

# %%
aps = {name: {m: class_aps(truth, s) for m, s in models.items()} for name, models in scores.items()}
for name in aps:
    ax = plots.class_bars(aps[name], data.classes, ylabel="AP (%)", chance=chance, heading=name)
    chapter.show(ax, f"fig6-3_{name}", f"Figure 6.3: AP by class, {name}")

# %%
averaged = {m: np.mean([models[m] for models in aps.values()], axis=0) for m in ("svm", "lda")}
ax = plots.class_bars(
    averaged, data.classes, ylabel="AP (%)", chance=chance, heading="mean of the feature sets"
)
chapter.show(ax, "fig6-4_mean_by_class", "Figure 6.4: AP by class, over all feature sets")

leads = {name: models["svm"] - models["lda"] for name, models in aps.items()}
ax = plots.class_bars(leads, data.classes, ylabel="AP of SVM less LDA (points)")
chapter.show(ax, "fig6-5_ap_difference", "Figure 6.5: the SVM's lead in AP")

# %% [markdown]
# The thesis notes that common classes score higher, and credits their extra training pictures. But
# chance rises with frequency too. What counts is the height above the dashed line.

# %%
sizes = data.train.labels.sum(axis=0).clip(1)
ax = plots.scatter(
    sizes, averaged, xlabel="training pictures of the class", ylabel="AP (%)", chance=chance
)
chapter.show(ax, "ap_against_frequency", "AP against a class's frequency")

# %% [markdown]
# ## Committing to a threshold
#
# In use, a model must answer yes or no. The best F at *any* threshold shows what each model could
# do, with hindsight. An honest threshold comes from validation: we take the one with the best F
# averaged over classes.


# %%
def best_f(values):
    return np.fmax.reduce(confusion(truth, values).f_measure, axis=0)


leads = {name: best_f(models["svm"]) - best_f(models["lda"]) for name, models in scores.items()}
ax = plots.class_bars(leads, data.classes, ylabel="best F of SVM less LDA (points)")
chapter.show(ax, "fig6-6_best_f_difference", "Figure 6.6: the SVM's lead in best F")

on_validation = {m: r.val for m, r in results[first].items()}
ax = plots.threshold_curves(
    data.val.indicator, on_validation, published=0.09 if data.official_voc else None
)
chapter.show(ax, "fig6-7_threshold", f"Figure 6.7: macro F on validation, {first}")

# %% [markdown]
# Now compare accuracy and F at those thresholds. Find a class whose accuracy is high and whose F
# is low, and remember chapter 1's classifier that always said no. The black marks are now
# the best that one constant answer can do.

# %%
for name in results:
    axes = comparison.at_threshold(data, name, scores[name], thresholds[name])
    number = "6-8" if name == first else "8-1"
    chapter.show(
        axes, f"fig{number}_{name}", f"Figure {number.replace('-', '.')}: accuracy and F, {name}"
    )

# %% [markdown]
# There are two ways to average over classes. **Macro** averages each class's score. **Micro** adds
# up all their counts first, so the common classes rule it.

# %%
rows = {}
for model, values in scores[first].items():
    at = confusion(truth, values, thresholds[first][model])
    for kind, average in (("macro", at.macro), ("micro", at.micro)):
        measures = ("accuracy", "precision", "recall", "f_measure")
        rows[f"{model}, {kind}"] = {measure: float(average(measure)) for measure in measures}
chapter.table(from_rows(rows, "model"), f"At the validation threshold, {first} (%)", "averages")

axes = panels(1, len(scores), size=(min(7, 4 * len(scores)), 2.9), squeeze=False)[0]
for ax, (name, models) in zip(axes, scores.items()):
    curves = {model: values[:, shown[0]] for model, values in models.items()}
    plots.pr_curves(truth[:, shown[0]], curves, heading=f"{data.classes[shown[0]]}, {name}", ax=ax)
chapter.show(axes, "fig8-2_curves", "Figure 8.2: one class on each feature set")

# %% [markdown]
# ## With less training data
#
# The thesis's last experiment shrinks the training set, and finds that LDA loses a smaller share
# of its score. It drew each subset once; we draw several. Keep the chance line in view, because a
# model that starts near it has little to lose.

# %%
less_data = {
    size: robustness.with_less_data(data, counts[first], results[first], size, seeds)
    for size in robustness.training_sizes(data)
}
curves = {
    model: {
        size: [vocat.mean_average_precision(truth, s) for s in runs[model]]
        for size, runs in less_data.items()
    }
    for model in ("svm", "lda")
}
chapter.table(
    comparison.table_6_2(data, first, curves),
    f"Table 6.2: test mean AP (%) with less data, {first}",
    "table6-2",
)
ax = plots.sweep(
    curves,
    xlabel="training pictures",
    ylabel="test mean AP (%)",
    chance=np.nanmean(chance),
    log=True,
)
chapter.show(ax, "table6-2", "Table 6.2 as a picture; bands span the draws")

# %% [markdown]
# ## Does a bigger codebook help?
#
# The thesis credits `dSIFT500`'s lead to its 500 words. But that set also has another grid and
# four sizes of patch. A fair test changes the number of words and nothing else.

# %%
codebooks = {}
if "dSIFT500" in results and data.has_photographs:
    for n_words in (300, 500):
        same_descriptors = stages.features(data, "dSIFT500", seed, n_words=n_words)
        codebooks[n_words] = {
            model: robustness.over_seeds(data, same_descriptors, result.model, seeds)
            for model, result in results["dSIFT500"].items()
        }
    rows = {
        n_words: {
            m: np.mean([vocat.mean_average_precision(truth, s) for s in fits[m]]) for m in fits
        }
        for n_words, fits in codebooks.items()
    }
    chapter.table(
        from_rows(rows, "words"), "Test mean AP (%) on identical descriptors", "codebooks"
    )

# %% [markdown]
# ## The thesis's conclusions, tested
#
# Each claim becomes a number that should be above zero. It *holds* if its whole 95% interval is
# above zero, and *does not hold* if all of it is below. With this many claims, expect about one
# verdict to be luck.

# %%
verdicts = thesis_conclusions(data, bootstrap, results, less_data, codebooks)
chapter.table(verdicts, "The thesis's conclusions", "conclusions")

# %% [markdown]
# ## Recap
#
# - A threshold trades false alarms for misses. AP judges the ranking at all thresholds.
# - Read every score against chance, and name its rule.
# - Compare models on the same resamples. A difference whose interval spans zero is not a finding.
#
# That completes the thesis. [Chapter 6](06_scenes.ipynb) turns to a second paper, and [chapter
# 7](07_open_questions.ipynb) asks whether a topic model can win after all.

# %% [markdown]
# ## Exercises
#
# Write each function, and run its cell to check it.
#
# **1.** Compute F from the three counts. Make it give 0, and not an error, when there are misses
# but no yeses.


# %% tags=["exercise"]
def f_measure(hits, false_alarms, misses):
    return ...  # Your answer.


check(f_measure)


# %% jupyter={"source_hidden": true, "outputs_hidden": true} tags=["solution"]
# Solution 1
def f_measure(hits, false_alarms, misses):
    return 2 * hits / (2 * hits + false_alarms + misses)


check(f_measure, must_pass=True)

# %% [markdown]
# **2.** Given each class's hits and its number of positives, return the macro recall and the micro
# recall.


# %% tags=["exercise"]
def macro_and_micro(hits, positives):
    return ...  # Your answer.


check(macro_and_micro)


# %% jupyter={"source_hidden": true, "outputs_hidden": true} tags=["solution"]
# Solution 2
def macro_and_micro(hits, positives):
    return (hits / positives).mean(), hits.sum() / positives.sum()


check(macro_and_micro, must_pass=True)

# %% [markdown]
# **3.** Two models were scored on the same resamples. In what share of them does the first win?
# Try it on `maps[first]["svm"]` and `maps[first]["lda"]`. Why can it be near 1 even when two
# intervals overlap?


# %% tags=["exercise"]
def share_of_wins(ours, theirs):
    return ...  # Your answer.


check(share_of_wins)


# %% jupyter={"source_hidden": true, "outputs_hidden": true} tags=["solution"]
# Solution 3
def share_of_wins(ours, theirs):
    return (ours > theirs).mean()


check(share_of_wins, must_pass=True)
