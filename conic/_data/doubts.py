"""Reasons to doubt a count from data, as notes."""

from collections.abc import Iterator

from conic._data.gains import Scores
from conic._data.profiles import are_near_copies
from spectral._support import Floats, Note, info, warning

BY_ROWS = "If the sequences run down the columns, transpose them, or name one with --column."

_SHORT_ROWS = 3  # With no later lag than this, the rows are more likely a table's than sequences.
_STRONG_GAIN = 0.25  # In nats. For a fair coin that is predicted so well, the quadratic loss is a tenth too low.


def about_size(tokens: int, resolution: float, too_few: bool) -> Iterator[Note]:
    """Warn if the data could hide a head of ordinary worth."""
    if too_few:
        wording = (
            "The data are too few to tell: among {tokens:,} tokens, a head that gains up to {resolution:.0e} nats "
            "could go unseen. Take the count as a lower bound. That level falls in proportion as the data grow."
        )
        yield warning("too_few", wording, tokens=tokens, resolution=resolution)


def about_lags(asked: int, used: int, h_data: int) -> Iterator[Note]:
    """Say if the lags were cut, or if they limit the count."""
    if used < asked:
        yield info("lags_cut", "The sequences are too short for lags past {lag}.", lag=used)
        if used <= _SHORT_ROWS:
            yield warning("short_rows", "Nearly all sequences have under {length} tokens. " + BY_ROWS, length=used + 3)
    elif h_data == used:
        yield info("all_lags", "Each of the {lags} lags has a head. With more lags the count may rise.", lags=used)


def about_tokens(names: list[str]) -> Iterator[Note]:
    """Warn if there is nothing to predict."""
    if len(names) == 1:
        yield warning("one_token", "Every token is {name!r}, so there is nothing to predict.", name=names[0])


def about_profiles(attention: Floats) -> Iterator[Note]:
    """Say if the heads differ so little that their table hides what they do."""
    if are_near_copies(attention):
        yield info(
            "near_copies",
            "Some heads are near copies, whose large writes cancel to give negative weights. The signed patterns "
            "show what they do. A trained model may not reach their whole gain.",
        )


def about_fit(scores: Scores, h_data: int, left_out: float) -> Iterator[Note]:
    """Say where the errors or the gains are rough."""
    if scores.drifts:
        yield info(
            "drift", "Neighbouring blocks score alike, as when a source drifts. The errors were widened for that."
        )
    if (total := float(scores.gain[: h_data + 1].sum())) > _STRONG_GAIN:
        wording = "The tokens depend strongly on each other ({total:.2g} nats), so trust only the gains' magnitude."
        yield info("strong", wording, total=total)
    if left_out > 0.01:
        wording = "To keep the fit small, {share:.0%} of the correlations were left out. Fewer lags leave out less."
        yield info("left_out", wording, share=left_out)
