"""The default method: persistent chains, and what keeps far-apart modes in balance."""

import copy
from numbers import Real
from typing import Any, ClassVar, NamedTuple, Self

from skrbm._arrays import Array
from skrbm._compat import Interval, StrOptions
from skrbm._inference.balance import LastStage, Outcome
from skrbm._inference.peaks import has_peaks
from skrbm._models.base import Model
from skrbm._models.phase import Phase
from skrbm._random import Stream
from skrbm.algorithms._base import Algorithm, State
from skrbm.algorithms._contrastive import ContrastiveDivergence
from skrbm.algorithms._persistent import PersistentContrastiveDivergence

#: The work of the last stage, over that of the updates.
EFFORT = 1.1
#: The share of the chains that start each update on the model's most probable modes, if
#: all its units are bits.
RESTART_SHARE = 0.15
#: The same in a retry. It finds more clusters, but would cost other data 1 or 2 nats.
RETRY_RESTART_SHARE = 0.6
#: A retry multiplies the weight decay by this, if modes were too sharp to be weighed.
RETRY_DECAY_FACTOR = 10


class Advice(NamedTuple):
    """What the estimator's rule suggests for its data. Given parameters override it."""

    restarts: float = 0.0
    effort: float = EFFORT
    #: Whether the estimator's answers depend on the last stage's success.
    is_judged: bool = True
    #: Whether to save the last stage's time unless the chains are stuck.
    only_if_stuck: bool = False
    #: If not, the updates are those of contrastive divergence.
    is_persistent: bool = True


class ModeBalancing(Algorithm):
    """Train with persistent chains, and give far-apart modes the data's shares.

    This is ``algorithm="auto"`` in the RBMs and the deep networks. Gibbs chains seldom
    cross between such modes, so the gradient does not see how heavy each is. The method
    adds four steps to :class:`PersistentContrastiveDivergence`:

    1. In each update, some chains *restart* on the model's highest peaks, which are
       fixed points of mean field. So no mode grows unseen. This biases the gradient
       towards modes of equal weight, which the last stage undoes.
    2. Each chain is offered a *jump* between the modes of two rows of the batch.
    3. A *last stage* weighs the modes by annealed chains, and moves the biases until
       they have the data's shares. Real columns' biases stay, since they would move
       the modes too, and so do hidden biases under a ``sparsity_target``.
    4. If that fails, a new fit *retries* with more restarts, and then with more weight
       decay in their place, unless those were given. It keeps the likeliest model, and
       warns if that has failed too.

    A density with binned columns makes its updates by :class:`ContrastiveDivergence`,
    since persistent chains hardly move between bins. ``partial_fit`` has only jumps,
    but keeps the shares that an earlier ``fit`` has set.

    Parameters
    ----------
    restarts : float or "auto", default="auto"
        The share of the chains that restart, if all the units are bits. ``"auto"`` is
        0.15 in a density of bits, unless its fit is short and its rows are not
        clustered, and otherwise 0.
    jumps : bool or "auto", default="auto"
        As in :class:`PersistentContrastiveDivergence`.
    effort : float or "auto", default="auto"
        The last stage's budget, over the work of the updates. A small fit gets a fixed
        least budget. ``"auto"`` is about 1, or less in a classifier or an imputer. With
        0 there is no last stage and no retry.

    References
    ----------
    C. Geyer and E. Thompson (1992). Constrained Monte Carlo maximum likelihood for
    dependent data. Journal of the Royal Statistical Society B 54(3). The last stage
    maximises their estimate. The restarts, the jumps and the retries are skrbm's own.

    Examples
    --------
    >>> from skrbm import BernoulliRBM
    >>> from skrbm.algorithms import ModeBalancing
    >>> X = [[0] * 20] * 90 + [[1] * 20] * 210
    >>> rbm = BernoulliRBM(16, algorithm=ModeBalancing(effort=2), random_state=0)
    >>> bool(abs(rbm.fit(X).sample(2000, n_steps=100).mean() - 0.7) < 0.1)
    True
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "restarts": [Interval(Real, 0, 1, closed="left"), StrOptions({"auto"})],
        "jumps": ["boolean", StrOptions({"auto"})],
        "effort": [Interval(Real, 0, None, closed="left"), StrOptions({"auto"})],
    }
    _advice = Advice()
    _is_automatic = _can_jump = True

    def __init__(
        self,
        *,
        restarts: float | str = "auto",
        jumps: bool | str = "auto",
        effort: float | str = "auto",
    ):
        self.restarts = restarts
        self.jumps = jumps
        self.effort = effort

    def _advised(self, **advice: Any) -> Self:
        own = copy.copy(self)
        own._advice = self._advice._replace(**advice)
        return own

    def _value_of(self, name: str) -> float:
        given = getattr(self, name)
        return float(getattr(self._advice, name) if given == "auto" else given)

    # The updates, with their restarts and jumps

    def _updates(self) -> Algorithm:
        if self._advice.is_persistent:
            return PersistentContrastiveDivergence(jumps=self.jumps)
        return ContrastiveDivergence()

    @property
    def _has_chains(self) -> bool:  # type: ignore[override]
        return self._advice.is_persistent

    def _restart_share(self) -> float:
        return self._value_of("restarts") if self._has_chains else 0.0

    def start(self, model: Model, rows: Array, stream: Stream) -> State:
        return self._updates().start(model, rows, stream)

    def negative_phase(
        self, model: Model, positive: Phase, state: State, n_steps: int, stream: Stream
    ) -> Phase:
        return self._updates().negative_phase(model, positive, state, n_steps, stream)

    # The last stage, and the retries

    def _last_stage(self, model: Model) -> LastStage | None:
        if not (effort := self._value_of("effort")):
            return None
        advice = self._advice if self.effort == "auto" else Advice()
        return LastStage(
            effort,
            is_full=True,
            is_judged=advice.is_judged,
            only_if_stuck=advice.only_if_stuck,
        )

    def _without_last_stage(self) -> Self:
        return copy.copy(self).set_params(effort=0.0)

    def _weighs_modes(self) -> bool:
        return self._has_chains or bool(self._value_of("effort"))

    def _retries(self, model: Model, failure: Outcome) -> list[tuple[Algorithm, float]]:
        thorough = self._advised(only_if_stuck=False)
        retries: list[tuple[Algorithm, float]] = []
        if self.restarts == "auto" and self._has_chains and has_peaks(model):
            retries.append((thorough._advised(restarts=RETRY_RESTART_SHARE), 1))
        if not failure.is_reliable():
            retries.append((thorough, RETRY_DECAY_FACTOR))
        return retries
