"""How kernels are compiled."""

import sys
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba import types
from numba.core import event
from numba.extending import intrinsic

# Nothing here lets the compiler assume that numbers are finite, so NaN tests work.
_OPTIONS = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"contract", "nsz", "reassoc"},
    "no_cfunc_wrapper": True,
}
#: For helpers that vanish into their callers, and keep the order of their arithmetic.
INLINE_OPTIONS = {**_OPTIONS, "fastmath": {"contract"}, "forceinline": True}
#: Changes with any file of this folder, since kernels hold each other's helpers.
_SOURCES = zlib.crc32(
    b"".join(file.read_bytes() for file in sorted(Path(__file__).parent.glob("*.py")))
)


class _Notice(event.Listener):
    """Tells a terminal, once, why it waits. A cached kernel sets off no event."""

    is_given = False

    def on_start(self, started: event.Event) -> None:
        is_own = __package__ in str(started.data["dispatcher"].py_func.__module__)
        if is_own and not self.is_given and sys.stderr and sys.stderr.isatty():
            self.is_given = True
            print(
                "skrbm is compiling kernels, which later runs reuse.", file=sys.stderr
            )

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _Notice())


def jit(function: Callable[..., Any], **options: Any) -> Any:
    """Compile a kernel at its first call: on one thread, and without the GIL."""
    # Numba renews a cached kernel only when its own file changes, but files it by name.
    constants = [x for x in function.__globals__.values() if type(x) in (int, float)]
    function.__qualname__ += f"_{zlib.crc32(repr(constants).encode(), _SOURCES):x}"
    try:
        return numba.njit(function, cache=True, **_OPTIONS, **options)
    except RuntimeError:  # Neither the package's folder nor the user's is writable.
        return numba.njit(function, **_OPTIONS, **options)


def lean_jit(function: Callable[..., Any]) -> Any:
    """`jit` for a kernel that allocates nothing, and so needs no reference counts."""
    return jit(function, _nrt=False)


def subroutine(function: Callable[..., Any]) -> Any:
    """Compile a part of a kernel: it allocates nothing, and Python cannot call it."""
    return numba.njit(function, no_cpython_wrapper=True, _nrt=False, **_OPTIONS)


def pasted(function: Callable[..., Any]) -> Any:
    """A part that calls large kernels, which each level of calls optimises anew."""
    return numba.njit(function, inline="always")


def inline(function: Callable[..., Any]) -> Any:
    """Compile a helper into each caller, so that a loop around it can vectorise."""
    return numba.njit(function, no_cpython_wrapper=True, **INLINE_OPTIONS)


@intrinsic
def prefer_wide_vectors(typing_context: Any) -> Any:
    """Let the calling kernel's loops use 512-bit registers, where there are any."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        # llvmlite's own `add` accepts only attributes without a value.
        set.add(builder.function.attributes, '"prefer-vector-width"="512"')
        # If it were inlined, its caller's preference would count.
        builder.function.attributes.add("noinline")
        return context.get_dummy_value()

    return types.none(), generate


@intrinsic
def cast(typing_context: Any, value: Any, like: Any) -> Any:
    """`value` in the precision of the number or array `like`.

    A bare Python constant would turn float32 arithmetic into float64.
    """
    result = getattr(like, "dtype", like)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return context.cast(builder, arguments[0], signature.args[0], result)

    return result(value, like), generate


def elementwise(kernel: Any, x: np.ndarray, *arguments: Any) -> np.ndarray:
    """A new array like `x`, filled by ``kernel(x, out, *arguments)`` on flat arrays."""
    out = np.empty(x.shape, x.dtype)
    kernel(x.ravel(), out.ravel(), *arguments)
    return out
