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

        # One row's worth of the blank layer's mean keeps every field finite.
        states = states + (layer.means - states) * ~layer.real() / (len(ridge.rows) + 1)
        own = ridge.rows.thinned(max(MAX_CALIBRATED_CELLS // layer.size, 512))
        # Over a variable's bins, a curve's term is the log of a normal density.
        bends = sparse.diags_array(is_curve / 2) @ basis**2
        first = np.where(is_curve, precisions / 2, np.sqrt(precisions))
        scaling = _Scaling(
            layer, x[own], states[own], shares[own], basis, bends, groups
        )
        scales, bias = scaling.best(first, _mean(states, shares, layer.means))
        basis = sparse.csr_array(sparse.diags_array(scales) @ basis)
        return cls(line, basis, bias - centre @ basis)


class _Scaling:
    """The likelihood of `states` whose field is bias + scales · (x·basis − bends)."""

    def __init__(
        self,
        layer: Layer,
        x: np.ndarray,
        states: np.ndarray,
        weights: np.ndarray,
        basis: sparse.csr_array,
        bends: sparse.csr_array,
        groups: np.ndarray,
    ) -> None:
        self.layer, self.x, self.y = layer, x, np.nan_to_num(states)
        self.weights = weights[:, None] / weights.sum() * ~np.isnan(states)
        self.basis, self.bends, self.groups = basis, bends, groups

    def best(self, scales: np.ndarray, means: np.ndarray) -> tuple[np.ndarray, ...]:
        """The likeliest scales and biases, from these first `scales`."""
        layer, groups, n_groups = self.layer, self.groups, self.groups.max() + 1
        start = layer.field_for(means[None, :])[0] + self.bends.sum(axis=0) / 2
        # A rare unit's bias has little curvature, and so gets longer steps.
        paces = np.where(layer.real(), 1, means.clip(1e-4, 0.25) ** -0.5)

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
        point, options = (
            np.r_[logs, np.zeros(layer.size)],
            {"maxiter": 60, "ftol": 1e-7},
        )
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
