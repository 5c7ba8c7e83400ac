"""A small classifier against the table of its whole distribution."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import chisquare

from skrbm import RBMClassifier

V = np.array(list(itertools.product([0.0, 1.0], repeat=4)))
H = V[:8, 1:]
CLASSES = np.array(["a", "b", "c"])
CODES = np.repeat(np.arange(3), [150, 90, 60])


@pytest.fixture(scope="module", params=["hybrid", "generative"])
def model(request):
    rng = np.random.default_rng(0)
    X = rng.random((300, 4)) < 0.15 + 0.7 * np.eye(3, 4)[CODES]
    settings = {"learning_rate": 0.05, "n_iter": 15, "dtype": "float64"}
    model = RBMClassifier(
        3, objective=request.param, unlabeled="?", random_state=0, **settings
    )
    return model.fit(X.astype(float), CLASSES[CODES])


@pytest.fixture(scope="module")
def table(model):
    """p(v, y, h): the joint RBM's p(v), and the rest from the public arrays."""
    weights, b, c = (
        model._arrays[k] for k in ("weights", "visible_bias", "hidden_bias")
    )
    states = np.hstack([np.repeat(V, 3, axis=0), np.tile(np.eye(3), (16, 1))])
    marginal = np.exp((states @ weights + c) @ H.T + (states @ b)[:, None])
    marginal = marginal.reshape(16, -1).sum(axis=1) / marginal.sum()
    inputs = (V @ model.components_.T + model.intercept_hidden_) @ H.T
    direct = V @ model.direct_components_.T + model.intercept_label_
    rest = np.exp(
        inputs[:, None] + (H @ model.label_components_).T + direct[:, :, None]
    )
    return rest * (marginal / rest.sum(axis=(1, 2)))[:, None, None]


def conditional(x):
    return x / x.sum(axis=1, keepdims=True)


def with_a_missing_value(table):
    """The rows whose first cell is missing, and p(the other cells, y, h)."""
    return np.where(np.arange(4) == 0, np.nan, V[:8]), table[:8] + table[8:]


def test_probabilities_match_enumeration(model, table):
    for X, joint in [(V, table), with_a_missing_value(table)]:
        expected = conditional(joint.sum(axis=2))
        assert np.ptp(expected) > 0.6
        assert_allclose(model.predict_proba(X), expected, atol=1e-12)
        assert_allclose(model.predict_log_proba(X), np.log(expected), atol=1e-12)
        assert_array_equal(model.predict(X), CLASSES[expected.argmax(axis=1)])


def test_rows_with_and_without_missing_values_can_share_a_batch(model, table):
    parts = V, with_a_missing_value(table)[0]
    order = np.random.default_rng(0).permutation(24)
    expected = np.vstack([model.predict_proba(X) for X in parts])
    assert_allclose(model.predict_proba(np.vstack(parts)[order]), expected[order])


def test_features_have_the_label_summed_out(model, table):
    for X, joint in [(V, table), with_a_missing_value(table)]:
        expected = conditional(joint.sum(axis=1)) @ H
        assert_allclose(model.transform(X), expected, atol=1e-12)


def test_joint_log_likelihood_matches_enumeration(model, table):
    for X, joint in [(V, table), with_a_missing_value(table)]:
        joint, codes = joint.sum(axis=2), np.arange(len(X)) % 3
        found = model.joint_log_likelihood(X, CLASSES[codes])
        assert_allclose(found, np.log(joint[np.arange(len(X)), codes]))
        found = model.joint_log_likelihood(X, ["?"] * len(X))
        assert_allclose(found, np.log(joint.sum(axis=1)))


@pytest.mark.parametrize("missing", [False, True])
def test_votes_have_the_probabilities_as_their_mean(model, table, missing):
    X, n_chains = with_a_missing_value(table)[0] if missing else V, 400
    votes = model.gibbs_votes(np.tile(X, (n_chains, 1)), n_steps=50, random_state=0)
    assert_allclose(votes.sum(axis=1), 1)
    votes, p = votes.reshape(n_chains, len(X), 3), model.predict_proba(X)
    stderr = votes.std(axis=0) / np.sqrt(n_chains)
    assert np.all(np.abs(votes.mean(axis=0) - p) < 4.5 * stderr)
    # A chain that never left its first label would have the variance p(1 − p).
    assert votes.var(axis=0).sum() < 0.5 * np.sum(p * (1 - p))


def numbers(X):
    return (X @ 2 ** np.arange(4)[::-1]).astype(int)


def test_clamped_samples_follow_each_class(model, table):
    wanted = np.tile(CLASSES[[2, 0, 1]], 2000)
    X, y = model.sample(len(wanted), y=wanted, n_steps=200, random_state=0)
    assert_array_equal(y, wanted)
    for label, expected in zip(CLASSES, conditional(table.sum(axis=2).T), strict=True):
        counts = np.bincount(numbers(X[y == label]), minlength=16)
        assert chisquare(counts, 2000 * expected).pvalue > 1e-3


def test_free_samples_have_the_training_shares_of_the_classes(model, table):
    X, y = model.sample(2000, n_steps=500, random_state=0)
    counts = np.bincount(3 * numbers(X) + np.searchsorted(CLASSES, y), minlength=48)
    expected = conditional(table.sum(axis=2).T).T * np.bincount(CODES) / len(CODES)
    assert chisquare(counts, 2000 * expected.ravel()).pvalue > 1e-3
