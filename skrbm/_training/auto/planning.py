"""What all fits share: the settings around an estimator's own rule."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

from sklearn.base import BaseEstimator

from skrbm._objectives.linear_start import BITS_A_FACTOR, Moments
from skrbm._objectives.whitening import Spectrum
from skrbm._parts import resolve
from skrbm._rows import Dataset
from skrbm._training.settings import Settings
from skrbm.algorithms import _BY_NAME, Algorithm
from skrbm.algorithms._balancing import Advice
from skrbm.optimizers import Optimizer
from skrbm.units import _HIDDEN_BY_NAME

#: The settings that a rule gives.
NAMES = ("learning_rate", "batch_size", "n_iter", "n_gibbs_steps", "weight_decay")
#: With fewer rows than this, holding some out costs more than stopping early gains.
MIN_ROWS_TO_HOLD_OUT = 2000
#: The epochs that early stopping waits for a gain, unless a rule says otherwise.
PATIENCE = 10
#: The rows that `partial_fit` plans for, since it cannot know how many will come.
STREAMING_ROWS = 10_000
#: The batch size that it chooses.
STREAMING_BATCH = 32
#: An automatic batch is made large enough to give each Dask worker this many rows.
MIN_WORKER_BATCH = 8
#: "auto" early stopping goes back to an epoch only if the held-out rows favour it by so
#: many nats in all. On less, it would pick an early one by chance.
MIN_TOTAL_NATS = 2.0
#: The modes' drift, which the last stage undoes, moves a density's validation score by
#: up to this share of all that it has gained.
SLACK = 0.25
#: Past this many columns, the matrix products dominate the cost of an update.
WIDE = 64


class Columns(NamedTuple):
    """Their number, and whether any is binned, or of the user's own units."""

    n: int
    #: Where the normal units are in a row's states.
    normal_units: tuple[int, ...] = ()
    has_bins: bool = False
    has_custom: bool = False

    @property
    def has_reals(self) -> bool:
        return bool(self.normal_units)


@dataclass(frozen=True)
class Problem:
    """What a rule may look at."""

    data: Dataset  # all of it, before any rows are held out
    n_rows: int  # that training will see
    columns: Columns
    optimizer: Optimizer
    parameters: Mapping[str, Any]  # the estimator's
    given: Mapping[str, Any]  # those of `NAMES` that are decided already
    streaming: bool
    #: Whether it stops early.
    stops: bool = False

    @cached_property
    def algorithm(self) -> Algorithm:
        """The estimator's. A stream has no end, and so gets only its updates."""
        # The pseudo-likelihood keeps no chains, and asks for no negative phase.
        names = _BY_NAME | {"pl": _BY_NAME["cd"]}
        algorithm = resolve(self.parameters["algorithm"], names)
        return algorithm._updates() if self.streaming else algorithm

    @property
    def is_automatic(self) -> bool:
        """Whether this is a whole fit by the default method."""
        return self.algorithm._is_automatic

    @property
    def is_density(self) -> bool:
        """Whether it is also of a density, and not of a classifier."""
        return self.is_automatic and "objective" not in self.parameters

    @cached_property
    def spectrum(self) -> Spectrum:
        return self.data.first(Spectrum.of)

    @property
    def starts_linear(self) -> bool:
        """Whether the real columns of a new model get their `moments`."""
        parameters, columns = self.parameters, self.columns
        return (
            self.is_density
            and not columns.has_bins
            and parameters.get("connectivity") is None
            and 1 < len(columns.normal_units) <= WIDE
            and resolve(parameters["hidden"], _HIDDEN_BY_NAME)._is_bit
            and parameters["n_components"] >= BITS_A_FACTOR
        )

    @cached_property
    def moments(self) -> Moments:
        units = list(self.columns.normal_units[:WIDE])
        return self.data.first(partial(Moments.of, units=units))

    @property
    def rate(self) -> float:
        """The optimizer's typical rate, less what momentum will add."""
        return self.optimizer.typical_learning_rate * (1 - self.parameters["momentum"])


Rule = Callable[[Problem], dict[str, Any]]


def plan(
    rule: Rule,
    data: Dataset,
    parameters: Mapping[str, Any],
    optimizer: Optimizer,
    columns: Columns,
    earlier: Mapping[str, Any] | None,
) -> tuple[Settings, Dataset]:
    """The settings of one fit, and its data with any validation rows held out.

    `earlier` is None for ``fit``, and for ``partial_fit`` the last call's settings.
    """
    given = {n: x for n in NAMES if (x := parameters.get(n, "auto")) != "auto"}
    stops, streaming = parameters["early_stopping"], earlier is not None
    # A committee holds out rows itself, and loses none of them.
    is_committee = "inputs" in parameters
    if earlier is not None:
        given, stops = {**earlier, **given, "n_iter": 1}, False
    elif stops == "auto":
        is_affordable = data.n_scored() >= (1 if is_committee else MIN_ROWS_TO_HOLD_OUT)
        stops = "n_iter" not in given and is_affordable
    fraction = parameters.get("validation_fraction", 0)
    training = data.hold_out(fraction) if stops and not is_committee else data

    n_rows = STREAMING_ROWS if streaming else len(training.rows)
    problem = Problem(data, n_rows, columns, optimizer, parameters, given, streaming)
    problem = replace(problem, stops=bool(stops))
    is_decided = given.keys() >= set(NAMES) and not is_committee
    chosen = given if is_decided else rule(problem) | given
    if (n_shards := data.n_shards) > 1:
        least = MIN_WORKER_BATCH if parameters["batch_size"] == "auto" else 1
        chosen["batch_size"] = max(chosen["batch_size"] // n_shards, least) * n_shards
    if isinstance(averaging := optimizer.averaging, str):
        # Early stopping must judge a model before the rate has decayed.
        averaging = 0.1 if stops else 0.0
    is_lenient = parameters["early_stopping"] == "auto"
    n_held = len(data.rows) - len(training.rows)
    if n_members := chosen.get("n_members", 0):
        n_held = stops * n_members * fraction * data.n_scored()
    if (patience := parameters["n_iter_no_change"]) == "auto":
        patience = chosen.get("patience", PATIENCE)
    settings = Settings(
        learning_rate=float(chosen["learning_rate"]),
        batch_size=int(chosen["batch_size"]),
        n_iter=int(chosen["n_iter"]),
        n_gibbs_steps=int(chosen["n_gibbs_steps"]),
        weight_decay=float(chosen["weight_decay"]),
        algorithm=_algorithm(problem, chosen),
        optimizer=optimizer,
        momentum=float(parameters["momentum"]),
        schedule=parameters["schedule"],
        early_stopping=bool(stops),
        n_iter_no_change=patience,
        tol=parameters["tol"],
        averaging=averaging,
        streaming=streaming,
        l1_penalty=float(parameters.get("l1_penalty", 0)),
        whitening=chosen.get("whitening"),
        moments=problem.moments if problem.starts_linear else None,
        noise=MIN_TOTAL_NATS / n_held if is_lenient and n_held else 0.0,
        slack=SLACK if is_lenient and problem.is_density else 0.0,
        n_members=n_members,
        input_decay=chosen.get("input_decay", 0.0),
        may_slow_down=parameters["learning_rate"] == "auto",
    )
    return settings, training


def _algorithm(problem: Problem, chosen: Mapping[str, Any]) -> Algorithm:
    """The estimator's algorithm, with the advice that a rule has `chosen` for it."""
    # Lasting chains hardly move between sharp bins, and so would add only noise.
    is_persistent = not (problem.is_density and problem.columns.has_bins)
    advice = {name: chosen[name] for name in Advice._fields if name in chosen}
    return problem.algorithm._advised(is_persistent=is_persistent, **advice)


def named_optimizer(estimator: BaseEstimator) -> str | Optimizer:
    """The parameter ``optimizer``, where "auto" stands for the class's default."""
    if estimator.optimizer != "auto":
        return estimator.optimizer
    return inspect.signature(type(estimator)).parameters["optimizer"].default
