"""Chains with either the label or the inputs clamped."""

import numpy as np

from skrbm._arrays import Array, namespace, take, to_numpy
from skrbm._likelihood.labels import LabeledMachine
from skrbm._machine import Machine
from skrbm._random import Stream
from skrbm._sampling import annealed
from skrbm._sampling.gibbs import clamped_gibbs
from skrbm._sampling.path import Path

#: Steps with the label clamped that draw a row's gaps before its votes are counted.
BURN_IN = 20


def label_votes(
    machine: Machine, v: Array, start: Array, n_steps: int, stream: Stream
) -> Array:
    """How often each label is on in `n_steps` Gibbs steps with the inputs `v` clamped.

    A label with strong weights seldom flips, so each chain starts at equilibrium.
    """
    xp, labeled = namespace(v), LabeledMachine(machine)
    y = labeled.label.sample(labeled.scores_with_gaps(v, start), stream)
    votes, missing = xp.zeros_like(y), xp.isnan(v)
    if xp.any(missing):
        states = xp.concat([xp.where(missing, start, v), y], axis=1)
        free = xp.concat([missing, y < 0], axis=1)
        states = clamped_gibbs(machine, states, free, BURN_IN, stream)
        free[:, labeled.n_inputs :] = True
        for _ in range(n_steps):
            states = clamped_gibbs(machine, states, free, 1, stream)
            votes += states[:, labeled.n_inputs :]
        return votes

    # The inputs' field is fixed, which leaves an RBM between the label and h.
    field, weights = labeled.inputs.hidden_field(v), labeled.label_weights
    for _ in range(n_steps):
        h = labeled.hidden.sample(field + y @ weights, stream)
        y = labeled.label.sample(h @ weights.T + labeled.label_bias, stream)
        votes += y
    return votes


def sample_classes(
    path: Path, codes: np.ndarray, n_steps: int, stream: Stream, verbose: int = 0
) -> tuple[Array, np.ndarray]:
    """Inputs from p(v | y) for each code, and the codes.

    A negative code is drawn in the data's shares. The model's own are seldom as good:
    classes are far-apart modes, whose weights the training chains cannot see.
    """
    labeled, xp = LabeledMachine(path.machine), namespace(path.base_visible)
    n_inputs, (visible_mean, hidden_mean) = labeled.n_inputs, path.means
    shares = to_numpy(visible_mean[n_inputs:]).astype(float)
    drawn = stream.generator().choice(len(shares), len(codes), p=shares / shares.sum())
    codes, parts = np.where(codes < 0, drawn, codes), []
    for k, count in np.transpose(np.unique(codes, return_counts=True)).tolist():
        own = Path(
            labeled.given(k), visible_mean[:n_inputs], hidden_mean, path.landmarks
        )
        parts.append(annealed.sample(own, count, n_steps, stream, verbose))
    return take(xp.concat(parts), np.argsort(np.argsort(codes, kind="stable"))), codes
