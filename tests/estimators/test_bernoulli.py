"""BernoulliRBM: its parameters, its errors, and standing in for scikit-learn's."""

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import neural_network
from sklearn.datasets import load_digits
from sklearn.exceptions import NotFittedError

from skrbm import BernoulliRBM

DIGITS = load_digits().data[:300] / 16
BITS = (DIGITS > 0.5).astype(float)
THEIRS = {"learning_rate": 0.1, "batch_size": 10, "n_iter": 3, "random_state": 0}
ARRAYS = ["components_", "intercept_hidden_", "intercept_visible_", "h_samples_"]


def quick(**settings):
    return BernoulliRBM(8, **THEIRS | settings)


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.uint8, bool])
def test_shapes_and_dtypes_are_scikit_learns(method, dtype):
    X = BITS.astype(dtype)
    ours, theirs = quick(), neural_network.BernoulliRBM(8, **THEIRS)

    def results(rbm):
        getattr(rbm, method)(X[:10])
        return [rbm.transform(X), rbm.gibbs(X), *(getattr(rbm, n) for n in ARRAYS)]

    # scikit-learn's partial_fit alone forgets float32.
    keeps_dtype = method == "fit" or dtype != np.float32
    for one, other in zip(results(ours), results(theirs), strict=True):
        assert one.shape == other.shape
        assert one.dtype == other.dtype or not keeps_dtype
    assert_array_equal(ours.get_feature_names_out(), theirs.get_feature_names_out())
    assert set(theirs.get_params()) < set(ours.get_params())


def test_verbose_prints_scikit_learns_line_and_changes_nothing(capsys):
    line = r"\[BernoulliRBM\] Iteration (\d), "
    line += r"pseudo-likelihood = -\d+\.\d\d, time = \d+\.\d\ds"
    neural_network.BernoulliRBM(8, verbose=1, **THEIRS).fit(BITS)
    loud = quick(verbose=1).fit(BITS)
    lines = capsys.readouterr().out.splitlines()
    assert [re.fullmatch(line, text)[1] for text in lines] == list("123123")
    assert_array_equal(loud.components_, quick().fit(BITS).components_)
    assert capsys.readouterr() == ("", "")


def test_a_model_from_scikit_learn_gives_its_features_and_trains_on():
    theirs = neural_network.BernoulliRBM(8, **THEIRS).fit(DIGITS)
    ours = BernoulliRBM.from_parameters(
        theirs.components_, theirs.intercept_visible_, theirs.intercept_hidden_
    )
    assert_allclose(ours.transform(DIGITS), theirs.transform(DIGITS))
    before = ours.score(BITS)
    assert ours.set_params(warm_start=True, n_iter=20).fit(BITS).score(BITS) > before


def test_setting_the_public_arrays_changes_the_model():
    rbm = quick().fit(BITS)
    rbm.score(BITS)
    rbm.components_, rbm.intercept_visible_ = np.zeros((8, 64)), np.zeros(64)
    assert rbm.score(BITS) == pytest.approx(-64 * np.log(2))


def test_gibbs_differs_from_call_to_call_but_not_from_run_to_run():
    first, second = (quick().fit(BITS) for _ in range(2))
    chain = first.gibbs(BITS)
    assert_array_equal(chain, second.gibbs(BITS))
    assert not np.array_equal(chain, first.gibbs(BITS))


@pytest.mark.parametrize("source", [np.random.RandomState, np.random.default_rng])
def test_random_state_takes_a_generator_of_either_kind(source):
    weights = [quick(random_state=source(s)).fit(BITS).components_ for s in (1, 1, 2)]
    assert_array_equal(weights[0], weights[1])
    assert not np.allclose(weights[0], weights[2])


def test_a_sparse_matrix_with_duplicates_gives_the_dense_model():
    rows, columns = np.nonzero(BITS)
    # 256 more of an entry would wrap to the same value if summed as uint8.
    data = np.ones(2 * len(rows), dtype=np.uint8) * 128
    indptr = 2 * np.searchsorted(rows, np.arange(len(BITS) + 1))
    matrix = sparse.csr_matrix((data, np.repeat(columns, 2), indptr), BITS.shape)
    with pytest.warns(UserWarning, match="to 256 and is clipped"):
        models = [quick().fit(X) for X in (matrix, 256 * BITS)]
    assert_array_equal(models[0].components_, models[1].components_)


@pytest.mark.parametrize(
    "settings",
    [
        {"algorithm": "cd"},
        {"optimizer": "adam"},
        {"momentum": 0.9},
        {"centering": False},
    ],
    ids=str,
)
def test_each_way_to_train_beats_independent_columns(settings):
    means = BITS.mean(axis=0).clip(1e-9, 1 - 1e-9)
    independent = np.log(np.where(BITS, means, 1 - means)).sum(axis=1).mean()
    rbm = BernoulliRBM(12, n_iter=40, random_state=0, **settings).fit(BITS)
    assert rbm.score(BITS) > independent + 2


@pytest.mark.parametrize("target", [0.05, 0.3])
def test_hidden_units_reach_the_sparsity_target(target):
    rbm = BernoulliRBM(16, sparsity_target=target, n_iter=40, random_state=0)
    activity = rbm.fit_transform(BITS).mean(axis=0)
    # The likelihood pulls the other way, and hardest on the most useful units.
    assert activity.mean() == pytest.approx(target, abs=0.04)
    assert_allclose(activity, target, atol=0.07)


def test_early_stopping_ends_an_overfit_and_keeps_the_best_epoch():
    noise = np.random.default_rng(0).random((2, 200, 14)) < 0.5
    settings = {"n_iter": 150, "learning_rate": 0.5, "weight_decay": 0.0}
    full = BernoulliRBM(64, random_state=0, **settings).fit(noise[0])
    stopped = BernoulliRBM(64, early_stopping=True, random_state=0, **settings)
    scores = stopped.fit(noise[0]).history_["validation_score"]
    assert full.n_iter_ == 150
    assert stopped.n_iter_ == len(scores) == np.argmax(scores) + 1 + 10
    assert stopped.score(noise[1]) > -14 * np.log(2) - 0.1 > full.score(noise[1])


def test_warm_start_goes_on_with_the_schedule_begun_afresh():
    rbm = quick(warm_start=True).fit(BITS)
    before = rbm.score(BITS)
    assert rbm.fit(BITS).score(BITS) > before
    assert_allclose(rbm.history_["learning_rate"], [0.1, 0.2 / 3, 0.1 / 3] * 2)
    with pytest.raises(ValueError, match="has 8 hidden units"):
        rbm.set_params(n_components=9).fit(BITS)


def test_partial_fits_rate_depends_on_the_count_of_updates_alone():
    whole, halves = quick(), quick()
    whole.partial_fit(BITS).partial_fit(BITS)
    halves.partial_fit(BITS[:100]).partial_fit(BITS[100:]).partial_fit(BITS[:1])
    rate = whole.history_["learning_rate"][-1]
    assert 0 < rate == halves.history_["learning_rate"][-1] < 0.1


def test_auto_rate_falls_for_columns_that_move_together():
    generator = np.random.default_rng(0)
    noise = generator.random((300, 200)) < 0.5
    together = (generator.random((300, 200)) < 0.05) ^ noise[:, :1]
    rates = [BernoulliRBM(4, n_iter=1).fit(X).learning_rate_ for X in (noise, together)]
    assert rates[0] > 10 * rates[1]


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (np.where(BITS, np.inf, 0), "infinity"),
        (sparse.csr_array(np.where(BITS, -np.inf, 0)), "infinity"),
        (BITS[:, :5], "has 5 features"),
        (BITS[:0], "0 sample"),
        (BITS[0], "2D array"),
        (np.full((2, 64), "yes"), "holds text"),
    ],
)
@pytest.mark.parametrize("method", ["partial_fit", "transform", "gibbs", "score"])
def test_bad_input_is_named_and_the_model_is_kept(method, X, message):
    rbm = quick().fit(BITS)
    before = rbm.transform(BITS)
    with pytest.raises(ValueError, match=message):
        getattr(rbm, method)(X)
    assert_array_equal(rbm.transform(BITS), before)


def test_methods_refuse_an_unfitted_model_and_bad_arguments():
    with pytest.raises(NotFittedError):
        quick().sample()
    rbm = quick().fit(BITS)
    with pytest.raises(ValueError, match="n_samples"):
        rbm.sample(0)
    with pytest.raises(ValueError, match="8 hidden units"):
        rbm.inverse_transform(BITS)
    with pytest.raises(ValueError, match="one hidden state for each row"):
        rbm.energy(BITS, np.zeros((2, 8)))
    with pytest.raises(ValueError, match="intercept_hidden has the shape"):
        BernoulliRBM.from_parameters(np.zeros((2, 3)), np.zeros(3), np.zeros(3))


def test_columns_that_move_together_get_a_lower_rate():
    generator = np.random.default_rng(0)
    apart = generator.random((2000, 100)) < 0.5
    together = apart[:, :1] ^ (generator.random(apart.shape) < 0.2)
    loose, tight = (BernoulliRBM(4, n_iter=0).fit(X) for X in (apart, together))
    assert loose.learning_rate_ > 3 * tight.learning_rate_
