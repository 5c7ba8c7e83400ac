import threading
from contextlib import nullcontext

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skrbm._backends import fused
from skrbm._backends.fused import FusedLearner
from skrbm._backends.numba_kernels import _threads
from skrbm._backends.pacer import Pacer
from skrbm._objectives.learner import Learner
from skrbm._objectives.likelihood import RBMLikelihood
from skrbm._random import Stream
from skrbm.algorithms import ContrastiveDivergence, PersistentContrastiveDivergence
from skrbm.optimizers import SGD, Adam
from skrbm.units import Bernoulli, Gaussian
from tests.brute_force import layer_of, rbm_of

CD, PCD = ContrastiveDivergence, PersistentContrastiveDivergence


def make_learner(
    kind,
    data,
    n_hidden=21,
    algorithm=None,
    optimizer=None,
    hidden=None,
    momentum=0.0,
    decay=0.0,
    n_gibbs_steps=1,
    **options,
):
    rng, n_visible = np.random.default_rng(0), data.shape[1]
    shapes = (n_visible, n_hidden), n_visible, n_hidden
    machine = rbm_of(
        layer_of([(Bernoulli(), n_visible)], data),
        layer_of([(hidden or Bernoulli(), n_hidden)], data),
        *(rng.normal(0, 0.3, shape).astype(data.dtype) for shape in shapes),
    )
    algorithm = algorithm or PCD()
    state = algorithm.start(machine, data, Stream(1))
    machine.visible.means = data.mean(axis=0)
    machine.hidden.means = rng.random(n_hidden).astype(data.dtype)
    objective = RBMLikelihood(machine, algorithm, n_gibbs_steps, state=state, **options)
    return kind(objective, optimizer or SGD(), momentum, decay)


def assert_same_steps(n_visible=37, size=5, dtype=np.float64, n_steps=12, **options):
    """Train both learners on a run, one short batch and another run."""
    data = np.random.default_rng(1).beta(0.2, 0.6, (n_steps * size, n_visible))
    data, rates = data.astype(dtype), np.linspace(0.1, 0.02, n_steps)
    outcomes = []
    for kind in (Learner, FusedLearner):
        learner, stream = make_learner(kind, data[:size], **options), Stream(2**61, 3)
        learner.run(data, rates, stream)
        learner.run(data[:1], rates[:1], stream)
        learner.objective.parameters["weights"] *= (
            0.9  # As an average of workers might.
        )
        learner.run(data[::-1], rates, stream)
        objective = learner.objective
        outcomes.append(
            objective.model.arrays() | objective.state | {"draws": stream.counter}
        )
    tolerance = 1e-10 if dtype == np.float64 else 2e-5
    for name, expected in outcomes[0].items():
        assert_allclose(outcomes[1][name], expected, 0, tolerance, err_msg=name)


@pytest.mark.parametrize("algorithm", [CD(), PCD(), PCD(n_chains=8), PCD(n_chains=1)])
@pytest.mark.parametrize("n_gibbs_steps", [1, 3])
@pytest.mark.parametrize("centering", [True, False])
@pytest.mark.parametrize("decay", [0.0, 0.3])
def test_steps_are_the_plain_learners(algorithm, n_gibbs_steps, centering, decay):
    assert_same_steps(
        algorithm=algorithm,
        n_gibbs_steps=n_gibbs_steps,
        centering=centering,
        decay=decay,
    )


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("n_visible", "n_hidden", "size"),
    [
        (1, 1, 1),
        (16, 16, 2),
        (64, 128, 4),
        (150, 170, 7),
        (3, 300, 10),
        (70, 40, 49),
        (5, 1024, 2),
        (40, 256, 50),
        (256, 250, 11),
        (1024, 5, 2),
    ],
)
def test_steps_are_the_same_for_any_shape(n_visible, n_hidden, size, dtype):
    assert_same_steps(n_visible, size, dtype, 3, n_hidden=n_hidden, decay=0.01)


@pytest.mark.parametrize("centering", [True, False])
def test_steps_are_the_same_with_sparsity_and_decaying_biases(centering):
    assert_same_steps(
        optimizer=SGD(decay_biases=True),
        decay=0.2,
        sparsity_target=0.1,
        centering=centering,
    )


@pytest.mark.parametrize("decay", [9.0, 10.0, 15.0])
def test_steps_are_the_same_when_decay_wipes_the_weights_out(decay):
    assert_same_steps(decay=decay)


def test_steps_are_the_same_when_a_run_takes_several_calls(monkeypatch):
    monkeypatch.setattr(fused, "CALL_WORK", 80_000)
    assert_same_steps(decay=0.1)


@pytest.fixture
def in_two_parts(monkeypatch):
    monkeypatch.setattr(fused, "MIN_SPLIT_UNITS", 0)
    monkeypatch.setattr(fused, "MIN_SPLIT_WEIGHTS", 0)


@pytest.mark.usefixtures("in_two_parts")
@pytest.mark.parametrize("algorithm", [CD(), PCD(n_chains=8)])
@pytest.mark.parametrize("decay", [0.0, 0.3, 10.0])
def test_steps_are_the_same_in_two_parts(algorithm, decay):
    assert_same_steps(algorithm=algorithm, n_gibbs_steps=2, decay=decay)


@pytest.mark.usefixtures("in_two_parts")
@pytest.mark.parametrize("algorithm", [CD(), PCD()])
def test_a_second_thread_does_not_change_a_single_bit(algorithm, monkeypatch):
    data, outcomes = np.random.default_rng(0).random((30, 70), np.float32), []
    for plan in ([False] * 3, [True, False, True]):
        learner = make_learner(FusedLearner, data[:5], algorithm=algorithm, decay=0.1)
        stream = Stream(0)
        for shares in plan:
            monkeypatch.setattr(Pacer, "turn", lambda *_, s=shares: nullcontext(s))
            learner.run(data, np.full(6, 0.1), stream)
        outcomes.append(learner.objective.model.arrays() | learner.objective.state)
    for name, expected in outcomes[0].items():
        assert_array_equal(outcomes[1][name], expected)


@pytest.mark.usefixtures("in_two_parts")
def test_an_interruption_does_not_leave_the_second_thread_waiting(monkeypatch):
    def interrupt():
        raise KeyboardInterrupt

    together, data, n_threads = _threads.together, np.eye(40), threading.active_count()
    monkeypatch.setattr(Pacer, "turn", lambda *_: nullcontext(True))
    monkeypatch.setattr(
        _threads,
        "together",
        lambda tasks, board: together([interrupt, tasks[1]], board),
    )
    with pytest.raises(KeyboardInterrupt):
        make_learner(FusedLearner, data[:5]).run(data, np.full(8, 0.1), Stream(0))
    assert threading.active_count() <= n_threads


def test_a_second_threads_error_is_raised():
    with pytest.raises(ZeroDivisionError):
        _threads.together([int, lambda: 1 / 0], _threads.new_board())


@pytest.mark.parametrize(
    ("shared_seconds", "low", "high"), [(0.6, 0.9, 1), (5, 0, 0.03)]
)
def test_threads_are_used_only_while_they_pay(shared_seconds, low, high, monkeypatch):
    now, pacer, choices = [0.0], Pacer(), []
    monkeypatch.setattr(Pacer, "_credit", 0.0)
    monkeypatch.setattr("time.perf_counter", lambda: now[0])
    for _ in range(500):
        with pacer.turn(10, may_share=True) as shares:
            now[0] += shared_seconds if shares else 1
        choices.append(shares)
    assert low < np.mean(choices) < high


@pytest.mark.parametrize(
    "options",
    [
        {"optimizer": Adam()},
        {"momentum": 0.5},
        {"algorithm": PCD(jumps=True), "n_gibbs_steps": 2},
        {"hidden": Gaussian()},
        {"has_missing": True},
    ],
)
def test_other_kinds_of_step_are_left_to_the_plain_learner(options):
    batch = np.eye(10)
    assert FusedLearner.suits(make_learner(Learner, batch), batch)
    assert not FusedLearner.suits(make_learner(Learner, batch, **options), batch)


@pytest.mark.parametrize(
    ("size", "density", "expected"),
    [(100, 0.1, True), (10, 0.5, True), (100, 0.5, False), (1000, 0.1, False)],
)
def test_large_or_dense_batches_are_left_to_blas(size, density, expected):
    batch = np.full((size, 500), density)
    assert FusedLearner.suits(make_learner(Learner, batch, 500), batch) == expected
