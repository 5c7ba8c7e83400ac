"""Whole fits against the update rules, written out one step at a time."""

import copy

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from threadpoolctl import threadpool_info, threadpool_limits

from skrbm import BernoulliRBM
from skrbm._objectives import measures
from skrbm.algorithms import ContrastiveDivergence
from skrbm.optimizers import SGD, Adam

X = np.array([[1, 1, 0, 0], [0, 1, 1, 0], [0, 0, 1, 1], [1, 1, 1, 0], [1, 0, 0, 0.0]])
START = [np.random.default_rng(0).normal(size=shape) for shape in [(3, 4), 4, 3]]
RATE, DECAY, N_STEPS = 0.3, 0.05, 6


@pytest.fixture
def fit():
    """Fits from START, and returns each update's batch, stream and offsets too."""
    updates = []

    class Watched(ContrastiveDivergence):
        def negative_phase(self, model, positive, state, n_steps, stream):
            offsets = {name: x.copy() for name, x in model.arrays().items()}
            updates.append((positive.visible.copy(), copy.copy(stream), offsets))
            return super().negative_phase(model, positive, state, n_steps, stream)

    def run(**settings):
        defaults = {
            "algorithm": Watched(),
            "n_gibbs_steps": 1,
            "learning_rate": RATE,
            "weight_decay": DECAY,
            "n_iter": N_STEPS,
            "batch_size": len(X),
            "schedule": "constant",
            "centering": False,
        }
        rbm = BernoulliRBM.from_parameters(*START)
        rbm.set_params(dtype="float64", warm_start=True, **defaults | settings).fit(X)
        return [rbm.components_, rbm.intercept_visible_, rbm.intercept_hidden_], updates

    return run


def phases(parameters, v0, stream):
    """CD-1: the data and its reconstruction, each with its hidden means."""
    W, b, c = parameters
    p0 = expit(v0 @ W.T + c)
    h0 = stream.uniform(p0) < p0
    v1 = 1.0 * (stream.uniform(v0) < expit(h0 @ W + b))
    return v0, p0, v1, expit(v1 @ W.T + c)


def gradients(v0, p0, v1, p1):
    return [(p0.T @ v0 - p1.T @ v1) / len(v0), (v0 - v1).mean(0), (p0 - p1).mean(0)]


def assert_same(found, expected):
    for one, other in zip(found, expected, strict=True):
        assert_allclose(one, other, rtol=1e-10)


@pytest.mark.parametrize("decay_biases", [True, False])
def test_sgd_is_the_textbook_update_with_momentum_and_decay(fit, decay_biases):
    found, updates = fit(optimizer=SGD(decay_biases=decay_biases), momentum=0.7)
    theta, last = [x.copy() for x in START], [0, 0, 0]
    for batch, stream, _ in updates:
        for i, gradient in enumerate(gradients(*phases(theta, batch, stream))):
            shrink = RATE * DECAY * (i == 0 or decay_biases)
            last[i] = RATE * gradient - shrink * theta[i] + 0.7 * last[i]
            theta[i] = theta[i] + last[i]
    assert len(updates) == N_STEPS
    assert_same(found, theta)


def test_adam_follows_its_bias_corrected_running_means(fit):
    found, updates = fit(optimizer=Adam(beta_1=0.8, beta_2=0.9, epsilon=1e-30))
    theta, mean, square = [x.copy() for x in START], [0, 0, 0], [1e-200] * 3
    for t, (batch, stream, _) in enumerate(updates, start=1):
        for i, g in enumerate(gradients(*phases(theta, batch, stream))):
            g = g - DECAY * theta[i] * (i == 0)
            mean[i], square[i] = 0.8 * mean[i] + 0.2 * g, 0.9 * square[i] + 0.1 * g**2
            theta[i] += (
                RATE * mean[i] / (1 - 0.8**t) / np.sqrt(square[i] / (1 - 0.9**t))
            )
    assert_same(found, theta)


def test_centring_and_the_linear_schedule_follow_their_formulas(fit):
    found, updates = fit(centering=True, schedule="linear", weight_decay=0.0)
    W, b, c = (x.copy() for x in START)
    v_bar, h_bar = updates[0][2]["visible_means"], updates[0][2]["hidden_means"]
    for t, (batch, stream, _) in enumerate(updates):
        v0, p0, v1, p1 = phases((W, b, c), batch, stream)
        h_bar = 0.99 * h_bar + 0.01 * p0.mean(axis=0)
        G, db, dc = gradients(v0 - v_bar, p0 - h_bar, v1 - v_bar, p1 - h_bar)
        rate = RATE * (1 - t / N_STEPS)
        W, b, c = W + rate * G, b + rate * (db - h_bar @ G), c + rate * (dc - G @ v_bar)
    assert_same(found, [W, b, c])


def test_a_short_last_batch_takes_a_step_in_proportion(fit):
    found, updates = fit(batch_size=4, n_iter=1, weight_decay=0.0)
    theta = START
    for batch, stream, _ in updates:
        steps = gradients(*phases(theta, batch, stream))
        theta = [
            x + RATE * len(batch) / 4 * g for x, g in zip(theta, steps, strict=True)
        ]
    assert [len(batch) for batch, *_ in updates] == [4, 1]
    assert_same(found, theta)


def test_full_averaging_is_the_mean_of_the_iterates(fit):
    found, updates = fit(optimizer=SGD(averaging=1.0), weight_decay=0.0)
    iterates = [START]
    for batch, stream, _ in updates:
        steps = gradients(*phases(iterates[-1], batch, stream))
        iterates.append(
            [x + RATE * g for x, g in zip(iterates[-1], steps, strict=True)]
        )
    assert_same(found, [np.mean(xs, axis=0) for xs in zip(*iterates[1:], strict=True)])


@pytest.mark.parametrize(
    ("algorithm", "batch_size", "n_threads"),
    [("pcd", 10, 1), ("pt", 2, 1), ("pcd", 600, 2)],
)
def test_the_monitor_wakes_blas_only_if_the_updates_do(
    algorithm, batch_size, n_threads, monkeypatch
):
    seen, X = set(), np.random.default_rng(0).random((600, 200)) < 0.5

    def error(*_):
        seen.update(
            x["num_threads"] for x in threadpool_info() if x["user_api"] == "blas"
        )
        return 0.1

    monkeypatch.setattr(measures, "reconstruction_error", error)
    settings = {"algorithm": algorithm, "batch_size": batch_size, "n_iter": 1}
    with threadpool_limits(2, "blas"):
        BernoulliRBM(600, **settings).fit(X)
    assert seen == {n_threads}
