"""Columns of zeros and ones that stand for one category, and are modelled as that."""

import math
from typing import NamedTuple

import numpy as np

from skrbm._synthesis.agreement import EVIDENCE


class Dummies(NamedTuple):
    """At most one of the `columns` is on. The RBM has its number in the first."""

    columns: list[int]
    #: Whether a row can have none on, which is then one more category.
    has_none: bool

    def codes(self, x: np.ndarray) -> np.ndarray:
        """For each of the rows `x`; NaN if its cells leave that open."""
        bits = x[:, self.columns]
        is_on = np.c_[bits == 1, np.all(bits == 0, axis=1) & self.has_none]
        return np.where(is_on.any(axis=1), is_on.argmax(axis=1), np.nan)

    def bits(self, x: np.ndarray) -> np.ndarray:
        """The cells of its columns, from the RBM's rows `x`."""
        return x[:, self.columns[:1]] == np.arange(len(self.columns))

    def is_broken(self, x: np.ndarray) -> np.ndarray:
        totals = x[:, self.columns].sum(axis=1)
        return (totals > 1) | (totals < 1 - self.has_none)


def find_dummies(cells: np.ndarray, bits: list[int]) -> list[Dummies]:
    """Among the columns `bits`, which have no missing cells."""
    is_on, waiting, found = cells == 1, list(bits), []
    cost = EVIDENCE + 2 * math.log(len(bits) or 1)
    while waiting:
        group, is_covered, evidence = [], np.zeros(len(cells), bool), []
        for j in waiting:
            if not is_covered[is_on[:, j]].any():
                # How unlikely it is that its ones miss all those of the others.
                evidence.append(-is_on[:, j].sum() * math.log1p(-is_covered.mean()))
                group.append(j)
                is_covered |= is_on[:, j]
        if not is_covered.all():  # A rare flag can fit into the gaps of any group.
            is_kept = np.array(evidence) > cost
            is_kept |= np.array(group) == group[0] + np.arange(len(group))
            group, evidence = (
                np.compress(is_kept, x).tolist() for x in (group, evidence)
            )
        if sum(evidence) > cost:
            found.append(Dummies(group, not is_on[:, group].any(axis=1).all()))
            waiting = [j for j in waiting if j not in group]
        else:
            del waiting[0]
    return found
