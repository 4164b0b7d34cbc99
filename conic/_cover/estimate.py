"""How many heads matter, for a process whose numbers may be only estimates.

H_min pays for every distinct eigenvalue, however weak it is or however close to another. Noise splits repeated
eigenvalues and makes new ones, so a fit of n states nearly always has the count n - 1 or n, whatever made the data.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from conic._problem.lags import PAPER_WINDOW, Lags
from conic._solver.count import Count
from conic._tradeoff.estimator import MAX_LAG, LagOnly
from spectral import FactoredProcess, InputError, Process
from spectral._shared import NumberLike, free_parameters, read_integer, why_inexact
from spectral._support import counted

NEGLIGIBLE_SHARE = 0.01
"""Of what attention can gain in all. This sets the tolerance where the sample size is not known."""
LEAST_TOLERANCE = 1e-7
"""In nats a token: a loss below this is negligible however little attention can gain."""

_MAX_SAMPLE_SIZE = 10**18
_FLOAT_RESOLUTION = 1e-12
_MAX_WORK = 1_100_000  # Factors times (lags x features)^2. Any one process is within it on the paper's window.


@dataclass(frozen=True)
class Estimate:
    """The fewest heads of one layer whose estimated loss is below a tolerance. It is computed on first use."""

    process: FactoredProcess
    lags: Lags
    sample_size: int | None = None
    """The number of tokens that the process was fitted to, if it is known."""
    given_tolerance: float | None = None
    """A tolerance that the user chose."""
    key: str = "h_tolerance"
    """Where the JSON has the count. Beside a trade-off curve, "h_tolerance" is the curve's."""

    @property
    def heads(self) -> int:
        return len(self.excess_kl) - 1

    @property
    def tolerance(self) -> float:
        """The loss, in nats a token, below which a number of heads is enough."""
        return self._negligible(gain=self.excess_kl[0])[0]

    @cached_property
    def excess_kl(self) -> list[float]:
        """The loss above the best linear predictor's with 0, 1, ... heads, up to the first below the tolerance."""
        assert self.lags.last is not None
        estimator = LagOnly.of_process(self.process, self.lags.first, self.lags.last)
        losses = [estimator.excess((0,))]
        tolerance, _ = self._negligible(gain=losses[0])
        while losses[-1] >= tolerance:  # With a head for each lag, the excess is 0.
            losses.append(estimator.excess((len(losses),)))
        return losses

    def to_json(self, count: Count) -> dict[str, Any]:
        """Return the keys that it adds to a cover's. Those under "estimate" stay when a curve sets the first two."""
        return {
            "h_tolerance": self.heads,
            "tolerance": self.tolerance,
            "sample_size": self.sample_size,
            "estimate": {
                "heads": self.heads,
                "tolerance": self.tolerance,
                "first_lag": self.lags.first,
                "max_lag": self.lags.last,
                "excess_kl": list(self.excess_kl),
                "reason": self.comparison(count),
            },
        }

    def answer(self) -> str:
        """Return how many heads matter, the loss that they leave, and why it counts as negligible."""
        heads, (tolerance, why) = counted(self.heads, "head"), self._negligible(gain=self.excess_kl[0])
        bring, leave = ("brings", "leaves") if self.heads == 1 else ("bring", "leave")
        left = f", and {heads} {leave} {self.excess_kl[-1]:.2g} of that" if self.heads else ""
        return (
            f"{heads} {bring} all but a negligible loss for {self.process.name} (one layer, {self.lags}): "
            f"{self.key} = {self.heads}. By estimate, attention can lower the loss by {self.excess_kl[0]:.2g} nats a "
            f"token{left}. Negligible means below {tolerance:.2g}{why}."
        )

    def grounds(self) -> str:
        """Return why there is an estimate, and how to sharpen it."""
        cause = why_inexact(self.process)
        advice = "For a fit, --sample-size N sets the negligible loss from the noise of its N tokens."
        return f"The numbers may be estimates: {cause}. {'' if self.sample_size else advice}" if cause else ""

    def comparison(self, count: Count) -> str:
        """Return why the exact count and the estimate differ, or that they agree."""
        if self.heads == count.h_min:
            return "The two counts agree."
        on_same_lags, sentences = count.count_on(self.lags), []
        if on_same_lags != count.h_min:
            sentences.append(f"On {self.lags} alone, the exact count is {on_same_lags}.")
        if self.heads == 0 < on_same_lags and self.lags.first == 1:
            sentences.append(
                "H_min counts the heads of the belief update (Eq. 3). For predicting the next token, earlier tokens "
                "add next to nothing to the current one, which the skip connection carries."
            )
        elif self.heads < on_same_lags:
            sentences.append(
                "H_min pays for every distinct eigenvalue, however weak it is or however close to another, and noise "
                "or rounding splits repeated eigenvalues and makes new ones. Prediction can also take fewer patterns "
                "than the belief."
            )
        elif self.heads > on_same_lags:
            sentences.append(
                "H_min counts the heads of the belief update (Eq. 3), and the best linear prediction has more lag "
                "patterns."
            )
        return " ".join(sentences)

    def _negligible(self, gain: float) -> tuple[float, str]:
        """Return the tolerance where attention can gain so much, and a clause that says where it comes from."""
        if self.sample_size is not None:
            fit = f"{counted(free_parameters(self.process), 'parameter')} to {self.sample_size:,} tokens"
            return noise_level(self.process, self.sample_size), f", which a fit of {fit} gains from noise alone"
        if self.given_tolerance is not None:
            return self.given_tolerance, ", the tolerance that was given"
        return max((NEGLIGIBLE_SHARE * gain, f", which is {NEGLIGIBLE_SHARE:.0%} of the gain"), (LEAST_TOLERANCE, ""))


def estimated_lags(process: FactoredProcess, counted_lags: Lags) -> Lags:
    """Return the lags of the estimate beside a count on these lags, or raise `InputError` if it is out of reach.

    As for a trade-off curve, lag 0 is left to the skip connection, and the paper's window stands in for all lags. A
    longer window is cut to what the size of the process allows.
    """
    features = max(1, *(min(factor.token_count, 2 * factor.state_count - 2) for factor in process.factors))
    longest = min(MAX_LAG, math.isqrt(_MAX_WORK // len(process.factors)) // features)
    wanted = PAPER_WINDOW if counted_lags.last is None else counted_lags
    assert wanted.last is not None
    if longest < min(wanted.last, PAPER_WINDOW.count):
        raise InputError("out of reach for an estimate: there are too many large factors")
    return Lags(min(1, wanted.last), min(wanted.last, longest))


def read_sample_size(sample_size: NumberLike) -> int:
    return read_integer(sample_size, "sample size", 1, _MAX_SAMPLE_SIZE)


def noise_level(process: Process | FactoredProcess, sample_size: NumberLike) -> float:
    """Return k / (2N), the nats a token that a fit of k free parameters to N tokens gains from noise alone.

    It is never below 1e-12, which is all that floats resolve of a loss.
    """
    return max(free_parameters(process) / (2 * read_sample_size(sample_size)), _FLOAT_RESOLUTION)
