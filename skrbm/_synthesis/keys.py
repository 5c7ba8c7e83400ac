"""Guessing which columns say whose row it is, and which others those settle.

Where a table could be read both ways, the guess is that its values are people.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from skrbm._arrays import unique_rows
from skrbm._columns.column import Column
from skrbm._synthesis.agreement import (
    are_arbitrary,
    crossing,
    first_copies,
    first_values,
    leaves_a_mark,
    settled_by,
    settled_by_few,
    without_filler,
)
from skrbm._synthesis.identifiers import (
    HINT,
    MAX_USUAL_ROWS,
    NAME_PART,
    holds_digits,
    holds_measures,
    is_code,
    is_measure,
    looks_like_identifier,
    mostly_repeats,
    names_people,
    typical_rows,
)

#: A column with fewer values than this is never guessed to be a key.
MIN_KEY_VALUES = 10
#: The same for a column that is an identifier, or is named like a key.
MIN_NAMED_VALUES = 5
#: With fewer values, a name beside its code is likelier months or grades than people.
MANY_VALUES = 20
#: Values that have at least this many rows each may be places rather than people. It is
#: more than a year of monthly visits.
MIN_TOWN_ROWS = 13
#: The most negative values, such as −1 for "unknown", in a column of people's numbers.
MAX_NEGATIVE_CODES = 5
#: The share of a column's values that may break a rule on their numbers of rows.
EXCEPTIONS = 0.1


class Guess(NamedTuple):
    """Positions of columns."""

    #: Those that are taken for people, the entity first.
    keys: list[int]
    #: Those that could be people. Any that is no key keeps its common values.
    doubts: list[int]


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
    min_count: int,
) -> Guess:
    """The columns that say whose row it is.

    `codes` are the `codes_of` the columns. `identifiers` that repeat are keys.
    """
    originals = np.unique(first_copies(codes))
    codes, columns = codes[originals], [column.take(originals) for column in columns]
    # Every column would seem to settle the others in rows that are equal.
    distinct = codes[unique_rows(codes)[0]]
    n_values = np.array([len(np.unique(x[x >= 0])) for x in codes.T])
    log_sizes, repeats = np.log(n_values.clip(1)), n_values < np.sum(codes >= 0, axis=0)

    hinted = [j for j, name in enumerate(names) if HINT.fullmatch(str(name))]
    keys, towns = dict[int, _Key](), []
    for j in np.flatnonzero(repeats).tolist():
        column = columns[j]
        is_named = j in identifiers or looks_like_identifier(column, names[j])
        if n_values[j] < (MIN_NAMED_VALUES if is_named else MIN_KEY_VALUES):
            continue
        settled = settled_by(distinct, j)
        settled |= settled_by_few(codes, j, column) & (2 * n_values >= n_values[j])
        key = without_filler(codes, j, settled)
        counts = np.unique(key[key >= 0], return_counts=True)[1]
        traits = are_arbitrary(codes, j, column, settled)
        record = log_sizes @ traits
        is_nested = _are_nested(codes[:, traits])
        is_key = traits.any() and _are_people(column, counts, record, is_nested)
        is_key = is_key and not _is_amount(column, key, codes[:, traits], min_count)
        is_sure = is_named or (is_code(column) and holds_digits(column))
        if not (is_sure or is_key or is_code(column)):
            continue
        has_regions = is_nested and np.all(2 * n_values[traits] <= n_values[j])
        if not (is_sure or j in hinted) and has_regions and _are_crowded(counts):
            towns.append(j)
            continue
        explained = (counts.sum() - n_values[j]) * (log_sizes @ settled)
        rank = is_named, bool(column.labels), not is_measure(column), n_values[j]
        keys[j] = _Key(settled, record, explained, rank)
    # Of people and the years in which they were seen, the people have more values.
    order = sorted(range(len(names)), key=lambda j: (j not in hinted, -n_values[j]))
    rest = (j for j in order if j not in keys and j not in towns and repeats[j])
    signs = {j: _n_signs(columns, codes, j, j in hinted) for j in rest}
    likely = [j for j, n in signs.items() if n > 1]
    # Beside a column that is named for people, a few subjects are those that they take.
    subjects = [j for j in hinted if "subject" in str(names[j]).lower()]
    people = [j for j in [*keys, *likely] if j in hinted or names_people(names[j])]
    if any(j not in subjects for j in people):
        likely = [j for j in likely if j not in subjects or n_values[j] >= MANY_VALUES]
    named = [j for j in signs if NAME_PART.fullmatch(str(names[j]))]
    doubts = [j for j in order if j in towns or j in named or signs.get(j)]
    if not keys:
        sure = [j for j in likely if j in hinted] or likely[:1]
        return Guess(sure, [j for j in doubts if not sure or columns[j].labels])

    best = max(keys, key=lambda j: keys[j].explained)
    aliases = [j for j in keys if keys[best].settled[j] and keys[j].settled[best]]
    entity = max(aliases, key=lambda j: keys[j].rank)

    def is_group(j: int) -> bool:
        """A group of the entity's people, such as their town, has a poorer record."""
        is_plain = keys[j].record < log_sizes[entity]
        return keys[entity].settled[j] and is_plain and not names_people(names[j])

    others = [j for j in keys if not (j in aliases or is_group(j))]
    others += [j for j in likely if j in hinted or n_values[j] > n_values[entity]]
    if names_people(names[entity]):
        return Guess([entity, *others], [])
    # Beside an entity, a number with one sign is the time, and settled text a group.
    doubts = [j for j in doubts if columns[j].labels and not keys[entity].settled[j]]
    found = sorted([entity, *others], key=lambda j: j not in hinted)
    return Guess(found, doubts)


def _n_signs(columns: list[Column], codes: np.ndarray, j: int, is_hinted: bool) -> int:
    """How much speaks for people in a column that has no traits. Two signs decide."""
    column, n_values = columns[j], codes.max(axis=0) + 1
    counts = np.bincount(codes[codes[:, j] >= 0, j])
    if n_values[j] < (MIN_NAMED_VALUES if is_hinted else MIN_KEY_VALUES):
        return 0
    if is_measure(column) or (column.labels and holds_measures(column)):
        return 0
    if typical_rows(counts) > MAX_USUAL_ROWS and not is_hinted:
        return 0
    first, is_many = first_values(codes, j), bool(n_values[j] >= MANY_VALUES)
    partners = n_values[crossing(first, j)]
    is_larger = bool(np.any(partners <= n_values[j]))
    if column.labels is not None:
        # A number that is crossed may be the year, but text seldom is.
        crossed = bool(len(partners)) + is_larger
        is_town = np.sum(n_values[settled_by(codes, j)] > 2) > 1
        return (
            is_hinted + crossed + (is_many and (is_hinted or not (crossed or is_town)))
        )
    crossed = is_larger or (is_hinted and bool(len(partners)))
    if not crossed and np.quantile(counts, EXCEPTIONS) <= 1:
        return int(is_hinted)
    # A scale has even gaps. Between numbers that were drawn by lot, a gap is most often
    # under half or over twice the next.
    gaps = np.diff(column.distinct()[0]).astype(float)
    is_uneven = is_many and bool(np.median(np.abs(np.diff(np.log2(gaps)))) >= 1)
    are_ordered = np.array([x.labels is None for x in columns])
    return is_hinted + crossed + (is_uneven or leaves_a_mark(first, j, are_ordered))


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


def _is_amount(
    column: Column, key: np.ndarray, traits: np.ndarray, min_count: int
) -> bool:
    """Whether a column of numbers is a quantity, although it settles some `traits`.

    Each sum that a tax law allows can settle a class of income, and a survey's weight a
    sex. But few rows share those, and either the traits do not tell the values apart,
    or the column runs into the negative.
    """
    if column.labels is not None:
        return False
    is_keyed = (key >= 0) & (column.cells != 0)
    _, inverse, counts = np.unique(
        key[is_keyed], return_inverse=True, return_counts=True
    )
    repeated = traits[is_keyed][counts[inverse] > 1]
    if 2 * len(repeated) >= len(key):
        return False
    if len(np.unique(column.cells[column.cells < 0])) > MAX_NEGATIVE_CODES:
        return True
    if len(repeated) and 2 * len(unique_rows(repeated)[0]) >= np.sum(counts > 1):
        return False
    # A number in `min_count` rows would pass for common, but may be one customer's.
    is_mostly_zero = 2 * np.sum(column.cells == 0) > len(key)
    return bool(is_mostly_zero or counts.max(initial=0) < max(min_count, 2))


def _are_nested(traits: np.ndarray) -> bool:
    """Whether one of these columns settles the others, as a region does its country."""
    traits = traits[(traits >= 0).all(axis=1)]
    if not traits.size:
        return True
    return len(unique_rows(traits)[0]) == max(len(np.unique(x)) for x in traits.T)


def _are_crowded(counts: np.ndarray) -> bool:
    """Whether values with these `counts` have as many rows each as towns do."""
    has_cities = typical_rows(counts) > MAX_USUAL_ROWS
    return bool(has_cities or np.quantile(counts, EXCEPTIONS) >= MIN_TOWN_ROWS)
