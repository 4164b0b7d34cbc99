"""Lag curves in which eigenvalues that rounded entries cannot tell apart are one.

The matrices stay as they were read. Only the curves change, and only if that brings about a coincidence: fewer modes,
or equal ones, or equal moduli, or a modulus of 0 or 1.
"""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np
import sympy as sp
from flint import arb, ctx, fmpq, fmpq_poly

from spectral._algebra.exact import is_rational
from spectral._numeric.modes import Disc, excited_discs, overlapping
from spectral._process.exact import ExactProcess
from spectral._process.lag_curve import LagCurve, curve_of_recurrence
from spectral._support.notes import Note, info

_EXACT = 1e-15
_MERGED = (
    "The floats, rounded to {digits} digits, cannot tell some eigenvalues or their moduli from each other or from 0, "
    "so those count as equal. That leaves {modes:#mode} of {rounded_modes}."
)


class _Distinctions(NamedTuple):
    """How many things the recurrences of all factors together tell apart."""

    modes: int
    eigenvalues: int
    moduli: int


def resolved_curves(
    factors: Sequence[tuple[ExactProcess, int | None]], predictive: bool
) -> tuple[tuple[LagCurve, ...], Note | None]:
    """Return the curve of each factor, given the digits of those that were rounded, and a note if any was changed."""
    curves = tuple(factor.predictive_curve if predictive else factor.belief_curve for factor, _ in factors)
    discs = {}
    for n, (factor, digits) in enumerate(factors):
        if digits and curves[n].start.cols and factor.transition.domain.is_QQ:
            found = excited_discs(factor.arrays("bayes"), digits, predictive, factor.long_run_count)
            if found is not None:
                discs[n] = found
    if not discs:
        return curves, None

    exact = {n: _polynomial(curve) for n, curve in enumerate(curves) if curve.start.cols and is_rational(curve.step)}
    resolved = _polynomials(discs, [polynomial for n, polynomial in exact.items() if n not in discs])
    before, after = _distinctions([*exact.values()]), _distinctions([*(exact | resolved).values()])
    if after >= before:
        return curves, None
    digits = min(digits for _, digits in factors if digits)
    note = info("merged_modes", _MERGED, digits=digits, modes=after.modes, rounded_modes=before.modes)
    return tuple(_curve(resolved[n]) if n in resolved else curve for n, curve in enumerate(curves)), note


def _polynomials(discs: dict[int, list[Disc]], exact: list[fmpq_poly]) -> dict[int, fmpq_poly]:
    """Return a polynomial with a root in each of a factor's discs. Moduli and angles that could be equal are so."""
    known = [(0.0, 0.0), (1.0, 0.0)]
    for polynomial in exact:
        small = [factor for factor, _ in polynomial.factor()[1] if factor.degree() <= 2]
        known += [
            (float(abs(factor[0] / factor[factor.degree()])) ** (1 / factor.degree()), _EXACT) for factor in small
        ]
    each = [(n, disc) for n, found in discs.items() for disc in found]
    moduli = _simplest_values([*known, *((abs(disc.centre), disc.radius) for _, disc in each)])[len(known) :]
    cosines = _simplest_values([_cosine(disc) for _, disc in each]) if each else []

    polynomials = dict.fromkeys(discs, fmpq_poly([1]))
    for (n, disc), modulus, cosine in zip(each, moduli, cosines, strict=True):
        roots = [modulus**2, -2 * modulus * cosine, 1] if disc.centre.imag else [-modulus * cosine, 1]
        factor = fmpq_poly(roots) ** disc.power
        polynomials[n] = polynomials[n] * factor // polynomials[n].gcd(factor)
    return polynomials


def _cosine(disc: Disc) -> tuple[float, float]:
    """Return the cosine of a disc's angle, and how far it may be off."""
    angle = float(np.angle(disc.centre))
    return math.cos(angle), math.sin(angle) * disc.radius / abs(disc.centre) if disc.centre.imag else 0


def _simplest_values(intervals: list[tuple[float, float]]) -> list[fmpq]:
    """Return a short number for each centre and radius. Those that overlap get the one of the narrowest among them."""
    centres, radii = np.array(intervals).T
    labels, values = overlapping(centres, radii), {}
    for index in radii.argsort():
        if labels[index] not in values:
            centre = Fraction(centres[index])
            candidates = [centre, centre.limit_denominator(100), centre.limit_denominator(10**6)]
            candidates += [round(centre, decimals) for decimals in range(16)]
            shortest = min((x for x in candidates if abs(x - centre) <= radii[index]), key=lambda x: x.denominator)
            values[labels[index]] = fmpq(shortest.numerator, shortest.denominator)
    return [values[label] for label in labels]


def _distinctions(polynomials: list[fmpq_poly]) -> _Distinctions:
    def key(number: arb) -> int:
        """Return the first 25 decimals, far more than rounded entries have."""
        return int((number * 10**25 + 0.5).mid().floor().unique_fmpz())

    powers: dict[tuple[int, int], int] = {}
    with ctx.workprec(128):
        moduli = {key(arb(0)), key(arb(1))}
        for root, power in (pair for polynomial in polynomials for pair in polynomial.complex_roots()):
            place = key(root.real), key(root.imag)
            powers[place] = max(power, powers.get(place, 0))
            moduli.add(key(abs(root)))
    return _Distinctions(sum(powers.values()), len(powers), len(moduli))


def _polynomial(curve: LagCurve) -> fmpq_poly:
    """Return the polynomial of a `curve_of_recurrence`."""
    return fmpq_poly([*(-fmpq(entry.p, entry.q) for entry in curve.step[-1, :]), 1])


def _curve(polynomial: fmpq_poly) -> LagCurve:
    return curve_of_recurrence([-sp.Rational(int(entry.p), int(entry.q)) for entry in polynomial.coeffs()[:-1]])
