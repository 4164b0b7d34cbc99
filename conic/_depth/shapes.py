"""A shape is the number of heads in each layer."""

import math
import re
from collections.abc import Iterable
from typing import TypeAlias

from spectral import InputError
from spectral._shared import NumberLike, read_integer
from spectral._support import counted, quoted

MAX_LAYERS = 128
_MAX_HEADS = 10_000

Shape: TypeAlias = tuple[int, ...]
ShapeLike: TypeAlias = str | int | Iterable[NumberLike]
"""Heads layer by layer, such as (2, 1) or "2,1". One number is one layer."""


def read_layers(layers: NumberLike) -> int:
    if isinstance(layers, list | tuple) or (isinstance(layers, str) and re.search(r"\d\s*[,+]\s*\d", layers)):
        raise InputError(f"the layers are one number, such as 2, and not a shape: {quoted(layers)}")
    return read_integer(layers, "the number of layers", 1, MAX_LAYERS)


def read_shape(shape: ShapeLike) -> Shape:
    """Return the shape that a user gave, or raise `InputError`.

    >>> read_shape("2, 1"), read_shape("(2 + 1)"), read_shape([2, 1]), read_shape(3)
    ((2, 1), (2, 1), (2, 1), (3,))
    """
    if isinstance(shape, str):
        shape = re.split(r"\s*[,;+]\s*|\s+", shape.strip("()[], \t\n"))
    layers = list(shape) if isinstance(shape, Iterable) else [shape]
    read_layers(len(layers))
    return tuple(read_integer(heads, "a layer's number of heads", 0, _MAX_HEADS) for heads in layers)


def shape_text(shape: Shape) -> str:
    """Return text such as "2 + 1"."""
    return " + ".join(map(str, shape))


def virtual_heads(shape: Iterable[int]) -> int:
    """Return the number of paths that pass at least one head. In each layer a path takes a head or skips them all."""
    return math.prod(1 + heads for heads in shape) - 1


def even_shape(total: int, layers: int) -> Shape:
    """Return the most even shape of `total` heads. Every other, unless it is a reordering, has fewer virtual heads."""
    each, extra = divmod(total, layers)
    return (each + 1,) * extra + (each,) * (layers - extra)


def heads_between(low: int, high: int) -> str:
    """Return "2 heads" or "2 to 3 heads"."""
    return counted(low, "head") if low == high else f"{low} to {high} heads"


def used_text(shape: Shape) -> str:
    """Return the text of a shape without its empty layers, widest first."""
    return shape_text(canonical(shape) or (0,))


def canonical(shape: Shape) -> Shape:
    """Return the layers that have heads, widest first. Convolution commutes, so this shape can write the same."""
    return tuple(sorted((heads for heads in shape if heads), reverse=True))


def shapes_with_one_head_fewer(shape: Shape) -> set[Shape]:
    return {canonical((*shape[:index], heads - 1, *shape[index + 1 :])) for index, heads in enumerate(shape)}


def shapes_with_one_more_head(shape: Shape, layers: int) -> set[Shape]:
    """Return the canonical shapes of at most so many layers that one more head makes."""
    padded = (*shape, 0)[:layers]
    return {canonical((*padded[:index], heads + 1, *padded[index + 1 :])) for index, heads in enumerate(padded)}
