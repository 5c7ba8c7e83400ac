"""The only imports of scikit-learn's private names, and of its newer ones."""

import copy
from typing import Any

from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.utils._metadata_requests import _raise_for_params
from sklearn.utils._param_validation import (
    Interval,
    MissingValues,
    StrOptions,
    validate_params,
)
from sklearn.utils._set_output import _get_output_config as get_output_config
from sklearn.utils.metadata_routing import process_routing
from sklearn.utils.validation import _check_sample_weight as check_sample_weight

try:
    from sklearn.callback import CallbackSupportMixin, with_callbacks
except ImportError:  # They came with scikit-learn 1.9.

    class CallbackSupportMixin:  # type: ignore[no-redef]
        pass

    def with_callbacks(method: Any) -> Any:
        return method


try:
    from sklearn.utils.metadata_routing import AutoRequestMixin
except ImportError:  # It came with scikit-learn 1.10.

    class AutoRequestMixin:  # type: ignore[no-redef]
        pass


def has_callbacks(estimator: BaseEstimator) -> bool:
    return hasattr(estimator, "_skl_callbacks")


def metadata_for_hooks(
    estimator: BaseEstimator, method: str, sample_weight: Any, params: dict[str, Any]
) -> tuple[Any, Any]:
    """What callbacks get as a task begins, and as it ends. No `params` may be left."""
    if not hasattr(estimator, "_get_manual_callback_params"):  # Before 1.10.
        if params:
            raise TypeError(
                f"{type(estimator).__name__}.{method} got unexpected arguments "
                f"{sorted(params)}. Routing them to callbacks takes scikit-learn 1.10."
            )
        metadata = None if sample_weight is None else {"sample_weight": sample_weight}
        return metadata, metadata
    _raise_for_params(params, estimator, method)
    if get_config()["enable_metadata_routing"]:
        routed = process_routing(
            estimator, method, sample_weight=sample_weight, **params
        )["callback"]
    else:
        routed = estimator._get_manual_callback_params(sample_weight)
    return routed["on_fit_task_begin"], routed["on_fit_task_end"]


def without_callbacks(estimator: BaseEstimator) -> Any:
    """A copy for a Dask worker, to which callbacks may be unable to travel."""
    own = copy.copy(estimator)
    own.__dict__ = {k: x for k, x in vars(own).items() if "callback" not in k}
    # A request refers to the estimator that made it, and so to its callbacks.
    vars(own).pop("_metadata_request", None)
    return own


__all__ = [
    "AutoRequestMixin",
    "CallbackSupportMixin",
    "Interval",
    "MissingValues",
    "StrOptions",
    "check_sample_weight",
    "get_output_config",
    "has_callbacks",
    "metadata_for_hooks",
    "validate_params",
    "with_callbacks",
    "without_callbacks",
]
