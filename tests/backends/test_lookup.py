"""Products with bits by table look-up, against plain matrix products."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from threadpoolctl import threadpool_limits

from skrbm._arrays import affine, outer_sum
from skrbm._backends.numba_kernels import lookup


def factors(n_rows, depth, width, dtype=np.float32):
    generator = np.random.default_rng(0)
    bits = generator.random((n_rows, depth)) < 0.5
    matrix, bias = generator.normal(size=(depth, width)), generator.normal(size=width)
    return bits.astype(dtype), matrix.astype(dtype), bias.astype(dtype)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("orders", ["CC", "CF", "FC", "FF"])
@pytest.mark.parametrize(
    "shape",
    [
        (1, 32, 32),
        (5, 33, 95),
        (50, 127, 41),
        (9, 64, 64),
        (129, 150, 33),
        (300, 58, 48),
    ],
)
@pytest.mark.parametrize("in_registers", {False, lookup.HAS_AVX_512})
def test_whole_and_ragged_tiles_give_the_product(
    in_registers, shape, orders, dtype, monkeypatch
):
    monkeypatch.setattr(lookup, "HAS_AVX_512", in_registers)
    bits, matrix, bias = factors(*shape, dtype)
    arranged = map(np.asarray, (bits, matrix), (dtype, dtype), orders)
    result = lookup.product(*arranged, bias)
    assert result.dtype == dtype
    assert_allclose(result, bits @ matrix + bias, atol=200 * np.finfo(dtype).eps)


def test_threads_do_not_change_a_single_bit(monkeypatch):
    arrays = factors(50, 70, 200)
    alone = lookup.product(*arrays)
    monkeypatch.setattr(lookup, "THREAD_WORK", 1)
    monkeypatch.setattr(lookup, "thread_limit", lambda: 3)
    assert_array_equal(lookup.product(*arrays), alone)


def test_the_limit_on_blas_threads_is_obeyed():
    with threadpool_limits(1):
        assert lookup.thread_limit() == 1


@pytest.mark.parametrize("last", [1, 0.5, 2, -1, np.nan])
def test_only_bits_are_looked_up(last):
    x, matrix, bias = factors(200, 150, 160)
    x[-1, -1] = last
    assert_allclose(affine(x, matrix, bias), x @ matrix + bias, atol=1e-4)
    y = factors(1, 200, 160)[1]
    assert_allclose(outer_sum(x, y), x.T @ y, atol=1e-4)
