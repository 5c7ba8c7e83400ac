"""The log-likelihood of a general Boltzmann machine, and its pseudo-likelihood.

∂ log p(v)/∂J = E[ssᵀ | v] − E[ssᵀ]
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from skrbm._arrays import HOST, Array, principal
from skrbm._inference.enumeration import exact_phase
from skrbm._models.general import GeneralMachine
from skrbm._models.phase import Phase
from skrbm._objectives.base import Measure
from skrbm._objectives.coupling_prior import CouplingPrior
from skrbm._objectives.likelihood import Likelihood
from skrbm._objectives.measures import quick_log_likelihood
from skrbm._random import Stream
from skrbm._rows import Data, Dataset

#: The fewest free chains. Their noise is in every coupling's gradient.
MIN_CHAINS = 64
#: Annealing steps for a validation score.
N_VALIDATION_STEPS = 200
#: The updates between two measurements of the prior. The weights must keep up with it.
PRIOR_PERIOD = 20
#: The updates between two restarts. Single sites leave a peak slowly, and chains that
#: stayed near one would make the couplings too weak.
RESTART_PERIOD = 5
#: Along a direction in which the rows vary more than this, all the couplings step
#: together and would overshoot. So steps there are scaled by this over that variance.
UNDAMPED_VARIANCE = 0.5
#: The most such directions.
N_DIRECTIONS = 32
#: The rows that they are measured on.
N_MEASURED_ROWS = 2048


@dataclass
class GeneralLikelihood(Likelihood):
    """For batches that have a column of NaN for each of the `n_hidden` last units."""

    model: GeneralMachine
    n_hidden: int = 0
    #: Whether the data's phase is summed, and not sampled.
    is_exact: bool = False
    #: A machine of the observed units that a new one starts from.
    first: GeneralMachine | None = None
    prior: CouplingPrior | None = None
    _n_updates: int = 0
    _damped: Array = None
    _squared_errors: list[float] = field(default_factory=list)

    def prepare(self, data: Dataset, n_seen: int, spawn: Callable[[], Stream]) -> None:
        self.stream = spawn()
        if self.is_new:  # Later the means follow the batches, as hidden ones do.
            self._pool_means(data, n_seen)
        self.has_missing = bool(data.column_sums()[1].any())

    def start(self, data: Data, batch_size: int, kept: dict[str, Array]) -> None:
        if self.is_new:
            self.model.initialize(self.stream, data.width - self.n_hidden)
            if self.first:
                self.model.include(self.first)
            self.is_new = False  # A diverged epoch is redone from its own start.
        self._begin(data, max(batch_size, MIN_CHAINS), kept)
        self._damped = self._wide_axes(data)

    def _wide_axes(self, data: Data) -> np.ndarray:
        """A, for which the observed units' step gets I − A Aᵀ on both sides."""
        rows = data.draw(N_MEASURED_ROWS, self.stream.generator())
        rows = np.nan_to_num(rows - self.model.visible.means)
        variances, axes = principal(rows[:, : data.width - self.n_hidden], N_DIRECTIONS)
        is_wide = variances > UNDAMPED_VARIANCE
        return axes[:, is_wide] * (1 - UNDAMPED_VARIANCE / variances[is_wide]) ** 0.5

    def measure(self, data: Data, seed: int) -> Measure:
        def measure(parameters: dict[str, Array]) -> dict[str, float]:
            if (rows := data.validation) is None:
                return {}
            model = self.model.with_arrays(parameters, HOST)
            score = quick_log_likelihood(model, data, rows, N_VALIDATION_STEPS, seed)
            return {"validation_score": score}

        return measure

    def gradients(self, batch: Array, stream: Stream) -> dict[str, Array]:
        self._n_updates += 1
        if self.is_exact:
            positive = exact_phase(
                self.model, self.model.visible.observe(batch, stream)
            )
        else:
            positive = self.model.phase(self.complete(batch, stream))
        gradients = self.contrast(positive, stream)
        total = sum(float(np.vdot(x, x)) for x in gradients.values())
        self._squared_errors.append(total / self.model.visible.size**2)
        gradients = self.precondition(gradients, positive.visible.mean(axis=0))
        if self.prior:
            self.prior.pull(gradients["weights"])
        return gradients

    def move(self, steps: dict[str, Array]) -> None:
        if (axes := self._damped).size:
            step = steps["weights"][: len(axes), : len(axes)]
            step -= axes @ (axes.T @ step)
            step -= (step @ axes) @ axes.T
        super().move(steps)

    def _is_restart_due(self) -> bool:
        return not self._n_updates % RESTART_PERIOD

    def statistics(self) -> dict[str, object]:
        errors, self._squared_errors = self._squared_errors, []
        return super().statistics() | {"moment_error": float(np.sqrt(np.mean(errors)))}


@dataclass
class PseudoLikelihood(GeneralLikelihood):
    """Half the mean of Σ_i log p(s_i | the rest), after Besag (1975).

    It needs no free chains. Hidden units and missing cells are drawn first, and under
    the true model the gradient is then still zero on average.
    """

    measures_prior: bool = False

    def _wide_axes(self, data: Data) -> np.ndarray:
        """None, since it has no chains that could lag behind a long step."""
        return np.zeros(0)

    def contrast(self, positive: Phase, stream: Stream) -> dict[str, Array]:
        model, v = self.model, positive.visible
        means = model.visible.mean(model.field(v))
        if self.prior and self.measures_prior and not self._n_updates % PRIOR_PERIOD:
            self.prior.follow(means)
        self._remember(positive, stream)
        return model.coupling.pseudo_gradients(v, means)
