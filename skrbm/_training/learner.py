"""Updates: an objective and an optimizer put together."""

from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from skrbm._arrays import Array, namespace
from skrbm._objectives.base import Objective
from skrbm._random import Stream
from skrbm.optimizers._base import Optimizer


@dataclass
class Learner:
    """Takes one step for each batch. Subclasses take the same steps faster."""

    objective: Objective
    optimizer: Optimizer
    momentum: float
    weight_decay: float
    #: The optimizer's arrays, under "<its name for them>/<parameter>".
    memory: dict[str, Array] = field(default_factory=dict)
    #: A factor on the objective. On the rate, Adam would spread it over later batches.
    gradient_scale: float = 1.0
    #: A run holds at most this many elements, or one batch.
    run_elements: ClassVar[int] = 2**20

    @classmethod
    def suits(cls, learner: "Learner", batch: Array) -> bool:
        """Whether to use this class in place of `learner`, on batches like `batch`."""
        return True

    def run(self, states: Array, rates: np.ndarray, stream: Stream) -> None:
        """Cut `states` into as many equal batches as there are `rates`, and learn."""
        size = states.shape[0] // len(rates)
        for i, rate in enumerate(rates.tolist()):
            self.update(states[i * size : (i + 1) * size, :], rate, stream)

    def update(self, batch: Array, rate: float | Array, stream: Stream) -> None:
        """One step."""
        steps = self.objective.gradients(batch, stream)
        decay = self.weight_decay * self.gradient_scale
        for name, gradient in steps.items():
            if self.gradient_scale != 1:
                gradient *= self.gradient_scale
            parameter = self.objective.parameters.get(name)
            decays = name.endswith("weights") or self.optimizer.decay_biases
            self.optimizer._step(
                gradient,
                gradient if parameter is None else parameter,
                self._memory_for(name, gradient),
                rate,
                self.momentum,
                decay if decays and parameter is not None else 0.0,
            )
        self.objective.move(steps)

    def _memory_for(self, name: str, gradient: Array) -> list[Array]:
        keys = [f"{own}/{name}" for own in self.optimizer._memory_names(self.momentum)]
        for key in keys:
            if key not in self.memory:
                self.memory[key] = namespace(gradient).zeros_like(gradient)
        return [self.memory[key] for key in keys]
