"""Writing the proof of a count, and handing certificates to the verifier."""

import copy
import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import sympy as sp

from conic._problem.heads import Heads, NoProofError, condition_number
from conic._solver.count import Count
from conic._verify import FORMAT, Verification, check, format_version
from conic._verify.exact import CertificateError
from spectral import InputError, LagCurve, Process
from spectral._shared import exact_rows
from spectral._support import Displayed, json_bytes, output_path, progress, read_json, user_path, write_atomically

MAX_CERTIFIED_RANK = 16
"""For processes. Their exact numbers grow with the square of the rank, and the work with its fifth power."""
_PRIMES_BELOW = 2**30


@dataclass(frozen=True)
class Proof:
    """A certificate, with the heads that it holds and what the verifier made of it."""

    heads: Heads | None
    """None if the upper bound has no certificate."""
    certificate: dict[str, Any]
    verification: Verification
    missing: dict[str, str]
    """For each bound that has no certificate, why."""

    def require_heads(self) -> Heads:
        """Return the heads, or raise `InputError` with the reason why there are none."""
        if self.heads is None:
            raise InputError(f"there are no rays for this count: {self.missing['upper']}")
        return self.heads

    @cached_property
    def condition_number(self) -> sp.Float | None:
        return condition_number(self.require_heads().rays)


class Certified(Displayed):
    """A result that has a certificate. Whatever needs one that is out of reach raises `spectral.InputError`."""

    _count: Count

    @property
    def h_min(self) -> int:
        """The least number of heads in one layer."""
        return self._count.h_min

    @property
    def max_lag(self) -> int | None:
        """The last lag that is covered, or None for all lags."""
        return self._count.lags.last

    @property
    def curve(self) -> LagCurve:
        """The lag curve whose points p_k the heads write."""
        return self._count.spectrum.curve

    @property
    def processes(self) -> tuple[Process, ...]:
        """The independent factors, if processes were given."""
        return self._count.spectrum.factors

    @property
    def _proof(self) -> Proof:
        raise NotImplementedError

    def certificate(self) -> dict[str, Any]:
        """Return the proof as a JSON document, in the format that `conic.verify` documents and checks."""
        return copy.deepcopy(self._proof.certificate)

    def save_certificate(self, path: str | os.PathLike[str]) -> None:
        """Write the certificate to a JSON file. Only an earlier certificate is replaced, and not if the write fails."""
        write_atomically(output_path(os.fspath(path), "certificate"), json_bytes(self._proof.certificate))

    def verify(self) -> bool:
        """Check the certificate afresh, in exact arithmetic, and return whether it proves every bound."""
        return bool(verify(self._proof.certificate))


def proof_size(count: Count) -> int:
    """Return the number of modes that sets the cost of a proof: the rank, or a factor's width if that is larger."""
    return max(count.rank, *(part.start.cols for part in count.spectrum.parts))


def prove(count: Count) -> Proof:
    """Build the document that `verify` describes, if it is within reach. A bound that is written always verifies."""
    spectrum, size = count.spectrum, proof_size(count)
    if not spectrum.has_explicit_eigenvalues and size > MAX_CERTIFIED_RANK:
        raise InputError(f"rays and certificates for processes are limited to {MAX_CERTIFIED_RANK} modes, not {size}")

    lags = count.lags
    claim = spectrum.claim() | {"first_lag": lags.first, "max_lag": lags.last, "h_min": count.h_min}
    lower: dict[str, Any] = {"rank": count.rank, "modulus": find_modulus(spectrum.curve, lags.head(count.rank))}
    certificate = {"format": FORMAT, "format_version": format_version(claim), "claim": claim, "lower": lower}

    missing = {}
    if not count.pointed:
        try:
            lower["line"] = count.line()
        except NoProofError as error:
            missing["lower"] = str(error)
    try:
        with progress("Building the rays"):
            heads = count.heads()
            upper: dict[str, Any] = {"rays": exact_rows(heads.rays), "attention": exact_rows(heads.attention)}
            if heads.transfer is not None:
                upper["transfer"] = exact_rows(heads.transfer)
            certificate["upper"] = upper | ({"ellipsoids": heads.ellipsoids} if heads.ellipsoids else {})
    except NoProofError as error:
        heads = None
        missing["upper"] = str(error)

    verification = verify(certificate)
    if len(verification.failures) > len(missing):
        raise RuntimeError(f"a bug in conic-heads: its own proof failed ({'; '.join(verification.failures)})")
    return Proof(heads, certificate, verification, missing)


def verify(certificate: Mapping[str, Any] | str | os.PathLike[str]) -> Verification:
    """Return which bounds of a `certificate`, or of its file, hold. The check shares no code with the solver.

    Rationals are strings such as "-5/7", and vectors are rows. The docstrings of conic/_verify give each argument.

    - `format`, `format_version`: "conic-heads certificate", and 1, or 2 with `depth` or a process that is an object
    - `claim`: that `h_min` is the fewest rays whose cone holds p_k from `first_lag` to `max_lag` (null: no end), where
      p_(k+1) = p_k C, for one of three subjects. `zeta` lists eigenvalues, a complex one as [real, imaginary]. `curve`
      has p_0 as `start` and C as `step`. `processes` lists each factor's matrices by token, with a `target`; a factor
      may be an object with `matrices`, `stationary` and, if generalised, `normaliser`. `depth` is `Depth.to_json()`
    - `upper`: the `rays` B, the `attention` A_k >= 0 with A_k B = p_k for the first m lags, and unless those are all,
      the `transfer` M with B C^m = M B. If M has a negative entry, `ellipsoids` may give each A_k a cone that it
      never leaves: its `shifts`, `centre`, `shape` and `rate`, and a `start` and `image` with `scale` and `direction`
    - `lower`: the `rank`, a `modulus` up to 2^64 under which so many points stay independent, and for one head more a
      `line` of one `kind`: "cancelling weights" with `weights`, "dominant eigenvalue", or "root outside" with the
      minimal `polynomial`, a `factor` (both from the constant term up), an `order` and a `radius`
    - `depth`: the minimal polynomial's `factors`, each with `polynomial`, `multiplicity` and `roots` (discs with a
      `centre` and `radius`, a pair once). `at_most` and `per_layer_at_most` have a `kind`: "side by side", "delays",
      or "shared modes", whose `layers` have `heads`, `helper` and `modes` (places among the roots, the carrier first)

    Examples:
        >>> import conic
        >>> certificate = conic.solve([0.3, -0.5]).certificate()
        >>> certificate["claim"]["h_min"] = 2
        >>> result = verify(certificate)
        >>> bool(result), result.lower, result.failures
        (False, True, ('upper bound: it uses 3 rays',))
    """
    name = "the document" if isinstance(certificate, Mapping) else repr(str(certificate))
    try:
        document = dict(certificate) if isinstance(certificate, Mapping) else read_json(user_path(certificate))
        with progress("Verifying the certificate"):
            return check(document)
    except (CertificateError, InputError) as error:
        raise InputError(f"cannot verify {name}: {error}") from None


def find_modulus(curve: LagCurve, lags: range) -> int:
    """Return a prime under which the points at `lags`, which must be independent, stay defined and independent.

    All but finitely many primes do, so the first one tried nearly always serves. Points that are independent modulo a
    prime are so over the rationals, which lets the verifier check the rank with small numbers.
    """
    entries = [*curve.start.todok().values(), *curve.step.todok().values()]
    prime = _PRIMES_BELOW
    while True:
        prime = int(sp.prevprime(prime))
        defined = all(entry.denominator % prime != 0 for entry in entries)
        if defined and rank_modulo(prime, curve, lags) == len(lags):
            return prime


def rank_modulo(prime: int, curve: LagCurve, lags: range) -> int:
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
