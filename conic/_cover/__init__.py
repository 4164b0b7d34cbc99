"""`solve`, and the `Cover` that it returns."""
