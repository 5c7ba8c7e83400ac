"""The only imports of scikit-learn's private names, and of its newer ones."""

from typing import Any

from sklearn.utils._param_validation import (
    Interval,
    MissingValues,
    StrOptions,
    validate_params,
)
from sklearn.utils._set_output import _get_output_config as get_output_config
from sklearn.utils.validation import _check_sample_weight as check_sample_weight

try:
    from sklearn.callback import CallbackSupportMixin, with_callbacks
except ImportError:  # They came with scikit-learn 1.9.

    class CallbackSupportMixin:  # type: ignore[no-redef]
        pass

    def with_callbacks(method: Any) -> Any:
        return method


def has_callbacks(estimator: Any) -> bool:
    return hasattr(estimator, "_skl_callbacks")


__all__ = [
    "CallbackSupportMixin",
    "Interval",
    "MissingValues",
    "StrOptions",
    "check_sample_weight",
    "get_output_config",
    "has_callbacks",
    "validate_params",
    "with_callbacks",
]
