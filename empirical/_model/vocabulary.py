"""Which of a model's token ids stand for the tokens of a process, and which for BOS and EOS."""

import string
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

from empirical._model.interface import MAX_SMALL_VOCABULARY, Model
from empirical._model.transformer import Transformer
from spectral import InputError
from spectral._shared import read_integer
from spectral._support import Note, info, listing, quoted

BosLike: TypeAlias = int | str | None
"""The id of BOS, None or "none" for a model without one, or "auto" to infer it."""

_LETTERS = string.ascii_uppercase + string.ascii_lowercase


@dataclass(frozen=True)
class Vocabulary:
    """How a process is written for one model."""

    ids: tuple[int, ...]
    """The model's id of each of the process's tokens."""
    bos: int | None
    eos: int | None = None
    in_context: bool = False
    """Whether the model was trained on something else, and has to learn the process from the sequence."""
    note: Note | None = None
    """What was assumed, for the user."""


def find_vocabulary(
    model: Model, token_count: int, bos: BosLike = "auto", alphabet: Sequence[str | int] | None = None
) -> Vocabulary:
    """Return how to write a process of `token_count` tokens for this model, inferring what was not given."""
    size, said, recorded = model.vocabulary, read_bos(bos, model), set(model.special_ids.values())
    is_large = (model.is_language_model or size > MAX_SMALL_VOCABULARY) and size > token_count + 2
    in_context = is_large and token_count not in (size - len(recorded), size - len(model.never_predicted))
    if alphabet is None and not in_context:
        return _trained_on_process(model, token_count, said)
    letters = _default_alphabet(model, token_count) if alphabet is None else list(alphabet)
    if len(letters) != token_count:
        raise InputError(f"the alphabet has {len(letters)} entries, but the process has {token_count} tokens")
    ids = tuple(_token_id(model, letter) for letter in letters)
    if twice := [letter for letter, token in zip(letters, ids, strict=True) if ids.count(token) > 1]:
        raise InputError(f"the alphabet has the token {str(twice[0])!r} twice")
    first = _usual_bos(model, ids, in_context) if said == "auto" else said
    if first in ids:
        raise InputError(f"id {first} cannot be both BOS and a token of the process")
    texts = letters if model.tokenizer is not None and isinstance(letters[0], str) else ()
    return Vocabulary(ids, first, in_context=in_context, note=_spelling(ids, first, texts=texts))


def read_bos(bos: BosLike, model: Model) -> int | Literal["auto"] | None:
    """Return what the user says of BOS: its id, None for a model without one, or "auto"."""
    word = str(bos).strip().lower()
    return "auto" if word == "auto" else None if word == "none" else read_integer(bos, "bos", 0, model.vocabulary - 1)


def opening_text(bos: int | None) -> str:
    """Return how sequences begin, for a note."""
    return "with no BOS" if bos is None else f"after BOS (id {bos})"


def in_usual_order(model: Transformer, vocabulary: Vocabulary) -> Transformer:
    """Return the model with its ids renumbered: the process's tokens, then any BOS, and nothing else."""
    order = [*vocabulary.ids, *([] if vocabulary.bos is None else [vocabulary.bos])]
    weights = {name: weight.detach() for name, weight in model.weights.items()}
    weights["W_E"] = weights["W_E"][order]
    weights["W_U"] = weights["W_U"][:, order]
    weights["b_U"] = weights["b_U"][order]
    return Transformer(replace(model.architecture, vocabulary=len(order)), weights)


def _trained_on_process(model: Model, token_count: int, said: int | Literal["auto"] | None) -> Vocabulary:
    """Return the vocabulary in which the process's tokens are the first ids that are neither BOS nor special.

    The special ids are those that the model records, or else never predicts, if they leave just enough others.
    """
    size, recorded = model.vocabulary, set(model.special_ids.values())
    special = recorded if size - len(recorded) == token_count or size == token_count else set(model.never_predicted)
    leaves_enough = size - len(special) == token_count
    if not leaves_enough or model.bos not in (None, *special) or said not in ("auto", None, *special):
        special = set()
    usual = None if size == token_count else model.bos if special else model.special_ids.get("bos", token_count)
    bos = usual if said == "auto" else said
    others = [token for token in range(size) if token != bos and token not in special]
    if len(others) not in (token_count, token_count + 1):
        choices = f"{token_count + 1} with BOS, {token_count} without, or {token_count + 2} with an EOS too"
        given = "" if said == "auto" else f" and --bos {'none' if bos is None else bos}"
        raise InputError(f"the model has {size} tokens{given}, but the process needs {choices}; see --alphabet")
    ids, spare = tuple(others[:token_count]), {*others[token_count:], *special} - {bos}
    eos = model.special_ids["eos"] if model.special_ids.get("eos") in spare else min(spare - recorded, default=None)
    return Vocabulary(ids, bos, eos, note=_spelling(ids, bos, eos) if said == "auto" or eos is not None else None)


def _default_alphabet(model: Model, token_count: int) -> list[str | int]:
    """Return " A", " B", ..., or "A", "B", ... for a tokenizer in which those are not single tokens."""
    if model.tokenizer is None:
        sizes = f"the model has {model.vocabulary} tokens and no tokenizer, but the process has {token_count}"
        raise InputError(f"{sizes}; give the ids that stand for them with --alphabet")
    if token_count > len(_LETTERS):
        raise InputError(f"{token_count} tokens are more than there are letters; spell them with --alphabet")
    letters = _LETTERS[:token_count]
    can_space = all(len(model.tokenizer.encode(f" {letter}", add_special_tokens=False)) == 1 for letter in letters)
    return [f" {letter}" if can_space else letter for letter in letters]


def _token_id(model: Model, letter: str | int) -> int:
    if model.tokenizer is None and not str(letter).strip().isdecimal():
        raise InputError(f"the model has no tokenizer, so the alphabet must be ids, not {quoted(letter)}")
    if model.tokenizer is None or not isinstance(letter, str):
        return read_integer(letter, "an id in the alphabet", 0, model.vocabulary - 1)
    ids = model.tokenizer.encode(letter, add_special_tokens=False)
    if len(ids) != 1:
        raise InputError(f"{letter!r} is {len(ids)} tokens for this model, not one; choose another --alphabet")
    unknown = ids[0] == model.tokenizer.unk_token_id and letter != model.tokenizer.unk_token
    if unknown or ids[0] >= model.vocabulary:
        raise InputError(f"{letter!r} is not a token of this model; choose another --alphabet")
    return ids[0]


def _usual_bos(model: Model, ids: tuple[int, ...], in_context: bool) -> int | None:
    """Return the BOS that a tokenizer adds. If trained on these ids: the recorded, or the first of one or two spare."""
    if in_context:
        opening = [] if model.tokenizer is None else model.tokenizer.encode("A")[:1]
        return opening[0] if opening and opening[0] == model.tokenizer.bos_token_id else None
    spare = sorted(set(range(model.vocabulary)) - set(ids))
    if model.special_ids.get("bos") in spare:
        return model.special_ids["bos"]
    return spare[0] if len(spare) in (1, 2) else None


def _spelling(ids: tuple[int, ...], bos: int | None, eos: int | None = None, texts: Sequence[object] = ()) -> Note:
    is_run = ids == tuple(range(ids[0], ids[-1] + 1))
    numbers = f"{ids[0]} to {ids[-1]}" if is_run else listing([*map(str, ids)], 12)
    spelling = ", ".join(f'"{text}"' for text in texts) or f"the ids {numbers}"
    opening = opening_text(bos) + ("" if eos is None else f", and id {eos} is taken to be EOS")
    wording = "The tokens are written as {spelling}, {opening} (see --bos)."
    return info("spelling", wording, spelling=spelling, opening=opening)
