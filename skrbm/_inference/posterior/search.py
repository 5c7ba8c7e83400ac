"""The search for a row's modes: fixed points of mean field, from one start at a time.

The first start is the column means. Each other is a state of a training row: the one
that best fits the observed cells and is worst explained by the modes found so far.
"""

from typing import Any

import numpy as np

from skrbm._arrays import Array, namespace, take, to_numpy
from skrbm._inference.known_states import known_states
from skrbm._inference.posterior.mean_field import MeanField
from skrbm._models.base import Model

#: The most starts for a row.
MAX_STARTS = 64
#: How many more starts a row earns with each mode that it finds.
STARTS_A_MODE = 2
#: Fixed points within this divergence, in nats, are the same mode.
SAME_MODE = 1.0
#: The divergence between sweeps at which mean field stops. Most later starts only
#: confirm the first one's mode, which takes less precision.
TOLERANCE, LATER_TOLERANCE = 1e-4, 3e-3


class _Starts:
    """The starts on offer, and how much each promises for each row of `v`."""

    def __init__(self, model: Model, v: Array) -> None:
        xp, layer = namespace(v), model.visible
        self.fields = model.chain_field(known_states(model))
        self.means = layer.mean(self.fields)
        self.fit = to_numpy(layer.log_likelihoods(v, self.fields))
        terms = self.means * self.fields - layer.log_normalizer(self.fields)
        self.own_density = to_numpy(xp.astype(xp.isnan(v), v.dtype) @ terms.T)
        self.best_density = np.full_like(self.fit, -np.inf)

    def cover(self, rows: np.ndarray, q: MeanField[Any]) -> None:
        """Note that the starts which `q` explains are no news for these `rows`."""
        density = to_numpy(q.log_densities(self.means))
        self.best_density[rows] = np.maximum(self.best_density[rows], density)

    def pick(self, rows: np.ndarray) -> Array:
        """The field of the next start of each of the `rows`."""
        novelty = self.own_density[rows] - self.best_density[rows]  # A divergence.
        picks = np.argmax(self.fit[rows] + novelty, axis=1)
        self.fit[rows, picks] = -np.inf
        return take(self.fields, picks)


def find_modes(
    family: type[MeanField[Any]], model: Model, v: Array
) -> tuple[MeanField[Any], np.ndarray]:
    """The modes of all the rows of `v`, and the row of each, in ascending order."""
    xp, layer, starts = namespace(v), model.visible, _Starts(model, v)
    rows, n_left = np.arange(v.shape[0]), np.ones(v.shape[0], dtype=int)
    start = family(model, v, layer.field_for(xp.zeros_like(v) + layer.means))
    ends: list[tuple[np.ndarray, MeanField[Any]]] = []
    owners, fields = [], []
    for _ in range(MAX_STARTS if model.weighs_modes else 1):
        end = start.settled(LATER_TOLERANCE if ends else TOLERANCE)
        is_new = np.ones(len(rows), dtype=bool)
        for its_rows, other in ends:
            is_new &= end.divergence(other, np.searchsorted(its_rows, rows)) > SAME_MODE
        ends.append((rows, end))
        owners.append(rows[is_new])
        fields.append(take(end.field, np.flatnonzero(is_new)))

        n_left[rows] += STARTS_A_MODE * is_new - 1
        if not n_left.any():
            break
        starts.cover(rows, start)
        starts.cover(rows, end)
        rows = np.flatnonzero(n_left)
        start = family(model, take(v, rows), starts.pick(rows))

    order = np.argsort(rows := np.concat(owners), kind="stable")
    modes = family(model, take(v, rows[order]), take(xp.concat(fields), order))
    return modes, rows[order]
