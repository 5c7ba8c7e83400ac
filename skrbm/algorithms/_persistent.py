"""PCD-k: the negative phase comes from chains that last from update to update."""

import copy
from numbers import Integral
from typing import Any, ClassVar, Self, cast

import numpy as np

from skrbm._arrays import Array, take
from skrbm._compat import Interval, StrOptions
from skrbm._inference.balance import LastStage
from skrbm._inference.jumps import jump
from skrbm._models.base import Model
from skrbm._models.phase import Phase
from skrbm._models.restricted import RBM
from skrbm._random import Stream
from skrbm.algorithms._base import Algorithm, State

#: The work of the short last stage, over that of the updates.
REBALANCING_EFFORT = 0.1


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
        offers them if there are real columns, or under an ``adaptive`` optimizer such
        as Adam. Try False in long fits with little weight decay, where jumps can let a
        mode grow that no chain visits.
    rebalance : bool, default=True
        Whether a fit to bits or categories ends with a short form of the last stage of
        :class:`ModeBalancing`, in about a tenth of the time of its updates. That moves
        the visible biases so that far-apart modes have the data's shares, which chains
        that cannot cross between them do not learn. The features stay as they are.

    References
    ----------
    T. Tieleman (2008). Training restricted Boltzmann machines using approximations to
    the likelihood gradient. ICML. The jumps and the rebalancing are skrbm's own.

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
    _has_chains = _can_jump = True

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

    def _offers_jumps(self, n_steps: int) -> bool:
        return n_steps > 1 and self.jumps != "auto" and bool(self.jumps)

    def _last_stage(self, model: Model) -> LastStage | None:
        is_discrete = model.visible.cardinalities().all()
        return LastStage(REBALANCING_EFFORT) if self.rebalance and is_discrete else None

    def _without_last_stage(self) -> Self:
        own = copy.copy(self)
        own.rebalance = False
        return own

    def start(self, model: Model, rows: Array, stream: Stream) -> State:
        starts = take(rows, np.arange(self.n_chains or rows.shape[0]) % rows.shape[0])
        return {"chains": model.to_chains(model.phase(starts), stream)}

    def negative_phase(
        self, model: Model, positive: Phase, state: State, n_steps: int, stream: Stream
    ) -> Phase:
        if self._offers_jumps(n_steps):
            v = model.run_chains(state["chains"], 1, stream)
            v = jump(cast(RBM, model), v, positive.hidden, stream)
            v = model.gibbs(v, n_steps - 1, stream)
        else:
            v = model.run_chains(state["chains"], n_steps, stream)
        negative = model.phase(v)
        state["chains"][...] = model.to_chains(negative, stream)
        return negative
