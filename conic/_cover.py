"""The answer to a covering problem."""

import copy
import json
import os
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import sympy as sp

from conic._certificate import verify
from conic._lags import Lags
from conic._rays import Heads
from conic._verify import Verification
from spectral import InputError, LagCurve
from spectral._files import user_path, write_atomically
from spectral._numbers import MAX_LAG, read_integer


@dataclass(frozen=True, eq=False)
class Cover:
    """The fewest rays whose cone holds a lag curve (Eq. 49), with the proof. Made by `solve`.

    >>> import conic
    >>> cover = conic.solve([0.7, -0.5])
    >>> cover.rays
    Matrix([
    [1,    1],
    [1, -5/7]])
    >>> cover.attention_at(lag=3) * cover.rays == cover.curve.point(3)
    True
    """

    h_min: int
    """The least number of heads."""
    h_modes: int | None
    """The count with separate heads for each magnitude (Table 1); None at zeta = 0 or unless all k >= 0 count."""
    rank: int
    """The dimension of the span of the lag points."""
    first_lag: int
    max_lag: int | None
    """None for all lags."""
    decided_by: Literal["lp", "exact"]
    """Whether the linear program found the witness, or exact arithmetic did. Either way it is checked exactly."""
    notes: tuple[str, ...] = field(repr=False)
    reason: str = field(repr=False)
    """Why the count holds, in words."""
    curve: LagCurve = field(repr=False)
    condition_number: sp.Float | None = field(repr=False)
    """Of the rays at unit length, with a column for each distinct mode. None: above 1e12 and not computed."""
    certified: Verification = field(repr=False)
    """What the verifier found when the cover was made: `certified.lower` and `certified.upper`."""
    _heads: Heads = field(repr=False)
    _certificate: dict[str, Any] = field(repr=False)

    @property
    def pointed(self) -> bool:
        """Whether the closed cone of the lag points holds no line."""
        return self.h_min == self.rank

    @cached_property
    def rays(self) -> sp.ImmutableMatrix:
        """B (Eq. 44): a row for each head and a column for each coordinate of `curve`. Rays are not unique."""
        return sp.ImmutableMatrix(self._heads.rays.to_Matrix())

    def attention_at(self, lag: int) -> sp.ImmutableMatrix:
        """A(k) >= 0, of shape (1, heads), with A(k) B = p_k (Eq. 47)."""
        lag, lags = read_integer(lag, "lag", 0, MAX_LAG), Lags(self.first_lag, self.max_lag)
        if lag not in lags:
            raise InputError(f"lag {lag} is not covered: this cover is for {lags}")
        return sp.ImmutableMatrix(self._heads.attention_after(lag - lags.first).to_Matrix())

    def certificate(self) -> dict[str, Any]:
        """The proof of both bounds, as a JSON document that `conic.verify` checks."""
        return copy.deepcopy(self._certificate)

    def save_certificate(self, path: str | os.PathLike[str]) -> None:
        write_atomically(user_path(path), f"{json.dumps(self._certificate, indent=1)}\n".encode())

    def verify(self) -> bool:
        """Whether the certificate proves both bounds, checked afresh."""
        return bool(verify(self._certificate))
