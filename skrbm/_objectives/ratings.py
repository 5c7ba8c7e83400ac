"""The likelihood of users' ratings, by contrastive divergence."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from skrbm._arrays import Array, copy_arrays
from skrbm._models.ratings import SideBySide
from skrbm._objectives.base import Measure, Objective
from skrbm._objectives.measures import probe_rows
from skrbm._random import Stream
from skrbm._rows import Data, Dataset

#: The standard deviation of the first weights.
INITIAL_SCALE = 0.02


@dataclass
class RatingLikelihood(Objective):
    """For sparse batches, and a blank `model`."""

    model: SideBySide
    n_gibbs_steps: int

    def __post_init__(self) -> None:
        self.parameters, self.state = self.model.parameters(), {}
        self.weight_names, self.bias_names = {"weights"}, {"hidden_bias"}

    def prepare(self, data: Dataset, n_seen: int, spawn: Callable[[], Stream]) -> None:
        weights = self.model.weights
        weights += INITIAL_SCALE * spawn().normal(weights)
        # An item that nobody rated would keep some of that noise.
        machines = self.model.machines()
        unrated = np.split(data.first(_unrated), len(machines))
        for machine, items in zip(machines, unrated, strict=True):
            machine.weights[items] = 0

    def measure(self, data: Data, seed: int) -> Measure:
        x = probe_rows(data, data.rows, seed)

        def measure(parameters: dict[str, Array]) -> dict[str, float]:
            h = self.model.with_arrays(parameters).mean_hidden(x)
            return {"hidden_deviation": float(h.std(axis=0).mean())}

        return measure

    def gradients(self, batch: Array, stream: Stream) -> dict[str, Array]:
        return self.model.gradients(batch, self.n_gibbs_steps, stream)

    def paused(self, parameters: dict[str, Array], data: Dataset) -> Self:
        own = copy.copy(self)
        own.model = self.model.with_arrays(copy_arrays(parameters))
        return own


def _unrated(data: Data) -> np.ndarray:
    items = data.states(data.rows.indices).indices
    return np.bincount(items, minlength=data.width) == 0
