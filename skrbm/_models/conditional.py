"""The conditional RBM: inputs x shift both biases, so each row has an RBM of its own.

E(y, h | x) = U(y) − y·(b + Ax) − h·(c + xB) − yᵀWh
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from skrbm._arrays import Array, affine
from skrbm._models.layer import Layer
from skrbm._models.restricted import RBM
from skrbm._random import Stream
from skrbm.units import Bernoulli


@dataclass(frozen=True)
class Given:
    """One RBM for each row of the biases `b` and `c`. Its layers' own are not used."""

    visible: Layer
    hidden: Layer
    weights: np.ndarray
    b: np.ndarray
    c: np.ndarray
    #: Distinct states of discrete targets, which chains need not find by themselves.
    known: np.ndarray | None = None

    def rows(self, which: Array) -> Self:
        return replace(self, b=self.b[which], c=self.c[which])

    def one(self, row: int) -> RBM:
        visible = self.visible.replace(bias=self.b[row])
        return RBM(visible, self.hidden.replace(bias=self.c[row]), self.weights)

    def transposed(self) -> Self:
        return type(self)(self.hidden, self.visible, self.weights.T, self.c, self.b)

    def hidden_field(self, y: Array) -> Array:
        return y @ self.weights + self.c

    def visible_field(self, h: Array) -> Array:
        return h @ self.weights.T + self.b

    def mean_hidden(self, y: Array) -> Array:
        return self.hidden.mean(self.hidden_field(y))

    def free_energy(self, y: Array) -> Array:
        own = self.visible.total_energy(y) - np.vecdot(y, self.b)
        return own - self.hidden.total_log_normalizer(self.hidden_field(y))

    def gibbs(
        self, y: Array, n_steps: int, stream: Stream, free: Array = True
    ) -> Array:
        for _ in range(n_steps):
            h = self.hidden.sample(self.hidden_field(y), stream)
            y = np.where(free, self.visible.sample(self.visible_field(h), stream), y)
        return y


@dataclass(frozen=True)
class ConditionalMachine:
    """On NumPy. The upper layer of `rbm` is the hidden bits, and then the inputs.

    So its weights are W and A side by side, and the targets' units treat both alike.
    """

    rbm: RBM
    input_weights: np.ndarray  # B, (n_inputs, n_hidden)

    def parameters(self) -> dict[str, Array]:
        return self.rbm.parameters() | {"input_weights": self.input_weights}

    def arrays(self) -> dict[str, Array]:
        return self.rbm.arrays() | {"input_weights": self.input_weights}

    def with_arrays(self, arrays: dict[str, Array]) -> Self:
        return type(self)(self.rbm.with_arrays(arrays), arrays["input_weights"])

    def given(self, x: np.ndarray) -> Given:
        n, (visible, upper) = self.input_weights.shape[1], self.rbm.layers
        hidden = Layer(
            "hidden", [Bernoulli()._bind(n, x)], upper.bias[:n], upper.means[:n]
        )
        weights = self.rbm.coupling.weights
        b = x @ weights[:, n:].T + visible.bias
        c = affine(x, self.input_weights, hidden.bias)
        return Given(visible, hidden, np.ascontiguousarray(weights[:, :n]), b, c)
