"""What an optimizer is."""

from abc import ABCMeta, abstractmethod
from numbers import Real
from typing import Any, ClassVar

import numpy as np

from skrbm._arrays import Array
from skrbm._compat import Interval, StrOptions
from skrbm._parts import Part


class Optimizer(Part, metaclass=ABCMeta):
    """Base class of the optimizers, which turn gradients into steps.

    A subclass supplies `step`, and `state_names` if it remembers anything. It keeps
    nothing itself and changes arrays only in place, so that a GPU can replay a step.

    Examples
    --------
    >>> from skrbm import BernoulliRBM
    >>> from skrbm.optimizers import Optimizer
    >>> class Plain(Optimizer):
    ...     def step(self, gradient, parameter, state, rate, momentum, weight_decay):
    ...         return rate * (gradient - weight_decay * parameter)
    >>> BernoulliRBM(4, optimizer=Plain(), n_iter=2).fit([[0, 1], [1, 0]]).n_iter_
    2
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "decay_biases": ["boolean"],
        "averaging": [StrOptions({"auto"}), Interval(Real, 0, 1, closed="both")],
    }
    #: The rate that suits a plain RBM, of which "auto" rates are multiples.
    typical_learning_rate: ClassVar[float] = 0.1
    #: Whether steps keep their size as the gradient shrinks. "auto" settings ask.
    adaptive: ClassVar[bool] = False
    # Which of the `state_names` holds the last few gradients, if any.
    _momentum_name: ClassVar[str] = ""
    # A subclass may make these two its parameters, as `SGD` does.
    decay_biases: bool = False
    averaging: str | float = "auto"

    def state_names(self, momentum: float) -> tuple[str, ...]:
        """Name the arrays to keep for each parameter, which start at zero.

        Parameters
        ----------
        momentum : float
            The estimator's ``momentum``.

        Returns
        -------
        names : tuple of str
            The keys of the `state` that `step` gets.
        """
        return ()

    @abstractmethod
    def step(
        self,
        gradient: Array,
        parameter: Array,
        state: dict[str, Array],
        rate: float | Array,
        momentum: float,
        weight_decay: float,
    ) -> Array:
        """Compute the step for one parameter array.

        Parameters
        ----------
        gradient, parameter : array
            The direction of ascent, which may be overwritten, and the current value.
        state : dict of arrays
            The optimizer state of this parameter, to be changed in place.
        rate, momentum, weight_decay : float
            This update's learning rate (on a GPU, an array with no axes), and the
            estimator's two settings. The decay is 0 where it does not apply.

        Returns
        -------
        step : array
            What to add to the parameter. It may be overwritten, so is not in `state`.
        """

    def _shared_rate(self, rate: float, n_shares: int) -> float:
        """The rate at which steps on shares of a batch average to a step on it all."""
        # A share's gradient is noisier, and an adaptive step is divided by that noise.
        return rate * n_shares**0.5 if self.adaptive else rate

    def _corrected(self, rates: np.ndarray, update_numbers: np.ndarray) -> np.ndarray:
        """The rates that `step` gets at these updates, which count from 1."""
        return rates
