"""Real columns start with the rows' covariance, which gaps do not bias."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.base import clone

from skrbm import GaussianRBM, MixedRBM
from skrbm._objectives.linear_start import Moments

COVARIANCE = np.array([[1, 0.7, -0.4], [0.7, 1, 0], [-0.4, 0, 1]])
X = np.random.default_rng(0).multivariate_normal(np.zeros(3), COVARIANCE, 4000)
UNTRAINED = {"learning_rate": 1e-9, "n_iter": 1, "random_state": 0}


def moments(x):
    return Moments._of_rows(x, len(x), np.random.default_rng(0))


def test_cells_that_are_missing_by_another_column_leave_the_moments_right():
    x = X.copy()
    x[x[:, 0] > 0.3, 1] = np.nan
    found = moments(x)
    assert_allclose(found.mean, 0, atol=0.06)
    assert_allclose(found.covariance, COVARIANCE, atol=0.08)
    assert found.shift == pytest.approx(-np.nanmean(x[:, 1]), abs=0.06)


def test_scattered_gaps_shift_nothing():
    gaps = np.random.default_rng(1).random(X.shape) < 0.3
    assert moments(np.where(gaps, np.nan, X)).shift < 0.05


def test_chance_correlations_are_shrunk_away():
    found = moments(np.random.default_rng(0).normal(size=(30, 20)))
    assert np.abs(found.covariance[np.triu_indices(20, 1)]).max() < 0.1


def test_an_untrained_model_draws_rows_with_that_covariance():
    table = pd.DataFrame(5 + X * [1, 10, 100], columns=list("abc"))
    table.insert(1, "kind", np.resize(["p", "q", "r"], len(X)))
    rows = (
        MixedRBM(numeric_type="gaussian", **UNTRAINED)
        .fit(table)
        .sample(4000, n_steps=200)
    )
    drawn = (rows[list("abc")] - 5) / [1, 10, 100]
    assert_allclose(drawn.mean(), 0, atol=0.2)
    assert_allclose(drawn.cov(), COVARIANCE, atol=0.2)


def test_a_named_algorithm_starts_from_small_weights():
    rbm = GaussianRBM(algorithm="pcd", **UNTRAINED).fit(X)
    assert np.abs(rbm.components_).max() < 0.05


@pytest.mark.parametrize(
    ("settings", "expected"), [({"variance": 0.5}, 0.5), ({"min_variance": 0.9}, 0.9)]
)
def test_the_start_keeps_to_a_given_variance_or_floor(settings, expected):
    rbm = GaussianRBM(**UNTRAINED, **settings).fit(X)
    assert_allclose(rbm.variance_ / X.var(axis=0), expected, rtol=1e-3)


@pytest.mark.parametrize("n_components", [1, 8, 256])
def test_repeated_constant_and_nearly_empty_columns_start_well(n_components):
    x = X[:300, 0]
    lonely = np.where(np.arange(300) < 2, x, np.nan)
    table = np.c_[x, x, -x, np.full(300, 7.0), lonely, X[:300, 2]]
    rbm = GaussianRBM(n_components, **UNTRAINED).fit(table)
    assert np.all(rbm.sample(500).std(axis=0) < 3)


def factors(n_rows, width, seed):
    loadings = np.random.default_rng(0).normal(size=(2, width))
    draw = np.random.default_rng(seed).normal
    return draw(size=(n_rows, 2)) @ loadings + draw(0, 0.4, (n_rows, width))


def test_a_column_with_a_handful_of_cells_does_not_drift_far():
    train, new = factors(400, 7, 3), factors(300, 7, 2)
    train[5:, 2], truth = np.nan, new[:, 2].copy()
    new[:, 2] = np.nan
    filled = GaussianRBM(64, random_state=0).fit(train).impute(new)[:, 2]
    own, plain = (np.linalg.norm(x - truth) for x in (filled, train[:5, 2].mean()))
    assert own < 2 * plain


def test_fewer_rows_than_columns_are_not_learnt_by_heart():
    train, new = factors(12, 24, 1), factors(300, 24, 2)
    independent = stats.norm(train.mean(axis=0), train.std(axis=0)).logpdf(new)
    rbm = GaussianRBM(64, random_state=0).fit(train)
    assert rbm.score(new) > independent.sum(axis=1).mean()


def test_a_fits_own_settings_give_the_same_model():
    rbm = GaussianRBM(16, n_iter=2, random_state=0).fit(X[:200])
    names = "learning_rate", "batch_size", "n_gibbs_steps", "weight_decay"
    again = clone(rbm).set_params(**{name: getattr(rbm, f"{name}_") for name in names})
    assert_allclose(again.fit(X[:200]).components_, rbm.components_)


def test_a_model_without_the_start_is_not_slowed_to_keep_it():
    gaps = X[:300].copy()
    gaps[gaps[:, 0] > 0, 1] = np.nan
    for n_components, is_slowed in [(4, False), (16, True)]:
        model = GaussianRBM(n_components, n_iter=1, random_state=0)
        rates = [model.fit(x).learning_rate_ for x in (X[:300], gaps)]
        assert (rates[1] < rates[0]) == is_slowed
