"""The certificate of the bounds for several layers: that for one layer, with the modes and how they are shared."""

from fractions import Fraction
from typing import Any

from conic._certificate import verify
from conic._depth.shapes import Shape
from conic._depth.verdicts import Judge
from conic._solver.modes import Mode
from conic._verify import DEPTH_FORMAT_VERSION, Verification
from spectral._shared import exact_text


def certify(judge: Judge, bounds: dict[str, Any]) -> tuple[dict[str, Any], Verification]:
    """Return the document that proves the bounds, and what the verifier made of it.

    Raises:
        InputError: The proof for one layer is out of reach.
    """
    one_layer = judge.one_layer_proof
    factors: dict[tuple[Fraction, ...], list[Mode]] = {}
    for mode in dict.fromkeys(judge.modes):
        factors.setdefault(mode.factor, []).append(mode)
    places = {mode: place for place, mode in enumerate(mode for roots in factors.values() for mode in roots)}

    certificate = one_layer.certificate | {
        "format_version": DEPTH_FORMAT_VERSION,
        "claim": one_layer.certificate["claim"] | {"depth": bounds},
        "depth": {
            "factors": [_factor_json(roots) for roots in factors.values()],
            "at_most": _plan_json(judge, tuple(bounds["heads_by_layer"]), places),
            "per_layer_at_most": _plan_json(judge, (bounds["per_layer_at_most"],) * bounds["layers"], places),
        },
    }
    verification = verify(certificate)
    if not verification and not one_layer.missing:
        raise RuntimeError(f"a bug in conic-heads: its own proof failed ({'; '.join(verification.failures)})")
    return certificate, verification


def _factor_json(roots: list[Mode]) -> dict[str, Any]:
    return {
        "polynomial": [exact_text(coefficient) for coefficient in roots[0].factor],
        "multiplicity": roots[0].multiplicity,
        "roots": [
            {"centre": [exact_text(root.real), exact_text(root.imaginary)], "radius": exact_text(root.error)}
            for root in roots
        ],
    }


def _plan_json(judge: Judge, shape: Shape, places: dict[Mode, int]) -> dict[str, Any]:
    """Return why a shape suffices. A mode is named by its place among the roots of all factors."""
    plan = judge.plan(shape)
    assert plan is not None
    if plan.kind != "shared modes":
        return {"kind": plan.kind}
    layers = [
        {"heads": share.heads, "modes": [places[mode] for mode in share.modes], "helper": share.helper}
        for share in plan.shares
    ]
    return {"kind": plan.kind, "layers": layers}
