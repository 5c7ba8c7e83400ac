"""Telling scikit-learn's callbacks of a fit.

Its subtasks are its trainings, such as one for each layer of a deep network or that of
an imputer's RBM, and theirs are the epochs. A callback can end a training after any.
"""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from sklearn.base import BaseEstimator

from skrbm._arrays import Array
from skrbm._compat import has_callbacks, metadata_for_hooks
from skrbm._training.monitor import History, Watcher

#: Gives the attributes of a fit that had ended with these parameters and this history.
Pause = Callable[[dict[str, Array], History], dict[str, Any]]


@dataclass
class Task:
    """A call of ``fit``. Without callbacks it has no `context`."""

    estimator: BaseEstimator
    context: Any = None
    arguments: dict[str, Any] = field(default_factory=dict)
    begin_metadata: Any = None
    end_metadata: Any = None
    draft: Any = None

    def begin(self, context: Any) -> Any:
        with _as_current(None):  # A callback's own fits are no part of this one.
            return context.call_on_fit_task_begin(
                estimator=self.estimator, metadata=self.begin_metadata, **self.arguments
            )

    def end(self, context: Any, attributes: Any = None) -> bool:
        with _as_current(None):
            return context.call_on_fit_task_end(
                estimator=self.estimator,
                metadata=self.end_metadata,
                reconstruction_attributes=attributes,
                **self.arguments,
            )


#: The fit that trainings report to, which may be that of an estimator around theirs.
_CURRENT: ContextVar[Task | None] = ContextVar("task", default=None)


def is_watched() -> bool:
    """Whether a training would now report to callbacks."""
    return _CURRENT.get() is not None


@contextmanager
def _as_current(task: Task | None) -> Iterator[None]:
    token = _CURRENT.set(task)
    try:
        yield
    finally:
        _CURRENT.reset(token)


@contextmanager
def fit_task(
    estimator: BaseEstimator, method: Any, args: Any, kwargs: Any
) -> Iterator[Task]:
    """Around one call of a fitting `method`, whose ``**params`` are for callbacks."""
    given = inspect.signature(method).bind(estimator, *args, **kwargs).arguments
    metadata = metadata_for_hooks(
        estimator, method.__name__, given.get("sample_weight"), given.get("params", {})
    )
    if not has_callbacks(estimator):
        yield Task(estimator)
        return
    task = Task(
        estimator,
        estimator._init_callback_context(method.__name__, max_subtasks=None),
        {"X": given["X"], "y": given.get("y")},
        *metadata,
    )
    task.begin(task.context)
    with _as_current(task):
        yield task
    task.end(task.context, {})


@contextmanager
def training_task(draft: Any, n_epochs: int, pause: Pause | None) -> Iterator[Watcher]:
    """Around one training. Only a model that is its estimator's whole can `pause`."""
    if (task := _CURRENT.get()) is None:
        yield Watcher()
        return
    context = task.begin(task.context.subcontext("train", max_subtasks=n_epochs))
    yield _Epochs(task, context, pause if draft is task.draft else None)
    task.end(context)


@dataclass
class _Epochs(Watcher):
    task: Task
    context: Any
    pause: Pause | None

    def begin_epoch(self) -> None:
        self._epoch = self.task.begin(self.context.subcontext("epoch"))

    def end_epoch(self, parameters: dict[str, Array], history: History) -> bool:
        attributes = self.pause and partial(self.pause, parameters, history)
        self.has_stopped = self.task.end(self._epoch, attributes)
        return self.has_stopped
