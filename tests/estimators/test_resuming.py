"""Going on with training, with other parameters, scales or weights."""

import copy

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_iris

from skrbm import BernoulliRBM, GaussianRBM, MixedRBM, RBMClassifier
from skrbm.optimizers import Adam

X, y = load_iris(return_X_y=True)
BITS = np.median(X, axis=0) < X
#: A real column on each side of a bit, and the same rows in other units.
TABLE = np.column_stack([X[:, 2], BITS[:, 0], X[:, 3]])
WIDER = TABLE * [4, 1, 0.2] + [5, 0, -2]
FROZEN = {"learning_rate": 1e-12}


@pytest.mark.parametrize(("old", "new"), [("sgd", "adam"), ("adam", "sgd")])
def test_partial_fit_chooses_a_new_rate_for_a_new_optimizer_and_keeps_it(old, new):
    rbm = BernoulliRBM(4, optimizer=old, n_iter=1, random_state=0).fit(BITS)
    assert rbm.learning_rate_ == rbm.partial_fit(BITS).learning_rate_
    rbm.set_params(optimizer=new).partial_fit(BITS)
    fresh = BernoulliRBM(4, optimizer=new, batch_size=rbm.batch_size_).partial_fit(BITS)
    assert rbm.learning_rate_ == fresh.learning_rate_
    assert (
        rbm.partial_fit(np.tile(BITS[:, :1], 4)).learning_rate_ == fresh.learning_rate_
    )


def test_a_new_fixed_variance_is_refused_and_not_ignored():
    rbm = GaussianRBM(3, variance=0.3, n_iter=1, random_state=0).fit(X).partial_fit(X)
    with pytest.raises(ValueError, match=r"variance=0\.5.*warm_start=False"):
        rbm.set_params(variance=0.5).partial_fit(X)


def test_a_chunk_whose_classes_have_no_weight_names_class_weight():
    model = RBMClassifier(3, class_weight={0: 0, 1: 1, 2: 1}, random_state=0)
    model.partial_fit(X, y, classes=[0, 1, 2])
    with pytest.raises(ValueError, match="class_weight is zero"):
        model.partial_fit(X[y == 0], y[y == 0])


@pytest.mark.parametrize("optimizer", [Adam(), Adam(averaging=1e-9)], ids=repr)
def test_new_scales_alone_leave_the_density_as_it_was(optimizer):
    rbm = MixedRBM(4, optimizer=optimizer, learning_rate=0.05, dtype="float64")
    rbm.set_params(numeric_type="gaussian", random_state=0, n_iter=20).fit(TABLE)
    before, rows = copy.copy(rbm), np.vstack([TABLE[::10], [[np.nan, 1, 2.0]]])
    rbm.set_params(**FROZEN).partial_fit(WIDER)
    assert rbm._codec.moments[2, 0] > 4 * before._codec.moments[2, 0]
    for method in ("log_likelihood", "transform", "impute"):
        found, expected = (getattr(model, method)(rows) for model in (rbm, before))
        assert_allclose(found, expected, atol=1e-7)


@pytest.mark.parametrize("objective", ["hybrid", "discriminative"])
def test_new_scales_alone_leave_the_predictions_as_they_were(objective):
    model = RBMClassifier(4, objective=objective, n_iter=20, random_state=0)
    before = model.fit(TABLE, y).predict_proba(TABLE)
    model.set_params(**FROZEN).partial_fit(WIDER, y)
    assert_allclose(model.predict_proba(TABLE), before, atol=1e-4)


def test_a_variance_left_under_the_new_floor_rises_to_it():
    bit = np.arange(100.0)[:, None] % 2
    rbm = GaussianRBM(4, min_variance=0.8, n_iter=5, random_state=0).fit(bit)
    wider = np.repeat([[-5.0], [0.5], [6.0]], [50, 4900, 50], axis=0)
    rbm.partial_fit(wider)
    assert rbm.variance_ >= 0.8 * np.vstack([bit, wider]).var() * (1 - 1e-6)


def test_a_fixed_variance_follows_its_column_and_the_centre_stays():
    rbm = GaussianRBM(3, variance=0.5, n_iter=0, random_state=0).fit(X)
    rbm.set_params(**FROZEN).partial_fit(X + 2)
    assert_allclose(rbm.variance_, 0.5 * (X.var(axis=0) + 1), rtol=1e-6)
    assert_allclose(rbm.inverse_transform([[0.5] * 3])[0], X.mean(axis=0), atol=1e-5)


@pytest.mark.parametrize(
    "first", [X[:2], np.ones((50, 4)), np.full((50, 4), np.nan), X * 1e-200]
)
def test_a_model_moves_with_a_column_whose_first_scale_was_no_guide(first):
    rbm = GaussianRBM(3, random_state=0, **FROZEN).partial_fit(first).partial_fit(X)
    spread = np.nanvar(np.vstack([first, X]), axis=0)
    assert_allclose(rbm.variance_, spread, rtol=1e-5)


@pytest.mark.parametrize(
    ("by", "size", "optimizer"),
    [("class_weight", 1, "adam"), ("class_weight", 40, "sgd"), ("rows", 40, "adam")],
)
def test_weights_count_between_chunks_of_one_class(by, size, optimizer):
    weights, blank = {0: 0.1, 1: 0.4}, np.zeros((size, 1))
    model = RBMClassifier(
        1,
        objective="discriminative",
        class_weight=weights if by == "class_weight" else None,
        optimizer=optimizer,
        learning_rate=0.1,
        batch_size=size,
        random_state=0,
    )
    for label in [0, 1] * 60:
        given = weights[label] if by == "rows" else None
        model.partial_fit(blank, [label] * size, [0, 1], sample_weight=given)
    assert model.predict_proba(blank)[0, 1] == pytest.approx(0.8, abs=0.03)


@pytest.mark.parametrize("momentum", [0.0, 1e-30], ids=["fused", "plain"])
def test_a_lighter_chunk_takes_a_step_in_proportion(momentum):
    rbm = BernoulliRBM(3, batch_size=150, momentum=momentum, dtype="float64")
    rbm.set_params(random_state=0).partial_fit(BITS, sample_weight=0.75)
    whole, light = (
        copy.copy(rbm).partial_fit(BITS, sample_weight=w).components_ - rbm.components_
        for w in (0.75, 0.25)
    )
    assert_allclose(light, whole * 0.25 / np.mean([0.75, 0.25]))


@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_the_scale_of_a_streams_weights_does_not_matter_after_any_fit(scale):
    weights, start = np.linspace(0.1, 0.9, 150), BernoulliRBM(3, random_state=0)
    start.partial_fit(BITS, sample_weight=1e50).set_params(n_iter=1).fit(BITS)
    plain, scaled = (
        copy.copy(start)
        .partial_fit(BITS[:100], sample_weight=factor * weights[:100])
        .partial_fit(BITS[100:], sample_weight=factor * weights[100:])
        for factor in (1, scale)
    )
    assert_allclose(scaled.components_, plain.components_, atol=1e-6)


def test_every_list_of_the_history_has_an_entry_an_epoch():
    rbm = BernoulliRBM(3, n_iter=2, warm_start=True, random_state=0).fit(BITS)
    rbm.set_params(early_stopping=True, algorithm="pt").fit(BITS)
    rbm.set_params(n_iter=0).fit(BITS).set_params(algorithm="cd").partial_fit(BITS)
    assert {len(values) for values in rbm.history_.values()} == {5}
    measured = np.array([False, False, True, True, False])
    assert_array_equal(np.isfinite(rbm.history_["validation_score"]), measured)
    assert_array_equal(np.isfinite(rbm.history_["swap_rates"]).T, [measured] * 9)


def test_adams_first_step_after_another_optimizer_is_the_learning_rate():
    rbm = BernoulliRBM(3, n_iter=5, centering=False, dtype="float64", random_state=0)
    rbm.fit(BITS).set_params(n_iter=1, batch_size=150, warm_start=True)
    for optimizer in ("adam", "sgd", "adam"):
        before = rbm.components_
        rbm.set_params(optimizer=optimizer, learning_rate=0.01).fit(BITS)
        if optimizer == "adam":
            assert_allclose(np.abs(rbm.components_ - before), 0.01, rtol=0.01)
