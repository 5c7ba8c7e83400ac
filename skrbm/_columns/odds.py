"""A category or a bit given the table's lines, for draws that keep their slopes.

The scores are those of linear discriminant analysis. Their scale and their biases are
then fitted by maximum likelihood, since the other columns need not be normal.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from skrbm._columns.lines import Lines


class Odds(NamedTuple):
    """A stored model holds the fields."""

    values: np.ndarray
    #: From the column's mean states, given the others, to each value's score.
    slopes: np.ndarray
    bias: np.ndarray

    @classmethod
    def of(
        cls,
        lines: Lines,
        j: int,
        x: np.ndarray,
        states: np.ndarray,
        weights: np.ndarray,
    ) -> Self:
        """From the observed cells `x` of column j, and their rows' `states`."""
        errors, covariance = lines.errors(states, j)
        values, codes = np.unique(x, return_inverse=True)
        # Indicators have a constant sum, which would swamp what tells them apart.
        own = lines.columns[j](values)
        slopes = np.linalg.solve(covariance, (own - own.mean(axis=0)).T)
        scores = (states[:, lines.units[j]] - errors) @ slopes
        shares, is_on = weights / weights.sum(), np.eye(len(values))[codes]
        # A value's typical score is the mean of its own rows' and of all the rows'.
        middles = (shares @ scores + shares @ (is_on * scores) / (shares @ is_on)) / 2
        first = np.log(shares @ is_on)
        # One more row, spread over the values, keeps the odds finite.
        wanted = is_on + (1 / len(values) - is_on) / (len(x) + 1)

        def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
            scaled = np.exp(point[0]) * (scores - middles)
            logs = log_softmax(scaled + first + point[1:], axis=1)
            pulls = shares[:, None] * (np.exp(logs) - wanted)
            return -shares @ np.vecdot(wanted, logs), np.r_[
                np.vdot(pulls, scaled), pulls.sum(axis=0)
            ]

        bounds = [(-20, 3)] + [(None, None)] * len(values)
        point = minimize(
            loss,
            np.zeros(len(bounds)),
            jac=True,
            bounds=bounds,
            options={"maxiter": 50},
        ).x
        scale = np.exp(point[0])
        return cls(values, scale * slopes, first + point[1:] - scale * middles)

    def draws(
        self, lines: Lines, j: int, states: np.ndarray, generator: np.random.Generator
    ) -> np.ndarray:
        """Cells of column j for rows of complete `states`."""
        means = states[:, lines.units[j]] - lines.errors(states, j)[0]
        scores = means @ self.slopes + self.bias
        return self.values[
            np.argmax(scores + generator.gumbel(size=scores.shape), axis=1)
        ]
