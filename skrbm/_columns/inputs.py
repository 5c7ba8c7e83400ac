"""From the states of a table that is only conditioned on, to a model's inputs."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from skrbm._arrays import Array, as_like
from skrbm._rows import Data

#: Inputs are scaled down until their variances add up to at most this times the rows
#: for each input. Under a fixed prior, more rows thus allow stronger effects.
VARIANCE_A_ROW = 0.2
#: The bounds on that limit.
VARIANCE_BOUNDS = (0.5, 8.0)
#: A real input is clipped at this many standard deviations from its mean.
MAX_DEVIATIONS = 1e3


@dataclass
class Inputs:
    """Centred and scaled, with a missing cell at its mean. Its fields are stored."""

    means: np.ndarray
    #: A unit of each column that had missing values, which gets an input that says so.
    gapped: np.ndarray
    gain: float

    @classmethod
    def of(cls, data: Data, widths: np.ndarray) -> Self:
        """For the states of columns that have so many units each."""
        firsts = np.cumsum(widths) - widths
        sums, n_missing = data.column_sums()
        means = sums / np.maximum(len(data.rows) - n_missing, 1e-9)
        gapped = firsts[n_missing[firsts] > 0]
        plain = cls(np.r_[means, n_missing[gapped] / len(data.rows)], gapped, 1.0)
        total = data.rows.mean(
            lambda rows: np.sum(plain(data.states(rows)) ** 2, axis=1), data.width
        )
        most = np.clip(VARIANCE_A_ROW * len(data.rows) / data.width, *VARIANCE_BOUNDS)
        return cls(plain.means, gapped, float(most / max(total, most)) ** 0.5)

    @property
    def width(self) -> int:
        return len(self.means)

    def __call__(self, states: Array) -> Array:
        x = np.hstack([states, np.isnan(states[:, self.gapped])]) - as_like(
            self.means, states
        )
        return self.gain * np.nan_to_num(x).clip(-MAX_DEVIATIONS, MAX_DEVIATIONS)
