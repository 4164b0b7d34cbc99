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
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np

from spectral._support import info
from spectral._support.errors import InputError, quoted
from spectral._tokens.arrays import read_array, read_mapped
from spectral._tokens.layout import find_header
from spectral._tokens.options import Tokens
from spectral._tokens.records import FASTA, FASTQ, JSON_RECORD, read_fasta, read_fastq, read_json_lines
from spectral._tokens.store import PIECE, Reading
from spectral._tokens.tables import read_table
from spectral._tokens.text import LIST, read_text

_SAMPLE = 2**20  # Characters.
_NPY, _ZIP, _GZIP = b"\x93NUMPY", b"PK\x03\x04", b"\x1f\x8b\x08"
_NOT_TEXT = (
    "it is neither UTF-8 text nor a numpy array. Save text as UTF-8, give --dtype for raw numbers, save a tensor with "
    "numpy.save, and unpack any archive other than gzipped text"
)


@contextmanager
def open_tokens(tokens: Tokens) -> Iterator[Reading]:
    """Yield the reading. A fault in a file, even one that shows only halfway, is an `InputError` that names it."""
    if tokens._path is None:
        yield _read_memory(tokens.source, tokens)
        return
    try:
        with ExitStack() as stack:
            yield _read_file(tokens._path, tokens, stack)
    except (EOFError, zlib.error, gzip.BadGzipFile, zipfile.BadZipFile):
        raise InputError(f"cannot read {str(tokens._path)!r}: its data are damaged or cut short") from None
    except (ValueError, OSError, csv.Error) as error:
        cause = _NOT_TEXT if isinstance(error, UnicodeError) else getattr(error, "strerror", None) or error
        raise InputError(f"cannot read {str(tokens._path)!r}: {cause}") from None


def is_plain_text(tokens: Tokens) -> bool:
    """Return whether a file may be prose for a tokenizer: no array, records or list, and with no layout chosen."""
    if tokens._path is None or tokens._is_raw or tokens.split or tokens.column:
        return False
    if not tokens._path.is_file():  # A pipe cannot be read twice.
        return True
    try:
        with tokens._path.open("rb") as file:
            sample = _text(file).read(4096)
    except (ValueError, OSError, EOFError, zlib.error):
        return False
    return not ("\0" in sample or JSON_RECORD.match(sample) or re.match(r"[\s\[]*\[\s*-?\d+,", sample))


def _read_memory(source: Any, tokens: Tokens) -> Reading:
    """Read an array, or a data frame with named columns as the table that it would save."""
    if hasattr(source, "to_csv") and source.ndim == 2 and source.shape[1] > 1 and str in map(type, source.columns):
        heading, _, rows = source.to_csv(index=False, lineterminator="\n").partition("\n")
        if table := read_table(heading, rows[:_SAMPLE], io.StringIO(rows), tokens):
            return table
    tokens._allow("an array")
    return read_array(source)


def _read_file(path: Path, tokens: Tokens, stack: ExitStack) -> Reading:
    file = stack.enter_context(path.open("rb"))
    opening = file.peek(6)
    if opening.startswith(_NPY):
        tokens._allow("an array")
        return read_mapped(partial(_mapped, path), "a .npy array")
    if opening.startswith(_ZIP):
        tokens._allow("an archive", "column")
        archive = stack.enter_context(zipfile.ZipFile(file))
        if not (arrays := [name.removesuffix(".npy") for name in archive.namelist() if name.endswith(".npy")]):
            raise InputError(_NOT_TEXT)
        name = tokens._choose("arrays", arrays)
        extracted = archive.extract(f"{name}.npy", stack.enter_context(tempfile.TemporaryDirectory()))
        return read_mapped(partial(_mapped, extracted), f"the .npz array {quoted(name)}")
    if tokens._is_raw and not opening.startswith(_GZIP):
        tokens._allow("raw numbers", "dtype")
        return _read_raw(path, tokens.dtype)
    reading = _read_characters(_text(file), tokens)
    return reading._replace(description="gzipped " * opening.startswith(_GZIP) + reading.description)


def _mapped(path: Path | str) -> np.ndarray:
    try:
        return np.load(path, mmap_mode="r")
    except ValueError:
        raise InputError("it is cut short, or holds Python objects. Save unequal lengths as lines of text") from None


def _read_raw(path: Path, given: str | None) -> Reading:
    try:
        dtype = np.dtype(given or "uint16")
    except (TypeError, SyntaxError):
        dtype = np.dtype(object)
    if dtype.kind not in "iuf" or not (size := path.stat().st_size) or size % dtype.itemsize:
        raise InputError(f"it does not consist of {quoted(given or dtype)}; give --dtype, such as uint8 or int32")
    if given is None:
        numbers = np.fromfile(path, dtype, PIECE)
        low, high = set(np.unique(numbers % 256)), set(np.unique(numbers // 256))
        are_wider = numbers[1::2].mean() < min(1, numbers[::2].mean() / 10)
        if are_wider or (low == high and 1 < len(low) < 200):
            likely = "uint8" if not are_wider else "uint32" if numbers[2::4].any() else "int64"
            raise InputError(f"these are no uint16; give --dtype, such as {likely}")
    return read_mapped(lambda: np.memmap(path, dtype, "r"), f"raw {dtype}")


def _text(file: io.BufferedReader) -> IO[str]:
    return io.TextIOWrapper(gzip.GzipFile(fileobj=file) if file.peek(3).startswith(_GZIP) else file, "utf-8-sig")


def _read_characters(text: IO[str], tokens: Tokens) -> Reading:
    sample = text.read(_SAMPLE)
    opening = io.StringIO(sample)  # A pipe cannot be read twice. Either of the next two goes on from here.
    chunks = itertools.chain.from_iterable(iter(partial(part.read, PIECE), "") for part in (opening, text))
    lines = itertools.chain((line if line.endswith("\n") else line + text.readline() for line in opening), text)
    if "\0" in sample or tokens.dtype:
        raise InputError(_NOT_TEXT)
    if re.match(r"LOCUS {3}|ID {3}\S+;", sample):
        raise InputError("it is a GenBank or EMBL entry; convert it to FASTA")
    if sample.startswith("```"):
        raise InputError("it was copied with its code fence; delete the lines with ```")
    if tokens.split is None and JSON_RECORD.match(sample):
        return read_json_lines(lines, tokens)
    if tokens.split is None and (FASTQ.match(sample) or FASTA.match(sample)):
        tokens._allow("a file of records")
        return read_fastq(lines) if FASTQ.match(sample) else read_fasta(sample, chunks)

    length = 0 if LIST.match(sample) else len(find_header(sample)) or bool(tokens.column)
    header = [opening.readline().rstrip("\n") for _ in range(length)]
    sample = sample[opening.tell() :]
    may_be_table = header and (tokens.column or not tokens.split)
    if not (table := may_be_table and read_table(header[-1].removeprefix("# "), sample, lines, tokens)):
        tokens._allow("text with no row of names", "split")
    reading = table or read_text(sample, chunks, tokens.split)
    titles = [quoted(line) for line in (header[:-1] if table else header) if line.strip()]
    notes = [info("header", "Skipped the header {titles:list}.", titles=titles)] if titles else []
    return reading._replace(notes=[*notes, *reading.notes])
