"""What the density RBMs for tables share."""

import math
from typing import Any

import numpy as np

from skrbm._estimators.density import DensityRBM
from skrbm._estimators.standardized import StandardizedRBM
from skrbm.algorithms._persistent import MAX_REDRAWN
from skrbm.optimizers import SGD
from skrbm.optimizers._base import Optimizer

#: About this many rows are presented in a fit, within the bounds on the epochs.
ROWS_PRESENTED = 250_000
#: Past this many columns, the matrix products dominate the cost of an update.
WIDE = 64


class TableRBM(StandardizedRBM, DensityRBM):
    """Base class of `GaussianRBM`, `CategoricalRBM` and `MixedRBM`."""

    def _auto_settings(
        self, n_rows: int, n_visible: int, optimizer: Optimizer, given: dict[str, Any]
    ) -> dict[str, Any]:
        is_wide = self.n_features_in_ > WIDE
        # The steps of a wide table's weights add up in each hidden unit's field.
        has_reals = len(self._encoding().reals) > 0
        rate = optimizer._typical_rate * min(1, math.sqrt(WIDE / self.n_features_in_))
        if not isinstance(optimizer, SGD):
            rate *= 3
        else:
            # Real units do not saturate, so a plain step overshoots much sooner.
            rate *= (1 - self.momentum) * (0.2 if has_reals else 1)
        # A handful of rows has little to teach, and is soon learnt by heart.
        most_epochs = np.clip(n_rows, 20, 100)
        # Chains over categories mix slowly.
        n_gibbs_steps = 3 if has_reals else 8
        # Jumps between modes come with a second step, and discrete units need them.
        least = 1 if has_reals or n_visible > MAX_REDRAWN else 2
        return {
            "batch_size": int(np.clip(n_rows // 30, 32, 128)),
            "learning_rate": rate,
            "n_iter": int(np.clip(ROWS_PRESENTED // n_rows, 10, most_epochs)),
            "n_gibbs_steps": least if "n_iter" in given and is_wide else n_gibbs_steps,
            "weight_decay": min(2 / n_rows, 0.01),
        }
