"""What the theory says of a configuration, before anything is trained."""

from dataclasses import asdict, dataclass
from typing import Any

import conic
from empirical._configuration.configuration import Configuration
from spectral import InputError, PredictorLosses, predictor_losses
from spectral._support import warnings_among


@dataclass(frozen=True)
class Prediction:
    h_min: int
    """H_min on the lags that attention must supply: 1 to `max_lag`."""
    max_lag: int
    expected: int | None
    """The user's own claim, which is tested in place of H_min."""
    losses: PredictorLosses
    excess_kl: tuple[float, ...] = ()
    """The trade-off curve from 0 heads on, or nothing where it is out of reach."""
    warnings: tuple[str, ...] = ()
    """How H_min may depend on the rounding of the process's entries."""

    @property
    def heads(self) -> int:
        return self.h_min if self.expected is None else self.expected


def predict(configuration: Configuration, expected: int | None) -> Prediction:
    process, context = configuration.process, configuration.settings.context
    cover = conic.solve(process, first_lag=1, max_lag=context - 2, certify=False)
    try:
        curve = tuple(budget.excess_kl for budget in conic.tradeoff(process, max_lag=context - 2).budgets)
    except InputError:
        curve = ()
    warnings = tuple(warnings_among(cover.notes))
    return Prediction(cover.h_min, context - 2, expected, predictor_losses(process, context), curve, warnings)


def predicted_excess(prediction: Prediction, heads: int) -> float:
    """The predicted KL above the best linear predictor's. The curve ends where that is negligible."""
    return prediction.excess_kl[min(heads, len(prediction.excess_kl) - 1)]


def prediction_json(prediction: Prediction) -> dict[str, Any]:
    lists = {"excess_kl": list(prediction.excess_kl), "warnings": list(prediction.warnings)}
    return {"h_predicted": prediction.heads, "first_lag": 1} | asdict(prediction) | lists
