"""Columns of numbers of any shape, each one softmax group over its ordered bins."""

from dataclasses import dataclass, field

import numpy as np

from skrbm._arrays import Array, as_like, to_numpy, zeros
from skrbm._columns.base import Columns
from skrbm._columns.categories import match_categories
from skrbm._columns.histogram import Histogram
from skrbm._models.layer import slices
from skrbm._random import Stream
from skrbm.units import Units
from skrbm.units._ordinal import Ordinal
from skrbm.units._softmax import Groups


@dataclass
class Binned(Columns):
    """The model gives each bin's probability, and a `Histogram` what is inside it."""

    units: Units = field(init=False)
    histograms: list[Histogram]

    def __post_init__(self) -> None:
        self.units = Ordinal(
            [own.counts for own in self.histograms],
            [own.clusters for own in self.histograms],
        )

    def widths(self) -> np.ndarray:
        return np.array([len(own.counts) for own in self.histograms])

    def codes(self, x: np.ndarray) -> np.ndarray:
        """The number of each cell's bin, or NaN."""
        pairs = zip(self.histograms, x.T, strict=True)
        codes = np.stack([histogram.codes(own) for histogram, own in pairs], axis=1)
        return np.where(np.isnan(x), np.nan, codes)

    def states(self, x: Array, like: Array) -> Array:
        keys = np.concat([np.arange(width) for width in self.widths()])
        codes, keys = (as_like(y, x) for y in (self.codes(to_numpy(x)), keys))
        return match_categories(codes, keys, Groups(self.widths(), like), like)

    def numbers(self, states: Array, stream: Stream | None = None) -> Array:
        """Each column's mean, or with a `stream`, a draw from the bin that is on."""
        columns, cells = slices(self.widths()), []
        generator, shares = stream and stream.generator(), to_numpy(states)
        for histogram, own in zip(self.histograms, columns, strict=True):
            p, means = shares[:, own].astype(float), histogram.means
            if generator:
                cells.append(histogram.draw(p.argmax(axis=1), generator))
            else:  # From the first, so that an offset is not multiplied by rounding.
                cells.append(means[0] + p @ (means - means[0]) / p.sum(axis=1))
        return as_like(np.stack(cells, axis=1), zeros(0, states, "float64"))

    def log_density_shift(self, x: np.ndarray) -> np.ndarray | float:
        pairs = zip(self.histograms, x.T, strict=True)
        return sum(np.where(np.isnan(own), 0, h.log_density(own)) for h, own in pairs)
