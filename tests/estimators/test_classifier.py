import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_digits, load_wine, make_blobs
from sklearn.ensemble import BaggingClassifier, StackingClassifier
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler

from skrbm import RBMClassifier

OBJECTIVES = ["hybrid", "discriminative", "generative"]
CENTERS = [[-4, 0], [4, 0], [0, 6]]
X, y = make_blobs(150, centers=CENTERS, random_state=0)


def small(**settings):
    defaults = {"n_iter": 12, "learning_rate": 0.05, "random_state": 0}
    return RBMClassifier(16, **defaults | settings)


@pytest.mark.parametrize("objective", OBJECTIVES)
@pytest.mark.parametrize("hidden", ["bernoulli", "softmax", "truncated_gaussian"])
def test_every_objective_learns_with_every_hidden_type(objective, hidden):
    assert small(objective=objective, hidden=hidden).fit(X, y).score(X, y) > 0.9


@pytest.mark.parametrize("algorithm", ["cd", "pt", "exact"])
def test_every_algorithm_learns(algorithm):
    model = small(objective="generative", algorithm=algorithm)
    assert model.set_params(n_components=6).fit(X, y).score(X, y) > 0.9


def test_defaults_handle_raw_real_columns():
    X, y = load_wine(return_X_y=True)
    model = RBMClassifier(random_state=0).fit(X[::2], y[::2])
    assert model.score(X[1::2], y[1::2]) > 0.93


@pytest.mark.parametrize(
    "wrap",
    [
        lambda model: make_pipeline(MinMaxScaler((-1, 1)), model),
        lambda model: make_pipeline(model, LogisticRegression()),
        lambda model: GridSearchCV(model, {"objective": OBJECTIVES[:2]}, cv=2),
        lambda model: CalibratedClassifierCV(model, cv=2),
        lambda model: StackingClassifier([("rbm", model)], cv=2),
        lambda model: BaggingClassifier(model, n_estimators=2, random_state=0),
    ],
)
def test_works_inside_meta_estimators(wrap):
    assert wrap(small()).fit(X, y).score(X, y) > 0.9


def test_an_incomplete_frame_with_categories_is_classified_explained_and_sampled():
    rng = np.random.default_rng(0)
    colour = np.array(["red", "green", "blue"], dtype=object)[y]
    colour[::10] = None
    frame = pd.DataFrame({"colour": colour, "noise": 1e6 * rng.normal(size=len(y))})
    labels = np.array(["x", "y", "z"])[y]
    model = small(generative_weight=1.0, n_iter=40).fit(frame, labels)
    assert model.score(frame, labels) > 0.9
    drops = permutation_importance(model, frame, labels, n_repeats=1, random_state=0)
    assert drops.importances_mean[0] > 0.4 > 0.1 > drops.importances_mean[1]
    drawn, _ = model.sample(50, y="y", n_steps=100, random_state=0)
    assert (drawn["colour"] == "green").mean() > 0.7


def test_sparse_and_sorted_rows_give_the_same_model():
    bits, order = (X > 1).astype(np.uint8), np.argsort(y)
    expected = small().fit(bits, y).predict_proba(bits)
    model = small().fit(sparse.csr_array(bits[order]), y[order])
    assert_allclose(model.predict_proba(sparse.csr_array(bits)), expected)


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_missing_values_in_training_do_not_give_the_label_away(objective):
    incomplete = np.where(np.random.default_rng(0).random(X.shape) < 0.4, np.nan, X)
    model = small(objective=objective, n_iter=25).fit(incomplete, y)
    assert model.score(X, y) > 0.9
    assert model.predict_proba([[np.nan, np.nan]]).max() < 0.9


@pytest.mark.parametrize(
    "classes", [["b", "c", "a"], [7, -1, 3], [2.0, 0.0, 1.0], [True, False, False]]
)
def test_columns_follow_classes_whatever_the_labels(classes):
    labels = np.array(classes)[y]
    model = small().fit(X, labels)
    probabilities = model.predict_proba(CENTERS)
    assert_allclose(probabilities.sum(axis=1), 1)
    assert model.classes_[probabilities.argmax(axis=1)].tolist() == classes
    assert model.predict(X).dtype == labels.dtype


def test_a_class_with_one_row_keeps_its_column():
    model = small(early_stopping=True).fit(X, np.r_[9, y[1:]])
    assert model.classes_.tolist() == [0, 1, 2, 9]
    assert np.all(model.predict_proba(X) > 0)


@pytest.mark.parametrize(
    ("classes", "marker", "stored", "container"),
    [
        ([0, 1, 2], -1, -1, np.array),
        ([0, 1, 2], np.nan, np.nan, np.array),
        ([0, 1, 2], "?", "?", list),
        (["a", "b", "c"], -1, -1, list),
        (["a", "b", "c"], -1, -1, np.array),
        (["a", "b", "c"], "", "", np.array),
        (["a", "b", "c"], np.nan, None, pd.Series),
        (["a", "b", "c"], np.nan, None, lambda x: pd.Series(x, dtype="string")),
    ],
)
def test_unlabeled_rows_are_no_class_and_are_not_scored(
    classes, marker, stored, container
):
    labels = container([classes[k] if i % 2 else stored for i, k in enumerate(y)])
    model = small(unlabeled=marker).fit(X, labels)
    assert model.classes_.tolist() == classes
    accuracy = np.mean(model.predict(X[1::2]) == np.array(classes)[y[1::2]])
    assert model.score(X, labels) == accuracy > 0.9


def test_unlabeled_rows_teach_the_model_what_inputs_look_like():
    X, y = load_digits(return_X_y=True)
    bits, few = (X > 7).astype(float), np.where(np.arange(len(y)) < 30, y, -1)
    settings = {"objective": "generative", "unlabeled": -1, "learning_rate": 0.01}
    alone = small(n_iter=200, **settings).fit(bits[:30], few[:30])
    together = small(n_iter=8, **settings).fit(bits[:1500], few[:1500])
    assert "validation_score" not in together.history_
    held = bits[1500:], few[1500:]
    gain = together.joint_log_likelihood(*held) - alone.joint_log_likelihood(*held)
    assert gain.mean() > 1


def test_discriminative_training_leaves_unlabeled_rows_out():
    bits, model = (X > 1).astype(float), small(objective="discriminative", unlabeled=-1)
    expected = model.fit(bits[:70], y[:70]).predict_proba(bits)
    model.fit(bits, np.where(np.arange(len(y)) < 70, y, -1))
    assert_array_equal(model.predict_proba(bits), expected)


@pytest.mark.parametrize(
    ("class_weight", "share"), [(None, 0.2), ("balanced", 0.5), ({1: 16}, 0.8)]
)
def test_class_weight_sets_the_prior_and_not_the_length_of_an_epoch(
    class_weight, share
):
    blank, labels = np.zeros((200, 1)), np.arange(200) % 5 == 0
    model = small(class_weight=class_weight, batch_size=50).fit(blank, labels)
    assert model.predict_proba(blank[:1])[0, 1] == pytest.approx(share, abs=0.05)
    assert model._state.n_updates == 12 * 4


def test_early_stopping_keeps_the_epoch_with_the_best_held_out_score():
    rng = np.random.default_rng(0)
    noise, labels = rng.normal(size=(100, 30)), rng.integers(2, size=100)
    model = small(early_stopping=True, n_iter=100, n_iter_no_change=3, weight_decay=0)
    model.set_params(objective="generative")
    scores = model.fit(noise, labels).history_["validation_score"]
    assert model.n_iter_ == np.argmax(scores) + 4 < 100


@pytest.mark.parametrize(
    ("n_rows", "given", "n_epochs"),
    [(32, "auto", 25), (160, "auto", 10), (800, "auto", 3), (800, 7, 7), (32, 7, 7)],
)
def test_the_wait_for_a_gain_is_counted_in_updates_unless_given(
    n_rows, given, n_epochs
):
    rows = np.random.default_rng(0).normal(size=(n_rows, 2))
    model = RBMClassifier(4, objective="discriminative", batch_size=4, tol=1e9)
    model.set_params(n_iter_no_change=given).fit(rows, rows[:, 0] > 0)
    assert model.n_iter_ == n_epochs


def test_partial_fit_learns_from_uneven_chunks_and_survives_pickling():
    model = small().partial_fit(X[:7], y[:7], classes=[0, 1, 2])
    for chunk in [slice(None), slice(1)] * 12:
        model.partial_fit(X[chunk], y[chunk])
    twin = pickle.loads(pickle.dumps(model)).partial_fit(X, y)
    assert_array_equal(twin.predict_proba(X), model.partial_fit(X, y).predict_proba(X))
    assert model.score(X, y) > 0.9


def test_samples_lie_with_their_class():
    model = RBMClassifier(16, random_state=0).fit(X, y)
    drawn, labels = model.sample(y=np.arange(150) % 3, n_steps=100, random_state=0)
    assert LogisticRegression().fit(X, y).score(drawn, labels) > 0.85


def test_a_discriminative_model_says_that_it_cannot_sample():
    model = small(objective="discriminative").fit(X, y).set_params(objective="hybrid")
    with pytest.warns(UserWarning, match="purely discriminative"):
        model.sample(n_steps=2)
    with pytest.warns(UserWarning, match="purely discriminative"):
        model.joint_log_likelihood(X, y)


@pytest.mark.parametrize(
    ("settings", "call", "message"),
    [
        ({}, lambda m: m.fit(X, X[:, 0]), "Unknown label type"),
        ({}, lambda m: m.fit(X, 0 * y), "only one class"),
        ({}, lambda m: m.fit(X, y[1:]), "inconsistent numbers of samples"),
        ({}, lambda m: m.fit(X, np.where(y, y, np.nan)), "y contains NaN"),
        ({"unlabeled": 5}, lambda m: m.fit(X, 0 * y + 5), "no class"),
        ({"unlabeled": 5}, lambda m: m.score(X, 0 * y + 5), "no accuracy"),
        ({"class_weight": {0: -1}}, lambda m: m.fit(X, y), "class_weight"),
        ({"class_weight": "balanced"}, lambda m: m.partial_fit(X, y), "balanced"),
        ({"warm_start": True}, lambda m: m.fit(X, y + 1), r"labels \[3\]"),
        ({}, lambda m: m.partial_fit(X, y, classes=[0, 1]), "not the same"),
        ({}, lambda m: m.sample(y=7), r"labels \[7\]"),
        ({}, lambda m: m.sample(3, y=[0, 1]), "inconsistent numbers of samples"),
        ({}, lambda m: m.gibbs_votes(X, n_steps=0), "n_steps"),
    ],
)
def test_bad_input_is_named_and_leaves_the_model_alone(settings, call, message):
    model = small(n_iter=1).fit(X, y).set_params(**settings)
    before = model.predict_proba(X)
    with pytest.raises(ValueError, match=message):
        call(model)
    assert_array_equal(model.predict_proba(X), before)
