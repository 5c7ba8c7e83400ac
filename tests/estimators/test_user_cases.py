"""Inputs that are known to break RBM libraries, on each estimator that takes them.

An estimator that is left out of a case has it in its own file under estimators/.
Storing a model is in test_storage.py, and Ctrl-C is in test_concurrency.py.
"""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import skrbm
from tests.small_models import (
    CLASSIFIERS,
    CONDITIONAL,
    DEEP,
    FOR_BITS,
    FOR_TABLES,
    NAMES,
    WRAPPERS,
    answers,
    assert_same,
    fitted,
    having,
    rows_for,
    small,
)

pytestmark = pytest.mark.filterwarnings("ignore:lbfgs failed to converge")

PIXELS, DIGITS = load_digits(return_X_y=True)
BITS = 1.0 * (PIXELS > 7)
TRAIN, TEST = np.split(np.random.default_rng(0).permutation(len(BITS))[:900], [601])


#: The least accuracy from each estimator's features after a fit of 3 epochs, after one
#: in chunks, and after one to pixels up to 255. Each is about 0.03 under the worst of
#: six seeds. Untrained features reach 0.1 to 0.57.
LEAST_ACCURACY = {
    "BoltzmannMachine": {"short": 0.69, "chunks": 0.67, "pixels": 0.65},
    "CategoricalRBM": {"short": 0.82, "chunks": 0.76, "pixels": 0.83},
    "DBNClassifier": {"short": 0.72, "pixels": 0.80},
    "DeepBeliefNetwork": {"short": 0.65, "pixels": 0.73},
    "GaussianRBM": {"short": 0.83, "chunks": 0.85, "pixels": 0.82},
    "MixedRBM": {"short": 0.80, "chunks": 0.81, "pixels": 0.82},
    "MultinomialRBM": {"short": 0.68, "chunks": 0.70, "pixels": 0.84},
    "RBMClassifier": {"short": 0.87, "chunks": 0.85, "pixels": 0.89},
    "RBMImputer": {"short": 0.81, "pixels": 0.83},
}


def each(names=NAMES, but=()):
    return pytest.mark.parametrize("name", [name for name in names if name not in but])


def for_digits(name, **training):
    return small(name, 10 if name == "BoltzmannMachine" else 32, **training)


def feature_accuracy(model, X=BITS):
    features = getattr(model, "rbm_", model).transform
    classifier = LogisticRegression().fit(features(X[TRAIN]), DIGITS[TRAIN])
    return classifier.score(features(X[TEST]), DIGITS[TEST])


def without_labels(name, drawn):
    return drawn[0] if name in CLASSIFIERS else drawn


@each(LEAST_ACCURACY)
def test_a_last_batch_of_one_row_does_no_harm(name):
    model = for_digits(name, batch_size=10, n_iter=3, schedule="constant")
    # With its ten hidden units, that model's accuracy moves by 0.04 with the seed.
    seeds = range(9 if name == "BoltzmannMachine" else 1)

    def accuracy(rows):
        X, y = BITS[rows], DIGITS[rows]
        fits = (model.set_params(random_state=seed).fit(X, y) for seed in seeds)
        return np.mean([feature_accuracy(fit) for fit in fits])

    without, with_one = accuracy(TRAIN[:600]), accuracy(TRAIN)
    assert with_one > max(without - 0.06, LEAST_ACCURACY[name]["short"])


@each(but=["BernoulliRBM", "RBMClassifier"])
def test_rows_sorted_by_class_give_the_same_model(name):
    stops = {"early_stopping": True} if hasattr(small(name), "early_stopping") else {}
    (X, y), model = rows_for(name), small(name, batch_size=7, **stops)
    expected, order = answers(model.fit(X, y), X), np.argsort(y)
    assert_same(answers(model.fit(X[order], y[order]), X), expected)


@each(having("partial_fit"), but=["BernoulliRBM", "DeepBoltzmannMachine"])
def test_partial_fit_learns_from_chunks_of_7_then_500_then_1(name):
    model, X = for_digits(name, batch_size=20), BITS.astype(np.float32)
    classes = {"classes": range(10)} if name in CLASSIFIERS else {}
    for rows in np.split(TRAIN[:508], [7, 507]) * 8:
        assert model.partial_fit(X[rows], DIGITS[rows], **classes) is model
    assert model.components_.dtype == model.transform(X[:1]).dtype == np.float32
    assert feature_accuracy(model, X) > LEAST_ACCURACY[name]["chunks"]


@each(LEAST_ACCURACY)
def test_pixels_up_to_255_give_a_usable_model_and_a_warning_if_clipped(name, recwarn):
    X = (PIXELS // 8 * 127.5).astype(np.uint8)
    model = for_digits(name, n_iter=10).fit(X[TRAIN], DIGITS[TRAIN])
    said = [str(warning.message) for warning in recwarn]
    is_clipped = name in FOR_BITS and name != "BoltzmannMachine"  # It has categories.
    assert any("0 to 255" in x and "X / 255" in x for x in said) == is_clipped
    assert feature_accuracy(model, X) > LEAST_ACCURACY[name]["pixels"]


@each(but=["BernoulliRBM", "RBMRecommender"])
@pytest.mark.parametrize("dtype", [np.uint8, bool])
@pytest.mark.filterwarnings("ignore:.*clipped to")
def test_duplicate_and_unsorted_sparse_entries_give_the_dense_model(name, dtype):
    rng, y = np.random.default_rng(0), np.arange(20) % 2
    entries = rng.integers(1, 3, size=80).astype(dtype), rng.integers(5, size=80)
    X = sparse.csr_array((*entries, np.arange(0, 81, 4)), shape=(20, 5))
    dense = X.toarray()
    assert not X.has_canonical_format
    expected = answers(small(name).fit(dense, y), dense)
    assert_same(answers(small(name).fit(X, y), X), expected, 1e-9)
    assert_array_equal(X.indptr, np.arange(0, 81, 4))


@each(having("score_samples"), but=["BernoulliRBM", "RBMOutlierDetector"])
def test_scores_repeat_and_tell_digits_from_shuffled_pixels(name):
    model = small(name, 8, n_iter=5).fit(BITS[TRAIN])
    real = BITS[TEST]
    both = np.vstack([real, np.random.default_rng(0).permuted(real, axis=1)])
    scores = model.score_samples(both)
    assert_array_equal(scores, model.score_samples(both))
    assert roc_auc_score(np.arange(len(both)) < len(real), scores) > 0.99


@each(but=["BernoulliRBM"])
@pytest.mark.parametrize("verbose", [1, 2])
def test_verbose_prints_and_changes_nothing(name, verbose, capsys):
    quiet, X, _ = fitted(name)
    expected = answers(quiet, X)
    assert capsys.readouterr() == ("", "")
    assert_same(answers(fitted(name, verbose=verbose)[0], X), expected)
    assert "Iteration 2" in capsys.readouterr().out


def two_far_clusters():
    y = np.arange(300) < 90
    return np.random.default_rng(0).normal(size=(300, 2)) + 12 * y[:, None], y


@each(["MixedRBM", "RBMClassifier", *DEEP])
def test_samples_fall_in_two_far_clusters_in_the_right_shares(name):
    model = small(name, 16, n_iter=50).fit(*two_far_clusters())
    drawn = without_labels(name, model.sample(300, n_steps=100, random_state=0))
    position = drawn.mean(axis=1)
    assert np.mean(np.abs(position - 6) < 2) < 0.1
    assert np.mean(position > 6) == pytest.approx(0.3, abs=0.1)


@each(["GaussianRBM", *FOR_TABLES], but=WRAPPERS)
def test_scales_an_offset_and_a_constant_column_do_no_harm(name):
    Z, y = rows_for("GaussianRBM")
    Z[:, 4] = 0
    scales, offsets = np.array([1e-6, 1, 1e3, 1e6, 1]), np.array([0, 1e9, 0, 0, 7])
    Z[np.arange(4), np.arange(4)] = np.nan
    results = []
    for X in (Z, Z * scales + offsets):
        model = small(name, 8, n_iter=40, learning_rate=0.05).fit(X, y)
        H = model.transform(X)
        results.append(LogisticRegression().fit(H, y).score(H, y))
    assert results[1] >= max(results[0] - 0.05, 0.95)
    if hasattr(model, "inverse_transform"):
        errors = (model.inverse_transform(H) - offsets) / scales - Z
        allowed = 0.25 * np.nanvar(Z, axis=0) + 0.01
        assert np.all(np.nanmean(errors**2, axis=0) < allowed)


@each(but=["GaussianRBM"])
@pytest.mark.parametrize("optimizer", ["sgd", "adam"])
def test_a_huge_learning_rate_gives_a_finite_model_or_names_itself(name, optimizer):
    X, y = rows_for(name)
    model = small(name, learning_rate=1e3, optimizer=optimizer, batch_size=5, n_iter=5)
    try:
        model.fit(X, y)
    except ValueError as error:
        assert "learning_rate" in str(error)  # noqa: PT017
    else:
        results = answers(model, X)
        assert_same(results, results)
        assert all(np.isfinite(x).all() for x in results.values() if x.dtype != object)


@each(having("sample"), but=["BernoulliRBM", "RBMSynthesizer", *CONDITIONAL])
def test_samples_show_every_digit_and_are_not_copies(name):
    X, y = BITS[TRAIN], DIGITS[TRAIN]
    if name == "GaussianRBM":
        X = PIXELS[TRAIN] / 16
    n_iter = "auto" if name == "DeepBoltzmannMachine" else 20
    model = for_digits(name, n_iter=n_iter).fit(X, y)
    drawn = without_labels(name, model.sample(500, n_steps=50, random_state=0))
    shares = np.bincount(LogisticRegression().fit(X, y).predict(drawn), minlength=10)
    assert 0.025 * 500 < shares.min() <= shares.max() < 0.22 * 500
    assert np.mean(cdist(drawn, X).min(axis=1) == 0) < 0.025


def ratings():
    """Likes of three kinds of people, the same 80% missing, and each one's kind."""
    rng = np.random.default_rng(0)
    tastes, y = rng.random((3, 30)) < 0.5, rng.integers(3, size=400)
    truth = 1.0 * (tastes[y] ^ (rng.random((400, 30)) < 0.05))
    return truth, np.where(rng.random(truth.shape) < 0.8, np.nan, truth), y


@each(["BoltzmannMachine", "MixedRBM", "RBMImputer"])
def test_mostly_missing_ratings_are_filled_better_than_by_column_means(name):
    truth, X, _ = ratings()
    model = small(name, 0 if name == "BoltzmannMachine" else 16, n_iter=60).fit(X)
    filled = model.transform(X) if name == "RBMImputer" else model.impute(X)
    errors = [
        np.mean((x - truth)[np.isnan(X)] ** 2) for x in (filled, np.nanmean(X, 0))
    ]
    assert errors[0] < (0.56 if name == "BoltzmannMachine" else 0.75) * errors[1]


@each(["RBMClassifier", *DEEP])
def test_missing_cells_are_not_learnt_as_zeros(name):
    truth, X, y = ratings()
    model = small(name, 8, n_iter=5).fit(X, y)
    drawn = without_labels(name, model.sample(200, n_steps=10, random_state=0))
    assert drawn.mean() == pytest.approx(truth.mean(), abs=0.04)


@pytest.mark.parametrize("fine_tuning", ["backprop", "cd"])
@pytest.mark.parametrize("classes", [["yes", "no"], ["pear", "fig", "apple"]])
def test_deep_probabilities_follow_string_classes_even_of_one_row(fine_tuning, classes):
    y = np.array([*(classes[:2] * 30), classes[-1]])
    X = np.repeat(y[:, None] == np.array(classes), 3, axis=1)
    model = small("DBNClassifier", 8, n_iter=40, learning_rate=0.05)
    probabilities = model.set_params(fine_tuning=fine_tuning).fit(X, y).predict_proba(X)
    assert model.classes_.tolist() == sorted(classes)
    assert probabilities.shape == (len(y), len(classes))
    assert_allclose(probabilities.sum(axis=1), 1)
    assert_array_equal(model.classes_[probabilities.argmax(axis=1)][:-1], y[:-1])


@each(DEEP)
@pytest.mark.parametrize("sizes", [(1,), (1, 4), (4, 1), (4, 1, 4), (1, 1, 1)], ids=str)
def test_a_layer_of_one_unit_works(name, sizes):
    X, y = rows_for(name)
    results = answers(small(name).set_params(hidden_layer_sizes=sizes).fit(X, y), X)
    assert results["transform"].shape == (len(X), sizes[-1])
    assert results["sample"].shape == (3, X.shape[1])
    assert not any(pd.isna(x).any() for x in results.values())


@each(having("log_likelihood"), but=CONDITIONAL)
def test_models_of_different_sizes_compare_by_likelihood_with_an_error_bar(name):
    X = (PIXELS if name == "GaussianRBM" else BITS)[TRAIN, 18:30]
    scores = []
    for size in (0 if name == "BoltzmannMachine" else 1, 8):
        model = small(name, size, n_iter=15).fit(X)
        log_z = model.log_partition("ais", n_steps=50, n_chains=100)
        exact = model.log_likelihood(X, log_partition=model.log_partition("exact"))
        scores.append(model.log_likelihood(X, log_partition=log_z).mean())
        assert 0 < log_z.stderr < 0.07
        assert scores[-1] == pytest.approx(exact.mean(), abs=4 * log_z.stderr)
    # Couplings among the visible units leave hidden ones little to add.
    least = {"BernoulliRBM": 0.04, "BoltzmannMachine": -0.1, "GaussianRBM": 0.6}
    assert scores[1] - scores[0] > least.get(name, 0.14)


@each(["CategoricalRBM", *FOR_TABLES], but=["RBMSynthesizer"])
@pytest.mark.filterwarnings("ignore:.*seems to hold identifiers")
def test_an_id_column_is_refused_by_name(name):
    y = np.arange(20_000) % 2
    X = pd.DataFrame({"kind": y, "customer": [f"c{i}" for i in range(len(y))]})
    with pytest.raises(ValueError, match=r"'customer' has 20,000 .* limit of 10,000"):
        getattr(skrbm, name)().fit(X, y)


@each()
@pytest.mark.parametrize("failure", ["rows", "weights", "divergence"])
def test_a_second_fit_that_fails_leaves_the_earlier_model(name, failure):
    model, X, y = fitted(name)
    expected = answers(model, X)
    other, weights = X[:, :3].copy(), -np.ones(len(X)) if failure == "weights" else None
    if failure == "rows":
        other[-1, -1] = np.inf
    if failure == "divergence":
        stage = "rbm__" if name in ("DeepBeliefNetwork", *WRAPPERS) else ""
        model.set_params(**{f"{stage}learning_rate": 1e30})
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match=r"infinity|Negative|diverged"):
        model.fit(other, y, sample_weight=weights)
    assert pickle.dumps(model) == before
    assert_same(answers(model, X), expected)


@each(having("score"), but=CLASSIFIERS + CONDITIONAL)
def test_a_weight_in_a_score_is_that_many_copies(name):
    model, X, y = fitted(name)
    assert model.score(X, None, y) == pytest.approx(model.score(X.repeat(y, axis=0)))
    assert model.score(X, None, y) != pytest.approx(model.score(X))


@each(having("reconstruct"))
def test_a_reconstruction_mends_a_wrong_cell(name):
    patterns = np.repeat(np.eye(2), 6, axis=1)
    model = small(name, 8, n_iter=60).fit(np.repeat(patterns, 150, axis=0))
    wrong = np.abs(patterns - np.eye(2, 12))
    assert_allclose(model.reconstruct(wrong), patterns, atol=0.4)
