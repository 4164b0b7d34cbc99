"""Processes named on the command line, such as "mess3(p=0.1, q=0.6)". Nothing here evaluates user text."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

import sympy as sp

from spectral._errors import InputError, quoted
from spectral._families import mess3
from spectral._numbers import split_numbers
from spectral._process import Process

LAG = sp.Symbol("k", integer=True, nonnegative=True)


@dataclass(frozen=True)
class _Family:
    build: Callable[..., Process]
    positional: tuple[str, ...]
    keywords: dict[str, str] = field(default_factory=dict)
    """Further names, each with the parameter that it sets."""


_FAMILIES = {"mess3": _Family(mess3, ("p", "q"), {"zeta": "zeta", "x": "p", "a": "q", "alpha": "q"})}


def read_process(text: str) -> Process:
    """The named process. A value is a number or a symbol such as p or q1; a bare name is all symbols.

    >>> read_process("Mess3(0.1, a=3/5)"), read_process("mess3").name
    (<Process mess3(p=0.1, q=0.6): 3 tokens, 3 states>, 'mess3(p=p, q=q)')
    """
    match = re.fullmatch(r"(\w+)\s*(?:\((.*)\))?", text.strip(), re.DOTALL)
    if match is None:
        raise InputError(f'{quoted(text)} is not a process; write it like "mess3(p=0.1, q=0.6)", in quotes')
    name = match[1].lower()
    if name not in _FAMILIES:
        raise InputError(f"unknown process {quoted(match[1])}; the known ones are {', '.join(_FAMILIES)}")
    family = _FAMILIES[name]
    body = (match[2] or "").strip()
    items = split_numbers("=".join(part.strip() for part in body.split("="))) if body else family.positional
    names = {parameter: parameter for parameter in family.positional} | family.keywords

    arguments: dict[str, object] = {}
    for index, item in enumerate(items):
        key, equals, value = item.rpartition("=")
        if not equals and index >= len(family.positional):
            raise InputError(f"{quoted(text)} has too many values; {name} takes {', '.join(family.positional)}")
        if equals and key not in names:
            raise InputError(f"{name} has no parameter {quoted(key)}; it takes {', '.join(names)}")
        parameter = names[key] if equals else family.positional[index]
        if parameter in arguments:
            raise InputError(f"{quoted(text)} gives {parameter} twice")
        arguments[parameter] = _value(value)
    return family.build(**arguments)


def _value(text: str) -> object:
    if text == LAG.name:
        raise InputError(f"the symbol {text} is the lag; choose another letter")
    # One small letter with an optional index: sympy reads every such name back as a symbol.
    return sp.Symbol(text, real=True) if re.fullmatch(r"[a-z][0-9]{0,3}", text) else text
