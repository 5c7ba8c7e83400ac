"""How odd a cell is, in nats.

A mistake ignores the rest of its row, and leans to values that are rare. So a cell is
odd as far as the rest makes it less likely than it is in its column, and as far as it
is rare there. The first is a ratio of two densities and the second a rank, so neither
has units.
"""

import math
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np

from skrbm._arrays import HOST, Array
from skrbm._columns import rarity
from skrbm._columns.column import UNSEEN_LOG_PROBABILITY
from skrbm._columns.distance import distances, landmarks_of
from skrbm._columns.kinds import BERNOULLI, CATEGORICAL, CUSTOM, GAUSSIAN, kind_for
from skrbm._columns.lines import Lines, thinned
from skrbm._columns.reading import Table
from skrbm._columns.table import TableCodec
from skrbm._inference import posterior
from skrbm._inference.pseudo import cell_terms
from skrbm._models.restricted import RBM
from skrbm._rows import Rows
from skrbm.units import Units

#: The weight, in a cell's oddness, of how rare it is in its own column. With more, true
#: cells of a long tail would hide the mistakes.
RARITY_WEIGHT = 0.4
#: The degrees of freedom of Student's t, which stands for a number around its line.
DEGREES_OF_FREEDOM = 4


def refuse_custom(table: Table, types: dict[int, Any]) -> None:
    """Of a user's own unit type, nothing says how common each state is."""
    for j, units in types.items():
        if isinstance(units, Units) and kind_for(units) == CUSTOM:
            raise ValueError(
                f"Column {table.names[j]!r} has {units!r} units, whose cells cannot be "
                'scored. Make it "binned" or "categorical" in visible_types.'
            )


@dataclass
class Judge:
    """What scores rows beside one RBM. A stored model holds the fields."""

    #: By position, those of each column that has numbers.
    quantiles: dict[int, np.ndarray]
    #: What a category that was never seen costs in each column.
    unseen: np.ndarray
    #: A category with a smaller share had no row in this fold, and so is unseen too.
    least_share: float
    #: The fields of its `Lines`.
    lines: dict[str, Any]
    #: What `distance.landmarks_of` gives.
    landmarks: np.ndarray

    def __post_init__(self) -> None:
        self._lines = Lines(**self.lines)

    @classmethod
    def of(cls, codec: TableCodec, lines: Lines, values: Array, rows: Rows) -> Self:
        """For `lines` that have learnt these `rows`."""
        least_share = 0.6 / (len(rows) + 1)  # The prior gives at most half a row.
        (x, rows), quantiles = thinned(values, rows), {}
        unseen = np.zeros(x.shape[1])
        for j, (cells, kind) in enumerate(zip(x.T, codec.kinds, strict=True)):
            seen = ~np.isnan(cells)
            own = cells[seen], rows.counts[seen], rows.weights[seen]
            if kind != CATEGORICAL and seen.any():
                quantiles[j] = rarity.quantiles_of(*own)
            # Where many categories have only one row, a new one is no more than rare.
            n_once = np.sum(np.unique(own[0], return_counts=True)[1] == 1)
            unseen[j] = max(
                -UNSEEN_LOG_PROBABILITY / (1 + n_once),
                RARITY_WEIGHT * math.log(len(rows)),
            )
        return cls(
            quantiles,
            unseen,
            least_share,
            asdict(lines),
            landmarks_of(lines, x, rows),
        )

    def __call__(
        self, model: RBM, codec: TableCodec, x: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The oddness of the values `x`, NaN if missing; and the distances."""
        completed = self._lines.completed(x)
        result = self._conflicts(x, completed)
        v, widths = codec.states(x, np.arange(len(x)), HOST), model.visible.widths()
        ends, order = np.cumsum(widths), codec.order()
        terms = cell_terms(model, posterior.means(model, v)[0])
        for j, (k, kind) in enumerate(zip(order, codec.kinds, strict=True)):
            own = slice(ends[k] - widths[k], ends[k])
            states, shares = v[:, own], model.visible.means[own]
            conflict = _log_alone(kind, states, shares) - terms[:, k]
            result[:, j] = np.maximum(result[:, j], conflict)
            if kind == CATEGORICAL:
                result[:, j] += RARITY_WEIGHT * states @ rarity.of_categories(shares)
                result[states @ shares < self.least_share, j] = np.nan
            elif j in self.quantiles:
                result[:, j] += RARITY_WEIGHT * rarity.of_numbers(
                    x[:, j], self.quantiles[j]
                )
        cells = np.where(np.isnan(result) & ~np.isnan(x), self.unseen, result)
        return cells, distances(self._lines, self.landmarks, x, completed)

    def _conflicts(self, x: np.ndarray, states: np.ndarray) -> np.ndarray:
        """How much less likely the lines make each cell than it is alone, or 0."""
        lines, result = self._lines, np.zeros(x.shape)
        for j, unit in zip(lines.numbers, lines.scores, strict=True):
            errors, covariance = lines.errors(states, j)
            given = _log_student(errors[:, 0], covariance[0, 0])
            result[:, j] = _log_student(states[:, unit], 1) - given
        for j in set(range(x.shape[1])) - set(lines.numbers):
            errors, covariance = lines.errors(states, j)
            given = np.vecdot(errors, errors @ np.linalg.inv(covariance))
            alone = 1 / np.maximum(lines.columns[j].shares(x[:, j]), 1e-300) - 1
            result[:, j] = _log_student(alone**0.5, 1) - _log_student(given**0.5, 1)
        return result.clip(0)


def _log_student(x: np.ndarray, variance: float) -> np.ndarray:
    """Up to a constant."""
    n = DEGREES_OF_FREEDOM
    return -((n + 1) * np.log1p(x**2 / variance / n) + np.log(variance)) / 2


def _log_alone(kind: str, states: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """log p(one column's states), whatever the others are."""
    if kind == GAUSSIAN:
        # Cauchy's density does not hide a far cell, as a normal one would.
        return -np.log(np.pi * (1 + states[:, 0] ** 2))
    if kind == BERNOULLI:
        return np.log(states @ shares + (1 - states) @ (1 - shares))
    return np.log(states @ shares)
