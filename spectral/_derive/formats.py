"""A derivation as text, as a LaTeX document or as JSON."""

import json
import textwrap
from collections.abc import Sequence
from typing import Any

import sympy as sp

from spectral._derive.steps import Derivation, Line, Step
from spectral._numbers.writing import sympy_text
from spectral._support.about import PAPER, stamp
from spectral._support.escaping import latex_text
from spectral._support.notes import Note
from spectral._support.wording import paragraph

_SOURCE = "Equation numbers refer to"
_WIDE_ROW = 70
_TOO_LONG = 10**20


def as_text(derivation: Derivation) -> str:
    blocks = [paragraph(text) for text in _opening(derivation)]
    for heading, notes, steps in _sections(derivation):
        blocks += [f"{heading}\n{'=' * len(heading)}", *notes]
        for step in steps:
            lines = map(_text_line, step.lines) if step.table is None else [textwrap.indent(str(step.table), "  ")]
            blocks.append("\n".join([step.title, *lines]))
    return "\n\n".join([*blocks, paragraph(f'{_SOURCE} "{PAPER}".')])


def as_latex(derivation: Derivation) -> str:
    parts = [
        r"\documentclass{article}",
        r"\usepackage{amsmath,graphicx}",
        r"\usepackage[margin=2cm]{geometry}",
        r"\newsavebox{\formulabox}",
        r"% Displays a formula, shrunk if it is wider than the page.",
        r"\newcommand{\formula}[1]{\sbox{\formulabox}{$\displaystyle #1$}\[\ifdim\wd\formulabox>\linewidth",
        r"  \resizebox{\linewidth}{!}{\usebox{\formulabox}}\else\usebox{\formulabox}\fi\]}",
        r"\renewcommand{\arraystretch}{1.4}",
        r"\raggedright",
        r"\begin{document}",
        *(rf"{latex_text(text)}\par\medskip" for text in _opening(derivation)),
        rf"{_SOURCE} \emph{{{PAPER}}}.",
    ]
    for heading, notes, steps in _sections(derivation):
        parts += [
            rf"\section*{{{latex_text(heading)}}}",
            *(rf"{latex_text(note)}\par" for note in notes),
        ]
        for step in steps:
            parts.append(rf"\subsection*{{{step.title}}}")
            if step.table is not None:
                parts.append(step.table.to_latex().replace("[ht]", "[!ht]", 1))
                continue
            for line in step.lines:
                value, exact = _shown(line)
                relation = "=" if exact else r"\approx"
                parts.append(rf"\formula{{{line.latex} {relation} {_latex_value(value)}}}")
    return "\n".join([*parts, r"\end{document}"])


def as_json(derivation: Derivation) -> str:
    """Expressions are strings that `sympy.sympify` reads; a vector is a list, and a matrix a list of rows."""
    factors = [
        {"name": factor.name, "word": factor.word, "notes": factor.notes}
        | {step.key: _json_step(step) for step in factor.steps}
        for factor in derivation.factors
    ]
    return json.dumps(
        {
            **stamp("derivation"),
            "normalise": derivation.normalise,
            "factors": factors,
            **{step.key: _json_step(step) for step in derivation.lag_curve},
        },
        indent=1,
    )


FORMATS = {"text": as_text, "latex": as_latex, "json": as_json}


def _opening(derivation: Derivation) -> list[str]:
    """Return the first paragraphs: each factor's answer with its caveats, and then the reason."""
    answers = [text for factor in derivation.factors for text in (factor.answer, *_labelled(factor.caveats))]
    return answers + derivation.reasons


def _sections(derivation: Derivation) -> list[tuple[str, list[str], list[Step]]]:
    """Return each heading with the notes that are no caveats, and its steps that have something to show."""
    sections = [
        (f.name, _labelled([note for note in f.notes if note not in f.caveats]), _not_empty(f.steps))
        for f in derivation.factors
    ]
    lag_curve = _not_empty(derivation.lag_curve)
    if len(sections) == 1:
        return [(name, notes, steps + lag_curve) for name, notes, steps in sections]
    numbered = [(f"Factor {n}: {name}", notes, steps) for n, (name, notes, steps) in enumerate(sections, start=1)]
    return [*numbered, ("All factors", [], lag_curve)] if lag_curve else numbered


def _not_empty(steps: list[Step]) -> list[Step]:
    return [step for step in steps if any(not line.value.is_Matrix or line.value.cols for line in step.lines)]


def _labelled(notes: Sequence[str]) -> list[str]:
    return [Note(note).labelled for note in notes]


def _shown(line: Line) -> tuple[Any, bool]:
    """Return the value and whether it is exact. Numbers too long for a page are rounded to 6 digits."""
    roots = line.value.atoms(sp.CRootOf)
    numbers = line.value.atoms(sp.Rational).union(*(root.expr.atoms(sp.Rational) for root in roots))
    if all(max(abs(number.p), number.q) < _TOO_LONG for number in numbers):
        return line.value.xreplace(line.names), True
    value = line.value.xreplace({root: root.eval_approx(50) for root in roots})
    value = value.xreplace({power: power.evalf(50) for power in value.atoms(sp.Pow) if power.is_number})
    return _rounded(value) if not value.is_Matrix else value.applyfunc(_rounded), False


def _rounded(expression: sp.Expr) -> sp.Expr:
    if expression.is_number:
        return expression.evalf(40, chop=True).evalf(6)
    if expression.is_Add or expression.is_Mul:
        constant, rest = expression.as_independent(*expression.free_symbols, as_Add=expression.is_Add)
        lead = [] if constant is expression.identity else [_rounded(constant)]
        return expression.func(*lead, *map(_rounded, expression.make_args(rest)))
    return _rounded(expression.base) ** expression.exp if expression.is_Pow else expression


def _is_wide_row(value: Any) -> bool:
    return bool(value.is_Matrix and value.rows == 1 and len(str(list(value))) > _WIDE_ROW)


def _text_line(line: Line) -> str:
    value, exact = _shown(line)
    lead = f"  {line.text} {'=' if exact else '~'} "
    if not value.is_Matrix:
        body = str(value)
    elif _is_wide_row(value):
        body = "[" + ",\n ".join(map(str, value)) + "]"
    elif value.rows == 1:
        body = str(list(value))
    else:
        body = value.table(sp.StrPrinter())
    return lead + body.replace("\n", "\n" + " " * len(lead))


def _latex_value(value: Any) -> str:
    if _is_wide_row(value):
        return rf"{sp.latex(value.T)}^{{\top}}"
    return str(sp.latex(value))


def _json_step(step: Step) -> Any:
    values = [_json_value(line.value) for line in step.lines]
    if any(line.key for line in step.lines):
        return {line.key: value for line, value in zip(step.lines, values, strict=True)}
    return values if isinstance(step.result, list) else values[0]


def _json_value(value: Any) -> Any:
    if not value.is_Matrix:
        return sympy_text(value)
    # Putting terms in order evaluates them, which for roots without radicals takes seconds.
    rows = [[sympy_text(entry, order="none") for entry in value.row(i)] for i in range(value.rows)]
    return rows[0] if value.rows == 1 else rows
