"""The exceptions that bad input raises."""

from collections.abc import Sequence
from typing import Any, get_args


class InputError(ValueError):
    """Input that is malformed or past a limit. The message is one line that names the value and the cause."""


class ImpossibleWordError(InputError):
    """A word to which the process gives probability 0, so that no belief follows it."""


def impossible_word(prefix: Sequence[int]) -> ImpossibleWordError:
    """The error for a word whose probability first reaches 0 at the last token of `prefix`."""
    *before, token = (int(token) for token in prefix)
    cause = f"cannot follow {before}" if before else "never occurs"
    return ImpossibleWordError(f"the word has probability 0: token {token} {cause}")


def require_choice(name: str, value: object, literal: Any) -> None:
    """Refuse a value that the `Literal` type does not list."""
    if value not in (choices := get_args(literal)):
        raise InputError(f"{name} must be {' or '.join(map(repr, choices))}, not {quoted(value)}")


def quoted(value: object) -> str:
    """A user's value on one short line, for a message."""
    try:
        text = str(value).strip()
    except ValueError:  # Python refuses to print an integer of over 4,300 digits.
        return "a very long number"
    return repr(text if len(text) <= 64 else f"{text[:40]}...{text[-12:]}")
