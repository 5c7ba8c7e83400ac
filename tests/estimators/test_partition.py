"""`log_partition`, as a user calls it."""

import warnings
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from scipy.special import logsumexp
from sklearn.datasets import load_digits, load_iris
from sklearn.exceptions import ConvergenceWarning, NotFittedError

from skrbm import BernoulliRBM, CategoricalRBM, GaussianRBM, RBMClassifier
from skrbm._inference import ais
from skrbm.diagnostics import universal_rbm
from tests.brute_force import narrow_rbm
from tests.small_models import fitted, having

DIGITS, IRIS = load_digits().data[:500] / 16, load_iris().data


def random_rbm(n_hidden, n_visible, scale):
    W = np.random.default_rng(0).normal(0, scale, (n_hidden, n_visible))
    return BernoulliRBM.from_parameters(W, -W.sum(axis=0) / 2, -W.sum(axis=1) / 2)


MODELS = {
    "smooth": lambda: random_rbm(10, 40, 0.3),
    "sharp": lambda: random_rbm(12, 12, 1.5),
    "narrow": narrow_rbm,
    "patterns": lambda: universal_rbm(np.tri(4, 24), sample_weight=[1, 2, 4, 8]),
    "digits": lambda: BernoulliRBM(12, n_iter=30, random_state=0).fit(DIGITS),
    "gaussian": lambda: GaussianRBM(6, random_state=0).fit(IRIS),
    "categorical": lambda: CategoricalRBM(6, random_state=0).fit(IRIS.round()),
}


@pytest.fixture(scope="module")
def large():
    """Too large to enumerate, and easy to anneal."""
    return random_rbm(30, 40, 0.1)


@pytest.mark.parametrize("make", MODELS.values(), ids=MODELS)
def test_default_annealing_is_close_and_brackets_the_exact_sum(make):
    model = make()
    exact = model.log_partition().value
    low, high = model.log_partition("ais"), model.log_partition("reverse_ais")
    assert (low.method, high.method) == ("ais", "reverse_ais")
    assert low.value == pytest.approx(exact, abs=0.1)
    assert low.value - 3 * low.stderr < exact < high.value + 3 * high.stderr
    assert not ais.disagree(low, high)


def test_auto_is_exact_for_a_small_model_and_anneals_a_large_one(large):
    exact = random_rbm(10, 40, 0.3).log_partition()
    assert (exact.method, exact.stderr) == ("exact", 0)
    with warnings.catch_warnings(action="error"):
        estimate = large.log_partition(n_chains=70)
    assert estimate.method == "ais"
    assert 0 < estimate.stderr < 0.03
    assert 60 < estimate.effective_sample_size <= 70


def test_estimate_repeats_unless_given_another_seed(large):
    first = large.log_partition()
    assert large.log_partition() == first
    assert large.log_partition(random_state=np.random.default_rng(0)) != first
    assert large.log_partition(random_state=1) == large.log_partition(random_state=1)


def test_forward_estimate_is_the_one_that_auto_checks(large):
    assert large.log_partition("ais", n_steps=120) == large.log_partition(n_steps=120)


def test_disagreement_warns_names_the_cure_and_does_not_flatter():
    rbm = random_rbm(60, 60, 3.0)
    forward = rbm.log_partition("ais", n_steps=2)
    with pytest.warns(ConvergenceWarning, match=r"log_partition\(n_steps=20\)"):
        result = rbm.log_partition(n_steps=2)
    assert result.value >= forward.value
    assert result.stderr >= (result.value - forward.value) / 2


def test_a_mode_that_the_model_does_not_remember_is_found():
    rbm = BernoulliRBM(1, random_state=0).fit(np.full((2, 100), 0.5))
    narrow = narrow_rbm()
    for name in ("components_", "intercept_visible_", "intercept_hidden_"):
        setattr(rbm, name, getattr(narrow, name))
    rbm._arrays["data_states"][:] = 0
    rbm._arrays["hidden_means"][:] = 1e-6
    exact = rbm.log_partition().value
    assert rbm.log_partition("ais", n_steps=50).value == pytest.approx(exact, abs=0.2)


@pytest.mark.parametrize("method", ["ais", "reverse_ais"])
@pytest.mark.parametrize("n_chains", [1, 2, 8])
def test_log_z_is_never_under_the_sum_over_known_rows(method, n_chains):
    X = np.random.default_rng(0).integers(0, 2, (200, 60))
    rbm = universal_rbm(X)  # More modes than anchors.
    estimate = rbm.log_partition(method, n_steps=3, n_chains=n_chains)
    assert estimate.value >= logsumexp(-rbm.free_energy(X)) - 1e-6


@pytest.mark.parametrize("n_chains", [2, 8, 32])
def test_error_bars_of_few_chains_cover_the_exact_sum(n_chains):
    rbm = random_rbm(12, 60, 0.5)
    exact = rbm.log_partition().value
    runs = [
        rbm.log_partition("ais", n_steps=5, n_chains=n_chains, random_state=seed)
        for seed in range(20)
    ]
    assert sum(abs(run.value - exact) > 3 * run.stderr for run in runs) <= 2


@pytest.mark.parametrize("method", ["ais", "reverse_ais"])
def test_one_chain_and_one_step_give_an_answer_with_no_claim_to_precision(
    large, method
):
    result = large.log_partition(method, n_steps=1, n_chains=1)
    assert np.isfinite(result.value)
    assert result.stderr == np.inf


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"method": "exact"}, r'2\^30 states.*2\^25.*method="ais"'),
        ({"method": "guess"}, "'method' parameter"),
        ({"n_steps": 0}, "'n_steps' parameter"),
        ({"n_chains": 2.5}, "'n_chains' parameter"),
        ({"X": np.ones((2, 3))}, "3 features"),
    ],
)
def test_bad_arguments_are_named(large, arguments, message):
    with pytest.raises(ValueError, match=message):
        large.log_partition(**arguments)


def test_an_unfitted_model_says_so():
    with pytest.raises(NotFittedError):
        BernoulliRBM().log_partition()


def test_a_classifier_anneals_back_from_rows_without_their_labels():
    X, y = load_iris(return_X_y=True)
    model = RBMClassifier(4, n_iter=2, random_state=0).fit(X, y)
    estimate = model.log_partition("reverse_ais", X=X, n_steps=20)
    assert estimate.value == pytest.approx(model.log_partition("exact").value, abs=0.1)


@pytest.mark.parametrize("name", [*having("log_partition"), "DeepBeliefNetwork"])
def test_every_normalised_score_takes_a_log_partition(name):
    model, X, y = fitted(name)
    if name == "DeepBeliefNetwork":
        model, score = model.layers_[-1], partial(model.score_samples, X)
    elif name == "DeepBoltzmannMachine":
        score = partial(model.score_samples, X)
    elif name == "RBMClassifier":
        score = partial(model.joint_log_likelihood, X, y)
    else:
        score = partial(model.log_likelihood, X)
    own = model.log_partition()
    larger = replace(own, value=own.value + 2)
    assert score(log_partition=larger) == pytest.approx(score() - 2)
    with pytest.raises(TypeError, match="Pass the whole result"):
        score(log_partition=own.value)
