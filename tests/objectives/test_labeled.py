import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import logsumexp

from skrbm._objectives.committee import Committee
from skrbm._objectives.discriminative import Discriminative
from skrbm._objectives.labeled import Hybrid, Labeled
from skrbm._random import Stream
from skrbm.algorithms import ExactGradient
from skrbm.units import Bernoulli, Gaussian, Softmax
from skrbm.units._gaussian import LONG_STEP
from tests.brute_force import layer_of, rbm_of

N_HIDDEN, N_CLASSES = 4, 3


def random_machine(inputs, hidden):
    rng, like = np.random.default_rng(0), np.empty(0)
    visible = layer_of([(inputs, 2), (Softmax(N_CLASSES), N_CLASSES)], like)
    for precision in visible.blocks[0].parameters_.values():
        precision *= np.exp(0.1)
    shapes = [(visible.size, N_HIDDEN), visible.size, N_HIDDEN]
    arrays = (0.7 * rng.normal(size=shape) for shape in shapes)
    return rbm_of(visible, layer_of([(hidden, N_HIDDEN)], like), *arrays)


def value(machine, batch):
    """The objective from the energy alone, by summing over every hidden state."""
    h = np.array(list(itertools.product([0.0, 1.0], repeat=N_HIDDEN)))
    if isinstance(machine.hidden.blocks[0], Softmax):
        h = h[(h.reshape(-1, 2, 2).sum(axis=2) == 1).all(axis=1)]
    field = h @ machine.coupling.weights.T + machine.visible.bias
    prior = h @ machine.hidden.bias
    log_z = logsumexp(prior + machine.visible.log_normalizer(field).sum(axis=1))

    def log_joint(x):
        v = np.hstack([np.tile(x, (N_CLASSES, 1)), np.eye(N_CLASSES)])
        own = machine.visible.energy(v).sum(axis=1)
        return logsumexp(v @ field.T + prior, axis=1) - own - log_z

    total = 0.0
    for row in batch:
        joint, y = log_joint(row[:2]), row[2:]
        total += logsumexp(joint) if np.isnan(y).any() else joint @ y
    return total / len(batch)


def finite_difference(function, array):
    result = np.empty_like(array)
    for index in np.ndindex(array.shape):
        kept, values = array[index], []
        for shift in (1e-5, -1e-5):
            array[index] = kept + shift
            values.append(function())
        array[index], result[index] = kept, (values[0] - values[1]) / 2e-5
    return result


def objective(machine, **fields):
    return Labeled(
        machine,
        ExactGradient(),
        n_gibbs_steps=1,
        centering=False,
        **fields,
    )


def rows(inputs):
    x = [[0, 1], [1, 1], [0, 0], [1, 0]]
    if isinstance(inputs, Gaussian):
        x = np.random.default_rng(1).normal(size=(4, 2))
    return np.hstack([x, np.eye(N_CLASSES)[[0, 2, 1, 2]]])


@pytest.mark.parametrize("inputs", [Bernoulli(), Gaussian()], ids=repr)
@pytest.mark.parametrize("hidden", [Bernoulli(), Softmax(2)], ids=repr)
def test_gradient_matches_finite_differences(inputs, hidden):
    machine, batch = random_machine(inputs, hidden), rows(inputs)
    gradients = objective(machine).gradients(batch, Stream(0))
    for name in ("weights", "visible_bias", "hidden_bias"):
        expected = finite_difference(
            lambda: value(machine, batch), machine.parameters()[name]
        )
        assert_allclose(gradients[name], expected, atol=1e-7)


def test_precision_gradient_is_the_slope_along_its_own_step():
    batch, decay = rows(Gaussian()), 0.2
    shift = np.zeros(2)

    def moved():
        machine = random_machine(Gaussian(), Bernoulli())
        steps = {name: np.zeros_like(x) for name, x in machine.parameters().items()}
        objective(machine).move(steps | {"visible_0_precision": shift / LONG_STEP})
        return value(machine, batch) - decay * np.sum(machine.coupling.weights**2) / 2

    machine = random_machine(Gaussian(), Bernoulli())
    found = objective(machine, weight_decay=decay).gradients(batch, Stream(0))
    expected = finite_difference(moved, shift)
    assert_allclose(found["visible_0_precision"], expected, atol=1e-7)


def test_a_row_without_a_label_adds_the_gradient_of_its_marginal():
    machine, batch = random_machine(Bernoulli(), Bernoulli()), rows(Bernoulli())
    batch[:2, 2:] = np.nan
    n_copies = 20_000
    learner = objective(machine, has_missing=True, has_unlabeled=True)
    found = learner.gradients(np.tile(batch, (n_copies, 1)), Stream(0))["weights"]
    expected = finite_difference(
        lambda: value(machine, batch), machine.coupling.weights
    )
    # Half of the rows add a draw from [0, 1], whose deviation is at most 1/2.
    stderr = np.sqrt(2 * n_copies) / 2 / (4 * n_copies)
    assert_allclose(found, expected, rtol=0, atol=4 * stderr + 1e-7)


def test_the_hybrid_gradient_of_shared_weights_is_that_of_both_terms():
    joint, predictor = (random_machine(Bernoulli(), Bernoulli()) for _ in range(2))
    batch, weights = rows(Bernoulli()), joint.coupling.weights
    own = Discriminative([predictor], Committee())
    both = Hybrid(
        joint, ExactGradient(), 1, False, predictor=own, generative_weight=0.3
    )
    whole = np.hstack(
        [batch, batch[:, :2], np.zeros((4, 3)), batch[:, 2:], np.ones((4, 1))]
    )
    unlabeled = np.where(np.arange(5) < 2, batch, np.nan)
    expected = finite_difference(
        lambda: 1.3 * value(joint, batch) - value(joint, unlabeled), weights[:2]
    )
    found = both.gradients(whole, Stream(0))
    for name in ("weights", "0/weights"):
        assert_allclose(found[name][:2], expected, atol=1e-7)
