"""Normalising constants, and what is needed to score rows."""
