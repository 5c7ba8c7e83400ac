import numpy as np
import pandas as pd
import pytest
from scipy import stats

from skrbm import MixedRBM, RBMSynthesizer
from skrbm.diagnostics import sample_report


def untrained(**settings):
    return RBMSynthesizer(MixedRBM(4, n_iter=0), random_state=0, **settings)


def schools(n_rows=400):
    rng = np.random.default_rng(0)
    pupils, is_private = rng.lognormal(7, 1, n_rows), rng.random(n_rows) < 0.4
    teachers = pupils / rng.normal(20, 1.8, n_rows)
    fee = rng.normal(50 + 20 * is_private, 5)
    columns = {"pupils": pupils.round(), "teachers": teachers.round(2), "fee": fee}
    return pd.DataFrame(columns | {"is_private": is_private})


@pytest.fixture(scope="module")
def model():
    return untrained(rules=None).fit(schools())


def test_with_no_weights_the_rows_are_those_of_a_copula(model):
    real, rows = schools(), model.sample(2000, random_state=0)
    ratios, drawn = (x["pupils"] / x["teachers"] for x in (real, rows))
    assert drawn.between(ratios.min(), ratios.max()).mean() > 0.92
    assert (rows.corr("spearman") - real.corr("spearman")).abs().max(axis=None) < 0.12


def test_free_cells_follow_a_given_one_along_the_line(model):
    rows = model.sample(500, conditions={"pupils": 2000}, random_state=0)
    assert rows["teachers"].median() == pytest.approx(100, rel=0.08)


def test_a_sample_adds_little_noise_to_a_column_but_single_rows_are_free(model):
    real = schools()
    for seed in range(3):
        rows = model.sample(400, random_state=seed)
        assert stats.ks_2samp(rows["fee"], real["fee"]).statistic < 0.03
    singles = pd.concat([model.sample(1, random_state=seed) for seed in range(30)])
    assert singles.corr("spearman").loc["pupils", "teachers"] > 0.95


def test_a_small_wide_table_does_not_pull_draws_into_its_span():
    train, held = np.random.default_rng(0).normal(size=(2, 40, 60))
    rows = untrained().fit(train).sample(500)
    along = np.linalg.svd(train - train.mean(axis=0), full_matrices=False)[2][:39]
    shares = [np.sum((x @ along.T) ** 2) / np.sum(x**2) for x in (rows, held)]
    assert shares[0] < shares[1] + 0.15
    assert sample_report(train, rows, held).nearer_to_training < 0.7


def test_draws_stay_in_small_clusters_that_lie_far_apart():
    rng = np.random.default_rng(1)
    towns = rng.uniform(0, 30, (5, 2))
    X = towns[rng.integers(5, size=1000)] + rng.normal(0, 0.05, (1000, 2))
    rows = RBMSynthesizer(random_state=0).fit(X).sample(2000)
    distances = np.linalg.norm(rows[:, None] - towns, axis=2).min(axis=1)
    assert np.mean(distances > 0.5) < 0.02
