"""The one reader of token data: for a given model, whose ids stay as they are, and for counting and training."""

from statistics import median

import numpy as np

from spectral._support import Note, info, warning
from spectral._support.errors import InputError, quoted
from spectral._tokens.copies import are_shuffled_windows, without_copies
from spectral._tokens.files import open_tokens
from spectral._tokens.markers import without_markers
from spectral._tokens.options import TokensLike, as_tokens
from spectral._tokens.store import MAX_DISTINCT, TokenData

MAX_VOCABULARY = 512
POOLED = "(other)"


def read_tokens(given: TokensLike, *, marks: bool = True) -> TokenData:
    """Return the tokens, without markers and padding. With `marks`, BOS and EOS are left out too."""
    tokens = as_tokens(given)
    with open_tokens(tokens) as reading:
        data = TokenData(reading)
    if len(data.names) > data.tokens / 2 > 1 and median(map(len, data.names)) >= 20:
        raise InputError(
            f"most tokens are long strings that occur once, such as {quoted(data.names[-1])}. If each is a sequence, "
            "save them as lines of text, or in Python give list(string) or string.split() for each"
        )
    return without_markers(data, tokens, reading.unknown, marks)


def read_ids(given: TokensLike, vocabulary: int = MAX_DISTINCT) -> TokenData:
    """Return the tokens of a given model, each under the id that the data give it. BOS and EOS stay."""
    data = read_tokens(given, marks=False)
    names = [name if count else "0" for name, count in zip(data.names, data.counts, strict=True)]
    if wrong := [name for name in names if not (name.isdecimal() and int(name) < vocabulary)]:
        raise InputError(
            f"the token {wrong[0]!r} is not an id from 0 to {vocabulary - 1:,}. If it is a marker, give --ignore. "
            f"The data were read as {data.description}"
        )
    ids = np.array(list(map(int, names)), np.intp)
    id_names = list(map(str, range(ids.max(initial=-1) + 1)))
    return data.changed(data.renumbered(ids), names=id_names)


def distinct_and_pooled(data: TokenData) -> TokenData:
    """Return what is counted and trained on: no copies, the commonest token first, and the rarest pooled into one."""
    order = sorted(np.flatnonzero(data.counts), key=lambda token: (-data.counts[token], data.names[token]))
    names = [data.names[token] for token in order[:MAX_VOCABULARY]]
    if len(order) > MAX_VOCABULARY:
        names[-1] = POOLED
    numbering = np.zeros(len(data.names), np.intp)
    numbering[order] = np.arange(len(order)).clip(max=MAX_VOCABULARY - 1)
    notes = _about_rare_tokens([data.names[token] for token in order], data.counts[order])
    pieces = without_copies(data.renumbered(numbering), max(len(names), 1))
    rest = data.changed(pieces, names=names, notes=notes)
    if are_shuffled_windows(next(rest.pieces())):
        raise InputError(
            "the rows are overlapping windows, shuffled, so no part of them can be held out. "
            "Give the sequences that they were cut from, or the windows in order"
        )
    if copied := data.tokens - rest.tokens:
        wording = "{copied:#token} ({share:.1%}) are copies of earlier stretches, and were not used again."
        rest.notes.append(info("copies", wording, copied=copied, share=copied / data.tokens))
    return rest


def _about_rare_tokens(names: list[str], counts: np.ndarray) -> list[Note]:
    if len(names) > MAX_VOCABULARY:
        share = float(counts[MAX_VOCABULARY - 1 :].sum() / counts.sum())
        wording = "Of {distinct:,} distinct tokens, all but the {kept} commonest were pooled: {share:.1%} of the data."
        advice = " The gains miss whatever tells them apart. Check how the data were read." * (share > 0.5)
        note = warning if advice else info
        return [note("pooled", wording + advice, distinct=len(names), kept=MAX_VOCABULARY - 1, share=share)]
    strays = [repr(name) for name, count in zip(names, counts, strict=True) if count <= 2]
    if 0 < len(strays) <= 5 and len(strays) == np.count_nonzero(counts < 50) < len(names):
        return [info("strays", "Seen only once or twice, so perhaps a slip, but counted: {names:list}.", names=strays)]
    return []
