"""Annealed estimates of log Z, against the joint distribution written out."""

import numpy as np
import pytest

from skrbm._inference import ais, annealing
from skrbm._inference.ais import LogPartition
from skrbm._inference.anchors import at_modes, broad
from skrbm._inference.path import Path
from skrbm._random import Stream
from tests.brute_force import case, every_pair, narrow_rbm


@every_pair
@pytest.mark.parametrize("anchors", [broad, at_modes])
def test_weights_are_unbiased_both_ways_even_in_a_few_steps(pair, anchors):
    truth = case(pair)
    model = truth.path().model
    path = Path(model, anchors(model))
    path = annealing.refined(annealing.ascend(path, 50, 8, Stream(0)))
    estimate = ais.forward(path, 8000, 8, Stream(1))
    assert abs(estimate.value - truth.log_z) < 4 * estimate.stderr < 0.1
    back = annealing.descend(path, truth.draw(8000)[0], 8, Stream(2))
    inverse, stderr = annealing.log_mean(-back)
    assert abs(inverse + truth.log_z) < 4 * stderr < 0.2


def test_standard_error_is_the_spread_between_runs():
    path = case(("bernoulli", "softmax")).path()
    estimates = [ais.forward(path, 200, 4, Stream(seed)) for seed in range(100)]
    spread = np.std([estimate.value for estimate in estimates])
    assert np.mean([x.stderr for x in estimates]) == pytest.approx(spread, rel=0.25)


def test_reverse_chains_from_data_catch_a_mode_that_forward_chains_miss():
    rbm = narrow_rbm()
    exact, machine = rbm.log_partition("exact").value, rbm._model(rbm._working_like())
    means = {"visible_means": np.full(100, 0.5), "hidden_means": np.full(1, 1e-6)}
    machine = machine.with_arrays(means)
    path, stream = Path(machine, broad(machine)), Stream(1)
    run = annealing.ascend(path, 64, 50, stream)
    low, coins = ais.forward(path, 64, 50, stream), run.states[:63]
    high = ais.reverse(run, np.vstack([np.ones((1, 100), "f"), coins]), 50, stream)
    assert low.value < exact - 9
    assert high.value > exact
    assert ais.disagree(low, high)
    assert not ais.disagree(low, ais.reverse(run, coins, 50, stream))


def test_forward_chains_in_a_weightless_mode_do_not_bias_the_reverse_estimate():
    forward = np.repeat([np.log(4), -30.0], [25, 75])
    found = ais._found_mass(forward, np.full(50, np.log(4)))
    assert found.value == pytest.approx(0)


@pytest.mark.parametrize(
    ("gap", "stderr", "expected"),
    [(0.05, 0.0, False), (0.3, 0.02, True), (0.3, 0.1, False), (1.5, 1.0, True)],
)
def test_wide_error_bars_excuse_only_a_small_gap(gap, stderr, expected):
    low, high = (LogPartition(value, stderr, "ais") for value in (0, gap))
    assert ais.disagree(low, high) == expected


def test_schedule_is_slow_where_the_weights_spread():
    path = case(("bernoulli", "bernoulli")).path()
    spreads = np.repeat([0.0, 1.0, 0.0], [10, 2, 8])
    run = annealing.Run(path, None, None, None, spreads)
    segments = annealing.rescheduled(run).segments(1000)
    betas = np.concat([[0], *(segment[1:] for segment in segments)])
    assert (segments[0][0], betas[-1], len(betas)) == (0, 1, 1001)
    assert np.all(np.diff(betas) > 0)
    assert np.mean((betas > path.knots[100]) & (betas < path.knots[120])) > 0.75
