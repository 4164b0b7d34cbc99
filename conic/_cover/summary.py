"""The answer in a few sentences, which open the command's report and a notebook's display."""

from typing import TYPE_CHECKING

from conic._cover.estimate import LEAST_TOLERANCE, NEGLIGIBLE_SHARE, Estimate
from conic._cover.explanation import explanation
from conic._cover.notes import Caveat
from conic._cover.predictors import Predictors, assess_predictors
from spectral._process import free_parameters, why_inexact
from spectral._support import Note, counted

if TYPE_CHECKING:
    from conic._cover.cover import Cover


# The terms of the theory that some notes use.
_TERMS = {
    "lag point": "A lag point is the list of weights that the decay patterns give one lag.",
    "condition number": "(A ray is what a head writes, and that number is how much the rays magnify errors.)",
    "moduli": "Moduli are the eigenvalues' absolute values.",
}


def exact_headline(cover: "Cover") -> str:
    """Return H_min, with what it was counted for."""
    headline = f"H_min = {cover.h_min} for {cover._question.subject} on {cover._solution.lags}"
    if cover._estimate:
        return f"{headline}: the exact count of the numbers as given."
    return f"{headline}: in theory, one layer needs {counted(cover.h_min, 'attention head')}."


def estimate_headline(estimate: Estimate) -> str:
    """Return how many heads matter."""
    verb = "brings" if estimate.heads == 1 else "bring"
    heads = f"{counted(estimate.heads, 'head')} {verb} all but a negligible loss"
    return f"{heads} for {estimate.process.name} (one layer, {estimate.lags})."


def estimate_evidence(estimate: Estimate) -> str:
    """Return the loss that those heads leave, and why it counts as negligible."""
    gain = f"By estimate, attention can lower the loss by {estimate.gain:.2g} nats a token"
    if estimate.heads > 0:
        verb = "leaves" if estimate.heads == 1 else "leave"
        gain += f", and {counted(estimate.heads, 'head')} {verb} {estimate.excess_kl[-1]:.2g} of that"
    level = f"{gain}. Negligible means below {estimate.tolerance:.2g}"
    if estimate.sample_size is not None:
        fit = f"{counted(free_parameters(estimate.process), 'parameter')} to {estimate.sample_size:,} tokens"
        return f"{level}, which a fit of {fit} gains from noise alone."
    if estimate.given_tolerance is not None:
        return f"{level}, the tolerance that was given."
    if estimate.tolerance > LEAST_TOLERANCE:
        level += f", which is {NEGLIGIBLE_SHARE:.0%} of the gain"
    return f"{level}. For a fit, --sample-size N sets that level from the noise of its N tokens."


def comparison(cover: "Cover", estimate: Estimate) -> str:
    """Return why the exact count and the estimate differ, or that they agree."""
    cause = why_inexact(estimate.process)
    sentences = [f"The numbers are only estimates: {cause}."] if cause else []
    if estimate.heads == cover.h_min:
        return " ".join([*sentences, "The two counts agree."])

    on_same_lags = cover._solution.count_on(estimate.lags)
    sentences.append("The two counts differ.")
    if on_same_lags != cover.h_min:
        sentences.append(f"On {estimate.lags} alone, the exact count is {on_same_lags}.")
    if estimate.heads == 0 < on_same_lags and estimate.lags.first == 1:
        sentences.append(
            "H_min counts the heads of the belief update (Eq. 3). For predicting the next token, earlier tokens add "
            "next to nothing to the current one, which the skip connection carries."
        )
    elif estimate.heads < on_same_lags:
        sentences.append(
            "H_min pays for every distinct eigenvalue, however weak it is or however close to another, and noise or "
            f"rounding splits repeated eigenvalues and makes new ones. On {estimate.lags} the further heads gain next "
            "to nothing."
        )
    elif estimate.heads > on_same_lags:
        sentences.append(
            "H_min counts the heads of the belief update (Eq. 3), and the best linear prediction has more lag patterns."
        )
    return " ".join(sentences)


def opening(cover: "Cover") -> list[str]:
    """Return the answer as paragraphs. For an inexact process the heads that matter come before the exact count."""
    estimate = cover._estimate
    if estimate is None:
        return [exact_headline(cover)]
    return [
        estimate_headline(estimate),
        estimate_evidence(estimate),
        exact_headline(cover),
        comparison(cover, estimate),
    ]


def caveats(cover: "Cover", predictors: Predictors) -> list[str]:
    """Return what follows the first paragraph of `opening`: doubts about the theory, and then other counts."""
    urgent = sorted(filter(_is_urgent, cover.notes), key=lambda note: note.severity != "warning")
    return [*predictors.caveats, *opening(cover)[1:], *map(_with_terms, urgent)]


def remarks(cover: "Cover", predictors: Predictors) -> list[str]:
    """Return the notes that are no caveats."""
    not_computed = predictors.notes if predictors.losses is None else ()
    return [_with_terms(note) for note in [*cover.notes, *not_computed] if not _is_urgent(note)]


def overview(cover: "Cover") -> list[str]:
    """Return the paragraphs that a notebook shows: the answer, its caveats, its reason and the other notes."""
    predictors = assess_predictors(cover._question.factors)
    return [opening(cover)[0], *caveats(cover, predictors), *explanation(cover), *remarks(cover, predictors)]


def _is_urgent(note: Note) -> bool:
    return note.severity == "warning" or isinstance(note, Caveat)


def _with_terms(note: Note) -> str:
    return " ".join([note.labelled, *(meaning for term, meaning in _TERMS.items() if term in note)])
