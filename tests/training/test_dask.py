"""Dask arrays, on a real cluster of two worker processes."""

import os
import pickle
import signal
from functools import partial
from importlib import import_module

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import config_context
from sklearn.base import clone, is_classifier
from sklearn.model_selection import GridSearchCV

import skrbm
from skrbm import BernoulliRBM, CategoricalRBM, GaussianRBM
from skrbm._estimators.density_rbm import DensityRBM
from skrbm._training.cluster import _Round

da = pytest.importorskip("dask.array")
distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def client():
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            silence_logs=50,
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


def bits_by_class(n_rows, seed):
    """Noisy copies of four patterns, sorted by pattern."""
    patterns = np.random.default_rng(0).random((4, 24)) < 0.5
    flips = np.random.default_rng(seed).random((n_rows, 24)) < 0.1
    return (np.repeat(patterns, n_rows // 4, axis=0) ^ flips).astype(np.float32)


def reals_by_class(n_rows, seed):
    noise = np.random.default_rng(seed).normal(scale=0.2, size=(n_rows, 6))
    return (bits_by_class(n_rows, seed)[:, :6] + noise) * np.logspace(-2, 3, 6) + 50


def far_from(client_id, block):
    assert os.getpid() != client_id, "A block was computed on the client."
    return block


def remote(X, n_blocks=4):
    """`X` as a Dask array that only a worker can compute."""
    blocks = da.from_array(X, chunks=(len(X) // n_blocks, -1))
    return blocks.map_blocks(partial(far_from, os.getpid()), meta=X[:0])


def small(estimator=BernoulliRBM, **parameters):
    return estimator(6, **{"n_iter": 2, "random_state": 0} | parameters)


@pytest.mark.parametrize(
    ("estimator", "make"),
    [(BernoulliRBM, bits_by_class), (GaussianRBM, reals_by_class)],
)
def test_sorted_rows_are_learnt_as_well_as_on_one_machine(client, estimator, make):
    X, held_out = make(2000, seed=1), make(2000, seed=2)
    model = small(estimator, n_iter=12, batch_size=32, learning_rate=0.03)
    if estimator is BernoulliRBM:
        model.set_params(learning_rate=0.2)
    alone = clone(model).fit(X).score(held_out)
    untrained = clone(model).set_params(n_iter=0).fit(X).score(held_out)
    shared = model.fit(remote(X)).score(held_out)
    assert abs(shared - alone) < min(0.02 * abs(alone), 0.2 * (alone - untrained))
    assert model.components_.dtype == X.dtype
    assert len(model.history_["learning_rate"]) == model.n_iter_ == 12


def test_both_workers_train_and_nothing_large_comes_back(client, monkeypatch):
    X, sizes, gather = bits_by_class(20_000, seed=1), [], client._gather

    async def measured(*args, **kwargs):
        result = await gather(*args, **kwargs)
        sizes.append(len(pickle.dumps(result)))
        return result

    monkeypatch.setattr(client, "_gather", measured)
    with distributed.get_task_stream(client) as stream:
        small(n_iter=1, batch_size=200).fit(remote(X))
    rounds = [task for task in stream.data if task["key"][:4] == "run-"]
    assert len({task["worker"] for task in rounds}) == 2
    assert 0 < max(sizes) < X.nbytes / 10


def test_column_scales_and_weights_cover_every_block(client):
    X = reals_by_class(400, seed=1)
    weights = np.repeat([0.0, 1.0, 1.0, 3.0], 100)
    X[::7, 2] = np.nan
    model = small(GaussianRBM, n_iter=0, centering=False)
    alone = clone(model).fit(X, sample_weight=weights)
    model.fit(remote(X), sample_weight=da.from_array(weights, chunks=150))
    assert_allclose(model.intercept_visible_, alone.intercept_visible_, rtol=1e-5)
    assert_allclose(model.variance_, alone.variance_, rtol=1e-6)


def test_automatic_settings_are_those_of_one_machine(client):
    X = np.tile(bits_by_class(2000, seed=1), 3)  # Correlated: a lower rate.
    alone, shared = (small(n_iter=16).fit(rows) for rows in (X, remote(X)))
    assert shared.learning_rate_ == pytest.approx(alone.learning_rate_, rel=0.2)
    assert shared.batch_size_ == pytest.approx(alone.batch_size_, abs=1)


def test_early_stopping_judges_rows_held_out_on_the_workers(client):
    X = bits_by_class(400, seed=1)
    model = small(n_iter=50, early_stopping=True, n_iter_no_change=2, tol=10.0)
    model.fit(remote(X))
    assert model.n_iter_ == 3
    assert abs(max(model.history_["validation_score"]) - model.score(X)) < 1


def test_a_fit_goes_on_between_one_machine_and_the_cluster(client):
    X = bits_by_class(2000, seed=1)
    model, scores = small(learning_rate=0.1, batch_size=20, momentum=0.5), []
    for rows in (remote(X), X, remote(X)):
        scores.append(model.partial_fit(rows).score(X))
    assert np.all(np.diff(scores) > 0)
    assert len(model.history_["learning_rate"]) == 3


def test_the_blocks_may_be_sparse_split_by_column_or_of_unknown_size(client):
    X = bits_by_class(400, seed=1)
    dense = da.from_array(X, chunks=(100, -1))
    expected = small().fit(dense).components_
    for other in (
        dense.map_blocks(sparse.csr_matrix),
        dense.rechunk((100, 5)),
        dense[dense[:, 0] >= 0],
    ):
        assert_allclose(small().fit(other).components_, expected, atol=1e-6)


@pytest.mark.parametrize(
    "method", ["transform", "log_likelihood", "score_samples", "free_energy"]
)
def test_row_wise_methods_are_lazy_and_keep_the_model_they_were_given(client, method):
    X = bits_by_class(400, seed=1)
    model = small().fit(X)
    expected = getattr(model, method)(X)
    result = getattr(model, method)(remote(X))
    assert isinstance(result, da.Array)
    assert (result.shape, result.dtype) == (expected.shape, expected.dtype)
    assert model.score(remote(X)) == pytest.approx(model.score(X))
    model.set_params(random_state=1).fit(X)
    assert_allclose(result.compute(), expected, rtol=1e-5)
    with pytest.raises(ValueError, match="expecting 24 features"):
        getattr(model, method)(remote(X)[:, :5])


def test_what_the_workers_find_wrong_reaches_the_user(client):
    X = bits_by_class(400, seed=1)
    with pytest.warns(UserWarning, match="clipped to"):
        model = small().fit(remote(X * 255))
    before = model.components_
    X[-1, 0] = np.inf
    with pytest.raises(ValueError, match="infinity"):
        model.fit(remote(X))
    assert model.components_ is before


def test_a_category_that_one_worker_lacks_must_be_named(client):
    X = bits_by_class(400, seed=1)[:, :3].astype(int)
    X[0, 0] = 7
    with pytest.raises(ValueError, match="Pass categories explicitly"):
        small(CategoricalRBM).fit(remote(X))
    model = small(CategoricalRBM, categories=[[0, 1, 7], [0, 1], [0, 1]])
    assert model.fit(remote(X)).components_.shape == (6, 7)


@pytest.mark.parametrize("name", skrbm.__all__)
def test_no_estimator_computes_a_dask_array_on_the_client(name):
    X, y = bits_by_class(8, seed=1), np.arange(8) % 2
    model = getattr(skrbm, name)(random_state=0)
    if isinstance(model, DensityRBM):
        call = model.set_params(n_iter=1).fit(X).impute
    else:
        call = partial(model.fit, y=y if is_classifier(model) else None)
    with pytest.raises(TypeError, match=r"whole Dask collection.*X\.compute"):
        call(remote(X))


def test_a_search_runs_on_joblibs_dask_back_end(client):
    X = bits_by_class(400, seed=1)
    search = GridSearchCV(small(), {"learning_rate": [0.01, 0.3]}, cv=2, n_jobs=2)
    with joblib.parallel_config("sequential"):
        expected = clone(search).fit(X).cv_results_["mean_test_score"]
    with distributed.get_task_stream(client) as stream, joblib.parallel_config("dask"):
        search.fit(X)
    assert any("fit_and_score" in task["key"] for task in stream.data)
    assert_allclose(search.cv_results_["mean_test_score"], expected, rtol=1e-5)


def test_a_killed_worker_changes_nothing(client, monkeypatch):
    X = remote(bits_by_class(2000, seed=1))
    model = small(batch_size=20, momentum=0.5)
    expected = clone(model).fit(X).components_
    victim, n_calls, submit = min(client.run(os.getpid).values()), [], client.submit

    def submit_then_kill(function, *args, **kwargs):
        future = submit(function, *args, **kwargs)
        if isinstance(getattr(function, "__self__", None), _Round):
            n_calls.append(1)
            if len(n_calls) == 4:
                os.kill(victim, signal.SIGKILL)
        return future

    monkeypatch.setattr(client, "submit", submit_then_kill)
    assert_array_equal(model.fit(X).components_, expected)
    client.wait_for_workers(2)
    assert victim not in client.run(os.getpid).values()


def test_weights_in_a_series_and_masked_blocks_are_read_as_on_one_machine(client):
    X, weights = bits_by_class(200, seed=1), np.arange(200) % 3
    gaps = np.random.default_rng(0).random(X.shape) < 0.1
    masked = np.ma.array(np.where(gaps, -999, X), mask=gaps)
    series = pd.Series(weights, index=np.arange(200)[::-1])
    held = da.from_array(masked, chunks=(50, -1), asarray=False)
    clean = np.where(gaps, np.nan, X)
    model = small().fit(held, None, series)
    expected = small().fit(remote(clean), None, weights)
    np.testing.assert_array_equal(model.components_, expected.components_)
    score = model.score(held, None, series)
    assert score == pytest.approx(model.score(clean, None, weights), rel=1e-5)
    with pytest.raises(ValueError, match="at least 0"):
        model.score(held, None, weights - 1)


def test_an_array_that_could_be_lazy_but_has_no_graph_is_read():
    class Labelled:
        def __dask_graph__(self):
            return None

        def __array__(self, dtype=None, copy=None):
            return np.eye(4)

    assert small().fit(Labelled()).n_features_in_ == 4


def test_set_output_says_that_it_brings_the_result_to_the_client(client):
    X = bits_by_class(200, 0)
    model = small().fit(X).set_output(transform="pandas")
    with pytest.warns(UserWarning, match="cannot be lazy.*default"):
        frame = model.transform(remote(X))
    assert_allclose(frame, model.transform(X), rtol=1e-5)


def test_spins_are_found_on_the_workers(client):
    X = bits_by_class(400, 0)
    of_bits, of_spins = (small().fit(remote(rows)) for rows in (X, 2 * X - 1))
    features = of_spins.transform(remote(2 * X - 1)).compute()
    assert_allclose(features, of_bits.transform(X), atol=1e-5)


def test_callbacks_stay_on_the_client(client):
    pytest.importorskip("sklearn.callback")
    log = import_module("tests.estimators.test_callbacks").Answers()  # It holds a lock.
    with config_context(enable_metadata_routing=True):
        model = small().set_callbacks(log).set_fit_request(sample_weight=True)
    log.on_fit_task_end = lambda estimator, context, *, fitted_estimator: (
        log.events.append(fitted_estimator)
    )
    model.fit(remote(X := bits_by_class(400, 0)))
    models = [x for x in log.events if isinstance(x, BernoulliRBM)]
    assert [own.transform(X).shape for own in models] == [(400, 6)] * 3
    for method in (model.transform, model.free_energy, model.score_samples):
        assert method(remote(X)).compute().shape == method(X).shape
    assert_allclose(model.score(remote(X)), model.score(X), rtol=1e-5)


def test_a_mask_holds_on_a_cluster(client):
    X = np.random.default_rng(0).random((400, 6)).round()
    mask = X[:4] > 0
    rbm = BernoulliRBM(4, connectivity=mask, n_iter=2).fit(remote(X))
    assert np.array_equal(rbm.components_ != 0, mask)
