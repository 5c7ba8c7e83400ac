"""Each column of real rows beside that of drawn ones."""

import math
from collections.abc import Sequence
from numbers import Integral
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import check_scalar

from skrbm._columns.column import Column
from skrbm._random import RandomStateLike
from skrbm.diagnostics._sample_report import stack_tables
from skrbm.plot import _canvas

#: Wider tables need ``columns``.
MAX_PANELS = 64
#: The most bins of a histogram, and the most whole numbers that get a bar each.
MAX_BINS = 20
#: A number that fills this share of a table's known cells gets a bar of its own.
SPIKE = 0.2


class MarginalsDisplay(_canvas.Display):
    """One panel a column, with the shares of real and of synthetic rows side by side.

    Categories, and whole numbers with few values, are bars. Other numbers are a
    histogram, whose bins grow by factors if the column is skewed. Missing cells, far
    outliers and a very common value, such as 0, have bars of their own beside it; where
    these would dwarf it, heights are on a square-root scale.

    Parameters
    ----------
    real : array-like of shape (n_real, n_columns)
        Real rows, which may hold numbers, text, categories and missing cells.
    synthetic : array-like of shape (n_synthetic, n_columns)
        Drawn rows. The columns of frames are matched by name.
    columns : sequence, default=None
        The names of the columns to show, or for arrays their positions. None is all,
        if there are at most 64.
    max_categories : int, default=8
        How many of a column's commonest categories to show. The rest are pooled.

    Attributes
    ----------
    axes_ : ndarray of matplotlib Axes
        The panels, one a column.
    ax_, figure_ : matplotlib Axes, Figure
        The axes whose space they share, or the first if each was given; their figure.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from skrbm.plot import MarginalsDisplay
    >>> X = load_iris().data
    >>> MarginalsDisplay.from_samples(X[::2], X[1::2], columns=[0, 2]).axes_.shape
    (2,)
    """

    def __init__(
        self,
        real: Any,
        synthetic: Any,
        *,
        columns: Sequence[Any] | None = None,
        max_categories: int = 8,
    ):
        self.real = real
        self.synthetic = synthetic
        self.columns = columns
        self.max_categories = max_categories

    @classmethod
    def from_samples(
        cls,
        real: Any,
        synthetic: Any,
        *,
        columns: Sequence[Any] | None = None,
        max_categories: int = 8,
        ax: Any = None,
        **kwargs: Any,
    ) -> Self:
        """Draw the columns of two tables.

        Parameters
        ----------
        real : array-like of shape (n_real, n_columns)
            Real rows.
        synthetic : array-like of shape (n_synthetic, n_columns)
            Drawn rows.
        columns : sequence, default=None
            As for the class.
        max_categories : int, default=8
            As for the class.
        ax : matplotlib Axes or array-like of them, default=None
            As for :meth:`plot`.
        **kwargs : dict
            Passed to Matplotlib's ``bar``.

        Returns
        -------
        display : MarginalsDisplay
            The tables and their panels.
        """
        display = cls(real, synthetic, columns=columns, max_categories=max_categories)
        return display.plot(ax=ax, **kwargs)

    @classmethod
    def from_estimator(
        cls,
        estimator: BaseEstimator,
        X: Any,
        *,
        n_samples: int = 1000,
        columns: Sequence[Any] | None = None,
        max_categories: int = 8,
        random_state: RandomStateLike = None,
        ax: Any = None,
        **kwargs: Any,
    ) -> Self:
        """Draw samples from a fitted model, and show their columns beside those of X.

        Parameters
        ----------
        estimator : estimator
            A fitted model that has ``sample``. A classifier's labels are not shown.
        X : array-like of shape (n_real, n_features)
            Real rows, like those of ``fit``.
        n_samples : int, default=1000
            The number of rows to draw.
        columns : sequence, default=None
            As for the class.
        max_categories : int, default=8
            As for the class.
        random_state : int, RandomState, Generator or None, default=None
            Passed to ``sample``.
        ax : matplotlib Axes or array-like of them, default=None
            As for :meth:`plot`.
        **kwargs : dict
            Passed to Matplotlib's ``bar``.

        Returns
        -------
        display : MarginalsDisplay
            The tables and their panels.
        """
        _canvas.check_model(estimator, "sample")
        _chosen(list(stack_tables({"X": X})[0]), columns)  # before the slow part
        drawn = estimator.sample(n_samples, random_state=random_state)
        rows = drawn[0] if isinstance(drawn, tuple) else drawn
        display = cls(X, rows, columns=columns, max_categories=max_categories)
        return display.plot(ax=ax, **kwargs)

    def plot(self, ax: Any = None, **kwargs: Any) -> Self:
        """Draw the display.

        Parameters
        ----------
        ax : matplotlib Axes or array-like of them, default=None
            One subplot to divide among the panels, or axes for each column. None makes
            a new figure.
        **kwargs : dict
            Passed to Matplotlib's ``bar``.

        Returns
        -------
        display : MarginalsDisplay
            This display.
        """
        return super().plot(ax, **kwargs)

    def _draw(self, ax: Any, kwargs: dict[str, Any]) -> Any:
        check_scalar(self.max_categories, "max_categories", Integral, min_val=1)
        columns, sides = stack_tables({"real": self.real, "synthetic": self.synthetic})
        names = _chosen(list(columns), self.columns)
        outer, self.axes_ = _panels(ax, len(names))
        for name, panel in zip(names, self.axes_, strict=True):
            bars = _bars(columns[name], sides, self.max_categories)
            _draw_bars(panel, bars, sides, kwargs)
            panel.set_title(_short(name, 32), fontsize="medium", parse_math=False)
        first = self.axes_[0]
        if ax is None:
            handles = first.containers
            outer.figure.legend(handles=handles, loc="outside upper center", ncols=2)
            outer.figure.supylabel("share of rows", fontsize="medium")
        else:
            first.legend(fontsize="small")
        return outer


class _Bars(NamedTuple):
    """What a panel shows, from the left: named bars, a histogram, and named bars."""

    before: list[str]
    edges: np.ndarray  # empty if there is no histogram
    after: list[str]
    #: The bar of each row.
    codes: np.ndarray


def _chosen(names: list[Any], columns: Any) -> list[Any]:
    if columns is None:
        if len(names) > MAX_PANELS:
            raise ValueError(
                f"There are {len(names):,} columns, above the limit of {MAX_PANELS} "
                "panels. Choose some with columns=[...]."
            )
        return names
    chosen = [columns] if np.isscalar(columns) else list(columns)
    if not chosen or any(name not in names for name in chosen):
        raise ValueError(f"columns is {columns!r}. Choose one or more of {names}.")
    return chosen


def _panels(ax: Any, n: int) -> tuple[Any, np.ndarray]:
    """The display's own axes, and `n` panels."""
    if ax is not None and (np.ndim(ax) or n == 1):
        panels = np.ravel(ax)
        if len(panels) < n:
            raise ValueError(
                f"ax holds {len(panels)} axes for {n} columns. Pass one for each, or a "
                "single one to divide."
            )
        return panels[0], panels[:n]
    across = n if n <= 4 else min(math.ceil(math.sqrt(n)), 6)
    down = math.ceil(n / across)
    if ax is None:
        size = (3 * across + 0.3, 2.3 * down + 0.4)
        ax = _canvas.pyplot().subplots(figsize=size, layout="constrained")[1]
    if ax.get_subplotspec() is None:
        raise ValueError("Only a subplot can be divided. Pass axes for each column.")
    ax.set_axis_off()
    grid = ax.get_subplotspec().subgridspec(down, across)
    return ax, np.array([ax.figure.add_subplot(grid[k]) for k in range(n)])


def _bars(column: Column, sides: list[np.ndarray], max_categories: int) -> _Bars:
    x, missing = column.cells, column.missing()
    values, edges, codes = np.unique(x[~missing]), np.empty(0), np.zeros(len(x), int)
    before: list[tuple[str, np.ndarray]] = []
    if column.labels is not None:
        shares = _shares(x + 1, sides, len(column.labels) + 1).sum(axis=0)[1:]
        order = np.argsort(-shares, kind="stable")
        shown, rest = order[:max_categories], order[max_categories:]
        after = [(_short(column.labels[k], 18), x == k) for k in shown]
        after.append((f"({len(rest):,} more)", np.isin(x, rest)))
    elif len(values) <= (MAX_BINS if np.all(values % 1 == 0) else MAX_BINS // 2):
        after = [(text, x == v) for text, v in zip(_texts(values), values, strict=True)]
    else:
        known = [x[rows][~missing[rows]] for rows in sides]
        spikes = np.unique(np.concat([_spikes(cells) for cells in known]))
        rests = [cells[~np.isin(cells, spikes)] for cells in known]
        edges = _edges([cells for cells in rests if len(cells)])
        codes = np.searchsorted(edges[1:-1], x, side="right")
        ordinary, texts = ~np.isin(x, spikes), _texts(edges)
        after = []
        for text, v in zip(_texts(spikes), spikes, strict=True):
            (before if v <= edges[0] else after).append((f"= {text}", x == v))
        before.append((f"< {texts[0]}", ordinary & (x < edges[0])))
        after.append((f"> {texts[-1]}", ordinary & (x > edges[-1])))
    after.append(("(missing)", missing))
    before, after = ([bar for bar in bars if bar[1].any()] for bars in (before, after))
    codes += len(before)
    for bars, start in ((before, 0), (after, len(before) + len(edges[1:]))):
        for k, (_, rows) in enumerate(bars, start):
            codes[rows] = k
    return _Bars([bar[0] for bar in before], edges, [bar[0] for bar in after], codes)


def _spikes(cells: np.ndarray) -> np.ndarray:
    values, counts = np.unique(cells, return_counts=True)
    return values[counts >= max(SPIKE * len(cells), 5)]


def _edges(tables: list[np.ndarray]) -> np.ndarray:
    """Round bin edges that cover all but the far outliers of each table's cells."""
    from matplotlib.ticker import MaxNLocator

    x = np.concat(tables)
    low = min(np.quantile(cells, 0.01, method="higher") for cells in tables)
    high = max(np.quantile(cells, 0.99, method="lower") for cells in tables)
    if high > low:
        x = x[np.abs(x - (low + high) / 2) <= high - low]
    is_whole, real = np.all(x % 1 == 0), tables[0]
    middle, top = np.quantile(real, [0.5, 0.99], method="lower")
    # On even bins, half of a skewed column would be in the first two or three.
    if real.min() >= 0 and 0 < 6 * middle < top <= x.max():
        start = np.quantile(real[real > 0], 0.01, method="higher")
        start = max(start, top / 1e6)
        powers = 10.0 ** np.arange(np.floor(np.log10(start)), np.log10(x.max()) + 1)
        for steps in ([1, 1.5, 2, 3, 5, 7], [1, 2, 5], [1]):
            edges = np.outer(powers, steps).ravel()
            edges = np.unique(np.ceil(edges)) if is_whole else edges
            first, last = np.sum(edges <= start) - 1, np.sum(edges < x.max())
            edges = edges[max(first, 0) : last + 1]
            if len(edges) <= MAX_BINS + 1:
                break
    else:
        locator = MaxNLocator(MAX_BINS, steps=[1, 2, 5, 10], integer=is_whole)
        # The last bin is closed, and would hold one whole number more than the others.
        edges = np.asarray(locator.tick_values(x.min(), x.max() + is_whole))
    # A cell of 0.3 belongs above the edge 3 × 0.1.
    return np.array([float(f"{edge:.15g}") for edge in edges])


def _shares(codes: np.ndarray, sides: list[np.ndarray], size: int) -> np.ndarray:
    return np.array([np.bincount(codes[x], minlength=size) / len(x) for x in sides])


def _draw_bars(
    ax: Any, bars: _Bars, sides: list[np.ndarray], style: dict[str, Any]
) -> None:
    n_before, n_bins = len(bars.before), len(bars.edges[1:])
    # Beside narrow bins, named bars need room for their labels.
    room = max(n_bins / 8, 1)
    left = room * np.arange(-n_before, 0)
    right = n_bins + room * (np.arange(len(bars.after)) + 1)
    places = np.concat([left, np.arange(n_bins) + 0.5, right])
    shares = _shares(bars.codes, sides, len(places))
    for k, name in enumerate(["real", "synthetic"]):
        own = {"width": 0.42, "color": f"C{k}", "label": name}
        ax.bar(places + 0.42 * (k - 0.5), shares[k], **own | style)

    ticks = np.arange(len(bars.edges))[:: max(math.ceil(n_bins / 6), 1)]
    texts = [*bars.before, *_texts(bars.edges[ticks]), *bars.after]
    _canvas.label_ticks(ax.xaxis, [*left, *ticks, *right], texts, **_slant(texts))
    if n_bins and shares.max() > 4 * shares[:, n_before : n_before + n_bins].max():
        ax.set_yscale("function", functions=(_root, lambda y: y * np.abs(y)))
        ax.set_yticks([y for y in (0, 0.01, 0.05, 0.2, 0.5, 1) if y <= shares.max()])
    ax.yaxis.set_major_formatter(lambda y, _: f"{100 * y:g}%")
    ax.tick_params(labelsize="small")
    ax.spines[["top", "right"]].set_visible(False)


def _slant(texts: list[str]) -> dict[str, Any]:
    """How to turn tick labels so that they do not overlap."""
    if len(texts) * (max(map(len, texts)) + 1) <= 40:
        return {}
    if len(texts) > 12:
        return {"rotation": 90}
    return {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}


def _root(y: np.ndarray) -> np.ndarray:
    return np.sign(y) * np.sqrt(np.abs(y))


def _texts(numbers: np.ndarray) -> list[str]:
    """Distinct numbers, with enough digits to tell them apart."""
    for digits in range(6, 18):
        texts = [f"{x + 0.0:.{digits}g}" for x in numbers]
        if len(set(texts)) == len(texts):
            break
    return texts


def _short(label: Any, width: int) -> str:
    """Long names often differ only at their start or their end, so both are kept."""
    text, half = str(label), width // 2
    return text if len(text) <= width else f"{text[:half]}…{text[1 - half :]}"
