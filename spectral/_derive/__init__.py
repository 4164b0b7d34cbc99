"""The `spectral-derive` command: its steps, and their text, LaTeX and JSON."""
