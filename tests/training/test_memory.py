import numpy as np
import pytest

from skrbm import BernoulliRBM, GaussianRBM


@pytest.mark.parametrize("kind", [BernoulliRBM, GaussianRBM])
def test_a_model_beyond_memory_is_refused_and_the_last_fit_kept(kind):
    X = np.eye(10, 1000)
    model = kind(3, n_iter=1, random_state=0).fit(X)
    before = model.transform(X)
    with pytest.raises(MemoryError, match=r"1,000,000,000,000 hidden.*n_components"):
        model.set_params(n_components=10**12).fit(X)
    np.testing.assert_array_equal(model.transform(X), before)
