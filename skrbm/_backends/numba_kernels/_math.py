"""Elementary functions for kernels, in the precision of their argument.

The C library's are calls, which stop a loop from being vectorised. These are plain
arithmetic, good to a few units in the last place, and they pass NaN on.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic, overload

from skrbm._backends.numba_kernels._compile import INLINE_OPTIONS, cast, inline

# log 2 in two parts. The first is so short that its whole multiples are exact.
_LOG_2_HIGH = 0.693359375
_LOG_2_LOW = -2.1219444005469058e-4


def _for_each_precision(build: Callable[[Any], Any]) -> Any:
    """A function of one float, whose body is ``build(np.float32 or np.float64)``."""

    def function(x: Any) -> Any:
        raise TypeError(f"{build.__name__} can only be called from a kernel.")

    @overload(function, jit_options=INLINE_OPTIONS, strict=False)
    def choose(x: Any) -> Any:
        return build(np.float32 if x == types.float32 else np.float64)

    return function


@intrinsic
def reinterpret(typing_context: Any, x: Any) -> Any:
    """A float's bits as an integer of its size, or the reverse."""
    kind = "int" if isinstance(x, types.Float) else "float"
    result = getattr(types, f"{kind}{x.bitwidth}")

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(result))

    return result(x), generate


@intrinsic
def _polynomial(typing_context: Any, x: Any, coefficients: Any) -> Any:
    """Σ coefficients[k]·xᵏ by Horner's rule, unrolled."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        value, terms = arguments
        total = builder.extract_value(terms, len(coefficients) - 1)
        for k in reversed(range(len(coefficients) - 1)):
            total = builder.fmul(total, value)
            total = builder.fadd(total, builder.extract_value(terms, k))
        return total

    return x(x, coefficients), generate


@_for_each_precision
def _tame_exp(real: Any) -> Any:
    """eˣ = 2ⁿ·eʳ with |r| ≤ ½ log 2, where that is a normal number."""
    info, single = np.finfo(real), real is np.float32
    whole, shift = np.int32 if single else np.int64, info.nmant
    series = tuple(real(1 / math.factorial(k)) for k in range(8 if single else 14))
    # Adding this rounds to a whole number, and leaves its exponent in the last bits.
    rounder = real(1.5 * 2**shift + info.maxexp - 1)
    log2_e, high, low = real(1 / math.log(2)), real(_LOG_2_HIGH), real(_LOG_2_LOW)

    def body(x: Any) -> Any:
        rounded = x * log2_e + rounder
        n = rounded - rounder
        power = reinterpret(whole(reinterpret(rounded) << shift))
        return _polynomial(x - n * high - n * low, series) * power

    return body


@_for_each_precision
def exp(real: Any) -> Any:
    """eˣ, which is 0 where it would be denormal."""
    info = np.finfo(real)
    lowest = real((info.minexp + 0.5) * math.log(2))
    highest = real((info.maxexp - 0.51) * math.log(2))
    zero, infinity = real(0), real(np.inf)

    def body(x: Any) -> Any:
        result = _tame_exp(zero if x < lowest else x)
        result = zero if x < lowest else result
        return infinity if x > highest else result

    return body


@_for_each_precision
def log(real: Any) -> Any:
    """log x = n log 2 + 2 artanh((m − 1)/(m + 1)), where x = 2ⁿ·m and √½ ≤ m < √2."""
    info, single = np.finfo(real), real is np.float32
    whole, shift = np.int32 if single else np.int64, info.nmant
    series = tuple(real(2 / (2 * k + 1)) for k in range(5 if single else 11))
    root_half = real(math.sqrt(0.5)).view(whole)
    tiny, lift, high, low = (
        info.tiny,
        real(2**shift),
        real(_LOG_2_HIGH),
        real(_LOG_2_LOW),
    )
    zero, one, infinity, nan = real(0), real(1), real(np.inf), real(np.nan)

    def body(x: Any) -> Any:
        bits = reinterpret(x * (lift if x < tiny else one))
        exponent = whole(whole(bits - root_half) >> shift)
        m = reinterpret(whole(bits - (exponent << shift)))
        n = real(np.int32(exponent - (shift if x < tiny else 0)))
        s = (m - one) / (m + one)
        result = n * high + (s * _polynomial(s * s, series) + n * low)
        result = result if x < infinity else x
        result = -infinity if x == zero else result
        return nan if x < zero else result

    return body


@_for_each_precision
def cos_turns(real: Any) -> Any:
    """cos 2πx for x in [0, 1], as the sine of an angle within ±π/2."""
    orders = range(1, 15 if real is np.float32 else 25, 2)
    series = tuple(
        real((-1) ** (k // 2) * math.tau**k / math.factorial(k)) for k in orders
    )
    half, quarter = real(0.5), real(0.25)

    def body(x: Any) -> Any:
        turns = abs(x - half) - quarter
        return turns * _polynomial(turns * turns, series)

    return body


@inline
def log1p(x: Any) -> Any:
    """log(1 + x), with the rounding error of that sum put back."""
    one = cast(1, x)
    total = one + x
    error = (x - (total - one)) / total
    return log(total) + (error if error == error else cast(0, x))


@inline
def _odds_against(x: Any) -> Any:
    """e⁻ˣ, which stops so far short of the denormal numbers that its inverse does."""
    limit = cast(80 if cast(1, x) + cast(1e-10, x) == cast(1, x) else 700, x)
    x = limit if x > limit else x
    return _tame_exp(limit if -x > limit else -x)


@inline
def logistic(x: Any) -> Any:
    """1 / (1 + e⁻ˣ)."""
    return cast(1, x) / (cast(1, x) + _odds_against(x))


@inline
def is_on(x: Any, draw: Any) -> Any:
    """Whether a uniform `draw` is under `logistic`, without its division."""
    return draw * (cast(1, x) + _odds_against(x)) < cast(1, x)


@inline
def tail_of(x: Any) -> Any:
    """e^−|x|, to within the rounding of 1 plus it."""
    size = abs(x)
    return _tame_exp(-(cast(60, x) if size > cast(60, x) else size))


@inline
def log1p_exp(x: Any) -> Any:
    """log(1 + eˣ)."""
    return (x if x > 0 else cast(0, x)) + log1p(exp(-abs(x)))
