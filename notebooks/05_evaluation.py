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
# This is the thesis's chapter 6, with the error bars that it lacks. Our figures and tables are
# numbered as its own are.

# %%
import numpy as np
import pandas as pd
from scipy.stats import spearmanrho

import vocat
from vocat import mean_average_precision
from vocat.evaluation.curves import class_aps, defined_mean, median_average_precision
from vocat.evaluation.intervals import Bootstrap, chance_aps, interval
from vocat.evaluation.thresholds import best_threshold, confusion
from vocat.lessons import published
from vocat.lessons.chapter import Chapter
from vocat.lessons.datasets import open_dataset
from vocat.lessons.exercises import check
from vocat.lessons.parameters import check_parameters, note_defaults
from vocat.lessons.timing import seconds
from vocat.lessons.verdicts import lead_in_words, ranking, tiers
from vocat.study.features import counts_of
from vocat.study.tables import UNIT, from_rows
from vocat.views import plots
from vocat.views.theme import panels

# %% tags=["parameters"]
dataset = "demo"
feature_sets = ["dSIFT500"]  # The thesis also has hCSIFT300, dSIFT300 and hSIFT300.
official_classes = False
seed = 0
seeds = []  # Such as [0, 1, 2], to repeat the final fit with other codebooks and seeds.
n_topics = None
n_iter = 500
n_inference_iter = 1100
n_repeats = 5  # Quick reruns of the models, and draws of smaller training sets.
reading = {}  # Keywords for load_dataset, such as label_column.
out = ""  # A folder in which to save the tables and figures.
note_defaults(globals())

# %%
check_parameters(globals())
data = open_dataset(dataset, official_classes, seed, **reading)
chapter = Chapter(data, out)
counts = {own.name: own for own in (counts_of(data, name, seed) for name in feature_sets)}
like_the_thesis = published.is_the_thesis_data(data)

# %% [markdown]
# ## The two contestants
#
# Chapters 3 and 4 chose each model's settings on validation. Here are those searches again, for
# every feature set. If you have run those chapters, the answers come from the cache.


# %%
def search(features, models, **options):
    """Each model's mean AP on validation."""
    return vocat.compare(data, features, models, seed, on="val", **options).mean_aps().iloc[0]


def short_fit(k, beta, sweeps):
    return vocat.GMLDA(n_topics=k, beta=beta, init="em", n_iter=sweeps, n_inference_iter=sweeps)


dense_words = counts_of(data, "dSIFT500", seed)
by_beta = {
    k: search(dense_words, {beta: short_fit(k, beta, 15) for beta in published.BETAS})
    for k in published.TOPIC_COUNTS
}
betas = {k: maps.idxmax() for k, maps in by_beta.items()}

by_combination, by_topics, svms, ldas = {}, {}, {}, {}
for name, features in counts.items():
    combinations = published.table_4_1(n_words=features.train.shape[1])
    machines = {number: vocat.PairwiseSVM(**settings) for number, settings in combinations.items()}
    by_combination[name] = search(features, machines, train_size=5000)
    svms[name] = machines[by_combination[name].idxmax()]

    by_topics[name] = search(features, {k: short_fit(k, beta, 20) for k, beta in betas.items()})
    k = n_topics or min(tiers(by_topics[name])[0])
    ldas[name] = {"n_topics": k, "beta": betas.get(k, 0.1)}

# %% [markdown]
# Now we fit the chosen models, and score them on the test split. Comparisons can be added together,
# so `result` holds them all. Where a figure below shows one feature set, it is the first.

# %%
sweeps = {"n_iter": n_iter, "n_inference_iter": n_inference_iter}
contestants = {
    name: {"svm": svms[name], "lda": vocat.GMLDA(**ldas[name], **sweeps)} for name in counts
}
result = sum(vocat.compare(data, name, contestants[name], seeds or seed) for name in counts)
chapter.record(result)

MODELS = "svm", "lda"
runs = {name: {model: result.runs_of((name, model))[0] for model in MODELS} for name in counts}
scores = {name: {model: runs[name][model].scores for model in MODELS} for name in counts}
thresholds = {
    name: {model: result.threshold(runs[name][model]) for model in MODELS} for name in counts
}
first, truth = next(iter(counts)), data.test.indicator
chance = chance_aps(truth)

# %% [markdown]
# ## One threshold, two kinds of mistake
#
# A model gives each picture a score for each class, and says "yes" from some threshold up. A right
# yes is a **hit**, a wrong yes a **false alarm**, and a wrong no a **miss**.
#
# - **Precision** is the share of its yeses that are hits.
# - **Recall** is the share of the class's pictures that it finds.
# - **F** is twice their product over their sum, which is high only if both are.
#
# Drag the threshold up. False alarms fall and misses rise. (The thesis's section 6.2.2 says the
# reverse, by a slip.) The pictures shown are those nearest the threshold, which will be the next to
# change sides.

# %%
result.inspect()

# %% [markdown]
# ## Average precision from scratch
#
# The curve shows every threshold at once, and **average precision** (AP) is its typical height.
# PASCAL VOC's *11-point* rule takes the recalls 0, 0.1, ..., 1, finds the best precision at each or
# beyond it, and averages them.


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
if data.official_voc:
    shown = [data.classes.index(name) for name in ("person", "car", "bottle")]
else:  # A common, a middling and a rare class.
    by_size = np.argsort(-data.test.labels.sum(axis=0))[: data.test.labels.any(axis=0).sum()]
    shown = list(dict.fromkeys(by_size[[0, len(by_size) // 2, -1]]))

axes = panels(1, len(shown), size=(7, 3), squeeze=False)[0]
for ax, column in zip(axes, shown):
    curves = {model: values[:, column] for model, values in scores[first].items()}
    plots.pr_curves(truth[:, column], curves, heading=data.classes[column], ax=ax)
chapter.show(axes, "fig6-2_curves", f"Figure 6.2: precision and recall, {first}")

# %% [markdown]
# ## The headline, and how sure it is
#
# **Mean AP** averages over classes, each counting alike. Another sample of test pictures would give
# another value. The **bootstrap** imitates that: draw as many pictures as we have, with
# replacement, score them, and repeat 1,000 times.
#
# To compare two models, score both on the *same* draws and subtract. The luck that they share then
# cancels. The middle 95% of the differences make a **95% interval**, which we write in brackets. AP
# tends to come out a little high on such draws, so each interval is shifted back by that much.

# %%
maps = {name: {model: result.draws((name, model)) for model in MODELS} for name in counts}
average = {model: np.mean([maps[name][model] for name in maps], axis=0) for model in MODELS}
theirs = dict(published.TABLE_6_1) if like_the_thesis else {}
if set(maps) <= set(theirs):
    theirs["average"] = pd.DataFrame(theirs)[list(maps)].mean(axis=1)

lines = maps | {"average": average} if len(maps) > 1 else maps
rows = {name: {} for name in lines}
for name, draws in lines.items():
    for model in MODELS:
        rows[name][model.upper()] = interval(draws[model], UNIT)
        if name in theirs:
            rows[name][f"thesis {model.upper()}"] = theirs[name][model]
    rows[name]["the SVM's lead"] = interval(draws["svm"] - draws["lda"])

title = "Table 6.1: test mean AP (%, 11-point rule), with 95% intervals"
chapter.table(from_rows(rows, "feature set"), title, "table6-1", headline=True)

marks = {f"{name}, {model}": theirs[name][model] for name in theirs for model in MODELS}
dots = {f"{name}, {model}": result.mean_ap((name, model)) for name, model in result.pairs}
ax = plots.intervals(dots, xlabel="test mean AP (%)", chance=result.chance, published=marks)
chapter.show(ax, "table6-1", "Table 6.1 as a picture")

lead = lead_in_words("the SVM", "the topic model", interval(average["svm"] - average["lda"]))
chapter.conclude(
    f"We compared a support vector machine (SVM) with a topic model (LDA) on {len(truth):,} test "
    f"pictures, which they saw as bags of visual words ({', '.join(counts)}). In mean average "
    f"precision, the SVM scores {100 * average['svm'][0]:.1f}, the topic model "
    f"{100 * average['lda'][0]:.1f}, and random guessing {100 * result.chance:.1f}. So {lead}"
)

# %% [markdown]
# Mean AP also depends on things that are not the model:
#
# - **The rule.** Since 2010 VOC has used the *area* under the curve. The thesis drew its curves
#   from the thresholds 0, 0.01, ..., 1, which merges pictures with close scores.
# - **The summary.** The thesis's Figure 6.9 compares *median* AP with the VOC challenge's entries.
# - **The seed** of the sampler, and of the SVM's folds. These reruns keep the counts, and give LDA
#   only 30 sweeps after its start from EM.
# - **The test set.** AP rises on smaller sets, and with a class's frequency. On VOC, the last
#   column imitates the thesis's 759 pictures, 27% of them with people.


# %%
def rerun(name, features, **options):
    """The models that were chosen for a feature set, fitted again with each of several seeds."""
    models = {"svm": svms[name], "lda": vocat.GMLDA(**ldas[name])}
    return vocat.compare(data, {name: features}, models, range(seed, seed + n_repeats), **options)


def over_seeds(comparison, pair):
    return [mean_average_precision(truth, run.scores) for run in comparison.runs_of(pair)]


def on_sets_like_the_thesis(values, n_draws=50):
    rng, people = np.random.default_rng(0), data.test.labels[:, data.classes.index("person")]
    found = []
    for _ in range(n_draws):
        some = rng.permutation(np.flatnonzero(people))[: published.TEST_PEOPLE]
        others = rng.permutation(np.flatnonzero(~people))[: published.TEST_SIZE - len(some)]
        drawn = np.concatenate([some, others])
        found.append(mean_average_precision(truth[drawn], values[drawn]))
    return np.mean(found)


reruns, rows = sum(rerun(name, counts[name]) for name in counts), {}
for name, model in result.pairs:
    values, by_seed = scores[name][model], over_seeds(reruns, (name, model))
    row = rows[f"{name}, {model}"] = {
        "11-point": mean_average_precision(truth, values),
        "area": mean_average_precision(truth, values, "area"),
        "0.01 grid": mean_average_precision(truth, np.floor(100 * values)),
        "median AP": median_average_precision(truth, values),
        "lowest seed": min(by_seed),
        "highest seed": max(by_seed),
    }
    if like_the_thesis:
        row["thesis-like test set"] = on_sets_like_the_thesis(values)
chapter.table(from_rows(rows, "model"), "What else moves mean AP (%)", "sensitivity")

# %%
medians = {
    f"{name}, {model}": interval(np.nanmedian(result.class_draws((name, model)), axis=1), UNIT)
    for name, model in result.pairs
}
ax = plots.intervals(medians, xlabel="test median AP (%)", chance=np.nanmedian(chance))
chapter.show(
    ax, "fig6-9_median_ap", "Figure 6.9: median AP (the challenge's entries used another test set)"
)

# %% [markdown]
# Here is how the searches at the top ranked their settings, best first, with brackets round scores
# within half a point. A ranking made mostly of ties cannot be expected to repeat.


# %%
def rankings(searches, heading, in_the_thesis):
    rows = {}
    for key, found in searches.items():
        rows[key] = {"ours": ranking(found), "best minus worst": found.max() - found.min()}
        if like_the_thesis:
            rows[key]["thesis"] = in_the_thesis.get(key)
    return from_rows(rows, heading)


table = rankings(by_combination, "feature set", published.TABLE_4_2)
chapter.table(table, "Table 4.2: the SVM's combinations", "table4-2")
table = rankings(by_beta, "K", published.TABLE_5_2)
chapter.table(table, "Table 5.2: beta for each K", "table5-2")
table = rankings(by_topics, "feature set", published.TABLE_5_3)
chapter.table(table, "Table 5.3: K for each feature set", "table5-3")

# %% [markdown]
# ## Class by class
#
# A mean can hide a lot, so here is each class's AP. The black marks are what random scores would
# get.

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
ax = plots.class_bars(leads, data.classes, ylabel="the SVM's lead in AP (points)")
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
ax = plots.class_bars(leads, data.classes, ylabel="the SVM's lead in best F (points)")
chapter.show(ax, "fig6-6_best_f_difference", "Figure 6.6: the SVM's lead in best F")

on_validation = {model: run.val_scores for model, run in runs[first].items()}
ax = plots.threshold_curves(
    data.val.indicator, on_validation, published=0.09 if data.official_voc else None
)
chapter.show(ax, "fig6-7_threshold", f"Figure 6.7: macro F on validation, {first}")

# %% [markdown]
# Now compare accuracy and F at those thresholds. Find a class whose accuracy is high and whose F is
# low, and remember chapter 1's classifier that always said no. The black marks are now the best
# that one constant answer can do.

# %%
zeros = np.zeros(truth.shape)
never, always = confusion(truth, zeros, 1), confusion(truth, zeros, 0)
blind = np.maximum(never.accuracy, always.accuracy)

for name in counts:
    at = {model: confusion(truth, scores[name][model], thresholds[name][model]) for model in MODELS}
    accuracy = {model: at[model].accuracy for model in MODELS}
    f_measures = {model: at[model].f_measure for model in MODELS}
    heading = "{}, at {svm:.2f} (SVM) and {lda:.2f} (LDA)".format(name, **thresholds[name])

    axes = panels(2, size=(7, 4.6), sharex=True)
    plots.class_bars(
        accuracy, data.classes, ylabel="accuracy (%)", chance=blind, heading=heading, ax=axes[0]
    )
    plots.class_bars(f_measures, data.classes, ylabel="F (%)", chance=always.f_measure, ax=axes[1])
    number = "6-8" if name == first else "8-1"
    chapter.show(
        axes, f"fig{number}_{name}", f"Figure {number.replace('-', '.')}: accuracy and F, {name}"
    )

# %% [markdown]
# There are two ways to average over classes. The **macro** average is the mean of the classes'
# scores. The **micro** average adds up all their counts first, so common classes dominate it.

# %%
rows = {}
for model, values in scores[first].items():
    at = confusion(truth, values, thresholds[first][model])
    for kind, mean in (("macro", at.macro), ("micro", at.micro)):
        row = {measure: float(mean(measure)) for measure in ("accuracy", "precision", "recall")}
        rows[f"{model}, {kind}"] = row | {"F": float(mean("f_measure"))}
chapter.table(from_rows(rows, "model"), f"At the validation threshold, {first} (%)", "averages")

axes = panels(1, len(scores), size=(min(7, 4 * len(scores)), 2.9), squeeze=False)[0]
for ax, (name, models) in zip(axes, scores.items()):
    curves = {model: values[:, shown[0]] for model, values in models.items()}
    plots.pr_curves(truth[:, shown[0]], curves, heading=f"{data.classes[shown[0]]}, {name}", ax=ax)
chapter.show(axes, "fig8-2_curves", "Figure 8.2: one class on each feature set")

# %% [markdown]
# ## With less training data
#
# The thesis's last experiment shrinks the training set, and finds that LDA loses a smaller share of
# its score. It drew each subset once; we draw several. Keep the chance line in view, because a
# model that starts near it has little to lose.

# %%
scale = min(1, len(data.train) / published.TRAINING_SIZES[0])
train_sizes = [
    min(len(data.train), max(round(size * scale), 2 * len(data.classes)))
    for size in published.TRAINING_SIZES
]
if train_sizes[0] > 0.99 * len(data.train):  # As good as all, and those fits are in the cache.
    train_sizes[0] = len(data.train)
less_data = {size: rerun(first, counts[first], train_size=size) for size in train_sizes}
curves = {
    model: {size: over_seeds(less_data[size], (first, model)) for size in less_data}
    for model in MODELS
}

rows = {size: {} for size in less_data}
for model in MODELS:
    means = {size: np.mean(values) for size, values in curves[model].items()}
    for size, in_the_thesis in zip(means, published.TABLE_6_2[model]):
        rows[size][model.upper()] = means[size]
        rows[size][f"{model.upper()} change (%)"] = means[size] / means[max(means)] - 1
        if like_the_thesis and first == "dSIFT500":
            rows[size][f"thesis {model.upper()}"] = in_the_thesis

title = f"Table 6.2: test mean AP (%) with less data, {first}"
chapter.table(from_rows(rows, "training pictures"), title, "table6-2")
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
# The thesis credits `dSIFT500`'s lead to its 500 words. But that set also has another grid and four
# sizes of patch. A fair test changes the number of words and nothing else.

# %%
codebooks = {}
if "dSIFT500" in counts and data.has_photographs:
    codebooks[300] = rerun("dSIFT500", counts_of(data, "dSIFT500:n_words=300", seed))
    codebooks[500] = reruns
    rows = {
        size: fits.mean_aps().loc["dSIFT500"].rename(str.upper).to_dict()
        for size, fits in codebooks.items()
    }
    chapter.table(
        from_rows(rows, "words"), "Test mean AP (%) on identical descriptors", "codebooks"
    )

# %% [markdown]
# ## The thesis's conclusions, tested
#
# Each claim becomes a number that should be above zero, worked out on every bootstrap draw of the
# test split. It *holds* if its whole 95% interval is above zero, and *does not hold* if all of it
# is below. Otherwise it is *too close to call*. With this many claims, expect about one verdict to
# be luck.


# %%
def judge(section, claim, measure, draws, limits=(-np.inf, np.inf)):
    found = interval(draws, limits)
    return {
        "section": section,
        "claim": claim,
        "measured as": measure,
        "result": found,
        "verdict": found.verdict,
    }


# %% [markdown]
# The first claims are about **classes**. A rank correlation is 1 when two quantities put the
# classes in the same order, and needs at least three different values of each.

# %%
svm, lda = (np.mean([result.class_draws((name, m)) for name in counts], axis=0) for m in MODELS)
related = {
    "Commoner classes get higher AP": (sizes, svm + lda),
    "The SVM's lead grows with a class's frequency": (sizes, svm - lda),
    "Both models find the same classes easy": (svm, lda),
}
claims, scored = [], ~np.isnan(svm[0])
for claim, quantities in related.items():
    x, y = (quantity[:, scored] for quantity in np.broadcast_arrays(*quantities))
    if min(len(set(x[0])), len(set(y[0]))) >= 3:
        draws = spearmanrho(x, y, axis=1).statistic
        claims.append(
            judge("6.2.1", claim, "rank correlation over classes, times 100", draws, (-1, 1))
        )

rare = np.argsort(sizes)[:2]
if data.official_voc:
    rare = [data.classes.index("diningtable"), data.classes.index("pottedplant")]
if scored[rare].any() and sizes.min() < sizes.max():
    measure = "LDA's lead in AP on " + " and ".join(data.classes[column] for column in rare)
    draws = defined_mean((lda - svm)[:, rare])
    claims.append(judge("6.2.1", "LDA wins on some rare classes", measure, draws))

# %% [markdown]
# Next come **thresholds**. The test split's own best threshold is only a yardstick here, and
# nothing is chosen with it.

# %%
common, favour = sizes.argmax(), {}
for model, values in scores[first].items():
    chosen = result.bootstrap.confusion(values, thresholds[first][model])
    ideal = result.bootstrap.confusion(values, best_threshold(truth, values))
    lost = ideal.macro("f_measure") - chosen.macro("f_measure")
    claim = f"The validation threshold suits the test split ({model.upper()})"
    claims.append(judge("6.2.2", claim, "2 points minus the macro F that it loses", 0.02 - lost))

    other_classes = np.delete(chosen.recall, common, axis=1)
    favour[model] = chosen.recall[:, common] - defined_mean(other_classes)

if sizes.min() < sizes.max():
    measure = f"extra recall of {data.classes[common]} over other classes, LDA minus SVM"
    draws = favour["lda"] - favour["svm"]
    claims.append(judge("6.2.2", "LDA is more affected by imbalance", measure, draws))

# %% [markdown]
# Then the **feature sets**. A claim about one that was not run is left out.

# %%
gaps = sorted((own["svm"] - own["lda"] for own in maps.values()), key=lambda draws: draws[0])
claims += [
    judge("6.2.3", "The SVM beats LDA", "its mean lead", average["svm"] - average["lda"]),
    judge("6.2.3", "LDA still learns", "mean AP above chance", average["lda"] - result.chance),
]
if len(gaps) > 1:
    claim, measure = "The gap is similar on every feature set", "5 points minus its range"
    claims.append(judge("6.2.3", claim, measure, 0.05 - (gaps[-1] - gaps[0])))

for model in MODELS:
    own, leads = {name: maps[name][model] for name in maps}, {}
    if "dSIFT500" in own and len(own) > 1:
        rival = result.mean_aps()[model].drop("dSIFT500").idxmax()
        leads["dSIFT500 is best", f"lead over {rival}"] = own["dSIFT500"] - own[rival]
    if codebooks:
        larger, smaller = (codebooks[size].draws(("dSIFT500", model)) for size in (500, 300))
        leads["500 words beat 300", "lead on identical descriptors"] = larger - smaller
    if {"hCSIFT300", "hSIFT300"} <= set(own):
        leads["Colour helps", "hCSIFT300's lead over hSIFT300"] = own["hCSIFT300"] - own["hSIFT300"]
    if {"dSIFT300", "hSIFT300"} <= set(own):
        lead, measure = own["dSIFT300"] - own["hSIFT300"], "dSIFT300's lead over hSIFT300"
        if model == "svm":
            leads["A grid beats corners", measure] = lead
        else:
            leads["A grid is almost as good as corners", f"{measure}, plus 2 points"] = lead + 0.02
    for (claim, measure), draws in leads.items():
        claims.append(judge("6.2.3", f"{claim} ({model.upper()})", measure, draws))

# %% [markdown]
# Last, **little data**. The thesis measures each model's loss from zero. We also measure it from
# chance, which is the most that a model can really lose.

# %%
most, least = less_data[max(less_data)], less_data[min(less_data)]
for floor, score in ((0, "mean AP"), (result.chance, "mean AP above chance")):
    kept = {m: (least.draws((first, m)) - floor) / (most.draws((first, m)) - floor) for m in MODELS}
    measure = f"share of {score} kept at {min(less_data)} pictures, LDA minus SVM"
    draws = kept["lda"] - kept["svm"]
    claims.append(judge("6.2.4", "LDA suffers less from little data", measure, draws))

chapter.table(pd.DataFrame(claims).set_index("section"), "The thesis's conclusions", "conclusions")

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
# Write each function, and run `check` to try it on small cases.
#
# **1.** Compute F from the three counts. Make it give 0, and not an error, when there are misses
# but no yeses.


# %% tags=["exercise"]
def f_measure(hits, false_alarms, misses):
    ### BEGIN SOLUTION
    return 2 * hits / (2 * hits + false_alarms + misses)
    ### END SOLUTION


# %% tags=["check"]
check(f_measure)
### BEGIN HIDDEN TESTS
check(f_measure, ((3, 5, 1), 0.5), must_pass=True)
### END HIDDEN TESTS

# %% [markdown]
# **2.** Given each class's hits and its number of positives, return the macro recall and the micro
# recall.


# %% tags=["exercise"]
def macro_and_micro(hits, positives):
    ### BEGIN SOLUTION
    return (hits / positives).mean(), hits.sum() / positives.sum()
    ### END SOLUTION


# %% tags=["check"]
check(macro_and_micro)
### BEGIN HIDDEN TESTS
check(macro_and_micro, (([1, 2, 12], [2, 8, 20]), [0.45, 0.5]), must_pass=True)
### END HIDDEN TESTS

# %% [markdown]
# **3.** Two models were scored on the same resamples. In what share of them does the first win? Try
# it on `maps[first]["svm"]` and `maps[first]["lda"]`. Why can it be near 1 even when two intervals
# overlap?


# %% tags=["exercise"]
def share_of_wins(ours, theirs):
    ### BEGIN SOLUTION
    return (ours > theirs).mean()
    ### END SOLUTION


# %% tags=["check"]
check(share_of_wins)
### BEGIN HIDDEN TESTS
check(share_of_wins, (([0.5, 0.2, 0.9, 0.4, 0.1], [0.4, 0.3, 0.8, 0.6, 0.7]), 0.4), must_pass=True)
### END HIDDEN TESTS

# %% [markdown]
# **4. An experiment.** How much surer would four times as many test pictures make us? Use
# `Bootstrap.of` and `interval` to find the width of the 95% interval of mean AP. We try it on a
# sixteenth of the test split, a quarter, and all of it. Predict how the width will change at each
# step.


# %% tags=["exercise"]
def interval_width(truth, scores):
    ### BEGIN SOLUTION
    found = interval(Bootstrap.of(truth).mean_ap(scores))
    return round(found.high - found.low, 3)
    ### END SOLUTION


order = np.random.default_rng(0).permutation(len(truth))[:8000]
for part in (16, 4, 1):
    some = order[: max(10, len(order) // part)]
    print(len(some), "pictures:", interval_width(truth[some], scores[first]["svm"][some]))

# %% tags=["check"]
### BEGIN HIDDEN TESTS
coins = np.random.default_rng(0).integers(2, size=(1600, 2))
hints = coins + np.random.default_rng(1).normal(size=coins.shape)
assert 0.03 < interval_width(coins, hints) < 0.045 < interval_width(coins[:400], hints[:400])
### END HIDDEN TESTS

# %% [markdown] tags=["explanation"]
# The error of an average falls with the square root of the number of pictures, so four times as
# many should halve the width. On very few pictures the rule is rough, because some classes then
# have one positive or none. The lesson is a hard one: to see a difference ten times smaller takes a
# hundred times the test set.
