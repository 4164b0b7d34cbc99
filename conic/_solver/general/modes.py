"""Which eigenvalues of a process count towards H_min, and which no token excites."""

from collections.abc import Iterable
from typing import NamedTuple

from flint import fmpq_poly

from conic._problem.question import Question
from conic._solver.general.frames import X, factor_polynomial, to_flint
from conic._solver.general.radius import irreducible_factors, roots_of


class Mode(NamedTuple):
    """An eigenvalue, rounded to floats. A complex one stands for its conjugate too."""

    value: complex
    multiplicity: int
    """The size of its Jordan block in the lag curve, or 0 if it does not count."""


def modes(question: Question, first_lag: int) -> list[Mode]:
    """By falling modulus: the roots of the minimal polynomial, and then the other eigenvalues of T apart from 1."""
    from_lag_0 = irreducible_factors(map(factor_polynomial, question.parts))
    counted = [(f, left) for f, count in from_lag_0 if (left := count - first_lag * (f == X))]
    spectra = (to_flint(f.transition.tolist(), f.state_count).charpoly() // (X - 1) for f in set(question.factors))
    silent = [(factor, 0) for factor, _ in irreducible_factors(spectra) if all(factor != f for f, _ in counted)]
    return [*_listed(counted), *_listed(silent)]


def _listed(factors: list[tuple[fmpq_poly, int]]) -> Iterable[Mode]:
    for root in roots_of(factors):
        if (value := complex(root.ball)).imag >= 0:
            yield Mode(complex(value.real * (abs(value.real) > 1e-14 * abs(value)), value.imag), root.multiplicity)
