"""H_min for one real eigenvalue a coordinate, which is the paper's case (Eq. 43)."""

import itertools
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np

from conic._problem.heads import Heads, fraction, rational_matrix
from conic._problem.lags import Lags
from conic._problem.spectrum import Spectrum
from conic._solver.count import Count
from conic._solver.lp import cancelling_weights, propose_separator, propose_support
from conic._solver.real.modes import RealModes, Witness, exact_count, exact_witness, require_within_reach, separates
from conic._solver.real.rays import build_heads
from spectral._shared import exact_text, short_text
from spectral._support import Floats, Note, info

_NEAR_TIE = Fraction(1, 10**9)


class RealCount(Count):
    """The linear program proposes a witness. If that fails its exact check, the eigenvalues' signs give one."""

    def __init__(self, spectrum: Spectrum, lags: Lags) -> None:
        self.spectrum, self.lags = spectrum, lags
        self._eigenvalues = tuple(map(fraction, spectrum.curve.eigenvalues or ()))
        self.real_modes = RealModes.of(self._eigenvalues, lags)
        require_within_reach(self.real_modes)
        proposal = lp_witness(self.real_modes)
        self._witness = proposal or exact_witness(self.real_modes)
        self.rank = self.real_modes.rank
        self.pointed = self._witness.pointed
        self.decided_by = "lp" if proposal else "exact"

    @property
    def pointed_on_all_lags(self) -> bool:
        return not self.real_modes.negative_dominates

    def count_on(self, lags: Lags) -> int:
        return exact_count(RealModes.of(self._eigenvalues, lags))

    def per_mode_count(self) -> int | None:
        return self.real_modes.per_mode_count()

    def notes(self) -> list[Note]:
        """Give both counts, where distinct moduli are so close that they may have been meant as equal, or as 0."""
        moduli = sorted({Fraction(0), *map(abs, self._eigenvalues)})
        close = [(a, b) for a, b in itertools.pairwise(moduli) if b - a <= _NEAR_TIE]
        if not close:
            return []
        merged = {modulus: modulus for modulus in moduli}
        for smaller, larger in close:
            merged[larger] = merged[smaller]
        tied = [merged[zeta] if zeta >= 0 else -merged[-zeta] for zeta in self._eigenvalues]
        other = exact_count(RealModes.of(tied, self.lags))
        pairs = [f"{short_text(a)} and {short_text(b)}" for a, b in close]
        wording = (
            "The absolute values {pairs:list} are within 1e-9. H_min is {h_min} as given, and {other} if they are "
            "equal."
        )
        return [info("near_tie", wording, pairs=pairs, h_min=self.h_min, other=other)]

    def heads(self) -> Heads:
        heads = build_heads(self.real_modes, self.pointed)
        # Repeated eigenvalues share a mode's column, and a 0 that was dropped gets a column of zeros.
        modes = self.real_modes.values
        copies = [[int(zeta == mode) for zeta in self._eigenvalues] for mode in modes]
        return replace(heads, rays=heads.rays * rational_matrix(copies, len(self._eigenvalues)))

    def line(self) -> dict[str, Any]:
        if self.lags.last is None:
            return {"kind": "dominant eigenvalue"}
        return {"kind": "cancelling weights", "weights": [exact_text(y) for y in self._witness.weights]}


def lp_witness(modes: RealModes) -> Witness | None:
    """Return the LP's witness once exact arithmetic has confirmed it, or None if it has none or cvxpy is absent.

    The programs see the limit directions and the first n + 1 points, since a window of real eigenvalues
    holds a line only if those points do. The exact check of a separating w covers every lag.
    """
    if not modes.values:
        return None
    lags = modes.lags.head(len(modes.values) + 1 if modes.radius else 1)
    limits = modes.limit_directions()
    points, column_scales = _scaled_points(modes, lags)
    rows = np.vstack([points, *(np.array(limit, dtype=float) for limit in limits)])

    proposal = propose_separator(rows)
    if proposal is not None:
        w = tuple(x / scale for x, scale in zip(proposal, column_scales, strict=True))
        if separates(modes, w):
            return Witness(True)
    if modes.independent:
        return None  # Independent points never cancel, so the margin was too small for floats.

    # Limit directions cost nothing, since floats hold them exactly.
    support = propose_support(rows, costs=[1] * len(lags) + [0] * len(limits))
    exact_rows = [modes.point(lags[i]) if i < len(lags) else limits[i - len(lags)] for i in support]
    weights = cancelling_weights(exact_rows)
    if weights is None:
        return None
    by_row = dict(zip(support, weights, strict=True))
    return Witness(False, tuple(by_row.get(i, Fraction(0)) for i in range(len(lags))))


def _scaled_points(modes: RealModes, lags: range) -> tuple[Floats, list[Fraction]]:
    """Return the points with entries of at most 1, and the exact number that each column was divided by.

    Positive scales change neither alternative. Lag k is divided by base^k, where the base is rho or, on a window, the
    largest positive eigenvalue: unscaled, that mode would decay below the solver's tolerance.
    """
    is_window = modes.lags.last is not None
    base = modes.radius or Fraction(1)
    if is_window and modes.anchor is not None:
        base = modes.values[modes.anchor]
    # Over all lags the columns must stay in step with the limit directions, which are not scaled.
    first_peak = lags[0] if is_window else 0

    columns, scales = [], []
    for zeta in modes.values:
        sign = -1 if zeta < 0 else 1
        ratio = abs(zeta) / base
        peak = lags[-1] if ratio > 1 else first_peak
        columns.append([sign**k * float(ratio) ** (k - peak) for k in lags])
        scales.append(ratio**peak)
    return np.array(columns).T, scales
