"""What every estimator shares: safe fitting, seeds, array checks and storage."""

import zlib
from collections.abc import Iterable
from functools import wraps
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags, check_scalar

from skrbm._arrays import Array, Function, device, namespace, on_host, to_numpy
from skrbm._compat import check_sample_weight
from skrbm._likelihood.annealing import LogPartition
from skrbm._random import RandomStateLike, Stream, draw_seed

#: The version of the stored state. A change to what is stored raises it, and adds a
#: step from the version before to `Model.__setstate__`.
FORMAT = 1


def fits_aside(method: Function) -> Function:
    """Run a fitting method on a draft, so that a failure leaves the model as it was.

    The draft shares the model's arrays, so the method replaces them and never
    changes them in place.
    """

    @wraps(method)
    def fit(self: "Model", *args: Any, **kwargs: Any) -> "Model":
        self._validate_params()
        draft: Any = object.__new__(type(self))
        draft.__dict__ = {**vars(self), "_cache": {}}
        method(draft, *args, **kwargs)
        self.__dict__ = vars(draft)
        return self

    return fit  # type: ignore[return-value]


def float_like(values: Array, dtype: str | None = None) -> Array:
    """An empty array on the device of `values`, in the dtype of results for them."""
    xp = namespace(values)
    dtype = dtype or ("float32" if values.dtype == xp.float32 else "float64")
    return xp.empty(0, dtype=getattr(xp, dtype), device=device(values))


def fingerprint(x: Array) -> int:
    """A number that changes with the cells of `x`, and is the same on any machine."""
    cells = to_numpy(x).T  # Weights are shown transposed, so this needs no copy.
    return zlib.crc32(np.ascontiguousarray(cells, cells.dtype.newbyteorder("<")).data)


def host_weights(sample_weight: Any, n_rows: int) -> np.ndarray:
    """`sample_weight`, checked, as a float64 NumPy array."""
    if hasattr(sample_weight, "__dlpack__"):
        sample_weight = to_numpy(sample_weight)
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


def check_count(value: Any, name: str, auto: int | None = None) -> int:
    """A method's argument that is a positive whole number, or "auto" if it has one."""
    if auto is not None and isinstance(value, str) and value == "auto":
        return auto
    return int(check_scalar(value, name, Integral, min_val=1))


class Model(TransformerMixin, BaseEstimator):
    """Base class of the estimators.

    Fitted attributes, private ones too, are plain: arrays, numbers, strings, lists,
    dicts and public classes. That is what lets private modules move.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "verbose": ["verbose"],
        "random_state": ["random_state", np.random.Generator],
    }

    verbose: int
    random_state: RandomStateLike
    #: log Z, by the fingerprints of the parameters. It is not stored.
    _cache: dict[Any, Any]

    def _forget(self) -> Self:
        """Drop what an earlier fit left, and seed a new one."""
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)
        self._seed = draw_seed(self.random_state)
        self.random_state_ = np.random.RandomState(self._seed % 2**32)
        return self

    def _stream(self, random_state: RandomStateLike) -> Stream:
        """Numbers for a method that draws: new ones each call, unless it is seeded."""
        source = self.random_state_ if random_state is None else random_state
        return Stream(draw_seed(source))

    def _cached_log_z(self: Any, given: Any, parameters: Iterable[Array]) -> float:
        """The `given` log Z, or else the default one, once for these `parameters`."""
        if given is None:
            key = tuple(map(fingerprint, parameters))
            if key not in self._cache:
                self._cache[key] = self.log_partition()
            return self._cache[key].value
        if not isinstance(given, LogPartition):
            raise TypeError(
                f"log_partition is a {type(given).__name__}. Pass the whole result of "
                "model.log_partition(...), or None."
            )
        return given.value

    def _check_same_device(self, values: Array, fitted: Array, method: str) -> None:
        if on_host(values) and on_host(fitted):
            return
        given, own = ((namespace(x).__name__, device(x)) for x in (values, fitted))
        if given[0] != own[0] or given[1] != own[1]:
            raise ValueError(
                f"Inputs passed to {type(self).__name__}.{method}() must use the same "
                f"namespace and the same device as those passed to fit(): got {given} "
                f"after {own}. Move the input there, under "
                "sklearn.config_context(array_api_dispatch=True)."
            )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.array_api_support = True
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def __getstate__(self) -> dict[str, Any]:
        state = {**super().__getstate__(), "_format": FORMAT}
        state.pop("_cache", None)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        if (stored := state.pop("_format")) > FORMAT:
            raise ValueError(
                f"This {type(self).__name__} was stored in format {stored}, and this "
                f"release of skrbm reads formats up to {FORMAT}. Upgrade skrbm."
            )
        super().__setstate__(state | {"_cache": {}})
