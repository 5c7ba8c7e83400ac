"""A unit type, an algorithm and an optimizer, written against public names alone."""

import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
from array_api_compat import array_namespace
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp
from sklearn import config_context
from sklearn.base import clone
from sklearn.metrics import log_loss

from skrbm import (
    BernoulliRBM,
    BoltzmannMachine,
    DBNClassifier,
    GaussianRBM,
    MixedRBM,
    RBMClassifier,
    RBMImputer,
)
from skrbm.algorithms import Algorithm
from skrbm.diagnostics import kl_divergence
from skrbm.optimizers import Adam, Optimizer
from skrbm.units import Bernoulli, Gaussian, Softmax, TruncatedGaussian, Units


class Ternary(Units):
    """States -1, 0 and 1, with the energy cost * x**2."""

    n_states = 3

    def initial_parameters(self):
        return {"cost": 0.25}

    def energy(self, states):
        return self.parameters_["cost"] * states**2

    def energy_gradients(self, states):
        return {"cost": states**2}

    def log_normalizer(self, field):
        xp, cost = array_namespace(field), self.parameters_["cost"]
        return xp.logaddexp(xp.logaddexp(field, -field) - cost, xp.zeros_like(field))

    def mean(self, field):
        down, up = self.ends(field)
        return up - down

    def sample(self, field, stream):
        xp, u, (down, up) = (
            array_namespace(field),
            stream.uniform(field),
            self.ends(field),
        )
        return xp.astype(u < up, u.dtype) - xp.astype(u > 1 - down, u.dtype)

    def field_for(self, mean):
        return 1.5 * mean

    def decode(self, codes):
        return codes - 1

    def ends(self, field):
        shift = self.parameters_["cost"] + self.log_normalizer(field)
        return (array_namespace(field).exp(x - shift) for x in (-field, field))


class Restarting(Algorithm):
    """Persistent chains, a share of which start again from the data at each update."""

    def __init__(self, share=0.1):
        self.share = share

    def start(self, model, rows, stream):
        return {"rows": rows * 1}

    def negative_phase(self, model, positive, state, n_steps, stream):
        xp, rows = array_namespace(state["rows"]), state["rows"]
        again = stream.uniform(rows[:, :1]) < self.share
        starts = xp.where(again, positive.visible[:1, :], rows)
        rows[...] = model.gibbs(starts, n_steps, stream)
        return model.phase(rows)


class RMSProp(Optimizer):
    typical_learning_rate = 0.003
    adaptive = True

    def state_names(self, momentum):
        return ("square",)

    def step(self, gradient, parameter, state, rate, momentum, weight_decay):
        gradient = gradient - weight_decay * parameter
        state["square"] += 0.1 * (gradient**2 - state["square"])
        return rate * gradient / (state["square"] ** 0.5 + 1e-8)


class Plain(Optimizer):
    def step(self, gradient, parameter, state, rate, momentum, weight_decay):
        return rate * (gradient - weight_decay * parameter)


class Spin(Bernoulli):
    """A subclass that changes every formula: the states are -1 and 1."""

    def log_normalizer(self, field):
        return np.logaddexp(field, -field)

    def mean(self, field):
        return np.tanh(field)

    def sample(self, field, stream):
        return np.sign(np.tanh(field) + 1 - 2 * stream.uniform(field))

    def field_for(self, mean):
        return np.arctanh(np.clip(mean, -0.999, 0.999))

    def decode(self, codes):
        return 2 * codes - 1


def states(values, n_units):
    return np.array(list(itertools.product(values, repeat=n_units)), dtype=float)


def votes(n_rows=600, seed=0):
    """Four columns that follow one sign, and are 0 in shares from 0.1 to 0.7."""
    rng = np.random.default_rng(seed)
    signs = rng.choice([-1, 1], (n_rows, 1)) * rng.choice(
        [-1, 1], (n_rows, 4), p=[0.1, 0.9]
    )
    return 1.0 * signs * (rng.random((n_rows, 4)) > [0.1, 0.3, 0.5, 0.7])


X, V = votes(), states([-1, 0, 1], 4)
BITS = 1.0 * (X > 0)
#: One whole-batch step of the exact gradient, which moves each parameter by just that.
ONE_STEP = {
    "algorithm": "exact",
    "optimizer": Plain(),
    "learning_rate": 1.0,
    "batch_size": len(X),
    "n_iter": 1,
    "weight_decay": 0.0,
    "centering": False,
    "warm_start": True,
    "dtype": "float64",
}


def parameters(model):
    """Copies of W, b, c, and the costs of the visible and of the hidden units."""
    types = getattr(model, "visible_types_", {}).values()
    visible = [own.parameters_["cost"][0] for own in types if isinstance(own, Ternary)]
    hidden = getattr(model.hidden_, "parameters_", {}).get("cost", [])
    shown = model.components_, model.intercept_visible_, model.intercept_hidden_
    return [np.array(x, dtype=float) for x in (*shown, visible, hidden)]


def log_weights(theta, v, h):
    """-E for every pair of a row of `v` and one of `h`, from the definition."""
    W, b, c, visible_cost, hidden_cost = theta
    own_v = v @ b - (v**2 @ visible_cost if len(visible_cost) else 0)
    own_h = h @ c - (h**2 @ hidden_cost if len(hidden_cost) else 0)
    return v @ W.T @ h.T + own_v[:, None] + own_h


def log_likelihood(theta, rows, h):
    return logsumexp(log_weights(theta, rows, h), 1) - logsumexp(
        log_weights(theta, V, h)
    )


def finite_differences(function, theta):
    gradients = [np.zeros_like(x) for x in theta]
    for x, gradient in zip(theta, gradients, strict=True):
        for index in np.ndindex(x.shape):
            x[index] += 1e-5
            up = function()
            x[index] -= 2e-5
            gradient[index] = (up - function()) / 2e-5
            x[index] += 1e-5
    return gradients


# With 7 hidden bits the sum runs over the visible layer, and otherwise over the hidden.
HIDDEN = [("bernoulli", 2), ("bernoulli", 7), (Ternary(), 2), (Ternary(), 5)]


def trained(hidden, size):
    model = MixedRBM(size, visible_types=Ternary(), hidden=hidden, learning_rate=0.05)
    model.set_params(n_iter=10, dtype="float64", random_state=0).fit(X)
    return model, states([0, 1] if hidden == "bernoulli" else [-1, 0, 1], size)


@pytest.mark.parametrize(("hidden", "size"), HIDDEN)
def test_a_new_units_likelihood_is_that_of_enumeration(hidden, size):
    model, h = trained(hidden, size)
    expected = log_likelihood(parameters(model), V, h)
    assert_allclose(model.log_likelihood(V), expected, atol=1e-10)
    incomplete = model.log_likelihood([[1, 0, -1, np.nan]])
    assert_allclose(
        incomplete, logsumexp(expected[(V[:, :3] == [1, 0, -1]).all(axis=1)])
    )
    estimate = model.log_partition("ais", n_steps=100, n_chains=200)
    assert abs(estimate.value - model.log_partition().value) < 4 * estimate.stderr < 0.1


@pytest.mark.parametrize(("hidden", "size"), HIDDEN)
def test_a_new_units_gradient_is_that_of_finite_differences(hidden, size):
    model, h = trained(hidden, size)
    theta = parameters(model)
    expected = finite_differences(lambda: log_likelihood(theta, X, h).mean(), theta)
    after = parameters(model.set_params(**ONE_STEP).fit(X))
    assert np.abs(expected[3]).max() > 1e-4
    for new, old, gradient in zip(after, theta, expected, strict=True):
        assert_allclose(new - old, gradient, atol=1e-8)


def test_a_hidden_parameter_gets_the_gradient_of_the_labels_too(monkeypatch):
    y = (X.sum(axis=1) > 0).astype(int)
    monkeypatch.setattr("skrbm._objectives.relevance.DROPOUT", 0)
    model = RBMClassifier(2, hidden=Ternary(), objective="discriminative", n_iter=3)
    model.set_params(visible_types=Ternary(), dtype="float64", random_state=0).fit(X, y)
    (name,) = (name for name in model._tuned if name.startswith("hidden_0"))
    before = model._tuned[name]

    def conditional():
        return model.predict_log_proba(X)[np.arange(len(y)), y].mean()

    expected = finite_differences(conditional, [before])[0]
    after = (
        model.set_params(**ONE_STEP | {"schedule": "constant"})
        .partial_fit(X, y)
        ._tuned[name]
    )
    assert np.abs(expected).max() > 1e-4
    assert_allclose(after - before, expected, atol=1e-8)


@pytest.mark.parametrize("optimizer", ["adam", RMSProp()], ids=repr)
@pytest.mark.parametrize("algorithm", ["pcd", "cd", "pt", Restarting()], ids=repr)
def test_new_parts_learn_the_data_beside_any_others(algorithm, optimizer):
    model = MixedRBM(4, visible_types=Ternary(), algorithm=algorithm, n_iter=30)
    model.set_params(optimizer=optimizer, learning_rate=0.03, random_state=0).fit(X)
    held_out = votes(4000, seed=1)
    # The likelihood of the held-out rows under the process that made them.
    zero = np.array([0.1, 0.3, 0.5, 0.7])
    given = [
        np.where(held_out == 0, zero, (1 - zero) * np.where(held_out == s, 0.9, 0.1))
        for s in (-1, 1)
    ]
    best = np.log(np.prod(given, axis=2).mean(axis=0)).mean()
    assert model.score(held_out) > best - 0.05
    drawn = model.sample(2000, n_steps=50, random_state=0)
    assert_allclose((drawn == 0).mean(axis=0), zero, atol=0.06)


@pytest.mark.parametrize("kind", [BernoulliRBM, BoltzmannMachine, DBNClassifier])
def test_a_new_optimizer_serves_every_objective(kind):
    size, y = (4, 8) if kind is DBNClassifier else 4, BITS[:, 0] == BITS[:, 1]
    before, after = (
        kind(size, optimizer=RMSProp(), n_iter=n, random_state=0).fit(BITS, y)
        for n in (0, 20)
    )

    def score(model):
        if kind is DBNClassifier:
            return -log_loss(y, model.predict_proba(BITS))
        return model.score(BITS)

    assert score(after) > score(before) + 0.1


def test_new_parts_are_stored_and_go_on_as_without_a_break():
    model = MixedRBM(3, visible_types=Ternary(), hidden=Ternary(), random_state=0)
    model.set_params(algorithm=Restarting(), optimizer=RMSProp()).partial_fit(X)
    loaded = pickle.loads(pickle.dumps(model))
    ends = (parameters(own.partial_fit(X)) for own in (model, loaded))
    for one, other in zip(*ends, strict=True):
        assert_array_equal(one, other)


def test_an_algorithm_follows_what_an_optimizer_declares_and_not_its_class():
    class Declared(Optimizer):
        adaptive, typical_learning_rate = True, Adam.typical_learning_rate

        def step(self, gradient, parameter, state, rate, momentum, weight_decay):
            return rate * gradient

    class Undeclared(Adam):
        adaptive = False

    optimizers = Adam(), Declared(), Undeclared(), Plain()
    fits = [BernoulliRBM(3, optimizer=own, n_iter=1).fit(BITS) for own in optimizers]
    assert [model.n_gibbs_steps_ for model in fits] == [2, 2, 1, 1]


@pytest.mark.parametrize("side", ["visible_types", "hidden"])
def test_a_subclass_of_a_unit_type_gets_none_of_its_parents_shortcuts(side):
    rows = 2 * BITS - 1 if side == "visible_types" else BITS
    model = MixedRBM(3, n_iter=20, learning_rate=0.05, random_state=0, **{side: Spin()})
    exact = model.fit(rows).log_partition("exact").value
    estimate = model.log_partition("ais", n_steps=100, n_chains=200)
    assert abs(estimate.value - exact) < 4 * estimate.stderr < 0.1
    drawn = model.sample(4000, n_steps=50, random_state=0)
    assert_allclose(drawn.mean(axis=0), rows.mean(axis=0), atol=0.07)


def frame():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "size": 100 + 10 * X[:, 0] + rng.normal(size=len(X)),
            "vote": X[:, 0].astype(int),
            "word": np.where(X[:, 1] > 0, "up", "down"),
            "cost": 5 + X[:, 2] + rng.normal(size=len(X)),
            "flag": X[:, 3] > 0,
        }
    )


def test_instances_of_the_usual_unit_types_are_the_usual_kinds():
    table, common = frame(), {"n_iter": 2, "random_state": 0}
    named = MixedRBM(3, numeric_type="gaussian", **common).fit(table)
    types = dict.fromkeys(["size", "vote", "cost"], Gaussian())
    types |= {"word": Softmax(), "flag": Bernoulli()}
    given = MixedRBM(3, visible_types=types, **common).fit(table)
    assert_array_equal(given.score_samples(table), named.score_samples(table))
    reals = table[["size", "cost"]]
    given = MixedRBM(3, visible_types=Gaussian(0.3), **common).fit(reals)
    named = GaussianRBM(3, variance=0.3, **common).fit(reals)
    assert_array_equal(given.score_samples(reals), named.score_samples(reals))


def test_columns_of_several_unit_types_keep_their_places_and_units():
    table, types = frame(), {"size": Gaussian(0.25), "vote": Ternary()}
    model = MixedRBM(8, visible_types=types, n_iter=20, random_state=0).fit(table)
    assert model.variance_[0] == pytest.approx(0.25 * table["size"].var(ddof=0))
    drawn = model.sample(500, n_steps=100, random_state=0)
    assert drawn.dtypes.equals(table.dtypes)
    assert set(drawn["vote"]) == {-1, 0, 1}
    assert drawn["size"].corr(drawn["vote"]) > 0.6
    assert_array_equal(clone(model).fit(table).components_, model.components_)

    # New scales for both blocks of real columns leave the learnt one's density alone.
    model = MixedRBM(3, visible_types=types | {"size": Gaussian(min_variance=0.02)})
    before = model.set_params(n_iter=2, random_state=0).fit(table).score_samples(table)
    wider = table.assign(size=3 * table["size"] - 200, cost=2 * table["cost"])
    model.set_params(learning_rate=1e-12).partial_fit(wider)
    assert_allclose(model.score_samples(table), before, atol=1e-4)


def test_a_model_takes_its_own_output_for_a_discrete_column():
    imputer = RBMImputer(8, visible_types=Ternary(), random_state=0).fit(X)
    filled = imputer.transform(
        [[np.nan, 1, 1, 1], [np.nan, -1, -1, -1], [np.nan, 0, 0, 0]]
    )
    assert_array_equal(filled[:, 0], [1, -1, 0])  # The means are 0.72, -0.72 and 0.
    rbm = imputer.rbm_
    assert np.isfinite(rbm.score(rbm.inverse_transform(rbm.transform(X))))


def test_the_divergence_takes_a_new_discrete_unit():
    model = MixedRBM(2, visible_types=Ternary(), n_iter=1, random_state=0).fit(X)
    assert kl_divergence(model, V) == pytest.approx(-np.log(81) - model.score(V))


def test_dask_methods_take_a_unit_that_cannot_be_zero():
    da, spins = pytest.importorskip("dask.array"), 2 * BITS - 1
    model = MixedRBM(2, visible_types=Spin(), n_iter=1, random_state=0).fit(spins)
    lazy = model.transform(da.from_array(spins, chunks=(300, -1)))
    assert_allclose(lazy.compute(scheduler="synchronous"), model.transform(spins))


def test_new_parts_learn_the_same_model_on_torch():
    torch = pytest.importorskip("torch")
    model = MixedRBM(3, visible_types=Ternary(), hidden=Ternary(), dtype="float64")
    model.set_params(
        algorithm=Restarting(), optimizer=RMSProp(), n_iter=2, random_state=0
    )
    expected = clone(model).fit(X).transform(X)
    with config_context(array_api_dispatch=True):
        found = model.fit_transform(torch.asarray(X))
    assert_allclose(found, expected, atol=1e-8)


def test_two_classes_of_one_name_stay_apart():
    def starting_at(cost):
        class Own(Ternary):
            def initial_parameters(self):
                return {"cost": cost}

        return Own()

    types = dict(enumerate(map(starting_at, [1.0, 2.0, 3.0, 4.0])))
    model = MixedRBM(2, visible_types=types, n_iter=0).fit(X)
    assert_array_equal(parameters(model)[3], [1, 2, 3, 4])


def test_a_subclass_that_changes_no_formula_is_its_parent():
    class Same(Gaussian):
        pass

    reals = frame()[["size", "cost"]]
    fits = [
        MixedRBM(3, visible_types=x, n_iter=2, random_state=0)
        for x in (Same(), "gaussian")
    ]
    assert_array_equal(*(model.fit(reals).score_samples(reals) for model in fits))


def test_unbounded_layers_with_unknown_tails_are_refused():
    with pytest.raises(ValueError, match=r"TruncatedGaussian.*Z could be infinite"):
        MixedRBM(2, visible_types=TruncatedGaussian(), hidden=Gaussian()).fit(BITS)


def test_every_algorithm_gives_units_arrays_with_two_axes():
    class Strict(Ternary):
        def log_normalizer(self, field):
            shapes.add(field.ndim)
            return super().log_normalizer(field)

    shapes = set()
    for algorithm in ("pt", "exact", "pcd"):
        BernoulliRBM(2, hidden=Strict(), algorithm=algorithm, n_iter=1).fit(BITS)
    assert shapes == {2}


def test_a_new_optimizer_takes_neither_the_rate_nor_the_state_of_the_last():
    class Slow(Plain):
        typical_learning_rate = 0.001

    model = BernoulliRBM(3, n_iter=1, random_state=0).fit(BITS)
    rate = model.learning_rate_
    assert (
        model.set_params(optimizer=Slow()).partial_fit(BITS).learning_rate_ < rate / 20
    )


def test_an_algorithm_may_call_its_rows_chains():
    class Named(Restarting):
        def start(self, model, rows, stream):
            return super().start(model, rows, stream) | {"chains": rows}

    assert (
        BernoulliRBM(7, algorithm=Named(), n_iter=1).fit(BITS).h_samples_.shape[1] == 7
    )


def test_changing_the_shown_hidden_units_does_not_change_the_model():
    model = BernoulliRBM(4, hidden=Softmax(2), n_iter=1, random_state=0).fit(BITS)
    before = model.transform(BITS)
    model.hidden_.group_size = 4
    assert_array_equal(model.transform(BITS), before)


def test_a_subclass_may_fix_a_parameter_by_a_property():
    class Fixed(BernoulliRBM):
        learning_rate = property(lambda self: 0.01, lambda self, value: None)

    assert Fixed(2, n_iter=1).fit(BITS).learning_rate_ == 0.01


@pytest.mark.parametrize(
    ("units", "cell", "message"),
    [
        (Ternary(), 2, r"'b' holds 2, .* are \[-1.0, 0.0, 1.0\]"),
        (TruncatedGaussian(), -0.5, "'b' holds -0.5, .* from 0 to inf"),
        (Ternary(), "two", "'b' holds text such as 'two'"),
    ],
)
def test_a_cell_that_is_no_state_of_its_units_is_refused(units, cell, message):
    good, bad = (pd.DataFrame({"a": [0, 1], "b": [1, x]}) for x in (0, cell))
    model = MixedRBM(2, visible_types=units, n_iter=1).fit(good)
    for method in (model.fit, model.transform):
        with pytest.raises(ValueError, match=message):
            method(bad)


def test_a_missing_gradient_is_named():
    class Forgetful(TruncatedGaussian):
        def initial_parameters(self):
            return {"shape": 1.0}

    with pytest.raises(NotImplementedError, match="needs energy_gradients"):
        MixedRBM(2, visible_types=Forgetful()).fit(BITS)
    with pytest.raises(NotImplementedError, match="needs log_normalizer_gradients"):
        BernoulliRBM(2, hidden=Forgetful()).fit(BITS)
