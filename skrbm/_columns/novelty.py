"""Messages about cells, later rows and parameters that a fitted codec cannot follow."""

import warnings
from typing import Any

import numpy as np

from skrbm._arrays import HOST, Array, gather_rows, row_blocks
from skrbm._columns.categories import Categories
from skrbm._columns.frames import holds_times
from skrbm._columns.kinds import changed_columns
from skrbm._columns.reading import Table
from skrbm._columns.reals import MAX_WIDENING, MIN_SETTLED_CELLS
from skrbm._columns.table import TableCodec

#: So many evenly spaced rows show whether a column is mostly unseen.
N_CHECKED = 1000
#: A warning names at most this many columns.
N_NAMED = 10
#: What becomes of unseen cells, in the methods in which a single one matters.
_EFFECTS = {
    "fit": "They are not learnt. Start afresh, and list every category in categories.",
    "sample_conditional": "As conditions they are ignored. Use those of categories_.",
}
_EFFECT = (
    "They count as missing. Give them the spelling and the type of those in fit, for "
    "example with astype."
)


def warn_of_unseen_categories(
    codec: TableCodec, table: Table, values: Array, rows: np.ndarray, method: str
) -> None:
    """Of columns that are mostly such; or, in the methods of `_EFFECTS`, of any."""
    found = {}
    if method not in _EFFECTS:
        rows = rows[:: len(rows) // N_CHECKED + 1]
    for part in (x for x in codec.parts if isinstance(x, Categories)):
        counts, examples = np.zeros((2, len(part.positions))), {}
        for block in row_blocks(len(rows), table.shape[1]):
            x = gather_rows(values, rows[block], HOST)[:, part.positions]
            unseen = part.are_unseen(x)
            counts += unseen.sum(axis=0), np.sum(~np.isnan(x), axis=0)
            for k in np.flatnonzero(unseen.any(axis=0)):
                examples[k] = rows[block][unseen[:, k]][:1]
        for k, row in examples.items():
            if method in _EFFECTS or 2 * counts[0, k] > counts[1, k]:
                found[int(part.positions[k])] = row
    if found:
        j = min(found)
        labels, (code,) = table.column(j).take(found[j]).distinct()
        warn_of_unseen(
            [table.names[j] for j in sorted(found)],
            labels[code],
            codec.categories[j],
            _EFFECTS.get(method, _EFFECT),
        )


def warn_of_unseen(
    names: list[Any], example: Any, known: list[Any], effect: str = _EFFECT
) -> None:
    """The `example` and the `known` categories are of the first of these columns."""
    _warn(
        f"Found categories that the model does not have in {named(names)}, such as "
        f"{example!r} where it has {known[:5]}{' and so on' * (len(known) > 5)}. "
        f"{effect}"
    )


def warn_of_other_choices(
    codec: TableCodec, table: Table, choices: tuple[Any, Any, str]
) -> None:
    if changed := changed_columns(table, choices, codec.kinds, codec.categories):
        _warn(
            "visible_types, numeric_type or categories has changed for "
            f"{named([table.names[j] for j in changed])}, but a fit that goes on "
            "keeps those of the first. Call fit with warm_start=False to use them."
        )


def warn_of_new_gaps(codec: TableCodec, values: Array, gapped: np.ndarray) -> None:
    """Of missing inputs, in columns that have none of the `gapped` units."""
    complete = np.setdiff1d(np.arange(values.shape[1]), codec.owners()[gapped])
    table = Table(values, values.shape, codec.names, values)
    if found := table.find(complete.tolist(), np.isnan):
        _warn(
            f"Column {found[0]!r} has a missing cell, but had none in the rows that "
            "were learnt from. The answer is averaged over the column's values, "
            "whatever the other cells are. Impute it, or fit to rows with such gaps."
        )


def refuse_other_times(codec: TableCodec, table: Table) -> None:
    """Of numbers where the fit had dates or durations, and of the reverse."""
    changed = [
        table.names[j]
        for j, dtype in enumerate(codec.dtypes)
        if holds_times(dtype) != bool(table.columns and table.columns[j].time)
        and not table.column(j).missing().all()
    ]
    if changed:
        raise ValueError(
            f"In {named(changed)}, numbers stand where the fit had times, or the "
            "reverse, and their unit is unknown. Give the dtype of the fit."
        )


def warn_of_clipping(codec: TableCodec, limits: np.ndarray) -> None:
    """Of Gaussian columns with strays, which training holds at these `limits`."""
    if names := [codec.names[j] for j in codec.reals[np.isfinite(limits[0])]]:
        _warn(
            f"A few cells of {named(names)} lie too far from the rest for a Gaussian "
            "unit, so means and samples leave them out. Make them NaN if they are "
            'codes or typos. If they are real, use MixedRBM and the kind "binned".'
        )


def warn_of_codes(codec: TableCodec) -> None:
    """Of binned columns whose few far values are in no mean."""
    for j, bins in codec.bins.items():
        for value in bins.get("left_out", ()):
            _warn(
                f"Column {codec.names[j]!r} holds {value:g}, far from the rest. "
                "Such cells are taken for codes or typos, and left out of means. Make "
                "them NaN if so. If they are real, use the column's logarithm."
            )


def warn_of_other_scales(codec: TableCodec, moments: np.ndarray) -> bool:
    """Of real columns whose `moments` are far from the fitted ones. Are there any?"""
    counts, means, deviations = np.stack([codec.moments, moments], axis=1)
    reach = np.hypot(deviations[1], means[1] - means[0])
    is_far = reach / MAX_WIDENING > deviations[0]
    is_far |= deviations[1] < deviations[0] / MAX_WIDENING
    is_far &= (counts >= MIN_SETTLED_CELLS).all(axis=0) & (deviations > 0).all(axis=0)
    if is_far.any():
        _warn(
            f"The scale of {named([codec.names[j] for j in codec.reals[is_far]])} is "
            f"over {MAX_WIDENING:g} times that of the earlier fit, or under it by as "
            "much, which a warm start follows poorly. Convert it to the earlier units, "
            "or call fit with warm_start=False."
        )
    return bool(is_far.any())


def named(names: list[Any]) -> str:
    more = f" and {len(names) - N_NAMED} more" * (len(names) > N_NAMED)
    listed = ", ".join(map(repr, names[:N_NAMED]))
    return f"column{'s' * (len(names) > 1)} {listed}{more}"


def _warn(message: str) -> None:
    warnings.warn(message, UserWarning, stacklevel=3)
