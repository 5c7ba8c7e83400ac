"""The best few items of each row of scores, and scores of how alike items are."""

from collections.abc import Callable

import numpy as np

from skrbm._arrays import map_rows, row_blocks


def best(
    scores_of: Callable[[np.ndarray], np.ndarray], shape: tuple[int, int], n_best: int
) -> tuple[np.ndarray, np.ndarray]:
    """Columns and scores, best first, of a matrix that is made a block at a time.

    A score of −∞ does not count, and a row that runs out ends in −1 and NaN.
    """
    n_found = min(n_best, shape[1])

    def of_block(rows: np.ndarray) -> np.ndarray:
        scores = scores_of(rows)
        columns = np.sort(np.argpartition(scores, -n_found)[:, -n_found:])
        own = np.take_along_axis(scores, columns, axis=1)
        order = np.argsort(-own, stable=True)
        return np.hstack([np.take_along_axis(x, order, axis=1) for x in (columns, own)])

    columns, scores = (
        np.pad(x, [(0, 0), (0, n_best - n_found)], constant_values=-np.inf)
        for x in np.hsplit(map_rows(of_block, *shape), 2)
    )
    is_found = scores > -np.inf
    return np.where(is_found, columns, -1).astype(int), np.where(
        is_found, scores, np.nan
    )


def cells(
    scores_of: Callable[[np.ndarray], np.ndarray],
    rows: np.ndarray,
    columns: np.ndarray,
    width: int,
) -> np.ndarray:
    """Some cells of such a matrix, for which each of their rows is made once."""
    distinct, places = np.unique(rows, return_inverse=True)
    order, result = np.argsort(places, stable=True), np.empty(len(rows))
    ends = np.cumulative_sum(np.bincount(places), include_initial=True)
    for block in row_blocks(len(distinct), width):
        own = order[ends[block.start] : ends[min(block.stop, len(distinct))]]
        result[own] = scores_of(distinct[block])[
            places[own] - block.start, columns[own]
        ]
    return result


def directions(parts: list[np.ndarray]) -> np.ndarray:
    """Rows whose products are cosines, given `parts` of their vectors that count alike.

    A short vector is mostly chance, so each is lengthened as if by a part of its own
    that has the mean size.
    """
    x = np.hstack([own / (np.linalg.norm(own) or 1) for own in parts])
    squares = np.vecdot(x, x)[:, None]
    return x / np.sqrt(squares + (squares.mean() or 1))
