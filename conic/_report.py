"""A cover or a verification, as text for a person and as JSON for a program."""

import textwrap
from collections.abc import Iterable
from decimal import Context
from typing import Any

import sympy as sp

from conic._cover import Cover
from conic._lags import Lags
from conic._verify import Verification
from spectral._numbers import exact_text, short_text
from spectral._terminal import text_table

_JSON_LAGS = 10
_TEXT_LAGS = 6
_TEXT_COLUMNS = 8
_EXACT_BELOW = 10**7


def cover_json(cover: Cover) -> dict[str, Any]:
    certificate = cover.certificate()
    lags = Lags(cover.first_lag, cover.max_lag).head(_JSON_LAGS)
    return {
        "zeta": certificate["claim"]["zeta"],
        "h_min": cover.h_min,
        "h_modes": cover.h_modes,
        "rank": cover.rank,
        "pointed": cover.pointed,
        "first_lag": cover.first_lag,
        "max_lag": cover.max_lag,
        "decided_by": cover.decided_by,
        "certified": {"lower": cover.certified.lower, "upper": cover.certified.upper},
        "reason": cover.reason,
        "notes": list(cover.notes),
        "rays": certificate["upper"]["rays"],
        "attention": [[exact_text(weight) for weight in cover.attention_at(lag)] for lag in lags],
    }


def cover_text(cover: Cover) -> str:
    decider = "the linear program" if cover.decided_by == "lp" else "exact arithmetic"
    per_mode = cover.h_modes if cover.h_modes is not None else "undefined (it needs all lags k >= 0 and no 0)"
    blocks = [
        f"{_claim(cover.certified)}\nPer-mode count: {per_mode}",
        _paragraph(cover.reason),
        f"Decided by {decider}. Lower and upper bound certified in exact arithmetic.",
        *(_paragraph(f"Note: {note}") for note in cover.notes),
    ]
    if cover.h_min:
        blocks += _head_tables(cover)
    return "\n\n".join(blocks)


def verification_json(result: Verification) -> dict[str, Any]:
    return {
        "valid": bool(result),
        "zeta": [exact_text(zeta) for zeta in result.zeta],
        "h_min": result.h_min,
        "first_lag": result.first_lag,
        "max_lag": result.max_lag,
        "certified": {"lower": result.lower, "upper": result.upper},
        "notes": list(result.failures),
    }


def verification_text(result: Verification) -> str:
    lines = [f"{'Verified' if result else 'NOT verified'}: {_claim(result)}"]
    if result.lower:
        lines.append(f"  The lower bound holds: H_min >= {result.h_min}.")
    if result.upper:
        lines.append(f"  The upper bound holds: H_min <= {result.h_min}.")
    return "\n".join([*lines, *(f"  Failed {failure}." for failure in result.failures)])


def _number_text(value: sp.Rational) -> str:
    """Exact where that is short, and else six digits after a tilde."""
    if max(abs(value.numerator), value.denominator) < _EXACT_BELOW:
        return short_text(value)
    return f"~{Context(prec=6).divide(value.numerator, value.denominator):g}"


def _claim(result: Verification) -> str:
    zeta = ", ".join(map(short_text, result.zeta))
    return f"H_min = {result.h_min} for zeta = ({zeta}) on {Lags(result.first_lag, result.max_lag)}"


def _head_tables(cover: Cover) -> list[str]:
    heads = range(min(cover.h_min, _TEXT_COLUMNS))
    zeta = cover.certified.zeta
    rays = text_table(
        ["head", *(f"zeta={short_text(z)}" for z in zeta[:_TEXT_COLUMNS])],
        ([str(h + 1), *_cells(cover.rays[h, :])] for h in heads),
    )
    attention = text_table(
        ["lag", *(f"head {h + 1}" for h in heads)],
        ([str(k), *_cells(cover.attention_at(k))] for k in Lags(cover.first_lag, cover.max_lag).head(_TEXT_LAGS)),
    )
    blocks = [
        f"Rays: what each head writes into each factor\n{rays}",
        f"Attention: each head's weight at the first lags\n{attention}",
    ]
    if max(cover.h_min, len(zeta)) > _TEXT_COLUMNS:
        blocks.append(f"Only the first {_TEXT_COLUMNS} heads and eigenvalues are shown; --json gives all.")
    return blocks


def _cells(row: Iterable[sp.Rational]) -> list[str]:
    return [_number_text(value) for value in list(row)[:_TEXT_COLUMNS]]


def _paragraph(text: str) -> str:
    return textwrap.fill(text, 100, break_long_words=False, break_on_hyphens=False)
