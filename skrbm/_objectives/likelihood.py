"""The log-likelihood, whose gradient is the data's statistics minus the model's."""

import copy
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Self

import numpy as np

from skrbm._arrays import Array, as_like, assign, namespace, on_host, take, to_numpy
from skrbm._inference.balance import LastStage, balance
from skrbm._inference.blending import blended_states
from skrbm._inference.holding import Shares
from skrbm._inference.known_states import with_likeliest
from skrbm._inference.pseudo import pseudo_log_likelihood
from skrbm._models.base import MAX_CANDIDATES, Model
from skrbm._models.centering import OFFSET_RATE
from skrbm._models.phase import Phase
from skrbm._models.restricted import RBM
from skrbm._objectives import measures
from skrbm._objectives.base import Measure, Objective
from skrbm._objectives.linear_start import Moments
from skrbm._objectives.smoothing import Smoothing
from skrbm._objectives.whitening import PERIOD, Whitener, Whitening
from skrbm._random import Stream
from skrbm._rows import Data, Dataset
from skrbm.algorithms import Algorithm
from skrbm.algorithms._restarts import Restarts

#: A hidden bias's gradient gains this times the sparsity target less the unit's mean.
#: That outweighs the likelihood's part, and is still stable at a learning rate of 1.
SPARSITY_PULL = 5.0
#: A fitted model keeps this many states, which show where the data's modes are; see
#: `blending`.
N_DATA_STATES = 512
#: In a stream, those states stand for about this many of the latest rows.
STREAM_MEMORY = 4096
#: The most training rows that the last stage, or the blending of states, looks at.
MAX_SURVEYED_ROWS = 4096
#: The most cells in those rows, which bounds the memory.
MAX_SURVEYED_CELLS = 2**22
#: Among attempts, one whose last stage failed loses this share of its log-likelihood's
#: size, since annealing may have missed a heavy mode and flattered it.
FAILURE_PENALTY = 0.1


def _n_surveyed(data: Dataset) -> int:
    return max(min(MAX_SURVEYED_CELLS // data.width, MAX_SURVEYED_ROWS), N_DATA_STATES)


@dataclass
class Likelihood(Objective):
    """Mean log p(v) of any model, with the negative phase from `algorithm`."""

    model: Model
    algorithm: Algorithm
    n_gibbs_steps: int
    centering: bool = True
    #: Whether the model is blank, and has yet to get its first parameters.
    is_new: bool = False
    has_missing: bool = False
    #: Gibbs steps that draw a batch's missing values, with the rest clamped.
    n_clamped_steps: int = 4
    _restarts: Restarts | None = field(default=None, init=False)
    #: Without persistent chains, the states of recent rows stand for the modes.
    _recent: Array = field(default=None, init=False)
    _n_seen: int = field(default=0, init=False)
    _shares: Shares | None = field(default=None, init=False)
    state: dict[str, Array] = field(default_factory=dict)
    #: The numbers for `start` and `finish`.
    stream: Stream = field(init=False)

    def __post_init__(self) -> None:
        self.parameters = self.model.parameters()
        self.weight_names = set(self.model.weights())
        self.bias_names = {layer.bias_name for layer in self.model.layers}

    def gradients(self, batch: Array, stream: Stream) -> dict[str, Array]:
        positive = self.model.phase(self.complete(batch, stream))
        gradients = self.contrast(positive, stream)
        return self.precondition(gradients, positive.mean(positive.hidden))

    def complete(
        self, batch: Array, stream: Stream, model: Model | None = None
    ) -> Array:
        """States for a batch: grey values become bits, and missing ones are drawn."""
        model = model or self.model
        v = model.visible.observe(batch, stream, self.has_missing)
        return self._drawn(v, model, stream, v.shape[1]) if self.has_missing else v

    def _drawn(self, v: Array, model: Model, stream: Stream, n_wanted: int) -> Array:
        """The new array `v`, with no NaN in its first `n_wanted` columns."""
        chains = (
            self.state.get("chains") if self.algorithm._has_chains else self._recent
        )
        # Only the host can pick rows out: a device replays updates of one shape.
        if not on_host(v):
            return model.complete(v, self.n_clamped_steps, stream, chains)
        if len(rows := np.flatnonzero(np.isnan(v[:, :n_wanted]).any(axis=1))):
            v[rows] = model.complete(v[rows], self.n_clamped_steps, stream, chains)
        return v

    def contrast(self, positive: Phase, stream: Stream) -> dict[str, Array]:
        """The plain gradient, given the data's phase."""
        if self._restarts is not None and self._is_restart_due():
            self._restarts.restart(stream)
        negative = self.algorithm.negative_phase(
            self.model, positive, self.state, self.n_gibbs_steps, stream
        )
        self._remember(positive, stream)
        return self.model.gradients(positive, negative)

    def _remember(self, positive: Phase, stream: Stream) -> None:
        """Put a batch's states among the recent ones, if gaps start from those."""
        if not self.has_missing or self.algorithm._has_chains:
            return
        states = self.model.to_chains(positive, stream)
        if self._recent is None:
            self._recent = take(states, np.arange(MAX_CANDIDATES) % states.shape[0])
        latest = namespace(states).concat([states, self._recent])
        self._recent[...] = latest[:MAX_CANDIDATES, :]

    def _is_restart_due(self) -> bool:
        return True

    def precondition(
        self, gradients: dict[str, Array], mean: Array
    ) -> dict[str, Array]:
        """Centre a plain gradient, given the last layer's `mean` over the batch."""
        running_mean = self.model.layers[-1].means
        running_mean += OFFSET_RATE * (mean - running_mean)
        for coupling in self.model.couplings:
            if self.centering:
                coupling.center(gradients)
            coupling.restrict(gradients[coupling.name])
        return gradients

    def move(self, steps: dict[str, Array]) -> None:
        self.model.move(steps, self.centering)

    def constrain(self) -> None:
        for coupling in self.model.couplings:
            coupling.constrain()

    def survey(self, states: Array, stream: Stream) -> None:
        if self._restarts and (n_rows := self._restarts.wanted(states.shape[0])):
            self._restarts.search(self.complete(states[:n_rows, :], stream), stream)

    def statistics(self) -> dict[str, object]:
        return self.algorithm._measures(self.state)

    def finish(self, data: Dataset, n_rows: int) -> None:
        """Note where the data's modes are, and at last give them their shares."""
        model = self.model
        for coupling in model.couplings:  # A running average may be older than a mask.
            coupling.restrict(self.parameters[coupling.name])
        if not n_rows and self._n_seen and (old := model.data_states) is not None:
            # A chunk takes only its share, or a short one would hide all other modes.
            share = len(data.rows) / min(self._n_seen + len(data.rows), STREAM_MEMORY)
            n_new = min(math.ceil(share * N_DATA_STATES), N_DATA_STATES)
            order = self.stream.generator().permutation(old.shape[0])
            new = self._gather(data, self._blended_states, n_new)
            kept = namespace(new).concat(
                [new, take(old, order[: N_DATA_STATES - n_new])]
            )
        else:
            kept = self._gather(data, self._blended_states, N_DATA_STATES)
        stage = self._last_stage() if n_rows else None
        if stage and (n_sweeps := stage.n_sweeps(model, n_rows, self.n_gibbs_steps)):
            # The last stage may know the rows' own states, since they are not stored.
            states = self._gather(data, self._states_of, _n_surveyed(data))
            model.data_states = with_likeliest(model, states, N_DATA_STATES, kept)
            # One sweep moves no row along a slow direction.
            rows = model.run_chains(states, 1, self.stream)
            movable = self._movable(stage)
            outcome = balance(
                model, rows, movable, n_sweeps, self.stream, stage.only_if_stuck
            )
            if stage.is_judged and outcome and not outcome.is_settled():
                self.failure = outcome
        model.data_states = kept
        if self._shares:
            self._shares.restore(model, self.stream)

    def holds_shares(self) -> bool:
        movable = self._movable(LastStage(0, is_full=True))
        self._shares = Shares.of(self.model, movable, self.stream)
        return self._shares is not None

    def merit(self, data: Dataset) -> float:
        """For choosing between fits: the rows' likelihood, less if it is in doubt."""
        score = data.first(self._mean_score)
        return score - FAILURE_PENALTY * abs(score) if self.failure else score

    def _mean_score(self, data: Data) -> float:
        return measures.log_likelihood_at_modes(self.model, data)

    def paused(self, parameters: dict[str, Array], data: Dataset) -> Self:
        """A copy whose model has these `parameters`, and is complete."""
        own = copy.copy(self)
        own.model, own.stream = copy.deepcopy(self.model), copy.copy(self.stream)
        own.stream.device_generator = None
        assign(own.model.parameters(), parameters)
        own.finish(data, 0)
        return own

    def _begin(self, data: Data, n_chains: int, kept: dict[str, Array]) -> None:
        """Make the algorithm's first state, with as much as fits of one `kept`."""
        rows = self._first_rows(data, n_chains)
        self.state = state = self.algorithm.start(self.model, rows, self.stream)
        for name, x in kept.items():
            if name in state and x.shape == state[name].shape:
                state[name] = x
        share = self.algorithm._restart_share()
        if share and Restarts.suits(self.model, state["chains"], share):
            self._restarts = Restarts(self.model, state["chains"], share)

    def _first_rows(self, data: Data, n_rows: int) -> Array:
        """Where chains start. At training rows, a short fit would store those."""
        if (states := self.model.data_states) is None:
            states = self._blended_states(data, n_rows)
        picks = np.resize(self.stream.generator().permutation(states.shape[0]), n_rows)
        return self.model.run_chains(take(states, picks), 1, self.stream)

    def _gather(
        self, data: Dataset, states_of: Callable[..., Array], n_rows: int
    ) -> Array:
        """The `states_of` some rows, from each shard in its share, and shuffled."""
        counts = np.ceil(n_rows * data.shares()).astype(int).tolist()
        parts = map(to_numpy, data.map(partial(states_of, n_rows=max(counts))))
        states = np.concat([x[:n] for x, n in zip(parts, counts, strict=True)])
        states = self.stream.generator().permutation(states)[:n_rows]
        return as_like(states, self.model.visible.bias)

    def _states_of(self, data: Data, n_rows: int) -> Array:
        phase = self.model.phase(self._draw(data, n_rows))
        return self.model.to_chains(phase, self.stream)

    def _blended_states(self, data: Data, n_rows: int) -> Array:
        others = data.rows.subset(_n_surveyed(data), self.stream.generator())
        pool = self.complete(data.states(others), self.stream)
        return blended_states(self.model, self._draw(data, n_rows), pool, self.stream)

    def _last_stage(self) -> LastStage | None:
        return self.algorithm._last_stage(self.model)

    def _movable(self, stage: LastStage) -> np.ndarray:
        """Which biases the last stage may move. A real unit's would move its modes."""
        visible, *others = self.model.layers
        hidden = (np.full(layer.size, stage.is_full) for layer in others)
        return np.concat([~visible.real(), *hidden])

    def _draw(self, data: Data, n_rows: int) -> Array:
        """Complete states of some training rows."""
        return self.complete(data.draw(n_rows, self.stream.generator()), self.stream)

    def _pool_means(self, data: Dataset, n_seen: int) -> None:
        """Add these rows to the visible means. The blank model's count as one row."""
        layer, n_rows, weight = self.model.visible, len(data.rows), n_seen + 1
        self._n_seen, (sums, self._n_missing) = n_seen, data.column_sums()
        self.has_missing = bool(self._n_missing.any())
        totals = to_numpy(layer.means).astype(float) * weight + sums
        layer.means = as_like(
            totals / (weight + (n_rows - self._n_missing)), layer.bias
        )


@dataclass
class RBMLikelihood(Likelihood):
    """How the fit of an RBM starts, is measured and ends."""

    model: RBM
    sparsity_target: float | None = None
    weight_decay: float = 0.0
    measures_pseudo_likelihood: bool = False
    whitening: Whitening | None = None
    moments: Moments | None = None
    _whitener: Whitener | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._smoothing = Smoothing.of(self.model.visible)
        self._paces = self.moments.paces_of(self.model) if self.moments else {}

    def prepare(self, data: Dataset, n_seen: int, spawn: Callable[[], Stream]) -> None:
        self.stream = spawn()
        self._pool_means(data, n_seen)
        if self.is_new:
            self.model.initialize(
                self.stream, self.centering, self.sparsity_target, self._spreads()
            )
            if self.moments is not None:
                self.moments.start(self.model)

    def _spreads(self) -> bool:
        """Whether the hidden units start with different thresholds."""
        return self.model.visible.has_real_units()

    def start(self, data: Data, batch_size: int, kept: dict[str, Array]) -> None:
        model, hidden = self.model, self.model.hidden
        self._begin(data, batch_size, kept)
        h = model.mean_hidden(self._draw(data, batch_size))
        if self.is_new or hidden.means.shape != hidden.bias.shape:
            hidden.means = namespace(h).mean(h, axis=0)
        if self.whitening is not None:
            self._whitener = Whitener(self.whitening, model)
        self.constrain()

    def measure(self, data: Data, seed: int) -> Measure:
        probes = measures.probe_rows(data, data.rows, seed)
        # About a twentieth of an epoch's sweeps go to log Z.
        n_sweeps = len(data.rows) * (self.n_gibbs_steps + 1) // 20
        n_steps = int(np.clip(n_sweeps // measures.N_CHAINS, 20, 2000))

        def measure(parameters: dict[str, Array]) -> dict[str, float]:
            model, entries = self.model.with_arrays(parameters), {}
            v = self.complete(probes, Stream(seed), model)
            if self.measures_pseudo_likelihood:
                scores = pseudo_log_likelihood(model, v)
                entries["pseudo_likelihood"] = float(namespace(v).mean(scores))
            entries["reconstruction_error"] = measures.reconstruction_error(model, v)
            if data.validation is not None:
                entries["validation_score"] = measures.quick_log_likelihood(
                    model, data, data.validation, n_steps, seed
                )
            return entries

        return measure

    def anticipate(self, states: Array, stream: Stream) -> None:
        """Draw the missing values."""
        if self.has_missing and on_host(states):
            own = states[:, : self.model.visible.size]
            if len(rows := np.flatnonzero(np.isnan(own).any(axis=1))):
                own[rows] = self.complete(own[rows], stream)

    def untrained_error(self, data: Dataset, seed: int) -> float | None:
        layer = self.model.visible
        means = to_numpy(layer.means).clip(0, 1)
        usual = float(np.where(layer.real(), 1, means * (1 - means)).mean())
        # Units of a user's own may have any scale.
        return max(usual, data.first(partial(self._probe_error, seed=seed)))

    def _probe_error(self, data: Data, seed: int) -> float:
        v = self.complete(measures.probe_rows(data, data.rows, seed), Stream(seed))
        return measures.reconstruction_error(self.model, v)

    def contrast(self, positive: Phase, stream: Stream) -> dict[str, Array]:
        gradients, model = super().contrast(positive, stream), self.model
        if model.visible.scaled_columns:
            # A real unit's variance scales its weights, so it feels what pulls on them.
            pull = self._penalty_gradient()
            pull += gradients["weights"]
            model.add_scale_gradients(gradients, pull, gradients["visible_bias"])
        return gradients

    def _penalty_gradient(self) -> Array:
        weights = self.parameters["weights"]
        pull = weights * -self.weight_decay
        if self.l1_penalty:
            pull -= self.l1_penalty * namespace(weights).sign(weights)
        return pull

    def precondition(
        self, gradients: dict[str, Array], mean: Array
    ) -> dict[str, Array]:
        """Also add the pull towards the sparsity target."""
        gradients = super().precondition(gradients, mean)
        if self.sparsity_target is not None:
            gradients["hidden_bias"] += SPARSITY_PULL * (self.sparsity_target - mean)
        self._smoothing.pull_back(gradients["weights"])
        return gradients

    def coordinates(self, name: str) -> Array:
        x = self.parameters[name]
        return self._smoothing.coordinates(x) if name == "weights" else x

    def move(self, steps: dict[str, Array]) -> None:
        self._reshape(steps)
        super().move(steps)

    def _reshape(self, steps: dict[str, Array]) -> None:
        """From the optimizer's steps to the model's, in place."""
        self._smoothing.push_forward(steps["weights"])
        if self._whitener is not None:
            self._whitener.apply(steps)
        for name in self._paces.keys() & steps.keys():
            steps[name] *= self._paces[name]

    def survey(self, states: Array, stream: Stream) -> None:
        super().survey(states, stream)
        if self._whitener and self._whitener.is_due(states.shape[0]):
            chains = self.hidden_chains()
            if chains is None:
                rows = self.complete(states[: min(states.shape[0], PERIOD), :], stream)
            else:
                rows = self.model.mean_visible(chains)
            self._whitener.follow(self.model.mean_hidden(rows))

    def _movable(self, stage: LastStage) -> np.ndarray:
        movable = super()._movable(stage)
        if self.sparsity_target is not None:  # The hidden biases answer to that.
            movable[self.model.visible.size :] = False
        return movable

    def hidden_chains(self) -> Array:
        """The hidden states of the persistent chains, if the algorithm has such."""
        return self.state["chains"] if self.algorithm._has_chains else None
