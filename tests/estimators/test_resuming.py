"""Going on with training after a change of parameters."""

import numpy as np
import pytest
from sklearn.datasets import load_iris

from skrbm import BernoulliRBM, GaussianRBM, RBMClassifier

X, y = load_iris(return_X_y=True)
BITS = np.median(X, axis=0) < X


@pytest.mark.parametrize(("old", "new"), [("sgd", "adam"), ("adam", "sgd")])
def test_partial_fit_chooses_a_new_rate_for_a_new_optimizer_and_keeps_it(old, new):
    rbm = BernoulliRBM(4, optimizer=old, n_iter=1, random_state=0).fit(BITS)
    assert rbm.learning_rate_ == rbm.partial_fit(BITS).learning_rate_
    rbm.set_params(optimizer=new).partial_fit(BITS)
    fresh = BernoulliRBM(4, optimizer=new, batch_size=rbm.batch_size_).partial_fit(BITS)
    assert rbm.learning_rate_ == fresh.learning_rate_
    assert (
        rbm.partial_fit(np.tile(BITS[:, :1], 4)).learning_rate_ == fresh.learning_rate_
    )


def test_a_new_fixed_variance_is_refused_and_not_ignored():
    rbm = GaussianRBM(3, variance=0.3, n_iter=1, random_state=0).fit(X).partial_fit(X)
    with pytest.raises(ValueError, match=r"variance=0\.5.*warm_start=False"):
        rbm.set_params(variance=0.5).partial_fit(X)


def test_a_chunk_whose_classes_have_no_weight_names_class_weight():
    model = RBMClassifier(3, class_weight={0: 0, 1: 1, 2: 1}, random_state=0)
    model.partial_fit(X, y, classes=[0, 1, 2])
    with pytest.raises(ValueError, match="class_weight is zero"):
        model.partial_fit(X[y == 0], y[y == 0])
