"""The log-likelihood of a general Boltzmann machine.

    ∂ log p(v)/∂J = E[ssᵀ | v] − E[ssᵀ]

Bits are their own squares, so the diagonal of that matrix is the biases' gradient.
"""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from skrbm._likelihood.network import exact_products
from skrbm._network import Network
from skrbm._objectives.base import Objective
from skrbm._objectives.centering import OFFSET_RATE, center_gradient
from skrbm._random import Stream
from skrbm._sampling.single_site import clamped_run, free_run
from skrbm.units._bernoulli import draw_bits

#: A clamped chain starts afresh at each update, so it gets at least this many sweeps.
MIN_CLAMPED_SWEEPS = 5


@dataclass
class NetworkLikelihood(Objective):
    """Mean log p(v), for batches that have a column of NaN for each hidden unit.

    `state` holds ``offset``, a running mean of the units, and the free ``chains``.
    """

    network: Network
    state: dict[str, np.ndarray]
    n_sweeps: int
    centering: bool = True

    def __post_init__(self) -> None:
        self.parameters = self.network._asdict()
        self._squared_errors: list[float] = []

    @abstractmethod
    def phases(self, rows: np.ndarray, stream: Stream) -> tuple[np.ndarray, np.ndarray]:
        """E[ssᵀ] with the known bits of `rows` clamped, and with nothing clamped."""

    def gradients(self, batch: np.ndarray, stream: Stream) -> dict[str, np.ndarray]:
        rows = np.where(np.isnan(batch), batch, draw_bits(batch, stream))
        clamped, free = self.phases(rows, stream)
        weights = np.asarray(clamped - free, dtype=batch.dtype)
        self._squared_errors.append(float(np.vdot(weights, weights)) / weights.size)
        bias, offset = weights.diagonal().copy(), self.state["offset"]
        offset += OFFSET_RATE * (clamped.diagonal() - offset)
        if self.centering:
            center_gradient(weights, bias, bias, offset, offset)
        np.fill_diagonal(weights, 0)
        return {"weights": weights, "bias": bias}

    def move(self, steps: dict[str, np.ndarray]) -> None:
        weights, bias = self.network
        # Rounding could part the two copies of a weight.
        step = 0.5 * (steps["weights"] + steps["weights"].T)
        weights += step
        bias += steps["bias"]
        if self.centering:
            bias -= step @ self.state["offset"]

    def measures(self) -> dict[str, object]:
        errors, self._squared_errors = self._squared_errors, []
        return {"moment_error": float(np.sqrt(np.mean(errors)))}


class ExactPhases(NetworkLikelihood):
    """Both phases by enumeration."""

    def phases(self, rows: np.ndarray, stream: Stream) -> tuple[np.ndarray, np.ndarray]:
        network, nothing = self.network.astype(float), np.full(rows[:1].shape, np.nan)
        clamped = exact_products(network, rows.astype(float))
        return clamped, exact_products(network, nothing)


class SampledPhases(NetworkLikelihood):
    """Both phases by single-site Gibbs sampling; the free chains persist."""

    def phases(self, rows: np.ndarray, stream: Stream) -> tuple[np.ndarray, np.ndarray]:
        network, chains = self.network, self.state["chains"]
        n_clamped = max(self.n_sweeps, MIN_CLAMPED_SWEEPS)
        clamped = clamped_run(network, rows, self.state["offset"], n_clamped, stream)
        chains[...] = free_run(network, chains, self.n_sweeps, stream)
        return clamped.T @ clamped / len(clamped), chains.T @ chains / len(chains)
