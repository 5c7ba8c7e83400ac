"""PT: persistent chains, fed from hotter copies of the model that mix freely."""

from functools import partial
from numbers import Integral
from typing import Any, ClassVar, cast

import numpy as np

from skrbm._arrays import Array, namespace, take, to_numpy, zeros
from skrbm._compat import Interval
from skrbm._inference.tempering import Tempered, sweep, sweep_sites
from skrbm._models.base import Model
from skrbm._models.general import GeneralMachine
from skrbm._models.phase import Phase
from skrbm._models.restricted import RBM
from skrbm._random import Stream
from skrbm.algorithms._base import Algorithm, State

#: How fast the spacing of two rungs follows their swap rate.
LADDER_RATE = 0.02


class ParallelTempering(Algorithm):
    """Keep chains at several temperatures, and swap neighbours by Metropolis's rule.

    The hottest chains are independent units with the data's means, and the coldest
    are the model. States that come down the ladder reach modes between which Gibbs
    sampling cannot cross, so the modes are learnt in the right proportions. An update
    costs about ``n_temperatures`` times as much as with persistent chains alone.

    The temperatures move during training so that all neighbours swap equally often.
    ``history_["swap_rates"]`` has their rates for each epoch, hottest pair first. If
    they fall below about 0.2, raise ``n_temperatures``.

    Parameters
    ----------
    n_temperatures : int, default=10
        The number of temperatures, counting both ends.
    n_chains : int, default=None
        The number of chains at each temperature. None is the batch size.

    References
    ----------
    G. Desjardins, A. Courville, Y. Bengio, P. Vincent and O. Delalleau (2010). Tempered
    Markov chain Monte Carlo for training of restricted Boltzmann machines. AISTATS.

    Examples
    --------
    >>> from skrbm import BernoulliRBM
    >>> from skrbm.algorithms import ParallelTempering
    >>> rbm = BernoulliRBM(4, algorithm=ParallelTempering(n_temperatures=5), n_iter=3)
    >>> len(rbm.fit([[0, 1], [1, 0]]).history_["swap_rates"][-1])
    4
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "n_temperatures": [Interval(Integral, 2, None, closed="left")],
        "n_chains": [Interval(Integral, 1, None, closed="left"), None],
    }
    _has_chains = True

    def __init__(self, n_temperatures: int = 10, n_chains: int | None = None):
        self.n_temperatures = n_temperatures
        self.n_chains = n_chains

    def start(self, model: Model, rows: Array, stream: Stream) -> State:
        n_chains, n_pairs = self.n_chains or rows.shape[0], self.n_temperatures - 1

        def chains(n_rows: int) -> Array:
            starts = take(rows, np.arange(n_rows) % rows.shape[0])
            return model.to_chains(model.phase(starts), stream)

        return {
            "chains": chains(n_chains),
            "hot_chains": chains(n_pairs * n_chains),
            "log_spacings": zeros(n_pairs, rows),
            "swap_sums": zeros(n_pairs, rows),
            "n_sweeps": zeros(1, rows),
        }

    def negative_phase(
        self, model: Model, positive: Phase, state: State, n_steps: int, stream: Stream
    ) -> Phase:
        xp, n_chains = namespace(positive.visible), state["chains"].shape[0]
        step = partial(sweep_sites, cast(GeneralMachine, model))
        if isinstance(model, RBM):
            step = partial(sweep, Tempered(model))
        betas = xp.cumulative_sum(xp.exp(state["log_spacings"]), include_initial=True)
        betas = betas / betas[-1]
        h = xp.concat([state["hot_chains"], state["chains"]])
        for _ in range(n_steps):
            h, top, rates = step(h, betas, stream)
            state["swap_sums"] += rates
            state["n_sweeps"] += 1
        state["log_spacings"] += LADDER_RATE * (rates - xp.mean(rates))
        state["hot_chains"][...] = h[:-n_chains, :]
        state["chains"][...] = h[-n_chains:, :]
        return top

    def _measures(self, state: State) -> dict[str, object]:
        rates = to_numpy(state["swap_sums"] / state["n_sweeps"]).tolist()
        state["swap_sums"][...] = 0
        state["n_sweeps"][...] = 0
        return {"swap_rates": rates}
