"""Progress bars, which ``verbose=2`` turns on, and the end of abandoned work."""

from collections.abc import Iterable, Sequence
from contextvars import ContextVar
from threading import Event
from typing import TypeVar

Item = TypeVar("Item")

#: In a further thread, what is set if the first has failed or has been interrupted.
ABANDONED: ContextVar[Event | None] = ContextVar("abandoned", default=None)


def stop_if_abandoned() -> None:
    """Ctrl-C reaches only the main thread, so long work on another must ask."""
    if (abandoned := ABANDONED.get()) and abandoned.is_set():
        raise InterruptedError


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
