import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats
from sklearn.datasets import load_wine

from skrbm import MixedRBM, RBMSynthesizer
from skrbm.diagnostics import sample_report

CITIES = {"Lyon": "FR", "Nice": "FR", "Graz": "AT", "Linz": "AT", "Bern": "CH"}


def orders(n_rows=1200, seed=0):
    rng = np.random.default_rng(seed)
    city = rng.choice(list(CITIES), n_rows)
    tier = rng.choice(["gold", "plain"], n_rows, p=[0.25, 0.75])
    is_gold = tier == "gold"
    placed = pd.Timestamp("2022-01-01") + pd.to_timedelta(
        rng.integers(700, size=n_rows), "D"
    )
    spent = rng.lognormal(3 + 2 * is_gold, 0.5).round(2)
    income = 500 * rng.integers(40, 200, n_rows)
    return pd.DataFrame(
        {
            "order_id": rng.permutation(n_rows) + 5000,
            "email": [f"user{k}@example.org" for k in range(n_rows)],
            "city": city,
            "country": pd.Categorical([CITIES[x] for x in city]),
            "tier": tier,
            "age": rng.integers(18, 80, n_rows).astype("int16"),
            "stars": rng.integers(1, 5, n_rows),
            "amount": spent * (rng.random(n_rows) < 0.4),
            "fee": 0.002,
            "income": np.where(
                rng.random(n_rows) < 0.1 + 0.7 * is_gold, np.nan, income
            ),
            "is_gift": rng.random(n_rows) < 0.2,
            "placed": placed,
            "sent": placed + pd.to_timedelta(rng.integers(5, size=n_rows), "D"),
            "call": pd.to_timedelta(rng.integers(600, size=n_rows), "s"),
        }
    )


def quick(**settings):
    return RBMSynthesizer(MixedRBM(8, n_iter=2), random_state=0, **settings)


REAL = orders()


@pytest.fixture(scope="module")
def model():
    return RBMSynthesizer(random_state=0).fit(REAL)


@pytest.fixture(scope="module")
def drawn(model):
    return model.sample(3000, random_state=0)


def test_rows_have_the_dtypes_ranges_and_resolutions_of_the_table(drawn):
    assert drawn.dtypes.equals(REAL.dtypes)
    for name in ("age", "stars", "amount", "fee", "income", "placed", "sent", "call"):
        assert drawn[name].dropna().between(REAL[name].min(), REAL[name].max()).all()
    assert drawn["amount"].round(2).equals(drawn["amount"])
    assert not (drawn["income"].dropna() % 500).any()
    assert drawn["sent"].dt.normalize().equals(drawn["sent"])
    assert drawn["call"].dt.round("s").equals(drawn["call"])
    assert (drawn["amount"] == 0).mean() == pytest.approx(0.6, abs=0.04)


def test_cells_are_missing_where_the_other_columns_say(drawn):
    shares, real = (x["income"].isna().groupby(x["tier"]).mean() for x in (drawn, REAL))
    assert shares.to_numpy() == pytest.approx(real.to_numpy(), abs=0.07)
    assert not drawn.drop(columns="income").isna().any(axis=None)


def test_the_exact_rules_are_found_and_kept(model, drawn):
    assert model.dependencies_ == {"country": "city"}
    assert ("placed", "sent") in model.ordered_pairs_
    assert (drawn["city"].map(CITIES) == drawn["country"].astype(str)).all()
    waits = (drawn["sent"] - drawn["placed"]).dt.days
    assert sorted(waits.unique()) == [0, 1, 2, 3, 4]


def test_identifiers_are_fresh_and_the_model_keeps_none(model, drawn):
    assert model.identifiers_ == ["order_id", "email"]
    for name in model.identifiers_:
        assert drawn[name].is_unique
        assert not drawn[name].isin(REAL[name]).any()
    assert "example.org" not in repr(model.__getstate__())


def test_rows_pass_for_real_and_are_no_copies(model, drawn):
    tables = (x.drop(columns=model.identifiers_) for x in (REAL, drawn, orders(seed=1)))
    report = sample_report(*tables)
    assert report.detection_auc < 0.62
    assert report.nearer_to_training < 0.57
    assert report.copied == 0


def test_a_small_table_is_not_learnt_by_heart():
    train, held = np.split(np.random.default_rng(0).permutation(load_wine().data), 2)
    report = sample_report(
        train, RBMSynthesizer(random_state=0).fit(train).sample(2000), held
    )
    assert report.nearer_to_training < 0.65
    assert report.copied == 0


@pytest.mark.parametrize(
    "conditions",
    [
        {"tier": "gold", "age": 30},
        {"country": "AT"},
        {"amount": 12.34, "is_gift": True},
        {"sent": pd.Timestamp("2022-06-01")},
    ],
)
def test_conditions_are_met_exactly_and_under_the_rules(model, conditions):
    rows = model.sample(100, conditions=conditions)
    assert all((rows[name] == x).all() for name, x in conditions.items())
    assert (rows["city"].map(CITIES) == rows["country"].astype(str)).all()
    assert (rows["sent"] - rows["placed"]).dt.days.between(0, 4).all()


def test_the_other_columns_follow_a_condition(model):
    rows = model.sample(1500, conditions={"tier": "gold"}, random_state=0)
    real = REAL[REAL["tier"] == "gold"]
    assert stats.ks_2samp(rows["amount"], real["amount"]).statistic < 0.1
    rows = model.sample(1500, conditions={"income": None}, random_state=0)
    assert rows["income"].isna().all()
    share = (REAL["tier"][REAL["income"].isna()] == "gold").mean()
    assert (rows["tier"] == "gold").mean() == pytest.approx(share, abs=0.07)


def test_a_frame_of_conditions_has_a_row_for_each_sample(model):
    wanted = REAL[["stars", "city", "income"]][:50]
    assert model.sample(conditions=wanted)[wanted.columns].equals(wanted)
    with pytest.raises(ValueError, match="has 50 rows, but n_samples is 7"):
        model.sample(7, conditions=wanted)


@pytest.mark.parametrize(
    ("conditions", "message"),
    [
        ({"tier": "Gold"}, r"'tier' .* never had.* Use one of \['gold', 'plain'\]"),
        ({"age": 150}, "'age' .* never had.* from 18 to 79"),
        ({"stars": 2.5}, "'stars' .* never had"),
        ({"age": None}, "'age' .* never had"),
        ({"age": "old"}, "'age' is of the wrong type"),
        ({"age": [20, 30]}, "'age' has several values"),
        ({"colour": "red"}, "'colour', which X does not have"),
        ({"email": "a@example.org"}, "'email' is an identifier"),
        ({"city": "Bern", "country": "FR"}, "'city' settles 'country'"),
    ],
)
def test_an_impossible_condition_is_an_error(model, conditions, message):
    with pytest.raises(ValueError, match=message):
        model.sample(5, conditions=conditions)


def test_is_valid_filters_the_rows_or_soon_gives_up():
    model = quick(is_valid=lambda rows: rows["age"] > 70).fit(REAL)
    rows = model.sample(200)
    assert (len(rows), rows["age"].min() > 70, rows["email"].is_unique) == (200, 1, 1)
    asked = []

    def never(rows):
        asked.append(len(rows))
        return rows["age"] < 0

    with pytest.raises(ValueError, match="rejected by is_valid"):
        model.set_params(is_valid=never).sample(100_000)
    assert sum(asked) < 5000
    with pytest.raises(ValueError, match="True or False for each row"):
        model.set_params(is_valid=lambda rows: True).sample(5)


def test_identifiers_can_be_named_or_turned_off():
    X = REAL[["order_id", "age", "stars"]]
    assert quick(identifiers=["age"], entity=None).fit(X).identifiers_ == ["age"]
    rows = quick(identifiers=None).fit(X).sample(50)
    assert rows["order_id"].between(5000, 6200).all()


def test_a_polars_frame_comes_back_as_one():
    X = pl.from_pandas(REAL[:300]).with_columns(
        pl.col("placed").cast(pl.Date), pl.col("income").cast(pl.Int32), nothing=None
    )
    rows = quick().fit(X).sample(200, conditions={"tier": "gold"})
    assert rows.schema == X.schema
    assert 0 < rows["income"].null_count() < 200


@pytest.mark.parametrize("backend", ["numpy_nullable", "pyarrow"])
def test_nullable_dtypes_come_back_even_of_a_column_with_no_values(backend):
    X = REAL[:300].assign(empty=1).convert_dtypes(dtype_backend=backend)
    X["empty"] = X["empty"].mask(X["age"] > 0)
    rows = quick().fit(X).sample(50)
    assert rows.dtypes.equals(X.dtypes)
    assert rows["empty"].isna().all()


def test_free_text_is_never_repeated():
    X = REAL[["age"]].assign(note=[f"Rang at {k} about a parcel" for k in range(1200)])
    assert not quick().fit(X).sample(100)["note"].str.contains("parcel").any()


def test_one_row_is_refused():
    with pytest.raises(ValueError, match=r"1 sample.* Pass more rows"):
        quick().fit(REAL[:1])


def test_weights_set_the_shares():
    X = REAL[["tier", "age"]]
    model = RBMSynthesizer(MixedRBM(8), random_state=0)
    rows = model.fit(X, None, np.where(X["tier"] == "gold", 3, 1)).sample(2000)
    assert (rows["tier"] == "gold").mean() == pytest.approx(0.5, abs=0.05)


def test_the_score_prefers_a_trained_model():
    train, held = (x[["tier", "amount", "income"]] for x in (REAL, orders(seed=1)))
    scores = [
        RBMSynthesizer(MixedRBM(8, n_iter=n), random_state=0).fit(train).score(held)
        for n in (0, "auto")
    ]
    assert scores[1] > scores[0] + 0.25


def people(n_rows=400):
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "income": rng.lognormal(10, 1, n_rows).round(),
            "bmi": rng.normal(25, 4, n_rows).round(2),
            "age": rng.integers(18, 80, n_rows),
            "ward": rng.choice(list("abcdef"), n_rows),
            "name": [f"Person {k}" for k in range(n_rows)],
        }
    )


@pytest.mark.parametrize("has_visits", [False, True])
def test_people_with_several_rows_are_not_copied(has_visits):
    X = pd.concat([people()] * 3)
    if has_visits:
        X = X.assign(USERID=X.index * 7919, pulse=np.arange(1200) % 47)
    model = quick().fit(X)
    assert model.dependencies_ == {}
    assert model.identifiers_ == ["name", "USERID"][: 1 + has_visits]
    assert model.sample(500).merge(X, on=["income", "bmi", "age"]).empty


@pytest.mark.parametrize(
    "cells",
    [
        [f"u{k % 30}@example.org" for k in range(400)],
        [f"{k % 30:08x}-0000-4000-8000-00000000abcd" for k in range(400)],
        [f"{k * 7919:08}" for k in range(400)],
        [0, *range(399)],
        ["none"] * 20 + [f"Rang at {k}" for k in range(380)],
    ],
    ids=["addresses", "uuids", "padded", "one repeat", "notes"],
)
def test_identifiers_are_found_by_their_cells_alone(cells):
    assert quick().fit(people()[["age"]].assign(x=cells)).identifiers_ == ["x"]


def test_amounts_held_as_text_are_not_taken_for_identifiers():
    X = people()[["age", "bmi"]]
    with pytest.warns(UserWarning, match="'bmi' seems to hold numbers as text"):
        quick().fit(X.assign(bmi=X["bmi"].map("${:.2f}".format)))
    with pytest.raises(ValueError, match="'bmi' holds numbers as text"):
        quick().fit(X.assign(bmi=["?", *X["bmi"][1:].astype(str)]))


def test_whole_weights_do_not_make_real_cells_come_back():
    X = people()[["income", "age"]]
    rows = quick().fit(X, None, np.full(400, 3)).sample(500)
    assert rows["income"].isin(X["income"]).mean() < 0.2


@pytest.mark.parametrize(
    "holed", [["country", "gross", "sent"], ["city", "net", "placed"], None]
)
def test_missing_cells_disable_no_rule(holed):
    X = REAL[["city", "country", "placed", "sent"]].assign(net=people(1200)["income"])
    X["gross"] = 1.25 * X["net"]
    gaps = np.random.default_rng(0).random(X.shape) < 0.1
    X = X.mask(gaps & X.columns.isin(holed or X.columns))
    model = quick().fit(X)
    for conditions in (None, {"country": "AT"}, {"city": "Bern"}):
        rows = model.sample(800, conditions=conditions, random_state=0)
        full = rows.dropna()
        assert (full["city"].map(CITIES) == full["country"].astype(str)).all()
        assert (full["gross"] == 1.25 * full["net"]).all()
        assert (full["sent"] - full["placed"]).dt.days.between(0, 4).all()
        free = X.columns.drop(list(conditions or ()))
        assert (rows[free].isna().mean() - X[free].isna().mean()).abs().max() < 0.05


def test_a_category_is_missing_exactly_where_a_number_says():
    X = REAL[["age"]].assign(pension=REAL["tier"].mask(REAL["age"] < 65))
    rows = quick().fit(X).sample(500)
    assert rows["pension"].isna().equals(rows["age"] < 65)


def test_a_number_that_settles_another_does_so_by_a_curve():
    X = people()[["bmi"]].assign(square=lambda x: x["bmi"] ** 2)
    model = quick().fit(X)
    rows = model.sample(500, random_state=0)
    errors = (rows["square"] / rows["bmi"] ** 2 - 1).abs()
    assert errors.median() < 0.001
    assert errors.max() < 0.15  # The curve goes straight on beyond its outer knots.
    assert model.sample(conditions={"bmi": 24.5})["square"][0] == pytest.approx(
        600, abs=1
    )
    assert model.sample(conditions={"square": 625})["bmi"][0] == pytest.approx(
        25, abs=0.02
    )


def test_a_code_that_settles_another_takes_only_its_own_cells_as_conditions():
    X = REAL[["stars"]].assign(code=10 * (REAL["age"] % 25))
    X["zone"] = X["code"].map(lambda x: "abc"[x**2 % 7 % 3])
    with pytest.raises(ValueError, match="its own cells, since it goes with 'zone'"):
        quick().fit(X).sample(conditions={"code": 15})


@pytest.mark.parametrize("zone", ["Europe/Paris", "dateutil/Europe/Paris"])
def test_midnights_stay_midnights_and_in_order_through_summer_time(zone):
    X = REAL[["placed", "sent"]].assign(sent=REAL["sent"] + pd.Timedelta(days=1))
    if zone.startswith("dateutil"):  # Earlier ones cannot read every zone's file.
        pytest.importorskip("pandas", minversion="3")
    X = X.apply(lambda x: x.dt.tz_localize(zone))
    rows = quick().fit(X).sample(3000)
    assert rows.dtypes.equals(X.dtypes)
    assert (rows["placed"] < rows["sent"]).all()
    assert not rows["sent"].dt.hour.any()


def test_objects_come_back_as_their_kind_and_an_empty_category_as_it_was():
    X = REAL[["is_gift", "stars"]].astype(object)
    X["empty"] = pd.Categorical([None] * len(X))
    rows = quick().fit(X).sample(5)
    assert rows.dtypes.tolist()[:2] == [bool, int]
    assert (rows["empty"].dtype, rows["empty"].count()) == ("category", 0)


def test_a_band_that_is_missing_for_low_numbers_leaves_those_alone():
    X = REAL[["age"]].assign(decade=(REAL["age"] // 10).where(REAL["age"] >= 60))
    rows = quick().fit(X).sample(2000)
    assert rows["age"].mean() == pytest.approx(X["age"].mean(), abs=2)
    assert rows["decade"].equals((rows["age"] // 10).where(rows["age"] >= 60))
