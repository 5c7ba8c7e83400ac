"""People are told from towns, and their rows come out together."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats

from skrbm import MixedRBM, RBMSynthesizer


def quick(**settings):
    return RBMSynthesizer(MixedRBM(8, n_iter=2), random_state=0, **settings)


def visits(n_people=250, seed=0):
    """Smokers come more often, and have a higher pulse."""
    rng = np.random.default_rng(seed)
    smokes = rng.random(n_people) < 0.3
    people = pd.DataFrame(
        {
            "patient_id": np.arange(n_people),
            "smokes": smokes,
            "height": rng.normal(170, 9, n_people).round(1),
        }
    )
    sizes = rng.geometric(np.where(smokes, 0.08, 0.4))
    rows = people.loc[people.index.repeat(sizes)].reset_index(drop=True)
    pulse = rng.normal(65 + 15 * rows["smokes"], 5).round()
    return rows.assign(pulse=pulse, visit_id=rng.permutation(len(rows)))


REAL = visits()


@pytest.fixture(scope="module")
def model():
    return RBMSynthesizer(random_state=0).fit(REAL)


@pytest.fixture(scope="module")
def drawn(model):
    return model.sample(8000, random_state=0)


def test_fresh_people_agree_on_their_fixed_columns(model, drawn):
    assert (model.entity_, model.fixed_columns_) == ("patient_id", ["smokes", "height"])
    assert len(drawn) == 8000
    assert drawn.dtypes.equals(REAL.dtypes)
    assert drawn["patient_id"].is_monotonic_increasing
    assert drawn["patient_id"].min() > REAL["patient_id"].max()
    assert drawn["visit_id"].is_unique
    spreads = drawn.groupby("patient_id").nunique().max()
    assert (spreads["smokes"], spreads["height"], spreads["pulse"] > 5) == (1, 1, True)


def test_people_and_not_rows_set_the_shares(drawn):
    ours, theirs = (x.groupby("patient_id") for x in (drawn, REAL))
    assert stats.ks_2samp(ours.size(), theirs.size()).statistic < 0.1
    assert ours.size().mean() == pytest.approx(theirs.size().mean(), rel=0.2)
    shares = [x["smokes"].first().mean() for x in (ours, theirs)]
    assert shares[0] == pytest.approx(shares[1], abs=0.06)
    assert REAL["smokes"].mean() > shares[1] + 0.3


def test_rows_and_their_number_follow_the_fixed_columns(drawn):
    pulses = drawn.groupby("smokes")["pulse"].mean()
    assert pulses.to_numpy() == pytest.approx([65, 80], abs=3)
    sizes = drawn.groupby(["smokes", "patient_id"]).size().groupby("smokes").mean()
    assert sizes[True] > 2 * sizes[False]


def test_conditions_hold_for_each_row_of_a_person(model):
    rows = model.sample(300, conditions={"smokes": True, "pulse": 77})
    assert (rows["smokes"].all(), set(rows["pulse"])) == (True, {77})
    assert rows["patient_id"].nunique() < 100
    wanted = REAL[["smokes", "height"]][:20]
    rows = model.sample(conditions=wanted)
    assert rows[wanted.columns].equals(wanted)
    assert rows["patient_id"].is_unique


def test_is_valid_holds_for_each_row_of_a_person():
    model = quick(is_valid=lambda rows: rows["pulse"] > 70).fit(REAL)
    rows = model.sample(400)
    assert (len(rows), rows["pulse"].min() > 70) == (400, True)


def test_the_user_names_the_entity_or_says_that_there_is_none():
    X = REAL.rename(columns={"patient_id": "a"})
    assert quick(entity="a").fit(pl.from_pandas(X)).entity_ == "a"
    assert quick(entity=0).fit(X.to_numpy(float)).sample(9).shape == (9, 5)
    model = quick(entity=None).fit(X)
    assert (model.entity_, model.fixed_columns_) == (None, [])
    with pytest.raises(ValueError, match="entity names the column 'b'"):
        quick(entity="b").fit(X)


def test_new_people_get_a_score(model):
    others = visits(seed=1)
    assert model.score(others) > model.score(others.assign(smokes=~others["smokes"]))


def formulas(rng, n):
    age, days = rng.integers(18, 90, n), rng.integers(300, size=n)
    day = pd.Series(pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D"))
    spent = rng.exponential(30, n).round(2) * (rng.random(n) < 0.5)
    town = rng.integers(25, size=n)
    return {
        "town": {
            "town": [f"T{k}" for k in town],
            "region": [f"R{k % 5}" for k in town],
        },
        "month": {"number": day.dt.month, "month": day.dt.month_name()},
        "band": {"age": age, "band": [f"{x // 10}0s" for x in age]},
        "square": {"age": age, "square": (age - 50) ** 2},
        "weekday": {"day": day, "weekday": day.dt.day_name()},
        "zeros": {"spent": spent, "tip": (spent * rng.random(n)).round(2)},
    }


@pytest.mark.parametrize(
    "kind", ["town", "band", "square", "weekday", "zeros", "month"]
)
@pytest.mark.filterwarnings("error")
def test_a_town_or_a_formula_is_no_person(kind):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(formulas(rng, 1000)[kind]).assign(x=rng.normal(size=1000))
    assert quick().fit(X).entity_ is None


def test_the_town_of_many_people_is_still_a_lookup():
    X = REAL.assign(town=(REAL["patient_id"] * 7 % 12).map("T{}".format))
    X["region"] = X["town"].str[1:].astype(int).mod(3).map("R{}".format)
    model = quick().fit(X)
    assert (model.entity_, model.dependencies_) == ("patient_id", {"region": "town"})
    pairs = (
        set(zip(x["town"], x["region"], strict=True)) for x in (model.sample(2000), X)
    )
    assert next(pairs) == next(pairs)


@pytest.mark.parametrize(
    "sizes", [[25] * 80, 500 // np.arange(1, 101)], ids=["even", "Zipf"]
)
def test_many_towns_of_many_people_are_a_lookup_and_the_doubt_is_said(sizes):
    town = np.repeat(np.arange(len(sizes)), sizes)
    X = pd.DataFrame(
        {"town": [f"T{k}" for k in town], "x": np.arange(len(town)) ** 0.5}
    )
    X["region"] = [f"R{k % 6}" for k in town]
    with pytest.warns(UserWarning, match="'town' are taken for different people"):
        model = quick().fit(X.assign(x=np.random.default_rng(0).permutation(X["x"])))
    assert (model.entity_, model.dependencies_) == (None, {"region": "town"})


def test_one_frequent_person_does_not_make_others_frequent():
    rng = np.random.default_rng(0)
    ids = np.repeat(np.arange(60), [50] + [1] * 59)
    X = pd.DataFrame({"user_id": ids, "x": rng.normal(size=len(ids))})
    rows = RBMSynthesizer(random_state=0).fit(X).sample(5000)
    assert rows["user_id"].value_counts().mean() == pytest.approx(109 / 60, rel=0.25)


def test_rows_score_the_same_with_or_without_the_others_of_their_person(model):
    halves = [model.score(REAL[k:1000:2]) for k in (0, 1)]
    assert np.mean(halves) == pytest.approx(model.score(REAL[:1000]))


def trial(keys, n_days=12, own=1.0):
    """Each person is seen once a day, has no fixed column, and has a level of `own`."""
    rng = np.random.default_rng(0)
    who = np.repeat(np.arange(len(keys)), n_days)
    level = own * rng.normal(size=len(keys))[who] + 0.3 * rng.normal(size=len(who))
    X = pd.DataFrame({"a": np.asarray(keys)[who], "b": np.arange(len(who)) % n_days})
    return X.assign(c=level, d=np.where(who == 3, "rarium", "none"))


LOTS = np.random.default_rng(0).choice(3000, 40, replace=False)


@pytest.mark.parametrize(
    ("keys", "own"),
    [([f"Name {k}" for k in range(14)], 0), (range(120), 1), (LOTS, 0)],
    ids=["few names", "numbers in a row", "numbers by lot"],
)
def test_people_who_settle_nothing_are_found_by_their_rows(keys, own):
    X = trial(keys, own=own)
    X.loc[X.index[X["d"] == "rarium"][::2], "d"] = "none"
    with pytest.warns(UserWarning, match="'a' is taken to say whose row"):
        model = quick().fit(X)
    rows = model.sample(3000)
    assert not set(rows["a"]) & set(X["a"])
    assert set(rows["d"]) == {"none"}


def test_exact_times_that_repeat_are_not_drawn():
    times = np.random.default_rng(0).choice(10**8, 25).astype("M8[s]")
    X = trial(times)[["a", "c"]]
    with pytest.warns(UserWarning, match="'a' is taken to say whose row"):
        assert not set(quick().fit(X).sample(3000)["a"]) & set(X["a"])


@pytest.mark.parametrize(
    "X",
    [
        trial(range(30), own=0)[["a", "b", "c"]],
        trial(LOTS, own=0)[["a", "c"]],
        pd.DataFrame(
            {"a": [f"Name {k % 6 if k < 180 else k}" for k in range(300)]}
        ).assign(c=np.random.default_rng(0).normal(size=300)),
    ],
    ids=["years or people", "prices or people", "stock answers or people"],
)
def test_one_sign_of_people_is_said_with_its_cure(X):
    with pytest.warns(UserWarning, match="taken for different people.*entity='a'"):
        assert quick().fit(X).entity_ is None


def test_a_name_like_subject_is_one_sign():
    X = trial(range(18), own=0).rename(columns={"a": "Subject"})
    with pytest.warns(UserWarning, match="'Subject' is taken to say whose row"):
        assert quick().fit(X).entity_ == "Subject"
    with pytest.warns(UserWarning, match="'Subject' are taken for different people"):
        assert quick().fit(X[X["Subject"] < 6][["Subject", "c"]]).entity_ is None


NAMES = [f"Name {k}" for k in range(15)]


@pytest.mark.parametrize("n_days", [12, 60])
def test_another_identifier_does_not_hide_the_people(n_days):
    X = trial(NAMES, n_days).rename(columns={"a": "patient"})
    X["drug_id"] = np.random.default_rng(1).integers(40, size=len(X))
    with pytest.warns(UserWarning, match="'patient' is taken to say whose row"):
        rows = quick().fit(X).sample(2000)
    assert not {*rows["patient"], *rows["d"]} & {*NAMES, "rarium"}


def test_every_column_in_doubt_is_named():
    with pytest.warns(UserWarning, match="of columns 'b', 'a' are taken for different"):
        quick().fit(trial(NAMES, 30, own=0)[["a", "b", "c"]])


def test_one_clock_time_among_dates_makes_no_people():
    rng = np.random.default_rng(0)
    days = (86400 * rng.integers(200, size=1000)).astype("M8[s]")
    days[0] += 7
    X = pd.DataFrame({"day": days, "x": rng.normal(size=1000)})
    assert quick().fit(X).entity_ is None


@pytest.mark.parametrize("key", ["student_id", "pupil"])
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_subjects_that_many_pupils_take_are_no_people(key):
    rng, subjects = np.random.default_rng(0), [f"course {x}" for x in "abcdefgh"]
    marks = np.repeat(rng.normal(60, 10, 100), 8) + rng.normal(0, 5, 800)
    X = pd.DataFrame({key: np.arange(800) // 8, "subject": subjects * 100})
    model = quick().fit(X.assign(mark=marks.round()))
    assert model.entity_ == key
    assert {*model.sample(400)["subject"]} == {*subjects}


def test_subjects_who_each_read_many_words_are_people():
    names, words = (
        [f"{x}{chr(97 + k // 26)}{chr(97 + k % 26)}" for k in range(n)]
        for x, n in [("Jo", 12), ("re", 40)]
    )
    X = pd.DataFrame({"subject": np.repeat(names, 40), "word": words * 12})
    X["time"] = np.random.default_rng(0).normal(500, 50, 480)
    with pytest.warns(UserWarning, match="'subject'"):
        model = quick().fit(X)
    assert not model.sample(200)["subject"].isin(names).any()


def test_a_few_surnames_raise_a_doubt():
    rng = np.random.default_rng(0)
    names = rng.choice([f"Mc{x}" for x in "ABCDEFGHIJKLMNO"], 450)
    with pytest.warns(UserWarning, match="'surname'"):
        quick().fit(pd.DataFrame({"surname": names, "x": rng.normal(size=450)}))
