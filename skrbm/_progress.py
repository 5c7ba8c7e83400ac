"""Progress bars, which ``verbose=2`` turns on."""

from collections.abc import Iterable, Sequence
from typing import TypeVar

Item = TypeVar("Item")


def progress(items: Sequence[Item], description: str, verbose: int) -> Iterable[Item]:
    """`items`, under a bar for a terminal or a notebook if `verbose` is above 1."""
    if verbose < 2:
        return items
    # Imported here because tqdm.auto warns in a notebook that lacks widgets.
    from tqdm.auto import tqdm

    return tqdm(items, desc=description, leave=False)


def print_line(text: str) -> None:
    """Print above any bar, which a plain `print` would run into."""
    from tqdm import tqdm

    tqdm.write(text)
