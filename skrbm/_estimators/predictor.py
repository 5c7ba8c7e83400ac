"""What the classifiers share to learn p(y | x): its inputs, and its direct term."""

from dataclasses import replace
from typing import Any

import numpy as np

from skrbm._arrays import (
    HOST,
    Array,
    as_like,
    copy_arrays,
    float_like,
    namespace,
    to_numpy,
    zeros,
)
from skrbm._columns.inputs import Inputs
from skrbm._columns.table import TableCodec
from skrbm._estimators.labels import UNLABELED, label_states
from skrbm._models.labeled import LabeledView
from skrbm._models.layer import Layer
from skrbm._models.restricted import RBM
from skrbm._objectives.committee import Committee, start_hidden
from skrbm._objectives.direct import label_term
from skrbm._objectives.relevance import Relevance
from skrbm._objectives.ridge import Line, Ridge
from skrbm._random import Stream
from skrbm._rows import Data, Rows
from skrbm._training.settings import Settings
from skrbm.units import Bernoulli, Softmax, Units

#: A classifier has at most one ramp per this many rows with a label.
LABELS_A_RAMP = 16


def labeled_rbm(
    arrays: dict[str, Array], hidden: Units, n_classes: int, like: Array
) -> RBM:
    """Of inputs and a label. The inputs are never drawn, so their type is arbitrary."""
    n_visible, n_hidden = arrays["weights"].shape
    visible = [(Bernoulli(), n_visible - n_classes), (Softmax(n_classes), n_classes)]
    return RBM.of(visible, [(hidden, n_hidden)], arrays, like)


def new_predictor(
    inputs: Inputs, passed: Array, hidden: Units, bias: np.ndarray, seed: int
) -> RBM:
    """With random weights for the `inputs`, those `passed`, and the label's `bias`."""
    own, label = (
        zeros((n, passed.shape[1]), passed) for n in (inputs.width, len(bias))
    )
    weights = namespace(passed).concat([own, passed, label])
    model = labeled_rbm({"weights": weights}, hidden, len(bias), passed)
    LabeledView(model).label_bias[...] = as_like(bias, passed)
    own = weights[: inputs.width, :]
    start_hidden(own, model.hidden, inputs.variance, Stream(seed, 1))
    return model


def committee_of(
    estimator: Any, settings: Settings, data: Data, inputs: Inputs
) -> Committee:
    """With folds of the rows that have a label, if the fit stops early."""
    rows, like = data.labeled(data.rows), float_like(data.like, estimator.dtype)
    n_rows, fraction = max(len(rows.indices), 1), estimator.validation_fraction
    n_held = n_rows * fraction * settings.n_members
    relevance = Relevance(inputs.owners, n_rows, n_held, like)
    if not settings.early_stopping:
        return Committee(settings.n_members, relevance=relevance)
    return Committee.of(settings.n_members, rows, fraction, relevance)


def _labeled_rows(data: Data, codes: np.ndarray) -> Rows:
    return data.rows.select(codes[data.rows.indices] != UNLABELED)


def chosen_inputs(data: Data, codec: TableCodec, codes: np.ndarray) -> Inputs:
    """With as many ramps as the labels can teach, for the columns that bend most."""
    inputs = Inputs.of(data, codec)
    rows = _labeled_rows(data, codes)
    if (most := len(rows) // LABELS_A_RAMP) >= len(inputs.sources):
        return inputs
    ridge = Ridge(inputs, data, rows)
    gains = ridge.bends(label_states(codes[ridge.rows.indices], codes.max() + 1, HOST))
    return inputs.keeping(gains > np.sort(gains)[-most - 1], ridge.x)


def direct_term(
    data: Data, inputs: Inputs, codes: np.ndarray, n_classes: int
) -> tuple[Line, np.ndarray]:
    """The classes' scores and their biases, from the rows that have a label."""
    rows = _labeled_rows(data, codes)
    if not rows.weights.any():
        return Line.of(np.zeros((inputs.width, n_classes))), np.zeros(n_classes)
    ridge = Ridge(inputs, data, rows)
    layer = Layer.of("visible", [(Softmax(n_classes), n_classes)], {}, HOST)
    y = label_states(codes[ridge.rows.indices], n_classes, HOST)
    return label_term(ridge, layer, y)


def batches(
    data: Data,
    inputs: Inputs,
    direct: Line,
    codes: np.ndarray,
    committee: Committee,
    leading: Data | None,
) -> Data:
    """The rows of `data` as `Discriminative` takes them, after any `leading` states."""
    n_classes = direct.slopes.shape[1]

    def states(indices: np.ndarray) -> Array:
        x = inputs(data.states(indices))
        scores = direct.held_out(x, indices)
        y = as_like(codes[indices, None] == np.arange(n_classes), x)
        seen = committee.sees(indices, x)
        first = [as_like(leading.states(indices), x)] if leading else []
        return namespace(x).concat(
            [*first, inputs.softened(x), scores, y, seen], axis=1
        )

    width = inputs.width + 2 * n_classes + committee.size
    width += leading.width if leading else 0
    return replace(data, states=states, width=width, has_label=codes != UNLABELED)


def predictor_from(joint: RBM, inputs: Inputs) -> RBM:
    """One with about the `joint` RBM's p(y | v), and no weight on further inputs."""
    view, like = LabeledView(joint), joint.visible.bias
    xp, n_more = namespace(like), inputs.width - view.n_inputs
    own = view.inputs.coupling.unit_fields() / as_like(inputs.gains[:, None], like)
    weights = [own, zeros((n_more, own.shape[1]), like), view.label_weights]
    arrays = copy_arrays(joint.hidden.arrays()) | {
        "weights": xp.concat(weights),
        "visible_bias": xp.concat([zeros(inputs.width, like), view.label_bias]),
    }
    arrays["hidden_bias"] -= as_like(inputs.shifts, like) @ own
    return labeled_rbm(arrays, joint.hidden.blocks[0], view.n_classes, like)


def on_states(
    predictor: RBM, direct: np.ndarray, inputs: Inputs
) -> tuple[np.ndarray, np.ndarray]:
    """The weights and biases of the hidden units and then the classes, with no ramps.

    They are for the states of a complete row, and not for the centred `inputs`.
    """
    view = LabeledView(predictor)
    weights = np.hstack([to_numpy(view.inputs.coupling.unit_fields()), direct])
    bias = np.r_[to_numpy(view.hidden.bias), to_numpy(view.label_bias)]
    bias += np.r_[inputs.shifts, -inputs.gap_shares] @ weights[: inputs.n_linear]
    return inputs.gains[:, None] * weights[: len(inputs.gains)], bias
