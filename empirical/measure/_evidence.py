"""Whether the belief probes are evidence of Bayesian inference."""

import numpy as np

from empirical.measure._diagnosis import DIAGNOSIS
from empirical.measure._measurement import Measured, Measurement, Subject
from empirical.measure._prediction import PREDICTION
from empirical.measure._probes import PROBES
from spectral._support import Document, Note, Section, info

_BEYOND_TOKENS = 0.5  # Of the variance that the `tokens` control leaves, a probe must explain more than this,
_KL_SHARE = 0.25  # and the model's KL must be at most this share of the context-free one.


def objections(found: Measured) -> list[Note]:
    """Return each reason why the probe is no evidence of Bayesian inference."""
    reasons, prediction, share = [], found[PREDICTION], found[PROBES].beyond_tokens
    if np.isnan(share):
        reasons.append(info("linear-belief", "the belief is a linear function of the tokens"))
    elif share <= _BEYOND_TOKENS:
        wording = "it explains {share:.0%} of what the tokens alone leave, which is not over half"
        reasons.append(info("near-tokens", wording, share=max(share, 0)))
    if found[DIAGNOSIS]:
        reasons.append(info("poor-prediction", "the model predicts the stated process badly"))
    elif prediction.trained_kl > _KL_SHARE * prediction.context_free_kl:
        reasons.append(info("near-context-free", "the model's KL is not well below the context-free one"))
    return reasons


def caveats(found: Measured) -> list[Note]:
    """Return each other way in which so good a probe could have come about."""
    probes, notes = found[PROBES], []
    if (untrained := probes.controls.untrained) is not None and 1 - untrained <= 2 * (1 - probes.best_r2) + 1e-3:
        wording = "But an untrained model gives {r2:.3f}, so the architecture alone does about as much."
        notes.append(info("untrained-as-good", wording, r2=untrained))
    if probes.controls.next_token > 0.999:
        wording = "For this process, though, any good predictor holds the belief, however it works inside."
        notes.append(info("belief-in-prediction", wording))
    return notes


def _describe(is_evidence: bool, found: Measured) -> Document:
    probes = found[PROBES]
    if np.isnan(probes.best_r2):
        return Document([])
    verdict = f"The probe is little evidence of Bayesian inference: {', and '.join(objections(found))}."
    if is_evidence:
        share = f"The probe explains {probes.beyond_tokens:.0%} of what the tokens alone leave"
        verdict = " ".join([f"{share}, so it is evidence of Bayesian inference.", *caveats(found)])
    rule = (
        "A probe counts as evidence if it explains over half of the variance that a probe of the tokens alone leaves, "
        "in a model that predicts the stated process well: its KL is at most a quarter of the cost of ignoring the "
        "context, and no other process or setting explains it far better."
    )
    return Document([], reason=[verdict], details=[Section("When a probe is evidence", [rule], folded=True)])


def _take(subject: Subject) -> bool:
    """Return whether the probe speaks for Bayesian inference: it is far above the `tokens` control, in a good model."""
    return not objections(subject.found)


EVIDENCE = Measurement("probe_is_evidence", PROBES.needs, _take, {"probe_is_evidence": ""}, _describe)
