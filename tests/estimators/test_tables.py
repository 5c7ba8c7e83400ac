"""GaussianRBM, CategoricalRBM and MixedRBM, as people use them."""

import itertools
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import skops.io
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special, stats
from sklearn.base import clone
from sklearn.datasets import load_wine
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from skrbm import BernoulliRBM, CategoricalRBM, GaussianRBM, MixedRBM

QUICK = {"n_components": 5, "n_iter": 3, "random_state": 0}
KINDS = ["cat", "cow", "dog"]


def animals(n_rows=300, seed=0):
    """A real column between two others, so that units are not in column order."""
    rng = np.random.default_rng(seed)
    kind = rng.integers(3, size=n_rows)
    return pd.DataFrame(
        {
            "kind": np.array(KINDS)[kind],
            "grams": 1000 + 100 * (np.array([0, 6, 3])[kind] + rng.normal(size=n_rows)),
            "indoors": (rng.random(n_rows) < np.array([0.9, 0.1, 0.5])[kind]).astype(
                int
            ),
        }
    )


def table_for(estimator, n_rows=60):
    X = animals(n_rows)
    columns = {GaussianRBM: ["grams", "indoors"], CategoricalRBM: ["kind", "indoors"]}
    return X[columns.get(estimator, X.columns)]


each_estimator = pytest.mark.parametrize(
    "estimator", [GaussianRBM, CategoricalRBM, MixedRBM]
)


@pytest.fixture(scope="module")
def mixed():
    return MixedRBM(6, numeric_type="gaussian", random_state=0).fit(animals())


def grid():
    """Every kind and bit, and weights in steps of 5 grams."""
    rows = itertools.product(KINDS, np.arange(-1500.0, 4000, 5), [0, 1])
    return pd.DataFrame(rows, columns=animals().columns)


@pytest.mark.parametrize("hidden", ["bernoulli", "softmax", "truncated_gaussian"])
def test_the_density_integrates_to_one_in_the_users_units(hidden):
    rbm = MixedRBM(3, numeric_type="gaussian", hidden=hidden, n_iter=10, random_state=0)
    rbm.fit(animals())
    log_z = rbm.log_partition(n_steps=200, n_chains=400)
    total = 5 * np.exp(rbm.log_likelihood(grid(), log_partition=log_z)).sum()
    assert log_z.stderr < 0.03
    assert np.log(total) == pytest.approx(0, abs=1e-6 + 4 * log_z.stderr)


@pytest.mark.parametrize(
    "missing", [["kind"], ["grams"], ["grams", "indoors"], ["kind", "grams", "indoors"]]
)
def test_an_incomplete_row_has_the_marginal_likelihood_and_the_conditional_means(
    mixed, missing
):
    row, rows = {"kind": "dog", "grams": 1100.0, "indoors": 1}, grid()
    for name in row.keys() - missing:
        rows = rows[rows[name] == row[name]]
    p = np.exp(mixed.log_likelihood(rows)) * (5 if "grams" in missing else 1)
    given = pd.DataFrame([row | dict.fromkeys(missing)])
    assert mixed.score(given) == pytest.approx(np.log(p.sum()), abs=1e-6)
    p /= p.sum()
    assert_allclose(mixed.transform(given)[0], p @ mixed.transform(rows), atol=1e-6)
    filled = mixed.impute(given).iloc[0]
    assert (
        filled["kind"] == pd.Series(p).groupby(rows["kind"].to_numpy()).sum().idxmax()
    )
    for name in ("grams", "indoors"):
        assert filled[name] == pytest.approx(p @ rows[name], rel=1e-6)


def test_the_public_arrays_are_the_model_in_the_users_order_and_units(mixed):
    X, (variance,) = animals(20, seed=1), mixed.variance_
    one_hot = X["kind"].to_numpy()[:, None] == mixed.categories_[0]
    v = np.column_stack([one_hot, X["grams"] / variance, X["indoors"]])
    field = mixed.intercept_hidden_ + v @ mixed.components_.T
    H = mixed.transform(X)
    assert_allclose(H, special.expit(field), atol=1e-9)
    field = mixed.intercept_visible_ + H @ mixed.components_
    back = mixed.inverse_transform(H)
    assert_array_equal(back["kind"], mixed.categories_[0][field[:, :3].argmax(axis=1)])
    assert_allclose(back["grams"], field[:, 3])
    assert_allclose(back["indoors"], special.expit(field[:, 4]))
    # Given h, the energy of the real column is that of a normal density.
    moved = X.assign(grams=X["grams"] + 70)
    normal = stats.norm(field[:, 3], np.sqrt(variance))
    change = normal.logpdf(X["grams"]) - normal.logpdf(moved["grams"])
    assert_allclose(mixed.energy(moved, H) - mixed.energy(X, H), change, atol=1e-9)


def test_an_unseen_category_tells_nothing_but_looks_anomalous(mixed):
    X = pd.DataFrame({"kind": ["yak", None, *KINDS], "grams": 1300.0, "indoors": 1})
    assert_array_equal(*mixed.transform(X)[:2])
    assert mixed.score_samples(X).argmin() == 0
    assert mixed.impute(X)["kind"][0] == "yak"


def test_rows_look_likelier_than_their_shuffled_cells_on_every_call(mixed):
    X = animals(seed=1)
    shuffled = X.assign(kind=X["kind"].sample(frac=1, random_state=0).to_numpy())
    both = pd.concat([X, shuffled[shuffled["kind"] != X["kind"]]])
    scores = mixed.score_samples(both)
    assert_array_equal(scores, mixed.score_samples(both))
    assert roc_auc_score(np.arange(len(both)) < len(X), scores) > 0.85


@pytest.mark.parametrize("library", [pd, pl])
def test_frames_come_back_as_frames(library):
    X = animals().mask(np.random.default_rng(0).random((300, 3)) < 0.2)
    X = X.set_axis(range(300, 0, -1)) if library is pd else pl.from_arrow(pa.table(X))
    rbm = MixedRBM(**QUICK).fit(X)
    drawn = rbm.sample_conditional(X)
    back = rbm.sample_visible(rbm.sample_hidden(X))
    for result in (rbm.sample(5, n_steps=5), rbm.gibbs(X), rbm.impute(X), drawn, back):
        assert isinstance(result, library.DataFrame)
        assert list(result.columns) == list(X.columns)
        assert list(result.dtypes) == list(X.dtypes)
        assert set(result["kind"]) <= set(KINDS)
        assert np.isfinite(result["grams"].to_numpy()).all()
    if library is pd:
        pd.testing.assert_frame_equal(drawn.mask(X.isna()), X)


def test_integer_codes_come_back_as_those_codes():
    X = np.array([[10, -1], [20, 7]] * 20, dtype=np.int8)
    samples = CategoricalRBM(**QUICK).fit(X).sample(50, n_steps=5)
    assert samples.dtype.kind == "i"
    assert [set(column) for column in samples.T] == [{10, 20}, {-1, 7}]


def test_the_pseudo_likelihood_of_categories_is_exact():
    rbm = CategoricalRBM(**QUICK).fit(X := table_for(CategoricalRBM))
    conditionals = [
        rbm.log_likelihood(X) - rbm.log_likelihood(X.assign(**{name: None}))
        for name in X
    ]
    assert_allclose(rbm.pseudo_log_likelihood(X), sum(conditionals), atol=1e-9)


def test_samples_fall_in_two_far_clusters_in_the_right_shares():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 4)) + 12 * (np.arange(1000) < 300)[:, None]
    rbm = GaussianRBM(n_iter=30, random_state=0).fit(X)
    position = rbm.sample(400, n_steps=300).mean(axis=1)
    assert np.mean(np.abs(position - 6) < 2.5) < 0.03
    assert np.mean(position > 6) == pytest.approx(0.3, abs=0.08)


def test_units_offsets_and_a_constant_column_do_not_matter():
    X, y = load_wine(return_X_y=True)
    Z = np.column_stack([stats.zscore(X), np.zeros(len(X))])
    scales, offsets = np.logspace(-6, 6, 14), np.zeros(14)
    offsets[[7, -1]] = 1e9
    raw = Z * scales + offsets
    rbm = GaussianRBM(32, n_iter=40, random_state=0).fit(raw)
    H = rbm.transform(raw)
    assert LogisticRegression().fit(H[::2], y[::2]).score(H[1::2], y[1::2]) > 0.93
    errors = (rbm.inverse_transform(H) - raw) / scales
    assert np.all(np.sqrt(np.mean(errors**2, axis=0)) < 0.9)


def test_variance_and_its_floor_are_relative_to_each_column():
    x = np.random.default_rng(0).integers(2, size=200)
    X = np.column_stack([50 * x, x, 0 * x + 3])
    spread = np.array([*X.var(axis=0)[:2], 1])
    assert_allclose(GaussianRBM(variance=0.25, **QUICK).fit(X).variance_, spread / 4)
    floored = GaussianRBM(5, min_variance=0.5, n_iter=30, random_state=0).fit(X)
    assert floored.variance_[2] == pytest.approx(0.5)
    assert np.all(floored.variance_ >= 0.5 * spread * (1 - 1e-6))


def test_a_huge_learning_rate_gives_a_finite_model_or_names_itself():
    X = load_wine().data
    for optimizer in ("sgd", "adam"):
        rbm = GaussianRBM(learning_rate=1e3, optimizer=optimizer, **QUICK)
        try:
            verdict = np.isfinite(rbm.fit(X).transform(X)).all()
        except ValueError as error:
            verdict = "learning_rate" in str(error)
        assert verdict


def test_unbounded_hidden_units_keep_the_normaliser_finite():
    X = np.random.default_rng(0).normal(size=(200, 1)) @ np.ones((1, 6))
    rbm = GaussianRBM(4, hidden="truncated_gaussian", n_iter=30, random_state=0).fit(X)
    assert 0.8 < np.linalg.norm(rbm.components_ / np.sqrt(rbm.variance_), 2) < 1


@pytest.mark.parametrize("estimator", [BernoulliRBM, GaussianRBM, CategoricalRBM])
def test_ratings_with_mostly_missing_values_are_filled_better_than_by_column_means(
    estimator,
):
    rng = np.random.default_rng(0)
    tastes = rng.random((3, 30)) < 0.5
    truth = (tastes[rng.integers(3, size=600)] ^ (rng.random((600, 30)) < 0.05)) * 1.0
    missing = rng.random(truth.shape) < 0.8
    X = np.where(missing, np.nan, truth)
    filled = estimator(16, n_iter=40, random_state=0).fit(X).impute(X)
    assert_array_equal(filled[~missing], X[~missing])
    wrong, baseline = (np.round(x) != truth for x in (filled, np.nanmean(X, axis=0)))
    assert wrong[missing].mean() < 0.8 * baseline[missing].mean()


@each_estimator
def test_a_row_and_a_column_of_missing_values_work(estimator):
    X = table_for(estimator).assign(empty=np.nan)
    X = X.mask(np.arange(len(X))[:, None] + np.zeros(X.shape) == 0)
    rbm = estimator(**QUICK).fit(X)
    assert rbm.log_likelihood(X)[0] == 0
    assert np.isfinite(rbm.transform(X)).all()
    assert rbm.impute(X).notna().all(axis=None)


@each_estimator
def test_order_weights_and_verbosity_leave_the_model_alone(estimator):
    X, counts = table_for(estimator), np.arange(60) % 3
    weighted = estimator(**QUICK).fit(X, sample_weight=counts)
    repeated = X.loc[X.index.repeat(counts)].sort_values(list(X.columns))
    plain = estimator(verbose=1, **QUICK).fit(repeated)
    assert_array_equal(weighted.components_, plain.components_)


@each_estimator
def test_a_sparse_matrix_gives_the_model_of_the_dense_one(estimator):
    X = np.random.default_rng(0).poisson(0.5, (40, 4)).astype(np.uint8)
    dense, other = (estimator(**QUICK).fit(x) for x in (X, sparse.csr_array(X)))
    assert_array_equal(dense.components_, other.components_)


def test_partial_fit_learns_its_scales_from_every_chunk():
    X = (load_wine().data[np.random.default_rng(0).permutation(178)]).astype("float32")
    rbm = GaussianRBM(8, random_state=0)
    for _ in range(30):
        for chunk in np.split(X, [1, 8, 177]):
            assert rbm.partial_fit(chunk) is rbm
    assert rbm.components_.dtype == rbm.transform(X).dtype == np.float32
    diagonal = stats.norm(X.mean(axis=0), X.std(axis=0)).logpdf(X).sum(axis=1).mean()
    assert rbm.score(X) > diagonal


@each_estimator
def test_a_stored_model_goes_on_as_if_there_had_been_no_break(estimator):
    X = table_for(estimator)
    rbm = estimator(**QUICK).partial_fit(X)
    stored = skops.io.dumps(rbm)
    trusted = skops.io.get_untrusted_types(data=stored)
    assert all(name.startswith("skrbm") for name in trusted)
    copies = pickle.loads(pickle.dumps(rbm)), skops.io.loads(stored, trusted=trusted)
    rbm.partial_fit(X)
    for loaded in copies:
        assert_array_equal(loaded.partial_fit(X).components_, rbm.components_)


@each_estimator
def test_a_failed_fit_leaves_the_earlier_model(estimator):
    X = table_for(estimator)
    rbm = estimator(**QUICK).fit(X)
    ids = pd.DataFrame({"id": [f"c{i}" for i in range(20_000)]})
    with pytest.raises(ValueError, match="Column 'id'"):
        rbm.fit(ids)
    assert_array_equal(rbm.transform(X), clone(rbm).fit(X).transform(X))
