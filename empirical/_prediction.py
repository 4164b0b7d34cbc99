"""What the theory says of a configuration, before anything is trained."""

from dataclasses import asdict, dataclass
from typing import Any, Self

import conic
from empirical._settings import Configuration
from spectral import InputError, PredictorLosses, predictor_losses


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

    @classmethod
    def of(cls, configuration: Configuration, expected: int | None) -> Self:
        context = configuration.settings.context
        h_min = conic.solve(configuration.process, first_lag=1, max_lag=context - 2, certify=False).h_min
        try:
            curve = tuple(b.excess_kl for b in conic.tradeoff(configuration.process, max_lag=context - 2).budgets)
        except InputError:
            curve = ()
        return cls(h_min, context - 2, expected, predictor_losses(configuration.process, context), curve)

    def excess(self, heads: int) -> float:
        """The predicted KL above the best linear predictor's. The curve ends where that is negligible."""
        return self.excess_kl[min(heads, len(self.excess_kl) - 1)]

    @property
    def heads(self) -> int:
        return self.h_min if self.expected is None else self.expected

    def record(self) -> dict[str, Any]:
        return {"h_predicted": self.heads, "first_lag": 1} | asdict(self) | {"excess_kl": list(self.excess_kl)}
