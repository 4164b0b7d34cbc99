"""A cover or a verification, as text for a person and as JSON for a program."""

import textwrap
from collections.abc import Iterable
from dataclasses import asdict
from decimal import Context
from typing import Any

import sympy as sp

from conic._cover.cover import Cover, built_proof
from conic._problem.lags import Lags
from conic._verify import Verification
from spectral import FactoredProcess, InputError, PredictorLosses, predictor_losses
from spectral._numbers import exact_text, short_text
from spectral._support import Note, text_table, warnings_among

_JSON_LAGS = 10
_TEXT_LAGS = 6
_TEXT_COLUMNS = 8
_EXACT_BELOW = 10**7


def cover_json(cover: Cover) -> dict[str, Any]:
    question, proof, losses = cover._question, built_proof(cover), _losses(cover)
    answer: dict[str, Any] = {
        "h_min": cover.h_min,
        "h_modes": cover.h_modes,
        "rank": cover.rank,
        "pointed": cover.pointed,
        "first_lag": cover.first_lag,
        "max_lag": cover.max_lag,
        "target": question.target,
        "decided_by": cover.decided_by,
        "certified": {bound: bool(proof and getattr(proof.verification, bound)) for bound in ("lower", "upper")},
        "reason": cover.reason,
        "notes": [*cover.notes, *_loss_notes(losses)],
        "warnings": warnings_among(cover.notes),
    }
    if question.zeta is not None:
        answer = question.claim() | answer
    else:
        modes = [{"real": m.value.real, "imaginary": m.value.imag, "multiplicity": m.multiplicity} for m in cover.modes]
        predictors = None if isinstance(losses, str) else asdict(losses) | {"predicts_badly": losses.predicts_badly}
        answer |= {"process": [factor.name for factor in question.factors], "modes": modes, "predictors": predictors}
    if proof and proof.heads:
        lags = Lags(cover.first_lag, cover.max_lag).head(_JSON_LAGS)
        answer["rays"] = proof.certificate["upper"]["rays"]
        answer["attention"] = [[exact_text(weight) for weight in cover.attention_at(lag)] for lag in lags]
    return answer


def cover_text(cover: Cover, heads: bool = True) -> str:
    question, proof, losses = cover._question, built_proof(cover), _losses(cover)
    decider = "the linear program" if cover.decided_by == "lp" else "exact arithmetic"
    bounds = [bound for bound in ("lower", "upper") if proof and getattr(proof.verification, bound)]
    certified = f" {' and '.join(bounds).capitalize()} bound certified in exact arithmetic." if bounds else ""
    per_mode = "undefined (it needs all lags k >= 0 and real, simple modes other than 0)"
    blocks = [
        f"H_min = {cover.h_min} for {question.subject} on {Lags(cover.first_lag, cover.max_lag)}\n"
        f"Per-mode count: {per_mode if cover.h_modes is None else cover.h_modes}",
        *(_paragraph(note.labelled) for note in warnings_among(cover.notes)),
        _paragraph(cover.reason),
        f"Decided by {decider}.{certified}",
    ]
    if question.factors:
        blocks.append(_modes_text(cover))
    if not isinstance(losses, str):
        blocks.append(_losses_text(losses))
    notes = [note for note in map(Note, (*cover.notes, *_loss_notes(losses))) if note.severity == "info"]
    blocks += [_paragraph(note.labelled) for note in notes]
    if heads and cover.h_min and proof and proof.heads:
        blocks += _head_tables(cover)
    return "\n\n".join(blocks)


def verification_json(result: Verification) -> dict[str, Any]:
    return {
        "valid": bool(result),
        "subject": result.subject,
        "h_min": result.h_min,
        "first_lag": result.first_lag,
        "max_lag": result.max_lag,
        "certified": {"lower": result.lower, "upper": result.upper},
        "notes": list(result.failures),
    }


def verification_text(result: Verification) -> str:
    claim = f"H_min = {result.h_min} for {result.subject} on {Lags(result.first_lag, result.max_lag)}"
    lines = [f"{'Verified' if result else 'NOT verified'}: {claim}"]
    if result.lower:
        lines.append(f"  The lower bound holds: H_min >= {result.h_min}.")
    if result.upper:
        lines.append(f"  The upper bound holds: H_min <= {result.h_min}.")
    return "\n".join([*lines, *(f"  Failed {failure}." for failure in result.failures)])


def _losses(cover: Cover) -> PredictorLosses | str:
    """The predictors' losses, or why there are none: nothing to say for eigenvalues alone."""
    try:
        return predictor_losses(FactoredProcess(cover._question.factors)) if cover._question.factors else ""
    except InputError as error:
        return f"How well the theory predicts is not computed: {error}."


def _loss_notes(losses: PredictorLosses | str) -> list[str]:
    if isinstance(losses, str):
        return [losses] if losses else []
    badly = (
        "The theory predicts this process badly: the best linear predictor removes less than half of the KL of "
        "ignoring the context. H_min then says little about what a transformer needs."
    )
    return [badly] if losses.predicts_badly else []


def _losses_text(losses: PredictorLosses) -> str:
    rows = [
        ["ignoring the context", f"{losses.context_free_kl:.3e}", ""],
        ["constrained belief (Eq. 3)", f"{losses.constrained_kl:.3e}", f"{losses.constrained_clipped:.1%}"],
        ["best linear", f"{losses.best_linear_kl:.3e}", f"{losses.best_linear_clipped:.1%}"],
    ]
    title = f"KL to Bayes in nats a token, over {'all' if losses.enumerated else 'sampled'} contexts of 0 to 9 tokens"
    return f"{title}\n{text_table(['predictor', 'KL', 'clipped'], rows, left=1)}"


def _modes_text(cover: Cover) -> str:
    def listed(counted: bool) -> str:
        names = [
            f"{m.value.real:.6g}"
            + f"+-{m.value.imag:.6g}j" * bool(m.value.imag)
            + f" (Jordan block of {m.multiplicity})" * (m.multiplicity > 1)
            for m in cover.modes
            if bool(m.multiplicity) == counted
        ]
        more = f" and {len(names) - _TEXT_COLUMNS} more" * (len(names) > _TEXT_COLUMNS)
        return ", ".join(names[:_TEXT_COLUMNS]) + more or "none"

    causes = [
        "no token excites",
        "no prediction sees" * (cover._question.target != "belief"),
        "act on lag 0 alone" * cover.first_lag,
    ]
    silent = ", or that ".join(filter(None, causes))
    lines = (f"Eigenvalues that count: {listed(True)}", f"Eigenvalues that {silent}: {listed(False)}")
    return "\n".join(map(_paragraph, lines))


def _number_text(value: sp.Rational) -> str:
    """Exact where that is short, and else six digits after a tilde."""
    if max(abs(value.numerator), value.denominator) < _EXACT_BELOW:
        return short_text(value)
    return f"~{Context(prec=6).divide(value.numerator, value.denominator):g}"


def _head_tables(cover: Cover) -> list[str]:
    heads, question = range(min(cover.h_min, _TEXT_COLUMNS)), cover._question
    if question.zeta is not None:
        title = "what each head writes into each factor"
        columns = [name for z in question.zeta for name in ([f"Re {z}", f"Im {z}"] if z.imaginary else [f"zeta={z}"])]
    else:
        title = "what each head writes, in the basis of each factor's first lag updates G_k"
        columns = [f"factor {n} G_{k}" for n, part in enumerate(question.parts, 1) for k in range(part.start.cols)]
    rays = text_table(["head", *columns[:_TEXT_COLUMNS]], ([str(h + 1), *_cells(cover.rays[h, :])] for h in heads))
    lags = Lags(cover.first_lag, cover.max_lag).head(_TEXT_LAGS)
    attention = text_table(
        ["lag", *(f"head {h + 1}" for h in heads)], ([str(k), *_cells(cover.attention_at(k))] for k in lags)
    )
    blocks = [f"Rays: {title}\n{rays}", f"Attention: each head's weight at the first lags\n{attention}"]
    if max(cover.h_min, len(columns)) > _TEXT_COLUMNS:
        blocks.append(f"Only the first {_TEXT_COLUMNS} heads and columns are shown; --json gives all.")
    return blocks


def _cells(row: Iterable[sp.Rational]) -> list[str]:
    return [_number_text(value) for value in list(row)[:_TEXT_COLUMNS]]


def _paragraph(text: str) -> str:
    return textwrap.fill(text, 100, break_long_words=False, break_on_hyphens=False)
