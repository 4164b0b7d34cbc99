"""FASTA: records that open with a line such as ">name", each a sequence of bases or amino acids."""

import re
from collections.abc import Iterable, Iterator

from spectral._support import Note
from spectral._tokens.lines import whole_pieces
from spectral._tokens.vocabulary import Ids, Reading, Vocabulary

_FIRST_RECORD = re.compile(r"(?:[ \t]*(?:[;#].*)?\n)*[ \t]*>.*\n\s*([A-Za-z>;*.-]|\d+[ \t]*(\n|$))")
_HEADER = re.compile(r"\n[ \t]*>.*")
_COMMENT = re.compile(r"\n[ \t]*[;#].*")
_LAYOUT = str.maketrans("", "", " \t\n\xa0\ufeff")
_NOT_RESIDUES = str.maketrans("", "", "0123456789-.")  # Numbering, and an alignment's gaps.
_BASES, _AMINO_ACIDS = "ACGTU", "ACDEFGHIKLMNPQRSTVWYUO"


def is_fasta(sample: str) -> bool:
    """Return whether a text that starts like this is FASTA."""
    return bool(_FIRST_RECORD.match(sample))


def read_fasta(sample: str, chunks: Iterable[str]) -> Reading:
    """Read each record as a sequence. An unknown residue, such as N, is no token: a run would pass for a rule."""
    letters = _characters(f"\n{sample}").translate(_NOT_RESIDUES).replace(">", "").upper()
    is_protein = sum(map(letters.count, f"{_BASES}N")) < 0.9 * len(letters)
    if not letters or (is_protein and sum(map(letters.count, f"{_AMINO_ACIDS}X*")) < 0.9 * len(letters)):
        return _read_characters(chunks)
    kind, alphabet = ("amino acids", _AMINO_ACIDS) if is_protein else ("bases", _BASES)
    names = {ord(spelling): letter for letter in alphabet for spelling in (letter, letter.lower())}
    vocabulary = Vocabulary(lambda point: names.get(point, ""))
    notes: list[Note] = []

    def pieces() -> Iterator[Ids]:
        unknown = gaps = 0
        for characters in map(_characters, whole_pieces(chunks)):
            gaps += characters.count("-") + characters.count(".")
            text = characters.translate(_NOT_RESIDUES)
            ids = vocabulary.of_characters(text)
            unknown += int((ids == 0).sum()) - text.count(">") - text.count("*")
            yield ids
        if unknown:
            example = "X" if is_protein else "N"
            notes.append(Note(f"Unknown {kind}, such as {example}, were left out: {unknown:,}. Each ends a sequence."))
        if gaps:
            notes.append(Note(f"Dashes and dots were taken for an alignment's gaps, and closed: {gaps:,}."))

    return Reading(f"FASTA: a sequence a record, of {kind} in either case", vocabulary, pieces(), notes)


def _read_characters(chunks: Iterable[str]) -> Reading:
    """Read records over any other alphabet, such as digits, in which every character is a token."""
    vocabulary = Vocabulary(lambda point: chr(point).strip(">"))
    pieces = (vocabulary.of_characters(_characters(text)) for text in whole_pieces(chunks))
    return Reading("FASTA: a sequence a record, of single characters", vocabulary, pieces)


def _characters(text: str) -> str:
    """Return the records' characters alone, with ">" where a record starts."""
    return _COMMENT.sub("", _HEADER.sub("\n>", text)).translate(_LAYOUT)
