"""What a default fit of p(y | x) must learn, and what it must not."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn import neural_network
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, log_loss
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import normalize

from skrbm import (
    BernoulliRBM,
    CategoricalRBM,
    ConditionalRBM,
    DBNClassifier,
    GaussianRBM,
    RBMClassifier,
    RBMRegressor,
)
from skrbm.optimizers import SGD

N = 800
GENERATOR = np.random.default_rng(0)
NORMAL, EVEN = GENERATOR.normal(size=(2 * N, 30)), GENERATOR.uniform(size=(2 * N, 6))
NOISE = GENERATOR.normal(size=2 * N)


def fitted(kind, X, y, n_rows=N, **settings):
    if kind is DBNClassifier:
        settings |= {"hidden_layer_sizes": (16, 64), "rbm": BernoulliRBM(n_iter=2)}
    return kind(random_state=0, **settings).fit(X[:n_rows], y[:n_rows])


def loss(model, X, y):
    return log_loss(y[N:], model.predict_proba(X[N:]))


@pytest.mark.parametrize(
    ("X", "y"),
    [
        (EVEN > 0.5, (EVEN[:, :3] > 0.5).sum(axis=1) % 2),
        (EVEN[:, :2], (4 * EVEN[:, :2]).astype(int).sum(axis=1) % 2),
        (NORMAL, NORMAL[:, 0] * NORMAL[:, 1] > 0),
    ],
    ids=["parity", "checkerboard", "a product among noise"],
)
def test_a_classifier_learns_an_interaction(X, y):
    assert fitted(RBMClassifier, X, y).score(X[N:], y[N:]) > 0.9


@pytest.mark.parametrize("kind", [RBMClassifier, DBNClassifier])
def test_that_a_cell_is_missing_tells_the_class(kind):
    X, y = np.where(NOISE[:, None] > [0.5, 9], np.nan, EVEN[:, :2]), NOISE > 0.5
    assert loss(fitted(kind, X, y), X, y) < 0.02


@pytest.mark.parametrize("kind", [RBMClassifier, DBNClassifier])
def test_a_classifier_finds_a_small_difference_between_collinear_columns(kind):
    X, y = (
        NORMAL[:, :1] + 1e-3 * NORMAL[:, 1:9],
        NORMAL[:, 1] - NORMAL[:, 2] > NOISE / 3,
    )
    peer = fitted(LogisticRegression, NORMAL[:, 1:9], y)
    assert loss(fitted(kind, X, y), X, y) < loss(peer, NORMAL[:, 1:9], y) + 0.02


@pytest.mark.parametrize("weight", [1, 3])
def test_noise_is_not_learnt_by_heart_even_from_copies(weight):
    y, model = NOISE > 0.5, RBMClassifier(objective="discriminative", random_state=0)
    model.fit(NORMAL[:200], y[:200], sample_weight=np.full(200, weight))
    assert loss(model, NORMAL, y) < log_loss(y, np.full(len(y), y.mean())) + 0.05


@pytest.mark.parametrize(
    ("X", "signal"),
    [
        (EVEN[:, :1], np.sin(30 * EVEN[:, 0])),
        (np.exp(3 * NORMAL[:, :2]), NORMAL[:, 0] - NORMAL[:, 1]),
        (NORMAL, np.abs(NORMAL[:, 0]) + NORMAL[:, 1] * NORMAL[:, 2]),
    ],
    ids=["a cycle", "long tails", "among noise"],
)
def test_a_regressor_learns_a_curve_and_its_intervals_cover_their_share(X, signal):
    model = fitted(RBMRegressor, X, y := signal + 0.2 * NOISE)
    assert model.score(X[N:], y[N:]) > 0.85
    low, high = model.predict_quantiles(X[N:], [0.05, 0.95]).T
    assert np.mean((low < y[N:]) & (y[N:] < high)) == pytest.approx(0.9, abs=0.06)


@pytest.mark.parametrize("n_rows", [60, 130])
def test_a_regressor_finds_a_line_in_collinear_inputs_with_few_rows(n_rows):
    X = (
        NORMAL[:, :2] @ NORMAL[:2]
        + 1e-2 * np.outer(NOISE, NORMAL[2])
        + 1e-4 * NORMAL[::-1]
    )
    assert fitted(RBMRegressor, X, NOISE, n_rows).score(X[N:], NOISE[N:]) > 0.99


@pytest.mark.filterwarnings("ignore:Column 0 has a missing cell")
def test_a_gap_that_the_fit_never_had_widens_every_answer():
    X, y = NORMAL[:, :2], NORMAL[:, 0] + NORMAL[:, 1] + 0.2 * NOISE
    model, gapped = fitted(RBMRegressor, X, y, n_components=16), X[N:] * [np.nan, 1]
    low, high = model.predict_quantiles(gapped, [0.05, 0.95]).T
    assert np.mean((low < y[N:]) & (y[N:] < high)) == pytest.approx(0.9, abs=0.04)
    assert np.std(model.sample(gapped) - X[N:, 1]) == pytest.approx(1, abs=0.15)
    assert model.log_likelihood(gapped, y[N:]).mean() > -1.6


def test_the_tags_of_texts_are_found():
    Y = np.eye(12, dtype=int)[GENERATOR.integers(12, size=500)]
    rates = Y @ GENERATOR.dirichlet(np.full(300, 0.03), 12) + 1 / 300
    X = normalize(GENERATOR.poisson(10 * rates))
    model = fitted(ConditionalRBM, X, Y, 300, n_components=8)
    assert f1_score(Y[300:], model.predict(X[300:]), average="micro") > 0.9


@pytest.mark.parametrize("objective", ["hybrid", "generative"])
def test_an_automatic_rate_recovers_from_divergence(objective):
    class Rash(SGD):
        typical_learning_rate = 3.0

    X, y = NORMAL[:, :4], EVEN[:, 0] < expit(3 * NORMAL[:, 0])
    settings = {"n_components": 8, "optimizer": Rash(), "objective": objective}
    with pytest.raises(ValueError, match="diverged"):
        fitted(RBMClassifier, X, y, 200, learning_rate=3.0, **settings)
    assert fitted(RBMClassifier, X, y, 200, **settings).learning_rate_ < 3


def test_the_error_for_several_labels_names_the_estimator_that_takes_them():
    for Y in (NORMAL[:, :3] > 0, pd.DataFrame(NORMAL[:, :3] > 0)):
        with pytest.raises(ValueError, match="ConditionalRBM"):
            RBMClassifier().fit(EVEN, Y)


def test_predictions_stay_when_a_stream_changes_the_columns_scales():
    X, y = NORMAL[:, :2], NORMAL[:, 0] > 0.5 * NOISE
    model = fitted(RBMClassifier, X, y, 200, n_components=16)
    before = model.predict_proba(X)
    model.set_params(learning_rate=1e-12).partial_fit(2 * X[:200] + 1, y[:200])
    assert np.abs(model.predict_proba(X) - before).max() < 1e-4


@pytest.mark.parametrize("kind", [BernoulliRBM, CategoricalRBM, GaussianRBM])
def test_partial_fit_keeps_the_shares_of_far_clusters(kind):
    rng = np.random.default_rng(1)
    centres, is_rare = rng.random((2, 50)) < 0.5, rng.random(1500) < 0.25
    X = 1.0 * (centres[is_rare * 1] ^ (rng.random((1500, 50)) < 0.04))
    X += rng.normal(size=X.shape) * 0.2 * (kind is GaussianRBM)
    model = kind(16, random_state=0).fit(X)
    for chunk in np.split(X, 3) * 6:
        model.partial_fit(chunk)
    distances = np.abs(model.sample(1000, random_state=0)[:, None] - centres).sum(
        axis=2
    )
    assert distances.argmin(axis=1).mean() == pytest.approx(is_rare.mean(), abs=0.08)


@pytest.mark.parametrize("setting", [{}, {"algorithm": "cd"}, {"batch_size": 10}])
def test_a_short_fit_to_solid_shapes_has_features_like_scikit_learns(setting):
    rng, (down, across) = np.random.default_rng(0), np.mgrid[:20, :20] - 9.5
    y, size = rng.integers(3, size=1500), rng.uniform(4, 9, (1500, 1, 1))
    norms = np.stack([np.hypot(down, across), abs(down) + abs(across), abs(down) * 1.2])
    X = (norms[y] < size).reshape(1500, -1) ^ (rng.random((1500, 400)) < 0.02)

    def accuracy(rbm):
        steps = make_pipeline(rbm, LogisticRegression(max_iter=1000))
        return steps.fit(X[:1000], y[:1000]).score(X[1000:], y[1000:])

    theirs = accuracy(neural_network.BernoulliRBM(32, n_iter=10, random_state=0))
    assert accuracy(BernoulliRBM(32, n_iter=10, random_state=0, **setting)) >= theirs


def test_many_classes_with_straight_log_odds_are_as_good_as_by_a_line():
    rng = np.random.default_rng(0)
    X = NORMAL[:, :6]
    y = (1.5 * X @ rng.normal(size=(6, 12)) + rng.gumbel(size=(2 * N, 12))).argmax(
        axis=1
    )
    own, linear = (
        log_loss(y[N:], model.fit(X[:N], y[:N]).predict_proba(X[N:]))
        for model in (RBMClassifier(random_state=0), LogisticRegression())
    )
    assert own < 1.03 * linear


@pytest.mark.parametrize("seed", range(4))
def test_far_rows_keep_their_class(seed):
    X = NORMAL[seed * 300 :, :4][:300]
    y = np.digitize(X[:, 0] + 0.3 * X[:, 1], [-0.5, 0.5])
    model = RBMClassifier(32, objective="discriminative", random_state=seed).fit(X, y)
    assert model.predict(np.outer([-20, -8, 8, 20], [1, 0, 0, 0])).tolist() == [
        0,
        0,
        2,
        2,
    ]


@pytest.mark.parametrize("label", [-1, 0])
def test_a_warm_start_on_rows_of_no_class_or_one_keeps_the_direct_term(label):
    X = NORMAL[:300, :4]
    model = RBMClassifier(16, unlabeled=-1, random_state=0).fit(X, 1 * (X[:, 0] > 0))
    before = model.predict_proba(X)
    model.set_params(warm_start=True, learning_rate=1e-12).fit(X[:40], [label] * 40)
    assert np.abs(model.predict_proba(X) - before).max() < 0.05


def test_counts_along_a_line_stay_whole_and_not_negative():
    size = np.exp(1.3 * NORMAL[:300, :1] + 2)
    y = np.random.default_rng(0).poisson(3 * size[:, 0])
    model = RBMRegressor(32, random_state=0).fit(size, y)
    assert model.predict([[3 * size.max()]]) > 2 * y.max()
    drawn = model.sample(size, random_state=0)
    assert np.array_equal(drawn, np.abs(drawn).round())
    assert model.predict_quantiles(size / 100, [0.001]).min() >= 0


def test_a_hybrid_classifier_draws_digits_of_the_class_that_is_asked_for():
    X, y = load_digits(return_X_y=True)
    model, wanted = RBMClassifier(random_state=0).fit(X, y), np.repeat(range(10), 15)
    drawn = model.sample(y=wanted, n_steps=200, random_state=0)
    assert KNeighborsClassifier(3).fit(X, y).score(*drawn) > 0.8
