"""The conditional RBM, against a sum over all targets and hidden states."""

import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp
from scipy.stats import chisquare
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV

from skrbm import ConditionalRBM
from skrbm._inference.posterior import given
from skrbm._objectives import conditional as objectives
from skrbm._objectives.committee import Committee
from skrbm._random import Stream

X = np.random.default_rng(0).normal(size=(36, 2))
STATES = [[0, 1], [*"abc"], [0, 1]]
TARGETS = np.array(list(itertools.product(*STATES)), dtype=object)
#: The model has the bits first.
UNITS = np.c_[TARGETS[:, [0, 2]], TARGETS[:, [1]] == STATES[1]].astype(float)


def random_model(n_hidden, Y=TARGETS, **settings):
    model = ConditionalRBM(n_hidden, n_iter=0, **settings).fit(X, np.tile(Y, (3, 1)))
    normal = np.random.default_rng(1).normal
    for name in ("weights", "input_weights", "visible_bias", "hidden_bias"):
        model._arrays[name] = normal(size=model._arrays[name].shape)
    model._arrays["input_weights"][2:] = (
        0  # The ramps would make the fields too strong.
    )
    model._arrays["weights"][:, n_hidden + 2 :] = 0
    return model


def inputs(model, rows):
    return model._inputs(model._states(rows, X)(np.arange(len(rows))))


def log_joint(arrays, x, direct):
    """log p(y, h | x), by target and hidden state; and those states."""
    n = arrays["input_weights"].shape[1]
    h = np.array(list(itertools.product([0, 1], repeat=n)))
    W, A = np.hsplit(arrays["weights"], [n])
    b = arrays["visible_bias"] + A @ direct
    c = arrays["hidden_bias"][:n] + x @ arrays["input_weights"]
    table = UNITS @ W @ h.T + (UNITS @ b)[:, None] + h @ c
    return table - logsumexp(table), h


@pytest.fixture(params=["over hidden", "over targets", "by chains", "by known states"])
def case(request, monkeypatch):
    """A model, its joint tables for some rows, and the error to allow."""
    model = random_model(1 if request.param == "over hidden" else 5)
    if is_annealed := request.param.startswith("by"):
        monkeypatch.setattr(given, "MAX_WORK", 0)
        model._known = model._known[: 0 if request.param == "by chains" else 6]
        monkeypatch.setattr(given, "FOR_SUMS", (2000, 20))
        monkeypatch.setattr(given, "FOR_MEANS", (2000, 20))
    tables = [
        log_joint(model._arrays, model._inputs.softened(x), x)
        for x in inputs(model, X[:12])
    ]
    joint = np.array([table for table, _ in tables])
    return model, joint, tables[0][1], 0.06 if is_annealed else 1e-6


def test_likelihoods_are_those_of_enumeration(case):
    model, joint, _, error = case
    wanted = logsumexp(joint, axis=2)
    assert_allclose(
        model.log_likelihood(X[:12], TARGETS), wanted.diagonal(), atol=error
    )
    partial = [[1, None, 0], [None, "c", None], [None, None, None]]
    fits = [(TARGETS[:, [0, 2]] == [1, 0]).all(axis=1), TARGETS[:, 1] == "c", ...]
    wanted = [logsumexp(row[own]) for row, own in zip(wanted, fits, strict=False)]
    assert_allclose(model.log_likelihood(X[:3], partial), wanted, atol=error)


def test_means_and_modes_are_those_of_enumeration(case):
    model, joint, hidden, error = case
    p = np.exp(joint).sum(axis=2)
    wanted = p @ UNITS[:, [0, 2, 3, 4, 1]]
    assert_allclose(model.predict_proba(X[:12]), wanted, atol=error)
    wanted = np.exp(joint).sum(axis=1) @ hidden
    assert_allclose(model.transform(X[:12]), wanted, atol=error)
    assert_array_equal(model.predict(X[:12]), TARGETS[p.argmax(axis=1)])


def test_draws_follow_the_distribution(case):
    model, joint, *_ = case
    p = np.exp(joint).sum(axis=2)
    row = p.min(axis=1).argmax()
    drawn = model.sample(X[[row] * 3000], random_state=0)
    counts = (drawn[:, None] == TARGETS).all(axis=2).sum(axis=0)
    assert chisquare(counts, 3000 * p[row]).pvalue > 1e-3


def test_a_row_gets_the_same_answer_alone(case):
    model = case[0]
    assert_allclose(model.predict_proba(X[4:5]), model.predict_proba(X[:6])[4:5])


@pytest.mark.parametrize(
    ("n_hidden", "limit", "n_copies", "error"),
    [(1, 2**14, 1, 1e-5), (5, 2**14, 1, 1e-5), (3, 0, 5000, 0.012)],
    ids=["over hidden", "over targets", "by chains"],
)
def test_the_gradient_is_that_of_finite_differences(
    n_hidden, limit, n_copies, error, monkeypatch
):
    monkeypatch.setattr(objectives, "MAX_WORK", limit)
    model, x = random_model(n_hidden), X[:12]
    x = inputs(model, x)
    objective = objectives.ConditionalLikelihood(model._model(X), Committee(), 40, 0)
    y, allowed = UNITS.copy(), np.eye(12, dtype=bool)
    if n_copies > 1:  # A missing cell is drawn, so it needs many copies.
        y[0, 2:], allowed[0] = np.nan, ~UNITS[:, :2].any(axis=1)
    found, _ = objective.contrast(
        np.tile(np.c_[x, x, y, np.ones(12)], (n_copies, 1)), Stream(0)
    )

    def score(arrays):
        tables = zip(x, allowed, strict=True)
        return np.mean(
            [logsumexp(log_joint(arrays, a, a)[0][own]) for a, own in tables]
        )

    for name, gradient in found.items():
        for cell in np.ndindex(gradient.shape):
            (moved := model._arrays[name].copy())[cell] += 1e-6
            slope = (score(model._arrays | {name: moved}) - score(model._arrays)) / 1e-6
            assert gradient[cell] == pytest.approx(slope, abs=error)


@pytest.mark.parametrize("kind", ["gaussian", "binned"])
def test_the_density_of_a_number_has_the_mass_one_and_the_predicted_mean(kind):
    model = random_model(2, 7 + 3 * X[:12, :1], target_types=kind)
    y = np.linspace(-300, 300, 120_001)
    p = np.exp(model.log_likelihood(X[[0] * len(y)], y)) * (y[1] - y[0])
    assert p.sum() == pytest.approx(1, abs=0.01)
    if kind == "gaussian":  # A bin's mean is that of its rows, without the tails.
        assert p @ y == pytest.approx(model.predict(X[:1]).item())


def test_a_gaussian_target_learns_its_slope_and_its_noise():
    x, noise = np.random.default_rng(0).normal(size=(2, 1500))
    model = ConditionalRBM(4, target_types="gaussian", random_state=0)
    model.fit(x[:, None], 10 * x + 3 * noise)
    drawn = model.sample([[1.5]] * 2000, random_state=0)
    assert (drawn.mean(), drawn.std()) == pytest.approx((15, 3), abs=0.5)


def test_labels_that_exclude_each_other_are_predicted_and_drawn_so():
    generator = np.random.default_rng(0)
    X = pd.DataFrame({"shop": generator.choice(["a", "b", None], 600), "n": 1.5})
    first = generator.integers(3, size=600) + 3 * (X["shop"] == "a").to_numpy()
    Y = pd.DataFrame(np.eye(6, dtype=bool)[first], columns=[*"uvwxyz"])
    partial = Y.astype("boolean").mask(generator.random(Y.shape) < 0.1)
    model = ConditionalRBM(16, random_state=0).fit(X, partial)
    assert model.predict_proba(X).max() < 0.5
    assert list(model.predict(X)) == list(Y)
    assert set(model.predict(X).sum(axis=1)) == {1}
    assert np.mean(model.sample(X, random_state=0).sum(axis=1) == 1) > 0.85
    assert model.score(X, Y) > np.log(1 / 3) - 0.2


@pytest.mark.parametrize(
    ("Y", "message"),
    [
        (np.ones((5, 3)), "36 rows and y has 5"),
        (np.full((36, 3), np.inf), "infinity"),
        (np.full((36, 3), np.nan), "No row"),
        (None, "requires y"),
    ],
)
def test_bad_targets_are_refused_and_the_model_kept(Y, message):
    before = (model := random_model(2)).predict_proba(X)
    with pytest.raises(ValueError, match=message):
        model.fit(X, Y)
    assert_array_equal(model.predict_proba(X), before)


def test_other_columns_of_targets_are_refused():
    Y = pd.DataFrame({"a": X[:, 0] > 0, "b": X[:, 1] > 0})
    model = ConditionalRBM(2, n_iter=1).fit(X, Y)
    for other in (Y[["b", "a"]], Y[["a"]]):
        with pytest.raises(ValueError, match="same targets"):
            model.score(X, other)


def test_a_search_tunes_it_by_its_likelihood():
    search = GridSearchCV(ConditionalRBM(4, random_state=0), {"n_iter": [0, 50]}, cv=2)
    assert search.fit(X, np.repeat(X[::-1, :1] > 0, 3, axis=1)).best_params_ == {
        "n_iter": 50
    }


def test_a_stray_gaussian_target_does_not_ruin_the_fit():
    x, noise = np.random.default_rng(0).normal(size=(2, 1000))
    y = np.r_[1e9, (10 * x + 3 * noise)[1:]]
    model = ConditionalRBM(4, target_types="gaussian", n_iter=40, random_state=0)
    assert model.fit(x[:, None], y).predict([[1.5]]) == pytest.approx(15, abs=1)


@pytest.mark.parametrize(
    ("y", "kind", "dtype"),
    [
        (pd.Series([3, 10, 3] * 12, dtype="category", name="y"), "categorical", int),
        (pd.Categorical([3, 10, 3] * 12), "categorical", int),
        (pd.Series([True, False, True] * 12), "bernoulli", bool),
        (pd.Series([-1, 1, -1] * 12), "bernoulli", int),
        (np.array([-1, 1, -1] * 12), "bernoulli", int),
        (pd.Series([0, 0.25, 1] * 12), "binned", float),
        (pd.Series([2, 3, 9] * 12), "binned", float),
    ],
    ids=[
        "categories",
        "bare categories",
        "booleans",
        "spins",
        "array of spins",
        "fractions",
        "counts",
    ],
)
def test_one_target_keeps_its_kind(y, kind, dtype):
    inputs = np.array([["a"], ["b"], ["c"]] * 12)
    model = ConditionalRBM(2, random_state=0).fit(inputs, y)
    assert list(model.target_types_.values()) == [kind]
    found = model.predict(inputs)
    assert found.dtype == dtype
    assert_allclose(found, np.asarray(y), atol=0.15 * np.ptp(np.asarray(y, float)))


@pytest.mark.parametrize("types", [{"z": "binned"}, {0: "real"}])
def test_a_bad_kind_of_target_is_named(types):
    with pytest.raises(ValueError, match="target_types"):
        ConditionalRBM(target_types=types).fit(X, X)


def test_far_apart_patterns_of_many_labels_get_their_shares(monkeypatch):
    generator = np.random.default_rng(0)
    patterns, inputs = generator.random((4, 14)) < 0.5, generator.normal(size=(800, 2))
    odds = inputs @ generator.normal(size=(2, 4)) + generator.gumbel(size=(800, 4))
    Y = patterns[odds.argmax(axis=1)] ^ (generator.random((800, 14)) < 0.005)
    model = ConditionalRBM(32, n_iter=60, random_state=0).fit(inputs, Y)
    exact = model.predict_proba(inputs[:20])
    monkeypatch.setattr(given, "MAX_WORK", 0)
    errors = np.abs(model.predict_proba(inputs[:20]) - exact)
    assert errors.mean() < 0.02
    assert errors.max() < 0.15


def test_answers_that_rest_on_one_chain_are_flagged(monkeypatch):
    monkeypatch.setattr(given, "FOR_MEANS", (64, 2))
    model = random_model(40, np.random.default_rng(0).random((12, 40)) < 0.5)
    model._arrays["weights"] *= 10
    with pytest.warns(ConvergenceWarning, match="weighed precisely"):
        model.predict_proba(X[:5])


def test_text_and_nulls_in_the_arrays_of_frames_are_read():
    pyarrow = pytest.importorskip("pyarrow")
    cells = ["a", "b", None] * 12
    coded = pyarrow.chunked_array([pyarrow.array(cells).dictionary_encode()])
    model = ConditionalRBM(2, n_iter=3, random_state=0)
    wanted = model.fit(X, cells).predict_proba(X)
    for y in (pd.array(cells, dtype="string[pyarrow]"), coded):
        assert_array_equal(model.fit(X, y).predict_proba(X), wanted)
        assert set(model.predict(X)) <= {"a", "b"}


def test_soft_labels_beside_a_missing_one_are_scored_by_chains_too(monkeypatch):
    model = random_model(3, np.eye(12)[:, :4])
    row = [[np.nan, 0.05, 0.05, 0.05]]
    wanted = model.log_likelihood(X[:1], row)
    monkeypatch.setattr(given, "MAX_WORK", 0)
    assert_allclose(model.log_likelihood(X[:1], row), wanted, atol=0.2)


def test_targets_of_one_name_are_refused():
    with pytest.raises(ValueError, match="one name"):
        ConditionalRBM().fit(X, pd.DataFrame(X, columns=["y", "y"]))


@pytest.mark.parametrize("y", [X[:, 0] > 0, np.sign(X).sum(axis=1).astype(str)])
def test_one_target_has_the_gradient_that_several_would(y):
    model = ConditionalRBM(4, n_iter=3, dtype="float64", random_state=0).fit(X, y)
    machine, x = model._model(X), inputs(model, X)
    machine.rbm.hidden.means[:] = 0  # Then the gradient is not centred.
    states = np.c_[y] if y.dtype == bool else y[:, None] == np.unique(y)
    batch, settings = np.c_[x, x, states, np.ones(len(x))], (Committee(), 1, 0)
    wanted, _ = objectives.ConditionalLikelihood(machine, *settings).contrast(
        batch, Stream(0)
    )
    found = objectives.OneTarget(machine, *settings).gradients(batch, Stream(0))
    for name, gradient in wanted.items():
        assert_allclose(found[name], gradient * (found[name] != 0), atol=1e-9)
        assert found[name].any()
