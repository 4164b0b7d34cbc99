"""The exceptions that bad input raises."""

from collections.abc import Mapping, Sequence
from numbers import Number
from typing import Any, get_args


class InputError(ValueError):
    """Input that is malformed or past a limit. The message is one line that names the value and the cause."""


class ImpossibleWordError(InputError):
    """A word to which the process gives probability 0, so that no belief follows it."""


def impossible_word(prefix: Sequence[int]) -> ImpossibleWordError:
    """Return the error for a word whose probability first reaches 0 at the last token of `prefix`."""
    *before, token = (int(token) for token in prefix)
    cause = f"cannot follow {before}" if before else "never occurs"
    return ImpossibleWordError(f"the word has probability 0: token {token} {cause}")


def negative_word(word: Sequence[int], probability: float | None = None) -> InputError:
    """The error for a generalised process that gives a word a negative probability."""
    tokens = [int(token) for token in word]
    shown = str(tokens) if len(tokens) <= 64 else f"of {len(tokens):,} tokens that ends in {tokens[-32:]}"
    value = "a negative probability" if probability is None else f"the negative probability {probability:.3g}"
    return InputError(f"the word {shown} has {value}, so these matrices are no process")


def require_choice(name: str, value: object, literal: Any) -> None:
    """Refuse a value that the `Literal` type does not list."""
    if value not in (choices := get_args(literal)):
        raise InputError(f"{name} must be {' or '.join(map(repr, choices))}, not {quoted(value)}")


def described(value: object) -> str:
    """Return what a message calls a value of the wrong kind. Python's own notation would puzzle a file's author."""
    if value is None:
        return "an empty value"
    if isinstance(value, Mapping):
        return "a set of keys and values"
    if isinstance(value, list | tuple):
        return "a list"
    return quoted(value) if isinstance(value, str | Number) else f"a value of type {type(value).__name__}"


def quoted(value: object) -> str:
    """Return a user's value on one short line, for a message."""
    try:
        text = str(value).strip()
    except ValueError:  # Python refuses to print an integer of over 4,300 digits.
        return "a very long number"
    return repr(text if len(text) <= 64 else f"{text[:40]}...{text[-12:]}")
