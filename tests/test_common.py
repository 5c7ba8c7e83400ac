"""scikit-learn's own checks, on every estimator, with none excused."""

import pytest
from sklearn.base import clone
from sklearn.utils import estimator_checks as checks

import skrbm

ESTIMATORS = [getattr(skrbm, name)() for name in skrbm.__all__]

# The checks feed values outside [0, 1] to the models for bits.
pytestmark = pytest.mark.filterwarnings("ignore:.*is clipped to")


def brief(estimator):
    """For checks of names, types and devices, which no amount of training changes."""
    names = {"n_iter"} & set(estimator.get_params())
    if hasattr(estimator, "rbm"):
        names.add("rbm__n_iter")
    return clone(estimator).set_params(**dict.fromkeys(names, 2))


@checks.parametrize_with_checks(ESTIMATORS)
def test_passes_check_estimator(estimator, check):
    if "array_api" in check.func.__name__:
        estimator = brief(estimator)
    check(estimator)


@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
@pytest.mark.parametrize(
    "check",
    [
        checks.check_dataframe_column_names_consistency,
        checks.check_get_feature_names_out_error,
        checks.check_transformer_get_feature_names_out,
        checks.check_transformer_get_feature_names_out_pandas,
        checks.check_set_output_transform,
        checks.check_set_output_transform_pandas,
        checks.check_global_output_transform_pandas,
        checks.check_set_output_transform_polars,
        checks.check_global_set_output_transform_polars,
        checks.check_param_validation,
    ],
)
def test_passes_the_checks_that_check_estimator_leaves_out(estimator, check):
    check(type(estimator).__name__, brief(estimator))


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_no_tag_weakens_the_checks(estimator):
    tags = estimator.__sklearn_tags__()
    assert not tags.non_deterministic
    assert not (tags.classifier_tags and tags.classifier_tags.poor_score)
