"""Peaks: their heights beside exact sums, and chains that restart on them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import comb, logsumexp, softmax

from skrbm._arrays import to_numpy
from skrbm._inference import annealing, enumeration
from skrbm._inference.path import Path
from skrbm._inference.peaks import Landscape
from skrbm._models.general import GeneralMachine
from skrbm._random import Stream
from skrbm.algorithms._restarts import TEMPERATURE, Restarts
from skrbm.units import Bernoulli
from tests.brute_force import layer_of, rbm_of

WIDTH, LOG_MASSES = 48, np.array([0.0, -3.0, -6.0])


def of_bits(weights, *biases):
    layers = (layer_of([(Bernoulli(), n)], weights) for n in weights.shape)
    return rbm_of(*layers, weights, *biases)


def weak(kind, scale):
    """A machine with one mode."""
    generator = np.random.default_rng(0)
    weights, bias = scale * generator.normal(size=(12, 12)), generator.normal(size=12)
    if kind == "restricted":
        return of_bits(weights, bias, bias[::-1].copy())
    weights = np.triu(weights, 1)
    arrays = {"weights": weights + weights.T, "visible_bias": bias}
    return GeneralMachine.of(arrays, weights)


def planted():
    """Three patterns of known masses, each with a hidden unit, and a blank mode."""
    patterns = np.kron(np.eye(3), np.ones(WIDTH // 3))
    model = of_bits(14 * patterns.T - 4, np.full(WIDTH, -5.0), np.zeros(3))
    model.hidden.bias[:] = 20 + LOG_MASSES + model.chain_free_energy(np.eye(3))
    return model, patterns


@pytest.mark.parametrize("kind", ["restricted", "general"])
def test_a_height_is_log_z_to_second_order_in_the_weights(kind):
    errors = []
    for scale in (0.2, 0.05):
        landscape = Landscape(model := weak(kind, scale))
        heights = landscape.climb(landscape.at(np.eye(12)), 100)[1]
        assert len(heights) == 1
        errors.append(abs(heights[0] - enumeration.exact_log_partition(model)))
    # An error of the second order would fall only 16 times.
    assert errors[1] < errors[0] / 32 < 1e-3


def test_the_highest_peaks_are_found_once_each_and_have_their_masses():
    model, patterns = planted()
    rows = np.repeat(patterns, 20, axis=0)
    rows *= np.random.default_rng(0).random(rows.shape) < 0.97
    landscape = Landscape(model)
    peaks, heights = landscape.highest(landscape.at(rows), 3, 4)
    assert_array_equal(peaks.visible.round(), patterns)
    assert_allclose(heights, 20 + LOG_MASSES, atol=0.01)
    exact = enumeration.exact_log_partition(model)
    assert logsumexp(heights) == pytest.approx(exact, abs=0.01)


def test_annealing_finds_a_heavy_mode_of_unlikely_states_away_from_the_data():
    """One hidden unit turns all the bits on, and they turn the other 48 off."""
    weights = np.tile([20] + [-0.25] * WIDTH, (WIDTH, 1))
    model = of_bits(weights, np.full(WIDTH, -10.0), np.zeros(WIDTH + 1))
    n = np.arange(WIDTH + 1)  # The mass of a state depends only on its count of ones.
    ways = np.log(comb(WIDTH, n))
    off, on = (logsumexp(ways + WIDTH * np.logaddexp(0, x - n / 4)) for x in (-10, 10))
    model.hidden.bias[0] = off - on - 3  # The data's mode is three nats lighter.
    model.data_states = np.eye(1, WIDTH + 1).repeat(50, axis=0)
    model.visible.means = np.full(WIDTH, 0.99)
    model.hidden.means = 0.01 + 0.98 * model.data_states[0]
    run = annealing.ascend(Path(model), 256, 100, Stream(0))
    found = annealing.log_mean(run.log_weights)[0]
    assert found == pytest.approx(np.logaddexp(off, off - 3), abs=0.3)


@pytest.mark.parametrize("library", ["numpy", "torch", "array_api_strict"])
def test_some_chains_restart_in_modes_that_none_of_them_was_in(library):
    xp, (model, patterns), stream = pytest.importorskip(library), planted(), Stream(0)
    chains = xp.asarray(np.tile([0.0, 0, 1], (2000, 1)))
    restarts = Restarts(model.with_arrays({}, chains), chains, 0.15)
    restarts.search(xp.asarray(patterns), stream)
    restarts.restart(stream)
    n, states = restarts.ranks.shape[0], to_numpy(chains)
    assert_allclose(states[:n].mean(0), softmax(LOG_MASSES / TEMPERATURE), atol=0.01)
    assert (states[n:] == [0, 0, 1]).all()


@pytest.mark.parametrize("n_chains", [1, 3, 4, 8, 128])
def test_at_most_a_quarter_of_the_chains_restart(n_chains):
    model, chains = planted()[0], np.zeros((n_chains, 3))
    assert Restarts.suits(model, chains, 0.15) == (n_chains > 3)
    assert len(Restarts(model, chains, 0.15).ranks) <= n_chains / 4
