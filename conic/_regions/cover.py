"""Rays and attention in symbols, for one region."""

from dataclasses import dataclass
from typing import Any

import sympy as sp

from conic._problem.latex import heads_latex
from conic._regions.writing import all_of, conditions_text, latex_notation
from spectral import InputError
from spectral._numbers import MAX_LAG, read_integer, sympy_text
from spectral._support import Block, Displayed, Table, counted


@dataclass(frozen=True, eq=False, repr=False)
class SymbolicCover(Displayed):
    """The fewest heads for real eigenvalues in symbols, throughout one region. Made by `Regions.cover`.

    Examples:
        >>> import conic
        >>> conic.regions(["z"]).cover({"z": -0.5})
        SymbolicCover(h_min=2, region=(z >= -1) & (z < 0))
    """

    h_min: int
    """The least number of heads at every point of the region."""
    region: sp.Basic
    """The condition on the symbols under which the rays and the attention hold, besides their declared signs."""
    eigenvalues: tuple[sp.Expr, ...]
    """The modes of each factor in turn. The lag point p_k is the row of their powers."""
    rays: sp.ImmutableMatrix
    """B (Eq. 44): a row for each head and a column for each of `eigenvalues`."""
    first_lag: int
    """The first lag that is covered. All later ones are too."""
    _lag: sp.Symbol
    _attention: sp.ImmutableMatrix
    _shown_region: list[sp.Rel]
    """The region with the declared signs."""

    def attention_at(self, lag: int | sp.Expr) -> sp.ImmutableMatrix:
        """Return each head's attention weight (Eq. 47), which is never negative in the region.

        Args:
            lag: A sympy symbol, or a lag from `first_lag` to 10,000.

        Returns:
            The row A(k), of shape (1, heads). In the region, it is p_k when multiplied by `rays`.

        Raises:
            spectral.InputError: The lag is not covered.

        Examples:
            >>> import conic
            >>> conic.regions(["z"]).cover({"z": -0.5}).attention_at(3)
            Matrix([[0, -z**3]])
        """
        if not (isinstance(lag, sp.Expr) and lag.free_symbols):
            lag = read_integer(lag, "lag", 0, MAX_LAG)
            if lag < self.first_lag:
                raise InputError(f"lag {lag} is not covered: this cover is for all lags k >= {self.first_lag}")
        return self._attention.subs(self._lag, lag)

    def to_json(self) -> dict[str, Any]:
        """Return the fields, the symbol of the `lag` and the `attention`, as text that `sympy.sympify` reads.

        Text loses a symbol's assumptions, so the region states the declared signs too.

        Examples:
            >>> import conic
            >>> conic.regions(["z"]).cover({"z": 0.5}).to_json()["attention"]
            ['z**k']
        """
        return {
            "h_min": self.h_min,
            "region": sympy_text(sp.And(*self._shown_region)),
            "first_lag": self.first_lag,
            "eigenvalues": [*map(sympy_text, self.eigenvalues)],
            "rays": [[*map(sympy_text, ray)] for ray in self.rays.tolist()],
            "lag": self._lag.name,
            "attention": [*map(sympy_text, self._attention)],
        }

    def __repr__(self) -> str:
        return f"SymbolicCover(h_min={self.h_min}, region={self.region})"

    def _latex(self, printer: Any) -> str:
        write = printer._print
        attention = [f"({write(self._lag)}) = {write(weight)}" for weight in self._attention]
        where = conditions_text([self._lag >= self.first_lag, *self._shown_region], latex_notation(write))
        return heads_latex(self.rays, attention, r",\; ".join(where), write)

    def _display(self) -> list[Block]:
        where = f"where {all_of(self._shown_region)}" if self._shown_region else "at every value of the symbols"
        answer = f"H_min is {counted(self.h_min, 'head')} on all lags {self._lag} >= {self.first_lag}, {where}."
        rays = [f"({', '.join(map(str, ray))})" for ray in self.rays.tolist()]
        rows = list(zip(range(1, self.h_min + 1), rays, map(str, self._attention), strict=True))
        title = f"For the eigenvalues ({', '.join(map(str, self.eigenvalues))})"
        return [answer, Table(title, ["head", "ray", "attention"], rows, left=3)] if rows else [answer]
