"""Threads for kernels: how many may run, and how they keep in step.

Numba's own threads are not used: one of its layers aborts when entered twice, and
another does not survive a fork. For that reason too, no pool outlives a call.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from threadpoolctl import ThreadpoolController

from skrbm._kernels._lanes import LINE


@cache
def _blas_libraries() -> Any:
    return ThreadpoolController().select(user_api="blas").lib_controllers


def thread_limit() -> int:
    """As many threads as BLAS may use now, which threadpoolctl and joblib set."""
    return min((blas.num_threads for blas in _blas_libraries()), default=1)


def together(
    tasks: Sequence[Callable[[], Any]], board: np.ndarray | None = None
) -> Any:
    """Run the tasks at once, and return the result of the first, which runs here.

    After an interruption, those that `meet` at `board` stop waiting for each other.
    """
    with ThreadPoolExecutor(len(tasks)) as pool:
        try:
            others = [pool.submit(task) for task in tasks[1:]]
            result = tasks[0]()
        finally:
            if board is not None:
                board[0, 0] = np.iinfo(board.dtype).max
        for other in others:
            other.result()
    return result


def new_board() -> np.ndarray:
    """Where two threads post how far they are, each on a cache line of its own."""
    return np.zeros((2, 2 * LINE // 8), np.int64)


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
        wait, done = (builder.append_basic_block(name) for name in ("wait", "done"))
        builder.branch(wait)
        builder.position_at_end(wait)
        if context.codegen().magic_tuple()[0].startswith("x86"):
            nothing = ir.FunctionType(ir.VoidType(), [])
            name = "llvm.x86.sse2.pause"
            builder.call(
                cgutils.get_or_insert_function(builder.module, nothing, name), []
            )
        posted = builder.load_atomic(theirs, "acquire", 8)
        builder.cbranch(builder.icmp_signed("<", posted, count), wait, done)
        builder.position_at_end(done)
        return context.get_dummy_value()

    return types.none(board, types.int64, types.int64), generate
