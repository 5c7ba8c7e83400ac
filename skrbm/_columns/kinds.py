"""Which kind of unit each column gets, and which categories it has."""

import warnings
from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np

from skrbm._columns.column import TEXT, Column, is_missing, label_of
from skrbm._columns.numbers import are_bits, are_codes, are_pairs, are_pixels, ends_of
from skrbm._columns.reading import Table
from skrbm._columns.text import check_text, refuse_unsplit
from skrbm._parts import resolve
from skrbm.units import Units

KINDS = ("bernoulli", "gaussian", "categorical", "binned")
BERNOULLI, GAUSSIAN, CATEGORICAL, BINNED = KINDS
#: The kind of a column whose unit type is the user's own.
CUSTOM = "custom"
#: The order of the kinds in the visible layer.
ORDER = (*KINDS, CUSTOM)
#: A column with more categories than this is refused.
MAX_CATEGORIES = 10_000
#: The most different whole numbers that a general machine takes for categories without
#: being told. It is enough for the 64 codons, and too few for 8-bit pixels.
MAX_CODES = 64
#: By position, the two numbers of each column of bits where they are not 0 and 1.
Pairs = dict[int, np.ndarray]


def learn_kinds(
    table: Table,
    visible_types: Any,
    categories: Any,
    numeric_type: str,
    weights: np.ndarray,
    finds_pixels: bool = False,
    finds_pairs: bool = False,
) -> tuple[list[str], list[Units | None], list[list[Any] | None], Pairs]:
    """Each column's kind, given unit type and categories; weightless rows aside."""
    pairs: Pairs = {}
    n_columns, rows = table.shape[1], np.flatnonzero(weights)
    kinds, units, categories = _asked(table, visible_types, categories)
    if not kinds:
        refuse_unsplit(table)
    for j in range(n_columns):
        if j not in kinds and table.labels(j) is not None:
            check_text(table.column(j).take(rows), table.names[j])
            kinds[j] = CATEGORICAL
    if numeric := [j for j in range(n_columns) if j not in kinds]:
        if numeric_type == CATEGORICAL:  # The model has nothing but bits and codes.
            bits = ~are_codes(table, numeric, rows)
        elif finds_pixels and are_pixels(table, numeric, weights):
            bits = np.ones(len(numeric), dtype=bool)
        else:
            ends = ends_of(table, numeric, rows)
            paired = finds_pairs and are_pairs(table, numeric, ends, weights)
            bits = are_bits(table, numeric, ends, paired)
            pairs = {numeric[k]: ends[:, k] for k in np.flatnonzero(paired)}
        kinds |= dict.fromkeys(numeric, numeric_type)
        kinds |= {numeric[k]: BERNOULLI for k in np.flatnonzero(bits)}

    found: list[list[Any] | None] = [None] * n_columns
    which = [j for j in range(n_columns) if kinds[j] == CATEGORICAL]
    given = _given_categories(table, categories, which)
    for j in which:
        found[j] = given[j] if j in given else seen_labels(table.column(j).take(rows))
        refuse_too_many(found[j] or [], table.names[j])
    if numeric and numeric_type == CATEGORICAL:
        _check_codes({table.names[j]: found[j] or [0, 1] for j in numeric})
    every = range(n_columns)
    return [kinds[j] for j in every], [units.get(j) for j in every], found, pairs


def changed_columns(
    table: Table, choices: tuple[Any, Any, str], kinds: list[str], found: list[Any]
) -> list[int]:
    """The columns that `learn_kinds` would no longer give these results."""
    asked, _, categories = _asked(table, *choices[:2])
    for j, kind in enumerate(kinds):
        is_chosen = kind in (GAUSSIAN, BINNED) and choices[2] != "auto"
        asked.setdefault(j, choices[2] if is_chosen else kind)
    if changed := [j for j, kind in enumerate(kinds) if asked[j] != kind]:
        return changed
    which = [j for j, kind in enumerate(kinds) if kind == CATEGORICAL]
    given = _given_categories(table, categories, which)
    return [j for j, labels in given.items() if labels != found[j]]


def _asked(
    table: Table, visible_types: Any, categories: Any
) -> tuple[dict[int, str], dict[int, Units], Any]:
    """The kinds and unit types that the user chose, and the categories by position."""
    types = given_types(table, visible_types)
    units: dict[int, Units] = {
        j: resolve(x, {}) for j, x in types.items() if isinstance(x, Units)
    }
    kinds = types | {j: kind_for(own) for j, own in units.items()}
    if isinstance(categories, Mapping):
        categories = by_position(table, categories, "categories")
    elif not isinstance(categories, str) and len(categories) == table.shape[1]:
        categories = {j: c for j, c in enumerate(categories) if c is not None}
    if isinstance(categories, dict):
        kinds = dict.fromkeys(categories, CATEGORICAL) | kinds
    return kinds, units, categories


def by_position(table: Table, choices: Mapping[Any, Any], what: str) -> dict[int, Any]:
    positions = {name: j for j, name in enumerate(table.names)}
    owner = "y" if what == "target_types" else "X"

    def position(key: Any) -> int:
        if key in positions:
            return positions[key]
        if isinstance(key, Integral) and 0 <= int(key) < table.shape[1]:
            return int(key)
        raise ValueError(
            f"{what} names the column {key!r}, which {owner} does not have. Use a "
            f"column's name, or its position from 0 to {table.shape[1] - 1}."
        )

    return {position(key): choice for key, choice in choices.items()}


def kind_for(units: Units) -> str:
    """The kind of column whose codec gives these units the states that they expect."""
    flags = units._is_bit, units._is_real, units._is_one_hot
    return next((k for k, flag in zip(KINDS, flags, strict=False) if flag), CUSTOM)


def given_types(
    table: Table, visible_types: Any, what: str = "visible_types"
) -> dict[int, Any]:
    if isinstance(visible_types, str | Units):
        kinds = dict.fromkeys(range(table.shape[1]), visible_types)
    else:
        kinds = by_position(table, visible_types, what)
    for j, kind in kinds.items():
        if not isinstance(kind, Units) and kind not in (*KINDS, "auto"):
            raise ValueError(
                f"{what} gives column {table.names[j]!r} the kind {kind!r}. Use "
                '"bernoulli", "gaussian", "binned", "categorical" or an instance of a '
                "unit type."
            )
    return {j: kind for j, kind in kinds.items() if kind != "auto"}


def target_kinds(table: Table, target_types: Any) -> dict[Any, str]:
    """The given kinds of targets, by name."""
    if len(set(table.names)) < len(table.names):
        raise ValueError("Two columns of y have one name. Give each a name of its own.")
    kinds = given_types(table, target_types, "target_types")
    return {table.names[j]: kind for j, kind in kinds.items()}


def _given_categories(
    table: Table, categories: Any, which: list[int]
) -> dict[int, list[Any]]:
    if isinstance(categories, str):
        return {}
    if not isinstance(categories, dict):
        if len(categories) != len(which):
            raise ValueError(
                f"categories has {len(categories)} entries, but X has {table.shape[1]} "
                f"columns, of which {len(which)} hold categories. Give one list for "
                "each, or a dict from column to list."
            )
        categories = dict(zip(which, categories, strict=True))
    given = {}
    for j, labels in categories.items():
        labels = [] if np.ndim(labels) != 1 else [*labels]
        plain = (label_of(x) for x in labels if not is_missing(x))
        given[j] = [x for x in plain if isinstance(x, (*TEXT, int, float))]
        if j not in which or not 0 < len(set(given[j])) == len(labels):
            raise ValueError(
                f"The categories given for column {table.names[j]!r} cannot be used. "
                "Give a categorical column a list of distinct strings or numbers, and "
                "leave missing values out of it."
            )
    return given


def seen_labels(column: Column) -> list[Any]:
    """The distinct values, numbers before text."""
    labels, codes = column.distinct()
    labels = [labels[code] for code in np.unique(codes[codes >= 0])]
    labels.sort(key=lambda x: (isinstance(x, bytes), isinstance(x, str), x))
    # An empty column gets the constant that scikit-learn's imputers would put there.
    return labels or [0 if column.labels is None else "missing_value"]


def refuse_too_many(labels: list[Any], name: Any) -> None:
    if len(labels) > MAX_CATEGORIES:
        raise ValueError(
            f"Column {name!r} has {len(labels):,} categories, above the limit of "
            f"{MAX_CATEGORIES:,}. Drop it, or group its values first."
        )


def _check_codes(codes: dict[Any, list[Any]]) -> None:
    """Of numbers, by their column's name, that were taken for codes unasked."""
    name, most = max(codes.items(), key=lambda pair: len(pair[1]))
    if len(most) > MAX_CODES:
        raise ValueError(
            f"Column {name!r} holds {len(most):,} different whole numbers. If they "
            'are codes, pass visible_types="categorical". If they are pixels, scale '
            "them to [0, 1], as in X / 255. For other quantities, use MixedRBM."
        )
    if np.median([*map(len, codes.values())]) <= 2 < len(most):
        warnings.warn(
            f"Most columns hold two numbers, but {name!r} holds {most}, which are read "
            "as categories. Make a typo or an unknown cell NaN. If they are codes, "
            f"pass visible_types={{{name!r}: 'categorical'}}.",
            UserWarning,
            stacklevel=2,
        )
