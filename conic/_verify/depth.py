"""The four bounds for several layers. They rest on the count for one layer, and on "Depth" in docs/theory.md.

A shape lists the heads H_l of each layer. A path through the layers takes one head of each or skips it, and applies the
convolution of their attention. So a shape makes prod(1 + H_l) - 1 virtual heads, apart from the path that skips all.

    depth_modes   the roots of the minimal polynomial, each in a disc of its own
    depth_shapes  why a shape is too small, and why one suffices
"""

from collections.abc import Callable
from functools import cache

from .claim import Claim
from .depth_modes import Disc, read_modes
from .depth_shapes import check_suffices, check_too_small
from .exact import CertificateError, Json, field, integer, items, require

_MAX_LAYERS = 128
_MAX_HEADS = 10**6
_BOUNDS = ("at_least", "at_most", "per_layer_at_least", "per_layer_at_most")


def read_depth_claim(claim: Claim, stated: Json) -> dict[str, Json]:
    """Return the bounds that a certificate states, or raise `CertificateError` if they are no valid claim."""
    require(claim.first_lag == 1, "bounds for several layers start at lag 1")
    layers = integer(stated, "layers", 1, _MAX_LAYERS)
    shape = items(field(stated, "heads_by_layer"), layers)
    is_shape = all(type(heads) is int and 0 <= heads <= _MAX_HEADS for heads in shape)
    require(is_shape, "'heads_by_layer' is not a list of numbers of heads")
    bounds = {name: integer(stated, name, 0, _MAX_HEADS) for name in _BOUNDS}
    return {"layers": layers, "heads_by_layer": shape} | bounds


def depth_failures(
    claim: Claim, stated: dict[str, Json], certificate: Json, lower_holds: bool, upper_holds: bool
) -> tuple[list[str], list[str]]:
    """Return why any of the two lower bounds fails, and why any of the two upper bounds does.

    `lower_holds` and `upper_holds` say which bounds of `claim.h_min`, the count for one layer, have been verified.
    """
    layers = stated["layers"]

    @cache
    def modes() -> list[Disc]:
        return read_modes(claim, field(field(certificate, "depth"), "factors"))

    def too_small(shape: list[int]) -> None:
        require(lower_holds, "it rests on the lower bound for one layer")
        check_too_small(shape, claim, modes(), rank=certificate["lower"]["rank"])

    def suffices(shape: list[int], name: str) -> None:
        check_suffices(shape, claim, modes(), field(field(certificate, "depth"), name), upper_holds)

    def at_least(total: int) -> None:
        # Any other shape of fewer than `total` heads has fewer virtual heads than this most even one.
        if total:
            each, extra = divmod(total - 1, layers)
            too_small([each + 1] * extra + [each] * (layers - extra))

    def at_most(total: int) -> None:
        require(sum(stated["heads_by_layer"]) == total, "'heads_by_layer' does not add up to it")
        suffices(stated["heads_by_layer"], "at_most")

    def per_layer_at_least(heads: int) -> None:
        if heads:
            too_small([heads - 1] * layers)

    def per_layer_at_most(heads: int) -> None:
        suffices([heads] * layers, "per_layer_at_most")

    return _failures(stated, at_least, per_layer_at_least), _failures(stated, at_most, per_layer_at_most)


def _failures(stated: dict[str, Json], *checks: Callable[[int], None]) -> list[str]:
    """Run each check on the bound that has its name, and return a line for each that fails."""
    failures = []
    for check in checks:
        try:
            check(stated[check.__name__])
        except CertificateError as error:
            failures.append(f"bound '{check.__name__}': {error}")
    return failures
