"""Measures that are cheap enough to take after every epoch."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from skrbm._arrays import Array, as_like, namespace
from skrbm._inference import ais, enumeration, posterior
from skrbm._inference.anchors import broad
from skrbm._inference.path import Path
from skrbm._models.base import Model
from skrbm._models.restricted import RBM
from skrbm._objectives.base import Measure
from skrbm._random import Stream
from skrbm._rows import Data, Rows

#: Training rows that are measured each epoch.
N_PROBE_ROWS = 64
#: The chains that estimate log Z for an epoch's validation score.
N_CHAINS = 32
#: The numbers of chains and of steps that estimate it for a choice between fits.
THOROUGH = 256, 200


def probe_rows(data: Data, rows: Rows, seed: int) -> Array:
    """The states of a few of these `rows`."""
    n_rows = min(N_PROBE_ROWS, len(rows))
    return data.states(rows.draw(n_rows, Stream(seed).generator()))


def reconstruction_error(model: RBM, v: Array) -> float:
    """The mean squared distance from complete states to E[v | E[h | v]], a unit."""
    error = v - model.mean_visible(model.mean_hidden(v))
    return float(namespace(v).mean(error * error))


def quick_log_likelihood(
    model: Model, data: Data, rows: Rows, n_steps: int, seed: int
) -> float:
    """The mean log-likelihood of `rows`, with about `n_steps` of annealing for log Z.

    The pseudo-likelihood would be cheaper, but is blind to the weights of far-apart
    modes. Every epoch uses the same `seed`, so that noise cancels between them.
    """
    stream, width = Stream(seed), sum(layer.size for layer in model.layers)
    if enumeration.is_cheap(model, 4 * n_steps * N_CHAINS * width):
        log_z = enumeration.exact_log_partition(model)
    else:
        log_z = ais.forward(Path(model, broad(model)), N_CHAINS, n_steps, stream).value
    return -_free_energy(model, data, rows, stream) - log_z


def log_likelihood_at_modes(model: Model, data: Data) -> float:
    """That of the training rows, by annealing from the modes that the model keeps."""
    log_z = ais.forward(Path(model), *THOROUGH, stream := Stream(0)).value
    return -_free_energy(model, data, data.rows, stream) - log_z


def _free_energy(model: Model, data: Data, rows: Rows, stream: Stream) -> float:
    def free_energy(indices: np.ndarray) -> Array:
        v = as_like(data.states(indices), model.visible.bias)
        return posterior.free_energy_bound(model, model.visible.observe(v, stream))

    return rows.mean(free_energy, sum(layer.size for layer in model.layers))


def log_loss(
    scorer: Callable[[dict[str, Array]], Callable[..., Array]],
    data: Data,
    width: int,
    seed: int,
    folds: Sequence[Rows],
) -> Measure:
    """A measure of p(y | x). ``scorer(parameters)`` gives its log for a batch.

    With the number of one of the `folds` too, it is that of the model that held it out.
    """
    rows = data.labeled(data.rows)
    probes = probe_rows(data, rows, seed) if len(rows) else None
    totals = np.array([fold.weights.sum() for fold in folds])
    if folds and not totals.any():
        raise ValueError(
            "Early stopping held out no row that has a label and a weight. Raise "
            "validation_fraction, or set early_stopping=False."
        )

    def held_out(score: Callable[..., Array], k: int, indices: np.ndarray) -> Array:
        return score(data.states(indices), k)

    def measure(parameters: dict[str, Array]) -> dict[str, float]:
        score, entries = scorer(parameters), {"log_loss": math.nan}
        if probes is not None:
            entries["log_loss"] = -float(namespace(probes).mean(score(probes)))
        if folds:
            means = [
                fold.mean(partial(held_out, score, k), width) if total else 0
                for k, (fold, total) in enumerate(zip(folds, totals, strict=True))
            ]
            entries["validation_score"] = float(np.average(means, weights=totals))
        return entries

    return measure
