"""Which Gibbs steps the kernel of `numba_kernels.sweeps` takes, and its arguments."""

import math
from functools import partial
from inspect import unwrap
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from skrbm._backends.numba_kernels import products, sweeps
from skrbm._backends.numba_kernels._threads import thread_limit, together
from skrbm._inference import path as paths
from skrbm._models import restricted
from skrbm._models.layer import Layer
from skrbm._models.restricted import RBM
from skrbm._random import Stream
from skrbm.units import Softmax, Units

#: The rows that take their steps together, so that their arrays stay in the cache.
HEIGHT = 128
#: A row counts as dense if more than this share of its units are not zero.
MAX_DENSITY = 0.3
#: The kernel takes dense rows only up to this many weights. Beyond, BLAS is faster.
MAX_DENSE_WEIGHTS = 2**16
#: The most multiplications in one call of the kernel, since Ctrl-C must wait for it.
CALL_WORK = 2**32
#: A run gets one thread per this many multiplications.
THREAD_WORK = 2**24
#: Layers of bits gain only by its threads, and so wait for the compiler only for a run
#: of this many multiplications.
MIN_BIT_WORK = 2**33

_LAYOUTS: WeakKeyDictionary[Layer, Any] = WeakKeyDictionary()
_FORMULAS = "sample", "log_normalizer", "energy"


def gibbs_steps(
    v: np.ndarray, model: RBM, n_steps: int, stream: Stream, free: Any
) -> np.ndarray:
    if not (_pays(model, len(v) * n_steps) and _suits(model, v, model.visible)):
        return unwrap(restricted.gibbs_steps)(v, model, n_steps, stream, free)
    job = _Job(model, np.array(v, order="C"), np.ones(n_steps + 1))
    if free is not None:
        job.free = np.broadcast_to(free, v.shape).copy()
    return job.run(stream)


def chain_steps(h: np.ndarray, model: RBM, n_steps: int, stream: Stream) -> np.ndarray:
    if not (_pays(model, len(h) * n_steps) and _suits(model, h, model.hidden)):
        return unwrap(restricted.chain_steps)(h, model, n_steps, stream)
    return _Job.from_hidden(model, h, n_steps).run(stream)


def anneal_from_anchors(
    v: np.ndarray, anchors: np.ndarray, path: Any, betas: np.ndarray, stream: Stream
) -> tuple[Any, ...]:
    if (model := path.model).visible.is_binary() or not _suits(model, v, model.visible):
        return unwrap(paths.anneal_from_anchors)(v, anchors, path, betas, stream)
    job, above = _Job(model, np.array(v, order="C"), betas.copy()), path.hidden_fields
    squares = job.machine.precision[:, None] * (1 - path.scales.T) / 2
    tables = [model.hidden.bias - above, above, path.fields, path.scales, path.offsets]
    tables += [path.log_shares, np.stack([path.columns, squares], axis=1)]
    job.anchors = sweeps.Anchors(*map(np.ascontiguousarray, tables))
    job.annealed = anchors.copy(), np.empty(len(v), v.dtype)
    return job.run(stream), *job.annealed


def _kind(block: Units) -> int | None:
    if block._is_bit or block._is_real:
        return sweeps.BITS if block._is_bit else sweeps.REALS
    is_plain = all(getattr(type(block), x) is getattr(Softmax, x) for x in _FORMULAS)
    return sweeps.GROUPS if is_plain else None


def _layout(layer: Layer) -> tuple[np.ndarray, np.ndarray, float] | None:
    """The kernel's blocks and bounds, and a row's usual number of entries."""
    blocks, bounds, n_entries = [], [np.empty(0, int)], 0.0
    for block, own in zip(layer.blocks, layer.columns, strict=True):
        if (kind := _kind(block)) is None:
            return None
        first, widths = sum(map(len, bounds)), block._widths()
        if kind == sweeps.GROUPS:
            bounds.append(np.cumsum([own.start, *widths]))
        blocks.append([kind, own.start, own.stop, first, sum(map(len, bounds))])
        n_entries += layer.means[own].sum() if kind == sweeps.BITS else len(widths)
    return np.array(blocks, np.intp), np.concat(bounds).astype(np.uint64), n_entries


def _pays(model: RBM, n_sweeps: int) -> bool:
    """Whether plain steps gain enough by the kernel, which is slow to compile."""
    n_weights = math.prod(model.shape)
    least = MIN_BIT_WORK if model.visible.is_binary() else 1
    return n_weights > products.MIN_WEIGHTS and n_weights * n_sweeps >= least


def _suits(model: RBM, x: np.ndarray, layer: Layer) -> bool:
    """Whether the kernel is for this model, and `x` is states of its `layer`."""
    if type(model) is not RBM:
        return False
    (visible, hidden), weights = model.layers, model.coupling.weights
    if not (
        type(x) is np.ndarray
        and x.dtype == weights.dtype == np.float32
        and x.shape[1:] == (layer.size,)
        and weights.flags.c_contiguous
        and len(hidden.blocks) == 1
        and hidden.is_binary()
    ):
        return False
    if visible not in _LAYOUTS:
        _LAYOUTS[visible] = _layout(visible)
    if (layout := _LAYOUTS[visible]) is None:
        return False
    return (
        layout[2] <= MAX_DENSITY / 2 * visible.size or weights.size <= MAX_DENSE_WEIGHTS
    )


class _Job:
    """Steps on the rows `v`, in place. An attribute that is set asks for more."""

    free = np.empty((0, 0), bool)
    #: The bits to start from.
    h: np.ndarray | None = None
    #: Each row's anchor, which changes in place, and where its gain goes.
    annealed: tuple[np.ndarray, ...] = ()

    def __init__(self, model: RBM, v: np.ndarray, betas: np.ndarray) -> None:
        (blocks, bounds, n_entries), layer = _LAYOUTS[model.visible], model.visible
        precision = np.zeros(layer.size, np.float32)
        for block, columns in zip(layer.blocks, layer.columns, strict=True):
            if block._is_real:
                precision[columns] = block._precision()
        # A read-only array would compile the kernel once more.
        weights, b, c = (
            x if x.flags.carray else x.copy()
            for x in (model.coupling.weights, layer.bias, model.hidden.bias)
        )
        rows = products.aligned(weights, len(v) * (len(betas) - 1) * n_entries)
        layout = blocks, bounds, bool(n_entries > MAX_DENSITY * layer.size)
        self.machine = sweeps.Machine(weights, rows, b, precision, *layout)
        row, none = precision[None], precision[:0]
        self.anchors = sweeps.Anchors(c[None], row, row, row, none, none, row[None])
        # A batch is cut in two, for two threads, if each half can use the look-up.
        self.n_blocks = max(-(-len(v) // HEIGHT), min(2 * len(v) // HEIGHT, 2))
        self.v, self.betas = v, betas

    @classmethod
    def from_hidden(cls, model: RBM, h: np.ndarray, n_steps: int) -> "_Job":
        v = np.empty((len(h), model.visible.size), h.dtype)
        job = cls(model, v, np.ones(n_steps + 1))
        job.h = h
        return job

    def run(self, stream: Stream) -> np.ndarray:
        work = len(self.v) * (len(self.betas) - 1) * self.machine.weights.size
        n = min(work // THREAD_WORK, self.n_blocks)
        n = min(n, thread_limit()) if n > 1 else 1
        tasks = [partial(self._blocks, stream, k, n) for k in range(n)]
        stream.counter = together(tasks) if n > 1 else tasks[0]()
        return self.v

    def _blocks(self, stream: Stream, first: int, stride: int) -> int:
        machine, n_rows, counter = self.machine, len(self.v), stream.counter
        most = max(CALL_WORK // (HEIGHT * machine.weights.size), 2)
        sizes = *machine.weights.shape, len(self.anchors.offsets)
        for k in range(first, self.n_blocks, stride):
            own = slice(k * n_rows // self.n_blocks, (k + 1) * n_rows // self.n_blocks)
            buffers = sweeps.Buffers.of(own.stop - own.start, *sizes)
            buffers.anchors[:] = self.annealed[0][own] if self.annealed else 0
            buffers.gains[:], counter = 0, stream.counter
            if self.h is not None:
                buffers.h[...] = self.h[own]
            arrays = machine, self.anchors, buffers, self.v[own], self.free[own]
            for done in range(0, len(self.betas) - 1, most):
                betas, seed = self.betas[done : done + most + 1], np.uint64(stream.seed)
                steps = self.h is not None and not done, betas, own.start, seed
                counter = sweeps.run(*arrays, *steps, counter)
            if self.annealed:
                anchors, gains = self.annealed
                anchors[own], gains[own] = buffers.anchors, buffers.gains
        return counter
