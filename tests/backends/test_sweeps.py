"""The kernel for Gibbs steps draws what the array code does."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from skrbm._backends import sweeps
from skrbm._inference.anchors import Anchors
from skrbm._inference.path import Path, anneal_from_anchors
from skrbm._models.restricted import RBM
from skrbm._random import Stream
from skrbm.units import Bernoulli, Gaussian, Softmax, TruncatedGaussian

LAYERS = {
    "bits": [(Bernoulli(), 37)],
    "reals": [(Gaussian(), 5)],
    "groups": [(Softmax([3, 40, 1, 7]), 51)],
    "labelled bits": [(Bernoulli(), 37), (Softmax(3), 3)],
    "all": [(Bernoulli(), 3), (Gaussian(), 4), (Softmax(9), 45), (Softmax(2), 2)],
}
CALLS = {
    "gibbs": lambda m, v, h, s: m.gibbs(v, 3, s),
    "clamped": lambda m, v, h, s: m.gibbs(v, 2, s, np.arange(v.shape[1]) < 3),
    "chains": lambda m, v, h, s: m.run_chains(h, 2, s),
    "annealing": lambda m, v, h, s: annealed(m, v, h, s),
}


@pytest.fixture(autouse=True)
def _for_any_size(monkeypatch):
    monkeypatch.setattr(sweeps.products, "MIN_WEIGHTS", 0)
    monkeypatch.setattr(sweeps, "MIN_BIT_WORK", 1)


def annealed(model, v, h, stream):
    n = min(len(v), 35)
    anchors = Anchors(
        np.arange(n) + 1.0, 0.9 * v[:n] + 0.02, 0.2 * h[:n] + 0.4, 0 * v[:n]
    )
    anchors.variances[:, model.visible.real()] = np.linspace(0.3, 2, n)[:, None]
    picks, path = np.arange(len(v)) % n, Path(model, anchors)
    return np.column_stack(
        anneal_from_anchors(v, picks, path, np.array([0.2, 0.8, 0.95, 1.0]), stream)
    )


def machine(visible, n_hidden):
    model = RBM.of(visible, [(Bernoulli(), n_hidden)], {}, np.empty(0, np.float32))
    generator = np.random.default_rng(0)
    for name, x in model.parameters().items():
        x += (0.1 if name == "weights" else 0.5) * generator.uniform(-1, 1, x.shape)
    return model


def states(model, n_rows):
    h = (np.random.default_rng(1).random((n_rows, model.hidden.size)) < 0.5).astype("f")
    return model.sample_visible(h, Stream(1)), h


@pytest.mark.parametrize("visible", LAYERS.values(), ids=list(LAYERS))
@pytest.mark.parametrize("call", CALLS.values(), ids=list(CALLS))
@pytest.mark.parametrize(("n_rows", "n_hidden"), [(3, 40), (70, 7), (300, 150)])
def test_steps_are_the_references(n_rows, n_hidden, call, visible, monkeypatch):
    model, streams = machine(visible, n_hidden), (Stream(2), Stream(2))
    v, h = states(model, n_rows)
    assert sweeps._suits(model, v, model.visible)
    monkeypatch.setattr(sweeps, "CALL_WORK", 1)
    result = call(model, v, h, streams[0])
    monkeypatch.setattr(sweeps, "_suits", lambda *_: False)
    expected = call(model, v, h, streams[1])
    assert streams[0].counter == streams[1].counter
    # Rounding can flip a draw, which sends that chain elsewhere.
    assert np.sum(np.abs(result - expected).max(axis=1) > 3e-4) <= n_rows // 100
    assert_array_equal(v, states(model, n_rows)[0])


def test_threads_do_not_change_a_single_bit(monkeypatch):
    model = machine(LAYERS["all"], 40)
    v = states(model, 400)[0]
    alone = model.gibbs(v, 3, Stream(0))
    monkeypatch.setattr(sweeps, "THREAD_WORK", 1)
    monkeypatch.setattr(sweeps, "thread_limit", lambda: 3)
    assert_array_equal(model.gibbs(v, 3, Stream(0)), alone)


def test_other_units_take_the_array_code():
    class Sharper(Softmax):
        def sample(self, field, stream):
            return super().sample(2 * field, stream)

    for units in (Sharper(2), TruncatedGaussian()):
        model = machine([(units, 4)], 5)
        assert not sweeps._suits(model, states(model, 2)[0], model.visible)
