"""What a missing head costs: an estimate of the loss for each head budget, without training."""

from dataclasses import dataclass

import numpy as np

from conic._cover.solve import solve
from conic._problem.lags import Lags
from conic._tradeoff.pairs import PairStatistics
from conic._tradeoff.predictor import Predictor
from conic._tradeoff.quadratic import Quadratic
from spectral import FactoredProcess, InputError, predictor_losses
from spectral._input import read_factors
from spectral._numbers import read_number, short_text
from spectral._prediction import along_displacement
from spectral._process import Target, require_numbers
from spectral._support import Floats

MAX_LAG = 32
MAX_WORK = 40_000
_CANCELLING_RAY = 20


@dataclass(frozen=True)
class Budget:
    """The best use that was found for a number of heads."""

    heads: int
    excess_kl: float
    """Nats a token above the best linear predictor's KL."""
    lower_bound: float
    """No attention that depends on lag alone has a smaller excess, within the second-order model."""
    attention: Floats
    """(lags, heads), each head with a peak of 1."""
    rays: Floats
    """(heads, factors): each write as a multiple of the effect of g(z). For Mess3 that is the whole write."""
    writes: list[Floats]
    """For each factor, (heads, tokens, tokens): how a unit of attention on a token shifts the next one's chances."""


@dataclass(frozen=True)
class Tradeoff:
    budgets: list[Budget]
    """From 0 heads to `h_min`, and on until the excess is below the tolerance."""
    h_min: int
    first_lag: int
    max_lag: int
    tolerance: float
    process: str
    notes: list[str]
    """Signs that the estimate is rough for this process."""
    token_excess_kl: list[float] | None = None
    """If asked for, each budget's excess for attention that also reads the tokens. It can be negative."""

    @property
    def h_tolerance(self) -> int:
        """The fewest heads whose excess is below the tolerance. Attention that may read tokens need not do so."""
        by_token = self.token_excess_kl or [np.inf] * len(self.budgets)
        return next(b.heads for b in self.budgets if min(b.excess_kl, by_token[b.heads]) < self.tolerance)


def tradeoff(
    spectrum: object,
    *,
    q: object = None,
    first_lag: int = 1,
    max_lag: int = 8,
    tolerance: object = "1e-7",
    token_attention: bool = False,
    target: Target = "belief",
) -> Tradeoff:
    """The excess KL for each head count, if attention depends on lag alone and the prediction is linear.

    `spectrum` is one or more processes, or the eigenvalues of Mess3 factors with fidelity `q`. The loss is averaged
    over contexts of 0 to `max_lag + 1` tokens, and taken to second order. With `first_lag` 1, lag 0 is free.
    `token_attention` adds the estimate for heads whose scores also read the tokens, which takes seconds a head.

    >>> [f"{budget.excess_kl:.1e}" for budget in tradeoff([0.7, -0.5]).budgets]
    ['6.1e-03', '5.8e-04', '0.0e+00']
    """
    process, lags = read_factors(spectrum, q), Lags.read(first_lag, max_lag)
    limit = read_number(tolerance, [])
    if not limit >= 1e-12:
        raise InputError(
            f"the tolerance {short_text(limit)} is below 1e-12 nats, which is all that floats resolve here"
        )
    if lags.last is None or lags.last > MAX_LAG:
        raise InputError(f"a trade-off curve is limited to lags up to {MAX_LAG}")
    _require_within_reach(process, lags.last)
    if token_attention and not (lags.first == 1 and lags.last <= 16 >= sum(f.token_count for f in process.factors)):
        raise InputError("token attention is limited to lags from 1 up to 16, and to 16 subtokens in all")
    h_min = solve(process, first_lag=lags.first, max_lag=lags.last, target=target, certify=False).h_min

    from conic._tradeoff.search import Search  # Loads scipy.

    factors = [factor.numeric() for factor in process.factors]
    statistics = [PairStatistics.of_process(factor, lags.last) for factor in factors]
    cost = Quadratic.of(statistics, lags.first)
    search = Search(cost)
    budgets: list[Budget] = []
    while len(budgets) <= h_min or budgets[-1].excess_kl >= limit:
        (attention,), excess = search.best((len(budgets),))
        writes = [s.code @ Predictor.fit(s, attention).writes @ s.decode for s in statistics]
        rays = np.stack([along_displacement(f, w) for f, w in zip(factors, writes, strict=True)], 1)
        bound = _resolved(cost.lower_bound(len(attention)))
        budgets.append(Budget(len(attention), _resolved(excess), bound, attention.T, rays, writes))
    notes = _notes(process, budgets, lags.first, lags.last)
    by_token = _token_excess(process, budgets, lags.last + 2) if token_attention else None
    return Tradeoff(budgets, h_min, lags.first, lags.last, float(limit), process.name, notes, by_token)


def _notes(process: FactoredProcess, budgets: list[Budget], first_lag: int, max_lag: int) -> list[str]:
    notes, losses, estimate = [], predictor_losses(process, max_lag + 2), budgets[0].excess_kl
    counted = (losses.current_token_kl if first_lag else losses.context_free_kl) - losses.best_linear_kl
    if abs(estimate - counted) > 0.2 * abs(counted) + 1e-6:
        notes.append(
            f"The second-order KL is rough for this process: it gives {estimate:.2e} at 0 heads, where the KL itself "
            f"gives {counted:.2e}."
        )
    if max(np.abs(budget.rays).max(initial=0) for budget in budgets) > _CANCELLING_RAY:
        notes.append(
            "At some budgets the best heads are near copies with large writes that nearly cancel. The search converges "
            "slowly there, so trust only the first digit of such an excess."
        )
    return notes


def _token_excess(process: FactoredProcess, budgets: list[Budget], context: int) -> list[float]:
    from conic._tradeoff.token_attention import TokenAttention

    model, losses = TokenAttention([f.numeric() for f in process.factors], context), predictor_losses(process, context)
    fitted = [losses.current_token_kl, *(model.kl(budget.attention, budget.writes) for budget in budgets[1:])]
    return (np.minimum.accumulate(fitted) - losses.best_linear_kl).tolist()


def _resolved(nats: float) -> float:
    return float(nats) if nats > 1e-14 else 0.0


def _require_within_reach(process: FactoredProcess, last: int) -> None:
    for factor in process.factors:
        require_numbers(factor)
    if sum((last * factor.token_count) ** 2 for factor in process.factors) > MAX_WORK:
        raise InputError(
            f"out of reach for a trade-off curve: the sum over factors of (lags x tokens)^2 is past the limit of "
            f"{MAX_WORK:,}; reduce the max lag or the factors"
        )
