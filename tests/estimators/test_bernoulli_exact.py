"""A small binary machine against sums over all of its states."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from skrbm import BernoulliRBM
from skrbm._random import Stream
from skrbm.algorithms import ContrastiveDivergence

GENERATOR = np.random.default_rng(0)
W, B, C = (GENERATOR.normal(size=shape) for shape in [(3, 4), 4, 3])
V, H = (np.array(list(itertools.product([0.0, 1.0], repeat=n))) for n in (4, 3))
ENERGY = np.array([[-h @ W @ v - B @ v - C @ h for h in H] for v in V])
JOINT = np.exp(-ENERGY) / np.exp(-ENERGY).sum()
MARGINAL = JOINT.sum(axis=1)
UP, DOWN = JOINT / MARGINAL[:, None], (JOINT / JOINT.sum(axis=0)).T


@pytest.fixture
def rbm():
    return BernoulliRBM.from_parameters(W, B, C)


def numbers(v):
    return (v @ [8, 4, 2, 1]).astype(int)


def test_conditional_means_match_enumeration(rbm):
    assert_allclose(rbm.transform(V), UP @ H)
    assert_allclose(rbm.inverse_transform(H), DOWN @ V)


def test_energies_and_likelihood_match_enumeration(rbm):
    pairs = np.repeat(V, len(H), axis=0), np.tile(H, (len(V), 1))
    assert_allclose(rbm.energy(*pairs), ENERGY.ravel(), atol=1e-12)
    assert_allclose(rbm.free_energy(V), -np.log(np.exp(-ENERGY).sum(axis=1)))
    assert_allclose(rbm.log_partition().value, np.log(np.exp(-ENERGY).sum()))
    assert_allclose(rbm.log_likelihood(V), np.log(MARGINAL))


def test_energy_sums_a_missing_value_out(rbm):
    rows = np.tile([1, 0, 1, np.nan], (len(H), 1))
    assert_allclose(rbm.energy(rows, H), -np.logaddexp(*-ENERGY[[0b1010, 0b1011]]))


def test_score_samples_is_the_sum_of_each_bits_conditional(rbm):
    flipped = MARGINAL[np.arange(16)[:, None] ^ [8, 4, 2, 1]]
    conditionals = MARGINAL[:, None] / (MARGINAL[:, None] + flipped)
    assert_allclose(rbm.score_samples(V), np.log(conditionals).sum(axis=1))


@pytest.mark.parametrize(
    ("method", "given", "chances"),
    [
        ("sample_hidden", V[5], UP[5]),
        ("sample_hidden", [0, 1, 0, np.nan], JOINT[4:6].sum(0) / JOINT[4:6].sum()),
        ("sample_visible", H[6], DOWN[6]),
    ],
)
def test_a_layer_is_drawn_from_its_conditional(rbm, method, given, chances):
    drawn = getattr(rbm, method)(np.tile(given, (50_000, 1)), random_state=0)
    states = (drawn @ 2 ** np.arange(drawn.shape[1])[::-1]).astype(int)
    counts = np.bincount(states, minlength=len(chances))
    assert stats.chisquare(counts, 50_000 * chances).pvalue > 1e-3


def test_gibbs_obeys_detailed_balance(rbm):
    starts = np.random.default_rng(1).choice(16, size=400_000, p=MARGINAL)
    ends = numbers(rbm.gibbs(V[starts], random_state=0))
    flow = np.bincount(16 * starts + ends, minlength=256).reshape(16, 16)
    there, back = flow[np.triu_indices(16, 1)], flow.T[np.triu_indices(16, 1)]
    often = there + back > 20
    statistic = np.sum((there - back)[often] ** 2 / (there + back)[often])
    assert stats.chi2.sf(statistic, often.sum()) > 1e-3


@pytest.mark.parametrize("n_steps", [1, 3])
def test_gibbs_follows_the_exact_transition_matrix(rbm, n_steps):
    ends = rbm.gibbs(np.tile(V[5], (200_000, 1)), n_steps=n_steps, random_state=0)
    expected = np.linalg.matrix_power(UP @ DOWN, n_steps)[5] * len(ends)
    counts = np.bincount(numbers(ends), minlength=16)
    assert stats.chisquare(counts, expected).pvalue > 1e-3


@pytest.mark.parametrize("k", [1, 2])
def test_mean_cd_update_matches_the_exact_expectation(rbm, k):
    data = [3, 3, 9, 14]
    q = np.bincount(data, minlength=16) / len(data)
    difference = q - q @ np.linalg.matrix_power(UP @ DOWN, k)
    expected = {
        "weights": (V.T * difference) @ UP @ H,
        "visible_bias": difference @ V,
        "hidden_bias": difference @ UP @ H,
    }
    v = np.tile(V[data], (100_000, 1))
    machine, stream = rbm._model(v), Stream(0)
    positive = machine.phase(v)
    negative = ContrastiveDivergence().negative_phase(machine, positive, {}, k, stream)
    found = machine.gradients(positive, negative)
    # Each term lies in [0, 1], so its standard deviation is at most a half.
    for name, value in expected.items():
        assert_allclose(found[name], value, atol=4 * 0.5 / np.sqrt(len(v)))
