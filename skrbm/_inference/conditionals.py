"""One visible variable of an RBM given the others, with the hidden layer summed out.

A variable is to the rest of its row what a label is to a classifier's inputs.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from skrbm._arrays import Array, as_like, logsumexp, namespace, take, to_numpy, zeros
from skrbm._models.labeled import label_gains, log_softmax
from skrbm._models.layer import slices
from skrbm._models.restricted import RBM
from skrbm.units import Units

#: A real unit is integrated over this many of its column's deviations, either way.
REACH = 30.0
#: The sweeps of `refine_groups`. More change little.
N_REFINEMENTS = 2


class Variable(NamedTuple):
    """Its units, and what each of its states adds to the hidden field and to −E."""

    columns: slice
    fields: Array  # (n_states, n_hidden)
    bias: Array  # (n_states,)

    def scores(self, model: RBM, rest: Array) -> Array:
        """log p(each state | the field of the `rest`), up to a constant a row."""
        return label_gains(rest, self.fields, model.hidden) + self.bias


def variables(model: RBM, block: Units, columns: slice) -> Iterator[Variable]:
    """Those of a block. A real one's states are the nodes of a quadrature."""
    fields, bias = model.coupling.unit_fields(columns), model.visible.bias[columns]
    if block._is_one_hot:
        bias = bias - block.energy(zeros((1, block._size), bias) + 1)[0, :]
        for own in slices(block._widths().tolist()):
            yield Variable(_within(columns, own), fields[own, :], bias[own])
        return
    if block._is_real:
        # Nodes one deviation apart integrate a mixture of normals to eight digits.
        steps = to_numpy(block._precision()) ** -0.5
        halves = np.ceil(REACH / steps).astype(int)
        counts, log_steps = 2 * halves + 1, np.log(steps)
        states = as_like((np.arange(counts.max())[:, None] - halves) * steps, bias)
    else:
        counts, log_steps = block._cardinalities(), np.zeros(block._size)
        codes = np.minimum(np.arange(counts.max())[:, None], counts - 1)
        states = block.decode(as_like(codes, bias))
    terms = states * bias - block.energy(states) + as_like(log_steps, bias)
    for j, count in enumerate(counts.tolist()):
        own = _within(columns, slice(j, j + 1))
        yield Variable(own, states[:count, j, None] * fields[j, :], terms[:count, j])


def log_conditionals(
    model: RBM, block: Units, columns: slice, v: Array, field: Array
) -> Array:
    """log p(its state in `v` | the rest), (n_rows, the block's variables)."""
    xp, hidden = namespace(v), model.hidden
    own = v * model.visible.bias - model.visible.energy(v)
    whole, terms = hidden.log_normalizer(field), []
    for variable in variables(model, block, columns):
        units = variable.columns
        rest = field - model.coupling.part(units).up(v[:, units])
        gain = xp.sum(whole - hidden.log_normalizer(rest), axis=1)
        gain += xp.sum(own[:, units], axis=1)
        terms.append(gain - logsumexp(variable.scores(model, rest)))
    return xp.stack(terms, axis=1)


def refine_groups(model: RBM, m: Array, missing: Array) -> Array:
    """The means `m`, with each `missing` softmax group's made that given the others'.

    Mean field lets a group confirm its own guess through the hidden means, and so
    settles on too few states. Summing the hidden layer out removes that echo.
    """
    xp, layer = namespace(m), model.visible
    has_gaps = to_numpy(xp.any(missing, axis=0))
    groups = [
        variable
        for block, columns in zip(layer.blocks, layer.columns, strict=True)
        for variable in (variables(model, block, columns) if block._is_one_hot else ())
        if has_gaps[variable.columns.start]
    ]
    m, field = xp.asarray(m, copy=True), model.hidden_field(m)
    for group in groups * N_REFINEMENTS:
        gaps = to_numpy(missing[:, group.columns.start])
        rows, places = np.flatnonzero(gaps), np.maximum(np.cumsum(gaps) - 1, 0)
        old = m[:, group.columns]
        rest = take(field, rows) - take(old, rows) @ group.fields
        new = take(xp.exp(log_softmax(group.scores(model, rest))), places)
        new = xp.where(missing[:, group.columns], new, old)
        field += (new - old) @ group.fields
        m[:, group.columns] = new
    return m


def _within(outer: slice, inner: slice) -> slice:
    return slice(outer.start + inner.start, outer.start + inner.stop)
