"""A label: the last block of the visible layer, one softmax group.

With a = c + vW the inputs' field, U the label's weights and d its biases,

    p(y = k | v) ∝ exp(d_k + gain_k)        gain_k = Σ_i A(a_i + U_ki) − A(a_i)

where A is a hidden unit's log normaliser (softplus for a binary unit). Subtracting
A(a_i) changes no probability, and keeps the sums small enough for float32.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

from skrbm._arrays import Array, logsumexp, namespace, row_blocks, tunable
from skrbm._likelihood import gaps
from skrbm._machine import Machine
from skrbm.units._layer import Layer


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
def label_gains(field: Array, label_weights: Array, hidden: Layer) -> Array:
    """How much each class lowers the free energy, bias apart: (n_rows, n_classes)."""
    xp, base = namespace(field), hidden.log_normalizer(field)
    blocks = _for_each_class(hidden.log_normalizer, field, label_weights)
    return xp.concat([xp.sum(x - base[rows, None, :], axis=2) for rows, x in blocks])


@tunable
def mix_hidden_means(
    field: Array, label_weights: Array, hidden: Layer, shares: Array
) -> tuple[Array, Array]:
    """shares[r, k]·E[h | row r, class k], summed over classes and summed over rows."""
    xp, by_row = namespace(field), []
    by_class = xp.zeros_like(label_weights)
    for rows, means in _for_each_class(hidden.mean, field, label_weights):
        means = means * shares[rows, :, None]
        by_row.append(xp.sum(means, axis=1))
        by_class += xp.sum(means, axis=0)
    return xp.concat(by_row), by_class


def log_softmax(scores: Array) -> Array:
    """Log-probabilities from each row's unnormalised ones."""
    scores = scores - namespace(scores).max(scores, axis=1, keepdims=True)
    return scores - logsumexp(scores)[:, None]


class LabeledMachine:
    """A view of a machine as inputs and a label. It follows in-place changes.

    Here `v` is states of the inputs alone, and `field` is ``inputs.hidden_field(v)``.
    """

    def __init__(self, machine: Machine) -> None:
        n_inputs = machine.visible.columns[-1].start
        self.label = machine.visible.blocks[-1]
        self.hidden = machine.hidden
        self.label_weights = machine.weights[n_inputs:, :]  # (n_classes, n_hidden)
        self.label_bias = machine.visible_bias[n_inputs:]
        self.n_inputs, self.n_classes = n_inputs, machine.visible.size - n_inputs
        #: The machine with every label unit off.
        self.inputs = Machine(
            Layer(machine.visible.blocks[:-1]),
            machine.hidden,
            machine.weights[:n_inputs, :],
            machine.visible_bias[:n_inputs],
            machine.hidden_bias,
        )

    def given(self, k: int) -> Machine:
        """The machine whose distribution is p(v, h | y = k)."""
        bias = self.inputs.hidden_bias + self.label_weights[k, :]
        return replace(self.inputs, hidden_bias=bias)

    def scores(self, field: Array) -> Array:
        """log p(y | v) up to a constant a row, (n_rows, n_classes)."""
        return label_gains(field, self.label_weights, self.hidden) + self.label_bias

    def gradients(self, field: Array, errors: Array) -> tuple[Array, Array, Array]:
        """The gradients of Σ log p(y | v), where `errors` is onehot(y) − p(· | v).

        They are for the field (n_rows, n_hidden), the label's weights and its biases.
        Scaling a row of `errors` weights that row.
        """
        by_row, by_class = mix_hidden_means(
            field, self.label_weights, self.hidden, errors
        )
        return by_row, by_class, namespace(errors).sum(errors, axis=0)

    def log_joint(self, v: Array, start: Array) -> Array:
        """log Z·p(v, y) for each class; `start` is as in `gaps.free_energy`."""
        classes = map(self.given, range(self.n_classes))
        energies = [gaps.free_energy(machine, v, start) for machine in classes]
        return self.label_bias - namespace(v).stack(energies, axis=1)

    def scores_with_gaps(self, v: Array, start: Array) -> Array:
        """`scores` for rows that may have gaps, which are summed out for each class."""
        xp = namespace(v)
        missing = xp.isnan(v)
        if not xp.any(missing):
            return self.scores(self.inputs.hidden_field(v))
        scores = self.scores(self.inputs.hidden_field(xp.where(missing, start, v)))
        rows = xp.any(missing, axis=1)
        summed = self.log_joint(v[rows], start)
        places = xp.clip(xp.cumulative_sum(xp.astype(rows, xp.int64)) - 1, min=0)
        return xp.where(rows[:, None], xp.take(summed, places, axis=0), scores)

    def mean_hidden(self, v: Array, start: Array) -> Array:
        """E[h | v], with the label and any gaps summed out."""
        xp, shares = namespace(v), self.label.mean(self.scores_with_gaps(v, start))
        if not xp.any(xp.isnan(v)):
            field = self.inputs.hidden_field(v)
            return mix_hidden_means(field, self.label_weights, self.hidden, shares)[0]
        return sum(
            shares[:, k : k + 1] * gaps.posterior_means(self.given(k), v, start)[1]
            for k in range(self.n_classes)
        )
