"""The deep belief network against enumeration, and the classifier built on it."""

import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import log_expit, logsumexp
from scipy.stats import chisquare
from sklearn import config_context
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV

from skrbm import (
    BernoulliRBM,
    DBNClassifier,
    DeepBeliefNetwork,
    MixedRBM,
    RBMClassifier,
)
from skrbm._inference import belief
from skrbm._training.auto import named_optimizer
from skrbm.optimizers import SGD

QUICK = BernoulliRBM(
    algorithm="cd",
    n_gibbs_steps=5,
    n_iter=30,
    learning_rate=0.05,
    optimizer="adam",
    batch_size=50,
)


def patterns(n_bits):
    return np.array(list(itertools.product([0.0, 1.0], repeat=n_bits)))


def log_bits(field, states):
    """The log-probability of each of `states` under each row of `field`."""
    return log_expit(field) @ states.T + log_expit(-field) @ (1 - states).T


def log_down(layer):
    """log p(v | h), (hidden states, visible states)."""
    H, V = map(patterns, layer.components_.shape)
    return log_bits(H @ layer.components_ + layer.intercept_visible_, V)


def log_top(layer):
    H, V = map(patterns, layer.components_.shape)
    joint = H @ layer.components_ @ V.T + (H @ layer.intercept_hidden_)[:, None]
    weights = logsumexp(joint, axis=0) + V @ layer.intercept_visible_
    return weights - logsumexp(weights)


def log_marginal(dbn):
    log_p = log_top(dbn.layers_[-1])
    for layer in reversed(dbn.layers_[:-1]):
        log_p = logsumexp(log_p[:, None] + log_down(layer), axis=0)
    return log_p


@pytest.fixture(scope="module")
def dbn():
    model = DeepBeliefNetwork((5, 3, 2), rbm=BernoulliRBM(n_iter=0), random_state=0)
    generator = np.random.default_rng(0)
    for layer in model.fit(patterns(4)).layers_:
        for x in layer.components_, layer.intercept_visible_, layer.intercept_hidden_:
            x[...] = generator.normal(scale=0.7, size=x.shape)
    return model


@pytest.fixture(scope="module")
def clusters():
    """Noisy copies of three patterns, and their names."""
    generator, codes = np.random.default_rng(0), np.arange(300) % 3
    X = np.repeat(np.eye(3, dtype=int), 5, axis=1)[codes]
    X = X ^ (generator.random(X.shape) < 0.05)
    return X.astype(float), np.array(["a", "b", "c"])[codes]


def classifier(sizes=(12, 10), **settings):
    return DBNClassifier(sizes, rbm=QUICK, n_iter=10, random_state=0).set_params(
        **settings
    )


def test_bound_is_the_enumerated_one_and_below_the_likelihood(dbn):
    first, second, top = dbn.layers_
    V = patterns(4)
    q1 = log_bits(V @ first.components_.T + first.intercept_hidden_, patterns(5))
    field = first.transform(V) @ second.components_.T + second.intercept_hidden_
    log_q = q1[:, :, None] + log_bits(field, patterns(3))[:, None, :]
    log_p = log_down(first).T[:, :, None] + log_down(second).T + log_top(top)
    bound = np.sum(np.exp(log_q) * (log_p - log_q), axis=(1, 2))
    assert_allclose(dbn.score_samples(V), bound)
    assert np.all(bound < log_marginal(dbn))


def test_bound_of_a_row_with_a_missing_value_is_below_its_marginal(dbn):
    rows = np.hstack([patterns(3), np.full((8, 1), np.nan)])
    slack = logsumexp(log_marginal(dbn).reshape(8, 2), axis=1) - dbn.score_samples(rows)
    loosest = np.max(log_marginal(dbn) - dbn.score_samples(patterns(4)))
    assert np.all((slack > 0) & (slack < loosest))


def test_drawn_bound_is_unbiased_and_the_same_in_any_batch(dbn, monkeypatch):
    X = np.random.default_rng(0).random((500, 4))
    exact = dbn.score_samples(X)
    monkeypatch.setattr(belief, "MAX_EXACT_UNITS", 0)
    drawn = dbn.score_samples(X)
    errors = drawn - exact
    assert 0 < errors.std() < 0.1
    assert abs(errors.mean()) < 4 * errors.std() / np.sqrt(len(X))
    assert_allclose(dbn.score_samples(X[::-7]), drawn[::-7])


def test_samples_have_the_enumerated_distribution(dbn):
    X = dbn.sample(4000, n_steps=100, random_state=0)
    counts = np.bincount((X @ [8, 4, 2, 1]).astype(int), minlength=16)
    assert chisquare(counts, len(X) * np.exp(log_marginal(dbn))).pvalue > 1e-3


@pytest.mark.parametrize("sizes", [(6,), (6, 1, 3)])
def test_layers_are_ordinary_rbms_that_chain_to_the_same_result(sizes):
    pets = pd.DataFrame({"kind": ["cat", "dog", None] * 20, "kg": np.arange(60.0)})
    model = DeepBeliefNetwork(sizes, random_state=0).set_params(rbm__n_iter=3).fit(pets)
    H = pets
    for layer in pickle.loads(pickle.dumps(model)).layers_:
        assert layer.n_iter_ == 3
        H = layer.transform(H)
    assert_allclose(model.transform(pets), H)
    for table in model.inverse_transform(H), model.sample(3, n_steps=5):
        assert set(table["kind"]) <= {"cat", "dog"}


@pytest.mark.parametrize("kind", [DeepBeliefNetwork, DBNClassifier])
def test_a_template_setting_at_its_default_changes_nothing(kind):
    X, y = np.arange(24.0).reshape(12, 2) ** 2, np.arange(12) % 2
    plain = kind((3, 2, 2), random_state=0)
    defaults = {f"rbm__{name}": x for name, x in BernoulliRBM().get_params().items()}
    del defaults["rbm__optimizer"]
    spelled_out = clone(plain).set_params(**defaults)
    assert_array_equal(spelled_out.fit_transform(X, y), plain.fit_transform(X, y))


@pytest.mark.parametrize(
    ("template", "optimizers"),
    [
        (BernoulliRBM(optimizer="auto", momentum=0.5), ["adam", "sgd", "adam"]),
        (BernoulliRBM(optimizer="auto", learning_rate=0.01), ["sgd"] * 3),
        (MixedRBM(optimizer="auto", learning_rate=0.01), ["adam"] * 3),
        (BernoulliRBM(), ["sgd"] * 3),
        (BernoulliRBM(optimizer=SGD()), ["SGD()"] * 3),
        (BernoulliRBM(optimizer="adam"), ["adam"] * 3),
    ],
)
def test_layers_take_the_templates_optimizer_unless_it_is_auto(template, optimizers):
    X, y = np.arange(24.0).reshape(12, 2), np.arange(12) % 2
    model = classifier((3, 2, 2), rbm=clone(template), rbm__n_iter=1, fine_tuning="cd")
    layers = model.fit(X, y).layers_
    assert [str(named_optimizer(layer)) for layer in layers] == optimizers
    top = model.set_params(rbm=None, warm_start=True).fit(X, y).layers_[-1]
    assert (top.optimizer, top.learning_rate, top.n_iter) == ("adam", "auto", "auto")


def test_search_without_labels_prefers_the_trained_network(clusters):
    model = DeepBeliefNetwork((8, 4), rbm=QUICK, random_state=0)
    search = GridSearchCV(model, {"rbm__n_iter": [0, 30]}, cv=2, refit=False)
    untrained, trained = search.fit(clusters[0]).cv_results_["mean_test_score"]
    assert trained > untrained + 2


@pytest.mark.parametrize("kind", [DeepBeliefNetwork, DBNClassifier])
@pytest.mark.parametrize("sizes", [(), [4, 0], (-1,), (2.5,), [[3]]])
def test_bad_layer_sizes_are_refused(kind, sizes):
    with pytest.raises(ValueError, match="positive whole numbers"):
        kind(sizes).fit(np.eye(2), [0, 1])


def test_a_template_with_other_hidden_units_is_refused():
    with pytest.raises(ValueError, match="are binary"):
        DeepBeliefNetwork(rbm=BernoulliRBM(hidden="softmax")).fit(np.eye(2))


@pytest.mark.parametrize("sizes", [(10,), (12, 10)])
def test_after_cd_the_top_rbm_predicts_from_the_means_below(clusters, sizes):
    X, y = clusters
    model = classifier(sizes, fine_tuning="cd").fit(X, y)
    *lower, top = model.layers_
    means = lower[0].transform(X) if lower else X
    assert isinstance(top, RBMClassifier)
    assert_allclose(model.predict_proba(X), top.predict_proba(means))
    assert_allclose(model.transform(X), top.transform(means))
    assert model.score(X, y) > 0.95


def test_backprop_improves_predictions_and_keeps_the_generative_model(clusters):
    X, y = clusters
    joint = classifier(fine_tuning="cd").fit(X, y)
    tuned = classifier().fit(X, y)
    truth = y[:, None] == tuned.classes_
    before, after = (m.predict_log_proba(X)[truth].mean() for m in (joint, tuned))
    assert after > before
    wanted = np.repeat(tuned.classes_, 30)
    drawn, same = (
        m.sample(y=wanted, n_steps=50, random_state=0) for m in (tuned, joint)
    )
    assert_array_equal(drawn[0], same[0])
    assert_array_equal(drawn[1], wanted)
    assert tuned.score(*drawn) > 0.9

    joint.set_params(warm_start=True, fine_tuning="backprop").fit(X, y)
    assert_array_equal(joint.predict_proba(X), tuned.predict_proba(X))
    joint.set_params(fine_tuning="cd").fit(X, y)
    assert not hasattr(joint, "history_")
    assert len(joint.layers_[-1].history_["learning_rate"]) == 2 * QUICK.n_iter


def test_pretraining_uses_the_rows_without_a_label(clusters):
    X, y = clusters
    few = np.where(np.arange(len(y)) < 9, y, "?")
    model = classifier(unlabeled="?", n_iter=100).fit(X, few)
    fully_labeled = classifier(n_iter=0).fit(X, y)
    scores = (m.layers_[0].score(X) for m in (model, fully_labeled))
    assert next(scores) == pytest.approx(next(scores), abs=0.3)
    assert model.score(X, y) > 0.9


@pytest.mark.parametrize("sizes", [(6,), (8, 6)])
def test_learns_and_predicts_with_missing_values(clusters, sizes):
    X, y = clusters
    X = np.where(np.random.default_rng(0).random(X.shape) < 0.3, np.nan, X)
    assert classifier(sizes).fit(X, y).score(X, y) > 0.9


def test_early_stopping_hides_its_rows_from_the_top_rbm(clusters):
    X, y = clusters
    model = classifier(early_stopping=True, tol=1.0, n_iter_no_change=2).fit(X, y)
    assert model.n_iter_ == len(model.history_["validation_score"]) == 2
    seen = [layer._state.n_rows // QUICK.n_iter for layer in model.layers_]
    assert seen[0] == 300 > seen[1] >= 270  # Rows that are common are seen by all.


def test_a_failed_warm_start_leaves_the_model_as_it_was(clusters):
    X, y = clusters
    model = classifier(rbm=clone(QUICK).set_params(n_iter=2), warm_start=True).fit(X, y)
    before = model.predict_proba(X)
    with pytest.raises(ValueError, match="diverged"):
        model.set_params(learning_rate=1e20).fit(X, y)
    with pytest.raises(ValueError, match=r"has the layers \[12, 10\]"):
        model.set_params(hidden_layer_sizes=(5,)).fit(X, y)
    assert_array_equal(model.predict_proba(X), before)


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_trains_and_answers_on_pytorch_arrays(clusters, device):
    torch = pytest.importorskip("torch")
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("no GPU")
    X = torch.asarray(clusters[0], dtype=torch.float32, device=device)
    X[:20, 0], y = np.nan, np.arange(len(X)) % 3
    with config_context(array_api_dispatch=True):
        rbm = clone(QUICK).set_params(n_iter=8, n_gibbs_steps=1)
        model = classifier(rbm=rbm, learning_rate=0.03).fit(X, y)
        dbn = DeepBeliefNetwork((14, 4), rbm=rbm, random_state=0).fit(X)
        assert model.score(X, y) > 0.9
        answers = [
            model.transform(X),
            model.sample(2, y=1, n_steps=3)[0],
            dbn.inverse_transform(dbn.transform(X)),
            dbn.score_samples(X),
            dbn.sample(2, n_steps=3),
        ]
    assert all(x.device == X.device and x.isfinite().all() for x in answers)
