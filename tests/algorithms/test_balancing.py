"""The default method is one object, whose settings do what they say."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import load_digits

from skrbm import BernoulliRBM, GaussianRBM, MixedRBM
from skrbm._inference.balance import Outcome
from skrbm.algorithms import ModeBalancing, PersistentContrastiveDivergence

RNG = np.random.default_rng(0)
#: Two far-apart clusters, with 30% and 70% of the rows.
BITS = (np.arange(300) >= 90)[:, None] ^ (RNG.random((300, 20)) < 0.02)


def weights(kind, X, algorithm, **settings):
    model = kind(8, algorithm=algorithm, n_iter=20, random_state=0, **settings)
    return model.fit(X).components_


@pytest.mark.parametrize("kind", [BernoulliRBM, GaussianRBM, MixedRBM])
def test_auto_is_this_algorithm(kind):
    X = BITS if kind is BernoulliRBM else BITS[:, :4] + RNG.normal(0, 0.2, (300, 4))
    assert_array_equal(weights(kind, X, "auto"), weights(kind, X, ModeBalancing()))


def test_without_its_steps_it_is_persistent_contrastive_divergence():
    given = {"learning_rate": 0.1, "batch_size": 50, "n_gibbs_steps": 2}
    plain = PersistentContrastiveDivergence(rebalance=False)
    expected = weights(BernoulliRBM, BITS, plain, **given)
    bare = ModeBalancing(restarts=0, effort=0)
    assert_array_equal(weights(BernoulliRBM, BITS, bare, **given), expected)
    for step in {"restarts": 0.2}, {"jumps": True}:
        own = ModeBalancing(**{"restarts": 0, "effort": 0} | step)
        assert not np.array_equal(weights(BernoulliRBM, BITS, own, **given), expected)


@pytest.mark.parametrize("seed", range(3))
def test_the_last_stage_sets_the_shares_and_leaves_the_weights(seed):
    full, short = (
        BernoulliRBM(16, algorithm=ModeBalancing(effort=x), random_state=seed).fit(BITS)
        for x in ("auto", 0)
    )
    assert_array_equal(full.components_, short.components_)
    assert full.sample(2000).mean() == pytest.approx(BITS.mean(), abs=0.07)


def test_a_given_effort_gets_its_last_stage_in_a_small_job_too():
    X = load_digits().data[:600] > 8
    own, given, none = (
        BernoulliRBM(algorithm=ModeBalancing(effort=x), random_state=0).fit(X)
        for x in ("auto", 1, 0)
    )
    assert_array_equal(own.intercept_hidden_, none.intercept_hidden_)
    assert not np.array_equal(given.intercept_hidden_, none.intercept_hidden_)


def test_a_retry_keeps_a_share_of_restarts_that_was_given():
    model = BernoulliRBM(4, n_iter=1).fit(BITS)._model(np.empty(0))
    too_sharp = Outcome(gain=100, n_effective=1)
    for restarts, wanted in ("auto", [(0.6, 1), (0, 10)]), (0.2, [(0.2, 10)]):
        retries = ModeBalancing(restarts=restarts)._retries(model, too_sharp)
        assert [(own._restart_share(), factor) for own, factor in retries] == wanted
