"""The parameters of training, and how an estimator hands them to the loop."""

import inspect
from abc import ABCMeta, abstractmethod
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any, ClassVar

from skrbm import optimizers
from skrbm._arrays import Array
from skrbm._compat import Interval, StrOptions
from skrbm._estimators.auto_bits import MAX_STEPS
from skrbm._estimators.base import Model
from skrbm._objectives.base import Objective
from skrbm._parts import resolve
from skrbm._training.loop import Checkpoint, Trainer
from skrbm._training.monitor import Measure, Monitor, joined
from skrbm._training.rows import MAX_MEAN_COUNT, Rows, States
from skrbm._training.settings import MIN_ROWS_TO_HOLD_OUT, Settings
from skrbm.optimizers._base import Optimizer
from skrbm.optimizers._schedules import SCHEDULES

AUTO = StrOptions({"auto"})
#: `partial_fit` cannot know how many rows will come, and plans for this many.
STREAMING_ROWS = 10_000
#: The stiffness from which data counts as stiff.
STIFF = 1.5


class Trainable(Model, metaclass=ABCMeta):
    """Base class of the estimators that run the training loop themselves."""

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **Model._parameter_constraints,
        "n_gibbs_steps": [AUTO, Interval(Integral, 1, None, closed="left")],
        "learning_rate": [AUTO, Interval(Real, 0, None, closed="neither")],
        "batch_size": [AUTO, Interval(Integral, 1, None, closed="left")],
        "n_iter": [AUTO, Interval(Integral, 0, None, closed="left")],
        "optimizer": [AUTO, StrOptions(set(optimizers._BY_NAME)), Optimizer],
        "momentum": [Interval(Real, 0, 1, closed="left")],
        "weight_decay": [AUTO, Interval(Real, 0, None, closed="left")],
        "schedule": [StrOptions(set(SCHEDULES))],
        "early_stopping": [AUTO, "boolean"],
        "validation_fraction": [Interval(Real, 0, 1, closed="neither")],
        "n_iter_no_change": [Interval(Integral, 1, None, closed="left")],
        "tol": [Interval(Real, 0, None, closed="left")],
        "warm_start": ["boolean"],
        "dtype": [StrOptions({"float32", "float64"})],
    }

    n_gibbs_steps: int | str
    learning_rate: float | str
    batch_size: int | str
    n_iter: int | str
    optimizer: str | Optimizer
    momentum: float
    weight_decay: float | str
    schedule: str
    early_stopping: bool | str
    validation_fraction: float
    n_iter_no_change: int
    tol: float
    warm_start: bool
    dtype: str

    @abstractmethod
    def _auto_settings(
        self, n_rows: int, n_visible: int, optimizer: Optimizer, given: dict[str, Any]
    ) -> dict[str, Any]:
        """The five settings that can be "auto", of which the user has `given` some."""

    def _named_optimizer(self) -> str | Optimizer:
        """`optimizer`, where "auto" stands for this class's default."""
        if self.optimizer != "auto":
            return self.optimizer
        return inspect.signature(type(self)).parameters["optimizer"].default

    def _can_hold_out(self, rows: Rows) -> bool:
        """Whether there are rows enough for ``early_stopping="auto"``."""
        return len(rows) >= MIN_ROWS_TO_HOLD_OUT

    def _plan(
        self,
        rows: Rows,
        n_visible: int,
        streaming: bool,
        stiffness: Callable[[], float] = lambda: 1.0,
    ) -> tuple[Settings, Rows, Rows | None]:
        """The settings of this fit, its training rows and its validation rows.

        An "auto" learning rate is divided by `stiffness()`. Chains mix slowly on stiff
        data, so where the whole budget is "auto" it gets twice the Gibbs steps.
        """
        names = (
            "learning_rate",
            "batch_size",
            "n_iter",
            "n_gibbs_steps",
            "weight_decay",
        )
        given = {name: getattr(self, name, "auto") for name in names}
        given = {name: value for name, value in given.items() if value != "auto"}
        optimizer = resolve(self._named_optimizer(), optimizers._BY_NAME)
        early_stopping = self.early_stopping
        if streaming:
            earlier = {n: vars(self)[f"{n}_"] for n in names if f"{n}_" in vars(self)}
            if earlier and not self._last_stepped_as(optimizer):
                del earlier["learning_rate"]  # SGD's rate would ruin a model in Adam.
            given, early_stopping = earlier | given | {"n_iter": 1}, False
        elif early_stopping == "auto":
            early_stopping = "n_iter" not in given and self._can_hold_out(rows)

        validation = None
        if early_stopping:
            rows, validation = rows.split(self.validation_fraction)
        n_rows = STREAMING_ROWS if streaming else len(rows)
        chosen: dict[str, Any] = (
            self._auto_settings(n_rows, n_visible, optimizer, given) | given
        )
        if "learning_rate" not in given:
            stiff = stiffness()
            chosen["learning_rate"] /= stiff
            if stiff >= STIFF and not given.keys() & {"n_iter", "n_gibbs_steps"}:
                chosen["n_gibbs_steps"] = min(2 * chosen["n_gibbs_steps"], MAX_STEPS)
        settings = Settings(
            learning_rate=float(chosen["learning_rate"]),
            batch_size=int(chosen["batch_size"]),
            n_iter=int(chosen["n_iter"]),
            n_gibbs_steps=int(chosen["n_gibbs_steps"]),
            weight_decay=float(chosen["weight_decay"]),
            optimizer=optimizer,
            momentum=float(self.momentum),
            schedule=self.schedule,
            early_stopping=bool(early_stopping),
            n_iter_no_change=self.n_iter_no_change,
            tol=self.tol,
            streaming=streaming,
            chunk_weight=self._weigh_chunk(rows, streaming),
        )
        return settings, rows, validation

    def _weigh_chunk(self, rows: Rows, streaming: bool) -> float:
        """The mean weight of `rows`, over that of every chunk since the last `fit`."""
        if not streaming:
            self._streamed = [0.0, 0]
            return 1.0
        own = float(rows.weights.sum())
        weight, n_rows = vars(self).get("_streamed", [0.0, 0])
        self._streamed = weight, n_rows = [weight + own, n_rows + len(rows)]
        return min((own / len(rows)) / (weight / n_rows), MAX_MEAN_COUNT)

    def _last_stepped_as(self, optimizer: Optimizer) -> bool:
        """Whether the last fit kept the arrays that `optimizer` keeps."""
        kept = {key.split("/")[0] for key in self._checkpoint["memory"]}
        return kept == set(optimizer._memory_names(self.momentum))

    def _resume(self, like: Array, resuming: bool) -> Checkpoint:
        """The stored checkpoint or a first one, for training in arrays like `like`."""
        if resuming:
            return Checkpoint.restore(self._checkpoint, like)
        return Checkpoint(self._seed)

    def _train(
        self,
        objective: Objective,
        states: States,
        rows: Rows,
        settings: Settings,
        checkpoint: Checkpoint,
        measure: Measure,
    ) -> None:
        """Run the loop on this machine."""
        self._run(Trainer(objective, states, rows, settings, checkpoint), measure)

    def _run(self, trainer: Trainer, measure: Measure) -> None:
        """Run the loop, and store its checkpoint, its history and its settings."""
        settings, checkpoint = trainer.settings, trainer.checkpoint
        verbose = 0 if settings.streaming else self.verbose
        monitor = Monitor(type(self).__name__, settings, measure, verbose)
        trainer.fit(monitor)

        self._checkpoint: dict[str, Any] = vars(checkpoint)
        self.history_ = joined(vars(self).get("history_", {}), monitor.history)
        self.n_iter_ = monitor.n_epochs
        self.learning_rate_ = settings.learning_rate
        self.batch_size_ = settings.batch_size
        self.n_gibbs_steps_ = settings.n_gibbs_steps
        self.weight_decay_ = settings.weight_decay
