"""Refusing, before any work, a job whose exact numbers would grow out of reach."""

import math

from conic._solver.real.problem import RealProblem
from conic._solver.real.witness import is_pointed
from spectral import InputError
from spectral._support import counted

MAX_POINT_DIGITS = 200_000
# Each limit on work is about half a minute on the machine of docs/benchmarks.md.
_MAX_STEPPING_WORK = 2e11
_MAX_LISTING_WORK = 3e11


def require_within_reach(problem: RealProblem) -> None:
    """Raise `InputError` for a window whose numbers grow too long. Over all lags every job is cheap."""
    last, modes = problem.lags.last, len(problem.modes)
    if last is None or not modes:
        return
    digits = max(math.log10(zeta.denominator) for zeta in problem.modes)
    if digits * last > MAX_POINT_DIGITS or _share_of_work_limit(problem, last, digits) > 1:
        raise InputError(
            f"out of reach: {counted(modes, 'eigenvalue')} of up to {math.ceil(digits)} digits to lag "
            f"{last:,} need exact numbers of about {math.ceil(digits * last):,} digits; reduce the max lag, "
            "the digits or the number of eigenvalues, or ask for all lags"
        )


def _share_of_work_limit(problem: RealProblem, last: int, digits: float) -> float:
    """Return the estimated work over its limit, for eigenvalues with denominators of up to so many digits."""
    modes = len(problem.modes)
    if problem.rank == modes and not problem.negative_dominates:
        return 0  # The rays for all lags serve.
    if is_pointed(problem) and not problem.independent:
        # The verifier steps through the window in integers, over a common denominator.
        common = math.log10(math.lcm(*(zeta.denominator for zeta in problem.modes))) + 1
        return modes * last**2 * (common * (1 + common / 4) + 4 * digits**2) / _MAX_STEPPING_WORK
    # The certificate lists the points, or weights that cancel them; a product of fractions is quadratic.
    lags = len(problem.lags.head(modes + 1))
    return modes * lags * (digits * lags + 1000) ** 2 / _MAX_LISTING_WORK
