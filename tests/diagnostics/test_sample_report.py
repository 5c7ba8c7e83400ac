"""The report's numbers are those of their definitions, for tables of any kind."""

import tracemalloc
from collections import Counter

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_equal
from scipy.stats import ks_2samp

from skrbm.diagnostics import sample_report


def people(n, seed):
    rng = np.random.default_rng(seed)
    age = rng.normal(40, 10, n)
    return pd.DataFrame(
        {
            "age": age,
            "pay": np.where(rng.random(n) < 0.2, np.nan, age + rng.normal(0, 2, n)),
            "pet": np.where(age > 45, "cat", rng.choice(["dog", "fish", None], n)),
            "is_young": age < 35,
        }
    )


def total_variation(first, second):
    p, q = Counter(first), Counter(second)
    return sum(abs(p[x] / len(first) - q[x] / len(second)) for x in p | q) / 2


def auc_error(n):
    """The standard error of the AUC of n rows a side, by chance (Mann-Whitney)."""
    return np.sqrt((2 * n + 1) / (12 * n**2))


def test_a_numbers_error_is_the_ks_distance_with_missing_cells_last():
    real, drawn = people(90, 0), people(70, 1)
    errors = sample_report(real, drawn).column_errors
    for name in ("age", "pay"):
        cells = (table[name].fillna(np.inf) for table in (real, drawn))
        assert errors[name] == pytest.approx(ks_2samp(*cells).statistic)


def test_errors_of_a_table_small_enough_to_count():
    real = [["a", 1], ["a", 1], ["b", 2], [None, 2]]
    drawn = [["b", 1], ["c", None], [None, 2], ["a", 1]]
    report = sample_report(real, drawn)
    assert report.column_errors == {0: 0.25, 1: 0.25}
    assert_allclose(report.pair_errors, [[0.25, 0.5], [0.5, 0.25]])
    assert report.copied == 0.5
    assert np.isnan(report.nearer_to_training)
    assert "pair_errors=<mean 0.500, largest 0.500 for (0, 1)>" in repr(report)


def test_a_pairs_error_is_the_total_variation_at_the_real_deciles():
    real, drawn = people(100, 0), people(150, 1)
    edges = [-np.inf, *np.sort(real["age"])[9:90:10], np.inf]
    cells = [
        list(zip(pd.cut(x["age"], edges), x["pet"].fillna("none"), strict=True))
        for x in (real, drawn)
    ]
    errors = sample_report(real, drawn).pair_errors
    assert errors[0, 2] == errors[2, 0] == pytest.approx(total_variation(*cells))


@pytest.mark.parametrize("common", [0, 1])
def test_a_rare_value_is_not_merged_with_the_common_one(common):
    real = np.full((40, 1), common)
    real[:2] = 1 - common
    assert sample_report(real, 1 - real).pair_errors[0, 0] == pytest.approx(0.9)


def test_fresh_rows_copies_and_shuffled_columns_are_told_apart():
    n = 400
    real, held_out = people(n, 0), people(n, 1)
    fresh = sample_report(real, people(n, 2), held_out)
    assert abs(fresh.detection_auc - 0.5) < 4 * auc_error(n)
    # The synthetic rows and the real ones each add about 1 / 4n to the variance.
    assert abs(fresh.nearer_to_training - 0.5) < 4 * np.sqrt(2 / (4 * n))
    assert fresh.copied == 0

    copies = sample_report(real, real[::-1], held_out)
    assert abs(copies.detection_auc - 0.5) < 4 * auc_error(n)
    assert copies.nearer_to_training == copies.copied == 1
    assert not copies.pair_errors.any()

    rng = np.random.default_rng(0)
    apart = {name: rng.permutation(real[name].to_numpy()) for name in real}
    shuffled = sample_report(real, pd.DataFrame(apart), held_out)
    assert not any(shuffled.column_errors.values())
    assert shuffled.pair_errors[0, 1] > 2 * fresh.pair_errors[0, 1]
    assert shuffled.detection_auc > 0.85


def test_nearness_is_that_of_a_loop_over_all_pairs_of_rows():
    real, drawn, held_out = (people(30, seed) for seed in range(3))
    scales = pd.concat([real, held_out])[["age", "pay"]].std(ddof=0).to_dict()

    def gap(name, a, b):
        if pd.isna(a) or pd.isna(b):
            return pd.isna(a) != pd.isna(b)
        return ((a - b) / scales[name]) ** 2 if name in scales else a != b

    def least(row, table):
        return min(sum(map(gap, real, row, other)) for other in table.to_numpy())

    nearer = [least(row, real) < least(row, held_out) for row in drawn.to_numpy()]
    report = sample_report(real, drawn, held_out)
    assert report.nearer_to_training == pytest.approx(np.mean(nearer))


@pytest.mark.parametrize("scale", [1, 0.1, 1e200])
def test_a_tie_counts_half(scale):
    real, drawn, held_out = np.array([[[1], [7]], [[2], [7]], [[3], [9]]]) * scale
    assert sample_report(real, drawn, held_out).nearer_to_training == 0.75


@pytest.mark.parametrize("sizes", [(2000, 200), (200, 2000)])
def test_the_larger_table_is_not_favoured_even_if_it_is_sorted(sizes):
    real, held_out = (people(n, n).sort_values("age") for n in sizes)
    share = sample_report(real, people(200, 2), held_out).nearer_to_training
    assert abs(share - 0.5) < 4 * np.sqrt(2 / (4 * 200))


def test_units_libraries_and_the_order_of_columns_and_labels_do_not_matter():
    tables = [people(80, seed) for seed in range(3)]
    real, drawn, held_out = (
        x.assign(age=x["age"] * 1e-9, pay=x["pay"] * 1e3 + 1e9) for x in tables
    )
    report = sample_report(
        real.astype({"pet": pd.CategoricalDtype(["fish", "unused", "dog", "cat"])}),
        pl.from_pandas(drawn[drawn.columns[::-1]]),
        held_out.to_numpy().tolist(),
    )
    assert_equal(tuple(report), tuple(sample_report(*tables)))


def test_equal_values_match_in_any_dtype():
    real = pd.DataFrame({"a": [1, 2], "b": [True, False], "c": [0.1, 0.2]})
    drawn = real.astype({"a": "category", "b": int, "c": "float32"})
    assert sample_report(real, drawn).copied == 1


def test_ten_thousand_categories_take_little_memory():
    rng = np.random.default_rng(0)
    real = pd.DataFrame({name: rng.permutation(10_000) for name in "ab"}).astype(str)
    drawn = real[:600].assign(a=["0"] * 300 + list(real["a"][:300]))
    sample_report(real[:2], drawn[:2])  # the imports are not to be counted
    tracemalloc.start()
    report = sample_report(real, drawn, real[:600])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30e6
    assert abs(report.detection_auc - 0.75) < 4 * auc_error(600)


@pytest.mark.parametrize("n", [1, 2, 3, 50])
def test_constant_and_empty_columns_show_no_difference(n):
    table = pd.DataFrame({"a": [3.0] * n, "b": np.nan, "c": None, "d": "x"})
    report = sample_report(table, table, table)
    assert_equal(report.detection_auc, 0.5 if n > 1 else np.nan)
    assert (report.nearer_to_training, report.copied) == (0.5, 1)
    assert not report.pair_errors.any()


@pytest.mark.parametrize(
    ("ours", "theirs"), [(1.0, 2.0), (1.0, None), (None, 1.0), ("a", None), ("a", "b")]
)
def test_small_tables_with_nothing_in_common_are_told_apart(ours, theirs):
    report = sample_report([[ours]] * 30, [[theirs]] * 30, [[ours]] * 30)
    assert report.detection_auc == report.column_errors[0] == 1
    assert report.pair_errors[0, 0] == 1
    assert (report.nearer_to_training, report.copied) == (0.5, 0)


def test_columns_that_do_not_match_are_named():
    real = people(5, 0)
    with pytest.raises(ValueError, match=r"real has \['age'\].*held_out has \['x'\]"):
        sample_report(real, real, real.rename(columns={"age": "x"}))
    with pytest.raises(ValueError, match="synthetic has 2 columns, but real has 4"):
        sample_report(real, np.zeros((5, 2)))
    with pytest.raises(ValueError, match="several columns named 'age'"):
        sample_report(real[["age", "age"]], real)
