"""Opening a token file. Its content tells its kind, except that raw numbers need the name .bin or a type."""

import csv
import gzip
import io
import itertools
import re
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

import numpy as np

from spectral._support.errors import InputError, quoted
from spectral._tokens.arrays import read_array, read_mapped
from spectral._tokens.fasta import FASTA, FASTQ, read_fasta, read_fastq
from spectral._tokens.options import Tokens
from spectral._tokens.tables import JSON_RECORD, choose, read_json_lines, read_table
from spectral._tokens.text import read_text
from spectral._tokens.vocabulary import PIECE, Reading

_SAMPLED_CHUNKS = 4
_NPY, _ZIP, _GZIP = b"\x93NUMPY", b"PK\x03\x04", b"\x1f\x8b\x08"
_NOT_TEXT = (
    "it is neither UTF-8 text nor a numpy array. Save text as UTF-8, give --dtype for raw numbers, save a tensor with "
    "numpy.save, and unpack any archive other than gzipped text"
)


@contextmanager
def open_tokens(tokens: Tokens) -> Iterator[Reading]:
    """Yield the reading. A fault in a file, even one that shows only halfway, is an `InputError` that names it."""
    if tokens._path is None:
        tokens._allow("an array")
        yield read_array(tokens.source)
        return
    try:
        with ExitStack() as stack:
            yield _read_file(tokens._path, tokens, stack)
    except (ValueError, OSError, EOFError, zlib.error, zipfile.BadZipFile, csv.Error) as error:
        raise InputError(f"cannot read {str(tokens._path)!r}: {_cause(error)}") from None


def is_plain_text(tokens: Tokens) -> bool:
    """Return whether a file may be prose for a tokenizer: no array, records or list, and with no layout chosen."""
    if tokens._path is None or _is_raw(tokens._path, tokens) or tokens.split or tokens.column:
        return False
    if not tokens._path.is_file():  # A pipe cannot be read twice.
        return True
    with tokens._path.open("rb") as file:
        opening = file.peek(6)
        try:
            sample = _text(file).read(4096)
        except (ValueError, OSError, EOFError, zlib.error):
            return False
    is_list = re.match(r"[\s\[]*\[\s*-?\d+,", sample)
    return not (opening.startswith((_NPY, _ZIP)) or JSON_RECORD.match(sample) or is_list)


def _read_file(path: Path, tokens: Tokens, stack: ExitStack) -> Reading:
    file = stack.enter_context(path.open("rb"))
    opening = file.peek(6)
    if opening.startswith(_NPY):
        tokens._allow("an array")
        return _read_npy(path, "a .npy array")
    if opening.startswith(_ZIP):
        tokens._allow("an archive", "column")
        archive = stack.enter_context(zipfile.ZipFile(file))
        if not (arrays := [name.removesuffix(".npy") for name in archive.namelist() if name.endswith(".npy")]):
            raise InputError(_NOT_TEXT)
        name = choose("arrays", arrays, tokens)
        extracted = archive.extract(f"{name}.npy", stack.enter_context(tempfile.TemporaryDirectory()))
        return _read_npy(Path(extracted), f"the .npz array {quoted(name)}")
    if _is_raw(path, tokens) and not opening.startswith(_GZIP):
        tokens._allow("raw numbers", "dtype")
        return _read_raw(path, tokens.dtype)
    reading = _read_characters(_text(file), tokens)
    return reading._replace(description="gzipped " * opening.startswith(_GZIP) + reading.description)


def _read_npy(path: Path, kind: str) -> Reading:
    try:
        np.load(path, mmap_mode="r")
    except (ValueError, EOFError):
        raise InputError(
            "the array is cut short, or holds Python objects. Save sequences of unequal lengths as lines of text"
        ) from None
    return read_mapped(lambda: np.load(path, mmap_mode="r"), kind)


def _is_raw(path: Path, tokens: Tokens) -> bool:
    return tokens.dtype is not None or path.suffix.lower() == ".bin"


def _read_raw(path: Path, given: str | None) -> Reading:
    try:
        dtype = np.dtype(given or "uint16")
    except (TypeError, SyntaxError):
        dtype = np.dtype(object)
    if dtype.kind not in "iuf":
        raise InputError(f"--dtype {quoted(given)} is not a type of number, such as uint8, uint16 or int32")
    size = path.stat().st_size
    if not size or size % dtype.itemsize:
        raise InputError(f"its {size:,} bytes are not one or more whole {dtype}; give the right --dtype")
    opening = np.fromfile(path, dtype, PIECE)
    if given is None and opening[1::2].mean() < min(1, opening[::2].mean() / 10):
        raise InputError("as uint16, every second number is about 0; give --dtype, such as uint32 or int64")
    return read_mapped(lambda: np.memmap(path, dtype, "r"), f"raw {dtype}")


def _text(file: io.BufferedReader) -> IO[str]:
    return io.TextIOWrapper(gzip.GzipFile(fileobj=file) if file.peek(3).startswith(_GZIP) else file, "utf-8-sig")


def _read_characters(text: IO[str], tokens: Tokens) -> Reading:
    sample = text.read(_SAMPLED_CHUNKS * PIECE)
    opening = (sample[start : start + PIECE] for start in range(0, len(sample), PIECE))
    chunks = itertools.chain(opening, iter(lambda: text.read(PIECE), ""))

    def lines() -> Iterator[str]:
        yield from io.StringIO(sample + text.readline())
        yield from text

    if "\0" in sample or tokens.dtype:
        raise InputError(_NOT_TEXT)
    if re.match(r"LOCUS {3}|ID {3}\S+;", sample):
        raise InputError("it is a GenBank or EMBL entry; convert it to FASTA")
    if tokens.split is None and JSON_RECORD.match(sample):
        return read_json_lines(lines(), tokens)
    if tokens.split is None and (FASTQ.match(sample) or FASTA.match(sample)):
        tokens._allow("a file of records")
        return read_fastq(lines()) if FASTQ.match(sample) else read_fasta(sample, chunks)
    return read_table(sample, lines(), tokens) or read_text(sample, chunks, tokens.split)


def _cause(error: Exception) -> str:
    if isinstance(error, UnicodeError):
        return _NOT_TEXT
    if isinstance(error, EOFError | zlib.error | gzip.BadGzipFile | zipfile.BadZipFile):
        return "the compressed data are damaged or cut short"
    return error.strerror if isinstance(error, OSError) and error.strerror else str(error)
