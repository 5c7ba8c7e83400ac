"""A posterior as a mixture of its modes, each with the mass that the energy gives it.

Mean field bounds each mode's mass from below. Where that leaves an answer in doubt,
the row's modes are weighed by chains of its own.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import Any

import numpy as np

from skrbm._arrays import Array, as_like, take, to_numpy, unique_rows
from skrbm._inference.posterior.base import Posterior, stream_of, warn_if_uncertain
from skrbm._inference.posterior.mean_field import ByLayers, ByUnits, MeanField
from skrbm._inference.posterior.search import find_modes, known_starts
from skrbm._inference.posterior.weighing import Weighing, weighings
from skrbm._models.restricted import RBM
from skrbm._random import Stream

#: A mode is not weighed if its bound is this many nats under that of the row's best.
NEGLIGIBLE = 6.0
#: The standard error to aim for in a row's free energy, in nats.
ENERGY_ERROR = 0.15
#: The standard error to aim for in a unit's mean.
MEAN_ERROR = 0.02
#: The same where the mean serves only for one draw, which is noisier in any case.
DRAW_ERROR = 0.1
#: A free energy with a greater standard error counts towards a warning.
DOUBTFUL_ENERGY = 0.75
#: A mean with a greater standard error counts towards a warning.
DOUBTFUL_MEAN = 0.15


class OverModes(Posterior[Any]):
    """The modes of each distinct row, end to end."""

    def __init__(self, model: Any, v: Array) -> None:
        super().__init__(model, v)
        firsts, self.inverse = unique_rows(v)
        self.cells = to_numpy(v)[firsts]
        # Rounding depends on the batch, and could flip a chain's bits. So the search is
        # in float64, and the chains start from its results rounded to float32.
        known = known_starts(model)
        family = ByLayers if isinstance(model, RBM) else ByUnits
        rows = as_like(self.cells, known.fields)
        self.modes, self.owners = find_modes(family, known, rows)
        self.firsts = np.searchsorted(self.owners, np.arange(len(firsts)))
        self.bounds = -to_numpy(self.modes.free_energy())
        best = np.maximum.reduceat(self.bounds, self.firsts)
        self.rivals = np.flatnonzero(self.bounds > best[self.owners] - NEGLIGIBLE)
        n_rivals = np.bincount(self.owners[self.rivals])
        self.undecided = np.flatnonzero(n_rivals > 1).tolist()

    def bound(self) -> Array:
        return self._by_row(-np.maximum.reduceat(self.bounds, self.firsts))

    def free_energy(self) -> Array:
        masses = self.bounds.copy()
        aims = ((row, ENERGY_ERROR) for row in range(len(self.firsts)))
        for own, run in self._weigh(aims, Weighing.mass_error, DOUBTFUL_ENERGY):
            masses[own] = run.log_masses
        return self._by_row(-np.logaddexp.reduceat(masses, self.firsts))

    def means(self) -> tuple[Array, Array]:
        masses = self.bounds.copy()
        centres = np.hstack([*map(to_numpy, self.modes.means())])
        aims = ((row, MEAN_ERROR) for row in self.undecided)
        for own, run in self._weigh(aims, Weighing.mean_error, DOUBTFUL_MEAN):
            masses[own] = run.log_masses
            centres[own] = run.means(centres[own])
        centres *= self._shares(masses)[:, None]
        means = self._by_row(np.add.reduceat(centres, self.firsts))
        return means[:, : self.v.shape[1]], means[:, self.v.shape[1] :]

    def sample(self, n_steps: int, stream: Stream) -> Array:
        masses = self.bounds.copy()
        # The copies of a row share its error, which their draws do not average out.
        errors = DRAW_ERROR / np.sqrt(np.bincount(self.inverse))
        aims = ((row, errors[row]) for row in self.undecided)
        for own, run in self._weigh(aims, Weighing.mean_error, DOUBTFUL_MEAN, stream):
            masses[own] = run.log_masses
        # Each row's shares add up to 1, so those of row r span the interval (r, r + 1).
        points = self.inverse + stream.uniform(np.empty(len(self.inverse)))
        picks = np.searchsorted(np.cumsum(self._shares(masses)), points)
        field = as_like(take(self.modes.field, picks), self.v)
        v = self.filled(self.model.visible.sample(field, stream))
        return self.model.gibbs(v, n_steps, stream, self.missing)

    def _weigh(
        self,
        aims: Iterable[tuple[int, float]],
        error: Callable[[Weighing], float],
        doubtful: float,
        stream: Stream | None = None,
    ) -> Iterator[tuple[np.ndarray, Weighing]]:
        """For each row and aim, its rival modes and their first run that meets it."""
        n_doubtful = 0
        for row, aim in aims:
            own = self.rivals[self.owners[self.rivals] == row]
            numbers = stream or self._stream_of(row)
            for run in weighings(self._rounded.rows(own), self.bounds[own], numbers):
                if (reached := error(run)) < aim:
                    break
            n_doubtful += reached > doubtful
            yield own, run
        warn_if_uncertain(n_doubtful, len(self.firsts))

    def _stream_of(self, row: int) -> Stream:
        """By content, so that errors average out over rows; rounded for any dtype."""
        cells = np.nan_to_num(np.rint(64 * self.cells[row]), nan=0.5) + 0.0
        return stream_of(cells.astype(float))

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
