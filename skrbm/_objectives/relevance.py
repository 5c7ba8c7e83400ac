"""A learnt scale for each column of the inputs, and one for the weights to the targets.

Training rows favour any column, since even noise helps to learn them by heart. So the
scales follow the gradient of the rows that each member holds out, where a column that
tells nothing only does harm. A scale multiplies its weights and their later steps, so
the model itself needs no further parameter.
"""

import numpy as np

from skrbm._arrays import Array, as_indices, namespace, zeros
from skrbm._random import Stream
from skrbm.units._bernoulli import draw_bits

#: The steps in the log of a column's scale are this many times the optimizer's.
PACE = 1.5
#: The precision of the prior on that log.
SCALE_PRECISION = 4.0
#: It grows by this many times itself for each column a held-out row. Otherwise many
#: scales would learn the held-out rows by heart.
CROWDING = 8
#: The share of the rows in which a classifier's hidden units lose a minor column.
DROPOUT = 0.2
#: They never lose one that has this share of the squared scales.
SPARED_SHARE = 0.1


class Relevance:
    """For inputs that belong to the columns `owners`, in a fit to `n_rows`."""

    def __init__(
        self, owners: np.ndarray, n_rows: int, n_held: float, like: Array
    ) -> None:
        counts, self.n_inputs = np.bincount(owners), len(owners)
        #: The log of each column's scale, and then that of the weights to the targets.
        self.logs = zeros(len(counts) + 1, like)
        self._owners, self._order, self._ends = (
            as_indices(x, like)
            for x in (owners, np.argsort(owners), np.r_[0, np.cumsum(counts)])
        )
        self._decay = SCALE_PRECISION * (1 + CROWDING * len(counts) / n_held) / n_rows

    def _scales(self) -> Array:
        """Their mean square is 1, or all would shrink before anything was learnt."""
        xp = namespace(self.logs)
        scales = xp.exp(self.logs[:-1])
        return scales / xp.sqrt(xp.mean(scales * scales))

    def thinned(self, x: Array, stream: Stream) -> Array:
        """The inputs `x` under dropout, which spares the columns that matter most."""
        xp, shares = namespace(x), self._scales() ** 2 / (self.logs.shape[0] - 1)
        kept = 1 - DROPOUT * xp.clip(1 - shares / SPARED_SHARE, min=0.0)
        factors = draw_bits(zeros((x.shape[0], 1), x) + kept, stream) / kept
        return x * xp.take(factors, self._owners, axis=1)

    def gradient(self, by_inputs: Array, by_targets: Array) -> Array:
        """From held-out rows' slopes by the logs of the inputs and of those weights."""
        xp, logs = namespace(self.logs), self.logs[:-1]
        totals = xp.take(by_inputs[: self.n_inputs], self._order)
        totals = xp.take(xp.cumulative_sum(totals, include_initial=True), self._ends)
        own = (
            totals[1:] - totals[:-1] - totals[-1] * self._scales() ** 2 / logs.shape[0]
        )
        own -= self._decay * (logs - xp.mean(logs))
        return xp.concat([own, xp.reshape(by_targets, (1,))])

    def move(self, step: Array, weights: Array, steps: Array) -> Array:
        """Rescale the inputs' `weights` and their `steps` in place, after any `step`.

        Returns the share by which the weights to the targets are to grow.
        """
        xp, before = namespace(steps), self._scales()
        step = xp.zeros_like(self.logs) if step is None else step
        self.logs += PACE * step
        scales, own = self._scales(), slice(self.n_inputs)
        weights[own, :] *= xp.take(scales / before, self._owners)[:, None]
        steps[own, :] *= xp.take(scales, self._owners)[:, None]
        return PACE * step[-1]
