"""Settings that must be in place before the tests and doctests import SciPy."""

import os

# Without it scikit-learn skips its array API checks.
os.environ["SCIPY_ARRAY_API"] = "1"
