"""Metadata reaches estimators and their callbacks as it does scikit-learn's own."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline
from sklearn.utils import metadata_routing

from tests.small_models import NAMES, first_answer, having, rows_for, small

FITS = [(name, method) for method in ("fit", "partial_fit") for name in having(method)]
WEIGHTS = 1 + np.arange(40) % 3


@pytest.fixture
def callback():
    pytest.importorskip("sklearn", "1.10")
    return pytest.importorskip("sklearn.callback")


@pytest.fixture
def recorder(callback):
    class Recorder(callback.FitCallback):
        """It asks for one thing as a task begins, and for another as it ends."""

        def __init__(self):
            self.seen = set()

        def on_fit_task_begin(self, estimator, context, *, note=None):
            self.seen.add(("begin", note))

        def on_fit_task_end(self, estimator, context, *, X_val=None):
            self.seen.add(("end", id(X_val)))

    with config_context(enable_metadata_routing=True):
        own = Recorder().set_on_fit_task_begin_request(note="remark")
        yield own.set_on_fit_task_end_request(X_val=True)


def fit(model, name, method, **params):
    if (name, method) == ("RBMClassifier", "partial_fit"):
        params["classes"] = [0, 1, 2]
    return getattr(model, method)(*rows_for(name), **params)


@pytest.mark.parametrize(("name", "method"), FITS)
def test_each_hook_gets_what_it_asks_for_beside_the_weights(name, method, recorder):
    X, _ = rows_for(name, seed=1)
    model = small(name).set_callbacks(recorder)
    fit(model, name, method, sample_weight=WEIGHTS, X_val=X, remark="first")
    assert recorder.seen == {("begin", "first"), ("end", id(X))}
    plain = fit(small(name), name, method, sample_weight=WEIGHTS)
    assert_array_equal(first_answer(model, X), first_answer(plain, X))


@pytest.mark.parametrize(("name", "method"), FITS)
@pytest.mark.parametrize("is_routing", [False, True])
def test_an_argument_that_nothing_asks_for_is_refused(name, method, is_routing):
    with config_context(enable_metadata_routing=is_routing):
        with pytest.raises((TypeError, ValueError)) as theirs:
            LogisticRegression().fit(np.eye(2), [0, 1], sample_weights=[1, 2])
        with pytest.raises(theirs.type, match="sample_weights"):
            fit(small(name), name, method, sample_weights=WEIGHTS)


@pytest.mark.parametrize("name", NAMES)
def test_a_pipeline_routes_weights_as_it_does_to_its_own_estimators(name):
    (X, y), model = rows_for(name), small(name)
    with config_context(enable_metadata_routing=True):
        if not hasattr(metadata_routing, "AutoRequestMixin"):  # Before 1.10.
            model.set_fit_request(sample_weight=True)
        make_pipeline(model).fit(X, y, sample_weight=WEIGHTS)
    plain = small(name).fit(X, y, WEIGHTS)
    assert_array_equal(first_answer(model, X), first_answer(plain, X))


def test_a_pipeline_routes_to_the_callback_of_a_transformer(recorder):
    X, y = rows_for("BernoulliRBM")
    rbm = small("BernoulliRBM").set_callbacks(recorder)
    make_pipeline(rbm, LogisticRegression()).fit(X, y, X_val=X, remark="first")
    assert recorder.seen == {("begin", "first"), ("end", id(X))}


def test_the_monitor_scores_held_out_rows_with_their_own_weights(callback):
    monitor = callback.ScoringMonitor(scoring_val="neg_log_loss")
    model = small("RBMClassifier").set_callbacks(monitor)
    X, y = rows_for("RBMClassifier", seed=1)
    held_out = {"X_val": X, "y_val": y, "sample_weight_val": WEIGHTS[::-1]}
    with config_context(enable_metadata_routing=True):
        model.fit(*rows_for("RBMClassifier"), sample_weight=WEIGHTS, **held_out)
    last, *epochs = monitor.get_logs().val_scores
    assert [row["task_name"] for row in epochs] == ["epoch"] * 2
    loss = log_loss(y, model.predict_proba(X), sample_weight=WEIGHTS[::-1])
    assert_allclose(last["neg_log_loss"], -loss)
