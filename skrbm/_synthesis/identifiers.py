"""Columns that name their rows. Fresh cells are made, and none of theirs is kept.

These are guesses, which make the drawn rows more useful. A column that they miss still
loses its rare values.
"""

import re
from itertools import pairwise
from typing import Any
from uuid import UUID

import numpy as np

from skrbm._columns.column import DAY, DURATIONS, Column, has_text
from skrbm._columns.grid import Grid
from skrbm._columns.text import MIN_IDENTIFIERS, format_of

#: A name that ends as "user_id", "User ID", "userId" or "USERID" do.
NAME = re.compile(
    r"((?<![A-Za-z])|(?<=[a-z])(?=[A-Z]))"
    r"(?i:(user|customer|client|patient|account|order|member|employee|person)?id"
    r"|uuid|guid|key|ssn|iban|phone|e-?mail|identifier)(?i:[ _]?(no|number|address))?$"
)
ROLES = (
    "user|customer|client|patient|member|employee|person|subject|participant|student"
    "|pupil"
)
#: Such a name that is a person's, however few values its column has.
PERSON = re.compile(rf"(?i:({ROLES})?[ _]?id)")
#: A name that only suggests people, since a "subject" can be one that is taught.
HINT = re.compile(
    rf"(?i:(({ROLES}|respondent)(s|[ _]?(name|no|number))?|(full.?)?name) ?)"
)
#: Many people share one of these, so it raises a doubt and decides nothing.
NAME_PART = re.compile(r"(?i:(first|last|sur|family|given)[ _]?name)")
#: Text that is an identifier under any name: an e-mail address, or a UUID.
CONTENT = re.compile(r"\S+@\S+\.\w+|(?i:[\da-f]{8}(-?[\da-f]{4}){3}-?[\da-f]{12})")
#: A column that is named like an identifier is one if its distinct values are at least
#: the first number as a share of its cells (and ten), or else the second number.
MIN_DISTINCT = 0.1, 25
#: Distinct whole numbers are serial numbers if as many random ones, as closely packed,
#: would have had this many ties.
MIN_TIES = 7
#: Whole numbers that are typically this many steps apart do not repeat by chance.
MIN_CODE_GAP = 1000
#: Text with this many digits is a code, and not a place's name.
MIN_CODE_DIGITS = 6
#: A column is not suspected of naming people if its values typically have more rows
#: than this each.
MAX_USUAL_ROWS = 50
#: The fewest distinct values in a column that is suspected of holding people's codes.
MIN_CODES = 20


def is_measure(column: Column) -> bool:
    """Whether it holds times or fractions, which mean something besides whose it is."""
    return bool(column.time or np.any(column.cells[~column.missing()] % 1))


def mostly_repeats(column: Column) -> bool:
    """Whether most of its values are in more than one row."""
    return bool(np.median(column.value_counts()[1]) > 1)


def typical_rows(counts: np.ndarray) -> float:
    """Of values with these `counts` of rows, the count of the median row's value."""
    return float(np.median(np.repeat(counts, counts)))


def names_people(name: Any) -> bool:
    return bool(PERSON.fullmatch(str(name)))


def looks_like_identifier(column: Column, name: Any) -> bool:
    """Whether its name or its text says that it stands for who a row is."""
    cells = column.cells[~column.missing()]
    x, least = np.unique(cells), max(MIN_DISTINCT[0] * len(cells), 10)
    if len(x) < 3 or is_measure(column):
        return False
    if names_people(name):
        return True
    if NAME.search(str(name)) and len(x) >= min(least, len(cells), MIN_DISTINCT[1]):
        return True
    labels = [str(column.labels[k]) for k in x] if column.labels else []
    return 2 * sum(bool(CONTENT.fullmatch(label)) for label in labels) > len(x)


def is_identifier(column: Column, name: Any) -> bool:
    """Whether these cells stand for who a row is, and not for what it is like."""
    is_whole = column.labels is None and not is_measure(column)
    return looks_like_identifier(column, name) or (is_whole and is_serial(column))


def holds_measures(column: Column) -> bool:
    """Whether its text is amounts or dates, which need converting and not replacing."""
    are_digits = all(str(x).lstrip("+").isdecimal() for x in column.labels or [])
    return format_of(column) is not None and not are_digits


def is_serial(column: Column, step: float = 1.0) -> bool:
    """Whether its numbers were dealt out, one to each row, on a grid of this `step`."""
    cells = column.cells[~column.missing()]
    x = np.unique(cells).astype(float)
    if len(x) < MIN_IDENTIFIERS:
        return False
    # Where the median gap is g, random cells meet with a chance of ln 2 / 2g each.
    by_chance = len(x) * np.log(2) * step / (2 * np.median(np.diff(x)))
    return bool(by_chance >= MIN_TIES + 10 * (len(cells) - len(x)))


def is_code(column: Column) -> bool:
    """Whether it holds many texts, long numbers or exact times, each in a few rows."""
    x, counts = column.value_counts()
    if (is_measure(column) and not column.time) or len(x) < MIN_CODES:
        return False
    if column.labels is not None:
        return mostly_repeats(column) and len(x) >= MIN_CODES + 2 * typical_rows(counts)
    step = Grid.of(x := x.astype(float)).step
    if np.median(np.diff(x)) < MIN_CODE_GAP * step:
        return False
    # Amounts and times repeat too, but at round numbers and full hours.
    counts = counts[x % (DAY / 24 if column.time else MIN_CODE_GAP * step) > 0]
    return len(counts) > 0 and 1 < typical_rows(counts) <= MAX_USUAL_ROWS


def holds_digits(column: Column) -> bool:
    """Whether it is numbers, or text with as many digits as a phone's or a card's."""
    labels = (str(x) for x in column.labels or [])
    return all(sum(map(str.isdigit, x)) >= MIN_CODE_DIGITS for x in labels)


def pattern_for(column: Column, name: Any) -> str | bytes | int:
    """A prefix that no real cell has, or a round number that is before unused ones."""
    if has_text(labels := column.labels or []):
        prefix, is_bytes = f"{name}-", all(isinstance(x, bytes) for x in labels)
        texts = [x.decode("latin-1") if is_bytes else str(x) for x in labels]
        while any(x.startswith(prefix) for x in texts):
            prefix += "new-"
        return prefix.encode() if is_bytes else prefix
    cells = column.distinct()[0]
    x = sorted(int(cell // _step(column.time)) for cell in cells) or [0]
    limit = 2**52 if any(isinstance(cell, float) for cell in cells) else 2**62
    if x[-1] < limit // 2:
        start = max(x[-1], 0)
        unit = 10 ** (len(str(start)) - 1)
    else:
        ends = [0, *(cell for cell in x if 0 < cell < limit), limit]
        start, stop = max(pairwise(ends), key=lambda gap: gap[1] - gap[0])
        unit = 10 ** (len(str(stop - start)) - 2)
    return (start // unit + 1) * unit


def fresh(
    pattern: str | bytes | int, owners: np.ndarray, time: str | None, is_uuid: bool
) -> np.ndarray:
    """Cells that are equal where `owners`, which count from 0, are equal."""
    cells: list[Any] = (owners + 1).tolist()
    if is_uuid:
        cells = [str(UUID(int=k)) for k in cells]
    elif isinstance(pattern, str):
        cells = [f"{pattern}{k}" for k in cells]
    elif isinstance(pattern, bytes):
        cells = [b"%b%d" % (pattern, k) for k in cells]
    else:
        cells = [(pattern + k) * _step(time) for k in cells]
    return np.array(cells, dtype=object)


def _step(time: str | None) -> int:
    """Fresh numbers count in ones, durations in seconds and dates in days."""
    return 1 if time is None else 10**6 if time == DURATIONS else int(DAY)
