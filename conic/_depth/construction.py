"""The heads of a deep model as numbers: of those that would do in exact arithmetic, the ones that floats hold best."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from conic._depth.shapes import Shape, shape_text, virtual_heads
from conic._depth.verdicts import Judge, Plan, Share
from conic._problem.lags import Lags
from conic._problem.spectrum import Spectrum
from conic._solver.choice import find_count
from spectral import InputError, LagCurve
from spectral._support import Displayed, Document, Floats, counted

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_ROUNDING = 1e-12
"""What rounding in the stream is taken to be, in choosing among heads."""
_WELL_CONDITIONED = 1e-9
_MAX_ERROR = 1e-6
_DRAWS = 100
_WORK = 2e6
"""Fewer heads are drawn where draws * slots^2 * lags would pass this."""


@dataclass(frozen=True, eq=False)
class Construction(Displayed):
    """Heads in several layers that write a lag curve, in floats. Made by `Depth.construction`.

    The stream has one slot for each path through the layers. Slot 0 holds the token's own displacement. A head reads
    every slot that was filled before its layer, and writes each to a new slot. `readout` then combines the slots.

    Examples:
        >>> import conic
        >>> heads = conic.depth([0.9, 0.45, -0.5], layers=2).construction(max_lag=8)
        >>> heads.shape, heads.paths
        ((1, 1), ((0, 0), (1, 0), (0, 1), (1, 1)))
        >>> (heads.kernels[:, 2] @ heads.readout).round(6).tolist()  # The lag point p_2.
        [0.81, 0.2025, 0.25]
    """

    attention: tuple[Floats, ...] = field(repr=False)
    """For each layer, an array (heads, lags) of the weights at lags 1, 2, ... None is negative. A row sums to 1."""
    points: Floats = field(repr=False)
    """The lag points that are written, as an array (lags from 0, coordinates of the curve)."""
    scales: Floats = field(repr=False)
    """How much each coordinate matters. For a process, coordinate j stands for the update at lag j, which decays."""

    @property
    def shape(self) -> Shape:
        """The heads of each layer."""
        return tuple(len(layer) for layer in self.attention)

    @property
    def paths(self) -> tuple[tuple[int, ...], ...]:
        """For each slot, the head that its path takes in each layer, counted from 1. A 0 skips the layer."""
        choices = [range(1 + heads) for heads in reversed(self.shape)]
        return tuple(path[::-1] for path in itertools.product(*choices))

    @cached_property
    def values(self) -> tuple[Floats, ...]:
        """For each layer, an array (heads, slot read, slot written) of zeros and ones: each head's value map."""
        slots = 1 + virtual_heads(self.shape)
        maps = []
        for layer, heads in enumerate(self.shape):
            filled = 1 + virtual_heads(self.shape[:layer])
            value = np.zeros((heads, slots, slots))
            for head in range(heads):
                value[head, range(filled), (1 + head) * filled + np.arange(filled)] = 1
            maps.append(value)
        return tuple(maps)

    @cached_property
    def kernels(self) -> Floats:
        """An array (slots, lags from 0): the weight in each slot of the token that lies so many steps back."""
        lag_count = len(self.points)
        kernels = [np.eye(1, lag_count)[0]]
        for layer in self.attention:
            kernels += [np.convolve(kernel, [0, *head])[:lag_count] for head in layer for kernel in kernels]
        return np.array(kernels)

    @cached_property
    def readout(self) -> Floats:
        """An array (slots, coordinates): the ray of each slot, so that `kernels.T @ readout` is `points`."""
        return np.linalg.lstsq(self.kernels.T, self.points, rcond=1e-14)[0].astype(np.float64)

    @property
    def error(self) -> float:
        """The largest scaled difference between what is written and a lag point. It is 0 but for rounding."""
        difference = self.kernels.T @ self.readout - self.points
        return float(np.abs(difference * self.scales).max(initial=0))

    @property
    def cancellation(self) -> float:
        """The largest sum of the absolute scaled rays in one coordinate. It multiplies rounding in the stream."""
        return float(np.abs(self.readout * self.scales).sum(0).max(initial=0))

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Return `ax`, or new axes, with the attention by lag of each head, and of each path through several."""
        from conic._depth.figure import draw_paths  # Loads matplotlib.

        return draw_paths(self.paths, self.kernels, ax)

    def to_json(self) -> dict[str, Any]:
        """Return the numbers as lists, under the names of the attributes."""
        return {
            "shape": list(self.shape),
            "attention": [layer.tolist() for layer in self.attention],
            "paths": [list(path) for path in self.paths],
            "readout": self.readout.tolist(),
            "error": self.error,
        }

    def __repr__(self) -> str:
        return f"Construction(shape={self.shape}, lags=1..{len(self.points) - 1}, error={self.error:.1g})"

    def _document(self) -> Document:
        paths = counted(virtual_heads(self.shape), "virtual head")
        written = f"They write lags 1..{len(self.points) - 1} with an error of {self.error:.1g}."
        return Document([f"Heads of the shape {shape_text(self.shape)} make {paths}. {written}"])


def construct(judge: Judge, shape: Shape, max_lag: int) -> Construction:
    """Return heads within a shape that suffices: of those that are tried, the ones that rounding disturbs the least."""
    best = min(_candidates(judge, shape, max_lag), key=_disturbance, default=None)
    if best is None:
        judge.one_layer_proof.require_heads()  # Only heads side by side can be missing, and this says why.
    assert best is not None
    if judge.count.lags.last is not None and _disturbance(best) > _WELL_CONDITIONED:
        # On a window a weak positive mode can carry the others, at the price of heads that nearly cancel.
        on_all_lags = Judge(find_count(judge.count.spectrum, Lags(1, None)))
        if on_all_lags.plan(shape):
            best = min([best, *_candidates(on_all_lags, shape, max_lag)], key=_disturbance)
    if not best.error <= _MAX_ERROR * np.abs(best.points * best.scales).max(initial=0):
        raise InputError("these heads exist, but cancel beyond what floats hold; ask for fewer lags or more heads")
    return best


def _disturbance(heads: Construction) -> float:
    return heads.error + _ROUNDING * heads.cancellation


def _candidates(judge: Judge, shape: Shape, max_lag: int) -> Iterator[Construction]:
    """Yield heads by every plan, for the shape without the heads that it can spare."""
    used = judge.trimmed(shape)
    points, scales = _lag_points(judge.count.spectrum.curve, max_lag), _scales(judge.count.spectrum)
    for plan in judge.plans(used):
        for attention in attention_by_plan(judge, plan, used, max_lag):
            layers = [np.maximum(layer, 0) for layer in attention]  # Rounding can leave a 0 slightly below it.
            for layer in layers:
                layer[~layer.any(1), 0] = 1  # A head with no weight at all attends to lag 1.
            yield Construction(tuple(layer / layer.sum(1, keepdims=True) for layer in layers), points, scales)


def _lag_points(curve: LagCurve, max_lag: int) -> Floats:
    step = np.array(curve.step, dtype=float).reshape(curve.step.shape)
    points = [np.array(curve.start, dtype=float).ravel()]
    for _ in range(max_lag):
        points.append(points[-1] @ step)
    return np.array(points)


def _scales(spectrum: Spectrum) -> Floats:
    """Return the size of the update that each coordinate stands for, over that of its factor at lag 0."""
    if not spectrum.factors:
        return np.ones(spectrum.curve.start.cols)
    scales = []
    for factor, part in zip(spectrum.factors, spectrum.parts, strict=True):
        arrays = factor.numeric()
        for lag in range(part.start.cols):
            update = arrays.displacements @ np.linalg.matrix_power(arrays.transition, lag)
            scales.append(np.linalg.norm(update) / np.linalg.norm(arrays.displacements))
    return np.array(scales)


def attention_by_plan(judge: Judge, plan: Plan, shape: Shape, max_lag: int) -> Iterator[list[Floats]]:
    """Yield ways to carry out a plan, each with an array (heads, lags from 1) for every layer."""
    if plan.kind == "side by side":
        try:
            heads = judge.one_layer_proof.require_heads()
        except InputError:
            return
        weights = np.array([heads.attention_after(steps).to_list_flat() for steps in range(max_lag)], dtype=float)
        yield np.split(weights.T, np.cumsum(shape)[:-1])
    elif plan.kind == "delays":
        yield delays(shape, max_lag)
    else:
        generator = np.random.default_rng(0)
        affordable_draws = _WORK / (1 + virtual_heads(shape)) ** 2 / max_lag
        for _ in range(int(np.clip(affordable_draws, 3, _DRAWS))):
            # Convolution commutes, so a layer may come at any depth that has as many heads.
            drawn = [_draw(share, max_lag, generator) for share in plan.shares]
            yield arranged(drawn, shape, max_lag)


def delays(shape: Shape, max_lag: int) -> list[Floats]:
    """Return layers whose virtual heads attend to one lag each, as the digits of a number count up from 1."""
    lags, layers = np.arange(1, max_lag + 1), []
    for layer, heads in enumerate(shape):
        spacing = 1 + virtual_heads(shape[:layer])
        layers.append((lags == spacing * np.arange(1, heads + 1)[:, None]).astype(float))
    return layers


def arranged(layers: Sequence[Floats], shape: Shape, lags: int) -> list[Floats]:
    """Return the layers in the order of `shape`, with an empty one for each 0."""
    by_size = {heads: iter([layer for layer in layers if len(layer) == heads]) for heads in shape}
    return [next(by_size[heads]) if heads else np.zeros((0, lags)) for heads in shape]


def _draw(share: Share, max_lag: int, generator: np.random.Generator) -> Floats:
    """Return random heads for a layer: mixtures of its modes, each with just enough of the carrier to be >= 0."""
    roots = [mode.value for mode in share.modes]
    if share.helper:
        largest = max(map(abs, roots))
        roots.append(largest + generator.uniform(0, 1) * max(1 - largest, 0))
    spare = share.room - share.helper - sum(mode.size for mode in share.modes)
    roots += [0] * spare  # The room of later layers counts on this one being full.

    carrier = max((root.real for root in roots if not root.imag), default=0)
    sequences = np.array(list(_mode_sequences(roots, max_lag)))
    heads = generator.standard_normal((share.heads, len(sequences))) @ sequences
    if carrier <= 0:
        return np.abs(heads)  # Delays alone: any weights on the first lags will do.
    floor = np.sum(list(_mode_sequences([carrier] * roots.count(carrier), max_lag)), axis=0)
    deficit = np.max(-heads / np.maximum(floor, 1e-300), axis=1, keepdims=True)
    return heads + (deficit if len(sequences) > 1 else deficit + 1) * floor


def _mode_sequences(roots: list[complex], max_lag: int) -> Iterator[Floats]:
    """Yield a basis of the real sequences with these roots, from lag 1. Each repeat convolves a root's powers again."""
    for root in dict.fromkeys(roots):
        powers = complex(root) ** np.arange(max_lag)
        sequence = powers
        for _ in range(roots.count(root)):
            for part in (sequence.real, sequence.imag) if root.imag else (sequence.real,):
                yield part / np.maximum(np.linalg.norm(part), 1e-300)
            sequence = np.convolve(sequence, [0, *powers])[:max_lag]
