"""The grid that the report's figures share."""

from typing import Any

from matplotlib.figure import Figure


def panels(rows: int, columns: int, width: float = 4.4, height: float = 3.3) -> tuple[Figure, Any]:
    """Return a figure and its grid of axes, each of about this size in inches."""
    figure = Figure(figsize=(width * columns, height * rows), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False)
