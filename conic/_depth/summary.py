"""The bounds for several layers in a sentence, and in a table."""

from typing import TYPE_CHECKING

from conic._depth.shapes import shape_text, virtual_heads
from spectral._support import Cell, Column, Table, counted

if TYPE_CHECKING:
    from conic._depth.result import Depth

_LISTED_LAYERS = 10
_COLUMNS = (
    Column("layers"),
    Column("heads, at least", key="at_least"),
    Column("at most", key="at_most"),
    Column("shape"),
    Column("virtual heads", key="virtual_heads"),
    Column("in each layer, at least", key="per_layer_at_least"),
    Column("at most", key="per_layer_at_most"),
)


def depth_answer(bounds: "Depth") -> str:
    """Return how many heads the layers need in all, and how many each."""
    need = f"{counted(bounds.layers, 'layer needs', 'layers need')} {heads_between(bounds.at_least, bounds.at_most)}"
    about = f"for {bounds._problem.question.subject} on {bounds._problem.count.lags}"
    if bounds.layers == 1 or not bounds.at_most:
        return f"{need} {about}."
    used = [heads for heads in bounds.heads_by_layer if heads]
    if len(used) == 1:
        shape = f"One layer of {counted(used[0], 'head')} is enough"
    else:
        shape = f"Layers of {shape_text(tuple(used))} heads are enough"
    spare = ", with none in any other layer" if len(used) < bounds.layers else ""
    each = heads_between(bounds.per_layer_at_least, bounds.per_layer_at_most)
    return f"{need} in all {about}. {shape}{spare}. If all layers have as many heads, each needs {each}."


def depth_caveats(bounds: "Depth") -> list[str]:
    """Return a sentence if a pair of bounds does not meet."""
    if bounds.at_least < bounds.at_most or bounds.per_layer_at_least < bounds.per_layer_at_most:
        return ["The bounds do not meet. Both ends of a range are proved, and the true number is not known."]
    return []


def heads_between(low: int, high: int) -> str:
    """Return "2 heads" or "2 to 3 heads"."""
    return counted(low, "head") if low == high else f"{low} to {high} heads"


def depth_table(bounds: "Depth") -> Table:
    """Return a row for each of the first numbers of layers, and for the number that was asked for."""
    problem = bounds._problem
    rows: list[list[Cell]] = []
    for layers in [*range(1, min(bounds.layers, _LISTED_LAYERS + 1)), bounds.layers]:
        shape = problem.smallest_shape(layers)
        used = shape_text(tuple(heads for heads in shape if heads) or (0,))
        totals = [problem.fewest_possible(layers), sum(shape)]
        rows.append([layers, *totals, used, virtual_heads(shape), *problem.per_layer_bounds(layers)])
    return Table("The heads that each number of layers needs", _COLUMNS, rows)
