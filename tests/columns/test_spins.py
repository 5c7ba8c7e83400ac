"""Rows of −1 and +1 give the model of the same bits, and come back as spins."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skrbm import BernoulliRBM, DeepBeliefNetwork, MixedRBM, RBMImputer
from skrbm.diagnostics import cd_bias_bound, kl_divergence, universal_rbm
from tests.small_models import DEEP, FOR_BITS, answers, rows_for, small

pytestmark = pytest.mark.filterwarnings("error", "ignore:Hidden layer")
BITS, Y = rows_for("BernoulliRBM")
BITS[::7, 2] = np.nan
SPINS = 2 * BITS - 1
ROWS = ("impute", "recall", "gibbs", "sample_conditional", "sample")


@pytest.mark.parametrize("name", FOR_BITS + DEEP)
def test_every_answer_is_that_for_bits(name):
    of_bits, of_spins = (small(name).fit(X, Y) for X in (BITS, SPINS))
    expected = answers(of_bits, BITS)
    for method, x in answers(pickle.loads(pickle.dumps(of_spins)), SPINS).items():
        wanted = 2.0 * expected[method] - 1 if method in ROWS else expected[method]
        assert_allclose(x, wanted, atol=1e-6, err_msg=method)
    if hasattr(of_bits, "reconstruct"):
        means = of_bits.reconstruct(BITS)
        assert_allclose(of_spins.reconstruct(SPINS), 2 * means - 1, atol=1e-6)
        assert_allclose(of_spins.transform(2 * means - 1), of_bits.transform(means))


@pytest.mark.parametrize("name", FOR_BITS + DEEP)
def test_a_row_with_no_minus_one_is_still_spins_but_bits_get_a_warning(name):
    model = small(name).fit(SPINS.round(), Y)
    both = model.transform([[1, 1, 1, 1, 1], [-1, 1, 1, 1, 1]])
    assert_allclose(model.transform(np.ones((1, 5), "i1")), both[:1])
    with pytest.warns(UserWarning, match=r"fitted to spins.*2 \* X - 1"):
        model.transform(BITS)
    with pytest.warns(UserWarning, match="fitted to spins.*holds -?3"):
        model.transform(3 * SPINS)


def test_a_new_fit_forgets_the_spins_and_a_stream_keeps_them():
    model = BernoulliRBM(2, n_iter=1).fit(SPINS).partial_fit(np.ones((3, 5)))
    assert set(model.sample(20, n_steps=1).flat) == {-1, 1}
    assert set(model.fit(BITS).sample(20, n_steps=1).flat) == {0, 1}
    with pytest.warns(UserWarning, match="X > 0 for spins"):
        model.transform(SPINS)


def test_a_deep_network_finds_spins_beside_text_but_not_a_few_beside_other_numbers():
    X = pd.DataFrame({"s": [-1, 1, 1, -1], "pet": list("abab")})
    model = DeepBeliefNetwork((2,), rbm=MixedRBM(n_iter=1))
    drawn = model.fit(X).sample(40, n_steps=1)
    assert_array_equal(np.unique(drawn["s"]), [-1, 1])
    assert drawn.dtypes.equals(X.dtypes)
    assert model.fit(X.assign(x=[-1, 1, 2, 3])).visible_types_["s"] == "gaussian"


@pytest.mark.parametrize("name", ["BernoulliRBM", "BoltzmannMachine"])
def test_the_divergence_takes_spins(name):
    bits = np.nan_to_num(BITS)
    pairs = [(small(name).fit(X), X) for X in (bits, 2 * bits - 1)]
    assert_allclose(*(kl_divergence(*pair) for pair in pairs))


def test_diagnostics_take_spins():
    bits = np.nan_to_num(BITS)
    of_bits, of_spins = (small("BernoulliRBM").fit(X) for X in (bits, 2 * bits - 1))
    assert cd_bias_bound(of_spins, 2 * bits - 1, 1) == cd_bias_bound(of_bits, bits, 1)
    assert kl_divergence(universal_rbm(2 * bits - 1), 2 * bits - 1) < 1e-3


def with_gaps(cells):
    return pd.DataFrame({"s": pd.array(cells, "Int64"), "x": np.arange(len(cells)) % 3})


@pytest.mark.parametrize(
    ("bound", "fill"), [({"min_value": 0}, 1), ({"max_value": [0, 9]}, -1)]
)
def test_a_bound_between_the_spins_leaves_one_of_them(bound, fill):
    X = with_gaps([-1, 1, None] * 8)
    assert set(RBMImputer(**bound).fit_transform(X)[2::3, 0]) == {fill}


def test_a_column_stops_being_spins_when_a_warm_start_brings_other_cells():
    imputer = RBMImputer(2, visible_types="gaussian", warm_start=True, random_state=0)
    imputer.fit(with_gaps([-1, 1] * 12)).fit(with_gaps([-1, 0, 1] * 8))
    assert imputer.transform(with_gaps([None] * 3))[1, 0] == 0
