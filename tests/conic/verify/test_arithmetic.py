"""The verifier's own algorithms against sympy and against their definitions."""

import itertools
import random
from fractions import Fraction

import pytest
import sympy as sp

import spectral
from conic._verify import relation
from conic._verify.claim import read_claim
from conic._verify.ellipsoid import _is_semidefinite
from conic._verify.exact import CertificateError, residues, sparse, sparse_residues
from conic._verify.lower import _check_independent
from conic._verify.process import process_recurrence
from conic._verify.roots import _divide_out, _reaches_unit_circle, _real_roots_above


def holds(check, *arguments):
    try:
        check(*arguments)
    except CertificateError:
        return False
    return True


def determinant(matrix):
    if not matrix:
        return 1
    minors = ([vector[:j] + vector[j + 1 :] for vector in matrix[1:]] for j in range(len(matrix)))
    return sum((-1) ** j * matrix[0][j] * determinant(minor) for j, minor in enumerate(minors))


def test_a_matrix_is_semidefinite_exactly_if_no_principal_minor_is_negative():
    subsets = [subset for size in (1, 2, 3) for subset in itertools.combinations(range(3), size)]
    for a, b, c in itertools.product([0, 1, 3], repeat=3):
        for x, y, z in itertools.product([-1, 0, 1, 2], repeat=3):
            matrix = [[a, x, y], [x, b, z], [y, z, c]]
            minors = [determinant([[matrix[i][j] for j in subset] for i in subset]) for subset in subsets]
            assert _is_semidefinite(matrix) == (min(minors) >= 0), matrix


def test_a_matrix_that_misses_by_less_than_a_float_can_hold_is_not_semidefinite():
    assert _is_semidefinite([[Fraction(1, 3), 1], [1, 3]])
    assert not _is_semidefinite([[Fraction(1, 3) - Fraction(1, 10**40), 1], [1, 3]])


@pytest.mark.parametrize("modulus", [2, 5, 6, 9, 101])
def test_only_independent_points_pass_and_modulo_a_prime_all_that_stay_so(modulus):
    generator = random.Random(modulus)
    for _ in range(200):
        points = [[generator.randint(-2, 2) for _ in range(3)] for _ in range(3)]
        passes = holds(_check_independent, [[x % modulus for x in point] for point in points], modulus)
        assert not passes or determinant(points) != 0
        if sp.isprime(modulus):
            assert passes == (determinant(points) % modulus != 0)


@pytest.mark.parametrize("count", [1, 2, 3, 4, 7, 9, 10])
def test_a_sum_in_blocks_is_the_sum_of_its_terms(count, monkeypatch):
    monkeypatch.setattr(relation, "_MAX_BLOCKS", 3)
    generator = random.Random(count)
    weights, point, *step = (
        [Fraction(generator.randint(-9, 9), generator.randint(1, 9)) for _ in range(size)] for size in (count, 2, 2, 2)
    )
    terms = [weight * sp.Matrix([point]) * sp.Matrix(step) ** lag for lag, weight in enumerate(weights)]
    total = [Fraction(x) for x in sum(terms, sp.zeros(1, 2))]
    assert relation._weighted_sum(weights, point, sparse(step)) == total
    reduced = residues(weights, 101), residues(point, 101), sparse_residues(sparse(step), 101)
    assert relation._weighted_sum(*reduced, 101) == residues(total, 101)


@pytest.mark.parametrize("zeros", [0, 1, 5])
def test_a_long_list_cancels_only_while_every_weight_is_right(zeros):
    claim = read_claim({"zeta": ["-1/2", "-1/3", "0"], "first_lag": 1, "max_lag": None, "h_min": 3})
    weights = [0] * zeros + [1, 6, *[12] * 2500, 11, 6] + [0] * zeros  # (1 + 2x)(1 + 3x)(1 + x + x^2 + ...)
    assert holds(relation.check_relation, claim, weights)
    for lag in (0, 1234, -1):
        wrong = list(weights)
        wrong[lag] += 1
        assert not holds(relation.check_relation, claim, wrong)


def test_polynomials_with_known_roots():
    """Each factor comes with the square of its roots' modulus. Those of degree 2 have no real root."""
    x = sp.Symbol("x")
    factors = {x - r: r * r for r in map(sp.Rational, ["-2", "-1", "-1/2", "0", "1/3", "9/10", "1", "3"])}
    factors |= {x * x + x + c: c for c in map(sp.Rational, ["1/2", "1", "2"])}

    def coefficients(*chosen):
        return [Fraction(c) for c in sp.Poly(sp.prod(chosen), x).all_coeffs()[::-1]]

    generator = random.Random(0)
    for _ in range(80):
        chosen = generator.choices(list(factors), k=generator.randint(1, 4))
        polynomial = coefficients(*chosen)
        assert _reaches_unit_circle(polynomial) == any(factors[factor] >= 1 for factor in chosen)
        real_roots = {x - factor for factor in chosen if (x - factor).is_number}
        for t in (Fraction(1, 4), Fraction(1, 2), Fraction(2)):
            assert _real_roots_above(polynomial, t) == sum(bool(r > t) for r in real_roots)
        rest = [factor for factor in chosen if factor != chosen[0]]
        assert _divide_out(polynomial, coefficients(chosen[0])) == (coefficients(*rest), len(chosen) - len(rest))


def random_process(seed):
    """A process of 4 states, in which state 3 is left for good and token 0 is seen only there."""
    generator = random.Random(seed)
    counts = [[[generator.randint(1, 4) for _ in range(4)] for _ in range(4)] for _ in range(3)]
    for state in range(3):
        counts[0][state] = [0] * 4
        counts[1][state][3] = counts[2][state][3] = 0
    totals = [sum(sum(matrix[state]) for matrix in counts) for state in range(4)]
    return spectral.Process([[[Fraction(n, totals[i]) for n in matrix[i]] for i in range(4)] for matrix in counts])


@pytest.mark.parametrize("target", ["belief", "predictive"])
@pytest.mark.parametrize(
    "process",
    [random_process(0), random_process(1), spectral.rrxor(), spectral.noisy_cycle(), spectral.Process([[[1]]])],
    ids=lambda process: process.name,
)
def test_the_lag_updates_of_a_process_are_those_that_spectral_derives(process, target):
    stated = [[[*map(str, vector)] for vector in matrix.tolist()] for matrix in process.matrices]
    recurrence = process_recurrence(stated, target)
    assert recurrence == list(process.lag_curve(target).step[-1:, :])
    assert all(isinstance(x, int | Fraction) for x in recurrence)
