"""The counter-based streams, as a source of random numbers."""

import numpy as np
from scipy import stats

from skrbm._random import Stream


def test_numbers_are_uniform_and_normal():
    like, stream = np.empty(200_000), Stream(0)
    assert stats.kstest(stream.uniform(like), "uniform").pvalue > 1e-3
    assert stats.kstest(stream.normal(like), "norm").pvalue > 1e-3


def test_neighbouring_elements_draws_and_seeds_are_uncorrelated():
    like, stream = np.empty(2**18), Stream(0)
    first, second = stream.uniform(like), stream.uniform(like)
    shifted = [np.roll(first, lag) for lag in (1, 2, 256, 784, 2**16)]
    others = [second, Stream(1).uniform(like), stream.spawn().uniform(like), *shifted]
    correlations = np.corrcoef([first, *others])[0, 1:]
    assert np.abs(correlations).max() < 4 / np.sqrt(len(like))


def test_a_stream_resumes_from_its_seed_and_counter():
    like, stream = np.empty(9, dtype=np.float32), Stream(7)
    stream.uniform(like)
    resumed = Stream(stream.seed, stream.counter)
    assert np.array_equal(resumed.uniform(like), stream.uniform(like))
