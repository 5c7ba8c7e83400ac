"""The estimators: validation, parameters and documentation over the parts."""
