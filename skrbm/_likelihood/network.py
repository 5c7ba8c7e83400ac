"""Sums over the unknown units of a general Boltzmann machine.

A row is a state in which NaN marks each unit that is hidden or was not observed. It
is summed exactly if it has at most `MAX_UNKNOWN` of them, and else by mean field, so
its answer depends on that row alone. Everything here is in float64.
"""

from collections.abc import Iterator
from functools import cache

import numpy as np
from scipy.special import entr, expit, logsumexp

from skrbm._arrays import row_blocks
from skrbm._likelihood.gaps import MEAN_FIELD_STEPS
from skrbm._network import Network

#: The most unknown units of a row that are summed out exactly.
MAX_UNKNOWN = 20
#: The most units for an exact log Z.
MAX_UNITS = 30
#: Rows share a table while their log weights stay this near it, so none underflows.
_MAX_SPREAD = 300.0


@cache
def _bit_patterns(n_bits: int) -> np.ndarray:
    return (np.arange(2**n_bits)[:, None] >> np.arange(n_bits) & 1).astype(float)


class _Enumeration:
    """Every state of k units, for rows that differ only in the `fields` they give.

    Cut a state into halves l and r. Its weight is left[row, l]·table[l, r]·right[row,
    r], so a row costs a matrix product and not 2ᵏ exponentials.
    """

    def __init__(self, weights: np.ndarray, fields: np.ndarray) -> None:
        half, centre = len(weights) // 2, fields.mean(axis=0)
        cuts = first, second = slice(half), slice(half, None)
        self.halves = _bit_patterns(half), _bit_patterns(len(weights) - half)
        pairs = list(zip(cuts, self.halves, strict=True))
        own = [Network(weights[c, c], centre[c]).energy(bits) for c, bits in pairs]
        table = self.halves[0] @ weights[first, second] @ self.halves[1].T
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
        return np.hstack([left @ self.halves[0], right @ self.halves[1]])

    def products(self) -> np.ndarray:
        """E[ssᵀ] summed over the rows, (k, k)."""
        mass, (left, right) = self.table * (self.left.T @ self.right), self.halves
        across = left.T @ mass @ right
        return np.block(
            [
                [(left.T * mass.sum(axis=1)) @ left, across],
                [across.T, (right.T * mass.sum(axis=0)) @ right],
            ]
        )


def _enumerations(
    network: Network, rows: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray, _Enumeration]]:
    """Sets of rows that can afford an exact sum, their unknown units, and that sum."""
    unknown = np.isnan(rows)
    fields = network.field(np.where(unknown, 0, rows))
    alike: dict[bytes, list[int]] = {}
    for row in np.flatnonzero(unknown.sum(axis=1) <= MAX_UNKNOWN).tolist():
        alike.setdefault(unknown[row].tobytes(), []).append(row)
    for numbers in map(np.array, alike.values()):
        units = np.flatnonzero(unknown[numbers[0]])
        weights = network.weights[units[:, None], units]
        for block in row_blocks(len(numbers), 2 ** (len(units) // 2)):
            these = numbers[block]
            given = fields[these[:, None], units]
            if np.abs(given - given.mean(axis=0)).sum(axis=1).max() <= _MAX_SPREAD:
                yield these, units, _Enumeration(weights, given)
            else:
                for i in range(len(these)):
                    yield these[[i]], units, _Enumeration(weights, given[[i]])


def _mean_field(network: Network, rows: np.ndarray, start: np.ndarray) -> np.ndarray:
    """The best independent units. Updating one at a time never raises the bound."""
    unknown = np.isnan(rows)
    means = np.where(unknown, start, rows)
    # A fixed count of steps: a test of convergence would involve the other rows.
    for _ in range(MEAN_FIELD_STEPS):
        for unit in np.flatnonzero(unknown.any(axis=0)):
            field = means @ network.weights[unit] + network.bias[unit]
            np.copyto(means[:, unit], expit(field), where=unknown[:, unit])
    return means


def posterior(
    network: Network, rows: np.ndarray, start: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's mean state and free energy. Mean field begins at the means `start`."""
    unknown = np.isnan(rows)
    means = np.where(unknown, 0, rows)
    free_energy = network.energy(means)
    for these, units, exact in _enumerations(network, rows):
        means[these[:, None], units] = exact.means()
        free_energy[these] -= exact.log_sums
    if len(these := np.flatnonzero(unknown.sum(axis=1) > MAX_UNKNOWN)):
        means[these] = guess = _mean_field(network, rows[these], start)
        entropy = np.sum(entr(guess) + entr(1 - guess), axis=1, where=unknown[these])
        free_energy[these] = network.energy(guess) - entropy
    return means, free_energy


def exact_products(network: Network, rows: np.ndarray) -> np.ndarray:
    """E[ssᵀ] averaged over rows of bits, each with at most `MAX_UNKNOWN` NaNs."""
    means, covariance = rows.copy(), np.zeros_like(network.weights)
    for these, units, exact in _enumerations(network, rows):
        means[these[:, None], units] = own = exact.means()
        covariance[units[:, None], units] += exact.products() - own.T @ own
    return (means.T @ means + covariance) / len(rows)


def exact_log_partition(network: Network) -> float:
    """log Z, as a sum over rows that fix some units and leave the rest unknown."""
    n_units = len(network.bias)
    if n_units > MAX_UNITS:
        raise ValueError(
            f"An exact sum would run over 2^{n_units} states, above the limit of "
            f'2^{MAX_UNITS}. Use method="ais", which estimates it.'
        )
    n_fixed = max(n_units - 16, 0)
    rows = np.full((2**n_fixed, n_units), np.nan)
    rows[:, :n_fixed] = _bit_patterns(n_fixed)
    return float(logsumexp(-posterior(network, rows, np.zeros(n_units))[1]))
