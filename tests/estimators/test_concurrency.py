"""Threads and processes share models safely, and Ctrl-C costs no fitted model."""

import multiprocessing
import pickle
import signal
import subprocess
import sys
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from skrbm._estimators import reading
from skrbm._random import Stream
from tests.small_models import (
    NAMES,
    answers,
    assert_same,
    fitted,
    having,
    rows_for,
    small,
    train_on,
)

every_estimator = pytest.mark.parametrize("name", NAMES)
N_THREADS = 4


def at_once(function, arguments):
    """`function` of each argument, in threads that start together and switch often."""
    barrier, interval = threading.Barrier(len(arguments)), sys.getswitchinterval()

    def run(argument):
        barrier.wait()
        return function(argument)

    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(len(arguments)) as pool:
            return list(pool.map(run, arguments))
    finally:
        sys.setswitchinterval(interval)


def fit_and_answer(name, seed=0):
    model, X, _ = fitted(name, random_state=seed)
    return answers(model, X)


@every_estimator
def test_threads_can_share_a_fitted_model(name):
    tables = [rows_for(name, 20 + seed, seed)[0] for seed in range(N_THREADS)]
    shared, alone = fitted(name)[0], fitted(name)[0]
    results = at_once(lambda X: answers(shared, X), tables)
    for X, result in zip(tables, results, strict=True):
        assert_same(result, answers(alone, X))


@every_estimator
def test_an_answer_is_the_old_models_if_a_fit_ends_while_it_is_computed(
    name, monkeypatch
):
    (model, X, y), expected = fitted(name), answers(*fitted(name)[:2])
    old, read, actual = vars(model), reading.validate_data, {}
    new = vars(train_on(fitted(name, random_state=1)[0], X[:20], y[:20]))

    def replace_midway(*args, **kwargs):
        model.__dict__ = new
        return read(*args, **kwargs)

    monkeypatch.setattr(reading, "validate_data", replace_midway)
    for method in expected.keys() - {"sample"}:
        model.__dict__ = old
        draws = "gibbs" in method or method == "sample_conditional"
        options = {"n_steps": 2, "random_state": 0} if draws else {}
        actual[method] = np.atleast_1d(getattr(model, method)(X, **options))
    assert_same(actual, {method: expected[method] for method in actual})


@pytest.mark.parametrize("name", having("gibbs"))
def test_threads_that_draw_without_a_seed_get_different_rows(name):
    model, X, _ = fitted(name)
    draws = at_once(model.gibbs, [X] * N_THREADS)
    assert len({str(rows.tolist()) for rows in draws}) == N_THREADS


@every_estimator
def test_threads_can_fit_separate_models(name):
    results = at_once(lambda seed: fit_and_answer(name, seed), range(N_THREADS))
    for seed, result in enumerate(results):
        assert_same(result, fit_and_answer(name, seed))


def start_cold():
    """What a new process does: its threads race to import and load the kernels."""
    assert "skrbm._backends.numba_kernels" not in sys.modules
    for name, result in zip(NAMES, at_once(fit_and_answer, NAMES), strict=True):
        assert_same(result, fit_and_answer(name))


def test_threads_can_be_the_first_to_use_the_kernels():
    code = "from tests.estimators.test_concurrency import start_cold; start_cold()"
    root = Path(__file__).parents[2]
    subprocess.run([sys.executable, "-c", code], check=True, cwd=root, timeout=600)


@pytest.mark.parametrize(
    "method", sorted({"fork", "spawn"} & set(multiprocessing.get_all_start_methods()))
)
@pytest.mark.filterwarnings("ignore:.*fork.* may lead to deadlocks")
def test_a_child_process_fits_and_answers_as_its_parent(method):
    # The parent has run the kernels first, which is what breaks OpenMP in a fork.
    expected = {name: fit_and_answer(name) for name in NAMES}
    with ProcessPoolExecutor(1, multiprocessing.get_context(method)) as pool:
        for name in NAMES:
            model, X, _ = fitted(name)
            for call in [(fit_and_answer, name), (answers, model, X)]:
                assert_same(pool.submit(*call).result(timeout=600), expected[name])


@pytest.fixture
def ctrl_c(monkeypatch):
    """Counts the random arrays drawn, and sends Ctrl-C at the one numbered `at`."""

    class Keyboard:
        n_draws, at = 0, None

    def next_key(stream, original=Stream.next_key):
        Keyboard.n_draws += 1
        if Keyboard.n_draws == Keyboard.at:
            signal.raise_signal(signal.SIGINT)
        return original(stream)

    monkeypatch.setattr(Stream, "next_key", next_key)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield Keyboard
    signal.signal(signal.SIGINT, previous)


@every_estimator
@pytest.mark.parametrize("resume", [False, True], ids=["afresh", "resumed"])
def test_an_interrupted_fit_leaves_the_earlier_model(name, resume, ctrl_c):
    model, X, _ = fitted(name)
    other = rows_for(name, 70, seed=1)
    if "warm_start" in model.get_params():
        model.set_params(warm_start=resume)
    fit = train_on if resume else type(model).fit
    before, expected = pickle.dumps(model), answers(model, X)

    ctrl_c.n_draws = 0
    fit(pickle.loads(before), *other)
    total = ctrl_c.n_draws
    for at in (1, total // 2 + 1, total):
        ctrl_c.n_draws, ctrl_c.at = 0, at
        with pytest.raises(KeyboardInterrupt):
            fit(model, *other)
        assert pickle.dumps(model) == before
    assert_same(answers(model, X), expected)


@every_estimator
def test_an_interrupted_first_fit_leaves_nothing_fitted(name, ctrl_c):
    model, ctrl_c.at = small(name), 3
    with pytest.raises(KeyboardInterrupt):
        model.fit(*rows_for(name))
    assert vars(model).keys() == vars(small(name)).keys()
