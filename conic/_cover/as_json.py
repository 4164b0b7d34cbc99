"""A cover as JSON, for a program."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from conic._cover.dependence import dependences
from conic._cover.estimate import Estimate
from conic._cover.predictors import assess_predictors
from conic._cover.summary import comparison
from spectral import PredictorLosses
from spectral._numbers import exact_text
from spectral._support import warnings_among

if TYPE_CHECKING:
    from conic._cover.cover import Cover

_LISTED_LAGS = 10


def cover_json(cover: "Cover") -> dict[str, Any]:
    """Return the object that `conic-hmin --json` prints. It has rays only if the proof has been built."""
    question = cover._question
    proof = cover._built_proof
    predictors = assess_predictors(question.factors)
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
        "notes": [str(note) for note in notes],
        "warnings": [str(note) for note in warnings_among(notes)],
    }
    if question.zeta is not None:
        answer = question.claim() | answer
    else:
        answer["process"] = [factor.name for factor in question.factors]
        answer["modes"] = [mode.to_json() for mode in cover.modes]
        answer["predictors"] = _losses_json(predictors.losses)
    if found := dependences(question, cover._solution.lags):
        answer["dependence"] = [dependence.to_json() for dependence in found]
    if cover._estimate:
        answer |= _estimate_json(cover, cover._estimate)
    if proof and proof.heads:
        answer["rays"] = [list(ray) for ray in proof.certificate["upper"]["rays"]]
        answer["attention"] = _attention_json(cover)
    return answer


def _estimate_json(cover: "Cover", estimate: Estimate) -> dict[str, Any]:
    """Return the heads that matter. The keys under "estimate" stay when a trade-off curve sets the first two."""
    return {
        "h_tolerance": estimate.heads,
        "tolerance": estimate.tolerance,
        "sample_size": estimate.sample_size,
        "estimate": {
            "heads": estimate.heads,
            "tolerance": estimate.tolerance,
            "first_lag": estimate.lags.first,
            "max_lag": estimate.lags.last,
            "excess_kl": list(estimate.excess_kl),
            "reason": comparison(cover, estimate),
        },
    }


def _losses_json(losses: PredictorLosses | None) -> dict[str, Any] | None:
    if losses is None:
        return None
    return asdict(losses) | {"predicts_badly": losses.predicts_badly}


def _attention_json(cover: "Cover") -> list[list[str]]:
    """Return the exact weights at the first lags, as [lag][head]."""
    lags = cover._solution.lags.head(_LISTED_LAGS)
    return [[exact_text(weight) for weight in cover.attention_at(lag)] for lag in lags]
