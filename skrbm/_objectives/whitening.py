"""Steps that are as long, in each direction, as the curvature there allows.

The likelihood's curvature along a change of the weights is about the product of two
variances: the rows' in its visible direction, and the features' in its hidden one. One
rate for all must suit the few directions in which many units move together, and then
learns the rest far too slowly. So the weights' step Δ becomes

    boost · S (I − U·diag(d)·Uᵀ) S · Δ · (I − V·diag(e)·Vᵀ)

where S evens out the columns' variances, U and V are the layers' top principal
directions, and d and e bring their variances down to a ceiling. This is a natural
gradient in Kronecker factors (Martens and Grosse, 2015), of low rank.
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from skrbm._arrays import Array, as_like, on_one_thread, principal, to_numpy, zeros
from skrbm._models.base import Model
from skrbm._rows import Data

#: The most training rows from which the variances are measured.
MAX_ROWS = 2048
#: The most cells in those rows.
MAX_CELLS = 2**21
#: The number of the rows' principal directions whose steps can be shortened.
RANK = 32
#: The same for the hidden units' means.
HIDDEN_RANK = 16
#: The variance of a bit that is on half of the time.
BIT_VARIANCE = 0.25
#: This is added to a column's variance before steps are divided by it, so that a nearly
#: constant column's steps stay bounded.
ADDED_VARIANCE = 0.05
#: Steps are shortened along any direction in which the hidden means have more variance
#: than this.
HIDDEN_CEILING = 1.2
#: The hidden means' directions are measured again after updates on this many rows.
PERIOD = 128


class Spectrum(NamedTuple):
    """The second moments of some training rows."""

    top: float  # the greatest variance in any direction
    total: float  # the sum of the columns' variances
    residual: float  # the total variance of new rows outside the principal directions
    noise: float  # the share of the squared covariances that chance would give
    edge: float  # the most that chance adds to the sum of squares along a direction
    scales: np.ndarray  # S
    variances: np.ndarray  # of the scaled rows, along each of the
    directions: np.ndarray  # (n_units, RANK)

    @classmethod
    def of(cls, data: Data) -> Self:
        n_rows = min(max(MAX_CELLS // data.width, 16), MAX_ROWS, max(len(data.rows), 2))
        x = to_numpy(data.draw(n_rows, np.random.default_rng(0))).astype("f")
        return on_one_thread(x, partial(cls._of_rows, x))

    @classmethod
    def _of_rows(cls, x: np.ndarray) -> Self:
        missing = np.isnan(x)
        x[missing] = 0
        means = x.sum(axis=0) / np.maximum(len(x) - missing.sum(axis=0), 1).astype("f")
        x -= means
        x[missing] = 0
        seen, unseen = x[::2], x[1::2]
        explained = unseen @ principal(seen, RANK)[1]
        residual = (np.sum(unseen**2) - np.sum(explained**2)) / len(unseen)
        scales = np.sqrt(
            (BIT_VARIANCE + ADDED_VARIANCE) / (means * (1 - means) + ADDED_VARIANCE)
        )
        total = float(np.vdot(x, x)) / len(x)
        # Few rows of many independent columns give total / n_rows by chance.
        top = float(principal(x, 1)[0][0]) - total / len(x)
        axes = principal(x * scales, RANK)
        return cls(top, total, float(residual), *_chance(x), scales, *axes)


def _chance(x: np.ndarray) -> tuple[float, float]:
    """The shrinkage of Schäfer and Strimmer (2005), and Marchenko and Pastur's edge."""
    squares = x * x
    by_column, by_row = (squares.sum(axis=axis, dtype=float) for axis in (0, 1))
    products = x @ x.T if len(x) < x.shape[1] else x.T @ x
    found = np.sum(products * products, dtype=float) - by_column @ by_column
    expected = by_row @ by_row - np.sum(squares * squares, dtype=float)
    if not (total := by_column.sum()):
        return 0.0, 0.0
    edge = total / len(x) + 2 * np.sqrt(by_column @ by_column / len(x))
    return float(expected / found) if found > expected > 0 else 1.0, float(edge)


@dataclass(frozen=True)
class Whitening:
    """What a fit's settings fix: the visible side's ceiling, and the `boost`."""

    spectrum: Spectrum
    ceiling: float
    boost: float


class Whitener:
    """Applies a `Whitening` to the steps of one model."""

    def __init__(self, whitening: Whitening, model: Model) -> None:
        spectrum, ceiling, like = (
            whitening.spectrum,
            whitening.ceiling,
            model.visible.bias,
        )
        over, scales = spectrum.variances > ceiling, spectrum.scales[:, None]
        left = scales * spectrum.directions[:, over]
        right = (1 - ceiling / spectrum.variances[over, None]) * left.T
        self.model, self.boost = model, whitening.boost
        #: The visible side is diag(`gains`) − `left` @ `right`.
        self.gains, self.left, self.right = (
            as_like(x, like) for x in (self.boost * scales**2, left, self.boost * right)
        )
        #: The hidden side is I − `hidden` @ `hidden`.T.
        n_hidden = model.layers[-1].size
        self.hidden = zeros((n_hidden, min(n_hidden, HIDDEN_RANK)), like)
        self.n_unseen = PERIOD

    def is_due(self, n_rows: int) -> bool:
        """Whether to `follow` before the next `n_rows`."""
        is_due = self.n_unseen >= PERIOD
        self.n_unseen = n_rows + (0 if is_due else self.n_unseen)
        return is_due

    def follow(self, features: Array) -> None:
        """Measure the hidden side again, in place, on the chains' `features`."""
        # About the data's means, so that chains in the wrong place count too.
        x = to_numpy(features - self.model.layers[-1].means)
        if np.isfinite(x).all():  # If not, the loop reports it.
            variances, axes = principal(x, HIDDEN_RANK)
            dampings = 1 - HIDDEN_CEILING / np.maximum(variances, HIDDEN_CEILING)
            self.hidden[:, : len(dampings)] = as_like(axes * dampings**0.5, features)

    def apply(self, steps: dict[str, Array]) -> None:
        """Change the `steps` in place."""
        weights = steps["weights"]
        b, c = (steps[layer.bias_name] for layer in self.model.layers)
        for step in (weights, c[None, :]):
            step -= (step @ self.hidden) @ self.hidden.T
        for step in (weights, b[:, None]):
            along = self.left @ (self.right @ step)
            step *= self.gains
            step -= along
        c *= self.boost
