"""Why a shape suffices.

Give each layer a polynomial Q_l of degree H_l * prod(1 + H_i), over the layers i before it. Take one sequence that is
never negative and has the minimal polynomial Q_l, and advance it by prod(1 + H_i) lags from each head to the next. Then
the virtual heads span every sequence that the product of the Q_l cancels. So it is enough to share the modes among the
layers, such that each group fits its degree and has such a sequence. Factors x fill up the degree, and convolution
commutes, so any order of layers will do.
"""

from collections import Counter

from .claim import Claim
from .depth_lower import virtual_heads
from .depth_modes import Mode
from .exact import Json, field, integer, items, require


def check_suffices(shape: list[int], claim: Claim, modes: list[Mode], proof: Json, one_layer_holds: bool) -> None:
    """Raise `CertificateError` unless the proof shows that heads of this shape write every lag point."""
    kind = field(proof, "kind")
    if kind == "side by side":  # The heads of one layer, in any layers. None reads another.
        require(one_layer_holds, "it rests on the upper bound for one layer")
        require(sum(shape) >= claim.h_min, "the shape has fewer heads than one layer needs")
    elif kind == "delays":  # Q_l is a power of x, and each virtual head attends to one lag.
        require(virtual_heads(shape) >= claim.lag_count, "the shape has fewer virtual heads than there are lags")
    else:
        require(kind == "shared modes", "the construction is of an unknown kind")
        _check_shared_modes(shape, claim, modes, items(field(proof, "layers")))


def _check_shared_modes(shape: list[int], claim: Claim, modes: list[Mode], layers: list[Json]) -> None:
    """Check that the layers hold every mode, that each has room for its own, and that its attention can be >= 0."""
    order = [integer(layer, "heads", 1, max(shape)) for layer in layers]
    require(Counter(order) <= Counter(shape), "the construction has a layer that the shape lacks")

    held: Counter[Mode] = Counter()
    for position, layer in enumerate(layers):
        indices, helper = items(field(layer, "modes")), field(layer, "helper")
        require(all(type(i) is int and 0 <= i < len(modes) for i in indices), "a layer names a mode that is not listed")
        require(type(helper) is bool, "'helper' is neither true nor false")
        group = [modes[i] for i in indices]

        room = order[position] * (1 + virtual_heads(order[:position]))
        require(sum(mode.size for mode in group) + helper <= room, "a layer has no room for its modes")
        # A helper is one more positive mode, larger than all the others, so it carries them. Modes of 0 are delays.
        if not helper and any(mode.high > 0 for mode in group):
            _check_first_carries(group, claim)
        held.update(group)
    require(all(held[mode] >= mode.multiplicity for mode in modes), "a mode is in no layer, or not often enough")


def _check_first_carries(group: list[Mode], claim: Claim) -> None:
    """Check that the first mode is positive, which is enough on a window, and else the Perron-Schaefer condition."""
    carrier, copies = group[0], Counter(group)
    require(carrier.is_positive, "a layer has no helper, and its first mode is not positive")
    if claim.max_lag is not None:
        return
    for mode in copies.keys() - {carrier}:
        require(mode.high <= carrier.low, "a mode is not shown to be as small as the first of its layer")
        is_outgrown = mode.high < carrier.low or copies[mode] <= copies[carrier]
        require(is_outgrown, "a mode ties with the first of its layer, and is repeated more often")
