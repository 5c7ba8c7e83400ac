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
