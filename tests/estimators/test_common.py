"""scikit-learn's own checks, on every estimator, with none excused."""

import re

import pytest
from sklearn.base import clone
from sklearn.utils import estimator_checks as checks

import skrbm

ESTIMATORS = [getattr(skrbm, name)() for name in skrbm.__all__]

# The checks feed values outside [0, 1] to the models for bits.
pytestmark = pytest.mark.filterwarnings("ignore:.*is clipped to")


#: Checks of names, types, containers, devices and repeatability. They need no skill.
#: The others, and any that scikit-learn adds, run at the defaults.
PLUMBING = re.compile(
    "array_api|estimator_sparse|dtype|not_an_array|contiguous|readonly_memmap_input"
    "|n_features_in|is_fitted|returns_self|overwrit|takes_y|y_2d|predict1d|positive_only"
    "|pickle|pipeline|sample_weights_(list|shape|pandas)"
    "|transformer_general|idempotent|invariance|dict_unchanged|weight_equivalence"
)


def brief(estimator):
    """The estimator with two epochs, and layers whose states are quickly summed."""
    settings = {"n_iter": 2, "n_components": 8, "hidden_layer_sizes": (8, 6)}
    settings = {k: x for k, x in settings.items() if hasattr(estimator, k)}
    if hasattr(estimator, "rbm"):
        settings |= {"rbm__n_iter": 2, "rbm__n_components": 8}
    return clone(estimator).set_params(**settings)


@checks.parametrize_with_checks(ESTIMATORS)
def test_passes_check_estimator(estimator, check, pytestconfig):
    # scikit-learn asks only whether PyTorch was built for CUDA, as PyPI's is.
    if "'cuda'" in repr(check) and not pytest.importorskip("torch").cuda.is_available():
        pytest.skip("no GPU")
    if PLUMBING.search(check.func.__name__) and not pytestconfig.option.at_defaults:
        estimator = brief(estimator)
    check(estimator)


@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
@pytest.mark.parametrize(
    "check",
    [checks.check_dataframe_column_names_consistency, checks.check_param_validation],
)
def test_passes_the_checks_that_check_estimator_leaves_out(estimator, check):
    check(type(estimator).__name__, brief(estimator))


@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
@pytest.mark.parametrize(
    "estimator", [x for x in ESTIMATORS if hasattr(x, "transform")], ids=repr
)
@pytest.mark.parametrize(
    "check",
    [
        checks.check_get_feature_names_out_error,
        checks.check_transformer_get_feature_names_out,
        checks.check_transformer_get_feature_names_out_pandas,
        checks.check_set_output_transform,
        checks.check_set_output_transform_pandas,
        checks.check_global_output_transform_pandas,
        checks.check_set_output_transform_polars,
        checks.check_global_set_output_transform_polars,
    ],
)
def test_passes_those_for_transformers(estimator, check):
    check(type(estimator).__name__, brief(estimator))


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_no_tag_weakens_the_checks(estimator):
    tags = estimator.__sklearn_tags__()
    assert not tags.non_deterministic
    assert not (tags.classifier_tags and tags.classifier_tags.poor_score)
