"""The steps of a fit that come before and after `train`, for every estimator."""

import copy
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from sklearn.exceptions import ConvergenceWarning

from skrbm._arrays import Array, float_like
from skrbm._estimators.base import Estimator
from skrbm._estimators.callbacks import training_task
from skrbm._estimators.parameters import RESTRICTED
from skrbm._objectives.base import Objective
from skrbm._parts import resolve
from skrbm._rows import Dataset
from skrbm._training import auto
from skrbm._training.auto.planning import Rule
from skrbm._training.loop import train
from skrbm._training.monitor import History, joined
from skrbm._training.settings import Settings
from skrbm._training.state import TrainingState
from skrbm.optimizers import _BY_NAME

#: What a rule may look at besides the shared parameters.
_OWN = "objective", "classes_", "hidden_layer_sizes", "connectivity", "_has_prior"
#: What holds for an estimator that does not have these parameters.
_ABSENT = {
    "algorithm": "cd",
    "early_stopping": False,
    "n_iter_no_change": 1,
    "tol": 0,
    "schedule": "linear",
}


def begin(estimator: Estimator, streaming: bool) -> bool:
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


class Attempt(NamedTuple):
    """A training, of which the estimator knows nothing yet."""

    objective: Objective
    state: TrainingState
    history: History
    #: With the learning rate that it ended on.
    settings: Settings
    #: Whether a callback ended it.
    was_stopped: bool


def fit_model(
    estimator: Estimator,
    data: Dataset,
    resuming: bool,
    streaming: bool,
    is_top: bool = True,
    complain: Callable[[str], None] | None = None,
    rule: Rule | None = None,
) -> None:
    """Train an estimator's one model, new or fitted, and show the result.

    If the last stage fails, any `complain` gets the words, and there is no retry. A
    `rule` takes the place of the estimator's own.
    """
    working = float_like(data.like, estimator.dtype)
    settings, data = choose_settings(estimator, data, streaming, rule)
    if not is_top:  # In a stack, the layers above give the modes their weights.
        settings = replace(settings, algorithm=settings.algorithm._without_last_stage())

    def attempt(settings: Settings) -> Attempt:
        objective = estimator._objective(data, settings, working, resuming)
        return run(estimator, objective, data, settings, working, resuming)

    best = last = attempt(settings)
    for other in (
        () if resuming or complain else _retries(estimator, settings, best.objective)
    ):
        if last.was_stopped or not best.objective.failure:
            break
        last = attempt(other)
        if last.objective.merit(data) > best.objective.merit(data):
            best = last
    if failure := best.objective.failure:
        warn = partial(warnings.warn, category=ConvergenceWarning, stacklevel=2)
        (complain or warn)(failure.complaint())
    record(estimator, best)
    estimator._publish(best.objective, data.like)


def _retries(
    estimator: Estimator, settings: Settings, objective: Objective
) -> list[Settings]:
    """What the algorithm would try next. A weight decay that the user gave stays."""
    if not objective.failure:
        return []
    retries = settings.algorithm._retries(objective.model, objective.failure)
    return [
        replace(settings, algorithm=own, weight_decay=factor * settings.weight_decay)
        for own, factor in retries
        if factor == 1 or estimator.weight_decay == "auto"
    ]


def choose_settings(
    estimator: Estimator,
    data: Dataset,
    streaming: bool,
    rule: Rule | None = None,
    **more: Any,
) -> tuple[Settings, Dataset]:
    """Decide each "auto" by the estimator's rule, and hold any validation rows out.

    With ``inputs`` among `more` parameters, the rule is that for machines of p(y | x).
    """
    optimizer, earlier = resolve(auto.named_optimizer(estimator), _BY_NAME), None
    if streaming:
        fitted = vars(estimator)
        earlier = {
            name: fitted[f"{name}_"] for name in auto.NAMES if f"{name}_" in fitted
        }
        if earlier and not estimator._state.is_from(optimizer, estimator.momentum):
            del earlier["learning_rate"]  # SGD's rate would ruin a model in Adam.
    names = (x for x in (*RESTRICTED, *_OWN) if hasattr(estimator, x))
    parameters = _ABSENT | {name: getattr(estimator, name) for name in names} | more
    columns = auto.Columns(estimator.n_features_in_)
    if codec := getattr(estimator, "_codec", None):
        kinds = codec.normal_units(), codec.has_bins, codec.has_custom
        columns = auto.Columns(columns.n, *kinds)
    rule = auto.targets if "inputs" in more else rule or estimator._auto_rule
    return auto.plan(rule, data, parameters, optimizer, columns, earlier)


def run(
    estimator: Estimator,
    objective: Objective,
    data: Dataset,
    settings: Settings,
    working: Array,
    resuming: bool,
) -> Attempt:
    """Train in arrays like `working`, and tell the estimator's callbacks of it."""
    state = (
        estimator._state.copy(working) if resuming else TrainingState(estimator._seed)
    )

    def pause(parameters: dict[str, Array], history: History) -> dict[str, Any]:
        view, own = copy.copy(estimator), objective.paused(parameters, data)
        so_far = replace(state, algorithm=objective.state, iterate={}).copy(working)
        record(view, Attempt(own, so_far, history, settings, was_stopped=False))
        view._publish(own, data.like)
        return view.__dict__

    verbose = 0 if settings.streaming else estimator.verbose
    title, can_pause = type(estimator).__name__, hasattr(estimator, "_publish")
    with training_task(estimator, settings.n_iter, pause if can_pause else None) as own:
        result = train(objective, data, settings, state, title, verbose, own)
    return Attempt(objective, state, *result, was_stopped=own.has_stopped)


def record(estimator: Estimator, attempt: Attempt) -> None:
    """Keep a training's state, history and settings."""
    estimator._state, history = attempt.state, attempt.history
    estimator.history_ = joined(vars(estimator).get("history_", {}), history)
    for name in auto.NAMES:
        if hasattr(estimator, name):
            setattr(estimator, f"{name}_", getattr(attempt.settings, name))
    estimator.n_iter_ = len(history.get("learning_rate", []))
