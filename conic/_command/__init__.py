"""The `conic-hmin` command."""
