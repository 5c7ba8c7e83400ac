"""Spins on a lattice, and each way to train a general machine."""

import itertools
from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import expit, log_softmax, softmax

from skrbm import BoltzmannMachine
from skrbm._random import Stream
from skrbm.algorithms import (
    Algorithm,
    ParallelTempering,
    PersistentContrastiveDivergence,
)

SPINS = np.array(list(itertools.product([-1, 1], repeat=6)))
UPPER = np.triu(np.random.default_rng(0).normal(0.3, 0.4, (6, 6)), 1)
FIELDS = np.linspace(-0.2, 0.3, 6)
LOG_P = log_softmax(np.vecdot(SPINS @ UPPER, SPINS) + SPINS @ FIELDS)
RING = np.roll(np.eye(8), 1, axis=0) + np.roll(np.eye(8), -1, axis=0)
BONDS = np.kron(RING, np.eye(8)) + np.kron(np.eye(8), RING) > 0
CRITICAL = 0.4407


@cache
def lattice():
    generator = np.random.default_rng(0)
    s = generator.choice([-1.0, 1.0], (2000, 1)) * np.ones(64)
    is_black = np.indices((8, 8)).sum(axis=0).ravel() % 2 == 1
    for part in (is_black, ~is_black) * 100:
        ups = expit(2 * CRITICAL * s @ BONDS[:, part])
        s[:, part] = np.where(generator.random(ups.shape) < ups, 1, -1)
    return s


class FromTheData(Algorithm):
    def negative_phase(self, model, positive, state, n_steps, stream):
        return model.phase(model.gibbs(positive.visible, n_steps, stream))


@pytest.mark.parametrize(
    "J", [UPPER, UPPER.T, UPPER + UPPER.T, sparse.coo_array(UPPER)], ids=type
)
def test_j_and_h_give_the_physicists_distribution(J):
    model = BoltzmannMachine.from_parameters(J, FIELDS, spins=True)
    assert_allclose(model.log_likelihood(SPINS), LOG_P)
    assert set(model.sample(50).ravel()) == {-1, 1}


@pytest.mark.parametrize(
    ("J", "h", "message"),
    [
        (UPPER, FIELDS[:5], "J has the shape"),
        (UPPER[:5], 0, "J has the shape"),
        (UPPER + 2 * UPPER.T, 0, "symmetric"),
        (UPPER + np.eye(6), 0, "zero diagonal"),
    ],
)
def test_unusable_j_and_h_are_named(J, h, message):
    with pytest.raises(ValueError, match=message):
        BoltzmannMachine.from_parameters(J, h, spins=True)


@pytest.mark.parametrize("algorithm", ["pl", "pt", FromTheData()], ids=str)
def test_each_algorithm_finds_the_couplings_despite_missing_cells(algorithm):
    generator = np.random.default_rng(0)
    X = generator.choice(SPINS, 8000, p=np.exp(LOG_P))
    X = np.where(generator.random(X.shape) < 0.1, np.nan, X)
    model = BoltzmannMachine(0, algorithm=algorithm, n_iter=10, random_state=0).fit(X)
    assert_allclose(model.visible_couplings_ / 4, UPPER + UPPER.T, atol=0.12)


def test_tempered_chains_reach_the_shares_of_modes_that_gibbs_cannot_cross():
    couplings, stream = np.triu(np.full((6, 6), 1.5), 1), Stream(0)
    model = BoltzmannMachine.from_parameters(couplings, 0.1, spins=True)
    model, algorithm = model._model(np.empty(0)), ParallelTempering(n_chains=1000)
    model.visible.means = np.full(6, 0.5)
    state = algorithm.start(model, rows := np.zeros((1, 6)), stream)
    for _ in range(150):
        found = algorithm.negative_phase(model, model.phase(rows), state, 1, stream)
    due = softmax(np.vecdot(SPINS @ couplings, SPINS) + 0.1 * SPINS.sum(axis=1))[-1]
    error = np.sqrt(due * (1 - due) / 1000)
    assert found.visible.all(axis=1).mean() == pytest.approx(due, abs=4 * error)


def test_jumps_are_refused():
    algorithm = PersistentContrastiveDivergence(jumps=True)
    with pytest.raises(ValueError, match="Jumps need"):
        BoltzmannMachine(algorithm=algorithm).fit(SPINS)


@pytest.mark.parametrize(("mask", "error"), [(None, 0.06), (BONDS, 0.03)])
def test_a_default_fit_finds_a_critical_lattice(mask, error):
    model = BoltzmannMachine(0, connectivity=mask, random_state=0).fit(X := lattice())
    found = model.visible_couplings_[BONDS].mean() / 4
    assert found == pytest.approx(CRITICAL, rel=error)
    sizes = (np.abs(s.mean(axis=1)).mean() for s in (model.sample(2000), X))
    assert next(sizes) == pytest.approx(next(sizes), rel=0.04)


@pytest.mark.parametrize("algorithm", ["pcd", "pt", "cd"])
def test_a_named_algorithm_finds_it_too(algorithm):
    model = BoltzmannMachine(0, algorithm=algorithm, n_iter=2, random_state=0)
    found = model.fit(lattice()).visible_couplings_[BONDS].mean() / 4
    assert found == pytest.approx(CRITICAL, rel=0.06)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_the_prior_leaves_patterns_to_recall():
    patterns = np.random.default_rng(0).choice([-1, 1], (30, 60))
    model = BoltzmannMachine(0, random_state=0).fit(patterns)
    assert np.array_equal(model.recall(patterns), patterns)


def test_further_training_keeps_the_prior():
    def chance(model):
        return model.visible_couplings_[~BONDS].std()

    X, settings = lattice()[:500], {"warm_start": True, "random_state": 0}
    model = BoltzmannMachine(0, algorithm="pl", **settings).fit(X)
    before = chance(model)
    assert chance(model.partial_fit(X)) < 1.3 * before
    assert (
        chance(model.set_params(algorithm="cd", learning_rate=0.02).fit(X))
        < 1.3 * before
    )


def test_hidden_units_learn_what_no_pair_shows():
    X = np.random.default_rng(0).integers(2, size=(1000, 3, 4))
    X[:, :, 3] = X[:, :, :3].sum(axis=2) % 2
    X = X.reshape(-1, 12)  # Independent bits have -8.3, and the truth -6.2.
    assert BoltzmannMachine(8, random_state=0).fit(X).score(X) > -7.6


def test_the_measured_prior_beats_every_fixed_one():
    def error(decay):
        model = BoltzmannMachine(0, algorithm="pl", weight_decay=decay, random_state=0)
        couplings = model.fit(lattice()).visible_couplings_ / 4
        return np.linalg.norm(couplings - CRITICAL * BONDS)

    assert error("auto") < 0.8 * min(map(error, [0, 0.001, 0.003, 0.01]))
