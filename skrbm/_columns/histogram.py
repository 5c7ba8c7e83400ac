"""The bins of one column of numbers, and what lies inside each.

Bins meet halfway between neighbouring cells, so they follow any change of units. The
outer ones go on for ever: most of their mass is spread evenly as in any other, and the
share of one more row is a tail.
"""

import math
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import ndtri

from skrbm._columns.grid import Grid
from skrbm._columns.strays import breaks, fences, is_tail

#: A column gets about the square root of its number of cells in bins, up to this.
MAX_BINS = 48
#: The quantiles at the bins' edges move this share of the way from even spacing to
#: arcsine spacing, which makes the bins finer towards both ends.
FINE_TAILS = 0.5
#: The number of quantiles that are kept of each bin, for draws.
N_QUANTILES = 64
#: A tail's survival function is (1 + distance / scale) to minus this power.
TAIL_POWER = 3.0


class Histogram(NamedTuple):
    """A stored model holds the fields."""

    edges: np.ndarray  # (n_bins + 1,); the first and the last are where tails begin
    counts: np.ndarray  # of training rows
    means: np.ndarray
    #: The ends of each quantile's interval, (2, n_bins, N_QUANTILES). They are equal
    #: for a value that was seen more than once, which is then drawn as it is.
    quantiles: np.ndarray
    #: The fields of its `Grid`.
    grid: tuple[Any, ...]
    #: The nearest stray at each end where the strays are taken for codes.
    left_out: tuple[float, ...] = ()
    #: The first bin of each cluster of cells but the lowest.
    clusters: tuple[int, ...] = ()

    @classmethod
    def of(cls, cells: np.ndarray, counts: np.ndarray, weights: np.ndarray) -> Self:
        """From the observed `cells`, each standing for `counts` rows of `weights`."""
        if not len(cells):  # The constant that scikit-learn's imputers would put there.
            cells, counts, weights = np.zeros(1), np.ones(1), np.ones(1)
        every, inverse = np.unique(cells, return_inverse=True)
        counts, masses = (np.bincount(inverse, y) for y in (counts, weights))
        low, high = fences(every, counts)
        kept = (low <= every) & (every <= high)
        masses *= counts[kept].sum() / masses[kept].sum()
        x, weights = every[kept], masses[kept]

        grid, firsts = (
            Grid.of(x),
            np.union1d(_firsts(weights), cuts := np.flatnonzero(breaks(x)) + 1),
        )
        totals = np.add.reduceat(weights, firsts)
        sizes = np.diff(firsts, append=len(x))
        offsets = weights * (x - np.repeat(x[firsts], sizes))
        means = x[firsts] + np.add.reduceat(offsets, firsts) / totals
        edges, starts = _edges(x, firsts, grid), firsts + np.argmax(kept)
        # Strays move no other edge. A tail of them gets a bin, in whose mean the
        # farthest counts as the next. Codes are only in the outer bin's draws.
        gaps, left_out, one_bin = np.diff(every), [], np.zeros(1, int)
        if is_tail(far := every[every < low], gaps):
            own = masses[: len(far)]
            edges = np.r_[_edges(far, one_bin, grid)[0], edges]
            means = np.r_[np.average(far.clip(min=far[1]), weights=own), means]
            totals, starts = np.r_[own.sum(), totals], np.r_[0, starts]
        else:
            left_out += far[-1:].tolist()
        if is_tail(far := every[every > high], gaps):
            own, start = masses[-len(far) :], len(every) - len(far)
            edges = np.r_[edges, _edges(far, one_bin, grid)[-1]]
            means = np.r_[means, np.average(far.clip(max=far[-2]), weights=own)]
            totals, starts = np.r_[totals, own.sum()], np.r_[starts, start]
        else:
            left_out += far[:1].tolist()
        parts = (np.split(y, starts[1:]) for y in (every, counts, masses))
        quantiles = np.stack([*map(_quantiles, *parts)], axis=1)
        clusters = tuple(np.searchsorted(edges[1:-1], x[cuts]).tolist())
        return cls(
            edges, totals, means, quantiles, tuple(grid), tuple(left_out), clusters
        )

    def codes(self, x: np.ndarray) -> np.ndarray:
        """The number of each cell's bin."""
        return np.searchsorted(self.edges[1:-1], x)

    def curves(self) -> list[np.ndarray]:
        """The bins' normal scores and their means, each standardised over the rows."""
        shares = self.counts / self.counts.sum()
        scores = ndtri(np.clip(np.cumsum(shares) - shares / 2, 1e-9, 1 - 1e-9))
        means = (self.means - self.means[0]) / (np.ptp(self.means) or 1)
        centred = (x - shares @ x for x in (scores, means))
        return [x / np.sqrt(shares @ x**2 + 1e-6) for x in centred]

    def log_density(self, x: np.ndarray) -> np.ndarray:
        """log p(x | its bin): of a whole number's probability, or else of a density."""
        edges, codes = self.edges, self.codes(x)
        tails = np.zeros(len(self.counts))
        np.add.at(tails, [0, -1], shares := 0.5 / (self.counts[[0, -1]] + 1))
        result = (np.log1p(-tails) - np.log(np.diff(edges)))[codes]
        beyond = edges[0] - x, x - edges[-1]
        for distance, share, scale in zip(beyond, shares, self._scales(), strict=True):
            far = distance > 0
            result[far] = math.log(share) + self._log_tail(distance[far], scale)
        return result

    def draw(self, codes: np.ndarray, generator: np.random.Generator) -> np.ndarray:
        """Cells like those that these bins held in training."""
        picks = generator.integers(self.quantiles.shape[2], size=len(codes))
        return self._cells(codes, picks, generator)

    def at(self, levels: np.ndarray, generator: np.random.Generator) -> np.ndarray:
        """Such cells, from these `levels` of the training cells' distribution."""
        ends, n = (
            np.cumulative_sum(self.counts, include_initial=True),
            self.quantiles.shape[2],
        )
        places = n * np.interp(levels * ends[-1], ends, np.arange(len(ends)))
        places = np.minimum(places.astype(int), n * len(self.counts) - 1)
        return self._cells(places // n, places % n, generator)

    def _cells(
        self, codes: np.ndarray, picks: np.ndarray, generator: np.random.Generator
    ) -> np.ndarray:
        low, high = self.quantiles[:, codes, picks]
        drawn = Grid(*self.grid).nearest(generator.uniform(low, high, len(codes)))
        least, most = self.quantiles[0, codes, 0], self.quantiles[1, codes, -1]
        return np.where(low == high, low, np.clip(drawn, least, most))

    def quantiles_of(self, p: np.ndarray, levels: np.ndarray) -> np.ndarray:
        """For each row of the bins' probabilities `p`, the values at these `levels`.

        A bin of one rounded value is spread over all that rounds to it, so that
        intervals cover as they say.
        """
        inner, half = self.quantiles.mean(axis=0), Grid(*self.grid).spacing / 2
        low, high = self.quantiles[0, :, :1] - half, self.quantiles[1, :, -1:] + half
        steps = np.r_[0, (np.arange(N_QUANTILES) + 0.5) / N_QUANTILES, 1]
        knots = np.where(
            inner[:, :1] == inner[:, -1:],
            low + steps * (high - low),
            np.hstack([low, inner, high]),
        )
        p = p / p.sum(axis=1, keepdims=True) + 1e-300
        # A place is a bin's number, plus the share of that bin which is under it.
        below = np.cumsum(p, axis=1) - p
        places = np.clip((levels[:, None, None] - below) / p, 0, 1).sum(axis=2).T
        grid = np.arange(len(knots))[:, None] + steps
        values = np.interp(places, grid.ravel(), np.maximum.accumulate(knots.ravel()))
        return values.clip(self.quantiles.min(), self.quantiles.max())

    def _scales(self) -> np.ndarray:
        """Of the two tails: the width of the outer tenth of the bins."""
        n = math.ceil(len(self.counts) / 10)
        return self.edges[[n, -1]] - self.edges[[0, -1 - n]]

    def _log_tail(self, distance: np.ndarray, scale: float) -> np.ndarray:
        """Lomax's density, or its mass within a half of each whole number."""
        if not Grid(*self.grid).is_whole:
            decay = np.log(scale + distance) - math.log(scale)
            return math.log(TAIL_POWER) - math.log(scale) - (TAIL_POWER + 1) * decay
        near = scale + np.floor(distance)
        inside = -np.expm1(-TAIL_POWER * np.log1p(1 / near))
        return np.log(inside) - TAIL_POWER * (np.log(near) - math.log(scale))


def _firsts(weights: np.ndarray) -> np.ndarray:
    """The place of each bin's first value, among distinct values of these `weights`."""
    n_bins = min(math.isqrt(round(weights.sum())) + 1, MAX_BINS)
    if len(weights) <= n_bins:
        return np.arange(len(weights))
    shares = weights / weights.sum()
    is_heavy = shares > max(1 / n_bins, 1.5 / weights.sum())
    rest = np.where(is_heavy, 0, shares)
    # Beside a heavy value such as 0, the rest get more bins than their share.
    n_bins = math.ceil(n_bins * math.sqrt(rest.sum()) - 1e-6)
    ranks = np.clip((np.cumsum(rest) - rest / 2) / rest.sum(), 0, 1)
    ranks += FINE_TAILS * (np.arccos(1 - 2 * ranks) / np.pi - ranks)
    # The small term keeps rounding from deciding a rank that is on a cut.
    is_cut = np.diff(np.floor(ranks * n_bins - 1e-9)) > 0
    return np.flatnonzero(np.append(True, is_cut | is_heavy[1:] | is_heavy[:-1]))


def _edges(x: np.ndarray, firsts: np.ndarray, grid: Grid) -> np.ndarray:
    """Between the bins, and as far beyond the ends as halfway to the next value."""
    if len(x) == 1:
        half = 0.5 if grid.is_whole else abs(x[0]) / 1000
        x = np.array([x[0] - 2 * half, x[0], x[0] + 2 * half])
    else:
        x = np.concat([[2 * x[0] - x[1]], x, [2 * x[-1] - x[-2]]])
    below = np.append(firsts, len(x) - 2)
    # Just past halfway, where no cell on the same grid can be.
    edges = x[below] + 0.5001 * (x[below + 1] - x[below])
    if grid.is_whole:
        edges = np.floor(edges) + 0.5
    # Neighbouring floats have nothing between them, and a cell on an edge is under it.
    return np.minimum(edges, np.nextafter(x[below + 1], -np.inf))


def _quantiles(x: np.ndarray, counts: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Of one bin. A value that was seen once is blurred as far as its neighbours."""
    levels = (np.arange(N_QUANTILES) + 0.5 - 1e-6) / N_QUANTILES
    at = np.searchsorted(np.cumsum(weights), levels * weights.sum())
    reach = np.where(counts[at] > 1, 0, math.ceil(len(x) / N_QUANTILES))
    sides = np.clip([at - reach, at + reach], 0, len(x) - 1)
    return x[at] + (x[sides] - x[at]) / 2
