"""However data is held, the result is that of the clean data, or a clear error."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse

from tests.small_models import (
    CLASSIFIERS,
    FOR_BITS,
    FOR_TABLES,
    NAMES,
    answers,
    assert_same,
    first_answer,
    fitted,
    rows_for,
    small,
)

pytestmark = pytest.mark.filterwarnings("ignore:.*clipped to")

every_estimator = pytest.mark.parametrize("name", NAMES)
taking_gaps = pytest.mark.parametrize("name", sorted({*NAMES} - {"MultinomialRBM"}))
TAKING_CATEGORIES = ["CategoricalRBM", *FOR_TABLES]
#: Sizes on both sides of the kernels' vector widths.
SIZES = st.sampled_from([1, 2, 3, 7, 9, 15, 17])


def examples(count):
    # The tables are tiny already, and shrinking one would take hundreds of fits.
    return settings(
        max_examples=count, derandomize=True, deadline=None, phases=[Phase.generate]
    )


def labels(X):
    return np.arange(X.shape[0]) % 2


def suited(name, X):
    """With counts that are possible, and with at least one rating."""
    if name == "MultinomialRBM":
        return np.abs(np.nan_to_num(X)).clip(max=1e9)
    if name == "RBMRecommender" and not np.nan_to_num(X).any():
        return np.ones_like(X)
    return X


def outcome(name, X, sample_weight=None, size=3, draws=False):
    model = small(name, size).fit(X, labels(X), sample_weight=sample_weight)
    return answers(model, X, draws)


def assert_finite(results):
    for method, x in results.items():
        assert np.isfinite(x.astype(float)).all(), method


@st.composite
def whole_numbers(draw, name, missing=False):
    """A float64 matrix that every dtype can hold, in which each column varies."""
    rng = np.random.default_rng(draw(st.integers(0, 99)))
    top = 1 if name in FOR_BITS else draw(st.sampled_from([1, 3]))
    X = rng.integers(top + 1, size=(draw(SIZES) + 2, draw(SIZES))).astype(float)
    if missing and name != "MultinomialRBM":
        X[rng.random(X.shape) < 0.1] = np.nan
    X[0], X[1] = 0, top
    return X


def read_only(X):
    X = X.copy()
    X.flags.writeable = False
    return X


def unaligned(X):
    memory = np.zeros(X.nbytes + 1, dtype=np.uint8)[1:]
    moved = memory.view(X.dtype).reshape(X.shape)
    moved[...] = X
    return moved


LAYOUTS = [
    np.ascontiguousarray,
    np.asfortranarray,
    read_only,
    unaligned,
    lambda X: read_only(X.T).T,
    lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    lambda X: X[::-1, ::-1].copy()[::-1, ::-1],
]
DTYPES = ["?", "u1", "i1", ">i2", "u8", "i8", "f2", "f4", ">f4", "f8", ">f8", "g"]


@every_estimator
@pytest.mark.parametrize("dtype", DTYPES)
@examples(2)
@given(data=st.data())
def test_dtype_does_not_matter(name, dtype, data):
    # One layout each, since every pair of the two is another kernel to compile.
    layout = LAYOUTS[DTYPES.index(dtype) % len(LAYOUTS)]
    held = layout(data.draw(whole_numbers(name)).astype(dtype))
    clean = np.array(held, dtype=float, order="C")
    assert_same(outcome(name, held), outcome(name, clean), 1e-4)
    assert np.array_equal(held, clean)


@every_estimator
@pytest.mark.parametrize("layout", LAYOUTS, ids=range(len(LAYOUTS)))
def test_layout_changes_no_draw(name, layout):
    X = rows_for("BernoulliRBM", 9)[0]
    assert_same(
        outcome(name, layout(X), draws=True), outcome(name, X, draws=True), 1e-9
    )


@every_estimator
@examples(10)
@given(
    data=st.data(),
    kind=st.sampled_from([sparse.coo_array, sparse.coo_matrix]),
    layout=st.sampled_from(["csr", "csc", "coo", "lil", "dok", "dia", "bsr"]),
    dtype=st.sampled_from(["?", "u1", "f4", "f8", "g"]),
)
@pytest.mark.filterwarnings("ignore:Can't check dok")
def test_a_sparse_matrix_is_the_dense_one(name, data, kind, layout, dtype):
    X = data.draw(whole_numbers(name, missing=np.dtype(dtype).kind == "f")).astype(
        dtype
    )
    held = kind(X).asformat(layout)
    if layout in ("csr", "csc") and dtype == "f8":
        held.data = read_only(held.data)
        held.indices = read_only(held.indices.astype(np.int64))
        held.indptr = read_only(held.indptr.astype(np.int64))
    assert_same(outcome(name, held), outcome(name, X.astype(float)), 1e-4)


def objects(X, missing):
    return np.where(np.isnan(X), missing, X.astype(object))


MISSING_SPELLINGS = {
    "None": lambda X: objects(X, None),
    "pd.NA": lambda X: objects(X, pd.NA),
    "lists": lambda X: objects(X, None).tolist(),
    "masked": lambda X: np.ma.array(np.nan_to_num(X, nan=1), mask=np.isnan(X)),
    "object frame": lambda X: pd.DataFrame(objects(X, pd.NA)),
    "Int8": lambda X: pd.DataFrame(X).astype("Int8"),
    "Float64": lambda X: pd.DataFrame(X).astype("Float64"),
    "arrow": lambda X: pd.DataFrame(X).astype("float64[pyarrow]"),
    "sparse frame": lambda X: pd.DataFrame(X).astype(pd.SparseDtype(float, 0.0)),
    "boolean": lambda X: pd.DataFrame(X).astype("boolean"),
}


@taking_gaps
@pytest.mark.parametrize("spelling", MISSING_SPELLINGS)
def test_every_spelling_of_a_missing_value_is_nan(name, spelling):
    X, y = rows_for("BernoulliRBM", 12)
    X[[1, 4, 4], [0, 2, 3]] = np.nan
    held = MISSING_SPELLINGS[spelling](X)
    expected = answers(small(name).fit(X, y), X, draws=False)
    actual = answers(small(name).fit(held, y), held, draws=False)
    if spelling in ("boolean", "Int8"):  # Such a column may be filled in its own dtype.
        filling = "transform" if name == "RBMImputer" else "impute"
        if filling in expected:
            assert np.abs(actual.pop(filling) - expected.pop(filling)).max() <= 0.5
    assert_same(actual, expected, 1e-6)


@pytest.mark.parametrize("name", TAKING_CATEGORIES)
@pytest.mark.parametrize(
    "dtype",
    [
        "category",
        "string[python]",
        "string[pyarrow]",
        pd.CategoricalDtype(["yew", "unused", "oak", "elm", "ash"], ordered=True),
    ],
    ids=str,
)
def test_a_column_of_text_is_the_same_in_any_dtype(name, dtype):
    X, y = rows_for(name, 12)
    X[2, 0] = None
    frame = pd.DataFrame(X).infer_objects().astype({0: dtype})
    expected = answers(small(name).fit(X, y), X)
    assert_same(answers(small(name).fit(frame, y), frame), expected, 1e-6)


@every_estimator
@examples(15)
@given(
    X=arrays(
        float,
        st.tuples(st.integers(2, 5), st.integers(1, 3)),
        elements=st.sampled_from([0, 1, 0.5, np.nan]),
    ),
    size=SIZES,
)
def test_degenerate_tables_give_finite_answers(name, X, size):
    assert_finite(outcome(name, suited(name, X), size=min(size, 9), draws=True))


@every_estimator
@examples(15)
@given(
    scales=st.lists(
        st.sampled_from([5e-324, 1e-300, 1e-40, 1e-6, 1, 1e20, 1e39, 1e160, 1e300]),
        min_size=2,
        max_size=2,
    ),
    offset=st.sampled_from([0, 1e9, -1e300]),
    dtype=st.sampled_from(["f4", "f8"]),
)
@example(scales=[1e-6, 5e-324], offset=0, dtype="f8")
def test_extreme_scales_give_finite_answers(name, scales, offset, dtype):
    X = np.random.default_rng(0).normal(size=(8, 2)) * scales + offset
    limit = np.finfo(dtype).max / 1e5
    X = suited(name, X.clip(-limit, limit).astype(dtype))
    assert_finite(outcome(name, X, draws=True))


@every_estimator
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_rows_far_from_the_training_rows_give_no_nan(name, dtype):
    X = np.random.default_rng(0).normal(size=(8, 3)).astype(dtype)
    far = np.finfo(dtype).max * np.array([[1, -1, np.nan], [1, 1, 1]], dtype=dtype)
    model = small(name).fit(suited(name, X), labels(X))
    assert_finite(answers(model, suited(name, far)))


@pytest.mark.parametrize("name", ["GaussianRBM", *FOR_TABLES])
def test_a_real_column_at_the_end_of_the_floats_is_refused(name):
    X = np.nan_to_num([[2, np.inf], [3, -np.inf], [4, 0]])
    with pytest.raises(ValueError, match=r"Column 1 .* Scale it down"):
        outcome(name, X)


@pytest.mark.parametrize(
    "name", ["BernoulliRBM", "DeepBoltzmannMachine", "GaussianRBM"]
)
@pytest.mark.parametrize("hold", [list, np.array, pd.DataFrame])
def test_text_is_named_where_numbers_are_needed(name, hold):
    with pytest.raises(ValueError, match=r"Column 0 .*holds text such as .*'ash'"):
        small(name).fit(hold([["ash", 1], ["elm", 0]]))


@every_estimator
@examples(10)
@given(
    weights=arrays(
        float, 6, elements=st.sampled_from([0, 5e-324, 1e-300, 1e-9, 1, 3, 1e18, 1e100])
    ).filter(lambda weights: weights[:2].all() and weights.max() > 1e-100),
    missing=st.booleans(),
)
def test_extreme_weights_give_finite_answers(name, weights, missing):
    X = np.random.default_rng(0).normal(size=(6, 3)).round(1)
    X[0, 0] = np.nan if missing else 1
    assert_finite(outcome(name, suited(name, X), weights))


@every_estimator
@pytest.mark.parametrize("scale", [2.0**-300, 2.0**-30, 2.0**40, 2.0**300])
def test_the_scale_of_the_weights_does_not_matter(name, scale):
    X, y = rows_for(name)
    weights = 0.5 + y
    expected = answers(small(name).fit(X, y, sample_weight=weights), X, draws=False)
    model = small(name).fit(X, y, sample_weight=scale * weights)
    assert_same(answers(model, X, draws=False), expected, 1e-6)


ONES = np.ones((4, 5))
BAD_ROWS = {
    "no rows": (ONES[:0], "0 sample"),
    "no columns": (ONES[:, :0], "0 feature"),
    "one dimension": (ONES[0], "Expected 2D array"),
    "three dimensions": (ONES[None], "dim 3"),
    "ragged": ([[1] * 5, [1]], "inhomogeneous"),
    "infinite": (ONES * np.inf, "infinity"),
    "infinite object": ((ONES * np.inf).astype(object), "infinity"),
    "infinite sparse": (sparse.lil_array(ONES * -np.inf), "infinity"),
    "infinite in a dok": (sparse.dok_array(ONES * np.inf), "infinity"),
    "beyond float64": (
        ONES.astype(object).astype(int).astype(object) * 10**400,
        "large",
    ),
    "complex": (ONES * 1j, "Complex"),
    "dates": (ONES.astype(int).astype("datetime64[D]"), "date"),
    "durations": (ONES.astype(int).astype("timedelta64[s]"), "timedelta"),
}


@every_estimator
@pytest.mark.parametrize("case", BAD_ROWS)
@pytest.mark.filterwarnings("ignore:Can't check dok")
def test_unusable_rows_are_named(name, case):
    X, message = BAD_ROWS[case]
    model = small(name).fit(*rows_for("BernoulliRBM", 6))
    with pytest.raises((ValueError, TypeError, OverflowError), match=message):
        first_answer(model, X)
    with pytest.raises((ValueError, TypeError, OverflowError), match=message):
        model.fit(X, [0, 1, 0, 1])


@every_estimator
@pytest.mark.parametrize(
    ("weights", "message"),
    [
        (np.full(40, -1), "Negative"),
        (np.full(40, np.nan), "NaN"),
        (np.full(40, np.inf), "infinity"),
        (np.zeros(40), "zero"),
        (np.full(40, 1e308), "largest sample weight"),
        (np.full(40, 5e-324), "largest sample weight"),
        (np.ones(39), "shape"),
    ],
)
def test_unusable_weights_are_named(name, weights, message):
    with pytest.raises(ValueError, match=message):
        small(name).fit(*rows_for(name), sample_weight=weights)


@pytest.mark.parametrize("name", sorted(set(NAMES) - {*CLASSIFIERS, "RBMSynthesizer"}))
@pytest.mark.parametrize("cell", [0, 1, np.nan])
def test_one_cell_is_a_table(name, cell):
    X = suited(name, np.array([[cell]]))
    assert_finite(outcome(name, X, size=1, draws=True))


@pytest.mark.parametrize("hold", [np.array, sparse.csr_array])
def test_weights_set_to_the_wrong_shape_are_an_error(hold):
    model, X, _ = fitted("BernoulliRBM")
    model.components_ = model.components_[:, :2]
    with pytest.raises(ValueError, match="mismatch"):
        model.transform(hold(X))


@taking_gaps
def test_rows_of_nothing_but_missing_values_get_an_answer(name):
    model, X, _ = fitted(name)
    for x in answers(model, np.full_like(X[:2], np.nan)).values():
        assert not pd.isna(x).any()
