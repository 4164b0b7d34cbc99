"""FASTA and FASTQ: named records, each a sequence of bases or amino acids."""

import itertools
import re
from collections.abc import Iterable, Iterator
from string import ascii_uppercase

from spectral._support import Note, info
from spectral._support.errors import InputError, quoted
from spectral._tokens.vocabulary import END_NAME, Ids, Reading, Vocabulary, batches, whole_pieces

FASTA = re.compile(r"(?:[ \t]*(?:[;#].*)?\n)*[ \t]*>.*\n\s*([A-Za-z>;*.-]|\d+[ \t]*(\n|$))")
FASTQ = re.compile(r"\s*@.*\n\s*[A-Za-z.]*\s*\n\+")

_HEADER = re.compile(r"\n[ \t]*>.*")
_COMMENT = re.compile(r"\n[ \t]*[;#].*")
_LAYOUT = str.maketrans("", "", " \t\n\xa0\ufeff")
_NOT_RESIDUES = str.maketrans("", "", "0123456789-.")  # Numbering, and an alignment's gaps.
_BASES, _AMBIGUOUS_BASES, _AMINO_ACIDS = "ACGTU", "RYSWKMBDHVNX", "ACDEFGHIKLMNPQRSTVWYUO"


def read_fasta(sample: str, chunks: Iterable[str]) -> Reading:
    """Read each record as a sequence. An unknown residue, such as N, is no token: a run would pass for a rule."""
    kind, alphabet = _alphabet(_characters(f"\n{sample}").translate(_NOT_RESIDUES).replace(">", "").upper())
    if not alphabet:
        vocabulary = Vocabulary(lambda point: chr(point).replace(">", END_NAME))
        characters = (vocabulary.of_characters(_characters(text)) for text in whole_pieces(chunks))
        return Reading(f"FASTA: a sequence a record, of {kind}", vocabulary.names, characters)
    vocabulary = Vocabulary(lambda point: END_NAME if chr(point) in ">*" else chr(point).upper())
    notes: list[Note] = []

    def pieces() -> Iterator[Ids]:
        gaps = 0
        for characters in map(_characters, whole_pieces(chunks)):
            gaps += characters.count("-") + characters.count(".")
            yield vocabulary.of_characters(characters.translate(_NOT_RESIDUES))
        if gaps:
            notes.append(info("aligned", "Dashes and dots were closed, as an alignment's gaps: {gaps:,}.", gaps=gaps))

    unknown = set(f"{ascii_uppercase}?") - set(alphabet)
    return Reading(f"FASTA: a sequence a record, of {kind} in either case", vocabulary.names, pieces(), notes, unknown)


def read_fastq(lines: Iterator[str]) -> Reading:
    """Read each read as a sequence of bases, without its qualities."""
    vocabulary = Vocabulary(lambda point: chr(point).upper())

    def reads() -> Iterator[str]:
        for name in filter(str.strip, lines):
            bases, plus, qualities = (line.strip() for line in [*itertools.islice(lines, 3), "", "", ""][:3])
            if not (name.lstrip().startswith("@") and plus.startswith("+") and len(qualities) == len(bases)):
                raise InputError(f"the read {quoted(name)} is cut short, or is not the four lines of FASTQ")
            yield bases + END_NAME

    pieces = (vocabulary.of_characters("".join(batch)) for batch in batches(reads()))
    return Reading("FASTQ: a sequence a read, of bases", vocabulary.names, pieces, unknown={*_AMBIGUOUS_BASES, "."})


def _alphabet(letters: str) -> tuple[str, str]:
    """Return what the letters are, and those of them that are tokens if not all are."""

    def make_up(alphabet: str, share: float) -> bool:
        return sum(map(letters.count, alphabet)) > share * len(letters)

    if make_up(f"{_BASES}N", 0.9) or (make_up(_BASES + _AMBIGUOUS_BASES, 0.98) and set("ACG") <= set(letters)):
        return "bases", _BASES
    return ("amino acids", _AMINO_ACIDS) if make_up(f"{_AMINO_ACIDS}X*", 0.9) else ("single characters", "")


def _characters(text: str) -> str:
    """Return the records' characters alone, with ">" where a record starts."""
    return _COMMENT.sub("", _HEADER.sub("\n>", text)).translate(_LAYOUT)
