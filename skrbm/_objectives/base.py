"""What the training loop needs of a model."""

from abc import ABC, abstractmethod

from skrbm._arrays import Array
from skrbm._random import Stream


class Objective(ABC):
    """A function of some parameters, to be maximised a batch at a time.

    `gradients` and `move` change arrays only in place and never read a value back
    to the host, so that a GPU can record an update once and replay it.
    """

    #: The model. Names that end in "weights" are subject to weight decay.
    parameters: dict[str, Array]
    #: Whatever else lasts between updates, such as chains and running means.
    state: dict[str, Array]

    @abstractmethod
    def gradients(self, batch: Array, stream: Stream) -> dict[str, Array]:
        """New arrays, which the optimizer overwrites with steps. NaN is a gap."""

    def move(self, steps: dict[str, Array]) -> None:
        """Take the steps."""
        for name, step in steps.items():
            self.parameters[name] += step

    def constrain(self) -> None:  # noqa: B027
        """Bring the parameters back to where they are allowed, every few updates."""

    def measures(self) -> dict[str, object]:
        """Entries for ``history_`` about the epoch that has just ended."""
        return {}
