"""How many heads matter, for a process whose numbers are only estimates.

H_min pays for every distinct eigenvalue, however weak it is or however close to another. Noise splits repeated
eigenvalues and makes new ones, so a fit of n states nearly always has the count n - 1 or n, whatever made the data.
"""

from dataclasses import dataclass
from functools import cached_property

from conic._problem.lags import PAPER_WINDOW, Lags
from conic._problem.noise import noise_level
from conic._tradeoff.curve import MAX_LAG, excess_by_heads, require_within_reach
from spectral import FactoredProcess

NEGLIGIBLE_SHARE = 0.01
"""Of what attention can gain in all. This sets the tolerance where the sample size is not known."""

LEAST_TOLERANCE = 1e-7
"""In nats a token: a loss below this is negligible however little attention can gain."""


@dataclass(frozen=True)
class Estimate:
    """The fewest heads of one layer whose estimated loss is below a tolerance. It is computed on first use.

    Raises:
        InputError: The process is past the limits of a trade-off curve.
    """

    process: FactoredProcess
    lags: Lags
    sample_size: int | None = None
    """The number of tokens that the process was fitted to, if it is known."""
    given_tolerance: float | None = None
    """A tolerance that the user chose."""

    def __post_init__(self) -> None:
        require_within_reach(self.process, self.lags.last)

    @property
    def heads(self) -> int:
        """The count."""
        return len(self.excess_kl) - 1

    @property
    def gain(self) -> float:
        """The nats a token that attention can gain on these lags: the excess of no head at all."""
        return self.excess_kl[0]

    @property
    def tolerance(self) -> float:
        """The loss, in nats a token, below which a number of heads is enough."""
        return self._tolerance_for(self.gain)

    @cached_property
    def excess_kl(self) -> list[float]:
        """The loss above the best linear predictor's with 0, 1, ... heads, up to the first below the tolerance."""
        by_heads = excess_by_heads(self.process, self.lags)
        losses = [next(by_heads)]
        tolerance = self._tolerance_for(gain=losses[0])
        while losses[-1] >= tolerance:  # With a head for each lag, the excess is 0.
            losses.append(next(by_heads))
        return losses

    def _tolerance_for(self, gain: float) -> float:
        if self.sample_size is not None:
            return noise_level(self.process, self.sample_size)
        if self.given_tolerance is not None:
            return self.given_tolerance
        return max(NEGLIGIBLE_SHARE * gain, LEAST_TOLERANCE)


def estimated_lags(counted: Lags) -> Lags:
    """Return the lags of the estimate beside a count on these lags.

    As for a trade-off curve, lag 0 is left to the skip connection, and the paper's window stands in for all lags.
    """
    if counted.last is None:
        return PAPER_WINDOW
    return Lags(min(1, counted.last), min(counted.last, MAX_LAG))
