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
#: The share by which the units' conditional variances move towards those of a batch.
VARIANCE_RATE = 0.2


class CouplingPrior:
    """For the couplings between the first `n_units` of a `model` of `n_rows` rows."""

    def __init__(self, model: GeneralMachine, n_units: int, n_rows: int) -> None:
        self.model, self.n_rows, self.own = model, n_rows, slice(n_units)
        self.starts = model.sites.bounds[model.sites.bounds < n_units]
        self.widths = np.diff([*self.starts, n_units])
        allowed = np.ones_like(model.parameters()["weights"])
        model.coupling.restrict(allowed)
        self.allowed = allowed[self.own, self.own] > 0
        self.variances = (model.visible.means * (1 - model.visible.means))[self.own]
        #: The square of the scale, and each pair of columns' precision.
        self.scale, self.precisions = 1.0, np.ones((len(self.starts),) * 2)
        #: Each coupling's precision over the rows, which is its weight decay.
        self.decays = self._by_unit(self.precisions / max(n_rows, 1 / MAX_DECAY))

    def follow(self, means: Array) -> None:
        """Take a step to the fixed points, given some rows' conditional `means`."""
        latest = np.mean(means * (1 - means), axis=0)[self.own]
        self.variances += VARIANCE_RATE * (latest - self.variances)
        # A coupling is told apart from the others only by what they leave of its units.
        curvatures = np.outer(self.variances, self.variances) * self.allowed
        freedom = self._by_pair(curvatures / (curvatures + self.decays))
        squares = self._by_pair(
            self.model.parameters()["weights"][self.own, self.own] ** 2
        )
        found = self.scale * np.vdot(self.precisions, squares) / (freedom.sum() + 1e-30)
        self.scale = max(found, 1 / (MAX_DECAY * self.n_rows))
        precisions = (1 + freedom) / (self.scale + squares)
        self.precisions = np.minimum(precisions, MAX_DECAY * self.n_rows)
        self.decays = self._by_unit(self.precisions / self.n_rows)

    def _by_pair(self, x: np.ndarray) -> np.ndarray:
        rows = np.add.reduceat(x, self.starts, axis=1, dtype=float)
        return np.add.reduceat(rows, self.starts, axis=0)

    def _by_unit(self, x: np.ndarray) -> np.ndarray:
        x = x.astype(self.variances.dtype)
        return x.repeat(self.widths, axis=1).repeat(self.widths, axis=0)
