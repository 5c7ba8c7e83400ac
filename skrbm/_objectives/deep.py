"""A deep machine's variational bound, for batches with NaN for its even hidden layers.

At a fixed point of mean field, its gradient is the likelihood's with the means in place
of the data's unknown states.
"""

import warnings
from dataclasses import dataclass, field
from typing import cast

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from skrbm._arrays import Array
from skrbm._inference import ais
from skrbm._inference.path import Path
from skrbm._inference.variational import lower_bound, mean_field
from skrbm._models.base import Model
from skrbm._models.centering import OFFSET_RATE
from skrbm._models.deep import Levels
from skrbm._models.phase import Phase
from skrbm._models.restricted import RBM
from skrbm._objectives.likelihood import N_DATA_STATES, RBMLikelihood
from skrbm._objectives.measures import THOROUGH
from skrbm._random import Stream
from skrbm._rows import Data, Dataset

#: A layer whose means have a smaller standard deviation over the rows is not in use.
MIN_DEVIATION = 0.002
#: The greatest norm of a whitened step of the weights between two hidden layers. Longer
#: ones can lock the layers into a state that no chain leaves.
SAFE_STEP = 0.1
#: In a short fit that bound is raised, until all the steps could add up to this norm.
MIN_TOTAL_NORM = 1000


@dataclass
class DeepLikelihood(RBMLikelihood):
    """All the layers learn together, each centred on its running means."""

    levels: Levels = field(kw_only=True)
    n_updates: int = 0

    def _drawn(self, v: Array, model: Model, stream: Stream, n_wanted: int) -> Array:
        return mean_field(cast(RBM, model), v, self.n_clamped_steps)

    def anticipate(self, states: Array, stream: Stream) -> None:
        """Every row has unknown units, whose means must not be drawn as bits."""

    def contrast(self, positive: Phase, stream: Stream) -> dict[str, Array]:
        hidden = slice(self.levels.sizes[0], None)
        means = self.model.visible.means[hidden]
        means += OFFSET_RATE * (positive.visible[:, hidden].mean(axis=0) - means)
        return super().contrast(positive, stream)

    def precondition(
        self, gradients: dict[str, Array], mean: Array
    ) -> dict[str, Array]:
        gradients = super().precondition(gradients, mean)
        self.levels.clear(gradients["weights"])
        return gradients

    def _reshape(self, steps: dict[str, Array]) -> None:
        super()._reshape(steps)
        self.levels.clear(steps["weights"])
        most = max(SAFE_STEP, MIN_TOTAL_NORM / max(self.n_updates, 1))
        for block in self.levels.blocks(steps["weights"])[1:] if self._whitener else ():
            block *= most / max(float(np.linalg.norm(block)), most)

    def constrain(self) -> None:
        self.levels.clear(self.parameters["weights"])

    def finish(self, data: Dataset, n_rows: int) -> None:
        super().finish(data, n_rows)
        even = data.first(lambda own: self._draw(own, N_DATA_STATES))
        layers = self.levels.layers(even, self.model.mean_hidden(even))[1:]
        idle = [
            i for i, x in enumerate(layers, 1) if x.std(axis=0).max() < MIN_DEVIATION
        ]
        if idle and n_rows:
            warnings.warn(
                f"Hidden layer {idle[0]} of {len(layers)} has learnt nothing: its "
                "means are the same for all rows. Use fewer layers, or smaller ones "
                "under it. A DeepBeliefNetwork puts every layer to use.",
                ConvergenceWarning,
                stacklevel=2,
            )

    def _mean_score(self, data: Data) -> float:
        def bounds(rows: np.ndarray) -> Array:
            return lower_bound(self.model, data.states(rows))

        log_z = ais.forward(Path(self.model), *THOROUGH, Stream(0)).value
        return data.rows.mean(bounds, sum(self.levels.sizes)) - log_z
