"""All but the model that is needed to go on as if there had been no break."""

from dataclasses import dataclass, field, replace
from typing import Any

from skrbm._arrays import Array, as_like
from skrbm._random import Stream
from skrbm._rows import MAX_MEAN_COUNT, Rows
from skrbm.optimizers import Optimizer


@dataclass
class TrainingState:
    """A stored model holds ``vars(state)``, so the fields stay plain."""

    seed: int
    counter: int = 0
    n_updates: int = 0
    n_rows: int = 0
    #: The total weight and the rows that `partial_fit` has had since the last `fit`.
    streamed_weight: float = 0.0
    streamed_rows: int = 0
    #: Whether there has been a whole fit, which may have set the shares of modes.
    follows_fit: bool = False
    #: The algorithm's arrays, such as its chains.
    algorithm: dict[str, Array] = field(default_factory=dict)
    #: The optimizer's arrays for each parameter, and the updates that came before them.
    optimizer: dict[str, dict[str, Array]] = field(default_factory=dict)
    optimizer_start: int = 0
    optimizer_class: str = ""
    #: The last parameters, if the fitted ones are an average.
    iterate: dict[str, Array] = field(default_factory=dict)

    def copy(self, like: Array) -> "TrainingState":
        """A state with arrays of its own, like `like`."""

        def own(x: Any) -> Any:
            if isinstance(x, dict):
                return {name: own(y) for name, y in x.items()}
            return as_like(x, like, copy=True)

        groups = ("algorithm", "optimizer", "iterate")
        return replace(self, **{name: own(getattr(self, name)) for name in groups})

    def spawn(self) -> Stream:
        """A stream that this state has not given before."""
        self.counter += 1
        return Stream(self.seed, self.counter - 1).spawn()

    def is_from(self, optimizer: Optimizer, momentum: float) -> bool:
        """Whether the last steps were such an optimizer's."""
        kept = {name for own in self.optimizer.values() for name in own}
        is_same = self.optimizer_class == type(optimizer).__name__
        return is_same and kept == set(optimizer.state_names(momentum))

    def keep_optimizer(self, optimizer: Optimizer, momentum: float) -> None:
        """Drop the arrays that another optimizer left."""
        if not self.is_from(optimizer, momentum):
            self.optimizer, self.optimizer_start = {}, self.n_updates
        self.optimizer_class = type(optimizer).__name__

    def clear_momentum(self, optimizer: Optimizer) -> None:
        """Forget the last gradients, from which a short batch's rows could be read."""
        for own in self.optimizer.values():
            if optimizer._momentum_name in own:
                own[optimizer._momentum_name][...] = 0

    def weigh_chunk(self, rows: Rows, streaming: bool) -> float:
        """Count `rows` in, and return their mean weight over that of the stream."""
        if not streaming:
            self.streamed_weight, self.streamed_rows = 0.0, 0
            return 1.0
        weight = float(rows.weights.sum())
        self.streamed_weight += weight
        self.streamed_rows += len(rows)
        usual = self.streamed_weight / self.streamed_rows
        return min(weight / len(rows) / usual, MAX_MEAN_COUNT)
