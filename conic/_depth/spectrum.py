"""Finding the modes of a lag curve from lag 1."""

import itertools
from fractions import Fraction

from conic._depth.modes import Mode
from conic._problem.heads import fraction
from conic._problem.question import Question


def find_modes(question: Question) -> list[Mode]:
    """Return the modes by falling modulus. One of multiplicity m is listed m times."""
    if question.zeta is not None:
        distinct = {Mode.exactly(z.real, z.imaginary) for z in question.zeta if z.squared_modulus}
    elif question.curve.eigenvalues is not None:
        distinct = {Mode.exactly(fraction(z)) for z in question.curve.eigenvalues if z}
    else:
        distinct = _enclosed_roots(question)
    ordered = sorted(distinct, key=lambda mode: (mode.real**2 + mode.imaginary**2, mode.real), reverse=True)
    return [mode for mode in ordered for _ in range(mode.multiplicity)]


def _enclosed_roots(question: Question) -> set[Mode]:
    """Return the roots of the minimal polynomial, to as many digits as it takes to keep their discs well apart."""
    from flint import ctx  # Real eigenvalues do without python-flint.

    from conic._solver.general.frames import minimal_polynomial
    from conic._solver.general.radius import exact, irreducible_factors, roots_of

    polynomial = minimal_polynomial(question.parts, 1)
    factors = irreducible_factors([polynomial])
    digits = 30
    while True:
        # Rounding moves a root by less than 10^-digits. The verifier's bound on that is up to 2 * degree times larger.
        error = Fraction(2 * polynomial.degree(), 10**digits)
        with ctx.workprec(4 * digits):
            roots = roots_of(factors)
            points = [root.ball for root in roots] + [0] * bool(polynomial[0])
            gaps = (abs(a - b) * error.denominator for a, b in itertools.combinations(points, 2))
            if all(gap > 4 * error.numerator for gap in gaps):
                break
        digits *= 2

    modes = set()
    for root in roots:
        factor = tuple(map(fraction, root.factor.coeffs()))
        real, imaginary = (round(fraction(exact(x, 4 * digits)), digits) for x in (root.ball.real, root.ball.imag))
        if len(factor) == 2:
            modes.add(Mode.exactly(-factor[0], multiplicity=root.multiplicity))
        elif imaginary >= 0:
            modes.add(Mode(real, imaginary, error, root.multiplicity, factor))
    return modes
