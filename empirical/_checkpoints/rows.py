"""The sequences on which a given model is measured: a process's, token data, text, or the model's own samples."""

import gzip
import io
import re
import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeAlias

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from empirical._data.opening import SourceLike, read_source
from empirical._data.source import Oracle, Source
from empirical._model.interface import Model, on_cpu
from empirical._model.vocabulary import BosLike, Vocabulary, find_vocabulary, opening_text, read_bos
from spectral import InputError, Tokens
from spectral._shared import (
    POOLED,
    NumberLike,
    TokenData,
    as_tokens,
    is_plain_text,
    is_token_data,
    read_ids,
    read_tokens,
)
from spectral._support import Note, info, progress, warning

RowsLike: TypeAlias = SourceLike | None
"""A process, eigenvalues, a token array, a token or text file, or None for the model's own samples."""
Ids: TypeAlias = NDArray[np.int64]

NO_TARGET = -100
"""The target of a position that has no next token, or is only filled up. torch's cross-entropy skips it."""
USUAL_POSITIONS = 128

_LONGEST_ROW = 8192  # Of a model that shows no limit.
_PIECE = 2**16
_WARM_UP = 16
_TRIAL_ROWS, _TRIAL_POSITIONS = 256, 8  # On which a BOS that nothing records is tried.
_GOLDEN = 0.6180339887


@dataclass(frozen=True)
class Rows:
    """Sequences in a model's own ids. Each depends only on its index, and any run of them is a fair sample."""

    name: str
    positions: int
    count: int | None
    """How many there are, or None if they have no end."""
    bos: int | None
    """The id that each begins with, or None."""
    draw: Callable[[int, int], tuple[Tensor, Tensor]]
    """From the first index and a count, to the tokens and their targets, each (count, positions) and on the CPU."""
    notes: Sequence[Note] = ()
    own_samples: bool = False
    oracle: Oracle | None = None
    vocabulary: Vocabulary | None = None
    """How the model spells the oracle's tokens."""


def model_rows(
    model: Model,
    source: RowsLike = None,
    *,
    context: int | None = None,
    bos: BosLike = "auto",
    alphabet: Sequence[str | int] | None = None,
    q: NumberLike | None = None,
) -> Rows:
    """Return the sequences on which to measure a model. Ids are never renumbered, and memory does not grow with a file.

    `context` is their length, by default that of the data's own rows, or else the model's up to 128. `alphabet` and
    `q` go with a process. For a model with a tokenizer, a text file is text for that tokenizer.
    """
    if source is not None and not is_token_data(source):
        return _source_rows(model, read_source(source, q), model.read_context(context, USUAL_POSITIONS), bos, alphabet)
    if alphabet is not None or q is not None:
        raise InputError(f"{'q' if alphabet is None else 'an alphabet'} goes with a process, and none was given")
    said = read_bos(bos, model)
    opening = model.bos if said == "auto" else said
    if source is None:
        positions = model.read_context(context, USUAL_POSITIONS)
        note = info("sampled", "The model's samples were drawn {opening} (see --bos).", opening=opening_text(opening))
        draw = _Samples(model, positions, opening)
        return Rows("its own samples", positions, None, opening, draw, [note], own_samples=True)
    tokens = as_tokens(source)  # type: ignore[arg-type]
    path = tokens._path
    if path and model.tokenizer is not None and is_plain_text(tokens):
        notes: list[Note] = []
        return _Stream(model, _tokenised(path, model, notes)).cut(path.name, context, opening, notes)
    data = read_tokens(tokens) if model.token_names else _read_ids(tokens, model.vocabulary)
    pieces = data.renumbered(_numbering(model, data.names, data.counts)) if model.token_names else data.pieces()
    stream, name = _Stream(model, pieces), path.name if path else "the given tokens"
    if stream.pad in np.flatnonzero(data.counts):
        wording = "The model names the id {pad} as padding, so it was left out ({count:#token})."
        pad_count = int(data.counts[stream.pad])
        data.notes.append(info("pad_left_out", wording, pad=stream.pad, count=pad_count))
    if said == "auto" and opening is not None and "bos" not in model.special_ids and stream.openings != {opening}:
        tried = stream.windows(name, model.read_context(None, _TRIAL_POSITIONS), opening)
        opening = None if model._bos_harm(*tried.draw(0, _TRIAL_ROWS)) > 3 else opening  # Then it is a rare token.
    limit = model.read_context(context, _LONGEST_ROW) if context or model.context else _LONGEST_ROW
    needs_bos = model.token_names or (said not in ("auto", None) and stream.openings != {said})
    if data.sequences > 1 and stream.longest <= limit and not needs_bos:
        return stream.as_it_is(name, opening, data.notes)
    return stream.cut(name, context, opening, data.notes)


def source_vocabulary(
    model: Model, source: Source, bos: BosLike = "auto", alphabet: Sequence[str | int] | None = None
) -> Vocabulary:
    """Return how a model spells a source. Of a padded vocabulary, the first spare id is tried as BOS."""
    found = find_vocabulary(model, source.token_count, bos, alphabet)
    if found.bos is not None or found.in_context or read_bos(bos, model) != "auto":
        return found
    spare = set(model.never_predicted) - {*found.ids, *model.special_ids.values()}
    sequences = source.held_out(model.read_context(None, _TRIAL_POSITIONS), _TRIAL_ROWS, 0).following
    if spare and model._bos_harm(*_shifted(torch.tensor(found.ids)[sequences], min(spare))) < 0:
        return find_vocabulary(model, source.token_count, min(spare), alphabet)
    return found


def _source_rows(
    model: Model, source: Source, positions: int, bos: BosLike, alphabet: Sequence[str | int] | None
) -> Rows:
    """Return a source's held-out sequences, spelt in the model's ids."""
    vocabulary = source_vocabulary(model, source, bos, alphabet)
    length = positions + (vocabulary.bos is None)

    def draw(first: int, count: int) -> tuple[Tensor, Tensor]:
        return _shifted(torch.tensor(vocabulary.ids)[source.held_out(length, count, first).following], vocabulary.bos)

    count, notes = source.held_out_count(length), [vocabulary.note] if vocabulary.note else []
    return Rows(source.name, positions, count, vocabulary.bos, draw, notes, oracle=source.oracle, vocabulary=vocabulary)


def _read_ids(tokens: Tokens, vocabulary: int) -> TokenData:
    """Return the data's ids. Letters are numbered as `batches` does, if they fill the vocabulary but for BOS."""
    try:
        return read_ids(tokens, vocabulary)
    except InputError:
        data = read_tokens(tokens, marks=False)
        names = sorted(name for name, count in zip(data.names, data.counts, strict=True) if count)
        if any(map(str.isdecimal, names)) or vocabulary - len(names) not in (0, 1):
            raise
    note = info("sorted_ids", "The tokens are not ids, so they were numbered in sorted order, as `batches` does.")
    return data.changed(data.renumbered(np.searchsorted(names, data.names)), names, [note])


def _numbering(model: Model, names: list[str], counts: Ids) -> Ids:
    """Return the id that each token had when the model was trained on such data."""
    ids = {name: token for token, name in enumerate(model.token_names)}
    numbering = np.array([ids.get(name, ids.get(POOLED, -1)) for name in names])
    if (unknown := np.flatnonzero((numbering < 0) & (counts > 0))).size:
        raise InputError(f"the model was trained on data without the token {names[unknown[0]]!r}; see --ignore")
    return numbering


def _shifted(ids: Tensor, bos: int | None) -> tuple[Tensor, Tensor]:
    """Return the inputs and the targets of sequences that are filled up with negative ids."""
    ids = ids if bos is None else F.pad(ids, (1, 0), value=bos)
    inputs = ids[:, :-1].clamp(min=0)
    following = ids[:, 1:]
    return inputs, following.masked_fill(following < 0, NO_TARGET)


class _Store:
    """A list of integers in a temporary file."""

    def __init__(self, dtype: type[np.signedinteger]) -> None:
        self._file = tempfile.SpooledTemporaryFile(2**20)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._dtype, self.size = np.dtype(dtype), 0

    def append(self, values: Ids) -> None:
        try:
            self._file.seek(0, io.SEEK_END)
            self._file.write(values.astype(self._dtype).tobytes())
        except OSError as error:
            raise InputError(f"no temporary copy could be written ({error}); set TMPDIR to a roomy folder") from None
        self.size += values.size

    def read(self, first: int, count: int) -> Ids:
        """Return `count` values, with -1 for those past the end."""
        self._file.seek(first * self._dtype.itemsize)
        content = self._file.read(count * self._dtype.itemsize).ljust(count * self._dtype.itemsize, b"\xff")
        return np.frombuffer(content, self._dtype).astype(np.int64)


class _Stream:
    """Token data, with a negative id wherever no row may cross."""

    def __init__(self, model: Model, pieces: Iterable[Ids]) -> None:
        self._model, self._ids = model, _Store(np.int32)
        named = model.special_ids
        not_padding = (None, named.get("bos"), named.get("eos"))
        self.pad = -1 if named.get("pad") in not_padding else named["pad"]
        for piece in pieces:
            self._ids.append(np.where(piece == self.pad, -1, piece))
        self.longest, self.openings = 0, set[int]()
        for _, ids, depth in self._depths(None):
            self.longest = max(self.longest, int(depth.max()))
            self.openings.update(np.unique(ids[depth == 1]).tolist())

    def as_it_is(self, name: str, bos: int | None, notes: Sequence[Note]) -> Rows:
        """Return each sequence as one row, with nothing added."""
        if bos is not None and self.openings != {bos}:
            wording = "The rows were used as they are, though they do not begin with BOS. --bos {bos} puts it first."
            remark = info if self._model.tokenizer is not None else warning
            notes, bos = [*notes, remark("rows_without_bos", wording, bos=bos)], None
        return replace(self.windows(name, self.longest, None), bos=bos, notes=notes)

    def cut(self, name: str, context: int | None, bos: int | None, notes: Sequence[Note]) -> Rows:
        """Return the sequences cut into rows, each after BOS if there is one. A BOS in the data begins a new row."""
        rows = self.windows(name, self._model.read_context(context, USUAL_POSITIONS), bos)
        wording = "The tokens were cut into {rows:#row} of {positions} positions, {opening} (see --context and --bos)."
        note = info("cut_into_rows", wording, rows=rows.count, positions=rows.positions, opening=opening_text(bos))
        return replace(rows, notes=[*notes, note])

    def _depths(self, bos: int | None) -> Iterator[tuple[Ids, Ids, Ids]]:
        """Yield places, their ids, and how many tokens of its sequence end at each. A last gap ends the data."""
        last_gap = -1
        for first in range(0, self._ids.size + 1, _PIECE):
            ids, places = self._ids.read(first, _PIECE), np.arange(first, first + _PIECE)
            gaps = np.maximum.accumulate(np.where((ids < 0) | (ids == bos), places, last_gap))
            last_gap = gaps[-1]
            yield places, ids, places - gaps

    def windows(self, name: str, positions: int, bos: int | None) -> Rows:
        """Return rows of this length. A short sequence is filled up, and the end of a long one is left over."""
        overlap = int(bos is None)  # Without BOS, a row's first token is the target of the row before.
        width, starts, before = positions + overlap, _Store(np.int64), 0
        for places, _, depth in self._depths(bos):
            earlier, before = np.append(before, depth[:-1]), depth[-1]
            is_full = (depth >= width) & ((depth - width) % positions == 0)
            is_short = (depth == 0) & (earlier > overlap) & (earlier < width)
            starts.append(np.where(is_full, places + 1 - width, places - earlier)[is_full | is_short])
        if not (total := starts.size):
            raise InputError(f"there is no sequence of two tokens in {name}")
        # Steps of the golden ratio spread every run of rows evenly over the file.
        candidates = range(int(_GOLDEN * total), total + 1)
        step = next(step for step in candidates if np.gcd(step, total) == 1)
        outputs = self._model([[0, 0]]).shape[-1]

        def draw(first: int, count: int) -> tuple[Tensor, Tensor]:
            indices = range(first, min(first + count, total))
            chosen = [starts.read(index * step % total, 1)[0] for index in indices]
            pieces = [self._ids.read(start, width) for start in chosen]
            ids = np.array(pieces, np.int64).reshape(-1, width)
            ids[np.logical_or.accumulate((ids < 0) | (ids == bos), axis=1)] = -1
            tokens, targets = _shifted(torch.from_numpy(ids), bos)
            return tokens, targets.masked_fill(targets >= outputs, NO_TARGET)

        return Rows(name, positions, total, bos, draw)


def _tokenised(path: Path, model: Model, notes: list[Note]) -> Iterator[Ids]:
    """Yield a text's ids. Each part is encoded after the end of the one before, so that the cuts leave no mark."""

    def encode(text: str) -> list[int]:
        return model.tokenizer(text, add_special_tokens=False, verbose=False)["input_ids"]

    before, has_words = "", False
    with progress("Tokenising the text") as advance:
        for part in _text_parts(path):
            ids = np.array(encode(before + part)[len(encode(before)) :], np.int64)
            if ids.max(initial=0) >= model.vocabulary:
                raise InputError(f"its tokenizer gives the id {ids.max()}, but the model has {model.vocabulary} ids")
            before, has_words = part[-100:], has_words or bool(re.search(r"[^\d\s,;]", part))
            advance(len(ids))
            yield ids
    if not has_words:
        wording = "{name} holds only numbers, and was read as text. If they are token ids, add --split words."
        notes.append(warning("numbers_as_text", wording, name=path.name))


def _text_parts(path: Path) -> Iterator[str]:
    """Yield a text in parts that end where a word does."""
    try:
        with path.open("rb") as file:
            content = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
            text, rest = io.TextIOWrapper(content, "utf-8-sig"), ""
            while part := text.read(_PIECE):
                whole = re.match(r"(?s).*\w(?= )", part)
                end = whole.end() if whole else len(part)
                yield rest + part[:end]
                rest = part[end:]
            yield rest
    except (OSError, EOFError, UnicodeError) as error:
        cause = "it is not UTF-8 text" if isinstance(error, UnicodeError) else getattr(error, "strerror", None) or error
        raise InputError(f"cannot read {str(path)!r}: {cause}") from None


class _Samples:
    """`Rows.draw` for a model's own samples. They are made a block at a time, and kept for the next pass."""

    def __init__(self, model: Model, positions: int, bos: int | None) -> None:
        self._model, self._bos, self._length = model, bos, positions + (bos is None)
        self._block = int(np.clip(2**20 // (positions * model.vocabulary), 32, 1024))
        self._kept, self._places = _Store(np.int32), dict[int, int]()

    def __call__(self, first: int, count: int) -> tuple[Tensor, Tensor]:
        blocks = range(first // self._block, (first + count - 1) // self._block + 1)
        for block in sorted(set(blocks) - set(self._places)):
            ids = self._sample(torch.Generator().manual_seed(block)).numpy()
            self._places[block] = self._kept.size
            self._kept.append(ids)
        parts = [self._kept.read(self._places[block], self._block * self._length) for block in blocks]
        ids = np.concatenate(parts).reshape(-1, self._length)
        return _shifted(torch.from_numpy(ids[first % self._block :][:count]), self._bos)

    def _sample(self, random: torch.Generator) -> Tensor:
        if self._bos is not None:
            only_bos = torch.full((self._block, 1), self._bos)
            return self._continued(only_bos, self._length, random)[:, 1:]
        # Nothing says how a sequence begins, so the first token is one that the model gives after running a while.
        starts = torch.multinomial(self._model.mean_chances, self._block, replacement=True, generator=random)[:, None]
        settled = self._continued(starts, min(self._length - 2, _WARM_UP), random)[:, -1:]
        return self._continued(settled, self._length - 1, random)

    def _continued(self, ids: Tensor, steps: int, random: torch.Generator) -> Tensor:
        predict = self._model.predictor()
        with progress("Sampling from the model", total=steps) as advance:
            for _ in range(steps):
                logits = on_cpu(predict(ids))[:, : self._model.vocabulary]
                below = logits.softmax(-1).cumsum(-1)
                uniform = 1 - torch.rand(len(ids), 1, generator=random)
                drawn = torch.searchsorted(below, uniform * below[:, -1:])
                ids = torch.cat([ids, drawn], 1)
                advance()
        return ids
