"""Which solver counts the heads of a spectrum."""

from conic._problem.lags import Lags
from conic._problem.spectrum import Spectrum
from conic._solver.count import Count
from conic._solver.real import RealCount


def find_count(spectrum: Spectrum, lags: Lags) -> Count:
    """Return H_min by the closed forms for real eigenvalues where they apply, and else by the general path."""
    if spectrum.curve.eigenvalues is not None:
        return RealCount(spectrum, lags)
    from conic._solver.general.count import GeneralCount  # It needs python-flint, which the paper's case does without.

    return GeneralCount(spectrum, lags)
