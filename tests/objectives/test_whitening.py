"""Whitened steps, against the matrices written out."""

import numpy as np
from numpy.testing import assert_allclose

from skrbm import BernoulliRBM
from skrbm._objectives.whitening import HIDDEN_CEILING, Spectrum, Whitener, Whitening
from skrbm._rows import Data, Rows


def test_no_direction_of_either_layer_keeps_a_variance_above_its_ceiling():
    generator = np.random.default_rng(0)
    X = 1.0 * np.repeat(generator.random((500, 4)) < [0.1, 0.3, 0.5, 0.6], 5, axis=1)
    data = Data(Rows.of(X, np.ones(500)), 20, X, lambda rows: X[rows])
    spectrum, covariance = Spectrum.of(data), np.cov(X.T, ddof=0)
    assert_allclose(spectrum.top, np.linalg.eigvalsh(covariance)[-1], rtol=0.01)
    assert abs(spectrum.residual) < 1e-4

    model = BernoulliRBM(20, algorithm="pcd", n_iter=0).fit(X)._model(X)
    whitener = Whitener(Whitening(spectrum, ceiling=0.25, boost=3.0), model)
    features = 2 * X[:, ::-1]
    model.hidden.means = features.mean(axis=0)
    whitener.follow(features)

    def applied(name, shape):
        columns = []
        for unit in np.eye(np.prod(shape)):
            steps = {key: np.zeros_like(x) for key, x in model.parameters().items()}
            steps[name][...] = unit.reshape(shape)
            whitener.apply(steps)
            columns.append(steps[name].ravel())
        return np.array(columns) / 3.0

    visible, hidden = applied("visible_bias", 20), applied("hidden_bias", 20)
    assert_allclose(applied("weights", (20, 20)), np.kron(visible, hidden), atol=1e-6)
    for matrix, rows, ceiling in [
        (visible, X, 0.25),
        (hidden, features, HIDDEN_CEILING),
    ]:
        variances = np.sort(np.linalg.eigvals(matrix @ np.cov(rows.T, ddof=0)).real)
        assert_allclose(variances[-4:], ceiling, rtol=1e-3)
        assert np.linalg.eigvalsh(matrix).min() > 0  # So a step still goes uphill.
