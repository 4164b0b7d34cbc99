"""How many heads several layers need. docs/theory.md has the proofs.

In the order of reading:

    shapes        heads layer by layer, and the virtual heads that they make
    modes         an eigenvalue, exact or in a small disc; `spectrum` finds them
    lower         why a shape is too small
    sharing       how the layers of a shape share the modes, which shows that it suffices
    problem       both together: the verdict on a shape, and the search for the bounds
    construction  the heads as numbers; `attention` proposes weights, and `choice` picks among them
    certificate   the proof of the bounds, for the verifier
    figure        which shapes suffice, and how heads compose
    result        `depth`, and the `Depth` that it returns
"""

from conic._depth.construction import Construction
from conic._depth.result import Depth, depth
from conic._depth.shapes import MAX_LAYERS, Shape, ShapeLike, read_layers, read_shape, shape_text, virtual_heads

__all__ = [
    "MAX_LAYERS",
    "Construction",
    "Depth",
    "Shape",
    "ShapeLike",
    "depth",
    "read_layers",
    "read_shape",
    "shape_text",
    "virtual_heads",
]
