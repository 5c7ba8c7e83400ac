"""What one fit is to do, with every "auto" decided."""

from dataclasses import dataclass

from skrbm.optimizers._base import Optimizer

#: With fewer rows than this, holding some out costs more than stopping early gains.
MIN_ROWS_TO_HOLD_OUT = 2000


@dataclass(frozen=True)
class Settings:
    """The estimators' parameters of the same names."""

    learning_rate: float
    batch_size: int
    n_iter: int
    optimizer: Optimizer
    momentum: float
    weight_decay: float
    schedule: str
    early_stopping: bool
    n_iter_no_change: int
    tol: float
    n_gibbs_steps: int
    #: One pass of `partial_fit`, which cannot know how many more will come.
    streaming: bool
    #: The mean weight of its rows, over that of all the rows streamed so far.
    chunk_weight: float

    @property
    def n_passes(self) -> int:
        """Passes over the rows an epoch. A heavy chunk gets more, not longer steps."""
        return max(round(self.chunk_weight), 1)

    @property
    def averaging(self) -> float:
        """The share of the latest updates that the fitted parameters average."""
        if isinstance(self.optimizer.averaging, str):
            return 0.1 if self.early_stopping else 0.0
        return self.optimizer.averaging
