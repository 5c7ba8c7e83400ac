"""What the training loop needs of a model."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Self

from skrbm._arrays import Array
from skrbm._inference.balance import Outcome
from skrbm._random import Stream
from skrbm._rows import Data, Dataset

#: Gives an epoch's entries of ``history_`` for these parameters. Under early stopping
#: one of them is "validation_score", for which higher is better.
Measure = Callable[[dict[str, Array]], dict[str, Any]]


class Objective(ABC):
    """A function of some parameters, to be maximised a batch at a time.

    The loop calls the methods in this order. `gradients` and `move` change arrays only
    in place and never read one back to the host, so that a GPU can replay an update.
    """

    model: Any
    #: The model's arrays that steps change, and which of them are weights and biases.
    parameters: dict[str, Array]
    weight_names: set[str]
    bias_names: set[str]
    #: The chains, and whatever else the algorithm keeps between updates.
    state: dict[str, Array]
    #: The penalty on the weights' absolute values, once the loop has turned it on.
    l1_penalty: float = 0.0
    #: What `finish` found, if it could not give far-apart modes their shares.
    failure: Outcome | None = None

    def prepare(self, data: Dataset, n_seen: int, spawn: Callable[[], Stream]) -> None:  # noqa: B027
        """Take in what needs all the rows; earlier fits have seen `n_seen`."""

    def start(self, data: Data, batch_size: int, kept: dict[str, Array]) -> None:  # noqa: B027
        """Make the `state` from the rows at hand, or go on from the `kept` one."""

    @abstractmethod
    def measure(self, data: Data, seed: int) -> Measure:
        """What to record of the rows after each epoch."""

    def untrained_error(self, data: Dataset, seed: int) -> float | None:
        """About the "reconstruction_error" with no weights, if it measures one."""
        return None

    def leave_start(self) -> None:  # noqa: B027
        """Change the first parameters, once early stopping has judged them."""

    def use_held_out(self) -> None:  # noqa: B027
        """From now on, learn from the rows that a committee has held out too."""

    def survey(self, states: Array, stream: Stream) -> None:  # noqa: B027
        """Look at the `states` that the next few batches are cut from."""

    def anticipate(self, states: Array, stream: Stream) -> None:  # noqa: B027
        """Do, in place, what is cheaper for the `states` of several batches at once."""

    @abstractmethod
    def gradients(self, batch: Array, stream: Stream) -> dict[str, Array]:
        """New arrays, by parameter. NaN in `batch` is a missing value."""

    def coordinates(self, name: str) -> Array:
        """A parameter in the coordinates of its gradient and its step."""
        return self.parameters[name]

    def move(self, steps: dict[str, Array]) -> None:
        """Take the steps."""
        for name, step in steps.items():
            self.parameters[name] += step

    def constrain(self) -> None:  # noqa: B027
        """Bring the parameters back to where they are allowed, every few updates."""

    def statistics(self) -> dict[str, object]:
        """Entries for ``history_`` about the updates since the last call."""
        return {}

    def finish(self, data: Dataset, n_rows: int) -> None:  # noqa: B027
        """Complete the model, after updates on `n_rows`; 0 if more are to come."""

    def holds_shares(self) -> bool:
        """Note any shares that the gradient cannot see, for `finish` to restore."""
        return False

    def merit(self, data: Dataset) -> float:
        """What chooses between fits after a `failure`; higher is better."""
        raise NotImplementedError

    def paused(self, parameters: dict[str, Array], data: Dataset) -> Self:
        """For a callback: a copy whose model has these `parameters` and is complete."""
        raise NotImplementedError
