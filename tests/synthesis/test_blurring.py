"""Blurring keeps a column's common values, order and mean, and loses its rare cells."""

import numpy as np
import pytest
from scipy import stats

from skrbm._synthesis.blurring import blur, groups
from skrbm._synthesis.people import People

COLUMNS = {
    "normal": lambda rng, n: rng.normal(size=n),
    "heavy": lambda rng, n: rng.pareto(1.5, n).round(4),
    "zeros": lambda rng, n: rng.lognormal(8, 1, n).round(2) * (rng.random(n) < 0.3),
    "ages": lambda rng, n: rng.normal(50, 12, n).round(),
    "sparse": lambda rng, n: rng.integers(n, size=n) * 1.0,
}


@pytest.mark.parametrize("kind", COLUMNS)
@pytest.mark.parametrize("n", [200, 5000])
def test_the_shape_stays_and_rare_cells_match_as_new_ones_do(kind, n):
    rng, people = np.random.default_rng(0), People(5, n)
    x, new = (COLUMNS[kind](rng, n) for _ in range(2))
    y, is_common = blur(x, people), people.are_common(x)
    is_peak = people.counts(x) > 15
    assert np.sum(y[is_peak] != x[is_peak]) < 10
    assert stats.ks_2samp(x, y, method="asymp").statistic < 0.7 / np.sqrt(n)
    assert abs(y.mean() - x.mean()) < x.std() / np.sqrt(n)
    assert stats.spearmanr(x, y).statistic > 0.995
    for end in (x.argmin(), x.argmax()):
        assert (x[end] in y) == is_common[end]
    assert x.min() <= y.min() < y.max() <= x.max()
    shares = [np.isin(own, x[~is_common]).mean() for own in (y, new)]
    assert shares[0] < shares[1] + 2 / np.sqrt(n)


def test_a_lone_outlier_cannot_be_worked_out():
    columns = (np.append(np.arange(99) % 3, x) for x in (1_000_000.0, 1_001_234.0))
    first, second = (blur(x, People(5, 100)) for x in columns)
    assert np.array_equal(first, second)
    assert first.sum() == pytest.approx(1e6, rel=0.3)


def test_each_group_has_enough_people_by_every_key():
    rng = np.random.default_rng(0)
    keys = [np.sort(rng.integers(n, size=2000)) for n in (60, 300)]
    parts = groups(People(5, 2000, keys), slice(100, 2000))
    assert np.array_equal(np.r_[*parts], np.arange(100, 2000))
    assert len(parts) > 5
    assert min(len(set(key[part])) for key in keys for part in parts) >= 5
