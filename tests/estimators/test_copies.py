"""Columns that are exact copies share their units."""

import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit

from skrbm import BernoulliRBM, CategoricalRBM, MixedRBM, RBMImputer
from skrbm._columns.copies import find_copies
from skrbm._rows import Rows
from skrbm.diagnostics import effective_couplings, log_likelihood_gradient

SOURCES = [0, 1, 0, 2, 3, 1, 0, 3]


def bits(n_rows=600, n_columns=4):
    rng = np.random.default_rng(0)
    shared = rng.random((n_rows, 1)) < 0.4
    return 1.0 * (shared ^ (rng.random((n_rows, n_columns)) < 0.25))


@pytest.fixture(scope="module")
def rbm():
    return BernoulliRBM(4, n_iter=20, random_state=0).fit(bits()[:, SOURCES])


@pytest.mark.parametrize("kind", [BernoulliRBM, CategoricalRBM, MixedRBM])
def test_copies_cost_no_likelihood(kind):
    X = bits(2000, 6)
    alone = kind(8, random_state=0).fit(X).score(X)
    wide = np.tile(X, 25)
    model = kind(8, random_state=0).fit(wide)
    assert model.score(wide) == pytest.approx(alone, abs=0.03)
    drawn = model.sample(50, random_state=0)
    assert_array_equal(drawn, np.tile(drawn[:, :6], 25))


def test_the_probabilities_of_all_rows_add_up_to_one(rbm):
    every = np.array(list(itertools.product([0, 1], repeat=len(SOURCES))))
    assert np.exp(rbm.log_likelihood(every)).sum() == pytest.approx(1, abs=1e-5)


def test_the_public_arrays_give_the_features_of_any_rows(rbm):
    X = bits(50, len(SOURCES))
    expected = expit(X @ rbm.components_.T + rbm.intercept_hidden_)
    assert_allclose(rbm.transform(X), expected, atol=1e-6)
    assert_allclose(rbm.transform(sparse.csr_array(X)), expected, atol=1e-6)


def test_a_gap_is_filled_from_a_copy_also_after_storage(rbm):
    X = bits(20)[:, SOURCES]
    gapped = np.where([1, 0, 0, 0, 1, 1, 1, 0], np.nan, X)
    stored = pickle.loads(pickle.dumps(rbm))
    assert_array_equal(stored.impute(gapped), X)
    assert_allclose(stored.log_likelihood(gapped), rbm.log_likelihood(X))


def test_the_gradient_is_that_of_the_score(rbm):
    X, own = bits(50)[:, SOURCES], pickle.loads(pickle.dumps(rbm))
    gradient = log_likelihood_gradient(rbm, X).components[1, 2]
    own.components_[1, 2] += 1e-4
    assert (own.score(X) - rbm.score(X)) / 1e-4 == pytest.approx(gradient, abs=1e-4)


def test_the_couplings_are_those_of_the_rows_that_can_occur(rbm):
    spins = np.array(list(itertools.product([-1, 1], repeat=4)))
    scores = rbm.log_likelihood(spins[:, SOURCES] > 0)
    couplings, members = effective_couplings(rbm), np.equal.outer(SOURCES, range(4))
    pooled = members.T @ couplings @ members
    assert pooled[0, 1] == pytest.approx(
        np.mean(scores * spins[:, 0] * spins[:, 1]), abs=1e-5
    )
    assert 2 * (couplings[0, 2] + couplings[0, 6]) == pytest.approx(20)


def test_a_frame_keeps_its_columns():
    rng = np.random.default_rng(0)
    town = rng.choice(["Ely", "Hull", "York"], 300)
    size = (town == "Ely") + rng.normal(size=300)
    flag = size > 0
    X = pd.DataFrame({"a": town, "flag": flag, "size": size, "b": town, "again": flag})
    model = MixedRBM(8, n_iter=20, random_state=0).fit(X)
    drawn = model.sample(50, random_state=0)
    assert drawn.dtypes.equals(X.dtypes)
    assert drawn["a"].equals(drawn["b"])
    assert drawn["flag"].equals(drawn["again"])
    assert_array_equal(model.components_[:, :3], model.components_[:, -4:-1])
    assert (model.log_likelihood(X.assign(b="Ely"))[town != "Ely"] < -20).all()
    imputer = RBMImputer(8, n_iter=5, random_state=0).set_output(transform="pandas")
    gapped = X.assign(a=X["a"].mask(flag))
    assert imputer.fit(X).transform(gapped)["a"].equals(X["a"])


def test_constant_and_rare_columns_are_no_copies():
    X = np.hstack([bits()[:, [0, 1, 0]], np.zeros((600, 2)), np.eye(600, 1)[:, [0, 0]]])
    for values in (X, sparse.csr_array(X)):
        assert find_copies(values, Rows.of(values, np.ones(600)), [0] * 7) == {2: 0}


def test_a_row_without_weight_does_not_part_copies():
    X = np.vstack([[[1, 0, 0]], bits()[:, [0, 1, 0]]])
    rows = Rows.of(X, np.arange(601.0).clip(0, 1))
    assert find_copies(X, rows, [0] * 3) == {2: 0}


def test_later_rows_that_part_copies_get_a_warning(rbm):
    own = pickle.loads(pickle.dumps(rbm)).partial_fit(bits()[:, SOURCES])
    with pytest.warns(UserWarning, match="were copies"):
        own.partial_fit(bits(50, len(SOURCES)))
    assert len(np.unique(own.fit(bits(50, 8)).components_, axis=1).T) == 8
