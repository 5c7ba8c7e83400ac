"""A posterior as a mixture of its modes, each with the mass that the energy gives it.

Mean field bounds each mode's mass from below. Where that leaves an answer in doubt,
the row's modes are weighed by chains of its own.
"""

import zlib
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from skrbm._arrays import Array, as_like, take, to_numpy, unique_rows
from skrbm._inference.posterior.base import Posterior
from skrbm._inference.posterior.mean_field import ByLayers, ByUnits, MeanField
from skrbm._inference.posterior.search import find_modes
from skrbm._inference.posterior.weighing import Weighing, weighings
from skrbm._models.restricted import RBM
from skrbm._random import Stream

#: Bounds this many nats under the best are too light to be worth weighing.
NEGLIGIBLE = 6.0
#: The standard errors to aim for: of a free energy, of a unit's mean, and of the mean
#: that one draw is from.
ENERGY_ERROR, MEAN_ERROR, DRAW_ERROR = 0.15, 0.02, 0.1


class OverModes(Posterior[Any]):
    """The modes of each distinct row, end to end."""

    def __init__(self, model: Any, v: Array) -> None:
        super().__init__(model, v)
        firsts, self.inverse = unique_rows(v)
        self.cells = to_numpy(v)[firsts]
        # Rounding depends on the batch, and could flip a chain's bits. So the search is
        # in float64, and the chains start from its results rounded to float32.
        precise = model.astype("float64")
        family = ByLayers if isinstance(model, RBM) else ByUnits
        rows = as_like(self.cells, precise.visible.bias)
        self.modes, self.owners = find_modes(family, precise, rows)
        self.firsts = np.searchsorted(self.owners, np.arange(len(firsts)))
        self.bounds = -to_numpy(self.modes.free_energy())
        best = np.maximum.reduceat(self.bounds, self.firsts)
        self.rivals = np.flatnonzero(self.bounds > best[self.owners] - NEGLIGIBLE)
        self.n_rivals = np.bincount(self.owners[self.rivals])

    def bound(self) -> Array:
        return self._by_row(-np.maximum.reduceat(self.bounds, self.firsts))

    def free_energy(self) -> Array:
        masses = self.bounds.copy()
        for row in range(len(self.firsts)):
            own, run = self._weigh(row, Weighing.mass_error, ENERGY_ERROR)
            masses[own] = run.log_masses
        return self._by_row(-np.logaddexp.reduceat(masses, self.firsts))

    def means(self) -> tuple[Array, Array]:
        masses = self.bounds.copy()
        centres = np.hstack([*map(to_numpy, self.modes.means())])
        for row in np.flatnonzero(self.n_rivals > 1).tolist():
            own, run = self._weigh(row, Weighing.mean_error, MEAN_ERROR)
            masses[own] = run.log_masses
            centres[own] = run.means(centres[own])
        centres *= self._shares(masses)[:, None]
        means = self._by_row(np.add.reduceat(centres, self.firsts))
        return means[:, : self.v.shape[1]], means[:, self.v.shape[1] :]

    def sample(self, n_steps: int, stream: Stream) -> Array:
        masses = self.bounds.copy()
        # The copies of a row share its error, which their draws do not average out.
        errors = DRAW_ERROR / np.sqrt(np.bincount(self.inverse))
        for row in np.flatnonzero(self.n_rivals > 1).tolist():
            own, run = self._weigh(row, Weighing.mean_error, errors[row], stream)
            masses[own] = run.log_masses
        # Each row's shares add up to 1, so those of row r span the interval (r, r + 1).
        points = self.inverse + stream.uniform(np.empty(len(self.inverse)))
        picks = np.searchsorted(np.cumsum(self._shares(masses)), points)
        field = as_like(take(self.modes.field, picks), self.v)
        v = self.filled(self.model.visible.sample(field, stream))
        return self.model.gibbs(v, n_steps, stream, self.missing)

    def _weigh(
        self,
        row: int,
        error: Callable[[Weighing], float],
        aim: float,
        stream: Stream | None = None,
    ) -> tuple[np.ndarray, Weighing]:
        """Which modes are a row's rivals, and their first run that meets the `aim`."""
        own = self.rivals[self.owners[self.rivals] == row]
        if stream is None:
            # By content, so that errors average out over rows; rounded for any dtype.
            cells = np.nan_to_num(np.rint(64 * self.cells[row]), nan=0.5) + 0.0
            stream = Stream(zlib.crc32(cells.astype(float).tobytes()))
        for run in weighings(self._rounded.rows(own), self.bounds[own], stream):
            if error(run) < aim:
                break
        return own, run

    @cached_property
    def _rounded(self) -> MeanField[Any]:
        model, modes = self.model.astype("float32"), self.modes
        v, field = (as_like(x, model.visible.bias) for x in (modes.v, modes.field))
        return type(modes)(model, v, field)

    def _shares(self, log_masses: np.ndarray) -> np.ndarray:
        totals = np.logaddexp.reduceat(log_masses, self.firsts)
        return np.exp(log_masses - totals[self.owners])

    def _by_row(self, answers: np.ndarray) -> Array:
        return as_like(answers[self.inverse], self.v)
