"""From the states of a table that is only conditioned on, to a model's inputs.

The inputs are the states, a flag for each column that had gaps, and ramps. A ramp rises
from 0 to 1 between two neighbouring quantiles of a column of numbers, so a weighted sum
of them can follow a step or a long tail (Gorishniy and others, 2022). Every input is
centred, and is zero where its cell is missing.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from skrbm._arrays import Array, as_like, namespace, take, to_numpy
from skrbm._columns.table import TableCodec
from skrbm._rows import Data

#: The training rows that each ramp needs, counted over all numeric columns.
ROWS_A_RAMP = 32
#: The bounds on the ramps that this gives one column.
MIN_RAMPS, MAX_RAMPS = 8, 24
#: The most ramps that a table gets. With many numbers, each has fewer.
MAX_TOTAL_RAMPS = 1024
#: The most cells that are looked at to find the columns' quantiles.
MAX_SURVEYED_CELLS = 2**21
#: The number of quantiles that stand in for a cell that was never missing in training.
N_STAND_INS = 32
#: A number is clipped at this many standard deviations from its mean.
MAX_DEVIATIONS = 1e3
#: For hidden units it is bent to stay within this many (Holzmüller and others, 2024).
SOFT_DEVIATIONS = 3.0
#: Inputs with less variance in all are as good as constant.
MIN_VARIANCE = 0.1


@dataclass(frozen=True)
class Inputs:
    """A stored model holds the fields."""

    #: The position in X of each input's column.
    owners: np.ndarray
    #: A unit's input is its state times its gain, plus its shift.
    gains: np.ndarray
    shifts: np.ndarray
    #: One over the square of the bound that hidden units see on each unit's input.
    softness: np.ndarray
    #: A unit of each column that had missing values, and the share of rows that had.
    gapped: np.ndarray
    gap_shares: np.ndarray
    #: The first and the last unit of each binned column, which counts by its rank.
    binned: list[tuple[int, int]]
    #: Where each ramp's number is in the result of `_numbers`.
    sources: np.ndarray
    #: Each ramp's start, length and mean, (3, n_ramps).
    ramps: np.ndarray
    #: Each column's quantiles, as states, if they are wanted. Every column is shuffled
    #: on its own.
    stand_ins: np.ndarray
    #: The sum of the variances of what hidden units see.
    variance: float

    @classmethod
    def of(
        cls,
        data: Data,
        codec: TableCodec,
        has_ramps: bool = True,
        has_stand_ins: bool = False,
    ) -> Self:
        """For `data` that holds the states of this `codec`."""
        generator, firsts = np.random.default_rng(0), codec.first_units()
        n_rows = min(max(MAX_SURVEYED_CELLS // data.width, 256), len(data.rows))
        states = to_numpy(data.draw(n_rows, generator)).astype(float)
        sums, n_missing = data.column_sums()
        means = sums / np.maximum(len(data.rows) - n_missing, 1e-9)
        is_number, binned = codec.number_units()
        deviations = np.sqrt(_observed_mean((states - means) ** 2))
        gains = 1 / np.where(is_number & (deviations > 1e-3), deviations, 1)
        gapped = firsts[n_missing[firsts] > 0]
        stand_ins = states[:0].copy()
        if has_stand_ins:
            filled = np.where(np.isnan(states), means, states)
            stand_ins = _stand_ins(filled, firsts, generator)
        inputs = cls(
            np.r_[codec.owners(), codec.owners()[gapped]],
            gains,
            -gains * means,
            is_number / SOFT_DEVIATIONS**2,
            gapped,
            n_missing[gapped] / len(data.rows),
            binned,
            np.zeros(0, int),
            np.zeros((3, 0)),
            stand_ins,
            variance=1.0,
        )
        if has_ramps:
            numbered = np.flatnonzero(np.r_[is_number, [True] * len(binned)])
            inputs = inputs._with_ramps(inputs._numbers(states), numbered)
        x = inputs.softened(inputs(states))
        return replace(
            inputs, variance=max(float(np.vecdot(x, x).mean()), MIN_VARIANCE)
        )

    def _with_ramps(self, numbers: np.ndarray, which: np.ndarray) -> Self:
        wanted = np.clip(
            len(numbers) // ROWS_A_RAMP // max(len(which), 1), MIN_RAMPS, MAX_RAMPS
        )
        n_ramps = min(MAX_TOTAL_RAMPS // max(len(which), 1), wanted)
        knots = {j: _knots(numbers[:, j], n_ramps) for j in which if n_ramps > 1}
        # A single ramp would only repeat its number.
        ramps = [
            (j, *x[k : k + 2]) for j, x in knots.items() for k in range(len(x) - 1)
        ]
        ramps = [own for own in ramps if len(knots[own[0]]) > 2]
        sources, starts, ends = np.reshape(ramps, (-1, 3)).T
        sources = sources.astype(int)
        heights = (numbers[:, sources] - starts) / (ends - starts)
        means = _observed_mean(heights.clip(0, 1))
        ramps_of = np.array([starts, ends - starts, means])
        units = np.r_[: len(self.gains), [first for first, _ in self.binned]]
        owners = np.r_[self.owners, self.owners[units[sources].astype(int)]]
        return replace(self, owners=owners, sources=sources, ramps=ramps_of)

    def keeping(self, is_kept: np.ndarray, x: np.ndarray) -> Self:
        """With only some of its ramps, given some rows' inputs `x`."""
        own = np.r_[np.ones(self.n_linear, bool), is_kept]
        variance = max(float(np.mean(self.softened(x) ** 2 @ own)), MIN_VARIANCE)
        ramps = {"sources": self.sources[is_kept], "ramps": self.ramps[:, is_kept]}
        return replace(self, owners=self.owners[own], variance=variance, **ramps)

    @property
    def n_linear(self) -> int:
        """The number of inputs before the ramps."""
        return len(self.gains) + len(self.gapped)

    @property
    def width(self) -> int:
        return len(self.owners)

    def __call__(self, states: Array) -> Array:
        xp, numbers = namespace(states), self._numbers(states)
        x, parts = numbers[:, : states.shape[1]], []
        if len(self.gapped):
            flags = xp.astype(xp.isnan(take(x, self.gapped, axis=1)), x.dtype)
            parts.append(flags - as_like(self.gap_shares, x))
        if len(self.sources):
            starts, lengths, means = (as_like(own, x) for own in self.ramps)
            heights = (take(numbers, self.sources, axis=1) - starts) / lengths
            parts.append(xp.clip(heights, 0.0, 1.0) - means)
        x = xp.concat([x, *parts], axis=1)
        x[xp.isnan(x)] = 0
        return x

    def _numbers(self, states: Array) -> Array:
        """The units' inputs, and then the rank of each binned column's bin."""
        xp = namespace(states)
        x = states * as_like(self.gains, states) + as_like(self.shifts, states)
        ranks = [
            states[:, first : last + 1] @ as_like(np.c_[: last + 1 - first], states)
            for first, last in self.binned
        ]
        return xp.concat([xp.clip(x, -MAX_DEVIATIONS, MAX_DEVIATIONS), *ranks], axis=1)

    def softened(self, x: Array) -> Array:
        """The inputs `x` as hidden units see them, so that a far cell does no harm."""
        if not self.softness.any():
            return x
        softness = np.pad(self.softness, (0, self.width - len(self.softness)))
        return x / namespace(x).sqrt(1 + as_like(softness, x) * x * x)

    def continued(self, slopes: np.ndarray, beyond: np.ndarray) -> np.ndarray:
        """Slopes that predict as `slopes` do in the data's range, and `beyond` outside.

        Within that range a number is the sum of its ramps times their lengths, so any
        slope can move from the number to them.
        """
        own, result = np.flatnonzero(self.sources < len(self.gains)), slopes.copy()
        units = self.sources[own]
        result[self.n_linear + own] += (
            self.ramps[1, own, None] * (slopes - beyond)[units]
        )
        result[units] = beyond[units]
        return result

    def new_gaps(self, states: Array) -> Array:
        """Where `states` are missing, in the columns that have no flag."""
        owners = self.owners[: len(self.gains)]
        is_new = as_like(~np.isin(owners, owners[self.gapped]), states) > 0
        return namespace(states).isnan(states) & is_new

    def carried_over(self, gain: np.ndarray, shift: np.ndarray) -> Self:
        """The same inputs of new states, where old state = gain · new state + shift."""
        return replace(
            self,
            gains=self.gains * gain,
            shifts=self.shifts + self.gains * shift,
            stand_ins=(self.stand_ins - shift) / gain,
        )


def _observed_mean(x: np.ndarray) -> np.ndarray:
    return np.nansum(x, axis=0) / np.maximum(np.sum(~np.isnan(x), axis=0), 1)


def _knots(cells: np.ndarray, n_ramps: int) -> np.ndarray:
    """Distinct quantiles. A common value gets a ramp on each side, as a step needs."""
    # Rounding keeps the precision of the states from parting or joining values.
    x, counts = np.unique(cells[~np.isnan(cells)].round(4), return_counts=True)
    middles = np.cumsum(counts) - counts / 2
    places = np.searchsorted(middles, np.linspace(0, counts.sum(), n_ramps + 1))
    return x[np.unique(places.clip(max=len(x) - 1))] if len(x) else x


def _stand_ins(
    states: np.ndarray, firsts: np.ndarray, generator: np.random.Generator
) -> np.ndarray:
    """Of complete `states`, whose columns begin at the units `firsts`."""
    n_rows, n_units = states.shape
    keys = np.add.reduceat(states * np.arange(1, n_units + 1), firsts, axis=1)
    ranks = (2 * np.arange(N_STAND_INS) + 1) * n_rows // (2 * N_STAND_INS)
    picks = generator.permuted(np.argsort(keys, axis=0)[ranks], axis=0)
    picks = np.repeat(picks, np.diff(firsts, append=n_units), axis=1)
    return np.take_along_axis(states, picks, axis=0)
