"""Groups of binary units of which exactly one is on, and U(x) = 0."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from numbers import Integral
from typing import Any, ClassVar, NamedTuple, Self, cast

import numpy as np

from skrbm._arrays import Array, as_indices, as_like, namespace, on_host, tunable
from skrbm._compat import Interval
from skrbm._random import Stream
from skrbm.units._base import Units


class _Tables(NamedTuple):
    """What array code needs to work on ragged groups, on the layer's device."""

    group: Array  # each column's group
    position: Array  # each column's number within its group
    share: Array  # one over the size of each column's group
    # Groups of similar size, padded to a rectangle: their numbers (n_groups,), their
    # columns (n_groups * size,), and 0 or, in the padding, −∞ (n_groups, size).
    buckets: list[tuple[Array, Array, Array]]
    order: Array  # where each group is when the buckets are laid end to end


class Groups:
    """Runs of columns: group g goes from ``bounds[g]`` up to ``bounds[g + 1]``."""

    def __init__(self, sizes: np.ndarray, like: Array) -> None:
        self.sizes = sizes
        self.bounds = np.cumulative_sum(sizes, include_initial=True, dtype=np.int64)
        self._like = as_like(0.0, like)
        if not on_host(like):
            # Kernels need no tables, and a device must have them before it records.
            _ = self.tables

    @cached_property
    def tables(self) -> _Tables:
        like, sizes = self._like, self.sizes
        group = np.repeat(np.arange(len(sizes)), sizes)
        # Sizes in a bucket are within a factor of 4, which bounds the padding.
        bucket = np.ceil(np.log2(sizes) / 2)
        buckets = []
        for members in (np.flatnonzero(bucket == b) for b in np.unique(bucket)):
            positions = np.arange(sizes[members].max())
            inside = positions < sizes[members, None]
            columns = (self.bounds[members, None] + positions * inside).ravel()
            padding = as_like(np.where(inside, 0.0, -np.inf), like)
            buckets.append(
                (as_indices(members, like), as_indices(columns, like), padding)
            )
        return _Tables(
            as_indices(group, like),
            as_like(np.arange(len(group)) - self.bounds[group], like),
            as_like(1 / sizes[group], like),
            buckets,
            as_indices(np.argsort(np.argsort(bucket, kind="stable")), like),
        )

    def reduce(self, field: Array, function: Callable[[Array, Array], Array]) -> Array:
        """One number a row and group: ``function(padded fields, group numbers)``."""
        xp, parts = namespace(field), []
        for members, columns, padding in self.tables.buckets:
            shape = (field.shape[0], *padding.shape)
            padded = xp.reshape(xp.take(field, columns, axis=1), shape)
            padded += xp.astype(padding, field.dtype, copy=False)
            parts.append(function(padded, members))
        return xp.take(xp.concat(parts, axis=1), self.tables.order, axis=1)

    def spread(self, x: Array) -> Array:
        """Each group's number, repeated over its columns."""
        return namespace(x).take(x, self.tables.group, axis=1)


def _shifted(field: Array, groups: Groups) -> tuple[Array, Array, Array]:
    """By column: the group's maximum, the field less that, and the group's Σ exp."""
    xp = namespace(field)
    top = groups.spread(groups.reduce(field, lambda x, _: xp.max(x, axis=2)))
    shifted = field - top
    total = groups.reduce(shifted, lambda x, _: xp.sum(xp.exp(x), axis=2))
    return top, shifted, groups.spread(total)


@tunable
def shared_logsumexp(field: Array, groups: Groups) -> Array:
    """Each group's log Σ exp(field), in equal shares over its columns."""
    xp = namespace(field)
    top, _, total = _shifted(field, groups)
    return (top + xp.log(total)) * xp.astype(groups.tables.share, field.dtype)


@tunable
def group_softmax(field: Array, groups: Groups) -> Array:
    """exp(field), divided by its sum over each group."""
    _, shifted, total = _shifted(field, groups)
    return namespace(field).exp(shifted) / total


@tunable
def one_hot(codes: Array, groups: Groups) -> Array:
    """States from one number a group; NaN fills its whole group."""
    xp, codes = namespace(codes), groups.spread(codes)
    on = xp.astype(codes == groups.tables.position, codes.dtype)
    return xp.where(xp.isnan(codes), codes, on)


@tunable
def sample_one_hot(field: Array, groups: Groups, stream: Stream) -> Array:
    """Turn on one unit a group, by inverting its distribution at one uniform number."""
    xp = namespace(field)
    uniform = stream.uniform(field[:, : len(groups.sizes)])

    def draw(x: Array, members: Array) -> Array:
        mass = xp.cumulative_sum(xp.exp(x - xp.max(x, axis=2, keepdims=True)), axis=2)
        threshold = xp.take(uniform, members, axis=1) * mass[:, :, -1]
        return xp.sum(xp.astype(mass < threshold[:, :, None], x.dtype), axis=2)

    return one_hot(groups.reduce(field, draw), groups)


@tunable
def draw_indices(field: Array, stream: Stream) -> Array:
    """The number of the unit that is on, where each row is one group."""
    xp = namespace(field)
    mass = xp.exp(field - xp.max(field, axis=1, keepdims=True))
    mass = xp.cumulative_sum(mass, axis=1)
    is_past = mass < stream.uniform(field[:, :1]) * mass[:, -1:]
    return xp.sum(xp.astype(is_past, xp.int64), axis=1)


class Softmax(Units):
    """Groups of binary units, with exactly one unit on in each group.

    Unit k of a group is the one with probability ``softmax(field)[k]``. A group is
    how a category is modelled, and in a hidden layer it makes features compete.

    Parameters
    ----------
    group_size : int or sequence of int, default=4
        The number of units in a group, the last group taking what is left. A
        sequence gives each group's size, and must add up to the size of the layer.

    References
    ----------
    R. Salakhutdinov, A. Mnih and G. Hinton (2007). Restricted Boltzmann machines for
    collaborative filtering. ICML.

    Examples
    --------
    >>> import numpy as np
    >>> from skrbm.units import Softmax
    >>> Softmax(group_size=2).mean(np.log([[1.0, 3.0, 4.0, 1.0, 7.0]]))
    array([[0.25, 0.75, 0.8 , 0.2 , 1.  ]])
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "group_size": [Interval(Integral, 1, None, closed="left"), "array-like"]
    }
    _is_one_hot = True
    # Set once bound to a layer.
    _groups: Groups | None = None

    def __init__(self, group_size: int | Sequence[int] = 4):
        self.group_size = group_size

    def log_normalizer(self, field: Array) -> Array:
        """Return each group's ``logsumexp(field)``, in equal shares over its units."""
        return self._by_rows(shared_logsumexp, field)

    def mean(self, field: Array) -> Array:
        """Return each group's ``softmax(field)``."""
        return self._by_rows(group_softmax, field)

    def sample(self, field: Array, stream: Stream) -> Array:
        """Draw one-hot groups."""
        return self._by_rows(sample_one_hot, field, stream)

    def field_for(self, mean: Array) -> Array:
        """Return ``log(mean)``."""
        xp = namespace(mean)
        return xp.log(xp.clip(mean, min=1e-7))

    def decode(self, codes: Array) -> Array:
        """Return one-hot groups, given one column a group. NaN fills its group."""
        sizes = np.broadcast_to(self.group_size, codes.shape[1])
        return one_hot(codes, self._groups or Groups(sizes, codes))

    def _log_likelihoods(
        self, x: Array, seen: Array, fields: Array, normalizers: Array
    ) -> Array:
        # The unit that is on carries its group's normaliser, which saves a product.
        return x @ (fields - normalizers / cast(Groups, self._groups).tables.share).T

    def _by_rows(self, function: Callable[..., Array], x: Array, *args: Any) -> Array:
        groups = self._groups or Groups(self._sizes(x.shape[-1]), x)
        if x.ndim == 2:
            return function(x, groups, *args)
        xp = namespace(x)
        rows = xp.reshape(x, (math.prod(x.shape[:-1]), x.shape[-1]))
        return xp.reshape(function(rows, groups, *args), x.shape)

    def _sizes(self, n_units: int) -> np.ndarray:
        sizes = np.asarray(self.group_size)
        if sizes.ndim == 0:
            return np.diff(np.arange(0, n_units, int(sizes)), append=n_units)
        is_counts = sizes.ndim == 1 and sizes.dtype.kind in "iu" and (sizes > 0).all()
        if not is_counts or sizes.sum() != n_units:
            raise ValueError(
                f"group_size={self.group_size!r} does not divide a layer of {n_units} "
                f"units. Give one size, or positive integers that add up to {n_units}."
            )
        return sizes.astype(int)

    def _bind(self, size: int, like: Array) -> Self:
        bound = super()._bind(size, like)
        bound._groups = Groups(self._sizes(size), like)
        return bound

    def _cardinalities(self) -> np.ndarray:
        return self._sizes(self._size)

    def _widths(self) -> np.ndarray:
        return self._sizes(self._size)
