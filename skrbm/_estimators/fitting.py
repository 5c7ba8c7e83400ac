"""The steps of a fit that come before and after `train`, for every estimator."""

import copy
import warnings
from dataclasses import replace
from typing import Any

from sklearn.exceptions import ConvergenceWarning

from skrbm._arrays import Array, float_like
from skrbm._estimators.callbacks import training_task
from skrbm._estimators.parameters import RESTRICTED
from skrbm._inference.balance import Outcome
from skrbm._parts import resolve
from skrbm._rows import Dataset
from skrbm._training import auto
from skrbm._training.loop import train
from skrbm._training.monitor import History, joined
from skrbm._training.settings import Settings
from skrbm._training.state import TrainingState
from skrbm.optimizers import _BY_NAME

#: What a rule may look at besides the shared parameters.
_OWN = "objective", "classes_", "hidden_layer_sizes"
#: What holds for an estimator that does not have these parameters.
_ABSENT = {
    "early_stopping": False,
    "n_iter_no_change": 1,
    "tol": 0,
    "schedule": "linear",
}


def begin(estimator: Any, streaming: bool) -> bool:
    """Return whether this fit goes on from the last; if not, forget that one."""
    if not ((streaming or estimator.warm_start) and estimator.__sklearn_is_fitted__()):
        estimator._forget()
        return False
    for fitted, wanted in estimator._structure():
        if fitted != wanted:
            raise ValueError(
                f"The fitted model has {fitted}, and cannot go on with {wanted}. Call "
                "fit with warm_start=False to start afresh."
            )
    return True


def fit_model(
    estimator: Any, data: Dataset, resuming: bool, streaming: bool, is_top: bool = True
) -> None:
    """Train an estimator's one model, new or fitted, and show the result."""
    working = float_like(data.like, estimator.dtype)
    settings, data = choose_settings(estimator, data, streaming)
    if not is_top:  # In a stack, the layers above give the modes their weights.
        settings = replace(settings, effort=0.0)

    def attempt(settings: Settings) -> tuple[Any, dict[str, Any], bool]:
        objective = estimator._objective(data, settings, working, resuming)
        stop = train_and_record(estimator, objective, data, settings, working, resuming)
        return objective, dict(vars(estimator)), stop

    best, attributes, stop = attempt(settings)
    may_blunt = estimator.weight_decay == "auto"
    for remedy in () if resuming or stop else auto.remedies(settings, best, may_blunt):
        del estimator.history_
        other, own, stop = attempt(remedy)
        if other.merit(data) > best.merit(data):
            best, attributes = other, own
        vars(estimator).update(attributes)
        if stop or best.is_settled():
            break
    if not best.is_settled():
        warnings.warn(_complaint(best.outcome), ConvergenceWarning, stacklevel=2)
    estimator._publish(best, data.like)


def _complaint(outcome: Outcome) -> str:
    if not outcome.is_reliable():
        return (
            "The fit could not settle the weights of the model's far-apart modes, so "
            "their shares in samples may be wrong, and likelihoods low. Raise "
            "weight_decay or lower learning_rate, to make the modes less sharp."
        )
    return (
        f"About {outcome.starved:.0%} of the rows are in clusters that the model "
        f"seldom draws, and {outcome.astray:.0%} of its samples are far from all the "
        "rows. Raise n_components if it is small. With dozens of tight clusters, fit a "
        "model to each group of them."
    )


def choose_settings(
    estimator: Any, data: Dataset, streaming: bool
) -> tuple[Settings, Dataset]:
    """Decide each "auto" by the estimator's rule, and hold any validation rows out."""
    optimizer, earlier = resolve(auto.named_optimizer(estimator), _BY_NAME), None
    if streaming:
        fitted = vars(estimator)
        earlier = {
            name: fitted[f"{name}_"] for name in auto.NAMES if f"{name}_" in fitted
        }
        if earlier and not estimator._state.is_from(optimizer, estimator.momentum):
            del earlier["learning_rate"]  # SGD's rate would ruin a model in Adam.
    names = (x for x in (*RESTRICTED, *_OWN) if hasattr(estimator, x))
    parameters = _ABSENT | {name: getattr(estimator, name) for name in names}
    columns = auto.Columns(estimator.n_features_in_)
    if codec := getattr(estimator, "_codec", None):
        kinds = codec.normal_units(), codec.has_bins, codec.has_custom
        columns = auto.Columns(columns.n, *kinds)
    return auto.plan(
        estimator._auto_rule, data, parameters, optimizer, columns, earlier
    )


def train_and_record(
    estimator: Any,
    objective: Any,
    data: Dataset,
    settings: Settings,
    working: Array,
    resuming: bool,
) -> bool:
    """Train in arrays like `working`, and keep the state, history and settings.

    Returns whether a callback ended the training.
    """
    state = (
        estimator._state.copy(working) if resuming else TrainingState(estimator._seed)
    )

    def pause(parameters: dict[str, Array], history: History) -> dict[str, Any]:
        view, own = copy.copy(estimator), objective.paused(parameters, data)
        so_far = replace(state, algorithm=objective.state, iterate={}).copy(working)
        _record(view, so_far, history, settings)
        view._publish(own, data.like)
        return vars(view)

    verbose = 0 if settings.streaming else estimator.verbose
    title, can_pause = type(estimator).__name__, hasattr(estimator, "_publish")
    with training_task(estimator, settings.n_iter, pause if can_pause else None) as own:
        result = train(objective, data, settings, state, title, verbose, own)
    _record(estimator, state, *result)
    return own.has_stopped


def _record(
    estimator: Any, state: TrainingState, history: History, settings: Settings
) -> None:
    estimator._state = state
    estimator.history_ = joined(vars(estimator).get("history_", {}), history)
    for name in auto.NAMES:
        if hasattr(estimator, name):
            setattr(estimator, f"{name}_", getattr(settings, name))
    estimator.n_iter_ = len(history.get("learning_rate", []))
