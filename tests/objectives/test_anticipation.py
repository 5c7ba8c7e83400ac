"""Missing cells are drawn for several batches at once."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from skrbm import MixedRBM
from skrbm._objectives.likelihood import RBMLikelihood


@pytest.mark.parametrize("n_holes", [8, 200])
def test_rows_are_completed_ahead_and_observed_cells_stay(n_holes, monkeypatch):
    X = np.random.default_rng(0).normal(size=(256, 3))
    X[:n_holes, 1], anticipate, seen = np.nan, RBMLikelihood.anticipate, []

    def watch(self, states, *args):
        before = states.copy()
        anticipate(self, states, *args)
        assert_array_equal(states[~np.isnan(before)], before[~np.isnan(before)])
        seen.append(np.isnan(states).sum())

    monkeypatch.setattr(RBMLikelihood, "anticipate", watch)
    MixedRBM(4, numeric_type="gaussian", n_iter=1, batch_size=32, random_state=0).fit(X)
    assert seen == [0]
