"""What one fit is to do, with every "auto" decided."""

from dataclasses import dataclass

import numpy as np

from skrbm._objectives.linear_start import Moments
from skrbm._objectives.whitening import Whitening
from skrbm.algorithms import Algorithm
from skrbm.optimizers import Optimizer
from skrbm.optimizers._schedules import SCHEDULES

#: A stream has no known length, so the L1 penalty starts as in a fit of this many
#: updates.
STREAM_HORIZON = 1500


@dataclass(frozen=True)
class Settings:
    """The estimators' parameters of the same names."""

    learning_rate: float
    batch_size: int
    n_iter: int
    n_gibbs_steps: int
    weight_decay: float
    algorithm: Algorithm
    optimizer: Optimizer
    momentum: float
    schedule: str
    early_stopping: bool
    n_iter_no_change: int
    tol: float
    #: The share of the latest updates that the fitted parameters average.
    averaging: float
    #: One pass of `partial_fit`, which cannot know how many more will come.
    streaming: bool
    l1_penalty: float = 0.0
    #: What multiplies the steps, if anything.
    whitening: Whitening | None = None
    #: What a new model's real units start with, if anything.
    moments: Moments | None = None
    #: A validation score is as good as the best if it is under it by no more than this
    #: `noise`, plus this share of the best one's gain over the first.
    noise: float = 0.0
    slack: float = 0.0
    #: A further decay of the weights from inputs to hidden units.
    input_decay: float = 0.0
    #: For a machine of p(y | x), the size of its `Committee`; otherwise 0.
    n_members: int = 0
    #: Whether the rate was chosen, and so may be lowered.
    may_slow_down: bool = False

    # `train` sets the rest, from the training state.
    #: How many chains to start: a whole batch, even if the rows are fewer.
    n_chains: int = 0
    #: The update at which the schedule starts, and how many it spans if that is known.
    first_update: int = 0
    horizon: int | None = None
    #: The mean weight of these rows, over that of all the rows streamed so far.
    chunk_weight: float = 1.0
    #: A factor on the learning rate, for this chunk alone.
    pace: float = 1.0

    @property
    def n_passes(self) -> int:
        """Passes over the rows an epoch. A heavy chunk gets more, not longer steps."""
        return max(round(self.chunk_weight), 1)

    def l1_penalty_at(self, n_done: int) -> float:
        """None for a third of a fit, since it would keep small weights from growing."""
        return self.l1_penalty * (n_done >= (self.horizon or STREAM_HORIZON) // 3)

    def rates(self, n_done: int, n_updates: int) -> np.ndarray:
        """The learning rates of the updates that follow the first `n_done`."""
        done = n_done - self.first_update + np.arange(n_updates)
        factors = self.pace * SCHEDULES[self.schedule](done, self.horizon)
        return self.learning_rate * factors
