"""The masses of one row's modes, by annealed importance sampling from each of them.

A chain's weight estimates the mass of all that it can reach, which may be several
modes. So it counts only by its own mode's share of the mixture where it ends.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from skrbm._arrays import to_numpy
from skrbm._inference.posterior.mean_field import MeanField
from skrbm._random import Stream

#: The numbers of chains and of steps that are tried in turn.
RUNS = ((64, 2), (256, 8), (1024, 16))
#: The most multiply-adds of any run but the first.
MAX_WORK = 2**27
#: The fewest chains from a mode.
MIN_CHAINS = 4


class Weighing:
    """Chains from the `modes`, whose log masses are at least `bounds`."""

    def __init__(
        self,
        modes: MeanField[Any],
        bounds: np.ndarray,
        counts: np.ndarray,
        n_steps: int,
        stream: Stream,
    ) -> None:
        self.modes, self.stream = modes, stream
        self.homes = homes = np.repeat(np.arange(len(counts)), counts)
        self.states, gains = modes.anneal(homes, n_steps, stream)

        claims = to_numpy(modes.log_densities(self.states)) + np.log(counts)[:, None]
        claims = claims[homes, np.arange(len(homes))] - np.logaddexp.reduce(claims)
        log_weights = (bounds - np.log(counts))[homes] + to_numpy(gains) + claims
        self.log_masses = np.logaddexp.reduceat(log_weights, np.cumsum(counts) - counts)
        self.weights = np.exp(log_weights - np.logaddexp.reduce(self.log_masses))
        self.shares = np.bincount(homes, self.weights)
        #: The variance of each mode's mass, as a share of the total.
        self.variances = np.bincount(
            homes, (self.weights - (self.shares / counts)[homes]) ** 2
        )

    def mass_error(self) -> float:
        """The standard error of the log of the total mass."""
        return math.sqrt(self.variances.sum())

    def mean_error(self) -> float:
        """What the shares' errors do to the row's mean: a root mean square a unit."""
        m = to_numpy(self.modes.m)
        return math.sqrt(self.variances @ np.mean((m - self.shares @ m) ** 2, axis=1))

    def means(self, centres: np.ndarray) -> np.ndarray:
        """The row's means, given those of mean field in each mode, the `centres`.

        The chains' are consistent but noisy, so they are shrunk towards the mixture of
        the centres, as by James and Stein: all the way if they differ by noise alone.
        """
        estimates = self.modes.estimates(self.states, self.stream)
        given = np.hstack([*map(to_numpy, estimates)])
        sampled, mixed = self.weights @ given, self.shares @ centres
        spread = np.sum((given - centres[self.homes]) ** 2) / len(given)
        noise, gap = spread * np.sum(self.weights**2), np.sum((sampled - mixed) ** 2)
        shrinkage = noise / gap if gap > noise else 1.0
        return shrinkage * mixed + (1 - shrinkage) * sampled


def weighings(
    modes: MeanField[Any], bounds: np.ndarray, stream: Stream
) -> Iterator[Weighing]:
    """Ever longer runs, as far as the model's size allows."""
    step_work = 2 * math.prod(modes.model.shape)
    affordable = [run for run in RUNS[1:] if math.prod(run) * step_work <= MAX_WORK]
    roots = np.exp((bounds - bounds.max()) / 2)  # Light modes may prove heavier.
    for n_chains, n_steps in (RUNS[0], *affordable):
        counts = np.maximum(np.rint(n_chains * roots / roots.sum()), MIN_CHAINS)
        yield Weighing(modes, bounds, counts.astype(int), n_steps, stream)
