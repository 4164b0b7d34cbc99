"""Whatever holds the numbers (nested lists, an array, a tensor), as a numpy array whose shape has been checked."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol, TypeAlias

import numpy as np
import sympy as sp

from spectral._numbers.reading import NumberLike
from spectral._support.errors import InputError, described


class SupportsArray(Protocol):
    """A numpy array, or something that converts to one, such as a torch tensor or a pandas table."""

    def __array__(self) -> np.ndarray: ...


RowLike: TypeAlias = SupportsArray | sp.MatrixBase | Sequence[NumberLike]
MatrixLike: TypeAlias = SupportsArray | sp.MatrixBase | Sequence[RowLike]
MatricesLike: TypeAlias = SupportsArray | Sequence[MatrixLike]

LAYOUT = "[token, from, to]"
MAX_STATES = 64
MAX_ENTRIES = MAX_STATES**3  # A Markov chain has a token for each state.
MAX_SYMBOLIC_STATES = 6
MAX_SYMBOLS = 4


def check_matrices(array: np.ndarray) -> None:
    """Refuse an array whose shape is not (tokens, states, states), within the limits."""
    if array.ndim != 3 and array.size:
        remedy = "; a Markov chain's one matrix must be square, and not generalised" * (array.ndim == 2)
        raise InputError(f"the matrices must be three-dimensional, {LAYOUT}, and these are {_size(array)}{remedy}")
    if not array.size:
        raise InputError(f"a process needs at least one token and one state; give an array {LAYOUT}")
    tokens, states, targets = array.shape
    if states != targets:
        remedy = "if the token comes last, use transpose(2, 0, 1)" if tokens == states else "reorder the axes"
        raise InputError(f"each matrix is {states} by {targets}, not square (layout assumed: {LAYOUT}); {remedy}")
    check_size(tokens, states)


def transition_array(transition: MatrixLike) -> np.ndarray:
    """Return the entries as they were given, with shape (states, states)."""
    array = as_array(transition, "the transition matrix", ("the row of state {}",))
    if array.ndim != 2 or array.shape[0] != array.shape[1] or not array.size:
        raise InputError(f"the transition matrix is {_size(array)}; give a square one, [from, to]")
    return array


def emission_array(emission: MatrixLike, states: int) -> np.ndarray:
    """Return the entries as they were given, with shape (states, tokens)."""
    array = as_array(emission, "the emission matrix", ("the row of state {}",))
    if array.ndim != 2 or len(array) != states or not array.size:
        remedy = "transpose it to" if array.shape[1:] == (states,) else "give it a row for each state:"
        raise InputError(f"the emission matrix is {_size(array)}, with {states} states; {remedy} [state, token]")
    return array


def vector_array(vector: RowLike, states: int, name: str) -> np.ndarray:
    """Return the entries as they were given, with shape (states,). A matrix of one row or one column will do."""
    array = as_array(vector, name, ("row {}",))
    if array.size != states or states not in array.shape:
        raise InputError(f"{name} is {_size(array)}; give a list of {states} numbers, one for each state")
    return array.reshape(states)


def check_size(tokens: int, states: int) -> None:
    """Refuse a factor that is past the limits."""
    if states > MAX_STATES:
        raise InputError(f"{states} states is past the limit of {MAX_STATES} a factor; merge states, or give factors")
    if (entries := tokens * states**2) > MAX_ENTRIES:
        raise InputError(f"{entries:,} entries is past the limit of {MAX_ENTRIES:,} a factor; pool rare tokens")


def check_symbolic_size(states: int, symbols: int) -> None:
    """Refuse a factor with symbols that is past their limits."""
    if symbols and (states > MAX_SYMBOLIC_STATES or symbols > MAX_SYMBOLS):
        raise InputError(
            f"a symbolic process is limited to {MAX_SYMBOLIC_STATES} states and {MAX_SYMBOLS} symbols; give numbers"
        )


def as_array(value: Any, name: str, parts: tuple[str, ...]) -> np.ndarray:
    """Return `value` as an array. `parts` says what a message calls its items, and the items of those."""
    if _is_array(value):
        return plain_array(value)
    if not _is_list(value):
        raise InputError(f"{name} must be a list, not {described(value)}")
    # Go down one level at a time. The entries stay the objects that they are, so that text and precision survive.
    shape: tuple[int, ...] = ()
    items = [value]
    while items and _is_list(items[0]) and len(shape) <= len(parts) + 1:
        lists = [_listed(item) if _is_list(item) else None for item in items]
        length = len(lists[0] or ())
        for position, listed in enumerate(lists):
            if listed is None or len(listed) != length:
                place = parts[len(shape) - 1] if len(shape) <= len(parts) else "an entry"
                place = place.format(*np.unravel_index(position, shape))
                found = "is no list" if listed is None else f"has length {len(listed)}, not {length}"
                raise InputError(f"the rows of {name} are ragged: {place} {found}; fill in what is missing with 0")
        shape = (*shape, length)
        items = [entry for listed in lists for entry in listed or ()]
    entries = (plain_array(item)[()] if _is_array(item) else item for item in items)
    return np.fromiter(entries, dtype=object).reshape(shape)


def _is_array(value: Any) -> bool:
    return hasattr(value, "__array__") and not isinstance(value, sp.MatrixBase | np.generic)


def _is_list(value: Any) -> bool:
    if _is_array(value):
        return bool(np.ndim(value))
    return np.iterable(value) and not isinstance(value, str | bytes | Mapping)


def _listed(value: Any) -> list[Any]:
    if isinstance(value, sp.MatrixBase):
        return list(value.tolist())
    return list(plain_array(value) if _is_array(value) else value)


def plain_array(value: Any) -> np.ndarray:
    """Return the numpy array of another library's."""
    if hasattr(value, "detach"):  # A torch tensor may be on a GPU, need a gradient, or have a type that numpy lacks.
        value = value.detach().cpu()
        value = value.float() if "bfloat" in str(value.dtype) else value
    return np.asarray(value)


def _size(array: np.ndarray) -> str:
    if array.ndim < 2:
        return f"a list of {array.size}" if array.ndim else "a single value"
    return " by ".join(map(str, array.shape))
