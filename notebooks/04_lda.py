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
# # 4. A topic model for pictures and labels
#
# **Can a model that tries to explain a picture also name what is in it?**
#
# Words come in groups. Water brings many horizontal ripples, and a building brings corners and
# upright edges. Latent Dirichlet allocation (LDA) calls such a group a **topic**, and sees each
# picture as a blend of a few. You will learn:
#
# - the story that LDA tells about how a picture was made;
# - how Gibbs sampling runs that story backwards, by writing it yourself;
# - how the thesis ties labels to topics, and chooses its settings.
#
# This is the thesis's chapter 5.

# %%
import numpy as np
import pandas as pd
from sklearn.base import clone

import vocat
from vocat import cached
from vocat.data.drawn import bars
from vocat.evaluation.intervals import chance_aps
from vocat.lessons import published
from vocat.lessons.chapter import Chapter
from vocat.lessons.datasets import open_dataset
from vocat.lessons.exercises import check
from vocat.lessons.parameters import check_parameters, note_defaults
from vocat.lessons.timing import seconds
from vocat.lessons.verdicts import ranking, tiers
from vocat.models.base import emit, normalised
from vocat.models.topics.chain import Chain, log_evidence
from vocat.runtime.cache import cached_map
from vocat.study.features import counts_of
from vocat.views import diagrams, pictures, plots
from vocat.views.theme import panels

# %% tags=["parameters"]
dataset = "demo"
feature_set = "dSIFT500"
official_classes = False
seed = 0
seeds = []  # Such as [0, 1, 2], to repeat the final fit with other codebooks and seeds.
n_topics = None  # None searches for it, as the thesis does.
n_iter = 500
n_inference_iter = 1100
reading = {}  # Keywords for load_dataset, such as label_column.
out = ""  # A folder in which to save the tables and figures.
note_defaults(globals())

# %%
check_parameters(globals())
data = open_dataset(dataset, official_classes, seed, **reading)
counts = counts_of(data, feature_set, seed)  # What chapter 2 made.
chapter = Chapter(data, out, counts.name)
chance = np.nanmean(chance_aps(data.val.indicator))

# %% [markdown]
# ## The generative story
#
# Take a toy world with 25 words, drawn as a 5 by 5 square. It has ten topics, and each uses only
# the words of one row or column. To make a picture:
#
# 1. Draw its blend of topics, $\theta$.
# 2. For each of its words, draw a topic $z$ from $\theta$, and then a word $v$ from that topic's
#    distribution $\phi_z$.

# %%
rng = np.random.default_rng(0)
phi = bars.bar_topics()


def make_picture(alpha=0.3, length=100):
    theta = rng.dirichlet(np.full(10, alpha))
    topics = rng.choice(10, length, p=theta)
    return [rng.choice(25, p=phi[topic]) for topic in topics]


toy = np.array([np.bincount(make_picture(), minlength=25) for _ in range(60)])
axes = panels(2, size=(5.6, 1.8))
pictures.photo(diagrams.tiles(phi, 5), "the ten topics", cmap="Blues", vmin=-0.1, ax=axes[0])
pictures.photo(
    diagrams.tiles(toy[:10], 5), "ten pictures made from them", cmap="Blues", vmin=-0.1, ax=axes[1]
)
chapter.show(axes, title="A toy world. A darker cell is a commoner word", toy=True)

# %% [markdown]
# The blend $\theta$ comes from a *Dirichlet* distribution, which draws shares that sum to one. With
# a small parameter $\alpha$ it gives each picture few topics, and with a large one a little of
# everything. In the same way, $\beta$ says how many words a topic is expected to use. These two are
# called **priors**, because they say what we expect before seeing any data.
#
# The thesis's model adds one step. It is called **GM-LDA**, after Blei and Jordan's
# Gaussian-multinomial LDA. Each *label* $w$ also draws a topic $u$ from the picture's $\theta$, and
# is then drawn from that topic's distribution over labels, $\psi_u$. In this diagram an arrow means
# "is drawn using", a box means "repeated for all", and only the shaded circles are ever seen.

# %%
chapter.show(diagrams.plate(), title="How GM-LDA imagines that words and labels are made", toy=True)

# %% [markdown]
# ## Running the story backwards
#
# We have the words, and want the topics. If we knew every word's topic but one, that one would be
# easy: it probably belongs to a topic that often uses this word, and that is common in this
# picture. With $n$ counting all the *other* words, and $V$ words in the vocabulary,
#
# $$p(z = k) \propto \frac{n_{k, \mathrm{word}} + \beta}{n_k + V \beta} \, (n_{\mathrm{picture}, k}
# + \alpha)$$
#
# This is the thesis's equation 5.13. **Gibbs sampling** starts with random topics and redraws each
# word's from this formula in turn. One pass over all the words is a *sweep*.


# %%
def plain_sweep(tokens, topics, by_picture, by_word, alpha, beta):
    for i, (picture, word) in enumerate(tokens):
        by_picture[picture, topics[i]] -= 1
        by_word[topics[i], word] -= 1
        of_word = (by_word[:, word] + beta) / (by_word.sum(axis=1) + by_word.shape[1] * beta)
        weights = np.cumsum(of_word * (by_picture[picture] + alpha))
        topics[i] = np.searchsorted(weights, rng.random() * weights[-1])
        by_picture[picture, topics[i]] += 1
        by_word[topics[i], word] += 1


# %% [markdown]
# Two samplers never take the same steps, so we check ours statistically. The **likelihood** is the
# probability that the current topics give to the words. We start our sampler where the package's
# has settled. If both draw from the same distribution, the likelihood will stay level.

# %%
chain = Chain(toy, n_topics=10, alpha=0.3, beta=0.1, rng=rng)
for _ in range(300):
    chain.collapsed_sweep()

tokens = np.argwhere(toy).repeat(toy[toy > 0], axis=0)
state = chain.topics.copy(), chain.image_counts.copy(), chain.word_counts.copy()
ours, theirs = [], []
for _ in range(6):
    slow = seconds(lambda: plain_sweep(tokens, *state, alpha=0.3, beta=0.1), repeats=1)
    fast = seconds(chain.collapsed_sweep, repeats=1)
    ours.append(log_evidence(state[2], 0.1) / len(tokens))
    theirs.append(log_evidence(chain.word_counts, 0.1) / len(tokens))

assert abs(np.mean(ours) - np.mean(theirs)) < 0.05
chapter.say(
    f"Log-likelihood per word: ours {np.mean(ours):.2f}, the package's {np.mean(theirs):.2f}. "
    f"Random topics give about {-np.log(25):.2f}. The compiled sweep is {slow / fast:,.0f} times "
    "as fast."
)

# %% [markdown]
# Press play, and watch bars appear from noise. Then try too few topics, too many, and a very large
# $\alpha$ or $\beta$. Each fails in its own way.

# %%
vocat.GibbsPlayer()

# %% [markdown]
# ## From topics to labels
#
# After each sweep, every label gets a topic by the same kind of formula (equation 5.14). That
# formula reads the picture's *visual* topics, and equation 5.13 never reads the labels. So labels
# learn from the topics, but cannot shape them. Chapter 7 comes back to this.
#
# For a new picture we freeze the topics, sample its blend $\theta$, and give each label the
# probability
#
# $$p(w \mid \mathrm{picture}) = \sum_k \theta_k \, \psi_{k, w}$$
#
# ## How long must it run?
#
# The first sweeps still remember the random start, and are called **burn-in**. The thesis says that
# burn-in is over within 15 sweeps, and ranks its settings after that many. We can check, by
# watching both the likelihood and the score.
#
# The package has a faster route too, which is `GMLDA`'s default. It first takes 160 steps of EM, a
# method that climbs straight to one good estimate (chapter 6 explains it), and starts the sampler
# from there. Our sampler is called *collapsed*, because it keeps only counts. The package's
# *blocked* one also draws $\theta$ and $\phi$. It reaches the same distribution, and can use every
# core.

# %%
lengths = (5, 15, 40, 150)
slowly = vocat.GMLDA(method="collapsed", init="random", random_state=seed)
quickly = vocat.GMLDA(method="blocked", init="em", random_state=seed)
given = counts.train, data.train.target
calls = [(slowly, *given, lengths), (quickly, *given, lengths[-1:])]
# fit_stages copies the model after each number of sweeps. cached_map makes several calls at once.
models, (quick,) = cached_map(vocat.GMLDA.fit_stages, calls, "Fitting")
maps = [
    vocat.mean_average_precision(data.val.indicator, cached(m.predict_proba, counts.val))
    for m in models
]

# %%
names = {"collapsed, random start": models[-1], "blocked, EM start": quick}
traces = {name: dict(enumerate(model.log_likelihood_ / 1e6, 1)) for name, model in names.items()}
axes = panels(1, 2)
plots.sweep(
    traces, xlabel="sweep", ylabel="log p(words, topics), millions", percent=False, ax=axes[0]
)
by_length = {"collapsed, random start": dict(zip(lengths, maps))}
plots.sweep(
    by_length,
    xlabel="training sweeps",
    ylabel="validation mean AP (%)",
    chance=chance,
    log=True,
    ax=axes[1],
)
chapter.show(axes, "burn_in", "Burn-in, with 35 topics")


# %%
def burn_in_in_words(climbed, early_map, late_map):
    chain = "has" if climbed > 0.95 else "has not"
    claim = "holds" if late_map - early_map < 0.02 else "does not hold"
    return (
        f"After 15 sweeps from a random start, the likelihood has made {climbed:.0%} of its climb, "
        f"so the chain {chain} burnt in. Mean AP is {100 * early_map:.1f} then, and "
        f"{100 * late_map:.1f} after 150 sweeps. The weaker claim, that 15 sweeps bring the score "
        f"within 2 points, {claim}."
    )


trace = models[-1].log_likelihood_
summit = max(trace[-1], quick.log_likelihood_[-1])
climbed = (trace[14] - trace[0]) / (summit - trace[0])
chapter.say(burn_in_in_words(climbed, maps[1], maps[3]), finding=True)

# %% [markdown]
# ## Choosing beta and the number of topics
#
# The thesis fixes $\alpha = 50 / K$ for $K$ topics, and searches in two stages, with 15 and 20
# sweeps from a random start. We use as many sweeps, but each of our fits starts from its 160 steps
# of EM. So we rank models that have settled, where the thesis ranked them during burn-in.
#
# The first stage finds the best $\beta$ for each $K$, on `dSIFT500` alone. Look at which way the
# table varies more: along its rows, or down its columns.


# %%
def short_fit(k, beta, sweeps):
    return vocat.GMLDA(n_topics=k, beta=beta, init="em", n_iter=sweeps, n_inference_iter=sweeps)


def search(features, models):
    """Each model's mean AP on validation."""
    return vocat.compare(data, features, models, seed, on="val").mean_aps().iloc[0]


dense_words = counts_of(data, "dSIFT500", seed)
by_beta = {
    k: search(dense_words, {beta: short_fit(k, beta, 15) for beta in published.BETAS})
    for k in published.TOPIC_COUNTS
}
betas = {k: maps.idxmax() for k, maps in by_beta.items()}

table = pd.DataFrame(by_beta).T.rename_axis(index="topics, K", columns="beta")
chapter.show(
    plots.heatmap(table, heading=f"validation mean AP (%); chance is {100 * chance:.1f}"),
    title="The first stage: beta for each number of topics",
)

# %% [markdown]
# The second stage compares the values of $K$ on this feature set. Scores within half a point are a
# tie, and a tie goes to the smaller model.

# %%
by_topics = search(counts, {k: short_fit(k, beta, 20) for k, beta in betas.items()})
k = n_topics or min(tiers(by_topics)[0])

ax = plots.sweep(
    {"lda": by_topics.to_dict()},
    xlabel="topics, K",
    ylabel="validation mean AP (%)",
    chance=chance,
    log=True,
)
chapter.show(ax, "topic_search", "Section 5.3.2: the number of topics")
chapter.say(f"From best to worst: {ranking(by_topics)}. We take K = {k}.")

# %% [markdown]
# ## Counts, or histograms?
#
# LDA needs whole counts, but the thesis had histograms that sum to one. Its equation 5.1 divides
# every value by the smallest positive one and rounds up. `GMLDA` does this to any features that are
# not whole numbers. The effect is to give every picture as many words as the longest, and so to
# overstate what is known about the short ones. Does it matter? It cannot if every picture has the
# same number of words, as on a grid over pictures of one size.

# %%
chosen = {"n_topics": k, "beta": betas.get(k, 0.1), "random_state": seed}
forms = {"as given": counts, "histograms, by equation 5.1": counts.map(normalised)}
tried = vocat.compare(data, forms, {"lda": vocat.GMLDA(**chosen)}, seed, on="val")
chapter.table(tried.table(), "Raw counts against equation 5.1, on validation", "equation5-1")

# %% [markdown]
# ## The final model
#
# The thesis gives its final model 500 training sweeps, and each new picture 1,100.

# %%
model = vocat.GMLDA(**chosen, n_iter=n_iter, n_inference_iter=n_inference_iter)
lda = cached(clone(model).fit, counts.train, data.train.target)  # We will look inside this one.
final = vocat.compare(data, counts.name, {"lda": model}, seeds or seed)

chapter.record(final)
chapter.say(
    f"Test mean AP is {final.mean_ap((counts.name, 'lda'))}, by the 11-point rule. Held-out "
    f"perplexity is {lda.perplexity(counts.val):.0f}: the model is as unsure of a new word as if "
    f"it chose evenly among that many of the {counts.train.shape[1]}."
)

# %% [markdown]
# To turn probabilities into labels, we can take those above a threshold, or a fixed number of the
# best. The thesis calls this *emitting* labels (its section 5.2.3). The cell also saves the model's
# distributions as tables.

# %%
run = final.fits[0]
probabilities, threshold, classes = run.scores, final.threshold(run), np.array(data.classes)
emitted = {
    "true": data.test.labels[:4],
    f"at least {threshold:.2f}": emit(probabilities[:4], threshold=threshold),
    "top 2": emit(probabilities[:4], top=2),
}
columns = {rule: [", ".join(classes[row]) for row in rows] for rule, rows in emitted.items()}
chapter.table(pd.DataFrame(columns, pd.Index(data.test.ids[:4], name="picture")), "Emitted labels")

theta = cached(lda.theta_table, counts.val, data.val.ids)
chapter.save(lda.phi_table().reset_index(), "topics", "phi")
chapter.save(theta.reset_index(), "topics", "theta")
chapter.save(lda.top_words().reset_index(), "topics", "top_words")

# %% [markdown]
# ## What did it find?
#
# Step through the topics. Are they objects, parts of objects, or backgrounds? Then choose a picture
# and a label, and see which regions speak for it.

# %%
explorer = None
if data.has_photographs:
    explorer = vocat.TopicExplorer(
        lda,
        counts.bag,
        data.val.paths,
        classes=data.classes,
        counts=counts.val,
        theta=theta,
        caption=data.title,
    )
explorer

# %% [markdown]
# ## Recap
#
# - LDA explains each picture as a blend of topics, and each topic as a distribution over words.
# - Gibbs sampling redraws one word's topic at a time, from counts alone.
# - In the thesis's model the topics are found without the labels, which are attached afterwards.
#
# Next, [chapter 5](05_evaluation.ipynb) compares this model with the SVM.

# %% [markdown]
# ## Exercises
#
# Write each function, and run `check` to try it on small cases.
#
# **1.** Given one picture's `theta` and the table `psi`, with a row of label probabilities for each
# topic, find each label's probability. Can it ever exceed the label's largest value in `psi`?


# %% tags=["exercise"]
def label_chances(theta, psi):
    ### BEGIN SOLUTION
    return theta @ psi
    ### END SOLUTION


# %% tags=["check"]
check(label_chances)
### BEGIN HIDDEN TESTS
check(label_chances, (([0.5, 0.3, 0.2], [[1, 0], [0, 1], [0.5, 0.5]]), [0.6, 0.4]), must_pass=True)
### END HIDDEN TESTS

# %% [markdown]
# **2.** Write equation 5.13 for one word, as probabilities that sum to one. For each topic you have
# the count of this word, the count of all words, and the count in this picture. The word itself is
# already taken out.


# %% tags=["exercise"]
def topic_chances(of_word, of_topic, of_picture, alpha, beta, n_words):
    ### BEGIN SOLUTION
    weights = (of_word + beta) / (of_topic + n_words * beta) * (of_picture + alpha)
    return weights / weights.sum()
    ### END SOLUTION


# %% tags=["check"]
check(topic_chances)
### BEGIN HIDDEN TESTS
check(topic_chances, (([1, 3], [6, 6], [2, 0], 1, 1, 4), [0.6, 0.4]), must_pass=True)
### END HIDDEN TESTS

# %% [markdown]
# **3.** Write equation 5.1: divide a table by its smallest positive value, and round up.


# %% tags=["exercise"]
def to_counts(histograms):
    ### BEGIN SOLUTION
    return np.ceil(histograms / histograms[histograms > 0].min())
    ### END SOLUTION


# %% tags=["check"]
check(to_counts)
### BEGIN HIDDEN TESTS
check(to_counts, (([[0.25, 0.75], [0.625, 0.375]],), [[1, 3], [3, 2]]), must_pass=True)
### END HIDDEN TESTS

# %% [markdown]
# **4. An experiment.** How many words must a picture have before its topics can be found? Run a
# `Chain` with ten topics for 150 sweeps, with `alpha=0.3` and `beta=0.1`, and return
# `bars.bars_found` for its normalised `word_counts`. We try it on 300 toy pictures of each length.
# Predict the length at which it starts to work.


# %% tags=["exercise"]
def bars_found_in(toy):
    ### BEGIN SOLUTION
    chain = Chain(toy, n_topics=10, alpha=0.3, beta=0.1, rng=np.random.default_rng(0))
    for _ in range(150):
        chain.collapsed_sweep()
    return bars.bars_found(normalised(chain.word_counts + 0.1))
    ### END SOLUTION


print({length: bars_found_in(bars.draw_bars(300, length)[0]) for length in (1, 3, 10, 30, 100)})

# %% tags=["check"]
### BEGIN HIDDEN TESTS
assert bars_found_in(bars.draw_bars(400, 80, seed=5)[0]) >= 7
assert bars_found_in(np.ones((50, 25), int)) == 0
### END HIDDEN TESTS

# %% [markdown] tags=["explanation"]
# LDA learns only from which words occur *together*. A picture of one word says nothing about that,
# however many such pictures there are. A picture of $n$ words holds about $n^2 / 2$ pairs, so the
# evidence grows quickly with length, and the bars appear rather suddenly. Real pictures have
# thousands of words.
