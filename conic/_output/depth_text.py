"""The bounds for several layers as text, for a person."""

from typing import Any

from conic._depth import Depth, shape_text, virtual_heads
from conic._depth.shapes import even_shape
from spectral._support import counted, paragraph, text_table

_MAX_ROWS = 10


def depth_text(bounds: Depth, certified: bool) -> str:
    """Return the bounds, the reasons for them, and what each further layer saves."""
    lines = [f"With {counted(bounds.layers, 'layer')}:", *(f"  {line}" for line in bounds_lines(bounds.to_json()))]
    blocks = ["\n".join(lines)]
    if bounds.at_least < bounds.at_most or bounds.per_layer_at_least < bounds.per_layer_at_most:
        blocks.append("The bounds do not meet. Both are proved, and the true number is not known.")
    if bounds.at_most and bounds.layers > 1:
        blocks += [_reasons(bounds), _table_by_layers(bounds)]
    if certified:
        blocks.append("All four bounds are certified in exact arithmetic.")
    return "\n\n".join(blocks)


def bounds_lines(bounds: dict[str, Any]) -> list[str]:
    """Return a line for the heads in all and one for those of each layer, from the JSON of the bounds."""
    shape = shape_text(bounds["heads_by_layer"])
    how = f"as {shape}" if bounds["at_least"] == bounds["at_most"] else f"of which {shape} is known to suffice"
    per_layer = _range(bounds["per_layer_at_least"], bounds["per_layer_at_most"])
    return [
        f"Heads in all: {_range(bounds['at_least'], bounds['at_most'])}, {how}",
        f"Heads in each layer, if all have as many: {per_layer}",
    ]


def _range(low: int, high: int) -> str:
    return str(low) if low == high else f"{low} to {high}"


def _reasons(bounds: Depth) -> str:
    """Return the verdicts on the best shapes of each total, from the one that suffices down to one that does not."""
    shapes = [bounds.heads_by_layer]
    shapes += [even_shape(total, bounds.layers) for total in range(bounds.at_most - 1, bounds.at_least - 2, -1)]
    if bounds.per_layer_at_least < bounds.per_layer_at_most:
        shapes.append((bounds.per_layer_at_least,) * bounds.layers)
    used = dict.fromkeys(tuple(heads for heads in shape if heads) for shape in shapes if any(shape))
    opening = "A head can read earlier heads, so each path through the layers acts as one virtual head."
    return "\n".join([opening, *(paragraph(bounds.explain(shape)) for shape in used)])


def _table_by_layers(bounds: Depth) -> str:
    rows = []
    for layers in range(1, min(bounds.layers, _MAX_ROWS) + 1):
        shape = bounds._problem.smallest_shape(layers)
        total = _range(bounds._problem.fewest_possible(layers), sum(shape))
        each = _range(*bounds._problem.per_layer_bounds(layers))
        used = tuple(heads for heads in shape if heads)
        rows.append([str(layers), total, shape_text(used), str(virtual_heads(shape)), each])
    return text_table(["Layers", "Heads in all", "Shape", "Virtual heads", "Heads in each layer"], rows)
