"""How the rows that share a cell of one column compare in the other columns."""

import math
from typing import Any

import numpy as np
from scipy.special import rel_entr

from skrbm._arrays import unique_rows
from skrbm._columns.column import DAY, Column

#: The nats by which a pattern must beat chance, beyond what trying every pair costs.
EVIDENCE = 5.0
#: Cohen's kappa from which a key settles a column. It allows for a few typos and moves.
MIN_AGREEMENT = 0.9
#: The most pairs of rows that one value adds to the evidence for a key, so that a
#: single common value such as 0 cannot make one.
MAX_PAIRS_A_VALUE = 3
#: The same in the search for fixed columns, which needs more to see a rare change.
MAX_PAIRS_A_PERSON = 50
#: The most pairs of rows that are compared for one column.
MAX_PAIRS = 2000
#: Equal rows are copies if independent columns would give fewer copies a row.
MAX_CHANCE_COPIES = 0.1


def find_fixed(codes: np.ndarray, owners: np.ndarray) -> list[int]:
    """The columns on which the rows of one person agree."""
    agrees = _agreement(codes, _pairs(owners, MAX_PAIRS_A_PERSON))[0]
    return np.flatnonzero(agrees).tolist()


def first_copies(codes: np.ndarray) -> np.ndarray:
    """For each row, the first that is equal to it, unless chance makes rows equal."""
    firsts, inverse = unique_rows(codes)
    chances = [_chance(x) for x in codes[firsts].T]
    is_varied = len(firsts) ** 2 >= 2 * len(codes)
    if is_varied and len(firsts) * math.prod(chances) < MAX_CHANCE_COPIES:
        return firsts[inverse]
    return np.arange(len(codes))


def codes_of(columns: list[Column]) -> np.ndarray:
    """Each cell's place among its column's values, or −1 if it is missing."""
    return np.stack([column.distinct()[1] for column in columns], axis=1)


def without_filler(codes: np.ndarray, j: int, settled: np.ndarray) -> np.ndarray:
    """Column j, less its commonest value if that, like "guest", is not one person."""
    key = codes[:, j]
    is_commonest = key == np.bincount(key[key >= 0], minlength=1).argmax()
    others = codes[:, settled & (np.arange(len(settled)) != j)].T
    # A filler's rows agree hardly more than any do. One person's do, despite moves.
    is_filler = all(
        _chance(x[is_commonest]) - _chance(x) < (1 - MIN_AGREEMENT) * (1 - _chance(x))
        for x in others
    )
    return np.where(is_commonest & (is_filler and len(others) > 0), -1, key)


def _chance(codes: np.ndarray) -> float:
    """The probability that two observed cells are equal."""
    counts = np.bincount(codes[codes >= 0]).astype(float)
    return float(counts @ counts / counts.sum() ** 2) if counts.any() else 1.0


def _pairs(key: np.ndarray, most_a_value: int) -> np.ndarray:
    """Pairs of rows with the same `key`, (n_pairs, 2), in no order."""
    generator = np.random.default_rng(0)
    # Shuffled, since a column that seldom changes agrees between neighbouring rows.
    rows = generator.permutation(np.flatnonzero(key >= 0))
    rows = rows[np.argsort(key[rows], kind="stable")]
    places = np.arange(len(rows)) - np.searchsorted(key[rows], key[rows])
    seconds = np.flatnonzero((places > 0) & (places <= most_a_value))
    return rows[generator.permutation(seconds)[:, None] - [0, 1]]


def _agreement(
    codes: np.ndarray, pairs: np.ndarray, among: Any = None
) -> tuple[np.ndarray, np.ndarray]:
    """Which columns agree within the `pairs` of rows, and their nats against chance.

    Chance is how often the rows `among` agree, by default those of the pairs.
    """
    a, b = codes[pairs.T]
    seen = (a >= 0) & (b >= 0)
    n_pairs = seen.sum(axis=0).clip(1)
    share, chance = np.sum(seen & (a == b), axis=0) / n_pairs, np.ones(len(n_pairs))
    for k in np.flatnonzero(may_agree := share >= MIN_AGREEMENT):
        chance[k] = _chance(codes[pairs.ravel() if among is None else among, k])
    evidence = n_pairs * (rel_entr(share, chance) + rel_entr(1 - share, 1 - chance))
    return may_agree & (share - chance >= MIN_AGREEMENT * (1 - chance)), evidence


def settled_by(codes: np.ndarray, j: int) -> np.ndarray:
    """Which columns agree, and not by chance, in rows that agree in column j."""
    pairs = _pairs(codes[:, j], MAX_PAIRS_A_VALUE)[:MAX_PAIRS]
    agrees, evidence = _agreement(codes, pairs)
    result = agrees & (evidence > _least_evidence(codes))
    result[j] = True
    return result


def settled_by_few(codes: np.ndarray, j: int, column: Column) -> np.ndarray:
    """As `settled_by`, if only one or two values repeat, as frequent customers do."""
    # Amounts that are 0 together are no person.
    is_zero = column.cells == 0 if column.labels is None else False
    pairs = _pairs(np.where(is_zero, -1, codes[:, j]), MAX_PAIRS_A_PERSON)[:MAX_PAIRS]
    agrees, evidence = _agreement(codes, pairs, slice(None))
    return agrees & (evidence > _least_evidence(codes))


def are_arbitrary(
    codes: np.ndarray, j: int, key: Column, settled: np.ndarray
) -> np.ndarray:
    """Which `settled` columns are no formula of column j, as a band is of an age."""
    result = settled & (np.arange(len(settled)) != j)
    if key.labels is not None:
        return result
    values, rows = np.unique(key.cells, return_index=True)
    orders = [rows]
    if key.time:  # The day of the week is a formula of a date.
        orders.append(rows[np.argsort(values // DAY % 7, kind="stable")])
    shuffled = np.random.default_rng(0).permutation(rows)
    for k in np.flatnonzero(result):
        # A formula changes far less between neighbouring values than between others.
        *steps, usual = (
            np.abs(np.diff(codes[x, k])).sum() for x in (*orders, shuffled)
        )
        result[k] = 2 * min(steps) > usual
    return result


def first_values(codes: np.ndarray, j: int) -> np.ndarray:
    """The rows of column j's lowest values, as many as are compared, in its order."""
    rows = np.random.default_rng(0).permutation(np.flatnonzero(codes[:, j] >= 0))
    return codes[rows[np.argsort(codes[rows, j], kind="stable")][:MAX_PAIRS]]


def crossing(codes: np.ndarray, j: int) -> np.ndarray:
    """Which columns tell apart the rows of each value of column j, as years do."""

    def n_repeats(key: np.ndarray) -> np.ndarray:
        pairs = np.where(codes < 0, -1, key[:, None] * (codes.max() + 1) + codes)
        pairs = np.sort(pairs, axis=0)
        return np.sum((np.diff(pairs, axis=0) == 0) & (pairs[1:] >= 0), axis=0)

    # Rows that are equal in the rest too may have been dropped as copies.
    logs = np.log([_chance(x) for x in codes.T])
    differs = -np.expm1(np.minimum(logs.sum() - logs[j] - logs, 0))
    by_chance = differs * n_repeats(np.random.default_rng(0).permutation(codes[:, j]))
    is_seldom = n_repeats(codes[:, j]) <= (1 - MIN_AGREEMENT) * by_chance
    return is_seldom & (by_chance > _least_evidence(codes))


def leaves_a_mark(codes: np.ndarray, j: int, are_ordered: np.ndarray) -> bool:
    """Whether rows with one number are alike, and those with the next number are not.

    That holds of people's numbers, and not of a quantity such as an age. The rows are
    in the order of column j.
    """
    generator = np.random.default_rng(0)
    for k in np.flatnonzero(np.arange(codes.shape[1]) != j):
        seen = codes[:, k] >= 0
        is_same, x = np.diff(codes[seen, j]) == 0, codes[seen, k]
        if is_same.all() or not is_same.any():
            continue
        steps = np.abs(np.diff([x, generator.permutation(x)]))
        near, usual = steps if are_ordered[k] else np.sign(steps)
        within, between = near[is_same].mean(), near[~is_same].mean()
        variance = near.var() * (1 / is_same.sum() + 1 / np.sum(~is_same))
        is_clear = between - within > math.sqrt(2 * variance * _least_evidence(codes))
        # Neighbouring numbers' rows must be more like any two than like one number's.
        if is_clear and between - within > usual.mean() - between:
            return True
    return False


def _least_evidence(codes: np.ndarray) -> float:
    return EVIDENCE + 2 * math.log(codes.shape[1])
