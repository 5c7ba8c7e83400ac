"""Drawn numbers are moved until they follow each other as the table's own do.

Given the hidden units, an RBM's numbers are independent, so it blurs every close line.
One linear map of the drawn normal scores gives them the data's covariance, and the
data's regression on the other columns, as Iman and Conover (1982) do for independent
draws. With no hidden units, that would be a Gaussian copula.
"""

import math
from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import Any, Self

import numpy as np
from scipy.special import ndtr
from sklearn.isotonic import isotonic_regression

from skrbm._columns.curves import Curves
from skrbm._columns.histogram import Histogram
from skrbm._columns.kinds import BINNED, CATEGORICAL
from skrbm._columns.strays import breaks
from skrbm._columns.table import TableCodec
from skrbm._inference.normal import Normal

#: The most columns that are moved together, and the most units that they follow.
MAX_WIDTH = 256
#: The normal scores at which a column's quantiles are kept.
SCORES = np.linspace(-3.5, 3.5, 57)
#: A value with more than this share of its column is neither left nor reached.
MAX_TIED_SHARE = 0.2
#: The folds by which the data's covariance is cross-validated.
N_FOLDS = 5
#: The rounds of EM that fill the data's missing cells, or that weigh its rows.
N_ROUNDS = 8
#: Rows weigh alike up to about this share of the median squared distance.
CORE = 0.3
#: A sample must be well above this size to be stratified in full.
STRATIFIED_ROWS = 20
#: No direction's variance is stretched or shrunk by more than this factor.
MAX_STRETCH = 1e6
#: A variance that is off by less than this factor stays, since any move blurs a little.
IDLE_STRETCH = 1.2
#: A move is kept if it removes this share of the misfit of the pairs' histograms.
MIN_GAIN = 0.05
#: Those have about this many rows in a cell.
ROWS_A_CELL = 9


@dataclass
class Transport:
    """A stored model holds the fields. Lists have one entry for each moved column."""

    columns: list[int]
    #: The drawn cells at the `SCORES`; the moved scores at them; and what stops a move.
    before: np.ndarray
    after: np.ndarray
    walls: list[np.ndarray]
    #: By position, the `Curves` of the columns that are followed.
    others: dict[int, tuple[Any, ...]]
    #: From the scores, those columns' states and a 1, to the moved scores.
    matrix: np.ndarray
    #: That of the moved scores given the other columns.
    precision: np.ndarray

    @classmethod
    def of(
        cls,
        columns: list[int],
        kinds: list[str],
        real: np.ndarray,
        weights: np.ndarray,
        drawn: np.ndarray,
    ) -> Self:
        """The move of these `columns` from the `drawn` rows to the `real` ones."""
        shares = weights / weights.sum()
        others = _followed(
            [j for j in range(len(kinds)) if j not in columns], kinds, real, shares
        )
        before = np.quantile(drawn[:, columns], ndtr(SCORES), axis=0).T
        own = [_quantiles(x, shares) for x in real.T[columns]]
        z, inputs = _scores(drawn[:, columns], before), _states(drawn, others)
        y, known = _filled(
            _scores(real[:, columns], np.array(own)), _states(real, others), shares
        )

        shares, drawn_shares = (
            _bulk(known, y, shares),
            _bulk(inputs, z, np.full(len(z), 1 / len(z))),
        )
        slopes = _ridge(inputs, z, drawn_shares)[0]
        change, errors = _ridge(known, y - known @ slopes, shares)
        noise = z - inputs @ slopes
        variances, axes = np.linalg.eigh(drawn_shares * noise.T @ noise)
        roots = np.sqrt(variances.clip(1 / MAX_STRETCH))
        stretches, turns = _held_out_variances(errors @ axes / roots, shares)
        stretches /= stretches.clip(1 / IDLE_STRETCH, IDLE_STRETCH)
        # The target covariance is factorᵀ·factor. Of the maps to it, this one moves the
        # scores least (Olkin and Pukelsheim, 1982).
        factor = np.sqrt(stretches)[:, None] * turns.T * roots @ axes.T
        left, _, right = np.linalg.svd(roots[:, None] * axes.T @ factor.T)
        move = axes / roots @ left @ right @ factor
        matrix = np.vstack([move, slopes + change - slopes @ move])
        after = np.quantile(np.c_[z, inputs] @ matrix, ndtr(SCORES), axis=0).T
        walls = [_walls(x[~np.isnan(x)]) for x in real.T[columns]]
        return cls(
            columns,
            before,
            after,
            walls,
            others,
            matrix,
            np.linalg.inv(factor.T @ factor),
        )

    def __call__(
        self,
        x: np.ndarray,
        is_given: np.ndarray,
        codec: TableCodec,
        generator: np.random.Generator,
        stratifies: bool,
    ) -> np.ndarray:
        """The drawn rows `x`, moved. The others follow a cell that `is_given`."""
        z, is_given = (
            _scores(x[:, self.columns], self.before),
            is_given[:, self.columns],
        )
        moved, result = np.c_[z, _states(x, self.others)] @ self.matrix, x.copy()
        if is_given.any():
            wanted = np.transpose(
                [
                    np.interp(y, SCORES, own)
                    for y, own in zip(z.T, self.after, strict=True)
                ]
            )
            normal = Normal(np.zeros(z.shape[1]), self.precision)
            moved += normal.means(np.where(is_given, wanted - moved, np.nan))
        levels = ndtr(_scores(moved, self.after))
        if stratifies:
            levels = _stratified(levels, generator)
        for k, (j, walls) in enumerate(zip(self.columns, self.walls, strict=True)):
            new = Histogram(**codec.bins[j]).at(levels[:, k], generator)
            stays = np.searchsorted(walls, new) != np.searchsorted(walls, x[:, j])
            result[:, j] = np.where(stays | is_given[:, k], x[:, j], new)
        return result


def find_transports(
    codec: TableCodec,
    is_fixed: np.ndarray,
    real: np.ndarray,
    weights: np.ndarray,
    drawn: np.ndarray,
) -> list[Transport]:
    """For the binned columns that are mostly free to move, a group at a time.

    A move also blurs what is sharp and not a line, so it must be seen to do good.
    """
    kinds, generator, found = codec.kinds, np.random.default_rng(0), []
    columns = [
        j
        for j, x in enumerate(real.T)
        if kinds[j] == BINNED and not is_fixed[j] and _tied(x[~np.isnan(x)])[1] < 0.5
    ]
    for own in filter(len, np.array_split(columns, len(columns) // MAX_WIDTH + 1)):
        transport = Transport.of(own.tolist(), kinds, real, weights, drawn)
        moved = transport(drawn, np.zeros(drawn.shape, bool), codec, generator, True)
        before, after = (
            _misfit(x[:, own], real[:, own], weights) for x in (drawn, moved)
        )
        if after < (1 - MIN_GAIN) * before:
            found.append(transport)
    return found


def _misfit(drawn: np.ndarray, real: np.ndarray, weights: np.ndarray) -> float:
    """The chi-squared distance of the joint histograms of all pairs of columns."""
    n = max(math.isqrt(min(len(real), len(drawn)) // ROWS_A_CELL), 2)
    edges = np.nanquantile(real, np.arange(1, n) / n, axis=0).T
    ours, theirs = (
        np.array([*map(np.searchsorted, edges, x.T)]) for x in (drawn, real)
    )
    is_seen, total = ~np.isnan(real.T), 0.0
    for i, j in combinations_with_replacement(range(len(edges)), 2):
        own = weights * (is_seen[i] & is_seen[j])
        p = np.bincount(n * ours[i] + ours[j], minlength=n * n) / len(drawn)
        q = np.bincount(n * theirs[i] + theirs[j], own, n * n) / (own.sum() or 1)
        total += np.sum((p - q) ** 2 / (p + q + 1e-12))
    return total


def _stratified(levels: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    """Each column's `levels`, spread evenly in their order as in a Latin hypercube.

    So a sample adds next to no noise of its own to a column's distribution. A small one
    would be bent out of shape by that, and is moved only part of the way.
    """
    ranks = levels.argsort(axis=0).argsort(axis=0) + generator.random(levels.shape)
    share = len(levels) / (len(levels) + STRATIFIED_ROWS)
    return levels + share**2 * (ranks / len(levels) - levels)


def _tied(x: np.ndarray) -> tuple[np.ndarray, float]:
    """The values that are ties, and their share of the cells."""
    values, counts = np.unique(x, return_counts=True)
    is_tie = counts > MAX_TIED_SHARE * len(x)
    return values[is_tie], counts[is_tie].sum() / len(x) if len(x) else 1.0


def _walls(x: np.ndarray) -> np.ndarray:
    """A move would blur what the RBM has learnt of ties and of far-apart clusters."""
    values, ties = np.unique(x), _tied(x)[0]
    middles = (values[:-1] / 2 + values[1:] / 2)[breaks(values)]
    return np.sort([*middles, *ties, *np.nextafter(ties, -np.inf)])


def _followed(
    which: list[int], kinds: list[str], real: np.ndarray, shares: np.ndarray
) -> dict[int, tuple[Any, ...]]:
    found, n_units = {}, 0
    for j in which:
        seen = ~np.isnan(real[:, j])
        x, weights = real[seen, j], shares[seen]
        own = (
            Curves.of_category(x, weights)
            if kinds[j] == CATEGORICAL
            else Curves.of_number(x, np.ones(len(x), int), weights, 1)
        )
        if (n_units := n_units + own.n_units) <= MAX_WIDTH:
            found[j] = tuple(own)
    return found


def _states(x: np.ndarray, others: dict[int, tuple[Any, ...]]) -> np.ndarray:
    states = (Curves(*own)(x[:, j]) for j, own in others.items())
    return np.hstack([*states, np.ones((len(x), 1))])


def _quantiles(x: np.ndarray, shares: np.ndarray) -> np.ndarray:
    seen = ~np.isnan(x)
    return np.quantile(
        x[seen], ndtr(SCORES), method="inverted_cdf", weights=shares[seen]
    )


def _scores(x: np.ndarray, quantiles: np.ndarray) -> np.ndarray:
    """Each cell's normal score, given its column's `quantiles` at the `SCORES`."""
    columns, densities = [], np.exp(-(SCORES**2) / 2)
    for cells, own in zip(x.T, quantiles, strict=True):
        knots, inverse = np.unique(own, return_inverse=True)
        scores = np.bincount(inverse, densities * SCORES) / np.bincount(
            inverse, densities
        )
        columns.append(
            np.where(np.isnan(cells), np.nan, np.interp(cells, knots, scores))
        )
    return np.transpose(columns)


def _filled(y: np.ndarray, known: np.ndarray, shares: np.ndarray) -> list[np.ndarray]:
    """The two matrices, with a draw from their normal model in each missing cell."""
    x = np.c_[y, known]
    normal = Normal(np.zeros(x.shape[1]), np.eye(x.shape[1]))
    for _ in range(N_ROUNDS * np.isnan(x).any()):
        normal = normal.improved(x, shares, 1 / len(x))
    return np.hsplit(normal.draws(x, np.random.default_rng(0)), [y.shape[1]])


def _ridge(
    x: np.ndarray, y: np.ndarray, shares: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Slopes and left-out errors, under the best prior. `x` ends in a 1."""
    roots, centre, middle = np.sqrt(shares)[:, None], shares @ x, shares @ y
    left, sizes, right = np.linalg.svd(roots * (x - centre), full_matrices=False)
    along, tried = left.T @ (roots * (y - middle)), []
    for penalty in np.logspace(3, -3, 7):
        gains = sizes / (sizes**2 + penalty)
        slopes = right.T @ (gains[:, None] * along)
        slopes[-1] = middle - centre @ slopes
        slack = np.maximum(1 - left**2 @ (gains * sizes) - shares, 1e-6)
        tried.append((slopes, (y - x @ slopes) / slack[:, None]))
    return min(tried, key=lambda own: np.log(shares @ own[1] ** 2 + 1e-12).sum())


def _bulk(x: np.ndarray, y: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The rows' `shares`, less for those far from the regression of `y` on `x`.

    Otherwise a few stray draws would be made up for by squeezing all the others. The
    weights are those of Student's t (Kent and Tyler, 1991).
    """
    errors, weights = _ridge(x, y, shares)[1], shares
    for _ in range(N_ROUNDS):
        scatter = weights * errors.T @ errors + np.eye(y.shape[1]) / MAX_STRETCH
        distances = np.vecdot(errors, errors @ np.linalg.inv(scatter))
        weights = shares / (CORE * np.median(distances) + distances + 1e-12)
        weights /= weights.sum()
    return weights


def _held_out_variances(
    x: np.ndarray, shares: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The principal axes of `x`, and first the variances that new rows have along them.

    The rows' own variances would pull draws into the span of a small, wide table
    (Abadir, Distaso and Žikeš, 2014).
    """
    x = x * np.sqrt(shares)[:, None]
    total, variances = x.T @ x, np.zeros(x.shape[1])
    for fold in (x[k::N_FOLDS] for k in range(N_FOLDS)):
        variances += np.sum(
            (fold @ np.linalg.eigh(total - fold.T @ fold)[1]) ** 2, axis=0
        )
    variances = isotonic_regression(variances).clip(1 / MAX_STRETCH, MAX_STRETCH)
    return variances, np.linalg.eigh(total)[1]
