"""Numba: the tuned form of the hot steps, and nothing else.

Each name exported here stands in for the ``@tunable`` function of the same name.
"""
