"""An imputer's fills: the table's lines, moved towards the RBM's fills.

Each column moves as far as its held-out cells support (Breiman, 1996, "Stacked
regressions"). A column with few such cells does as the table's others do.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.special import ndtr, ndtri

from skrbm._arrays import Array
from skrbm._columns.categories import Categories
from skrbm._columns.curves import MAX_INDICATORS
from skrbm._columns.donors import Donors
from skrbm._columns.lines import Lines, thinned, trials
from skrbm._columns.odds import Odds
from skrbm._columns.table import TableCodec
from skrbm._rows import Rows

#: Before any cell is seen, the RBM's share of a fill, and its standard deviation both
#: between tables and between the columns of one.
USUAL_SHARE, SHARE_DEVIATION = 0.4, 0.25
#: The same deviation for the factor that draws a fill towards its column's mean.
GAIN_DEVIATION = 0.05
#: With this many rows, the RBM is expected to have half of that share.
HALF_TRUSTED_ROWS = 100
#: A sparse column of this many cells is drawn half way to its mean, unless they object.
HALF_TRUSTED_CELLS = 20
#: A draw comes from the RBM only if its share is about this many standard errors above
#: zero. Held-out cells cannot show that it flattens out where all cells are missing.
MIN_EVIDENCE = 3.0


@dataclass
class Blend:
    """A stored model holds the fields."""

    #: The RBM's share of each number's means, and of each column's draws.
    shares: np.ndarray
    chances: np.ndarray
    #: What multiplies each number's standard score.
    gains: np.ndarray
    #: How far a mean must pass its column's range to be believed, as a standard score.
    margins: np.ndarray
    #: The cells that were learnt from.
    n_cells: np.ndarray
    #: By position, the fields of what gives a draw from the lines its shape.
    donors: dict[int, tuple[Any, ...]]
    odds: dict[int, tuple[Any, ...]]

    @classmethod
    def of(
        cls,
        lines: Lines,
        fill: Callable[[np.ndarray], np.ndarray],
        values: Array,
        learnt: Rows,
        held_out: Rows,
    ) -> Self:
        """For `lines` and an RBM's way to `fill` rows, with the same rows `learnt`."""
        copies, given, weights = trials(values, held_out)
        states, fills = lines.completed(given), fill(given)
        chances = _category_chances(lines, copies, states, fills, weights)
        weights = weights[:, lines.numbers]
        truth = np.nan_to_num(lines.scores_of(copies))
        line, rbm = states[:, lines.scores], lines.scores_of(fills)
        n_cells = lines.n_cells(values, learnt)

        shares, doubts = _slopes(rbm - line, truth - line, weights)
        # Cells that miss a column's rare, large values say little about its errors.
        seen = np.sum(weights * truth**2, axis=0) / (weights.sum(axis=0) + 1e-30)
        doubts += (1 - seen.clip(max=1)) ** 4
        trusts = 1 / (doubts + SHARE_DEVIATION**2)
        usual = _shrunk(
            trusts @ shares / max(trusts.sum(), 1e-12),
            1 / max(trusts.sum(), 1e-12),
            USUAL_SHARE * len(learnt) / (len(learnt) + HALF_TRUSTED_ROWS),
            SHARE_DEVIATION,
        )
        evidence = shares / np.sqrt(doubts)
        chances[lines.numbers] = shares.clip(0, 1) * ndtr(evidence - MIN_EVIDENCE)
        shares = _shrunk(shares, doubts, usual, SHARE_DEVIATION).clip(0, 1)
        fills = line + shares * (rbm - line)
        # The lines' ridge suits the usual column, and is too weak for a sparser one.
        lack = (1 - n_cells / len(thinned(values, learnt)[1])).clip(0) ** 2
        first = n_cells**2 / (n_cells**2 + (lack * HALF_TRUSTED_CELLS) ** 2 + 1e-9)
        deviations = GAIN_DEVIATION + first * (1 - first)
        gains = _shrunk(*_slopes(fills, truth, weights), first, deviations).clip(0, 1)
        squares = np.sum(weights * (truth - gains * fills) ** 2, axis=0)
        errors = np.sqrt((squares + 1e-9) / (weights.sum(axis=0) + 1e-9))
        # A new cell passes the greatest of n with the chance 1/(n + 1). A line is
        # believed beyond the range if it errs by that much less often.
        margins = -ndtri(1 / (n_cells + 2)) * errors
        return cls(shares, chances, gains, margins, n_cells, {}, {})

    def with_shapes(self, lines: Lines, values: Array, rows: Rows) -> Self:
        """With what draws need. Only the RBM draws among very many categories."""
        x, rows = thinned(values, rows)
        states, donors, odds = lines.completed(x, np.random.default_rng(0)), {}, {}
        for j, curves in enumerate(lines.columns):
            seen = ~np.isnan(x[:, j])
            if not seen.any() or not curves.n_units:
                continue
            if curves.is_category or len(np.unique(x[seen, j])) == 2:
                if not curves.is_category or curves.n_units < MAX_INDICATORS:
                    odds[j] = tuple(
                        Odds.of(lines, j, x[seen, j], states[seen], rows.weights[seen])
                    )
            else:
                errors = lines.errors(states, j)[0][:, 0]
                line = states[:, lines.units[j].start] - errors
                donors[j] = tuple(Donors.of(x[:, j], line, errors, rows.weights))
        return replace(self, donors=donors, odds=odds)

    def means(
        self, lines: Lines, codec: TableCodec, x: np.ndarray, means: np.ndarray
    ) -> np.ndarray:
        """The fills of the rows `x`, given the `means` of the RBM's visible units."""
        states = lines.completed(x)
        result = codec.numbers(_with_categories(lines, codec, states, means))
        line = states[:, lines.scores]
        scores = self.gains * (line + self.shares * (lines.scores_of(result) - line))
        for j, own, margin in zip(lines.numbers, scores.T, self.margins, strict=True):
            curves = lines.columns[j]
            result[:, j] = curves.numbers(curves.bounded(own, own, margin))
        return result

    def draws(
        self,
        lines: Lines,
        generator: np.random.Generator,
        x: np.ndarray,
        fills: np.ndarray,
    ) -> np.ndarray:
        """Some of the RBM's drawn `fills`, and the lines' draws given those."""
        chances, own = np.ones(x.shape[1]), [*self.donors, *self.odds]
        chances[own] = self.chances[own]
        for j in lines.numbers:
            fills[:, j] = fills[:, j].clip(*lines.columns[j].ends())
        # One number for a whole row keeps the cells of one model together.
        is_kept = generator.random((len(x), 1)) < chances
        result = np.where(np.isnan(x) & is_kept, fills, x)
        for j, odds in self.odds.items():
            if (rows := np.isnan(result[:, j])).any():
                states = lines.completed(result[rows], generator)
                result[rows, j] = Odds(*odds).draws(lines, j, states, generator)
        states = lines.completed(result, generator)
        for j, donors in self.donors.items():
            rows, margin = np.isnan(result[:, j]), self.margins[lines.numbers.index(j)]
            errors, covariance = lines.errors(states[rows], j)
            line = states[rows, lines.units[j].start] - errors[:, 0]
            z = errors[:, 0] / covariance[0, 0] ** 0.5
            result[rows, j] = Donors(*donors).draws(line, z, lines.columns[j], margin)
        return result


def _with_categories(
    lines: Lines, codec: TableCodec, states: np.ndarray, means: np.ndarray
) -> np.ndarray:
    """The RBM's `means`, with each category's moved half way to that of the lines."""
    means, owners = means.copy(), codec.owners()
    for part in (x for x in codec.parts if isinstance(x, Categories)):
        for j, keys in zip(part.positions, part.keys, strict=True):
            curves = lines.columns[j]
            own, places = np.nonzero(curves.knots[:, None] == keys)
            units = np.flatnonzero(owners == j)[places]
            shares = (states[:, lines.units[j]] / curves.states)[:, own]
            means[:, units] += (shares - means[:, units]) / 2
    return means


def _category_chances(
    lines: Lines,
    truth: np.ndarray,
    states: np.ndarray,
    fills: np.ndarray,
    weights: np.ndarray,
) -> np.ndarray:
    """For each column, by how surely the RBM's `fills` are right more often."""
    chances = np.zeros(truth.shape[1])
    for j, curves in enumerate(lines.columns):
        if curves.is_category and curves.n_units:
            likeliest = np.argmax(states[:, lines.units[j]] / curves.states, axis=1)
            are_right = np.array([fills[:, j], curves.knots[likeliest]]) == truth[:, j]
            gains = weights[:, j] * ([1, -1] @ are_right)
            evidence = gains.sum() / (np.linalg.norm(gains) + 1e-12)
            chances[j] = ndtr(evidence - MIN_EVIDENCE)
    return chances


def _slopes(
    x: np.ndarray, y: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each column's slope through the origin, and that slope's variance.

    Of the usual variance and White's, the greater counts, so that neither a handful of
    cells nor one far cell passes for evidence.
    """
    total, n = np.sum(weights * x * x, axis=0) + 1e-30, np.sum(weights > 0, axis=0)
    slopes = np.sum(weights * x * y, axis=0) / total
    errors = y - slopes * x
    usual = np.sum(weights * errors**2, axis=0) / total / np.maximum(n - 2, 1)
    slack = np.maximum(1 - weights * x * x / total, 1e-3)
    robust = np.sum((weights * x * errors / slack / total) ** 2, axis=0)
    is_known = (n > 2) & (total > 1e-29)
    variances = np.where(is_known, np.maximum(usual, robust) + 1e-12, 1e12)
    return slopes * is_known, variances


def _shrunk(x: Any, variance: Any, prior: Any, deviation: Any) -> np.ndarray:
    """The posterior mean, given an estimate `x` and a normal prior."""
    return prior + (x - prior) * deviation**2 / (deviation**2 + variance)
