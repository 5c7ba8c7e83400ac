"""The RBM for ratings: its gradients against exact densities, and its answers."""

import itertools
import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import logsumexp, softmax
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from skrbm import MultinomialRBM, RBMRecommender
from skrbm._inference.ratings import hide_by_user
from skrbm._models.ratings import HALVING_RATINGS, OverAll, OverRated
from skrbm._random import Stream

HIDDEN = np.array(list(itertools.product([0.0, 1.0], repeat=2)))
ROWS = np.array([[1.5, 0, -1, 0.5], [0, 2, 0, 0], [0, 0, 0, 0], [-1, 1, 0, 0.3]])


def log_joint(model, row):
    """log p of the row with each hidden state, of a mixture of normal densities."""
    s = (1 + np.count_nonzero(row) / HALVING_RATINGS) ** -0.5
    if isinstance(model, OverAll):
        v, means = s * row - model.visible_means, (HIDDEN - 0.5) @ model.weights.T
    else:
        v, means = row[row != 0], s * (HIDDEN - 0.5) @ model.weights[row != 0].T
    prior = HIDDEN @ model.hidden_bias + np.sum(means**2, axis=1) / 2
    return prior - logsumexp(prior) - np.sum((v - means) ** 2, axis=1) / 2


@pytest.fixture(params=[OverRated, OverAll])
def machine(request):
    normal = np.random.default_rng(0).normal
    more = [normal(size=4)] if request.param is OverAll else []
    return request.param(normal(size=(4, 2)), normal(size=2), *more)


def test_hidden_means_are_those_of_the_mixture(machine):
    wanted = [softmax(log_joint(machine, row)) @ HIDDEN for row in ROWS]
    assert_allclose(machine.mean_hidden(sparse.csr_array(ROWS)), wanted)


def test_the_gradient_of_long_chains_is_that_of_finite_differences(machine):
    def score(model):
        return np.mean([logsumexp(log_joint(model, row)) for row in ROWS])

    batch = sparse.csr_array(np.tile(ROWS, (10_000, 1)))
    gradients = machine.gradients(batch, 15, Stream(0))
    if type(machine) is OverRated:
        assert not gradients.pop("hidden_bias").any()
    for name, found in gradients.items():
        for cell in np.ndindex(found.shape):
            (moved := getattr(machine, name).copy())[cell] += 1e-6
            slope = (score(replace(machine, **{name: moved})) - score(machine)) / 1e-6
            assert found[cell] == pytest.approx(slope, abs=0.006)


def ratings(signal=1.0, density=0.3, shape=(400, 80), seed=0):
    """Some stars, all of them, and their means given the offsets alone."""
    generator = np.random.default_rng(seed)
    a, b = (generator.normal(size=(n, 4)) for n in shape)
    offsets = 5 + 0.5 * (a[:, :1] + b[:, 0])
    full = offsets + signal * a[:, 1:] @ b[:, 1:].T / 2
    full = (full + 0.5 * generator.normal(size=shape)).clip(1, 9)
    return full * (generator.random(shape) < density), full, offsets


def error(predicted, X, full):
    return np.sqrt(np.mean((predicted - full)[X == 0] ** 2))


@pytest.fixture(scope="module")
def fitted():
    return RBMRecommender(random_state=0).fit(ratings()[0][:300])


def test_users_who_were_not_in_the_fit_are_served_better_than_by_offsets(fitted):
    X, full, offsets = (x[300:] for x in ratings())
    assert error(fitted.predict_ratings(X), X, full) < 0.8 * error(offsets, X, full)


@pytest.mark.parametrize("seed", range(3))
def test_weights_that_learn_only_noise_leave_the_offsets(seed):
    X, full, _ = ratings(signal=0, density=0.08, seed=seed)
    own, alone = (
        error(
            RBMRecommender(n_iter=n, random_state=0).fit(X).predict_ratings(X), X, full
        )
        for n in ("auto", 0)
    )
    assert own < 1.003 * alone < 0.62


@pytest.mark.parametrize(("gain", "shift"), [(1e4, 0), (1e-3, 0), (2, -10.1)])
def test_the_scale_of_the_ratings_does_not_matter(fitted, gain, shift):
    X, full, _ = (x[:300] for x in ratings())
    other = np.where(X > 0, gain * X + shift, 0)
    found = RBMRecommender(random_state=0).fit(other).predict_ratings(other)
    wanted = error(fitted.predict_ratings(X), X, full)
    assert error((found - shift) / gain, X, full) == pytest.approx(wanted, rel=0.05)


def test_a_stray_rating_does_no_harm(fitted):
    X, full, _ = (x[:300] for x in ratings())
    (other := X.copy())[0, X[0].argmax()] = 9999
    found = RBMRecommender(random_state=0).fit(other).predict_ratings(other)
    assert error(found, X, full) < 1.05 * error(fitted.predict_ratings(X), X, full)


def test_zero_nan_and_no_entry_all_mean_not_rated(fitted):
    X = ratings()[0][:300]
    stored = sparse.coo_array((X.ravel(), np.indices(X.shape).reshape(2, -1)))
    for other in (np.where(X > 0, X, np.nan)[::-1], stored, pd.DataFrame(X)):
        model = RBMRecommender(random_state=0).fit(other)
        assert_array_equal(model.components_, fitted.components_)
    assert stored.nnz == X.size


def test_a_user_or_an_item_without_ratings_gets_the_offsets():
    X = ratings()[0]
    X[:, 0] = 0
    model = RBMRecommender(random_state=0).fit(X)
    nobody, kind = model.predict_ratings([0 * X[0], 9 * (X[0] > 0)])
    assert_allclose(nobody, model.intercept_visible_)
    assert nobody[0] == pytest.approx(X[X > 0].mean())
    assert kind[0] > 8


def test_explicit_recommendations_are_the_best_unrated_items():
    X = ratings()[0]
    fitted = RBMRecommender(feedback="explicit", random_state=0).fit(X)
    X[0, 3:], X[0, :3], X[1] = 5, 0, 5
    items, predicted = fitted.recommend(X, n_items=5), fitted.predict_ratings(X)
    best = -np.sort(-np.where(X > 0, -np.inf, predicted))[2:, :5]
    assert_allclose(np.take_along_axis(predicted, items, axis=1)[2:], best)
    assert not np.take_along_axis(X, items, axis=1)[2:].any()
    assert (sorted(items[0]), set(items[1])) == ([-1, -1, 0, 1, 2], {-1})
    assert fitted.recommend(X[:2], n_items=100).shape == (2, 100)


def clicks():
    """Those of four groups of users, and each user's group's items."""
    own = np.arange(400)[:, None] % 4 == np.arange(80) % 4
    generator = np.random.default_rng(0)
    return 1.0 * (generator.random(own.shape) < np.where(own, 0.4, 0.02)), own


def with_a_repeat(X):
    (X := X.copy())[np.arange(0, len(X), 300), X[::300].argmax(axis=1)] *= 2
    return X


def as_plays(X):
    return X * np.ceil(np.random.default_rng(1).lognormal(0, 2, X.shape))


def as_stars(X):
    return X * np.random.default_rng(1).choice([-2, -1, 1, 2], X.shape)


@pytest.mark.parametrize("entries", [np.copy, with_a_repeat, as_plays, as_stars])
def test_entries_of_any_kind_find_each_groups_items(entries):
    X, own = clicks()
    model = RBMRecommender(random_state=0).fit((X := entries(X))[:300])
    assert np.take_along_axis(own, model.recommend(X, 5), axis=1)[300:].mean() > 0.95


def test_among_items_that_are_taken_up_alike_the_liked_ones_come_first():
    X, own = clicks()
    is_good = np.arange(80) < 40
    X *= np.where(is_good, 5, 1)
    items = RBMRecommender(random_state=0).fit(X[:300]).recommend(X[300:], 3)
    assert np.take_along_axis(own[300:], items, axis=1).mean() > 0.95
    assert is_good[items].mean() > 0.8


def test_tastes_show_when_every_user_has_rated_every_item():
    X, full, _ = ratings()
    model = RBMRecommender(random_state=0).fit(full[:300])
    assert np.take_along_axis(full, model.recommend(X, 3), axis=1)[300:].mean() > 6.3
    assert model.transform(full)[:, 50:].std(axis=0).mean() > 0.05


@pytest.mark.parametrize("entries", [np.copy, as_stars])
def test_a_repeat_or_other_units_leave_the_score(entries):
    def score(X):
        return RBMRecommender(random_state=0).fit(X[:-100]).score(X[-100:])

    wanted = score(X := entries(clicks()[0]))
    for other in (with_a_repeat(X), np.r_[X[:1], X], 1e-3 * X):
        assert score(other) == pytest.approx(wanted, rel=0.05)


def test_what_a_score_hides_depends_on_no_other_user_and_on_no_units():
    X = sparse.csr_array(np.r_[ratings()[0][:20], ratings()[1][:20]])
    hidden = hide_by_user(X, 0.2)[1].toarray() != 0
    assert_array_equal(hidden.sum(axis=1), np.ceil(0.2 * np.diff(X.indptr)))
    assert len(np.unique(hidden[20:], axis=0)) == 20
    assert_array_equal(hide_by_user(3 * X[5:], 0.2)[1].toarray() != 0, hidden[5:])


def test_implicit_features_do_not_depend_on_the_sizes_of_entries():
    X, own = clicks()
    model = RBMRecommender(feedback="implicit", random_state=0).fit(as_plays(X))
    assert_array_equal(model.transform(as_plays(X)), model.transform(X))
    chances = model.predict_ratings(X)
    assert chances[own].mean() > 5 * chances[~own].mean()
    with pytest.raises(ValueError, match="negative"):
        model.recommend(-X)


def test_ratings_predicted_from_clicks_come_with_the_way_to_chances():
    model = RBMRecommender(n_iter=1).fit(X := clicks()[0])
    with pytest.warns(UserWarning, match='feedback="implicit"'):
        assert_array_equal(model.predict_ratings(X), 1)


def test_zeros_among_nan_are_not_dropped_in_silence():
    X = ratings()[0]
    with pytest.warns(UserWarning, match="shift the scale"):
        RBMRecommender(n_iter=1).fit(np.where(X > 0, X > 5, np.nan))


@pytest.mark.parametrize("layout", ["coo", "csr", "csc"])
@pytest.mark.filterwarnings("error")
def test_stored_zeros_are_not_dropped_in_silence_and_the_cure_works(layout):
    X = sparse.coo_array(ratings()[0]).asformat(layout)
    X.data[:9] = 0
    with pytest.warns(UserWarning, match=r"9 zeros.*X\.data \+= 1.*eliminate_zeros"):
        RBMRecommender(n_iter=1).fit(X)
    X.eliminate_zeros()
    RBMRecommender(n_iter=1).fit(X)


@pytest.mark.parametrize("layout", ["coo", "csr"])
def test_repeated_entries_count_as_their_mean(layout):
    X = sparse.csr_array(ratings()[0].round().astype(np.uint8) * 20)
    entries = np.c_[X.data - 5, X.data + 5].ravel(), X.indices.repeat(2), 2 * X.indptr
    twice = sparse.csr_array(entries, X.shape).asformat(layout)
    with pytest.warns(UserWarning, match=f"{X.nnz:,} repeated.*sum_duplicates"):
        model = RBMRecommender(n_iter=1, random_state=0).fit(twice)
    wanted = RBMRecommender(n_iter=1, random_state=0).fit(X).predict_ratings(X)
    assert_array_equal(model.predict_ratings(twice), wanted)
    assert twice.nnz == 2 * X.nnz


LOG = np.random.default_rng(0).integers([0, 0, 1], [60, 40, 6], size=(300, 3))


@pytest.mark.parametrize(
    "X",
    [
        LOG,
        LOG[:, :2].tolist(),
        pd.DataFrame(LOG, columns=["who", "what", "stars"]).astype({"what": str}),
        pd.DataFrame(LOG)
        .assign(when=pd.to_datetime(LOG[:, 0], unit="D"))
        .rename(columns=str),
        pd.DataFrame(LOG[:5], columns=["userId", "movieId", "rating"]),
        pd.DataFrame(ratings()[0]).rename_axis("user").reset_index(),
        pd.DataFrame(ratings()[0]).rename_axis("CustomerID").reset_index(),
        pd.DataFrame(ratings()[0]).reset_index(),
        np.c_[LOG, LOG[:, 2:], LOG[:, 2:]],
    ],
    ids=["array", "pairs", "text", "times", "names", "user", "ID", "index", "wide"],
)
def test_ids_are_not_taken_for_ratings(X):
    with pytest.raises(ValueError, match="name its columns"):
        RBMRecommender().fit(X)


def test_a_few_items_with_fine_scores_are_no_log():
    scores = np.random.default_rng(0).integers(1, 101, (200, 4))
    assert RBMRecommender(2, n_iter=1).fit(scores).predict_ratings(scores).max() <= 100


def test_plays_of_a_few_items_are_not_taken_for_ids():
    plays = LOG * (np.random.default_rng(1).random(LOG.shape) < 0.6)
    for X in (plays, sparse.csr_array(LOG)):
        assert RBMRecommender(n_iter=1).fit(X).n_features_in_ == 3


@pytest.mark.parametrize("estimator", [RBMRecommender, MultinomialRBM])
def test_raw_ids_as_column_numbers_are_refused_at_once(estimator):
    X = sparse.csr_array(([4.0, 2.0], ([0, 1], [7, 10**7])))
    tracemalloc.start()
    with pytest.raises(MemoryError, match=r"Only 2 columns.*raw ids"):
        estimator(10**5).fit(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.shape[1]


def test_a_matrix_without_ratings_is_refused():
    with pytest.raises(ValueError, match="no ratings"):
        RBMRecommender().fit([[0, np.nan]])


@pytest.mark.parametrize("feedback", ["auto", "explicit", "implicit"])
def test_a_search_tunes_it_in_a_pipeline(feedback):
    X = ratings(density=0.6)[0]
    X = X if feedback == "explicit" else X * (X > 5.5)
    pipeline = make_pipeline(RBMRecommender(feedback=feedback, random_state=0))
    search = GridSearchCV(pipeline, {"rbmrecommender__n_iter": [0, 20]}, cv=2)
    assert search.fit(X).best_index_ == 1
