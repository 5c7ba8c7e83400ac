"""The learner for binary machines on a CPU: a whole run of batches in one kernel."""

from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from typing import Any, cast

import numpy as np

from skrbm._arrays import Array
from skrbm._backends import compiles
from skrbm._backends.pacer import Pacer
from skrbm._models.centering import OFFSET_RATE
from skrbm._objectives.learner import Learner
from skrbm._objectives.likelihood import SPARSITY_PULL, RBMLikelihood
from skrbm._random import Stream
from skrbm.algorithms import ContrastiveDivergence, PersistentContrastiveDivergence
from skrbm.optimizers import SGD

#: The most multiplications in one call of the kernel, since Ctrl-C must wait for it.
CALL_WORK = 2**31
#: The kernel beats BLAS while a batch's rows × (its share of ones + 0.1) is under this.
MAX_LOAD = 40
#: It also does while that figure times the number of weights is under this, since
#: calling BLAS from Python is then most of a product's cost.
SMALL_PRODUCT = 5e6
#: The fewest visible units for which two threads each take half of the weights.
MIN_SPLIT_UNITS = 256
#: The fewest weights for which they do.
MIN_SPLIT_WEIGHTS = 2**15


def _beats_blas(objective: RBMLikelihood, batch_size: int) -> bool:
    n_rows = max(batch_size, len(objective.state.get("chains", ())))
    load = n_rows * (float(objective.model.visible.means.mean()) + 0.1)
    return load <= max(MAX_LOAD, SMALL_PRODUCT / objective.model.coupling.weights.size)


def _is_plain_gibbs(objective: RBMLikelihood) -> bool:
    algorithm = objective.algorithm._updates()
    if type(algorithm) is PersistentContrastiveDivergence:
        return not algorithm._offers_jumps(objective.n_gibbs_steps)
    return type(algorithm) is ContrastiveDivergence


def _step_work(objective: RBMLikelihood, batch_size: int) -> int:
    n_chains = len(objective.state.get("chains", range(batch_size)))
    n_rows = batch_size + n_chains * objective.n_gibbs_steps
    return objective.model.coupling.weights.size * n_rows


@dataclass
class FusedLearner(Learner):
    """CD or PCD with plain SGD, for Bernoulli layers and complete rows."""

    # The kernel's arrays, and the rule that they were made for.
    _rule: Any = None
    _arrays: Any = None
    _pacer: Pacer = field(default_factory=Pacer)

    @property
    def run_elements(self) -> int:  # type: ignore[override]
        """More for a large model, since every run copies the weights in and out."""
        return max(Learner.run_elements, self.objective.parameters["weights"].size // 2)

    @classmethod
    def suits(cls, learner: Learner, batch: Array) -> bool:
        objective = learner.objective
        if type(objective) is not RBMLikelihood or not isinstance(batch, np.ndarray):
            return False
        return (
            compiles()
            and all(
                x.is_binary() and len(x.blocks) == 1 for x in objective.model.layers
            )
            and _is_plain_gibbs(objective)
            and type(learner.optimizer) is SGD
            and not (learner.momentum or objective.l1_penalty)
            and objective.whitening is None
            and objective.model.coupling.mask is None
            and not objective.algorithm._restart_share()
            and not objective.has_missing
            and _beats_blas(objective, len(batch))
            and _step_work(objective, len(batch)) <= 4 * CALL_WORK
        )

    def shares_products(self, batch_size: int) -> bool:
        return False

    def run(self, states: Array, rates: np.ndarray, stream: Stream) -> None:
        # Imported here, so that importing skrbm does not import Numba.
        from skrbm._backends.numba_kernels import fused

        objective = cast(RBMLikelihood, self.objective)
        model, state, dtype = objective.model, objective.state, states.dtype
        n_visible, n_hidden = model.coupling.weights.shape
        size = states.shape[0] // len(rates)
        persistent = objective.algorithm._has_chains
        target = objective.sparsity_target
        rule = fused.Rule(
            n_hidden,
            n_hidden + -n_hidden % 16,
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
        if rule != self._rule:
            self._rule, self._arrays = rule, None  # Freed before the next are made.
            self._arrays = _new_arrays(rule, n_visible, dtype)
        _, parts, (side, *_) = self._arrays
        copies = [
            (model.hidden.bias, side.hidden[fused.BIAS, :n_hidden]),
            (model.hidden.means, side.hidden[fused.RUNNING_MEAN, :n_hidden]),
        ]
        if persistent:
            copies.append((state["chains"], side.h[: rule.n_chains, :n_hidden]))
        for part in parts:
            own, n = slice(part.start, part.start + part.n_units), part.n_units
            copies.append((model.coupling.weights[own], part.a[:n, :n_hidden]))
            copies.append((model.visible.bias[own], part.visible[fused.BIAS, :n]))
            if rule.centering:
                part.visible[fused.OFFSET, :n] = model.visible.means[own]
        for original, copy in copies:
            copy[...] = original

        states, rates = np.ascontiguousarray(states), np.array(rates, dtype=float)
        rates *= self.gradient_scale  # Under plain SGD that is the same.
        n_steps = max(CALL_WORK // _step_work(objective, size), 1)
        for i in range(0, len(rates), n_steps):
            self._call(states[i * size :], rates[i : i + n_steps], stream)
        for original, copy in copies:
            original[...] = copy

    def _call(self, states: np.ndarray, rates: np.ndarray, stream: Stream) -> None:
        """One call of the kernel, or two at once."""
        from skrbm._backends.numba_kernels import _threads, fused

        inputs, parts, sides = self._arrays
        board, seed = _threads.new_board(), np.uint64(stream.seed)
        shared = self._rule, states, rates, seed, stream.counter, inputs, board
        learn, ends = partial(fused.learn, *shared), (parts[0], parts[-1])
        may_share = len(parts) > 1 and _threads.thread_limit() > 1
        with self._pacer.turn(len(rates) * self._rule.batch_size, may_share) as shares:
            if not shares:
                stream.counter = learn(ends, len(parts), sides[0])
                return
            for original, copy in zip(sides[0][:2], sides[1][:2], strict=True):
                copy[...] = original
            tasks = [
                partial(learn, ends, 1, sides[0]),
                partial(learn, ends[::-1], 1, sides[1]),
            ]
            stream.counter = _threads.together(tasks, board)


def _new_arrays(rule: Any, n_visible: int, dtype: Any) -> tuple[Any, ...]:
    from skrbm._backends.numba_kernels import fused

    ends = [0, n_visible]
    if n_visible >= MIN_SPLIT_UNITS and n_visible * rule.n_hidden >= MIN_SPLIT_WEIGHTS:
        ends.insert(1, (n_visible + 16) // 32 * 16)
    parts = [
        fused.Part.of(rule, number, range(*own), dtype)
        for number, own in enumerate(pairwise(ends))
    ]
    sides = [fused.Side.of(rule, dtype) for _ in parts]
    return fused.Inputs.of(rule, len(parts), dtype), parts, sides
