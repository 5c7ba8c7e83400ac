"""Models that mix slowly, where plain Gibbs steps take over from annealing."""

import itertools

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import binom

from skrbm import BernoulliRBM
from skrbm._inference import balance, sampling
from skrbm._inference.relaxation import relaxation_time
from skrbm._random import Stream

SIZE = 12


def two_wells(weight, lean=0.0):
    weights = np.full((SIZE, SIZE), weight)
    bias = -weights.sum(axis=0) / 2
    return BernoulliRBM.from_parameters(weights, bias, bias + lean / SIZE)


def exact_time(weight):
    """The count of the ones is a Markov chain, with one matrix for each half step."""
    counts = np.arange(SIZE + 1)
    half = binom.pmf(counts, SIZE, expit(weight * (counts[:, None] - SIZE / 2)))
    return -1 / np.log(np.sort(np.linalg.eigvals(half @ half).real)[-2])


def share_of_ones(model):
    rows = np.array(list(itertools.product([0.0, 1.0], repeat=SIZE)))
    p = np.exp(-model.free_energy(rows))
    return p[rows.mean(axis=1) > 0.5].sum() / p.sum()


def time_of(weight):
    rbm = two_wells(weight)
    own = rbm.sample(128, n_steps=50, random_state=0)
    return relaxation_time(rbm._model(own), own, Stream(0))


@pytest.mark.parametrize("weight", [0.55, 0.6])
def test_the_relaxation_time_is_that_of_the_transition_matrix(weight):
    assert 200 < exact_time(weight) < 2000
    assert 1 / 2 < time_of(weight) / exact_time(weight) < 2


def test_a_wide_model_without_weights_relaxes_at_once():
    rbm = BernoulliRBM.from_parameters(np.zeros((8, 784)), np.zeros(784), np.zeros(8))
    own = rbm.sample(128, n_steps=2, random_state=0)
    assert relaxation_time(rbm._model(own), own, Stream(0)) < 100


def test_a_frozen_model_never_relaxes():
    assert exact_time(0.9) > 1e5
    assert time_of(0.9) == np.inf


def test_one_heavy_chain_does_not_set_the_shares_of_a_model_that_mixes(monkeypatch):
    ascend, rbm = sampling.ascend, two_wells(0.55, lean=1.5)

    def unlucky(*arguments):
        run = ascend(*arguments)
        run.log_weights[run.states.sum(axis=1).argmin()] += 12
        return run

    monkeypatch.setattr(sampling, "ascend", unlucky)
    found = np.mean(rbm.sample(1000, random_state=0).mean(axis=1) > 0.5)
    assert found == pytest.approx(share_of_ones(rbm._model(np.empty(0))), abs=0.12)


def test_gibbs_rounds_give_the_modes_the_shares_of_the_rows():
    rows = two_wells(0.55, lean=-1).sample(2000, random_state=0)
    model, wanted = two_wells(0.55, lean=1.5)._model(rows), rows.mean(axis=1) > 0.5
    assert share_of_ones(model) > wanted.mean() + 0.4
    movable, time = np.ones(2 * SIZE, dtype=bool), exact_time(0.55)
    assert balance._by_gibbs(model, rows, movable, 4e6, time, Stream(0)).is_settled()
    assert share_of_ones(model) == pytest.approx(wanted.mean(), abs=0.04)


def test_one_good_round_after_many_bad_ones_settles_nothing():
    good, bad = balance.Outcome(0, 50), balance.Outcome(8, 50)
    assert not balance.overall([bad, bad, bad, good]).is_settled()
    assert balance.overall([bad, bad, good, good]).is_settled()
