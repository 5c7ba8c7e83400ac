"""The direct term: the linear model that a machine of p(y | x) is without hidden units.

It is fitted first, by ridge regression on the targets' states. The predictions for rows
that are left out set the scale that makes them fields (Dempster, Webb and Schmidt,
2024). They also stand for the term while the hidden units learn, which so see its
errors as they will be on new rows.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import minimize

from skrbm._models.layer import Layer
from skrbm._objectives.ridge import Line, Ridge

#: Rows are skipped evenly, so that about this many target cells set the scale.
MAX_CALIBRATED_CELLS = 2**18

#: Some variables' bins, each with a number for every bin.
Curves = Sequence[tuple[slice, np.ndarray]]


class Direct(NamedTuple):
    """A line whose outputs, times `basis`, add to the `bias` of the targets' units."""

    line: Line
    basis: sparse.csr_array  # (n_outputs, n_units)
    bias: np.ndarray

    @classmethod
    def of(
        cls, ridge: Ridge, layer: Layer, states: np.ndarray, curves: Curves = ()
    ) -> "Direct":
        """For the `states` of the `ridge`'s rows. A real unit gets its precision too.

        Where there are `curves`, the line predicts their numbers, and not the bins.
        """
        basis, groups, is_curve = _outputs(layer, curves)
        line = ridge.fit(targets := states @ basis.T, groups)
        x, shares = line.held_out(ridge.x, ridge.rows.indices), ridge.shares
        x -= (centre := shares @ x)
        errors = targets - _mean(targets, shares) - x
        precisions = 1 / (_mean(errors**2, shares) + 1 / len(x))
        for block, units in zip(layer.blocks, layer.columns, strict=True):
            block._start_at(precisions @ basis[:, units])

        # Over a variable's bins, a curve's term is the log of a normal density.
        bends = sparse.diags_array(is_curve / 2) @ basis**2
        first = np.where(is_curve, precisions / 2, np.sqrt(precisions))
        scaling = _Scaling(layer, ridge, x, states, basis, bends, groups)
        scales, bias = scaling.best(first)
        basis = sparse.csr_array(sparse.diags_array(scales) @ basis)
        return cls(line, basis, bias - centre @ basis)


def label_term(ridge: Ridge, label: Layer, y: np.ndarray) -> tuple[Line, np.ndarray]:
    """The classes' scores and biases, for the one-hot labels of the `ridge`'s rows.

    Least squares judges classes badly: it likes ramps even where the log odds are
    straight, and lets one class hide another. So the log loss weighs four lines: with
    and without ramps, each also times the inverse of its errors' covariance, which
    makes it linear discriminant analysis (Hastie and others, 1994).
    """
    lines, shares, identity = [], ridge.shares, np.eye(label.size)
    for line in ridge.fits(y, np.zeros(label.size, int)):
        lines.append(line)
        if label.size > 2:  # With two classes it would only be a multiple.
            errors = y - line.held_out(ridge.x, ridge.rows.indices)
            errors -= shares @ errors
            covariance = (shares * errors.T) @ errors + identity / len(y)
            covariance /= covariance.diagonal().mean()
            lines.append(line.mixed(np.linalg.inv(covariance)))
    slopes, indices, changes = zip(*lines, strict=True)
    every = Line(np.hstack(slopes), indices[0], np.hstack(changes))
    x = every.held_out(ridge.x, ridge.rows.indices)
    x -= (centre := shares @ x)
    basis = sparse.csr_array(np.tile(identity, (len(lines), 1)))
    groups = np.arange(x.shape[1]) // label.size
    scaling = _Scaling(label, ridge, x, y, basis, 0 * basis, groups)
    scales, bias = scaling.best(np.ones(len(groups)))
    mixing = scales[:, None] * basis.toarray()
    return every.mixed(mixing), bias - centre @ mixing


class _Scaling:
    """The likelihood of `states` whose field is bias + scales · (x·basis − bends)."""

    def __init__(
        self,
        layer: Layer,
        ridge: Ridge,
        x: np.ndarray,
        states: np.ndarray,
        basis: sparse.csr_array,
        bends: sparse.csr_array,
        groups: np.ndarray,
    ) -> None:
        # One row's worth of the blank layer's mean keeps every field finite.
        states = states + (layer.means - states) * ~layer.real() / (len(ridge.rows) + 1)
        self.means = _mean(states, ridge.shares, layer.means)
        own = ridge.rows.thinned(max(MAX_CALIBRATED_CELLS // layer.size, 512))
        x, states, weights = x[own], states[own], ridge.shares[own]
        self.layer, self.x, self.y = layer, x, np.nan_to_num(states)
        self.weights = weights[:, None] / weights.sum() * ~np.isnan(states)
        self.basis, self.bends, self.groups = basis, bends, groups

    def best(self, scales: np.ndarray) -> tuple[np.ndarray, ...]:
        """The likeliest scales and biases, from these first `scales`."""
        layer, groups, n_groups = self.layer, self.groups, self.groups.max() + 1
        start = layer.field_for(self.means[None, :])[0] + self.bends.sum(axis=0) / 2
        # A rare unit's bias has little curvature, and so gets longer steps.
        paces = np.where(layer.real(), 1, self.means.clip(1e-4, 0.25) ** -0.5)

        def at(point: np.ndarray) -> tuple[np.ndarray, ...]:
            scales = np.exp(point[groups])
            bias = start + paces * point[n_groups:] - scales @ self.bends
            return scales, bias

        def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
            scales, bias = at(point)
            field = self.x * scales @ self.basis + bias
            terms = self.weights * (self.y * field - layer.log_normalizer(field))
            errors = self.weights * (self.y - layer.mean(field))
            by_bias = errors.sum(axis=0)
            by_scale = np.sum(errors @ self.basis.T * self.x, axis=0)
            by_log = np.bincount(groups, scales * (by_scale - self.bends @ by_bias))
            return -terms.sum(), -np.r_[by_log, paces * by_bias]

        logs = np.log(np.bincount(groups, scales) / np.bincount(groups))
        bounds = [(-10, 10)] * n_groups + [(None, None)] * layer.size
        point = np.r_[logs, np.zeros(layer.size)]
        options = {"maxiter": 60, "ftol": 1e-7}
        return at(minimize(loss, point, jac=True, bounds=bounds, options=options).x)


def _mean(
    x: np.ndarray, shares: np.ndarray, default: np.ndarray | float = 0
) -> np.ndarray:
    """Of each column's observed cells, or the `default` if it has none."""
    return (shares @ np.nan_to_num(x) + 1e-12 * default) / (
        shares @ ~np.isnan(x) + 1e-12
    )


def _outputs(
    layer: Layer, curves: Curves
) -> tuple[sparse.csr_array, np.ndarray, np.ndarray]:
    """The line's outputs by unit, their groups for the prior, and which are curves."""
    is_plain = np.ones(layer.size, dtype=bool)
    of_bins = np.zeros((len(curves), layer.size))
    for row, (own, numbers) in zip(of_bins, curves, strict=True):
        is_plain[own], row[own] = False, numbers
    identity = sparse.eye_array(layer.size, format="csr")[np.flatnonzero(is_plain)]
    basis = sparse.vstack([identity, sparse.csr_array(of_bins)], format="csr")
    # Bits and categories are too noisy for each to choose a prior of its own.
    is_alone = np.r_[layer.real()[is_plain], np.ones(len(curves), dtype=bool)]
    groups = np.unique(np.cumsum(is_alone) * is_alone, return_inverse=True)[1]
    return basis, groups, np.arange(basis.shape[0]) >= is_plain.sum()
