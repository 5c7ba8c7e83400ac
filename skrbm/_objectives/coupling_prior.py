"""A prior on a general machine's couplings, whose strength is measured on the rows.

The couplings between two columns are normal with a precision λ of their own, and the λ
have a gamma distribution, so that a single coupling has Cauchy's. That holds a lattice,
with a few strong couplings among zeros, as well as a dense model. Both λ and the scale
follow the fixed points of the evidence (MacKay, 1992; Tipping, 2001).
"""

import numpy as np

from skrbm._arrays import Array
from skrbm._models.general import GeneralMachine

#: The greatest precision, over the rows. A coupling's curvature is at most 1/16 a row.
MAX_DECAY = 0.25
#: Couplings can store up to this many rows a column (Gardner, 1988). Fewer may be
#: patterns to recall, which the evidence would erase, so that bound falls with them.
CAPACITY = 2
#: The share by which the units' conditional variances move towards those of a batch.
VARIANCE_RATE = 0.2


class CouplingPrior:
    """For a `model` of `n_rows` rows, which has no hidden units."""

    def __init__(
        self, model: GeneralMachine, n_rows: int, precisions: Array = None
    ) -> None:
        self.model, self.n_rows, n = model, n_rows, len(model.sites.widths)
        self.most = MAX_DECAY * n_rows * min(n_rows / (CAPACITY * n), 1) ** 3
        self.squared_scale, self.variances = 1.0, np.zeros(0)
        self._set(np.ones((n, n)) if precisions is None else precisions)

    def pull(self, gradient: Array) -> None:
        """Add the prior's part to the weights' `gradient`, in place."""
        gradient -= self._decays * self._weights()

    def follow(self, means: Array) -> None:
        """Take a step to the fixed points, given some rows' conditional `means`."""
        latest = np.mean(means * (1 - means), axis=0)
        old = self.variances if len(self.variances) else latest
        self.variances = old + VARIANCE_RATE * (latest - old)
        # A coupling is told apart from the others only by what they leave of its units.
        self.model.coupling.restrict(
            curvatures := np.outer(self.variances, self.variances)
        )
        freedom = self._by_pair(curvatures / (curvatures + self._decays))
        squares = self._by_pair(self._weights() ** 2)
        change = np.vdot(self.precisions, squares) / (freedom.sum() + 1e-30)
        self.squared_scale = max(self.squared_scale * change, 1 / self.most)
        self._set((1 + freedom) / (self.squared_scale + squares))

    def _set(self, precisions: np.ndarray) -> None:
        """Take these for the pairs of columns."""
        self.precisions = np.minimum(precisions, self.most)
        decays = (self.precisions / self.n_rows).astype(self._weights().dtype)
        widths = self.model.sites.widths
        self._decays = decays.repeat(widths, axis=1).repeat(widths, axis=0)

    def _weights(self) -> Array:
        return self.model.parameters()["weights"]

    def _by_pair(self, x: np.ndarray) -> np.ndarray:
        starts = self.model.sites.bounds[:-1]
        rows = np.add.reduceat(x, starts, axis=1, dtype=float)
        return np.add.reduceat(rows, starts, axis=0)
