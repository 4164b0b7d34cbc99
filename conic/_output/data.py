"""A count from data, as text."""

from conic._data.result import DataCount
from spectral._support import Floats, counted, paragraph, quoted, text_table

_SHOWN_TOKENS = 8
_SHOWN_LAGS = 12


def data_text(count: DataCount) -> str:
    """Return the answer, how the data were read, the gains, the lag profiles and the assumptions."""
    warnings = [note.labelled for note in count.notes if note.severity == "warning"]
    remarks = [note.labelled for note in count.notes if note.severity != "warning"]
    blocks = [
        paragraph(_answer(count), *warnings),
        paragraph(_reading(count), *remarks),
        _gains(count),
        *_profiles(count),
        paragraph(count.assumptions),
    ]
    return "\n\n".join(blocks)


def _answer(count: DataCount) -> str:
    return f"These data pay for {counted(count.h_data, 'head')} on lags 1..{count.max_lag} (h_data = {count.h_data})."


def _reading(count: DataCount) -> str:
    names = [*map(quoted, count.vocabulary[:_SHOWN_TOKENS]), *["..."] * (len(count.vocabulary) > _SHOWN_TOKENS)]
    return (
        f"Read as {count.read_as}. That gave {counted(count.tokens, 'token')} in "
        f"{counted(count.sequences, 'sequence')}, with a vocabulary of {len(count.vocabulary)}: {', '.join(names)}"
    )


def _gains(count: DataCount) -> str:
    rows = [
        [str(gain.heads), f"{gain.gain:z.2e}", f"{gain.error:.1e}", "yes" if gain.pays(count.tolerance) else "no"]
        for gain in count.gains
    ]
    rule = (
        f"A head pays if its gain exceeds both the tolerance, {count.tolerance:g}, and twice its standard error. The "
        f"count is the last head that pays. Noise could hide a further head that gains under about "
        f"{count.resolution:.0e}. The current token gains {count.current_token_gain:z.2e} with no head."
    )
    table = text_table(["head", "gain", "standard error", "pays"], rows)
    return f"Each head's gain over one fewer, in nats a token, on held-out data\n{table}\n{paragraph(rule)}"


def _profiles(count: DataCount) -> list[str]:
    if not count.h_data:
        return []
    cut = " (--json has every lag)" * (count.max_lag > _SHOWN_LAGS)
    return [
        f"Lag profiles of the counted heads, fitted together to all the data{cut}\n{_by_lag('head', count.attention)}",
        f"The signed patterns that they supply together, strongest first\n{_by_lag('pattern', count.patterns)}",
    ]


def _by_lag(title: str, profiles: Floats) -> str:
    shown = profiles[:_SHOWN_LAGS].T
    header = [title, *(f"lag {lag}" for lag in range(1, shown.shape[1] + 1))]
    rows = [[str(number), *(f"{weight:z.2f}" for weight in row)] for number, row in enumerate(shown, 1)]
    return text_table(header, rows)
