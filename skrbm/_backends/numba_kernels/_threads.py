"""Threads for kernels: how many may run, and how they keep in step.

Numba's own threads are not used: one of its layers aborts when entered twice, and
another does not survive a fork. For that reason too, no thread outlives a call. They
are plain threads, since an executor refuses work once the main thread has ended.
"""

import os
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from contextvars import ContextVar
from functools import cache, partial
from typing import Any

import joblib
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from threadpoolctl import ThreadpoolController

from skrbm._abandon import ABANDONED
from skrbm._backends.numba_kernels._lanes import LINE

#: After this many spins a thread offers its core, which the other may be waiting for.
MAX_SPINS = 2000
_YIELD = "SwitchToThread" if sys.platform == "win32" else "sched_yield"


# By process, since a fork could copy a lock that another thread holds.
_LOWERING: dict[int, threading.Lock] = {}
# The threads that kernels may use while BLAS is kept to one, or 0 while it is not.
_LENT = ContextVar("lent", default=0)


@cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")


def thread_limit() -> int:
    """As many threads as the user lets BLAS have, by threadpoolctl or joblib."""
    if lent := _LENT.get():
        return lent
    if limits := [blas.num_threads for blas in _blas().lib_controllers]:
        return min(limits)
    # threadpoolctl cannot see Apple's Accelerate. joblib sets this in its workers too.
    wanted = os.environ.get("VECLIB_MAXIMUM_THREADS", "")
    return max(int(wanted), 1) if wanted.isdecimal() else joblib.cpu_count()


def together(tasks: Sequence[Callable[[], Any]], board: Any = None) -> Any:
    """Run the tasks at once, and return the result of the first, which runs here.

    After an error or an interruption, those that `meet` at `board` wait no more, and
    the others end at their next call of `stop_if_abandoned`.
    """
    errors: list[BaseException] = []
    abandoned = threading.Event()

    def give_up(own: int) -> None:
        if board is not None:
            board[own, 0] = np.iinfo(board.dtype).max

    def work(own: int) -> None:
        ABANDONED.set(abandoned)
        try:
            tasks[own]()
        except BaseException as error:
            errors.append(error)
            give_up(own)

    threads = [threading.Thread(target=work, args=[i]) for i in range(1, len(tasks))]
    try:
        for thread in threads:
            thread.start()
        result = tasks[0]()
        give_up(0)
        for thread in threads:
            thread.join()
    finally:
        abandoned.set()
        give_up(0)
        for thread in filter(threading.Thread.is_alive, threads):
            thread.join()
    if errors:
        raise errors[0]
    return result


def side_by_side(like: Any, tasks: Sequence[Callable[[], Any]]) -> list[Any]:
    """The tasks share BLAS's threads out, and so each gets one."""
    results: list[Any] = [None] * len(tasks)
    n_threads, settings = min(len(tasks), thread_limit()), np.geterr()
    if n_threads < 2:
        return [task() for task in tasks]

    def work(first: int) -> None:
        with np.errstate(**settings):  # A new thread would have the defaults.
            results[first::n_threads] = [task() for task in tasks[first::n_threads]]

    # A limit on MKL, or on OpenBLAS with OpenMP, binds only the thread that sets it.
    # Elsewhere it binds the process, and so must last until every share is done.
    shares = [
        partial(on_one_thread, like, partial(work, k), 1) for k in range(n_threads)
    ]
    on_one_thread(like, partial(together, shares))
    return results


def on_one_thread(like: Any, task: Callable[[], Any], n_lent: int = 0) -> Any:
    """BLAS's other threads would spin between products, on cores that kernels can use.

    Those keep their threads, or get `n_lent`.
    """
    with ExitStack() as stack:
        stack.callback(_LENT.reset, _LENT.set(n_lent or thread_limit()))
        # A limit of 1 may be another thread's, and to restore it would make it last.
        with _LOWERING.setdefault(os.getpid(), threading.Lock()):
            wide = [x.filepath for x in _blas().lib_controllers if x.num_threads > 1]
            stack.enter_context(_blas().select(filepath=wide).limit(limits=1))
        return task()


def new_board() -> np.ndarray:
    """Where two threads post how far they are, each on a cache line of its own."""
    return np.zeros((2, 2 * LINE // 8), np.int64)


def _call(builder: Any, name: str, result: Any) -> None:
    kind = ir.FunctionType(result, [])
    builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [])


@intrinsic
def meet(typing_context: Any, board: Any, own: Any, count: Any) -> Any:
    """As thread `own`, post `count` and wait until the other has posted as much.

    What either wrote before is then visible to both. The wait spins, since waking a
    thread takes longer than the work between two meetings.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        array = context.make_array(board)(context, builder, values[0])
        own, count = values[1:]
        mine, theirs = (
            cgutils.get_item_pointer(context, builder, board, array, [row, own.type(0)])
            for row in (own, builder.xor(own, own.type(1)))
        )
        builder.store_atomic(count, mine, "release", 8)
        is_x86 = context.codegen().magic_tuple()[0].startswith("x86")
        spins = cgutils.alloca_once(builder, own.type)
        builder.store(own.type(0), spins)
        wait, done = (builder.append_basic_block(name) for name in ("wait", "done"))
        builder.branch(wait)
        builder.position_at_end(wait)
        n_spins = builder.add(builder.load(spins), own.type(1))
        builder.store(n_spins, spins)
        with builder.if_then(builder.icmp_signed(">", n_spins, own.type(MAX_SPINS))):
            _call(builder, _YIELD, ir.IntType(32))
        if is_x86:
            _call(builder, "llvm.x86.sse2.pause", ir.VoidType())
        posted = builder.load_atomic(theirs, "acquire", 8)
        builder.cbranch(builder.icmp_signed("<", posted, count), wait, done)
        builder.position_at_end(done)
        return context.get_dummy_value()

    return types.none(board, types.int64, types.int64), generate
