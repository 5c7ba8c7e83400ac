"""An edit of a fitted array is honoured or refused, and never ignored."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests.small_models import FOR_BITS, fitted, having

ARRAYS = ("components", "intercept", "label_components", "variance_")
pytestmark = pytest.mark.parametrize("in_place", [True, False])


def edited(model, attribute, in_place):
    """A copy of `model` with 1 added to that array, after a trip through a file."""
    model = pickle.loads(pickle.dumps(model))
    x = getattr(model, attribute)
    setattr(model, attribute, np.add(x, 1, out=x if in_place else None))
    return pickle.loads(pickle.dumps(model))


def arrays_of(model):
    return [k for k, x in vars(model).items() if k.startswith(ARRAYS) and x.size]


@pytest.mark.parametrize("name", ["BernoulliRBM", "BoltzmannMachine", "MultinomialRBM"])
def test_a_model_for_bits_or_counts_honours_it(name, in_place):
    model, X, _ = fitted(name)
    for attribute in arrays_of(model):
        other = edited(model, attribute, in_place)
        if name != "MultinomialRBM":
            assert np.mean(model.free_energy(X) - other.free_energy(X)) > 0.5
        elif attribute != "intercept_visible_":  # A softmax ignores a shift.
            assert np.mean(other.transform(X) - model.transform(X)) > 0.05


def test_a_deep_machine_honours_it(in_place):
    model, X, _ = fitted("DeepBoltzmannMachine")
    before, top = model.transform(X), model.intercepts_[-1]
    model.intercepts_[-1] = np.add(top, 1, out=top if in_place else None)
    assert np.mean(model.transform(X) - before) > 0.1


@pytest.mark.parametrize(
    "name", sorted({*having("partial_fit")} - {*FOR_BITS, "MultinomialRBM"})
)
def test_a_model_for_tables_refuses_it_until_it_is_fitted_again(name, in_place):
    model, X, y = fitted(name)
    for attribute in arrays_of(model):
        other = edited(model, attribute, in_place)
        with pytest.raises(ValueError, match=f"^{attribute} has been changed"):
            other.transform(X)
        with pytest.raises(ValueError, match=f"^{attribute} has been changed"):
            other.partial_fit(X, y)
    assert_array_equal(other.fit(X, y).transform(X), model.transform(X))
