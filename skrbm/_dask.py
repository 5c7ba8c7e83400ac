"""Dask arrays as input: recognising them, refusing them, and mapping over them.

NumPy turns a Dask array into its own by computing all of it on the client, so every
way in either handles one or refuses it. Dask is imported only once one has been seen.
"""

import math
import warnings
from functools import partial, wraps
from typing import Any, cast

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from skrbm._arrays import Function
from skrbm._compat import get_output_config, without_callbacks


def is_dask(X: Any) -> bool:
    """Whether `X` is a Dask collection. An xarray that NumPy backs has no graph."""
    return hasattr(type(X), "__dask_graph__") and X.__dask_graph__() is not None


def refuse_dask(X: Any) -> None:
    """Raise rather than let `X` be computed here."""
    if is_dask(X):
        raise TypeError(
            "This method would have to bring the whole Dask collection to the client. "
            "Pass X.compute() if it fits in memory, or apply the method to each block "
            "with X.map_blocks. Dask arrays are taken by fit, partial_fit, transform "
            "and the scores of BernoulliRBM, GaussianRBM, CategoricalRBM and MixedRBM."
        )


def whole_rows(X: Any) -> Any:
    """The Dask array `X`, in blocks that hold whole rows."""
    import dask.array as da

    if not isinstance(X, da.Array):
        raise TypeError(
            f"X is a Dask {type(X).__name__}, but only Dask arrays are taken. Convert "
            "it with X.to_dask_array(), after coding its categories as numbers."
        )
    if X.ndim != 2:
        raise ValueError(f"Expected a 2D array, got a Dask array of shape {X.shape}.")
    return X.rechunk({1: -1})


def weights_for(X: Any, sample_weight: Any) -> Any:
    """`sample_weight` in the chunks of the rows of `X`, whose number is known."""
    import dask.array as da

    # Dask would keep a Series as it is, and its blocks would be indexed by label.
    given = sample_weight if is_dask(sample_weight) else np.asarray(sample_weight)
    if math.isnan((weights := da.asarray(given)).size):
        weights = weights.copy().compute_chunk_sizes()
    if weights.shape not in ((), X.shape[:1]):
        raise ValueError(
            f"sample_weight has the shape {weights.shape}, but X has {X.shape[0]} "
            "rows. Pass one weight for each."
        )
    return da.broadcast_to(weights, X.shape[:1]).rechunk(X.chunks[:1])


def lazy_mean(scores: Any, sample_weight: Any) -> float:
    """The weighted mean of a Dask array, of which only sums reach the client."""
    import dask

    if sample_weight is None:
        return float(scores.mean(dtype=float))
    if math.isnan(scores.size):
        scores = scores.copy().compute_chunk_sizes()
    weights = weights_for(scores, sample_weight).astype(float)
    sums = (weights * scores).sum(), weights.sum(), (weights >= 0).all()
    total, weight, are_valid = dask.compute(*sums)
    if not (are_valid and 0 < weight < np.inf):
        raise ValueError("Sample weights must be finite, at least 0, and not all 0.")
    return float(total / weight)


def lazy_on_dask(method: Function) -> Function:
    """Make a method that treats each row alone give a Dask array for a Dask array."""

    @wraps(method)
    def lazy(self: BaseEstimator, X: Any, **options: Any) -> Any:
        if not (is_dask(X) and self._takes_dask):
            return method(self, X, **options)
        import dask

        check_is_fitted(self)
        X = whole_rows(X)
        if method.__name__ == "transform":
            _warn_of_frames(self)
        # One row of missing values shows errors now, and the result's width and dtype.
        blank = np.full((1, X.shape[1]), np.nan, X.dtype if X.dtype == "f4" else "f8")
        row = method(self, blank, **options)
        # A copy, so that a later fit does not change a result yet to be computed.
        model, cache = without_callbacks(self), dict(self._cache)
        call = partial(_call, model, cache, method.__name__, options)
        return X.map_blocks(
            _on_block,
            dask.delayed(call, traverse=False),
            row[:0],
            chunks=(X.chunks[0], *((size,) for size in row.shape[1:])),
            drop_axis=[] if row.ndim == 2 else [1],
            meta=row[:0],
        )

    return cast(Function, lazy)


def _warn_of_frames(estimator: BaseEstimator) -> None:
    if (library := get_output_config("transform", estimator)["dense"]) != "default":
        warnings.warn(
            f"set_output asks for a {library} frame, which cannot be lazy, so the "
            "whole result is brought to the client. For a Dask array, call "
            'set_output(transform="default").',
            UserWarning,
            stacklevel=3,
        )


def _call(model: Any, cache: Any, name: str, options: Any, block: Any) -> np.ndarray:
    model._cache = cache  # It holds log Z, and is not pickled with the model.
    return np.asarray(getattr(model, name)(block, **options))


def _on_block(block: Any, call: Any, empty: np.ndarray) -> np.ndarray:
    return call(block) if block.shape[0] else empty  # A filter can empty a block.
