"""The arguments of a process that is made of others, as in "mixture([coin(0.9), coin(0.5)], [1/4, 3/4])"."""

import re
from collections.abc import Sequence

from spectral._numbers.formulas import MAX_DEPTH
from spectral._numbers.reading import is_in_brackets
from spectral._support.errors import InputError, quoted

_CLOSING = {"(": ")", "[": "]"}


def flat_arguments(body: str, name: str, parameters: Sequence[str]) -> list[str]:
    """Return the arguments in the order of the parameters, with every list opened. Brackets are thus optional.

    >>> flat_arguments("weights=[1/4, 3/4], parts=[mess3(0.1, 0.6), 'a.json']", "mixture", ("parts", "weights"))
    ['mess3(0.1, 0.6)', 'a.json', '1/4', '3/4']
    """
    positional, named = [], {}
    for argument in _split(body):
        match = re.fullmatch(r"(\w+)\s*=(.*)", argument, re.DOTALL)
        if match is None:
            positional.append(argument)
        elif match[1] not in parameters:
            raise InputError(f"{name} has no parameter {quoted(match[1])}; it takes {', '.join(parameters)}")
        elif match[1] in named:
            raise InputError(f"{name} was given {match[1]} twice")
        else:
            named[match[1]] = match[2].strip()
    first = [named.pop(parameters[0])] if parameters[0] in named else []
    return [item for argument in (*first, *positional, *named.values()) for item in _opened(argument)]


def _opened(argument: str) -> list[str]:
    if is_in_brackets(argument):
        return [item for part in _split(argument[1:-1]) for item in _opened(part)]
    return [argument.strip("'\"")]


def _split(text: str) -> list[str]:
    """Return the pieces between the commas that are in no bracket."""
    pieces, waiting = [""], list[str]()
    for character in text:
        if character in _CLOSING:
            waiting.append(_CLOSING[character])
        elif character in _CLOSING.values() and (not waiting or waiting.pop() != character):
            raise InputError(f"the brackets of {quoted(text)} do not match")
        if len(waiting) > MAX_DEPTH:
            raise InputError(f"the brackets are nested past the limit of {MAX_DEPTH}")
        if character in ",;" and not waiting:
            pieces.append("")
        else:
            pieces[-1] += character
    if waiting:
        raise InputError(f"the brackets of {quoted(text)} do not match")
    return [piece.strip() for piece in pieces if piece.strip()]
