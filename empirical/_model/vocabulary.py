"""Which of a model's token ids stand for the tokens of a process, and which for BOS and EOS."""

import string
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

from empirical._model.interface import Model
from empirical._model.transformer import Transformer
from spectral import InputError
from spectral._shared import read_integer
from spectral._support import Note, info, quoted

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
    size = model.vocabulary
    bos_id = read_bos(bos, model)
    inferred = bos_id == "auto"
    recorded = set(model.special_ids.values())
    if alphabet is None and size > token_count:
        special = recorded if size - len(recorded) == token_count else set(model.never_predicted)
        if size - len(special) == token_count and model.bos in (None, *special) and (bos_id in special or inferred):
            return _without_special(model, special, bos_id if isinstance(bos_id, int) else model.bos, inferred)
    in_context = model.is_language_model and size > token_count + 2 and size - len(recorded) != token_count
    if alphabet is None and not in_context:
        usual = token_count if size > token_count else None
        return _trained_on_process(size, token_count, usual if isinstance(bos_id, str) else bos_id, inferred)

    ids, spelling = _spell(model, token_count, alphabet)
    if isinstance(bos_id, str):
        bos_id = _usual_bos(model.tokenizer) if in_context else _spare_bos(model, ids)
    if bos_id in ids:
        raise InputError(f"id {bos_id} cannot be both BOS and a token of the process")
    wording = "The tokens are written as {spelling}, {opening} (see --bos)."
    note = info("spelling", wording, spelling=spelling, opening=_opening(bos_id))
    return Vocabulary(ids, bos_id, in_context=in_context, note=note)


def read_bos(bos: BosLike, model: Model) -> int | Literal["auto"] | None:
    """Return what the user says of BOS: its id, None for a model without one, or "auto"."""
    word = str(bos).strip().lower()
    return "auto" if word == "auto" else None if word == "none" else read_integer(bos, "bos", 0, model.vocabulary - 1)


def in_usual_order(model: Transformer, vocabulary: Vocabulary) -> Transformer:
    """Return the model with its ids renumbered: the process's tokens, then any BOS, and nothing else."""
    order = [*vocabulary.ids, *([] if vocabulary.bos is None else [vocabulary.bos])]
    weights = {name: weight.detach() for name, weight in model.weights.items()}
    weights |= {"W_E": weights["W_E"][order], "W_U": weights["W_U"][:, order], "b_U": weights["b_U"][order]}
    return Transformer(replace(model.architecture, vocabulary=len(order)), weights)


def _without_special(model: Model, special: set[int], bos: int | None, inferred: bool) -> Vocabulary:
    """Return the vocabulary in which the process's tokens are the other ids, in order."""
    ids = tuple(token for token in range(model.vocabulary) if token not in special)
    eos = model.special_ids.get("eos", min(special - {bos, *model.special_ids.values()}, default=None))
    wording = (
        "The process's tokens are taken to be all ids but {special:list}, which the model calls special or never "
        "predicts, {opening} (see --bos)."
    )
    note = info("special_ids", wording, special=sorted(special), opening=_opening(bos)) if inferred else None
    return Vocabulary(ids, bos, None if eos == bos else eos, note=note)


def _trained_on_process(size: int, token_count: int, bos: int | None, inferred: bool) -> Vocabulary:
    """Return the vocabulary in which the process's tokens are the ids other than BOS, in order, and then any EOS."""
    others = [token for token in range(size) if token != bos]
    if len(others) not in (token_count, token_count + 1):
        choices = f"{token_count + 1} with BOS, {token_count} without, or {token_count + 2} with an EOS too"
        given = "" if inferred else f" and --bos {'none' if bos is None else bos}"
        raise InputError(f"the model has {size} tokens{given}, but the process needs {choices}")
    eos = others[-1] if len(others) > token_count else None
    assumed = [f"id {bos} to be BOS"] if inferred and bos is not None else []
    assumed += [f"id {eos} to be EOS"] if eos is not None else []
    wording = "The model has {size} tokens and the process {tokens}, so {conclusion} (see --bos)."
    conclusion = f"we take {' and '.join(assumed)}" if assumed else "there is no BOS"
    note = info("vocabulary", wording, size=size, tokens=token_count, conclusion=conclusion)
    return Vocabulary(tuple(others[:token_count]), bos, eos, note=note if assumed or inferred else None)


def _spell(model: Model, token_count: int, alphabet: Sequence[str | int] | None) -> tuple[tuple[int, ...], str]:
    """Return the id of each of the process's tokens, and the alphabet as text for a note."""
    letters = _default_alphabet(model, token_count) if alphabet is None else list(alphabet)
    if len(letters) != token_count:
        raise InputError(f"the alphabet has {len(letters)} entries, but the process has {token_count} tokens")
    ids = tuple(_token_id(model, letter) for letter in letters)
    if len(set(ids)) < len(ids):
        twice = next(letter for letter, token in zip(letters, ids, strict=True) if ids.count(token) > 1)
        raise InputError(f"the alphabet has the token {str(twice)!r} twice")
    if model.tokenizer is None or not isinstance(letters[0], str):
        return ids, f"the ids {', '.join(map(str, ids))}"
    return ids, ", ".join(f'"{letter}"' for letter in letters)


def _default_alphabet(model: Model, token_count: int) -> list[str | int]:
    """Return " A", " B", ..., or "A", "B", ... for a tokenizer in which those are not single tokens."""
    if model.tokenizer is None:
        raise InputError(
            f"the model has {model.vocabulary} tokens and no tokenizer, but the process has "
            f"{token_count}; give the ids that stand for them with --alphabet"
        )
    if token_count > len(_LETTERS):
        raise InputError(f"{token_count} tokens are more than there are letters; spell them with --alphabet")
    spaced: list[str | int] = [f" {letter}" for letter in _LETTERS[:token_count]]
    if all(len(model.tokenizer.encode(letter, add_special_tokens=False)) == 1 for letter in spaced):
        return spaced
    return list(_LETTERS[:token_count])


def _token_id(model: Model, letter: str | int) -> int:
    last = model.vocabulary - 1
    if not isinstance(letter, str):
        return read_integer(letter, "an id in the alphabet", 0, last)
    if model.tokenizer is None:
        if not letter.strip().isdecimal():
            raise InputError(f"the model has no tokenizer, so the alphabet must be ids, not {quoted(letter)}")
        return read_integer(letter, "an id in the alphabet", 0, last)
    ids = model.tokenizer.encode(letter, add_special_tokens=False)
    if len(ids) != 1:
        raise InputError(f"{letter!r} is {len(ids)} tokens for this model, not one; choose another --alphabet")
    unknown = ids[0] == model.tokenizer.unk_token_id and letter != model.tokenizer.unk_token
    if unknown or ids[0] > last:
        raise InputError(f"{letter!r} is not a token of this model; choose another --alphabet")
    return ids[0]


def _usual_bos(tokenizer: Any) -> int | None:
    """Return the BOS that the tokenizer puts before a text, if it does."""
    if tokenizer is not None and tokenizer.encode("A")[:1] == [tokenizer.bos_token_id]:
        return tokenizer.bos_token_id
    return None


def _spare_bos(model: Model, ids: tuple[int, ...]) -> int | None:
    """Return the BOS of a model that was trained on these ids: the recorded one, or the first of one or two spare."""
    spare = sorted(set(range(model.vocabulary)) - set(ids))
    if model.special_ids.get("bos") in spare:
        return model.special_ids["bos"]
    return spare[0] if len(spare) in (1, 2) else None


def _opening(bos: int | None) -> str:
    return "with no BOS" if bos is None else f"after BOS (id {bos})"
