"""The condition number of a set of rays, also where it is far beyond the range of floats."""

import math

import numpy as np
import sympy as sp
from sympy.polys.matrices import DomainMatrix

from conic._problem.heads import sparse_inverse
from spectral._support import Floats

FLOAT_RESOLUTION = 1e12
_MAX_EXACT_WORK = 5 * 10**6


def condition_number(rays: DomainMatrix) -> sp.Float | None:
    """Return the ratio of the extreme singular values, with each ray scaled to length 1 and no column repeated.

    None means above `FLOAT_RESOLUTION`, for rays too many and too long to invert exactly in a few seconds.
    """
    if rays.shape[0] == 0:
        return sp.Float(1)
    rays = _distinct_columns(rays)
    scaled, log_scales = scaled_rows(rays)
    lengths = np.linalg.norm(scaled, axis=1)
    singular = np.linalg.svd(scaled / lengths[:, None], compute_uv=False)
    if singular[-1] * FLOAT_RESOLUTION > singular[0]:
        return sp.Float(singular[0] / singular[-1])

    # The smallest singular value is 1 over the largest of the pseudo-inverse, which floats do resolve.
    dual = _dual_rays(rays)
    if dual is None:
        return None
    dual_scaled, log_dual_scales = scaled_rows(dual)
    logs = log_dual_scales + log_scales + np.log10(lengths)  # A ray that is shortened has its dual lengthened.
    largest = np.linalg.norm(dual_scaled * 10 ** (logs - logs.max())[:, None], ord=2)
    return sp.Float(singular[0] * largest) * sp.Float(10) ** sp.Float(logs.max())


def scaled_rows(matrix: DomainMatrix) -> tuple[Floats, Floats]:
    """Return each nonzero row in floats with largest modulus 1, and the log10 of what it was divided by."""
    logs, signs = np.full(matrix.shape, -np.inf), np.zeros(matrix.shape)
    for index, x in matrix.to_dok().items():
        logs[index] = math.log10(abs(int(x.numerator))) - math.log10(int(x.denominator))
        signs[index] = 1 if x > 0 else -1
    scales = logs.max(axis=1)
    return signs * 10 ** (logs - scales[:, None]), scales


def _distinct_columns(rays: DomainMatrix) -> DomainMatrix:
    """Return the rays without columns of zeros, and with each other column once."""
    places: dict[frozenset, int] = {}
    for j, nonzero_entries in rays.transpose().to_dod().items():
        places[frozenset(nonzero_entries.items())] = j
    return rays.extract(range(rays.shape[0]), sorted(places.values()))


def _dual_rays(rays: DomainMatrix) -> DomainMatrix | None:
    """Return the transposed pseudo-inverse exactly, or None if the rays are dependent or that would be slow."""
    heads, width = rays.shape
    entries = rays.to_dok().values()
    bits = max(int(x.numerator).bit_length() + int(x.denominator).bit_length() for x in entries)
    is_sparse = len(entries) <= 2 * heads
    if heads > width or (not is_sparse and heads**3 * bits > _MAX_EXACT_WORK):
        return None
    if heads == width:
        return sparse_inverse(rays).transpose()
    return sparse_inverse(rays * rays.transpose()) * rays
