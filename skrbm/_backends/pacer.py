"""Whether a second thread pays, found out as the work goes on.

Threads that keep in step crawl when other programs hold the cores. The result is the
same on one thread or two, so the clock can choose.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager

#: After two threads have been slower than one, one works alone for this many times the
#: seconds that were lost.
PATIENCE = 20
#: One call in this many runs on one thread, to keep that speed known.
TURNS_A_CHECK = 50


class Pacer:
    """Times turns of work, and says of each whether to share it."""

    #: Seconds that threads have saved lately, in any fit: each `partial_fit` is short.
    _credit = 0.0

    def __init__(self) -> None:
        self._pace = 0.0  # Seconds for a unit of work on one thread.
        self._n_turns = 0

    @contextmanager
    def turn(self, work: int, may_share: bool) -> Iterator[bool]:
        self._n_turns += 1
        # The first turn may include compiling, so the second is taken alone too.
        is_check = self._n_turns % TURNS_A_CHECK == 2 or self._n_turns == 1
        shares = may_share and not is_check and Pacer._credit >= 0
        start = time.perf_counter()
        yield shares
        seconds = time.perf_counter() - start
        if not shares:
            self._pace = seconds / work
            if Pacer._credit < 0:
                Pacer._credit = min(Pacer._credit + seconds / PATIENCE, 0)
        else:  # A little credit is kept, so that one hiccup does not stop the sharing.
            alone = self._pace * work
            Pacer._credit = min(Pacer._credit + alone - seconds, 3 * alone)
