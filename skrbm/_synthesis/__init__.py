"""What a synthesizer adds to an RBM: people, formats, exact rules, and chains.

Here a table is *cells*: a float matrix in which a category is its number, infinity is
a missing value, and NaN is a cell that a condition leaves free.
"""
