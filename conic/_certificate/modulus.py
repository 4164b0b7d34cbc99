"""The prime of a lower bound.

Points that are independent modulo a prime are independent over the rationals. So a certificate names a prime, and the
verifier checks the rank with small numbers.
"""

import sympy as sp

from spectral import LagCurve

_PRIMES_BELOW = 2**30


def find_modulus(curve: LagCurve, lags: range) -> int:
    """Return a prime under which the points at `lags`, which must be independent, stay defined and independent.

    All but finitely many primes do, so the first one tried nearly always serves.
    """
    entries = [*curve.start.todok().values(), *curve.step.todok().values()]
    prime = _PRIMES_BELOW
    while True:
        prime = int(sp.prevprime(prime))
        defined = all(entry.denominator % prime != 0 for entry in entries)
        if defined and rank_modulo(prime, curve, lags) == len(lags):
            return prime


def rank_modulo(prime: int, curve: LagCurve, lags: range) -> int:
    """Return the rank, modulo a prime, of the points at consecutive lags."""
    if curve.eigenvalues is not None:
        # The points form a Vandermonde matrix, whose rank is the number of distinct nodes. From lag 1 on, 0 is none.
        nodes = {_residue(zeta, prime) for zeta in curve.eigenvalues}
        if lags.start > 0:
            nodes.discard(0)
        return min(len(lags), len(nodes))

    # Every other curve needs python-flint already. The rank of sympy's DomainMatrix is some 300 times slower.
    from flint import nmod_mat

    def reduced(matrix: sp.ImmutableMatrix) -> nmod_mat:
        result = nmod_mat(matrix.rows, matrix.cols, prime)
        for index, entry in matrix.todok().items():
            result[index] = _residue(entry, prime)
        return result

    point, step = reduced(curve.start), reduced(curve.step)
    entries = []
    for lag in range(lags.stop):
        if lag in lags:
            entries += point.entries()
        point = point * step
    return int(nmod_mat(len(lags), curve.start.cols, entries, prime).rank())


def _residue(value: sp.Rational, prime: int) -> int:
    return int(value.numerator * pow(value.denominator, -1, prime) % prime)
