"""Which columns of numbers are no quantities, but bits, pixels or codes."""

import numpy as np

from skrbm._columns.bits import is_outside
from skrbm._columns.reading import Table
from skrbm._rows import row_counts

#: In an image, at least this share of the grey columns' cells is exactly 0 or 1.
MIN_SATURATED = 1 / 3
#: Bits that are drawn from pixels owe at least this share of their variance to the
#: pixels, and the rest to the draw. Around it, both readings classify equally well.
MIN_SIGNAL = 2 / 3
#: A column that is grey in over this share of the rows is also judged alone, and must
#: reach half of `MIN_SIGNAL`. So one amount beside an image is not lost in its draws.
OFTEN_GREY = 0.1
#: Rows of unit length are taken for tf-idf if at most this share of cells is grey.
MAX_TERMS = 0.1
#: A column of two numbers is taken for a flag if each is in at least this many rows.
MIN_PAIRED_ROWS = 5


def ends_of(table: Table, which: list[int], rows: np.ndarray) -> np.ndarray:
    """These columns' least and greatest cells, or infinities if any lie between."""
    ends = np.full((2, len(which)), np.nan)
    for _, block in table.blocks(rows, which):
        x = np.vstack([block, ends])
        ends = np.array([np.fmin.reduce(x), np.fmax.reduce(x)])
        ends[:, ((x > ends[0]) & (x < ends[1])).any(axis=0)] = [[-np.inf], [np.inf]]
    return ends


def are_bits(
    table: Table, which: list[int], ends: np.ndarray, paired: np.ndarray | bool
) -> np.ndarray:
    """Which of these columns are booleans, hold just 0 and 1, or are `paired`."""
    is_plain = (np.isin(ends, [0, 1]) | np.isnan(ends)).all(axis=0)
    bits = (is_plain & (ends[0] < ends[1])) | paired
    # A column that is constant so far is a bit only if no other is a quantity.
    bits |= (bits | is_plain).all()
    if table.columns is not None:
        bits |= [table.columns[j].is_bool for j in which]
    return bits


def are_pairs(
    table: Table, which: list[int], ends: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Which of these columns hold two numbers other than 0 and 1, and each often."""
    found = np.isfinite(ends[0]) & (ends[0] < ends[1]) & (ends != [[0], [1]]).any(0)
    if found.mean() > 0.5:  # Among dummies, a rare pair is a dummy too.
        return found
    own, counts = np.compress(found, which).tolist(), row_counts(weights)
    totals = np.zeros((2, len(own)))
    for rows, x in table.blocks(np.flatnonzero(weights), own) if own else ():
        totals += [counts[rows] @ (x == end) for end in ends[:, found]]
    found[found] = totals.min(axis=0) >= MIN_PAIRED_ROWS
    return found


def are_pixels(table: Table, which: list[int], weights: np.ndarray) -> bool:
    """Whether these columns are in [0, 1], and are learnt best as chances of bits.

    That holds for an image so near to bits that draws lose little of it, and for term
    weights, where standardising would make the most of the rarest words.
    """
    totals, are_unit_rows = np.zeros((4, len(which))), True
    for rows, x in table.blocks(np.flatnonzero(weights), which):
        if is_outside(x, x).any():
            return False
        seen, x = ~np.isnan(x), np.nan_to_num(x)
        totals += [weights[rows] @ y for y in (seen, (x > 0) & (x < 1), x, x * x)]
        # Flags beside the terms add whole numbers to a row's squared length.
        lengths = np.sum(x * x, axis=1)
        are_unit_rows &= np.allclose(lengths, lengths.round(), rtol=0, atol=1e-4)
    counts, greys, sums, squares = totals[:, totals[1] > 0]
    if are_unit_rows and greys.sum() <= MAX_TERMS * counts.sum():
        return True
    signal, drawn = np.array([squares, sums]) - sums**2 / counts
    is_lost = (greys > OFTEN_GREY * counts) & (signal < MIN_SIGNAL / 2 * drawn)
    is_saturated = greys.sum() <= (1 - MIN_SATURATED) * counts.sum()
    is_kept = signal.sum() >= MIN_SIGNAL * drawn.sum() and not is_lost.any()
    return bool(is_saturated and is_kept)


def are_codes(table: Table, which: list[int], rows: np.ndarray) -> np.ndarray:
    """Which of these columns hold whole numbers beyond 0 and 1, if not only spins."""
    fractions, beyond, no_spins = found = np.zeros((3, len(which)), dtype=bool)
    for _, x in table.blocks(rows, which):
        signs = x > np.floor(x), is_outside(x, x), np.abs(np.abs(x) - 1) > 0
        found |= np.any(signs, axis=1)
    return beyond & ~fractions & no_spins.any()
