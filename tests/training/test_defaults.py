"""The defaults on the kinds of data that mislead RBMs."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import load_breast_cancer, load_digits, load_wine
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split

from skrbm import (
    BernoulliRBM,
    BoltzmannMachine,
    CategoricalRBM,
    GaussianRBM,
    MixedRBM,
    RBMClassifier,
    RBMImputer,
)
from skrbm.algorithms import ModeBalancing
from skrbm.optimizers import SGD

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")


def independent(train, held):
    means = (train.sum(axis=0) + 0.5) / (len(train) + 1)
    return np.log(np.where(held, means, 1 - means)).sum(axis=1).mean()


def score(model, X):
    log_z = model.log_partition("ais", n_steps=100, n_chains=512)
    return model.log_likelihood(X, log_partition=log_z).mean()


def repeated_bits():
    rates = np.array([0.15, 0.4, 0.6, 0.8])
    bits = np.random.default_rng(0).random((1000, 4)) < rates
    entropy = -np.sum(rates * np.log(rates) + (1 - rates) * np.log1p(-rates))
    return np.repeat(bits, 12, axis=1), entropy


@pytest.mark.parametrize("model", [BernoulliRBM(64), BoltzmannMachine(4)], ids=repr)
def test_repeated_columns_cost_little_more_than_their_entropy(model):
    X, entropy = repeated_bits()
    assert score(model.set_params(random_state=0).fit(X), X) > -entropy - 1.5


def test_many_more_epochs_do_no_harm():
    X = np.repeat(load_digits().data[:700, 16:48] > 8, 3, axis=1)
    apart = {"algorithm": ModeBalancing(), "random_state": 0}
    usual = BernoulliRBM(32, n_iter=60, **apart).fit(X[:500])
    longer = BernoulliRBM(32, n_iter=600, **apart).fit(X[:500])
    assert score(longer, X[500:]) > 1.05 * score(usual, X[500:])


@pytest.mark.parametrize("seed", range(2))
def test_clusters_with_structure_get_their_shares(seed):
    pixels, digits = load_digits(return_X_y=True)
    rows = np.r_[np.flatnonzero(digits == 0)[:60], np.flatnonzero(digits == 1)[:180]]
    X, is_one = np.repeat(pixels[rows] > 8, 2, axis=1), digits[rows] == 1
    rbm = BernoulliRBM(32, algorithm=ModeBalancing(), random_state=seed)
    rbm.fit(np.tile(X, (4, 1)))
    drawn = rbm.sample(1000, n_steps=200, random_state=0)
    share = LogisticRegression().fit(X, is_one).predict(drawn).mean()
    assert share == pytest.approx(is_one.mean(), abs=0.1)


def test_wide_sparse_rows_give_useful_features():
    generator = np.random.default_rng(0)
    y = generator.integers(3, size=500)
    own = 100 * y[:, None] + generator.integers(100, size=(500, 8))
    words = np.c_[generator.integers(3000, size=(500, 12)), own].ravel()
    X = sparse.csr_array((words >= 0, words, np.arange(0, 10_001, 20)), (500, 3000))
    H = BernoulliRBM(16, n_iter=100, random_state=0).fit(X[:350]).transform(X)
    assert LogisticRegression().fit(H[:350], y[:350]).score(H[350:], y[350:]) > 0.9


def test_a_few_wide_rows_of_noise_are_not_learnt_by_heart():
    X = np.random.default_rng(0).random((215, 800)) < 0.4
    rbm = BernoulliRBM(64, random_state=0).fit(X[:15])
    assert score(rbm, X[15:]) > 1.05 * independent(X[:15], X[15:])


@pytest.mark.parametrize("share", [0, 0.25])
def test_a_faint_signal_or_none_is_not_buried_under_learnt_noise(share):
    generator = np.random.default_rng(0)
    X = generator.random((1090, 70)) < 0.3
    patterns = X[generator.integers(2, size=len(X))]
    X = np.where(generator.random(X.shape) < share, patterns, X)
    rbm = BernoulliRBM(random_state=0).fit(X[:90])
    assert score(rbm, X[90:]) > 1.01 * independent(X[:90], X[90:])


def test_a_tiny_table_gets_more_updates_only_for_a_clear_relation():
    x, noise = np.linspace(0, 11, 12), np.random.default_rng(0).normal(size=(12, 4))
    imputer = RBMImputer(numeric_type="gaussian", random_state=0).fit(
        np.c_[x, 5 - 3 * x]
    )
    filled = imputer.transform([[2, np.nan], [9, np.nan]])[:, 1]
    assert filled == pytest.approx([-1, -22], abs=1.5)
    assert imputer.n_iter_ / 10 > imputer.fit(noise).n_iter_


def far_rows(share, n_rows):
    generator = np.random.default_rng(0)
    far = generator.random(n_rows) < share
    return generator.normal(size=(n_rows, 3)) + 6 * far[:, None], far


def test_a_row_without_its_telling_cells_is_drawn_from_every_cluster():
    X, far = far_rows(0.25, 800)
    rbm = RBMImputer(64, random_state=0).fit(np.c_[X, np.arange(800) % 2]).rbm_
    drawn = rbm.sample_conditional(
        np.tile([np.nan] * 3 + [1], (600, 1)), random_state=0
    )
    assert np.mean(drawn[:, 0] > 3) == pytest.approx(far.mean(), abs=0.08)


@pytest.mark.parametrize(("kind", "error"), [("gaussian", 0.12), ("binned", 0.2)])
def test_rows_given_a_rare_class_are_like_that_class(kind, error):
    X, rare = far_rows(0.03, 1900)
    given, means = np.tile([np.nan] * 3 + [1], (300, 1)), []
    for seed in range(4):  # Gaussian means are 9% short, give or take 2.5%.
        rbm = MixedRBM(64, numeric_type=kind, random_state=seed).fit(np.c_[X, rare])
        means.append(rbm.sample_conditional(given, random_state=0)[:, :3].mean())
    assert np.mean(means) == pytest.approx(X[rare].mean(), rel=error)


@pytest.mark.parametrize("objective", ["generative", "hybrid"])
def test_a_classifier_draws_a_rare_class_like_that_class(objective):
    X, rare = far_rows(0.03, 1900)
    models = (RBMClassifier(objective=objective, random_state=k) for k in range(3))
    means = [model.fit(X, rare).sample(300, y=True)[0].mean() for model in models]
    assert np.median(means) == pytest.approx(X[rare].mean(), rel=0.1)


def test_fills_follow_a_line_into_its_tails():
    x, noise = np.random.default_rng(1).normal(size=(2, 800))
    imputer = RBMImputer(random_state=0).fit(np.c_[x, x + noise / 2])
    filled = imputer.transform([[-2, np.nan], [2, np.nan]])[:, 1]
    assert filled == pytest.approx([-2, 2], abs=0.25)


def test_cells_that_are_missing_at_one_end_of_a_line_keep_its_slope():
    generator = np.random.default_rng(2)
    x, other, noise = generator.normal(size=(3, 1200))
    y = other / 2 - x + noise / 2
    X = np.c_[x, np.where(generator.normal(size=1200) > x, np.nan, y), other]
    filled = RBMImputer(random_state=0).fit_transform(X)[:, 1]
    assert np.polyfit(x, filled, 1)[0] == pytest.approx(-1, abs=0.08)


def test_contrastive_divergence_is_not_asked_for_the_weights_of_modes():
    X = np.c_[far_rows(0.25, 800)[0], np.arange(800) % 2]
    rbm = MixedRBM(64, algorithm="cd", n_iter=30, random_state=0).fit(X)
    filled = rbm.set_params(algorithm="pcd").impute([[np.nan] * 3 + [1]])[0, :3]
    assert filled == pytest.approx(0, abs=1)  # The cluster nearest to the means.


@pytest.mark.parametrize("seed", [1, 7])
def test_a_weak_signal_is_learnt_as_well_as_by_logistic_regression(seed):
    generator = np.random.default_rng(seed)
    X = generator.normal(size=(12_000, 12))
    odds = 0.15 * X @ generator.normal(size=(12, 3))
    y = np.argmax(odds + generator.gumbel(size=odds.shape), axis=1)
    linear, own = (
        log_loss(y[2000:], model.fit(X[:2000], y[:2000]).predict_proba(X[2000:]))
        for model in (LogisticRegression(), RBMClassifier(64, random_state=seed))
    )
    assert own < 1.05 * linear


def test_a_rate_that_ruins_the_model_is_named():
    with pytest.warns(ConvergenceWarning, match="rate of 1000. Lower learning_rate"):
        GaussianRBM(8, learning_rate=1e3, algorithm="cd").fit(load_wine().data)


def test_a_chosen_rate_that_diverges_is_lowered():
    class Reckless(SGD):
        typical_learning_rate = 150.0

    X = load_wine().data
    model = GaussianRBM(16, optimizer="sgd", algorithm="cd", random_state=0)
    usual = model.fit(X).history_["reconstruction_error"][-1]
    model.set_params(optimizer=Reckless())
    history = model.fit(X).history_
    assert history["learning_rate"][10] < model.learning_rate_ < 30 / 8
    assert history["reconstruction_error"][-1] < 1.5 * usual


def test_a_warm_start_with_more_decay_is_no_divergence():
    X = np.repeat([[0] * 20, [1] * 20], 100, axis=0)
    rbm = BernoulliRBM(8, n_iter=100, weight_decay=0, warm_start=True, random_state=0)
    rate = rbm.fit(X).learning_rate_
    assert rbm.set_params(weight_decay=0.1).fit(X).learning_rate_ == rate


def test_modes_that_cannot_be_settled_are_reported():
    X = np.repeat(np.random.default_rng(0).random((600, 12)) < 0.5, 10, axis=1)
    model = BernoulliRBM(64, learning_rate=5, weight_decay=0, n_iter=60, random_state=0)
    model.set_params(algorithm=ModeBalancing())  # It keeps the copies apart.
    with pytest.warns(ConvergenceWarning) as said:
        model.fit(X)
    assert any("Raise weight_decay" in str(x.message) for x in said)


def test_samples_from_a_few_chains_are_reported():
    weights = np.random.default_rng(0).normal(0, 3, (60, 60))
    rbm = BernoulliRBM.from_parameters(
        weights, -weights.sum(0) / 2, -weights.sum(1) / 2
    )
    with pytest.warns(ConvergenceWarning, match="Raise n_steps, say to 20"):
        rbm.sample(100, n_steps=2, random_state=0)


def tight_clusters(n_clusters, n_rows):
    rng = np.random.default_rng(0)
    patterns = rng.random((n_clusters, 100)) < 0.5
    return patterns[np.arange(n_rows) % n_clusters] ^ (rng.random((n_rows, 100)) < 0.02)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("n_clusters", "most"), [(30, 0.15), (50, 0.25)])
def test_each_of_many_tight_clusters_gets_its_share_of_samples(n_clusters, most):
    X = tight_clusters(n_clusters, 1300)
    rbm = BernoulliRBM(random_state=0).fit(X)
    assert len(rbm.history_["learning_rate"]) == rbm.n_iter_
    gaps = (rbm.sample(2000, n_steps=200)[:, None] != X[:n_clusters]).sum(axis=2)
    shares = np.bincount(gaps.argmin(axis=1), minlength=n_clusters) / 2000
    assert np.abs(shares - 1 / n_clusters).sum() / 2 < most
    assert np.mean(gaps.min(axis=1) > 15) < 0.1


def test_too_many_clusters_are_reported_and_the_likeliest_attempt_is_kept():
    X = tight_clusters(100, 1500)
    with pytest.warns(ConvergenceWarning, match="far from all the rows|not settle"):
        rbm = BernoulliRBM(random_state=0).fit(X[:1300])
    assert len(rbm.history_["learning_rate"]) == rbm.n_iter_
    log_z = rbm.log_partition("ais", n_steps=300, n_chains=256)
    # Coins get −69, the first attempt under that, and the last about −43.
    assert rbm.log_likelihood(X[1300:], log_partition=log_z).mean() > -32


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(3))
def test_clusters_of_many_categories_keep_their_likelihood(seed):
    rng = np.random.default_rng(seed)
    patterns, noise = rng.integers(12, size=(4, 50)), rng.integers(12, size=(700, 50))
    X = np.where(rng.random(noise.shape) < 0.2, noise, patterns[np.arange(700) % 4])
    rbm = CategoricalRBM(64, random_state=seed).fit(X[:500])
    # The true model has −47, and independent columns −89.
    assert rbm.score(X[500:]) > -60


def test_one_more_row_does_not_make_a_model_forget_its_modes():
    X = 1.0 * tight_clusters(6, 660)
    holed = np.where(np.arange(100) < 15, X[600:], np.nan)
    rbm = BernoulliRBM(64, random_state=0).fit(X[:600]).partial_fit(X[:1])
    assert np.mean((rbm.impute(holed) - X[600:]) ** 2) < 0.04


def test_wide_rows_of_random_categories_are_not_learnt_by_heart():
    X = np.random.default_rng(0).integers(4, size=(900, 50))
    rbm = CategoricalRBM(16, random_state=0).fit(X[:600])
    assert rbm.score(X[600:]) > 1.02 * 50 * np.log(1 / 4)


def test_ten_times_the_epochs_take_bits_no_further():
    X = np.random.default_rng(0).random((1300, 30)) < 0.3
    stops = {"early_stopping": True, "n_iter_no_change": 1, "tol": 1e9}
    short, long = (BernoulliRBM(2, n_iter=n, **stops).fit(X) for n in (250, 2500))
    assert short.learning_rate_ == pytest.approx(10 * long.learning_rate_)


def test_ten_times_the_epochs_take_categories_only_twice_as_far():
    X = np.random.default_rng(0).integers(3, size=(20, 4))
    usual, long = (CategoricalRBM(4, n_iter=n).fit(X) for n in ("auto", 200))
    travel = [model.learning_rate_ * model.n_iter_ for model in (usual, long)]
    assert (usual.n_iter_, travel[1]) == (20, pytest.approx(2 * travel[0]))


def test_a_mode_that_very_few_rows_are_in_does_not_outweigh_the_rest():
    """With this seed such a mode grows, and unweighed would cost every row 8 nats."""
    X, y = load_breast_cancer(return_X_y=True)
    X, X_test, y, y_test = train_test_split(X, y, test_size=0.2, random_state=0)
    model = RBMClassifier(objective="generative", random_state=5).fit(X, y)
    assert np.median(model.joint_log_likelihood(X_test, y_test)) > 19
