import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse, stats
from sklearn.datasets import load_wine
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer, SimpleImputer
from sklearn.linear_model import LogisticRegression

from skrbm import RBMImputer
from tests.small_models import spectra

QUICK = {"n_components": 4, "n_iter": 2, "random_state": 0}
PETS = {
    "kind": ["cat", None, "dog", "cat"],
    "age": [1, 4, 9, 2],
    "kg": [4.0, 30.0, None, 5.0],
}
NAMES = [*PETS, "missingindicator_kind", "missingindicator_kg"]


def test_beats_column_means_and_leaves_observed_cells_alone():
    truth = load_wine().data
    missing = np.random.default_rng(0).random(truth.shape) < 0.2
    X = np.where(missing, np.nan, truth)
    ours, means = (
        i.fit_transform(X) for i in (RBMImputer(random_state=0), SimpleImputer())
    )
    assert_array_equal(ours[~missing], X[~missing])
    assert np.isnan(X).sum() == missing.sum()
    ours, means = (
        np.linalg.norm((x - truth) / truth.std(axis=0)) for x in (ours, means)
    )
    assert ours < 0.85 * means


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_indicators_are_those_of_scikit_learn(container):
    X = np.array([[1, np.nan, 3], [0, 2.5, 1], [2, 0, np.nan]], dtype=np.float32)
    new = np.array([[np.nan, np.nan, 2]], dtype=np.float32)
    ours = RBMImputer(add_indicator=True, **QUICK).fit(container(X))
    theirs = SimpleImputer(add_indicator=True).fit(X)
    assert_array_equal(ours.get_feature_names_out(), theirs.get_feature_names_out())
    filled = ours.transform(container(new))
    assert (type(filled), filled.dtype) == (type(container(new)), np.float32)
    filled = sparse.csr_array(filled).toarray()
    assert np.isfinite(filled).all()
    assert_array_equal(filled[:, 2:], theirs.transform(new)[:, 2:])


@pytest.mark.parametrize("library", [pd, pl])
def test_a_frame_gives_an_array_or_after_set_output_a_frame_with_its_dtypes(library):
    X = library.DataFrame(PETS)
    if not hasattr(SimpleImputer().fit(X[["kg"]]), "feature_names_in_"):
        pytest.skip("scikit-learn 1.6 cannot read the column names of polars 2")
    imputer = RBMImputer(add_indicator=True, **QUICK).fit(X)
    array = imputer.transform(X)
    assert array[0].tolist() == ["cat", 1, 4.0, 0, 0]
    assert array[1, 0] in ("cat", "dog")
    frame = imputer.set_output(transform=library.__name__).transform(X)
    assert list(frame.columns) == NAMES
    assert list(frame.dtypes)[:3] == list(X.dtypes)
    assert frame.to_numpy().tolist() == array.tolist()


def test_a_column_of_missing_values_is_kept():
    X = np.array([[1.5, np.nan], [np.nan, np.nan], [3.5, np.nan]])
    filled = RBMImputer(**QUICK).fit_transform(X)
    assert 1.5 < filled[1, 0] < 3.5
    assert np.all(np.abs(filled[:, 1]) < 0.5)


def test_a_warm_start_goes_on_and_a_failed_one_changes_nothing():
    X = pd.DataFrame(PETS)
    imputer = RBMImputer(warm_start=True, **QUICK).fit(X).fit(X)
    assert len(imputer.rbm_.history_["learning_rate"]) == 4
    before = imputer.transform(X)
    with pytest.raises(ValueError, match="cannot go on"):
        imputer.set_params(n_components=9).fit(X)
    assert imputer.rbm_.n_components == 4
    assert_array_equal(imputer.transform(X), before)


def skewed(n_rows=600, seed=0):
    """Columns that follow one cause along curves, and a fifth of their cells hidden."""
    rng = np.random.default_rng(seed)
    z = rng.normal(size=n_rows)
    a, b, c = z + 0.25 * rng.normal(size=(3, n_rows))
    columns = {"amount": np.maximum(np.exp(a) - 1.3, 0), "bend": b**2, "z": z}
    columns |= {"stars": np.digitize(c, [-1, 0, 1]) + 1, "fee": 0.002}
    truth = pd.DataFrame(columns).astype({"stars": "Int64"})
    return truth, truth.mask(rng.random(truth.shape) < 0.2)


def test_curves_are_learnt_that_a_linear_imputer_misses():
    truth, X = (x.astype(float).to_numpy()[:, :4] for x in skewed())
    ours, linear = (
        np.linalg.norm((imputer.fit_transform(X) - truth)[:, 1])
        for imputer in (RBMImputer(64, random_state=0), IterativeImputer(tol=0.1))
    )
    assert ours < 0.85 * linear


@pytest.mark.parametrize("draws", [False, True])
@pytest.mark.parametrize("kind", ["gaussian", "binned"])
def test_fills_keep_to_the_range_and_the_dtype_of_their_column(kind, draws):
    X = skewed()[1]
    imputer = RBMImputer(numeric_type=kind, sample_posterior=draws, **QUICK)
    filled = imputer.set_output(transform="pandas").fit_transform(X)
    assert filled.dtypes.equals(X.dtypes)
    assert filled.mask(X.isna()).equals(X)
    assert ((filled >= X.min()) & (filled <= X.max())).all(axis=None, skipna=False)


def test_draws_have_their_share_of_zeros_and_differ_between_calls():
    truth, X = skewed(1500)
    imputer, gaps = RBMImputer(32, sample_posterior=True, random_state=0), X.isna()
    first, second = imputer.fit_transform(X), imputer.transform(X)
    share = (truth["amount"][gaps["amount"]] == 0).mean()
    assert np.mean(first[gaps["amount"], 0] == 0) == pytest.approx(share, abs=0.06)
    assert np.mean((first != second)[gaps["z"], 2]) > 0.9


def test_multiple_imputations_vary_as_much_as_the_data_leaves_open():
    """With y independent of x, Rubin's rules must give the variance of y's own mean."""
    X = np.random.default_rng(0).normal(size=(400, 2))
    X[80:, 1], n_imputations = np.nan, 24
    filled = np.array(
        [
            RBMImputer(4, sample_posterior=True, random_state=seed).fit_transform(X)
            for seed in range(n_imputations)
        ]
    )[:, :, 1]
    total = filled.var(axis=1).mean() / 400 + filled.mean(axis=1).var(ddof=1)
    assert total == pytest.approx(X[:80, 1].var() / 80, rel=0.4)


def test_min_value_and_max_value_bound_the_fills_alone():
    X = skewed()[1].astype(float).to_numpy()
    gaps, low = np.isnan(X), [2.5, None, -np.inf, 0, 0]
    filled = RBMImputer(min_value=low, max_value=3, **QUICK).fit_transform(X)
    assert_array_equal(filled[~gaps], X[~gaps])
    assert filled[gaps[:, 0], 0].min() == 2.5
    filled = RBMImputer(max_value=0.5, **QUICK).fit_transform(X)
    assert filled[gaps].max() == 0.5


@pytest.mark.parametrize(
    ("bounds", "message"),
    [({"min_value": 2, "max_value": 1}, ">= max_value"), ({"min_value": [0]}, "shape")],
)
def test_unusable_bounds_are_named(bounds, message):
    with pytest.raises(ValueError, match=message):
        RBMImputer(**bounds, **QUICK).fit(np.eye(3))


@pytest.mark.parametrize(
    ("placeholder", "hold"),
    [
        (-999, np.array),
        (-999, sparse.csr_array),
        (-999, pd.DataFrame),
        (0, np.array),
        ("?", list),
        ("?", pd.DataFrame),
    ],
)
def test_a_placeholder_is_the_same_as_nan_and_can_be_put_back(placeholder, hold):
    X = np.random.default_rng(0).normal(size=(20, 3))
    X[[1, 4], [0, 2]] = np.nan
    rows = [[placeholder if np.isnan(x) else x for x in row] for row in X.tolist()]
    imputer = RBMImputer(missing_values=placeholder, add_indicator=True, **QUICK)
    filled = imputer.fit_transform(hold(rows))
    expected = RBMImputer(add_indicator=True, **QUICK).fit_transform(X)
    assert_array_equal(sparse.csr_array(filled).toarray(), expected)
    assert imputer.inverse_transform(filled).tolist() == rows


def test_a_placeholder_among_categories_is_none_of_them():
    X = pd.DataFrame(PETS).fillna({"kind": "?"})
    imputer = RBMImputer(missing_values="?", **QUICK).fit(X)
    assert imputer.categories_[0].tolist() == ["cat", "dog"]
    assert imputer.transform(X)[1, 0] in ("cat", "dog")


def test_a_matrix_of_integers_gets_whole_fills():
    X = np.array([[1, 10], [4, -1], [-1, 25], [9, 12]])
    filled = RBMImputer(missing_values=-1, **QUICK).fit_transform(X)
    assert_array_equal(filled, np.clip(filled.round(), [1, 10], [9, 25]))


def test_zero_cannot_be_the_placeholder_of_a_sparse_matrix():
    with pytest.raises(ValueError, match="toarray"):
        RBMImputer(missing_values=0, **QUICK).fit(sparse.eye_array(3))


def test_inverse_transform_needs_the_indicators():
    X = pd.DataFrame(PETS)
    imputer = RBMImputer(**QUICK).fit(X)
    with pytest.raises(ValueError, match="add_indicator=True"):
        imputer.inverse_transform(imputer.transform(X))
    filled = imputer.set_params(add_indicator=True).fit_transform(X)
    assert_array_equal(pd.isna(imputer.inverse_transform(filled)), X.isna())
    with pytest.raises(ValueError, match="has 3 columns, but transform returns 5"):
        imputer.inverse_transform(filled[:, :3])


def test_proportions_are_drawn_as_numbers_and_not_as_bits():
    rng = np.random.default_rng(0)
    X = rng.random((200, 2)).round(2) * (rng.random((200, 2)) < 0.4)
    X[:60, 0] = np.nan
    drawn = RBMImputer(sample_posterior=True, **QUICK).fit_transform(X)[:60, 0]
    assert len(np.unique(drawn)) > 10


@pytest.mark.parametrize("dtype", ["datetime64[ns]", "timestamp[s][pyarrow]"])
def test_dates_stay_dates_and_whole_days(dtype):
    days = pd.Series(pd.date_range("2024-01-01", periods=40)).astype(dtype)
    X = pd.DataFrame({"day": days.mask(days.index % 7 == 3), "count": range(40)})
    filled = RBMImputer(min_value=0, max_value=99, **QUICK).fit_transform(X)[:, 0]
    assert filled[0] == days[0]
    assert set(filled) <= set(days)


@pytest.mark.parametrize("library", [pd, pl])
def test_numbers_that_a_placeholder_turned_into_text_are_refused_with_the_cure(library):
    X = library.DataFrame({"kg": ["4.5", "?", "30", "5"], "code": list("1212")})
    with pytest.raises(ValueError, match=r"'kg' holds numbers as text.*to_numeric"):
        RBMImputer(missing_values="?", **QUICK).fit(X)


@pytest.mark.parametrize(
    ("cells", "bound", "fill"),
    [
        ([1, 1], {"max_value": 0}, 0),
        ([1, 1], {"min_value": 2}, 2),
        ([5, 9], {"max_value": 2.5}, 2),
        ([5, 9], {"min_value": 10.5}, 11),
    ],
)
def test_a_whole_fill_keeps_to_a_bound_beyond_the_cells(cells, bound, fill):
    X = pd.DataFrame({"n": pd.array([*cells, None], "Int64")})
    assert RBMImputer(**bound, **QUICK).fit_transform(X)[2, 0] == fill


@pytest.mark.parametrize("shape", [(200, 40), (40, 60)])
def test_collinear_columns_are_filled_about_as_closely_as_their_noise_allows(shape):
    truth = spectra(*shape)
    gaps = np.random.default_rng(0).random(shape) < 0.15
    filled = RBMImputer(32, random_state=0).fit_transform(np.where(gaps, np.nan, truth))
    assert np.sqrt(np.mean((filled - truth)[gaps] ** 2)) < 0.02 * truth.std()


def test_a_table_that_is_cut_into_groups_keeps_its_lines(monkeypatch):
    monkeypatch.setattr("skrbm._columns.lines.MAX_UNITS", 16)
    truth = spectra(150, 40)
    gaps = np.random.default_rng(0).random(truth.shape) < 0.1
    imputer = RBMImputer(**QUICK).fit(X := np.where(gaps, np.nan, truth))
    assert len(imputer._lines.normals) == 3
    assert np.sqrt(np.mean((imputer.transform(X) - truth)[gaps] ** 2)) < 0.01


def test_a_handful_of_cells_is_filled_no_worse_than_by_their_mean():
    ratios = []
    for seed in range(5):
        truth = np.random.default_rng(seed).normal(size=(100, 8))
        X = truth.copy()
        X[5:, 0] = np.nan
        filled = RBMImputer(16, random_state=0).fit_transform(X)[5:, 0]
        ours, plain = (
            np.linalg.norm(x - truth[5:, 0]) for x in (filled, X[:5, 0].mean())
        )
        ratios.append(ours / plain)
    assert max(ratios) < 1.03


def test_the_rbm_fills_what_no_line_can():
    rng = np.random.default_rng(0)
    signs = rng.choice([-1.0, 1.0], (1000, 2))
    truth = np.c_[signs, signs.prod(axis=1)] + rng.normal(0, 0.1, (1000, 3))
    X = truth.copy()
    X[:200, 2] = np.nan
    for draws in (False, True):
        imputer = RBMImputer(32, n_iter=50, sample_posterior=draws, random_state=0)
        assert np.mean(imputer.fit_transform(X)[:200, 2] * truth[:200, 2] > 0) > 0.85


@pytest.mark.parametrize("is_category", [False, True])
def test_multiple_imputation_keeps_a_slope_where_one_end_drops_out(is_category):
    rng = np.random.default_rng(0)
    x = rng.integers(4, size=2000) * 1.0 if is_category else rng.gamma(2, 0.7, 2000)
    y = x + rng.normal(0, 0.5, 2000)
    is_missing = rng.random(2000) < 1 / (1 + np.exp(1 - 1.5 * (x - x.mean())))
    X = pd.DataFrame({"x": x, "y": np.where(is_missing, np.nan, y)})
    X = X.astype({"x": "category"}) if is_category else X
    tables = np.array(RBMImputer(16, random_state=0).multiple_impute(X, 3), dtype=float)
    slopes = [np.polyfit(*table.T, 1)[0] for table in tables]
    assert np.mean(slopes) == pytest.approx(1, abs=0.04)
    assert tables[:, :, 1].mean() == pytest.approx(y.mean(), abs=0.04)
    assert (tables[:, is_missing, 1] - x[is_missing]).std() == pytest.approx(
        0.5, rel=0.1
    )


def test_multiple_impute_gives_different_frames_and_leaves_the_imputer_unfitted():
    X, imputer = skewed(60)[1], RBMImputer(**QUICK).set_output(transform="pandas")
    first, second = imputer.multiple_impute(X, 2)
    assert first.dtypes.equals(X.dtypes)
    assert not first.equals(second)
    assert first.equals(imputer.multiple_impute(X, 1)[0])
    assert not hasattr(imputer, "rbm_")
    with pytest.raises(ValueError, match="n_imputations"):
        imputer.multiple_impute(X, 0)


def test_a_warm_start_on_rows_that_lack_a_column_keeps_its_line():
    X = spectra(200, 3)
    imputer, later = RBMImputer(warm_start=True, **QUICK).fit(X), X * [1, 1, np.nan]
    assert np.abs(imputer.fit_transform(later) - X).mean() < 0.05


def test_a_close_line_amid_columns_of_noise_is_not_shrunk():
    truth = np.random.default_rng(0).normal(size=(200, 8))
    truth[:, 0] = truth[:, 1] + 0.1 * truth[:, 0]
    X = truth.copy()
    X[60:, 0] = np.nan
    assert (
        np.std((RBMImputer(16, random_state=0).fit_transform(X) - truth)[60:, 0]) < 0.13
    )


@pytest.mark.parametrize("labels", [[0.0, 1.0], ["low", "high"]])
def test_drawn_bits_and_categories_keep_their_odds(labels):
    rng = np.random.default_rng(0)
    x = rng.normal(size=3000)
    is_on = rng.random(3000) < 1 / (1 + np.exp(-3 * x))
    X = pd.DataFrame({"x": x, "y": np.array(labels)[1 * is_on]})
    X["y"] = X["y"].mask(gaps := rng.random(3000) < stats.norm.cdf(x - 0.6))
    drawn = RBMImputer(sample_posterior=True, **QUICK).fit_transform(X)[gaps, 1]
    fit = LogisticRegression(C=1e6).fit(x[gaps, None], drawn == labels[1])
    assert fit.coef_.item() == pytest.approx(3, rel=0.25)


def test_a_line_is_followed_past_the_range_of_a_dozen_rows_and_a_copy():
    rng = np.random.default_rng(0)
    X = np.linspace(-1, 1, 12)[:, None] + 0.05 * rng.normal(size=(12, 4))
    imputer = RBMImputer(random_state=0).fit(np.vstack([X, X[-1]]))
    fill = imputer.transform([[np.nan, 1.5, 1.5, 1.5]])[0, 0]
    assert fill == pytest.approx(1.5, abs=0.25)


def test_categories_follow_their_lines_where_the_rbm_has_learnt_nothing():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(400, 3)), columns=[*"abc"])
    X["kind"] = X.idxmax(axis=1)
    imputer = RBMImputer(**QUICK).fit(X[:300])
    filled = imputer.transform(X[300:].assign(kind=None))
    assert np.mean(filled[:, 3] == X["kind"][300:]) > 0.85


def test_a_row_that_lacks_all_that_tells_clusters_apart_gets_their_mean():
    generator = np.random.default_rng(0)
    is_high = generator.random((900, 1)) < 0.3
    X = np.c_[8 * is_high + generator.normal(size=(900, 5)), generator.random(900)]
    imputer = RBMImputer(random_state=0).fit(X)
    imputer._blend.shares[:] = 1  # The lines alone would give that mean.
    rows = np.c_[np.full((50, 5), np.nan), generator.random(50)]
    assert imputer.transform(rows)[:, :5].mean() == pytest.approx(
        X[:, 0].mean(), abs=0.5
    )
    rows[:, 0] = 8
    assert imputer.transform(rows)[:, 1:5].mean() == pytest.approx(8, abs=0.5)


def test_exactly_collinear_columns_leave_the_lines_well_conditioned():
    generator = np.random.default_rng(0)
    X = np.hstack([np.eye(k)[generator.integers(k, size=400)] for k in (3, 5, 6)])
    X[generator.random(X.shape) < 0.15] = np.nan
    (_, precision), *_ = RBMImputer(4, n_iter=1, random_state=0).fit(X)._lines.normals
    assert np.linalg.cond(precision) < np.finfo(float).eps ** -0.5
