"""The general Boltzmann machine, against sums over every state."""

import itertools
import pickle
from collections import namedtuple

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp, softmax
from scipy.stats import chisquare

from skrbm import BernoulliRBM, BoltzmannMachine
from skrbm._inference import posterior
from skrbm._models.general import GeneralMachine
from skrbm._models.lateral import sweep_units
from skrbm._objectives.general import GeneralLikelihood
from skrbm._random import Stream
from skrbm.algorithms import ExactGradient, PersistentContrastiveDivergence

Network = namedtuple("Network", ["weights", "bias"])
nan = np.nan
ROWS = np.array([[1, 0, 1, 1], [0, nan, 1, 0], [nan, nan, 0, nan], [0, 0, 0, 1]])


def patterns(n_bits):
    return np.array(list(itertools.product([0.0, 1.0], repeat=n_bits)))


def random_network(n_units, scale=1.0):
    generator = np.random.default_rng(0)
    weights = np.triu(generator.normal(scale=scale, size=(n_units, n_units)), 1)
    weights += weights.T
    return Network(weights, generator.normal(size=n_units) - weights.sum(axis=0) / 2)


def model_of(network, n_visible):
    model = BoltzmannMachine(len(network.bias) - n_visible, n_iter=0, random_state=0)
    model.fit(np.eye(n_visible))
    v, h, (weights, bias) = (
        slice(n_visible),
        slice(n_visible, None),
        map(np.copy, network),
    )
    model.components_ = weights[h, v]
    model.visible_couplings_, model.hidden_couplings_ = weights[v, v], weights[h, h]
    model.intercept_visible_, model.intercept_hidden_ = bias[v], bias[h]
    return model


def log_weights(network, row=()):
    """Every state, and its log weight if it agrees with `row` and else -inf."""
    states, row = patterns(len(network.bias)), np.asarray(row, dtype=float)
    pairs = np.einsum("si,ij,sj->s", states, np.triu(network.weights, 1), states)
    agrees = np.all((states[:, : len(row)] == row) | np.isnan(row), axis=1)
    return states, np.where(agrees, pairs + states @ network.bias, -np.inf)


def log_likelihood(network, rows):
    log_z = logsumexp(log_weights(network)[1])
    return np.array([logsumexp(log_weights(network, row)[1]) - log_z for row in rows])


def assert_drawn_from(X, network, row=()):
    p = softmax(log_weights(network, row)[1]).reshape(2 ** X.shape[1], -1).sum(axis=1)
    numbers = (X @ 2 ** np.arange(X.shape[1])[::-1]).astype(int)
    counts = np.bincount(numbers, minlength=len(p))
    assert chisquare(counts[p > 0], len(X) * p[p > 0]).pvalue > 1e-3


@pytest.mark.parametrize("n_hidden", [0, 1, 3])
@pytest.mark.parametrize("scale", [1, 1000])
def test_likelihood_and_means_are_those_of_enumeration(n_hidden, scale):
    network = random_network(4 + n_hidden, scale)
    model = model_of(network, 4)
    tables = [log_weights(network, row) for row in ROWS]
    means = [softmax(weights) @ states for states, weights in tables]
    assert_allclose(
        model.log_likelihood(ROWS), log_likelihood(network, ROWS), atol=1e-9
    )
    both = np.hstack([model.impute(ROWS), model.transform(ROWS)])
    assert_allclose(both, means, atol=1e-9)


def test_energy_is_that_of_the_definition():
    network = random_network(6)
    states, weights = log_weights(network)
    energy = model_of(network, 4).energy(states[:, :4], states[:, 4:])
    assert_allclose(energy, -weights, atol=1e-12)


def test_without_lateral_weights_it_is_the_rbm():
    model = model_of(random_network(22), 4)
    model.visible_couplings_[...] = model.hidden_couplings_[...] = 0
    rbm = BernoulliRBM.from_parameters(
        model.components_, model.intercept_visible_, model.intercept_hidden_
    )
    X = ROWS[[0, 1, 3]]
    for method in ("transform", "impute", "free_energy", "log_likelihood"):
        assert_allclose(getattr(model, method)(X), getattr(rbm, method)(X), atol=1e-9)


def test_past_the_limit_answers_are_close_for_weak_couplings(monkeypatch):
    model = model_of(random_network(9, scale=0.3), 4)
    exact, features = model.free_energy(ROWS), model.transform(ROWS)
    monkeypatch.setattr(posterior, "MAX_UNKNOWN", 0)
    assert_allclose(model.free_energy(ROWS), exact, atol=0.05)
    assert_allclose(model.transform(ROWS), features, atol=0.02)


def test_annealing_finds_the_exact_log_partition():
    model = model_of(random_network(20, scale=0.7), 12)
    estimate = model.log_partition("ais", n_steps=200)
    assert abs(estimate.value - model.log_partition().value) < 4 * estimate.stderr < 0.2


def test_reverse_annealing_from_rows_finds_it_too():
    model = model_of(random_network(20, scale=0.7), 12)
    X = model.sample(64, n_steps=50, random_state=0)
    estimate = model.log_partition("reverse_ais", n_steps=200, n_chains=200, X=X)
    assert abs(estimate.value - model.log_partition().value) < 4 * estimate.stderr < 0.2
    alone = model.log_partition("reverse_ais", n_steps=200, n_chains=200)
    assert abs(alone.value - model.log_partition().value) < 4 * alone.stderr < 0.3


def test_samplers_draw_the_enumerated_distribution():
    network = random_network(7)
    model, cue = model_of(network, 4), [nan, 1, nan, nan]
    assert_drawn_from(model.sample(4000, n_steps=100, random_state=0), network)
    assert_drawn_from(
        model.gibbs(np.ones((2000, 4)), n_steps=30, random_state=0), network
    )
    drawn = model.sample_conditional([cue] * 2000, n_steps=30, random_state=0)
    assert_drawn_from(drawn, network, cue)


def test_the_kernel_takes_the_references_steps():
    generator, network = np.random.default_rng(0), random_network(11)
    start = generator.integers(2, size=(9, 11)).astype(float)
    free, ends = generator.random(start.shape) < 0.7, [start.copy(), start.copy()]
    sites = GeneralMachine.of({"weights": network.weights}, start).sites
    for sweep, states in zip((sweep_units, sweep_units.__wrapped__), ends, strict=True):
        sweep(states, free, sites, *network, 20, Stream(1))
    assert_array_equal(*ends)
    assert_array_equal(ends[0][~free], start[~free])
    assert np.any(ends[0] != start)


@pytest.mark.parametrize(
    ("is_exact", "n_copies", "tolerance"),
    [(True, 1, 1e-7), (False, 5000, 4 / np.sqrt(2 * 20_000))],
)
def test_gradient_is_that_of_finite_differences(is_exact, n_copies, tolerance):
    network = random_network(6)
    batch = np.tile(np.hstack([ROWS, np.full((4, 2), nan)]), (n_copies, 1))
    objective = GeneralLikelihood(
        GeneralMachine.of(
            {"weights": network.weights, "visible_bias": network.bias}, batch
        ),
        ExactGradient() if is_exact else PersistentContrastiveDivergence(),
        n_gibbs_steps=20,
        centering=False,
        has_missing=True,
        n_clamped_steps=20,
        state={"chains": np.zeros_like(batch)},
        is_exact=is_exact,
    )
    gradients = objective.gradients(batch, Stream(0))
    found = gradients["weights"] + np.diag(gradients["visible_bias"])
    for i, j in itertools.product(range(6), repeat=2):
        step = np.zeros((6, 6))
        step[i, j] = step[j, i] = 1e-5
        up, down = (
            log_likelihood(
                Network(network.weights + s, network.bias + s.diagonal()), ROWS
            )
            for s in (step, -step)
        )
        assert found[i, j] == pytest.approx((up - down).mean() / 2e-5, abs=tolerance)


@pytest.mark.parametrize("algorithm", ["exact", "pcd"])
def test_recovers_the_couplings_of_an_ising_model_from_rows_with_missing_values(
    algorithm,
):
    generator, network = np.random.default_rng(0), random_network(6)
    states, weights = log_weights(network)
    X = generator.choice(states, 8000, p=softmax(weights))
    X[:, 0] = np.where(generator.random(len(X)) < 0.3, nan, X[:, 0])
    model = BoltzmannMachine(0, algorithm=algorithm, n_iter=4, random_state=0).fit(X)
    couplings = model.visible_couplings_
    assert_array_equal(couplings, couplings.T)
    assert_allclose(couplings, network.weights, atol=0.35)


def test_recalls_patterns_from_flipped_and_missing_bits():
    generator = np.random.default_rng(0)
    stored = generator.integers(2, size=(5, 100))
    model = BoltzmannMachine(0, random_state=0).fit(stored)
    wanted = np.repeat(stored, 20, axis=0)
    chosen = generator.permuted(np.tile(np.arange(100), (100, 1)), axis=1)
    assert_array_equal(model.recall(wanted ^ (chosen < 10)), wanted)
    assert_array_equal(model.recall(np.where(chosen < 40, nan, wanted)), wanted)


def test_parity_needs_hidden_units():
    even = patterns(4)[patterns(4).sum(axis=1) % 2 == 0]
    none, some = (BoltzmannMachine(n, random_state=0).fit(even) for n in (0, 8))
    assert np.exp(none.log_likelihood(even)).sum() == pytest.approx(0.5, abs=0.01)
    assert np.exp(some.log_likelihood(even)).sum() > 0.9


def test_partial_fit_goes_on_after_pickling_as_without():
    X = np.random.default_rng(0).integers(2, size=(70, 15))
    model = BoltzmannMachine(3, random_state=0).partial_fit(X)
    first, loaded = model.components_, pickle.loads(pickle.dumps(model))
    assert_array_equal(
        model.partial_fit(X).components_, loaded.partial_fit(X).components_
    )
    assert np.all(first != model.components_)


@pytest.mark.parametrize("n_features", [16, 32])
def test_early_stopping_ends_a_fit_to_noise(n_features):
    X = np.random.default_rng(0).integers(2, size=(60, n_features))
    model = BoltzmannMachine(0, early_stopping=True, n_iter_no_change=2, n_iter=50)
    assert model.set_params(random_state=0).fit(X).n_iter_ < 20


def test_too_large_an_exact_sum_is_refused_and_the_model_kept():
    model = BoltzmannMachine(30, n_iter=1).fit(np.eye(8))
    with pytest.raises(ValueError, match=r"2\^38 states.*ais"):
        model.log_partition("exact")
    with pytest.raises(ValueError, match=r"2\^35 states.*pcd"):
        model.set_params(algorithm="exact").fit(np.eye(5))
    assert model.transform(np.eye(8)).shape == (8, 30)


def test_couplings_made_asymmetric_are_refused():
    model = model_of(random_network(4), 4)
    model.visible_couplings_[0, 1] += 1
    with pytest.raises(ValueError, match="symmetric"):
        model.recall(ROWS)
