"""Frames of pandas, polars and pyarrow keep their cells and their dtypes."""

import pickle
import uuid
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from functools import partial
from zoneinfo import ZoneInfo

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from dateutil import tz
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from skrbm import (
    BernoulliRBM,
    CategoricalRBM,
    MixedRBM,
    RBMClassifier,
    RBMImputer,
    RBMSynthesizer,
)
from tests.estimators.test_storage import assert_plain
from tests.small_models import (
    CLASSIFIERS,
    CONDITIONAL,
    NAMES,
    first_answer,
    fitted,
    small,
)

pytestmark = pytest.mark.filterwarnings("ignore:Column .* seems to hold")

WORDS = st.sampled_from(["ash", "elm", "", "<b>ö</b>"])
STAMPS = st.integers(-(10**18), 2 * 10**18)
SECONDS = st.integers(-(10**9), 2 * 10**9)
CENTS = st.integers(-(10**17), 10**17).map(lambda n: Decimal(n).scaleb(-2))
#: What cells can be, and their Arrow type. Times are given as numbers of their unit.
TYPES = [
    (st.booleans(), pa.bool_()),
    (st.integers(-128, 127), pa.int8()),
    (st.integers(2**53, 2**63 - 1), pa.int64()),
    (st.integers(0, 2**64 - 1), pa.uint64()),
    (st.floats(-1e6, 1e6, width=32), pa.float32()),
    (st.floats(-1e100, 1e100), pa.float64()),
    (CENTS, pa.decimal128(20, 2)),
    (WORDS, pa.string()),
    (WORDS, pa.large_string()),
    (WORDS, pa.dictionary(pa.int8(), pa.string())),
    (st.integers(-9999, 9999), pa.date32()),
    (STAMPS, pa.timestamp("ns")),
    (STAMPS, pa.timestamp("ns", "America/Sao_Paulo")),
    (SECONDS, pa.timestamp("s", "UTC")),
    (SECONDS, pa.duration("ms")),
    (st.integers(0, 86_399 * 10**6), pa.time64("us")),
]
NULLABLE = {
    pa.bool_(): pd.BooleanDtype(),
    pa.int8(): pd.Int8Dtype(),
    pa.int64(): pd.Int64Dtype(),
    pa.uint64(): pd.UInt64Dtype(),
    pa.float32(): pd.Float32Dtype(),
    pa.string(): pd.StringDtype(),
}
#: From a table to each way of holding it.
HOLDERS = {
    "pyarrow": lambda X: X,
    "polars": pl.from_arrow,
    "pandas": lambda X: X.to_pandas(),
    "pandas, nullable": lambda X: X.to_pandas(types_mapper=NULLABLE.get),
    "pandas, on Arrow": lambda X: X.to_pandas(types_mapper=pd.ArrowDtype),
}
every_holder = pytest.mark.parametrize("hold", HOLDERS.values(), ids=list(HOLDERS))
QUICK = {"n_components": 2, "n_iter": 1, "random_state": 0}


@st.composite
def tables(draw):
    """Each column has an observed cell."""
    n_rows, columns = draw(st.integers(2, 6)), []
    for cells, kind in draw(st.lists(st.sampled_from(TYPES), min_size=1, max_size=5)):
        rest = st.lists(st.none() | cells, min_size=n_rows - 1, max_size=n_rows - 1)
        columns.append(pa.array([draw(cells), *draw(rest)], kind))
    return pa.table(columns, names=[f"c{j}" for j in range(len(columns))])


def columns_of(X):
    return list(nw.from_native(X).iter_columns())


def exactly(series):
    """Its cells, with the nanoseconds that Python's dates lack."""
    is_fine = getattr(series.dtype, "time_unit", None) == "ns" and (
        series.dtype == nw.Datetime
    )
    return (series.dt.timestamp("ns") if is_fine else series).to_list()


def dtypes_of(X):
    """Objects that are booleans come back as plain ones."""
    if isinstance(X, pd.DataFrame):
        return [
            bool
            if {*map(type, x.dropna())} == {bool} and x.dtype == object
            else x.dtype
            for _, x in X.items()
        ]
    return list(X.schema.types if isinstance(X, pa.Table) else X.dtypes)


def assert_observed_cells_are_kept(filled, X):
    assert type(filled) is type(X)
    for new, old in zip(columns_of(filled), columns_of(X), strict=True):
        assert (new.name, new.null_count()) == (old.name, 0)
        seen = ~old.is_null()
        assert exactly(new.filter(seen)) == exactly(old.filter(seen))


@every_holder
@pytest.mark.parametrize("kind", ["gaussian", "binned"])
@settings(max_examples=25, derandomize=True, deadline=None, database=None)
@given(tables())
def test_impute_gives_every_observed_cell_back_exactly(hold, kind, table):
    X = hold(table)
    filled = MixedRBM(numeric_type=kind, **QUICK).fit(X).impute(X)
    assert_observed_cells_are_kept(filled, X)
    for new, old, series in zip(
        *map(dtypes_of, (filled, X)), columns_of(X), strict=True
    ):
        assert new == old or series.dtype.is_integer()  # A mean can be a fraction.


def every_type():
    day, cents = date(2021, 1, 1), Decimal("0.25")
    cells = [
        [True, False, True],
        [-3, 100, 7],
        [2**60 + 1, 2**60 + 2**20, 2**61],
        [2**63 + 1, 2**63 + 2**30, 2**63 + 2**40],
        *[[0.5, 7.25, -2.0]] * 2,
        [cents, 4 * cents, 50 * cents],
        *[["ash", "elm", "oak"]] * 3,
        [day + timedelta(n) for n in (0, 9, 200)],
        *[[10**18 + n * 10**16 + 1 for n in (0, 1, 5)]] * 2,
        *[[10**9, 10**9 + 7, 10**9 + 99]] * 2,
        [time(1), time(2, 30), time(23)],
    ]
    pairs = zip(cells, TYPES, strict=True)
    columns = [
        pa.array([x[k % 3] if k != j else None for k in range(len(cells))], kind)
        for j, (x, (_, kind)) in enumerate(pairs)
    ]
    return pa.table(columns, names=[f"c{j}" for j in range(len(columns))])


@every_holder
def test_the_imputer_and_the_synthesizer_keep_every_dtype(hold):
    X = hold(every_type())
    model = RBMSynthesizer(MixedRBM(**QUICK), identifiers=None, random_state=0).fit(X)
    assert_plain(stored := pickle.dumps(model))
    assert dtypes_of(pickle.loads(stored).sample(4)) == dtypes_of(X)
    library = nw.from_native(X).implementation.value
    if library != "pyarrow":  # scikit-learn has no such output.
        filled = RBMImputer(**QUICK).set_output(transform=library).fit_transform(X)
        filled.columns = X.columns  # scikit-learn 1.6 cannot read those of polars 2.
        assert_observed_cells_are_kept(filled, X)
        assert dtypes_of(filled) == dtypes_of(X)


def test_every_library_gives_the_same_model():
    table = every_type().drop_columns(["c2", "c3", "c11", "c12"])
    first, *others = (
        MixedRBM(**QUICK).fit(X).transform(X)
        for X in (f(table) for f in HOLDERS.values())
    )
    for features in others:
        assert_array_equal(features, first)


@every_holder
@pytest.mark.parametrize("library", [pd, pl])
@pytest.mark.parametrize("has_arrow", [True, False])
def test_set_output_to_another_library_keeps_numbers_numbers(
    hold, library, has_arrow, monkeypatch
):
    if not has_arrow:  # These then raise.
        monkeypatch.delattr(nw.DataFrame.__base__, f"to_{library.__name__}")
    when = datetime(2021, 3, 1, tzinfo=UTC)
    X = {
        "pet": ["cat", None],
        "kg": [4.5, None],
        "key": [2**60 + 1, 5],
        "at": [when] * 2,
    }
    imputer = RBMImputer(add_indicator=True, **QUICK)
    filled = imputer.set_output(transform=library.__name__).fit_transform(
        hold(pa.table(X))
    )
    assert isinstance(filled, library.DataFrame)
    assert nw.from_native(filled).row(0) == ("cat", 4.5, 2**60 + 1, when, 0, 0)
    assert columns_of(filled)[1].dtype == nw.Float64


@pytest.mark.parametrize(
    "values",
    [
        np.linspace(0, 1, 12) ** 2,
        np.arange(12),
        pd.date_range("2021-03-01", periods=12, freq="W", tz="Europe/Paris"),
    ],
    ids=["floats", "integers", "dates"],
)
@pytest.mark.parametrize("is_category", [True, False])
def test_intervals_are_categories_and_come_back_as_intervals(values, is_category):
    bands = pd.cut(pd.Series(values), 3).mask(np.arange(12) == 4)
    X = pd.DataFrame({"band": bands if is_category else bands.astype("interval")})
    model = MixedRBM(**QUICK).fit(X)
    assert_plain(pickle.dumps(model))
    for result in (model.impute(X), model.sample(5, n_steps=1)):
        assert result["band"].dtype == X["band"].dtype
        assert set(result["band"]) <= set(bands.cat.categories)
    assert model.impute(X).drop(4).equals(X.drop(4))
    rows = (
        RBMSynthesizer(MixedRBM(**QUICK), min_count=3)
        .fit(X)
        .sample(3, conditions={"band": bands[0]})
    )
    assert set(rows["band"]) == {bands[0]}


@pytest.mark.parametrize(
    "hold",
    [
        lambda keys: np.array(keys)[:, None],
        lambda keys: [[key] for key in [*keys, None]],
        lambda keys: pd.DataFrame({"key": pd.array([*keys, None], "Int64")}),
        lambda keys: pl.DataFrame({"key": [*keys, None]}),
    ],
)
def test_large_integers_are_distinct_categories(hold):
    keys = [2**60 + 1, 2**60 + 2, 2**60 + 3]
    model = CategoricalRBM(**QUICK).fit(hold(keys))
    assert model.categories_[0].tolist() == keys
    assert set(np.asarray(model.sample(50, n_steps=1))[:, 0].tolist()) == set(keys)
    assert len(np.unique(model.transform(hold(keys))[:3], axis=0)) == 3


def test_the_imputers_array_keeps_large_integers():
    X = pl.DataFrame({"key": [2**60 + 1, None, 2**61], "x": [0.5, 2, 3]})
    assert RBMImputer(**QUICK).fit_transform(X)[0].tolist() == [2**60 + 1, 0.5]


def test_an_ordered_dictionary_keeps_its_order_and_its_nulls():
    labels = pa.array(["low", "middle", "high"])
    levels = pa.DictionaryArray.from_arrays([2, None, 0], labels, ordered=True)
    model = MixedRBM(**QUICK).fit(X := pa.table({"level": levels}))
    assert model.categories_[0].tolist() == ["high", "low"]
    assert model.impute(X)["level"].chunk(0).dictionary == labels
    bits = pa.table({"bit": pa.array([1, None, 0]).dictionary_encode()})
    assert 0 < BernoulliRBM(**QUICK).fit(bits).impute(bits)[1, 0] < 1


@pytest.mark.parametrize(
    "hold",
    [
        lambda y: pa.chunked_array([y]).dictionary_encode(),
        lambda y: pl.Series(y, dtype=pl.Categorical),
        lambda y: pd.Series(y, dtype="category"),
        lambda y: pa.table({"y": pa.array(y).dictionary_encode()}),
        pa.array,
        list,
    ],
)
@pytest.mark.filterwarnings("ignore:A column-vector y")
def test_a_missing_label_is_no_class(hold):
    X, y = np.eye(9), ["p", "q", None] * 3
    with pytest.raises(ValueError, match=r"unlabeled=np\.nan"):
        RBMClassifier(2).fit(X, hold(y))
    model = RBMClassifier(2, n_iter=2, unlabeled=np.nan, random_state=0)
    expected = model.fit(X, y).predict_proba(X)
    assert_array_equal(model.fit(X, hold(y)).predict_proba(X), expected)
    assert model.classes_.tolist() == ["p", "q"]


def test_names_and_an_index_of_any_kind_come_back():
    names = pd.MultiIndex.from_tuples([("a", 1), ("b", 2)], names=["group", "year"])
    cells = [[uuid.UUID(int=1), 1.5], [None, np.nan], [uuid.UUID(int=2), 2.5]]
    X = pd.DataFrame(cells, index=["x", "x", "y"], columns=names)
    filled = MixedRBM(**QUICK).fit(X).impute(X)
    pd.testing.assert_frame_equal(filled.iloc[::2], X.iloc[::2])


@pytest.mark.parametrize("kind", [BernoulliRBM, MixedRBM, RBMImputer])
@pytest.mark.parametrize("names", [[2019, 2020], [("a", 1), ("a", 2)]])
def test_names_that_are_not_text_must_keep_their_order(kind, names):
    X = pd.DataFrame(np.eye(2), columns=pd.Index(names))
    model = kind(**QUICK).fit(X)
    with pytest.raises(ValueError, match=r"same order.*Reorder"):
        model.transform(X.iloc[:, ::-1])


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (pl.Series([{"a": 1}]), "holds a dict"),
        (pl.Series([[1, 2]]), "holds a list"),
        (pd.Series([date(2021, 1, 1), 5]), "mixes dates with no time zone and numbers"),
        (pd.Series([date(2021, 1, 1), "soon"]), "holds a date"),
    ],
)
def test_other_cells_are_refused_by_their_columns_name(cells, message):
    X = (pl if isinstance(cells, pl.Series) else pd).DataFrame({"odd": cells})
    with pytest.raises(TypeError, match=f"'odd' {message}"):
        MixedRBM().fit(X)


def table_with(column, library=pd):
    return library.DataFrame({"c": column, "x": np.cos(np.arange(len(column)))})


def quick(kind=MixedRBM):
    return kind(2, n_iter=1, random_state=0)


@pytest.mark.parametrize(
    "cells", [[0.5, 2.5], ["a", "b"], [datetime(2020, 1, 1), datetime(2021, 1, 1)]]
)
@pytest.mark.parametrize(
    ("library", "blank"),
    [
        (pl, [None]),
        (pd, [None]),
        (pd, [np.nan]),
        (pd, [pd.NaT]),
        (pd, pd.Series([None], dtype="string")),
    ],
)
def test_a_column_with_no_cell_is_filled_as_the_fitted_one(library, blank, cells):
    model = quick().fit(table_with(cells * 10, library))
    (fill,) = model.impute(table_with(blank, library))["c"].to_list()
    assert isinstance(fill, type(cells[0]))
    assert fill == fill


@pytest.mark.parametrize(
    "blank", [pd.Series([None] * 9, dtype=kind) for kind in ("string", "category")]
)
def test_text_with_no_cell_stays_text(blank):
    filled = quick().fit(X := table_with(blank)).impute(X)["c"]
    assert (filled.dtype.name, set(filled)) == (blank.dtype.name, {"missing_value"})


DAYS, IDS = [date(2021, 3, 9), date(2022, 1, 5)], [uuid.UUID(int=k) for k in (1, 2)]


@pytest.mark.parametrize(
    "column",
    [
        pd.cut(pd.Series([5, 30] * 10), [0, 18, 65]),
        pd.Series(DAYS * 10, dtype="category"),
        pd.Series(pd.to_datetime(DAYS * 10), dtype="category"),
        pd.Series(IDS * 10),
        pd.Series(
            pd.arrays.ArrowExtensionArray(pa.array(DAYS * 10).dictionary_encode())
        ),
    ],
)
def test_labels_that_are_not_text_come_back_as_they_were(column):
    X = table_with(column)
    holed = X.assign(c=column[1:])
    model = quick().fit(holed)
    assert_array_equal(model.free_energy(X)[1:], model.free_energy(holed)[1:])
    synthesizer = RBMSynthesizer(quick()).fit(holed[1:])
    asked = synthesizer.sample(3, conditions={"c": column[1]})
    for rows in (model.impute(holed), model.sample(30, n_steps=2), asked):
        assert rows["c"].dtype == column.dtype
        assert set(rows["c"]) <= set(column)
    assert set(asked["c"]) == {column[1]}


def test_impute_keeps_categories_of_any_objects():
    X = table_with(pd.Series([(1, 2), (3, 4), None] * 5, dtype="category"))
    assert set(quick().fit(X).impute(X)["c"]) == {(1, 2), (3, 4)}


@pytest.mark.parametrize(
    "column",
    [
        pl.Series([date(9999, 12, 31), date(2020, 1, 1)] * 10),
        pl.Series([Decimal("99.99"), Decimal("1.00")] * 10, dtype=pl.Decimal(4, 2)),
        pl.Series([None] * 20),
    ],
)
def test_draws_beyond_a_dtype_are_still_given(column):
    model = quick().set_params(numeric_type="gaussian").fit(table_with(column, pl))
    drawn = model.sample(100, n_steps=2)["c"]
    assert drawn.null_count() == 0
    assert len(set(drawn.to_list())) > 20


@pytest.mark.parametrize(
    ("column", "cells"),
    [
        (pd.arrays.SparseArray([True, False]), [True, False]),
        (pd.cut([5, 30], [0, 18, 65]), ["(0, 18]", "(18, 65]"]),
        (
            pd.Categorical(pd.period_range("2021", periods=2, freq="Y")),
            ["2021", "2022"],
        ),
        (IDS, [*map(str, IDS)]),
    ],
)
def test_cells_that_polars_lacks_go_there_as_plain_ones(column, cells):
    imputer = quick(RBMImputer).set_output(transform="polars")
    assert imputer.fit_transform(table_with(column))["c"].to_list() == cells


def test_whole_spins_are_filled_with_spins():
    X = table_with(pd.Series([-1, 1, None] * 9, dtype="Int8"))
    assert set(quick(RBMImputer).fit_transform(X)[:, 0]) == {-1, 1}


def test_numbers_in_place_of_dates_are_refused():
    model = quick().fit(table_with(DAYS * 5))
    with pytest.raises(ValueError, match="column 'c', numbers stand where the fit had"):
        model.transform(table_with([1.0, 2.0]))


FINE = pd.to_datetime(
    ["2020-01-01 00:00:00.000000001", "2021-01-01 09:00:00.000000020"]
)


@pytest.mark.parametrize("library", ["pandas", "pyarrow"])
@pytest.mark.parametrize(
    "cells",
    [
        [time(1, 2), time(3, 4, 5, 6)],
        [timedelta(2, 3), timedelta(microseconds=-5), timedelta(hours=1)],
        list(FINE),
        list(FINE.tz_localize("Europe/Paris")),
    ],
)
def test_categories_of_times_are_drawn_as_such(library, cells):
    X = pd.DataFrame({"when": pd.Categorical(cells * 9)})
    X = X if library == "pandas" else pa.Table.from_pandas(X)
    drawn = MixedRBM(**QUICK).fit(X).sample(40, n_steps=1)
    assert dtypes_of(drawn) == dtypes_of(X)
    assert set(columns_of(drawn)[0].to_list()) == set(columns_of(X)[0].to_list())


def test_text_among_categories_of_times_stays_text():
    cells = [time(3), "1030"]
    X = pd.DataFrame({"when": pd.Categorical(cells * 9, cells)})
    assert set(MixedRBM(**QUICK).fit(X).sample(40, n_steps=1)["when"]) == set(cells)


def test_times_of_day_with_a_zone_are_refused():
    with pytest.raises(TypeError, match=r"'when' holds times of day.*Drop the zone"):
        MixedRBM(**QUICK).fit(pd.DataFrame({"when": [time(3, tzinfo=UTC)] * 2}))


@pytest.mark.parametrize("hold", [HOLDERS["pyarrow"], HOLDERS["pandas, on Arrow"]])
def test_chunks_may_have_dictionaries_of_their_own(hold):
    chunks = [["elm", "ash", None] * 6, ["oak", None, "ash"] * 6]
    column = pa.chunked_array([pa.array(x).dictionary_encode() for x in chunks])
    X = hold(table_with_arrow(column))
    model = quick().fit(X)
    assert model.categories_[0].tolist() == ["ash", "elm", "oak"]
    assert_observed_cells_are_kept(model.impute(X), X)
    for rows in all_results(X):
        assert dtypes_of(rows) == dtypes_of(X)


def table_with_arrow(column):
    return pa.table({"c": column, "x": np.cos(np.arange(len(column)))})


def all_results(X):
    """The frames that a stored model and a stored synthesizer of X give."""
    rbm = MixedRBM(numeric_type="binned", **QUICK)
    synthesizer = RBMSynthesizer(rbm, identifiers=None, entity=None, random_state=0)
    assert_plain(stored := pickle.dumps([rbm.fit(X), synthesizer.fit(X)]))
    rbm, synthesizer = pickle.loads(stored)
    return rbm.impute(X), rbm.sample(60, n_steps=1), synthesizer.sample(60)


@pytest.mark.skipif(not hasattr(pl, "Categories"), reason="This polars has no names.")
def test_named_categories_of_polars_come_back():
    kind = pl.Categorical(pl.Categories("trees", "forest", pl.UInt8))
    X = table_with(pl.Series(["elm", "ash", None] * 9, dtype=kind), pl)
    assert pl.concat([X, *all_results(X)])["c"].dtype == kind


@pytest.mark.parametrize("kind", [x for x in ("Int128", "UInt128") if hasattr(pl, x)])
@pytest.mark.parametrize("cells", [[3, 7], [2**70 + 1, 2**100]], ids=["small", "large"])
def test_integers_of_128_bits_come_back(kind, cells):
    X = pl.DataFrame({"c": pl.Series([*cells, None] * 9, dtype=getattr(pl, kind))})
    assert set(CategoricalRBM(**QUICK).fit(X).impute(X)["c"]) == set(cells)
    for rows in all_results(X)[1:]:
        assert rows.schema == X.schema


@pytest.mark.skipif(not hasattr(pl, "Int128"), reason="This polars has none.")
@pytest.mark.parametrize("name", NAMES)
def test_integers_of_128_bits_give_the_model_of_64(name):
    X, y = pl.DataFrame(np.tile(np.eye(3), (9, 1))), pl.Series([0, 1, 1] * 9)
    wide, narrow = (
        first_answer(small(name).fit(X.cast(kind), y.cast(kind)), X.cast(kind))
        for kind in (pl.Int128, pl.Int64)
    )
    assert_array_equal(wide, narrow)


@pytest.mark.parametrize("name", NAMES)
def test_a_lazy_frame_is_told_to_collect(name):
    (model, X, y), lazy = fitted(name), pl.LazyFrame(np.eye(5))
    calls = [partial(model.fit, lazy, y), partial(first_answer, model, lazy)]
    if name in (*CLASSIFIERS, *CONDITIONAL):
        calls.append(partial(model.fit, X, pl.LazyFrame({"y": y})))
    for call in calls:
        with pytest.raises(TypeError, match=r"LazyFrame.*collect\(\)"):
            call()


@every_holder
@pytest.mark.parametrize("kind", [pa.int64(), pa.uint64()])
@pytest.mark.parametrize("others", [[], [5], range(40)], ids=["none", "one", "many"])
def test_the_largest_integer_comes_back(hold, kind, others):
    largest = int(np.iinfo(kind.to_pandas_dtype()).max)
    gap = [] if hold is HOLDERS["pandas"] else [None]  # It would make floats there.
    X = hold(table_with_arrow(pa.array([*[largest] * 40, *others, *gap], kind)))
    filled, *drawn = all_results(X)
    assert_observed_cells_are_kept(filled, X)
    for rows in (filled, *drawn):
        assert dtypes_of(rows) == dtypes_of(X)
        assert largest in columns_of(rows)[0].to_list()


@pytest.mark.parametrize("has_gap", [False, True])
def test_an_array_of_large_integers_is_filled_without_rounding(has_gap):
    X = np.array([[2**63 - 1, 4], [-(2**60) - 1, 7], [9, 5]])
    given = np.ma.masked_equal(X, 5) if has_gap else X
    for filled in (
        quick().fit(given).impute(given),
        quick(RBMImputer).fit_transform(given),
    ):
        assert filled[:2].tolist() == X[:2].tolist()


ZONES = [
    timezone(timedelta(hours=-3)),
    timezone(timedelta(hours=9), "JST"),
    timezone(timedelta(hours=2), "EET"),  # The zone of that name has summer time.
    tz.tzoffset("IST", 19_800),
    tz.tzutc(),
    tz.tzlocal(),
    pytest.param(
        tz.gettz("Asia/Beirut"),
        marks=pytest.mark.skipif(
            pd.__version__ < "3", reason="It cannot read the files of dateutil 4."
        ),
    ),
    ZoneInfo("Australia/Sydney"),
]


@pytest.mark.parametrize("zone", ZONES, ids=str)
@pytest.mark.parametrize("kind", [None, object, "category"])
def test_dates_come_back_in_their_own_zone(zone, kind):
    days = pd.Series(pd.date_range("2023-07-01", periods=4, tz=zone)).repeat(9)
    days = days.reset_index(drop=True).mask(np.arange(36) == 4)
    X = table_with(days.astype(kind or days.dtype))
    filled, drawn, synthetic = all_results(X)
    assert [*map(str, filled["c"].drop(4))] == [*map(str, X["c"].drop(4))]
    for rows in (filled, drawn, synthetic):
        assert rows["c"].dtype == X["c"].dtype
        assert {x.strftime("%z %Z") for x in rows["c"].dropna()} == {
            days[0].strftime("%z %Z")
        }
    assert {x.hour for x in synthetic["c"].dropna()} == {0}


@pytest.mark.parametrize("zone", ZONES[:4], ids=str)
def test_intervals_of_dates_keep_a_fixed_offset(zone):
    days = pd.Series(pd.date_range("2023-07-01", periods=30, tz=zone))
    X = table_with(pd.cut(days, 2))
    for rows in all_results(X):
        assert rows["c"].dtype == X["c"].dtype


@pytest.mark.parametrize("zone", ZONES, ids=str)
def test_dates_of_any_zone_go_to_polars_as_the_same_instants(zone):
    days = pd.date_range("2023-07-01", periods=9, tz=zone)
    imputer = quick(RBMImputer).set_output(transform="polars")
    assert imputer.fit_transform(table_with(days))["c"].to_list() == list(days)
