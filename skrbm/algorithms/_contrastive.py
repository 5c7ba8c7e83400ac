"""CD-k: the negative phase is k Gibbs steps away from the data."""

from skrbm._arrays import Array
from skrbm._machine import Machine, Phase
from skrbm._random import Stream
from skrbm._sampling.gibbs import gibbs
from skrbm.algorithms._base import Algorithm


class ContrastiveDivergence(Algorithm):
    """Start a chain at each row of the batch, and run it ``n_gibbs_steps`` steps.

    The gradient is biased but has little noise. That makes good features and poor
    samples, since nothing corrects the model far from the data.

    Examples
    --------
    >>> from skrbm import BernoulliRBM
    >>> from skrbm.algorithms import ContrastiveDivergence
    >>> rbm = BernoulliRBM(4, algorithm=ContrastiveDivergence(), n_gibbs_steps=3)
    >>> rbm.fit([[0, 1], [1, 0]]).components_.shape
    (4, 2)
    """

    def _negative_phase(
        self,
        machine: Machine,
        data_field: Array,
        state: dict[str, Array],
        n_steps: int,
        stream: Stream,
    ) -> Phase:
        v = machine.sample_visible(machine.hidden.sample(data_field, stream), stream)
        v = gibbs(machine, v, n_steps - 1, stream)
        return Phase(v, machine.mean_hidden(v), 1 / v.shape[0])
