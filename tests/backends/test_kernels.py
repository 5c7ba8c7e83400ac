"""Each kernel against the array code that it stands in for."""

import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special

from skrbm._arrays import affine, gather_rows, outer_sum
from skrbm._backends.numba_kernels import products
from skrbm._backends.numba_kernels._compile import jit
from skrbm._models.centering import center_gradient
from skrbm._random import Stream, uniform
from skrbm._rows import hash_rows
from skrbm.optimizers._adam import adam_step
from skrbm.units._bernoulli import (
    anneal_bits,
    sample_bits,
    sigmoid,
    softplus,
)
from skrbm.units._gaussian import sample_normal
from skrbm.units._softmax import draw_indices

precisions = pytest.mark.parametrize("dtype", [np.float32, np.float64])


@pytest.fixture(autouse=True)
def kernels_for_small_arrays(monkeypatch):
    monkeypatch.setattr(products, "MIN_DOUBLE_WORK", products.MIN_WORK)
    monkeypatch.setattr(products, "MIN_WEIGHTS", 0)


def read_only(x):
    x = x.view()
    x.flags.writeable = False
    return x


LAYOUTS = {
    "plain": lambda x: x,
    "fortran": np.asfortranarray,
    "columns": lambda x: x[:, 2:-1],
    "reversed": lambda x: x[::-1, ::-1],
    "read-only": read_only,
    "no rows": lambda x: x[:0],
}
layouts = pytest.mark.parametrize("layout", LAYOUTS.values(), ids=list(LAYOUTS))


def normal(shape, dtype=np.float64, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(dtype)


def assert_close(result, expected, ulps=8):
    assert (result.shape, result.dtype) == (expected.shape, expected.dtype)
    tolerance = ulps * np.finfo(expected.dtype).eps
    assert_allclose(result, expected, rtol=tolerance, atol=tolerance)


@precisions
@pytest.mark.parametrize(
    ("function", "exact"),
    [(sigmoid, special.expit), (softplus, lambda x: np.logaddexp(x, 0))],
)
def test_activations_are_good_to_a_few_ulp(function, exact, dtype):
    x = np.linspace(-79, 120, 40_001, dtype=dtype)
    expected = exact(x.astype(np.longdouble))
    assert_allclose(function(x), expected, rtol=4 * np.finfo(dtype).eps)


@precisions
@layouts
@pytest.mark.parametrize("function", [sigmoid, softplus])
def test_activations_match_the_reference_on_extremes(function, layout, dtype):
    x = 10 * normal((7, 45), dtype)
    x[1, 3:10] = [np.nan, np.inf, -np.inf, 1e30, -1e30, 0, -800]
    with np.errstate(invalid="ignore"):
        assert_close(function(layout(x)), function.__wrapped__(layout(x)))


@precisions
@layouts
@pytest.mark.parametrize("function", [uniform, sample_bits])
def test_draws_are_the_references(function, layout, dtype):
    x, streams = normal((7, 45), dtype), (Stream(5), Stream(5))
    x[2, 5] = np.nan
    for _ in range(3):
        result = function(layout(x), streams[0])
        assert_array_equal(
            result, function.__wrapped__(layout(x), streams[1]), strict=True
        )


@precisions
@pytest.mark.parametrize("shape", [(45,), (70, 1), (70, 45)])
def test_normal_draws_are_the_references(shape, dtype):
    field, precision = normal((70, 45), dtype), np.exp(normal(shape, dtype, 1) / 4)
    streams = Stream(5), Stream(5)
    result = sample_normal(field, precision, streams[0])
    assert_close(result, sample_normal.__wrapped__(field, precision, streams[1]), 40)
    assert streams[0].counter == streams[1].counter


@precisions
@layouts
@pytest.mark.parametrize("betas", [(0.0, 0.001), (0.3, 1.0), (0.7, 0.2)])
def test_annealing_steps_are_the_references(betas, layout, dtype):
    slope = layout(10 * normal((7, 45), dtype))
    base = normal(slope.shape[1], dtype, 1)
    base = base * np.linspace(1, 2, len(slope), dtype=dtype)[:, None]
    gains, bits = anneal_bits(slope, base, *betas, Stream(5))
    expected = anneal_bits.__wrapped__(slope, base, *betas, Stream(5))
    assert_close(gains, expected[0], 100)
    assert_array_equal(bits, expected[1], strict=True)


def mostly_zeros(dtype, density=0.025):
    x = normal((150, 203), dtype)
    return x * (np.random.default_rng(1).random(x.shape) < density)


@precisions
@pytest.mark.parametrize("width", [1, 21, 128, 147])
@pytest.mark.parametrize(
    "form", [*LAYOUTS.values(), sparse.csr_array, sparse.csc_matrix]
)
def test_products_match_the_reference(form, width, dtype):
    x = mostly_zeros(dtype)
    x[3], x[5, 7], x[6, -2] = 0, np.nan, np.nan
    x = form(x)
    weights, y = normal((x.shape[1], width), dtype), normal((x.shape[0], width), dtype)
    bias = normal(width, dtype)
    for w in (weights, np.asfortranarray(weights)):
        assert_close(affine(x, w, bias), affine.__wrapped__(x, w, bias), 100)
    assert_close(outer_sum(x, y), outer_sum.__wrapped__(x, y), 100)


@precisions
@pytest.mark.parametrize(
    "reals", [slice(0), slice(0, 6), slice(50, 51), slice(90, 110)]
)
@pytest.mark.parametrize("density", [0.02, 0.13, 0.5])
def test_products_of_bits_beside_real_columns(density, reals, dtype):
    x = (np.random.default_rng(0).random((150, 110)) < density).astype(dtype)
    x[:, reals] = normal(x.shape, dtype)[:, reals]
    weights, y, bias = (normal(shape, dtype) for shape in [(110, 130), (150, 130), 130])
    assert_close(affine(x, weights, bias), x @ weights + bias, 200)
    assert_close(outer_sum(x, y), x.T @ y, 200)


@pytest.mark.parametrize("dtype", ["?", "u1", "i8", "f2", "f4", "f8", ">f8"])
@pytest.mark.parametrize("order", "CF")
def test_rows_are_gathered_from_any_dtype(dtype, order):
    x = np.abs(3 * normal((9, 37))).astype(dtype, order=order)
    if x.dtype.kind == "f":
        x[4, 5:7] = np.nan, -2
    rows, like = np.array([4, 0, 8, 4]), np.empty(0, np.float32)
    expected = gather_rows.__wrapped__(x, rows, like)
    assert_array_equal(gather_rows(x, rows, like), expected, strict=True)


@pytest.mark.parametrize(("dtype", "total"), [("u1", 400), ("?", 1), ("f8", 400)])
def test_repeated_sparse_entries_are_summed_without_overflow(dtype, total):
    data = np.array([200, 1, 200, 1]).astype(dtype)
    x = sparse.csr_array((data, [2, 0, 2, 1], [0, 3, 3, 4]), shape=(3, 3))
    result = gather_rows(x, np.array([2, 1, 0]), np.empty(0, np.float32))
    assert_array_equal(result, [[0, 1, 0], [0, 0, 0], [1, 0, total]])


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("order", "CF")
def test_gathering_does_not_copy_a_memory_map(tmp_path, order, dtype):
    np.save(tmp_path / "x.npy", normal((2000, 100)).astype(dtype, order=order))
    x = np.load(tmp_path / "x.npy", mmap_mode="r")[:, 1:]
    rows, like = np.array([1999, 3]), np.empty(0, np.float32)
    gather_rows(x, rows, like)
    tracemalloc.start()
    result = gather_rows(x, rows, like)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert type(result) is np.ndarray
    assert_array_equal(result, x[rows].astype(np.float32))
    assert peak < x.nbytes / 20


def test_row_hashes_are_the_references():
    block = normal((6, 45))
    block[1, :6] = [np.nan, -np.nan, 0.0, -0.0, 1e300, 1.0]
    multipliers = np.random.default_rng(0).integers(2**64, size=(2, 45), dtype="u8")
    expected = hash_rows.__wrapped__(block, multipliers)
    assert_array_equal(hash_rows(block, multipliers), expected, strict=True)


def assert_same_effect(function, arrays, *settings):
    """Compare what a kernel and its reference do to their arguments."""
    copies = [x if x is None else x.copy() for x in arrays]
    function(*arrays, *settings)
    function.__wrapped__(*copies, *settings)
    for result, expected in zip(arrays, copies, strict=True):
        if expected is not None:
            assert_close(result, expected, 40)


@precisions
@pytest.mark.parametrize("shape", [(45,), (7, 45)])
@pytest.mark.parametrize("decay", [0.0, 0.1])
def test_adams_step_is_the_references(shape, decay, dtype):
    gradient, parameter, mean, square = normal((4, *shape), dtype)
    arrays = [gradient, parameter, mean, square**2]
    assert_same_effect(adam_step, arrays, 0.3, decay, 0.9, 0.99, 1e-3)


def test_running_means_of_zeros_skip_the_denormal_numbers():
    mean, square = np.full((2, 4), 1e-3, np.float32)
    parameter = np.zeros(4, np.float32)
    for _ in range(200):
        adam_step(parameter.copy(), parameter, mean, square, 0.1, 0.0, 0.5, 0.5, 1e-8)
        memory = np.array([mean, square])
        assert np.all((memory == 0) | (memory >= np.finfo(np.float32).tiny))


@precisions
def test_centring_is_the_references(dtype):
    weights, (b, v_offset) = normal((7, 45), dtype), normal((2, 7), dtype)
    c, h_offset = normal((2, 45), dtype, 1)
    assert_same_effect(center_gradient, [weights, b, c, v_offset, h_offset])


def test_a_kernel_runs_with_nowhere_to_cache_it():
    scope = {}
    exec("def double(x): return 2 * x", scope)  # No file, so Numba finds no folder.
    assert jit(scope["double"])(3) == 6


def test_importing_the_package_does_not_import_numba():
    code = "import sys, skrbm; sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@precisions
def test_indices_are_drawn_by_the_softmax_as_the_array_code_draws_them(dtype):
    logs = np.r_[normal(36), -np.inf, 0] + 300
    field = read_only(np.tile(logs.astype(dtype), (20_000, 1)))
    drawn = draw_indices(field, Stream(0))
    assert np.mean(drawn == draw_indices.__wrapped__(field, Stream(0))) > 0.999
    shares, expected = np.bincount(drawn) / len(drawn), special.softmax(logs)
    assert np.all(np.abs(shares - expected) <= 4 * np.sqrt(expected / len(drawn)))
