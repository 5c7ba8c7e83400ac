"""The conditional RBM: inputs x shift both biases, so each row has an RBM of its own.

E(y, h | x) = U(y) − y·(b + Ax) − h·(c + xB) − yᵀWh
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from skrbm._arrays import Array
from skrbm._models.layer import Layer
from skrbm._models.restricted import RBM
from skrbm._random import Stream
from skrbm.units import Bernoulli

#: The steps of a climb towards the likeliest targets. None can lower the probability.
N_CLIMBING_STEPS = 5


class Given(RBM):
    """An RBM whose biases `b` and `c` have a row for each case, as do its states."""

    def __init__(
        self,
        visible: Layer,
        hidden: Layer,
        weights: np.ndarray,
        b: np.ndarray,
        c: np.ndarray,
        known: np.ndarray | None = None,
    ) -> None:
        super().__init__(visible.replace(bias=b), hidden.replace(bias=c), weights)
        self.b, self.c = b, c
        #: Distinct states of discrete targets, which chains then need not find.
        self.known = known

    def with_biases(self, b: np.ndarray, c: np.ndarray) -> "Given":
        return Given(self.visible, self.hidden, self.coupling.weights, b, c, self.known)

    def rows(self, which: Array) -> "Given":
        return self.with_biases(self.b[which], self.c[which])

    def one(self, row: int) -> RBM:
        own = self.rows(row)
        return RBM(own.visible, own.hidden, self.coupling.weights)

    def transposed(self) -> "Given":
        return Given(self.hidden, self.visible, self.coupling.weights.T, self.c, self.b)

    def free_energy(self, v: Array) -> Array:
        own = self.visible.total_energy(v) - np.vecdot(v, self.b)
        return own - self.hidden.total_log_normalizer(self.hidden_field(v))

    def likeliest(self, starts: Array) -> Array:
        """Each case's best targets, after climbs by expectation-maximisation.

        They go from the hidden states `starts`, (n_cases, n_starts, n_hidden).
        """
        n_rows, n_starts, n_hidden = starts.shape
        copies = self.rows(np.repeat(np.arange(n_rows), n_starts))
        h = starts.reshape(-1, n_hidden)
        for _ in range(N_CLIMBING_STEPS):
            # So strong a field gives the likeliest state.
            y = self.visible.sample(1e6 * copies.visible_field(h), Stream(0))
            h = copies.mean_hidden(y)
        best = copies.free_energy(y).reshape(n_rows, n_starts).argmin(axis=1)
        return y[np.arange(n_rows) * n_starts + best]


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

    def hidden(self) -> Layer:
        """The hidden bits alone."""
        n, upper = self.input_weights.shape[1], self.rbm.hidden
        bits = Bernoulli()._bind(n, upper.bias)
        return Layer("hidden", [bits], upper.bias[:n], upper.means[:n])

    def given(
        self, x: np.ndarray, direct: np.ndarray, known: np.ndarray | None = None
    ) -> Given:
        """For the inputs `x` of the hidden units, and those of the `direct` term."""
        hidden, visible = self.hidden(), self.rbm.visible
        n = hidden.size
        weights = self.rbm.coupling.weights
        b = direct @ weights[:, n:].T + visible.bias
        c = x @ self.input_weights + hidden.bias
        return Given(visible, hidden, np.ascontiguousarray(weights[:, :n]), b, c, known)
