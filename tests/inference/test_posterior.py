import itertools

import array_api_strict
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp

from skrbm._arrays import as_like, to_numpy
from skrbm._inference import posterior
from skrbm._random import Stream
from skrbm.units import Bernoulli, Gaussian, Softmax, TruncatedGaussian
from tests.brute_force import layer_of, rbm_of

NAN = np.nan
GRID = np.linspace(-12, 12, 241)
# Two bits, one real unit, and groups of 2 and 3.
ROWS = np.array(
    [
        [1, 0, 0.3, 0, 1, 1, 0, 0],
        [NAN, 1, -0.5, 1, 0, 0, 0, 1],
        [NAN, NAN, 1.2, 0, 1, NAN, NAN, NAN],
        [0, 1, 0.1, NAN, NAN, 0, 1, 0],
        [0, 1, NAN, 1, 0, 0, 1, 0],
        [1, NAN, NAN, NAN, NAN, 1, 0, 0],
        [NAN] * 8,
    ]
)
HIDDEN = {
    "3 bits": (Bernoulli(), 3),
    "groups": (Softmax(3), 5),
    "40 bits": (Bernoulli(), 40),
    "truncated": (TruncatedGaussian(), 3),
}
# A missing real is summed out exactly only through a small discrete hidden layer.
EXACT_ROWS = {"3 bits": 7, "groups": 7, "40 bits": 4, "truncated": 4}


def make_machine(name, like=ROWS):
    units, size = HIDDEN[name]
    rng = np.random.default_rng(0)
    blocks = [(Bernoulli(), 2), (Gaussian(0.7), 1), (Softmax([2, 3]), 5)]
    arrays = [rng.normal(size=shape) for shape in [(8, size), 8, size]]
    arrays[0] *= 0.7 / np.sqrt(size)
    return rbm_of(
        layer_of(blocks, like),
        layer_of([(units, size)], like),
        *(as_like(x, like) for x in arrays),
    )


def by_brute_force(machine, row):
    """The free energy and both means, from every filling (a grid for the real)."""
    choices = [[[0], [1]], [[0], [1]], GRID[:, None], np.eye(2), np.eye(3)]
    cells = np.split(row, [1, 2, 3, 5])
    options = [
        every if np.isnan(cell[0]) else [cell]
        for cell, every in zip(cells, choices, strict=True)
    ]
    v = np.array([np.concat(parts) for parts in itertools.product(*options)])
    log_weights = -machine.free_energy(v)
    p = np.exp(log_weights - logsumexp(log_weights))
    log_cell = np.log(GRID[1] - GRID[0]) if np.isnan(row[2]) else 0
    return -logsumexp(log_weights) - log_cell, p @ v, p @ machine.mean_hidden(v)


def truth(machine, rows):
    answers = [by_brute_force(machine, row) for row in rows]
    return [np.array(x) for x in zip(*answers, strict=True)]


def answers(machine, rows):
    return [posterior.free_energy(machine, rows), *posterior.means(machine, rows)]


@pytest.mark.parametrize("name", HIDDEN)
def test_small_sums_are_exact(name):
    machine, rows = make_machine(name), ROWS[: EXACT_ROWS[name]]
    for got, want in zip(answers(machine, rows), truth(machine, rows), strict=True):
        assert_allclose(got, want, atol=1e-9)


@pytest.mark.parametrize("name", HIDDEN)
def test_past_the_limit_one_mode_is_close_and_its_bound_holds(name, monkeypatch):
    monkeypatch.setattr(posterior, "MAX_WORK", 1)
    machine = make_machine(name)
    got, want = answers(machine, ROWS[1:]), truth(machine, ROWS[1:])
    bound = posterior.free_energy_bound(machine, ROWS[1:])
    assert np.all((want[0] < bound) & (bound < want[0] + 0.3))
    assert_allclose(got[0], want[0], atol=0.1)
    assert_allclose(got[1], want[1], atol=0.15)
    assert_allclose(got[2], want[2], atol=0.15)


@pytest.mark.parametrize("name", HIDDEN)
def test_a_row_has_the_same_answer_alone(name):
    machine = make_machine(name)
    together = answers(machine, ROWS)
    for i in range(len(ROWS)):
        for alone, all_rows in zip(answers(machine, ROWS[[i]]), together, strict=True):
            assert_allclose(alone[0], all_rows[i], atol=1e-12)


@pytest.mark.parametrize("name", HIDDEN)
def test_draws_keep_what_was_observed_and_have_the_conditional_means(name):
    machine, n = make_machine(name), 2000
    rows = np.repeat(ROWS, n, axis=0)
    draws = posterior.sample(machine, rows, 15, Stream(0))
    assert_array_equal(draws[~np.isnan(rows)], rows[~np.isnan(rows)])
    draws = draws.reshape(len(ROWS), n, -1)
    error = np.abs(draws.mean(axis=1) - truth(machine, ROWS)[1])
    assert np.all(error <= 4 * draws.std(axis=1) / np.sqrt(n) + 1e-9)


@pytest.mark.parametrize("name", HIDDEN)
def test_another_array_library_gives_the_same_answers(name):
    def everything(rows):
        machine = make_machine(name, rows)
        return [*answers(machine, rows), posterior.sample(machine, rows, 3, Stream(0))]

    other = array_api_strict.asarray(ROWS, device=array_api_strict.Device("device1"))
    for got, want in zip(everything(other), everything(ROWS), strict=True):
        got = got.to_device(array_api_strict.Device("CPU_DEVICE"))
        assert_allclose(to_numpy(got), want, atol=1e-6)
