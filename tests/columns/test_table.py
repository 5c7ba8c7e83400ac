import array_api_strict
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from polars.testing import assert_frame_equal
from scipy import sparse
from sklearn.datasets import load_digits

from skrbm._arrays import HOST, to_numpy
from skrbm._columns.column import UNSEEN_LOG_PROBABILITY
from skrbm._columns.reading import read_table
from skrbm._columns.reals import column_moments, pooled_moments
from skrbm._columns.table import TableCodec
from skrbm._rows import Rows

NAN = np.nan
DIGITS = load_digits().data


def learn(X, visible_types="auto", categories="auto", weights=None):
    table = read_table(X)
    weights = np.ones(table.shape[0]) if weights is None else np.array(weights, float)
    codec = TableCodec.learn(table, visible_types, categories, "gaussian", weights)
    values = codec.values(table)
    return codec.scaled(codec.survey(values, Rows.of(values, weights))[0])


def encode(codec, X):
    values = codec.values(read_table(X))
    return values, codec.states(values, np.arange(values.shape[0]), HOST)


def pandas_frame():
    columns = {
        "text": ["b", "a", "c", "a"],
        "objects": pd.array(["x", 2, "x", "y"], dtype=object),
        "ordered": pd.Categorical([*"lhlh"], [*"lmh"], ordered=True),
        "coded": pd.Categorical([10, 30, 30, 10]),
        "flag": [True, False, False, True],
        "nullable flag": pd.array([True, False, True, True], dtype="boolean"),
        "bit": np.array([0, 1, 1, 0], dtype="uint8"),
        "count": pd.array([1, 5, 5, 1], dtype="Int64"),
        "single": np.array([0.5, 4.5, 0.5, 4.5], dtype="float32"),
        "arrow": pd.array(["p", "q", "p", "p"], dtype="string[pyarrow]"),
        "python": pd.array(["p", "q", "p", "p"], dtype="string[python]"),
    }
    return pd.DataFrame(
        {k: pd.Series(v, dtype=getattr(v, "dtype", None)) for k, v in columns.items()}
    ).astype({"objects": object})


def polars_frame():
    return pl.DataFrame(
        [
            pl.Series("text", ["b", "a", "c", "a"]),
            pl.Series("category", ["u", "v", "u", "u"], pl.Categorical),
            pl.Series("enum", [*"lhlh"], pl.Enum([*"lmh"])),
            pl.Series("flag", [True, False, False, True]),
            pl.Series("count", [1, 5, 5, 1], pl.Int16),
            pl.Series("single", [0.5, 4.5, 0.5, 4.5], pl.Float32),
        ]
    )


def test_a_pandas_frame_comes_back_with_its_dtypes():
    X = pandas_frame()
    codec = learn(X)
    kinds = ["categorical"] * 4 + ["bernoulli"] * 3 + ["gaussian"] * 2
    assert codec.kinds == [*kinds, "categorical", "categorical"]
    pd.testing.assert_frame_equal(codec.output(encode(codec, X)[1], HOST), X)


def test_a_polars_frame_comes_back_with_its_dtypes():
    X = polars_frame()
    codec = learn(X)
    assert_frame_equal(codec.output(encode(codec, X)[1], HOST), X)


def test_filling_a_pandas_frame_restores_it_under_its_own_index():
    X = pandas_frame().drop(columns=["flag", "bit"]).set_axis([7, 7, 3, 1])
    codec, given = learn(X), X.mask(np.eye(4, 9) + np.eye(4, 9, 5) > 0)
    values, states = encode(codec, given)
    assert np.isnan(states).any(axis=1).all()
    filled = codec.fill(given, values, codec.numbers(encode(codec, X)[1]), HOST)
    pd.testing.assert_frame_equal(filled, X)
    assert given.isna().sum().sum() == 8


def test_filling_a_polars_frame_restores_it():
    X = polars_frame()
    given = X.with_columns(pl.when(pl.int_range(4) != 1).then(pl.all()))
    codec = learn(X)
    values, states = encode(codec, given)
    assert np.isnan(states[1]).all()
    numbers = codec.numbers(encode(codec, X)[1])
    assert_frame_equal(codec.fill(given, values, numbers, HOST), X)


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame])
def test_an_integer_column_becomes_float_when_its_values_are_not_whole(make):
    codec = learn(make({"n": [1, 5]}))
    assert codec.output(np.array([[0.25]]), HOST)["n"].to_list() == [3.5]


@pytest.mark.parametrize(
    ("X", "kinds"),
    [
        (DIGITS / 16, {"gaussian"}),
        (DIGITS > 7, {"bernoulli"}),
        (DIGITS[:, :8], {"gaussian"}),
        (np.random.default_rng(0).random((20, 3)), {"gaussian"}),
        ([[0, 0.2], [1, 0.7], [1, 0.4]], {"bernoulli", "gaussian"}),
        ([["1"], ["2"], ["3"]], {"categorical"}),
        ([[2.5, None], [1, None]], {"gaussian"}),
    ],
)
def test_auto_follows_its_rule(X, kinds):
    assert set(learn(X).kinds) == kinds


def test_a_count_that_was_taken_for_a_bit_is_clipped_with_the_cure_for_all_columns():
    counts = [[0, 5], [1, 9]]
    with pytest.warns(UserWarning, match="Column 0 .* visible_types='gaussian'"):
        assert encode(learn(counts), [[2, 7]])[1].tolist() == [[1, 0]]
    assert encode(learn(counts, "gaussian"), [[2, 7]])[1].tolist() == [[3, 0]]


def test_rows_of_no_weight_teach_nothing():
    codec = learn([["a", 0, 5], ["b", 1, 7], ["c", 0.5, 90]], weights=[1, 1, 0])
    assert codec.kinds == ["categorical", "bernoulli", "gaussian"]
    assert codec.categories == [["a", "b"], None, None]
    assert codec.moments[1] == 6


@pytest.mark.parametrize("missing", [None, NAN, pd.NA])
def test_every_spelling_of_a_missing_value_is_one(missing):
    X = [["a", 1.5], [missing, 2.5], ["b", missing]]
    for held in (X, np.array(X, dtype=object), pd.DataFrame(X, dtype=object)):
        states = encode(learn(held), held)[1]
        assert_array_equal(states, [[-1, 1, 0], [1, NAN, NAN], [NAN, 0, 1]])


@pytest.mark.parametrize(
    ("seen", "unseen"), [(["a", "b"], "z"), ([3, 8], 5), ([3, 8], "z"), (["a", "b"], 0)]
)
def test_an_unseen_category_is_a_missing_value_with_a_penalty(seen, unseen):
    codec = learn([[x] for x in seen], "categorical")
    values, states = encode(codec, [[seen[1]], [unseen], [None]])
    assert_array_equal(states, [[0, 1], [NAN, NAN], [NAN, NAN]])
    shift = codec.log_density_shift(values, HOST)
    assert_array_equal(shift, [0, UNSEEN_LOG_PROBABILITY, 0])


@pytest.mark.parametrize("categories", [{"c": [*"zab"]}, [[*"zab"]], [None, [*"zab"]]])
def test_given_categories_keep_their_order(categories):
    codec = learn(pd.DataFrame({"x": [1.5, 2], "c": [*"ab"]}), "auto", categories)
    assert codec.categories == [None, [*"zab"]]


def test_numeric_matrices_are_not_copied_and_give_the_same_states():
    X = np.array([[0, 2.5, 7], [1, NAN, 3], [1, 0, NAN], [0, 4, 0]])
    codec = learn(X, {2: "categorical"})
    values, want = encode(codec, X)
    assert values is X
    for held in (
        sparse.csc_array(X),
        np.asfortranarray(X, "f4"),
        np.ma.masked_invalid(X),
    ):
        assert_array_equal(encode(learn(held, {2: "categorical"}), held)[1], want)
    other = array_api_strict.asarray(X)
    assert_allclose(to_numpy(codec.states(other, np.arange(4), other)), want)


def test_moments_survive_any_offset_or_magnitude_and_can_be_pooled():
    rng = np.random.default_rng(0)
    z, weights, rows = rng.normal(size=(50, 1)), rng.random(50), np.arange(50)
    mean = np.average(z[:, 0], weights=weights)
    deviation = np.sqrt(np.average((z[:, 0] - mean) ** 2, weights=weights))
    scales, offsets = np.array([1, 1e-200, 1e200, 0]), np.array([1e9, 0, 0, 0.1])

    def moments(part):
        own = Rows(part, np.ones(len(part)), weights[part], part < 0)
        found = column_moments(z * scales + offsets, rows[:4], own)[0]
        found[0] = weights[part].sum()
        return found

    for found in (moments(rows), pooled_moments(moments(rows[:1]), moments(rows[1:]))):
        assert_allclose(found[1], mean * scales + offsets, rtol=1e-12)
        assert_allclose(found[2], deviation * scales, rtol=1e-6)


@pytest.mark.parametrize(
    ("column", "options", "error", "message"),
    [
        ([f"id{i}" for i in range(10_001)], {}, ValueError, "'x' has 10,001.*10,000"),
        (["1.5", "2.5", "?"], {}, ValueError, "'x' holds numbers as text.*to_numeric"),
        ([str(i) for i in range(30)], {}, ValueError, "'x' holds numbers as text"),
        (["a"], {"visible_types": "gaussian"}, ValueError, "'x' holds text.*MixedR"),
        ([1, np.inf], {}, ValueError, "'x' contains infinity"),
        (pd.period_range("2020", "2021"), {}, TypeError, "'x' holds a Period"),
        ([1], {"visible_types": {"y": "gaussian"}}, ValueError, "column 'y'"),
        ([1], {"visible_types": {"x": "real"}}, ValueError, "'x' the kind 'real'"),
        (["a"], {"categories": {"x": ["a", "a"]}}, ValueError, "'x' cannot be used"),
        (["a"], {"categories": [["a"], ["b"]]}, ValueError, "has 2 entries"),
    ],
)
def test_an_error_names_the_column_and_the_cure(column, options, error, message):
    with pytest.raises(error, match=message):
        learn(pd.DataFrame({"x": column}), **options)


def test_a_value_past_the_range_of_a_bit_column_is_clipped_with_a_warning():
    codec = learn(pd.DataFrame({"n": [0, 1]}))
    with pytest.warns(UserWarning, match="'n' is modelled as bits.*holds 3"):
        assert encode(codec, pd.DataFrame({"n": [3]}))[1] == 1
