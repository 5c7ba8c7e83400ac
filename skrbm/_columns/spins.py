"""Columns of −1 and +1. The model is one of bits, in which −1 is 0."""

import warnings

import numpy as np

from skrbm._arrays import Array, namespace
from skrbm._columns.reading import Table


def to_bits(x: Array) -> Array:
    return namespace(x).clip((x + 1) / 2, 0.0, 1.0)


def from_bits(x: Array) -> Array:
    return 2 * x - 1


def are_spins(table: Table, which: list[int]) -> bool:
    """Whether these numeric columns have a −1, and no observed cell but that or +1."""
    other = table.find(which, lambda x: (np.abs(x) != 1) & ~np.isnan(x))
    return not other and bool(table.find(which, lambda x: x < 0))


def check(table: Table, which: list[int]) -> None:
    """Warn if these columns hold neither spins nor their means."""
    if found := table.find(which, lambda x: np.abs(x) > 1 + 1e-6):
        effect = "clipped to [-1, 1]. Scale it first"
    elif not table.find(which, lambda x: x < 0):
        found = table.find(which, lambda x: x == 0)
        effect = "read as halfway. Pass 2 * X - 1 for bits, and NaN for unknown cells"
    if found:
        warnings.warn(
            f"The model was fitted to spins of -1 and +1, but column {found[0]!r} "
            f"holds {found[1]:g}, which is {effect}.",
            UserWarning,
            stacklevel=2,
        )
