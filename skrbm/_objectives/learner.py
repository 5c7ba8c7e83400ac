"""Updates: an objective and an optimizer put together."""

import math
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from skrbm._arrays import Array, namespace
from skrbm._objectives.base import Objective
from skrbm._random import Stream
from skrbm.optimizers._base import Optimizer

#: An objective may draw the missing values of this many batches at once, since its
#: model changes little over them.
N_BATCHES_AHEAD = 8
#: The multiplications in a product from which BLAS gains by a second thread.
MIN_SHARED_WORK = 2**26


@dataclass
class Learner:
    """Takes one step for each batch. Subclasses take the same steps faster."""

    objective: Objective
    optimizer: Optimizer
    momentum: float
    weight_decay: float
    #: The optimizer's arrays, for each parameter.
    state: dict[str, dict[str, Array]] = field(default_factory=dict)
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
            if not i % N_BATCHES_AHEAD:
                end = min(i + N_BATCHES_AHEAD, len(rates)) * size
                ahead = states[i * size : end, :]
                self.objective.anticipate(ahead, stream)
            self.update(states[i * size : (i + 1) * size, :], rate, stream)

    def shares_products(self, batch_size: int) -> bool:
        """Whether its updates use BLAS's threads."""
        n_weights = sum(math.prod(x.shape) for x in self.objective.parameters.values())
        return batch_size * n_weights >= MIN_SHARED_WORK

    def update(self, batch: Array, rate: float | Array, stream: Stream) -> None:
        """One step."""
        objective, optimizer, steps = self.objective, self.optimizer, {}
        decay, decayed = self.weight_decay * self.gradient_scale, objective.weight_names
        if optimizer.decay_biases:
            decayed = decayed | objective.bias_names
        for name, gradient in objective.gradients(batch, stream).items():
            x = objective.coordinates(name)
            if objective.l1_penalty and name in objective.weight_names:
                gradient -= objective.l1_penalty * namespace(x).sign(x)
            if self.gradient_scale != 1:
                gradient *= self.gradient_scale
            if name not in self.state:
                xp, names = namespace(gradient), optimizer.state_names(self.momentum)
                self.state[name] = {own: xp.zeros_like(gradient) for own in names}
            steps[name] = optimizer.step(
                gradient,
                x,
                self.state[name],
                rate,
                self.momentum,
                decay if name in decayed else 0.0,
            )
        objective.move(steps)
