"""Whether to bin a target itself, or what a line leaves of it.

Its own bins keep its range, its ties and its skew. But they blur what is finer than
they are, and end where the data ends. The errors on held-out rows decide.
"""

from typing import cast

import numpy as np

from skrbm._arrays import HOST
from skrbm._columns.binned import Binned
from skrbm._columns.strays import fences
from skrbm._columns.table import TableCodec
from skrbm._models.layer import Layer
from skrbm._objectives.direct import Direct
from skrbm._objectives.ridge import Line, Ridge

#: What is lost, in the log of the error, if a line smears a value that all rows have.
TIE_COST = 8.0
#: The worth, in the same terms, of going on beyond the data along a perfect line. For
#: one that explains half of the variance it is nothing, and then it becomes a cost.
EXTRAPOLATION_WORTH = 0.15


def best_shift(codec: TableCodec, ridge: Ridge, y: np.ndarray) -> Line:
    """For the targets `y` of the `ridge`'s rows; it is zero for one that needs none."""
    rows, sizes = ridge.rows, np.ptp(y, axis=0) + np.finfo(float).tiny
    means, ties = _own_bins(codec, ridge, y)
    fenced = np.column_stack([x.clip(*fences(x, rows.counts)) for x in y.T])
    gains, lines = [TIE_COST * ties], []
    # Far targets may be errors, or a rare group that the line can explain.
    for version in [fenced] if np.array_equal(fenced, y) else [fenced, y]:
        line = ridge.fit((version - y[0]) / sizes, np.arange(y.shape[1])).times(sizes)
        weights = ridge.shares[:, None] * (version == y)
        total, left, binned = (
            _variance((y - x) / sizes, weights)
            for x in (y[0], line.held_out(ridge.x, rows.indices), means)
        )
        worth = EXTRAPOLATION_WORTH * (1 - 2 * left / total)
        gains.append(np.log(binned / left) / 2 + worth)
        lines.append(line)
    best = np.argmax(gains, axis=0)
    first, last = lines[0].times(best == 1), lines[-1].times(best == 2)
    return Line(first.slopes + last.slopes, first.indices, first.changes + last.changes)


def _own_bins(
    codec: TableCodec, ridge: Ridge, y: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A direct term's held-out means, and the chance that two rows are tied."""
    layer = Layer.of("visible", codec.unit_types(), {}, HOST)
    states = codec.states(y, np.arange(len(y)), HOST)
    direct = Direct.of(ridge, layer, states, codec.curves())
    field = direct.line.held_out(ridge.x, ridge.rows.indices) @ direct.basis
    # A value is tied if it has a bin to itself, in which several different rows lie.
    bins = cast(Binned, codec.parts[0]).histograms
    is_one_value = np.concat([np.ptp(x.quantiles, axis=(0, 2)) == 0 for x in bins])
    ties = ridge.shares @ states * (is_one_value & (states.sum(axis=0) > 1))
    means = codec.numbers(layer.mean(field + direct.bias))
    return means, np.add.reduceat(ties**2, codec.first_units())


def _variance(x: np.ndarray, weights: np.ndarray) -> np.ndarray:
    x = x - np.average(x, axis=0, weights=weights)
    return np.average(x * x, axis=0, weights=weights) + 1e-20
