"""Which solver answers a question."""

from conic._problem.heads import fraction
from conic._problem.lags import Lags
from conic._problem.question import Question
from conic._solver.count import Count
from conic._solver.real.count import RealCount


def find_count(question: Question, lags: Lags) -> Count:
    """Return H_min by the closed forms for real eigenvalues where they apply, and else by the general path."""
    eigenvalues = question.curve.eigenvalues
    if eigenvalues is not None:
        return RealCount(tuple(map(fraction, eigenvalues)), lags)
    from conic._solver.general.count import GeneralCount  # It needs python-flint, which the paper's case does without.

    return GeneralCount(question, lags)
