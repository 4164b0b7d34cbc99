"""Which eigenvalues of a process count towards H_min, and which no token excites."""

from typing import NamedTuple

from conic._problem.question import Question
from conic._solver.general.frames import X, factor_polynomial, to_flint
from conic._solver.general.radius import Factors, irreducible_factors, roots_of

_RESOLUTION = 1e-14


class Mode(NamedTuple):
    """An eigenvalue, rounded to floats. A complex one stands for its conjugate too."""

    value: complex
    multiplicity: int
    """The size of its Jordan block in the lag curve, or 0 if it does not count."""

    def to_json(self) -> dict[str, float]:
        """Return its entry under `modes` in the JSON of a cover.

        Examples:
            >>> import conic
            >>> conic.solve([-0.5]).modes[0].to_json()
            {'real': -0.5, 'imaginary': 0.0, 'multiplicity': 1}
        """
        return {"real": self.value.real, "imaginary": self.value.imag, "multiplicity": self.multiplicity}


def modes(question: Question, first_lag: int) -> list[Mode]:
    """Return the roots of the minimal polynomial, and then the other eigenvalues of T apart from 1.

    Each of the two lists is by falling modulus.
    """
    counted = _counted_factors(question, first_lag)
    counted_polynomials = [factor for factor, _ in counted]
    silent = [(factor, 0) for factor, _ in _transition_factors(question) if factor not in counted_polynomials]
    return [*_listed(counted), *_listed(silent)]


def _counted_factors(question: Question, first_lag: int) -> Factors:
    """Return the irreducible factors of the minimal polynomial from `first_lag` on."""
    counted = []
    for factor, multiplicity in irreducible_factors(map(factor_polynomial, question.parts)):
        if factor == X:
            multiplicity -= first_lag
        if multiplicity > 0:
            counted.append((factor, multiplicity))
    return counted


def _transition_factors(question: Question) -> Factors:
    """Return the irreducible factors of the processes' characteristic polynomials, each without one root at 1."""
    polynomials = []
    for process in dict.fromkeys(question.factors):
        transition = to_flint(process.transition.tolist(), process.state_count)
        polynomials.append(transition.charpoly() // (X - 1))
    return irreducible_factors(polynomials)


def _listed(factors: Factors) -> list[Mode]:
    """Return the roots on or above the real axis. A real part that is only rounding becomes 0."""
    listed = []
    for root in roots_of(factors):
        value = complex(root.ball)
        if abs(value.real) <= _RESOLUTION * abs(value):
            value = complex(0, value.imag)
        if value.imag >= 0:
            listed.append(Mode(value, root.multiplicity))
    return listed
