"""Rows with missing values, which are summed out.

A row takes the cheapest exact sum that its model allows, if that is within a limit,
and otherwise a mixture of its modes. The choice and the answer depend on it alone.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from skrbm._arrays import Array, namespace, row_blocks, take, to_numpy
from skrbm._inference.posterior.base import Posterior
from skrbm._inference.posterior.halves import OverHalves
from skrbm._inference.posterior.modes import OverModes
from skrbm._inference.posterior.sums import HiddenTable, OverHidden, OverMissing
from skrbm._models.base import Model
from skrbm._models.general import GeneralMachine
from skrbm._models.layer import Layer
from skrbm._models.restricted import RBM
from skrbm._random import Stream

#: The most multiply-adds that an exact sum may spend on one row of an RBM.
MAX_WORK = 2**23
#: What an exponential costs, in multiply-adds.
EXP_WORK = 16
#: The most unknown bits of a general machine's row that are summed out exactly.
MAX_UNKNOWN = 20
#: The fewest rows whose modes are searched for together, since each block has a fixed
#: cost.
MIN_SEARCHED = 64

#: Sets of rows that cover a block, each with the best method that it can afford.
Cover = Iterator[tuple[np.ndarray, Posterior[Any]]]
Method = type[Posterior[Any]]


def free_energy(model: Model, v: Array) -> Array:
    """−log Σ exp(−E) over all that was not observed."""
    return _by_row(model, v, lambda rows: rows.free_energy())


def free_energy_bound(model: Model, v: Array) -> Array:
    """The same where a sum is exact. Elsewhere an upper bound, which runs no chains."""
    return _by_row(model, v, lambda rows: rows.bound())


def means(model: Model, v: Array, estimate: Method = OverModes) -> tuple[Array, Array]:
    """The means of the first and the last layer, given each row's observed cells.

    An RBM's rows that cannot be summed exactly get the `estimate`.
    """
    xp = namespace(v)
    if not xp.any(xp.isnan(v)):
        return Posterior(model, v).means()
    both = _by_row(model, v, lambda rows: xp.concat(rows.means(), axis=1), estimate)
    return xp.where(xp.isnan(v), both[:, : v.shape[1]], v), both[:, v.shape[1] :]


def sample(model: Model, v: Array, n_steps: int, stream: Stream) -> Array:
    """`v` with each NaN drawn: exactly, or by `n_steps` of Gibbs from a drawn mode."""
    return _by_row(model, v, lambda rows: rows.sample(n_steps, stream))


def _by_row(
    model: Any,
    v: Array,
    answer: Callable[[Posterior[Any]], Array],
    estimate: Method = OverModes,
) -> Array:
    """Each row's `answer`, in the order of `v`."""
    xp = namespace(v)
    if not xp.any(xp.isnan(v)):
        return answer(Posterior(model, v))
    is_rbm = isinstance(model, RBM)
    cover = _restricted(model, v, estimate) if is_rbm else _general(model, v)
    rows, answers = zip(*((rows, answer(each)) for rows, each in cover), strict=True)
    return take(xp.concat(answers), np.argsort(np.concat(rows)))


def _general(model: GeneralMachine, v: Array) -> Cover:
    exact = model.sites.log_sizes(v) <= MAX_UNKNOWN
    if len(rows := np.flatnonzero(exact)):
        yield rows, OverHalves(model, v[rows])
    yield from _estimated(model, v, np.flatnonzero(~exact), OverModes)


def _restricted(model: RBM, v: Array, estimate: Method) -> Cover:
    visible, hidden = model.visible, model.hidden
    widths = visible.widths()
    missing = to_numpy(namespace(v).isnan(v))[:, np.cumsum(widths) - widths]
    over_missing = np.sum(missing * _log_sizes(visible), axis=1)
    over_missing += math.log(hidden.size * (visible.size + EXP_WORK))
    over_hidden = _log_sizes(hidden).sum() + math.log(2 * visible.size + EXP_WORK)

    partial = missing.any(axis=1)
    exact = partial & (np.minimum(over_missing, over_hidden) <= math.log(MAX_WORK))
    if len(rows := np.flatnonzero(~partial)):
        yield rows, Posterior(model, take(v, rows))
    yield from _estimated(model, v, np.flatnonzero(partial & ~exact), estimate)
    if len(rows := np.flatnonzero(exact & (over_missing > over_hidden))):
        table = HiddenTable(model)
        for block in row_blocks(len(rows), table.states.shape[0]):
            yield rows[block], OverHidden(model, take(v, rows[block]), table)
    rows = np.flatnonzero(exact & (over_missing <= over_hidden))
    radices = np.where(missing[rows], visible.cardinalities(), 1)
    counts = radices.prod(axis=1)
    for count in np.unique(counts).tolist():
        alike = np.flatnonzero(counts == count)
        for block in row_blocks(len(alike), count * (visible.size + hidden.size)):
            these = alike[block]
            yield rows[these], OverMissing(model, take(v, rows[these]), radices[these])


def _estimated(model: Model, v: Array, rows: np.ndarray, method: Method) -> Cover:
    n_modes = 4 if method is OverModes else 1  # That method holds several for each row.
    width = n_modes * sum(layer.size for layer in model.layers)
    for block in row_blocks(len(rows), width, MIN_SEARCHED):
        yield rows[block], method(model, take(v, rows[block]))


def _log_sizes(layer: Layer) -> np.ndarray:
    """The log of each variable's number of states; past any limit if continuous."""
    sizes = layer.cardinalities()
    return np.log(np.where(sizes == 0, 2 * MAX_WORK, sizes))
