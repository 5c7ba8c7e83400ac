"""Real rare values, and real people, among the rows of any synthesizer."""

import numpy as np

from skrbm._arrays import unique_rows
from skrbm._columns.column import Column
from skrbm._synthesis.identifiers import is_measure
from skrbm._synthesis.people import People

#: A share of the synthetic rows, and the same share of the held-out ones or NaN.
Rates = tuple[float, float]

#: A column whose real values make up less than this share of its synthetic cells,
#: beyond twice their held-out share, was replaced. It would hide matches in the others.
MIN_REAL_SHARE = 0.01
#: A value is someone's own if held-out rows should have it this many times and never
#: do. By chance, that happens less than once in a thousand.
MIN_EXPECTED = 7


def rare_values(column: Column, people: People, parts: list[np.ndarray]) -> Rates:
    """How often a cell is one that few real `people` share.

    `parts` has the column's real rows, its synthetic ones, and any held-out ones.
    """
    x, real = column.cells, parts[0]
    counts = people.counts(x[real])
    is_rare = counts < people.min_count
    # A value that new people should have often, and never have, is someone's own.
    for rows in parts[2:]:
        is_expected = counts * len(rows) / len(real) >= MIN_EXPECTED
        is_rare |= is_expected & ~np.isin(x[real], x[rows])
    return _rates(np.isin(x, x[real][is_rare & ~column.missing()[real]]), parts)


def real_people(
    columns: list[Column], people: People, parts: list[np.ndarray]
) -> Rates:
    """How often the fixed columns hold a combination that few real `people` share."""
    which = list(range(len(columns))) if people.entity is None else list(people.fixed)
    if people.entity is not None and is_measure(columns[people.entity]):
        which.append(people.entity)
    codes = [np.zeros(len(columns[0].cells), dtype=int)]
    for j in which:
        x = np.unique(columns[j].cells, return_inverse=True)[1]
        drawn, held_out = _rates(np.isin(x, x[parts[0]]), parts)
        if drawn > min(2 * np.nan_to_num(held_out) + MIN_REAL_SHARE, 0.5):
            codes.append(x)
    combinations = unique_rows(np.stack(codes, axis=1))[1]
    return rare_values(Column(combinations), people, parts)


def _rates(is_match: np.ndarray, parts: list[np.ndarray]) -> Rates:
    drawn, held_out, *_ = *(float(is_match[rows].mean()) for rows in parts[1:]), np.nan
    return drawn, held_out
