"""Logs of user, item and rating; and what a recommender adds to popularity."""

import itertools
import pickle
import uuid
from datetime import date, timedelta
from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.model_selection import GridSearchCV, GroupKFold

from skrbm import RBMRecommender
from skrbm._models.ratings import scales
from skrbm._objectives.uptake import Uptake

GENRES = np.arange(120) % 4
NAMES = ["user", "item", "stars"]


def shop(most, taste, n_users=3000):
    """Ones for up to `most` items a user, and one more item that is held out."""
    generator, fame = np.random.default_rng(0), 1 / np.arange(3, 123)
    own = fame * (np.arange(4)[:, None] == GENRES)
    p = taste * own / own.sum(axis=1, keepdims=True) + (1 - taste) * fame / fame.sum()
    X, held = np.zeros((n_users, 120)), np.zeros(n_users, int)
    for user, n in enumerate(generator.integers(2, most + 2, size=n_users)):
        taken = generator.permutation(generator.choice(120, n, False, p[user % 4]))
        held[user], X[user, taken[1:]] = taken[0], 1
    return X, held


def hits(best, held):
    return np.mean((best == held[:, None]).any(axis=1))


@cache
def stars():
    X = shop(15, 0.7, 200)[0]
    return X * (
        3 + 2 * (np.arange(200)[:, None] % 4 == GENRES) - (np.arange(120) % 3 == 0)
    )


def log_of(X):
    users, items = np.nonzero(X)
    log = pd.DataFrame({"stars": X[users, items], "item": items, "user": users})
    return log.assign(note="").sample(frac=1, random_state=0)


def quick(columns=NAMES, **settings):
    return RBMRecommender(8, columns=columns, n_iter=5, random_state=0, **settings)


@pytest.mark.parametrize(
    ("most", "taste", "least"),
    [(1, 0.7, 0.98), (3, 0, 0.98), (3, 0.7, 1.05), (15, 0, 0.98)],
)
def test_it_is_never_much_under_popularity(most, taste, least):
    X, held = shop(most, taste)
    popular = np.argsort(-np.where(X, -1, X.sum(axis=0)))[:, :10]
    found = RBMRecommender(random_state=0).fit(X).recommend(X)
    assert hits(found, held) > least * hits(popular, held)


def test_the_lateral_term_at_full_rank_is_ease():
    model = quick(None, feedback="implicit").fit(
        X := sparse.csr_array(stars() > 0, dtype=float)
    )
    uptake = Uptake.of(X, np.ones(200), 120)
    uptake.ridge, uptake.gains = 0.3, np.array([0, 0, 1.0, 0, 0])
    found = uptake.scorer(model._implicit(np.empty(0)))(X)
    z = scales(X) * X.toarray()
    inverse = np.linalg.inv(z.T @ z / 200 + 0.3 * np.eye(120))
    assert_allclose(
        found[z == 0], (X @ (-inverse / inverse.diagonal()))[z == 0], atol=1e-4
    )


def test_counts_that_tell_real_interest_from_stray_clicks_are_used():
    X, held = shop(4, 1.0)
    strays = shop(8, 0)[0] * (np.arange(120) != held[:, None])
    plays = np.where(X, 9, strays)
    found = [
        hits(quick(None, feedback="implicit").fit(x).recommend(x), held)
        for x in (plays, plays > 0)
    ]
    assert found[0] > 1.1 * found[1]


def test_more_niches_than_the_first_axes_are_all_learnt():
    generator, users = np.random.default_rng(0), np.arange(2400).repeat(3)
    X = np.zeros((2400, 1200))
    X[users, users % 300 * 4 + generator.integers(4, size=len(users))] = 1
    best = quick(None, feedback="implicit").fit(X).recommend(X, 1)[:, 0]
    assert np.mean(best // 4 == np.arange(2400) % 300) > 0.95


def test_an_item_that_a_user_had_but_did_not_rate_is_not_recommended():
    model = quick().fit(log := log_of(stars()))
    assert model.recommend(log.assign(stars=np.nan), 120).merge(log).empty


def test_rows_of_weight_zero_are_left_out():
    log = log_of(stars())
    wrong = pd.concat([log, log[:300].assign(stars=-9)])
    found = quick().fit(wrong, sample_weight=wrong["stars"] > 0)
    assert_array_equal(found.components_, quick().fit(log).components_)
    with pytest.raises(ValueError, match="one weight"):
        quick().fit(log, sample_weight=log["stars"])


def test_implicit_feedback_adds_repeats_up_and_gives_a_new_user_popularity():
    log = log_of(stars())
    plays = log.loc[log.index.repeat(log["stars"])].assign(stars=1)
    found, due = (quick(feedback="implicit").fit(x) for x in (plays, log))
    assert_array_equal(found.components_, due.components_)
    chance = due.predict_ratings(log, pd.DataFrame({"user": [999], "item": [0]}))
    assert chance == pytest.approx(np.mean(stars()[:, 0] > 0))


def test_the_axes_do_not_span_the_rows_of_a_few_users():
    X = stars()[:40] > 0
    axes = quick(None).fit(X)._uptake.axes
    assert np.all(np.linalg.norm(X - X @ axes @ axes.T, axis=1) > 0.1)


def test_ids_may_mix_text_and_numbers():
    log = log_of(stars())
    log["item"] = [k if k % 2 else f"x{k}" for k in log["item"]]
    assert quick().fit(log).similar_items([1])["item"].eq(1).all()


def test_a_log_gives_the_answers_of_its_matrix():
    X = stars()[:, stars().any(axis=0)]
    model, plain = quick().fit(log := log_of(X)), quick(None).fit(X)
    best, scores = plain.recommend(X, 3, return_scores=True)
    found = model.recommend(log, 3)
    assert [*found] == ["user", "item", "score"]
    assert_allclose(
        found, np.c_[np.arange(200).repeat(3), best.ravel(), scores.ravel()]
    )
    due = plain.predict_ratings(X)[log["user"], log["item"]]
    assert_allclose(model.predict_ratings(log), due)
    assert_allclose(plain.predict_ratings(X, log[["user", "item"]]), due)
    assert_allclose(model.transform(log), plain.transform(X)[log["user"]])
    assert model.score(log) == plain.score(X)


@pytest.mark.parametrize(
    ("library", "kind"),
    [
        *itertools.product(
            [pd.DataFrame, pl.DataFrame, pa.table], ["text", "huge", "date"]
        ),
        (pd.DataFrame, "uuid"),
        (pd.DataFrame, "tuple"),
        (
            lambda x: pd.DataFrame(x).astype({"user": "category", "item": "category"}),
            "text",
        ),
    ],
)
def test_ids_come_back_as_they_went_in(library, kind):
    name = {
        "text": "{:03}".format,
        "huge": lambda k: 2**62 + k,
        "date": lambda k: date(2020, 1, 1) + timedelta(k),
        "tuple": lambda k: ("shop", k),
        "uuid": lambda k: uuid.UUID(int=k),
    }[kind]
    plain = log_of(stars())[NAMES]
    cells = {k: [*map(name, plain[k].tolist())] for k in NAMES[:2]}
    log = library(cells | {"stars": plain["stars"].tolist()})
    model, numbered = pickle.loads(pickle.dumps(quick().fit(log))), quick().fit(plain)
    pairs = (
        (model.recommend(log), numbered.recommend(plain)),
        (
            model.similar_items([name(5), name(2), name(5)]),
            numbered.similar_items([5, 2, 5]),
        ),
    )
    for found, due in pairs:
        assert type(found) is type(log)
        for column in [*due][:2]:
            own = found[column]
            ids = own.to_pylist() if library is pa.table else own.to_list()
            assert ids == [*map(name, due[column].tolist())]


def test_a_scale_may_hold_zero_and_negative_ratings():
    log = log_of(stars())
    shifted = log.assign(stars=log["stars"] - 3)
    model = RBMRecommender(columns=NAMES, feedback="explicit", random_state=0)
    found, due = (
        x.assign(found=model.fit(x).predict_ratings(x)).groupby("stars")["found"].mean()
        for x in (shifted, log)
    )
    assert_allclose(found + 3, due, atol=0.15)
    best = quick().fit(shifted).recommend(shifted, 120)
    assert best.merge(log).empty


def test_without_ratings_rows_are_counted():
    log = log_of(stars())
    clicks = log.loc[log.index.repeat(log["stars"])]
    found, due = quick(NAMES[:2]).fit(clicks), quick().fit(log)
    assert_array_equal(found.components_, due.components_)


def test_implicit_feedback_takes_a_zero_for_not_taken_up():
    log = log_of(stars()).eval("stars = (stars > 3) * 1")
    best = quick(feedback="implicit").fit(log).recommend(log, 120)
    assert best.merge(log)["stars"].value_counts().to_dict() == {
        0: sum(log["stars"] == 0)
    }


def test_new_users_and_items_get_the_offsets():
    model = quick().fit(log := log_of(stars()))
    pairs = pd.DataFrame({"user": [999, 999, 3], "item": [7, 999, 999]})
    found, means = model.predict_ratings(log, pairs), model.intercept_visible_
    assert_allclose(found[:2], [means[model.items_ == 7][0], means.mean()])
    assert found[2] == pytest.approx(means.mean(), abs=1)
    popular = log["item"].value_counts().index[:10]
    assert model.recommend(pairs[1:2].assign(stars=5), 3)["item"].isin(popular).all()


def test_similar_items_are_of_the_same_genre():
    model = RBMRecommender(random_state=0).fit(shop(15, 0.8)[0])
    similar, scores = model.similar_items(range(120), 5, return_scores=True)
    assert np.mean(GENRES[similar] == GENRES[:, None]) > 0.95
    assert np.all(similar != np.arange(120)[:, None])
    assert np.all(np.diff(scores) <= 0)


def test_a_log_can_be_searched_by_user():
    search = GridSearchCV(quick(), {"n_components": [2, 8]}, cv=GroupKFold(2))
    log = log_of(stars())
    assert search.fit(log, groups=log["user"]).best_score_ > 0.2


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m, x: m.fit(x.drop(columns="item")), "columns names 'item'"),
        (lambda m, x: m.fit(x.assign(user=None)), "'user' has no id"),
        (lambda m, x: m.fit(x.assign(stars="good")), "not finite numbers"),
        (lambda m, x: m.fit(x.assign(stars=date.today())), "not finite numbers"),
        (lambda m, x: m.set_params(columns=None).similar_items([1]), "Fit again"),
        (lambda m, x: m.fit(x.to_numpy()), "data frame"),
        (lambda m, x: m.fit(x[:0]), "no rows"),
        (lambda m, x: m.set_params(columns=["user"]).fit(x), "Name the column"),
        (lambda m, x: m.set_params(columns=None).recommend(x), "Fit again"),
        (lambda m, x: m.recommend(x.astype({"item": str})), "one type"),
        (lambda m, x: m.similar_items([999]), "no item 999"),
        (lambda m, x: m.similar_items(5), "in a list"),
    ],
)
def test_an_unusable_log_is_named(call, message):
    model = quick().fit(log := log_of(stars()))
    with pytest.raises((ValueError, TypeError), match=message):
        call(model, log)
