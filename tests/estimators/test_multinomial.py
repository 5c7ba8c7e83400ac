"""The replicated softmax, against a sum over all short documents."""

import itertools
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import gammaln, logsumexp, softmax
from scipy.stats import chisquare
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import normalize

from skrbm import MultinomialRBM
from skrbm._inference.completion import thinned
from skrbm._objectives.counts import CountLikelihood
from skrbm._random import Stream
from skrbm.algorithms import ContrastiveDivergence

HIDDEN = np.array(list(itertools.product([0.0, 1.0], repeat=2)))
TOPICS = np.random.default_rng(0).dirichlet(np.full(60, 0.1), size=4)


def small_model():
    model = MultinomialRBM(2, n_iter=1, random_state=0).fit(np.eye(3))
    normal = np.random.default_rng(0).normal
    model.components_ = normal(scale=0.6, size=(2, 3))
    model.intercept_visible_, model.intercept_hidden_ = (
        normal(size=3),
        normal(size=2) / 3,
    )
    return model


def log_joint(weights, b, c, n_words):
    """Every document of that length, and its log p with each hidden state."""
    v = np.array(list(itertools.product(range(n_words + 1), repeat=3)), dtype=float)
    v = v[v.sum(axis=1) == n_words]
    table = (v @ weights + n_words * c) @ HIDDEN.T
    table += (v @ b - gammaln(v + 1).sum(axis=1))[:, None]
    return v, table - logsumexp(table)


def arrays(model):
    return model.components_.T, model.intercept_visible_, model.intercept_hidden_


def documents(lengths, seed=0):
    y = np.arange(len(lengths)) % len(TOPICS)
    return np.random.default_rng(seed).multinomial(lengths, TOPICS[y]), y


def test_both_conditionals_are_those_of_enumeration():
    v, table = log_joint(*arrays(model := small_model()), 5)
    assert_allclose(model.transform(v), softmax(table, axis=1) @ HIDDEN)
    assert_allclose(model.inverse_transform(HIDDEN), softmax(table, axis=0).T @ v / 5)


def test_long_chains_draw_the_enumerated_documents():
    v, table = log_joint(*arrays(model := small_model()), 3)
    drawn = model.sample(20_000, n_words=3, n_steps=30, random_state=0)
    counts = (drawn[:, None] == v).all(axis=2).sum(axis=0)
    assert chisquare(counts, 20_000 * np.exp(table).sum(axis=1)).pvalue > 1e-3


def test_the_gradient_of_long_chains_is_that_of_finite_differences():
    rows, model = np.array([[2.0, 0, 1], [0, 1, 0], [1, 3, 1]]), small_model()

    def score(*parameters):
        tables = (log_joint(*parameters, int(row.sum())) for row in rows)
        pairs = zip(rows, tables, strict=True)
        return np.mean([logsumexp(t[(v == row).all(axis=1)]) for row, (v, t) in pairs])

    objective = CountLikelihood(model._model(rows), ContrastiveDivergence(), 20, False)
    objective._length = 3
    found = objective.gradients(sparse.csr_array(np.tile(rows, (20_000, 1))), Stream(0))
    for i, name in enumerate(["weights", "visible_bias", "hidden_bias"]):
        for cell in np.ndindex(found[name].shape):
            moved = [x.copy() for x in arrays(model)]
            moved[i][cell] += 1e-6
            slope = (score(*moved) - score(*arrays(model))) / 1e-6
            assert found[name][cell] == pytest.approx(slope, abs=0.012)


def test_halves_are_fair_and_depend_on_their_row_alone():
    X = sparse.csr_array(documents([40] * 2000)[0].astype(float))
    totals = thinned(X).sum(axis=1)
    assert (totals.mean(), totals.var()) == pytest.approx((20, 10), rel=0.1)
    assert_array_equal(thinned(X[[7, 3]]).toarray(), thinned(X)[[7, 3]].toarray())


def test_weighted_words_do_not_give_themselves_away():
    X = 2.5 * np.random.default_rng(0).multinomial(5, [0.02] * 50, size=600)
    model = MultinomialRBM(100, n_iter=20, random_state=0).fit(X[:400])
    assert model.perplexity(1.01 * X[400:]) > 49


@pytest.mark.parametrize("n_first", [1, 50])
def test_a_stream_recovers_from_first_chunks_that_lack_most_words(n_first):
    X, y = documents([30] * 400)
    model, X = MultinomialRBM(8, random_state=0), X[np.argsort(y)]
    for chunk in [X[:n_first], *np.split(X, 8) * 10]:
        model.partial_fit(chunk)
    assert model.score(X) > np.sum(X * np.log(TOPICS.mean(axis=0))) / X.sum()


def test_without_weights_the_perplexity_is_that_of_the_word_shares():
    model, X = small_model(), np.array([[5, 0, 2], [0, 0, 0], [1, 1, 0]])
    model.components_[:] = 0
    log_p = np.log(softmax(model.intercept_visible_))
    assert model.perplexity(X) == pytest.approx(np.exp(-(X @ log_p).sum() / 9))


@pytest.mark.parametrize(
    "lengths",
    [[30], [3000], [0, 1, 30, 30, 10_000], [30] * 398 + [10_000]],
    ids=["short", "long", "mixed", "one long"],
)
def test_documents_of_any_length_teach_the_topics(lengths):
    model = MultinomialRBM(random_state=0).fit(documents(np.resize(lengths, 400))[0])
    X, y = documents([30] * 200, seed=1)
    best = np.exp(-np.sum(X * np.log(TOPICS[y])) / X.sum())
    alone = np.exp(-np.sum(X * np.log(TOPICS.mean(axis=0))) / X.sum())
    assert model.perplexity(X) < (best * alone) ** 0.5
    H = model.transform(X)
    assert LogisticRegression().fit(H, y).score(H, y) > 0.95


def with_a_fraction(X):
    (X := X.astype(float))[0, 0] += 0.01
    return X


@pytest.mark.parametrize("lengths", [[5], [30], [3000]])
@pytest.mark.parametrize("change", [np.copy, with_a_fraction])
def test_a_word_of_plain_counts_has_the_size_one(lengths, change):
    X = change(documents(lengths * 100)[0])
    assert MultinomialRBM(2, n_iter=0).fit(X).word_size_ == 1


@pytest.mark.parametrize("scale", [1e-30, 0.37, 1000])
def test_the_scale_of_counts_does_not_matter(scale):
    X = documents([20, 50] * 200)[0]
    plain, model = (
        MultinomialRBM(24, random_state=0).fit(x[:300]) for x in (X, scale * X)
    )
    assert model.word_size_ == pytest.approx(scale, abs=0, rel=1e-9)
    assert model.score(scale * X[300:]) == pytest.approx(plain.score(X[300:]), abs=0.05)
    assert set(model.sample(50, random_state=0).sum(axis=1)) == {20, 50}


def dense_shares(X):
    """Of 2,000 words a row, among which the themes differ only a little."""
    means = 33 * np.exp(2 * TOPICS[np.arange(len(X)) % len(TOPICS)])
    return normalize(np.random.default_rng(0).poisson(means), "l1")


@pytest.mark.parametrize(
    "weigh",
    [
        TfidfTransformer().fit_transform,
        lambda X: normalize(X, "l1"),
        lambda X: 1e-3 * np.log1p(X),
        dense_shares,
    ],
    ids=["tf-idf", "shares", "logarithms", "dense shares"],
)
def test_weights_and_shares_teach_the_topics(weigh):
    X, y = documents([20, 50, 35] * 132)
    H = MultinomialRBM(8, random_state=0).fit_transform(weigh(X))
    assert H.std(axis=0).max() > 0.1
    assert LogisticRegression().fit(H[:200], y[:200]).score(H[200:], y[200:]) > 0.9


def test_shares_are_dealt_as_their_counts_are():
    X = sparse.csr_array(np.c_[documents([20, 50] * 20)[0], np.ones(40)])
    totals = X.sum(axis=1)[:, None]
    assert_allclose(
        thinned(normalize(X, "l1")).toarray() * totals, thinned(X).toarray()
    )


def test_a_first_document_does_not_fix_the_size_of_a_streams_words():
    X = documents([30] * 50)[0]
    model = MultinomialRBM(2).partial_fit(3 * X[:1])
    assert (model.word_size_, model.partial_fit(X).word_size_) == (3, 1)


def test_samples_keep_the_themes_the_lengths_and_the_format():
    X = sparse.csr_array(documents([20, 50] * 200)[0])
    model = MultinomialRBM(8, random_state=0).fit(X)
    drawn = model.sample(400, random_state=0)
    assert sparse.issparse(drawn)
    assert set(drawn.sum(axis=1)) == {20, 50}
    themes = np.argmax(drawn @ np.log(TOPICS.T + 1e-3), axis=1)
    assert np.bincount(themes) / 400 == pytest.approx([0.25] * 4, abs=0.12)
    assert_array_equal(model.sample(3, n_words=[0, 1, 9000]).sum(axis=1), [0, 1, 9000])


@pytest.mark.parametrize("n_words", [-1, 2.5, [1, 2], np.nan])
def test_a_length_is_a_whole_number(n_words):
    with pytest.raises(ValueError, match="n_words"):
        small_model().sample(3, n_words=n_words)


@pytest.mark.parametrize(
    ("cell", "message"),
    [(-1, "Negative"), (np.nan, "NaN"), (np.inf, "infinity"), (1e20, "adds up")],
)
def test_a_bad_count_is_refused_and_the_model_kept(cell, message):
    before = (model := small_model()).transform(np.eye(3))
    for method in (model.fit, model.partial_fit, model.transform, model.score):
        with pytest.raises(ValueError, match=message):
            method(sparse.csr_array([[1, cell, 0]]))
    assert_array_equal(model.transform(np.eye(3)), before)


def test_sparse_rows_stay_sparse():
    X = sparse.random_array((3000, 10_000), density=1e-3, random_state=0).ceil().tocsr()
    model = MultinomialRBM(4, n_iter=1).fit(X[:50])
    tracemalloc.start()
    model.fit(X).transform(X), model.score(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3000 * 10_000 * 2


def test_a_search_tunes_it_after_a_vectorizer_without_labels():
    counts, words = documents([30] * 200)[0], [f"w{j}" for j in range(60)]
    texts = [" ".join(np.repeat(words, row)) for row in counts]
    pipeline = make_pipeline(CountVectorizer(), MultinomialRBM(random_state=0))
    search = GridSearchCV(pipeline, {"multinomialrbm__n_components": [1, 6]}, cv=2)
    assert search.fit(texts).best_params_ == {"multinomialrbm__n_components": 6}


@pytest.mark.parametrize("seed", range(3))
def test_each_theme_gets_a_topic_that_lists_its_words(seed):
    generator, themes = np.random.default_rng(seed), np.arange(96) // 12
    pairs = generator.integers(8, size=(800, 2, 1))
    chances = 0.1 + np.sum(themes == pairs, axis=1)
    X = generator.poisson(np.c_[chances, np.full((800, 4), 5)])
    top = MultinomialRBM(8, random_state=seed).fit(X).top_words(np.r_[themes, [-1] * 4])
    assert_array_equal(np.sort(top, axis=0), np.arange(8)[:, None] + np.zeros(10))


def test_top_words_asks_for_one_name_a_column():
    assert small_model().top_words().shape == (2, 3)
    with pytest.raises(ValueError, match="get_feature_names_out"):
        small_model().top_words(["rain", "wind"])
