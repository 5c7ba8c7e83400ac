"""The panels' bars are the shares of the rows, and stay readable."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError

from skrbm import BernoulliRBM, MixedRBM, RBMClassifier
from skrbm.plot import MarginalsDisplay

matplotlib = pytest.importorskip("matplotlib")
matplotlib.use("agg")
plt = pytest.importorskip("matplotlib.pyplot")

#: Matplotlib fails on this if it takes it for a formula.
AWKWARD = r"$\nonsense to $5"
NORMAL = np.random.default_rng(0).normal(size=(2, 500))
TABLE = pd.DataFrame({"size": NORMAL[0, :40], "pet": ["cat", "dog"] * 20})


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def panel(real, drawn, **options):
    tables = (pd.DataFrame({"x": cells}) for cells in (real, drawn))
    return MarginalsDisplay.from_samples(*tables, **options).axes_[0]


def heights(ax):
    return np.array([bars.datavalues for bars in ax.containers])


def labels(ax):
    return [text.get_text() for text in ax.get_xticklabels()]


def test_the_commonest_categories_are_bars_and_the_rest_are_pooled():
    ax = panel([*"aaaabbcd", None, None], [*"ebbaa"], max_categories=2)
    assert labels(ax) == ["a", "b", "(3 more)", "(missing)"]
    assert_allclose(heights(ax), [[0.4, 0.2, 0.2, 0.2], [0.4, 0.4, 0.2, 0]])


def test_a_few_whole_numbers_are_bars_in_their_order():
    ax = panel([3, 1, 1, 1000], [2.0, np.nan])
    assert labels(ax) == ["1", "2", "3", "1000", "(missing)"]
    assert_allclose(heights(ax), [[0.5, 0, 0.25, 0.25, 0], [0, 0.5, 0, 0, 0.5]])


def test_a_histogram_is_numpys_between_the_edges_on_its_axis():
    cells = np.random.default_rng(0).uniform(-5, 5, (2, 300))
    ax = panel(*cells)
    edges = np.linspace(-5, 5, 21)
    assert_allclose(heights(ax), [np.histogram(x, edges)[0] / 300 for x in cells])
    assert_allclose(np.array(labels(ax), float), edges[ax.get_xticks().astype(int)])


@pytest.mark.parametrize("n", [30, 500])
@pytest.mark.parametrize("side", [0, 1])
def test_a_stray_cell_does_not_squeeze_the_histogram(side, n):
    cells = NORMAL[:, :n].copy()
    cells[side, 0] = 1e6
    ax = panel(*cells)
    assert labels(ax)[-1].startswith(">")
    assert heights(ax)[side, -1] == 1 / n
    assert heights(ax).max() < 0.35


def test_zeros_stand_apart_from_a_skewed_column_that_is_spread_out():
    cells = np.exp(2 * NORMAL)
    cells[0, :400] = cells[1, :300] = 0
    ax = panel(*cells)
    assert labels(ax)[0] == "= 0"
    assert_allclose(heights(ax)[:, 0], [0.8, 0.6])
    assert heights(ax)[0, 1:].max() < 0.2 / 3
    assert ax.get_yscale() == "function"


@pytest.mark.parametrize(
    ("real", "drawn"),
    [
        ([np.nan] * 3, [np.nan]),
        ([np.nan] * 3, NORMAL[1]),
        ([7.0] * 9, NORMAL[1]),
        ([True, False], NORMAL[1]),
        (NORMAL[0], NORMAL[1] + 1e3),
        (np.exp(9 * NORMAL[0]), NORMAL[1]),
        np.exp(3 * NORMAL).round(),
        1.7e18 + 1e9 * NORMAL,
        1e-30 * NORMAL,
    ],
)
def test_every_row_is_in_one_bar_and_labels_differ(real, drawn):
    ax = panel(real, drawn)
    assert_allclose(heights(ax).sum(axis=1), 1)
    assert len(set(labels(ax))) == len(labels(ax))


def test_the_users_text_stays_text():
    table = {AWKWARD: [AWKWARD, "b"]}
    figure = MarginalsDisplay(pd.DataFrame(table), pl.DataFrame(table)).plot().figure_
    figure.savefig(io.BytesIO(), format="png", dpi=20)
    assert [text.get_text() for text in figure.findobj(plt.Text)].count(AWKWARD) >= 2


def test_panels_go_on_the_axes_given_or_divide_one():
    figure, axes = plt.subplots(1, 3)
    display = MarginalsDisplay.from_samples(
        TABLE, TABLE, columns=["pet", "size"], ax=axes[:2], alpha=0.5
    )
    assert [ax.get_title() for ax in axes] == ["pet", "size", ""]
    assert axes[0].patches[0].get_alpha() == 0.5
    assert display.plot(axes[2]).ax_ is axes[2]
    left = axes[1].get_position().x1
    assert [ax.get_position().x0 > left for ax in display.axes_] == [True, True]
    assert plt.get_fignums() == [figure.number]
    with pytest.raises(ValueError, match="1 axes for 2 columns"):
        display.plot(axes[:1])


def test_an_estimators_own_samples_are_shown():
    rbm = MixedRBM(2, n_iter=0, random_state=0).fit(TABLE)
    display = MarginalsDisplay.from_estimator(rbm, TABLE, n_samples=9, random_state=0)
    assert display.synthetic.equals(rbm.sample(9, random_state=0))


def test_a_classifiers_rows_are_shown_without_their_labels():
    X = TABLE[["size"]]
    model = RBMClassifier(2, n_iter=0, random_state=0).fit(X, TABLE["pet"])
    display = MarginalsDisplay.from_estimator(model, X, n_samples=9, random_state=0)
    assert_array_equal(display.synthetic, model.sample(9, random_state=0)[0])
    assert [ax.get_title() for ax in display.axes_] == ["size"]


def test_what_cannot_be_drawn_is_refused_before_a_figure_is_made():
    with pytest.raises(NotFittedError):
        MarginalsDisplay.from_estimator(BernoulliRBM(), TABLE)
    with pytest.raises(ValueError, match=r"one or more of \['size', 'pet'\]"):
        MarginalsDisplay.from_samples(TABLE, TABLE, columns=["age"])
    with pytest.raises(ValueError, match=r"100 columns.*columns=\["):
        MarginalsDisplay.from_samples(np.eye(100), np.eye(100))
    assert not plt.get_fignums()
