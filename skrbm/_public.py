"""Giving a class its public name, which is the one that stored models refer to."""

import inspect
import sys


def claim_exports(package: str) -> None:
    """Make `package` the module of all that is in its ``__all__``.

    pickle and skops store a class by its module, so this lets private files move.
    """
    module = sys.modules[package]
    for name in module.__all__:
        cls = getattr(module, name)
        for member in vars(cls).values():
            # doctest skips a method whose module is not that of its class.
            function = getattr(member, "__func__", member)
            if inspect.isfunction(function) and function.__module__ == cls.__module__:
                function.__module__ = package
        cls.__module__ = package
