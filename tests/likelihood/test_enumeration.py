"""Exact sums, against the joint distribution written out."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from skrbm import _arrays
from skrbm._likelihood import enumeration
from skrbm._machine import Machine, average
from skrbm.units import Bernoulli, Softmax
from skrbm.units._layer import Layer
from tests.brute_force import case, enumerable_pairs


@enumerable_pairs
def test_log_partition_is_the_sum_over_both_layers(pair):
    machine, *_, log_z = case(pair)
    assert enumeration.exact_log_partition(machine) == pytest.approx(log_z, abs=1e-6)


@enumerable_pairs
def test_exact_phase_has_the_moments_of_the_machine(pair):
    machine, v, h, joint, _ = case(pair)
    phase, p = enumeration.exact_phase(machine), joint.sum(axis=1)
    products = phase.weight * phase.visible.T @ phase.hidden
    assert_allclose(products, v.T @ joint @ h, atol=1e-5)
    assert_allclose(average(phase.visible, phase.weight), p @ v, atol=1e-5)
    assert_allclose(average(phase.hidden, phase.weight), joint.sum(0) @ h, atol=1e-5)


@pytest.mark.parametrize(("visible", "column"), [("gaussian", 0), ("mixed", 1)])
def test_exact_phase_has_the_mean_energy_of_a_gaussian_unit(visible, column):
    machine, v, _, joint, _ = case((visible, "bernoulli"))
    phase = enumeration.exact_phase(machine)
    energy = average(machine.visible.energy(phase.visible), phase.weight)
    wanted = joint.sum(axis=1) @ machine.visible.energy(v)
    assert (energy + phase.excess_energy)[column] == pytest.approx(wanted[column])


def test_sums_do_not_depend_on_the_size_of_a_block(monkeypatch):
    generator, like = np.random.default_rng(0), np.empty(0)
    layers = (Layer.of([(Bernoulli(), size)], like) for size in (9, 7))
    arrays = (3 * generator.normal(size=shape) for shape in [(9, 7), 9, 7])
    machine = Machine(*layers, *arrays)
    log_z = enumeration.exact_log_partition(machine)
    phase = enumeration.exact_phase(machine)
    monkeypatch.setattr(_arrays, "BLOCK_ELEMENTS", 1)
    assert enumeration.exact_log_partition(machine) == pytest.approx(log_z)
    assert_allclose(enumeration.exact_phase(machine).visible, phase.visible, atol=1e-10)


def test_every_state_of_a_ragged_layer_comes_once():
    like = np.empty(0)
    layer = Layer.of([(Bernoulli(), 2), (Softmax([3, 1, 5]), 9)], like)
    states = np.concat(list(enumeration.all_states(layer, like, width=2**19)))
    assert len(states) == len(np.unique(states, axis=0)) == 4 * 3 * 5
    assert np.all(states[:, 2:].sum(axis=1) == 3)


def test_two_continuous_layers_are_refused():
    with pytest.raises(ValueError, match=r"infinitely many states.*ais"):
        enumeration.exact_log_partition(case(("gaussian", "truncated")).machine)
