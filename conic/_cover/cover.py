"""The answer to a covering problem."""

import copy
import os
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import sympy as sp

from conic._certificate.checking import verify
from conic._certificate.proof import Proof, prove
from conic._problem.conditioning import condition_number
from conic._problem.heads import Heads
from conic._problem.question import Question
from conic._solver.count import Count
from conic._verify import Verification
from spectral import InputError, LagCurve
from spectral._numbers import MAX_LAG, read_integer
from spectral._support import Note, json_bytes, user_path, write_atomically

if TYPE_CHECKING:
    from conic._solver.general.modes import Mode

MAX_CERTIFIED_RANK = 16
"""For processes. Their exact numbers grow with the square of the rank, and the work with its fifth power."""


@dataclass(frozen=True, eq=False)
class Cover:
    """The fewest rays whose cone holds a lag curve (Eq. 49). Made by `solve`.

    The count is exact in any case. For a large process the rays and the certificate are built on first use.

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
    """The count with separate heads for each magnitude (Table 1), for real simple modes, none 0, and all k >= 0."""
    rank: int
    """The dimension of the span of the lag points."""
    first_lag: int
    max_lag: int | None
    """None for all lags."""
    decided_by: Literal["lp", "exact"]
    """Whether the linear program found the witness, or exact arithmetic did. Either way it is checked exactly."""
    notes: tuple[Note, ...] = field(repr=False)
    reason: str = field(repr=False)
    """Why the count holds, in words."""
    _question: Question = field(repr=False)
    _solution: Count = field(repr=False)

    @property
    def pointed(self) -> bool:
        """Whether the closed cone of the lag points holds no line."""
        return self.h_min == self.rank

    @property
    def curve(self) -> LagCurve:
        return self._question.curve

    @cached_property
    def modes(self) -> tuple["Mode", ...]:
        """The eigenvalues by falling modulus, each with its `value` and `multiplicity`; 0 if it does not count."""
        from conic._solver.general.modes import modes

        return tuple(modes(self._question, self.first_lag))

    @cached_property
    def rays(self) -> sp.ImmutableMatrix:
        """B (Eq. 44): a row for each head and a column for each coordinate of `curve`. Rays are not unique."""
        return sp.ImmutableMatrix(self._heads.rays.to_Matrix())

    @cached_property
    def condition_number(self) -> sp.Float | None:
        """Of the rays at unit length, without repeated columns. None: above 1e12, and too costly to compute."""
        return condition_number(self._heads.rays)

    @property
    def certified(self) -> Verification:
        """What the verifier found: `certified.lower` and `certified.upper`."""
        return self._proof.verification

    def attention_at(self, lag: int) -> sp.ImmutableMatrix:
        """A(k) >= 0, of shape (1, heads), with A(k) B = p_k (Eq. 47)."""
        lag, lags = read_integer(lag, "lag", 0, MAX_LAG), self._solution.lags
        if lag not in lags:
            raise InputError(f"lag {lag} is not covered: this cover is for {lags}")
        return sp.ImmutableMatrix(self._heads.attention_after(lag - lags.first).to_Matrix())

    def certificate(self) -> dict[str, Any]:
        """The proof, as a JSON document that `conic.verify` checks. A note says if it lacks a bound."""
        return copy.deepcopy(self._proof.certificate)

    def save_certificate(self, path: str | os.PathLike[str]) -> None:
        write_atomically(user_path(path), json_bytes(self._proof.certificate))

    def verify(self) -> bool:
        """Whether the certificate proves both bounds, checked afresh."""
        return bool(verify(self._proof.certificate))

    @cached_property
    def _proof(self) -> Proof:
        largest = max(self.rank, *(part.start.cols for part in self._question.parts))
        if self._question.curve.eigenvalues is None and self._question.zeta is None and largest > MAX_CERTIFIED_RANK:
            raise InputError(
                f"rays and certificates for processes are limited to {MAX_CERTIFIED_RANK} modes, not {largest}"
            )
        return prove(self._question, self._solution)

    @property
    def _heads(self) -> Heads:
        if self._proof.heads is None:
            raise InputError(f"there are no rays for this count: {self._proof.missing['upper']}")
        return self._proof.heads


def built_proof(cover: Cover) -> Proof | None:
    """The cover's proof if it has been built."""
    return vars(cover).get("_proof")
