"""Whatever a user can reach from an `__all__` is documented. The examples themselves run as doctests."""

import functools
import inspect
import re
import typing

import pytest

import conic
import empirical
import spectral


def our_classes(hint):
    if inspect.isclass(hint) and hint.__module__.partition(".")[0] in ("spectral", "conic", "empirical"):
        yield hint
    for part in typing.get_args(hint):
        yield from our_classes(part)


def public_members(kind):
    """Yield the name and function of each method or property, and whether it is a property."""
    for name, member in vars(kind).items():
        if name.startswith("_"):
            continue
        if isinstance(member, property):
            yield name, member.fget, True
        elif isinstance(member, functools.cached_property):
            yield name, member.func, True
        elif inspect.isroutine(getattr(kind, name)):
            yield name, getattr(kind, name), False


def public_fields(kind):
    return {name: hint for name, hint in inspect.get_annotations(kind).items() if not name.startswith("_")}


def reachable():
    """Return the exported functions and the methods of the classes that they lead to, and those classes."""
    functions = {item.__name__: item for item in EXPORTED if inspect.isfunction(item)}
    hints = [*EXPORTED, *(function.__annotations__["return"] for function in functions.values())]
    classes = {}
    while hints:
        for kind in our_classes(hints.pop()):
            if kind not in classes.values():
                classes[f"{kind.__module__}.{kind.__name__}"] = kind
                hints += public_fields(kind).values()
                for name, function, is_property in public_members(kind):
                    hints.append(function.__annotations__["return"])
                    if not is_property:
                        functions[f"{kind.__name__}.{name}"] = function
    return functions, classes


PACKAGES = (spectral, conic, empirical, empirical.measure)
EXPORTED = [getattr(package, name) for package in PACKAGES for name in package.__all__]
FUNCTIONS, CLASSES = reachable()


@pytest.mark.parametrize("function", FUNCTIONS.values(), ids=FUNCTIONS)
def test_a_function_has_a_docstring_and_says_what_it_takes(function):
    assert inspect.getdoc(function)
    for name, parameter in inspect.signature(function).parameters.items():
        if name != "self" and parameter.kind is not parameter.VAR_KEYWORD:
            assert parameter.annotation not in (object, typing.Any, parameter.empty), name


@pytest.mark.parametrize("kind", CLASSES.values(), ids=CLASSES)
def test_a_class_explains_its_attributes(kind):
    source = inspect.getsource(kind)
    for name in public_fields(kind):
        has_own_text = re.search(rf'^    {name}:.*\n    """', source, re.MULTILINE)
        assert has_own_text or re.search(rf"\b{name}\b", kind.__doc__), name
    for name, function, _ in public_members(kind):
        assert function.__doc__, name
