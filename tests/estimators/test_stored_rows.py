"""A stored model holds no state that leads back to one training row."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.datasets import load_digits

from skrbm import BernoulliRBM, BoltzmannMachine, ConditionalRBM, MultinomialRBM
from skrbm._inference.blending import MIN_SHARING_ROWS
from skrbm._rows import Rows
from skrbm.algorithms import ParallelTempering

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def coins(n_rows, width, seed=0):
    return 1.0 * (np.random.default_rng(seed).random((n_rows, width)) < 0.5)


def stored_matrices(model):
    """Every matrix of numbers that a pickle of the model holds, at any depth."""
    left = [pickle.loads(pickle.dumps(model))]
    while left:
        if isinstance(x := left.pop(), np.ndarray):
            yield from [x] if x.ndim == 2 and x.dtype.kind in "bf" else []
        elif isinstance(x, dict | list | tuple):
            left.extend(x.values() if isinstance(x, dict) else x)
        elif hasattr(x, "get_params"):
            left.append(x.__getstate__())


def copied_share(model, rows):
    """The share of the `rows` that some stored matrix has at the start of a row."""
    width = rows.shape[1]
    stored = [x[:, :width] for x in stored_matrices(model) if x.shape[1] >= width]
    return np.mean(cdist(rows, np.concat(stored)).min(axis=1) == 0)


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
@pytest.mark.parametrize(
    "settings", [{"n_iter": 0}, {"n_iter": 2}, {"n_iter": 2, "n_components": 3}]
)
def test_a_boltzmann_machine_stores_none_of_its_rows(method, settings):
    model = BoltzmannMachine(random_state=0, **{"n_components": 0} | settings)
    assert copied_share(getattr(model, method)(X := coins(100, 40)), X) == 0


def test_the_exact_gradient_leaves_no_chains_at_rows():
    model = BoltzmannMachine(0, algorithm="exact", n_iter=1, random_state=0)
    # By chance, one of its 576 states is a given row of 16 bits once in a hundred.
    assert copied_share(model.fit(X := coins(60, 16)), X) < 0.1


@pytest.mark.parametrize(("optimizer", "batch_size"), [("adam", 32), ("sgd", 1)])
def test_the_optimizer_forgets_a_row_that_was_the_last_batch(optimizer, batch_size):
    rbm = BernoulliRBM(8, optimizer=optimizer, batch_size=batch_size, momentum=0.2)
    rbm.set_params(n_iter=2, random_state=0).fit(X := coins(65, 300))
    for x in rbm._state.optimizer["visible_bias"].values():
        assert np.mean((x > 0) == X, axis=1).max() < 0.7


def test_a_conditional_model_keeps_only_targets_that_several_rows_share():
    targets, counts = coins(40, 30), np.ones(40, dtype=int)
    counts[:3] = 3 * MIN_SHARING_ROWS, MIN_SHARING_ROWS, MIN_SHARING_ROWS - 1
    Y = np.repeat(targets, counts, axis=0)
    model = ConditionalRBM(4, n_iter=1, random_state=0).fit(coins(len(Y), 3), Y)
    assert_array_equal(model._known, targets[:2])


def test_a_heavy_weight_does_not_make_a_row_a_shared_one():
    weights, Y = np.r_[50.5, np.ones(39)], coins(40, 30)
    model = ConditionalRBM(4, n_iter=1, random_state=0).fit(coins(40, 3), Y, weights)
    assert not len(model._known)


def test_a_subset_repeats_a_row_only_as_often_as_the_data_does():
    rows = Rows.of(np.array([[0.0], [0], [0], [1], [2]]), np.array([1, 1, 1, 9.5, 1]))
    indices = rows.subset(100, np.random.default_rng(0))
    assert sorted(indices.tolist()) == [0, 0, 0, 3, 4]


def copier(width):
    """An RBM whose hidden layer copies the row, and whose chains therefore stay put."""
    biases = np.full(width, -15.0)
    rbm = BernoulliRBM.from_parameters(30 * np.eye(width), biases, biases)
    return rbm.set_params(learning_rate=1e-6, warm_start=True, random_state=0)


@pytest.mark.parametrize("algorithm", ["cd", "pcd", ParallelTempering(2)], ids=str)
@pytest.mark.parametrize("chunk", [1, 100])
def test_no_row_is_stored_even_where_chains_do_not_move(algorithm, chunk):
    rbm, X = copier(80).set_params(algorithm=algorithm), coins(chunk, 80)
    assert copied_share(rbm.partial_fit(X), X) == 0


def test_an_outlier_leaves_no_trace_in_the_states():
    X = np.c_[coins(200, 20), np.zeros((200, 40))]
    X[0, 20:] = 1
    rbm = copier(60)
    del rbm._arrays["data_states"]  # Those that it was born with have any bits.
    assert not rbm.partial_fit(X)._arrays["data_states"][:, 20:].any()


def test_the_states_keep_the_shares_of_far_apart_modes():
    shares, patterns = np.array([0.6, 0.3, 0.09, 0.01]), coins(4, 60)
    X = np.repeat(patterns, (1000 * shares).astype(int), axis=0)
    X = np.abs(X - (np.random.default_rng(1).random(X.shape) < 0.05))
    states = copier(60).set_params(n_iter=1).fit(X)._arrays["data_states"]
    distances = cdist(states, patterns, "hamming")
    assert distances.min(axis=1).max() < 0.25
    found = np.bincount(distances.argmin(axis=1), minlength=4) / len(states)
    assert found.all()
    assert_allclose(found, shares, atol=3 * np.sqrt(0.25 / len(states)))


@pytest.mark.parametrize("algorithm", ["auto", "cd"])
def test_reconstructions_are_hardly_nearer_to_training_rows_than_to_others(algorithm):
    digits = np.random.default_rng(0).permutation(1.0 * (load_digits().data > 8))
    halves = digits[:800], digits[800:1600]
    rbm = BernoulliRBM(128, algorithm=algorithm, random_state=0).fit(halves[0])
    rows = rbm.inverse_transform(rbm._arrays["data_states"])
    own, others = (cdist(rows, X).min(axis=1) for X in halves)
    # The model's own samples give about 0.6, and the rows' hidden states over 0.8.
    assert np.mean(own < others) < 0.7


def test_drawn_documents_keep_the_lengths_of_the_data():
    generator = np.random.default_rng(0)
    lengths = np.ceil(generator.lognormal(3, 1, 600)).astype(int)
    themes = generator.dirichlet(np.full(40, 0.2), 6)[np.arange(600) % 6]
    X = sparse.csr_array(generator.multinomial(lengths, themes))
    drawn = MultinomialRBM(16, n_iter=10, random_state=0).fit(X).sample(2000)
    levels = [0.1, 0.5, 0.9]
    wanted = np.quantile(lengths, levels)
    assert_allclose(np.quantile(drawn.sum(axis=1), levels), wanted, rtol=0.2)
