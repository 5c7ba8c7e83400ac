"""A label: the last block of the visible layer, one softmax group.

With a = c + vW the inputs' field, U the label's weights and d its biases,

    p(y = k | v) ∝ exp(d_k + gain_k)        gain_k = Σ_i A(a_i + U_ki) − A(a_i)

where A is a hidden unit's log normaliser (softplus for a binary unit). Subtracting
A(a_i) changes no probability, and keeps the sums small enough for float32.
"""

from collections.abc import Callable, Iterator

from skrbm._arrays import Array, logsumexp, namespace, row_blocks, tunable
from skrbm._models.layer import Layer
from skrbm._models.restricted import RBM
from skrbm._random import Stream


def _for_each_class(
    function: Callable[[Array], Array], field: Array, label_weights: Array
) -> Iterator[tuple[slice, Array]]:
    """`function` of a + U_k, as (rows, classes, hidden) for a few rows at a time."""
    xp, (n_classes, n_hidden) = namespace(field), label_weights.shape
    for rows in row_blocks(field.shape[0], n_classes * n_hidden):
        shifted = field[rows, None, :] + label_weights
        yield (
            rows,
            xp.reshape(function(xp.reshape(shifted, (-1, n_hidden))), shifted.shape),
        )


@tunable
def label_gains(
    field: Array, label_weights: Array, hidden: Layer, n_parts: int = 1
) -> Array:
    """How much each class lowers the free energy, bias apart.

    The result has a row for each of the `n_parts` equal runs of hidden units in each
    row of `field`: (n_rows · n_parts, n_classes).
    """
    xp, base, gains = namespace(field), hidden.log_normalizer(field), []
    for rows, x in _for_each_class(hidden.log_normalizer, field, label_weights):
        terms = xp.reshape(x - base[rows, None, :], (*x.shape[:2], n_parts, -1))
        gains.append(xp.matrix_transpose(xp.sum(terms, axis=3)))
    return xp.reshape(xp.concat(gains), (-1, label_weights.shape[0]))


@tunable
def mix_hidden_means(
    field: Array, label_weights: Array, hidden: Layer, shares: Array, n_parts: int = 1
) -> tuple[Array, Array]:
    """shares[r, k]·E[h | row r, class k], summed over classes and summed over rows.

    The `shares` have the shape of `label_gains`.
    """
    xp, by_row, by_class = namespace(field), [], 0
    shares = xp.matrix_transpose(xp.reshape(shares, (field.shape[0], n_parts, -1)))
    for rows, means in _for_each_class(hidden.mean, field, label_weights):
        parts = xp.reshape(means, (*means.shape[:2], n_parts, -1))
        means = xp.reshape(parts * shares[rows, :, :, None], means.shape)
        by_row.append(xp.sum(means, axis=1))
        by_class += xp.sum(means, axis=0)
    return xp.concat(by_row), by_class


def log_softmax(scores: Array) -> Array:
    """Log-probabilities from each row's unnormalised ones."""
    scores = scores - namespace(scores).max(scores, axis=1, keepdims=True)
    return scores - logsumexp(scores)[:, None]


class LabeledView:
    """A view of an RBM as inputs and a label. It follows in-place changes.

    Here `v` is states of the inputs alone, and `field` is ``inputs.hidden_field(v)``.
    """

    def __init__(self, model: RBM) -> None:
        layer, weights = model.visible, model.coupling.weights
        *blocks, self.label = layer.blocks
        self.n_inputs = n = layer.columns[-1].start
        self.n_classes, self.hidden = layer.size - n, model.hidden
        self.label_weights = weights[n:, :]  # (n_classes, n_hidden)
        self.label_bias = layer.bias[n:]
        inputs = Layer(layer.name, blocks, layer.bias[:n], layer.means[:n])
        #: The model with every label unit off.
        self.inputs = RBM(inputs, model.hidden, weights[:n, :], model.data_states)

    def given(self, k: int) -> RBM:
        """The model whose distribution is p(v, h | y = k)."""
        rbm, bias = self.inputs, self.hidden.bias + self.label_weights[k, :]
        hidden = self.hidden.replace(bias=bias)
        return RBM(rbm.visible, hidden, rbm.coupling.weights, rbm.data_states)

    def scores(self, field: Array) -> Array:
        """log p(y | v) up to a constant a row, (n_rows, n_classes)."""
        return label_gains(field, self.label_weights, self.hidden) + self.label_bias

    def log_probabilities(self, v: Array, y: Array) -> Array:
        """log p(y | v) of complete inputs and one-hot labels."""
        every_class = log_softmax(self.scores(self.inputs.hidden_field(v)))
        return namespace(v).sum(every_class * y, axis=1)

    def mean_hidden(self, field: Array, direct: Array = 0) -> Array:
        """E[h | v], with the label summed out. `direct` adds to the label's biases."""
        shares = self.label.mean(self.scores(field) + direct)
        return mix_hidden_means(field, self.label_weights, self.hidden, shares)[0]

    def votes(
        self, field: Array, n_steps: int, stream: Stream, direct: Array = 0
    ) -> Array:
        """How often each label is on in `n_steps` Gibbs steps with the inputs clamped.

        A label with strong weights seldom flips, so each chain starts at equilibrium.
        """
        y = self.label.sample(self.scores(field) + direct, stream)
        weights = self.label_weights
        counts, bias = namespace(y).zeros_like(y), self.label_bias + direct
        for _ in range(n_steps):
            h = self.hidden.sample(field + y @ weights, stream)
            y = self.label.sample(h @ weights.T + bias, stream)
            counts += y
        return counts
