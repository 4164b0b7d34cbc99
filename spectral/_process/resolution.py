"""Lag curves in which eigenvalues that rounded entries cannot tell apart are one.

One rule decides every question. The entries are shaken by the most that rounding can have moved them, several times
over. Eigenvalues that then run into each other are one, and whatever is no larger than its own scatter is 0.

The matrices stay as they were read. Only the curves change, and only if that brings about a coincidence: fewer modes,
or equal ones, or equal moduli, or a modulus of 0 or 1.
"""

import math
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import sympy as sp
from flint import arb, ctx, fmpq, fmpq_poly
from numpy.typing import NDArray

from spectral._algebra.exact import is_rational
from spectral._numeric.arrays import NumericProcess
from spectral._process.exact import ExactProcess
from spectral._process.lag_curve import LagCurve, curve_of_recurrence
from spectral._support import Floats, Note, info

_EXACT = 1e-15
_MERGED = (
    "The floats, rounded to {digits} digits, cannot tell some eigenvalues or their moduli from each other or from 0, "
    "so those count as equal. That leaves {modes:#mode} of {rounded_modes}."
)
_COPIES = 16
_ARITHMETIC = 1e-14  # Every entry of T is shaken by this much too, so that our own rounding shows as scatter.
_OUT_OF_REACH = 1e-9


class _Disc(NamedTuple):
    """Where an eigenvalue lies. A complex one stands for its conjugate too."""

    centre: complex
    radius: float
    power: int
    """How often it is a root of the lag updates' least recurrence."""


class _Distinctions(NamedTuple):
    """How many things the recurrences of all factors together tell apart."""

    modes: int
    eigenvalues: int
    moduli: int


@lru_cache(maxsize=8)
def resolved_curves(
    factors: tuple[tuple[ExactProcess, int | None], ...], predictive: bool
) -> tuple[tuple[LagCurve, ...], Note | None]:
    """Return the curve of each factor, given the digits of those that were rounded, and a note if any was changed."""
    curves = tuple(factor.predictive_curve if predictive else factor.belief_curve for factor, _ in factors)
    discs = {}
    for n, (factor, digits) in enumerate(factors):
        if digits and curves[n].start.cols and factor.transition.domain.is_QQ:
            found = _excited_discs(factor.floats, digits, predictive, factor.long_run_count)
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


def _polynomials(discs: dict[int, list[_Disc]], exact: list[fmpq_poly]) -> dict[int, fmpq_poly]:
    """Return a polynomial with a root in each of a factor's discs. Moduli and angles that could be equal are so."""
    known = [(0.0, 0.0), (1.0, 0.0)]
    for polynomial in exact:
        small = [factor for factor, _ in polynomial.factor()[1] if factor.degree() <= 2]
        known += [
            (float(abs(factor[0] / factor[factor.degree()])) ** (1 / factor.degree()), _EXACT) for factor in small
        ]
    each = [(n, disc) for n, found in discs.items() for disc in found]
    measured = [(abs(disc.centre), disc.radius) for _, disc in each]
    moduli = _simplest_values([*known, *measured])[len(known) :]
    cosines = _simplest_values([_cosine(disc) for _, disc in each]) if each else []

    polynomials = dict.fromkeys(discs, fmpq_poly([1]))
    for (n, disc), modulus, cosine in zip(each, moduli, cosines, strict=True):
        roots = [modulus**2, -2 * modulus * cosine, 1] if disc.centre.imag else [-modulus * cosine, 1]
        factor = fmpq_poly(roots) ** disc.power
        polynomials[n] = polynomials[n] * factor // polynomials[n].gcd(factor)
    return polynomials


def _cosine(disc: _Disc) -> tuple[float, float]:
    """Return the cosine of a disc's angle, and how far it may be off."""
    angle = float(np.angle(disc.centre))
    return math.cos(angle), math.sin(angle) * disc.radius / abs(disc.centre) if disc.centre.imag else 0


def _simplest_values(intervals: list[tuple[float, float]]) -> list[fmpq]:
    """Return a short number for each centre and radius. Those that overlap get the one of the narrowest among them."""
    centres, radii = np.array(intervals).T
    labels, values = _overlapping(centres, radii), {}
    for index in radii.argsort():
        if labels[index] not in values:
            centre, radius = Fraction(centres[index]), Fraction(radii[index])
            candidates = [centre, centre.limit_denominator(100), centre.limit_denominator(10**6)]
            candidates += [round(centre, decimals) for decimals in range(16)]
            shortest = min((x for x in candidates if abs(x - centre) <= radius), key=lambda x: x.denominator)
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
    coefficients = [sp.Rational(int(entry.p), int(entry.q)) for entry in polynomial.coeffs()[:-1]]
    return curve_of_recurrence([-coefficient for coefficient in coefficients])


def _excited_discs(process: NumericProcess, digits: int, predictive: bool, long_runs: int) -> list[_Disc] | None:
    """Return the modes of a process whose entries have so many significant digits, or None to leave it as it is.

    That is so where the entries leave even the long run in doubt. It is also so for an HMM with a very rare state or a
    very slow mode, which its entries determine but doubles do not.
    """
    eigenvalues, stationary = np.linalg.eigvals(process.transition), process.stationary
    has_slow_modes = (np.abs(eigenvalues - 1) < _OUT_OF_REACH).sum() > long_runs
    if not process.generalised and (has_slow_modes or stationary[stationary > 0].min() < _OUT_OF_REACH):
        return None

    random = np.random.default_rng(0)
    matrices = process.matrices * random.normal(1, 10.0 ** (1 - digits), (_COPIES, *process.matrices.shape))
    if not process.generalised:
        matrices /= matrices.sum((1, 3), keepdims=True)
    steps = matrices.sum(1) + random.normal(0, _ARITHMETIC, matrices[:, 0].shape)
    values, right = np.linalg.eig(steps)
    left = np.linalg.inv(right)
    groups, groups_of_copies = _groups(eigenvalues, values)

    one = groups[np.abs(eigenvalues - 1).argmin()]
    if (groups == one).sum() > long_runs:
        return None
    lasting = groups_of_copies == one
    long_run = ((right * lasting[:, None]) @ left).real
    pi, tau = (stationary @ long_run)[:, None], (long_run @ process.normaliser)[..., None]
    after_token = (pi[:, None] @ matrices)[:, :, 0]
    updates = after_token - after_token @ tau @ pi / (pi @ tau)  # Row x is g(x) times the chance of x.
    seen = _futures(matrices, tau, random) if predictive else np.eye(len(stationary))

    discs, remainder, excited, observed = [], updates, updates @ right, left @ seen
    for group in np.unique(groups):
        members, centre = groups_of_copies == group, complex(eigenvalues[groups == group].mean())
        centres = np.mean(values, axis=1, where=members, keepdims=True)
        power, weights = 0, members.astype(complex)
        while power < (groups == group).sum() and not _is_scatter((excited * weights[:, None]) @ observed):
            power, weights = power + 1, weights * (values - centres)
            remainder = remainder @ steps - centre * remainder
        radius = float(np.abs(centres - centre).max())
        if power and centre.imag >= -radius:
            discs.append(_Disc(centre if centre.imag > radius else centre.real, radius, power))
    return discs if _is_scatter(remainder @ seen) else None  # The updates must obey the recurrence of these modes.


def _overlapping(centres: np.ndarray, radii: Floats) -> NDArray[np.intp]:
    """Return a label for each disc or interval, shared by those that overlap directly or through others."""
    linked = np.abs(centres[:, None] - centres) <= radii[:, None] + radii
    for _ in range(len(centres).bit_length()):
        linked = linked.astype(np.float32) @ linked > 0
    return linked.argmax(axis=1)


def _groups(eigenvalues: np.ndarray, shaken: np.ndarray) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Return the label of each eigenvalue, and of each one of the shaken copies."""
    distances = np.abs(shaken[..., None] - eigenvalues)
    nearest, radii = distances.argmin(axis=2), distances.min(axis=1).max(axis=0)
    np.maximum.at(radii, nearest, distances.min(axis=2))
    groups = _overlapping(eigenvalues, radii)
    return groups, groups[nearest]


def _futures(matrices: Floats, tau: Floats, random: np.random.Generator) -> Floats:
    """Return for each length a random mixture of the columns T^w tau. What is 0 on all of those affects no word."""
    columns = [tau]
    for _ in range(tau.shape[1]):
        token_weights = random.normal(size=matrices.shape[1])
        column = np.tensordot(token_weights, matrices, (0, 1)) @ columns[-1]
        columns.append(column / np.linalg.norm(column[0]))
    return np.concatenate(columns[1:], axis=2)


def _is_scatter(copies: np.ndarray) -> bool:
    """Return whether the copies of a matrix differ by more than their mean, in each token's row."""
    mean = copies.mean(axis=0)
    scatter = np.abs(copies - mean).max(axis=(0, 2))
    return bool((np.abs(mean).max(axis=1) <= scatter).all())
