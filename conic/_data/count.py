"""From tokens to a count of heads."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from conic._data.halves import Halves
from conic._data.result import SPARE_HEADS, DataCount, Gain
from conic._tradeoff.estimator import MAX_LAG
from conic._tradeoff.pairs import PairCounts
from spectral import InputError
from spectral._shared import (
    NumberLike,
    TokenData,
    TokensLike,
    as_tokens,
    distinct_and_pooled,
    find_positions,
    read_integer,
    read_number,
    read_tokens,
    short_text,
)
from spectral._support import Note, distinct_notes, info, warning

_FEWEST_TOKENS = 100
_ORDINARY_GAIN = 1e-3  # In nats. Data that could hide a head of this gain are too few.
_FIRST_HEADS = 8
_SHORT_ROWS = 3  # With no later lag than this, the rows are more likely a table's than sequences.
_BY_ROWS = "If the sequences run down the columns, transpose them, or name one with --column."


def from_data(
    tokens: TokensLike, *, max_lag: NumberLike = 8, tolerance: NumberLike = "1e-5", **options: Any
) -> DataCount:
    """Count the attention heads that some data pay for, with no model of their source and no training.

    Heads are fitted to how often one token follows another at each distance, on half of the data, and scored on the
    other half. Markers, padding, copies and the position pay for no head. The data must hold 100 tokens, 3 in a row.

    Args:
        tokens: The path of a token file. Or one sequence, an array with a sequence a row, or a list of sequences, of
            whole numbers or strings.
        max_lag: The last lag that a head attends to, up to 32. It is lowered if the sequences are too short for it.
        tolerance: The least gain that counts, in nats a token.
        **options: How to read the tokens, as in `spectral.Tokens`: `split`, `column`, `ignore`, `keep` and `dtype`.

    Here each token is the pair of two Mess3 tokens, with eigenvalues 0.7 and -0.5:

    >>> import conic, spectral
    >>> slow = spectral.mess3(0.1, 0.7).sample(1, 200_000, seed=0)
    >>> alternating = spectral.mess3(0.5, 0.7).sample(1, 200_000, seed=1)
    >>> count = conic.from_data(3 * slow + alternating, max_lag=4)
    >>> count.h_data, [gain.heads for gain in count.gains]
    (2, [1, 2, 3, 4])
    """
    last_lag = read_integer(max_lag, "max lag", 1, MAX_LAG)
    least_gain = read_number(tolerance, [])
    if not 0 <= least_gain <= 100:
        raise InputError(f"the tolerance {short_text(least_gain)} is not between 0 and 100 nats")
    data = read_tokens(replace(as_tokens(tokens), **options))
    return count_heads(distinct_and_pooled(data), last_lag, float(least_gain), read=data)[0]


def require_enough(data: TokenData, read: TokenData) -> None:
    """Refuse data that are too few for any answer, once the copies that `read` still holds are left out."""
    if data.tokens < _FEWEST_TOKENS:
        raise InputError(
            f"the data are too few to tell: {data.tokens} tokens{' without copies' * (data.tokens < read.tokens)}, "
            f"where at least {_FEWEST_TOKENS} are needed, and a clear answer takes about 100,000. They were read as "
            f"{data.description}"
        )


def count_heads(
    data: TokenData, max_lag: int, tolerance: float = 1e-5, read: TokenData | None = None
) -> tuple[DataCount, PairCounts]:
    """Return the count for data that are distinct and pooled, and their pairs. `read` still holds the copies."""
    from conic._data.gains import feature_resolution, fit_profiles, held_out_scores  # These load scipy.

    read = read or data
    require_enough(data, read)
    data, positions = find_positions(data)
    halves = Halves.count(data, max_lag, positions)
    if halves.max_lag < 1:
        raise InputError(
            "the sequences are too short: a head needs 3 tokens in a row, and "
            f"{read.tokens:,} tokens lie in {read.sequences:,} sequences. They were read as {data.description}. "
            f"{_BY_ROWS} Name any separator with --ignore."
        )

    most_heads = _FIRST_HEADS
    while True:
        scores = held_out_scores(halves, most_heads)
        gains = [Gain(h, float(scores.gain[h]), float(scores.error[h])) for h in range(1, len(scores.gain))]
        h_data = max((gain.heads for gain in gains if gain.pays(tolerance)), default=0)
        if h_data + SPARE_HEADS <= most_heads or most_heads >= halves.max_lag:
            break
        most_heads *= 2

    attention, patterns, notes = fit_profiles(halves.whole(), h_data, allowance=scores.error[h_data])
    resolution = max(scores.resolution(h_data + 1, data.tokens), feature_resolution(halves))
    count = DataCount(
        h_data=h_data,
        tokens=read.tokens,
        copied_tokens=read.tokens - data.tokens,
        gains=gains,
        current_token_gain=float(scores.gain[0]),
        resolution=resolution,
        too_few=resolution > max(tolerance, _ORDINARY_GAIN),
        attention=attention,
        patterns=patterns,
        max_lag=halves.max_lag,
        tolerance=tolerance,
        sequences=read.sequences,
        vocabulary=data.names,
        read_as=data.description,
        notes=[*data.notes, *scores.notes(h_data), *notes],
    )
    all_notes = list(distinct_notes([*_doubts(count, max_lag), *count.notes]))
    return replace(count, notes=all_notes), halves.whole()


def _doubts(count: DataCount, asked_lag: int) -> Iterator[Note]:
    """Say where the amount of data, or the length of its sequences, limits the count."""
    if count.too_few:
        wording = (
            "The data are too few to tell: a head that gains up to {resolution:.0e} nats could go unseen, so the count "
            "is a lower bound. That level falls in proportion as the data grow."
        )
        yield warning("too_few", wording, resolution=count.resolution)
    if (lag := count.max_lag) < asked_lag:
        yield info("lags_cut", "The sequences are too short for lags past {lag}.", lag=lag)
        if lag <= _SHORT_ROWS:
            yield warning("short_rows", "Nearly all sequences have under {length} tokens. " + _BY_ROWS, length=lag + 3)
    elif count.h_data == lag:
        yield info("all_lags", "Each of the {lags} lags has a head. With more lags the count may rise.", lags=lag)
    if len(count.vocabulary) == 1:
        yield warning("one_token", "Every token is {name!r}, so there is nothing to predict.", name=count.vocabulary[0])
