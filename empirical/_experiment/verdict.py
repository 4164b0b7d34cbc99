"""The rule that turns the heads' gains into a verdict. docs/verdict.md explains it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from empirical._configuration.configuration import Shape
from empirical._data.tokens import MOST_TOKENS
from empirical._experiment.gains import TrainedGain, models_text
from empirical._experiment.prediction import ORDINARY_GAIN, Prediction
from empirical._experiment.references import HeldOutLosses
from spectral._support import Note, info

Verdict = Literal["confirmed", "refuted", "unresolved"]
Remedy = Literal["seeds", "steps", "heads", "data", "nothing"]

CONVERGED_KL = 1e-4
ESTIMATE_MARGIN = 10  # With an MLP, the estimated cost of a missing head has been about this many times too high.
_CLEAR = 3  # A gain of so many times the tolerance nearly always pays.

_GAINED = "The gain of {gain.name} is {gain.gain:.1e} nats (95% interval {gain.low:.1e} to {gain.high:.1e})"
_PAYS = _GAINED + ", above the tolerance of {tolerance:.2g}"
_IDLE = _GAINED + ", below the tolerance of {tolerance:.2g}"

# Each way in which the rule can end: the verdict, what would settle it, and the reason's wording.
# fmt: off
_ENDINGS: dict[str, tuple[Verdict, Remedy | None, str]] = {
    "all_diverged": ("unresolved", "seeds", "Every model diverged."),
    "not_converged": ("unresolved", "steps",
        "Training did not converge: the best KL, {lowest:.1e}, is above both {floor:.0e} and twice the best linear "
        "predictor's {linear:.1e}. Train for more steps."),
    "predicts_badly": ("unresolved", "nothing",
        "The theory predicts this process badly: the best linear predictor keeps {linear:.1e} of the {whole:.1e} nats "
        "that ignoring the context costs."),
    "beyond_theory": ("unresolved", "nothing",
        "The theory does not describe these data: the best model gains {trained:.1e} nats from the earlier tokens, "
        "and the best linear predictor only {linear:.1e}. So the count is not expected to hold."),
    "behind_linear": ("unresolved", "steps",
        "Training did not converge: the best model gains {trained:.1e} nats from the earlier tokens, and the best "
        "linear predictor {linear:.1e}. Train for more steps."),
    "too_few": ("unresolved", "data",
        "The data are too few to settle {what}: they resolve gains of {resolution:.1e} nats. About {needed:,} tokens "
        "would do, in place of {tokens:,}.{limit}"),
    "memorised": ("unresolved", "data",
        "The models learnt their training tokens by heart, so their gains say little. About {needed:,} tokens would "
        "do, in place of {tokens:,}, and a smaller width needs fewer.{limit}"),
    "no_heads": ("unresolved", "nothing", "The rule judges only 1 head or more. Of the trained heads, {paying} pays."),
    "needs_longer": ("unresolved", "steps", _PAYS + ", but both its sides have yet to be trained for longer."),
    "spare_head_pays": ("refuted", None, _PAYS + ", so the loss does not level off at {models}."),
    "only_makes_up": ("unresolved", "steps",
        _PAYS + ", but it only makes up for models of {models}, which did worse than the predicted ones. Train for "
        "more steps."),
    "undertrained": ("unresolved", "steps",
        _GAINED + ", but the models of {models} are under-trained: their loss holds {left:.1e} nats that a linear "
        "predictor would remove, and their heads can write one. Train for more steps."),
    "expected_too_many": ("refuted", None,
        _IDLE + ", so the loss levels off below the {expected} expected. The theory asks for {at_most}."),
    "within_bounds": ("unresolved", "nothing", _IDLE + ", which the bounds allow: they are {at_least} and {at_most}."),
    "no_estimate": ("unresolved", "nothing", _IDLE + ", and the theory's estimate of it is out of reach here."),
    "needed_head_is_idle": ("refuted", None, _IDLE + ", although the theory prices it at {gain.predicted:.1e}."),
    "estimate_too_rough": ("unresolved", "nothing",
        _IDLE + ". The theory prices it at {gain.predicted:.1e}, and an estimate of less than {margin} times the "
        "tolerance is too rough to refute. Only a lower tolerance could settle it."),
    "too_small_to_see": ("unresolved", "nothing",
        "The predicted gain is too small to see: the theory prices {gain.name} at {gain.predicted:.1e} nats, below the "
        "tolerance of {tolerance:.2g}. More seeds or steps would not settle that."),
    "models_missing": ("unresolved", "heads", "Models are missing around the prediction: train {wanted} too."),
    "no_seed_left": ("unresolved", "seeds",
        "The gain of {gain.name} is unknown, since all seeds of one side stalled or diverged. Train more seeds."),
    "one_seed": ("unresolved", "seeds",
        "The gain of {gain.name} is {gain.gain:.1e} nats, but one seed gives no interval. Train more seeds."),
    "open": ("unresolved", "seeds",
        _GAINED + ", which may lie on either side of the tolerance of {tolerance:.2g}. Train more seeds."),
    "as_predicted": ("confirmed", None, _PAYS + ", and each gain that must be idle is below it."),
}
# fmt: on


class Judgement(NamedTuple):
    """A verdict, why it was reached, and for "unresolved" what would settle it."""

    verdict: Verdict
    reason: Note
    remedy: Remedy | None


@dataclass(frozen=True)
class Evidence:
    """Everything that the rule reads.

    Attributes:
        lowest: The lowest loss of any model, or None if all diverged.
        no_heads: The loss of the best predictor from the current token alone.
        linear_part: For the theory's own models, a function that measures how much of a shape's loss a linear
            predictor would remove, after the first training or after the longer one. For other models it is None.
        by_heart: How many times the data it would take for no model to learn them by heart. It is 0 if none did.
    """

    gains: Sequence[TrainedGain]
    prediction: Prediction
    tolerance: float
    lowest: float | None
    no_heads: float
    linear_part: Callable[[Shape, bool], float] | None = None
    by_heart: float = 0

    def claimed(self, claim: str) -> list[TrainedGain]:
        """Return the gains of which the prediction requires this status."""
        return [gain for gain in self.gains if gain.claim == claim]

    def ending(self, kind: str, **values: Any) -> Judgement:
        """Return one of the rule's endings, with the values that its wording states."""
        verdict, remedy, wording = _ENDINGS[kind]
        return Judgement(verdict, info(kind, wording, tolerance=self.tolerance, **values), remedy)

    def more_data(self, kind: str, factor: float, **values: Any) -> Judgement:
        """Return an ending that asks for so many times the tokens, rounded up to one digit."""
        tokens = self.prediction.tokens or 1
        unit = 10 ** int(math.log10(factor * tokens))
        needed = math.ceil(factor * tokens / unit) * unit
        values["limit"] = f" But training uses at most {MOST_TOKENS:,}." if needed > MOST_TOKENS else ""
        return self.ending(kind, needed=needed, tokens=tokens, resolution=self.prediction.tolerance, **values)


def converged(kl: float, best_linear_kl: float) -> bool:
    """Return whether a loss is low enough for the model to say anything about the theory."""
    return kl <= max(CONVERGED_KL, 2 * best_linear_kl)


def judge(evidence: Evidence) -> Judgement:
    """Return the verdict on a sweep."""
    if obstacle := _obstacle(evidence):
        return obstacle
    if not evidence.prediction.heads:
        paying = [gain.name for gain in evidence.gains if gain.status == "pays"]
        return evidence.ending("no_heads", paying=paying[0] if paying else "none")
    contrary = [_spare_head_pays(gain, evidence) for gain in evidence.claimed("idle") if gain.status == "pays"]
    contrary += [_needed_head_is_idle(gain, evidence) for gain in evidence.claimed("pays") if gain.status == "idle"]
    decisive = [judgement for judgement in contrary if judgement.verdict == "refuted"]
    decisive += [judgement for judgement in contrary if judgement.reason.kind == "needs_longer"]
    if decisive:
        return decisive[0]
    if gap := _too_few(evidence) or next(iter(contrary), None):
        return gap
    if gap := _too_small(evidence) or _missing(evidence) or _open_interval(evidence):
        return gap
    return evidence.ending("as_predicted", gain=min(evidence.claimed("pays"), key=lambda gain: gain.gain or 0))


def _obstacle(evidence: Evidence) -> Judgement | None:
    """Return why no comparison of these models could test the prediction, or None if one could."""
    losses, lowest = evidence.prediction.losses, evidence.lowest
    if lowest is None:
        return evidence.ending("all_diverged")
    if isinstance(losses, HeldOutLosses):
        return _obstacle_in_data(evidence, evidence.no_heads - lowest, losses.attention_gain)
    if not converged(lowest, losses.best_linear_kl):
        return evidence.ending("not_converged", lowest=lowest, floor=CONVERGED_KL, linear=losses.best_linear_kl)
    if losses.predicts_badly:
        return evidence.ending("predicts_badly", linear=losses.best_linear_kl, whole=losses.context_free_kl)
    return None


def _obstacle_in_data(evidence: Evidence, trained: float, linear: float) -> Judgement | None:
    """No one knows the lowest loss on data. So the best model is set against the linear predictor, by their gains."""
    tolerance, resolution = evidence.tolerance, evidence.prediction.tolerance or 0
    if trained - linear > max(linear, tolerance):
        return evidence.ending("beyond_theory", trained=trained, linear=linear)
    if tolerance == resolution > ORDINARY_GAIN:
        factor = max(_CLEAR * resolution / ORDINARY_GAIN, evidence.by_heart)
        return evidence.more_data("too_few", factor, what="a count")
    if evidence.by_heart:
        return evidence.more_data("memorised", evidence.by_heart)
    if evidence.prediction.heads and linear - trained > max(linear / 2, tolerance):
        return evidence.ending("behind_linear", trained=trained, linear=linear)
    return None


def _spare_head_pays(gain: TrainedGain, evidence: Evidence) -> Judgement:
    """Judge a gain that should have been idle, and pays. It may be that the spare head only learns sooner."""
    if undertrained := _undertrained(gain, gain.over, gain.gain, evidence):
        return undertrained
    since_predicted = sum(later.gain or 0 for later in evidence.claimed("idle") if later.heads <= gain.heads)
    if evidence.prediction.per_layer and since_predicted <= evidence.tolerance:
        return evidence.ending("only_makes_up", gain=gain, models=models_text(gain.over))
    if gain.first_gain is None and evidence.prediction.expected is None:
        return evidence.ending("needs_longer", gain=gain)
    return evidence.ending("spare_head_pays", gain=gain, models=models_text(gain.over))


def _needed_head_is_idle(gain: TrainedGain, evidence: Evidence) -> Judgement:
    """Judge a gain that should have paid, and is idle."""
    prediction = evidence.prediction
    at_least, at_most = prediction.theory
    if prediction.heads > at_most:
        return evidence.ending("expected_too_many", gain=gain, expected=prediction.heads, at_most=at_most)
    if prediction.heads > at_least and prediction.per_layer:
        return evidence.ending("within_bounds", gain=gain, at_least=at_least, at_most=at_most)
    if gain.predicted is None:
        return evidence.ending("no_estimate", gain=gain)
    if gain.predicted < evidence.tolerance:
        return evidence.ending("too_small_to_see", gain=gain)
    if undertrained := _undertrained(gain, gain.shape, gain.predicted, evidence):
        return undertrained
    if gain.predicted >= ESTIMATE_MARGIN * evidence.tolerance:
        return evidence.ending("needed_head_is_idle", gain=gain)
    return evidence.ending("estimate_too_rough", gain=gain, margin=ESTIMATE_MARGIN)


def _undertrained(gain: TrainedGain, shape: Shape, shortfall: float | None, evidence: Evidence) -> Judgement | None:
    """Return "unresolved" if a shape that suffices fell short mostly by what it is proved able to learn.

    Such a model can rest for a long time on the loss of one head fewer, so its curve need not show the fault.
    """
    prediction = evidence.prediction
    if evidence.linear_part is None or shortfall is None or prediction.heads < prediction.theory.at_most:
        return None
    left = evidence.linear_part(shape, gain.first_gain is not None)
    if left < shortfall / 2:
        return None
    return evidence.ending("undertrained", gain=gain, models=models_text(shape), left=left)


def _too_few(evidence: Evidence) -> Judgement | None:
    """Return "unresolved" if it is the size of the token data that leaves a gain unsettled."""
    prediction, tolerance = evidence.prediction, evidence.tolerance
    if prediction.tokens is None:
        return None
    for gain in evidence.claimed("pays"):
        price = gain.predicted or 0
        hard_to_see = tolerance == prediction.tolerance and 0 < price < _CLEAR * tolerance
        if hard_to_see and gain.status != "pays" and gain.heads <= prediction.theory.at_most:
            return evidence.more_data("too_few", max(_CLEAR * tolerance / price, 2), what=gain.name)
    for gain in [*evidence.claimed("pays"), *evidence.claimed("idle")]:
        if gain.low is not None and abs((gain.gain or 0) - tolerance) < 2 * gain.sample_error:
            return evidence.more_data("too_few", 4, what=gain.name)  # That halves the error, and lowers the tolerance.
    return None


def _too_small(evidence: Evidence) -> Judgement | None:
    """Return "unresolved" if a gain that must pay is below the tolerance both in theory and as measured."""
    for gain in evidence.claimed("pays"):
        if gain.predicted is not None and max(gain.predicted, gain.gain or 0) < evidence.tolerance:
            return evidence.ending("too_small_to_see", gain=gain)
    return None


def _missing(evidence: Evidence) -> Judgement | None:
    """Return "unresolved" if the models on one side of the prediction were not trained."""
    prediction = evidence.prediction
    if prediction.per_layer:
        trained = {0, *(gain.heads for gain in evidence.gains)}
        wanted = [str(heads) for heads in (prediction.heads - 1, prediction.heads) if heads not in trained]
        if max(trained) <= prediction.heads:
            wanted.append(str(prediction.heads + 1))
    elif any(forecast.suffices for forecast in prediction.forecasts):
        sides = {"pays": "a shape that falls short", "idle": "a second shape that suffices"}
        wanted = [side for claim, side in sides.items() if not evidence.claimed(claim)]
    else:
        wanted = [f"one layer of {prediction.one_layer}"]
    return evidence.ending("models_missing", wanted=" and ".join(wanted)) if wanted else None


def _open_interval(evidence: Evidence) -> Judgement | None:
    """Return "unresolved" if the seeds leave open a gain that the verdict needs."""
    prediction = evidence.prediction
    just_below = [gain for gain in evidence.gains if prediction.per_layer and gain.heads == prediction.heads - 1]
    needed = [gain for gain in evidence.gains if gain.claim]
    for gain in [*just_below, *needed]:
        if gain.gain is None:
            return evidence.ending("no_seed_left", gain=gain)
    for gain in needed:
        if gain.status == "open":
            return evidence.ending("one_seed" if gain.low is None else "open", gain=gain)
    return None
