"""Conditions on symbols, and a count by cases, in words and in LaTeX."""

from collections.abc import Callable, Sequence

import sympy as sp

from conic._problem.heads import with_scope
from spectral._support import counted

Write = Callable[[sp.Expr], str]
"""Gives an expression in LaTeX: `sympy.latex`, or a printer with a caller's settings."""
Cases = list[tuple[int | None, list[list[sp.Rel]]]]
"""Each count with its alternative sets of conditions. The first that holds applies, and the last always holds."""

_LONGEST_LATEX_LINE = 100
_LATEX = {"==": "=", "!=": r"\neq", "<=": r"\leq", ">=": r"\geq"}
_REVERSED = {">": "<", ">=": "<="}


def conditions_text(relations: Sequence[sp.Rel], latex: Write | None = None) -> list[str]:
    """Return each condition. Two bounds on one expression are joined, as in 0 < p <= 1/2."""
    upper_bounds = {each.lhs: each for each in relations if each.rel_op in _REVERSED.values()}
    lower_bounds = {each.lhs: each for each in relations if each.rel_op in _REVERSED and each.lhs in upper_bounds}
    write, operators = (latex, _LATEX) if latex else (str, {"==": "="})
    texts = []
    for relation in relations:
        if relation in lower_bounds.values():
            continue
        words = [relation.lhs, relation.rel_op, relation.rhs]
        if relation in upper_bounds.values() and (lower := lower_bounds.get(relation.lhs)) is not None:
            words = [lower.rhs, _REVERSED[lower.rel_op], *words]
        texts.append(" ".join(operators.get(word, word) if isinstance(word, str) else write(word) for word in words))
    return texts


def all_of(relations: Sequence[sp.Rel], latex: Write | None = None) -> str:
    return (r"\text{ and }" if latex else " and ").join(conditions_text(relations, latex))


def cases_text(cases: Cases) -> list[str]:
    """Return lines such as "1 head   if a + b <= 1". Each alternative has a line of its own."""
    counts = ["no count" if count is None else counted(count, "head") for count, _ in cases]
    width = max(map(len, counts))
    lines = []
    for index, (_, union) in enumerate(cases[:-1]):
        first, *others = map(all_of, union)
        lines.append(f"{counts[index]:<{width}}  {'else if' if index else 'if':>7} {first}")
        lines += [f"{'':<{width}}  {'or if':>7} {other}" for other in others]
    return [*lines, f"{counts[-1]:<{width}}  otherwise"]


def cases_latex(cases: Cases, domain: Sequence[sp.Rel], write: Write, lead: str = "") -> str:
    """Return the count as `cases` after `lead`, and below it the domain."""
    counts = [r"\text{undefined}" if count is None else str(count) for count, _ in cases]
    rows = []
    for index, (_, union) in enumerate(cases[:-1]):
        first, *others = (all_of(part, write) for part in union)
        rows.append(rf"{counts[index]} & \text{{{'else if' if index else 'if'} }} {first}")
        for other in others:
            if len(rows[-1] + other) > _LONGEST_LATEX_LINE:
                rows.append(rf"& \quad \text{{or if }} {other}")
            else:
                rows[-1] += rf" \text{{, or if }} {other}"
    table = r" \\ ".join([*rows, rf"{counts[-1]} & \text{{otherwise}}"])
    body = lead + (rf"\begin{{cases}} {table} \end{{cases}}" if rows else counts[-1])
    return with_scope(body, r",\; ".join(conditions_text(domain, write))) if domain else body
