"""Real columns, each standardised for one Gaussian unit."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from skrbm._arrays import (
    HOST,
    Array,
    as_like,
    gather_rows,
    namespace,
    on_host,
    row_blocks,
    take,
    to_numpy,
    tunable,
)
from skrbm._columns.base import Columns
from skrbm._columns.strays import fences, least_deviations
from skrbm._random import Stream
from skrbm._rows import Rows
from skrbm.units import Units

#: Standardised values stop here, so that their squares are finite in float32.
MAX_DEVIATIONS = 1e12
#: Above this size, a column's range or its draws could overflow float64.
MAX_MAGNITUDE = 1e304
#: A scale from fewer cells than this is a guess, and so is a model's fit to it.
MIN_SETTLED_CELLS = 20
#: A model that is this many times too narrow for a column would take long to widen.
MAX_WIDENING = 10.0


@tunable
def standardize(x: Array, means: Array, scales: Array, like: Array) -> Array:
    """(x − mean) / scale, rounded to the precision of `like` only at the end."""
    z = namespace(x).clip((x - means) / scales, -MAX_DEVIATIONS, MAX_DEVIATIONS)
    return as_like(z, like)


@dataclass
class Reals(Columns):
    """In a column's own units, rounding could lose the spread beside a large mean."""

    moments: np.ndarray

    def __post_init__(self) -> None:
        self.means, self.scales = self.moments[1], scales_of(self.moments)

    def states(self, x: Array, like: Array) -> Array:
        return standardize(x, as_like(self.means, x), as_like(self.scales, x), like)

    def numbers(self, states: Array, stream: Stream | None = None) -> Array:
        x = super().numbers(states)
        return x * as_like(self.scales, x) + as_like(self.means, x)

    def log_density_shift(self, x: np.ndarray) -> np.ndarray | float:
        return -(~np.isnan(x) @ np.log(self.scales))

    def express(
        self,
        weights: np.ndarray,
        bias: np.ndarray,
        hidden_bias: np.ndarray,
        fitted: Units,
    ) -> dict[int, float]:
        hidden_bias -= (self.means / self.scales) @ weights
        # From natural parameters of a standardised column to its mean given h.
        gain = self.scales / to_numpy(fitted._precision())
        weights *= gain[:, None]
        bias[...] = self.means + gain * bias
        with np.errstate(over="ignore"):
            return dict(zip(self.positions.tolist(), gain * self.scales, strict=True))

    def change_since(self, old: Self, fitted: Units) -> Any:
        gain, shift = change_of_scale(old.moments, self.moments)
        # A fixed share of a column's variance must follow it. Only the centre stays.
        return (gain, shift) if fitted.variance == "learn" else (1.0, shift / gain)


def survey(
    values: Array, which: np.ndarray, rows: Rows
) -> tuple[np.ndarray, np.ndarray]:
    """The `column_moments` with strays clipped, and the limits that clip them."""
    moments, ends = column_moments(values, which, rows)
    limits = np.repeat([[-np.inf], [np.inf]], len(which), axis=1)
    reach = np.abs(ends - moments[1]).max(axis=0) / scales_of(moments)
    suspects = np.flatnonzero(reach > least_deviations(moments[0]))
    for block in row_blocks(len(suspects), values.shape[0]):
        own = which[suspects[block]]
        columns = values[:, own] if on_host(values) else take(values, own, axis=1)
        columns = gather_rows(columns, rows.indices, HOST).T
        for k, x in zip(suspects[block], columns, strict=True):
            low, high = fences(x[seen := ~np.isnan(x)], rows.counts[seen])
            if low > ends[0, k] or high < ends[1, k]:
                limits[:, k] = low, high
    if np.isfinite(limits).any():
        moments = column_moments(values, which, rows, limits)[0]
    return moments, limits


def column_moments(
    values: Array, which: np.ndarray, rows: Rows, limits: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Each column's observed weight, mean and standard deviation; and its two ends.

    Sums are of values moved into [0, 1], so no offset or magnitude harms them.
    """
    weights = rows.scaled_weights()

    def blocks() -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for block in row_blocks(len(weights), values.shape[1]):
            x = gather_rows(values, rows.indices[block], HOST)
            x = x if len(which) == x.shape[1] else x[:, which]
            yield weights[block], x if limits is None else np.clip(x, *limits)

    low = high = np.full(len(which), np.nan)
    for _, x in blocks():
        low, high = np.fmin(low, np.fmin.reduce(x)), np.fmax(high, np.fmax.reduce(x))
    ends = np.array([low, high])
    for j, own in zip(which.tolist(), ends.T, strict=True):
        refuse_huge(own, j)
    low, span = np.nan_to_num(low), np.where(high > low, high - low, 1.0)

    count, first, second = sums = np.zeros((3, len(which)))
    for weight, x in blocks():
        missing, x = np.isnan(x), (x - low) / span
        x[missing] = 0
        sums += weight @ ~missing, weight @ x, weight @ (x * x)
    mean, square = np.array([first, second]) / np.where(count > 0, count, 1)
    deviation = np.sqrt(np.maximum(square - mean**2, 0))
    return np.array([count, low + span * mean, span * deviation]), ends


def refuse_huge(cells: np.ndarray, name: Any) -> None:
    if np.any(np.abs(cells) > MAX_MAGNITUDE):
        raise ValueError(
            f"Column {name!r} has numbers beyond ±{MAX_MAGNITUDE:g}. Scale it down, or "
            "put NaN where they stand for infinity."
        )


def pooled_moments(old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """The `column_moments` of two sets of rows together."""
    count, shift = old[0] + new[0], new[1] - old[1]
    share = new[0] / np.where(count > 0, count, 1)
    within = np.hypot(np.sqrt(1 - share) * old[2], np.sqrt(share) * new[2])
    between = np.sqrt(share * (1 - share)) * shift
    return np.array([count, old[1] + share * shift, np.hypot(within, between)])


def scales_of(moments: np.ndarray) -> np.ndarray:
    """The standard deviations, but 1 for a column that is constant up to rounding."""
    _, means, deviations = moments
    return np.where(deviations > 4 * np.spacing(np.abs(means)), deviations, 1.0)


def change_of_scale(old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """The gain and shift between two moments: old z = gain · new z + shift.

    They are 1 and 0 for a column whose old scale was no guide to its new one. A model
    then moves with that column's scale, which is nearer the data than where it was.
    """
    scales = scales_of(old)
    with np.errstate(over="ignore"):
        gain, shift = scales_of(new) / scales, (new[1] - old[1]) / scales
        is_near = np.hypot(gain, shift) <= MAX_WIDENING
    is_settled = (old[0].round() >= MIN_SETTLED_CELLS) & (scales == old[2])
    return np.where(is_settled & is_near, [gain, shift], [[1.0], [0.0]])
