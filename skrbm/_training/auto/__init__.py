"""Every "auto" of training. These rules are skrbm's own.

`plan` decides what all fits share, and takes five numbers from an estimator's rule.
Budgets count arithmetic and not seconds, so that every machine fits the same model.
"""

from skrbm._training.auto.for_bits import bits, deep
from skrbm._training.auto.for_others import (
    counts,
    general,
    general_algorithm,
    labels,
    ratings,
)
from skrbm._training.auto.for_tables import cells, fills, synthesis, tables
from skrbm._training.auto.for_targets import targets
from skrbm._training.auto.planning import (
    NAMES,
    Columns,
    named_optimizer,
    plan,
)

__all__ = [
    "NAMES",
    "Columns",
    "bits",
    "cells",
    "counts",
    "deep",
    "fills",
    "general",
    "general_algorithm",
    "labels",
    "named_optimizer",
    "plan",
    "ratings",
    "synthesis",
    "tables",
    "targets",
]
