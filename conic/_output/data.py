"""A count from data, as text."""

from conic._data.result import DataCount
from spectral._support import Block, Column, Document, Floats, Table, counted, quoted

_SHOWN_TOKENS = 8
_SHOWN_LAGS = 12

_HOW_TO_READ = (
    "Attention cannot be negative, so a pattern that changes sign is a difference of heads, and takes two even alone. "
    "Heads may therefore look alike, and the last pattern may be only noise."
)


def data_account(count: DataCount) -> Document:
    """Return the answer, how the data were read, the gains, the lag profiles and the assumptions."""
    warnings = [note.labelled for note in count.notes if note.severity == "warning"]
    remarks = [note.labelled for note in count.notes if note.severity != "warning"]
    return Document(
        answer=[count._answer],
        doubts=[*warnings, _reading(count), *remarks],
        reason=[_rule(count), count.table(), _limits(count)],
        details=[*_profiles(count), count.assumptions],
    )


def _reading(count: DataCount) -> str:
    names = [*map(quoted, count.vocabulary[:_SHOWN_TOKENS]), *["..."] * (len(count.vocabulary) > _SHOWN_TOKENS)]
    return (
        f"Read as {count.read_as}. That gave {counted(count.tokens, 'token')} in "
        f"{counted(count.sequences, 'sequence')}, with a vocabulary of {len(count.vocabulary)}: {', '.join(names)}"
    )


def _rule(count: DataCount) -> str:
    return (
        "Each head weighs earlier tokens by their lag, the distance back. Heads were fitted to half of the data, and "
        "scored on the other half. A head's gain is the cross-entropy that it saves there. It pays if that exceeds "
        f"both the tolerance, {count.tolerance:g}, and twice its standard error. The count is the last head that pays."
    )


def _limits(count: DataCount) -> str:
    return (
        f"Noise could hide a further head that gains under about {count.resolution:.0e}. The current token needs no "
        f"head, and gains {count.current_token_gain:z.2e}."
    )


def _profiles(count: DataCount) -> list[Block]:
    if not count.h_data:
        return []
    cut = " (--json has every lag)" * (count.max_lag > _SHOWN_LAGS)
    heads = _by_lag(f"Lag profiles: the attention of the counted heads{cut}", "head", count.attention)
    if count.h_data == 1:
        return [heads]
    title = "The patterns that the counted heads supply together, strongest first"
    return [_by_lag(title, "pattern", count.patterns), heads, _HOW_TO_READ]


def _by_lag(title: str, noun: str, profiles: Floats) -> Table:
    shown = profiles[:_SHOWN_LAGS].T
    lags = [Column(f"lag {lag}", "z.2f") for lag in range(1, shown.shape[1] + 1)]
    return Table(title, [noun, *lags], [[number, *row] for number, row in enumerate(shown, 1)])
