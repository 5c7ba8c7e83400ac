"""The regressor's means, intervals and draws, on targets of known distributions."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import GridSearchCV

from skrbm import RBMRegressor

GENERATOR = np.random.default_rng(0)
X, NOISE = GENERATOR.uniform(size=(3000, 1)), GENERATOR.normal(size=(3, 3000))
x = X[:, 0]


def fitted(y, **settings):
    return RBMRegressor(16, n_iter=40, random_state=0, **settings).fit(
        X[:1500], y[:1500]
    )


@pytest.mark.parametrize(
    "y",
    [
        x + (0.1 + x) * NOISE[0],
        np.exp(2 * x + NOISE[0]),
        GENERATOR.poisson(2 + 8 * x),
        100 * x + NOISE[0],
    ],
    ids=["spreading", "skewed", "counts", "nearly linear"],
)
def test_intervals_cover_their_share(y):
    low, high = fitted(y).predict_quantiles(X[1500:], [0.05, 0.95]).T
    covered = (low <= y[1500:]) & (y[1500:] <= high)
    for half in (x[1500:] < 0.5, x[1500:] > 0.5):
        assert covered[half].mean() == pytest.approx(0.9, abs=0.045)


def test_quantiles_and_the_mean_are_those_of_the_draws():
    model, levels = fitted(np.exp(x + NOISE[0] / 2)), np.array([0, 0.1, 0.5, 0.9, 1])
    drawn = model.sample([[0.3]] * 20_000, random_state=0)
    quantiles = model.predict_quantiles([[0.3]], levels)[0]
    assert_allclose(np.mean(drawn[:, None] <= quantiles, axis=0), levels, atol=0.015)
    assert model.predict([[0.3]])[0] == pytest.approx(drawn.mean(), rel=0.02)


def test_draws_fall_on_two_branches_and_not_between():
    model = fitted(np.sign(NOISE[0]) * (1 + x) + 0.05 * NOISE[1])
    drawn = model.sample(X, random_state=0)
    assert np.mean(np.abs(np.abs(drawn) - 1 - x) < 0.3) > 0.98
    assert np.mean(drawn > 0) == pytest.approx(0.5, abs=0.05)


def test_a_nearly_linear_target_is_sharp_and_goes_on_beyond_the_data():
    model = fitted(100 * x + NOISE[0])
    assert model.predict([[3.0]])[0] == pytest.approx(300, abs=5)
    best = -np.log(2 * np.pi * np.e) / 2
    assert model.log_likelihood(X, 100 * x + NOISE[0]).mean() > best - 0.1


def test_several_targets_keep_their_shared_noise():
    Y = np.c_[x, -x, 0 * x] + NOISE[0, :, None] + 0.5 * np.c_[NOISE[1], NOISE[2], 0 * x]
    model = fitted(Y)
    drawn = model.sample([[0.5]] * 500, random_state=0)
    assert np.corrcoef(drawn.T)[0, 1] == pytest.approx(0.8, abs=0.15)
    assert_allclose(model.predict([[0.9]]), [[0.9, -0.9, 0]], atol=0.3)
    assert model.predict_quantiles(X[:2], [0.1, 0.5, 0.8, 0.9]).shape == (2, 3, 4)


def test_a_raw_frame_and_its_gaps_are_inputs():
    frame = pd.DataFrame({"kind": np.where(NOISE[0] > 0, "p", "q"), "size": 1e6 * x})
    frame.loc[NOISE[1] > 1, "size"] = np.nan
    y = (NOISE[0] > 0) + np.where(NOISE[1] > 1, 5, x) + 0.5 * NOISE[2]
    search = GridSearchCV(RBMRegressor(8, random_state=0), {"n_iter": [0, 30]}, cv=2)
    assert search.fit(frame, y).best_score_ > 0.88


@pytest.mark.parametrize("quantiles", [[-0.1], [5, 95], [[0.5]], [np.nan], []])
def test_a_quantile_is_from_zero_to_one(quantiles):
    model = RBMRegressor(2, n_iter=1).fit(X[:9], x[:9])
    with pytest.raises(ValueError, match=r"quantiles|0 sample"):
        model.predict_quantiles(X[:1], quantiles)


@pytest.mark.parametrize("where", ["X", "y"])
def test_a_stray_cell_does_not_cost_the_line(where):
    cells = {"X": X[:1500].copy(), "y": (100 * x + NOISE[0])[:1500]}
    cells[where][7] = 999_999
    model = RBMRegressor(16, n_iter=40, random_state=0).fit(**cells)
    assert model.predict([[3.0]])[0] == pytest.approx(300, abs=5)


def test_a_line_in_many_inputs_does_not_make_intervals_too_narrow():
    generator, covered = np.random.default_rng(0), []
    for seed in range(4):
        X = generator.normal(size=(1200, 40))
        y = X.sum(axis=1) + 0.5 * generator.normal(size=1200)
        model = RBMRegressor(4, n_iter=10, random_state=seed).fit(X[:200], y[:200])
        low, high = model.predict_quantiles(X[200:], [0.05, 0.95]).T
        covered.append((low < y[200:]) & (y[200:] < high))
    assert np.mean(covered) == pytest.approx(0.9, abs=0.04)


def test_a_common_value_is_not_spread_over_the_gap_beside_it():
    y = np.where(NOISE[0] > 0.5, 100 + 10 * NOISE[1], 0)
    *low, high = fitted(y).predict_quantiles(X[:50], [0.1, 0.5, 0.85]).T
    assert not np.any(low)
    assert high.min() > 80


def test_a_common_value_survives_in_a_nearly_linear_target():
    y = np.maximum(100 * x + NOISE[0] - 20, 0)
    drawn = fitted(y).sample(X, random_state=0)
    assert drawn.min() == 0
    assert np.mean(drawn == 0) == pytest.approx(0.2, abs=0.03)


def test_targets_keep_their_names():
    Y = pd.DataFrame({"a": x, "b": NOISE[0]})[:50]
    model = RBMRegressor(2, n_iter=1).fit(X[:50], Y)
    assert list(model.target_types_) == ["a", "b"]
    wanted = model.log_likelihood(X[:50], Y)
    assert_allclose(model.log_likelihood(X[:50], Y.to_numpy()), wanted)
    for other in (Y[["b", "a"]], Y.set_axis(["a", "c"], axis=1)):
        with pytest.raises(ValueError, match="same names"):
            model.log_likelihood(X[:50], other)


def test_a_gap_that_the_fit_never_had_is_named():
    frame = pd.DataFrame({"whole": x[:50], "gapped": [np.nan, *x[:49]]})
    model = RBMRegressor(2, n_iter=1).fit(frame, x[:50])
    with pytest.warns(UserWarning, match="'whole' has a missing cell"):
        model.predict(frame.assign(whole=np.nan))


def test_a_rare_group_that_a_line_explains_is_no_stray():
    inputs = np.c_[NOISE[0], np.arange(3000) < 5][:1000]
    y = inputs @ [1, 100] + 0.1 * NOISE[1, :1000]
    model = RBMRegressor(4, n_iter=10, random_state=0).fit(inputs, y)
    assert model.predict([[0, 1]])[0] == pytest.approx(100, abs=1)


def test_a_heavy_row_is_no_common_value():
    model = RBMRegressor(4, n_iter=10, random_state=0)
    model.fit(X[:200], (100 * x + NOISE[0])[:200], sample_weight=[40] + [1] * 199)
    assert model.predict([[3.0]])[0] == pytest.approx(300, abs=5)


def test_quantiles_of_rounded_targets_never_cross():
    model = fitted(NOISE[0].round(2))
    assert np.diff(model.predict_quantiles(X[:3], np.linspace(0, 1, 20_001))).min() >= 0
