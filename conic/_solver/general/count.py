"""H_min for any lag curve, from its minimal polynomial."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

from conic._problem.heads import Heads, NoProofError, Rational
from conic._problem.lags import Lags
from conic._problem.spectrum import Spectrum
from conic._solver.count import Count
from conic._solver.frames import Frame, companion_frame, minimal_polynomial
from conic._solver.general.ellipsoid_search import heads_for_all_lags
from conic._solver.general.rays import along_axes, modal_frame, modal_heads, modal_window_heads, one_a_lag, spanning
from conic._solver.general.window import (
    Decision,
    decide_window,
    heads_from_anchor,
    heads_from_separator,
    require_within_reach,
)
from conic._solver.radius import Radius, spectral_radius
from spectral._shared import exact_text
from spectral._support import Note, info

_SHORT_WINDOW = 64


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
            self.pointed = self._window.pointed
        self.decided_by = "lp" if self._window and self._window.by_lp else "exact"

    @property
    def pointed_on_all_lags(self) -> bool:
        return self._radius.pointed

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
            return frame.placed(self._modal_heads(frame))
        frame = companion_frame(self.polynomial, self.spectrum.curve, self.lags.first)
        return frame.placed(self._companion_heads(frame))

    def line(self) -> dict[str, Any]:
        if self._window is not None:
            return {"kind": "cancelling weights", "weights": _texts(self._window.weights)}
        if self.spectrum.zeta is not None:
            return {"kind": "dominant eigenvalue"}
        coefficients = self.polynomial.coeffs()
        if min(coefficients) >= 0:
            return {"kind": "cancelling weights", "weights": _texts(coefficients)}
        outside = self._radius.outside
        if outside is None:
            raise NoProofError("the spectral radius is irrational, and is a root of lower multiplicity than another")
        return {
            "kind": "root outside",
            "polynomial": _texts(coefficients),
            "factor": _texts(outside.factor.coeffs()),
            "order": outside.order,
            "radius": exact_text(outside.radius),
        }

    def _modal_heads(self, frame: Frame) -> Heads:
        """Return the heads for typed eigenvalues, in the frame that gives each its own coordinates."""
        if not self.pointed:
            return spanning(frame)
        if self._radius.pointed:
            return modal_heads(frame, len(self.modes))
        require_within_reach(self.polynomial, int(self.lags.count))
        return modal_window_heads(frame, self.modes, int(self.lags.count))

    def _companion_heads(self, frame: Frame) -> Heads:
        """Return the heads of the simplest construction that applies, in the companion frame."""
        if not self.pointed:
            return spanning(frame)
        if all(entry >= 0 for entry in frame.step.entries()):
            return along_axes(frame)
        if self._window is not None:
            return heads_from_separator(frame, self.polynomial, int(self.lags.count), self._window.separator)
        anchor = self._radius.anchor
        assert anchor is not None
        if self._radius.pointed and self.lags.count > _SHORT_WINDOW:
            return heads_for_all_lags(frame, anchor, self._radius.period)
        return heads_from_anchor(frame, self.polynomial, int(self.lags.count), anchor)

    @cached_property
    def _radius(self) -> Radius:
        return spectral_radius(self.spectrum.parts)


def _texts(numbers: Iterable[Rational]) -> list[str]:
    return [exact_text(number) for number in numbers]
