"""How like the real rows drawn rows are, and whether they are copies."""

from collections import Counter
from dataclasses import replace
from itertools import combinations_with_replacement
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import check_scalar

from skrbm._arrays import row_blocks
from skrbm._columns.column import Column
from skrbm._columns.frames import library_of
from skrbm._columns.reading import read_table
from skrbm._random import RandomStateLike, draw_seed
from skrbm._synthesis.people import find_people
from skrbm.diagnostics._leaks import Rates, rare_values, real_people

#: The most rows a side that are classified, and whose nearest row is looked for.
MAX_ROWS = 6000
#: The most categories that the classifier takes in one column.
MAX_CATEGORIES = 255


class SampleReport(NamedTuple):
    """What :func:`sample_report` returns.

    Parameters
    ----------
    detection_auc : float
        How well a classifier tells synthetic rows from real ones: 0.5 is not at all,
        and 1 is always. Far below 0.5, rows are on both sides, as copies are when
        there is no ``held_out``. NaN if a side has one row.
    column_errors : dict
        From a column's name to the distance, from 0 to 1, between its real and its
        synthetic cells. For numbers it is Kolmogorov-Smirnov's, with missing cells
        above all numbers. For categories it is the total variation, with missing
        cells as one more category.
    pair_errors : ndarray of shape (n_columns, n_columns)
        The total variation between the joint tables of each two columns, in the order
        of ``column_errors``. Numbers are cut at the real deciles; missing cells, and
        a value that is at several deciles, are counted apart. The diagonal has each
        column alone.
    nearer_to_training : float
        The share of synthetic rows whose nearest row is in ``real`` and not in
        ``held_out``, with ties counting half. 0.5 is ideal, and more means that the
        model remembers rows. NaN without ``held_out``.
    copied : float
        The share of synthetic rows that equal a row of ``real``. Where few rows are
        possible, new real rows often do so too.
    rare_values : dict
        From a column's name to a pair: the share of its synthetic cells that are a real
        value of fewer than ``min_count`` people, and that share of its held-out cells,
        or NaN. A first number well above the second is a leak.
    real_people : tuple of two floats
        The same for whole combinations of a person's fixed columns, or of all the
        columns if there is no entity. Columns with new values are left out of it.

    Examples
    --------
    >>> from skrbm.diagnostics import sample_report
    >>> sample_report([["cat"], ["dog"]], [["cat"]])
    SampleReport(
        detection_auc=nan,
        column_errors=<mean 0.500, largest 0.500 for 0>,
        pair_errors=<no pairs>,
        nearer_to_training=nan,
        copied=1.000,
        rare_values=<most 1.000 for 0, held out nan>,
        real_people=<1.000, held out nan>,
    )
    """

    detection_auc: float
    column_errors: dict[Any, float]
    pair_errors: np.ndarray
    nearer_to_training: float
    copied: float
    rare_values: dict[Any, Rates]
    real_people: Rates

    def __repr__(self) -> str:
        names = list(self.column_errors)
        pairs = {
            (names[i], names[j]): self.pair_errors[i, j]
            for i, j in zip(*np.triu_indices(len(names), 1), strict=True)
        }
        excess = {k: x - np.nan_to_num(y) for k, (x, y) in self.rare_values.items()}
        worst = max(excess, key=excess.__getitem__)
        rare, rare_held = self.rare_values[worst]
        real, real_held = self.real_people
        return (
            "SampleReport(\n"
            f"    detection_auc={self.detection_auc:.3f},\n"
            f"    column_errors=<{_summary(self.column_errors)}>,\n"
            f"    pair_errors=<{_summary(pairs) if pairs else 'no pairs'}>,\n"
            f"    nearer_to_training={self.nearer_to_training:.3f},\n"
            f"    copied={self.copied:.3f},\n"
            f"    rare_values=<most {rare:.3f} for {worst!r}, "
            f"held out {rare_held:.3f}>,\n"
            f"    real_people=<{real:.3f}, held out {real_held:.3f}>,\n"
            ")"
        )


def sample_report(
    real: Any,
    synthetic: Any,
    held_out: Any = None,
    *,
    entity: str | int | None = "auto",
    min_count: int = 5,
    random_state: RandomStateLike = 0,
) -> SampleReport:
    """Measure how like the real rows synthetic ones are, and how near to them.

    The tables may hold numbers, text, categories, booleans and missing cells. The
    columns of frames are matched by name, and those of arrays by position.

    Parameters
    ----------
    real : array-like of shape (n_real, n_columns)
        The rows that the model was fitted on.
    synthetic : array-like of shape (n_synthetic, n_columns)
        The rows that it drew.
    held_out : array-like of shape (n_held_out, n_columns), default=None
        Real rows that it did not see. If given, the classifier gets these in place of
        ``real``. Hold out whole people, or their other rows will match them.
    entity : "auto", str, int or None, default="auto"
        The column that says whose row it is, as in :class:`~skrbm.RBMSynthesizer`.
    min_count : int, default=5
        A value or a combination is rare if fewer people of ``real`` share it. So is a
        frequent one that ``held_out`` lacks, in case the entity was missed.
    random_state : int, RandomState, Generator or None, default=0
        Chooses the subsamples and the folds.

    Returns
    -------
    report : :class:`SampleReport`
        A named tuple of ``detection_auc``, ``column_errors``, ``pair_errors``,
        ``nearer_to_training``, ``copied``, ``rare_values`` and ``real_people``.

    Notes
    -----
    The classifier is a default ``HistGradientBoostingClassifier``, scored over two
    stratified folds of as many real as synthetic rows, at most 6,000 of each. Below 80
    of each its leaves are made smaller, so that it can still split.

    Nearness is measured for at most 6,000 synthetic rows. The squared distance of two
    rows is that of their standardised numbers, plus 1 for each category that differs
    and each cell that only one of them lacks. The larger of ``real`` and ``held_out``
    is subsampled to the size of the smaller, so if ``held_out`` is a fraction f of the
    size of ``real``, pure copies score about (1 + f) / 2. A share near 0.5 is no
    guarantee of privacy.

    Even new real rows have errors above zero, the more so in small tables and for many
    categories. ``sample_report(real, held_out)`` shows how large.

    References
    ----------
    D. Lopez-Paz and M. Oquab (2017). Revisiting classifier two-sample tests. ICLR.

    M. Platzer and T. Reutterer (2021). Holdout-based empirical assessment of
    mixed-type synthetic data. Frontiers in Big Data 4.

    Examples
    --------
    Shuffling each column keeps the columns right, and breaks the pairs.

    >>> import numpy as np
    >>> from sklearn.datasets import load_iris
    >>> from skrbm.diagnostics import sample_report
    >>> X = load_iris().data
    >>> report = sample_report(X, np.random.default_rng(0).permuted(X, axis=0))
    >>> max(report.column_errors.values())
    0.0
    >>> report.detection_auc > 0.8
    True
    """
    tables = {"real": real, "synthetic": synthetic}
    if held_out is not None:
        tables["held_out"] = held_out
    named, (seen, drawn, *others) = stack_tables(tables)
    columns, rng = list(named.values()), np.random.default_rng(draw_seed(random_state))
    ranks = [np.unique(column.cells, return_inverse=True)[1] for column in columns]

    errors = {}
    for (name, column), rank in zip(named.items(), ranks, strict=True):
        gaps = _share_gaps(rank, seen, drawn)
        is_number = column.labels is None
        error = np.abs(gaps.cumsum()).max() if is_number else np.abs(gaps).sum() / 2
        errors[name] = float(error)
    rows = np.stack(ranks, axis=1)
    own = replace(read_table(real), names=list(named))
    min_count = check_scalar(min_count, "min_count", Integral, min_val=1)
    people, parts = find_people(own, seen, entity, min_count), [seen, drawn, *others]
    known = {row.tobytes() for row in rows[seen]}
    return SampleReport(
        _detection_auc(columns, rows, others[0] if others else seen, drawn, rng),
        errors,
        _pair_errors(columns, seen, drawn),
        _nearer(columns, seen, others[0], drawn, rng) if others else np.nan,
        float(np.mean([row.tobytes() in known for row in rows[drawn]])),
        {name: rare_values(column, people, parts) for name, column in named.items()},
        real_people(columns, people, parts),
    )


def stack_tables(given: dict[str, Any]) -> tuple[dict[Any, Column], list[np.ndarray]]:
    """The tables one below another, as columns by name; and the rows of each table."""
    tables = {role: read_table(X) for role, X in given.items()}
    frames = [role for role, table in tables.items() if library_of(table.X)]
    first = (frames or list(tables))[0]
    names, places = tables[first].names, []
    for role, table in tables.items():
        own = table.names if role in frames else names
        if repeated := [name for name, n in Counter(own).items() if n > 1]:
            raise ValueError(
                f"{role} has several columns named {repeated[0]!r}. Rename them."
            )
        if set(own) != set(names):
            raise ValueError(
                f"The columns differ: only {first} has "
                f"{[x for x in names if x not in own]}, and only {role} has "
                f"{[x for x in own if x not in names]}. Drop or rename them."
            )
        if table.shape[1] != len(names):
            raise ValueError(
                f"{role} has {table.shape[1]} columns, but {first} has {len(names)}. "
                "Pass tables with the same columns."
            )
        places.append((table, {name: j for j, name in enumerate(own)}))
    columns = {
        name: _stack([table.column(place[name]) for table, place in places])
        for name in names
    }
    ends = np.cumsum([table.shape[0] for table in tables.values()])
    return columns, np.split(np.arange(ends[-1]), ends[:-1])


def _stack(parts: list[Column]) -> Column:
    """One column from several, with labels matched by value."""
    is_bool = any(part.is_bool for part in parts)
    if all(part.labels is None for part in parts):
        numbers = np.concat([part.cells for part in parts], dtype=float)
        # 0.1 is not the same number in single as in double precision.
        if any(part.cells.dtype == np.float32 for part in parts):
            numbers = numbers.astype(np.float32).astype(float)
        if not (is_bool and np.isin(numbers[~np.isnan(numbers)], (0, 1)).all()):
            return Column(numbers)
        return Column(np.nan_to_num(numbers, nan=-1).astype(int), [False, True])
    code: dict[Any, int] = {}
    codes = [
        -1 if is_missing else code.setdefault(cell, len(code))
        for part in parts
        for cell, is_missing in zip(
            part.objects().tolist(), part.missing().tolist(), strict=True
        )
    ]
    return Column(np.array(codes), list(code))


def _summary(errors: dict[Any, float]) -> str:
    worst, mean = max(errors, key=errors.__getitem__), np.mean(list(errors.values()))
    return f"mean {mean:.3f}, largest {errors[worst]:.3f} for {worst!r}"


def _share_gaps(codes: np.ndarray, seen: np.ndarray, drawn: np.ndarray) -> np.ndarray:
    """Each code's share of the rows `seen` less its share of those `drawn`."""
    # Two columns of many categories have far more pairs than there are rows.
    if codes.max() >= len(codes):
        codes = np.unique(codes, return_inverse=True)[1]
    size = codes.max() + 1
    p, q = (np.bincount(codes[x], minlength=size) / len(x) for x in (seen, drawn))
    return p - q


def _coarse(column: Column, seen: np.ndarray) -> np.ndarray:
    """Each cell's category or decile, counted from 1, and 0 if it is missing."""
    x, missing = column.cells, column.missing()
    if column.labels is not None:
        return x + 1
    known = x[seen][~missing[seen]]
    if not len(known):
        return (~missing).astype(int)
    edges = np.quantile(known, np.arange(1, 10) / 10, method="inverted_cdf")
    # Or else a column that is nearly always 1 would have its 0s in the same cell.
    is_common = np.isin(x, edges[1:][edges[1:] == edges[:-1]])
    return np.where(missing, 0, 1 + np.searchsorted(edges, x) + is_common)


def _pair_errors(
    columns: list[Column], seen: np.ndarray, drawn: np.ndarray
) -> np.ndarray:
    codes = [_coarse(column, seen) for column in columns]
    errors = np.zeros((len(codes), len(codes)))
    for i, j in combinations_with_replacement(range(len(codes)), 2):
        gaps = _share_gaps(codes[i] * (codes[j].max() + 1) + codes[j], seen, drawn)
        errors[i, j] = errors[j, i] = np.abs(gaps).sum() / 2
    return errors


def _detection_auc(
    columns: list[Column],
    ranks: np.ndarray,
    real: np.ndarray,
    drawn: np.ndarray,
    rng: np.random.Generator,
) -> float:
    """The classifier gets the cells' `ranks`, which are the same in any units."""
    # These would slow `import skrbm`.
    from sklearn.ensemble import HistGradientBoostingClassifier
    from sklearn.metrics import roc_auc_score

    n = min(len(real), len(drawn), MAX_ROWS)
    if n < 2:
        return np.nan
    rows = np.concat([rng.choice(side, n, replace=False) for side in (real, drawn)])
    y, is_even = np.repeat([0, 1], n), np.arange(2 * n) % 2 == 0
    is_category = np.array([column.labels is not None for column in columns])
    missing = np.stack([column.missing()[rows] for column in columns], axis=1)
    scores = []
    for train in (is_even, ~is_even):
        X = ranks[rows]
        for j in np.flatnonzero(is_category):
            counts = np.bincount(X[train, j], minlength=X[:, j].max() + 1)
            # Codes follow the order of the tables, so they must not settle ties.
            places = np.argsort(np.argsort(rng.random(len(counts)) - counts))
            X[:, j] = np.minimum(places, MAX_CATEGORIES - 1)[X[:, j]]
        # The classifier cannot bin a column that is all missing.
        varies = np.ptp(X[train], axis=0) > 0
        if not varies.any():
            scores.append(0.5)
            continue
        features = np.where(missing & ~is_category, np.nan, X)[:, varies]
        classifier = HistGradientBoostingClassifier(
            min_samples_leaf=min(max(n // 4, 1), 20),
            categorical_features=is_category[varies],
            random_state=0,
        ).fit(features[train], y[train])
        odds = classifier.decision_function(features[~train])
        scores.append(roc_auc_score(y[~train], odds))
    return float(np.mean(scores))


def _nearer(
    columns: list[Column],
    seen: np.ndarray,
    unseen: np.ndarray,
    drawn: np.ndarray,
    rng: np.random.Generator,
) -> float:
    """The share of the rows `drawn` that are nearer to `seen` than to `unseen`."""
    real, numbers, categories = np.concat([seen, unseen]), [], []
    for column in columns:
        x, known = column.cells, column.cells[real][~column.missing()[real]]
        if column.labels is None and len(known) and (spread := np.ptp(known)):
            # In two steps, so that no square overflows.
            x, known = ((cells - known.min()) / spread for cells in (x, known))
            numbers.append(np.clip((x - known.mean()) / known.std(), -1e12, 1e12))
        else:  # a constant has no scale, so another value is just a mismatch
            categories.append(np.unique(x, return_inverse=True)[1].astype(np.int32))
    z = np.reshape(numbers, (len(numbers), len(columns[0].cells))).T
    n = min(len(seen), len(unseen))
    drawn = rng.permutation(drawn)[:MAX_ROWS]
    to_seen, to_unseen = (
        _least_distances(z, categories, drawn, rng.permutation(rows)[:n])
        for rows in (seen, unseen)
    )
    is_tie = np.isclose(to_seen, to_unseen, rtol=1e-9, atol=1e-12)
    return float(np.where(is_tie, 0.5, to_seen < to_unseen).mean())


def _least_distances(
    z: np.ndarray, categories: list[np.ndarray], rows: np.ndarray, among: np.ndarray
) -> np.ndarray:
    """The distance from each of `rows` to the nearest of `among`."""
    # With m = 1 for a known cell, and 0 in place of a missing one, a number adds
    # m_a m_b (a − b)² + m_a (1 − m_b) + (1 − m_a) m_b, which is one matrix product.
    a, b = np.nan_to_num(z[rows]), np.nan_to_num(z[among])
    m_a, m_b = 1.0 - np.isnan(z[rows]), 1.0 - np.isnan(z[among])
    left = np.hstack([a**2 + 1 - m_a, a, m_a])
    right = np.hstack([m_b, -2 * b, b**2 + 1 - m_b]).T
    pairs = [(codes[rows, None], codes[among]) for codes in categories]
    k = np.empty(len(rows), dtype=int)
    for block in row_blocks(len(rows), len(among)):
        squares = left[block] @ right
        for ours, theirs in pairs:
            squares += ours[block] != theirs
        k[block] = squares.argmin(axis=1)
    # The product's rounding is too coarse to tell a tie from a near miss.
    least = np.where(m_a * m_b[k], (a - b[k]) ** 2, m_a != m_b[k]).sum(axis=1)
    return np.sqrt(least + sum(ours[:, 0] != theirs[k] for ours, theirs in pairs))
