"""The search for a row's modes: fixed points of mean field, from one start at a time.

The first start is the column means. Each other is a state that the model keeps: the one
that best fits the observed cells and is worst explained by the modes found so far.
"""

from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from skrbm._arrays import Array, namespace, take, to_numpy
from skrbm._inference.known_states import known_states
from skrbm._inference.posterior.mean_field import MeanField
from skrbm._models.base import Model

#: The most starting points from which mean field looks for one row's modes.
MAX_STARTS = 64
#: How many more starts a row earns with each mode that it finds.
STARTS_A_MODE = 2
#: Fixed points within this divergence, in nats, are the same mode.
SAME_MODE = 1.0
#: From a row's first start, mean field stops once a sweep moves it by fewer nats.
TOLERANCE = 1e-4
#: The same from later starts, which mostly only confirm a known mode.
LATER_TOLERANCE = 3e-3


class KnownStarts(NamedTuple):
    """What every search of a model needs. It costs as much as 512 rows do."""

    model: Model  # in float64
    fields: Array  # of the visible layer, at each known state
    means: Array
    log_normalizers: Array
    densities: Array  # of the means, by unit


#: By model, for its other blocks of rows. No model changes while it answers.
_KNOWN_STARTS: WeakKeyDictionary[Model, KnownStarts] = WeakKeyDictionary()


def known_starts(model: Model) -> KnownStarts:
    if model not in _KNOWN_STARTS:
        precise = model.astype("float64")
        layer, fields = precise.visible, precise.chain_field(known_states(precise))
        means, terms = layer.mean(fields), layer.log_normalizer(fields)
        _KNOWN_STARTS[model] = KnownStarts(
            precise, fields, means, terms, means * fields - terms
        )
    return _KNOWN_STARTS[model]


class _Starts:
    """The starts on offer, and how much each promises for each row of `v`."""

    def __init__(self, known: KnownStarts, v: Array) -> None:
        xp, (model, self.fields, self.means, terms, densities) = namespace(v), known
        self.fit = to_numpy(model.visible.log_likelihoods(v, self.fields, terms)).copy()
        self.own_density = to_numpy(xp.astype(xp.isnan(v), v.dtype) @ densities.T)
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
    family: type[MeanField[Any]], known: KnownStarts, v: Array
) -> tuple[MeanField[Any], np.ndarray]:
    """The modes of all the rows of `v`, and the row of each, in ascending order."""
    model, starts = known.model, _Starts(known, v)
    xp, layer = namespace(v), model.visible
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
