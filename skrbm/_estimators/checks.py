"""Checking the arguments of the estimators' methods."""

import math
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils import check_scalar

from skrbm._arrays import Array, device, namespace, on_host, to_numpy
from skrbm._columns.reading import as_array
from skrbm._compat import check_sample_weight
from skrbm._dask import is_dask, lazy_mean
from skrbm._training.memory import refuse


def host_weights(sample_weight: Any, n_rows: int) -> np.ndarray:
    """`sample_weight`, checked, as a float64 NumPy array."""
    if hasattr(sample_weight, "__dlpack__"):
        sample_weight = to_numpy(as_array(sample_weight))
    weights = check_sample_weight(
        sample_weight, np.empty((n_rows, 0)), dtype=np.float64, ensure_non_negative=True
    )
    if not weights.any():
        raise ValueError("Sample weights must contain at least one non-zero number.")
    if not 1e-100 <= weights.max() <= 1e100:
        raise ValueError(
            f"The largest sample weight is {weights.max():g}, outside the range from "
            "1e-100 to 1e100. Divide the weights by it."
        )
    # The floor is lost in rounding, and lets the sum of any weights be a divisor.
    return np.where(weights > 0, np.maximum(weights, 1e-150), 0)


def mean_score(scores: Array, sample_weight: Any) -> float:
    """The weighted mean of the rows' `scores`."""
    if is_dask(scores):
        return lazy_mean(scores, sample_weight)
    weights, scores = host_weights(sample_weight, scores.shape[0]), to_numpy(scores)
    return float(np.average(scores[weights > 0], weights=weights[weights > 0]))


def check_samples(n_samples: Any, width: int, like: Array) -> int:
    """``n_samples``, if so many rows of `width` numbers like `like` fit in memory."""
    n = check_count(n_samples, "n_samples")
    refuse(n * width, like, f"Drawing {n:,} rows", "Lower n_samples, and call again")
    return n


def refuse_single_precision_device(values: Array) -> None:
    """Rows are told apart, scaled and scored in float64."""
    if on_host(values):
        return
    info, where = namespace(values).__array_namespace_info__(), device(values)
    if "float64" not in info.dtypes(device=where, kind="real floating"):
        raise ValueError(
            f"X is on the device {where}, which has no float64, and a fit needs that. "
            "Move X to the CPU, or to a CUDA device."
        )


def refuse_result(shape: tuple[int, ...], like: Array) -> None:
    """Raise if an answer of this shape, with numbers like `like`, cannot be held."""
    work = f"An answer for {shape[0]:,} rows"
    refuse(math.prod(shape), like, work, "Pass some of the rows at a time")


def check_layer_sizes(given: Any) -> list[int]:
    sizes: list[Any] = [given] if isinstance(given, Integral) else list(given)
    if not sizes or not all(isinstance(n, Integral) and int(n) > 0 for n in sizes):
        raise ValueError(
            f"hidden_layer_sizes={given!r} cannot be used. Give one or more positive "
            "whole numbers, such as (256, 128)."
        )
    return [int(n) for n in sizes]


def check_temperature(value: Any) -> float:
    if not 1e-3 <= check_scalar(value, "temperature", Real) <= 1e3:
        raise ValueError(f"temperature is {value}, and must be from 0.001 to 1000.")
    return float(value)


def check_count(value: Any, name: str, auto: int | None = None) -> int:
    """A method's argument that is a positive whole number, or "auto" if it has one."""
    if auto is not None and isinstance(value, str) and value == "auto":
        return auto
    return int(check_scalar(value, name, Integral, min_val=1))
