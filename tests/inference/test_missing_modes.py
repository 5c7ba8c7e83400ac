"""Answers for rows with missing cells weigh far-apart modes as the model does.

The machines are small enough to sum over, and the approximate path is forced.
"""

from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, logsumexp, softmax
from sklearn.exceptions import ConvergenceWarning

from skrbm import BernoulliRBM, MixedRBM
from skrbm._arrays import to_numpy
from skrbm._inference import labels, posterior
from skrbm._inference.posterior.modes import ENERGY_ERROR, MEAN_ERROR
from skrbm._models.general import GeneralMachine
from skrbm._models.restricted import RBM
from skrbm._random import Stream
from skrbm.units import Bernoulli, Gaussian, Softmax, Units

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")

SHARES = np.array([0.45, 0.3, 0.15, 0.07, 0.03])
N_MODES, N_WEAK, WIDTH = len(SHARES), 7, 36


class Spins(Units):
    """A user's own units, which are −1 or 1."""

    n_states = 2

    def log_normalizer(self, field):
        return np.logaddexp(field, -field)

    def mean(self, field):
        return np.tanh(field)

    def sample(self, field, stream):
        return np.sign(1 + np.tanh(field) - 2 * stream.uniform(field))

    def field_for(self, mean):
        return np.arctanh(np.clip(mean, -0.999, 0.999))

    def decode(self, codes):
        return 2 * codes - 1


#: Visible units, and the size of the fields that tell the modes apart.
VISIBLE = {
    "bits": ([(Bernoulli(), WIDTH)], 3.0),
    "categories": ([(Softmax(3), WIDTH)], 3.0),
    "reals": ([(Gaussian(0.5), WIDTH)], 1.5),
    "spins": ([(Spins(), WIDTH)], 1.5),
    "labeled": ([(Bernoulli(), 18), (Gaussian(0.5), 15), (Softmax(3), 3)], 2.0),
}
every_kind = pytest.mark.parametrize("kind", [*VISIBLE, "general"])


def restricted(kind):
    """A softmax picks the mode, and weak bits give each a shape of its own."""
    (visible, scale), rng = VISIBLE[kind], np.random.default_rng(0)
    patterns = scale * rng.choice([-1.0, 1.0], (WIDTH, N_MODES))
    patterns[:6] *= 0.15  # These cells only hint at the mode.
    weights = np.hstack([patterns, 0.12 * scale * rng.normal(size=(WIDTH, N_WEAK))])
    hidden = [(Softmax(N_MODES), N_MODES), (Bernoulli(), N_WEAK)]
    model = RBM.of(visible, hidden, {"weights": weights}, weights)
    h = posterior.sums.HiddenTable(model).states
    for own in range(N_MODES, N_MODES + N_WEAK):  # Half on, and so not saturated.
        on, off = (model.transposed().free_energy(h[h[:, own] == x]) for x in (1, 0))
        model.hidden.bias[own] += np.mean(on - off)
    log_p = -model.transposed().free_energy(h)
    masses = [logsumexp(log_p[h[:, k] == 1]) for k in range(N_MODES)]
    model.hidden.bias[:N_MODES] = np.log(SHARES) - masses
    # The kept states are not in the model's shares.
    kept = h[rng.choice(len(h), 64, p=softmax(h[:, :N_MODES] @ -np.log(SHARES)))]
    model.data_states = kept
    return model, model.sample_visible(kept[:8], Stream(0))


def general():
    """Two patterns and their opposites, in a machine that keeps no states."""
    rng = np.random.default_rng(0)
    patterns = np.array([[1, 1] * 9, [1, -1] * 9], dtype=float)
    weights = 0.9 * patterns.T @ patterns
    weights = np.triu(weights + 0.1 * rng.normal(size=(18, 18)), 1)
    weights[:2] *= 0.05  # These cells only hint at the mode.
    weights += weights.T
    bias = 0.25 * rng.normal(size=18) - weights.sum(axis=1) / 2
    model = GeneralMachine.of({"weights": weights, "visible_bias": bias}, weights)
    return model, 1.0 * (rng.random((8, 18)) < 0.5)


@cache
def case(kind):
    """A model, rows that leave their mode open, and the exact answers for them."""
    model, v = general() if kind == "general" else restricted(kind)
    v[:, 2 if kind == "general" else 6 :] = v[0] = np.nan
    return model, v, posterior.free_energy(model, v), posterior.means(model, v)


@pytest.fixture
def force(monkeypatch):
    def forbid_exact_sums():
        monkeypatch.setattr(posterior, "MAX_WORK", 1)
        monkeypatch.setattr(posterior, "MAX_UNKNOWN", 0)

    return forbid_exact_sums


def rms(errors):
    return np.sqrt(np.mean(np.square(errors), axis=-1))


@every_kind
def test_the_modes_are_too_far_apart_for_a_chain(kind):
    model, v, _, (means, _) = case(kind)
    start = posterior.sample(model, v[:1], 1, Stream(0))
    ends = model.gibbs(np.repeat(start, 200, axis=0), 50, Stream(0))
    assert rms(ends.mean(axis=0) - means[0]) > 10 * MEAN_ERROR


@every_kind
def test_means_and_free_energies_are_within_their_errors(kind, force):
    model, v, energies, means = case(kind)
    force()
    assert_allclose(posterior.free_energy(model, v), energies, atol=3 * ENERGY_ERROR)
    assert np.all(posterior.free_energy_bound(model, v) >= energies)
    for got, want in zip(posterior.means(model, v), means, strict=True):
        assert np.all(rms(got - want) < 3 * MEAN_ERROR)


@every_kind
@pytest.mark.parametrize("is_exact", [True, False])
def test_draws_fall_in_each_mode_by_its_share(kind, is_exact, force):
    (model, v, _, (means, _)), n = case(kind), 2000
    if not is_exact:
        force()
    rows = np.repeat(v[:3], n, axis=0)
    draws = posterior.sample(model, rows, 5, Stream(0))
    assert_array_equal(draws[~np.isnan(rows)], rows[~np.isnan(rows)])
    draws = draws.reshape(3, n, -1)
    stderr = np.hypot(draws.std(axis=1) / np.sqrt(n), 0 if is_exact else 0.01)
    assert np.all(np.abs(draws.mean(axis=1) - means[:3]) <= 4 * stderr + 1e-9)


@every_kind
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_row_has_the_same_answer_alone_and_on_every_call(kind, dtype, force):
    model, v, *_ = case(kind)
    model, v = model.astype(dtype), v.astype(dtype)
    force()

    def answers(rows):
        both = posterior.means(model, rows)
        return np.column_stack([posterior.free_energy(model, rows), *both])

    together = answers(v[[3, 0, 1, 3, 2]])
    assert together.dtype == dtype
    for place, row in enumerate([3, 0, 1, 3]):
        assert_allclose(answers(v[[row]])[0], together[place], atol=1e-9)


def test_torch_weighs_the_modes_too(force):
    torch = pytest.importorskip("torch")
    model, v, energies, (means, _) = case("labeled")
    v = torch.asarray(v)
    model = model.with_arrays({}, v)
    force()
    got = to_numpy(posterior.free_energy(model, v))
    assert_allclose(got, energies, atol=3 * ENERGY_ERROR)
    assert np.all(rms(to_numpy(posterior.means(model, v)[0]) - means) < 3 * MEAN_ERROR)
    assert not posterior.sample(model, v, 2, Stream(0)).isnan().any()


def test_a_classifier_weighs_the_modes_of_its_missing_inputs(force):
    model, v, _, (means, hidden) = case("labeled")
    force()
    assert_allclose(
        softmax(labels.scores(model, v[:, :-3]), 1), means[:, -3:], atol=0.08
    )
    assert np.all(rms(labels.mean_hidden(model, v[:, :-3]) - hidden) < 3 * MEAN_ERROR)
    n = 1000
    votes = labels.votes(model, np.repeat(v[:1, :-3], n, axis=0), 1, Stream(0))
    assert_allclose(votes.mean(axis=0), means[0, -3:], atol=0.08)


def test_samples_of_a_class_weigh_its_modes():
    model, n = case("labeled")[0], 1000
    for k, label in enumerate(np.eye(3)):
        row = np.concat([np.full(WIDTH - 3, np.nan), label])[None, :]
        drawn, _ = labels.sample_classes(model, np.full(n, k), 200, Stream(0))
        error = drawn.mean(axis=0) - posterior.means(model, row)[0][0, :-3]
        # Resampling leaves about a fifth of the chains independent.
        assert np.all(np.abs(error) < 4 * drawn.std(axis=0) / np.sqrt(n / 5) + 0.01)


@every_kind
def test_training_draws_missing_cells_in_the_shares_of_its_chains(kind):
    (model, v, _, (means, _)), n, stream = case(kind), 1000, Stream(0)
    free = posterior.sample(model, np.full((n, v.shape[1]), np.nan), 1, stream)
    chains = model.to_chains(model.phase(free), stream)
    for row, want in zip(v[:3], means, strict=False):
        draws = model.complete(np.tile(row, (n, 1)), 4, stream, chains)
        stderr = draws.std(axis=0) * np.sqrt(3 / n)  # The chains are a sample too.
        assert np.all(np.abs(draws.mean(axis=0) - want) <= 4 * stderr + 1e-9)


def test_a_machine_given_by_its_parameters_imputes_the_shares_of_its_modes():
    """Twenty-four bits that agree, behind too many hidden units to sum over."""
    weights = np.vstack([np.full((1, 24), 8.0), np.zeros((39, 24))])
    rbm = BernoulliRBM.from_parameters(weights, np.full(24, -4.0), [-97] + [0] * 39)
    X, share = np.full((2000, 24), np.nan), expit(-1)
    assert_allclose(rbm.transform(X[:1])[0, 0], share, atol=0.01)
    draws = rbm.sample_conditional(X, n_steps=2, random_state=0)
    assert_allclose(np.mean(draws.mean(axis=1) > 0.5), share, atol=0.04)


def test_modes_that_cannot_be_weighed_are_reported():
    weights = np.random.default_rng(0).normal(size=(300, 300))
    biases = -weights.sum(axis=0) / 2, -weights.sum(axis=1) / 2
    X = np.c_[np.eye(4), np.full((4, 296), np.nan)]
    with pytest.warns(ConvergenceWarning, match="Raise weight_decay"):
        BernoulliRBM.from_parameters(weights, *biases).free_energy(X)


def test_rows_that_lack_their_telling_cells_do_not_shift_the_learnt_shares():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 3)) - 9 * (np.arange(600) % 4 == 0)[:, None]
    X = np.column_stack([X, rng.normal(size=600)])
    X[300:, :3] = np.nan
    rbm = MixedRBM(32, n_iter=60, random_state=0).fit(X)
    draws = rbm.sample_conditional(X[300:], random_state=0)
    assert_allclose(np.mean(draws[:, 0] < -4.5), 0.25, atol=0.1)
