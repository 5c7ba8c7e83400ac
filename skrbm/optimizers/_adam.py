"""Adam: Δθ = α·mean(g) / (√mean(g²) + ε), with running means of the gradient g."""

from numbers import Real
from typing import Any, ClassVar

import numpy as np

from skrbm._arrays import Array, namespace, tunable
from skrbm._compat import Interval
from skrbm.optimizers._base import Optimizer


@tunable
def adam_step(
    gradient: Array,
    parameter: Array,
    mean: Array,
    square: Array,
    rate: float | Array,
    decay: float,
    beta_1: float,
    beta_2: float,
    epsilon: float,
) -> None:
    """Update the running `mean` and `square`, and overwrite `gradient` with Δθ."""
    if decay:
        gradient -= decay * parameter
    mean += (1 - beta_1) * (gradient - mean)
    square += (1 - beta_2) * (gradient * gradient - square)
    gradient[...] = rate * mean / (namespace(square).sqrt(square) + epsilon)


class Adam(Optimizer):
    """Gradient ascent with a step size of its own for each parameter.

    Weight decay joins the gradient before it is scaled, so ``weight_decay`` is the
    same penalty as under :class:`SGD`. The estimator's ``momentum`` is not used.

    Parameters
    ----------
    beta_1 : float, default=0.9
        How much of the running mean of the gradient each update keeps.
    beta_2 : float, default=0.999
        The same for the squared gradient.
    epsilon : float, default=1e-8
        Added to the root mean square before dividing by it.
    decay_biases : bool, default=False
        Whether weight decay applies to the biases too.
    averaging : "auto" or float, default="auto"
        As in :class:`SGD`.

    References
    ----------
    D. Kingma and J. Ba (2015). Adam: a method for stochastic optimization. ICLR.

    Examples
    --------
    >>> from skrbm import BernoulliRBM
    >>> from skrbm.optimizers import Adam
    >>> rbm = BernoulliRBM(4, optimizer=Adam(beta_1=0.5), learning_rate=0.01, n_iter=5)
    >>> rbm.fit([[0, 1], [1, 0]]).components_.shape
    (4, 2)
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **Optimizer._parameter_constraints,
        "beta_1": [Interval(Real, 0, 1, closed="left")],
        "beta_2": [Interval(Real, 0, 1, closed="left")],
        "epsilon": [Interval(Real, 0, None, closed="neither")],
    }
    typical_learning_rate = 0.003
    adaptive = True
    _momentum_name = "mean"

    def __init__(
        self,
        *,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-8,
        decay_biases: bool = False,
        averaging: str | float = "auto",
    ):
        self.beta_1 = beta_1
        self.beta_2 = beta_2
        self.epsilon = epsilon
        self.decay_biases = decay_biases
        self.averaging = averaging

    def state_names(self, momentum: float) -> tuple[str, ...]:
        return ("mean", "square")

    def step(
        self,
        gradient: Array,
        parameter: Array,
        state: dict[str, Array],
        rate: float | Array,
        momentum: float,
        weight_decay: float,
    ) -> Array:
        mean, square = state["mean"], state["square"]
        settings = (self.beta_1, self.beta_2, self.epsilon)
        adam_step(gradient, parameter, mean, square, rate, weight_decay, *settings)
        return gradient

    def _corrected(self, rates: np.ndarray, update_numbers: np.ndarray) -> np.ndarray:
        # Both running means start at zero; this undoes that bias.
        t = update_numbers
        return rates * np.sqrt(1 - self.beta_2**t) / (1 - self.beta_1**t)
