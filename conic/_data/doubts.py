"""Reasons to doubt a count from data, as notes."""

from collections.abc import Iterator

import numpy as np
from scipy.special import chdtrc

from conic._data.gains import Scores
from conic._data.halves import Halves
from conic._data.profiles import are_near_copies
from spectral._support import Floats, Note, quoted

BY_ROWS = "If the sequences run down the columns, transpose them, or give the column of tokens alone."

_SHORT_ROWS = 3  # With no later lag than this, the rows are more likely a table's than sequences.
_STRONG_GAIN = 0.25  # In nats. For a fair coin that is predicted so well, the quadratic loss is a tenth too low.


def about_size(tokens: int, resolution: float, too_few: bool) -> Iterator[Note]:
    """Warn if the data could hide a head of ordinary worth."""
    if too_few:
        yield Note(
            f"The data are too few to tell: among {tokens:,} tokens, a head that gains up to {resolution:.0e} nats "
            "could go unseen. Take the count as a lower bound. That level falls in proportion as the data grow.",
            "warning",
        )


def about_lags(asked: int, used: int, h_data: int) -> Iterator[Note]:
    """Say if the lags were cut, or if they limit the count."""
    if used < asked:
        yield Note(f"The sequences are too short for lags past {used}, so the lags are 1..{used}.")
        if used <= _SHORT_ROWS:
            yield Note(
                f"Each row was read as a sequence, and nearly all have under {used + 3} tokens. {BY_ROWS}", "warning"
            )
    elif h_data == used:
        yield Note(f"Each of the lags 1..{used} has a head of its own. With more lags the count may rise.")


def about_tokens(halves: Halves, names: list[str]) -> Iterator[Note]:
    """Warn if there is nothing to predict, or if many sequences open with other tokens than they close with."""
    if len(names) == 1:
        yield Note(f"Every token is {quoted(names[0])}, so there is nothing to predict.", "warning")
        return
    tokens, adjacent = halves.tokens.sum(axis=0), halves.pairs[:, 0].sum(axis=0)
    starts, ends = tokens - adjacent.sum(axis=0), tokens - adjacent.sum(axis=1)
    terms = (starts - ends) ** 2 / (starts + ends).clip(1)  # Those of a chi-squared test.
    if chdtrc(max(1, np.count_nonzero(starts + ends) - 1), terms.sum()) < 1e-4 and terms.sum() > 1e-3 * tokens.sum():
        token = terms.argmax()
        yield Note(
            f"The statistics change along a sequence: {quoted(names[token])} opens {starts[token] / starts.sum():.0%} "
            f"of them and closes {ends[token] / ends.sum():.0%}. A head may gain only by telling the position. "
            "Remove any padding.",
            "warning",
        )


def about_profiles(attention: Floats) -> Iterator[Note]:
    """Say if the heads differ so little that their table hides what they do."""
    if are_near_copies(attention):
        yield Note(
            "Some heads are near copies, whose large writes cancel to give negative weights. The signed patterns "
            "show what they do. A trained model may not reach their whole gain."
        )


def about_fit(scores: Scores, h_data: int, left_out: float) -> Iterator[Note]:
    """Say where the errors or the gains are rough."""
    if scores.drifts:
        yield Note(
            "Neighbouring blocks of the data score alike, as when the source drifts or several were joined. "
            "The standard errors were widened for that, and are rough."
        )
    if (total := scores.gain[: h_data + 1].sum()) > _STRONG_GAIN:
        yield Note(
            f"The tokens depend strongly on each other ({total:.2g} nats in all), so the quadratic loss is rough. "
            "Trust the gains' order of magnitude only."
        )
    if left_out > 0.01:
        yield Note(
            f"To keep the fit small, {left_out:.0%} of the correlations were left out. Fewer lags leave out less."
        )
