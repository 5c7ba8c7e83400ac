"""What a way to get the negative phase is."""

from abc import ABCMeta, abstractmethod
from typing import Self

from skrbm._arrays import Array
from skrbm._machine import Machine, Phase
from skrbm._parts import Part
from skrbm._random import Stream
from skrbm.optimizers._base import Optimizer


class Algorithm(Part, metaclass=ABCMeta):
    """Estimates the model's own statistics, the negative phase of the gradient.

    An algorithm keeps nothing itself. What lasts between updates is in `state`, a
    dict of arrays that it changes in place, so that a GPU can replay an update.
    """

    def _suited_to(self, machine: Machine, optimizer: Optimizer) -> Self:
        """This algorithm, or a copy that has made its choices for one fit."""
        return self

    def _rebalances(self) -> bool:
        """Whether a fit should end by setting the shares of far-apart modes right."""
        return False

    def _start(self, machine: Machine, data: Array, stream: Stream) -> dict[str, Array]:
        """The first state, given a batch of complete rows."""
        return {}

    @abstractmethod
    def _negative_phase(
        self,
        machine: Machine,
        data_field: Array,
        state: dict[str, Array],
        n_steps: int,
        stream: Stream,
    ) -> Phase:
        """Rows that stand for the model; `data_field` is the batch's hidden field."""

    def _measures(self, state: dict[str, Array]) -> dict[str, object]:
        """Entries for ``history_`` about the updates since the last call."""
        return {}
