"""Why a shape is too small: the two lower bounds of docs/theory.md."""

from collections.abc import Sequence

from conic._depth.modes import Mode
from conic._depth.shapes import Shape, virtual_heads, with_heads
from spectral._support import counted


def why_too_small(shape: Shape, modes: Sequence[Mode], h_min: int, max_lag: int | None) -> str | None:
    """Return why no model of this shape writes the lag curve, or None if that is not proved."""
    paths, rank = virtual_heads(shape), sum(mode.size for mode in modes)
    if paths < h_min:
        return f"it makes {counted(paths, 'virtual head')}, and the process needs {h_min}"
    if paths != rank:
        return None

    # With no virtual head to spare, every head is made of the curve's own modes, and no two layers share a mode.
    layers = with_heads(shape)
    if max_lag is None:
        lack = _lack_on_all_lags(layers, modes)
    else:
        lack = _lack_on_window(layers, modes) if max_lag >= 2 * rank else None
    return lack and f"with no virtual head to spare, each of its {len(layers)} layers needs {lack}"


def _lack_on_all_lags(layers: Shape, modes: Sequence[Mode]) -> str | None:
    """By Pringsheim's theorem, the largest modulus among a layer's modes is one of them."""
    positive = sorted((mode.high for mode in modes if mode.is_positive), reverse=True)
    for above in range(len(layers)):
        # At most `above` layers have a mode beyond this limit. The others make their virtual heads of smaller modes.
        limit = positive[above] if above < len(positive) else 0
        available = sum(mode.size for mode in modes if mode.low <= limit)
        if available < virtual_heads(layers[: len(layers) - above]):
            if above < len(positive):
                return "a positive mode as its largest, and the positive modes are too small to carry the others"
            if available:
                return "a positive mode of its own or else only modes of 0, and the process has too few of those"
            return f"a positive mode of its own, and the process has {len(positive)}"
    return None


def _lack_on_window(layers: Shape, modes: Sequence[Mode]) -> str | None:
    """A sum of negative modes changes its sign within the window."""
    available = sum(not mode.is_negative for mode in modes)
    if available < len(layers):
        return f"a mode of its own that is not negative, and the process has {available}"
    return None
