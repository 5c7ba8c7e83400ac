"""The rule behind the "auto" settings of a density model."""

from typing import Any

import numpy as np

from skrbm.optimizers._base import Optimizer


def density_settings(
    n_rows: int,
    n_visible: int,
    n_hidden: int,
    optimizer: Optimizer,
    momentum: float,
    given: dict[str, Any],
) -> dict[str, Any]:
    """Settings from the data's shape alone, which fit around those `given`."""
    batch_size = given.get("batch_size", int(np.clip(n_rows // 100, 16, 64)))
    return {
        "batch_size": batch_size,
        "learning_rate": optimizer._typical_rate * (1 - momentum),
        "n_iter": int(np.clip(200_000 // n_rows, 15, 100)),
        "n_gibbs_steps": 1 if "n_iter" in given else 5,
        "weight_decay": min(2 / n_rows, 0.01),
    }
