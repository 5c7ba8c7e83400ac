"""No person is in a synthesizer's rows, or in its stored state."""

import pickle
import uuid
from datetime import date, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from skrbm import MixedRBM, RBMSynthesizer
from skrbm.diagnostics import sample_report

pytestmark = pytest.mark.filterwarnings("ignore:Column .* (is taken|seems) to")


def quick(**settings):
    return RBMSynthesizer(MixedRBM(8, n_iter=2), random_state=0, **settings)


def words(rng, n, length=9):
    return ["".join(x) for x in rng.choice(list("bcdfghklmnprstvz"), (n, length))]


def stored_numbers(state):
    """Every number in a stored state, at any depth."""
    if hasattr(state, "get_params"):
        state = state.__getstate__()
    if isinstance(state, dict):
        state = list(state.values())
    if isinstance(state, list | tuple):
        return np.concat([[], *map(stored_numbers, state)])
    is_numeric = np.asarray(state).dtype.kind in "iuf"
    return np.ravel(state).astype(float) if is_numeric else np.zeros(0)


def assert_no_text(texts, model, rows):
    stored, shown = pickle.dumps(model), pickle.dumps(rows)
    assert [x for x in texts if x.encode() in stored or x.encode() in shown] == []


def assert_no_more_often(drawn, held_out, n_drawn, n_held_out):
    """Two shares of independent cases, to within four standard errors."""
    share = (drawn * n_drawn + held_out * n_held_out) / (n_drawn + n_held_out)
    error = np.sqrt(share * (1 - share) * (1 / n_drawn + 1 / n_held_out))
    assert drawn <= held_out + 4 * error


#: From a generator and a number of people to their distinct keys.
KEYS = {
    "text": lambda rng, n: pd.Series(words(rng, n)),
    "objects": lambda rng, n: pd.Series(words(rng, n), dtype=object),
    "category": lambda rng, n: pd.Series(words(rng, n), dtype="category"),
    "bytes": lambda rng, n: pd.Series([x.encode() for x in words(rng, n)]),
    "uuid": lambda rng, n: pd.Series(
        [uuid.UUID(bytes=rng.bytes(16)) for _ in range(n)]
    ),
    "serial": lambda rng, n: pd.Series(rng.permutation(n) + 1, dtype="int16"),
    "sparse": lambda rng, n: pd.Series(rng.choice(10**9, n, False), dtype="Int64"),
    "huge": lambda rng, n: pd.Series(2**62 + rng.choice(10**6, n, False)),
    "numbered category": lambda rng, n: pd.Series(rng.permutation(n), dtype="category"),
    "whole floats": lambda rng, n: pd.Series(rng.choice(10**7, n, False) * 1.0),
    "fractions": lambda rng, n: pd.Series(rng.random(n)),
    "halves": lambda rng, n: pd.Series(rng.permutation(n) + 0.5),
    "times": lambda rng, n: pd.Series(rng.choice(10**9, n, False).astype("M8[s]")),
    "days": lambda rng, n: pd.Series(
        [date(2020, 1, 1) + timedelta(int(k)) for k in rng.permutation(n)]
    ),
    "durations": lambda rng, n: pd.Series(rng.choice(10**8, n, False).astype("m8[s]")),
}


def random_people(rng, key_kind, n_people):
    """Twice so many people, of whom some of the columns are left out at random."""
    n = 2 * n_people
    people = pd.DataFrame(
        {
            "key": KEYS[key_kind](rng, n),
            "born": (rng.integers(-9000, 9000, n) * 86400).astype("M8[s]"),
            "blood": rng.choice(["O", "A", "B"], n),
            "area": rng.choice(list("nesw"), n),
            "street": words(rng, n),
            "salary": rng.lognormal(10, 0.5, n).round(2),
        }
    )
    return people.drop(columns=[x for x in ("street", "salary") if rng.random() < 0.5])


@pytest.mark.parametrize(("seed", "key_kind"), list(enumerate(KEYS)))
def test_no_person_of_a_random_table_comes_out(seed, key_kind):
    rng = np.random.default_rng(seed)
    n_people, most = rng.integers(40, 100), rng.choice([2, 8, 50])
    everyone = random_people(rng, key_kind, n_people)
    people, others = everyone[:n_people], everyone[n_people:]
    who = rng.permutation(np.repeat(people.index, rng.integers(1, most + 1, n_people)))
    diaries = np.array(words(rng, n_people))
    table = people.loc[who].assign(
        pulse=rng.normal(70, 9, len(who)).round(),
        # One person writes the same thing at many visits.
        note=np.where(rng.random(len(who)) < 0.4, diaries[who], "fine"),
    )
    table = table[rng.permutation(table.columns)]
    names = dict(zip(words(rng, table.shape[1], 5), table.columns, strict=True))
    model = RBMSynthesizer(MixedRBM(32, n_iter=15), random_state=seed)
    rows = model.fit(table.set_axis(list(names), axis=1)).sample(40 * most + 200)
    rows = rows.rename(columns=names)

    keys = [x.decode() if key_kind == "bytes" else str(x) for x in people["key"]]
    keys = keys if key_kind in ("text", "objects", "category", "bytes", "uuid") else []
    assert_no_text([*keys, *diaries, *people.get("street", [])], model, rows)
    assert not set(rows["key"]) & set(people["key"])
    assert list(map(str, rows.dtypes)) == list(map(str, table.dtypes))

    entity = names[model.entity_]
    fixed = list(people.columns.drop([entity, "key"]))
    assert (rows.groupby(entity, observed=True)[fixed].nunique() == 1).all(axis=None)
    drawn, stored = rows.drop_duplicates(entity), stored_numbers(model)
    record = [x for x in ("born", "salary") if x in people]
    for columns in [*([x] for x in record), ["born", "blood", "area"]]:
        real = people[columns].drop_duplicates()
        shares = (len(x.merge(real)) / len(x) for x in (drawn, others))
        assert_no_more_often(*shares, len(drawn), len(others))
    if "salary" in people:
        assert np.isin(people["salary"], stored).mean() < 0.05


def clinic(n_people=120, n_visits=4, seed=0):
    rng = np.random.default_rng(seed)
    people = pd.DataFrame(
        {
            "who": words(rng, n_people),
            "home": words(rng, n_people),
            "born": (rng.integers(-9000, 9000, n_people) * 86400).astype("M8[s]"),
            "district": rng.choice([f"D{k}" for k in range(12)], n_people),
            "illness": rng.choice(["flu", "gout", "mumps"], n_people),
        }
    )
    visits = people.loc[people.index.repeat(n_visits)].reset_index(drop=True)
    return people, visits.assign(weight=rng.normal(75, 9, len(visits)).round(1))


def test_repeated_visits_give_no_name_address_or_record_away():
    people, visits = clinic()
    with pytest.warns(UserWarning, match="'who' is taken to say whose row it is"):
        model = RBMSynthesizer(random_state=0).fit(visits)
    rows = model.sample(1000)
    assert_no_text([*people["who"], *people["home"]], model, rows)
    assert len(rows.merge(people[["born", "district", "illness"]])) < 10


def test_many_visits_are_not_many_votes_for_a_record():
    """Each trait is common, but each person's eight traits together are not."""
    rng, traits = np.random.default_rng(0), list("abcdefgh")
    people, others = (
        pd.DataFrame(rng.choice(list("xyz"), (60, 8)), columns=traits) for _ in range(2)
    )
    visits = people.loc[people.index.repeat(30)].reset_index(names="patient_id")
    visits["pulse"] = rng.normal(70, 9, len(visits)).round()

    def share_of_real(**settings):
        model = RBMSynthesizer(random_state=0, **settings).fit(visits)
        rows = model.sample(12_000)[::30]
        return len(rows.merge(people)) / len(rows)

    assert len(others.merge(people)) <= 1
    assert share_of_real() < 0.04
    assert share_of_real(entity=None) > 0.1


@pytest.mark.parametrize(
    "make",
    [
        lambda r: [
            f"+44 7{r(100, 999)} {r(100, 999)} {r(100, 999)}" for _ in range(500)
        ],
        lambda r: [f"+447{r(10**8, 10**9)}" for _ in range(500)],
        lambda r: [f"10.{r(1, 255)}.{r(100, 255)}.{r(100, 255)}" for _ in range(500)],
        lambda r: r(4 * 10**15, 5 * 10**15, 80)[r(80, size=500)],
        lambda r: r(10**9, 10**10, 150).repeat([36] * 10 + [1] * 140),
        lambda r: r(10**15, 10**16, 80).astype(str)[r(80, size=500)],
    ],
    ids=[
        "phones",
        "phones as digits",
        "addresses",
        "cards",
        "busy accounts",
        "cards as text",
    ],
)
def test_identifiers_that_look_like_numbers_are_not_copied(make):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"a": make(rng.integers), "b": rng.normal(size=500)})
    model = quick().fit(table)
    rows = model.sample(1000)
    assert not rows["a"].isin(table["a"]).any()
    assert_no_text(map(str, table["a"]), model, rows)
    assert not np.isin(pd.to_numeric(table["a"], "coerce"), stored_numbers(model)).any()


@pytest.mark.parametrize(
    "hold",
    [
        lambda x: x,
        lambda x: x.astype({"note": "category"}),
        lambda x: pl.from_pandas(x).cast({"note": pl.Enum(sorted({*x["note"]}))}),
        lambda x: pa.table(x.astype({"note": "category"})),
    ],
    ids=["text", "category", "enum", "dictionary"],
)
@pytest.mark.parametrize(
    "settings", [{}, {"identifiers": None, "visible_types": {"note": "categorical"}}]
)
def test_only_the_stock_answers_of_free_text_come_out(hold, settings):
    rng = np.random.default_rng(0)
    private = words(rng, 150) + 4 * words(rng, 5)
    notes = private + ["yes"] * 300 + ["later"] * 125 + ["never"] * 5
    table = hold(pd.DataFrame({"note": notes, "x": rng.normal(size=600)}))
    model = quick(**settings).fit(table)
    rows = model.sample(3000)
    assert_no_text(private, model, rows)
    shares = pd.Series(np.asarray(rows["note"])).value_counts(normalize=True)
    assert set(shares.index) == {"yes", "later", "never", "(other)"}
    assert shares["(other)"] == pytest.approx(170 / 600, abs=0.05)


def test_too_few_rare_labels_for_a_pool_and_unused_ones_are_dropped():
    cells = ["common"] * 60 + ["usual"] * 38 + ["Quixote"] * 2
    column = pd.Categorical(cells, ["usual", "Dulcinea", "Quixote", "common"])
    model = quick().fit(pd.DataFrame({"a": column}))
    rows = model.sample(500)
    assert_no_text(["Quixote", "Dulcinea"], model, rows)
    assert list(rows["a"].cat.categories) == ["usual", "common"]
    assert rows["a"].notna().all()


def test_a_column_that_few_people_filled_in_comes_out_empty():
    table = pd.DataFrame({"x": np.arange(60) % 3, "debt": np.nan, "alias": None})
    table.loc[:2, ["debt", "alias"]] = [[4321.5, "Zorro"]] * 3
    model = quick().fit(table)
    rows = model.sample(300)
    assert_no_text(["Zorro"], model, rows)
    assert 4321.5 not in stored_numbers(model)
    assert rows[["debt", "alias"]].isna().all(axis=None)


@pytest.mark.parametrize("numeric_type", ["binned", "gaussian"])
def test_long_numbers_cannot_be_read_from_the_stored_model(numeric_type):
    """Nor from the columns and rules that are derived from them."""
    rng = np.random.default_rng(0)
    x = rng.choice(9 * 10**9, 600, replace=False) + 10**9
    fees = rng.choice(10**8, 600, replace=False)
    table = pd.DataFrame(
        {"a": x, "twice": 2 * x, "later": x + fees, "band": x // 10**9}
    )
    model = quick(numeric_type=numeric_type).fit(table)
    assert model.dependencies_.keys() == {"twice", "band"}
    secrets = np.concat([x, 2 * x, x + fees, fees])
    assert not np.isin(secrets, np.rint(stored_numbers(model))).any()
    assert not np.isin(model.sample(2000).drop(columns="band"), secrets).any()


def test_a_tail_keeps_its_weight_with_new_values():
    rng = np.random.default_rng(0)
    claims = rng.gamma(2, 400, 3000).round()
    claims[:9] = rng.uniform(3e5, 5e5, 9).round()
    table = pd.DataFrame({"claim": claims, "age": rng.normal(50, 8, 3000).round()})
    rows = quick().fit(table).sample(40_000)
    assert rows["claim"].mean() == pytest.approx(claims.mean(), rel=0.25)
    assert not rows["claim"].isin(claims[:9]).any()
    assert (rows.max() < table.max()).all()
    assert (rows.min() > table.min()).all()


def test_real_extremes_are_still_conditions():
    table = clinic(400, 1)[1][["born", "weight"]]
    wanted = table.loc[[*table.idxmin(), *table.idxmax()]].reset_index(drop=True)
    assert quick().fit(table).sample(conditions=wanted).equals(wanted)


def test_rare_pairs_of_a_lookup_are_not_stored_and_common_ones_hold():
    rng = np.random.default_rng(0)
    sizes = [90] * 10 + [1] * 12
    towns = pd.DataFrame({"town": words(rng, 22), "region": [*"NS"] * 11})
    table = towns.loc[towns.index.repeat(sizes)].assign(x=rng.normal(size=sum(sizes)))
    model = quick().fit(table)
    assert (model.entity_, model.dependencies_) == (None, {"region": "town"})
    for conditions in (None, {"region": "S"}):
        rows = model.sample(3000, conditions=conditions)
        assert_no_text(towns["town"][10:], model, rows)
        assert len(rows.merge(towns)) == np.sum(rows["town"] != "(other)")
    rows = model.sample(200, conditions={"town": "(other)"})
    assert set(rows["region"]) == {"N", "S"}


def test_copies_of_a_row_are_one_person():
    people = clinic(100, 1)[1]
    model = quick().fit(pd.concat([people] * 6))
    rows = model.sample(500)
    assert model.entity_ is None
    assert_no_text(people["who"], model, rows)
    assert rows["born"].isin(people["born"]).mean() < 0.05


def test_people_are_safe_whichever_key_is_taken_for_the_entity():
    """An order has several lines, and a customer several orders."""
    people, orders = clinic(40, 6)
    orders["order_id"] = orders.index
    lines = orders.loc[orders.index.repeat(5)].assign(count=np.arange(1200) % 7)
    model = quick().fit(lines)
    rows = model.sample(1000)
    assert_no_text([*people["who"], *people["home"]], model, rows)
    assert rows["born"].isin(people["born"]).mean() < 0.05


def test_a_customer_counts_once_however_many_orders_they_place():
    orders = pd.DataFrame({"order_id": range(240), "customer_id": np.arange(240) // 8})
    orders["note"] = np.where(orders.index < 6, "harpoons", "none")
    lines = orders.loc[orders.index.repeat(6)].assign(count=np.arange(1440) % 7)
    model = quick().fit(lines)
    assert model.entity_ == "order_id"
    assert_no_text(["harpoons"], model, model.sample(1000))


@pytest.mark.parametrize(
    ("key", "sizes"), [("serial", [30] * 40), ("times", [30] * 10 + [1] * 90)]
)
def test_two_common_traits_are_enough_to_show_a_person(key, sizes):
    people = random_people(np.random.default_rng(0), key, len(sizes))[: len(sizes)]
    table = people.loc[people.index.repeat(sizes), ["key", "blood", "area"]]
    table = table.assign(x=np.random.default_rng(0).random(len(table)))
    assert quick().fit(table.rename(columns={"key": "a"})).entity_ == "a"


def test_typos_and_gaps_do_not_hide_a_person():
    (people, visits), rng = clinic(100, 8), np.random.default_rng(1)
    visits = visits[["who", "born", "illness", "weight"]].mask(
        rng.random((800, 4)) < 0.1
    )
    visits.loc[rng.choice(800, 12), "born"] += pd.Timedelta(days=1)
    model = quick().fit(visits)
    assert (model.entity_, model.fixed_columns_) == ("who", ["born", "illness"])
    assert_no_text(people["who"], model, model.sample(500))


def test_min_count_1_keeps_every_value():
    table = pd.DataFrame({"a": [*"xxxxxxxxyz"] * 2, "b": [0] * 19 + [7]})
    rows = quick(min_count=1, entity=None).fit(table).sample(1000)
    assert (set(rows["a"]), set(rows["b"])) == ({*"xyz"}, {0, 7})


def test_too_few_people_are_refused():
    with pytest.raises(ValueError, match=r"4 sample.* at least 5 people"):
        quick(entity="who").fit(clinic(4, 30)[1])


def test_the_report_shows_real_people_beside_their_held_out_rate():
    (_, real), (_, held_out) = clinic(), clinic(seed=1)
    # These rows have new names and new weights, so none is a copy.
    leaky = real.assign(who="new" + real["who"], weight=held_out["weight"] + 0.05)
    report = sample_report(real, leaky, held_out)
    assert (report.copied, report.real_people) == (0, (1, 0))
    assert report.rare_values["home"] == (1, 0)
    assert report.rare_values["who"] == report.rare_values["illness"] == (0, 0)
    assert report.rare_values["born"] == (1, held_out["born"].isin(real["born"]).mean())
    assert "real_people=<1.000, held out 0.000>" in repr(report)

    partly = pd.concat([leaky[:48], clinic(seed=2)[1][48:]])
    assert sample_report(real, partly, held_out).real_people == (0.1, 0)
    assert (
        sample_report(real, leaky, entity=None, min_count=4).rare_values["home"][0] == 0
    )
    safe = sample_report(real, quick().fit(real).sample(2000), held_out)
    assert safe.rare_values["home"] == (0, 0)
    assert_no_more_often(*safe.real_people, 500, 120)


@pytest.mark.parametrize(
    "sizes", [[40] + [1] * 30, [9, 9] + [1] * 200, [45] * 20], ids=["one", "two", "few"]
)
def test_a_few_frequent_people_are_found(sizes):
    people = clinic(len(sizes), 1)[0][["who", "home"]]
    table = people.loc[people.index.repeat(sizes)]
    model = quick().fit(table.assign(x=np.random.default_rng(0).random(len(table))))
    assert_no_text([*people["who"], *people["home"]], model, model.sample(500))


@pytest.mark.parametrize("entity", ["auto", "who"])
def test_a_frequent_person_who_moved_is_no_filler(entity):
    table = clinic(100, 3)[1][["who", "home", "weight"]].assign(note="fine")
    table.loc[:29, ["who", "note"]] = "Ishmael", "harpooned"
    table.loc[:29, "home"] = ["Pequod", "Nantucket", "Rachel"] * 10
    model = quick(entity=entity).fit(table)
    assert_no_text(["harpooned", "Pequod"], model, model.sample(1000))


def test_guests_who_share_one_key_do_not_hide_the_customers():
    (people, table), guests = clinic(), clinic(300, 1, seed=1)[1].assign(who="guest")
    model = quick().fit(pd.concat([table, guests]))
    assert "born" in model.fixed_columns_
    assert_no_text(people["home"], model, model.sample(500))


def test_a_few_patients_are_found_by_the_name_of_their_column():
    table = pd.DataFrame({"patient_id": np.arange(600) % 12, "note": "fine"})
    table["x"] = np.random.default_rng(0).random(600)
    table.loc[table["patient_id"].eq(3) & table["x"].lt(0.5), "note"] = "harpooned"
    model = quick().fit(table)
    assert_no_text(["harpooned"], model, model.sample(1000))


@pytest.mark.parametrize("numeric_type", ["binned", "gaussian"])
@pytest.mark.parametrize("payout", [123456.78, 1.0])
def test_one_payout_among_zeros_is_not_stored_and_harms_nothing(numeric_type, payout):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"paid": [payout] + [0] * 99, "x": rng.normal(size=100)})
    model = quick(numeric_type=numeric_type).fit(table)
    rows = model.sample(3000)
    assert not np.isin([123456.78, 12345678], stored_numbers(model)).any()
    assert rows["paid"].max() < payout
    assert rows["x"].mean() == pytest.approx(table["x"].mean(), abs=0.15)


def test_unique_names_are_replaced_even_at_min_count_1():
    assert quick(min_count=1).fit(clinic(80, 1)[1]).identifiers_ == ["who", "home"]


def test_the_report_needs_no_entity_to_see_values_that_new_people_never_have():
    real, held_out = (clinic(6, 40, seed)[1][["who", "weight"]] for seed in (0, 1))
    assert sample_report(real, real, held_out).rare_values["who"] == (1, 0)


@pytest.mark.parametrize("name", ["gain", "weight", "bill"])
def test_a_quantity_whose_few_repeats_settle_a_trait_is_no_entity(name):
    generator = np.random.default_rng(0)
    sums = generator.choice(9000, 60, replace=False) + 100
    classes, picks = generator.integers(2, size=60), np.arange(2000) % 60
    others = {
        "gain": 0,
        "weight": generator.choice(10**6, 2000, replace=False),
        "bill": generator.integers(-20_000, 10**6, size=2000),
    }
    is_shared = np.arange(2000) < 200
    table = pd.DataFrame({name: np.where(is_shared, sums[picks], others[name])})
    table["class"] = np.where(is_shared, classes[picks], picks % 2)
    if name == "bill":
        table["next"] = np.where(is_shared, sums[::-1][picks], others[name][::-1])
    table["age"] = generator.integers(20, 80, size=2000)
    assert quick().fit(table).entity_ is None


@pytest.mark.parametrize("n_single", [0, 2000])
def test_negative_codes_among_peoples_numbers_do_not_hide_them(n_single):
    generator, n = np.random.default_rng(0), 300 + n_single
    people = pd.DataFrame(
        generator.integers([80, 50, 2], size=(n, 3)), columns=[*"abc"]
    )
    people["who"] = np.r_[-1, -9, generator.choice(9000, n - 2, replace=False)]
    table = people.loc[np.r_[np.arange(1500) % 300, 300:n]]
    table = table.assign(paid=generator.normal(size=len(table)))
    assert quick().fit(table).entity_ == "who"


@pytest.mark.parametrize("step", [100, 0.5])
def test_a_few_odd_cells_leave_a_column_its_resolution(step):
    cells = step * np.random.default_rng(0).integers(100, 900, size=1000)
    cells[:3] = np.round(cells[:3] + 0.14 * step, 2)
    drawn = quick().fit(pd.DataFrame({"price": cells})).sample(500)
    assert (drawn["price"] % step == 0).all()


def test_a_number_in_as_many_rows_as_min_count_may_be_a_person():
    generator = np.random.default_rng(0)
    numbers = generator.choice(10**6, 2000, replace=False)
    table = pd.DataFrame({"number": numbers, "class": generator.integers(2, size=2000)})
    table = pd.concat([table, table[:60], table[:60]], ignore_index=True)
    table["age"] = generator.integers(20, 80, size=len(table))
    assert [quick(min_count=n).fit(table).entity_ for n in (3, 4)] == ["number", None]
