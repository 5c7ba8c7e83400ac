"""The values that the estimators' shared parameters may take."""

from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np

import skrbm.algorithms as algorithms
import skrbm.optimizers as optimizers
import skrbm.units as units
from skrbm._columns.kinds import KINDS
from skrbm._compat import Interval, StrOptions
from skrbm.optimizers._schedules import SCHEDULES

Constraints = dict[str, list[Any]]

AUTO = StrOptions({"auto"})
COUNT = Interval(Integral, 1, None, closed="left")

COMMON: Constraints = {
    "verbose": ["verbose"],
    "random_state": ["random_state", np.random.Generator],
}
TRAINING: Constraints = {
    **COMMON,
    "learning_rate": [AUTO, Interval(Real, 0, None, closed="neither")],
    "batch_size": [AUTO, COUNT],
    "n_iter": [AUTO, Interval(Integral, 0, None, closed="left")],
    "optimizer": [AUTO, StrOptions(set(optimizers._BY_NAME)), optimizers.Optimizer],
    "momentum": [Interval(Real, 0, 1, closed="left")],
    "weight_decay": [AUTO, Interval(Real, 0, None, closed="left")],
    "schedule": [StrOptions(set(SCHEDULES))],
    "early_stopping": [AUTO, "boolean"],
    "validation_fraction": [Interval(Real, 0, 1, closed="neither")],
    "n_iter_no_change": [AUTO, COUNT],
    "tol": [Interval(Real, 0, None, closed="left")],
    "warm_start": ["boolean"],
    "dtype": [StrOptions({"float32", "float64"})],
}
CHAINS: Constraints = {
    "n_gibbs_steps": [AUTO, COUNT],
    "centering": ["boolean"],
    "l1_penalty": [Interval(Real, 0, None, closed="left")],
}
RESTRICTED: Constraints = {
    **TRAINING,
    **CHAINS,
    "n_components": [COUNT],
    "hidden": [StrOptions(set(units._HIDDEN_BY_NAME)), units.Units],
    "algorithm": [StrOptions(set(algorithms._BY_NAME)), algorithms.Algorithm],
    "sparsity_target": [Interval(Real, 0, 1, closed="neither"), None],
}
MASKED: Constraints = {"connectivity": ["array-like", "sparse matrix", None]}
TABLE: Constraints = {
    "visible_types": [StrOptions({"auto", *KINDS}), units.Units, Mapping],
    "numeric_type": [StrOptions({"gaussian", "binned"})],
    "categories": [AUTO, list, tuple, Mapping],
}
LABELS: Constraints = {
    "class_weight": [StrOptions({"balanced"}), Mapping, None],
    "unlabeled": [str, Real, "nan", None],
}
