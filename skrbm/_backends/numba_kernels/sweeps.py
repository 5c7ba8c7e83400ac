"""Gibbs steps of a table's RBM in one call: plain, clamped, or of annealing.

The hidden units are bits, and the visible ones bits, real units or softmax groups. The
steps are made of the other kernels, and draw the numbers that those would.
"""

from typing import NamedTuple

import numpy as np

from skrbm._arrays import aligned_arrays
from skrbm._backends.numba_kernels import bernoulli, gaussian, lookup, softmax
from skrbm._backends.numba_kernels._compile import (
    cast,
    lean_jit,
    prefer_wide_vectors,
    subroutine,
)
from skrbm._backends.numba_kernels._lanes import HAS_AVX_512, add_scaled, load, store
from skrbm._backends.numba_kernels._math import is_on
from skrbm._backends.numba_kernels._random import key_at, skipped, uniform
from skrbm._backends.numba_kernels.products import add_rows, list_entries

#: The kinds of block.
BITS, REALS, GROUPS = range(3)
# The bytes of four rows of a product that the registers hold.
_STRIP = 256 if HAS_AVX_512 else 64


class Machine(NamedTuple):
    """An RBM in float32."""

    weights: np.ndarray
    aligned: np.ndarray  # the same, perhaps with padded rows
    visible_bias: np.ndarray
    precision: np.ndarray  # 0 for a discrete unit
    blocks: np.ndarray  # each one's kind, its columns' ends, and those of its `bounds`
    bounds: np.ndarray  # of the softmax groups
    is_dense: bool  # whether a row has too many entries to list them


class Anchors(NamedTuple):
    """One row for each anchor of a path. Plain steps have one, which has no say."""

    slopes: np.ndarray  # the hidden biases less
    above: np.ndarray  # the anchor's hidden field
    below: np.ndarray
    scales: np.ndarray
    offsets: np.ndarray
    log_shares: np.ndarray
    #: (n_visible, 2, n_anchors): what each fit gains by a unit's state, and its square.
    columns: np.ndarray


class Buffers(NamedTuple):
    """What a call on some rows writes to."""

    h: np.ndarray
    other_h: np.ndarray
    field: np.ndarray  # its rows are padded to a multiple of 16
    fits: np.ndarray  # and so are these, which have a column an anchor
    drawn: np.ndarray
    anchors: np.ndarray  # each row's
    gains: np.ndarray
    tile: np.ndarray
    # The rows' entries.
    starts: np.ndarray
    columns: np.ndarray
    values: np.ndarray
    lookup: lookup.Buffers

    @classmethod
    def of(
        cls, n_rows: int, n_visible: int, n_hidden: int, n_anchors: int
    ) -> "Buffers":
        n_cells, single = n_rows * n_visible + 1, np.float32
        arrays = aligned_arrays(
            *[((n_rows, n_hidden), single)] * 2,
            ((n_rows + -n_rows % 16, n_visible), single),
            ((n_rows + -n_rows % 16, n_anchors), single),
            ((n_rows, n_visible), single),
            ((n_rows,), np.uintp),
            ((n_rows,), single),
            (softmax.tile_shape(n_rows, n_visible), single),
            ((n_rows + 1,), np.intp),
            ((n_cells,), np.int32),
            ((n_cells,), single),
            *lookup.Buffers.kinds(n_rows, n_hidden),
        )
        return cls._make([*arrays[:-4], lookup.Buffers(*arrays[-4:])])


@lean_jit
def run(
    machine: Machine,
    anchors: Anchors,
    buffers: Buffers,
    v: np.ndarray,
    free: np.ndarray,
    from_hidden: bool,
    betas: np.ndarray,
    first: int,
    seed: np.uint64,
    counter: int,
) -> int:
    """Take `v` on in place, from itself or from ``buffers.h``; return the new counter.

    The rows are a draw's from the number `first` on. If `free` has rows, only those
    cells change. There is a step at each of the `betas` but the first, and annealing's
    gains are added up.
    """
    h, anneals = buffers.h, len(anchors.offsets) > 0
    for step in range(len(betas) - 1):
        old, new = betas[step], betas[step + 1]
        if step or not from_hidden:
            counter += 1
            key = skipped(key_at(seed, counter), first * h.shape[1])
            _up(machine, anchors, buffers, v, buffers.other_h if anneals else h)
            if anneals:
                above, gains = (anchors.above, buffers.anchors), buffers.gains
                bernoulli.fill_annealed(
                    buffers.other_h, *above, old, new, gains, h, key
                )
                _add_visible_gains(machine, anchors, buffers, v, new - old)
            else:
                _draw_hidden(h, key)
        weights, bias, out = machine.weights, machine.visible_bias, buffers.field
        for _ in range(1 + anneals):
            if 2 * len(h) >= lookup.MIN_ROWS and min(weights.shape) >= lookup.DEPTH:
                lookup.multiply_down(h, weights, bias, out, buffers.lookup)
            else:
                _dots(h, weights, bias, out)
            weights, bias, out = anchors.above, anchors.offsets, buffers.fits
        if anneals:
            counter += 1
            _choose(anchors, buffers, v, new, skipped(key_at(seed, counter), first))
        out = buffers.drawn if len(free) else v
        counter = _draw(machine, anchors, buffers, out, new, first, seed, counter)
        _merge(v, buffers.drawn, free)
    return counter


@subroutine
def _up(
    machine: Machine, anchors: Anchors, buffers: Buffers, v: np.ndarray, out: np.ndarray
) -> None:
    prefer_wide_vectors()
    (n_rows, width), step = out.shape, _STRIP // 4
    if machine.is_dense and n_rows >= 4 and width >= step:
        for tile in range(-(-width // step) * -(-n_rows // 4)):
            # The last tiles step back to fit.
            i = min(tile // -(-n_rows // 4) * step, width - step)
            r = np.uintp(min(tile % -(-n_rows // 4) * 4, n_rows - 4))
            r1, r2, r3 = r + np.uintp(1), r + np.uintp(2), r + np.uintp(3)
            a = load(anchors.slopes, (buffers.anchors[r], i), _STRIP)
            b = load(anchors.slopes, (buffers.anchors[r1], i), _STRIP)
            c = load(anchors.slopes, (buffers.anchors[r2], i), _STRIP)
            d = load(anchors.slopes, (buffers.anchors[r3], i), _STRIP)
            for j in range(v.shape[1]):
                row = load(machine.aligned, (j, i), _STRIP)
                a, b = add_scaled(a, v[r, j], row), add_scaled(b, v[r1, j], row)
                c, d = add_scaled(c, v[r2, j], row), add_scaled(d, v[r3, j], row)
            store(out, (r, i), a)
            store(out, (r1, i), b)
            store(out, (r2, i), c)
            store(out, (r3, i), d)
        return
    for chain in range(n_rows):
        k = buffers.anchors[chain]
        for i in range(width):
            out[chain, i] = anchors.slopes[k, i]
    buffers.starts[0] = 0
    list_entries(v, buffers.starts, buffers.columns, buffers.values)
    add_rows(
        buffers.starts,
        buffers.columns,
        buffers.values,
        machine.aligned,
        out,
        out.shape[1],
    )


@subroutine
def _add_visible_gains(
    machine: Machine, anchors: Anchors, buffers: Buffers, v: np.ndarray, step: float
) -> None:
    prefer_wide_vectors()
    for r in range(len(v)):
        k = buffers.anchors[r]
        total = -anchors.offsets[k]
        for j in range(v.shape[1]):
            half = cast(0.5, v) * machine.precision[j] * v[r, j]
            pull = machine.visible_bias[j] - anchors.below[k, j]
            total += v[r, j] * (pull + half * (anchors.scales[k, j] - cast(1, v)))
        buffers.gains[r] += step * total


@subroutine
def _choose(
    anchors: Anchors, buffers: Buffers, v: np.ndarray, beta: float, key: np.uint64
) -> None:
    """Draw the anchors, whose fits have the hidden states' term already."""
    prefer_wide_vectors()
    fits, columns, n_anchors = buffers.fits, anchors.columns, buffers.fits.shape[1]
    for r in range(len(v)):
        for j in range(v.shape[1]):
            x = v[r, j]
            for k in range(n_anchors if x else 0):
                fits[r, k] += x * (columns[j, 0, k] + x * columns[j, 1, k])
        for k in range(n_anchors):
            fits[r, k] = cast(1 - beta, v) * fits[r, k] + anchors.log_shares[k]
    softmax.fill_indices(fits, buffers.anchors, key)


@subroutine
def _draw_hidden(h: np.ndarray, key: np.uint64) -> None:
    prefer_wide_vectors()
    for r in range(len(h)):
        for i in range(h.shape[1]):
            h[r, i] = is_on(h[r, i], uniform(key, r * h.shape[1] + i))


@subroutine
def _dots(
    h: np.ndarray, weights: np.ndarray, bias: np.ndarray, out: np.ndarray
) -> None:
    prefer_wide_vectors()
    for j in range(len(weights)):
        for r in range(len(h)):
            total = bias[j]
            for i in range(h.shape[1]):
                total += h[r, i] * weights[j, i]
            out[r, j] = total


@subroutine
def _draw(
    machine: Machine,
    anchors: Anchors,
    buffers: Buffers,
    out: np.ndarray,
    beta: float,
    first: int,
    seed: np.uint64,
    counter: int,
) -> int:
    """Visible states at `beta`, where the model's field is ``buffers.field``."""
    prefer_wide_vectors()
    field, blocks, noise = buffers.field[: len(out)], machine.blocks, buffers.values
    share, rest = cast(beta, out), cast(1 - beta, out)
    for r in range(len(out)):
        k = buffers.anchors[r]
        for i in range(out.shape[1]):
            out[r, i] = 0
        for i in range(out.shape[1] if beta < 1 else 0):
            field[r, i] = share * field[r, i] + rest * anchors.below[k, i]
    for b in range(len(blocks)):
        kind, left, width = blocks[b, 0], blocks[b, 1], blocks[b, 2] - blocks[b, 1]
        counter += 1
        key = key_at(seed, counter)
        if kind == GROUPS:
            bounds = machine.bounds[blocks[b, 3] : blocks[b, 4]]
            key, wanted = (
                skipped(key, first * (len(bounds) - 1)),
                np.intp(softmax.DRAWS),
            )
            softmax.fill(field, bounds, out, wanted, key, buffers.tile)
            continue
        key = skipped(key, first * width)
        if kind == REALS:
            counter += 1
            other = skipped(key_at(seed, counter), first * width)
            gaussian.fill_noise(noise[: len(out) * width], key, other)
        for r in range(len(out)):
            k = buffers.anchors[r]
            for i in range(width if kind == REALS else 0):
                j = np.uintp(left + i)
                gamma = machine.precision[j] * (share + rest * anchors.scales[k, j])
                spread = noise[np.uintp(r * width + i)] * np.sqrt(gamma)
                out[r, j] = (field[r, j] + spread) / gamma
            for i in range(width if kind == BITS else 0):
                j = np.uintp(left + i)
                out[r, j] = is_on(field[r, j], uniform(key, r * width + i))
    return counter


@subroutine
def _merge(v: np.ndarray, drawn: np.ndarray, free: np.ndarray) -> None:
    for r in range(len(free)):
        for j in range(v.shape[1]):
            v[r, j] = drawn[r, j] if free[r, j] else v[r, j]
