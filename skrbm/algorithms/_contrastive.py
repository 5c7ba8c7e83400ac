"""CD-k: the negative phase is k Gibbs steps away from the data."""

from skrbm._models.base import Model
from skrbm._models.phase import Phase
from skrbm._random import Stream
from skrbm.algorithms._base import Algorithm, State


class ContrastiveDivergence(Algorithm):
    """Start a chain at each row of the batch, and run it ``n_gibbs_steps`` steps.

    The gradient is biased but has little noise. That makes good features and poor
    samples, since nothing corrects the model far from the data.

    References
    ----------
    G. Hinton (2002). Training products of experts by minimizing contrastive divergence.
    Neural Computation 14(8).

    Examples
    --------
    >>> from skrbm import BernoulliRBM
    >>> from skrbm.algorithms import ContrastiveDivergence
    >>> rbm = BernoulliRBM(4, algorithm=ContrastiveDivergence(), n_gibbs_steps=3)
    >>> rbm.fit([[0, 1], [1, 0]]).components_.shape
    (4, 2)
    """

    def negative_phase(
        self, model: Model, positive: Phase, state: State, n_steps: int, stream: Stream
    ) -> Phase:
        chains = model.to_chains(positive, stream)
        return model.phase(model.run_chains(chains, n_steps, stream))

    def _weighs_modes(self) -> bool:
        return False
