"""Why a shape is too small.

Virtual heads have attention that is never negative, so there must be as many as one layer needs heads. If there are
exactly as many as the rank, each head is made of the curve's own modes, and no two layers share one. Then the modes
must be of a kind that gives every layer attention that is never negative.
"""

import math

from .claim import Claim
from .depth_modes import Mode
from .exact import require


def virtual_heads(shape: list[int]) -> int:
    """Return the number of paths through the layers that pass at least one head."""
    return math.prod(1 + heads for heads in shape) - 1


def check_too_small(shape: list[int], claim: Claim, modes: list[Mode], rank: int) -> None:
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


def _lacks_positive_modes(layers: list[int], copies: list[Mode]) -> bool:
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
