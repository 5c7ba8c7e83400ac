"""The displays draw the model's own numbers, where they are told to."""

import io
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline

import skrbm
from skrbm import BernoulliRBM, GaussianRBM, MixedRBM
from skrbm.plot import (
    FiltersDisplay,
    GibbsChainDisplay,
    HistoryDisplay,
    LogoDisplay,
    SamplesDisplay,
)

matplotlib = pytest.importorskip("matplotlib")
matplotlib.use("agg")
plt = pytest.importorskip("matplotlib.pyplot")

X = (np.random.default_rng(0).random((30, 25)) < 0.4).astype(float)
#: Matplotlib fails on this if it takes it for a formula.
AWKWARD = r"from $\nonsense to $5"
DISPLAYS = {
    FiltersDisplay: {},
    SamplesDisplay: {"n_samples": 4, "n_steps": 3},
    GibbsChainDisplay: {"X": X[:2], "steps": [0, 2]},
    HistoryDisplay: {},
}


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def rbm():
    return BernoulliRBM(5, n_iter=3, random_state=0).fit(X)


def tile(display, down, across, shape=(5, 5)):
    top, left = down * (shape[0] + 1), across * (shape[1] + 1)
    image = display.im_.get_array().filled(np.nan)
    return image[top : top + shape[0], left : left + shape[1]].ravel()


def rendered_text(display):
    display.figure_.savefig(io.BytesIO(), format="png", dpi=20)
    return [text.get_text() for text in display.figure_.findobj(plt.Text)]


@pytest.mark.parametrize("display", DISPLAYS)
def test_a_display_draws_on_the_axes_it_is_given(rbm, display):
    figure, (left, right) = plt.subplots(1, 2)
    drawn = display.from_estimator(rbm, ax=left, alpha=0.5, **DISPLAYS[display])
    assert (drawn.ax_, drawn.figure_) == (left, figure)
    assert [*left.images, *left.lines][0].get_alpha() == 0.5
    assert not right.has_data()
    assert drawn.plot(right).ax_.has_data()
    assert plt.get_fignums() == [figure.number]


@pytest.mark.parametrize("display", DISPLAYS)
def test_what_cannot_be_drawn_is_refused_with_the_cure(rbm, display, monkeypatch):
    with pytest.raises(NotFittedError):
        display.from_estimator(BernoulliRBM(), **DISPLAYS[display])
    with pytest.raises(TypeError, match="a pipeline's step"):
        display.from_estimator(make_pipeline(rbm), **DISPLAYS[display])
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(ImportError, match=r"skrbm\[plot\]"):
        display.from_estimator(rbm, **DISPLAYS[display])


def test_a_conditional_model_has_no_rows_to_draw():
    model = skrbm.RBMRegressor(2, n_iter=1).fit(X, X[:, 0])
    with pytest.raises(TypeError, match="targets for given inputs"):
        SamplesDisplay.from_estimator(model)


@pytest.mark.filterwarnings("ignore:Hidden layer")
def test_a_deep_machines_upper_filter_is_a_sum_of_lower_ones():
    model = skrbm.DeepBoltzmannMachine((3, 1), n_iter=1).fit(X)
    display = FiltersDisplay.from_estimator(model, layer=1)
    assert_allclose(display.filters.T, np.matmul(*model.coefs_), atol=1e-8)


def test_filters_are_the_largest_weights_on_a_scale_centred_on_zero(rbm):
    display = FiltersDisplay.from_estimator(rbm, n_filters=3)
    order = np.argsort(-np.linalg.norm(rbm.components_, axis=1))
    for k in range(3):
        assert_allclose(tile(display, *divmod(k, 2)), rbm.components_[order[k]])
    assert np.isnan(tile(display, 1, 1)).all()
    assert display.im_.norm(0) == 0.5


@pytest.mark.parametrize(("inches", "step"), [(6, 3), (20, 1)])
def test_a_heat_map_shows_as_many_names_as_fit(inches, step):
    names = [f"unit {j}" for j in range(90)]
    display = FiltersDisplay(np.ones((2, 90)), feature_names=names)
    ax = display.plot(plt.subplots(figsize=(inches, 3))[1]).ax_
    assert [text.get_text() for text in ax.get_xticklabels()] == names[::step]
    assert list(ax.get_xticks()) == list(range(0, 90, step))


def test_a_tables_filters_name_its_columns_and_ignore_their_units():
    table = pd.DataFrame(
        {AWKWARD: np.arange(30.0), "pet": np.where(X[:, 0] > 0, "cat", "dog")}
    )
    model = MixedRBM(3, numeric_type="gaussian", n_iter=1, random_state=0)
    displays = [
        FiltersDisplay.from_estimator(model.fit(rows))
        for rows in (table, table.assign(**{AWKWARD: table[AWKWARD] * 1024}))
    ]
    assert {AWKWARD, "pet=cat", "pet=dog"} <= set(rendered_text(displays[0]))
    assert displays[0].filters.shape == (3, 3)
    with pytest.raises(ValueError, match="hold text"):
        SamplesDisplay(table, image_shape=(1, 2)).plot()
    real = GaussianRBM(3, n_iter=0, random_state=0)
    filters = [
        FiltersDisplay.from_estimator(real.fit(X[:, :4] * scale)).filters
        for scale in (1, [1, 10, 100, 1000])
    ]
    assert_allclose(*filters, rtol=1e-4)


def test_samples_are_those_of_the_model(rbm):
    options = {"n_steps": 3, "random_state": 0}
    display = SamplesDisplay.from_estimator(rbm, n_samples=4, **options)
    assert_array_equal(tile(display, 1, 0), rbm.sample(4, **options)[2])


@pytest.mark.parametrize("image_shape", [(5, 4), (-5, -5), 25, "square", None])
def test_a_shape_that_does_not_fit_is_refused(rbm, image_shape):
    with pytest.raises(ValueError, match="image_shape"):
        SamplesDisplay.from_estimator(rbm, image_shape=image_shape)


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize(
    "hold", [np.asarray, sparse.csr_array, lambda x: pd.DataFrame(x).add_prefix("p")]
)
def test_a_chain_goes_on_from_its_last_frame(hold):
    model = BernoulliRBM(5, n_iter=1, random_state=0).fit(hold(X))
    starts, gibbs = [], model.gibbs

    def recorded(v, n_steps, random_state):
        starts.append((v, n_steps))
        return gibbs(v, n_steps=n_steps, random_state=random_state)

    model.gibbs = recorded
    display = GibbsChainDisplay.from_estimator(model, hold(X[:2]), steps=[0, 1, 10])
    assert [n_steps for _, n_steps in starts] == [1, 9]
    assert_array_equal(tile(display, 1, 0), X[1])
    assert_array_equal(tile(display, 1, 1), np.asarray(starts[1][0])[1])
    with pytest.raises(ValueError, match="rising order"):
        GibbsChainDisplay.from_estimator(model, X[:2], steps=[5, 2])


def test_learning_curves_share_axes_and_prefer_the_validation_score(rbm):
    stopped = BernoulliRBM(5, n_iter=3, early_stopping=True, random_state=0).fit(X)
    display = HistoryDisplay.from_estimator(stopped, name=AWKWARD)
    assert_array_equal(display.lines_[0].get_xdata(), [1, 2, 3])
    assert list(display.lines_[0].get_ydata()) == stopped.history_["validation_score"]
    HistoryDisplay.from_estimator(rbm, ax=display.ax_)
    assert {AWKWARD, "BernoulliRBM"} <= set(rendered_text(display))
    with pytest.raises(ValueError, match=r"not recorded.*learning_rate"):
        HistoryDisplay.from_estimator(rbm, measure="validation_score")


def test_a_classifier_draws_each_class_on_its_own_line():
    y = np.where(X[:, 0] > 0, AWKWARD, "plain")
    model = skrbm.RBMClassifier(4, objective="generative", n_iter=1).fit(X, y)
    display = SamplesDisplay.from_estimator(model, n_samples=5, n_steps=3)
    assert display.labels.tolist() == [AWKWARD] * 3 + ["plain"] * 3
    assert_array_equal(tile(display, 1, 2), display.samples[5])
    assert {AWKWARD, "plain"} <= set(rendered_text(display))
    assert FiltersDisplay.from_estimator(model).filters.shape == (4, 25)


def test_a_deep_network_shows_each_layer():
    model = skrbm.DeepBeliefNetwork((4, 1), rbm=BernoulliRBM(n_iter=2)).fit(X)
    low, high = model.layers_
    display = FiltersDisplay.from_estimator(model, layer=1)
    assert_allclose(display.filters, high.components_ @ low.components_, rtol=1e-5)
    assert len(HistoryDisplay.from_estimator(model).lines_) == 2
    samples = SamplesDisplay.from_estimator(model, n_samples=2, n_steps=3).samples
    assert samples.shape == (2, 25)


def test_a_logo_stacks_letters_by_their_weights():
    display = LogoDisplay([[0.5, -1, 0.25], [0, 2, -3]], ["A", AWKWARD, " "]).plot()
    boxes = {k: x.get_path().get_extents().bounds for k, x in display.patches_.items()}
    wanted = {(0, 0): 0.25, (0, 1): -1, (0, 2): 0, (1, 1): 0, (1, 2): -3}
    assert boxes.keys() == wanted.keys()
    for (site, k), bottom in wanted.items():
        height = abs(display.weights[site][k])
        assert_allclose(boxes[site, k], [site - 0.45, bottom, 0.9, height], atol=1e-9)
    assert "site" in rendered_text(display)
    assert display.ax_.get_ylim()[0] <= -3


def test_a_logo_shows_a_units_centred_weights_under_their_own_letters():
    rows = [list(row) for row in ["CA", "GC", "CT"] * 9]
    model = skrbm.CategoricalRBM(3, n_iter=2, random_state=0).fit(rows)
    c, g, a, c2, t = model.components_[1]
    first, second = np.array([c, g]) - (c + g) / 2, [c2, a, t] - (a + c2 + t) / 3
    display = LogoDisplay.from_estimator(model, unit=1)
    assert display.letters == list("CGAT")
    wanted = [[*first, 0, 0], np.insert(second, 1, 0)]
    assert_allclose(display.weights, wanted, atol=1e-6)


def test_a_logo_needs_categories(rbm):
    with pytest.raises(ValueError, match=r"all categories.*FiltersDisplay"):
        LogoDisplay.from_estimator(rbm)
    with pytest.raises(ValueError, match="there are 3 letters"):
        LogoDisplay(np.ones((5, 4)), "ACG").plot()
