"""Whether the trained losses level off at the predicted head count."""

from typing import Literal

from empirical._configuration.settings import Settings
from empirical._experiment.prediction import Prediction, predicted_excess

Verdict = Literal["confirmed", "refuted", "unresolved"]

CONVERGED_KL = 1e-4


def converged(kl: float, best_linear_kl: float) -> bool:
    return kl <= max(CONVERGED_KL, 2 * best_linear_kl)


def plateau_factor(settings: Settings) -> float:
    """How far above the best KL still counts as level. The theory's own models sit on a floor, so less does."""
    return 1.05 if settings.attention_only and settings.lag_only else 2


def judge(best: dict[int, float], prediction: Prediction, factor: float) -> tuple[int | None, Verdict, str]:
    """The plateau, the verdict and its reason, from each head count's best KL. The rule is in docs/training.md."""
    if not best:
        return None, "unresolved", "Every model diverged."
    lowest, predicted, linear = min(best.values()), prediction.heads, prediction.losses.best_linear_kl
    plateau = min(heads for heads, kl in best.items() if kl <= max(factor * lowest, lowest))
    levels = f"The loss levels off at {_heads(plateau)}"

    def outcome(verdict: Verdict, reason: str) -> tuple[int, Verdict, str]:
        return plateau, verdict, f"{reason}."

    if not converged(lowest, linear):
        return outcome(
            "unresolved",
            f"Training did not converge: the best KL, {lowest:.1e}, is above both {CONVERGED_KL:.0e} and twice "
            f"the best linear predictor's {linear:.1e}",
        )
    if prediction.losses.predicts_badly:
        return outcome(
            "unresolved",
            f"The theory predicts this process badly: the best linear predictor keeps {linear:.1e} of the "
            f"{prediction.losses.context_free_kl:.1e} nats that ignoring the context costs",
        )
    if not predicted:
        return outcome("unresolved", "The prediction is 0 heads, which no model with attention can test")
    if plateau > predicted and predicted in best:
        fewer = best.get(predicted - 1, 0)
        share = (fewer - best[predicted]) / (fewer - lowest) if fewer > best[predicted] else 0
        gain = f". Of the fall from {fewer:.1e} with {predicted - 1}, head {predicted} brings {share:.1%}"
        return outcome(
            "refuted",
            f"{levels}, not {predicted}: the best KL with {predicted} is {best[predicted]:.1e}, "
            f"against {best[plateau]:.1e} with {plateau} and {lowest:.1e} at best{gain if share else ''}",
        )
    missing = [heads for heads in (predicted - 1, predicted, predicted + 1) if heads and heads not in best]
    if plateau == predicted and not missing:
        below = f"{best[plateau - 1]:.1e} with {plateau - 1}, " if plateau > 1 else ""
        return outcome(
            "confirmed",
            f"{levels}, as predicted: the best KL is {below}{best[plateau]:.1e} with {plateau}, and no lower than "
            f"{lowest:.1e} with more",
        )
    if prediction.h_min <= plateau < predicted and predicted in best:
        return outcome("refuted", f"{levels}, below the {predicted} expected, and H_min is {prediction.h_min}")
    if plateau < predicted and predicted in best:
        below = f"{levels}, below the {predicted} predicted"
        if not prediction.excess_kl:
            return outcome(
                "unresolved", f"{below}, and the trade-off curve is out of reach for this process and context"
            )
        cost = predicted_excess(prediction, plateau) - predicted_excess(prediction, predicted)
        if cost > lowest:
            return outcome(
                "refuted",
                f"{below}, though a linear model would lose {cost:.1e} by that, more than the best KL of {lowest:.1e}",
            )
        return outcome(
            "unresolved",
            f"{below}, but the predicted gap of {cost:.1e} is below the best KL of {lowest:.1e}",
        )
    return outcome(
        "unresolved", f"Head counts are missing around the prediction: train {' and '.join(map(str, missing))} too"
    )


def _heads(count: int) -> str:
    return f"{count} head{'s' * (count != 1)}"
