"""The rule that turns the heads' gains into a verdict. docs/verdict.md explains it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from empirical._configuration.shapes import Shape, shape_text
from empirical._experiment.gains import TrainedGain, heads_a_layer, models_text
from empirical._experiment.prediction import Prediction
from spectral._support import counted

Verdict = Literal["confirmed", "refuted", "unresolved"]
Remedy = Literal["seeds", "steps", "heads", "nothing"]

CONVERGED_KL = 1e-4
ESTIMATE_MARGIN = 10  # With an MLP, the estimated cost of a missing head has been about this many times too high.


class Judgement(NamedTuple):
    """A verdict, why it was reached, and for "unresolved" what would settle it."""

    verdict: Verdict
    reason: str
    remedy: Remedy | None = None


@dataclass(frozen=True)
class Evidence:
    """Everything that the rule reads.

    Attributes:
        gains: The measured gains, each with what the prediction requires of it.
        prediction: What the theory said before training.
        tolerance: The smallest gain that matters.
        lowest: The lowest KL of any model, or None if all diverged.
        still_falling: Whether the loss of the predicted models was still falling when training ended.
        linear_part: For the theory's own models, a function that measures how much of a shape's KL a linear
            predictor would remove. For other models it is None.
    """

    gains: Sequence[TrainedGain]
    prediction: Prediction
    tolerance: float
    lowest: float | None
    still_falling: bool = False
    linear_part: Callable[[Shape], float] | None = None

    def claimed(self, claim: str) -> list[TrainedGain]:
        """Return the gains of which the prediction requires this status."""
        return [gain for gain in self.gains if gain.claim == claim]


def converged(kl: float, best_linear_kl: float) -> bool:
    """Return whether a loss is low enough for the model to say anything about the theory."""
    return kl <= max(CONVERGED_KL, 2 * best_linear_kl)


def judge(evidence: Evidence) -> Judgement:
    """Return the verdict on a sweep over head counts or shapes."""
    if obstacle := _obstacle(evidence):
        return obstacle
    contrary = [_later_head_pays(gain, evidence) for gain in evidence.claimed("idle") if gain.status == "pays"]
    contrary += [_needed_head_is_idle(gain, evidence) for gain in evidence.claimed("pays") if gain.status == "idle"]
    for judgement in contrary:
        if judgement.verdict == "refuted":
            return judgement
    if contrary:
        return contrary[0]
    return _too_small(evidence) or _missing(evidence) or _open_interval(evidence) or _confirmed(evidence)


def _obstacle(evidence: Evidence) -> Judgement | None:
    """Return why no comparison of these models could test the prediction, or None if one could."""
    losses = evidence.prediction.losses
    if evidence.lowest is None:
        return Judgement("unresolved", "Every model diverged.", "seeds")
    if not converged(evidence.lowest, losses.best_linear_kl):
        reason = (
            f"Training did not converge: the best KL, {evidence.lowest:.1e}, is above both {CONVERGED_KL:.0e} and "
            f"twice the best linear predictor's {losses.best_linear_kl:.1e}. Train for more steps."
        )
        return Judgement("unresolved", reason, "steps")
    if losses.predicts_badly:
        reason = (
            f"The theory predicts this process badly: the best linear predictor keeps {losses.best_linear_kl:.1e} of "
            f"the {losses.context_free_kl:.1e} nats that ignoring the context costs."
        )
        return Judgement("unresolved", reason, "nothing")
    if not evidence.prediction.heads:
        return Judgement("unresolved", "The prediction is 0 heads, and the rule judges only 1 or more.", "nothing")
    return None


def _later_head_pays(gain: TrainedGain, evidence: Evidence) -> Judgement:
    """Judge a gain that should have been idle, and pays."""
    prediction = evidence.prediction
    seen = f"The gain of {_measured(gain)} is above the tolerance of {evidence.tolerance:.2g}"
    if undertrained := _undertrained(gain.over, gain.gain, seen, evidence):
        return undertrained
    if prediction.forecasts:
        return Judgement("refuted", f"{seen}, although the shape {shape_text(gain.over)} should suffice.")

    since_predicted = sum(later.gain or 0 for later in evidence.claimed("idle") if later.heads <= gain.heads)
    if since_predicted <= evidence.tolerance:
        reason = (
            f"{seen}, but it only makes up for models of {gain.over[0]} heads that did worse than those of "
            f"{prediction.heads}. Train for more steps."
        )
        return Judgement("unresolved", reason, "steps")
    reason = f"{seen}, so the loss does not level off at {_count(prediction.heads, prediction)}."
    if prediction.layers > 1:
        reason += (
            " In several layers, further heads also feed non-linear steps that the theory leaves out. To see whether "
            f"the predicted shape does the work of one layer of {prediction.h_min}, train both as shapes."
        )
    return Judgement("refuted", reason)


def _needed_head_is_idle(gain: TrainedGain, evidence: Evidence) -> Judgement:
    """Judge a gain that should have paid, and is idle."""
    prediction, tolerance = evidence.prediction, evidence.tolerance
    at_least, at_most = prediction.theory
    seen = f"The gain of {_measured(gain)} is below the tolerance of {tolerance:.2g}"
    if prediction.heads > at_most:
        reason = f"{seen}, so the loss levels off below the {prediction.heads} expected. The theory asks for {at_most}."
        return Judgement("refuted", reason)
    if prediction.heads > at_least and not prediction.forecasts:
        return Judgement("unresolved", f"{seen}, which the bounds allow: they are {at_least} and {at_most}.", "nothing")
    if gain.predicted is None:
        reason = f"{seen}, and the trade-off curve, which would say what it should be, is out of reach here."
        return Judgement("unresolved", reason, "nothing")
    if gain.predicted < tolerance:
        return _never_visible(gain, tolerance)
    if undertrained := _undertrained(gain.shape, gain.predicted, seen, evidence):
        return undertrained
    if gain.predicted >= ESTIMATE_MARGIN * tolerance:
        return Judgement("refuted", f"{seen}, although the theory prices it at {gain.predicted:.1e}.")
    reason = (
        f"{seen}. The theory prices it at {gain.predicted:.1e}, and an estimate of less than {ESTIMATE_MARGIN} times "
        "the tolerance is too rough to refute."
    )
    if evidence.still_falling:
        return Judgement("unresolved", f"{reason} The loss was still falling, so train for more steps.", "steps")
    return Judgement("unresolved", f"{reason} Only a lower tolerance could settle it.", "nothing")


def _undertrained(shape: Shape, shortfall: float | None, seen: str, evidence: Evidence) -> Judgement | None:
    """Return "unresolved" if a shape that suffices fell short mostly by what it is proved able to learn.

    Such a model can rest for a long time on the loss of one head fewer, so its curve need not show the fault.
    """
    prediction = evidence.prediction
    if evidence.linear_part is None or shortfall is None or prediction.heads < prediction.theory.at_most:
        return None
    left = evidence.linear_part(shape)
    if left < shortfall / 2:
        return None
    reason = (
        f"{seen}, but the models of {models_text(shape)} are under-trained. They have not converged: their loss holds "
        f"{left:.1e} nats that a linear predictor would remove, and their heads can write one. Train for more steps."
    )
    return Judgement("unresolved", reason, "steps")


def _too_small(evidence: Evidence) -> Judgement | None:
    """Return "unresolved" if a gain that must pay is below the tolerance both in theory and as measured."""
    for gain in evidence.claimed("pays"):
        if gain.predicted is not None and max(gain.predicted, gain.gain or 0) < evidence.tolerance:
            return _never_visible(gain, evidence.tolerance)
    return None


def _never_visible(gain: TrainedGain, tolerance: float) -> Judgement:
    reason = (
        f"The predicted gain is too small to see: the theory prices {gain.name} at {gain.predicted:.1e} nats, below "
        f"the tolerance of {tolerance:.2g}. More seeds or steps would not settle that."
    )
    return Judgement("unresolved", reason, "nothing")


def _missing(evidence: Evidence) -> Judgement | None:
    """Return "unresolved" if the models on one side of the prediction were not trained."""
    prediction = evidence.prediction
    if prediction.forecasts:
        if not any(forecast.suffices for forecast in prediction.forecasts):
            wanted = [f"one layer of {prediction.h_min}, since none of these is proved to suffice"]
        else:
            sides = {"pays": "a shape that falls short", "idle": "a second shape that suffices"}
            wanted = [side for claim, side in sides.items() if not evidence.claimed(claim)]
        reason = f"Shapes are missing around the prediction: train {' and '.join(wanted)}."
    else:
        trained = {0, *(heads_a_layer(gain.shape) for gain in evidence.gains)}
        wanted = [str(heads) for heads in (prediction.heads - 1, prediction.heads) if heads not in trained]
        if max(trained) <= prediction.heads:
            wanted.append(str(prediction.heads + 1))
        reason = f"Head counts are missing around the prediction: train {' and '.join(wanted)} too."
    return Judgement("unresolved", reason, "heads") if wanted else None


def _open_interval(evidence: Evidence) -> Judgement | None:
    """Return "unresolved" if the seeds leave open a gain that the verdict needs."""
    prediction = evidence.prediction
    just_below = [] if prediction.forecasts else [g for g in evidence.gains if g.heads == prediction.heads - 1]
    needed = [gain for gain in evidence.gains if gain.claim]
    for gain in [*just_below, *needed]:
        if gain.gain is None:
            reason = f"The gain of {gain.name} is unknown, since all seeds of one side stalled or diverged."
            return Judgement("unresolved", f"{reason} Train more seeds.", "seeds")
    for gain in needed:
        if gain.low is None:
            reason = f"The gain of {gain.name} is {gain.gain:.1e} nats, but one seed gives no interval."
            return Judgement("unresolved", f"{reason} Train more seeds.", "seeds")
        if gain.status == "open":
            reason = (
                f"The gain of {_measured(gain)} may lie on either side of the tolerance of {evidence.tolerance:.2g}."
            )
            return Judgement("unresolved", f"{reason} Train more seeds.", "seeds")
    return None


def _confirmed(evidence: Evidence) -> Judgement:
    prediction = evidence.prediction
    least = min(evidence.claimed("pays"), key=lambda gain: gain.gain or 0)
    if prediction.forecasts:
        claim = "The shapes that should suffice do, and the others fall behind"
        later = "No shape that suffices gains that much over another that is as deep or deeper"
    else:
        claim = f"The loss levels off at {_count(prediction.heads, prediction)}, as predicted"
        later = "The gain of each later head is below it"
        if any(gain.heads > heads_a_layer(gain.over) + 1 for gain in evidence.claimed("idle")):
            later = "Each later gain is below it, where the heads of counts that were not trained are judged together"
    seen = f"The gain of {_measured(least)} is above the tolerance of {evidence.tolerance:.2g}"
    return Judgement("confirmed", f"{claim}. {seen}. {later}.")


def _measured(gain: TrainedGain) -> str:
    return f"{gain.name}, {gain.gain:.1e} nats (95% interval {gain.low:.1e} to {gain.high:.1e}),"


def _count(heads: int, prediction: Prediction) -> str:
    return counted(heads, "head") + (" a layer" if prediction.layers > 1 else "")
