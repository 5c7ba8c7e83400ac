"""Columns that name their rows. Fresh cells are made, and none of theirs is kept."""

import re
from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np

from skrbm._arrays import unique_rows
from skrbm._columns.column import TEXT, Column
from skrbm._columns.text import MIN_IDENTIFIERS, format_of, is_mostly_unique
from skrbm._synthesis.lookups import MANY_ROWS

#: A name that ends as "user_id", "User ID", "userId" or "USERID" do.
NAME = re.compile(
    r"((?<![A-Za-z])|(?<=[a-z])(?=[A-Z]))"
    r"(?i:(user|customer|client|patient|account|order|member|employee|person)?id"
    r"|uuid|guid|key|ssn|iban|phone|e-?mail|identifier)(?i:[ _]?(no|number|address))?$"
)
#: Text that is an identifier under any name: an e-mail address, or a UUID.
CONTENT = re.compile(r"\S+@\S+\.\w+|(?i:[\da-f]{8}(-?[\da-f]{4}){3}-?[\da-f]{12})")
#: Under such a name, a column with fewer values than both of these is a code: a share
#: of its cells, and a number.
MIN_DISTINCT = 0.1, 25
#: Whole numbers were dealt out if chance would have made so many more of them equal.
MIN_TIES = 7


def find_identifiers(columns: list[Column], names: Mapping[int, Any]) -> list[int]:
    """Those of the columns with these `names` that say who a row is."""
    cells = np.stack([column.cells for column in columns], axis=1, dtype=float)
    distinct = unique_rows(np.nan_to_num(cells, nan=np.inf))[0]
    found = set()
    for j, name in names.items():
        # Rows that were copied must not hide one. In a narrow table most rows repeat.
        is_thin = len(cells) < MANY_ROWS * len(np.unique(cells[:, j]))
        if is_identifier(columns[j].take(distinct) if is_thin else columns[j], name):
            found.add(j)
    aliases = {j for j in names for i in found if _is_alias(columns[j], columns[i])}
    return sorted(found | aliases)


def is_identifier(column: Column, name: Any) -> bool:
    """Whether these cells stand for who a row is, and not for what it is like."""
    cells = column.cells[~column.missing()]
    x, least = np.unique(cells), max(MIN_DISTINCT[0] * len(cells), 10)
    if column.time or len(x) < 3 or (column.labels is None and np.any(x % 1)):
        return False
    if NAME.search(str(name)) and len(x) >= min(least, len(cells), MIN_DISTINCT[1]):
        return True
    if column.labels is None:
        return _are_dealt_out(x.astype(float), len(cells))
    labels = [str(column.labels[k]) for k in x]
    if 2 * sum(bool(CONTENT.fullmatch(label)) for label in labels) > len(labels):
        return True
    if not (kind := format_of(column)):
        return is_mostly_unique(column)
    # Amounts and dates that are held as text need their own message.
    if kind == "dates" or not all(label.isdecimal() for label in labels):
        return False
    is_padded = len(set(map(len, labels))) == 1 and is_mostly_unique(column)
    return is_padded or _are_dealt_out(np.unique(np.array(labels, float)), len(cells))


def _are_dealt_out(x: np.ndarray, n_cells: int) -> bool:
    """Where the median gap is g, random cells meet with a chance of ln 2 / 2g each."""
    if len(x) < MIN_IDENTIFIERS:
        return False
    by_chance = len(x) * np.log(2) / (2 * np.median(np.diff(x)))
    return bool(by_chance >= MIN_TIES + 10 * (n_cells - len(x)))


def _is_alias(column: Column, identifier: Column) -> bool:
    """Whether it is text that nearly tells apart the same people, as their names do."""
    seen = ~(column.missing() | identifier.missing())
    if column.labels is None or not seen.any() or format_of(column):
        return False
    own, ids = column.cells[seen], identifier.cells[seen]
    n_own, n_ids = len(np.unique(own)), len(np.unique(ids))
    n_pairs = len(unique_rows(np.stack([own, ids], axis=1))[0])
    return n_pairs == n_ids < len(ids) and n_own >= max(0.8 * n_ids, 10)


def pattern_for(column: Column, name: Any) -> str | int:
    """A prefix that no real cell has, or a whole number that is before unused ones."""
    labels = column.labels or []
    if any(isinstance(x, TEXT) for x in labels):
        prefix = f"{name}-"
        while any(str(x).startswith(prefix) for x in labels):
            prefix += "new-"
        return prefix
    cells = column.distinct()[0]
    x = sorted(map(int, cells)) or [0]
    limit = 2**52 if any(isinstance(cell, float) for cell in cells) else 2**62
    if -limit < x[-1] < limit:
        return x[-1]
    ends = [0, *(cell for cell in x if 0 < cell < limit), limit]
    return max(pairwise(ends), key=lambda gap: gap[1] - gap[0])[0]


def fresh(pattern: str | int, n_rows: int) -> np.ndarray:
    """That many distinct cells, as objects."""
    numbers = range(1, n_rows + 1)
    if isinstance(pattern, str):
        return np.array([f"{pattern}{k}" for k in numbers], dtype=object)
    return np.array([pattern + k for k in numbers], dtype=object)
