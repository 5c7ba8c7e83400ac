"""Every unit type, on either side of a machine, against sums and quadrature."""

import itertools

import array_api_strict
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special

from skrbm import BernoulliRBM, GaussianRBM
from skrbm._arrays import to_numpy
from skrbm._inference.jumps import jump
from skrbm._objectives.likelihood import RBMLikelihood
from skrbm._random import Stream
from skrbm.units import Bernoulli, DoubleReLU, Gaussian, Softmax, TruncatedGaussian
from skrbm.units._gaussian import LONG_STEP
from tests.brute_force import layer_of, rbm_of

LIKE = np.empty(0)


def interval(low, high, n_nodes=48):
    nodes, weights = np.polynomial.legendre.leggauss(n_nodes)
    half = (high - low) / 2
    return (low + half * (nodes + 1))[:, None], np.log(half * weights)


def choices(states):
    return np.array(states, dtype=float), np.zeros(len(states))


class Shaped(DoubleReLU):
    def initial_parameters(self):
        return {"skew": 0.5, "threshold": -0.7}


def two_sided(x):
    return np.where(x > 0, np.exp(0.5), np.exp(-0.5)) * x**2 / 2 - 0.7 * np.abs(x)


HALVES = zip(interval(-15, 0, 32), interval(0, 9, 24), strict=True)
# A unit type, and for each variable its states, the log of their measure, and U.
BIT, FREE = choices([[0], [1]]), lambda x: 0 * x
UNITS = {
    "bernoulli": (Bernoulli(), [BIT, BIT], FREE),
    "softmax": (Softmax(3), [choices(np.eye(3)), choices(np.eye(2))], FREE),
    "ragged": (Softmax([1, 6, 2]), [choices(np.eye(k)) for k in (1, 6, 2)], FREE),
    "gaussian": (Gaussian(), [interval(-10, 10)] * 2, lambda x: x**2 / 2),
    "narrow": (Gaussian(0.5), [interval(-7, 7)] * 2, lambda x: x**2),
    "truncated": (TruncatedGaussian(), [interval(0, 11)] * 2, lambda x: x**2 / 2),
    "double": (Shaped(), [tuple(map(np.concat, HALVES))] * 2, two_sided),
}
SIDES = ["bernoulli", "softmax", "gaussian", "truncated"]
each_unit = pytest.mark.parametrize("name", UNITS)
each_pair = pytest.mark.parametrize(
    "pair",
    [*itertools.product(SIDES, SIDES), ("softmax", "double"), ("double", "bernoulli")],
    ids="-".join,
)


def support(name):
    """The layer, its states, and the log of their measure less their own energy."""
    units, variables, energy = UNITS[name]
    picks = np.indices([len(states) for states, _ in variables]).reshape(
        len(variables), -1
    )
    x = np.hstack([states[k] for (states, _), k in zip(variables, picks, strict=True)])
    log_measure = sum(m[k] for (_, m), k in zip(variables, picks, strict=True))
    return layer_of([(units, x.shape[1])], LIKE), x, log_measure - energy(x).sum(axis=1)


def fields(layer, n_rows=3):
    return np.random.default_rng(0).uniform(-2, 2, (n_rows, layer.size))


def assert_moments_match(draws, p, x):
    """All first and second moments are within 4.5 standard errors."""

    def moments(x):
        return np.hstack([x, (x[:, :, None] * x[:, None, :]).reshape(len(x), -1)])

    mean, square = p @ moments(x), p @ moments(x) ** 2
    stderr = np.sqrt(np.abs(square - mean**2) / len(draws))
    assert np.all(np.abs(moments(draws).mean(axis=0) - mean) <= 4.5 * stderr + 1e-9)


@each_unit
def test_the_normaliser_and_the_mean_are_the_integrals(name):
    layer, x, log_base = support(name)
    log_weights = fields(layer) @ x.T + log_base
    log_z, p = special.logsumexp(log_weights, 1), special.softmax(log_weights, 1)
    assert_allclose(layer.log_normalizer(fields(layer)).sum(axis=1), log_z, atol=1e-8)
    assert_allclose(layer.mean(fields(layer)), p @ x, atol=1e-8)
    assert_allclose(layer.energy(x), UNITS[name][2](x))


@each_unit
def test_draws_have_the_units_distribution(name):
    layer, x, log_base = support(name)
    field = fields(layer, 1)
    draws = layer.sample(np.repeat(field, 50_000, axis=0), Stream(0))
    assert_moments_match(draws, special.softmax(x @ field[0] + log_base), x)


@each_unit
def test_field_for_nearly_inverts_the_mean(name):
    layer = support(name)[0]
    mean = layer.mean(fields(layer))
    assert_allclose(layer.mean(layer.field_for(mean)), mean, rtol=0.03)


@each_unit
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_kernels_agree_with_the_array_code_at_any_field(name, dtype):
    layer = support(name)[0]
    field = (fields(layer, 40) * np.logspace(-3, 5, 40)[:, None]).astype(dtype)

    def everything(field):
        own = layer_of([(UNITS[name][0], layer.size)], field)
        return own.log_normalizer(field), own.mean(field), own.sample(field, Stream(1))

    tolerance = 2e-5 if dtype == "float32" else 1e-10
    reference = everything(array_api_strict.asarray(field))
    for got, want in zip(everything(field), reference, strict=True):
        assert got.dtype == dtype
        assert np.isfinite(got).all()
        assert_allclose(got, to_numpy(want), rtol=tolerance, atol=tolerance)


class Model:
    """A small machine, with its distribution from the energy's definition alone."""

    def __init__(self, pair):
        visible, self.v, self.log_v = support(pair[0])
        hidden, self.h, self.log_h = support(pair[1])
        rng = np.random.default_rng(1)
        shapes = [(visible.size, hidden.size), visible.size, hidden.size]
        arrays = [rng.uniform(-0.4, 0.4, shape) for shape in shapes]
        self.machine = rbm_of(visible, hidden, *arrays)
        self.log_marginal = self.log_v - self.free_energy(self.v)
        self.p = special.softmax(self.log_marginal)

    def free_energy(self, v):
        """Without U(v)."""
        m = self.machine
        log_weights = (v @ m.coupling.weights + m.hidden.bias) @ self.h.T + self.log_h
        return -special.logsumexp(log_weights, axis=1) - v @ m.visible.bias

    def draw(self, n_rows):
        return np.random.default_rng(2).choice(self.v, n_rows, p=self.p)

    def negative_phase(self, machine, *unused):
        return machine.phase(self.v)._replace(weight=self.p[:, None])


@each_pair
def test_the_gradient_is_that_of_the_likelihood_and_gibbs_steps_are_stationary(pair):
    model = Model(pair)
    machine, data = model.machine, model.draw(5)
    own = machine.visible.energy(data).sum(axis=1)
    assert_allclose(machine.free_energy(data), model.free_energy(data) + own, atol=1e-7)

    chains = machine.gibbs(model.draw(30_000), 2, Stream(0))
    assert_moments_match(chains, model.p, model.v)

    # Quadrature nodes carry the measure; the machine supplies the energy as it moves.
    log_measure = model.log_v + machine.visible.energy(model.v).sum(axis=1)

    def penalized_likelihood():
        log_z = special.logsumexp(log_measure - machine.free_energy(model.v))
        penalty = 0.1 * (machine.coupling.weights**2).sum() / 2
        return -machine.free_energy(data).mean() - log_z - penalty

    objective = RBMLikelihood(machine, model, 1, centering=False, weight_decay=0.1)
    gradients = objective.contrast(machine.phase(data), None)
    gradients["weights"] -= 0.1 * machine.coupling.weights  # The optimizer adds this.
    assert ("visible_0_precision" in gradients) == (pair[0] == "gaussian")
    for name, gradient in gradients.items():
        direction = np.random.default_rng(3).normal(size=gradient.shape)

        def move(size, name=name, direction=direction):
            if name == "visible_0_precision":
                steps = {key: np.zeros_like(x) for key, x in gradients.items()}
                objective.move(steps | {name: size * direction / LONG_STEP})
            else:
                objective.parameters[name] += size * direction
            return penalized_likelihood()

        slope = (move(1e-5) - move(-2e-5)) / 2e-5
        move(1e-5)
        assert slope == pytest.approx(np.sum(gradient * direction), abs=1e-6), name


@pytest.mark.parametrize("hidden", SIDES)
def test_jumps_are_stationary_whatever_rows_suggest_them(hidden):
    model, stream = Model(("narrow", hidden)), Stream(0)
    start = v = model.draw(30_000)
    for _ in range(5):
        layer = model.machine.hidden
        v = jump(model.machine, v, layer.mean(3 * fields(layer)), stream)
    assert np.mean(v != start) > 1 / 3  # Staying put would be stationary too.
    assert_moments_match(v, model.p, model.v)


def test_truncated_gaussian_is_accurate_far_into_both_tails():
    field = np.concat([-np.logspace(-3, 6, 40), np.logspace(-3, 1.5, 20)])[None, :]
    units = TruncatedGaussian()
    log_z = np.log(np.sqrt(np.pi / 2) * special.erfcx(-field / np.sqrt(2)))
    assert_allclose(units.log_normalizer(field), log_z, rtol=1e-12)
    far = field[field < -1e3]
    assert_allclose(units.mean(far), -1 / far + 2 / far**3, rtol=1e-9)
    # A draw is where the survival function equals the uniform number.
    field = np.repeat(field[:, field[0] > -1e3], 200, axis=0)
    x, u = units.sample(field, Stream(0)), Stream(0).uniform(field)
    survival = np.exp(special.log_ndtr(field - x) - special.log_ndtr(field))
    assert_allclose(survival, u, rtol=1e-4)


def test_softmax_decodes_a_missing_code_as_a_missing_group():
    layer = layer_of([(Softmax([2, 3]), 5)], LIKE)
    states = layer.decode(np.array([[1, np.nan], [0, 2]]))
    assert_array_equal(states, [[0, 1, np.nan, np.nan, np.nan], [1, 0, 0, 0, 1]])


@pytest.mark.parametrize("sizes", [[2, 2], [5, 0], [2.5, 2.5]])
def test_softmax_refuses_sizes_that_do_not_make_up_the_layer(sizes):
    with pytest.raises(ValueError, match="add up to 5"):
        Softmax(sizes).mean(np.zeros((1, 5)))


def test_a_double_relu_unit_learns_two_peaks_from_two_clusters():
    generator = np.random.default_rng(0)
    X = (generator.random((1000, 1)) < 0.5) ^ (generator.random((1000, 12)) < 0.2)
    linear, double = (
        BernoulliRBM(1, hidden=units, random_state=0).fit(X)
        for units in (Gaussian(), "double_relu")
    )
    assert double.hidden_.parameters_["threshold"] < -1
    assert double.score(X) > linear.score(X) + 0.02


def test_double_relu_units_are_refused_beside_real_columns():
    with pytest.raises(ValueError, match=r"DoubleReLU.*Z could be infinite"):
        GaussianRBM(2, hidden="double_relu").fit(np.eye(3))
