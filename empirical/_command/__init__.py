"""The `empirical-validate` and `empirical-analyze` commands."""
