"""Inference with a label: missing inputs, and chains with either side clamped."""

from collections.abc import Callable

import numpy as np

from skrbm._arrays import (
    Array,
    as_like,
    logsumexp,
    namespace,
    padded,
    row_blocks,
    take,
    to_numpy,
    zeros,
)
from skrbm._inference import posterior, sampling
from skrbm._inference.path import Path
from skrbm._inference.posterior.modes import NEGLIGIBLE
from skrbm._inference.posterior.sums import OverMissing
from skrbm._models.labeled import LabeledView, log_softmax
from skrbm._models.restricted import RBM
from skrbm._random import Stream

#: Steps with the label clamped that fill a row before its votes are counted.
BURN_IN = 20
#: A mean over a row's missing inputs is exact if they have at most this many states.
MAX_FILLINGS = 256
#: The Metropolis steps that take a joint RBM's samples to those of a better p(y | v).
#: With many more, a class that is too light in the RBM would drift to its neighbours.
N_STEERING_STEPS = 20


def log_joint(model: RBM, v: Array, min_rivals: int = 1) -> Array:
    """log Z·p(v, y) of the inputs `v`, for each class.

    Bounds are not equally tight, so where a sum is not exact they serve only for the
    unlikely classes, and for rows with fewer than `min_rivals` likely ones.
    """
    xp, classes = namespace(v), range(model.visible.size - v.shape[1])
    rows_by_class = (_with_label(model, v, k) for k in classes)
    bounds = (posterior.free_energy_bound(model, x) for x in rows_by_class)
    joint = -np.column_stack([*map(to_numpy, bounds)])
    matters = joint > joint.max(axis=1, keepdims=True) - NEGLIGIBLE
    partial = to_numpy(xp.any(xp.isnan(v), axis=1))
    matters &= (partial & (matters.sum(axis=1) >= min_rivals))[:, None]
    for k in np.flatnonzero(matters.any(axis=0)).tolist():
        rows = np.flatnonzero(matters[:, k])
        labeled = _with_label(model, take(v, rows), k)
        joint[rows, k] = -to_numpy(posterior.free_energy(model, labeled))
    return as_like(joint, v)


def _with_label(model: RBM, v: Array, k: int) -> Array:
    """Whole rows, so that the label has a say in where their modes are looked for."""
    label = zeros((v.shape[0], model.visible.size - v.shape[1]), v)
    label[:, k] = 1
    return namespace(v).concat([v, label], axis=1)


def scores(model: RBM, v: Array) -> Array:
    """log p(y | v) up to a constant a row, with missing values summed out."""
    xp, view, missing = namespace(v), LabeledView(model), namespace(v).isnan(v)
    if not xp.any(missing):
        return view.scores(view.inputs.hidden_field(v))
    field = view.inputs.hidden_field(xp.where(missing, view.inputs.visible.means, v))
    rows = xp.any(missing, axis=1)
    places = xp.clip(xp.cumulative_sum(xp.astype(rows, xp.int64)) - 1, min=0)
    summed = xp.take(log_joint(model, v[rows], min_rivals=2), places, axis=0)
    return xp.where(rows[:, None], summed, view.scores(field))


def mean_hidden(model: RBM, v: Array) -> Array:
    """E[h | v], with the label and any missing values summed out."""
    xp, view = namespace(v), LabeledView(model)
    if not xp.any(xp.isnan(v)):
        return view.mean_hidden(view.inputs.hidden_field(v))
    shares = view.label.mean(scores(model, v))
    return sum(
        shares[:, k : k + 1] * posterior.means(model, _with_label(model, v, k))[1]
        for k in range(view.n_classes)
    )


def votes(model: RBM, v: Array, n_steps: int, stream: Stream) -> Array:
    """`LabeledView.votes`, where missing inputs are drawn with the label."""
    xp, view = namespace(v), LabeledView(model)
    if not xp.any(missing := xp.isnan(v)):
        return view.votes(view.inputs.hidden_field(v), n_steps, stream)
    y = view.label.sample(scores(model, v), stream)
    states = posterior.sample(model, xp.concat([v, y], axis=1), BURN_IN, stream)
    counts, free = xp.zeros_like(y), xp.concat([missing, y >= 0], axis=1)
    for _ in range(n_steps):
        states = model.gibbs(states, 1, stream, free)
        counts += states[:, view.n_inputs :]
    return counts


def mean_over(
    model: RBM,
    v: Array,
    wanted: Array,
    function: Callable[[Array], Array],
    are_logs: bool,
) -> Array:
    """E[f(v)] over the `wanted` missing inputs, or its log if the values `are_logs`.

    The sum is exact for a row with few ways to fill it. Another is filled once for each
    class, with the means under that class.
    """
    xp, layer, result = namespace(v), model.visible, function(v)
    missing = to_numpy(xp.isnan(padded(v, layer.size)))
    missing = missing[:, np.cumsum(layer.widths()) - layer.widths()]
    radices = np.where(missing, layer.cardinalities(), 1)
    counts = np.prod(radices[:, :-1], axis=1, dtype=float)
    counts[counts > MAX_FILLINGS] = 0
    has_gaps, parts = to_numpy(xp.any(wanted, axis=1)), [result]
    places = np.arange(len(counts))
    for count in np.unique(counts[has_gaps]).tolist():
        alike = np.flatnonzero(has_gaps & (counts == count))
        for block in row_blocks(
            len(alike), int(count * radices[0, -1]) * sum(model.shape), 1
        ):
            rows = alike[block]
            own, gaps = take(v, rows), take(wanted, rows)
            fills, odds = _fillings(model, own, radices[rows] if count else None)
            fills = xp.where(gaps[:, None, :], fills, own[:, None, :])
            terms = function(xp.reshape(fills, (-1, v.shape[1])))
            terms, odds = (
                xp.reshape(terms, (*odds.shape, -1)),
                log_softmax(odds)[:, :, None],
            )
            places[rows] = sum(x.shape[0] for x in parts) + np.arange(len(rows))
            parts.append(
                logsumexp(terms + odds, axis=1)
                if are_logs
                else xp.sum(terms * xp.exp(odds), axis=1)
            )
    return take(xp.concat(parts), places)


def _fillings(model: RBM, v: Array, radices: np.ndarray | None) -> tuple[Array, Array]:
    """Ways to fill the rows, (n_rows, n_ways, n_inputs), and their log odds."""
    xp, n = namespace(v), v.shape[1]
    if radices is not None:
        every = OverMissing(model, padded(v, model.visible.size), radices)
        return xp.reshape(every.states, every.shape)[:, :, :n], every.log_weights
    rows = (_with_label(model, v, k) for k in range(model.visible.size - n))
    means = [posterior.means(model, x)[0][:, :n] for x in rows]
    return xp.stack(means, axis=1), scores(model, v)


def steered(
    model: RBM,
    v: Array,
    codes: np.ndarray,
    log_probabilities: Callable[[Array], Array],
    stream: Stream,
) -> Array:
    """Take draws of the `model`'s p(v | y) to p(v)·q(y | v), for these logs of q.

    Gibbs steps with the label clamped are the offers of Metropolis's rule.
    """
    xp, view = namespace(v), LabeledView(model)
    y = as_like(codes[:, None] == np.arange(view.n_classes), v)
    free = xp.concat([v == v, y < 0], axis=1)

    def log_ratio(v: Array) -> Array:
        return xp.vecdot(log_probabilities(v), y) - view.log_probabilities(v, y)

    ratio = log_ratio(v)
    for _ in range(N_STEERING_STEPS):
        both = model.gibbs(xp.concat([v, y], axis=1), 1, stream, free)
        offers = both[:, : v.shape[1]]
        offered = log_ratio(offers)
        accepted = xp.log(stream.uniform(ratio)) < offered - ratio
        v = xp.where(accepted[:, None], offers, v)
        ratio = xp.where(accepted, offered, ratio)
    return v


def sample_classes(
    model: RBM, codes: np.ndarray, n_steps: int, stream: Stream, verbose: int = 0
) -> tuple[Array, np.ndarray]:
    """Inputs from p(v | y) for each code, and the codes.

    A negative code is drawn in the data's shares. The model's own are seldom as good:
    classes are far-apart modes, whose weights the training chains cannot see.
    """
    view, xp = LabeledView(model), namespace(model.visible.bias)
    shares = to_numpy(model.visible.means[view.n_inputs :]).astype(float)
    drawn = stream.generator().choice(len(shares), len(codes), p=shares / shares.sum())
    codes = np.where(codes < 0, drawn, codes)
    parts = [
        sampling.sample(Path(view.given(k)), count, n_steps, stream, verbose)
        for k, count in np.transpose(np.unique(codes, return_counts=True)).tolist()
    ]
    return take(xp.concat(parts), np.argsort(np.argsort(codes, kind="stable"))), codes
