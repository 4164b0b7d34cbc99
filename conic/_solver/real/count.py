"""H_min for one real eigenvalue a coordinate: the paper's case (Eq. 43)."""

from dataclasses import replace
from typing import Any

from conic._problem.heads import Heads, Vector, rational_matrix
from conic._problem.lags import Lags
from conic._solver.count import Count
from conic._solver.real import notes
from conic._solver.real.limits import require_within_reach
from conic._solver.real.lp import lp_witness
from conic._solver.real.problem import RealProblem
from conic._solver.real.rays import build_heads
from conic._solver.real.witness import Line, exact_count, exact_witness
from spectral._numbers import exact_text
from spectral._support import Note


class RealCount(Count):
    """The linear program proposes a witness. If that fails its exact check, the eigenvalues' signs give one."""

    def __init__(self, eigenvalues: Vector, lags: Lags) -> None:
        self.lags = lags
        self._eigenvalues = eigenvalues
        self._problem = RealProblem.of(eigenvalues, lags)
        require_within_reach(self._problem)
        proposal = lp_witness(self._problem)
        self._witness = proposal or exact_witness(self._problem)
        self.rank = self._problem.rank
        self.pointed = not isinstance(self._witness, Line)
        self.decided_by = "lp" if proposal else "exact"

    def cause(self) -> str:
        return notes.cause(self._problem, self.pointed)

    def count_on(self, lags: Lags) -> int:
        return exact_count(RealProblem.of(self._eigenvalues, lags))

    def per_mode_count(self) -> int | None:
        return self._problem.per_mode_count()

    def notes(self) -> list[Note]:
        return notes.tie_notes(self._eigenvalues, self.lags, self.h_min)

    def heads(self) -> Heads:
        heads = build_heads(self._problem, self.pointed)
        # Repeated eigenvalues share a mode's column, and a 0 that was dropped gets a column of zeros.
        modes = self._problem.modes
        copies = [[int(zeta == mode) for zeta in self._eigenvalues] for mode in modes]
        return replace(heads, rays=heads.rays * rational_matrix(copies, len(self._eigenvalues)))

    def line(self) -> dict[str, Any]:
        assert isinstance(self._witness, Line)
        if self.lags.last is None:
            return {"kind": "dominant eigenvalue"}
        return {"kind": "cancelling weights", "weights": [exact_text(y) for y in self._witness.weights]}
