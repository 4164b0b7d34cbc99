"""A cover as text, for a person."""

from collections.abc import Iterable
from decimal import Context
from typing import TYPE_CHECKING

import sympy as sp

from conic._cover.cover import Cover
from conic._cover.dependence import Dependence, dependences
from conic._cover.predictors import assess_predictors
from conic._cover.summary import comparison, estimate_evidence, estimate_headline, exact_headline
from conic._problem.question import Question
from conic._problem.wording import eigenvalue_text
from spectral import PredictorLosses
from spectral._numbers import short_text
from spectral._support import listing, paragraph, text_table, warnings_among

if TYPE_CHECKING:
    from conic._solver.general.modes import Mode

_SHOWN_LAGS = 6
_SHOWN = 8  # Of heads, columns and eigenvalues.
_EXACT_BELOW = 10**7


def cover_text(cover: Cover, show_heads: bool = True) -> str:
    """Return the report of `conic-hmin`: the answer, any warnings, the reason, other notes, and the heads."""
    predictors = assess_predictors(cover._question.factors)
    notes = [*cover.notes, *predictors.notes]
    proof = cover._built_proof

    blocks = _answer(cover)
    # An estimate of the loss rests on the linear predictor, so its failure must not wait for the end.
    first_notes = [*warnings_among(notes), *(predictors.notes if cover._estimate else ())]
    blocks += [paragraph(note.labelled) for note in first_notes]
    blocks += [paragraph(cover.reason), _how_decided(cover)]
    if cover._question.factors:
        blocks.append(_eigenvalues(cover))
    if predictors.losses:
        blocks.append(_losses_table(predictors.losses))
    blocks += map(_dependence_table, dependences(cover._question, cover._solution.lags))
    blocks += [paragraph(note.labelled) for note in notes if note not in first_notes]
    if show_heads and cover.h_min and proof and proof.heads:
        blocks += _head_tables(cover)
    return "\n\n".join(blocks)


def _answer(cover: Cover) -> list[str]:
    """Return the opening blocks. For an inexact process the heads that matter come before the exact count."""
    undefined = "undefined (it needs all lags k >= 0 and real, simple modes other than 0)"
    exact = f"{exact_headline(cover)}\nPer-mode count: {undefined if cover.h_modes is None else cover.h_modes}"
    estimate = cover._estimate
    if estimate is None:
        return [exact]
    heads_that_matter = f"{estimate_headline(estimate)}\n{paragraph(estimate_evidence(estimate))}"
    return [heads_that_matter, exact, paragraph(comparison(cover, estimate))]


def _how_decided(cover: Cover) -> str:
    """Return who found the count, and which of its bounds the verifier has confirmed."""
    decider = "the linear program" if cover.decided_by == "lp" else "exact arithmetic"
    proof = cover._built_proof
    bounds = []
    if proof and proof.verification.lower:
        bounds.append("lower")
    if proof and proof.verification.upper:
        bounds.append("upper")
    if not bounds:
        return f"Decided by {decider}."
    return f"Decided by {decider}. {' and '.join(bounds).capitalize()} bound certified in exact arithmetic."


def _eigenvalues(cover: Cover) -> str:
    """Return a line with the eigenvalues that count, and one with the others and why they may not."""
    counted = [_mode_text(mode) for mode in cover.modes if mode.multiplicity > 0]
    silent = [_mode_text(mode) for mode in cover.modes if mode.multiplicity == 0]
    causes = ["no token excites"]
    if cover._question.target != "belief":
        causes.append("no prediction sees")
    if cover.first_lag == 1:
        causes.append("act on lag 0 alone")
    lines = [
        f"Eigenvalues that count: {listing(counted, _SHOWN) or 'none'}",
        f"Eigenvalues that {', or that '.join(causes)}: {listing(silent, _SHOWN) or 'none'}",
    ]
    return "\n".join(paragraph(line) for line in lines)


def _mode_text(mode: "Mode") -> str:
    text = eigenvalue_text(mode.value)
    if mode.multiplicity > 1:
        text += f" (Jordan block of {mode.multiplicity})"
    return text


def _losses_table(losses: PredictorLosses) -> str:
    rows = [
        ["ignoring the context", f"{losses.context_free_kl:.3e}", ""],
        ["constrained belief (Eq. 3)", f"{losses.constrained_kl:.3e}", f"{losses.constrained_clipped:.1%}"],
        ["best linear", f"{losses.best_linear_kl:.3e}", f"{losses.best_linear_clipped:.1%}"],
    ]
    contexts = "all" if losses.enumerated else "sampled"
    table = text_table(["predictor", "KL", "clipped"], rows, left=1)
    return f"KL to Bayes in nats a token, over {contexts} contexts of 0 to 9 tokens\n{table}"


def _dependence_table(dependence: Dependence) -> str:
    rows = [["H_min", str(dependence.h_min), str(dependence.h_independent)]]
    title = f"What the dependence costs in {dependence.process.name}, as one joint process"
    if both := dependence.losses():
        contexts = "all" if all(losses.enumerated for losses in both) else "sampled"
        title += f", in nats a token over {contexts} contexts"
        rows += [
            ["Bayes cross-entropy", *(f"{losses.bayes_cross_entropy:.4f}" for losses in both)],
            ["KL, ignoring the context", *(f"{losses.context_free_kl:.3e}" for losses in both)],
            ["KL, constrained belief", *(f"{losses.constrained_kl:.3e}" for losses in both)],
            ["KL, best linear", *(f"{losses.best_linear_kl:.3e}" for losses in both)],
        ]
    return f"{paragraph(title)}\n{text_table(['', 'dependent', 'independent'], rows, left=1)}"


def _head_tables(cover: Cover) -> list[str]:
    """Return the table of rays, that of attention, and a remark if they were cut."""
    heads = range(min(cover.h_min, _SHOWN))
    columns = _coordinate_names(cover._question)
    if cover._question.zeta is not None:
        title = "what each head writes into each factor"
    else:
        title = "what each head writes, in the basis of each factor's first lag updates G_k"
    ray_rows = [[str(head + 1), *_cells(cover.rays[head, :])] for head in heads]
    rays = text_table(["head", *columns[:_SHOWN]], ray_rows)

    lags = cover._solution.lags.head(_SHOWN_LAGS)
    attention_rows = [[str(lag), *_cells(cover.attention_at(lag))] for lag in lags]
    attention = text_table(["lag", *(f"head {head + 1}" for head in heads)], attention_rows)

    blocks = [f"Rays: {title}\n{rays}", f"Attention: each head's weight at the first lags\n{attention}"]
    if max(cover.h_min, len(columns)) > _SHOWN:
        blocks.append(f"Only the first {_SHOWN} heads and columns are shown; --json gives all.")
    return blocks


def _coordinate_names(question: Question) -> list[str]:
    """Return a name for each coordinate of the lag curve."""
    names = []
    if question.zeta is None:
        for number, part in enumerate(question.parts, start=1):
            names += [f"factor {number} G_{lag}" for lag in range(part.start.cols)]
    else:
        for zeta in question.zeta:
            names += [f"Re {zeta}", f"Im {zeta}"] if zeta.imaginary else [f"zeta={zeta}"]
    return names


def _cells(row: Iterable[sp.Rational]) -> list[str]:
    return [_number_text(value) for value in list(row)[:_SHOWN]]


def _number_text(value: sp.Rational) -> str:
    """Return the exact number where that is short, and else six digits after a tilde."""
    if max(abs(value.numerator), value.denominator) < _EXACT_BELOW:
        return short_text(value)
    return f"~{Context(prec=6).divide(value.numerator, value.denominator):g}"
