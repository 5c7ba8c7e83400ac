"""Masks of the weights: they hold everywhere, and leave the likelihood's maximum."""

import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import logsumexp, softmax

import skrbm
from skrbm import BernoulliRBM, BoltzmannMachine, GaussianRBM, MixedRBM
from skrbm.optimizers import SGD

RNG = np.random.default_rng(0)
REALS = RNG.normal(size=(300, 1)) + RNG.normal(size=(300, 14))
BITS = (REALS > 0).astype(float)
MASK = RNG.random((16, 14)) < 0.4
CHAIN = np.eye(14, k=1) + np.eye(14, k=-1) > 0
TABLE = pd.DataFrame({"kind": RNG.choice([*"abc"], 300), "flag": BITS[:, 0]})
TABLE["size"] = REALS[:, 0]


def assert_masked(weights, mask):
    assert_array_equal(weights != 0, mask)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"algorithm": "cd", "n_iter": 3, "batch_size": 10},
        {"algorithm": "pcd", "centering": False, "momentum": 0.5, "n_iter": 3},
        {"algorithm": "pt", "optimizer": "adam", "l1_penalty": 0.001, "n_iter": 3},
        {"algorithm": "exact", "n_iter": 1, "sparsity_target": 0.1},
        {"early_stopping": True, "n_iter": 3},
    ],
    ids=str,
)
def test_an_rbm_has_just_the_allowed_weights(settings):
    X = np.c_[BITS[:, :-1], BITS[:, 0]]  # A copied column has a mask of its own.
    rbm = BernoulliRBM(16, connectivity=sparse.csr_array(MASK), **settings)
    assert_masked(rbm.fit(X).components_, MASK)
    assert_masked(rbm.partial_fit(X).components_, MASK)


@pytest.mark.parametrize("hidden", ["bernoulli", "truncated_gaussian"])
def test_a_linear_start_and_a_cap_on_the_weights_keep_the_mask(hidden):
    rbm = GaussianRBM(16, hidden=hidden, connectivity=MASK, n_iter=20, random_state=0)
    assert_masked(rbm.fit(REALS).components_, MASK)
    assert np.isfinite(rbm.score(REALS[:20]))


def test_a_new_mask_holds_in_a_stream_that_averages():
    rbm = BernoulliRBM(16, optimizer=SGD(averaging=0.5)).partial_fit(BITS)
    assert_masked(rbm.set_params(connectivity=MASK).partial_fit(BITS).components_, MASK)


def test_a_table_takes_a_mask_by_column_or_by_unit():
    rbm = MixedRBM(16, connectivity=MASK[:, :3], n_iter=2).fit(TABLE)
    widths = 3, 1, rbm.components_.shape[1] - 4
    assert_masked(rbm.components_, MASK[:, :3].repeat(widths, axis=1))
    by_unit = np.random.default_rng(0).random(rbm.components_.shape) < 0.5
    assert_masked(rbm.set_params(connectivity=by_unit).fit(TABLE).components_, by_unit)


@pytest.mark.parametrize("algorithm", ["auto", "pl", "cd", "pcd", "pt", "exact"])
def test_a_general_machine_has_just_the_allowed_couplings(algorithm):
    model = BoltzmannMachine(2, connectivity=CHAIN + np.eye(14), algorithm=algorithm)
    assert_masked(model.set_params(n_iter=1).fit(BITS).visible_couplings_, CHAIN)
    assert model.components_.all()


def test_a_mask_can_cover_categories_and_hidden_units():
    model = BoltzmannMachine(3, connectivity=CHAIN[:5, :5], algorithm="pcd", n_iter=2)
    model.fit(TABLE[["kind", "flag"]])
    units = CHAIN[np.ix_(*[[0, 0, 0, 1, 2, 3, 4]] * 2)]
    assert_masked(model.visible_couplings_, units[:4, :4])
    assert_masked(model.components_, units[4:, :4])
    assert_masked(model.hidden_couplings_, units[4:, 4:])


def test_a_masked_fit_ends_at_the_masked_maximum_of_the_likelihood():
    X, states = BITS[:, :5], np.array(list(itertools.product([0.0, 1.0], repeat=5)))
    seen, every = (np.c_[x[:, :-1] * x[:, 1:], x] for x in (X, states))
    best = minimize(lambda w: logsumexp(every @ w) - seen.mean(axis=0) @ w, np.zeros(9))
    settings = {"weight_decay": 0, "batch_size": 300, "n_iter": 300}
    model = BoltzmannMachine(0, connectivity=CHAIN[:5, :5], **settings).fit(X)
    assert_allclose(model.visible_couplings_.diagonal(1), best.x[:4], atol=0.01)
    assert_allclose(np.exp(model.log_likelihood(states)), softmax(every @ best.x), 0.02)


def test_a_masked_rbm_ends_where_the_allowed_slopes_are_zero():
    mask, X = MASK[:3, :5] | np.eye(3, 5, dtype=bool), BITS[:, :5]
    settings = {"weight_decay": 0.01, "batch_size": 300, "n_iter": 600}
    rbm = BernoulliRBM(3, connectivity=mask, algorithm="exact", **settings)
    rbm.set_params(learning_rate=2, random_state=0).fit(X)

    def score(change):
        arrays = rbm.components_ + change, rbm.intercept_visible_, rbm.intercept_hidden_
        penalty = 0.005 * np.sum(arrays[0] ** 2)
        return BernoulliRBM.from_parameters(*arrays).score(X) - penalty

    changes = 1e-4 * np.eye(15).reshape(15, 3, 5)
    slopes = np.reshape([(score(x) - score(-x)) / 2e-4 for x in changes], (3, 5))
    assert np.abs(slopes[mask]).max() < 1e-3 < 5e-3 < np.abs(slopes[~mask]).max()


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (BernoulliRBM(16, connectivity=MASK.T), r"hidden units by columns.*\(16, 14\)"),
        (BoltzmannMachine(0, connectivity=MASK), r"columns by columns.*\(14, 14\)"),
        (BoltzmannMachine(0, connectivity=np.triu(CHAIN)), "0 to 1 but not 1 to 0"),
        (BoltzmannMachine(0, connectivity=CHAIN * np.nan), "connectivity contains NaN"),
        (skrbm.DeepBeliefNetwork(rbm=BernoulliRBM(connectivity=MASK)), "template"),
        (skrbm.RBMSynthesizer(MixedRBM(connectivity=MASK)), "template"),
    ],
)
def test_an_unusable_mask_is_named(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(BITS)


def test_a_mask_that_could_be_misread_is_refused():
    table = TABLE[["kind", "flag"]]
    with pytest.raises(ValueError, match="could be the categories"):
        BoltzmannMachine(2, connectivity=CHAIN[:4, :4]).fit(table)
    with pytest.raises(ValueError, match="another order"):
        BoltzmannMachine(connectivity=pd.DataFrame(1, [0, 1], ["flag", "kind"])).fit(
            table
        )
    rbm = BernoulliRBM(16, n_iter=1).fit(X := np.tile(BITS[:, :7], 2))
    with pytest.raises(ValueError, match="copied columns"):
        rbm.set_params(connectivity=MASK).partial_fit(X)
