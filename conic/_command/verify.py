"""The task of --verify: check a certificate, and print the whole of its claim."""

import argparse
import decimal
import json
from typing import Any

from conic._certificate import verify
from conic._depth.shapes import heads_between, shape_text
from conic._verify import Verification
from spectral._support import counted

_MAX_DECIMAL_DIGITS = 30


def verify_certificate(args: argparse.Namespace) -> int:
    """Print which bounds the certificate proves. Return the exit status: 0 if it proves both, and else 1."""
    result = verify(args.verify)
    print(json.dumps(result.to_json()) if args.json else verification_text(result))
    return 0 if result else 1


def verification_text(result: Verification) -> str:
    """Return the verdict on the claim, a line for each bound, and then the matrices that the claim is about."""
    lines = [result._verdict]
    also = ""
    if result.depth:
        layers = counted(result.depth["layers"], "layer")
        lines += [f"  It also claims, for {layers}:", *(f"    {line}" for line in _bounds_lines(result.depth))]
        also = f" So do both for {layers}."
    lines += [f"  Failed {failure}." for failure in result.failures]
    if result.failures:
        lines.append("  A bound that fails is not proved by this file. It may still be true.")
    if result.lower:
        lines.append(f"  The lower bound holds: one layer needs at least {counted(result.h_min, 'head')}.{also}")
    if result.upper:
        lines.append(f"  The upper bound holds: one layer can do with {counted(result.h_min, 'head')}.{also}")
    return "\n".join(lines + _subject_lines(result.claim))


def _bounds_lines(bounds: dict[str, Any]) -> list[str]:
    in_all = heads_between(bounds["at_least"], bounds["at_most"])
    return [
        f"{in_all} in all. Layers of {shape_text(bounds['heads_by_layer'])} heads are enough.",
        f"{heads_between(bounds['per_layer_at_least'], bounds['per_layer_at_most'])} in each, if all have as many.",
    ]


def _subject_lines(claim: dict[str, Any]) -> list[str]:
    """Return the claim's processes or curve in full. Eigenvalues need no lines, since the verdict lists them."""
    lines = []
    processes = claim.get("processes", [])
    for index, process in enumerate(processes, start=1):
        stated = process if isinstance(process, dict) else {"matrices": process}
        name = "The process" if len(processes) == 1 else f"Independent factor {index}"
        if "normaliser" in stated:
            lines += ["", f"{name}, exactly. It is generalised, and that no word is negative is not verified."]
        else:
            entry = "the probability of the token and a move from state i to j"
            lines += ["", f"{name}, exactly. Row i, column j: {entry}."]
        tables = {f"Token {token}": matrix for token, matrix in enumerate(stated["matrices"])}
        tables |= {key.capitalize(): [stated[key]] for key in ("stationary", "normaliser") if key in stated}
        lines += _matrix_lines(tables)
    if "curve" in claim:
        lines += ["", "The curve, exactly. Its point at lag k is p_0 C^k."]
        lines += _matrix_lines({"p_0": [claim["curve"]["start"]], "C": claim["curve"]["step"]})
    return lines


def _matrix_lines(matrices: dict[str, list[list[str]]]) -> list[str]:
    """Return each matrix under its title, with the columns of all of them aligned."""
    rows = [row for matrix in matrices.values() for row in matrix]
    shown = _readable({text for row in rows for text in row})
    widths = [max(len(shown[text]) for text in column) for column in zip(*rows, strict=True)]
    lines = []
    for title, matrix in matrices.items():
        lines.append(f"  {title}")
        for row in matrix:
            cells = [shown[text].ljust(width) for text, width in zip(row, widths, strict=True)]
            lines.append(f"    {'  '.join(cells)}".rstrip())
    return lines


def _readable(fractions: set[str]) -> dict[str, str]:
    """Return how to show each fraction: as a decimal if all are short decimals, and else as it is. None is rounded."""
    context = decimal.Context(prec=_MAX_DECIMAL_DIGITS, traps=[decimal.Inexact])
    decimals = {}
    for text in fractions:
        numerator, _, denominator = text.partition("/")
        try:
            decimals[text] = f"{context.divide(decimal.Decimal(numerator), decimal.Decimal(denominator or 1)):g}"
        except decimal.Inexact:
            return {text: text for text in fractions}
    return decimals
