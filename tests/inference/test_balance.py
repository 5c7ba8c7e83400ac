"""Far-apart modes: jumps between them, and fits that balance them."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.special import logsumexp, softmax

from skrbm import BernoulliRBM, CategoricalRBM
from skrbm._inference.jumps import jump
from skrbm._random import Stream
from skrbm.algorithms import PersistentContrastiveDivergence
from skrbm.units import Bernoulli, Gaussian, Softmax
from tests.brute_force import layer_of, rbm_of

SHARES = np.array([0.1, 0.2, 0.7])


def noisy_patterns(n_rows=1000, seed=0):
    generator = np.random.default_rng(seed)
    patterns = np.random.default_rng(0).random((3, 40)) < 0.5
    which = generator.choice(3, n_rows, p=SHARES)
    return patterns[which] ^ (generator.random((n_rows, 40)) < 0.03), patterns


def test_jumps_that_redraw_a_label_keep_the_distribution():
    generator, like, stream = np.random.default_rng(0), np.empty(0), Stream(0)
    visible = layer_of([(Gaussian(), 1), (Softmax(3), 3)], like)
    weights, b, c = (generator.normal(size=shape) for shape in [(4, 2), 4, 2])
    machine = rbm_of(visible, layer_of([(Bernoulli(), 2)], like), weights, b, c)
    h = np.array([[0.0, 0], [0, 1], [1, 0], [1, 1]])
    fields = b + h @ weights.T
    p = softmax(h @ c + fields[:, 0] ** 2 / 2 + logsumexp(fields[:, 1:], axis=1))
    start = v = machine.sample_visible(h[generator.choice(4, 40_000, p=p)], stream)
    for _ in range(10):
        v = jump(machine, v, generator.random((7, 2)), stream)
    assert np.mean(v[:, 1] != start[:, 1]) > 0.1
    # The real unit's mean within each label, and each label's share.
    labels = softmax(fields[:, 1:], axis=1)
    expected = np.r_[p @ labels, (p * fields[:, 0]) @ labels]
    found = np.c_[v[:, 1:], v[:, :1] * v[:, 1:]]
    assert np.all(np.abs(found.mean(axis=0) - expected) < 4 * found.std(axis=0) / 200)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("estimator", [BernoulliRBM, CategoricalRBM])
def test_a_fit_gives_far_apart_patterns_their_shares(estimator, seed):
    X, patterns = noisy_patterns()
    model = estimator(32, n_iter=20, random_state=seed).fit(X)
    rows = np.array(model.sample(1000, n_steps=100, random_state=0), dtype=bool)
    nearest = (rows[:, None] != patterns).sum(axis=2).argmin(axis=1)
    assert np.bincount(nearest, minlength=3) / 1000 == pytest.approx(SHARES, abs=0.07)


def test_rebalancing_raises_the_exact_likelihood_and_keeps_the_features():
    X, held_out = noisy_patterns()[0], noisy_patterns(seed=1)[0]
    gains = []
    for seed in range(4):
        plain, balanced = (
            BernoulliRBM(
                12,
                algorithm=PersistentContrastiveDivergence(rebalance=rebalance),
                n_iter=20,
                random_state=seed,
            ).fit(X)
            for rebalance in (False, True)
        )
        assert_array_equal(balanced.transform(X), plain.transform(X))
        gains.append(balanced.score(held_out) - plain.score(held_out))
    # A model that is balanced already can lose a little to the chains' noise.
    assert min(gains) > -0.01
    assert max(gains) > 0.3


def test_a_mode_far_from_the_data_is_found():
    X = noisy_patterns(500)[0]
    rbm = BernoulliRBM(8, n_iter=30, learning_rate=0.05, random_state=0).fit(X)
    pattern = np.random.default_rng(9).random(40) < 0.5
    rbm.components_[0] = 3 * (2 * pattern - 1)

    def log_z(bias):
        rbm.intercept_hidden_[0] = bias
        return rbm.log_partition("exact").value

    without = log_z(-2000)
    exact = log_z(without + np.log(np.e**2 - 1) - log_z(0))
    assert exact > without + 0.15
    estimate = rbm.log_partition("ais", n_steps=500, n_chains=512)
    assert estimate.value == pytest.approx(exact, abs=0.1)
