"""How often each token occurs, opens a sequence and closes one, and which tokens are therefore kept."""

from typing import NamedTuple

import numpy as np

from spectral._support import Note
from spectral._support.errors import quoted
from spectral._tokens.vocabulary import BREAK, Ids

MAX_VOCABULARY = 512
POOLED = "(other)"

_ENOUGH_SEQUENCES = 20


class Kept(NamedTuple):
    """The tokens that are counted. `numbering` takes an id to its place in `names`, or to one past the last."""

    names: list[str]
    numbering: Ids
    tokens: int
    notes: list[Note]


class Census:
    """Counts by id, which grow piece by piece."""

    def __init__(self) -> None:
        self._counts = np.zeros((3, 1), dtype=np.int64)
        self._last = BREAK

    @property
    def sequences(self) -> int:
        """How many sequences have begun."""
        return int(self._counts[1].sum())

    def take(self, ids: Ids) -> Ids:
        """Count the next piece, and return it without any break that follows another."""
        ids = np.concatenate([[self._last], ids])
        is_token = ids != BREAK
        starts, ends = ids[1:][is_token[1:] > is_token[:-1]], ids[:-1][is_token[1:] < is_token[:-1]]
        self._last, ids = ids[-1], ids[1:][is_token[1:] | is_token[:-1]]

        if (new := ids.max(initial=0) + 1 - self._counts.shape[1]) > 0:
            self._counts = np.pad(self._counts, ((0, 0), (0, new)))
        for counts, found in zip(self._counts, (ids, starts, ends), strict=True):
            counts += np.bincount(found, minlength=len(counts))
        return ids

    def choose(self, names: list[str]) -> Kept:
        """Close the last sequence. Leave out the marks of a start or an end, and pool the rarest tokens."""
        self.take(np.array([BREAK]))
        counts, starts, ends = self._counts.copy()
        counts[BREAK], notes = 0, []
        for edges, verb in ((starts, "opens"), (ends, "closes")):
            mark = edges.argmax()
            if counts[mark] == edges[mark] == self.sequences >= _ENOUGH_SEQUENCES and counts.sum() > counts[mark]:
                counts[mark] = 0
                notes.append(Note(f"{quoted(names[mark])} only {verb} sequences, so it was left out."))

        order = sorted(np.flatnonzero(counts), key=lambda token: (-counts[token], names[token]))
        kept = [names[token] for token in order[:MAX_VOCABULARY]]
        if len(order) > MAX_VOCABULARY:
            kept[-1] = POOLED
            notes.append(_pooling_note(len(order), counts[order[MAX_VOCABULARY - 1 :]].sum() / counts.sum()))
        strays = [quoted(names[token]) for token in order if counts[token] <= 2]
        if 0 < len(strays) <= 5 and not ((counts > 2) & (counts < 50)).any() and len(strays) < len(order):
            notes.append(Note(f"Seen only once or twice, so perhaps a slip, but counted: {', '.join(strays)}."))
        numbering = np.full(len(counts), len(kept))
        numbering[order] = np.arange(len(order)).clip(max=MAX_VOCABULARY - 1)
        return Kept(kept, numbering, int(counts.sum()), notes)


def _pooling_note(distinct: int, share: float) -> Note:
    text = (
        f"There are {distinct:,} distinct tokens, past the limit of {MAX_VOCABULARY}. The rarest "
        f"{distinct - MAX_VOCABULARY + 1:,}, which make up {100 * share:.3g}% of the data, were pooled into one."
    )
    if share > 0.5:
        return Note(f"{text} The gains miss whatever tells them apart. Check how the data were read.", "warning")
    return Note(text)
