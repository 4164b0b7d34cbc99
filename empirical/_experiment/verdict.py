"""Whether the trained losses level off where the theory says. The rules are tabulated in docs/training.md."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, NamedTuple

from empirical._configuration.settings import Settings
from empirical._configuration.shapes import Shape, shape_text
from empirical._experiment.prediction import Prediction, predicted_excess

Verdict = Literal["confirmed", "refuted", "unresolved"]
Finding = tuple[Verdict, str]
"""A verdict with its reason."""

CONVERGED_KL = 1e-4
_ESTIMATE_MARGIN = 10  # With an MLP, the estimated cost of a missing head has been about this many times too high.


class Judgement(NamedTuple):
    """The outcome of a rule. `plateau` is the fewest heads that are level with the best model."""

    plateau: int | None
    verdict: Verdict
    reason: str


def converged(kl: float, best_linear_kl: float) -> bool:
    """Return whether a loss is low enough for the model to say anything about the theory."""
    return kl <= max(CONVERGED_KL, 2 * best_linear_kl)


def plateau_factor(settings: Settings) -> float:
    """Return how far above the best KL still counts as level. The theory's own models sit on a floor, so less does."""
    return 1.05 if settings.attention_only and settings.lag_only else 2


def judge(best: Mapping[int, float], prediction: Prediction, factor: float) -> Judgement:
    """Judge a sweep over head counts.

    Args:
        best: The best KL of each head count, leaving out those whose seeds all diverged.
        prediction: What the theory said before training.
        factor: A KL within this factor of the lowest is level with it.
    """
    if not best:
        return Judgement(None, "unresolved", "Every model diverged.")
    lowest, predicted = min(best.values()), prediction.heads
    plateau = min(heads for heads, kl in best.items() if _level(kl, lowest, prediction, factor))
    missing = [heads for heads in (predicted - 1, predicted, predicted + 1) if heads and heads not in best]

    verdict: Verdict
    if obstacle := _obstacle(lowest, prediction):
        verdict, reason = "unresolved", obstacle
    elif plateau > predicted and predicted in best:
        verdict, reason = _late_plateau(best, plateau, prediction)
    elif plateau < predicted and predicted in best:
        verdict, reason = _early_plateau(lowest, plateau, prediction)
    elif plateau == predicted and not missing:
        verdict, reason = _predicted_plateau(best, plateau, prediction)
    else:
        wanted = " and ".join(map(str, missing))
        verdict, reason = "unresolved", f"Head counts are missing around the prediction: train {wanted} too"
    return Judgement(plateau, verdict, f"{reason}.")


def judge_shapes(best: Mapping[Shape, float], prediction: Prediction, factor: float) -> Judgement:
    """Judge a sweep over shapes, as `judge` does head counts. The plateau counts the heads of all layers."""
    if not best:
        return Judgement(None, "unresolved", "Every model diverged.")
    lowest = min(best.values())
    trained = [forecast for forecast in prediction.forecasts if forecast.shape in best]
    enough = [forecast.shape for forecast in trained if forecast.suffices]
    short = [forecast for forecast in trained if forecast.suffices is False]
    rival = {shape: _rival(shape, best, enough) for shape in best}
    level = {shape for shape, kl in best.items() if _level(kl, best[rival[shape]], prediction, factor)}

    def losses(shapes: Iterable[Shape]) -> str:
        return ", ".join(f"{best[shape]:.2e} with {shape_text(shape)}" for shape in shapes)

    verdict: Verdict = "unresolved"
    if obstacle := _obstacle(lowest, prediction):
        reason = obstacle
    elif not enough:
        reason = f"None of these shapes is proved to suffice: train one layer of {prediction.h_min} too"
    elif behind := [shape for shape in enough if shape not in level]:
        verdict = "refuted"
        reason = (
            f"A shape that should suffice falls behind: the best KL is {losses(behind[:1])}, "
            f"against {losses([rival[behind[0]]])}"
        )
    elif ahead := [forecast for forecast in short if forecast.shape in level]:
        costliest = max(ahead, key=lambda forecast: forecast.excess_kl or 0)
        observation = f"The shape {shape_text(costliest.shape)} should fall short, and is level with those that suffice"
        verdict, reason = _should_have_shown(observation, costliest.excess_kl, lowest, prediction)
    elif len(enough) < 2 or not short:
        wanted = "a second shape that suffices" if len(enough) < 2 else "a shape that falls short"
        reason = f"Shapes are missing around the prediction: train {wanted} too"
    else:
        verdict = "confirmed"
        reason = (
            f"The shapes that should suffice do: the best KL is {losses(enough)}. "
            f"The others fall behind: {losses(forecast.shape for forecast in short)}"
        )
    return Judgement(min(map(sum, level)), verdict, f"{reason}.")


def _rival(shape: Shape, best: Mapping[Shape, float], enough: Sequence[Shape]) -> Shape:
    """Return the best shape that this one has to match.

    Each layer adds a LayerNorm, and often an MLP, so a deeper model can win by means that the theory leaves out. A
    rival is therefore no deeper than it has to be for a shape that suffices to be among the candidates.
    """
    depths = [len(other) for other in enough if len(other) >= len(shape)]
    deepest = min(depths, default=len(shape))
    return min((other for other in best if len(other) <= deepest), key=best.__getitem__)


def _level(kl: float, lowest: float, prediction: Prediction, factor: float) -> bool:
    """Return whether a loss is as good as the lowest. A gain that the sample cannot resolve does not count."""
    return kl <= max(factor * lowest, lowest + (prediction.tolerance or 0))


def _obstacle(lowest: float, prediction: Prediction) -> str | None:
    """Return why no comparison of these models could test the prediction, or None if one could."""
    losses = prediction.losses
    if not converged(lowest, losses.best_linear_kl):
        return (
            f"Training did not converge: the best KL, {lowest:.1e}, is above both {CONVERGED_KL:.0e} and twice "
            f"the best linear predictor's {losses.best_linear_kl:.1e}"
        )
    if losses.predicts_badly:
        return (
            f"The theory predicts this process badly: the best linear predictor keeps {losses.best_linear_kl:.1e} of "
            f"the {losses.context_free_kl:.1e} nats that ignoring the context costs"
        )
    if not prediction.heads:
        return "The prediction is 0 heads, which no model with attention can test"
    return None


def _predicted_plateau(best: Mapping[int, float], plateau: int, prediction: Prediction) -> Finding:
    before = f"{best[plateau - 1]:.1e} with {plateau - 1}, " if plateau > 1 else ""
    return "confirmed", (
        f"{_levels_off(plateau, prediction)}, as predicted: the best KL is {before}{best[plateau]:.1e} with "
        f"{plateau}, and no lower than {min(best.values()):.1e} with more"
    )


def _late_plateau(best: Mapping[int, float], plateau: int, prediction: Prediction) -> Finding:
    """Judge a loss that goes on falling past the predicted count."""
    predicted, lowest = prediction.heads, min(best.values())
    reason = (
        f"{_levels_off(plateau, prediction)}, not {predicted}: the best KL with {predicted} is {best[predicted]:.1e}, "
        f"against {best[plateau]:.1e} with {plateau} and {lowest:.1e} at best"
    )
    with_one_fewer = best.get(predicted - 1, 0)
    if with_one_fewer > best[predicted]:
        share = (with_one_fewer - best[predicted]) / (with_one_fewer - lowest)
        reason += f". Of the fall from {with_one_fewer:.1e} with {predicted - 1}, head {predicted} brings {share:.1%}"
    if prediction.layers > 1:
        reason += (
            ". In several layers, further heads also feed non-linear steps that the theory leaves out. To see whether "
            f"the predicted shape does the work of one layer of {prediction.h_min}, train both as shapes"
        )
    return "refuted", reason


def _early_plateau(lowest: float, plateau: int, prediction: Prediction) -> Finding:
    """Judge a loss that levels off before the predicted count."""
    predicted, levels_off = prediction.heads, _levels_off(plateau, prediction)
    at_least, at_most = prediction.theory
    if plateau >= at_most:  # So the count that is tested is the user's.
        theory = f"H_min is {at_most}" if prediction.layers == 1 and not prediction.tolerance else f"{at_most} suffice"
        return "refuted", f"{levels_off}, below the {predicted} expected, and {theory}"
    if plateau >= at_least:
        return "unresolved", f"{levels_off}, which the bounds allow: they are {at_least} and {at_most}"
    cost = None
    if prediction.excess_kl:
        cost = predicted_excess(prediction, plateau) - predicted_excess(prediction, predicted)
    return _should_have_shown(f"{levels_off}, below the {predicted} predicted", cost, lowest, prediction)


def _should_have_shown(observation: str, cost: float | None, lowest: float, prediction: Prediction) -> Finding:
    """Judge too few heads that did as well as enough. That refutes only if their estimated `cost` is large."""
    if cost is None:
        return "unresolved", f"{observation}, and the trade-off curve is out of reach for this process and context"
    visible, scale = lowest, f"the best KL of {lowest:.1e}"
    if prediction.tolerance and _ESTIMATE_MARGIN * prediction.tolerance > lowest:
        visible = _ESTIMATE_MARGIN * prediction.tolerance
        scale = f"{_ESTIMATE_MARGIN} times the tolerance of {prediction.tolerance:.1e}"
    if cost > visible:
        return "refuted", f"{observation}, though a linear model would lose {cost:.1e} by that, more than {scale}"
    return "unresolved", f"{observation}, but the predicted gap of {cost:.1e} is below {scale}"


def _levels_off(plateau: int, prediction: Prediction) -> str:
    heads = "1 head" if plateau == 1 else f"{plateau} heads"
    return f"The loss levels off at {heads}" + (" a layer" if prediction.layers > 1 else "")
