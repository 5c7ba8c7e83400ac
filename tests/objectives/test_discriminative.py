"""The gradient of p(y | x), against finite differences of an enumerated sum."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, log_softmax, logsumexp

from skrbm._models.labeled import LabeledView
from skrbm._objectives import relevance
from skrbm._objectives.committee import Committee
from skrbm._objectives.discriminative import Discriminative
from skrbm._random import Stream
from skrbm._rows import Rows
from skrbm.units import Bernoulli, Gaussian, Softmax
from skrbm.units._bernoulli import draw_bits
from tests.brute_force import layer_of, rbm_of

N_CLASSES, N_OWN, N_ROWS = 3, 3, 7
GENERATOR = np.random.default_rng(0)
X, DIRECT = GENERATOR.normal(size=(2, N_ROWS, 3))
Y = np.eye(N_CLASSES)[np.arange(N_ROWS) % N_CLASSES]


def random_stack(sizes):
    """The top RBM has inputs of its own, before those that are passed up."""
    machines, like, generator = [], np.empty(0), np.random.default_rng(1)
    for i, (below, size) in enumerate(itertools.pairwise(sizes)):
        blocks = [(Bernoulli() if i else Gaussian(), below)]
        if i == len(sizes) - 2:
            blocks = [(Bernoulli(), N_OWN + below), (Softmax(N_CLASSES), N_CLASSES)]
        visible, hidden = layer_of(blocks, like), layer_of([(Bernoulli(), size)], like)
        shapes = (visible.size, size), visible.size, size
        arrays = (generator.normal(size=shape) for shape in shapes)
        machines.append(rbm_of(visible, hidden, *arrays))
    return machines


def enumerated(x, weights, hidden_bias, label_bias):
    """log p(y | x) of each row's label, in an RBM with these parameters."""
    H = np.array(list(itertools.product([0, 1], repeat=len(hidden_bias))))
    rows = (np.hstack([x, np.tile(y, (len(x), 1))]) for y in np.eye(N_CLASSES))
    scores = np.array([logsumexp((v @ weights + hidden_bias) @ H.T, 1) for v in rows])
    return np.vecdot(log_softmax(scores.T + label_bias + DIRECT, axis=1), Y)


def slope(function, parameter):
    """A random step in the `parameter`, and the `function`'s change along it."""
    step = 1e-6 * GENERATOR.normal(size=parameter.shape)
    parameter += step
    up = function()
    parameter -= 2 * step
    down = function()
    parameter += step
    return step, pytest.approx((up - down) / 2, rel=1e-5, abs=1e-14)


@pytest.mark.parametrize("dropout", [0, 0.3])
@pytest.mark.parametrize("sizes", [(0, 4), (3, 1, 2), (3, 4, 3, 3)])
def test_the_gradient_through_a_stack_is_that_of_finite_differences(sizes, dropout):
    *lower, top = machines = random_stack(sizes)
    top.hidden.means[:] = 0  # Then the gradient is not centred.
    V = X[::-1, : sizes[0]]

    def value():
        v, stream = V, Stream(0)
        for machine in lower:
            v = expit(v @ machine.coupling.weights + machine.hidden.bias)
            v = v * draw_bits(np.full_like(v, 1 - dropout), stream) / (1 - dropout)
        parameters = top.coupling.weights, top.hidden.bias, top.visible.bias[-3:]
        return enumerated(np.hstack([X, v]), *parameters).mean()

    objective = Discriminative(machines, Committee(), dropout=dropout)
    batch = np.hstack([V, X, DIRECT, Y, np.ones((N_ROWS, 1))])
    gradients = objective.gradients(batch, Stream(0))
    assert gradients.keys() == objective.parameters.keys() - {"trust"}
    for name, gradient in gradients.items():
        step, expected = slope(value, objective.parameters[name])
        assert np.sum(gradient * step) == expected, name


def member_scores(top, x, member):
    """Of one of two members, as an RBM that has each of its units twice."""
    weights, own = top.coupling.weights, np.tile(np.arange(2) + 2 * member, 2)
    means, to_label = top.hidden.means, weights[N_OWN:]
    bias = top.visible.bias[N_OWN:] + to_label @ means - to_label[:, own] @ means[own]
    return enumerated(x, weights[:, own], top.hidden.bias[own], bias)


def test_the_mean_of_the_members_scores_is_the_whole_machines():
    view = LabeledView(random_stack((0, 6))[0])
    field = view.inputs.hidden_field(X)
    parts = field, view.label_weights, view.hidden, DIRECT + view.label_bias
    scores = Committee(3).scores(*parts)
    assert np.ptp(scores, axis=1).min() > 0.01
    assert_allclose(scores.mean(axis=1), view.scores(field) + DIRECT)
    assert_allclose(Committee(3).scores_of(1, field[:, 2:4], *parts[1:]), scores[:, 1])


def test_members_learn_from_their_own_rows_and_scales_from_the_others(monkeypatch):
    monkeypatch.setattr(relevance, "DROPOUT", 0)
    (top,), owners = random_stack((0, 4)), np.array([1, 0, 1])
    scales = relevance.Relevance(owners, N_ROWS, N_ROWS, X)
    committee = Committee.of(2, Rows.of(X, np.ones(N_ROWS)), 0.4, scales)
    seen, logs = committee.sees(np.arange(N_ROWS), X), np.zeros(2)
    assert set(seen.sum(axis=0)) == {4}

    def total(shares):
        factors = np.exp(logs) / np.sqrt(np.mean(np.exp(2 * logs)))
        scores = [member_scores(top, X * factors[owners], m) for m in range(2)]
        return np.sum(shares.T * scores) / N_ROWS

    objective = Discriminative([top], committee)
    gradients = objective.gradients(np.hstack([X, DIRECT, Y, seen]), Stream(0))
    step, expected = slope(lambda: total(seen), top.coupling.weights[:N_OWN])
    assert np.sum(gradients["0/weights"][:N_OWN] * step) == expected
    step, expected = slope(lambda: total(1 - seen), logs)
    assert gradients["scales"][:2] @ step == expected


def test_folds_share_each_class_evenly_and_keep_copies_together():
    x, labels = np.arange(400.0)[:, None] // 2, np.arange(400) // 2 % 5 == 0
    committee = Committee.of(8, Rows.of(x, np.ones(400), labels), 0.1, None)
    held = [fold.indices for fold in committee.folds]
    assert len(np.unique(x[np.concat(held)])) == 160
    for member, fold in enumerate(committee.folds):
        assert (len(fold), labels[fold.indices].sum()) == (40, 4)
        assert not committee.sees(fold.indices, x)[:, member].any()
