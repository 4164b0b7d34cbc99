"""Files with a sequence a record: FASTA, FASTQ and JSON lines."""

import itertools
import json
import re
from collections.abc import Iterable, Iterator
from string import ascii_uppercase
from typing import Any

from spectral._support import Note, info
from spectral._support.errors import InputError, quoted
from spectral._tokens.arrays import read_sequences
from spectral._tokens.options import Tokens
from spectral._tokens.store import END_NAME, Ids, Reading, Vocabulary, batches, whole_pieces

FASTA = re.compile(r"(?:[ \t]*(?:[;#].*)?\n)*[ \t]*>.*\n\s*([A-Za-z>;*.-]|\d+[ \t]*(\n|$))")
FASTQ = re.compile(r"\s*@.*\n\s*[A-Za-z.]*\s*\n\+")
JSON_RECORD = re.compile(r'((//|#).*\n)*[\s\[]*\{\s*"')

_LAYOUT = str.maketrans("", "", " \t\n\xa0\ufeff")
_NOT_RESIDUES = str.maketrans("", "", "0123456789-.")  # Numbering, and an alignment's gaps.
_BASES, _AMBIGUOUS_BASES, _AMINO_ACIDS = "ACGTU", "RYSWKMBDHVNX", "ACDEFGHIKLMNPQRSTVWYUO"


def read_fasta(sample: str, chunks: Iterable[str]) -> Reading:
    """Read each record as a sequence. An unknown residue, such as N, is no token: a run would pass for a rule."""
    kind, alphabet = _alphabet(_characters(f"\n{sample}").translate(_NOT_RESIDUES).replace(END_NAME, "").upper())
    vocabulary = Vocabulary(lambda point: chr(point).upper().replace("*", END_NAME) if alphabet else chr(point))
    notes: list[Note] = []

    def pieces() -> Iterator[Ids]:
        gaps = 0
        for characters in map(_characters, whole_pieces(chunks)):
            gaps += characters.count("-") + characters.count(".")
            yield vocabulary.of_characters(characters.translate(_NOT_RESIDUES) if alphabet else characters)
        if gaps and alphabet:
            notes.append(info("aligned", "Dashes and dots were closed, as an alignment's gaps: {gaps:,}.", gaps=gaps))

    unknown = set(f"{ascii_uppercase}?") - set(alphabet) if alphabet else ()
    return Reading(f"FASTA: a sequence a record, of {kind}", vocabulary.names, pieces(), notes, unknown)


def _alphabet(letters: str) -> tuple[str, str]:
    """Return what the letters are, and those of them that are tokens if not all are."""

    def make_up(alphabet: str, share: float) -> bool:
        return sum(map(letters.count, alphabet)) > share * len(letters)

    if make_up(f"{_BASES}N", 0.9) or (make_up(_BASES + _AMBIGUOUS_BASES, 0.98) and set("ACG") <= set(letters)):
        return "bases in either case", _BASES
    is_protein = make_up(f"{_AMINO_ACIDS}X*", 0.9)
    return ("amino acids in either case", _AMINO_ACIDS) if is_protein else ("single characters", "")


def _characters(text: str) -> str:
    """Return the records' characters alone, with an end for each header and nothing for a comment."""
    return re.sub(r"\n[ \t]*[;#].*", "", re.sub(r"\n[ \t]*>.*", END_NAME, text)).translate(_LAYOUT)


def read_fastq(lines: Iterator[str]) -> Reading:
    """Read each read as a sequence of bases, without its qualities."""
    vocabulary = Vocabulary(lambda point: chr(point).upper())

    def reads() -> Iterator[str]:
        for name in filter(str.strip, lines):
            bases, plus, qualities = (next(lines, "").strip() for _ in range(3))
            if not (name.lstrip().startswith("@") and plus.startswith("+") and len(qualities) == len(bases)):
                raise InputError(f"the read {quoted(name)} is cut short, or is not the four lines of FASTQ")
            yield bases + END_NAME

    pieces = (vocabulary.of_characters("".join(batch)) for batch in batches(reads()))
    return Reading("FASTQ: a sequence a read, of bases", vocabulary.names, pieces, unknown={*_AMBIGUOUS_BASES, "."})


def read_json_lines(lines: Iterable[str], tokens: Tokens) -> Reading:
    """Read one list from each record. Where the record has an attention mask, what that hides is a gap."""
    records = (_record(line, number) for number, line in enumerate(lines, 1) if line.strip())
    first = next(records)
    key = tokens._choose("lists", [name for name, value in first.items() if isinstance(value, list)])

    def sequence(record: dict[str, Any]) -> list[Any]:
        values, mask = record.get(key), record.get("attention_mask")
        if not isinstance(values, list):
            raise InputError(f"the record {quoted(record)} has no list {quoted(key)}")
        if isinstance(mask, list) and len(mask) == len(values) and 0 in mask:
            return [value if shown else None for value, shown in zip(values, mask, strict=True)]
        return values

    sequences = map(sequence, itertools.chain([first], records))
    return read_sequences(sequences, f"JSON lines: a sequence a record, under {quoted(key)}")


def _record(line: str, number: int) -> dict[str, Any]:
    try:
        return {**json.loads(line.lstrip("\ufeff"))}
    except (ValueError, TypeError, RecursionError):
        raise InputError(f"line {number} is not one whole JSON object. A process goes with --process") from None
