"""Sharing the modes among the layers, which proves that a shape suffices: the upper bound of docs/theory.md.

Take the layers in any order. One with H heads, after layers that make V virtual heads, has room for (1 + V) H modes.
Its attention must not be negative, so it needs a positive mode that carries the others: one of its own, or a helper,
which the lag curve does not have and which takes up one place.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from conic._depth.modes import Mode
from conic._depth.shapes import Shape, virtual_heads, with_heads


@dataclass(frozen=True)
class Share:
    """The modes of one layer."""

    heads: int
    room: int
    """How many dimensions its modes may span, with the helper."""
    modes: tuple[Mode, ...]
    helper: bool


def share_modes(shape: Shape, modes: Sequence[Mode], on_window: bool) -> tuple[Share, ...] | None:
    """Return a share for each layer with heads, in an order that has room for all modes. None if there is none."""
    layers = with_heads(shape)
    for order in _orders(layers):
        for helpers in range(len(layers) + 1):
            shares = _fill(order, modes, helpers, on_window)
            if shares is not None:
                return shares
    return None


def _orders(layers: Shape) -> Iterator[Shape]:
    """Yield each distinct order once. The first is rising, which leaves the most room beside the largest mode."""
    if not layers:
        yield ()
    for first in sorted(set(layers)):
        rest = list(layers)
        rest.remove(first)
        for order in _orders(tuple(rest)):
            yield (first, *order)


def _fill(order: Shape, modes: Sequence[Mode], helpers: int, on_window: bool) -> tuple[Share, ...] | None:
    """Fill the layers in turn, each as far as it goes. Return None if a mode is left over.

    Later layers have more room. So the last ones get the helpers, and those before them the largest positive modes.
    """
    without_helper = len(order) - helpers
    carriers = [mode for mode in modes if mode.is_positive][:without_helper]
    left = list(modes)
    for carrier in carriers:
        left.remove(carrier)
    left.sort(key=lambda mode: -mode.size)  # Pairs go first: a real mode can fill any gap later on.

    shares = []
    for index, heads in enumerate(order):
        room = heads * (1 + virtual_heads(order[:index]))
        helper = index >= without_helper
        carrier_or_none = carriers.pop() if 0 < without_helper - index <= len(carriers) else None
        group = [carrier_or_none] if carrier_or_none else []
        free = room - len(group) - helper
        passed_on = []
        for mode in left:
            if mode.size <= free and (helper or _is_carried(mode, carrier_or_none, group, on_window)):
                group.append(mode)
                free -= mode.size
            else:
                passed_on.append(mode)
        left = passed_on
        shares.append(Share(heads, room, tuple(group), helper and bool(group)))
    return None if left else tuple(shares)


def _is_carried(mode: Mode, carrier: Mode | None, group: list[Mode], on_window: bool) -> bool:
    """Return whether the group can take the mode, and still make attention that is never negative."""
    if carrier is None:
        return mode.high == 0  # A mode of 0 is a delay, which needs no carrier.
    if on_window or mode == carrier or mode.high < carrier.low:
        return True
    return mode.high <= carrier.low and group.count(mode) < group.count(carrier)
