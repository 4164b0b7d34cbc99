"""A derivation as a document, which opens with what attention must compute, and as JSON."""

from typing import Any

import sympy as sp

from spectral._derive.steps import Derivation, FactorDerivation, Line, Step
from spectral._numbers.writing import parameter_text, sympy_text
from spectral._process.lag_curve import LagCurve, rate_texts
from spectral._support import PAPER, Block, Document, Formula, Section, info, listing, note_about, stamp

_ONLY_GENERIC = info(
    "generic_symbols",
    "With symbols, the formulas hold for all but special values, such as those that make a denominator 0. Whether this "
    "sum predicts well is checked only for numbers.",
)
_REASON = (
    "Why: the belief is the chance of each hidden state, given the tokens so far. With no tokens to go by it is pi, "
    "the long-run share of each state. One token {x} moves it by a vector g({x}), and that news fades as the state "
    "moves on by its transition matrix T. Attention can only add up one term for each token, so it treats them as "
    "separate evidence (Eq. 3), where Bayes' rule would combine them."
)
_FACTORS = "The factors are independent, so each has its own belief and its own part of the token."
_GENERALISED = "In a generalised process the belief is no set of chances, but it works in the same way."
_LONGEST_RATE = 60
_WIDE_ROW = 70
_TOO_LONG = 10**20
_MAX_SUMMARY_LINES = 6
_SUMMARY_STEPS = ("eigenvalues", "displacements", "predictors")
_WORD_STEPS = ("word_probability", "belief", "constrained_belief")


def document(derivation: Derivation, explain: bool) -> Document:
    """Return the answer and its doubts, with either the main results or the whole derivation."""
    factors, symbols = derivation.factors, {symbol.name for symbol in derivation.process.free_symbols}
    x = next((letter for letter in "xzyuv" if letter not in symbols), "token")
    answers = [_answer(factor.name, factor.curve, x) for factor in factors]
    doubts = [note_about(f.name, note) if factors[1:] else note for f in factors for note in f.doubts]
    doubts += [*derivation.notes, *([_ONLY_GENERIC] if symbols else [])]
    if not explain:
        closing = "--explain gives the reason and the whole derivation. conic-hmin counts the heads that this takes."
        return Document(answers, doubts, [*_summary(derivation), closing])

    why = [_REASON.format(x=x)]
    if any(factor.generalised for factor in derivation.process.factors):
        why.append(_GENERALISED)
    if factors[1:]:
        why.insert(1, _FACTORS)
        sections = [_section(f"Factor {n}: {f.name}", f, []) for n, f in enumerate(factors, start=1)]
        sections.append(Section("All factors", [*map(_step_section, derivation.lag_curve)]))
    else:
        sections = [_section(factors[0].name, factors[0], derivation.lag_curve)]
    return Document(answers, doubts, [" ".join(why)], [*sections, f'Equation numbers refer to "{PAPER}".'])


def to_json(derivation: Derivation) -> dict[str, Any]:
    """Return what `spectral-derive --format json` prints.

    An expression is text for `sympy.sympify`, in which `k` is the lag. A vector is a list, and a matrix a list of rows.
    A step that does not apply, or is past a limit, is left out.

    - `format`, `format_version`: "conic-heads derivation" and 1
    - `normalise`: "bayes" or "rows"
    - `notes`: remarks on the factors together
    - `lag_curve`: p_k, if each factor has one mode. Otherwise `lag_curve_start` and `lag_curve_step` give p_0 and C
    - `factors`: for each factor, the keys below
    - `name`, `notes`, `word`: its name, how it was read, and its subtokens of the word
    - `matrices`, `transition`, `normaliser`, `stationary`, `start`: T^(x), T, tau, pi and eta_0
    - `eigenvalues`, `projectors`, `nilpotents`, `transition_power`: lambda, P and N for each eigenvalue, and T^k
    - `displacements`: g(x) for each token
    - `word_probability`, `belief`, `update`, `constrained_belief`: for that word
    - `mixed_states`: the Bayes belief after each short word
    - `predictors`, `myopic_entropy`: what `predictor_losses` and `myopic_entropy` give for 10 positions
    """
    factors = [
        {"name": factor.name, "word": factor.word, "notes": factor.notes}
        | {step.key: _json_step(step) for step in factor.steps}
        for factor in derivation.factors
    ]
    opening = stamp("derivation") | {"normalise": derivation.normalise, "notes": derivation.notes, "factors": factors}
    return opening | {step.key: _json_step(step) for step in derivation.lag_curve}


def _answer(name: str, curve: LagCurve, x: str) -> str:
    """Return what attention must compute for one factor, with `x` as the letter for a token."""
    subject = f"For {name}, attention"
    each = f"to the belief for each token {x} that lies k steps back"
    if not curve.start.cols:
        return f"{subject} has nothing to add to the belief: in the long run, one token says nothing of the state."
    if curve.eigenvalues is None:
        rates = ("" if curve.step.free_symbols else "about ") + listing(rate_texts(curve.step), 6)
        return (
            f"{subject} must add g({x}) T^k {each}. As k grows this mixes {curve.step.rows} decay patterns. "
            f"Their eigenvalues, which multiply them at each step, are {rates}."
        )
    (rate,) = curve.eigenvalues
    if rate == 0:
        return f"{subject} must add g({x}) to the belief for the current token {x}, and nothing for earlier tokens."
    if rate == 1:
        return f"{subject} must add g({x}) to the belief for each token {x}, however far back it lies."
    exact = parameter_text(rate)
    if len(exact) > _LONGEST_RATE or (rate.is_Rational and rate.q > 10**12):
        value = f"about {float(rate):.6g}" if rate.is_number else "the long formula that --explain gives"
        return f"{subject} must add zeta^k g({x}) {each}, where zeta is {value}."
    base = exact if exact.replace(".", "").isalnum() else f"({exact})"
    return f"{subject} must add {base}^k g({x}) {each}."


def _summary(derivation: Derivation) -> list[Block]:
    """Return the results for a word that was asked for, or else those main steps that are short.

    Several factors would not fit on a screen, so they get their eigenvalues alone.
    """
    several, blocks = len(derivation.factors) > 1, list[Block]()
    keys = _WORD_STEPS if derivation.has_own_word else _SUMMARY_STEPS[:1] if several else _SUMMARY_STEPS
    for factor in derivation.factors:
        for step in (step for step in factor.steps if step.key in keys):
            # The answer has the eigenvalues that count. Those of a rounded matrix would contradict it.
            if step.key == "eigenvalues" and (derivation.notes or any(x.value.has(sp.CRootOf) for x in step.lines)):
                continue
            if step.table is not None:
                blocks.append(step.table)
                continue
            formulas = [*map(_formula, step.lines)]
            text = "\n".join(formula.text for formula in formulas)
            if derivation.has_own_word or text.count("\n") < _MAX_SUMMARY_LINES:
                title = f"{factor.name}: {step.title}" if several else step.title
                blocks.append(Formula(f"{title}\n{text}", r",\quad ".join(formula.latex for formula in formulas)))
    return blocks


def _section(title: str, factor: FactorDerivation, more: list[Step]) -> Section:
    remarks = [note for note in factor.notes if note not in factor.doubts]
    return Section(title, [*remarks, *map(_step_section, factor.steps + more)])


def _step_section(step: Step) -> Section:
    lines = [line for line in step.lines if not line.value.is_Matrix or line.value.cols]
    return Section(step.title, [*map(_formula, lines)] if step.table is None else [step.table])


def _shown(line: Line) -> tuple[Any, bool]:
    """Return the value and whether it is exact. Numbers too long for a page are rounded to 6 digits."""
    roots = line.value.atoms(sp.CRootOf)
    numbers = line.value.atoms(sp.Rational).union(*(root.expr.atoms(sp.Rational) for root in roots))
    if all(max(abs(number.p), number.q) < _TOO_LONG for number in numbers):
        return line.value.xreplace(line.names or {}), True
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


def _formula(line: Line) -> Formula:
    value, exact = _shown(line)
    if not value.is_Matrix:
        text, latex = str(value), sp.latex(value)
    elif value.rows > 1:
        text, latex = value.table(sp.StrPrinter()), sp.latex(value)
    elif len(text := str(list(value))) > _WIDE_ROW:
        text, latex = "[" + ",\n ".join(map(str, value)) + "]", rf"{sp.latex(value.T)}^{{\top}}"
    else:
        latex = sp.latex(value)
    lead, relation = f"  {line.text} {'=' if exact else '~'} ", "=" if exact else r"\approx"
    return Formula(lead + text.replace("\n", "\n" + " " * len(lead)), f"{line.latex} {relation} {latex}")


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
