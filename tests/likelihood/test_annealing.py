"""Annealed estimates of log Z, against the joint distribution written out."""

import numpy as np
import pytest

from skrbm._likelihood import annealing
from skrbm._likelihood.annealing import LogPartition
from skrbm._random import Stream
from skrbm._sampling import runs
from skrbm._sampling.path import Path
from tests.brute_force import case, every_pair, narrow_rbm


@every_pair
@pytest.mark.parametrize("rival", [0, 1], ids=["plain", "anchored"])
def test_weights_are_unbiased_both_ways_even_in_a_few_steps(pair, rival):
    truth = case(pair)
    path = truth.path().rivals()[rival]
    path = path.refined(runs.ascend(path, 50, 8, Stream(0)))
    estimate = annealing.forward(path, 8000, 8, Stream(1))
    assert abs(estimate.value - truth.log_z) < 4 * estimate.stderr < 0.1
    back = runs.descend(path, truth.draw(8000)[0], 8, Stream(2))
    inverse, stderr = runs.log_mean(-back)
    assert abs(inverse + truth.log_z) < 4 * stderr < 0.2


def test_standard_error_is_the_spread_between_runs():
    path = case(("bernoulli", "softmax")).path()
    estimates = [annealing.forward(path, 200, 4, Stream(seed)) for seed in range(100)]
    spread = np.std([estimate.value for estimate in estimates])
    assert np.mean([x.stderr for x in estimates]) == pytest.approx(spread, rel=0.25)


def test_reverse_chains_from_data_catch_a_mode_that_forward_chains_miss():
    rbm = narrow_rbm()
    exact, machine = rbm.log_partition("exact").value, rbm._path().machine
    path = Path(machine, np.full(100, 0.5, np.float32), np.full(1, 1e-6, np.float32))
    coins = path.start(63, Stream(0))
    data = np.vstack([coins, np.ones((1, 100), np.float32)])
    low, high = annealing.both_ways(path, data, 64, 50, Stream(1))
    assert low.value < exact - 9
    assert high.value > exact
    assert annealing.disagree(low, high)
    assert not annealing.disagree(*annealing.both_ways(path, coins, 64, 50, Stream(1)))


def test_forward_chains_in_a_weightless_mode_do_not_bias_the_reverse_estimate():
    forward = np.repeat([np.log(4), -30.0], [25, 75])
    found = annealing._found_mass(forward, np.full(50, np.log(4)))
    assert found.value == pytest.approx(0)


@pytest.mark.parametrize(
    ("gap", "stderr", "expected"),
    [(0.05, 0.0, False), (0.3, 0.02, True), (0.3, 0.1, False), (1.5, 1.0, True)],
)
def test_wide_error_bars_excuse_only_a_small_gap(gap, stderr, expected):
    low, high = (LogPartition(value, stderr, "ais") for value in (0, gap))
    assert annealing.disagree(low, high) == expected


def test_schedule_is_slow_where_the_weights_spread():
    path = case(("bernoulli", "bernoulli")).path()
    spreads = np.repeat([0.0, 1.0, 0.0], [10, 2, 8])
    legs = path.refined(runs.Run(path, None, None, spreads)).legs(1000)
    betas = np.concat([[0], *(leg[1:] for leg in legs)])
    assert (legs[0][0], betas[-1], len(betas)) == (0, 1, 1001)
    assert np.all(np.diff(betas) > 0)
    assert np.mean((betas > 0.5) & (betas < 0.6)) > 0.75
