"""The log-likelihood of a general Boltzmann machine.

∂ log p(v)/∂J = E[ssᵀ | v] − E[ssᵀ]
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from skrbm._arrays import HOST, Array
from skrbm._inference.enumeration import exact_phase
from skrbm._models.general import GeneralMachine
from skrbm._objectives.base import Measure
from skrbm._objectives.likelihood import Likelihood
from skrbm._objectives.measures import quick_log_likelihood
from skrbm._random import Stream
from skrbm._rows import Data, Dataset

#: The fewest free chains. Their noise is in every coupling's gradient.
MIN_CHAINS = 64
#: Annealing steps for a validation score.
N_VALIDATION_STEPS = 200


@dataclass
class GeneralLikelihood(Likelihood):
    """For batches that have a column of NaN for each of the `n_hidden` last units."""

    model: GeneralMachine
    n_hidden: int = 0
    #: Whether the data's phase is summed, and not sampled.
    is_exact: bool = False
    _squared_errors: list[float] = field(default_factory=list)

    def prepare(self, data: Dataset, n_seen: int, spawn: Callable[[], Stream]) -> None:
        self.stream = spawn()
        if self.is_new:  # Later the means follow the batches, as hidden ones do.
            self._pool_means(data, n_seen)
        self.has_missing = True

    def start(self, data: Data, batch_size: int, kept: dict[str, Array]) -> None:
        if self.is_new:
            self.model.initialize(self.stream, data.width - self.n_hidden)
        if self.is_new or "chains" not in kept:
            chains = self._first_rows(data, max(batch_size, MIN_CHAINS))
            kept = {"chains": chains}  # Also if exact: a later fit may not be.
        self._begin_with(kept)

    def measure(self, data: Data, seed: int) -> Measure:
        def measure(parameters: dict[str, Array]) -> dict[str, float]:
            if (rows := data.validation) is None:
                return {}
            model = self.model.with_arrays(parameters, HOST)
            score = quick_log_likelihood(model, data, rows, N_VALIDATION_STEPS, seed)
            return {"validation_score": score}

        return measure

    def gradients(self, batch: Array, stream: Stream) -> dict[str, Array]:
        if self.is_exact:
            positive = exact_phase(
                self.model, self.model.visible.observe(batch, stream)
            )
        else:
            positive = self.model.phase(self.complete(batch, stream))
        gradients = self.contrast(positive, stream)
        total = sum(float(np.vdot(x, x)) for x in gradients.values())
        self._squared_errors.append(total / self.model.visible.size**2)
        return self.precondition(gradients, positive.visible.mean(axis=0))

    def statistics(self) -> dict[str, object]:
        errors, self._squared_errors = self._squared_errors, []
        return {"moment_error": float(np.sqrt(np.mean(errors)))}
