"""A state whose column names may be anything, as one that skops can store, and back.

skops writes the keys of a dict as JSON, so as text. And pandas' own scalars, which can
name columns, would tie a file to a version of pandas.
"""

from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np

from skrbm._columns import zones

#: The key that marks a dict as standing for something else, and says for what.
_KIND = "__packed__"
#: The types of keys that survive JSON, which would confuse 1 with "1".
_PLAIN_KEYS: list[set[type]] = [set(), {str}, {int}]


def _timestamp(pandas: Any, instant: np.datetime64, zone: zones.Zone | None) -> Any:
    time = pandas.Timestamp(instant)
    return time.tz_localize("UTC").tz_convert(zones.build(zone)) if zone else time


#: For each of pandas' scalars, how to take it apart, and how to make it of its parts.
_SCALARS: dict[str, tuple[Callable[[Any], list[Any]], Callable[..., Any]]] = {
    "Timestamp": (lambda x: [x.asm8, x.tz and zones.describe(x.tz)], _timestamp),
    "Timedelta": (lambda x: [x.asm8], lambda pandas, x: pandas.Timedelta(x)),
    "Period": (
        lambda x: [x.ordinal, x.freqstr],
        lambda pandas, n, step: pandas.Period(ordinal=n, freq=step),
    ),
    "Interval": (
        lambda x: [x.left, x.right, x.closed],
        lambda pandas, *parts: pandas.Interval(*parts),
    ),
    "NaTType": (lambda x: [], lambda pandas: pandas.NaT),
    "NAType": (lambda x: [], lambda pandas: pandas.NA),
}


def packed(x: Any) -> Any:
    """`x`, with a marked dict for each such scalar, and for each dict of other keys."""
    kind = type(x)
    if kind in (list, tuple):
        return kind(map(packed, x))
    if kind is dict and set(map(type, x)) in _PLAIN_KEYS:
        return {key: packed(value) for key, value in x.items()}
    if kind is dict:
        return {_KIND: "dict", "parts": packed(list(x.items()))}
    if kind.__name__ in _SCALARS and kind.__module__.startswith("pandas"):
        return {_KIND: kind.__name__, "parts": packed(_SCALARS[kind.__name__][0](x))}
    return x


def unpacked(x: Any) -> Any:
    """The inverse of `packed`."""
    if type(x) in (list, tuple):
        return type(x)(map(unpacked, x))
    if type(x) is not dict:
        return x
    if _KIND not in x:
        return {key: unpacked(value) for key, value in x.items()}
    if x[_KIND] == "dict":
        return dict(unpacked(x["parts"]))
    return _SCALARS[x[_KIND]][1](import_module("pandas"), *unpacked(x["parts"]))
