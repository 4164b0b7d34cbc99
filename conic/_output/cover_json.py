"""A cover as JSON, for a program."""

from dataclasses import asdict
from typing import Any

from conic._cover.cover import Cover, built_proof
from conic._output.predictors import assess_predictors
from spectral import PredictorLosses
from spectral._numbers import exact_text
from spectral._support import warnings_among

_LISTED_LAGS = 10


def cover_json(cover: Cover) -> dict[str, Any]:
    """Return the object that `conic-hmin --json` prints. It has rays only if the proof has been built."""
    question = cover._question
    proof = built_proof(cover)
    predictors = assess_predictors(cover)
    notes = [*cover.notes, *predictors.notes]
    answer: dict[str, Any] = {
        "h_min": cover.h_min,
        "h_modes": cover.h_modes,
        "rank": cover.rank,
        "pointed": cover.pointed,
        "first_lag": cover.first_lag,
        "max_lag": cover.max_lag,
        "target": question.target,
        "decided_by": cover.decided_by,
        "certified": {
            "lower": proof is not None and proof.verification.lower,
            "upper": proof is not None and proof.verification.upper,
        },
        "reason": cover.reason,
        "notes": notes,
        "warnings": warnings_among(notes),
    }
    if question.zeta is not None:
        answer = question.claim() | answer
    else:
        answer["process"] = [factor.name for factor in question.factors]
        answer["modes"] = _modes_json(cover)
        answer["predictors"] = _losses_json(predictors.losses)
    if proof and proof.heads:
        answer["rays"] = proof.certificate["upper"]["rays"]
        answer["attention"] = _attention_json(cover)
    return answer


def _modes_json(cover: Cover) -> list[dict[str, float]]:
    return [
        {"real": mode.value.real, "imaginary": mode.value.imag, "multiplicity": mode.multiplicity}
        for mode in cover.modes
    ]


def _losses_json(losses: PredictorLosses | None) -> dict[str, Any] | None:
    if losses is None:
        return None
    return asdict(losses) | {"predicts_badly": losses.predicts_badly}


def _attention_json(cover: Cover) -> list[list[str]]:
    """Return the exact weights at the first lags, as [lag][head]."""
    lags = cover._solution.lags.head(_LISTED_LAGS)
    return [[exact_text(weight) for weight in cover.attention_at(lag)] for lag in lags]
