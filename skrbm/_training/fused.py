"""The learner for binary machines on a CPU: a whole run of batches in one kernel."""

from dataclasses import dataclass, field
from typing import Any, cast

import numpy as np

from skrbm._arrays import Array
from skrbm._objectives.centering import OFFSET_RATE
from skrbm._objectives.generative import SPARSITY_PULL, Generative
from skrbm._random import Stream
from skrbm._training.learner import Learner
from skrbm.algorithms import ContrastiveDivergence, PersistentContrastiveDivergence
from skrbm.optimizers import SGD
from skrbm.units import Bernoulli

#: Multiplications in one call of the kernel, which Ctrl-C has to wait for.
CALL_WORK = 2**31
#: BLAS catches up at this many rows × (share of ones + 0.1), unless a product has so
#: few multiplications that calling it from Python is most of its cost.
MAX_LOAD = 40
SMALL_PRODUCT = 2**23


def _beats_blas(objective: Generative, batch_size: int) -> bool:
    n_rows = max(batch_size, len(objective.state.get("chains", ())))
    density = float(objective.state["visible_offset"].mean())
    is_small = n_rows * objective.machine.weights.size <= SMALL_PRODUCT
    return is_small or n_rows * (density + 0.1) <= MAX_LOAD


def _step_work(objective: Generative, batch_size: int) -> int:
    n_chains = len(objective.state.get("chains", range(batch_size)))
    n_rows = batch_size + n_chains * objective.n_gibbs_steps
    return objective.machine.weights.size * n_rows


@dataclass
class FusedLearner(Learner):
    """CD or PCD with plain SGD, for Bernoulli layers and rows without gaps."""

    # A padded copy of the weights, and the kernel's scratch arrays by number of rows.
    _weights: Any = None
    _scratch: dict[int, tuple[Any, ...]] = field(default_factory=dict)

    @property
    def run_elements(self) -> int:  # type: ignore[override]
        """More for a large model, since every run copies the weights in and out."""
        return max(Learner.run_elements, self.objective.parameters["weights"].size // 2)

    @classmethod
    def suits(cls, learner: Learner, batch: Array) -> bool:
        objective = learner.objective
        if type(objective) is not Generative or not isinstance(batch, np.ndarray):
            return False
        machine = objective.machine
        layers = machine.visible, machine.hidden
        return (
            all([type(b) for b in layer.blocks] == [Bernoulli] for layer in layers)
            and type(objective.algorithm)
            in (ContrastiveDivergence, PersistentContrastiveDivergence)
            and type(learner.optimizer) is SGD
            and not learner.momentum
            and not objective.has_gaps
            and _beats_blas(objective, len(batch))
            and _step_work(objective, len(batch)) <= 4 * CALL_WORK
        )

    def run(self, states: Array, rates: np.ndarray, stream: Stream) -> None:
        # Imported here, so that importing skrbm does not import Numba.
        from skrbm._kernels import fused

        objective = cast(Generative, self.objective)
        machine, state, dtype = objective.machine, objective.state, states.dtype
        n_visible, n_hidden = machine.weights.shape
        size = states.shape[0] // len(rates)
        persistent = type(objective.algorithm) is PersistentContrastiveDivergence
        target = objective.sparsity_target
        rule = fused.Rule(
            n_hidden,
            size,
            n_chains=len(state["chains"]) if persistent else size,
            n_gibbs_steps=int(objective.n_gibbs_steps),
            persistent=persistent,
            centering=bool(objective.centering),
            offset_rate=OFFSET_RATE,
            weight_decay=float(self.weight_decay),
            bias_decay=float(self.weight_decay * self.optimizer.decay_biases),
            sparsity_target=float(target or 0),
            sparsity_pull=0.0 if target is None else SPARSITY_PULL,
        )
        visible = fused.padded(fused.N_VECTORS, n_visible, dtype)
        hidden = fused.padded(fused.N_VECTORS, n_hidden, dtype)
        # One more row for h̄, and another since rows are multiplied in pairs.
        chains = fused.padded(rule.n_chains + 2, n_hidden, dtype)
        if self._weights is None:
            self._weights = fused.padded(visible.shape[1], n_hidden, dtype)
        if size not in self._scratch:
            self._scratch[size] = fused.scratch(rule, n_visible, dtype)

        copies = [
            (machine.weights, self._weights[:n_visible, :n_hidden]),
            (machine.visible_bias, visible[fused.BIAS, :n_visible]),
            (machine.hidden_bias, hidden[fused.BIAS, :n_hidden]),
            (state["hidden_offset"], hidden[fused.RUNNING_MEAN, :n_hidden]),
        ]
        if persistent:
            copies.append((state["chains"], chains[:-2, :n_hidden]))
        for original, copy in copies:
            copy[...] = original
        if rule.centering:
            visible[fused.OFFSET, :n_visible] = state["visible_offset"]

        states, rates = np.ascontiguousarray(states), np.array(rates, dtype=float)
        rates *= self.gradient_scale  # Under plain SGD that is the same.
        step_work = self._weights.size * (size + rule.n_chains * rule.n_gibbs_steps)
        n_steps = max(CALL_WORK // step_work, 1)
        for i in range(0, len(rates), n_steps):
            stream.counter = fused.learn(
                rule,
                states[i * size :],
                rates[i : i + n_steps],
                np.uint64(stream.seed),
                stream.counter,
                self._weights,
                visible,
                hidden,
                chains,
                *self._scratch[size],
            )
        for original, copy in copies:
            original[...] = copy
