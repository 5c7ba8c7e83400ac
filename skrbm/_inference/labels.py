"""Inference with a label: missing inputs, and chains with either side clamped."""

import numpy as np

from skrbm._arrays import Array, as_like, namespace, take, to_numpy, zeros
from skrbm._inference import posterior, sampling
from skrbm._inference.path import Path
from skrbm._inference.posterior.modes import NEGLIGIBLE
from skrbm._models.labeled import LabeledView
from skrbm._models.restricted import RBM
from skrbm._random import Stream

#: Steps with the label clamped that fill a row before its votes are counted.
BURN_IN = 20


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
    """How often each label is on in `n_steps` Gibbs steps with the inputs `v` clamped.

    A label with strong weights seldom flips, so each chain starts at equilibrium.
    """
    xp, view = namespace(v), LabeledView(model)
    y = view.label.sample(scores(model, v), stream)
    counts, missing = xp.zeros_like(y), xp.isnan(v)
    if xp.any(missing):
        states = posterior.sample(model, xp.concat([v, y], axis=1), BURN_IN, stream)
        free = xp.concat([missing, y >= 0], axis=1)
        for _ in range(n_steps):
            states = model.gibbs(states, 1, stream, free)
            counts += states[:, view.n_inputs :]
        return counts

    # The inputs' field is fixed, which leaves an RBM between the label and h.
    field, weights = view.inputs.hidden_field(v), view.label_weights
    for _ in range(n_steps):
        h = view.hidden.sample(field + y @ weights, stream)
        y = view.label.sample(h @ weights.T + view.label_bias, stream)
        counts += y
    return counts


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
