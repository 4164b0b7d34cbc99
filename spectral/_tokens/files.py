"""Opening a token file, whose kind is told by its content and not by its name."""

import gzip
import io
import itertools
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from spectral._support.errors import InputError
from spectral._tokens.arrays import read_npy
from spectral._tokens.fasta import is_fasta, read_fasta
from spectral._tokens.layout import Split
from spectral._tokens.text import read_text
from spectral._tokens.vocabulary import PIECE, Reading

_SAMPLED_CHUNKS = 4
_NOT_TEXT = (
    "it is neither UTF-8 text nor a .npy array. Save text as UTF-8, save binary tokens with numpy.save, and unpack "
    "any archive other than gzipped text"
)
_OTHER_FORMATS = {
    r"(?s).*\0": _NOT_TEXT,
    r"@.*\n[A-Za-z.]+\n\+": "it is FASTQ; convert it to FASTA",
    r"LOCUS {3}|ID {3}\S+;": "it is a GenBank or EMBL entry; convert it to FASTA",
    r'[\s\[]*\{\s*"': "it holds JSON objects; save the lists of tokens alone. A process file goes with --process",
}


@contextmanager
def open_tokens(path: Path, split: Split | None) -> Iterator[Reading]:
    """Yield the file's reading. A fault, even one that shows only halfway, is an `InputError` that names the file."""
    try:
        with path.open("rb") as file:
            opening = file.peek(6)
            if opening.startswith(b"\x93NUMPY"):
                refuse_split(split, "an array")
                yield read_npy(path)
            elif opening.startswith(b"\x1f\x8b"):
                reading = _read_characters(io.TextIOWrapper(gzip.GzipFile(fileobj=file), "utf-8-sig"), split)
                yield reading._replace(description=f"gzipped {reading.description}")
            else:
                yield _read_characters(io.TextIOWrapper(file, "utf-8-sig"), split)
    except (InputError, UnicodeError, OSError, EOFError, zlib.error) as error:
        raise InputError(f"cannot read {str(path)!r}: {_cause(error)}") from None


def refuse_split(split: Split | None, kind: str) -> None:
    """Refuse a choice that would be ignored."""
    if split is not None:
        raise InputError(f"--split is for plain text, and this is {kind}")


def _read_characters(text: io.TextIOWrapper, split: Split | None) -> Reading:
    rest = iter(lambda: text.read(PIECE), "")
    opening = list(itertools.islice(rest, _SAMPLED_CHUNKS))
    sample, chunks = "".join(opening), itertools.chain(opening, rest)
    for pattern, cause in _OTHER_FORMATS.items():
        if re.match(pattern, sample):
            raise InputError(cause)
    if split is None and is_fasta(sample):
        return read_fasta(sample, chunks)
    return read_text(sample, chunks, split)


def _cause(error: Exception) -> str:
    if isinstance(error, UnicodeError):
        return _NOT_TEXT
    if isinstance(error, EOFError | zlib.error | gzip.BadGzipFile):
        return "the gzip data are damaged or cut short"
    return error.strerror if isinstance(error, OSError) and error.strerror else str(error)
