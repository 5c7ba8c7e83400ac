"""Array API code is the reference; a back end may have a faster form of a function."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, wraps
from typing import Any, TypeAlias, TypeVar, cast

import array_api_compat
import numpy as np
from scipy import sparse

Array: TypeAlias = Any
Function = TypeVar("Function", bound=Callable[..., Any])

#: Elements in one block of rows: small enough to stay in the processor's cache.
BLOCK_ELEMENTS = 2**19
#: Bytes in a cache line.
_LINE = 64
#: Stands for "on the host, in double precision" wherever an array is asked for.
HOST = np.empty(0)
#: By array library, what loads its kernels by their reference. `_backends` fills it.
BACK_ENDS: dict[str, Callable[[], Mapping[Any, Any]]] = {}


def on_host(x: Array) -> bool:
    """Whether `x` is a NumPy array or a SciPy sparse matrix."""
    return isinstance(x, np.ndarray) or sparse.issparse(x)


def namespace(x: Array) -> Any:
    """The array API namespace of `x`."""
    return np if on_host(x) else array_api_compat.array_namespace(x)


def device(x: Array) -> Any:
    """The device of `x`."""
    return "cpu" if on_host(x) else array_api_compat.device(x)


def plain_tensor(x: Any) -> Any:
    """A tensor with no graph, in single precision at least; all else as it is."""
    if not array_api_compat.is_torch_array(x):
        return x
    is_half = x.is_floating_point() and x.element_size() < 4
    return x.detach().float() if is_half else x.detach()


def to_numpy(x: Array) -> np.ndarray:
    """`x` on the host, copied only if it is elsewhere."""
    if array_api_compat.is_cupy_array(x):
        return x.get()
    if array_api_compat.is_torch_array(x):
        return plain_tensor(x).cpu().numpy()
    if array_api_compat.is_array_api_obj(x) and not isinstance(
        x, np.ndarray | np.generic
    ):
        return np.from_dlpack(x, device="cpu")
    return np.asarray(x)


def as_like(values: Any, like: Array, copy: bool | None = None) -> Array:
    """`values` with the namespace, device and dtype of `like`."""
    xp = namespace(like)
    if on_host(like):
        return np.asarray(to_numpy(values), dtype=like.dtype, copy=copy, order="C")
    if type(values) is type(like):
        return xp.asarray(values, dtype=like.dtype, device=device(like), copy=copy)
    return xp.asarray(np.array(to_numpy(values)), dtype=like.dtype, device=device(like))


def as_indices(indices: Any, like: Array) -> Array:
    """Host integers as an index array on the device of `like`."""
    xp = namespace(like)
    return xp.asarray(indices, dtype=xp.int64, device=device(like))


def zeros(shape: int | tuple[int, ...], like: Array, dtype: str | None = None) -> Array:
    """Zeros on the device of `like`, and with its dtype unless one is named."""
    xp = namespace(like)
    kind = getattr(xp, dtype) if dtype else like.dtype
    return xp.zeros(shape, dtype=kind, device=device(like))


def aligned_arrays(*kinds: tuple[tuple[int, ...], Any]) -> list[np.ndarray]:
    """Arrays of these shapes and dtypes, each from the start of a cache line.

    A load across two lines costs double.
    """
    sizes = [math.prod(shape) * np.dtype(dtype).itemsize for shape, dtype in kinds]
    memory = np.empty(sum(sizes) + _LINE * len(sizes), np.uint8)
    arrays, address, offset = [], address_of(memory), 0
    for (shape, dtype), size in zip(kinds, sizes, strict=True):
        offset += -(address + offset) % _LINE
        arrays.append(np.ndarray(shape, dtype, memory, offset))
        offset += size
    return arrays


def address_of(x: np.ndarray) -> int:
    return x.__array_interface__["data"][0]


def aligned_empty(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    return aligned_arrays((shape, dtype))[0]


def aligned_zeros(shape: tuple[int, ...], like: Array) -> Array:
    """`zeros`, which on the host start on a cache line."""
    if not on_host(like):
        return zeros(shape, like)
    (array := aligned_empty(shape, like.dtype)).fill(0)
    return array


def float_like(values: Array, dtype: str | None = None) -> Array:
    """An empty array on the device of `values`, in the dtype of results for them."""
    is_single = values.dtype == namespace(values).float32
    return zeros(0, values, dtype or ("float32" if is_single else "float64"))


def take(x: Array, indices: Any, axis: int = 0) -> Array:
    """The rows (or columns) of `x` at the host integers `indices`."""
    return namespace(x).take(x, as_indices(indices, x), axis=axis)


def padded(x: Array, width: int) -> Array:
    """`x`, and NaN up to `width`: units past its columns, which are not observed."""
    result = zeros((x.shape[0], width), x) + np.nan
    result[:, : x.shape[1]] = x
    return result


def copy_arrays(arrays: Mapping[str, Array]) -> dict[str, Array]:
    """A copy that later updates leave alone."""
    return {k: namespace(x).asarray(x, copy=True) for k, x in arrays.items()}


def assign(targets: Mapping[str, Array], values: Mapping[str, Array]) -> None:
    """Write each of the `values` into the target of its name."""
    for name, value in values.items():
        targets[name][...] = value


def merge_duplicates(x: Any) -> Any:
    """The CSR matrix `x` with one entry a cell, summed without overflow."""
    if x.has_canonical_format:
        return x
    x = x.copy() if x.dtype == bool else x.astype(float)  # True twice is still True.
    x.sum_duplicates()
    return x


def unique_rows(x: Array) -> tuple[np.ndarray, np.ndarray]:
    """Where each distinct row of `x` first is, and which of them each row is."""
    cells = np.ascontiguousarray(to_numpy(x))
    return np.unique(cells.view(f"V{cells[0].nbytes}")[:, 0], True, True)[1:]


def row_blocks(n_rows: int, width: int, least: int = 16) -> Iterator[slice]:
    """Slices that cover `n_rows` rows, so that no temporary grows with the data."""
    size = max(BLOCK_ELEMENTS // max(width, 1), least)
    return (slice(i, min(i + size, n_rows)) for i in range(0, n_rows, size))


def map_rows(function: Callable[[np.ndarray], Array], n_rows: int, width: int) -> Array:
    """`function` of the indices from 0 to `n_rows`, a block at a time, as one array."""
    result = None
    for block in row_blocks(n_rows, width):
        part = function(np.arange(block.start, block.stop))
        if result is None:
            result = zeros((n_rows, *part.shape[1:]), part)
        result[block, ...] = part
    return result


def logsumexp(x: Array, axis: int = -1) -> Array:
    """log Σ exp(x) along `axis`, without overflow."""
    xp = namespace(x)
    top = xp.max(x, axis=axis, keepdims=True)
    return xp.log(xp.sum(xp.exp(x - top), axis=axis)) + xp.squeeze(top, axis=axis)


def principal(x: np.ndarray, rank: int) -> tuple[np.ndarray, np.ndarray]:
    """About the top variances of the centred rows `x`, and their directions as columns.

    scikit-learn's ``randomized_svd`` alternates between NumPy's BLAS and SciPy's, whose
    idle threads then fight over the cores.
    """
    shape = x.shape[1], min(rank + 8, *x.shape)
    axes = np.random.default_rng(0).standard_normal(shape).astype(x.dtype)
    # A block's places are no larger than the axes, or than the usual block.
    blocks = [*row_blocks(x.shape[0], shape[1], least=x.shape[1])]
    for _ in range(3):
        axes = np.linalg.qr(sum(x[i].T @ (x[i] @ axes) for i in blocks))[0]
    products = sum((places := x[i] @ axes).T @ places for i in blocks)
    variances, turn = np.linalg.eigh(products / x.shape[0])
    return np.maximum(variances[::-1][:rank], 0), axes @ turn[:, ::-1][:, :rank]


def tunable(reference: Function) -> Function:
    """Run the kernel that the first argument's back end registers for this function.

    The tables are in `_backends`. The result's ``__wrapped__`` is the reference.
    """

    @cache
    def kernel(library: str) -> Callable[..., Any]:
        return BACK_ENDS[library]().get(dispatch, reference)

    @wraps(reference)
    def dispatch(x: Array, *args: Any) -> Any:
        if on_host(x):
            return kernel("numpy")(x, *args)
        if array_api_compat.is_torch_array(x):
            return kernel("torch")(x, *args)
        return reference(x, *args)

    return cast(Function, dispatch)


@tunable
def affine(x: Array, weights: Array, bias: Array) -> Array:
    """``x @ weights + bias``, for `x` that may be sparse, mostly zeros or bits."""
    out = x @ weights
    out += bias
    return out


@tunable
def outer_sum(x: Array, y: Array) -> Array:
    """``x.T @ y``, the sum of the rows' outer products; `x` may be mostly zeros."""
    return x.T @ y


@tunable
def side_by_side(like: Array, tasks: Sequence[Callable[[], Any]]) -> list[Any]:
    """The results of independent `tasks` on such arrays, which threads may share."""
    return [task() for task in tasks]


@tunable
def on_one_thread(like: Array, task: Callable[[], Any]) -> Any:
    """The result of a `task` whose products are too small to be worth sharing."""
    return task()


@tunable
def gather_rows(x: Array, rows: np.ndarray, like: Array) -> Array:
    """The `rows` of `x`, which may be CSR, as a new dense array like `like`."""
    return as_like(x[rows].toarray() if sparse.issparse(x) else take(x, rows), like)
