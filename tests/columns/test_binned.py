"""Ordered bins give a normalised density of a column of any shape, strays or not."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.integrate import quad

import skrbm
from skrbm import MixedRBM
from skrbm._columns.histogram import Histogram
from skrbm._columns.strays import fences
from tests.small_models import (
    CONDITIONAL,
    FOR_TABLES,
    answers,
    assert_same,
    rows_for,
    small,
)

RNG = np.random.default_rng(0)
REALS = {
    "skewed": RNG.lognormal(size=500),
    "bounded": RNG.beta(0.5, 0.5, 500),
    "zero-inflated": RNG.exponential(size=500).round(2) * (RNG.random(500) < 0.4),
    "two peaks": RNG.normal(size=500) + 40 * RNG.integers(2, size=500),
    "constant": np.full(30, 0.002),
    "two values": np.tile([0.5, 1.25], 10),
}
WHOLE = {
    "counts": RNG.poisson(3, 500),
    "hundreds": 100 * RNG.integers(90, size=500),
    "long tail": RNG.geometric(0.02, 500),
    "constant": np.full(30, 7),
}


def binned(n_components=4, **settings):
    settings = {"n_iter": 3, "random_state": 0} | settings
    return MixedRBM(n_components, visible_types="binned", **settings)


def histogram_of(x):
    return Histogram.of(x.astype(float), np.ones(len(x), int), np.ones(len(x)))


@pytest.mark.parametrize("name", REALS)
def test_a_density_integrates_to_one_in_the_users_units(name):
    model = binned().fit(REALS[name][:, None])
    edges = histogram_of(REALS[name]).edges
    width = edges[-1] - edges[0]

    def density(x):
        return np.exp(model.log_likelihood(np.reshape(x, (-1, 1))))

    # It is level inside a bin.
    total = density((edges[1:] + edges[:-1]) / 2) @ np.diff(edges)
    for end, step in ((edges[0], -width / 20), (edges[-1], width / 20)):
        tail = quad(lambda t, a=end, b=step: density(a + b * t)[0], 0, np.inf)[0]
        total += tail * abs(step)
    assert total == pytest.approx(1, abs=1e-6)


@pytest.mark.parametrize("name", WHOLE)
def test_the_probabilities_of_whole_numbers_add_up_to_one(name):
    model, x = binned().fit(WHOLE[name][:, None]), np.arange(-60_000, 70_000)
    total = np.exp(model.log_likelihood(x[:, None])).sum()
    assert total == pytest.approx(1, abs=1e-6)


@pytest.mark.parametrize("x", [*REALS.values(), *WHOLE.values()])
def test_draws_have_the_shape_range_and_resolution_of_the_column(x):
    drawn = binned(n_iter=20).fit(x[:, None]).sample(3000, random_state=0)[:, 0]
    assert x.min() <= drawn.min() <= drawn.max() <= x.max()
    assert stats.ks_2samp(x, drawn).statistic < 0.05
    assert np.mean(drawn == 0) == pytest.approx(np.mean(x == 0), abs=0.03)
    for step in (100, 1, 0.01):
        if np.allclose(x / step, np.rint(x / step), atol=1e-9) and np.ptp(x):
            assert_allclose(drawn / step, np.rint(drawn / step), atol=1e-9)


def test_bins_beat_a_gaussian_unit_on_held_out_skewed_rows():
    rng = np.random.default_rng(0)
    z = rng.normal(size=(1500, 1)) + 0.5 * rng.normal(size=(1500, 2))
    train, test = np.split(np.exp(z), [1000])
    truth = stats.multivariate_normal(cov=1 + 0.25 * np.eye(2)).logpdf(z) - z.sum(1)
    scores = [
        MixedRBM(8, numeric_type=kind, random_state=0).fit(train).score(test)
        for kind in ("gaussian", "binned")
    ]
    assert scores[0] + 0.3 < scores[1]
    assert scores[1] == pytest.approx(truth[1000:].mean(), abs=0.25)


def test_units_change_the_density_by_their_jacobian_and_nothing_else():
    X = np.column_stack([REALS["skewed"], REALS["two peaks"]])
    Y = X * [1e-6, 1e3] + [5, -1e6]
    one, other = binned().fit(X), binned().fit(Y)
    assert_array_equal(one.transform(X), other.transform(Y))
    assert_allclose(one.log_likelihood(X), other.log_likelihood(Y) + np.log(1e-3), 1e-5)


def test_a_whole_weight_is_that_many_copies():
    X = np.column_stack([REALS["skewed"], WHOLE["long tail"]])
    weights = np.arange(len(X)) % 4
    one, other = binned().fit(X, None, weights), binned().fit(X.repeat(weights, 0))
    assert_same(answers(one, X), answers(other, X), 1e-9)


@pytest.mark.parametrize("name", [x for x in FOR_TABLES if x not in CONDITIONAL])
def test_every_table_estimator_takes_bins(name):
    X, y = rows_for(name)
    model = small(name).set_params(numeric_type="binned").fit(X, y)
    kinds = getattr(model, "rbm_", model).visible_types_
    assert list(kinds.values()).count("binned") >= 2
    assert_same(answers(model, X), answers(model, X))


def test_later_rows_beyond_the_bins_are_named():
    X = pd.DataFrame({"price": REALS["skewed"]})
    model = binned().partial_fit(X).partial_fit(X[::2])
    with pytest.warns(UserWarning, match="of column 'price' lies beyond its bins"):
        model.partial_fit(X + 100)


@pytest.mark.parametrize("x", [REALS["skewed"], RNG.pareto(2, 2000), WHOLE["counts"]])
def test_a_long_tail_has_no_strays_but_a_code_is_one(x):
    assert fences(x, np.ones(len(x))) == (x.min(), x.max())
    y = np.append(x, [9999, -1e6])
    assert fences(y, np.ones(len(y))) == (x.min(), x.max())


@pytest.mark.parametrize("kind", ["gaussian", "binned"])
@pytest.mark.parametrize("stray", [9999, -1e6])
def test_one_stray_cell_costs_an_imputer_next_to_nothing(kind, stray):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(900, 1)) + 0.3 * rng.normal(size=(900, 3))
    train, test = X[:600].copy(), X[600:]
    imputer = skrbm.RBMImputer(32, numeric_type=kind, random_state=0)
    errors = []
    for cell in (X[0, 0], stray):
        train[0, 0] = cell
        filled = imputer.fit(train).transform(test * [np.nan, 1, 1])
        errors.append(np.sqrt(np.mean((filled - test)[:, 0] ** 2)))
    assert errors[1] < 1.05 * errors[0] < 0.45
