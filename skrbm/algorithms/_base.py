"""What a way to get the negative phase is."""

import copy
from abc import ABCMeta, abstractmethod
from typing import Any, Self

from skrbm._arrays import Array
from skrbm._inference.balance import LastStage, Outcome
from skrbm._models.base import Model
from skrbm._models.phase import Phase
from skrbm._parts import Part
from skrbm._random import Stream

State = dict[str, Array]


class Algorithm(Part, metaclass=ABCMeta):
    """Base class of the ways to get the negative phase, the model's own statistics.

    An algorithm keeps nothing itself. What lasts between updates is in `state`, a
    dict of arrays that it changes in place, so that a GPU can replay an update.

    Rows are states of the visible units, of shape (n_rows, n_units). The `model` has
    ``gibbs(rows, n_steps, stream)``, which gives new rows, ``free_energy(rows)``, and
    ``phase(rows)``, which makes a phase of them. The `stream` has ``uniform(like)``
    and ``normal(like)``.

    Examples
    --------
    >>> from skrbm import BernoulliRBM
    >>> from skrbm.algorithms import Algorithm
    >>> class FromTheData(Algorithm):
    ...     def negative_phase(self, model, positive, state, n_steps, stream):
    ...         return model.phase(model.gibbs(positive.visible, n_steps, stream))
    >>> BernoulliRBM(4, algorithm=FromTheData(), n_iter=2).fit([[0, 1], [1, 0]]).n_iter_
    2
    """

    # Whether ``state["chains"]`` is what ``model.to_chains`` gives.
    _has_chains = False
    # Whether a fit by it gets whitened steps, a linear start and the full budget.
    _is_automatic = False
    # Whether a parameter ``jumps`` means Metropolis jumps between modes.
    _can_jump = False

    def start(self, model: Model, rows: Array, stream: Stream) -> State:
        """Make the first state, which is empty unless this is overridden.

        Parameters
        ----------
        model, rows, stream : object, array, object
            The model, a batch of its rows from the data's modes, and random numbers.

        Returns
        -------
        state : dict of arrays
            A resumed fit replaces each by the stored one of that name and shape.
        """
        return {}

    @abstractmethod
    def negative_phase(
        self, model: Model, positive: Phase, state: State, n_steps: int, stream: Stream
    ) -> Phase:
        """Find rows that stand for the model, for one update.

        Parameters
        ----------
        model, stream : object
            The model as it is now, and random numbers.
        positive : phase
            The data's phase. Its ``visible`` is the batch's complete rows.
        state : dict of arrays
            What `start` made.
        n_steps : int
            The estimator's ``n_gibbs_steps``.

        Returns
        -------
        negative : phase
            ``model.phase(rows)``.
        """

    def _advised(self, **advice: Any) -> Self:
        """This algorithm, with what an estimator's rule suggests for the data."""
        return self

    def _with_jumps(self, are_wanted: bool) -> Self:
        """This algorithm, with its ``jumps="auto"`` decided, if it has that."""
        if not self._can_jump or self.get_params(deep=False).get("jumps") != "auto":
            return self
        return copy.copy(self).set_params(jumps=are_wanted)

    def _updates(self) -> "Algorithm":
        """The algorithm whose negative phase this one has."""
        return self

    def _restart_share(self) -> float:
        """The share of the chains that start each update on the model's peaks."""
        return 0.0

    def _last_stage(self, model: Model) -> LastStage | None:
        """How a fit ends, if it gives far-apart modes their shares then."""
        return None

    def _without_last_stage(self) -> Self:
        return self

    def _weighs_modes(self) -> bool:
        """False if training leaves the weights of far-apart modes to chance."""
        return True

    def _retries(
        self, model: Model, failure: Outcome
    ) -> list[tuple["Algorithm", float]]:
        """What to try in turn after a last stage fails, with factors on the decay."""
        return []

    def _measures(self, state: State) -> dict[str, object]:
        """Entries for ``history_`` about the updates since the last call."""
        return {}
