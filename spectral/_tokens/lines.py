"""Text in pieces of bounded size, however long its lines are."""

from collections.abc import Iterable, Iterator, Sequence

from spectral._tokens.vocabulary import PIECE


def whole_pieces(chunks: Iterable[str], separators: Sequence[str] = ()) -> Iterator[str]:
    """Yield the text again, cut before a line's end or, inside a very long line, before one of `separators`.

    A line end is put in front, so that every line follows one in its own piece.
    """
    rest = "\n"
    for chunk in chunks:
        text = rest + chunk
        cut = max(text.rfind("\n"), 0)
        if not cut and len(text) >= PIECE:
            cut = max([0, *map(text.rfind, separators)]) or len(text)
        yield text[:cut]
        rest = text[cut:]
    yield rest
