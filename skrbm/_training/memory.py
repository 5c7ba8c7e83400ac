"""Refusing a fit that cannot succeed, before the system starts to kill processes."""

import psutil

from skrbm._arrays import Array, on_host

#: A fit holds at least this many arrays as large as the weights, and as a batch.
N_COPIES = 5


def refuse_oversized(
    n_visible: int,
    n_hidden: int,
    n_rows: int,
    like: Array,
    n_weights: int | None = None,
    parameter: str = "n_components",
) -> None:
    """Raise if training on batches of `n_rows` needs more than the host's memory.

    `n_weights` is an RBM's unless it is given, and `parameter` sets `n_hidden`.
    A device needs no such check: its allocator raises when it runs out.
    """
    if not on_host(like):
        return
    n_hidden = int(n_hidden)  # A NumPy integer could overflow.
    n_numbers = (n_weights or n_visible * n_hidden) + n_rows * (n_visible + n_hidden)
    needed = N_COPIES * n_numbers * like.itemsize
    total = psutil.virtual_memory().total
    if needed > total:
        raise MemoryError(
            f"Training {n_visible:,} visible and {n_hidden:,} hidden units on batches "
            f"of {n_rows:,} rows needs at least {needed / 2**30:,.0f} GiB of memory, "
            f"and this machine has {total / 2**30:,.0f} GiB. Lower {parameter} or "
            "batch_size, or use fewer columns."
        )
