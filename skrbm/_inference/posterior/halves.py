"""Exact sums over the unknown sites of a general machine, in float64."""

import math
from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from skrbm._arrays import HOST, row_blocks, zeros
from skrbm._inference.posterior.base import Posterior, choose
from skrbm._inference.states import digits
from skrbm._models.general import GeneralMachine
from skrbm._models.lateral import Lateral, Sites
from skrbm._models.phase import Phase
from skrbm._random import Stream

#: Rows share a table while their log weights stay this near it, so none underflows.
_MAX_SPREAD = 300.0


def patterns(sites: Sites, which: np.ndarray) -> np.ndarray:
    """Every state of the units of the sites with these numbers."""
    return _patterns(*(tuple(x[which].tolist()) for x in (sites.sizes, sites.widths)))


@lru_cache(maxsize=64)
def _patterns(sizes: tuple[int, ...], widths: tuple[int, ...]) -> np.ndarray:
    codes = digits(np.arange(math.prod(sizes)), sizes, HOST)
    # A bit's one unit stands for its last state.
    own = [np.arange(n - width, n) for n, width in zip(sizes, widths, strict=True)]
    return 1.0 * (np.repeat(codes, widths, axis=1) == np.concat([[], *own]))


class _Table:
    """Every state of k units, for rows that differ only in the `fields` they give.

    Cut a state into `halves` l and r. Its weight is left[row, l]·table[l, r]·right[row,
    r], so a row costs a matrix product and not 2ᵏ exponentials.
    """

    def __init__(
        self, halves: list[np.ndarray], coupling: Lateral, fields: np.ndarray
    ) -> None:
        half, centre, self.halves = halves[0].shape[1], fields.mean(axis=0), halves
        cuts = first, second = slice(half), slice(half, None)
        pairs = list(zip(cuts, self.halves, strict=True))
        own = [coupling.part(c, c).energy(bits, centre[c]) for c, bits in pairs]
        table = coupling.part(first, second).up(self.halves[0]) @ self.halves[1].T
        table -= own[0][:, None]
        table -= own[1]
        top = table.max()
        table -= top
        self.table = np.exp(np.maximum(table, -700, out=table), out=table)

        left, self.right = (
            np.exp((fields - centre)[:, c] @ bits.T) for c, bits in pairs
        )
        totals = np.vecdot(left @ self.table, self.right)
        self.left = left / totals[:, None]
        self.log_sums = np.log(totals) + top

    def means(self) -> np.ndarray:
        """E[s], (n_rows, k)."""
        left = self.left * (self.right @ self.table.T)
        right = self.right * (self.left @ self.table)
        return np.concat([left @ self.halves[0], right @ self.halves[1]], axis=1)

    def sample(self, stream: Stream) -> np.ndarray:
        """A left half, and a right one given it: (n_rows, k)."""
        left = choose(self.left * (self.right @ self.table.T), stream)
        right = choose(self.right * self.table[left], stream)
        return np.concat([self.halves[0][left], self.halves[1][right]], axis=1)

    def products(self) -> np.ndarray:
        """E[ssᵀ] summed over the rows, (k, k)."""
        mass, (left, right) = self.table * (self.left.T @ self.right), self.halves
        across = left.T @ mass @ right
        top = np.concat([(left.T * mass.sum(axis=1)) @ left, across], axis=1)
        bottom = np.concat([across.T, (right.T * mass.sum(axis=0)) @ right], axis=1)
        return np.concat([top, bottom])


class OverHalves(Posterior[GeneralMachine]):
    """One table for each set of rows that lack the same units."""

    def free_energy(self) -> np.ndarray:
        energies = self.model.free_energy(self.filled(0))
        for rows, _, table in self._tables():
            energies[rows] -= table.log_sums
        return energies

    def means(self) -> tuple[np.ndarray, np.ndarray]:
        means = self.v.copy()
        for rows, units, table in self._tables():
            means[rows[:, None], units] = table.means()
        return means, means

    def sample(self, n_steps: int, stream: Stream) -> np.ndarray:
        states = self.v.copy()
        for rows, units, table in self._tables():
            states[rows[:, None], units] = table.sample(stream)
        return states

    def phase(self) -> Phase:
        """The rows' means, and the covariance about them."""
        means = self.v.copy()
        covariance = zeros(self.model.shape, self.model.visible.bias)
        for rows, units, table in self._tables():
            means[rows[:, None], units] = own = table.means()
            covariance[units[:, None], units] += table.products() - own.T @ own
        return Phase(means, means, 1 / len(means), covariance=covariance)

    def _tables(self) -> Iterator[tuple[np.ndarray, np.ndarray, _Table]]:
        """Sets of rows, their unknown units, and the sum over those."""
        fields, unknown = self.model.field(self.filled(0)), self.missing
        alike: dict[bytes, list[int]] = {}
        for row in np.flatnonzero(unknown.any(axis=1)).tolist():
            alike.setdefault(unknown[row].tobytes(), []).append(row)
        for numbers in map(np.array, alike.values()):
            units = np.flatnonzero(unknown[numbers[0]])
            coupling = self.model.coupling.part(units, units)
            sites = self.model.sites
            which = np.flatnonzero(unknown[numbers[0], sites.bounds[:-1]])
            bits = np.cumulative_sum(np.log2(sites.sizes[which]), include_initial=True)
            cut = np.abs(bits - bits[-1] / 2).argmin()
            halves = [patterns(sites, own) for own in np.split(which, [cut])]
            for block in row_blocks(len(numbers), max(map(len, halves))):
                rows = numbers[block]
                given = fields[rows[:, None], units]
                if np.abs(given - given.mean(axis=0)).sum(axis=1).max() <= _MAX_SPREAD:
                    yield rows, units, _Table(halves, coupling, given)
                else:
                    for i in range(len(rows)):
                        yield rows[[i]], units, _Table(halves, coupling, given[[i]])
