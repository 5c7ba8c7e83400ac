import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from skrbm import MixedRBM, RBMSynthesizer
from tests.small_models import spectra

COLOURS = ["is_red", "is_blue", "is_green"]


def quick(**settings):
    return RBMSynthesizer(MixedRBM(8, n_iter=3), random_state=0, **settings)


def accounts(n_rows=500):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "rent": rng.lognormal(6, 0.4, n_rows).round(2),
            "food": rng.lognormal(5, 0.5, n_rows).round(2),
            "refund": (rng.exponential(30, n_rows) * (rng.random(n_rows) < 0.4)).round(
                2
            ),
            "kg": rng.normal(75, 12, n_rows).round(),
            "cm": rng.normal(172, 9, n_rows).round(),
        }
    )
    X["total"] = (X["rent"] + X["food"] - X["refund"]).round(2)
    X["bmi"] = (1e4 * X["kg"] / X["cm"] ** 2).round(1)
    X[COLOURS] = rng.choice(3, n_rows, p=[0.5, 0.3, 0.2])[:, None] == np.arange(3)
    return X


REAL = accounts()
RULES = [
    ("dummies", COLOURS),
    ("product", "bmi", {"kg": 1, "cm": -2}, 10_000),
    ("sum", "total", {"rent": 1, "food": 1, "refund": -1}),
]


def assert_kept(rows):
    assert_allclose(rows["total"], rows["rent"] + rows["food"] - rows["refund"])
    assert_allclose(rows["bmi"], 1e4 * rows["kg"] / rows["cm"] ** 2, atol=0.0501)
    assert rows[COLOURS].sum(axis=1).eq(1).all()


@pytest.fixture(scope="module")
def model():
    return quick().fit(REAL)


def test_sums_ratios_and_dummies_are_found_and_kept_without_bending_a_column(model):
    kinds = [x[0] for x in model.rules_ if x[0] != "order"]
    assert sorted(kinds) == ["dummies", "product", "sum"]
    rows = model.sample(2000, random_state=0)
    assert_kept(rows)
    assert rows.dtypes.equals(REAL.dtypes)
    assert ((rows.mean() - REAL.mean()) / REAL.std()).abs().max() < 0.08
    assert rows["refund"].eq(0).mean() == pytest.approx(
        REAL["refund"].eq(0).mean(), abs=0.05
    )


@pytest.mark.parametrize(
    "conditions",
    [
        {"total": 612.34},
        {"rent": 400, "bmi": 24.3},
        {"is_blue": True},
        {"is_red": False},
    ],
)
def test_rules_hold_under_conditions_on_their_columns(model, conditions):
    assert_kept(rows := model.sample(50, conditions=conditions, random_state=0))
    assert all(rows[name].eq(x).all() for name, x in conditions.items())


def test_conditions_that_break_a_rule_are_an_error(model):
    with pytest.raises(ValueError, match="'is_red' is one of some dummies"):
        model.sample(5, conditions={"is_red": True, "is_blue": True})


def test_rules_can_be_given_read_back_and_turned_off(model):
    given = quick(rules=RULES).fit(REAL)
    assert given.rules_ == RULES
    assert_kept(given.sample(200))
    assert quick(rules=model.rules_).fit(REAL).rules_ == model.rules_
    free = quick(rules=None).fit(REAL)
    assert free.rules_ == []
    assert not free.sample(200)[COLOURS].sum(axis=1).eq(1).all()


def test_a_users_rule_joins_the_inferred_ones_and_holds_where_the_data_slips():
    X = REAL.assign(cap=REAL["food"] + np.random.default_rng(0).normal(60, 50, 500))
    model = quick(rules=["auto", ("order", "food", "cap")]).fit(X)
    assert_kept(rows := model.sample(300))
    assert (X["food"] > X["cap"]).any()
    assert (rows["food"] <= rows["cap"]).all()


def test_lookups_can_be_given_in_a_chain():
    town = np.arange(120) % 8
    X = pd.DataFrame({"town": town, "region": town // 2, "land": town // 4}).astype(str)
    rules = [("lookup", "land", "region"), ("lookup", "region", "town")]
    rows = quick(rules=rules, entity=None).fit(X).sample(100)
    assert len(rows.merge(X.drop_duplicates())) == 100


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        (("order", "kg", "cm"), "must be a list"),
        ([("sum", "total", ["rent"])], "must be a list"),
        ([("order", "kg", "height")], "'height', which X does not have"),
        ([("order", "kg", "kg")], "each column once"),
        ([("order", "cm", "kg")], "100% of the rows break it"),
        ([("sum", "total", {"rent": 1})], "rows break it"),
        ([("dummies", ["kg", "is_red"])], "zeros and ones"),
        ([("lookup", "cm", "is_red")], "cannot be looked up"),
        ([RULES[2], RULES[2]], "'total' twice"),
        ([("lookup", "kg", "cm"), ("lookup", "cm", "kg")], "in a circle"),
    ],
)
def test_an_unusable_rule_is_named(rules, message):
    with pytest.raises(ValueError, match=message):
        quick(rules=rules).fit(REAL)


def test_gaps_and_a_few_typos_hide_no_formula():
    X = REAL.drop(columns=COLOURS)
    X.loc[:3, "total"] *= 10
    X = X.mask(np.random.default_rng(0).random(X.shape) < 0.05)
    rows = quick().fit(X).sample(500).dropna()
    assert_kept(rows.assign(is_red=1, is_blue=0, is_green=0))


def test_dummies_with_one_left_out_are_never_on_together():
    rows = quick().fit(REAL.drop(columns="is_red")).sample(1000, random_state=0)
    shares = rows[COLOURS[1:]].sum(axis=1).value_counts(normalize=True).to_dict()
    assert shares == pytest.approx({0: 0.5, 1: 0.5}, abs=0.07)


@pytest.mark.parametrize("n_rows", [20, 60, 400])
def test_no_rule_is_inferred_among_independent_columns(n_rows):
    rng = np.random.default_rng(n_rows)
    flags, scales = rng.random((n_rows, 15)) < 0.04, rng.integers(1, 5, (n_rows, 10))
    amounts = rng.normal(np.arange(10), 0.4, (n_rows, 10)).round(1)
    model = quick(entity=None, min_count=1).fit(np.c_[flags, scales, amounts])
    assert model.rules_ == []


@pytest.mark.parametrize("shape", [(200, 12), (150, 40)])
def test_ordered_columns_by_the_hundred_come_out_in_order_and_unbiased(shape):
    model = quick().fit(X := spectra(*shape))
    rows, (lower, upper) = model.sample(1000), np.transpose(model.ordered_pairs_)
    assert len(lower) > shape[1]
    assert np.all(rows[:, lower] <= rows[:, upper])
    assert np.abs((rows.mean(axis=0) - X.mean(axis=0)) / X.std(axis=0)).max() < 0.1


def test_rules_that_cannot_all_hold_still_give_rows(model, monkeypatch):
    monkeypatch.setattr(
        "skrbm._synthesis.formulas.Formula.is_broken", lambda _, x, *__: x[:, 0] > 0
    )
    with pytest.warns(UserWarning, match="Some rows break .* rules_"):
        assert len(model.sample(30)) == 30


def test_the_other_columns_follow_a_dummy_that_is_asked_to_be_off():
    X = REAL[COLOURS[1:]].assign(x=REAL["kg"] + 100 * REAL["is_blue"])
    rows = quick().fit(X).sample(500, conditions={"is_blue": False}, random_state=0)
    assert rows["x"].mean() == pytest.approx(75, abs=12)
    assert rows["is_green"].mean() == pytest.approx(2 / 7, abs=0.08)


def test_a_flag_within_a_category_and_an_unused_category_spoil_no_group():
    X = REAL[COLOURS].assign(is_pink=False)
    X.insert(1, "is_navy", REAL["is_blue"] & (REAL["kg"] > 80))
    for rules in ("auto", [("dummies", X.columns.drop("is_navy"))]):
        assert quick(rules=rules).fit(X).rules_ == [("dummies", COLOURS)]


def test_no_formula_holds_one_persons_amount():
    X = REAL[["rent", "food"]].assign(gap=lambda x: x.sum(axis=1).max() - x.sum(axis=1))
    assert not [x for x in quick().fit(X.round(2)).rules_ if x[0] == "sum"]


def test_a_real_exception_is_not_erased_by_a_formula():
    X = REAL[["rent", "food"]].assign(
        total=lambda x: x.sum(axis=1).mask(x.index < 8, 0)
    )
    assert quick().fit(X).sample(1000, random_state=0)["total"].eq(0).any()


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_unrounded_sums_and_signed_ratios_hold(dtype):
    sales, costs = np.random.default_rng(0).gamma(5, 20, (2, 300)).astype(dtype)
    X = pd.DataFrame({"sales": sales, "costs": costs, "profit": sales - costs})
    rows = quick().fit(X.assign(margin=X["profit"] / sales)).sample(200)
    assert_allclose(rows["profit"], rows["sales"] - rows["costs"], atol=1e-3)
    assert_allclose(rows["margin"], rows["profit"] / rows["sales"], atol=1e-4)


def test_a_product_is_solved_for_the_column_that_was_computed():
    X = REAL[["food"]].assign(count=np.random.default_rng(0).poisson(2, 500))
    rows = quick().fit(X.assign(paid=X.prod(axis=1).round(2))).sample(300)
    assert_allclose(rows["paid"], rows["food"] * rows["count"])


def test_an_unrounded_ratio_of_rounded_columns_can_be_asked_for():
    X = REAL[["kg", "cm"]].assign(ratio=REAL["kg"] / REAL["cm"])
    rows = quick().fit(X).sample(conditions=X[["ratio"]][:40])
    assert_allclose(rows["kg"] / rows["cm"], X["ratio"][:40], rtol=0.02)


def test_a_narrow_ratio_is_not_bent_by_an_order_on_its_wide_parts():
    rng = np.random.default_rng(0)
    people, area = rng.lognormal(9, 1.3, 400).round(), rng.uniform(2, 4, 400)
    X = pd.DataFrame({"people": people, "density": people / area, "area": area})
    X["adults"] = (people * rng.uniform(0.9, 1, 400)).round()
    rules = [
        ("product", "area", {"people": 1, "density": -1}),
        ("order", "adults", "people"),
    ]
    rows = quick(rules=rules).fit(X).sample(2000, random_state=0)
    assert_allclose((rows.mean() - X.mean()) / X.std(), 0, atol=0.1)


def test_ordered_columns_that_are_often_equal_stay_so_in_the_same_rows():
    rng = np.random.default_rng(0)
    relapse, has_relapsed = rng.integers(30, 3000, 1000), rng.random(1000) < 0.5
    end = relapse + has_relapsed * rng.integers(1, 3000, 1000)
    X = pd.DataFrame({"relapse": relapse, "end": end, "has_relapsed": has_relapsed})
    model = RBMSynthesizer(entity=None, random_state=0).fit(X)
    rows = model.sample(1000)
    shares = (rows["relapse"] == rows["end"]).groupby(rows["has_relapsed"]).mean()
    assert_allclose(shares, [1, 0], atol=0.1)
    assert_allclose(rows["end"].mean(), end.mean(), rtol=0.05)
    for asked in (500, 4000):
        real, rows = (
            X[abs(end - asked) < 300],
            model.sample(300, conditions={"end": asked}),
        )
        assert_allclose(rows["relapse"].mean(), real["relapse"].mean(), rtol=0.2)


def test_an_end_keeps_its_own_values_where_its_start_is_missing():
    rng = np.random.default_rng(0)
    is_late = rng.random(1000) < 0.15
    start = rng.integers(1000, size=1000) + 2000 * is_late
    X = pd.DataFrame({"start": np.where(is_late, np.nan, start)})
    X["end"] = start + rng.integers(1, 20, 1000)
    rows = RBMSynthesizer(entity=None, random_state=0).fit(X).sample(2000)
    assert_allclose(np.mean(rows["end"] > 1500), is_late.mean(), atol=0.04)
    assert np.mean(rows["start"].isna() == (rows["end"] > 1500)) > 0.95
    assert rows["start"].max() < 1100


@pytest.mark.parametrize("last_step", [1e7, 5e4])
def test_a_chain_keeps_each_share_of_ties_and_gains_none(last_step):
    rng = np.random.default_rng(0)
    steps = rng.exponential([5e6, 1e7, last_step], (1000, 3)).round()
    steps *= rng.random(steps.shape) > [0, 0.4, 0.3]
    X = np.c_[rng.integers(3e7, size=1000), steps].cumsum(axis=1)
    rows = RBMSynthesizer(entity=None, random_state=0).fit(X).sample(2000)
    assert_allclose(np.mean(np.diff(rows) < 2, axis=0), [0, 0.4, 0.3], atol=0.06)
    assert np.mean(np.diff(rows)[:, 0] < 2) < 0.005


def test_a_short_stay_stays_short_although_most_starts_are_missing():
    rng = np.random.default_rng(0)
    start = rng.integers(900, size=1000)
    X = np.c_[start, start + rng.integers(8, size=1000)].astype(float)
    X[rng.random(1000) < 0.6, 0] = np.nan
    rows = RBMSynthesizer(entity=None, random_state=0).fit(X).sample(2000)
    assert np.nanmax(np.diff(rows)) <= 7
    assert np.nanmean(np.diff(rows)) == pytest.approx(3.5, abs=0.4)


def test_a_last_date_is_learnt_where_the_middle_one_is_missing():
    rng = np.random.default_rng(0)
    X = rng.integers([2000, 10, 5], size=(1000, 3)).cumsum(axis=1).astype(float)
    is_late = rng.random(1000) < 0.3
    X[is_late, 1:] = X[is_late, :1] + [np.nan, 60]
    X[is_late, 2] += rng.integers(-30, 30, is_late.sum())
    rows = RBMSynthesizer(entity=None, random_state=0).fit(X).sample(2000)
    waits, is_late = rows[:, 2] - rows[:, 0], np.isnan(rows[:, 1])
    assert waits[is_late].mean() == pytest.approx(60, abs=8)
    assert waits[~is_late].mean() == pytest.approx(6.5, abs=2)


def test_the_greater_of_two_columns_is_tied_to_each():
    X = np.random.default_rng(0).lognormal(4, 0.6, (1000, 2)).round(1)
    model = RBMSynthesizer(entity=None, random_state=0).fit(np.c_[X, X.max(axis=1)])
    rows = model.sample(2000)
    assert_allclose(np.mean(rows[:, :2] == rows[:, 2:], axis=0), 0.5, atol=0.06)


@pytest.mark.parametrize(
    "rule",
    [
        ("sum", "total", {"bill": 1, "tax": 1}),
        ("sum", "bill", {"total": 1, "tax": -1}),
    ],
)
def test_an_order_and_its_ties_hold_beside_a_sum(rule):
    rng = np.random.default_rng(0)
    bill, tax = rng.lognormal([5, 2], [1, 0.5], (1000, 2)).round(2).T
    paid = np.where(rng.random(1000) < 0.6, bill, (bill * rng.random(1000)).round(2))
    X = pd.DataFrame({"paid": paid, "bill": bill, "tax": tax, "total": bill + tax})
    model = RBMSynthesizer(entity=None, rules=["auto", rule], random_state=0)
    rows = model.fit(X.round(2)).sample(2000)
    assert (rows["paid"] <= rows["bill"]).all()
    assert_allclose(rows["bill"] + rows["tax"], rows["total"], atol=0.011)
    assert np.mean(rows["paid"] == rows["bill"]) == pytest.approx(0.6, abs=0.06)
    rows = model.sample(500, conditions={"paid": 200.0})
    near = X[X["paid"].between(150, 250)]
    share = np.mean(near["paid"] == near["bill"])
    assert np.mean(rows["bill"] == 200) == pytest.approx(share, abs=0.15)
