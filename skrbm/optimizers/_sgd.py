"""Stochastic gradient ascent: Δθ = α·(gradient − decay·θ) + ν·(the last Δθ)."""

from skrbm._arrays import Array, tunable
from skrbm.optimizers._base import Optimizer


@tunable
def sgd_step(
    gradient: Array,
    parameter: Array,
    last_step: Array | None,
    rate: float | Array,
    momentum: float,
    decay: float,
) -> None:
    """Overwrite `gradient`, and `last_step` if there is one, with Δθ."""
    if decay:
        gradient -= decay * parameter
    gradient *= rate
    if last_step is not None:
        gradient += momentum * last_step
        last_step[...] = gradient


class SGD(Optimizer):
    """Stochastic gradient ascent with momentum and weight decay.

    The step is ``learning_rate * (gradient - weight_decay * weights)`` plus
    ``momentum`` times the last step taken (not the last gradient). Those three
    settings are the estimator's.

    Parameters
    ----------
    decay_biases : bool, default=False
        Whether weight decay applies to the biases too.
    averaging : "auto" or float, default="auto"
        The fitted parameters are a running average over about this last share of
        the updates; 0 keeps the last update. ``"auto"`` is 0.1 with early stopping,
        which must judge a model before the rate has decayed, and otherwise 0.

    References
    ----------
    G. Hinton (2012). A practical guide to training restricted Boltzmann machines. In
    Neural Networks: Tricks of the Trade, second edition.

    Examples
    --------
    >>> from skrbm import BernoulliRBM
    >>> from skrbm.optimizers import SGD
    >>> textbook = BernoulliRBM(
    ...     4, optimizer=SGD(decay_biases=True), schedule="constant", centering=False
    ... )
    >>> textbook.get_params()["optimizer__decay_biases"]
    True
    """

    _momentum_name = "last_step"

    def __init__(self, *, decay_biases: bool = False, averaging: str | float = "auto"):
        self.decay_biases = decay_biases
        self.averaging = averaging

    def state_names(self, momentum: float) -> tuple[str, ...]:
        return ("last_step",) if momentum else ()

    def step(
        self,
        gradient: Array,
        parameter: Array,
        state: dict[str, Array],
        rate: float | Array,
        momentum: float,
        weight_decay: float,
    ) -> Array:
        last_step = state.get("last_step")
        sgd_step(gradient, parameter, last_step, rate, momentum, weight_decay)
        return gradient
