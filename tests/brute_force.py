"""Small machines of every unit type, with their joint distribution written out."""

import itertools
from functools import cache
from typing import NamedTuple

import numpy as np
import pytest
from scipy.special import logsumexp

from skrbm import BernoulliRBM
from skrbm._inference.path import Path
from skrbm._models.layer import Layer
from skrbm._models.restricted import RBM
from skrbm.units import Bernoulli, Gaussian, Softmax, TruncatedGaussian

VARIANCE = 0.2


def layer_of(types, like, name="visible"):
    return Layer.of(name, types, {}, like)


def rbm_of(visible, hidden, weights, b, c):
    """The RBM with the units of these layers, and these parameters."""
    types = ([(block, block._size) for block in x.blocks] for x in (visible, hidden))
    arrays = visible.parameters() | {
        "weights": weights,
        "visible_bias": b,
        "hidden_bias": c,
    }
    return RBM.of(*types, arrays, weights)


class Grid(NamedTuple):
    """Units, their states, and the log of each state's exp(−U) times its volume."""

    blocks: list
    states: np.ndarray
    log_measure: np.ndarray


def _quadrature(units, low, high, variance):
    x, w = np.polynomial.legendre.leggauss(40)
    x, w = low + (x + 1) * (high - low) / 2, w * (high - low) / 2
    return Grid([(units, 1)], x[:, None], np.log(w) - x**2 / (2 * variance))


def _product(*grids):
    picks = np.array(list(itertools.product(*(range(len(g.states)) for g in grids)))).T
    return Grid(
        [block for grid in grids for block in grid.blocks],
        np.hstack([g.states[i] for g, i in zip(grids, picks, strict=True)]),
        sum(g.log_measure[i] for g, i in zip(grids, picks, strict=True)),
    )


_BIT = Grid([(Bernoulli(), 1)], np.array([[0.0], [1.0]]), np.zeros(2))
_GROUP = Grid([(Softmax(3), 3)], np.eye(3), np.zeros(3))
_REAL = _quadrature(Gaussian(VARIANCE), -5, 5, VARIANCE)
_POSITIVE = _quadrature(TruncatedGaussian(), 0, 14, 1.0)
GRIDS = {
    "bernoulli": _product(_BIT, _BIT, _BIT)._replace(blocks=[(Bernoulli(), 3)]),
    "softmax": _product(_GROUP, _GROUP)._replace(blocks=[(Softmax(3), 6)]),
    "gaussian": _REAL,
    "truncated": _POSITIVE,
    "mixed": _product(_BIT, _REAL, _GROUP),
}
DISCRETE = ("bernoulli", "softmax")
#: Every type as either layer, opposite a discrete and a continuous one.
PAIRS = [
    ("bernoulli", "bernoulli"),
    ("bernoulli", "softmax"),
    ("softmax", "bernoulli"),
    ("bernoulli", "gaussian"),
    ("softmax", "truncated"),
    ("gaussian", "bernoulli"),
    ("truncated", "softmax"),
    ("gaussian", "truncated"),
    ("truncated", "gaussian"),
    ("mixed", "bernoulli"),
]
every_pair = pytest.mark.parametrize("pair", PAIRS, ids="-".join)
enumerable_pairs = pytest.mark.parametrize(
    "pair", [pair for pair in PAIRS if set(pair) & set(DISCRETE)], ids="-".join
)


class Case(NamedTuple):
    machine: RBM
    v: np.ndarray
    h: np.ndarray
    joint: np.ndarray  # (len(v), len(h))
    log_z: float

    def draw(self, n_rows, seed=0):
        """Samples of both layers, which are exact up to the grid."""
        generator = np.random.default_rng(seed)
        cells = generator.choice(self.joint.size, n_rows, p=self.joint.ravel())
        return self.v[cells // len(self.h)], self.h[cells % len(self.h)]

    def path(self):
        """A path whose base is deliberately not the machine's means."""
        v, h = self.draw(5)
        means = {
            "visible_means": 0.2 + v.mean(axis=0) / 2,
            "hidden_means": 0.2 + h.mean(axis=0) / 2,
        }
        return Path(self.machine.with_arrays(means | {"data_states": h}))

    def assert_visible_distribution(self, rows, n_effective):
        """Every column, and every product of two, has its mean within 4.5 errors."""
        p, (exact, seen) = self.joint.sum(axis=1), map(_monomials, (self.v, rows))
        stderr = np.sqrt(p @ (exact - p @ exact) ** 2 / n_effective)
        np.testing.assert_array_less(
            np.abs(seen.mean(axis=0) - p @ exact), 4.5 * stderr + 1e-9
        )


def _monomials(x):
    return np.hstack([x, (x[:, :, None] * x[:, None, :]).reshape(len(x), -1)])


@cache
def case(pair):
    visible, hidden = (GRIDS[name] for name in pair)
    v, h, generator = visible.states, hidden.states, np.random.default_rng(3)
    scale = 1.2 if set(pair) & set(DISCRETE) else 0.6
    weights = scale * generator.normal(size=(v.shape[1], h.shape[1]))
    b, c = (0.5 * generator.normal(size=size) for size in weights.shape)
    log_joint = v @ weights @ h.T + (v @ b + visible.log_measure)[:, None]
    log_joint += h @ c + hidden.log_measure
    log_z = logsumexp(log_joint)
    layers = (layer_of(grid.blocks, weights) for grid in (visible, hidden))
    return Case(rbm_of(*layers, weights, b, c), v, h, np.exp(log_joint - log_z), log_z)


def bars_and_stripes(size=3):
    """Each choice of rows and each choice of columns: blank and full occur twice."""
    lines = itertools.product([0, 1], repeat=size)
    bars = np.array([np.tile(line, (size, 1)) for line in lines])
    return np.vstack([bars, bars.transpose(0, 2, 1)]).reshape(-1, size * size)


def narrow_rbm(n_visible=100, lead=10):
    """Fair coins, and the row of ones, which outweighs all others by `lead` nats."""
    bias = lead + n_visible * (np.log(2) - np.logaddexp(0, 8))
    weights = np.full((1, n_visible), 8.0)
    return BernoulliRBM.from_parameters(weights, np.zeros(n_visible), [bias])
