"""The user's table to the units' arrays, and back."""
