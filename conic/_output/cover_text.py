"""A cover as text, for a person."""

from collections.abc import Iterable
from decimal import Context
from typing import TYPE_CHECKING

import sympy as sp

from conic._cover.cover import Cover
from conic._cover.dependence import Dependence, dependences
from conic._cover.explanation import explanation
from conic._cover.predictors import assess_predictors
from conic._cover.summary import caveats, opening, remarks
from conic._output.account import Account
from conic._problem.question import Question
from conic._problem.wording import eigenvalue_text
from spectral import PredictorLosses
from spectral._numbers import short_text
from spectral._support import Block, Cell, Column, Table, counted, listing

if TYPE_CHECKING:
    from conic._solver.general.modes import Mode

_SHOWN_LAGS = 6
_SHOWN = 8  # Of heads, columns and eigenvalues.
_EXACT_BELOW = 10**7


def cover_account(cover: Cover, alone: bool = True) -> Account:
    """Return the report of `conic-hmin`: the answer, its caveats, the reason, and other notes.

    If it stands `alone`, with no other result beside it, the heads follow.
    """
    predictors = assess_predictors(cover._question.factors)
    proof = cover._built_proof

    details: list[Block] = [_how_decided(cover)]
    if cover.h_modes:
        details.append(
            f"Per-mode count: {cover.h_modes}. It takes that many if no head serves eigenvalues of different size."
        )
    if cover._question.factors:
        details += _eigenvalues(cover)
    if predictors.losses:
        details.append(_losses_table(predictors.losses))
    details += map(_dependence_table, dependences(cover._question, cover._solution.lags))
    details += remarks(cover, predictors)
    if alone and cover.h_min and proof and proof.heads:
        details += _head_tables(cover)
    reason = explanation(cover)
    if not alone:
        reason[0] = f"Why H_min is {cover.h_min}: {reason[0]}"
    return Account(opening(cover)[:1], caveats(cover, predictors), reason, details)


def _how_decided(cover: Cover) -> str:
    """Return who found the count, and which of its bounds the verifier has confirmed."""
    decided = f"Decided by {'a linear program' if cover.decided_by == 'lp' else 'exact arithmetic'}."
    proof = cover._built_proof
    proved = []
    if proof and proof.verification.upper:
        proved.append(f"one layer can do with {counted(cover.h_min, 'head')}")
    if proof and proof.verification.lower:
        proved.append("it cannot do with fewer" if proved else "one layer cannot do with fewer heads")
    return (
        f"{decided} A separate check, with no rounding, certifies that {', and that '.join(proved)}."
        if proved
        else decided
    )


def _eigenvalues(cover: Cover) -> list[str]:
    """Return a line with the eigenvalues that count, and one with any others and why they may not."""
    counting = [_mode_text(mode) for mode in cover.modes if mode.multiplicity > 0]
    silent = [_mode_text(mode) for mode in cover.modes if mode.multiplicity == 0]
    if counting == ["0"]:  # A bare 0 would read as "none".
        counting = ["only the eigenvalue 0"]
    lines = [f"Eigenvalues that count: {listing(counting, _SHOWN) or 'none'}"]
    if silent:
        causes = ["no single token sets off"]
        if cover._question.target != "belief":
            causes.append("no prediction sees")
        if cover.first_lag == 1:
            causes.append("act on lag 0 alone")
        lines.append(f"Eigenvalues that {', or that '.join(causes)}: {listing(silent, _SHOWN)}")
    return lines


def _mode_text(mode: "Mode") -> str:
    text = eigenvalue_text(mode.value)
    if mode.multiplicity > 1:
        text += f" (Jordan block of {mode.multiplicity})"
    return text


def _losses_table(losses: PredictorLosses) -> Table:
    rows: list[list[Cell]] = [
        ["ignoring the context", losses.context_free_kl, None],
        ["linear update (Eq. 3)", losses.constrained_kl, losses.constrained_clipped],
        ["best linear", losses.best_linear_kl, losses.best_linear_clipped],
    ]
    contexts = "all" if losses.enumerated else "sampled"
    legend = (
        f"KL is the loss above the best possible prediction, in nats a token over {contexts} contexts of 0 to 9 "
        "tokens. H_min counts the heads of the linear update, which adds up the tokens' separate effects (Eq. 3 of the "
        "paper). The best linear predictor weighs each lag freely. A prediction is clipped where it gives a token a "
        "negative chance."
    )
    columns = [Column("predictor"), Column("KL", ".3e"), Column("clipped", ".1%")]
    return Table("How well the theory predicts this process", columns, rows, [legend], left=1)


def _dependence_table(dependence: Dependence) -> Table:
    rows = [["H_min", str(dependence.h_min), str(dependence.h_independent)]]
    title = f"What the dependence costs in {dependence.process.name}, as one joint process"
    if both := dependence.losses():
        contexts = "all" if all(losses.enumerated for losses in both) else "sampled"
        title += f", in nats a token over {contexts} contexts"
        rows += [
            ["Bayes cross-entropy", *(f"{losses.bayes_cross_entropy:.4f}" for losses in both)],
            ["KL, ignoring the context", *(f"{losses.context_free_kl:.3e}" for losses in both)],
            ["KL, linear update", *(f"{losses.constrained_kl:.3e}" for losses in both)],
            ["KL, best linear", *(f"{losses.best_linear_kl:.3e}" for losses in both)],
        ]
    return Table(title, ["", "dependent", "independent"], rows, left=1)


def _head_tables(cover: Cover) -> list[Block]:
    """Return the table of rays, that of attention, and a remark if they were cut."""
    heads = range(min(cover.h_min, _SHOWN))
    columns = _coordinate_names(cover._question)
    if cover._question.zeta is not None:
        title = "how strongly each head writes to each factor"
    else:
        title = "what each head writes, in units of G_k, the update that a token at lag k makes"
    ray_rows = [[str(head + 1), *_cells(cover.rays[head, :])] for head in heads]
    rays = Table(f"Rays: {title} (one choice of many)", ["head", *columns[:_SHOWN]], ray_rows)

    lags = cover._solution.lags.head(_SHOWN_LAGS)
    attention_rows = [[str(lag), *_cells(cover.attention_at(lag))] for lag in lags]
    header = ["lag", *(f"head {head + 1}" for head in heads)]
    blocks: list[Block] = [rays, Table("Attention: each head's weight at the first lags", header, attention_rows)]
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
