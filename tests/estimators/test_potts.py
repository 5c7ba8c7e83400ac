"""General machines with categories, against a sum over all their states."""

import itertools
import pickle
from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp, softmax
from scipy.stats import chisquare

from skrbm import BoltzmannMachine
from skrbm._inference import enumeration, posterior
from skrbm._models.lateral import sweep_units
from skrbm._random import Stream
from skrbm.diagnostics import effective_couplings, kl_divergence

STATES = {"a": [*"xyz"], "b": [0, 1], "c": ["only"], "d": [*"klmn"], "e": [0, 1]}
ROWS = pd.DataFrame(itertools.product(*STATES.values()), columns=[*STATES])
UNITS = np.hstack(
    [
        ROWS[[k]].to_numpy() == np.array([1] if x == [0, 1] else x, dtype=object)
        for k, x in STATES.items()
    ]
).astype(float)
OWNERS = np.repeat(range(5), [3, 1, 1, 4, 1])
with_hidden = pytest.mark.parametrize("n_hidden", [0, 2])


@cache
def machine(n_hidden):
    """One with random arrays, and log p* of each row with each hidden state."""
    model = BoltzmannMachine(n_hidden, n_iter=1, random_state=0).fit(ROWS)
    normal, owners = np.random.default_rng(0).normal, np.r_[OWNERS, 5 : 5 + n_hidden]
    weights = np.triu(normal(size=(len(owners),) * 2)) * (owners[:, None] != owners)
    weights, bias = weights + weights.T, normal(size=len(owners))
    model.visible_couplings_, model.components_ = np.split(weights[:, :10], [10])
    model.hidden_couplings_ = weights[10:, 10:]
    model.intercept_visible_, model.intercept_hidden_ = np.split(bias, [10])
    hidden = list(itertools.product([0, 1], repeat=n_hidden))
    s = np.array([[np.r_[v, h] for h in hidden] for v in UNITS])
    return model, np.sum(s @ weights * s, axis=2) / 2 + s @ bias


def assert_drawn_from(rows, p):
    counts = ROWS.reset_index().merge(rows)["index"].value_counts()
    counts = counts.reindex(ROWS.index, fill_value=0).to_numpy()
    assert counts.sum() == len(rows)
    assert not counts[p == 0].any()
    cells = np.where(p * len(rows) > 5, np.arange(len(p)), p.argmax())
    found, due = (np.bincount(cells, x)[np.unique(cells)] for x in (counts, p))
    # Resampling copies some chains, so the test overstates the evidence.
    assert chisquare(found, due * len(rows)).pvalue > 1e-5


@with_hidden
def test_likelihoods_and_log_z_are_those_of_enumeration(n_hidden):
    model, joint = machine(n_hidden)
    log_z = logsumexp(joint)
    assert_allclose(model.log_likelihood(ROWS), logsumexp(joint, axis=1) - log_z)
    for method in ("ais", "reverse_ais"):
        estimate = model.log_partition(method, n_chains=500, n_steps=100)
        assert estimate.value == pytest.approx(log_z, abs=0.05)
    wanted = -np.log(len(ROWS)) - np.mean(logsumexp(joint, axis=1) - log_z)
    assert kl_divergence(model, ROWS) == pytest.approx(wanted)


def test_log_z_of_a_long_chain_is_that_of_its_transfer_matrix():
    link = np.random.default_rng(0).normal(size=(5, 5))
    couplings = np.zeros((9, 9, 5, 5))
    for i in range(8):
        couplings[i, i + 1], couplings[i + 1, i] = link, link.T
    model = BoltzmannMachine.from_parameters(couplings, np.zeros((9, 5)))
    wanted = np.log(np.linalg.matrix_power(np.exp(link), 8).sum())
    assert model.log_partition("exact").value == pytest.approx(wanted)


@with_hidden
@pytest.mark.parametrize("temperature", [1, 0.6])
def test_samples_follow_the_distribution(n_hidden, temperature):
    model, joint = machine(n_hidden)
    rows = model.sample(2000, n_steps=200, temperature=temperature, random_state=0)
    assert_drawn_from(rows, softmax(joint / temperature).sum(axis=1))


@with_hidden
@pytest.mark.parametrize("limit", [20, -1], ids=["exact", "by modes"])
def test_missing_cells_are_summed_out(n_hidden, limit, monkeypatch):
    monkeypatch.setattr(posterior, "MAX_UNKNOWN", limit)
    model, joint = machine(n_hidden)
    p = softmax(joint).sum(axis=1) * (ROWS["e"] == 1).to_numpy()
    cue = ROWS.iloc[[1] * 1000].astype(object).assign(a=None, b=np.nan, d=None)
    score = model.log_likelihood(cue[:1])[0]
    assert score == pytest.approx(np.log(p.sum()), abs=1e-8 if limit > 0 else 0.3)
    rows = model.sample_conditional(cue, n_steps=30, random_state=0)
    assert_drawn_from(rows.astype(ROWS.dtypes), p / p.sum())
    likeliest = pd.Series(p).groupby(ROWS["d"]).sum().idxmax()
    assert model.impute(cue[:1])["d"].item() == likeliest


def test_the_kernel_takes_the_references_steps():
    model = machine(2)[0]._model(np.empty(0))
    start = model.first_guess(np.zeros((50, 12)), Stream(0))
    free = np.repeat(np.arange(350).reshape(50, 7) % 3 > 0, model.sites.widths, axis=1)
    arrays, ends = model.parameters().values(), [start.copy(), start.copy()]
    for sweep, states in zip((sweep_units, sweep_units.__wrapped__), ends, strict=True):
        sweep(states, free, model.sites, *arrays, 20, Stream(1))
    assert_array_equal(*ends)
    assert_array_equal(ends[0][~free], start[~free])
    assert np.any(ends[0] != start)


def test_the_gradient_is_that_of_finite_differences():
    model = machine(0)[0]._model(np.empty(0))
    v = model.first_guess(np.zeros((5, 10)), Stream(0))
    found = model.gradients(model.phase(v), enumeration.exact_phase(model))
    change = np.random.default_rng(0).normal(size=(10, 10))
    change, shift = change + change.T, change[0]
    model.coupling.restrict(change)

    def score(t):
        weights, bias = model.parameters().values()
        arrays = {"weights": weights + t * change, "visible_bias": bias + t * shift}
        own = model.with_arrays(arrays, weights)
        return -own.free_energy(v).mean() - enumeration.exact_log_partition(own)

    slope = np.sum(found["weights"] * change) / 2 + found["visible_bias"] @ shift
    assert slope == pytest.approx((score(1e-6) - score(-1e-6)) / 2e-6, rel=1e-6)


@pytest.mark.parametrize("is_masked", [False, True])
def test_the_pseudo_gradient_is_that_of_enumerated_conditionals(is_masked):
    model, joint = machine(0)[0]._model(np.empty(0)), machine(0)[1][:, 0]
    order = np.argsort(machine(0)[0]._places(10))
    units, rows = UNITS[:, order], [3, 17, 40]
    change = np.random.default_rng(0).normal(size=(10, 10))
    change, shift = change + change.T, change[0]
    allowed = (OWNERS[order, None] != OWNERS[order]) & ((change > 0) | (not is_masked))
    means = model.visible.mean(model.field(units[rows]))
    model.coupling.mask = allowed if is_masked else None
    found = model.coupling.pseudo_gradients(units[rows], means)
    assert not found["weights"][~allowed].any()

    def score(t):
        logs = joint + t * np.vecdot(units, units @ (change * allowed) / 2 + shift)
        rests = ([x for x in STATES if x != name] for name in STATES)
        totals = (
            ROWS.assign(p=logs).groupby(x)["p"].transform(logsumexp) for x in rests
        )
        return sum(logs - own.to_numpy() for own in totals)[rows].mean() / 2

    slope = np.sum(found["weights"] * change) / 2 + found["visible_bias"] @ shift
    assert slope == pytest.approx((score(1e-6) - score(-1e-6)) / 2e-6, rel=1e-6)


def test_recall_ends_where_no_change_of_one_cell_gains():
    model, joint = machine(0)
    ends = ROWS.reset_index().merge(model.recall(ROWS), how="right")["index"]
    cells, heights = ROWS.to_numpy(), joint[:, 0]
    assert np.all(heights[ends] >= heights)
    for end in set(ends):
        assert heights[end] == heights[(cells != cells[end]).sum(axis=1) <= 1].max()


@with_hidden
def test_effective_couplings_are_the_pair_terms_of_log_p(n_hidden):
    model, joint = machine(n_hidden)
    pair = logsumexp(joint, axis=1).reshape(3, 2, 1, 4, 2).mean(axis=(0, 2, 4))
    pair = pair - pair.mean(axis=0) - pair.mean(axis=1)[:, None] + pair.mean()
    found = effective_couplings(model)[1, 3]
    assert_allclose(found, np.pad(pair, [(0, 2), (0, 0)]), atol=1e-10)


def random_potts(n_sites, n_states):
    shape = (n_sites, n_sites, n_states, n_states)
    couplings = np.random.default_rng(0).normal(scale=0.3, size=shape)
    couplings[np.diag_indices(n_sites)] = 0
    couplings += couplings.transpose(1, 0, 3, 2)
    return BoltzmannMachine.from_parameters(couplings, np.zeros(shape[1:3]))


@pytest.mark.parametrize(("n_sites", "algorithm"), [(4, "exact"), (8, "pcd")])
def test_a_default_fit_finds_the_couplings(n_sites, algorithm):
    truth = random_potts(n_sites, 4)
    X = truth.sample(6000, n_steps=100, random_state=0)
    model = BoltzmannMachine(0, visible_types="categorical", random_state=0).fit(X)
    assert model.algorithm_ == algorithm
    error = effective_couplings(model) - effective_couplings(truth)
    assert np.linalg.norm(error) < 0.35 * np.linalg.norm(effective_couplings(truth))


def test_given_arrays_are_kept_stored_and_trained_on():
    old = machine(0)[0]
    arrays = old.visible_couplings_, old.intercept_visible_
    categories = [[*"xyz"], [1], ["only"], [*"klmn"], [1]]
    model = BoltzmannMachine.from_parameters(*arrays, categories=categories)
    model = pickle.loads(pickle.dumps(model))
    assert_array_equal(model.visible_couplings_, arrays[0])
    X = ROWS.query("b == 1 and e == 1").to_numpy()
    assert_allclose(model.free_energy(X), old.free_energy(ROWS.query("b == e == 1")))
    assert model.score(X) < model.partial_fit(X).score(X)


def test_couplings_with_two_axes_are_of_bits():
    model = BoltzmannMachine.from_parameters([[0, 2], [2, 0]], [-1, 0])
    assert model.log_partition().value == pytest.approx(np.log(2 + 2 * np.cosh(1)))


@pytest.mark.parametrize(
    ("couplings", "intercepts", "categories", "message"),
    [
        (np.zeros((2, 3)), np.zeros(2), "auto", "has the shape"),
        (np.triu(np.ones((2, 2)), 1), np.zeros(2), "auto", "symmetric"),
        (1 - np.eye(4), np.zeros(4), [[0, 1]] * 2, "categories of one column"),
        (np.zeros((4, 4)), np.zeros(4), [[0, 1, 2]] * 2, "does not fit"),
        (np.zeros((2, 2, 2, 2)), np.zeros((2, 2)), [[0, 1, 2], [0]], "does not fit"),
        (np.zeros((2, 2)), np.zeros(2), {"ab": [0, 1]}, "a list a column"),
        (np.full((2, 2), np.nan), np.zeros(2), "auto", "NaN"),
    ],
)
def test_bad_arrays_are_refused(couplings, intercepts, categories, message):
    with pytest.raises(ValueError, match=message):
        BoltzmannMachine.from_parameters(couplings, intercepts, categories=categories)


def test_real_columns_are_refused():
    with pytest.raises(ValueError, match="MixedRBM"):
        BoltzmannMachine(visible_types={0: "gaussian"}).fit([[0.5, 1]])


def test_a_machine_of_categories_can_be_fitted_again_to_bits():
    model = BoltzmannMachine(1, n_iter=1).fit(ROWS).fit(np.eye(3))
    assert model.visible_couplings_.shape == (3, 3)
    assert not hasattr(model, "categories_")
