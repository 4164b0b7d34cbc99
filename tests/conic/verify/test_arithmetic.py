"""The verifier's own algorithms against sympy and against their definitions."""

import itertools
import random
from fractions import Fraction

import pytest
import sympy as sp

import spectral
from conic._verify import lower
from conic._verify.claim import (
    _first_updates,
    _Span,
    _stationary_distribution,
    _word_probes,
    process_recurrence,
    read_claim,
)
from conic._verify.exact import CertificateError, residues, sparse, sparse_residues
from conic._verify.lower import _check_independent
from conic._verify.roots import _divide_out, _reaches_unit_circle, _real_roots_above, check_radius_fails
from conic._verify.upper import _is_semidefinite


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


def test_a_matrix_that_is_not_symmetric_is_not_semidefinite():
    assert not _is_semidefinite([[1, 5], [0, 1]])
    assert not _is_semidefinite([[1, 0], [5, 1]])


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


@pytest.mark.parametrize("modulus", [127, 2**61 - 1])
def test_one_dependence_among_many_points_is_found(modulus):
    generator = random.Random(0)
    points = [[generator.randrange(modulus) for _ in range(40)] for _ in range(30)]
    assert holds(_check_independent, points, modulus)
    total = [sum(column) % modulus for column in zip(*points, strict=True)]
    assert not holds(_check_independent, [total, *points], modulus)


@pytest.mark.parametrize("count", [1, 2, 3, 4, 7, 9, 10])
def test_a_sum_in_blocks_is_the_sum_of_its_terms(count, monkeypatch):
    monkeypatch.setattr(lower, "_MAX_BLOCKS", 3)
    generator = random.Random(count)
    weights, point, *step = (
        [Fraction(generator.randint(-9, 9), generator.randint(1, 9)) for _ in range(size)] for size in (count, 2, 2, 2)
    )
    terms = [weight * sp.Matrix([point]) * sp.Matrix(step) ** lag for lag, weight in enumerate(weights)]
    total = [Fraction(x) for x in sum(terms, sp.zeros(1, 2))]
    assert lower._weighted_sum(weights, point, sparse(step)) == total
    reduced = residues(weights, 101), residues(point, 101), sparse_residues(sparse(step), 101)
    assert lower._weighted_sum(*reduced, 101) == residues(total, 101)


@pytest.mark.parametrize("zeros", [0, 1, 5])
def test_a_long_list_cancels_only_while_every_weight_is_right(zeros):
    claim = read_claim({"zeta": ["-1/2", "-1/3", "0"], "first_lag": 1, "max_lag": None, "h_min": 3})
    weights = [0] * zeros + [1, 6, *[12] * 2500, 11, 6] + [0] * zeros  # (1 + 2x)(1 + 3x)(1 + x + x^2 + ...)
    assert holds(lower.check_relation, claim, weights)
    for lag in (0, 1234, -1):
        wrong = list(weights)
        wrong[lag] += 1
        assert not holds(lower.check_relation, claim, wrong)


def test_weights_that_do_not_cancel_never_reach_the_exact_sum(monkeypatch):
    """There, 100,000 of them would grow to as many digits."""
    monkeypatch.setattr(lower, "Fraction", None)
    claim = read_claim({"zeta": ["-1", "-1/3"], "first_lag": 0, "max_lag": None, "h_min": 3})
    assert not holds(lower.check_relation, claim, [1] * 100)


def test_a_root_proof_passes_exactly_if_what_it_says_is_so():
    """The polynomials are (x - positive)^a (x + negative)^b, and the factor is x + negative."""
    sizes = [Fraction(1, 3), Fraction(1, 2), Fraction(2)]
    for positive, negative, a, b in itertools.product(sizes, sizes, (0, 1, 2), (1, 2)):
        polynomial = [1]
        for root in [positive] * a + [-negative] * b:
            polynomial = [x - root * y for x, y in zip([0, *polynomial], [*polynomial, 0], strict=True)]
        for radius, order in itertools.product(sizes, (0, 1)):
            proof = {"factor": [str(negative), "1"], "radius": str(radius), "order": order}
            positive_is_weaker = a == 0 or positive < radius or (positive == radius and a <= order)
            expected = negative >= radius and b > order and positive_is_weaker
            assert holds(check_radius_fails, polynomial, proof) == expected


def test_integers_are_never_divided_as_floats():
    large = 10**30
    assert not _reaches_unit_circle([large - 1, large])
    assert _divide_out([large + 1, large + 1], [1, 1]) == ([large + 1], 1)
    span = _Span()
    assert [span.add([3, 3 * large]), span.add([1, large])] == [None, [Fraction(1, 3)]]
    cycle = [[0, 1, 0], [0, 0, 1], [1, 0, 0]]
    assert _stationary_distribution(cycle) == [Fraction(1, 3)] * 3
    assert _stationary_distribution([[1]])[0].denominator == 1
    assert _first_updates([[[1]]], [1], [1])[0][0].denominator == 1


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


def split_process():
    """A process whose belief also follows a hidden coin that later tokens say nothing about."""
    seen = [sp.Matrix(matrix) for matrix in ([["3/4", "1/4"], [0, 0]], [[0, 0], ["1/2", "1/2"]])]
    hidden = [sp.Matrix(matrix) for matrix in ([["1/5", "4/5"], ["1/2", "1/2"]], [["1/7", "6/7"], ["1/3", "2/3"]])]
    return spectral.Process([sp.kronecker_product(*pair).tolist() for pair in zip(seen, hidden, strict=True)])


@pytest.mark.parametrize("target", ["belief", "predictive"])
@pytest.mark.parametrize(
    "process",
    [random_process(0), split_process(), spectral.rrxor(), spectral.noisy_cycle(), spectral.Process([[[1]]])],
    ids=lambda process: process.name,
)
def test_the_lag_updates_of_a_process_are_those_that_spectral_derives(process, target):
    stated = [[[*map(str, vector)] for vector in matrix.tolist()] for matrix in process.matrices]
    recurrence = process_recurrence(stated, target)
    assert recurrence == list(process.lag_curve(target).step[-1:, :])
    assert all(isinstance(x, int | Fraction) for x in recurrence)


def test_the_probes_span_the_probabilities_of_all_words():
    generator = random.Random(0)
    for _ in range(25):
        matrices = [[[generator.choice([0, 0, 0, 1]) for _ in range(4)] for _ in range(4)] for _ in range(2)]
        columns = [sp.ones(4, 1)]
        for index in range(7):  # All words of up to three tokens.
            columns += [sp.Matrix(matrix) * columns[index] for matrix in matrices]
        words, probes = sp.Matrix.hstack(*columns), sp.Matrix(_word_probes(matrices, [1] * len(matrices[0]))).T
        assert probes.cols == words.to_DM().rank() == words.row_join(probes).to_DM().rank() == probes.to_DM().rank()
