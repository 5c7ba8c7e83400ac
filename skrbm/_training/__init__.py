"""The one training loop: which rows, which rates, what is measured, when to stop."""
