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
    """Among the columns `bits`, which have some ones and no missing cells."""
    is_on, found = cells == 1, list[Dummies]()
    cost = EVIDENCE + 2 * math.log(len(bits) or 1)
    # Complete groups come first. A flag within a category is rarer than that is.
    commonest = sorted(bits, key=lambda j: -is_on[:, j].sum())
    for waiting, has_none in (bits, False), (commonest, False), (bits, True):
        while waiting := [j for j in waiting if all(j not in x.columns for x in found)]:
            group, evidence = _exclusive(is_on, waiting)
            if has_none:  # A rare flag can fit into the gaps of any group.
                is_kept = (evidence > cost) | (
                    group == group[0] + np.arange(len(group))
                )
                group, evidence = group[is_kept], evidence[is_kept]
            is_complete = is_on[:, group].any(axis=1).all()
            if evidence.sum() > cost and (has_none or is_complete):
                found.append(Dummies(sorted(group.tolist()), not is_complete))
            waiting = waiting[1:]
    return found


def _exclusive(is_on: np.ndarray, which: list[int]) -> tuple[np.ndarray, np.ndarray]:
    """Each column that is never on with one taken before it, and the nats in that."""
    group, evidence, is_covered = [], [], np.zeros(len(is_on), bool)
    for j in which:
        if not is_covered[is_on[:, j]].any():
            evidence.append(-is_on[:, j].sum() * math.log1p(-is_covered.mean()))
            group.append(j)
            is_covered |= is_on[:, j]
    return np.array(group), np.array(evidence)
