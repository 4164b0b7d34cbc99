"""Processes named on the command line, such as "mess3(p=0.1, q=0.6)". Nothing here evaluates user text."""

import difflib
import inspect
import itertools
import re
from collections.abc import Callable, Sequence

import sympy as sp

from spectral._input.process_files import SUFFIXES, load_process
from spectral._numbers.formulas import MAX_DEPTH, bracket_depths, is_name, symbol_name
from spectral._numbers.reading import is_formula, is_in_brackets, split_numbers
from spectral._process import combinations, families
from spectral._process.factored import FactoredProcess
from spectral._process.process import Process
from spectral._support.errors import InputError, quoted

LAG = sp.Symbol("k", integer=True, nonnegative=True)

_FAMILIES: dict[str, Callable[..., Process]] = {
    name: build
    for name, build in inspect.getmembers(families, inspect.isfunction)
    if build.__module__ == families.__name__ and not name.startswith("_")
} | {"bloch_walk": families.tom_quantum, "frdn": families.fanizza, "moon": families.post_quantum}
_OTHER_KEYWORDS = {
    "mess3": {"x": "p", "a": "q", "alpha": "q"},
    "rrxor": {"pR1": "p1", "pR2": "p2"},
    "leaky_rrxor": {"pR1": "p1", "pR2": "p2"},
    "fanizza": {"lambda": "lamb"},
}
_BARE = {"mess3": ["p", "q"], "tom_quantum": ["a", "b"]}
"""The values that a name alone stands for."""
_WITH_LISTS = {
    "matching_parens": (("open_probs",), "matching_parens([1, 0.5])"),
    "mixture": (("parts", "weights"), "mixture([coin(0.9), even_ones], [1/4, 3/4])"),
    "chain": (("parent", "variants"), "chain(even_ones, [mess3(0.1, 0.6), mess3(0.5, 0.6)])"),
    "noisy": (("process", "epsilon"), "noisy(mess3(0.1, 0.6), 0.2)"),
    "joint": (("factors",), "joint(mess3(0.1, 0.6), even_ones)"),
}
"""The names whose arguments are lists or other processes, each with its parameters and an example."""

_NAMES = tuple(_FAMILIES | _WITH_LISTS)
_FILE_WITH_VALUES = re.compile(r"(?P<file>.*\.(?:json|npz))\s*\((?P<values>.*)\)", re.IGNORECASE | re.DOTALL)


def names_a_file(text: str) -> bool:
    """Return whether the text ends as the name of a process file does, or in values for that file's symbols."""
    return text.strip().lower().endswith(SUFFIXES) or bool(_FILE_WITH_VALUES.fullmatch(text.strip()))


def names_a_process(text: str) -> bool:
    """Return whether the text is meant as a file or a named process, and not as a number."""
    return names_a_file(text) or _is_named(text)


def _is_named(text: str) -> bool:
    return text.partition("(")[0].strip().lower() in _NAMES


def holds_a_file(text: str) -> bool:
    """Return whether the text names a file, alone or as a part of another process."""
    return any(map(names_a_file, re.split(r"""[,;()\]'"]""", text)))


def read_process(text: str, counts: bool = False, generalised: bool = False) -> Process:
    """Return the process of a file or a name. A parameter is a number, a symbol or a formula.

    A file may have values for its symbols after it, as in "chain.json(a=0.1)".
    `counts` and `generalised` are about the files, as in `load_process`.
    """
    process = _read_process(text, counts, generalised)
    if LAG.name in map(str, process.free_symbols):
        raise InputError(f"the symbol {LAG} is the lag; choose another letter")
    return process


def _read_process(text: str, counts: bool, generalised: bool) -> Process:
    if text.strip().lower().endswith(SUFFIXES):
        return load_process(text.strip(), counts=counts, generalised=generalised)
    if (valued := _FILE_WITH_VALUES.fullmatch(text.strip())) and not _is_named(text):
        process = load_process(valued["file"], counts=counts, generalised=generalised)
        return process.subs(_values_by_name(valued["values"]))
    match = re.fullmatch(r"(\w+)\s*(?:\((.*)\))?", text.strip(), re.DOTALL)
    if match is None:
        raise InputError(
            f'{quoted(text)} is not a process; write "mess3(p=0.1, q=0.6)" in quotes, '
            f"or name a file that ends in one of {', '.join(SUFFIXES)}"
        )
    name = match[1].lower()
    if name not in _NAMES:
        raise InputError(f"unknown process {quoted(match[1])}; the known ones are {', '.join(_NAMES)}")
    body = (match[2] or "").strip()
    if name not in _WITH_LISTS:
        return _family_member(name, body, text)
    items = _flat_arguments(body, name, _WITH_LISTS[name][0])
    is_part = [_is_meant_as_a_process(item, items[index + 1 :]) for index, item in enumerate(items)]
    parts = [read_process(item, counts, generalised) for item in itertools.compress(items, is_part)]
    return _with_lists(name, parts, [item for item, part in zip(items, is_part, strict=True) if not part])


def _is_meant_as_a_process(item: str, later: list[str]) -> bool:
    """Return whether an argument is a process, perhaps a misspelt one, and not a value such as `epsilon`."""
    word, bracket, _ = (part.strip() for part in item.partition("("))
    if names_a_process(item):
        return True
    if not is_name(word) or len(word) < 3 or word == "noise":
        return False
    return bool(bracket or any(map(names_a_process, later)) or difflib.get_close_matches(word, _NAMES, cutoff=0.75))


def _with_lists(name: str, parts: list[Process], values: list[str]) -> Process:
    """Return the process of a name whose arguments are these other processes and these values."""
    if name == "matching_parens" and not parts:
        return families.matching_parens(values) if values else families.matching_parens()
    if name == "mixture" and parts:
        return combinations.mixture(parts, values or None)
    if name == "chain" and parts[1:] and not values:
        return combinations.chain(parts[0], parts[1:])
    if name == "noisy" and parts and len(values) == 1:
        return combinations.noisy(FactoredProcess(parts) if parts[1:] else parts[0], values[0])
    if name == "joint" and parts and not values:
        return combinations.joint(FactoredProcess(parts))
    raise InputError(f'{name} was not given what it takes; write it like "{_WITH_LISTS[name][1]}"')


def _family_member(name: str, body: str, text: str) -> Process:
    """Return the process of a name whose arguments, in `body`, are single values."""
    build = _FAMILIES[name]
    parameters = inspect.signature(build).parameters
    positional = [key for key, parameter in parameters.items() if parameter.kind != parameter.KEYWORD_ONLY]
    names = {key: key for key in parameters} | _OTHER_KEYWORDS.get(build.__name__, {})
    takes = f"{name} takes {', '.join(positional) or 'none'}"
    if build in (families.noisy_cycle, families.tom_quantum):  # The comma after their first number is no decimal one.
        body = re.sub(rf"^({positional[0]}\s*=\s*)?(-?\d+),", r"\2, ", body)

    arguments: dict[str, str] = {}
    for index, item in enumerate(_split_values(body) if body else _BARE.get(build.__name__, [])):
        key, equals, value = item.rpartition("=")
        key = symbol_name(key)
        if not equals and index >= len(positional):
            raise InputError(f"{quoted(text)} has too many values; {takes}")
        if equals and key not in names:
            raise InputError(f"{name} has no parameter {quoted(key)}; it takes {', '.join(names)}")
        key = names[key] if equals else positional[index]
        if key in arguments:
            raise InputError(f"{quoted(text)} gives {key} twice")
        if not equals and symbol_name(value) == "zeta" and "zeta" in names:
            raise InputError(f"{quoted(text)} would set {key} to zeta; for the eigenvalue write zeta=zeta")
        arguments[key] = value
    for key, parameter in parameters.items():
        if parameter.default is parameter.empty and key not in arguments:
            raise InputError(f"{quoted(text)} gives no {key}; {takes}")
    return build(**arguments)


def _values_by_name(body: str) -> list[tuple[str, str]]:
    """Return the names and values in text such as "a=0.1, b=1/3"."""
    items = [item.partition("=") for item in _split_values(body)]
    if not all(equals for _, equals, _ in items):
        raise InputError(f'give each value for a file with its name, as in "p.json(a=0.1)", not {quoted(body)}')
    return [(name, value) for name, _, value in items]


def _split_values(body: str) -> list[str]:
    """Return the arguments. A space may separate numbers and names, but next to a formula it could be part of it."""
    body = "=".join(part.strip() for part in body.split("="))
    items = split_numbers(body)
    for between_commas in filter(str.strip, re.split("[,;]", body)):
        for left, right in itertools.pairwise(split_numbers(between_commas)):
            values = (left.rpartition("=")[2], right)
            if "=" not in right and any(is_formula(value) and not is_name(symbol_name(value)) for value in values):
                raise InputError(
                    f"{quoted(between_commas)} could be one value or two; put a comma between two, "
                    "or write one without spaces, with * for a product"
                )
    return items


def _flat_arguments(body: str, name: str, parameters: Sequence[str]) -> list[str]:
    """Return the arguments in the order of the parameters, with every list opened. Brackets are thus optional."""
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
    depths = bracket_depths(text)
    if min(depths) < 0 or depths[-1]:
        raise InputError(f"the brackets of {quoted(text)} do not match")
    if max(depths) > MAX_DEPTH:
        raise InputError(f"the brackets are nested past the limit of {MAX_DEPTH}")
    commas = [place for place, sign in enumerate(text) if sign in ",;" and not depths[place]]
    cuts = [-1, *commas, len(text)]
    pieces = [text[before + 1 : after].strip() for before, after in itertools.pairwise(cuts)]
    return list(filter(None, pieces))
