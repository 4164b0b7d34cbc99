"""FASTA: records that open with a line such as ">name", each a sequence of bases or amino acids."""

import re
from collections.abc import Iterable, Iterator

from spectral._support import Note
from spectral._tokens.lines import whole_pieces
from spectral._tokens.vocabulary import Ids, Reading, Vocabulary

_FIRST_RECORD = re.compile(r"(?:[ \t]*(?:[;#].*)?\n)*[ \t]*>.*\n\s*[A-Za-z>;*.-]")
_HEADER = re.compile(r"\n[ \t]*>.*")
_COMMENT = re.compile(r"\n[ \t]*[;#].*")
_NOT_RESIDUES = str.maketrans("", "", " \t\n\xa0\ufeff0123456789-.")  # Layout, numbering and an alignment's gaps.
_BASES, _AMINO_ACIDS = "ACGTU", "ACDEFGHIKLMNPQRSTVWYUO"


def is_fasta(sample: str) -> bool:
    """Return whether a text that starts like this is FASTA."""
    return bool(_FIRST_RECORD.match(sample))


def read_fasta(sample: str, chunks: Iterable[str]) -> Reading:
    """Read each record as a sequence. An unknown residue, such as N, is no token: a run would pass for a rule."""
    letters = _residues(f"\n{sample}").replace(">", "").upper()
    is_protein = sum(map(letters.count, f"{_BASES}N")) < 0.9 * len(letters)
    kind, alphabet = ("amino acids", _AMINO_ACIDS) if is_protein else ("bases", _BASES)
    names = {ord(spelling): letter for letter in alphabet for spelling in (letter, letter.lower())}
    vocabulary = Vocabulary(lambda point: names.get(point, ""))
    notes: list[Note] = []

    def pieces() -> Iterator[Ids]:
        unknown = 0
        for text in map(_residues, whole_pieces(chunks)):
            ids = vocabulary.of_characters(text)
            unknown += int((ids == 0).sum()) - text.count(">") - text.count("*")
            yield ids
        if unknown:
            example = "X" if is_protein else "N"
            notes.append(Note(f"Unknown {kind}, such as {example}, were left out: {unknown:,}. Each ends a sequence."))

    return Reading(f"FASTA: a sequence a record, of {kind} in either case", vocabulary, pieces(), notes)


def _residues(text: str) -> str:
    """Return the residues alone, with ">" where a record starts."""
    return _COMMENT.sub("", _HEADER.sub("\n>", text)).translate(_NOT_RESIDUES)
