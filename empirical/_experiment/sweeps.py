"""Which models of a configuration to train, and which claim they test. Nothing here loads torch."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from conic._surface import ShapeLike, read_sample_size
from empirical._configuration.configuration import MAX_LAYERS, Shape, in_order, read_model_shape
from empirical._configuration.settings import MAX_WIDTH, Settings, read_tolerance
from spectral import InputError
from spectral._shared import NumberLike, read_integer

MAX_SEEDS = 1000
DEFAULT_TOLERANCE = 1e-5
"""The smallest gain that matters, in nats a token. The paper ignores a lag that is worth less."""


@dataclass(frozen=True, kw_only=True)
class Sweep:
    """The shapes to train, and from how many seeds. A head count is a shape of one layer.

    Without `shapes`, they are chosen around the prediction.
    """

    seeds: int
    shapes: tuple[Shape, ...] = ()
    layers: int = 1
    per_layer: bool = True
    """Whether each shape has as many heads in all `layers` layers, and goes by that number and not by its total."""
    expect: int | None = None
    sample_size: int | None = None
    tolerance: float = DEFAULT_TOLERANCE
    spare_heads: int = 2

    @classmethod
    def read(
        cls,
        *,
        seeds: NumberLike,
        heads: Iterable[NumberLike] | None = None,
        layers: NumberLike | None = None,
        shapes: Iterable[ShapeLike] | None = None,
        expect: NumberLike | None = None,
        sample_size: NumberLike | None = None,
        tolerance: NumberLike | None = None,
    ) -> Self:
        """Return the sweep that the arguments of `validate` ask for, or raise `InputError`."""
        if shapes is None:
            depth = 1 if layers is None else read_integer(layers, "layers", 1, MAX_LAYERS)
            chosen = () if heads is None else tuple((count,) * depth for count in _read_heads(heads))
        elif heads is None and layers is None and expect is None:
            chosen = _read_shapes(shapes)
            depth = len(chosen[-1])
        else:
            raise InputError("a shape gives the heads layer by layer, so leave out heads, layers and expect")
        return cls(
            seeds=read_integer(seeds, "seeds", 1, MAX_SEEDS),
            shapes=chosen,
            layers=depth,
            per_layer=shapes is None or depth == 1,
            expect=None if expect is None else read_integer(expect, "expect", 0, MAX_WIDTH),
            sample_size=None if sample_size is None else read_sample_size(sample_size),
            tolerance=DEFAULT_TOLERANCE if tolerance is None else read_tolerance(tolerance),
        )

    def require_room(self, settings: Settings) -> None:
        """Raise `InputError` if the heads of a layer do not fit in the width."""
        most = max(map(max, self.shapes), default=0)
        if most > _room(settings):
            each = f" of width {settings.head_width}" if settings.head_width else ""
            raise InputError(f"{most} heads{each} do not fit in a width of {settings.width}")

    def trained_shapes(self, settings: Settings, needed: int) -> list[Shape]:
        """Return the shapes to train, where the theory asks for `needed` heads in each layer.

        By default they have 1 to `needed + spare_heads` heads, and an expected count with both its neighbours, as far
        as those fit.
        """
        if self.shapes:
            return list(self.shapes)
        counts = set(range(1, needed + self.spare_heads + 1))
        if self.expect is not None:
            counts |= {self.expect - 1, self.expect, self.expect + 1}
        return [(count,) * self.layers for count in sorted(counts) if 1 <= count <= _room(settings)]


def _room(settings: Settings) -> int:
    """Return the most heads that a layer holds. A head needs at least one dimension."""
    return settings.width // (settings.head_width or 1)


def _read_heads(heads: Iterable[NumberLike]) -> tuple[int, ...]:
    given = heads if isinstance(heads, Iterable) else [heads]
    counts = sorted({read_integer(count, "heads", 1, 10**6) for count in given})
    if not counts:
        raise InputError("no head counts were given")
    return tuple(counts)


def _read_shapes(shapes: Iterable[ShapeLike]) -> tuple[Shape, ...]:
    given = list(shapes) if isinstance(shapes, Iterable) and not isinstance(shapes, str) else [shapes]
    if not given:
        raise InputError("no shapes were given")
    if len(given) > 1 and not any(isinstance(shape, Iterable) for shape in given):
        raise InputError(
            f"the shapes {given} may be one model or {len(given)}: write [{tuple(given)}] for one of {len(given)} "
            f"layers, or heads={given} for models of one layer"
        )
    return tuple(in_order(map(read_model_shape, given)))
