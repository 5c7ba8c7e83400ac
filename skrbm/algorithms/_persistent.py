"""PCD-k: the negative phase comes from chains that last from update to update."""

import copy
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np

from skrbm._arrays import Array, take
from skrbm._compat import Interval, StrOptions
from skrbm._machine import Machine, Phase
from skrbm._random import Stream
from skrbm._sampling.gibbs import gibbs
from skrbm._sampling.jumps import has_real_units, jump
from skrbm.algorithms._base import Algorithm
from skrbm.optimizers import Adam
from skrbm.optimizers._base import Optimizer

#: A jump that redraws more units than this is hardly ever accepted.
MAX_REDRAWN = 512


class PersistentContrastiveDivergence(Algorithm):
    """Keep Gibbs chains running, and advance them ``n_gibbs_steps`` steps an update.

    While the model changes more slowly than the chains mix, they are samples of it
    and the gradient is that of the likelihood.

    Parameters
    ----------
    n_chains : int, default=None
        The number of chains. None is the batch size.
    jumps : bool or "auto", default="auto"
        Whether, with more than one step, each chain is offered a Metropolis jump an
        update, from the mode of one row of the batch to that of another. That takes
        chains between far-apart clusters, whose shares are then learnt. ``"auto"``
        offers them if there are real columns, or under Adam if there are at most 512
        visible units.
    rebalance : bool, default=True
        Whether ``fit`` ends by moving the visible biases so that far-apart modes of
        bits or categories have the data's shares, which chains that cannot cross
        between them do not learn. It does so only if the data has no gaps and the
        gain in likelihood can be verified. The features stay as they are.

    Examples
    --------
    >>> from skrbm import BernoulliRBM
    >>> from skrbm.algorithms import PersistentContrastiveDivergence
    >>> algorithm = PersistentContrastiveDivergence(n_chains=30)
    >>> rbm = BernoulliRBM(4, algorithm=algorithm, n_iter=5)
    >>> rbm.fit([[0, 1], [1, 0]]).h_samples_.shape
    (30, 4)
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "n_chains": [Interval(Integral, 1, None, closed="left"), None],
        "jumps": ["boolean", StrOptions({"auto"})],
        "rebalance": ["boolean"],
    }

    def __init__(
        self,
        n_chains: int | None = None,
        *,
        jumps: bool | str = "auto",
        rebalance: bool = True,
    ):
        self.n_chains = n_chains
        self.jumps = jumps
        self.rebalance = rebalance

    def _suited_to(self, machine: Machine, optimizer: Optimizer) -> Self:
        if self.jumps != "auto":
            return self
        # Adam's steps do not shrink with the gradient, so chains in the wrong shares
        # drive modes hundreds of nats apart. SGD leaves what rebalancing can mend.
        drifts = isinstance(optimizer, Adam) and machine.visible.size <= MAX_REDRAWN
        return copy.copy(self).set_params(jumps=drifts or has_real_units(machine))

    def _offers_jumps(self, n_steps: int) -> bool:
        return n_steps > 1 and self.jumps != "auto" and bool(self.jumps)

    def _rebalances(self) -> bool:
        return self.rebalance

    def _start(self, machine: Machine, data: Array, stream: Stream) -> dict[str, Array]:
        starts = np.arange(self.n_chains or data.shape[0]) % data.shape[0]
        return {"chains": machine.sample_hidden(take(data, starts), stream)}

    def _negative_phase(
        self,
        machine: Machine,
        data_field: Array,
        state: dict[str, Array],
        n_steps: int,
        stream: Stream,
    ) -> Phase:
        v = machine.sample_visible(state["chains"], stream)
        if self._offers_jumps(n_steps):
            v = jump(machine, v, data_field, stream)
        v = gibbs(machine, v, n_steps - 1, stream)
        field = machine.hidden_field(v)
        state["chains"][...] = machine.hidden.sample(field, stream)
        return Phase(v, machine.hidden.mean(field), 1 / v.shape[0])
