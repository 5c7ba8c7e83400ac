"""The deep Boltzmann machine, against a sum over the states of all its layers."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import logsumexp, softmax
from scipy.stats import chisquare
from sklearn.datasets import load_digits
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV

from skrbm import BernoulliRBM, DeepBoltzmannMachine
from skrbm._objectives.deep import DeepLikelihood
from skrbm._random import Stream
from skrbm.algorithms import ExactGradient, ModeBalancing

pytestmark = pytest.mark.filterwarnings("ignore:Hidden layer")
ROWS = np.array(list(itertools.product([0.0, 1.0], repeat=3)))
every_depth = pytest.mark.parametrize("sizes", [(2,), (3, 2), (2, 3, 2), (2, 1, 2, 2)])


def random_machine(sizes, scale=1.0):
    model = DeepBoltzmannMachine(sizes, n_iter=0, dtype="float64").fit(ROWS)
    normal = np.random.default_rng(0).normal
    model.coefs_ = [normal(scale=scale, size=x.shape) for x in model.coefs_]
    model.intercepts_ = [normal(size=x.shape) for x in model.intercepts_]
    return model


def log_joint(model):
    """By row and state of all the hidden layers; and the top layer's part of those."""
    sizes = [len(x) for x in model.intercepts_]
    states = np.array(list(itertools.product([0, 1], repeat=sum(sizes))))
    layers = np.hsplit(states, np.cumsum(sizes)[:-1])
    table = states @ np.concat(model.intercepts_)
    for (lower, upper), weights in zip(
        itertools.pairwise(layers), model.coefs_, strict=True
    ):
        table += np.vecdot(lower @ weights, upper)
    return table.reshape(8, -1), layers[-1][: len(states) // 8]


def log_likelihoods(model):
    joint = log_joint(model)[0]
    return logsumexp(joint, axis=1) - logsumexp(joint)


@every_depth
def test_log_z_is_that_of_enumeration(sizes):
    model = random_machine(sizes)
    wanted = logsumexp(log_joint(model)[0])
    assert model.log_partition().value == pytest.approx(wanted)
    estimate = model.log_partition("ais", n_chains=500, n_steps=100)
    assert estimate.value == pytest.approx(wanted, abs=0.03)


@every_depth
@pytest.mark.parametrize(("scale", "gap"), [(0.1, 0.005), (1, 0.3), (5, 3)])
def test_the_bound_is_never_above_the_likelihood_and_near_it(sizes, scale, gap):
    model = random_machine(sizes, scale)
    exact = log_likelihoods(model)
    exact = np.r_[exact, logsumexp(exact[4:])]
    gaps = exact - model.score_samples(np.r_[ROWS, [[1, np.nan, np.nan]]])
    assert -1e-12 < gaps.min() <= gaps.max() < gap


@every_depth
def test_features_and_fills_are_those_of_enumeration(sizes):
    model = random_machine(sizes, 0.3)
    joint, top = log_joint(model)
    assert_allclose(model.transform(ROWS), softmax(joint, axis=1) @ top, atol=0.01)
    wanted = softmax(log_likelihoods(model)[4:]) @ ROWS[4:]
    assert_allclose(model.impute([[1, np.nan, np.nan]])[0], wanted)


@every_depth
def test_samples_follow_the_distribution(sizes):
    model = random_machine(sizes)
    drawn = model.sample(2000, n_steps=100, random_state=0) @ [4, 2, 1]
    counts = np.bincount(drawn.astype(int), minlength=8)
    assert chisquare(counts, 2000 * np.exp(log_likelihoods(model))).pvalue > 1e-3


@every_depth
def test_the_gradient_is_that_of_the_bounds_finite_differences(sizes):
    model, rows = random_machine(sizes), ROWS[[1, 2, 2, 7]]
    levels, settings = model._levels(), {"has_missing": True, "n_clamped_steps": 50}
    objective = DeepLikelihood(
        model._model(rows), ExactGradient(), 1, False, levels=levels, **settings
    )
    batch = np.c_[rows, np.full((4, levels.shape[0] - 3), np.nan)]
    found = objective.gradients(batch, Stream(0))
    gradients = levels.blocks(found["weights"])
    gradients += levels.layers(found["visible_bias"], found["hidden_bias"])
    before = model.score(rows)
    for x, gradient in zip(model.coefs_ + model.intercepts_, gradients, strict=True):
        for cell in np.ndindex(x.shape):
            x[cell] += 1e-6
            slope = (model.score(rows) - before) / 1e-6
            x[cell] -= 1e-6
            assert gradient[cell] == pytest.approx(slope, abs=1e-5)


def test_training_couples_only_neighbouring_layers():
    seen = []

    class Watched(ModeBalancing):
        def negative_phase(self, model, *rest):
            seen.append(model.weights()["weights"].copy())
            return super().negative_phase(model, *rest)

    model = DeepBoltzmannMachine(
        (4, 3, 2), algorithm=Watched(), n_iter=20, batch_size=32, random_state=0
    ).fit(np.tile(ROWS[[0, 7, 3]], (50, 1)))
    # The data and the second hidden layer are on one side, the others on the other.
    n = model.n_features_in_
    assert not np.array(seen)[:, :n, 4:].any()
    assert seen[-1][:n, :4].all()
    assert seen[-1][n:].all()


def test_a_default_fit_is_as_good_as_an_rbms_and_uses_its_top_layer():
    X = np.random.default_rng(0).permutation(load_digits().data > 8)
    train, test = np.split(X, [1350])
    models = [DeepBoltzmannMachine(random_state=seed).fit(train) for seed in range(4)]
    # One fit's gain from the top layer is only about twice the error of its log Z.
    score = np.mean([model.score(test) for model in models])
    assert score > 1.03 * BernoulliRBM(random_state=0).fit(train).score(test)
    for model in models:
        model.intercepts_[1] += model.coefs_[1] @ model.transform(X).mean(axis=0)
        model.coefs_[1][:] = 0
    assert np.mean([model.score(test) for model in models]) < score - 0.03


def test_a_layer_that_has_learnt_nothing_is_named():
    with pytest.warns(ConvergenceWarning, match="Hidden layer . of 3"):
        DeepBoltzmannMachine((4, 3, 2), random_state=0).fit(np.tile(ROWS, (20, 1)))


@pytest.mark.parametrize("sizes", [(3, 0), (), (2.5,)])
def test_a_bad_size_is_refused_and_the_model_kept(sizes):
    before = (model := random_machine((3, 2))).score(ROWS)
    with pytest.raises(ValueError, match="hidden_layer_sizes"):
        model.set_params(hidden_layer_sizes=sizes).fit(ROWS)
    assert model.score(ROWS) == before


def test_a_search_tunes_it_by_its_bound():
    X = np.tile(np.repeat(ROWS[[1, 2, 4]], 3, axis=1), (50, 1))
    model = DeepBoltzmannMachine((4, 2), random_state=0)
    assert GridSearchCV(model, {"n_iter": [0, 50]}, cv=2).fit(X).best_index_ == 1


def test_layers_beyond_the_memory_are_refused_at_once():
    with pytest.raises(MemoryError, match="hidden_layer_sizes"):
        DeepBoltzmannMachine((4, 10**12)).fit(ROWS)
