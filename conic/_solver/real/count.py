"""H_min and its rays for one real eigenvalue a coordinate, which is the paper's case (Eq. 43). See docs/theory.md."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np
import sympy as sp
from sympy.polys.matrices import DomainMatrix

from conic._problem.heads import Heads, Vector, condition_number, fraction, rational_matrix, round_up, sparse_inverse
from conic._problem.lags import Lags
from conic._problem.spectrum import Spectrum
from conic._solver.count import Count
from conic._solver.lp import cancelling_weights, propose_separator, propose_support
from conic._solver.real.modes import RealModes, Witness, exact_count, exact_witness, require_within_reach, separates
from spectral._shared import exact_text, short_text
from spectral._support import Floats, Note, info

_NEAR_TIE = Fraction(1, 10**9)
_PERIOD = 2  # After two lags, every mode has its sign again.
_ZERO, _ONE = Fraction(0), Fraction(1)


class RealCount(Count):
    """The linear program proposes a witness. If that fails its exact check, the eigenvalues' signs give one."""

    def __init__(self, spectrum: Spectrum, lags: Lags) -> None:
        self.spectrum, self.lags = spectrum, lags
        self._eigenvalues = tuple(map(fraction, spectrum.curve.eigenvalues or ()))
        self.real_modes = RealModes.of(self._eigenvalues, lags)
        require_within_reach(self.real_modes)
        proposal = lp_witness(self.real_modes)
        self._witness = proposal or exact_witness(self.real_modes)
        self.rank = self.real_modes.rank
        self.pointed = self._witness.pointed
        self.decided_by = "lp" if proposal else "exact"

    @property
    def pointed_on_all_lags(self) -> bool:
        return not self.real_modes.negative_dominates

    def count_on(self, lags: Lags) -> int:
        return exact_count(RealModes.of(self._eigenvalues, lags))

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
        other = exact_count(RealModes.of(tied, self.lags))
        pairs = [f"{short_text(a)} and {short_text(b)}" for a, b in close]
        wording = (
            "The absolute values {pairs:list} are within 1e-9. H_min is {h_min} as given, and {other} if they are "
            "equal."
        )
        return [info("near_tie", wording, pairs=pairs, h_min=self.h_min, other=other)]

    def heads(self) -> Heads:
        heads = build_heads(self.real_modes, self.pointed)
        # Repeated eigenvalues share a mode's column, and a 0 that was dropped gets a column of zeros.
        modes = self.real_modes.values
        copies = [[int(zeta == mode) for zeta in self._eigenvalues] for mode in modes]
        return replace(heads, rays=heads.rays * rational_matrix(copies, len(self._eigenvalues)))

    def line(self) -> dict[str, Any]:
        if self.lags.last is None:
            return {"kind": "dominant eigenvalue"}
        return {"kind": "cancelling weights", "weights": [exact_text(y) for y in self._witness.weights]}


def lp_witness(modes: RealModes) -> Witness | None:
    """Return the LP's witness once exact arithmetic has confirmed it, or None if it has none or cvxpy is absent.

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
            return Witness(True)
    if modes.independent:
        return None  # Independent points never cancel, so the margin was too small for floats.

    # Limit directions cost nothing, since floats hold them exactly.
    support = propose_support(rows, costs=[1] * len(lags) + [0] * len(limits))
    exact_rows = [modes.point(lags[i]) if i < len(lags) else limits[i - len(lags)] for i in support]
    weights = cancelling_weights(exact_rows)
    if weights is None:
        return None
    by_row = dict(zip(support, weights, strict=True))
    return Witness(False, tuple(by_row.get(i, Fraction(0)) for i in range(len(lags))))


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
    if modes.independent:
        candidates.append(_one_a_lag(modes))
    if len(candidates) == 1:
        return candidates[0]
    return min(candidates, key=lambda heads: condition_number(heads.rays) or sp.oo)


def _one_a_lag(modes: RealModes) -> Heads:
    """Return a head for each lag, whose ray is that lag's point."""
    points = [modes.point(lag) for lag in modes.lags.head(modes.rank)]
    rays = rational_matrix(points, len(modes.values))
    return Heads(rays=rays, attention=DomainMatrix.eye(modes.rank, sp.QQ), transfer=None)


def _rays_for_all_lags(modes: RealModes) -> list[Vector]:
    """Return rays for a first mode that is rho itself. Two modes get the tightest cone around all k >= 0."""
    if not modes.values:
        return []
    if len(modes.values) == 2:
        lowest_ratio = min(modes.values[1] / modes.radius, _ZERO)
        return [(_ONE, _ONE), (_ONE, lowest_ratio)]
    return _tilted_axes(modes, 0, _odd_lag_deficits(modes))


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
    return _tilted_axes(modes, anchor, deficits)


def _odd_lag_deficits(modes: RealModes) -> list[Fraction]:
    """Return c_j = max(0, -zeta_j) / rho: how far below 0 mode j goes, relative to rho^k."""
    return [-zeta / modes.radius if zeta < 0 else _ZERO for zeta in modes.values]


def _tilted_axes(modes: RealModes, anchor: int, deficits: Sequence[Fraction]) -> list[Vector]:
    """Return the axes, with the anchor's tilted to e - c. Any other is as long as its deficit, if that is above 1.

    Those lengths keep the numbers of the transfer matrix short.
    """
    rays = _diagonal([max(_ONE, deficit) for deficit in deficits])
    rays[anchor] = tuple(x - deficit for x, deficit in zip(modes.unit(anchor), deficits, strict=True))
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
    rays = [modes.unit(j) for j in range(size)]
    rays.append(tuple(-deficit for deficit in deficits))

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
