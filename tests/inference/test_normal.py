import numpy as np
import pytest
from numpy.testing import assert_allclose

from skrbm._inference.normal import Normal

FACTOR = np.random.default_rng(0).normal(size=(5, 5))
COVARIANCE, MEAN = FACTOR @ FACTOR.T + np.eye(5), np.arange(5.0)
NORMAL = Normal(MEAN, np.linalg.inv(COVARIANCE))


def conditional(row):
    """By the covariance's Schur complement, which the code does not use."""
    gaps = np.isnan(row)
    slopes = COVARIANCE[gaps][:, ~gaps] @ np.linalg.inv(COVARIANCE[~gaps][:, ~gaps])
    covariance = COVARIANCE[gaps][:, gaps] - slopes @ COVARIANCE[~gaps][:, gaps]
    return MEAN[gaps] + slopes @ (row - MEAN)[~gaps], covariance


def test_means_are_those_of_the_conditional_for_every_pattern_of_gaps():
    gaps = (np.arange(32)[:, None] >> np.arange(5)) % 2 == 1
    x = np.where(gaps, np.nan, np.random.default_rng(0).normal(size=gaps.shape))
    filled = NORMAL.means(x)
    assert_allclose(filled[gaps], np.concat([conditional(row)[0] for row in x]))
    assert_allclose(filled[~gaps], x[~gaps])


def test_draws_have_the_conditional_moments():
    row, n = np.array([3, np.nan, -1, np.nan, 0]), 20_000
    drawn = NORMAL.draws(np.tile(row, (n, 1)), np.random.default_rng(0))[:, [1, 3]]
    mean, covariance = conditional(row)
    z = np.linalg.solve(np.linalg.cholesky(covariance), (drawn - mean).T)
    assert_allclose(z.mean(axis=1), 0, atol=4 / n**0.5)
    assert_allclose(np.cov(z), np.eye(2), atol=4 * (2 / n) ** 0.5)


def test_errors_are_about_the_mean_given_all_other_units():
    row = np.array([3.0, 2, -1, 7, 0])
    errors, covariance = NORMAL.errors(row[None], slice(1, 3))
    mean, expected = conditional(np.array([3, np.nan, np.nan, 7, 0]))
    assert_allclose(errors[0], row[1:3] - mean)
    assert_allclose(covariance, expected)


def test_em_reaches_the_closed_form_where_one_column_has_gaps():
    x = np.random.default_rng(0).multivariate_normal(MEAN, COVARIANCE, 200)[:, :2]
    x[x[:, 0] > 1, 1] = np.nan
    normal = Normal(np.zeros(2), np.eye(2))
    for _ in range(300):
        normal = normal.improved(x, np.full(200, 1 / 200), 0)
    line, (squares,), *_ = np.polyfit(*x[x[:, 0] <= 1].T, 1, full=True)
    assert normal.mean[1] == pytest.approx(np.polyval(line, x[:, 0].mean()))
    assert -normal.precision[0, 1] / normal.precision[1, 1] == pytest.approx(line[0])
    assert normal.precision[1, 1] == pytest.approx(np.sum(x[:, 0] <= 1) / squares)
