"""Processes named on the command line, such as "mess3(p=0.1, q=0.6)". Nothing here evaluates user text."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

import sympy as sp

from spectral._input.process_files import SUFFIXES, load_process
from spectral._numbers.reading import NumberLike, split_numbers
from spectral._process import families
from spectral._process.process import Process
from spectral._support.errors import InputError, quoted

LAG = sp.Symbol("k", integer=True, nonnegative=True)


@dataclass(frozen=True)
class _Family:
    build: Callable[..., Process]
    positional: tuple[str, ...]
    keywords: dict[str, str] = field(default_factory=dict)
    """Further names, each with the parameter that it sets."""
    bare: tuple[str, ...] = ()
    """The values that the name alone stands for."""


_FAMILIES = {
    "mess3": _Family(families.mess3, ("p", "q"), {"zeta": "zeta", "x": "p", "a": "q", "alpha": "q"}, bare=("p", "q")),
    "noisy_cycle": _Family(families.noisy_cycle, ("n", "noise", "q")),
    "even_ones": _Family(families.even_ones, ("p",)),
    "no_consecutive_ones": _Family(families.no_consecutive_ones, ("p",)),
    "zero_one_random": _Family(families.zero_one_random, ("p",)),
    "rrxor": _Family(families.rrxor, ("p1", "p2")),
    "sns": _Family(families.sns, ("p", "q")),
    "coin": _Family(families.coin, ("p",)),
}


def names_a_file(text: str) -> bool:
    """Return whether the text ends as the name of a process file does."""
    return text.strip().lower().endswith(SUFFIXES)


def names_a_process(text: str) -> bool:
    """Return whether the text is meant as a file or a named process, and not as a number."""
    return names_a_file(text) or text.partition("(")[0].strip().lower() in _FAMILIES


def read_process(text: str, counts: bool = False) -> Process:
    """Return the process of a file or a name. A parameter is a number or a symbol such as p or q1.

    >>> read_process("Mess3(0.1, a=3/5)"), read_process("rrxor").name
    (<Process mess3(p=0.1, q=0.6): 3 tokens, 3 states>, 'rrxor(p1=0.5, p2=0.5)')
    """
    if names_a_file(text):
        return load_process(text.strip(), counts=counts)
    match = re.fullmatch(r"(\w+)\s*(?:\((.*)\))?", text.strip(), re.DOTALL)
    if match is None:
        raise InputError(
            f'{quoted(text)} is not a process; write "mess3(p=0.1, q=0.6)" in quotes, '
            "or name a .json, .npy, .npz or .csv file"
        )
    name = match[1].lower()
    if name not in _FAMILIES:
        raise InputError(f"unknown process {quoted(match[1])}; the known ones are {', '.join(_FAMILIES)}")
    family = _FAMILIES[name]
    body = (match[2] or "").strip()
    if name == "noisy_cycle":  # Its first value is a whole number, so the comma after that is no decimal one.
        body = re.sub(r"^(n\s*=\s*)?(\d+),", r"\2, ", body)
    items = split_numbers("=".join(part.strip() for part in body.split("="))) if body else family.bare
    names = {parameter: parameter for parameter in family.positional} | family.keywords

    arguments: dict[str, NumberLike] = {}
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


def _value(text: str) -> NumberLike:
    if text == LAG.name:
        raise InputError(f"the symbol {text} is the lag; choose another letter")
    # One small letter with an optional index: sympy reads every such name back as a symbol.
    return sp.Symbol(text, real=True) if re.fullmatch(r"[a-z][0-9]{0,3}", text) else text
