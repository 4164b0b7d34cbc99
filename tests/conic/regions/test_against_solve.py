"""At every rational point, ties and zeros included, the formula is the count of `solve`, and nan where that refuses."""

import itertools
from functools import cache

import pytest
import sympy as sp
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import conic
import spectral
from conic._problem.lags import Lags
from conic._problem.spectrum import read_spectrum
from conic._solver.choice import find_count
from spectral import InputError, from_hmm

a, b, c = sp.symbols("a b c")
HALF, THIRD, QUARTER = sp.Rational(1, 2), sp.Rational(1, 3), sp.Rational(1, 4)
LAGS = [(0, None), (1, None), (0, 1), (1, 2), (1, 8)]
regions = cache(conic.regions)


def solved(spectrum, point, first_lag=0, max_lag=None):
    """Return what `solve` says with the point's values put in."""
    try:
        numbers = [part.subs({symbol: point[symbol] for symbol in part.free_symbols}) for part in spectrum]
        return conic.solve(numbers, first_lag=first_lag, max_lag=max_lag, certify=False).h_min
    except InputError:
        return sp.nan


def counted(process, point, first_lag):
    """Return the same without the notes of `solve`, which take most of its time."""
    try:
        numbers = process.subs({symbol: point[symbol] for symbol in process.free_symbols})
    except InputError:
        return sp.nan
    return find_count(read_spectrum(numbers, "belief", []), Lags(first_lag, None)).h_min


# Few distinct values, so that most points lie on a boundary.
values = st.sampled_from([0, 1, -1, HALF, -HALF, QUARTER, -QUARTER, sp.Rational(3, 4), sp.Rational(5, 4)]).map(sp.S)
eigenvalues = st.sampled_from(
    [
        a,
        -a,
        b,
        -b,
        c,
        a**2,
        -(a**2),
        a * b,
        a - b,
        1 - a - b,
        a / (1 + b),
        2 * a,
        sp.S(0),
        sp.S(1),
        sp.S(-1),
        HALF,
        -HALF,
    ]
)


@settings(max_examples=25)
@given(
    st.lists(eigenvalues, min_size=1, max_size=4),
    st.sampled_from(LAGS),
    st.lists(st.tuples(values, values, values), min_size=5, max_size=5),
)
def test_spectra(spectrum, lags, points):
    formula = regions(tuple(spectrum), lags[0], max_lag=lags[1])
    for numbers in points:
        point = dict(zip((a, b, c), numbers, strict=True))
        assert formula.subs(point) == solved(spectrum, point, *lags)


BIRTH_AND_DEATH = from_hmm([[1 - a, a, 0], [b, 1 - 2 * b, b], [0, HALF, HALF]])  # Its eigenvalues hold a square root.
PROCESSES = {
    "mess3": [spectral.mess3(p=a, q=b)],
    "two mess3": [spectral.mess3(zeta=a, q=c), spectral.mess3(zeta=b)],
    "mess3 and a fixed factor": [spectral.mess3(zeta=a), spectral.even_ones(), spectral.coin()],
    "chain": [from_hmm([[1 - a, a], [b, 1 - b]])],
    "chain with a start": [from_hmm([[1 - a, a], [b, 1 - b]], start=[c, 1 - c])],
    "chain of rates": [from_hmm([[1 / (1 + a), a / (1 + a)], [b / (a + b), a / (a + b)]])],
    "birth and death": [BIRTH_AND_DEATH],
    "birth and death by mess3": [BIRTH_AND_DEATH, spectral.mess3(zeta=c)],
    "sns": [spectral.sns(a, b)],
    "even ones by golden mean": [spectral.even_ones(a), spectral.no_consecutive_ones(b)],
    "brackets": [spectral.matching_parens([1, a, b])],
    "two-cycle": [spectral.noisy_cycle(2, a, b)],
    "mixture": [spectral.mixture([spectral.coin(a), spectral.even_ones(b)], [c, 1 - c])],
    "noisy": [spectral.noisy(spectral.even_ones(a), b)],
    "bloch walk": [spectral.tom_quantum(a, b)],
}
probabilities = st.sampled_from([0, 1, HALF, THIRD, 2 * THIRD, QUARTER, 3 * QUARTER, -HALF, 3 * HALF]).map(sp.S)


@pytest.mark.parametrize("name", PROCESSES)
@settings(max_examples=12)
@given(st.tuples(probabilities, probabilities, probabilities), st.sampled_from(LAGS[:2] + LAGS[-1:]))
@pytest.mark.slow
def test_named_processes(name, numbers, lags):
    point = dict(zip((a, b, c), numbers, strict=True))
    formula = regions(tuple(PROCESSES[name]), lags[0], max_lag=lags[1])
    assert formula.subs(point) == solved(PROCESSES[name], point, *lags)


def rows(size):
    """Return a strategy for distributions in a and b."""
    chances = st.sampled_from([a, b, a * b, a / 2, b / 2, (1 - a) / 2, sp.S(0), sp.S(0), HALF, QUARTER])
    others = st.lists(chances, min_size=size - 1, max_size=size - 1)
    return others.flatmap(lambda row: st.permutations([*row, 1 - sum(row)]))


@st.composite
def hmms(draw):
    states = draw(st.integers(2, 3))
    transition = draw(st.lists(rows(states), min_size=states, max_size=states))
    emission = draw(st.none() | st.lists(rows(2), min_size=states, max_size=states))
    return transition, emission, draw(st.none() | rows(states))


@pytest.mark.parametrize("examples", [8, pytest.param(150, marks=pytest.mark.slow)])
def test_random_processes(examples, monkeypatch):
    monkeypatch.setattr("conic._regions.formula.MAX_STEPS", 200_000)  # A few are out of reach. Give those up sooner.
    settings(max_examples=examples)(given(hmms(), st.integers(0, 1))(check_process))()


def check_process(hmm, first_lag):
    try:
        process = from_hmm(*hmm)
    except InputError:
        assume(False)
    try:
        formula = conic.regions(process, first_lag)
    except InputError as error:
        assume("complex" not in str(error) and "out of reach" not in str(error))
        raise
    for numbers in itertools.product(map(sp.S, [0, QUARTER, HALF, 1]), repeat=2):
        point = dict(zip((a, b), numbers, strict=True))
        assert formula.subs(point) == counted(process, point, first_lag)


def ring(first, second):
    """Return a chain with the eigenvalues 1, `first` and `second`, which form a Jordan block where they meet."""
    right = sp.Matrix([[1, 1, 1], [1, -1, 1], [1, 0, -2]])
    modes = sp.Matrix([[1, 0, 0], [0, first, sp.Rational(1, 10)], [0, 0, second]])
    return from_hmm((right * modes * right.inv()).tolist())


def test_eigenvalues_that_meet_in_a_jordan_block_count_twice():
    tenth = sp.Rational(1, 10)
    formula = conic.regions(ring(a, b))
    assert formula.subs({a: tenth, b: tenth}) == 2 == conic.solve(ring(tenth, tenth)).h_min
    assert conic.regions([a, b]).subs({a: tenth, b: tenth}) == 1
    assert conic.regions(ring(a, b), first_lag=1).subs({a: 0, b: 0}) == 1


def test_a_simple_mode_cannot_carry_a_jordan_block_of_its_modulus():
    factors = [ring(a, b), spectral.mess3(zeta=c)]
    formula, tenth = conic.regions(factors), sp.Rational(1, 10)
    for numbers, heads in [((-1, -1, 1), 4), ((-1, 0, 1), 3), ((1, 1, -1), 3), ((1, 1, 1), 2)]:
        point = {symbol: number * tenth for symbol, number in zip((a, b, c), numbers, strict=True)}
        assert formula.subs(point) == heads == solved(factors, point)


@pytest.mark.parametrize(
    ("spectrum", "point", "heads"),
    [
        ([a**2, HALF], {a: sp.sqrt(2) / 2}, 1),
        ([a**2, HALF, a], {a: -sp.sqrt(2) / 2}, 3),
        ([a, -sp.sqrt(2) / 2], {a: sp.sqrt(2) / 2}, 2),
        ([a, -sp.sqrt(2) / 2], {a: sp.Rational(7, 10)}, 3),
        ([a**2 + b**2, 0], {a: 0, b: 0}, 1),
        ([abs(a), a], {a: HALF}, 1),
        ([abs(a), a], {a: -HALF}, 2),
    ],
)
def test_irrational_and_isolated_boundaries(spectrum, point, heads):
    assert conic.regions(spectrum).subs(point) == heads


def test_a_generalised_process_with_a_token_that_stops_occurring():
    """At a = 0 token 0 has probability 0, although it moves weight to the second coordinate."""
    matrices = [[[a, QUARTER], [0, b / 2]], [[1 - a, -QUARTER], [0, b / 2]]]
    process = spectral.Process(matrices, generalised=True, normaliser=[1, 0])
    formula = conic.regions(process)
    for numbers in itertools.product(map(sp.S, [-HALF, 0, HALF, 1, 3 * HALF]), [-HALF, sp.S(0), HALF]):
        point = dict(zip((a, b), numbers, strict=True))
        assert formula.subs(point) == counted(process, point, 0)
