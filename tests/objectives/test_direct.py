"""The direct term, against fits from which a row is really left out."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import linear_model

from skrbm._arrays import HOST
from skrbm._columns.inputs import Inputs
from skrbm._columns.reading import read_table
from skrbm._columns.table import TableCodec
from skrbm._models.layer import Layer
from skrbm._objectives import ridge as module
from skrbm._objectives.direct import Direct
from skrbm._objectives.ridge import Ridge
from skrbm._rows import Data, Rows
from skrbm.units import Bernoulli

GENERATOR = np.random.default_rng(0)


def ridge_of(X, weights, has_ramps=False):
    codec = TableCodec.learn(read_table(X), "gaussian", "auto", "gaussian", weights)
    data = Data(Rows.of(X, weights), X.shape[1], HOST, X.__getitem__)
    return Ridge(inputs := Inputs.of(data, codec, has_ramps), data, data.rows), inputs


@pytest.mark.parametrize("width", [4, 45])
def test_a_held_out_prediction_is_that_of_a_fit_without_the_row(width, monkeypatch):
    monkeypatch.setattr(module, "PENALTIES", np.array([0.1]))
    monkeypatch.setattr(module, "OPTIMISM", 1e9)
    X, y = GENERATOR.normal(size=(30, width)), GENERATOR.normal(size=30)
    ridge, _ = ridge_of(X, GENERATOR.integers(1, 4, 30).astype(float))
    x, y, shares = ridge.x, y[ridge.rows.indices], ridge.shares
    line = ridge.fit(y[:, None], np.zeros(1, int))
    found = line.held_out(x, ridge.rows.indices)[:, 0] - shares @ x @ line.slopes[:, 0]
    penalty = 0.1 * np.mean(shares @ (x - shares @ x) ** 2)
    for i, kept in enumerate(~np.eye(30, dtype=bool)):
        other = linear_model.Ridge(penalty).fit(x[kept], y[kept], shares[kept])
        wanted = other.predict(x[[i]])[0] - np.average(y[kept], weights=shares[kept])
        assert found[i] == pytest.approx(wanted, abs=1e-9)


def test_beyond_its_ramps_a_line_goes_on_as_the_plain_one():
    X = GENERATOR.uniform(size=(2000, 1))
    ridge, inputs = ridge_of(X, np.ones(2000), has_ramps=True)
    y = 10 * X + (X > 0.5) + 0.01 * GENERATOR.normal(size=X.shape)
    line = ridge.fit(y[ridge.rows.indices], np.zeros(1, int))
    at = (inputs(np.c_[[0.1, 0.4, 0.6, 2, 3]]) @ line.slopes)[:, 0]
    assert_allclose(np.diff(at)[[0, 1, 3]], [3, 3, 11.5], atol=0.1)


def test_the_scaled_line_is_near_the_logistic_model_that_made_the_labels():
    X = GENERATOR.normal(size=(5000, 3))
    y = GENERATOR.logistic(size=5000) < X @ [2, -1, 0] - 1.5
    ridge, inputs = ridge_of(X, np.ones(5000))
    layer = Layer.of("visible", [(Bernoulli(), 1)], {}, HOST)
    direct = Direct.of(ridge, layer, 1.0 * y[ridge.rows.indices, None])
    odds = inputs(np.eye(4, 3)) @ direct.line.slopes @ direct.basis + direct.bias
    assert_allclose(odds[:, 0], [0.5, -2.5, -1.5, -1.5], atol=0.2)
