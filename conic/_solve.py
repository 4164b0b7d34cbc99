"""H_min from start to finish: read, decide, build the heads, and have the verifier confirm them."""

from dataclasses import replace

from conic import _notes
from conic._certificate import build_certificate, verify
from conic._conditioning import condition_number
from conic._cover import Cover
from conic._input import read_spectrum
from conic._lags import Lags
from conic._limits import require_within_reach
from conic._lp import lp_witness
from conic._problem import Problem, Vector, rational_matrix
from conic._rays import Heads, build_heads
from conic._witness import Pointed, exact_witness
from spectral import LagCurve


def solve(spectrum: object, *, first_lag: int = 0, max_lag: int | None = None) -> Cover:
    """H_min = min {H : every p_k lies in cone(b_1, ..., b_H)} (Eq. 49), with rays and a verified proof.

    `spectrum` is a list of real eigenvalues of modulus at most 1, one or more processes, or a lag curve.
    Strings and rationals are exact, and floats are snapped to a short rational within a few ulp.
    The lags run from `first_lag` (0 or 1) to `max_lag`, or without end if that is None.
    Bad input raises `spectral.InputError`.

    >>> solve([0.3, -0.5]).h_min, solve([0.3, -0.5], first_lag=1, max_lag=8).h_min
    (3, 2)
    """
    notes: list[str] = []
    lags = Lags.read(first_lag, max_lag)
    eigenvalues = read_spectrum(spectrum, notes)
    problem = Problem.of(eigenvalues, lags)
    require_within_reach(problem)

    proposal = lp_witness(problem)
    witness = proposal or exact_witness(problem)
    pointed = isinstance(witness, Pointed)
    heads = build_heads(problem, pointed)
    condition = condition_number(heads.rays)
    heads = _with_columns(heads, problem, eigenvalues)

    certificate = build_certificate(eigenvalues, problem, witness, heads)
    certified = verify(certificate)
    if not certified:
        raise RuntimeError(f"a bug in conic-heads: its own proof failed ({'; '.join(certified.failures)})")

    h_min = certified.h_min
    notes += _notes.lag_notes(eigenvalues, lags, h_min)
    notes += _notes.tie_notes(eigenvalues, lags, h_min)
    notes += _notes.conditioning_notes(problem, condition, rays_are_points=heads.transfer is None)
    notes += _notes.range_notes(eigenvalues)
    return Cover(
        h_min=h_min,
        h_modes=problem.per_mode_count(),
        rank=problem.rank,
        first_lag=lags.first,
        max_lag=lags.last,
        decided_by="lp" if proposal else "exact",
        notes=tuple(dict.fromkeys(notes)),
        reason=_notes.reason(problem, pointed),
        curve=LagCurve.from_eigenvalues(eigenvalues),
        condition_number=condition,
        certified=certified,
        _heads=heads,
        _certificate=certificate,
    )


def _with_columns(heads: Heads, problem: Problem, eigenvalues: Vector) -> Heads:
    """The rays with a column for each eigenvalue as given: repeats share a mode, and a dropped 0 has none."""
    index = {zeta: j for j, zeta in enumerate(problem.modes)}
    selection = rational_matrix([problem.unit(index.get(zeta, -1)) for zeta in eigenvalues], len(index))
    return replace(heads, rays=heads.rays * selection.transpose())
