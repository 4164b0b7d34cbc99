"""Why a shape is too small, and why one suffices.

Too small: virtual heads have attention that is never negative, so there must be as many as one layer needs heads. If
there are exactly as many as the rank, each head is made of the curve's own modes, and no two layers share one. Then the
modes must be of a kind that gives every layer attention that is never negative.

Suffices: give each layer a polynomial Q_l of degree H_l * prod(1 + H_i), over the layers i before it. Take one sequence
that is never negative and has the minimal polynomial Q_l, and advance it by prod(1 + H_i) lags from each head to the
next. Then the virtual heads span every sequence that the product of the Q_l cancels. So it is enough to share the modes
among the layers, such that each group fits its degree and has such a sequence. Factors x fill up the degree, and
convolution commutes, so any order of layers will do.
"""

import math
from collections import Counter

from .claim import Claim
from .depth_modes import Disc
from .exact import Json, field, integer, items, require


def virtual_heads(shape: list[int]) -> int:
    """Return the number of paths through the layers that pass at least one head."""
    return math.prod(1 + heads for heads in shape) - 1


def check_too_small(shape: list[int], claim: Claim, modes: list[Disc], rank: int) -> None:
    """Raise `CertificateError` unless the shape, and any of fewer virtual heads, is shown to be too small.

    It has been verified that one layer needs `claim.h_min` heads or more, and that `rank` points are independent.
    """
    paths = virtual_heads(shape)
    if paths < claim.h_min:
        return
    copies = [mode for mode in modes for _ in range(mode.multiplicity)]
    require(sum(mode.size for mode in copies) == rank, "the polynomial is not shown to be minimal")
    require(paths == rank, "a shape below the bound has a virtual head to spare")

    layers = sorted(heads for heads in shape if heads)
    if claim.max_lag is None:
        require(_lacks_positive_modes(layers, copies), "a shape below the bound may have enough positive modes")
    else:
        require(claim.max_lag >= 2 * rank, "the window is too short to tie each head to the modes")
        usable = sum(not mode.is_negative for mode in copies)
        require(usable < len(layers), "a shape below the bound has a mode that is not negative for each layer")


def _lacks_positive_modes(layers: list[int], copies: list[Disc]) -> bool:
    """Return whether some layers have too few modes to draw on. `layers` is rising.

    The largest modulus in a layer is 0 or one of its modes (Pringsheim's theorem). So at most j layers have a mode
    beyond the (j + 1)-th largest positive one. The others need as many modes up to it as they make virtual heads.
    """
    limits = sorted((mode.high for mode in copies if mode.is_positive), reverse=True)
    for j in range(len(layers)):
        limit = limits[j] if j < len(limits) else 0
        available = sum(mode.size for mode in copies if mode.low <= limit)
        if available < virtual_heads(layers[: len(layers) - j]):
            return True
    return False


def check_suffices(shape: list[int], claim: Claim, modes: list[Disc], proof: Json, one_layer_holds: bool) -> None:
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


def _check_shared_modes(shape: list[int], claim: Claim, modes: list[Disc], layers: list[Json]) -> None:
    """Check that the layers hold every mode, that each has room for its own, and that its attention can be >= 0."""
    order = [integer(layer, "heads", 1, max(shape)) for layer in layers]
    require(Counter(order) <= Counter(shape), "the construction has a layer that the shape lacks")

    held: Counter[Disc] = Counter()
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


def _check_first_carries(group: list[Disc], claim: Claim) -> None:
    """Check that the first mode is positive, which is enough on a window, and else the Perron-Schaefer condition."""
    carrier, copies = group[0], Counter(group)
    require(carrier.is_positive, "a layer has no helper, and its first mode is not positive")
    if claim.max_lag is not None:
        return
    for mode in copies.keys() - {carrier}:
        require(mode.high <= carrier.low, "a mode is not shown to be as small as the first of its layer")
        is_outgrown = mode.high < carrier.low or copies[mode] <= copies[carrier]
        require(is_outgrown, "a mode ties with the first of its layer, and is repeated more often")
