"""How odd a cell is, in nats, and how odd its row.

A mistake ignores the rest of its row, and leans to values that are rare. So a cell is
odd as far as the rest makes it less likely than it is in its column, and as far as it
is rare there. The first is a ratio of two densities and the second a rank, so neither
has units.
"""

import math
from typing import Any

import numpy as np

from skrbm._arrays import HOST
from skrbm._columns import rarity
from skrbm._columns.column import UNSEEN_LOG_PROBABILITY
from skrbm._columns.kinds import BERNOULLI, CATEGORICAL, CUSTOM, GAUSSIAN, kind_for
from skrbm._columns.reading import Table
from skrbm._columns.table import TableCodec
from skrbm._inference import posterior
from skrbm._inference.pseudo import cell_terms
from skrbm._models.restricted import RBM
from skrbm._rows import row_counts
from skrbm.units import Units

#: The weight, in a cell's oddness, of how rare it is in its own column. With more, true
#: cells of a long tail would hide the mistakes.
RARITY_WEIGHT = 0.4
#: The share of an odd row's cells that are assumed to be mistakes.
MISTAKEN_SHARE = 0.1


def refuse_custom(table: Table, types: dict[int, Any]) -> None:
    """Of a user's own unit type, nothing says how common each state is."""
    for j, units in types.items():
        if isinstance(units, Units) and kind_for(units) == CUSTOM:
            raise ValueError(
                f"Column {table.names[j]!r} has {units!r} units, whose cells cannot be "
                'scored. Make it "binned" or "categorical" in visible_types.'
            )


def learn_quantiles(
    table: Table, kinds: list[str], weights: np.ndarray
) -> dict[int, np.ndarray]:
    """By position, those of each column that has numbers."""
    counts, found = row_counts(weights), {}
    for j in (j for j, kind in enumerate(kinds) if kind != CATEGORICAL):
        cells = table.column(j).numbers().astype(float)
        if (kept := (weights > 0) & ~np.isnan(cells)).any():
            found[j] = rarity.quantiles_of(cells[kept], counts[kept], weights[kept])
    return found


def of_cells(
    model: RBM, codec: TableCodec, quantiles: dict[int, np.ndarray], x: np.ndarray
) -> np.ndarray:
    """For each of the values `x`; NaN for a missing one."""
    v, widths = codec.states(x, np.arange(len(x)), HOST), model.visible.widths()
    ends, order, result = np.cumsum(widths), codec.order(), np.zeros(x.shape)
    terms = cell_terms(model, posterior.means(model, v)[0])
    for j, (k, kind) in enumerate(zip(order, codec.kinds, strict=True)):
        own = slice(ends[k] - widths[k], ends[k])
        states, shares = v[:, own], model.visible.means[own]
        if kind == CATEGORICAL:
            result[:, j] = RARITY_WEIGHT * states @ rarity.of_categories(shares)
        elif j in quantiles:
            result[:, j] = RARITY_WEIGHT * rarity.of_numbers(x[:, j], quantiles[j])
        result[:, j] += np.maximum(_log_alone(kind, states, shares) - terms[:, k], 0)
    is_unseen = np.isnan(result) & ~np.isnan(x)
    return np.where(is_unseen, -UNSEEN_LOG_PROBABILITY, result)


def _log_alone(kind: str, states: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """log p(one column's states), whatever the others are."""
    if (
        kind == GAUSSIAN
    ):  # Cauchy's density does not hide a far cell, as a normal would.
        return -np.log(np.pi * (1 + states[:, 0] ** 2))
    if kind == BERNOULLI:
        return np.log(states @ shares + (1 - states) @ (1 - shares))
    return np.log(states @ shares)


def evidence(cells: np.ndarray) -> np.ndarray:
    """What each of `of_cells` says against its row, of which few cells are wrong."""
    with np.errstate(invalid="ignore"):
        return np.logaddexp(
            math.log1p(-MISTAKEN_SHARE), math.log(MISTAKEN_SHARE) + cells
        )


def usual_evidence(cells: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each column's mean, over its observed `cells`."""
    totals = weights @ ~np.isnan(cells)
    means = weights @ np.nan_to_num(evidence(cells)) / np.where(totals > 0, totals, 1)
    return means.round(9)  # The last digits depend on the order of the rows.


def of_rows(cells: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """The evidence beyond the `usual`, with one spread for any number of cells."""
    n_observed = np.maximum(np.sum(~np.isnan(cells), axis=1), 1)
    return np.nansum(evidence(cells) - usual, axis=1) / np.sqrt(n_observed)
