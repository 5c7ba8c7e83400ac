"""A model's highest peaks: the fixed points of mean field with the most mass.

Around a peak all the units are about independent, which bounds its mass from below with
no sampling. So a peak can be found and weighed even if no chain would ever enter it.
"""

from typing import NamedTuple

import numpy as np

from skrbm._arrays import Array, namespace, take, to_numpy
from skrbm._models.base import Model

#: The sweeps of a stage of the search. After each, this share of the starts goes on.
STAGE_SWEEPS, SURVIVORS = 2, 0.25
#: States within this squared distance are on the same peak.
SAME_PEAK = 2.0


class Peaks(NamedTuple):
    """One row a peak, the highest first."""

    states: Array  # means of what `to_chains` gives
    heights: np.ndarray  # the log of the least that it adds to Z


def climb(model: Model, states: Array, n_sweeps: int) -> Peaks:
    """The `states` after some sweeps of mean field, from the highest down."""
    for _ in range(n_sweeps - 1):
        states = model.relax(states)[0].hidden
    phase, field = model.relax(states)
    heights = to_numpy(model.log_mass(phase, field))
    order = np.argsort(-heights, kind="stable")
    return Peaks(take(phase.hidden, order), heights[order])


def highest(model: Model, starts: Array, n_peaks: int, known: Array = None) -> Peaks:
    """At most `n_peaks` distinct ones: of those above the `starts`, and the `known`."""
    while True:
        starts = _distinct(climb(model, starts, STAGE_SWEEPS)).states
        n_left = int(SURVIVORS * starts.shape[0])
        if n_left <= n_peaks:
            break
        starts = starts[:n_left, :]
    starts = starts[: min(n_peaks, starts.shape[0]), :]
    starts = climb(model, starts, 2 * STAGE_SWEEPS).states
    if known is not None:
        starts = namespace(known).concat([known, starts])
    states, heights = _distinct(climb(model, starts, 1))
    return Peaks(states[: min(n_peaks, len(heights)), :], heights[:n_peaks])


def _distinct(peaks: Peaks) -> Peaks:
    """Those that are not on a higher one's peak."""
    x = to_numpy(peaks.states)
    products = x @ x.T
    gaps = np.add.outer(*[products.diagonal()] * 2) - 2 * products
    kept = np.flatnonzero(np.argmax(gaps < SAME_PEAK, axis=1) == np.arange(len(x)))
    return Peaks(take(peaks.states, kept), peaks.heights[kept])
