"""PCD-k: the negative phase comes from chains that last from update to update."""

from numbers import Integral
from typing import Any, ClassVar

import numpy as np

from skrbm._arrays import Array, take
from skrbm._compat import Interval
from skrbm._machine import Machine, Phase
from skrbm._random import Stream
from skrbm._sampling.gibbs import gibbs
from skrbm._sampling.jumps import can_jump, jump
from skrbm.algorithms._base import Algorithm


class PersistentContrastiveDivergence(Algorithm):
    """Keep Gibbs chains running, and advance them ``n_gibbs_steps`` steps an update.

    While the model changes more slowly than the chains mix, they are samples of it
    and the gradient is that of the likelihood.

    With real visible units and more than one step, each chain is also offered one
    Metropolis jump an update, by the difference between two rows of the batch. That
    takes chains between far-apart clusters, whose shares are then learnt.

    Parameters
    ----------
    n_chains : int, default=None
        The number of chains. None is the batch size.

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
        "n_chains": [Interval(Integral, 1, None, closed="left"), None]
    }

    def __init__(self, n_chains: int | None = None):
        self.n_chains = n_chains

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
        if n_steps > 1 and can_jump(machine):
            v = jump(machine, v, data_field, stream)
        v = gibbs(machine, v, n_steps - 1, stream)
        field = machine.hidden_field(v)
        state["chains"][...] = machine.hidden.sample(field, stream)
        return Phase(v, machine.hidden.mean(field), 1 / v.shape[0])
