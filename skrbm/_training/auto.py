"""Every "auto" of training. These rules are skrbm's own.

`plan` decides what all fits share, and takes five numbers from one of the rules below
it. Budgets count arithmetic and not seconds, so that every machine fits the same model.
"""

import inspect
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, cast

import numpy as np

from skrbm._arrays import to_numpy
from skrbm._inference.peaks import has_peaks
from skrbm._models.layer import Layer
from skrbm._objectives.likelihood import Likelihood
from skrbm._objectives.whitening import BIT_VARIANCE, Spectrum, Whitening
from skrbm._rows import Data, Dataset
from skrbm._training.settings import Settings
from skrbm.algorithms import Algorithm
from skrbm.optimizers import SGD, Optimizer

#: The settings that a rule gives.
NAMES = ("learning_rate", "batch_size", "n_iter", "n_gibbs_steps", "weight_decay")
#: With fewer rows than this, holding some out costs more than stopping early gains.
MIN_ROWS_TO_HOLD_OUT = 2000
#: The rows and the batch that `partial_fit` plans for, since it cannot know what comes.
STREAMING_ROWS, STREAMING_BATCH = 10_000, 32
#: An automatic batch is made large enough to give each Dask worker this many rows.
MIN_WORKER_BATCH = 8
#: The work of the last stage under ``algorithm="auto"``, over that of the updates.
EFFORT = 1.1
#: "auto" early stopping goes back to an epoch only if the held-out rows favour it by so
#: many nats in all. On less, it would pick an early one by chance.
EVIDENCE = 2.0
#: The modes' drift, which the last stage undoes, moves a density's validation score by
#: up to this share of all that it has gained.
SLACK = 0.25
#: The share of the chains that restart on peaks: at first, and after a fit that has
#: left some of many clusters without samples. The second costs other data 1 or 2 nats.
RESTARTS, MORE_RESTARTS = 0.15, 0.6
#: A fit whose modes could not be weighed is done again with so many times the decay.
BLUNTING = 10
#: A jump that redraws more units than this is hardly ever accepted.
MAX_REDRAWN = 512
#: A general machine's gradient is exact up to this many bits: it is about as fast.
MAX_EXACT_BITS = 12
#: A larger one has a tiny rate anyway, and may be about to be refused for its size.
MAX_MEASURED_UNITS = 2**15


class Columns(NamedTuple):
    """Their number, and whether any is real, binned, or of the user's own units."""

    n: int
    has_reals: bool = False
    has_bins: bool = False
    has_custom: bool = False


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

    @property
    def is_automatic(self) -> bool:
        """Whether this is a whole fit whose algorithm was left to be chosen."""
        return self.parameters.get("algorithm") == "auto" and not self.streaming

    @cached_property
    def spectrum(self) -> Spectrum:
        return self.data.first(Spectrum.of)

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
    if earlier is not None:
        given, stops = {**earlier, **given, "n_iter": 1}, False
    elif stops == "auto":
        stops = "n_iter" not in given and data.n_scored() >= MIN_ROWS_TO_HOLD_OUT
    training = data.hold_out(parameters["validation_fraction"]) if stops else data

    n_rows = STREAMING_ROWS if streaming else len(training.rows)
    problem = Problem(data, n_rows, columns, optimizer, parameters, given, streaming)
    chosen = given if given.keys() >= set(NAMES) else rule(problem) | given
    if (n_shards := data.n_shards) > 1:
        least = MIN_WORKER_BATCH if parameters["batch_size"] == "auto" else 1
        chosen["batch_size"] = max(chosen["batch_size"] // n_shards, least) * n_shards
    if isinstance(averaging := optimizer.averaging, str):
        # Early stopping must judge a model before the rate has decayed.
        averaging = 0.1 if stops else 0.0
    is_density = problem.is_automatic and "objective" not in parameters
    is_lenient = parameters["early_stopping"] == "auto"
    n_held = len(data.rows) - len(training.rows)
    settings = Settings(
        learning_rate=float(chosen["learning_rate"]),
        batch_size=int(chosen["batch_size"]),
        n_iter=int(chosen["n_iter"]),
        n_gibbs_steps=int(chosen["n_gibbs_steps"]),
        weight_decay=float(chosen["weight_decay"]),
        optimizer=optimizer,
        momentum=float(parameters["momentum"]),
        schedule=parameters["schedule"],
        early_stopping=bool(stops),
        n_iter_no_change=parameters["n_iter_no_change"],
        tol=parameters["tol"],
        averaging=averaging,
        streaming=streaming,
        l1_penalty=float(parameters.get("l1_penalty", 0)),
        # Lasting chains hardly move between sharp bins, and so add noise and no news.
        algorithm="cd" if is_density and problem.columns.has_bins else None,
        whitening=chosen.get("whitening"),
        restarts=chosen.get("restarts", 0.0) if problem.is_automatic else 0.0,
        is_thrifty=problem.is_automatic and chosen.get("is_thrifty", False),
        effort=chosen.get("effort", EFFORT) if problem.is_automatic else None,
        noise=EVIDENCE / n_held if is_lenient and n_held else 0.0,
        slack=SLACK if is_lenient and is_density else 0.0,
        may_slow_down="learning_rate" not in given,
    )
    return settings, training


def remedies(settings: Settings, fit: Likelihood, may_blunt: bool) -> list[Settings]:
    """The settings to try in turn, if a `fit` has not given its modes their shares."""
    if fit.is_settled() or fit.outcome is None:
        return []
    found, settings = [], replace(settings, is_thrifty=False)
    if has_peaks(fit.model) and fit.algorithm._has_chains:
        found.append(replace(settings, restarts=MORE_RESTARTS))
    if may_blunt and not fit.outcome.is_reliable():
        found.append(replace(settings, weight_decay=BLUNTING * settings.weight_decay))
    return found


def named_optimizer(estimator: Any) -> str | Optimizer:
    """The parameter ``optimizer``, where "auto" stands for the class's default."""
    if estimator.optimizer != "auto":
        return estimator.optimizer
    return inspect.signature(type(estimator)).parameters["optimizer"].default


def decide_jumps(algorithm: Algorithm, visible: Layer, settings: Settings) -> None:
    """Turn ``jumps="auto"`` on or off, if `algorithm` has that."""
    if algorithm.get_params(deep=False).get("jumps") == "auto":
        wanted = visible.has_real_units() or _drifts(settings.optimizer, visible.size)
        algorithm.set_params(jumps=wanted)


def _drifts(optimizer: Optimizer, n_visible: int) -> bool:
    """Whether discrete units need jumps, which come with a second Gibbs step.

    Adaptive steps do not shrink with the gradient, so chains in the wrong shares drive
    modes hundreds of nats apart, which is more than the last stage can mend.
    """
    return optimizer.adaptive and n_visible <= MAX_REDRAWN


def general_algorithm(n_bits: float) -> str:
    """The algorithm of a general Boltzmann machine."""
    return "exact" if n_bits <= MAX_EXACT_BITS else "pcd"


# BernoulliRBM

#: The rate times the variance of the rows, in the direction where that is greatest.
STEP = 0.3
#: The longest that a short fit's steps may be, in such steps: where some direction has
#: a variance far above `WIDE_SPREAD`, and where none comes near it.
HASTE, WIDE_SPREAD = (0.6, 1.5), 2.3
#: The batch that such a step needs. A smaller one is noisier, and gets a lower rate.
BATCH = 128
#: With a smaller batch, whitening would cost more than the rest of an update.
MIN_WHITENED_BATCH = 32
#: Without whitening, the top direction may take a step so many times as long.
PLAIN_EXCESS = 3
#: The updates that a fit should have.
N_UPDATES = 2000
#: Beyond so many rows there is room for a longer and hotter fit, up to so many times.
MANY_ROWS, MAX_ROOM = 16_000, 3
#: So there is beyond so many rows for each pair of columns, if those are fewer than so.
ROWS_A_PAIR, FEW_COLUMNS = 80, 40
#: Drawing a unit costs about as much as this many multiplications.
UNIT_COST = 60
#: The multiplications of all the updates: up to a limit so many for each pair of a
#: column and a row, and beyond it so many sweeps a row.
WORK_A_CELL, WORK_LIMIT, SWEEPS_A_ROW = 1e5, 2.8e11, 160
#: Modes are often far apart if some direction has this variance.
FAR_APART = 1.2
#: Rows are little more than patterns if the principal directions leave less than this.
SIMPLE = 3.0
#: The variance of a hidden unit's field, under the prior on the weights.
FIELD_VARIANCE = 12
#: In a deep machine, the scale of a hidden unit's steps beside that of a fair column.
DEEP_SCALE = 0.5
#: The most Gibbs steps an update, and the bounds on the epochs.
MAX_STEPS, MIN_EPOCHS, MAX_EPOCHS = 6, 20, 200


def bits(problem: Problem) -> dict[str, Any]:
    """Spend a budget, bound the step by the curvature, and the weights by a prior."""
    n_rows, spectrum, given = problem.n_rows, problem.spectrum, problem.given
    n_sweeps, room = _budget(problem), _room(problem)
    enough = N_UPDATES * BATCH * room**2
    wanted = max(enough, MIN_EPOCHS * n_rows)
    # An update costs its Gibbs steps and two more, for each row of the batch.
    n_iter = int(np.clip(min(n_sweeps / 4, wanted) / n_rows, 1, MAX_EPOCHS))
    n_steps = int(np.clip(n_sweeps / max(n_iter * n_rows, wanted) - 2, 2, MAX_STEPS))
    # Far-apart modes double the cost, which a small budget pays only if it must.
    is_thrifty = n_steps == 2 and spectrum.top <= FAR_APART
    n_presented = given.get("n_iter", n_iter) * n_rows
    batch_size = int(np.clip(2 * n_presented // N_UPDATES, 8, BATCH))
    # Chains freeze as the weights grow. So a fit with more rows takes shorter steps,
    # and so does one whose rows spread widely, since its chains lag more.
    most = float(np.clip(WIDE_SPREAD * room / max(spectrum.top, 1), *HASTE))
    n_due = np.clip(n_presented, 1, max(enough, n_iter * n_rows))
    # More epochs than are due go no further, and only average more noise out.
    haste = min((enough / n_due) ** 0.75, most) * n_due / max(n_presented, n_due)
    if problem.streaming:  # Its length is unknown, and its first rows may mislead.
        batch_size, haste = STREAMING_BATCH, min(most, 1)
    batch_size = given.get("batch_size", batch_size)
    whitens = (
        problem.is_automatic
        and problem.parameters["centering"]
        and not problem.optimizer.adaptive
        and "learning_rate" not in given
        and batch_size >= MIN_WHITENED_BATCH
    )
    # An epoch should cost less than in scikit-learn, but a long fit needs its chains.
    is_long = problem.is_automatic and given.get("n_iter", 0) > 2 * n_iter
    if "n_iter" in given and not is_long:
        n_steps = 2 if whitens or _drifts(problem.optimizer, problem.data.width) else 1

    step = STEP * room**0.5 * problem.rate / SGD.typical_learning_rate
    step *= min(256 / problem.parameters["n_components"], 1) ** 0.5
    step *= min(batch_size / BATCH, 1) ** 0.5 * haste
    top = max(spectrum.top / (1 if whitens else PLAIN_EXCESS), BIT_VARIANCE)
    precision = max(_against_chance(spectrum), spectrum.total / FIELD_VARIANCE, 1)
    # The decay adds to the curvature in every direction.
    ceiling = max(float(spectrum.variances[-1]), BIT_VARIANCE, 4 * precision / n_rows)
    return {
        "batch_size": batch_size,
        "learning_rate": step / top,
        "n_iter": n_iter,
        "n_gibbs_steps": n_steps,
        "weight_decay": precision / n_rows,
        "whitening": Whitening(spectrum, ceiling, top / ceiling) if whitens else None,
        "restarts": 0.0 if is_thrifty else RESTARTS,
        "is_thrifty": is_thrifty,
    }


def deep(problem: Problem) -> dict[str, Any]:
    """For `DeepBoltzmannMachine`: an RBM whose hidden side is its odd layers."""
    n_odd = int(np.sum(np.atleast_1d(problem.parameters["hidden_layer_sizes"])[::2]))
    chosen = bits(
        replace(problem, parameters={**problem.parameters, "n_components": n_odd})
    )
    if whitening := chosen["whitening"]:
        # The even hidden layers are no rare columns, and can come to move together.
        whitening.spectrum.scales[problem.columns.n :] = DEEP_SCALE
    return chosen


def _room(problem: Problem) -> float:
    """Many rows can teach more, if chains keep moving: by noise, or in few columns."""
    n_rows, width = problem.n_rows, problem.data.width
    if_noisy = min(n_rows / MANY_ROWS, problem.spectrum.residual / SIMPLE)
    if_narrow = min(n_rows / (ROWS_A_PAIR * width**2 / 2), FEW_COLUMNS / width)
    return float(np.clip(max(if_noisy, if_narrow), 1, MAX_ROOM))


def _against_chance(spectrum: Spectrum) -> float:
    """The precision of a prior that keeps discrete rows from being learnt by heart."""
    # A hidden unit's gain is at most 1/4, and the rows' noise has the variance
    # residual / n_rows. Chance makes some directions longer still, which matters if it
    # is most of what the columns have in common.
    return max(spectrum.residual, spectrum.noise**2 * spectrum.edge) / 4


def _budget(problem: Problem) -> float:
    """The work of all the updates, in sweeps of one chain."""
    width, n_rows = problem.data.width + UNIT_COST, problem.n_rows
    work = min(WORK_A_CELL * width * n_rows, WORK_LIMIT)
    sweep_work = width * (problem.parameters["n_components"] + UNIT_COST)
    n_sweeps = max(work / sweep_work, SWEEPS_A_ROW * n_rows)
    return n_sweeps if problem.is_automatic else n_sweeps / 2


# The other estimators

#: About this many rows are presented in a table's fit, within the bounds on the epochs.
ROWS_PRESENTED = 250_000
#: A class is rare under this share of the mean class, and should have so many of them.
RARE, RARE_ROWS_PRESENTED = 0.1, 5000
#: Past this many columns, the matrix products dominate the cost of an update.
WIDE = 64
#: The units that a table needs for its hidden units to take the whole rate.
NARROW = 12
#: Fewer rows than this often lie near a line by chance.
MIN_ROWS_TO_CORRELATE = 5
#: With bins: the epochs, the fewest updates, and the most rows that are presented.
BINNED_EPOCHS, MIN_BINNED_UPDATES, BINNED_ROWS_PRESENTED = 50, 400, 400_000
#: Beyond so many rows, their rate grows with the rows.
BINNED_ROWS = 3500
#: The precision of the prior on their weights' coordinates: at least the first, and
#: the second times the units a row, since chance correlations grow with that ratio.
BINNED_PRIOR = 1.0, 8.0


def tables(problem: Problem) -> dict[str, Any]:
    """For `GaussianRBM`, `CategoricalRBM` and `MixedRBM`."""
    n_rows, optimizer, has_reals = (
        problem.n_rows,
        problem.optimizer,
        problem.columns.has_reals,
    )
    # The steps of a wide table's weights add up in each hidden unit's field.
    rate = optimizer.typical_learning_rate * min(1, math.sqrt(WIDE / problem.columns.n))
    if optimizer.adaptive:
        rate *= 3
        if "n_iter" not in problem.given:
            # With few columns the hidden units step alike, and would saturate together.
            rate *= min(1, math.sqrt(problem.data.width / NARROW))
    else:  # Real units do not saturate, so a plain step overshoots much sooner.
        rate *= 1 - problem.parameters["momentum"]
        rate *= 0.2 if has_reals or problem.columns.has_bins else 1
    if problem.columns.has_bins:
        return _binned(problem, rate)
    # A handful of rows has little to teach, and is soon learnt by heart.
    n_iter = int(np.clip(ROWS_PRESENTED // n_rows, 10, np.clip(n_rows, 20, 100)))
    batch_size = int(np.clip(n_rows // 30, 32, 128))
    if has_reals and "n_iter" not in problem.given and n_iter * n_rows < 32 * N_UPDATES:
        # But a clear relation between columns takes as many updates in any table.
        wanted = N_UPDATES / 2 * problem.data.first(_signal) ** 4
        longer = max(n_iter, int(wanted / math.ceil(n_rows / batch_size)))
        # With that much time, a gentler fit saturates less.
        n_iter, rate = longer, rate * max(n_iter / longer, 0.5)
    n_steps = 3 if has_reals else 8  # Chains over categories mix slowly.
    is_discrete = not (has_reals or problem.columns.has_custom)
    excess = problem.given.get("n_iter", 0) / (2 * n_iter)
    if excess > 1 and problem.is_automatic and is_discrete:
        rate /= excess  # As with bits, chains would freeze in a fit that went further.
    elif "n_iter" in problem.given and problem.columns.n > WIDE:
        # Jumps between modes come with a second step, and discrete units need them.
        n_steps = 1 if has_reals or problem.data.width > MAX_REDRAWN else 2
    decay = min(2 / n_rows, 0.01)
    if is_discrete and not problem.streaming:
        decay = max(decay, _against_chance(problem.spectrum) / n_rows)
    return {
        "batch_size": batch_size,
        "learning_rate": rate,
        "n_iter": n_iter,
        "n_gibbs_steps": n_steps,
        "weight_decay": decay,
    }


def _binned(problem: Problem, rate: float) -> dict[str, Any]:
    """Weight decay is the prior on the bins' weights, so its strength is one row's."""
    n_rows = problem.n_rows
    batch_size = int(np.clip(n_rows // 30, 32, 128))
    # Fine structure is learnt last, and in a small table it is that of single rows.
    n_iter = max(BINNED_EPOCHS, MIN_BINNED_UPDATES // math.ceil(n_rows / batch_size))
    # More rows support larger weights, which the same updates must reach.
    if problem.optimizer.adaptive and not problem.streaming:
        rate *= float(np.clip(n_rows / BINNED_ROWS, 1, MAX_ROOM))
    precision = max(BINNED_PRIOR[0], BINNED_PRIOR[1] * problem.data.width / n_rows)
    return {
        "batch_size": batch_size,
        "learning_rate": rate,
        "n_iter": min(n_iter, max(BINNED_ROWS_PRESENTED // n_rows, 10)),
        "n_gibbs_steps": 3,
        "weight_decay": precision / n_rows,
    }


def _signal(data: Data) -> float:
    """The share of the squared correlations between real columns that is not chance.

    It is one less the shrinkage of Schäfer and Strimmer (2005).
    """
    n_rows = len(data.rows)
    x = to_numpy(data.draw(n_rows, np.random.default_rng(0))).astype(float)
    x = np.nan_to_num(x[:, ~(np.isnan(x) | (x == 0) | (x == 1)).all(axis=0)][:, :WIDE])
    x /= np.linalg.norm(x, axis=0)
    squares = (x.T @ x)[np.triu_indices(x.shape[1], 1)] ** 2
    if n_rows < MIN_ROWS_TO_CORRELATE or not squares.any():
        return 0.0
    return max(1 - np.sum((1 - squares) ** 2) / (n_rows - 1) / squares.sum(), 0)


def labels(problem: Problem) -> dict[str, Any]:
    """For `RBMClassifier`."""
    n_rows, rate = problem.n_rows, problem.rate
    if problem.optimizer.adaptive:
        # Few rows mean few updates, and a field moves by the sum of its steps.
        rate *= min(5, 5 * (200 / n_rows) ** 0.2, 60 / math.sqrt(problem.data.width))
    n_iter = int(np.clip(100_000 // n_rows, 15, 60))
    objective, effort = problem.parameters["objective"], EFFORT
    if is_generative := objective == "generative":
        n_iter *= 2  # The likelihood alone teaches the label slowly.
    elif objective == "hybrid" and "n_iter" not in problem.given and n_rows >= 1000:
        # Its chains cost the most. With updates to spare, fewer hot ones are as good.
        n_iter, rate, effort = 2 * n_iter // 3, 1.3 * rate, EFFORT / 3
    most = min(ROWS_PRESENTED // n_rows, 100)
    if objective != "discriminative" and most > n_iter and not problem.streaming:
        # Its boundary is soon found, but a class moves into place by its own rows.
        n_classes = problem.parameters["classes_"].shape[0]
        counts = problem.data.column_sums()[0][-n_classes:].round()
        if 0 < (n_rarest := counts.min()) < RARE * counts.mean():
            n_iter = int(np.clip(RARE_ROWS_PRESENTED // n_rarest, n_iter, most))
    return {
        "batch_size": int(np.clip(n_rows // 20, 32, 100)),
        "learning_rate": rate,
        "n_iter": n_iter,
        # With a second step come jumps between the classes.
        "n_gibbs_steps": 5 if is_generative else 2,
        "weight_decay": (0.3 if is_generative else 0.1) / n_rows,
        "effort": effort,
    }


def backprop(problem: Problem) -> dict[str, Any]:
    """For the fine-tuning of `DBNClassifier`, which runs no chain."""
    n_rows = problem.n_rows
    batch_size = problem.given.get("batch_size", int(np.clip(n_rows // 20, 32, 128)))
    return {
        "batch_size": batch_size,
        "learning_rate": problem.rate,
        "n_iter": int(np.clip(2000 // math.ceil(n_rows / batch_size), 30, 60)),
        "n_gibbs_steps": 0,
        "weight_decay": 0.1 / n_rows,
    }


def general(problem: Problem) -> dict[str, Any]:
    """For `BoltzmannMachine`."""
    n_rows, n_units = problem.n_rows, problem.data.width
    batch_size = problem.given.get("batch_size", int(np.clip(n_rows // 50, 32, 128)))
    n_updates = int(np.clip(2 * n_rows, 200, 3000))
    # A unit's field sums all its weights, so with more units each is smaller.
    typical = problem.optimizer.typical_learning_rate
    rate = min(min(1000 / n_units**1.2, 100) * typical, 2)
    if n_units <= MAX_MEASURED_UNITS:
        # The curvature along a coupling is the product of two variances of the rows.
        # A short fit may be hotter, since its modes have little time to drift.
        curvature = max(problem.spectrum.top, BIT_VARIANCE) ** 2
        rate = min(rate, typical * max(10 / curvature, N_UPDATES / n_updates))
    return {
        "batch_size": batch_size,
        "learning_rate": rate * (1 - problem.parameters["momentum"]),
        "n_iter": max(n_updates // math.ceil(n_rows / batch_size), 5),
        "n_gibbs_steps": 5,
        "weight_decay": min((n_units / 200) ** 2 / n_rows, 0.01),
        "restarts": RESTARTS,
    }


def counts(problem: Problem) -> dict[str, Any]:
    """For `MultinomialRBM`."""
    n_rows = problem.n_rows
    batch_size = problem.given.get("batch_size", int(np.clip(n_rows // 30, 32, 128)))
    length = max(problem.data.column_sums()[0].sum() / len(problem.data.rows), 1)
    # Gradients grow with a document's length, which only an adaptive step makes up for.
    rate = problem.rate * (5 if problem.optimizer.adaptive else 5 / length)
    return {
        "batch_size": batch_size,
        "learning_rate": rate,
        "n_iter": int(np.clip(N_UPDATES // math.ceil(n_rows / batch_size), 10, 100)),
        "n_gibbs_steps": 1,
        "weight_decay": 4 / n_rows,
    }


def ratings(problem: Problem) -> dict[str, Any]:
    """For `RBMRecommender`."""
    data, n_rows = cast(Data, problem.data), problem.n_rows
    entries = np.diff(data.states(data.rows.indices).indptr) @ data.rows.counts
    # A step touches every item, so a batch should have as many ratings as that.
    enough = min(n_rows * data.width // max(int(entries), 1), n_rows // 8)
    batch_size = problem.given.get("batch_size", max(enough, n_rows // 100, 32))
    return {
        "batch_size": batch_size,
        "learning_rate": problem.rate * 10,
        "n_iter": int(np.clip(400 // math.ceil(n_rows / batch_size), 8, 50)),
        "n_gibbs_steps": 1,
        "weight_decay": 5 / n_rows,
    }


def conditional(problem: Problem) -> dict[str, Any]:
    """For `ConditionalRBM` and `RBMRegressor`, whose inputs are scaled to the prior."""
    n_rows = problem.n_rows
    batch_size = problem.given.get("batch_size", int(np.clip(n_rows // 30, 32, 128)))
    n_updates = np.clip(n_rows, N_UPDATES, 5000)
    return {
        "batch_size": batch_size,
        "learning_rate": problem.rate * (8 if problem.optimizer.adaptive else 1),
        "n_iter": int(np.clip(n_updates // math.ceil(n_rows / batch_size), 10, 150)),
        "n_gibbs_steps": 5,
        # Sharp relations need large weights, which only many rows a unit support.
        "weight_decay": np.clip(20 * problem.data.width / n_rows, 0.1, 1) / n_rows,
    }
