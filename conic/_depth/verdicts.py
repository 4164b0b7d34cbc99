"""The verdict on a shape, by the two lower bounds and the upper bound of docs/theory.md, and their certificate.

The upper bound shares the modes among the layers, which may come in any order. A layer with H heads, after layers that
make V virtual heads, has room for (1 + V) H modes. Its attention must not be negative, so it needs a positive mode that
carries the others: one of its own, or a helper, which the lag curve does not have and which takes up one place.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import Any, Literal

from sympy.utilities.iterables import multiset_permutations, ordered_partitions

from conic._certificate import Proof, prove, verify
from conic._depth.shapes import Shape, canonical, even_shape, shape_text, virtual_heads
from conic._problem.spectrum import Mode
from conic._solver.count import Count
from conic._verify import DEPTH_FORMAT_VERSION
from spectral._shared import exact_text
from spectral._support import counted


@dataclass(frozen=True)
class Share:
    """The modes of one layer."""

    heads: int
    room: int
    """How many dimensions its modes may span, with the helper."""
    modes: tuple[Mode, ...]
    helper: bool


@dataclass(frozen=True)
class Plan:
    """How a shape writes the lag curve."""

    kind: Literal["side by side", "delays", "shared modes"]
    """No head reads another; or each virtual head takes one lag of a window; or the layers share the modes."""
    shares: tuple[Share, ...] = ()


@dataclass(frozen=True, eq=False)
class Judge:
    """Decides which shapes suffice for a spectrum, given its count for one layer from lag 1."""

    count: Count
    early_proof: Proof | None = None
    """The proof of that count, if it is at hand."""

    @cached_property
    def modes(self) -> list[Mode]:
        """By falling modulus. One of multiplicity m is listed m times."""
        return [mode for mode in self.count.modes for _ in range(mode.multiplicity)]

    @cached_property
    def one_layer_proof(self) -> Proof:
        return self.early_proof or prove(self.count)

    def why_too_small(self, shape: Shape) -> str | None:
        h_min, max_lag = self.count.h_min, self.count.lags.last
        paths, rank = virtual_heads(shape), sum(mode.size for mode in self.modes)
        if paths < h_min:
            return f"it makes {counted(paths, 'virtual head')}, and the process needs {h_min}"
        if paths != rank:
            return None

        # With no virtual head to spare, every head is made of the curve's own modes, and no two layers share a mode.
        layers = canonical(shape)[::-1]
        lack, usable = None, sum(not mode.is_negative for mode in self.modes)
        if max_lag is None:
            lack = _lack_on_all_lags(layers, self.modes)
        elif max_lag >= 2 * rank and usable < len(layers):  # A sum of negative modes changes sign within the window.
            lack = f"a mode of its own that is not negative, and the process has {usable}"
        return lack and f"with no virtual head to spare, each of its {len(layers)} layers needs {lack}"

    def plans(self, shape: Shape) -> Iterator[Plan]:
        """Yield the known ways in which the shape suffices, the simplest first."""
        max_lag = self.count.lags.last
        if virtual_heads(shape) < self.count.h_min:
            return
        if sum(shape) >= self.count.h_min:
            yield Plan("side by side")
        if max_lag is not None and virtual_heads(shape) >= max_lag:
            yield Plan("delays")
        shares = share_modes(shape, self.modes, on_window=max_lag is not None)
        if shares is not None:
            yield Plan("shared modes", shares)

    def plan(self, shape: Shape) -> Plan | None:
        """Return the simplest way in which the shape suffices, or None if that is not proved."""
        return next(self.plans(shape), None)

    def suffices(self, shape: Shape) -> bool | None:
        """Return True or False where that is proved, and None where the shape lies between the bounds."""
        if self.why_too_small(shape):
            return False
        return True if self.plan(shape) else None

    def explain(self, shape: Shape) -> str:
        subject = f"The shape {shape_text(shape)}"
        if reason := self.why_too_small(shape):
            return f"{subject} is too small: {reason}."
        plan = self.plan(shape)
        if plan is None:
            return f"{subject} lies between the bounds: it has enough virtual heads, but no construction is known."
        if plan.kind == "side by side":
            needed = counted(self.count.h_min, "head")
            return f"{subject} suffices: one layer would need {needed}, and its layers together have at least as many."
        paths = counted(virtual_heads(shape), "virtual head")
        if plan.kind == "delays":
            return f"{subject} suffices: it makes {paths}, enough to give each lag its own."
        return f"{subject} suffices: its layers can share the modes, and it makes {paths}."

    def verdicts(self, layers: int) -> str:
        """Return the verdicts on the best shapes of each total, from one that suffices down to one that does not."""
        smallest, (low, high) = self.smallest_shape(layers), self.per_layer_bounds(layers)
        totals = range(sum(smallest) - 1, self.fewest_possible(layers) - 2, -1)
        shapes = [smallest, *(even_shape(total, layers) for total in totals)]
        if low < high:
            shapes.append((low,) * layers)
        why = "A head can read what an earlier one wrote, and each path through the layers is a virtual head."
        distinct = dict.fromkeys(canonical(shape) for shape in shapes if any(shape))
        return " ".join([why, *map(self.explain, distinct)])

    def fewest_possible(self, layers: int) -> int:
        """Return the fewest heads in all that are not ruled out.

        Only the most even shape need be tried: if it is too small, the others have too few virtual heads.
        """
        return next(total for total in itertools.count() if not self.why_too_small(even_shape(total, layers)))

    def smallest_shape(self, layers: int) -> Shape:
        """Return a shape that suffices with the fewest heads, in as few of the layers as that allows."""
        for total in range(self.fewest_possible(layers), self.count.h_min):
            for used in range(2, min(layers, total) + 1):
                falling = (tuple(reversed(rising)) for rising in ordered_partitions(total, used))
                for shape in sorted(falling, reverse=True):
                    if self.plan(shape):
                        return shape + (0,) * (layers - used)
        return (self.count.h_min,) + (0,) * (layers - 1)

    def per_layer_bounds(self, layers: int) -> tuple[int, int]:
        """Return the fewest heads for each layer that are not ruled out, and the fewest that are known to suffice."""
        low = next(heads for heads in itertools.count() if not self.why_too_small((heads,) * layers))
        high = next(heads for heads in itertools.count(low) if self.plan((heads,) * layers))
        return low, high

    def trimmed(self, shape: Shape) -> Shape:
        """Return a shape that suffices without the heads that it can spare. They are taken from the last layer on."""
        heads = [min(count, self.count.h_min) for count in shape]
        for layer in reversed(range(len(heads))):
            before, after = heads[:layer], heads[layer + 1 :]
            heads[layer] = next(count for count in range(heads[layer] + 1) if self.plan((*before, count, *after)))
        return tuple(heads)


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


def share_modes(shape: Shape, modes: Sequence[Mode], on_window: bool) -> tuple[Share, ...] | None:
    """Return a share for each layer with heads, in an order that has room for all modes. None if there is none."""
    layers = canonical(shape)
    # The first order is rising, which leaves the most room beside the largest mode.
    for order in map(tuple, multiset_permutations(layers)):
        for helpers in range(len(layers) + 1):
            shares = _fill(order, modes, helpers, on_window)
            if shares is not None:
                return shares
    return None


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


def certify(judge: Judge, bounds: dict[str, Any]) -> Proof:
    """Return the proof for one layer, extended to the bounds."""
    one_layer = judge.one_layer_proof
    factors: dict[tuple[Fraction, ...], list[Mode]] = {}
    for mode in dict.fromkeys(judge.modes):
        factors.setdefault(mode.factor, []).append(mode)
    places = {mode: place for place, mode in enumerate(mode for roots in factors.values() for mode in roots)}

    certificate = one_layer.certificate | {
        "format_version": DEPTH_FORMAT_VERSION,
        "claim": one_layer.certificate["claim"] | {"depth": bounds},
        "depth": {
            "factors": [_factor_json(roots) for roots in factors.values()],
            "at_most": _plan_json(judge, tuple(bounds["heads_by_layer"]), places),
            "per_layer_at_most": _plan_json(judge, (bounds["per_layer_at_most"],) * bounds["layers"], places),
        },
    }
    verification = verify(certificate)
    if not verification and not one_layer.missing:
        raise RuntimeError(f"a bug in conic-heads: its own proof failed ({'; '.join(verification.failures)})")
    return replace(one_layer, certificate=certificate, verification=verification)


def _factor_json(roots: list[Mode]) -> dict[str, Any]:
    return {
        "polynomial": [exact_text(coefficient) for coefficient in roots[0].factor],
        "multiplicity": roots[0].multiplicity,
        "roots": [
            {"centre": [exact_text(root.real), exact_text(root.imaginary)], "radius": exact_text(root.error)}
            for root in roots
        ],
    }


def _plan_json(judge: Judge, shape: Shape, places: dict[Mode, int]) -> dict[str, Any]:
    """Return why a shape suffices. A mode is named by its place among the roots of all factors."""
    plan = judge.plan(shape)
    assert plan is not None
    if plan.kind != "shared modes":
        return {"kind": plan.kind}
    layers = [
        {"heads": share.heads, "modes": [places[mode] for mode in share.modes], "helper": share.helper}
        for share in plan.shares
    ]
    return {"kind": plan.kind, "layers": layers}
