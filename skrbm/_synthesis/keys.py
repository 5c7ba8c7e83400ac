"""Guessing which columns say whose row it is, and which others those settle.

Where a table could be read both ways, the guess is that its values are people.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import rel_entr

from skrbm._arrays import unique_rows
from skrbm._columns.column import DAY, Column
from skrbm._synthesis.identifiers import (
    MAX_USUAL_ROWS,
    holds_digits,
    is_code,
    is_measure,
    looks_like_identifier,
    mostly_repeats,
    names_people,
    typical_rows,
)

#: The nats by which a pattern must beat chance, beyond what trying every pair costs.
EVIDENCE = 5.0
#: A column with fewer values than this is never guessed to be a key.
MIN_KEY_VALUES = 10
#: The same for an identifier.
MIN_NAMED_VALUES = 5
#: With fewer values, a name beside its code is likelier months or grades than people.
MANY_VALUES = 20
#: Towns have at least so many rows each, which is more than a year of monthly visits.
MIN_TOWN_ROWS = 13
#: The share of the towns that may have fewer.
SMALL_TOWNS = 0.1
#: Cohen's kappa from which a key settles a column. It allows for a few typos and moves.
MIN_AGREEMENT = 0.9
#: The most pairs of rows that one value adds to the evidence for a key, so that a
#: single common value such as 0 cannot make one.
MAX_PAIRS_A_VALUE = 3
#: The same in the search for fixed columns, which needs more to see a rare change.
MAX_PAIRS_A_PERSON = 50
#: The most pairs of rows that are compared for one column.
MAX_PAIRS = 2000
#: Equal rows are copies if independent columns would make fewer than so many a row.
MAX_CHANCE_COPIES = 0.1


class _Key(NamedTuple):
    #: Which columns it settles, itself among them.
    settled: np.ndarray
    #: The log of the number of records that those could form, formulas aside.
    record: float
    #: The nats of the table that its repeats explain.
    explained: float
    #: Among keys of the same people, the highest names them.
    rank: tuple[Any, ...]


def find_keys(
    columns: list[Column],
    codes: np.ndarray,
    names: list[Any],
    identifiers: Sequence[int],
) -> tuple[list[int], list[int]]:
    """The keys' positions, the entity's first; and those of towns that could be keys.

    `codes` are the `codes_of` the columns. `identifiers` that repeat are keys.
    """
    originals = np.unique(first_copies(codes))
    codes, columns = codes[originals], [column.take(originals) for column in columns]
    # Every column would seem to settle the others in rows that are equal.
    distinct = codes[unique_rows(codes)[0]]
    n_values = np.array([len(np.unique(x[x >= 0])) for x in codes.T])
    log_sizes, repeats = np.log(n_values.clip(1)), n_values < np.sum(codes >= 0, axis=0)

    keys, towns = dict[int, _Key](), []
    for j in np.flatnonzero(repeats).tolist():
        column = columns[j]
        is_named = j in identifiers or looks_like_identifier(column, names[j])
        if n_values[j] < (MIN_NAMED_VALUES if is_named else MIN_KEY_VALUES):
            continue
        settled = _settled(distinct, j)
        settled |= _settled_by_few(codes, j, column) & (2 * n_values >= n_values[j])
        key = _without_filler(codes, j, settled)
        counts = np.unique(key[key >= 0], return_counts=True)[1]
        traits = _are_arbitrary(codes, j, column, settled)
        record = log_sizes @ traits
        is_nested = _are_nested(codes[:, traits])
        is_key = traits.any() and _are_people(column, counts, record, is_nested)
        is_sure = is_named or (is_code(column) and holds_digits(column))
        if not (is_sure or is_key or is_code(column)):
            continue
        has_regions = is_nested and np.all(2 * n_values[traits] <= n_values[j])
        if not is_sure and has_regions and _are_crowded(counts):
            towns.append(j)
            continue
        explained = (counts.sum() - n_values[j]) * (log_sizes @ settled)
        rank = is_named, bool(column.labels), not is_measure(column), n_values[j]
        keys[j] = _Key(settled, record, explained, rank)
    if not keys:
        return [], towns

    best = max(keys, key=lambda j: keys[j].explained)
    aliases = [j for j in keys if keys[best].settled[j] and keys[j].settled[best]]
    entity = max(aliases, key=lambda j: keys[j].rank)

    def is_group(j: int) -> bool:
        """A group of the entity's people, such as their town, has a poorer record."""
        is_plain = keys[j].record < log_sizes[entity]
        return keys[entity].settled[j] and is_plain and not names_people(names[j])

    return [entity, *(j for j in keys if not (j in aliases or is_group(j)))], towns


def _are_people(
    column: Column, counts: np.ndarray, record: float, is_nested: bool
) -> bool:
    """Whether values with these `counts` of rows have few enough to be people.

    `record` is the log of the number of combinations that their traits could form.
    """
    n_values, rows_each = len(counts), counts.mean()
    most_rows = max(math.exp(min(record, math.log(counts.sum()))), n_values / 2)
    if n_values >= MANY_VALUES and (record >= math.log(n_values / 2) or not is_nested):
        most_rows = max(most_rows, MAX_USUAL_ROWS)
    if is_measure(column):
        # The few equal fares are all of one class, yet are not one passenger.
        if is_nested and not mostly_repeats(column) and record < math.log(n_values):
            return False
        rows_each = typical_rows(counts)
    if is_measure(column) or n_values < MANY_VALUES:
        most_rows = min(most_rows, MAX_USUAL_ROWS)
    return bool(rows_each <= most_rows)


def _are_nested(traits: np.ndarray) -> bool:
    """Whether one of these columns settles the others, as a region does its country."""
    traits = traits[(traits >= 0).all(axis=1)]
    if not traits.size:
        return True
    return len(unique_rows(traits)[0]) == max(len(np.unique(x)) for x in traits.T)


def _are_crowded(counts: np.ndarray) -> bool:
    """Whether values with these `counts` have as many rows each as towns do."""
    has_cities = typical_rows(counts) > MAX_USUAL_ROWS
    return bool(has_cities or np.quantile(counts, SMALL_TOWNS) >= MIN_TOWN_ROWS)


def without_filler(codes: np.ndarray, j: int) -> np.ndarray:
    """Column j, less its commonest value if that, like "guest", is not one person."""
    return _without_filler(codes, j, _settled(codes, j))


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


def _without_filler(codes: np.ndarray, j: int, settled: np.ndarray) -> np.ndarray:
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


def _settled(codes: np.ndarray, j: int) -> np.ndarray:
    """Which columns agree, and not by chance, in rows that agree in column j."""
    pairs = _pairs(codes[:, j], MAX_PAIRS_A_VALUE)[:MAX_PAIRS]
    agrees, evidence = _agreement(codes, pairs)
    result = agrees & (evidence > EVIDENCE + 2 * math.log(codes.shape[1]))
    result[j] = True
    return result


def _settled_by_few(codes: np.ndarray, j: int, column: Column) -> np.ndarray:
    """As `_settled`, if only one or two values repeat, as frequent customers do."""
    # Amounts that are 0 together are no person.
    is_zero = column.cells == 0 if column.labels is None else False
    pairs = _pairs(np.where(is_zero, -1, codes[:, j]), MAX_PAIRS_A_PERSON)[:MAX_PAIRS]
    agrees, evidence = _agreement(codes, pairs, slice(None))
    return agrees & (evidence > EVIDENCE + 2 * math.log(codes.shape[1]))


def _are_arbitrary(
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
