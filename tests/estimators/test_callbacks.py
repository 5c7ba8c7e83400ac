"""scikit-learn's callbacks see every epoch, can score it, and can end the training."""

import threading
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline

from skrbm import BernoulliRBM, RBMClassifier
from tests.small_models import (
    DEEP,
    NAMES,
    answers,
    assert_same,
    first_answer,
    fitted,
    having,
    rows_for,
    small,
)

callback = pytest.importorskip("sklearn.callback")
#: Callbacks ask for their metadata from scikit-learn 1.10 on.
IS_ROUTED = hasattr(callback.FitCallback, "get_metadata_routing")


class Log(callback.FitCallback):
    def __init__(self, stop_after=None):
        self.events, self.stop_after, self.lock = [], stop_after, threading.Lock()

    def setup(self, estimator, context):
        self.events.append("setup")

    def teardown(self, estimator, context):
        self.events.append("teardown")

    def on_fit_task_begin(self, estimator, context):
        self.events.append(f"<{context.task_name}")

    def on_fit_task_end(self, estimator, context):
        self.events.append(f"{context.task_name}>")
        return context.task_name == "epoch" and context.task_id + 1 == self.stop_after


class Propagated(Log, getattr(callback, "AutoPropagatedCallbackMixin", object)):
    max_propagation_depth = None


class Answers(Log):
    def on_fit_task_end(self, estimator, context, *, X, fitted_estimator):
        if fitted_estimator is not None:
            self.events.append((fitted_estimator, first_answer(fitted_estimator, X)))


@pytest.mark.parametrize("name", NAMES)
def test_each_training_and_epoch_is_a_task_and_the_model_is_the_same(name):
    (plain, X, y), log = fitted(name), Log()
    model = clone(small(name).set_callbacks(log)).fit(X, y)
    n_trainings = 2 + (name == "DBNClassifier") if name in DEEP else 1
    n_trainings += name == "RBMOutlierDetector"
    training = ["<train", *["<epoch", "epoch>"] * 2, "train>"]
    assert log.events == ["setup", "<fit", *training * n_trainings, "fit>", "teardown"]
    assert_same(answers(model, X), answers(plain, X))
    assert [key for key in vars(model) if "callback" in key] == ["_skl_callbacks"]


@pytest.mark.parametrize("name", having("partial_fit"))
@pytest.mark.parametrize("algorithm", ["auto", "exact"])
def test_each_epoch_gives_a_model_of_its_own(name, algorithm):
    own = {"algorithm": algorithm} if hasattr(small(name), "algorithm") else {}
    (plain, X, y), log = fitted(name, **own), Answers()
    model = small(name, **own).set_callbacks(log).fit(X, y)
    seen = [event for event in log.events if isinstance(event, tuple)]
    assert [paused.n_iter_ for paused, _ in seen] == [1, 2, 2]
    assert not np.array_equal(seen[0][1], seen[1][1])
    for paused, answer in seen:
        assert_allclose(first_answer(paused, X), answer)
        paused.set_callbacks().partial_fit(X, y)
    assert_same(answers(model, X), answers(plain, X))


@pytest.mark.parametrize("name", [*having("partial_fit"), "RBMImputer"])
def test_a_callback_can_stop_the_training(name):
    model = small(name, n_iter=9).set_callbacks(Log(stop_after=3))
    assert model.fit(*rows_for(name)).n_iter_ == 3


def test_a_fit_that_fails_tears_down_and_keeps_the_model():
    (model, X, _), log = fitted("BernoulliRBM"), Log()
    before = answers(model, X)
    with pytest.raises(ValueError, match="infinity"):
        model.set_callbacks(log).fit(X + np.inf)
    assert log.events == ["setup", "<fit", "teardown"]
    assert_same(answers(model, X), before)


def test_a_pipeline_passes_its_callbacks_on():
    log, (X, _) = Propagated(), rows_for("BernoulliRBM")
    make_pipeline(BernoulliRBM(2, n_iter=4)).set_callbacks(log).fit(X)
    assert (log.events.count("setup"), log.events.count("epoch>")) == (1, 4)


def test_an_epochs_recommender_can_be_scored():
    (_, X, _), log = fitted("RBMRecommender"), Answers()
    small("RBMRecommender").set_callbacks(log).fit(X)
    scores = [event[0].score(X) for event in log.events if isinstance(event, tuple)]
    assert len(scores) == 3
    assert min(scores) > 0


def test_scikit_learns_monitor_scores_each_epoch():
    option = "scoring_train" if IS_ROUTED else "scoring"
    monitor = callback.ScoringMonitor(**{option: "neg_log_loss"})
    model = RBMClassifier(8, n_iter=10, random_state=0).set_callbacks(monitor)
    (X, y), weights = rows_for("RBMClassifier"), np.arange(40) % 4
    model.fit(X, y, weights)
    log = monitor.get_logs().train_scores if IS_ROUTED else monitor.get_logs().data
    rows = [x for x in log if x["task_name"] == "epoch"]
    assert len(rows) == 10
    assert rows[-1]["neg_log_loss"] > rows[0]["neg_log_loss"]
    loss = log_loss(y, model.predict_proba(X), sample_weight=weights)
    assert_allclose([x["neg_log_loss"] for x in log if x["task_name"] == "fit"], -loss)


def test_a_fit_that_a_callback_ends_does_not_start_again():
    # A first attempt leaves this many tight clusters too sharp to be weighed.
    X = np.tile(np.random.default_rng(0).random((80, 100)) < 0.5, (12, 1))
    model = BernoulliRBM(random_state=0).set_callbacks(log := Log(None))
    with warnings.catch_warnings(action="ignore"):
        n_epochs = model.fit(X).n_iter_
    assert log.events.count("<train") > 1
    with pytest.warns(ConvergenceWarning, match="far-apart|clusters"):
        model.set_callbacks(log := Log(n_epochs - 1)).fit(X)
    assert log.events.count("<train") == 1
