"""The exact pseudo-log-likelihood: Σ_j log p(v_j | the rest), after Besag (1975)."""

import numpy as np

from skrbm._arrays import Array, namespace, row_blocks, take, tunable
from skrbm._inference import posterior
from skrbm._inference.conditionals import log_conditionals
from skrbm._models.restricted import RBM
from skrbm.units._base import Units
from skrbm.units._bernoulli import softplus


def score_rows(model: RBM, v: Array) -> Array:
    """`pseudo_log_likelihood`, in which missing values stand at their means."""
    if not model.visible.cardinalities().all():
        raise ValueError(
            "The pseudo-likelihood needs discrete columns, and this model has real "
            "ones. Use log_likelihood."
        )
    xp = namespace(v)
    if not xp.any(missing := xp.isnan(v)):
        return pseudo_log_likelihood(model, v)
    return pseudo_log_likelihood(model, posterior.means(model, v)[0], ~missing)


def pseudo_log_likelihood(model: RBM, v: Array, observed: Array | None = None) -> Array:
    """One number for each row of the complete, discrete states `v`.

    `observed`, which is boolean and shaped as `v`, picks the variables whose terms
    are summed. A grey value is used as it is, and flips to 1 − v.
    """
    xp, term = namespace(v), cell_terms(model, v)
    if observed is not None:
        widths = model.visible.widths()
        first_columns = np.cumsum(widths) - widths
        is_observed = take(observed, first_columns, axis=1)
        term = xp.where(is_observed, term, xp.zeros_like(term))
    return xp.sum(term, axis=1)


def cell_terms(model: RBM, v: Array) -> Array:
    """log p(each variable | the rest) of complete states, (n_rows, n_variables)."""
    layer, field = model.visible, model.hidden_field(v)
    terms = [
        (_bit_terms if block._is_bit else log_conditionals)(model, block, own, v, field)
        for block, own in zip(layer.blocks, layer.columns, strict=True)
    ]
    return namespace(v).concat(terms, axis=1)


@tunable
def flip_gains(v: Array, field: Array, weights: Array) -> Array:
    """For each cell of `v`, how much Σ_i softplus(field_i) grows if it flips."""
    xp = namespace(v)
    sign, before = 1 - 2 * v, softplus(field)[:, None, :]
    gains = [
        xp.sum(
            softplus(field[:, None, :] + sign[:, j, None] * weights[j, :]) - before,
            axis=2,
        )
        for j in row_blocks(v.shape[1], field.shape[0] * field.shape[1])
    ]
    return xp.concat(gains, axis=1)


def _bit_terms(
    model: RBM, block: Units, columns: slice, v: Array, field: Array
) -> Array:
    """log p(v_j | the rest) for a block of bits, from the gain of each flip."""
    xp, v, weights = namespace(v), v[:, columns], model.coupling.unit_fields(columns)
    if model.hidden.is_binary():
        gains = flip_gains(v, field, weights)
    else:
        flips = ((1 - 2 * v[:, j, None]) * weights[j, :] for j in range(v.shape[1]))
        total, before = model.hidden.log_normalizer, model.hidden.log_normalizer(field)
        gains = xp.stack(
            [xp.sum(total(field + x) - before, axis=1) for x in flips], axis=1
        )
    return -softplus(gains + (1 - 2 * v) * model.visible.bias[columns])
