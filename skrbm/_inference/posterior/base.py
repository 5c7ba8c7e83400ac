"""What is unknown about some rows, given their observed cells."""

import warnings
import zlib
from functools import cached_property
from typing import Generic

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from skrbm._arrays import Array, namespace, to_numpy
from skrbm._models.base import SomeModel
from skrbm._random import Stream

#: A call warns if more than this share of its rows have imprecise answers.
MAX_UNCERTAIN_SHARE = 0.1


def stream_of(content: np.ndarray) -> Stream:
    """A row's own random numbers, so that its answer is the same in any batch."""
    return Stream(zlib.crc32(content.tobytes()))


def warn_if_uncertain(n_uncertain: int, n_rows: int) -> None:
    if n_uncertain > MAX_UNCERTAIN_SHARE * n_rows:
        warnings.warn(
            "Many rows' unknown cells have far-apart explanations that could not be "
            "weighed precisely, so their answers may lean to the wrong one. Raise "
            "weight_decay, to make the model's modes less sharp, or lower "
            "n_components. An RBM with 12 or fewer is usually summed exactly.",
            ConvergenceWarning,
            stacklevel=2,
        )


def choose(weights: Array, stream: Stream) -> np.ndarray:
    """The number of one column a row, drawn in proportion to its weight."""
    mass = np.cumsum(to_numpy(weights), axis=1, dtype=np.float64)
    return np.sum(mass < stream.uniform(mass[:, :1]) * mass[:, -1:], axis=1)


class Posterior(Generic[SomeModel]):
    """The answers for complete rows. A subclass is a way to sum missing values out."""

    def __init__(self, model: SomeModel, v: Array) -> None:
        self.model, self.v, self.xp = model, v, namespace(v)

    def free_energy(self) -> Array:
        """One number a row."""
        return self.model.free_energy(self.v)

    def bound(self) -> Array:
        """The free energy, or an upper bound on it if that is cheaper."""
        return self.free_energy()

    def means(self) -> tuple[Array, Array]:
        """Of the first layer (only the missing entries count), and of the last."""
        return self.v, self.model.phase(self.v).hidden

    def sample(self, n_steps: int, stream: Stream) -> Array:
        """Complete rows."""
        return self.v

    @cached_property
    def missing(self) -> Array:
        return self.xp.isnan(self.v)

    def filled(self, filling: Array) -> Array:
        return self.xp.where(self.missing, filling, self.v)

    @cached_property
    def observed(self) -> tuple[Array, Array]:
        """The rows with zeros for missing values, and the own energy of the rest."""
        nothing = self.xp.zeros_like(self.v)
        v = self.filled(nothing)
        energy = self.xp.where(self.missing, nothing, self.model.visible.energy(v))
        return v, self.xp.sum(energy, axis=1)
