"""A model's shape: how many heads each of its layers has."""

from collections.abc import Iterable, Sequence

from conic._surface import Shape, ShapeLike, read_shape
from spectral import InputError
from spectral._support import quoted

MAX_LAYERS = 8


def read_model_shape(given: ShapeLike) -> Shape:
    """Return a shape that can be trained, or raise `InputError`. A layer may have no heads, if another has some."""
    shape = read_shape(given)
    if not any(shape):
        raise InputError(f"the shape {quoted(shape_text(shape))} has no heads; write it like 2,1")
    if len(shape) > MAX_LAYERS:
        raise InputError(f"a shape of {len(shape)} layers is past the limit of {MAX_LAYERS} for training")
    return shape


def shape_text(shape: Sequence[int]) -> str:
    """Return a shape as tables and file names give it, such as "2+1"."""
    return "+".join(map(str, shape))


def in_order(shapes: Iterable[Shape]) -> list[Shape]:
    """Return the distinct shapes, by their number of layers and then by their number of heads."""
    return sorted(set(shapes), key=lambda shape: (len(shape), sum(shape), shape))


def fits_inside(small: Shape, large: Shape) -> bool:
    """Return whether a model of the large shape can be the small one, by leaving heads and last layers idle."""
    return len(small) <= len(large) and all(few <= many for few, many in zip(small, large, strict=False))
