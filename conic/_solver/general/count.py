"""H_min for any lag curve, from its minimal polynomial. This package needs python-flint."""

from functools import cached_property
from typing import Any

from flint import fmpq_poly

from conic._problem.heads import Heads, NoProofError
from conic._problem.lags import Lags
from conic._problem.question import Question
from conic._solver.count import Count
from conic._solver.general import ellipsoids, modal, rays, window
from conic._solver.general.frames import companion_frame, minimal_polynomial
from conic._solver.general.radius import Radius, spectral_radius
from spectral._numbers import exact_text
from spectral._support import Note

_SHORT_WINDOW = 64


class GeneralCount(Count):
    """The curve is x^k modulo its minimal polynomial, up to a change of basis that keeps cones as they are."""

    def __init__(self, question: Question, lags: Lags) -> None:
        self.lags, self._question = lags, question
        self.polynomial = minimal_polynomial(question.parts, lags.first)
        degree = self.polynomial.degree()
        self.rank, self._independent = len(lags.head(degree)), lags.first + degree not in lags
        self._window = None
        if lags.last is None:
            self.pointed = self._radius.pointed
        elif self._independent or self._radius.anchor is not None or not self._radius.modulus:
            self.pointed = True
        else:
            self._window = window.decide(self.polynomial, lags.last - lags.first + 1, self._radius.modulus)
            self.pointed = self._window.pointed
        self.decided_by = "lp" if self._window and self._window.by_lp else "exact"

    def cause(self) -> str:
        if self._independent or not self._radius.modulus:
            return "the nonzero points are linearly independent"
        if self.lags.last is None:
            return self._radius.cause()
        if self._window is None:
            return f"the mode of the positive eigenvalue {self._radius.anchor} keeps its sign"
        if self.pointed:
            return "no eigenvalue is positive, but the window ends before the points have turned half way round"
        return "no eigenvalue is positive, and a non-negative mixture of the points is zero"

    def count_on(self, lags: Lags) -> int:
        return GeneralCount(self._question, lags).h_min

    def per_mode_count(self) -> int | None:
        polynomial = self.polynomial
        if self.lags != Lags(0, None) or not polynomial[0] or self._question.zeta is not None:
            return None
        roots = polynomial.complex_roots()
        if any(multiplicity > 1 or not root.imag.is_zero() for root, multiplicity in roots):
            return None
        pairs = polynomial.gcd(polynomial(fmpq_poly([0, -1]))).degree() // 2
        return int(sum(2 if root.real < 0 else 1 for root, _ in roots) - pairs)

    def notes(self) -> list[Note]:
        if self.lags.last is not None or not self._radius.near_tie:
            return []
        return [
            Note(
                "The largest positive eigenvalue and the largest other modulus are within 1e-9 of each other. "
                f"H_min is {self.h_min} as given; it is {self.rank} if the positive one is no smaller, and else "
                f"{self.rank + 1}."
            )
        ]

    def heads(self) -> Heads:
        if self._independent:
            return rays.one_a_lag(self._question.curve, self.lags.head(self.rank))
        zeta, long = self._question.zeta, self.lags.first + _SHORT_WINDOW in self.lags
        if zeta is not None and (not self.pointed or self._radius.pointed):
            frame = modal.frame(zeta, self.lags.first)
            return frame.placed(modal.heads(frame, zeta, self.lags.first) if self.pointed else rays.spanning(frame))
        frame = companion_frame(self.polynomial, self._question.curve, self.lags.first)
        if not self.pointed:
            return frame.placed(rays.spanning(frame))
        if all(entry >= 0 for entry in frame.step.entries()):
            return frame.placed(rays.axes(frame))
        if long and self._radius.pointed:
            return frame.placed(ellipsoids.heads(frame, self._radius))
        assert self.lags.last is not None
        count, separator = self.lags.last - self.lags.first + 1, self._window.separator if self._window else None
        return frame.placed(window.heads(frame, self.polynomial, count, separator, self._radius))

    def line(self) -> dict[str, Any]:
        if self._window:
            return {"kind": "cancelling weights", "weights": [*map(exact_text, self._window.weights)]}
        if self._question.zeta is not None:
            return {"kind": "dominant eigenvalue"}
        coefficients = [*map(exact_text, self.polynomial.coeffs())]
        if min(self.polynomial.coeffs()) >= 0:
            return {"kind": "cancelling weights", "weights": coefficients}
        if self._radius.outside is None:
            raise NoProofError("the spectral radius is irrational, and is a root of lower multiplicity than another")
        factor, order, radius = self._radius.outside
        witness = {"factor": [*map(exact_text, factor.coeffs())], "order": order, "radius": exact_text(radius)}
        return {"kind": "root outside", "polynomial": coefficients} | witness

    @cached_property
    def _radius(self) -> Radius:
        return spectral_radius(self._question.parts)
