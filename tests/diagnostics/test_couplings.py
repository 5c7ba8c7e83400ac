"""Effective couplings against enumeration, and the weights of sequences."""

import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax
from scipy.stats import binom
from sklearn.exceptions import NotFittedError

from skrbm import BernoulliRBM, BoltzmannMachine, CategoricalRBM, MixedRBM
from skrbm.diagnostics import contact_scores, effective_couplings, sequence_weights
from skrbm.units import Gaussian, Softmax
from tests.test_extending import Ternary

HIDDEN = [
    "bernoulli",
    "truncated_gaussian",
    "double_relu",
    Gaussian(),
    Softmax(2),
    Ternary(),
]
QUICK = {"n_iter": 1, "random_state": 0, "dtype": "float64"}
HOT = QUICK | {"n_iter": 20, "learning_rate": 0.1, "weight_decay": 0}


def every_spin(n):
    return np.array(list(itertools.product([-1, 1], repeat=n)))


def ising_of(model, n):
    """The coefficients of sᵢsⱼ in log p, which are orthogonal to all other products."""
    spins = every_spin(n)
    log_weights = -model.free_energy((spins > 0).astype(float))
    return (spins.T * log_weights) @ spins / len(spins) * (1 - np.eye(n))


def strengthened(model, scale):
    noise = np.random.default_rng(1).normal
    model.components_ = noise(scale=scale, size=model.components_.shape)
    model.intercept_hidden_ = noise(size=model.intercept_hidden_.shape)
    return model


@pytest.mark.parametrize("hidden", HIDDEN, ids=str)
@pytest.mark.parametrize(("n", "scale"), [(2, 1), (7, 0.1), (7, 8), (13, 1)])
def test_ising_couplings_are_those_of_enumeration(hidden, n, scale):
    model = BernoulliRBM(4, hidden=hidden, **QUICK).fit(np.eye(n))
    found = effective_couplings(strengthened(model, scale))
    assert_allclose(found, ising_of(model, n), atol=1e-8)


@pytest.mark.parametrize("hidden", HIDDEN, ids=str)
def test_potts_couplings_follow_a_tables_columns_and_categories(hidden):
    states = [list("abc"), [0, 1], ["only"], [-1, 0, 1], list("wxyz"), [0, 1]]
    X = pd.DataFrame(itertools.product(*states))
    model = MixedRBM(4, hidden=hidden, visible_types={3: Ternary()}, **HOT)
    model.fit(X, sample_weight=np.random.default_rng(0).exponential(size=len(X)) ** 3)
    table = -model.free_energy(X).reshape([*map(len, states)])
    wanted = np.zeros((6, 6, 4, 4))
    for i, j in itertools.permutations(range(6), 2):
        pair = np.moveaxis(table, (i, j), (0, 1)).mean(axis=(2, 3, 4, 5))
        left, right = (np.eye(n) - 1 / n for n in pair.shape)
        wanted[i, j, : len(left), : len(right)] = left @ pair @ right
    assert np.abs(wanted).max() > 0.05
    assert_allclose(effective_couplings(model), wanted, atol=1e-8)


def test_a_wide_model_has_the_couplings_of_a_binomial_sum():
    n, weight, bias = 300, 0.4, -59
    model = BernoulliRBM.from_parameters(np.full((1, n), weight), np.zeros(n), [bias])
    rest = np.arange(n - 1)
    gains = [np.logaddexp(0, bias + weight * (rest + k)) for k in range(3)]
    wanted = binom.pmf(rest, n - 2, 0.5) @ (gains[0] - 2 * gains[1] + gains[2]) / 4
    assert_allclose(effective_couplings(model), wanted * (1 - np.eye(n)), atol=1e-8)


@pytest.mark.parametrize("n_hidden", [0, 3])
def test_a_general_machines_couplings_are_those_of_enumeration(n_hidden):
    X = np.random.default_rng(0).random((60, 5)) < 0.5
    model = strengthened(BoltzmannMachine(n_hidden, random_state=0).fit(X), 2)
    assert_allclose(effective_couplings(model), ising_of(model, 5), atol=1e-5)


def test_a_model_learns_the_couplings_of_a_spin_glass():
    generator, spins = np.random.default_rng(0), every_spin(8)
    upper = np.triu(generator.normal(scale=0.25, size=(8, 8)), 1)
    p = softmax(np.sum(spins @ upper * spins, axis=1))
    model = BernoulliRBM(32, random_state=0).fit(generator.choice(spins, 10_000, p=p))
    assert_allclose(effective_couplings(model), upper + upper.T, atol=0.08)


def test_contact_scores_are_norms_less_the_average_product():
    X = np.random.default_rng(0).integers(3, size=(30, 5))
    model = CategoricalRBM(3, **HOT).fit(X)
    norms = np.sqrt((effective_couplings(model) ** 2).sum(axis=(2, 3)))
    others = norms[~np.eye(5, dtype=bool)].reshape(5, 4)
    product = np.outer(others.mean(axis=1), others.mean(axis=1)) / others.mean()
    assert_allclose(contact_scores(model), (norms - product) * (1 - np.eye(5)))


@pytest.mark.parametrize("n", [1, 3])
def test_a_model_without_couplings_scores_zero(n):
    model = BernoulliRBM.from_parameters(np.zeros((2, n)), np.ones(n), np.ones(2))
    assert_allclose(contact_scores(model), np.zeros((n, n)), atol=1e-12)


@pytest.mark.parametrize(
    ("model", "scale", "message"),
    [
        (MixedRBM(2, numeric_type="gaussian", **QUICK), 2.5, 'real ones.*"binned"'),
        (BernoulliRBM(4, hidden=Softmax(2), **QUICK), 1, r"2\^21.*bernoulli"),
        (BoltzmannMachine(1, n_iter=1), 1, r"2\^22.*n_components=0"),
    ],
)
def test_a_model_without_an_answer_is_refused(model, scale, message):
    with pytest.raises(NotFittedError):
        effective_couplings(model)
    with pytest.raises(ValueError, match=message):
        effective_couplings(model.fit(scale * np.eye(21)))


@pytest.mark.parametrize(("n_sites", "least"), [(10, 0), (10, 7), (10, 10), (300, 150)])
def test_a_weight_is_one_over_the_number_of_near_rows(n_sites, least):
    X = np.random.default_rng(0).integers(2, size=(150, n_sites))[np.arange(200) % 150]
    n_near = ((X[:, None] == X).sum(axis=2) >= least).sum(axis=1)
    for held in X, np.array(["A", "-"])[X], pd.DataFrame(np.where(X, np.nan, 3.5)):
        assert_allclose(sequence_weights(held, least / n_sites), 1 / n_near)


@pytest.mark.parametrize("identity", [80, -0.1, np.nan])
def test_an_identity_is_a_share(identity):
    with pytest.raises(ValueError, match="from 0 to 1"):
        sequence_weights([[1, 2]], identity)
