"""Rays with their attention, for a paper."""

from collections.abc import Callable, Sequence

import sympy as sp


def heads_latex(rays: sp.MatrixBase, attention: Sequence[str], where: str, write: Callable[[sp.Expr], str]) -> str:
    """Return an array with each head's ray b_h and its attention A_h, above a line that says where they hold."""
    rows = []
    for head, weights in enumerate(attention, start=1):
        ray = r",\; ".join(map(write, rays[head - 1, :]))
        rows.append(rf"b_{{{head}}} = \left({ray}\right) & A_{{{head}}}{weights}")
    table = r" \\[4pt] ".join(rows)
    heads = rf"\begin{{array}}{{ll}} {table} \end{{array}}" if rows else r"\text{no head}"
    return with_scope(heads, where)


def with_scope(formula: str, where: str) -> str:
    """Return a formula above a line that says where it holds."""
    return rf"\begin{{array}}{{l}} {formula} \\[4pt] \text{{for }} {where} \end{{array}}"
