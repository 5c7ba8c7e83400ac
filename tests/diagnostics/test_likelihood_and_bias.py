"""The diagnostics, against finite differences, simulation and closed forms."""

import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import signal, sparse
from sklearn.datasets import load_iris

from skrbm import BernoulliRBM, BoltzmannMachine, CategoricalRBM, GaussianRBM
from skrbm._inference import mixing
from skrbm.diagnostics import (
    cd_bias,
    cd_bias_bound,
    kl_divergence,
    log_likelihood_gradient,
    mixing_report,
    universal_rbm,
)
from tests.brute_force import bars_and_stripes
from tests.small_models import DEEP, small

BARS = bars_and_stripes()
quick = settings(max_examples=40, derandomize=True, deadline=None)
sizes, seeds = st.integers(1, 5), st.integers(0, 10_000)


def problem(n_visible, n_hidden, scale, seed):
    """A random model, rows and their weights."""
    generator = np.random.default_rng(seed)
    shapes = [(n_hidden, n_visible), n_visible, n_hidden]
    rbm = BernoulliRBM.from_parameters(*(generator.normal(0, scale, s) for s in shapes))
    return rbm, generator.integers(0, 2, (6, n_visible)), generator.random(6)


def test_divergence_is_the_likelihood_short_of_the_entropy():
    rbm, *_ = problem(9, 3, 1, 0)
    entropy = (12 * np.log(16) + 4 * np.log(8)) / 16
    assert kl_divergence(rbm, BARS) == pytest.approx(-rbm.score(BARS) - entropy)


@pytest.mark.parametrize(
    "function",
    [
        kl_divergence,
        lambda *args, **kwargs: log_likelihood_gradient(*args, **kwargs).components,
        lambda *args, **kwargs: cd_bias(*args, k=2, **kwargs),
        lambda *args, **kwargs: cd_bias_bound(*args, k=2, **kwargs),
    ],
)
def test_weights_count_as_repeated_rows_in_any_container(function):
    (rbm, X, _), counts = problem(4, 3, 0.1, 0), np.array([0, 1, 2, 3, 0, 5])
    repeated = function(rbm, np.repeat(X, counts, axis=0))
    for rows in (X.tolist(), sparse.csr_array(X.astype(bool))):
        assert_allclose(function(rbm, rows, sample_weight=counts), repeated, rtol=1e-5)


def test_divergence_takes_categories_and_general_machines():
    table = pd.DataFrame({"a": list("xxyz"), "b": list("ppqq")})
    rbm = CategoricalRBM(2, n_iter=3, random_state=0).fit(table)
    assert kl_divergence(rbm, table) == pytest.approx(
        -rbm.score(table) - 1.5 * np.log(2)
    )
    network = BoltzmannMachine(2, n_iter=3, random_state=0).fit(np.eye(4))
    wanted = -network.score(np.eye(4)) - np.log(4)
    assert kl_divergence(network, np.eye(4)) == pytest.approx(wanted)


@pytest.mark.parametrize(
    "hidden", ["bernoulli", "softmax", "truncated_gaussian", "double_relu"]
)
@pytest.mark.parametrize("n_hidden", [3, 12])
def test_gradient_matches_finite_differences(hidden, n_hidden):
    X = BARS[:11].astype(float)
    rbm = BernoulliRBM(n_hidden, hidden=hidden, n_iter=20, random_state=0).fit(X)
    for name, gradient in log_likelihood_gradient(rbm, X)._asdict().items():
        start = getattr(rbm, f"{name}_")
        direction, scores = np.random.default_rng(0).normal(size=start.shape), []
        for step in (1e-5, -1e-5, 0):
            setattr(rbm, f"{name}_", start + step * direction)
            scores.append(rbm.score(X))
        slope = (scores[0] - scores[1]) / 2e-5
        assert np.sum(gradient * direction) == pytest.approx(slope, abs=1e-7)


@pytest.mark.parametrize("k", [1, 3])
def test_bias_is_what_simulated_chains_show(k):
    rbm = BernoulliRBM.from_parameters([[4, 3], [1, -2]], [-2, -1], [-4, 0.5])
    X = np.array([[1, 1], [1, 1], [0, 1]])
    starts = np.tile(X, (40_000, 1))
    ends = rbm.gibbs(starts, n_steps=k, random_state=0).astype(float)
    h_0, h_k = rbm.transform(starts), rbm.transform(ends)
    updates = (
        h_0.T @ starts - h_k.T @ ends,
        (starts - ends).sum(0),
        (h_0 - h_k).sum(0),
    )
    pairs = zip(updates, log_likelihood_gradient(rbm, X), strict=True)
    simulated = max(np.abs(update / len(starts) - true).max() for update, true in pairs)
    assert simulated > 0.02
    assert cd_bias(rbm, X, k) == pytest.approx(simulated, abs=2 / np.sqrt(len(starts)))


@quick
@given(sizes, sizes, st.sampled_from([0, 0.01, 0.1, 0.3, 1, 10]), seeds)
def test_bias_is_under_its_bound(n_visible, n_hidden, scale, seed):
    rbm, X, weights = problem(n_visible, n_hidden, scale, seed)
    bounds = [cd_bias_bound(rbm, X, k, weights) for k in (1, 2, 5, 20)]
    assert bounds == sorted(bounds, reverse=True)
    assert bounds[0] <= 1
    for k, bound in zip((1, 2, 5, 20), bounds, strict=True):
        assert cd_bias(rbm, X, k, weights) <= bound + 1e-14


@quick
@given(sizes, sizes, st.floats(0.05, 1), seeds)
def test_bias_falls_with_k(n_visible, n_hidden, scale, seed):
    rbm, X, weights = problem(n_visible, n_hidden, scale, seed)
    biases = [cd_bias(rbm, X, k, weights) for k in (1, 4, 16, 256)]
    assert all(new <= old + 1e-14 for old, new in itertools.pairwise(biases))
    assert biases[-1] < 1e-12


@quick
@given(st.integers(1, 60), st.integers(1, 12), seeds)
def test_universal_rbm_matches_any_distribution(n_visible, n_rows, seed):
    generator = np.random.default_rng(seed)
    X = generator.random((n_rows, n_visible)) < generator.choice([0.03, 0.5])
    weights = generator.random(n_rows) ** 8
    rbm = universal_rbm(X, weights)
    assert rbm.n_components <= len(np.unique(X, axis=0)) + 1
    assert -1e-9 < kl_divergence(rbm, X, weights) < 1e-3


def test_universal_rbm_follows_its_tolerance():
    assert kl_divergence(universal_rbm(BARS, tol=1e-8), BARS) < 2e-8


@pytest.mark.parametrize("rho", [0.0, 0.5, 0.9])
def test_autocorrelation_time_of_an_autoregression(rho):
    noise = np.random.default_rng(0).normal(size=(5000, 20))
    trace = signal.lfilter([1], [1, -rho], noise, axis=0)
    wanted = (1 + rho) / (1 - rho)
    assert mixing.autocorrelation_time(trace) == pytest.approx(wanted, rel=0.1)
    assert mixing.r_hat(trace) < 1.02
    assert mixing.r_hat(trace + 10 * (np.arange(20) % 2)) > 2


def test_report_tells_free_chains_from_chains_stuck_in_equal_modes():
    X, reports = np.repeat([[0], [1]], 12, axis=1), []
    for strength in (0.05, 1.5):
        bias = np.full(12, -6 * strength)
        rbm = BernoulliRBM.from_parameters(np.full((12, 12), strength), bias, bias)
        reports.append(mixing_report(rbm, X, n_steps=200, random_state=0))
    free, stuck = reports
    assert free.autocorrelation_time < 2 < 50 < stuck.autocorrelation_time
    assert free.r_hat < 1.05 < 3 < stuck.r_hat
    assert abs(stuck.free_energy_gap) < 0.2


def test_free_energy_gap_shows_a_model_that_prefers_other_rows():
    rbm = BernoulliRBM.from_parameters(np.zeros((1, 10)), np.full(10, 2.0), [0])
    report = mixing_report(rbm, np.zeros((3, 10)), n_steps=20, random_state=0)
    assert report.free_energy_gap == pytest.approx(20 / (1 + np.exp(-2)), abs=0.4)


def test_report_takes_real_columns_with_missing_values():
    X = load_iris().data.copy()
    X[::3, 1] = np.nan
    rbm = GaussianRBM(4, n_iter=2, random_state=0).fit(X)
    report = mixing_report(rbm, X, n_steps=100, random_state=0)
    assert report.r_hat < 1.1
    assert abs(report.free_energy_gap) < 1


def test_what_has_no_exact_answer_is_refused_with_the_cause():
    rbm, real = problem(2, 2, 1, 0)[0], GaussianRBM(2, n_iter=1).fit(np.eye(2))
    with pytest.raises(ValueError, match=r"row 1 of X holds 0\.5"):
        kl_divergence(rbm, [[0, 1], [0.5, 1]])
    with pytest.raises(ValueError, match="row 0 of X holds a missing value"):
        universal_rbm([[np.nan, 1]])
    with pytest.raises(ValueError, match="real columns is infinite"):
        kl_divergence(real, np.eye(2))
    with pytest.raises(TypeError, match="needs a BernoulliRBM, not GaussianRBM"):
        cd_bias(real, np.eye(2), 1)
    with pytest.raises(ValueError, match="k == 0"):
        cd_bias(rbm, np.eye(2), 0)
    with pytest.raises(ValueError, match="binary hidden units"):
        cd_bias_bound(BernoulliRBM(4, hidden="softmax", n_iter=1).fit(BARS), BARS, 1)
    with pytest.raises(ValueError, match="8,192 distinct rows"):
        universal_rbm(list(itertools.product([0, 1], repeat=13)))

    large, X, _ = problem(30, 30, 0.1, 0)
    for function in (cd_bias, cd_bias_bound):
        with pytest.raises(ValueError, match=r"above the limit.*mixing_report"):
            function(large, X, 1)
    with pytest.raises(ValueError, match=r"above the limit.*sampling"):
        log_likelihood_gradient(large, X)


@pytest.mark.parametrize("name", [*DEEP, "RBMClassifier", "RBMImputer"])
@pytest.mark.parametrize(
    "function",
    [kl_divergence, log_likelihood_gradient, mixing_report, cd_bias, cd_bias_bound],
)
def test_a_model_of_another_kind_is_a_type_error(function, name):
    k = [1] if function in (cd_bias, cd_bias_bound) else []
    with pytest.raises(TypeError, match=f"{function.__name__} needs .*, not {name}"):
        function(small(name), BARS, *k)


def test_results_are_stored_under_their_public_names():
    rbm, X, _ = problem(2, 2, 1, 0)
    results = (
        rbm.log_partition(),
        log_likelihood_gradient(rbm, X),
        mixing_report(rbm, X, n_steps=8),
    )
    for result in results:
        stored = pickle.dumps(result, protocol=0)
        assert f"cskrbm.diagnostics\n{type(result).__name__}\n".encode() in stored
        assert repr(pickle.loads(stored)) == repr(result)
