"""BernoulliRBM's defaults on real images, held as people hold them."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import (
    GridSearchCV,
    KFold,
    StratifiedKFold,
    cross_val_score,
    train_test_split,
)
from sklearn.pipeline import make_pipeline

from skrbm import BernoulliRBM

pytestmark = pytest.mark.filterwarnings("ignore:lbfgs failed to converge")

PIXELS, LABELS = load_digits(return_X_y=True)
X, X_TEST, Y, Y_TEST = train_test_split(
    PIXELS / 16, LABELS, train_size=1341, random_state=0
)


def accuracy(rbm, scale=1):
    classifier = LogisticRegression().fit(rbm.transform(X * scale), Y)
    return classifier.score(rbm.transform(X_TEST * scale), Y_TEST)


@pytest.fixture(scope="module")
def default():
    return BernoulliRBM(random_state=0).fit(X)


def test_default_features_classify_digits():
    pipeline = make_pipeline(BernoulliRBM(random_state=0), LogisticRegression())
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    assert cross_val_score(pipeline, PIXELS / 16, LABELS, cv=folds).mean() >= 0.95


def test_scores_repeat_and_tell_digits_from_shuffled_pixels(default):
    both = np.vstack([X_TEST, np.random.default_rng(0).permuted(X_TEST, axis=1)])
    scores = default.score_samples(both)
    assert_array_equal(scores, default.score_samples(both))
    assert roc_auc_score(np.arange(len(both)) < len(X_TEST), scores) > 0.95


def test_samples_show_every_digit_and_are_not_copies(default):
    samples = default.sample(1000, random_state=0)
    names = LogisticRegression().fit(X, Y).predict(samples)
    shares = np.bincount(names, minlength=10) / 1000
    assert 0.02 < shares.min() <= shares.max() < 0.25
    assert len(np.unique(samples, axis=0)) > 990
    assert np.mean(cdist(samples, X > 0.5, "hamming").min(axis=1) == 0) < 0.01


def test_a_last_batch_of_one_row_does_no_harm():
    rbm = BernoulliRBM(
        64, batch_size=10, n_iter=20, schedule="constant", random_state=0
    )
    without = accuracy(rbm.fit(X[:1340]))
    assert accuracy(rbm.fit(X)) > without - 0.03 > 0.88


def test_rows_sorted_by_class_give_the_same_model():
    rbm = BernoulliRBM(16, n_iter=2, random_state=0)
    shuffled = rbm.fit(X).components_
    assert_array_equal(rbm.fit(X[np.argsort(Y)]).components_, shuffled)


def test_partial_fit_learns_from_chunks_of_any_size():
    rbm, rows = BernoulliRBM(64, random_state=0), X.astype(np.float32)
    for _ in range(15):
        for chunk in np.split(rows, [7, 507, 508]):
            assert rbm.partial_fit(chunk) is rbm
    assert rbm.components_.dtype == np.float32
    assert accuracy(rbm) > 0.9


def test_pixels_up_to_255_warn_and_give_a_usable_model():
    rbm = BernoulliRBM(64, n_iter=20, random_state=0)
    with pytest.warns(UserWarning, match=r"from 0 to 255 .* \(X / 255"):
        assert accuracy(rbm.fit((X * 255).astype(np.uint8)), scale=255) > 0.8


def test_grid_search_tunes_the_pipeline_in_two_processes():
    rbm = BernoulliRBM(n_iter=10, random_state=0)
    search = GridSearchCV(
        make_pipeline(rbm, LogisticRegression()),
        {"bernoullirbm__n_components": [2, 64]},
        cv=2,
        n_jobs=2,
    ).fit(X, Y)
    assert search.best_params_ == {"bernoullirbm__n_components": 64}
    assert search.score(X_TEST, Y_TEST) > 0.9


def test_grid_search_without_labels_picks_the_best_exact_likelihood():
    bits, sizes = X[:600] > 0.5, [1, 12, 4]
    train, test = split = next(KFold(3).split(bits))
    rbm = BernoulliRBM(n_iter=20, random_state=0)
    search = GridSearchCV(rbm, {"n_components": sizes}, cv=[split]).fit(bits)

    def exact(n):
        rbm.set_params(n_components=n).fit(bits[train])
        log_z = rbm.log_partition("exact").value
        return -rbm.free_energy(bits[test]).mean() - log_z

    expected = [exact(n) for n in sizes]
    assert search.cv_results_["mean_test_score"] == pytest.approx(expected)
    assert search.best_params_ == {"n_components": 12}
