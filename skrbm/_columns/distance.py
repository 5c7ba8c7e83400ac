"""How far a row lies from the others, which finds rows of another kind."""

from dataclasses import replace

import numpy as np
from scipy.spatial.distance import cdist

from skrbm._columns.lines import Lines
from skrbm._rows import Rows

#: The most landmarks, and the most rows that they are made of.
N_LANDMARKS, N_POOLED = 512, 2048
#: A landmark is the mean of this many neighbours of a row, so that no row is stored.
N_NEIGHBOURS = 5
#: A row's distance is its mean one to this share of the landmarks, the nearest. So a
#: cluster that is much smaller does not vouch for itself.
NEAREST_SHARE = 0.25
#: What a number's curves weigh beside its standard score.
CURVE_WEIGHT = 0.5


def landmarks_of(lines: Lines, x: np.ndarray, rows: Rows) -> np.ndarray:
    """Points that stand for these `rows`, whose values are `x`."""
    generator, numbered = (
        np.random.default_rng(0),
        replace(rows, indices=np.arange(len(x))),
    )
    picks = generator.permutation(numbered.subset(N_POOLED, generator))
    points = lines.completed(x[picks]) * _weights(lines)
    order = cdist(points[:N_LANDMARKS], points).argsort(axis=1, kind="stable")
    nearest = order[:, 1 : N_NEIGHBOURS + 1] if len(points) > 1 else order
    return points[nearest].mean(axis=1)


def distances(
    lines: Lines, landmarks: np.ndarray, x: np.ndarray, states: np.ndarray
) -> np.ndarray:
    """log(1 + each row's distance over the landmarks' own). `states` complete `x`."""
    weights, k = _weights(lines), int(NEAREST_SHARE * len(landmarks))
    squares = cdist(states * weights, landmarks, "sqeuclidean")
    nearest = np.partition(squares, k, axis=1)[:, : k + 1].mean(axis=1)
    # A missing cell would lie somewhere around its mean, and so farther away.
    for j in np.flatnonzero(np.isnan(x).any(axis=0)).tolist():
        nearest += np.isnan(x[:, j]) * (lines.doubts(j) @ weights[lines.units[j]] ** 2)
    # In the logarithm, the true cells of a long tail do not drown out the mistakes.
    return np.log1p(np.sqrt(nearest / (landmarks.var(axis=0).sum() + 1e-3)))


def _weights(lines: Lines) -> np.ndarray:
    """For each unit. Two categories lie equally far apart, however rare they are."""
    weights = np.concat(
        [
            1 / own.states if own.is_category else np.full(own.n_units, CURVE_WEIGHT)
            for own in lines.columns
        ]
    )
    weights[lines.scores] = 1
    return weights
