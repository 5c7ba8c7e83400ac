import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import roc_auc_score

from skrbm import MixedRBM, RBMOutlierDetector
from skrbm._columns import rarity
from skrbm._columns.verdicts import known_rows
from skrbm._rows import Rows
from skrbm.units import TruncatedGaussian
from tests.small_models import spectra


def parcels(n_rows, seed):
    rng = np.random.default_rng(seed)
    size = rng.normal(size=n_rows)
    kg, cm, fee = size + 0.2 * rng.normal(size=(3, n_rows))
    kind = np.array(["letter", "box", "crate"])[np.digitize(size, [-0.5, 0.7])]
    columns = {"kg": np.exp(kg), "cm": (60 + 15 * cm).round(), "fee": 9 + 2 * fee}
    return pd.DataFrame(columns | {"kind": kind, "is_gift": rng.random(n_rows) < 0.3})


def detector(**settings):
    return RBMOutlierDetector(MixedRBM(32), random_state=0, **settings)


TRAIN, TEST = parcels(1500, 0), parcels(600, 1)


@pytest.fixture(scope="module", params=["binned", "gaussian"])
def model(request):
    return detector(numeric_type=request.param).fit(TRAIN)


@pytest.mark.parametrize("name", ["kg", "cm", "fee", "kind"])
def test_a_usual_value_in_the_wrong_row_is_found_and_pointed_to(model, name):
    ordered = TEST.sort_values("fee", ignore_index=True)
    small, large = ordered[20:120], ordered[-120:-20]
    wrong = small.assign(**{name: large[name].to_numpy()})
    assert np.mean(model.predict(wrong) == -1) > 0.8
    found = np.mean(TEST.columns[model.score_cells(wrong).argmin(axis=1)] == name)
    # A Gaussian unit makes little of a wrong value in the bulk of a skewed column.
    assert found > (0.7 if (model.numeric_type, name) == ("gaussian", "kg") else 0.95)


def test_the_farther_out_a_cell_the_lower_its_score(model):
    rows = pd.concat([TEST[:1]] * 4).assign(fee=[25, 100, 1e4, 1e9])
    assert np.all(np.diff(model.score_samples(rows)) < 0)
    assert_array_equal(model.predict(rows), -1)
    assert_array_equal(model.score_cells(rows).argmin(axis=1), 2)


def test_an_unseen_category_is_the_suspect(model):
    assert model.score_cells(TEST[:1].assign(kind="pallet")).argmin() == 3


def test_a_far_clump_among_the_training_rows_is_found():
    X = np.random.default_rng(0).normal(size=(1000, 6))
    X[:20] = 5 + X[:20] / 2
    assert_array_equal(detector(contamination=0.03).fit_predict(X)[:20], -1)


def test_the_contamination_is_the_share_that_is_flagged(model):
    assert np.sum(model.predict(TRAIN) == -1) == 150
    assert np.mean(model.predict(TEST) == -1) == pytest.approx(0.1, abs=0.05)


def test_rows_with_missing_cells_score_on_the_same_scale(model):
    gaps = np.random.default_rng(0).random(TEST.shape) < 0.3
    holed = TEST.mask(gaps)
    assert_array_equal(np.isnan(model.score_cells(holed)), gaps)
    scores = np.concat([model.score_samples(x) for x in (TEST, holed)])
    assert roc_auc_score(np.arange(1200) < 600, scores) == pytest.approx(0.5, abs=0.07)
    assert np.mean(model.predict(holed) == -1) == pytest.approx(0.1, abs=0.05)


def test_no_score_depends_on_a_columns_units():
    X = TRAIN[:400].mask(np.random.default_rng(0).random((400, 5)) < 0.1)
    X = X.astype({"is_gift": float})
    Y = X.assign(
        kg=X.kg * 1e6, cm=X.cm / 2.54, fee=X.fee - 273, is_gift=100 * X.is_gift
    )
    one, other = (detector().fit(x).score_cells(x) for x in (X, Y))
    assert_allclose(one, other, atol=1e-9)


@pytest.mark.parametrize("shape", ["normal", "exponential", "standard_cauchy"])
def test_rarity_is_minus_the_log_of_a_uniform_share_in_any_column(shape):
    train, test = getattr(np.random.default_rng(0), shape)(size=(2, 5000))
    quantiles = rarity.quantiles_of(train, np.ones(5000, int), np.ones(5000))
    shares = np.exp(-rarity.of_numbers(test, quantiles))
    levels = [0.02, 0.1, 0.5]
    assert_allclose(np.quantile(shares, levels), levels, atol=0.025)


def test_a_categorys_rarity_counts_those_as_rare_by_half():
    shares = np.exp(-rarity.of_categories(np.array([0.1, 0.7, 0.1, 0.1])))
    assert_allclose(shares, [0.15, 0.65, 0.15, 0.15])


def test_a_unit_type_that_cannot_be_scored_is_named():
    with pytest.raises(ValueError, match=r"'kg' has TruncatedGaussian.* \"binned\""):
        detector(visible_types={"kg": TruncatedGaussian()}).fit(TRAIN)


def test_a_row_number_gets_a_warning():
    with pytest.warns(UserWarning, match=r"'index' seems to hold identifiers.* Drop"):
        detector().fit(TRAIN[:100].reset_index())


@pytest.mark.parametrize("n_copies", [1, 4])
def test_the_contamination_holds_on_new_rows_of_a_table_that_is_easily_learnt_by_heart(
    n_copies,
):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(6, size=(2600, 20))).add_prefix("q")
    X["town"] = pd.Categorical(rng.zipf(1.4, 2600))
    model = detector().fit(pd.concat([X[:600]] * n_copies))
    assert np.mean(model.predict(X[600:]) == -1) == pytest.approx(0.1, abs=0.04)


@pytest.mark.parametrize("is_collinear", [False, True])
def test_one_wild_cell_is_enough_in_a_wide_table(is_collinear):
    X = (
        spectra(300, 100)
        if is_collinear
        else np.random.default_rng(0).normal(size=(300, 100))
    )
    model = RBMOutlierDetector(
        MixedRBM(8, n_iter=5), contamination=0.01, random_state=0
    )
    typos = X[200:] + 50 * np.diag(X.std(axis=0))
    assert_array_equal(model.fit(X[:200]).predict(typos), -1)
    assert_array_equal(model.score_cells(typos).argmin(axis=1), np.arange(100))


@pytest.mark.parametrize("spread", [0, 0.3])
def test_a_rare_far_cluster_is_odd_even_if_its_rows_are_equal(spread):
    X = np.random.default_rng(0).normal(size=(600, 4))
    X[:45] = 12 + spread * X[:45]
    assert_array_equal(detector().fit_predict(X)[:45], -1)


def test_no_common_row_is_odd_in_a_table_of_few_patterns():
    patterns = [["a", "x"], ["b", "y"], ["c", "z"], ["d", "x"], ["a", "z"]]
    X = np.repeat(np.array(patterns, dtype=object), [150, 150, 150, 150, 6], axis=0)
    assert_array_equal(
        detector(contamination=0.01).fit_predict(X), [1] * 600 + [-1] * 6
    )


def test_a_row_is_kept_from_its_own_judge_unless_it_is_common():
    counts, keys = np.array([1, 5, 1, 1, 9, 1]), np.array([3, 4, 7, 7, 8, 11], "u8")
    rows, known = Rows(np.arange(6), counts, counts / 2, counts < 0), np.zeros((3, 6))
    for judge in range(3):
        own = known_rows(rows, keys, judge, 3)
        known[judge, own.indices] = own.counts
        assert_allclose(own.weights, own.counts / 2)
    assert_array_equal(known.sum(axis=0), 2 * counts)
    assert_array_equal(known[keys % 3, np.arange(6)], [0, 0, 0, 0, 6, 0])


def test_one_missing_cell_makes_no_outlier():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1200, 1)) + 0.2 * rng.normal(size=(1200, 8))
    X[600:, 0] = np.nan
    assert np.mean(detector().fit(X[:600]).predict(X[600:]) == -1) < 0.14


def test_a_text_column_with_next_to_no_cells_does_no_harm():
    X = TRAIN[:60].assign(note=pd.Series(["urgent"] + [None] * 59, dtype="string"))
    assert np.sum(detector().fit_predict(X) == -1) == 6
