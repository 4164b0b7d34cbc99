"""The cost for Mess3 factors in closed form, which shares no code with the product."""

import numpy as np
import pytest


def _closed_form(zeta, q, lags):
    """R and c* of one Mess3 factor, for lags 0 to `lags`, such that the excess is (c - c*) R (c - c*)."""
    kappa, k = (3 * q - 1) / 2, np.arange(lags + 1)
    share = zeta**2 * kappa**4 * (lags + 1 - k) / (lags + 2)
    covariance = share[np.maximum.outer(k, k)] * np.where(k == k[:, None], 1, kappa**2 * zeta ** abs(k - k[:, None]))
    return covariance, np.linalg.solve(covariance, share * zeta**k)


def _closed_form_excess(zeta, q, attention):
    """With the best writes, and lag 0 free."""
    total, profiles = 0, np.vstack([np.eye(1, len(attention) + 1), np.pad(attention.T, ((0, 0), (1, 0)))])
    profiles = np.linalg.qr(profiles.T)[0].T  # Near copies would otherwise ruin the normal equations.
    for covariance, best in (_closed_form(z, q, len(attention)) for z in zeta):
        fitted = np.linalg.lstsq(profiles @ covariance @ profiles.T, profiles @ covariance @ best)[0] @ profiles
        total += (fitted - best) @ covariance @ (fitted - best)
    return total


@pytest.fixture(scope="session")
def closed_form():
    return _closed_form


@pytest.fixture(scope="session")
def closed_form_excess():
    return _closed_form_excess
