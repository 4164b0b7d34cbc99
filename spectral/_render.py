"""A derivation as text, as a LaTeX document or as JSON."""

import json
import re
from typing import Any

import sympy as sp

from spectral._about import PAPER, stamp
from spectral._derivation import Derivation, Line, Step

_SOURCE = "Equation numbers refer to"
_WIDE_ROW = 70


def as_text(derivation: Derivation) -> str:
    blocks = []
    for heading, notes, steps in _sections(derivation):
        blocks += [f"{heading}\n{'=' * len(heading)}", *notes]
        blocks += ["\n".join([step.title, *map(_text_line, step.lines)]) for step in steps]
    return "\n\n".join([*blocks, f'{_SOURCE} "{PAPER}".'])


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
        rf"\noindent {_SOURCE} \emph{{{PAPER}}}.",
    ]
    for heading, notes, steps in _sections(derivation):
        parts += [
            rf"\section*{{\texttt{{{_escaped(heading)}}}}}",
            *(rf"\texttt{{{_escaped(note)}}}\par" for note in notes),
        ]
        for step in steps:
            parts.append(rf"\subsection*{{{step.title}}}")
            parts += [
                rf"\formula{{{line.latex} = {_latex_value(line.value.xreplace(line.names))}}}" for line in step.lines
            ]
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


def _sections(derivation: Derivation) -> list[tuple[str, list[str], list[Step]]]:
    """Each heading with its notes, and its steps that have something to show."""
    sections = [(f.name, f.notes, [step for step in f.steps if step.lines]) for f in derivation.factors]
    if len(sections) == 1:
        return [(name, notes, steps + derivation.lag_curve) for name, notes, steps in sections]
    numbered = [(f"Factor {n}: {name}", notes, steps) for n, (name, notes, steps) in enumerate(sections, start=1)]
    return [*numbered, ("All factors", [], derivation.lag_curve)]


def _escaped(text: str) -> str:
    """Any text for a typewriter font, which has every ASCII character. Others appear as their Python escapes."""
    return re.sub(
        r"[\\{}$&#^_%~]", lambda match: rf"\symbol{{{ord(match[0])}}}", text.encode("unicode_escape").decode()
    )


def _is_wide_row(value: Any) -> bool:
    return bool(value.is_Matrix and value.rows == 1 and len(str(list(value))) > _WIDE_ROW)


def _text_line(line: Line) -> str:
    lead, value = f"  {line.text} = ", line.value.xreplace(line.names)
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
    return r"[\,]" if value.is_Matrix and not value.cols else str(sp.latex(value))


def _json_step(step: Step) -> Any:
    values = [_json_value(line.value) for line in step.lines]
    if any(line.key for line in step.lines):
        return {line.key: value for line, value in zip(step.lines, values, strict=True)}
    return values if isinstance(step.result, list) else values[0]


def _json_value(value: Any) -> Any:
    if not value.is_Matrix:
        return str(value)
    # Putting terms in order evaluates them, which for roots without radicals takes seconds.
    rows = [[sp.sstr(entry, order="none") for entry in value.row(i)] for i in range(value.rows)]
    return rows[0] if value.rows == 1 else rows
