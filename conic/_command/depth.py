"""What --layers adds to the count: the bounds for several layers, their certificate and their figure."""

from conic._cover.cover import Cover
from conic._depth import Depth
from conic._depth.problem import Problem
from conic._depth.result import find_depth
from spectral import InputError
from spectral._numbers import read_integer


def require_lag_1(first_lag: str | None) -> int:
    """Return 1, the first lag of every bound for several layers. Raise `InputError` if the user asked for 0."""
    if first_lag is not None and read_integer(first_lag, "first lag", 0, 1) == 0:
        raise InputError("--layers counts from lag 1, since the skip connection carries lag 0; drop --first-lag 0")
    return 1


def bounds_beside(cover: Cover, layers: int) -> Depth:
    """Return the bounds for the question of a cover. If its proof is at hand, the verifier confirms them too."""
    bounds = find_depth(Problem(cover._question, cover._solution, cover._built_proof), layers)
    is_certified(bounds)  # It raises if the verifier disagrees, so that no such bound is printed.
    return bounds


def is_certified(bounds: Depth) -> bool:
    """Return whether the verifier has confirmed every bound. No proof is built for one layer if none is at hand."""
    return bounds._problem.early_proof is not None and bool(bounds._proof[1])
