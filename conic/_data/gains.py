"""Each head's held-out gain with its standard error, and the heads' lag profiles.

The data are cut into blocks. Heads are fitted to the even blocks and scored on the odd ones, and the other way round.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from conic._data.halves import Halves
from conic._tradeoff.estimator import LagOnly
from conic._tradeoff.pairs import PairCounts, Predictor
from conic._tradeoff.profiles import nearby_heads, orthonormal
from spectral._support import Floats, Note, info, progress

_ROUNDING = 1e-9  # In nats. Near copies with large writes lose so many digits.
_STRONG_GAIN = 0.25  # In nats. For a fair coin that is predicted so well, the quadratic loss is a tenth too low.
_MOST_CONDITION = 100  # Past it, some head is almost a combination of the others.


class Scores(NamedTuple):
    """What the current token (entry 0) and then each head add on blocks that the fit did not see, in nats a token."""

    gain: Floats
    error: Floats
    overfit: Floats  # How far the gain falls short of the true one, because the fit follows its own half's noise.
    drifts: bool  # Whether neighbouring blocks score alike, so that the error had to be widened.

    def notes(self, heads: int) -> Iterator[Note]:
        """Say where the errors or the gains are rough."""
        if self.drifts:
            yield info("drift", "Neighbouring blocks score alike, as when a source drifts, so the errors were widened.")
        if (total := float(self.gain[: heads + 1].sum())) > _STRONG_GAIN:
            wording = "The tokens depend strongly on each other ({total:.2g} nats), so trust only the gains' magnitude."
            yield info("strong", wording, total=total)

    def resolution(self, head: int, tokens: int) -> float:
        """Return the true gain g at which this head, or else the last, would just exceed twice its standard error.

        It would score g - overfit, with a variance of error² + 2g / tokens.
        """
        head = min(head, len(self.gain) - 1)
        signal = 2 * max(self.gain[head], 0) / tokens  # The part of the variance that the present gain explains.
        overfit = self.overfit[head]
        variance = max(self.error[head] ** 2 - signal, 0)
        step = 4 / tokens
        return float(overfit + step + np.sqrt(step**2 + 2 * step * overfit + 4 * variance))


def held_out_scores(halves: Halves, most_heads: int) -> Scores:
    """Fit up to `most_heads` heads to each half, and score them on the other."""
    fits = []
    with progress("Fitting heads", total=2) as advance:
        for index in range(2):
            fits.append(LagOnly.of_counts(halves.half(index)))
            fits[-1].excess((most_heads,))
            advance()

    held_out, seen = [], []
    with progress("Scoring heads", total=halves.blocks) as advance:
        for block, counts in enumerate(halves.each_block()):
            own = block % 2
            held_out.append(np.diff(fits[1 - own].gains(counts, most_heads), prepend=0))
            seen.append(np.diff(fits[own].gains(counts, most_heads), prepend=0))
            advance()
    return summarise(np.array(held_out), np.array(seen), int(halves.tokens.sum()))


def feature_resolution(halves: Halves) -> float:
    """Return the gain below which a fit cannot find, among all functions of a token, the one that a head would read.

    Among V tokens and n pairs at each of m distances, a direction rises out of the noise once its squared correlations
    sum to V √(2m) / n, counting both ways. A head gains about a quarter of that sum. It matters only if V is large.
    """
    features, pairs = halves.tokens.shape[1] - 1, halves.pairs[0, 0].sum()
    return float(features * np.sqrt(2 * (halves.max_lag + 1)) / pairs / 4)


def summarise(held_out: Floats, seen: Floats, tokens: int) -> Scores:
    """Return the scores from each block's gains, under the other half's fit and under its own: (blocks, heads + 1)."""
    blocks = len(held_out)
    unused = np.abs(held_out).max(axis=0) < _ROUNDING
    held_out = np.where(unused, 0, held_out)
    residuals = _about_each_half(held_out)
    squares = (residuals**2).sum(axis=0)
    neighbour_products = (residuals[1:] * residuals[:-1]).sum(axis=0)
    correlation = neighbour_products / np.where(squares > 0, squares, 1)
    correlation = np.where(correlation > 3 / np.sqrt(blocks), correlation.clip(max=0.95), 0)

    # The spread over blocks treats the two fits as fixed. Let a useless head have d parameters, and the halves the
    # errors e and e', of variance s² each way. Its gain e·e' - (|e|² + |e'|²)/4 has the variance 5ds⁴/4, of which the
    # spread sees ds⁴/2. The rest is 3/4 of the variance of the two fits' difference, or down to none where noise also
    # picks the head's profile. This takes the middle.
    of_fits = 3 / 8 * (_about_each_half(held_out - seen) ** 2).sum(axis=0)
    variance = (squares * (1 + correlation) / (1 - correlation) + of_fits) / (blocks * (blocks - 2))
    overfit = (seen - held_out).mean(axis=0).clip(0) / 2
    # A head that both fits left unused could be used on another sample. It gets the noise of a single parameter.
    error = np.where(unused, 1 / tokens, np.sqrt(variance))
    return Scores(held_out.mean(axis=0), error, overfit, bool(correlation.any()))


def _about_each_half(gains: Floats) -> Floats:
    """Return each block's gains less the mean of its half."""
    by_half = gains.reshape(-1, 2, gains.shape[1])
    return (by_half - by_half.mean(axis=0)).reshape(gains.shape)


def fit_profiles(counts: PairCounts, heads: int, allowance: float) -> tuple[Floats, Floats, list[Note]]:
    """Return the attention and the patterns of heads that are fitted to all the data, as `DataCount` holds them.

    Noise alone can ask for a slightly negative weight, which the best fit then reaches by near copies that cancel. So
    plainer heads are preferred if they lose at most `allowance` nats more.
    """
    with progress("Fitting the lag profiles"):
        fit = LagOnly.of_counts(counts)
        (statistics,), best = fit.statistics, fit.predictor(heads)
    moments = counts.moments(statistics.code)
    if _are_near_copies(best.attention):
        span = orthonormal(best.attention.T)
        nearby = (Predictor.fit(statistics, nearby_heads(span, slack)) for slack in 0.5 ** np.arange(8))
        least_gain = best.gain(moments) - allowance
        best = next((predictor for predictor in nearby if predictor.gain(moments) >= least_gain), best)
    notes = []
    if _are_near_copies(best.attention):
        wording = "Some heads are near copies whose large writes cancel. A trained model may miss part of their gain."
        notes.append(info("near_copies", wording))
    if statistics.left_out > 0.01:
        wording = "To keep the fit small, {share:.0%} of the correlations were left out. Fewer lags leave out less."
        notes.append(info("left_out", wording, share=statistics.left_out))
    by_lag = best.weights[1:].reshape(len(best.attention), -1)
    patterns = np.linalg.svd(by_lag, full_matrices=False)[0][:, :heads]
    peaks = patterns[np.abs(patterns).argmax(axis=0), range(len(patterns.T))]
    return best.attention, patterns / peaks, notes


def _are_near_copies(attention: Floats) -> bool:
    return attention.shape[1] > 1 and bool(np.linalg.cond(attention) > _MOST_CONDITION)
