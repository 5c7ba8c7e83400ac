"""An imputer's numbers: the table's lines, moved towards the RBM's fills.

Each column moves as far as its held-out cells support (Breiman, 1996, "Stacked
regressions"). A column with few such cells does as the table's others do.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.special import ndtr

from skrbm._arrays import Array
from skrbm._columns.donors import Donors
from skrbm._columns.lines import Lines, thinned, trials
from skrbm._rows import Rows

#: Before any cell is seen, the RBM's share of a fill, and its standard deviation both
#: between tables and between the columns of one.
USUAL_SHARE, SHARE_DEVIATION = 0.4, 0.25
#: The same deviation for the factor that draws a fill towards its column's mean.
GAIN_DEVIATION = 0.1
#: A column with this many cells is drawn half way to its mean, unless they object.
HALF_TRUSTED_CELLS = 20
#: A draw comes from the RBM only if its share is about so many standard errors above
#: zero. Held-out cells cannot show that it flattens out where all cells are missing.
MIN_EVIDENCE = 2.5


@dataclass
class Blend:
    """A stored model holds the fields. Each has an entry for each number."""

    #: The RBM's share of a mean, and of the draws.
    shares: np.ndarray
    chances: np.ndarray
    gains: np.ndarray
    #: The root mean square of the held-out errors, as a standard score.
    errors: np.ndarray
    donors: list[tuple[Any, ...] | None]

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
        weights, truth = (
            weights[:, lines.numbers],
            np.nan_to_num(lines.scores_of(copies)),
        )
        line = lines.completed(given)[:, lines.scores]
        rbm = lines.scores_of(fill(given))
        x, learnt = thinned(values, learnt)
        n_cells = learnt.counts @ ~np.isnan(x[:, lines.numbers])

        shares, doubts = _slopes(rbm - line, truth - line, weights)
        # Cells that miss a column's rare, large values say little about its errors.
        seen = np.sum(weights * truth**2, axis=0) / (weights.sum(axis=0) + 1e-30)
        doubts += (1 - seen.clip(max=1)) ** 4
        trusts = 1 / (doubts + SHARE_DEVIATION**2)
        usual = _shrunk(
            trusts @ shares / max(trusts.sum(), 1e-12),
            1 / max(trusts.sum(), 1e-12),
            USUAL_SHARE,
            SHARE_DEVIATION,
        )
        chances = shares.clip(0, 1) * ndtr(shares / np.sqrt(doubts) - MIN_EVIDENCE)
        shares = _shrunk(shares, doubts, usual, SHARE_DEVIATION).clip(0, 1)
        fills = line + shares * (rbm - line)
        first = n_cells**2 / (n_cells**2 + HALF_TRUSTED_CELLS**2)
        deviations = GAIN_DEVIATION + first * (1 - first)
        gains = _shrunk(*_slopes(fills, truth, weights), first, deviations).clip(0, 1)
        squares = np.sum(weights * (truth - gains * fills) ** 2, axis=0)
        errors = np.sqrt((squares + 1e-9) / (weights.sum(axis=0) + 1e-9))
        return cls(shares, chances, gains, errors, [])

    def with_donors(self, lines: Lines, values: Array, rows: Rows) -> Self:
        x, rows = thinned(values, rows)
        states, donors = lines.completed(x, np.random.default_rng(0)), []
        for j, unit in zip(lines.numbers, lines.scores, strict=True):
            errors = lines.errors(states, j)[0][:, 0]
            own = x[:, j], states[:, unit] - errors, errors, rows.weights
            donors.append(None if np.isnan(x[:, j]).all() else tuple(Donors.of(*own)))
        return replace(self, donors=donors)

    def means(self, lines: Lines, x: np.ndarray, fills: np.ndarray) -> np.ndarray:
        """The RBM's `fills` of the rows `x`, with the blend in place of each number."""
        line, result = lines.completed(x)[:, lines.scores], fills.copy()
        scores = self.gains * (line + self.shares * (lines.scores_of(fills) - line))
        for j, own, error in zip(lines.numbers, scores.T, self.errors, strict=True):
            result[:, j] = lines.columns[j].numbers(
                lines.columns[j].bounded(own, own, error)
            )
        return result

    def draws(
        self,
        lines: Lines,
        generator: np.random.Generator,
        x: np.ndarray,
        fills: np.ndarray,
    ) -> np.ndarray:
        """The same of its draws, where the lines draw given the cells that it keeps."""
        # One number for a whole row keeps the cells of one model together.
        is_kept = np.ones(x.shape, dtype=bool)
        is_kept[:, lines.numbers] = generator.random((len(x), 1)) < self.chances
        for j in lines.numbers:
            fills[:, j] = fills[:, j].clip(*lines.columns[j].ends())
        result = np.where(np.isnan(x) & is_kept, fills, x)
        states = lines.completed(result, generator)
        each = lines.numbers, lines.scores, self.donors, self.errors
        for j, unit, donors, error in zip(*each, strict=True):
            rows = np.isnan(result[:, j])
            errors, covariance = lines.errors(states[rows], j)
            line, z = (
                states[rows, unit] - errors[:, 0],
                errors[:, 0] / covariance[0, 0] ** 0.5,
            )
            result[rows, j] = (
                Donors(*donors).draws(line, z, lines.columns[j], error) if donors else 0
            )
        return result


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
    return slopes * is_known, np.where(
        is_known, np.maximum(usual, robust) + 1e-12, 1e12
    )


def _shrunk(x: Any, variance: Any, prior: Any, deviation: Any) -> np.ndarray:
    """The posterior mean, given an estimate `x` and a normal prior."""
    return prior + (x - prior) * deviation**2 / (deviation**2 + variance)
