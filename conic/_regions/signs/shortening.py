"""Saying the same with fewer conditions. Each step is proved, so no point changes its value."""

from collections.abc import Sequence

from conic._regions.signs.feasibility import implies, is_possible
from conic._regions.signs.polynomials import (
    ANY,
    NEGATIVE,
    NON_NEGATIVE,
    NON_POSITIVE,
    NON_ZERO,
    POSITIVE,
    ZERO,
    Conditions,
    Term,
    both,
    coefficients,
    scaled,
)


def short_domain(required: Conditions, assumed: Conditions) -> Conditions:
    """Return simple conditions that say the same as `required`, wherever `assumed` holds."""
    domain = dict(required)
    for factor in _simplest_first({factor: ANY for term in required for factor in term.factors}):
        for signs in (NON_NEGATIVE, NON_POSITIVE, NON_ZERO):
            if implies(both(assumed, domain), factor, signs):
                domain = both(domain, {factor: signs})
    for term in reversed(_simplest_first(domain)):
        others = {other: signs for other, signs in domain.items() if other != term}
        if implies(both(assumed, others), term, domain[term]):
            domain = others
    return domain


def short_union(wanted: Sequence[Conditions], avoided: Sequence[Conditions], domain: Conditions) -> list[Conditions]:
    """Return a few short conditions whose union holds every wanted case and meets no avoided one, within the domain."""
    cases = sorted(wanted, key=lambda case: (list(case.values()).count(ZERO), len(case)))
    obstacles = [both(domain, case) for case in avoided]
    union: list[Conditions] = []
    for case in cases:
        if not any(_lies_within(both(domain, case), part) for part in union):
            union.append(_widened(case, obstacles))
    for part in sorted(union, key=len, reverse=True):
        others = [other for other in union if other is not part]
        if not any(_escapes(both(both(domain, case), part), others) for case in cases):
            union = others
    return sorted((_with_values_put_in(_with_equations(part, domain)) for part in union), key=len)


def _widened(case: Conditions, obstacles: list[Conditions]) -> Conditions:
    """Return the case without each condition that it can spare, and with each boundary that it can take in."""
    for term in reversed(_simplest_first(case)):
        wider = {other: signs for other, signs in case.items() if other != term}
        if _avoids(wider, obstacles):
            case = wider
    for term in _simplest_first(case):
        if case[term] in (POSITIVE, NEGATIVE) and _avoids(wider := case | {term: case[term] | ZERO}, obstacles):
            case = wider
    return case


def _with_equations(case: Conditions, domain: Conditions) -> Conditions:
    """Return the same part of the domain, with "a = 1" in place of "a >= 1" where a is never larger."""
    inside = both(domain, case)
    return {term: ZERO if 0 in signs and implies(inside, term, ZERO) else signs for term, signs in case.items()}


def _with_values_put_in(case: Conditions) -> Conditions:
    """Return the same set, with "a = 0 and b = 0" in place of "a = 0 and a = b"."""
    for equation in [term for term, signs in case.items() if signs == ZERO and term.degree == len(term.variables) == 1]:
        (variable,) = equation.variables
        offset, slope = (part.leading_coefficient() for part in coefficients(equation.polynomial, variable))
        shorter: Conditions = {}
        for term, signs in case.items():
            sign, powers = Term.of(term.polynomial.subs({variable: -offset / slope})).factored
            is_simple = len(powers) == 1 and (powers[0][1] % 2 == 1 or signs in (ZERO, NON_ZERO))
            shorter = both(shorter, {powers[0][0]: scaled(signs, sign)} if is_simple else {term: signs})
        case = both(shorter, {equation: ZERO})
    return case


def _avoids(case: Conditions, obstacles: list[Conditions]) -> bool:
    """Return whether the case meets no obstacle. One that it meets moves to the front, to be tried first."""
    for index, obstacle in enumerate(obstacles):
        if is_possible(both(obstacle, case)):
            obstacles.insert(0, obstacles.pop(index))
            return False
    return True


def _lies_within(case: Conditions, part: Conditions) -> bool:
    return all(both(case, part).values()) and all(implies(case, term, signs) for term, signs in part.items())


def _escapes(case: Conditions, union: Sequence[Conditions]) -> bool:
    """Return whether some point of the case may lie outside the union."""
    if not is_possible(case):
        return False
    if any(_lies_within(case, part) for part in union):
        return False
    for index, part in enumerate(union):
        if is_possible(both(case, part)):
            return any(_escapes(both(case, {term: ANY - signs}), union[index + 1 :]) for term, signs in part.items())
    return True


def _simplest_first(conditions: Conditions) -> list[Term]:
    return sorted(conditions, key=lambda term: term.complexity)
