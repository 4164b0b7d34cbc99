"""The bounds for several layers as text, for a person."""

from conic._depth import Depth
from conic._depth.shapes import even_shape
from conic._depth.summary import depth_answer, depth_caveats
from conic._output.account import Account

_HOW_LAYERS_HELP = (
    "Layers save heads because a head can read what a head of an earlier layer wrote. It then applies both patterns of "
    "attention in turn, which makes a new pattern at no cost. Each path through one or more heads is such a virtual "
    "head. Together they must supply every mode (decay pattern) of the process. A shape lists the heads of each layer."
)


def depth_account(bounds: Depth, certified: bool) -> Account:
    """Return the bounds, the reasons for them, and what each further layer saves."""
    layers_matter = bounds.at_most > 0 and bounds.layers > 1
    proof = ["The bounds for several layers are certified in exact arithmetic."] if certified else []
    return Account(
        answer=[depth_answer(bounds)],
        caveats=depth_caveats(bounds),
        reason=[_HOW_LAYERS_HELP, _verdicts(bounds), bounds.table(), *proof] if layers_matter else proof,
    )


def _verdicts(bounds: Depth) -> str:
    """Return the verdicts on the best shapes of each total, from the one that suffices down to one that does not."""
    shapes = [bounds.heads_by_layer]
    shapes += [even_shape(total, bounds.layers) for total in range(bounds.at_most - 1, bounds.at_least - 2, -1)]
    if bounds.per_layer_at_least < bounds.per_layer_at_most:
        shapes.append((bounds.per_layer_at_least,) * bounds.layers)
    used = dict.fromkeys(tuple(heads for heads in shape if heads) for shape in shapes if any(shape))
    return " ".join(map(bounds.explain, used))
