"""Later rows and parameters that the fitted columns cannot follow are named."""

import numpy as np
import pandas as pd
import pytest

from skrbm import CategoricalRBM, GaussianRBM
from tests.small_models import FOR_TABLES, first_answer, small, train_on

pytestmark = pytest.mark.filterwarnings("error")
Y = np.arange(60) % 3
X = pd.DataFrame(
    {
        "code": np.array(["110", "200", "803"])[Y],
        "x": Y + np.random.default_rng(0).normal(size=60),
    }
)
RESUMING = ["MixedRBM", "RBMClassifier", "RBMImputer", "DBNClassifier"]


@pytest.mark.parametrize("name", FOR_TABLES)
def test_a_column_of_mostly_unseen_categories_gets_one_warning(name):
    model = small(name).fit(X, Y)
    with pytest.warns(UserWarning, match="'code', such as 110.*'110'.*astype") as said:
        first_answer(model, X.astype({"code": int}))
    assert len(said) == 1
    first_answer(model, X.replace("110", "999"))


def test_codes_that_lose_precision_get_it_too():
    codes = np.array([[0.1], [0.2], [0.3]])
    model = CategoricalRBM(2, n_iter=1).fit(codes)
    with pytest.warns(UserWarning, match="does not have in column 0"):
        model.transform(codes.astype(np.float32))


def test_a_single_mistyped_condition_gets_a_warning():
    rows = pd.DataFrame({"code": ["110", "110", "11O"], "x": np.nan})
    with pytest.warns(UserWarning, match="'11O'.*conditions they are ignored"):
        small("MixedRBM").fit(X).sample_conditional(rows)


@pytest.mark.parametrize("name", RESUMING)
def test_a_new_category_in_later_training_gets_a_warning(name):
    model, later = small(name).fit(X, Y), X.copy()
    train_on(model, later, Y)
    later.loc[5, "code"] = "999"
    with pytest.warns(UserWarning, match="'999'.*not learnt.*categories"):
        train_on(model, later, Y)


@pytest.mark.parametrize("name", RESUMING)
@pytest.mark.parametrize(
    ("change", "column"),
    [
        ({"categories": {"code": ["110", "200", "803", "999"]}}, "code"),
        ({"visible_types": {"x": "binned"}}, "x"),
        ({"numeric_type": "binned"}, "x"),
    ],
)
def test_a_fit_that_goes_on_says_which_choices_it_ignores(name, change, column):
    model = small(name, numeric_type="gaussian").fit(X, Y).set_params(**change)
    with pytest.warns(UserWarning, match=f"changed for column '{column}'.*warm_start"):
        train_on(model, X, Y)


@pytest.mark.parametrize("name", RESUMING)
@pytest.mark.parametrize(("factor", "shift"), [(100, 0), (0.01, 0), (1, 100)])
def test_a_warm_start_in_other_units_gets_a_warning(name, factor, shift):
    model = small(name, numeric_type="gaussian", warm_start=True).fit(X, Y)
    with pytest.warns(UserWarning, match="column 'x'.*earlier units"):
        model.fit(X.assign(x=factor * X["x"] + shift), Y)


def test_a_warm_start_on_a_far_wider_column_learns_it():
    rows = np.random.default_rng(0).normal(size=(200, 2))
    model = GaussianRBM(4, n_iter=30, warm_start=True, random_state=0).fit(rows)
    best = -np.log(2 * np.pi * np.e * 500)
    with pytest.warns(UserWarning, match="earlier units"):
        model.fit(rows * [1, 500])
    assert model.score(rows * [1, 500]) > best - 0.5


@pytest.mark.parametrize("name", FOR_TABLES)
@pytest.mark.parametrize("other", ["Gold", "gold ", "go  ld"])
def test_spellings_of_one_category_get_one_warning(name, other):
    rows = X.assign(code=np.array(["gold", other, "go ld"])[Y])
    with pytest.warns(UserWarning, match="'code' .*spellings.*str.lower") as said:
        small(name).fit(rows, Y)
    assert len(said) == 1
    small(name).set_params(visible_types={"code": "categorical"}).fit(rows, Y)
