"""Keeping the shares of far-apart modes through the updates of ``partial_fit``.

The gradient does not see those shares, and annealing them anew for each chunk would be
slow. But a mode's log weight falls by the rise in its free energy, averaged over its
rows under the old and the new model (the trapezoid rule). A move of the biases undoes
that, and makes the shares follow those of the model's `data_states`.
"""

import copy
from dataclasses import dataclass
from typing import Self

import numpy as np

from skrbm._arrays import Array, namespace, to_numpy
from skrbm._inference import balance
from skrbm._inference.relaxation import features
from skrbm._models.base import Model
from skrbm._random import Stream

#: Hidden biases do not act quite linearly, so the move is refined this often.
N_MOVES = 5


@dataclass
class Shares:
    """A model before some updates, and the directions that part its modes."""

    old: Model
    rows: Array
    directions: np.ndarray

    @classmethod
    def of(cls, model: Model, movable: np.ndarray, stream: Stream) -> Self | None:
        """None if its chains are not stuck, and so keep the shares themselves."""
        rows = model.run_chains(model.data_states, 1, stream)
        stuck = balance.STUCK_CORRELATION
        directions = balance.slow_directions(model, rows, movable, stream, stuck)[0]
        return cls(copy.deepcopy(model), rows, directions) if directions.size else None

    def restore(self, model: Model, stream: Stream) -> None:
        """Move the updated `model`'s biases, in place."""

        def places(v: Array) -> np.ndarray:
            return features(model, v) @ self.directions

        earlier, later = (
            model.run_chains(x.data_states, 1, stream) for x in (self.old, model)
        )
        z = places(earlier) - places(later).mean(axis=0)
        gains = z @ balance.best_tilt(z, np.zeros(len(z)))
        rows = namespace(earlier).concat([self.rows, earlier])
        wanted = to_numpy(self.old.free_energy(rows)) - np.tile(gains, 2)
        for _ in range(N_MOVES):
            z, rise = places(rows), to_numpy(model.free_energy(rows)) - wanted
            theta = np.linalg.lstsq(z - z.mean(axis=0), rise)[0]
            balance.move_biases(model, self.directions @ theta)
