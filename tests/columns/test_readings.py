"""Ordinary inputs that could be read in two ways get the right one, or a message."""

import io
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_digits, make_multilabel_classification
from sklearn.model_selection import cross_val_predict
from sklearn.preprocessing import minmax_scale, normalize, scale

import skrbm
from tests.columns.test_no_cliffs import IN_ANY_UNITS, OF_BITS_OR_COUNTS, name_of

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
RNG = np.random.default_rng(0)
DIGITS, LABELS = (x[:300] for x in load_digits(return_X_y=True))
#: Like scanned writing: black or white, but for the strokes' edges.
INK = ((DIGITS - 6) / 4).clip(0, 1)
AMOUNTS = minmax_scale(RNG.lognormal(size=(300, 4)) * (RNG.random((300, 4)) < 0.5))
TERMS = RNG.lognormal(size=(300, 100)) * (RNG.random((300, 100)) < 0.06)


def quick(model):
    model = clone(model)
    names = {"n_iter", "rbm__n_iter"} & {*model.get_params()}
    return model.set_params(random_state=0, **dict.fromkeys(names, 1))


@pytest.mark.parametrize(
    ("X", "kind"),
    [
        (INK, "bernoulli"),
        (AMOUNTS, "gaussian"),
        (normalize(INK, "l1"), "gaussian"),
        (DIGITS / 16, "gaussian"),
        (normalize(TERMS), "bernoulli"),
        (minmax_scale(TERMS), "gaussian"),
        (np.c_[INK, RNG.beta(4, 4, 300)], "gaussian"),
    ],
    ids=[
        "ink",
        "amounts",
        "rows that sum to 1",
        "soft greys",
        "tf-idf",
        "rare amounts",
        "ink beside an amount",
    ],
)
def test_grey_values_are_bits_only_where_draws_would_keep_them(X, kind):
    model = skrbm.RBMClassifier(4, n_iter=1, objective="discriminative")
    kinds = np.array([*model.fit(X, LABELS).visible_types_.values()])
    assert set(kinds[[len({*x}) > 2 for x in X.T]]) == {kind}


def test_a_default_table_model_draws_within_each_range():
    X = pd.DataFrame({"age": RNG.gamma(1.2, 15, 300).astype(int), "part": INK[:, 20]})
    rows = skrbm.MixedRBM(8, random_state=0).fit(X).sample(500)
    assert rows.dtypes.equals(X.dtypes)
    assert ((rows >= X.min()) & (rows <= X.max())).all(axis=None)
    assert set(rows["part"]) == set(X["part"])


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_default_stream_follows_rows_beyond_its_first():
    model = skrbm.MixedRBM(4, random_state=0).partial_fit(AMOUNTS[:2])
    model.partial_fit(AMOUNTS)
    assert set(model.visible_types_.values()) == {"gaussian"}


def claims(large, sign=1):
    """Only the rows of one group have the `large` claims."""
    rng = np.random.default_rng(1)
    X = np.c_[rng.normal(size=1600), np.arange(1600) < 400]
    y = 20 + 5 * X[:, 0] + rng.normal(0, 3, 1600)
    y[: len(large)] = large
    return X, sign * y


LARGE = np.linspace(4000, 5000, 7)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.filterwarnings("error::UserWarning")
def test_rare_large_values_count_in_means_and_do_not_erase_the_rest(sign):
    X, y = claims(LARGE, sign)
    model = skrbm.RBMRegressor(16, random_state=0).fit(X, y)
    means, medians = model.predict(X), model.predict_quantiles(X, 0.5)[:, 0]
    assert means.mean() == pytest.approx(y.mean(), rel=0.2)
    assert sign * means[:400].mean() > 2 * sign * means[400:].mean()
    assert np.corrcoef(medians[7:], y[7:])[0, 1] > 0.8


def test_rare_large_values_count_in_fills_and_draws():
    X, y = claims(LARGE)
    table = np.c_[X, y]
    imputer = skrbm.RBMImputer(16, random_state=0).fit(table)
    filled = imputer.transform(table * [1, 1, np.nan])[:, 2]
    assert filled.mean() == pytest.approx(y.mean(), rel=0.25)
    drawn = skrbm.MixedRBM(16, random_state=0).fit(table).sample(5000)[:, 2]
    assert np.mean(drawn > 1000) == pytest.approx(7 / 1600, rel=0.7)


@pytest.mark.parametrize(
    "codes", [[9999] * 3, [9999, 19999, 29999] * 2, [9999, 10000, 10001, 10002]]
)
def test_far_cells_that_are_left_out_are_named(codes):
    X, y = claims(codes)
    y = y.round()
    with pytest.warns(UserWarning, match="Column 0 holds 9999"):
        quick(skrbm.MixedRBM(2)).fit(y[:, None]).impute([[np.nan]])
    with pytest.warns(UserWarning, match="Column 2 holds 9999.*left out of means"):
        imputer = skrbm.RBMImputer(8, n_iter=5, random_state=0).fit(np.c_[X, y])
    assert imputer.transform(np.c_[X, y * np.nan]).max() <= y[6:].max()
    with pytest.warns(UserWarning, match="holds 9999"):
        skrbm.RBMRegressor(4, n_iter=1).fit(X[:, 1:], y)
    with pytest.warns(UserWarning, match="of column 0 lie too far.*binned"):
        quick(skrbm.GaussianRBM(2)).fit(y[:, None])


GONE = np.arange(300) == 5
WAITS = pd.Series(pd.to_timedelta(np.arange(300), "h")).mask(GONE)


@pytest.mark.parametrize(
    "y",
    [
        WAITS,
        WAITS.to_frame(),
        WAITS.to_numpy(),
        pl.Series(WAITS),
        WAITS + pd.Timestamp("2020", tz="UTC"),
        np.ma.masked_array(LABELS, GONE),
    ],
    ids=["series", "frame", "array", "polars", "dates", "masked"],
)
def test_a_missing_target_is_refused_as_nan_is(y):
    model = quick(skrbm.RBMRegressor(2)).fit(AMOUNTS, LABELS)
    for method in model.fit, model.score, model.log_likelihood:
        with pytest.raises(ValueError, match="Input y contains NaN"):
            method(AMOUNTS, y)


@pytest.mark.parametrize("held", [np.asarray, pd.Series, pd.DataFrame, pl.Series])
def test_a_target_of_times_is_scored_in_the_unit_of_fit(held):
    waits = np.arange(300).astype("m8[h]")
    fine, coarse = held(waits.astype("m8[ns]")), held(waits.astype("m8[ms]"))
    model = quick(skrbm.RBMRegressor(2)).fit(AMOUNTS, fine)
    for method in model.score, model.log_likelihood:
        assert np.allclose(method(AMOUNTS, coarse), method(AMOUNTS, fine))


def test_one_target_does_not_pass_for_two():
    Y = pd.DataFrame(AMOUNTS[:, :2], columns=["a", "b"])
    model = quick(skrbm.RBMRegressor(2)).fit(AMOUNTS, Y)
    for y in Y["a"], AMOUNTS[:, :1]:
        with pytest.raises(ValueError, match="not the 2 of fit"):
            model.score(AMOUNTS, y)


def test_a_missing_label_or_weight_is_refused_as_nan_is():
    model, masked = quick(skrbm.RBMClassifier(2)), np.ma.masked_array(LABELS, GONE)
    days = np.where(GONE, np.datetime64("NaT", "D"), LABELS.astype("M8[D]"))
    for y in masked, days:
        with pytest.raises(ValueError, match="Input y contains NaN"):
            model.fit(AMOUNTS, y)
    with pytest.raises(ValueError, match="sample_weight contains NaN"):
        model.fit(AMOUNTS, LABELS, masked)
    model.set_params(unlabeled=np.nan).fit(AMOUNTS, masked)
    assert model.classes_.tolist() == list(range(10))


def test_targets_get_the_messages_that_inputs_get():
    with pytest.warns(UserWarning, match="spellings of a class, such as 'No' and 'no'"):
        quick(skrbm.RBMClassifier(2)).fit(AMOUNTS, ["no", "No", "yes"] * 100)
    model = quick(skrbm.ConditionalRBM(2)).fit(AMOUNTS, ["no", "yes"] * 150)
    with pytest.warns(UserWarning, match="categories that the model does not have"):
        model.score(AMOUNTS, [0, 1] * 150)
    Y = pd.DataFrame(AMOUNTS[:, :2], columns=[2020, 2021])
    with pytest.raises(ValueError, match="not the 2 of fit"):
        model.fit(AMOUNTS, Y).score(AMOUNTS, Y.set_axis([2021, 2022], axis=1))


@pytest.mark.parametrize(
    "model", [x for x, _ in IN_ANY_UNITS + OF_BITS_OR_COUNTS], ids=name_of
)
def test_names_of_any_type_are_checked(model):
    X, y = pd.DataFrame(INK[:, 18:22].round()), LABELS % 2
    for names in pd.Index(range(10, 15)), pd.date_range("2020", periods=5):
        model = quick(model).fit(X.set_axis(names[:4], axis=1), y)
        use = getattr(model, "transform", None) or getattr(model, "predict", None)
        use = use or model.score
        for other in names[1:], names[[1, 0, 2, 3]], range(4), list("abcd"):
            with pytest.raises(ValueError, match="names must be those of fit"):
                use(X.set_axis(other, axis=1))
        with pytest.warns(UserWarning, match="does not have valid feature names"):
            use(X.to_numpy())


@pytest.mark.parametrize(
    ("pattern", "cure"),
    [
        ("{0}:{1:02}", "dt.time"),
        ("{0}:{1:02}:07 pm", "dt.time"),
        ("{1} days {0:02}:00:00", "to_timedelta"),
        ("19{1:02}-{0:02}", "to_datetime"),
        ("Mar 19{1:02}", "to_datetime"),
        ("19{1:02}Q3", "to_datetime"),
        ("{1}.{0:02} EUR", "to_numeric"),
        ("CHF {1}.{0:02}", "to_numeric"),
        ("{1}.{0}kg", "to_numeric"),
        ("{1}.{0} km/h", "to_numeric"),
    ],
)
def test_measures_held_as_text_get_their_conversion(pattern, cure):
    cells = [pattern.format(k % 12 + 1, k) for k in range(60)]
    X = pd.DataFrame({"when": cells, "x": AMOUNTS[:60, 0]})
    for model in skrbm.RBMSynthesizer(skrbm.MixedRBM(2)), skrbm.MixedRBM(2):
        with pytest.warns(UserWarning, match=f"Column 'when' seems to hold.*{cure}"):
            quick(model).fit(X)


@pytest.mark.parametrize("sep", [";", "\t"])
@pytest.mark.parametrize(
    "model",
    [skrbm.RBMSynthesizer(), skrbm.MixedRBM(), skrbm.RBMOutlierDetector()],
    ids=name_of,
)
def test_a_file_that_was_read_as_one_column_is_refused(model, sep):
    text = pd.DataFrame(AMOUNTS, columns=list("abcd")).to_csv(sep=sep, index=False)
    with pytest.raises(ValueError, match=r"nothing is left to model.*separator"):
        model.fit(pd.read_csv(io.StringIO(text)))


def test_a_table_of_nothing_but_identifiers_is_refused():
    with pytest.raises(ValueError, match="nothing is left to model"):
        skrbm.RBMSynthesizer().fit([[f"a{k};b{k}"] for k in range(50)])


@pytest.mark.parametrize("held", [np.array, np.float32, sparse.csr_array, pd.DataFrame])
@pytest.mark.filterwarnings("error::UserWarning")
def test_a_general_machine_reads_whole_numbers_as_categories(held):
    codes = np.repeat(np.arange(4), 50)[:, None] * [1, 1]
    model = skrbm.BoltzmannMachine(0, random_state=0).fit(held(codes))
    assert model.visible_couplings_.shape == (8, 8)
    assert model.score(held(codes)) == pytest.approx(-np.log(4), abs=0.5)


def test_a_general_machine_names_a_third_number_among_spins():
    spins = 2 * INK[:, 18:22].round() - 1
    spins[0, 1] = 0
    with pytest.warns(UserWarning, match=r"but 1 holds \[-1.0, 0.0, 1.0\].*NaN"):
        quick(skrbm.BoltzmannMachine(0)).fit(spins)


def test_a_general_machine_asks_whether_many_numbers_are_codes():
    model, grey = skrbm.BoltzmannMachine(0, n_iter=0), np.arange(256)[:, None]
    with pytest.raises(ValueError, match=r"256 different.*categorical.*X / 255"):
        model.fit(grey)
    model.set_params(visible_types="categorical").fit(grey)
    assert len(model.categories_[0]) == 256


@pytest.mark.parametrize(
    "model", [skrbm.RBMClassifier(4), skrbm.DBNClassifier((4, 3))], ids=name_of
)
@pytest.mark.parametrize("others", [AMOUNTS, AMOUNTS[:, :0]], ids=["mixed", "alone"])
def test_a_flag_is_a_bit_whichever_two_numbers_it_holds(model, others):
    flags, y = INK[:, 18:22].round(), LABELS % 2
    ends = np.array([[1, -0.3, 0, -1], [2, 3.1, 255, 1]])
    X = np.c_[np.where(flags, ends[1], ends[0]), others]
    plain = np.c_[flags, others]
    expected = quick(model).fit(plain, y).predict_proba(plain)
    model = pickle.loads(pickle.dumps(quick(model).fit(X, y)))
    # A stack trains its first layer by other rules if it is a plain BernoulliRBM.
    is_same = others.size or not hasattr(model, "layers_")
    assert np.allclose(model.predict_proba(X), expected, atol=1e-5 if is_same else 0.04)
    drawn = model.sample(100, n_steps=2)[0][:, :4]
    assert np.array_equal([np.unique(x) for x in drawn.T], ends.T)
    with pytest.warns(UserWarning, match="Column 0 .* clipped"):
        model.predict(plain)


def test_rare_dummies_are_bits_after_standardising():
    codes = np.r_[np.arange(297) % 3, 3, 4, 4]
    X = scale(np.c_[np.eye(5)[codes], AMOUNTS[:, 0]])
    kinds = quick(skrbm.RBMClassifier(2)).fit(X, LABELS).visible_types_
    assert [*kinds.values()] == ["bernoulli"] * 5 + ["gaussian"]


def test_a_streams_first_two_numbers_are_no_flag():
    years, y = np.repeat([[2019], [2020]], 10, axis=0), np.arange(20) % 2
    model = skrbm.RBMClassifier(2).partial_fit(years, y, classes=[0, 1])
    assert model.visible_types_ == {0: "gaussian"}


def test_a_conditional_model_gives_cross_validated_probabilities():
    X, Y = make_multilabel_classification(120, n_classes=3, random_state=0)
    model, half = skrbm.ConditionalRBM(4, n_iter=2, random_state=0), np.arange(60)
    folds = [(half + 60, half), (half, half + 60)]
    for y in Y, Y[:, 0], Y.sum(axis=1):
        found = cross_val_predict(model, X, y, cv=folds, method="predict_proba")
        assert np.allclose(found[:60], model.fit(X[60:], y[60:]).predict_proba(X[:60]))
