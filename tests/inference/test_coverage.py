"""Starved clusters and stray chains are counted, in shares that are known."""

import numpy as np
import pytest

from skrbm._inference.coverage import far_share, underdrawn_share

CENTRES = 20 * np.eye(5)


def points(counts, seed):
    centres = np.repeat(CENTRES, counts, axis=0)
    return centres + np.random.default_rng(seed).normal(size=centres.shape)


ROWS = points([200, 150, 100, 50, 0], 0)


@pytest.mark.parametrize(
    ("weights", "underdrawn", "far"),
    [
        ([0.4, 0.3, 0.2, 0.1, 0], 0, 0),
        ([0.6, 0.2, 0.1, 0.1, 0], 0, 0),
        ([0.85, 0.05, 0.1, 0, 0], 0.4, 0),
        ([0.28, 0.21, 0.14, 0.07, 0.3], 0, 0.3),
    ],
)
def test_the_weights_of_the_chains_decide(weights, underdrawn, far):
    chains, weights = points(100, 1), np.repeat(weights, 100) / 100
    assert underdrawn_share(ROWS, chains, weights, 4) == pytest.approx(underdrawn)
    assert far_share(ROWS, chains, weights) == pytest.approx(far, abs=0.02)
