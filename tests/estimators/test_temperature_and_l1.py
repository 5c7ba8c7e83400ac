"""Samples at another temperature, and the penalty that makes weights sparse."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import logsumexp, softmax

from skrbm import BernoulliRBM, BoltzmannMachine, GaussianRBM
from skrbm.diagnostics import log_likelihood_gradient
from skrbm.units import Gaussian, Softmax
from tests.test_extending import Ternary

BITS = np.array(list(itertools.product([0.0, 1.0], repeat=4)))
GRID = np.linspace(-15, 15, 3000)[:, None]
HIDDEN = {
    "bernoulli": (1, [[0], [1]]),
    Softmax(3): (3, np.eye(3)),
    Gaussian(): (1, GRID),
    "truncated_gaussian": (1, GRID[1500:]),
    "double_relu": (1, GRID),
}


@pytest.mark.parametrize("temperature", [0.5, 3])
@pytest.mark.parametrize("hidden", HIDDEN, ids=str)
def test_samples_have_the_energy_over_the_temperature(hidden, temperature):
    (size, states), normal = HIDDEN[hidden], np.random.default_rng(0).normal
    model = BernoulliRBM(size, hidden=hidden, n_iter=1, random_state=0).fit(BITS)
    model.components_, model.intercept_visible_ = normal(size=(size, 4)), normal(size=4)
    model._arrays |= dict.fromkeys(
        ["hidden_0_skew", "hidden_0_threshold"], np.array([0.7])
    )
    energies = [model.energy([v] * len(states), states) for v in BITS]
    p = softmax(logsumexp(-np.array(energies) / temperature, axis=1))
    rows = model.sample(6000, n_steps=100, temperature=temperature, random_state=0)
    found = np.bincount((rows @ [8, 4, 2, 1]).astype(int), minlength=16) / 6000
    assert np.all(np.abs(found - p) < 4 * np.sqrt(p * (1 - p) / 6000) + 1e-3)


def test_a_real_columns_variance_grows_with_the_temperature():
    X = np.random.default_rng(0).normal(50, 10, size=(500, 1))
    model = GaussianRBM(1, n_iter=0, random_state=0).fit(X)
    rows = model.sample(4000, temperature=4, n_steps=20, random_state=0)
    assert rows.mean() == pytest.approx(X.mean(), abs=1.5)
    assert rows.std() == pytest.approx(2 * model.variance_[0] ** 0.5, rel=0.05)


@pytest.mark.parametrize("temperature", [0, -1, np.nan, np.inf])
def test_a_temperature_is_a_positive_number(temperature):
    with pytest.raises(ValueError, match="temperature"):
        BernoulliRBM(2, n_iter=1).fit(BITS).sample(temperature=temperature)


def test_units_with_an_energy_of_their_own_have_no_temperature():
    model = BernoulliRBM(2, hidden=Ternary(), n_iter=1).fit(BITS)
    with pytest.raises(ValueError, match="Ternary units"):
        model.sample(temperature=2)


def one_pair(n_rows):
    X = np.random.default_rng(0).random((n_rows, 8)) < 0.5
    X[:, 1] = X[:, 0] ^ (np.arange(n_rows) % 10 == 0)
    return X


@pytest.mark.parametrize(("optimizer", "rate"), [("sgd", 1), ("adam", 0.03)])
def test_a_fit_ends_where_the_gradient_meets_the_l1_penalty(optimizer, rate):
    X, settings = one_pair(400), {"batch_size": 400, "n_iter": 1000, "weight_decay": 0}
    # Two hidden units would take very long to settle which of them holds the pair.
    model = BernoulliRBM(1, algorithm="exact", l1_penalty=0.01, random_state=0)
    model.set_params(optimizer=optimizer, learning_rate=rate, **settings).fit(X)
    weights, gradient = model.components_, log_likelihood_gradient(model, X).components
    in_use = np.abs(weights) > 1e-3
    assert in_use[:, :2].any()
    assert in_use.mean() <= 0.5
    assert_allclose(gradient[in_use], 0.01 * np.sign(weights[in_use]), atol=2e-3)
    assert np.all(np.abs(gradient[~in_use]) < 0.011)


@pytest.mark.parametrize(
    ("model", "name"),
    [
        (
            BernoulliRBM(8, algorithm="pcd", learning_rate=0.5, n_iter=200),
            "components_",
        ),
        (BoltzmannMachine(0), "visible_couplings_"),
        (BoltzmannMachine(0, early_stopping=True), "visible_couplings_"),
    ],
)
def test_the_penalty_leaves_only_the_weights_that_are_needed(model, name):
    def sizes(penalty):
        model.set_params(l1_penalty=penalty, random_state=0).fit(one_pair(1000))
        return np.abs(getattr(model, name))

    plain, sparse = sizes(0), sizes(0.02)
    assert sparse[:, :2].max() > 1
    assert sparse[:, 2:].mean() < plain[:, 2:].mean() / 5
