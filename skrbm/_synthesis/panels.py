"""Tables with several rows a person: how they are learnt, and how they are drawn.

Training maximises Σ over people of log p(fixed columns), plus Σ over rows of
log p(other columns | fixed columns). So ten visits are not ten votes for one record.
The first sum is weighted down by the root of the number of rows a person.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from skrbm._arrays import HOST, Array
from skrbm._columns.grid import Grid
from skrbm._columns.histogram import Histogram
from skrbm._columns.table import TableCodec
from skrbm._models.base import Model
from skrbm._models.phase import Phase
from skrbm._random import Stream
from skrbm._synthesis.chains import Chains
from skrbm._synthesis.schema import Schema
from skrbm.algorithms import ContrastiveDivergence

#: The people who are drawn before it is known how many rows a person has.
N_FIRST_PEOPLE = 256
#: The rows from which a fit learns how the drawn columns are distributed.
N_PREVIEWED = 3000


class OncePerPerson(ContrastiveDivergence):
    """Contrastive divergence whose chains seldom redraw the units that are `fixed`.

    A row's states times `chances` is the probability that its chain is free, which is
    inversely proportional to its person's number of rows. A chain that is not free
    teaches only the other columns.
    """

    def __init__(self, fixed: np.ndarray, chances: np.ndarray):
        self.fixed, self.chances = fixed, chances

    def negative_phase(
        self, model: Model, positive: Phase, state: Any, n_steps: int, stream: Stream
    ) -> Phase:
        v: Array = positive.visible
        is_free = stream.uniform(v[:, :1]) < (v @ self.chances)[:, None]
        return model.phase(model.gibbs(v, n_steps, stream, is_free | ~self.fixed))


def once_per_person(
    codec: TableCodec,
    values: np.ndarray,
    sizes: np.ndarray,
    is_fixed: np.ndarray,
    is_size: np.ndarray,
) -> OncePerPerson:
    """For the rows `values`, whose people have `sizes` rows each."""

    def units_of(columns: np.ndarray) -> np.ndarray:
        row = np.where(columns, np.nan, np.fmin.reduce(values))[None]
        return np.isnan(codec.states(row, np.arange(1), HOST)[0])

    j, chances = int(np.argmax(is_size)), np.zeros(codec.n_units)
    bins = Histogram(**codec.bins[j]).codes(values[:, j])
    chances[units_of(is_size)] = np.bincount(bins, 1 / sizes) / np.bincount(bins)
    # The prior suits the number of rows, and is too weak for the far fewer people.
    chances *= np.mean(1 / sizes) ** 0.5
    return OncePerPerson(units_of(is_fixed), chances)


def preview(chains: Chains, is_fixed: np.ndarray, is_size: np.ndarray) -> np.ndarray:
    """The RBM's rows as `draw_people` gets them, but of more people with fewer rows."""
    rows = chains.draw(np.full((N_PREVIEWED, len(is_fixed)), np.nan))
    if not is_size.any():
        return rows
    sizes = rows[:, is_size.argmax()]
    rows = chains.generator.choice(rows, len(rows), p=sizes / sizes.sum())
    is_later = chains.generator.random(len(rows)) > 1 / rows[:, is_size.argmax()]
    if is_later.any():
        rows[is_later] = chains.draw(np.where(is_fixed, rows[is_later], np.nan))
    return rows


def draw_people(
    wanted: np.ndarray, n_rows: int, draw: Callable[..., np.ndarray], schema: Schema
) -> tuple[np.ndarray, np.ndarray | None]:
    """So many rows with the cells `wanted`, and each one's person, in order."""
    if schema.entity is None:
        return draw(np.broadcast_to(wanted, (n_rows, len(wanted)))), None
    is_fixed = np.isin(np.arange(len(wanted)), schema.fixed)
    cells, owners = np.empty((0, len(wanted))), np.empty(0, dtype=int)
    n_people, n_asked = 0, N_FIRST_PEOPLE
    while (n_left := n_rows - len(cells)) > 0:
        firsts = draw(np.broadcast_to(wanted, (min(n_asked, n_left), len(wanted))))
        n_asked = int(n_left / firsts[:, -1].mean()) + 1
        ends = np.unique(np.cumsum(firsts[:, -1]).clip(max=n_left)).astype(int)
        who = np.repeat(np.arange(len(ends)), np.diff(ends, prepend=0))
        rows, is_later = firsts[who], np.diff(who, prepend=-1) == 0
        # A person whose fixed cells leave little room for the rules gets fewer rows.
        rows[is_later] = draw(np.where(is_fixed, rows[is_later], wanted), insists=False)
        is_drawn = ~np.isnan(rows).any(axis=1)
        cells = np.concat([cells, rows[is_drawn]])
        owners = np.concat([owners, n_people + who[is_drawn]])
        n_people += len(ends)
    own = schema.formats[schema.entity]
    if "grid" in own and np.isnan(wanted[schema.entity]):
        keys = cells[np.unique(owners, return_index=True)[1], schema.entity]
        cells[:, schema.entity] = _distinct(keys, Grid(*own["grid"]))[owners]
    return cells, owners


def _distinct(x: np.ndarray, grid: Grid) -> np.ndarray:
    """The cells `x`, each moved up the `grid` until no other has its value."""
    order, result = np.argsort(x), x.copy()
    steps = grid.spacing * np.arange(len(x))
    result[order] = grid.nearest(np.maximum.accumulate(x[order] - steps) + steps)
    return result
