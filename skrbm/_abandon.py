"""Ending work on further threads, which Ctrl-C and the first's errors do not reach."""

from contextvars import ContextVar
from threading import Event

#: In a further thread, what is set if the first has failed or has been interrupted.
ABANDONED: ContextVar[Event | None] = ContextVar("abandoned", default=None)


def stop_if_abandoned() -> None:
    """Long work calls this now and then."""
    if (abandoned := ABANDONED.get()) and abandoned.is_set():
        raise InterruptedError
