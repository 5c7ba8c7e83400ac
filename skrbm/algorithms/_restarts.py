"""Training chains that restart on the model's highest peaks.

A mode that no chain visits is never pushed down, and can grow by hundreds of nats. So a
few chains start each update on the peaks, in the shares of their heights. That keeps
every mode within a few nats of the rest, which the last stage can then mend.
"""

import numpy as np

from skrbm._arrays import Array, as_like, namespace, zeros
from skrbm._inference.peaks import Landscape, Points, has_peaks
from skrbm._models.base import Model
from skrbm._random import Stream
from skrbm.units._bernoulli import draw_bits

#: The number of peaks that are followed.
N_PEAKS = 32
#: Heights are divided by this, since they are right only to within a few nats.
TEMPERATURE = 2.0
#: The training rows between two searches for new peaks.
SEARCH_PERIOD = 1024
#: The share of those rows from which a search climbs.
SEARCHED_SHARE = 0.125
#: The mean-field sweeps in each stage of a search.
N_SWEEPS = 2
#: A search also climbs from training chains: one per this many rows that it uses.
ROWS_A_CHAIN = 8


def _n_restarted(chains: Array, share: float) -> int:
    return round(share * chains.shape[0])


class Restarts:
    """Follows a `model`'s peaks as it learns, and puts a `share` of `chains` there."""

    def __init__(self, model: Model, chains: Array, share: float) -> None:
        self.model, self.chains, self.landscape = model, chains, Landscape(model)
        self.peaks = Points(
            *(zeros((N_PEAKS, model.layers[i].size), chains) for i in (0, -1))
        )
        #: Zero for each of the `peaks`, and −∞ for a row that is spare.
        self.log_counts = zeros(N_PEAKS, chains)
        self.ranks = as_like(np.arange(_n_restarted(chains, share))[:, None], chains)
        self.n_unseen = SEARCH_PERIOD

    @staticmethod
    def suits(model: Model, chains: Array, share: float) -> bool:
        """Whether there are peaks, and that share is neither no chain nor all."""
        return has_peaks(model) and 0 < _n_restarted(chains, share) < chains.shape[0]

    def wanted(self, n_rows: int) -> int:
        """How many of the next `n_rows` to `search` from, if it is time to."""
        self.n_unseen += n_rows
        if self.n_unseen < SEARCH_PERIOD:
            return 0
        n_wanted = int(SEARCHED_SHARE * min(self.n_unseen, 2 * SEARCH_PERIOD))
        self.n_unseen = 0
        return min(n_wanted, n_rows)

    def search(self, v: Array, stream: Stream) -> None:
        """Climb from the complete rows `v`, and from chains that have not restarted."""
        landscape, n_chains = self.landscape, max(v.shape[0] // ROWS_A_CHAIN, 1)
        landscape.refresh()
        own = self.chains[max(self.chains.shape[0] - n_chains, 0) :, :]
        v = namespace(v).concat([v, self.model.run_chains(own, 1, stream)])
        found = landscape.highest(landscape.at(v), N_PEAKS, N_SWEEPS)[0]
        found, heights = landscape.climb(self.peaks.joined(found), 1)
        n_found = min(len(heights), N_PEAKS)
        for kept, new in zip(self.peaks, found, strict=True):
            kept[:n_found, :] = new[:n_found, :]
        self.log_counts[:n_found], self.log_counts[n_found:] = 0, -np.inf

    def restart(self, stream: Stream) -> None:
        """Take the peaks one sweep on, and redraw the first chains there, in place."""
        xp = namespace(self.chains)
        moved, heights = self.landscape.step(self.peaks)
        for kept, new in zip(self.peaks, moved, strict=True):
            kept[...] = new
        odds = heights / TEMPERATURE + self.log_counts
        bounds = xp.cumulative_sum(xp.exp(odds - xp.max(odds)))
        n_restarted = self.ranks.shape[0]
        places = (self.ranks + stream.uniform(self.ranks[:1, :])) / n_restarted
        is_past = places * bounds[-1] > bounds[:-1]
        picks = xp.sum(xp.astype(is_past, xp.int64), axis=1)
        means = xp.take(moved.hidden, picks, axis=0)
        self.chains[:n_restarted, :] = draw_bits(means, stream)
