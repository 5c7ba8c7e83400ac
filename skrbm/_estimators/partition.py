"""The normalising constant of a fitted RBM."""

import hashlib

import numpy as np
from sklearn.utils.validation import check_is_fitted

from skrbm._arrays import to_numpy
from skrbm._estimators.base import check_count, float_like
from skrbm._estimators.rbm import BaseRBM
from skrbm._likelihood import annealing, enumeration
from skrbm._likelihood.annealing import LogPartition
from skrbm._random import RandomStateLike, Stream


class NormalizedRBM(BaseRBM):
    """An RBM that can find its normalising constant."""

    def log_partition(
        self,
        method: str = "auto",
        *,
        n_steps: int | str = "auto",
        n_chains: int | str = "auto",
        random_state: RandomStateLike = None,
    ) -> LogPartition:
        """Compute log Z."""
        check_is_fitted(self)
        machine = self._machine(float_like(self.components_, "float64"))
        if method == "exact" or (
            method == "auto" and enumeration.cost(machine) < 2**29
        ):
            return LogPartition(enumeration.exact_log_partition(machine), 0.0, "exact")
        stream = (
            Stream(self._seed) if random_state is None else self._stream(random_state)
        )
        n_steps = check_count(n_steps, "n_steps", 2000)
        n_chains = check_count(n_chains, "n_chains", 100)
        return annealing.forward(self._path(), n_chains, n_steps, stream, self.verbose)

    def _log_z(self) -> float:
        """The default `log_partition`, computed once for these parameters."""
        digest = hashlib.sha1(usedforsecurity=False)
        for x in self._stored_parameters().values():
            digest.update(np.ascontiguousarray(to_numpy(x)))
        return self._cached(digest.digest(), self.log_partition).value
