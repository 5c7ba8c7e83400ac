"""One column of a table, whatever held it.

A date is the number of microseconds since 1970 in UTC, and a duration is its own number
of them. Double precision holds those exactly for 285 years either way.
"""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from importlib import import_module
from numbers import Integral, Real
from typing import Any, NamedTuple
from uuid import UUID

import numpy as np

TEXT = (str, bytes)
DATES, ZONED, DURATIONS = (
    "dates with no time zone",
    "dates with a time zone",
    "durations",
)
EPOCH = datetime(1970, 1, 1)
#: In microseconds.
DAY = 86_400e6
#: Double precision rounds whole numbers from this one on.
LARGE = 2**53
#: The log-probability of a category that was never seen: about two in a billion.
UNSEEN_LOG_PROBABILITY = -20.0
_NUMBERS, _TIMES = (Real, Decimal, np.bool_), (date, time, timedelta)
#: The types of None, ``pd.NA`` and ``pd.NaT``.
_MISSING = ("NoneType", "NAType", "NaTType")


class Column(NamedTuple):
    """On the host: numbers, or labels and each row's position in them."""

    cells: np.ndarray  # missing: NaN among numbers, and −1 among positions
    labels: list[Any] | None = None
    is_bool: bool = False
    #: Whether its dtype says that it is a category, even if the labels are numbers.
    is_declared: bool = False
    #: What its numbers stand for, if for time: `DATES`, `ZONED` or `DURATIONS`.
    time: str | None = None
    #: Whether its dtype holds nothing but whole numbers.
    is_whole: bool = False
    #: Its whole numbers as Python's, if some are too large for floats.
    exact: np.ndarray | None = None

    def missing(self) -> np.ndarray:
        return np.isnan(self.cells) if self.labels is None else self.cells < 0

    def take(self, rows: np.ndarray) -> "Column":
        exact = None if self.exact is None else self.exact[rows]
        return self._replace(cells=self.cells[rows], exact=exact)

    def numbers(self) -> np.ndarray:
        """Each row's value, for a column whose labels are numbers if it has any."""
        if self.labels is None:
            return self.cells
        return np.array([*self.labels, np.nan], dtype=float)[self.cells]

    def objects(self) -> np.ndarray:
        """Each row's own value; what stands for a missing one is arbitrary."""
        if self.labels is None:
            return self.cells if self.exact is None else self.exact
        return np.array([*self.labels, None], dtype=object)[self.cells]

    def value_counts(self) -> tuple[np.ndarray, np.ndarray]:
        """The distinct observed cells, in order, and how often each occurs."""
        return np.unique(self.cells[~self.missing()], return_counts=True)

    def distinct(self) -> tuple[list[Any], np.ndarray]:
        """Its labels, or else its numbers once each; and each row's place in them."""
        if self.labels is not None:
            return self.labels, self.cells
        seen, places = ~self.missing(), np.full(len(self.cells), -1)
        values, places[seen] = np.unique(self.objects()[seen], return_inverse=True)
        kind = bool if self.is_bool else int if self.is_whole else label_of
        return [*map(kind, values.tolist())], places


def has_text(labels: list[Any] | None) -> bool:
    return any(isinstance(label, TEXT) for label in labels or [])


def label_of(cell: Any) -> Any:
    """What stands for a cell in a stored model. An interval, say, is its text."""
    if isinstance(cell, np.generic):
        return cell.item()
    return cell if isinstance(cell, TEXT + _NUMBERS) else str(cell)


def cell_of(label: Any, kind: str | None) -> Any:
    """The inverse of `label_of` for this kind of cell, where there is one."""
    with suppress(ValueError):
        if isinstance(label, str) and str(cell := _parsed(label, kind)) == label:
            return cell
    return label


def _parsed(label: str, kind: str | None) -> Any:
    if kind == "uuid":
        return UUID(label)
    if kind in ("date", "time"):
        return (date if kind == "date" else time).fromisoformat(label)
    if kind in ("datetime", "zoned"):
        if re.search(r"\.\d{9}", label):  # Only pandas has nanoseconds.
            return import_module("pandas").Timestamp(label)
        return datetime.fromisoformat(label)
    if kind == "duration":
        if " days " in label:  # Python's own have a comma there.
            return import_module("pandas").Timedelta(label)
        days, _, clock = label.rpartition(", ")
        hours, minutes, seconds = map(float, clock.split(":"))
        whole = int(days.split()[0]) if days else 0
        return timedelta(whole, seconds, minutes=minutes, hours=hours)
    return label


def is_missing(cell: Any) -> bool:
    return type(cell).__name__ in _MISSING or (
        isinstance(cell, _NUMBERS) and cell != cell
    )


def from_objects(
    cells: list[Any], name: Any, takes_times: bool = False, is_declared: bool = False
) -> Column:
    """The column with these cells, which are Python's objects."""
    types = {kind for kind in set(map(type, cells)) if kind.__name__ not in _MISSING}
    is_labelled = is_declared or any(issubclass(kind, TEXT) for kind in types)
    for kind in types:
        is_declared |= kind.__name__ == "Interval"
        is_labelled |= kind.__name__ in ("Interval", "UUID")
    for kind in () if is_declared else types:
        allowed = TEXT + _NUMBERS + _TIMES * (takes_times and not is_labelled)
        is_known = issubclass(kind, allowed) or kind.__name__ == "UUID"
        if not is_known or issubclass(kind, np.timedelta64):
            raise TypeError(
                f"Column {name!r} holds a {kind.__name__}, but each cell of the "
                "argument must be a string or a number. Convert the column, or drop "
                "it. Dates and durations need a data frame, and a column of their own."
            )
    if is_labelled:
        seen = [cell for cell in dict.fromkeys(cells) if not is_missing(cell)]
        code = {cell: k for k, cell in enumerate(seen)}
        codes = np.array([code.get(cell, -1) for cell in cells])
        return Column(codes, [*map(label_of, seen)], is_declared=is_declared)
    if any(issubclass(kind, _TIMES) for kind in types):
        return _of_times(cells, name)

    cells = [np.nan if type(cell) not in types else cell for cell in cells]
    numbers, types = np.array(cells, dtype=float), {type(x) for x in cells if x == x}
    is_bool = bool(types) and all(issubclass(x, bool | np.bool_) for x in types)
    are_integers = all(issubclass(kind, Integral) for kind in types)
    if are_integers and np.any(np.abs(numbers) >= LARGE):
        exact = np.array([int(x) if x == x else 0 for x in cells], dtype=object)
        return Column(numbers, exact=exact)
    return Column(numbers, is_bool=is_bool)


def _of_times(cells: list[Any], name: Any) -> Column:
    numbers, kinds = np.full(len(cells), np.nan), set()
    for i, cell in enumerate(cells):
        if isinstance(cell, time):
            if cell.tzinfo:
                raise TypeError(
                    f"Column {name!r} holds times of day with a time zone, which have "
                    "no order without a date. Drop the zone, or add the dates."
                )
            cell = datetime.combine(EPOCH, cell) - EPOCH
        if is_missing(cell):
            continue
        if isinstance(cell, timedelta):
            kinds.add(DURATIONS)
        elif isinstance(cell, datetime):
            kinds.add(ZONED if cell.tzinfo else DATES)
            cell -= EPOCH.replace(tzinfo=cell.tzinfo and UTC)
        elif isinstance(cell, date):
            kinds.add(DATES)
            cell -= EPOCH.date()
        else:
            kinds.add("numbers")
            continue
        numbers[i] = cell / timedelta(microseconds=1)
    if len(kinds) > 1:
        raise TypeError(
            f"Column {name!r} mixes {' and '.join(sorted(kinds))}. Convert it to one."
        )
    return Column(numbers, time=kinds.pop())
