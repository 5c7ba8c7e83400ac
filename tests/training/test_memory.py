import numpy as np
import pytest
from scipy import sparse

from skrbm import BernoulliRBM, BoltzmannMachine, DBNClassifier, GaussianRBM


@pytest.mark.parametrize("kind", [BernoulliRBM, GaussianRBM, BoltzmannMachine])
def test_a_model_beyond_memory_is_refused_and_the_last_fit_kept(kind):
    X = np.eye(10, 1000)
    model = kind(3, n_iter=1, random_state=0).fit(X)
    before = model.transform(X)
    with pytest.raises(MemoryError, match=r"1,000,000,000,000 hidden.*n_components"):
        model.set_params(n_components=10**12).fit(X)
    np.testing.assert_array_equal(model.transform(X), before)


def test_couplings_between_visible_units_count():
    with pytest.raises(MemoryError, match="10,000,000 visible"):
        BoltzmannMachine(0).fit(sparse.eye_array(1, 10**7, format="csr"))


def test_chains_count_even_if_the_rows_are_few():
    with pytest.raises(MemoryError, match="batch_size"):
        BernoulliRBM(batch_size=10**12).fit(np.eye(4))


def test_backprop_is_refused_before_any_layer_is_trained(capsys):
    with pytest.raises(MemoryError, match="hidden_layer_sizes"):
        DBNClassifier((3, 10**12), verbose=1).fit(np.eye(4), [0, 0, 1, 1])
    assert not capsys.readouterr().out
