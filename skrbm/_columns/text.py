"""Text that is not categories: numbers, dates, identifiers and stray spellings."""

import re
import warnings
from typing import Any

import numpy as np

from skrbm._columns.column import Column
from skrbm._columns.reading import Table

#: Text with more distinct numbers or dates than this is taken for such, not for codes.
MAX_CODES = 10
#: Among fewer cells than this, categories too may each be seen once.
MIN_IDENTIFIERS = 20
_MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_NUMBER = r"-?\d+([,. ]\d{3})*([,.]\d+)?"
_UNIT = r" ?[$€£%°a-zµ][A-Za-z/²³]{0,5}| [A-Z][A-Za-z]{0,2}"
#: What text may hold, its pattern, and the cure.
FORMATS = {
    "dates": (
        r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/. ](\d\d?|[A-Za-z]{3,9})[-/. ](\d\d){1,2}"
        r"|[A-Za-z]{3,9} \d\d?, \d{4})([T ]\d\d?:.*)?"
        r"|(19|20)\d\d([-/](0?\d|1[0-2])|[- ]?Q[1-4]|-W\d\d)"
        rf"|(0?\d|1[0-2]|Q[1-4]|(?i:{_MONTHS})[a-z]*)[-/ ](19|20)\d\d",
        "Convert it with pandas.to_datetime",
    ),
    "times of day or durations": (
        r"(\d+ days?,? )?\d+:[0-5]\d(:[0-5]\d(\.\d+)?)?( ?[AaPp][Mm])?",
        "Convert it with pandas.to_datetime(column).dt.time or pandas.to_timedelta",
    ),
    "numbers": (
        rf"[-+]?[$€£¥]? ?{_NUMBER}({_UNIT})?"
        rf"|[A-Z]{{3}} {_NUMBER}[,.]\d\d",
        "Strip its units and separators, and convert it with pandas.to_numeric",
    ),
}


def check_text(column: Column, name: Any, keeps_rare: bool = True) -> None:
    """Refuse, or warn of, a column with labels that are hardly meant as categories."""
    labels, is_text = _labels(column), not column.is_declared
    if is_text:
        _refuse_numbers(labels, name)
    if is_text and (kind := format_of(column)):
        found, cure = f"{kind} as text, such as {labels[0]!r}", FORMATS[kind][1]
    elif is_text and keeps_rare and is_mostly_unique(column):
        found = "identifiers or free text, which samples would repeat"
        cure = "Drop it or use RBMSynthesizer"
    elif pair := spellings(labels):
        found = "several spellings of a category, such as {!r} and {!r}".format(*pair)
        cure = "Merge them with column.str.split().str.join(' ').str.lower()"
    else:
        return
    fate = "becomes a category" + ", or is replaced if it is rare" * (not keeps_rare)
    warnings.warn(
        f"Column {name!r} seems to hold {found}. Each of its {len(labels):,} values "
        f"{fate}. {cure}, or pass "
        f"visible_types={{{name!r}: 'categorical'}} if that is meant.",
        UserWarning,
        stacklevel=2,
    )


def refuse_unsplit(table: Table) -> None:
    """Raise if the one column of `table` is whole lines of a file."""
    labels = [str(x) for x in table.labels(0) or []] if table.shape[1] == 1 else []
    for mark in ";\t|," if labels else ():
        if mark in str(table.names[0]) and all(mark in x for x in labels):
            raise ValueError(
                f"X has one column, {table.names[0]!r}, which seems to hold the lines "
                f"of a file, so nothing is left to model. Read it with {mark!r} as the "
                "separator."
            )


def spellings(labels: list[Any]) -> tuple[str, str] | None:
    """The first two labels that differ only by case or by spaces."""
    firsts: dict[str, str] = {}
    for label in (x for x in labels if isinstance(x, str)):
        if (
            first := firsts.setdefault(" ".join(label.casefold().split()), label)
        ) != label:
            return first, label
    return None


def format_of(column: Column) -> str | None:
    """The one of the `FORMATS` that most of a column's labels have."""
    labels = _labels(column)
    some = [str(x).strip() for x in labels[:: len(labels) // 200 + 1]]
    for kind, (pattern, _) in FORMATS.items() if len(labels) > MAX_CODES else ():
        if 2 * sum(bool(re.fullmatch(pattern, x)) for x in some) > len(some):
            return kind
    return None


def is_mostly_unique(column: Column) -> bool:
    """Whether most cells are alone with their value, a filler such as "none" aside."""
    counts = column.value_counts()[1]
    n_cells = counts.sum() - counts.max(initial=1) + 1
    return n_cells >= MIN_IDENTIFIERS and 2 * np.sum(counts == 1) > n_cells


def _labels(column: Column) -> list[Any]:
    labels = column.labels or []
    return sorted((labels[k] for k in np.unique(column.cells) if k >= 0), key=str)


def _refuse_numbers(labels: list[Any], name: Any) -> None:
    numbers = {x: number for x in labels if (number := _parse(x)) is not None}
    like_codes = len(numbers) <= MAX_CODES and all(n % 1 == 0 for n in numbers.values())
    if 2 * len(numbers) > len(labels) and not like_codes:
        example = next((x for x in labels if x not in numbers), labels[-1])
        raise ValueError(
            f"Column {name!r} holds numbers as text, or mixed with text such as "
            f"{example!r}. Convert it with pandas.to_numeric(column, errors='coerce'), "
            f"or pass visible_types={{{name!r}: 'categorical'}} if they are codes."
        )


def _parse(label: Any) -> float | None:
    try:
        number = float(label)
    except ValueError:
        return None
    return number if np.isfinite(number) else None
