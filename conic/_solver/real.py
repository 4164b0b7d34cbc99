"""H_min and its rays for one real eigenvalue a coordinate, which is the paper's case (Eq. 43). See docs/theory.md."""

import itertools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import Any, Self

import numpy as np
import sympy as sp
from sympy.polys.matrices import DomainMatrix

from conic._problem.heads import Heads, Vector, condition_number, fraction, rational_matrix, round_up, sparse_inverse
from conic._problem.lags import Lags
from conic._problem.spectrum import Mode, Spectrum
from conic._solver.count import Count
from conic._solver.lp import cancelling_weights, propose_separator, propose_support
from spectral import InputError
from spectral._shared import exact_text, short_text
from spectral._support import Floats, Note, counted, info

_SETTLING_LAGS = 512
MAX_POINT_DIGITS = 200_000
# Each limit on work is about half a minute on the machine of docs/benchmarks.md.
_MAX_STEPPING_WORK = 2e11
_MAX_LISTING_WORK = 3e11
_NEAR_TIE = Fraction(1, 10**9)
_PERIOD = 2  # After two lags, every mode has its sign again.
_ZERO, _ONE = Fraction(0), Fraction(1)


@dataclass(frozen=True)
class RealModes:
    """Cover the points p_k = (zeta_1^k, ..., zeta_n^k) on `lags`."""

    values: Vector
    """The distinct eigenvalues that are not 0 on every lag, by falling modulus; of a pair, the positive first."""
    lags: Lags

    @classmethod
    def of(cls, eigenvalues: Iterable[Fraction], lags: Lags) -> Self:
        modes = {zeta for zeta in eigenvalues if zeta != 0 or lags.first == 0}
        return cls(tuple(sorted(modes, key=lambda zeta: (-abs(zeta), -zeta))), lags)

    @property
    def rank(self) -> int:
        """The dimension of the points' span: any n consecutive points form a Vandermonde matrix."""
        return len(self.lags.head(len(self.values)))

    @property
    def independent(self) -> bool:
        """Whether there are no more lags than modes, so that the points are linearly independent."""
        return self.lags.count <= len(self.values)

    @property
    def radius(self) -> Fraction:
        """rho, the largest modulus."""
        return abs(self.values[0]) if self.values else Fraction(0)

    @property
    def negative_dominates(self) -> bool:
        """Whether the largest modulus belongs to a negative eigenvalue only."""
        return bool(self.values) and self.values[0] < 0

    @property
    def anchor(self) -> int | None:
        """The index of the largest positive eigenvalue, if there is one."""
        return next((j for j, zeta in enumerate(self.values) if zeta > 0), None)

    @property
    def pointed(self) -> bool:
        """The exact criterion, proved in docs/theory.md."""
        has_carrier = self.lags.last is not None and self.anchor is not None
        return not self.negative_dominates or self.independent or has_carrier

    @property
    def h_min(self) -> int:
        return self.rank if self.pointed else self.rank + 1

    def point(self, lag: int) -> Vector:
        return tuple(zeta**lag for zeta in self.values)

    def limit_directions(self) -> list[Vector]:
        """Return the limits of p_k / rho^k along even and odd k. A window has none."""
        radius = self.radius
        if self.lags.last is not None or not radius:
            return []
        odd = tuple(zeta / radius if abs(zeta) == radius else Fraction(0) for zeta in self.values)
        even = tuple(abs(entry) for entry in odd)
        return [even] if even == odd else [even, odd]


def separates(modes: RealModes, w: Vector) -> bool:
    """Return whether w . p > 0 is proved for every nonzero lag point and every limit direction."""
    for direction in modes.limit_directions():
        if sum(weight * x for weight, x in zip(w, direction, strict=True)) <= 0:
            return False
    weighted_modes = [(weight, zeta) for weight, zeta in zip(w, modes.values, strict=True) if weight != 0]
    if not weighted_modes:
        return False
    _, slowest_mode = weighted_modes[0]
    for lag in modes.lags.head(_SETTLING_LAGS):
        slowest, *others = [weight * zeta**lag for weight, zeta in weighted_modes]
        if slowest + sum(others) <= 0:
            return lag > 0 and modes.radius == 0  # With 0 as the only mode, later points are all zero.
        if slowest_mode > 0 and slowest > sum(map(abs, others)):
            return True  # The slowest term is positive and outweighs the rest, so it does at every later lag.
    return modes.lags.count <= _SETTLING_LAGS


def require_within_reach(modes: RealModes) -> None:
    """Raise `InputError` for a window whose numbers grow too long. Over all lags every job is cheap."""
    last, size = modes.lags.last, len(modes.values)
    if last is None or not size:
        return
    digits = max(math.log10(zeta.denominator) for zeta in modes.values)
    if digits * last > MAX_POINT_DIGITS or _share_of_work_limit(modes, last, digits) > 1:
        raise InputError(
            f"out of reach: {counted(size, 'eigenvalue')} of up to {math.ceil(digits)} digits to lag "
            f"{last:,} need exact numbers of about {math.ceil(digits * last):,} digits; reduce the max lag, "
            "the digits or the number of eigenvalues, or ask for all lags"
        )


def _share_of_work_limit(modes: RealModes, last: int, digits: float) -> float:
    """Return the estimated work over its limit, for eigenvalues with denominators of up to so many digits."""
    size = len(modes.values)
    if modes.rank == size and not modes.negative_dominates:
        return 0  # The rays for all lags serve.
    if modes.pointed and not modes.independent:
        # The verifier steps through the window in integers, over a common denominator.
        common = math.log10(math.lcm(*(zeta.denominator for zeta in modes.values))) + 1
        return size * last**2 * (common * (1 + common / 4) + 4 * digits**2) / _MAX_STEPPING_WORK
    # The certificate lists the points, or weights that cancel them; a product of fractions is quadratic.
    lags = len(modes.lags.head(size + 1))
    return size * lags * (digits * lags + 1000) ** 2 / _MAX_LISTING_WORK


class RealCount(Count):
    """The linear program proposes a witness. If that fails its exact check, the eigenvalues' signs give one."""

    def __init__(self, spectrum: Spectrum, lags: Lags) -> None:
        self.spectrum, self.lags = spectrum, lags
        self._eigenvalues = tuple(map(fraction, spectrum.curve.eigenvalues or ()))
        self._modes = RealModes.of(self._eigenvalues, lags)
        require_within_reach(self._modes)
        self._weights = lp_witness(self._modes)
        self.rank = self._modes.rank
        self.pointed = self._modes.pointed if self._weights is None else not self._weights
        self.decided_by = "exact" if self._weights is None else "lp"

    @cached_property
    def modes(self) -> list[Mode]:
        return [*map(Mode.exactly, self._modes.values)]

    def count_on(self, lags: Lags) -> int:
        return RealModes.of(self._eigenvalues, lags).h_min

    def notes(self) -> list[Note]:
        """Give both counts, where distinct moduli are so close that they may have been meant as equal, or as 0."""
        moduli = sorted({Fraction(0), *map(abs, self._eigenvalues)})
        close = [(a, b) for a, b in itertools.pairwise(moduli) if b - a <= _NEAR_TIE]
        if not close:
            return []
        merged = {modulus: modulus for modulus in moduli}
        for smaller, larger in close:
            merged[larger] = merged[smaller]
        tied = [merged[zeta] if zeta >= 0 else -merged[-zeta] for zeta in self._eigenvalues]
        other = RealModes.of(tied, self.lags).h_min
        pairs = [f"{short_text(a)} and {short_text(b)}" for a, b in close]
        wording = (
            "The absolute values {pairs:list} are within 1e-9. H_min is {h_min} as given, and {other} if they are "
            "equal."
        )
        return [info("near_tie", wording, pairs=pairs, h_min=self.h_min, other=other)]

    def heads(self) -> Heads:
        heads = build_heads(self._modes, self.pointed)
        # Repeated eigenvalues share a mode's column, and a 0 that was dropped gets a column of zeros.
        modes = self._modes.values
        copies = [[int(zeta == mode) for zeta in self._eigenvalues] for mode in modes]
        return replace(heads, rays=heads.rays * rational_matrix(copies, len(self._eigenvalues)))

    def line(self) -> dict[str, Any]:
        if self.lags.last is None:
            return {"kind": "dominant eigenvalue"}
        # No mode is positive, so prod (x - zeta) has no negative coefficient, and it vanishes on every mode.
        x = sp.Dummy()
        factors = (sp.Poly([zeta.denominator, -zeta.numerator], x) for zeta in self._modes.values)
        weights = self._weights or reversed(sp.prod(factors).all_coeffs())
        return {"kind": "cancelling weights", "weights": [*map(exact_text, weights)]}


def lp_witness(modes: RealModes) -> Vector | None:
    """Return the LP's side of Gordan's alternative once exact arithmetic has confirmed it, and else None.

    That is y >= 0 with sum y_k p_k = 0 for a line, and no weights at all where some w separates the points from 0.
    The programs see the limit directions and the first n + 1 points, since a window of real eigenvalues
    holds a line only if those points do. The exact check of a separating w covers every lag.
    """
    if not modes.values:
        return None
    lags = modes.lags.head(len(modes.values) + 1 if modes.radius else 1)
    limits = modes.limit_directions()
    points, column_scales = _scaled_points(modes, lags)
    rows = np.vstack([points, *(np.array(limit, dtype=float) for limit in limits)])

    proposal = propose_separator(rows)
    if proposal is not None:
        w = tuple(x / scale for x, scale in zip(proposal, column_scales, strict=True))
        if separates(modes, w):
            return ()
    if modes.independent:
        return None  # Independent points never cancel, so the margin was too small for floats.

    # Limit directions cost nothing, since floats hold them exactly.
    support = propose_support(rows, costs=[1] * len(lags) + [0] * len(limits))
    exact_rows = [modes.point(lags[i]) if i < len(lags) else limits[i - len(lags)] for i in support]
    weights = cancelling_weights(exact_rows)
    if weights is None:
        return None
    by_row = dict(zip(support, weights, strict=True))
    return tuple(by_row.get(i, _ZERO) for i in range(len(lags)))


def _scaled_points(modes: RealModes, lags: range) -> tuple[Floats, list[Fraction]]:
    """Return the points with entries of at most 1, and the exact number that each column was divided by.

    Positive scales change neither alternative. Lag k is divided by base^k, where the base is rho or, on a window, the
    largest positive eigenvalue: unscaled, that mode would decay below the solver's tolerance.
    """
    is_window = modes.lags.last is not None
    base = modes.radius or Fraction(1)
    if is_window and modes.anchor is not None:
        base = modes.values[modes.anchor]
    # Over all lags the columns must stay in step with the limit directions, which are not scaled.
    first_peak = lags[0] if is_window else 0

    columns, scales = [], []
    for zeta in modes.values:
        sign = -1 if zeta < 0 else 1
        ratio = abs(zeta) / base
        peak = lags[-1] if ratio > 1 else first_peak
        columns.append([sign**k * float(ratio) ** (k - peak) for k in lags])
        scales.append(ratio**peak)
    return np.array(columns).T, scales


def build_heads(modes: RealModes, pointed: bool) -> Heads:
    """Return `rank` heads if the cone is pointed and one more if not, in the coordinates of `modes.values`."""
    if not pointed:
        return _spanning(modes)
    spans_every_mode = modes.rank == len(modes.values)
    if spans_every_mode and not modes.negative_dominates:
        return _simplicial(modes, _rays_for_all_lags(modes))

    # This is a window, and one or both of two constructions apply. The better conditioned is taken.
    candidates = []
    if spans_every_mode and modes.anchor is not None:
        candidates.append(_simplicial(modes, _rays_for_window(modes)))
    if modes.independent:  # Each lag gets a head, whose ray is that lag's point.
        points = rational_matrix([*map(modes.point, modes.lags.head(modes.rank))], len(modes.values))
        candidates.append(Heads(rays=points, attention=DomainMatrix.eye(modes.rank, sp.QQ), transfer=None))
    if len(candidates) == 1:
        return candidates[0]
    return min(candidates, key=lambda heads: condition_number(heads.rays) or sp.oo)


def _rays_for_all_lags(modes: RealModes) -> list[Vector]:
    """Return rays for a first mode that is rho itself. Two modes get the tightest cone around all k >= 0."""
    if not modes.values:
        return []
    if len(modes.values) == 2:
        lowest_ratio = min(modes.values[1] / modes.radius, _ZERO)
        return [(_ONE, _ONE), (_ONE, lowest_ratio)]
    return _tilted_axes(0, _odd_lag_deficits(modes))


def _rays_for_window(modes: RealModes) -> list[Vector]:
    """Return rays for a negative mode that outlasts the largest positive one. The cone widens with the last lag."""
    anchor, last = modes.anchor, modes.lags.last
    assert anchor is not None
    assert last is not None
    ratios = [zeta / modes.values[anchor] for zeta in modes.values]
    if len(ratios) == 2:  # The last two points lie furthest apart.
        return [tuple(ratio**lag for ratio in ratios) for lag in (last - 1, last)]
    # A negative mode is lowest, relative to the anchor, at the first odd lag or at the last.
    last_odd = last if last % 2 == 1 else last - 1
    deficits = [round_up(max(-ratio, -(ratio**last_odd), _ZERO)) for ratio in ratios]
    return _tilted_axes(anchor, deficits)


def _odd_lag_deficits(modes: RealModes) -> list[Fraction]:
    """Return c_j = max(0, -zeta_j) / rho: how far below 0 mode j goes, relative to rho^k."""
    return [-zeta / modes.radius if zeta < 0 else _ZERO for zeta in modes.values]


def _tilted_axes(anchor: int, deficits: Sequence[Fraction]) -> list[Vector]:
    """Return the axes, with the anchor's tilted to e - c. Any other is as long as its deficit, if that is above 1.

    Those lengths keep the numbers of the transfer matrix short.
    """
    rays = _diagonal([max(_ONE, deficit) for deficit in deficits])
    rays[anchor] = tuple((j == anchor) - deficit for j, deficit in enumerate(deficits))
    return rays


def _simplicial(modes: RealModes, rays: list[Vector]) -> Heads:
    """Return the heads with these independent rays, which fix the attention: A_k = p_k B^-1 and M = B C^2 B^-1."""
    size = len(modes.values)
    basis = rational_matrix(rays, size)
    inverse = sparse_inverse(basis)
    points = rational_matrix([modes.point(modes.lags.first + i) for i in range(_PERIOD)], size)
    step = rational_matrix(_diagonal(modes.point(_PERIOD)), size)
    return Heads(rays=basis, attention=points * inverse, transfer=basis * step * inverse)


def _spanning(modes: RealModes) -> Heads:
    """Return a head for every axis, and one with the ray -c, which attends to the odd lags with weight rho^k."""
    size, radius = len(modes.values), modes.radius
    deficits = _odd_lag_deficits(modes)
    rays = [*_diagonal([_ONE] * size), tuple(-deficit for deficit in deficits)]

    attention = []
    for lag in range(modes.lags.first, modes.lags.first + _PERIOD):
        extra = radius**lag if lag % 2 == 1 else _ZERO
        on_axes = [x + deficit * extra for x, deficit in zip(modes.point(lag), deficits, strict=True)]
        attention.append((*on_axes, extra))

    # Two lags on, the extra head has shrunk by rho^2 and mode j by zeta_j^2. Head j makes up the difference.
    squares = modes.point(_PERIOD)
    transfer = _diagonal([*squares, radius**2])
    differences = [deficit * (radius**2 - square) for deficit, square in zip(deficits, squares, strict=True)]
    transfer[-1] = (*differences, radius**2)
    return Heads(
        rays=rational_matrix(rays, size),
        attention=rational_matrix(attention, size + 1),
        transfer=rational_matrix(transfer, size + 1),
    )


def _diagonal(entries: Sequence[Fraction]) -> list[Vector]:
    return [tuple(x if i == j else _ZERO for j in range(len(entries))) for i, x in enumerate(entries)]
