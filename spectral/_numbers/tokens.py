"""Checks on tokens and words."""

import numbers
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from spectral._support.errors import InputError, quoted


def read_token(token: Any, count: int) -> int:
    """Return one token of an alphabet of `count`."""
    if isinstance(token, bool) or not isinstance(token, numbers.Integral) or not 0 <= int(token) < count:
        raise InputError(f"token {quoted(token)} is not an integer from 0 to {count - 1}")
    return int(token)


def read_word(word: Iterable[int], count: int) -> list[int]:
    """Return a sequence of tokens of an alphabet of `count`."""
    if isinstance(word, str) or not isinstance(word, Iterable):
        raise InputError(f"a word is a list of tokens such as [0, 2], not {quoted(word)}")
    return [read_token(token, count) for token in word]


def read_token_array(tokens: ArrayLike, count: int) -> NDArray[np.int64]:
    """Return an integer array of tokens of an alphabet of `count`."""
    try:
        array = np.asarray(tokens)
    except ValueError:
        raise InputError("the words must all have one length") from None
    if array.size:
        if array.dtype.kind not in "iu":
            raise InputError(f"tokens must be integers, not {array.dtype}")
        read_token(array.min(), count)
        read_token(array.max(), count)
    return array.astype(np.int64)
