"""Each task has one BLAS thread, whether a limit binds a thread or the process."""

import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from threadpoolctl import ThreadpoolController

from skrbm._backends.numba_kernels import _threads

#: In seconds. Only a test that has failed waits so long.
TIMEOUT = 60


class Library:
    """A stand-in for a BLAS with four threads, which keeps its limit in `scope`."""

    user_api, internal_api, prefix = "blas", "mkl", "libblas"

    def __init__(self, scope):
        self.scope, self.filepath = scope(), str(id(self))

    @property
    def num_threads(self):
        return getattr(self.scope, "limit", 4)

    def set_num_threads(self, limit):
        self.scope.limit = limit

    def info(self, **options):
        names = "user_api", "internal_api", "prefix", "filepath", "num_threads"
        return {name: getattr(self, name) for name in names}


@pytest.fixture(
    params=[[threading.local], [SimpleNamespace], [SimpleNamespace, threading.local]],
    ids=["by thread", "by process", "both"],
)
def limits(request, monkeypatch):
    """A function that gives the limits on the thread that calls it."""
    blas = ThreadpoolController()
    blas.lib_controllers = [*map(Library, request.param)]
    monkeypatch.setattr(_threads, "_blas", lambda: blas)
    return lambda: {library.num_threads for library in blas.lib_controllers}


def test_tasks_side_by_side_have_one_thread_each(limits):
    meeting = threading.Barrier(4, timeout=TIMEOUT)

    def task():
        meeting.wait()
        return limits()

    assert _threads.side_by_side(None, [task] * 8) == [{1}] * 8
    assert limits() == {4}


def test_callers_that_overlap_have_one_thread_and_leave_the_limits_as_they_were(limits):
    has_begun, may_end = threading.Event(), threading.Event()

    def outlast_the_first():
        seen = limits()
        has_begun.set()
        may_end.wait(TIMEOUT)
        return seen

    def start_the_second():
        future = pool.submit(_threads.on_one_thread, None, outlast_the_first)
        has_begun.wait(TIMEOUT)
        return future

    with ThreadPoolExecutor(1) as pool:
        second = _threads.on_one_thread(None, start_the_second)
        may_end.set()
        assert second.result() == {1}
        assert pool.submit(limits).result() == limits() == {4}
