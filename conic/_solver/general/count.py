"""H_min for any lag curve, from its minimal polynomial. A long window's points are taken in the companion frame."""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from flint import fmpq, fmpq_mat, fmpq_poly

from conic._problem.heads import Heads, NoProofError, Rational, Vector, fraction, scaled_rows
from conic._problem.lags import Lags
from conic._problem.spectrum import Mode, Spectrum, by_falling_modulus
from conic._solver.count import Count
from conic._solver.frames import (
    ONE,
    Frame,
    column,
    companion,
    companion_frame,
    coordinates,
    minimal_polynomial,
    orbit,
    rational,
    stack,
    to_domain,
)
from conic._solver.general.ellipsoid_search import heads_for_all_lags
from conic._solver.general.rays import along_axes, enclosing_heads, modal_frame, modal_heads, one_a_lag, spanning
from conic._solver.lp import cancelling_weights, propose_separator, propose_support
from conic._solver.radius import Radius, counted_modes, spectral_radius
from spectral import InputError
from spectral._shared import exact_text
from spectral._support import Note, info

_SHORT_WINDOW = 64
_MAX_WORK = 2e11
Mixture = dict[int, fmpq]
"""Weights that sum to 1, by the index of their point."""


@dataclass(frozen=True)
class Decision:
    """One side of Gordan's alternative for a window."""

    by_lp: bool
    """Whether the linear program found it."""
    separator: fmpq_mat | None = None
    """A column w with p w > 0 at every lag of the window."""
    weights: Vector = ()
    """Or else y >= 0 with sum y_k p_k = 0."""


class GeneralCount(Count):
    """The rank is the minimal polynomial's degree, and its roots or a window's points say if the cone is pointed."""

    def __init__(self, spectrum: Spectrum, lags: Lags) -> None:
        self.spectrum, self.lags = spectrum, lags
        self.polynomial = minimal_polynomial(spectrum.parts, lags.first)
        self.rank = len(lags.head(self.polynomial.degree()))
        self._independent = lags.count <= self.polynomial.degree()
        self._window: Decision | None = None
        if lags.last is None:
            self.pointed = self._radius.pointed
        elif self._independent or self._radius.modulus == 0 or self._radius.anchor is not None:
            self.pointed = True
        else:
            self._window = decide_window(self.polynomial, int(lags.count), self._radius.modulus)
            self.pointed = self._window.separator is not None
        self.decided_by = "lp" if self._window and self._window.by_lp else "exact"

    @cached_property
    def modes(self) -> list[Mode]:
        if self.spectrum.zeta is None:
            return counted_modes(self.spectrum, self.lags.first)
        typed = {Mode.exactly(*zeta) for zeta in self.spectrum.zeta}
        return by_falling_modulus(mode for mode in typed if mode.high or self.lags.first == 0)

    @property
    def _radius(self) -> Radius:
        return spectral_radius(self.spectrum.parts)

    def count_on(self, lags: Lags) -> int:
        return GeneralCount(self.spectrum, lags).h_min

    def notes(self) -> list[Note]:
        if self.lags.last is not None or not self._radius.near_tie:
            return []
        wording = (
            "The largest positive eigenvalue and the largest other one are within 1e-9 in absolute value. H_min is "
            "{h_min} as given; it is {rank} if the positive one is no smaller, and else one more."
        )
        return [info("near_tie", wording, h_min=self.h_min, rank=self.rank)]

    def heads(self) -> Heads:
        if self._independent or self.rank == 0:
            return one_a_lag(self.spectrum.curve, self.lags.head(self.rank))
        zeta = self.spectrum.zeta
        # A separator from the linear program is in the companion frame, so its rays must be built there.
        if zeta is not None and not (self._window and self.pointed):
            frame = modal_frame(zeta, self.modes, self.lags.first)
            return frame.placed(self._modal_heads(frame) if self.pointed else spanning(frame))
        frame = companion_frame(self.polynomial, self.spectrum.curve, self.lags.first)
        return frame.placed(self._companion_heads(frame) if self.pointed else spanning(frame))

    def line(self) -> dict[str, Any]:
        if self._window is not None:
            return {"kind": "cancelling weights", "weights": [*map(exact_text, self._window.weights)]}
        if self.spectrum.zeta is not None:
            return {"kind": "dominant eigenvalue"}
        coefficients = self.polynomial.coeffs()
        if min(coefficients) >= 0:
            return {"kind": "cancelling weights", "weights": [*map(exact_text, coefficients)]}
        outside = self._radius.outside
        if outside is None:
            raise NoProofError("the spectral radius is irrational, and is a root of lower multiplicity than another")
        return {
            "kind": "root outside",
            "polynomial": [*map(exact_text, coefficients)],
            "factor": [*map(exact_text, outside.factor.coeffs())],
            "order": outside.order,
            "radius": exact_text(outside.radius),
        }

    def _modal_heads(self, frame: Frame) -> Heads:
        """Return the heads for typed eigenvalues, in the frame that gives each its own coordinates."""
        if self._radius.pointed:
            return modal_heads(frame, len(self.modes))
        # On a window, the coordinate of any positive mode keeps its sign.
        anchor = next(index for index, mode in enumerate(self.modes) if mode.is_positive)
        place = sum(mode.size for mode in self.modes[:anchor])
        w = column(int(i == place) for i in range(frame.rank))
        return self._window_heads(frame, [w])

    def _companion_heads(self, frame: Frame) -> Heads:
        """Return the heads of the simplest construction that applies, in the companion frame."""
        if all(entry >= 0 for entry in frame.step.entries()):
            return along_axes(frame)
        if self._window is not None:
            return self._window_heads(frame, [self._window.separator])
        anchor = self._radius.anchor
        assert anchor is not None
        if self._radius.pointed and self.lags.count > _SHORT_WINDOW:
            return heads_for_all_lags(frame, anchor, self._radius.period)
        roots = (anchor.approximation(8 * 2**doublings) for doublings in itertools.count())  # As short as will serve.
        separators = (column(root**k for k in range(frame.rank)) for root in roots)
        return self._window_heads(frame, separators)

    def _window_heads(self, frame: Frame, separators: Iterable[fmpq_mat]) -> Heads:
        """Return one head a dimension, around the first of the columns that is positive on the whole window."""
        require_within_reach(self.polynomial, int(self.lags.count))
        points = orbit(frame.start, frame.step, int(self.lags.count))
        return next(filter(None, (enclosing_heads(frame, w, points) for w in separators)))


def decide_window(polynomial: fmpq_poly, lag_count: int, modulus: float) -> Decision:
    """Decide a window for a polynomial with no positive root, whose largest modulus is given roughly.

    Every long enough window then holds a line. Short ones are far cheaper, so ever longer starts of this one are tried.
    """
    length = polynomial.degree()
    while True:
        length = min(2 * length, lag_count)
        require_within_reach(polynomial, length)
        points = orbit(coordinates(ONE, polynomial.degree()), companion(polynomial), length)
        decision = _decide_by_lp(points, modulus) or _decide_exactly(points)
        if length == lag_count or decision.separator is None:
            return decision


def require_within_reach(polynomial: fmpq_poly, lag_count: int) -> None:
    degree = polynomial.degree()
    # The coefficient i places below the leading one is a sum of products of i roots.
    denominators = {i: int(polynomial[degree - i].denominator) for i in range(1, degree + 1)}
    digits_per_lag = 1 + max(math.log10(denominator) / i for i, denominator in denominators.items())
    digits = lag_count * digits_per_lag
    if degree * lag_count * digits**2 > _MAX_WORK:
        raise InputError(
            f"out of reach: {degree} modes on {lag_count:,} lags need exact numbers of about {digits:,.0f} digits; "
            "reduce the max lag, or ask for all lags"
        )


def _decide_by_lp(points: list[fmpq_mat], modulus: float) -> Decision | None:
    """Return what the linear programs propose if exact arithmetic confirms it, and else None."""
    # Coordinate j is the weight of point j, whose size is about modulus^j. So these scales even the coordinates out.
    base = fmpq(2) ** round(math.log2(modulus))
    scales = [base**j for j in range(points[0].ncols())]
    scaled = fmpq_mat([[x * scale for x, scale in zip(point.entries(), scales, strict=True)] for point in points])
    rows, _ = scaled_rows(to_domain(scaled))

    proposal = propose_separator(rows)
    if proposal is not None:
        w = column(rational(x) * scale for x, scale in zip(proposal, scales, strict=True))
        if min((stack(points) * w).entries()) > 0:
            return Decision(by_lp=True, separator=w)

    support = propose_support(rows, costs=range(len(rows)))  # Early lags have the shortest numbers.
    weights = cancelling_weights([points[k].entries() for k in support])
    if weights is None:
        return None
    return Decision(by_lp=True, weights=_by_lag(dict(zip(support, weights, strict=True))))


def _decide_exactly(points: list[fmpq_mat]) -> Decision:
    """Decide by the point of the convex hull nearest 0. Scaling each point to a size near 1 saves many steps."""
    largest = [max(x.p.bit_length() - x.q.bit_length() for x in point.entries() if x != 0) for point in points]
    scales = [fmpq(2) ** -int(exponent) for exponent in largest]
    found = separator_or_mixture([point * scale for point, scale in zip(points, scales, strict=True)])
    if isinstance(found, fmpq_mat):
        return Decision(by_lp=False, separator=found)
    weights = {k: weight * scales[k] for k, weight in found.items()}
    return Decision(by_lp=False, weights=_by_lag(weights))


def _by_lag(weights: Mapping[int, Rational]) -> Vector:
    return tuple(fraction(weights.get(k, 0)) for k in range(max(weights) + 1))


def separator_or_mixture(points: Sequence[fmpq_mat]) -> fmpq_mat | Mixture:
    """Return a column w with p w > 0 at every point, or else a mixture of the points that is 0.

    It walks towards the hull's point nearest 0, and stops as soon as it has found one or the other.
    """
    all_points = stack(points)
    mixture = {0: fmpq(1)}
    while True:
        mixed = fmpq_mat([list(mixture.values())]) * stack([points[k] for k in mixture])
        if not any(mixed.entries()):
            return mixture
        margins = (all_points * mixed.transpose()).entries()
        if min(margins) > 0:
            return mixed.transpose()
        worst = margins.index(min(margins))
        mixture = _nearest_in_face(points, mixture | {worst: fmpq(0)})


def _nearest_in_face(points: Sequence[fmpq_mat], mixture: Mixture) -> Mixture:
    """Move towards the affine hull's point nearest 0. Where a weight reaches 0 on the way, drop its point and go on."""
    while True:
        lifted = fmpq_mat([[*points[k].entries(), 1] for k in mixture])
        signed = (lifted * lifted.transpose()).solve(column([1] * len(mixture))).entries()
        total = sum(signed)
        target = {k: weight / total for k, weight in zip(mixture, signed, strict=True)}
        stops = [weight / (weight - target[k]) for k, weight in mixture.items() if target[k] < 0]
        share = min(stops, default=1)
        moved = {k: weight + share * (target[k] - weight) for k, weight in mixture.items()}
        mixture = {k: weight for k, weight in moved.items() if weight != 0}
        if not stops:
            return mixture
