"""What each kind of spectrum must work out."""

from abc import ABC, abstractmethod
from typing import Any, Literal

from conic._problem.heads import Heads
from conic._problem.lags import Lags
from spectral._support import Note, counted


class Count(ABC):
    """H_min of one curve on one set of lags. The count is known at once; the proof is built when asked for."""

    lags: Lags
    rank: int
    pointed: bool
    decided_by: Literal["lp", "exact"]

    @property
    def h_min(self) -> int:
        """The rank, and one more if the closed cone holds a line: the theorem of docs/theory.md."""
        return self.rank if self.pointed else self.rank + 1

    @property
    def reason(self) -> str:
        """Why H_min is what it is, in a sentence or two."""
        if not self.rank:
            return "Every lag point is zero, so attention has nothing to write."
        span = f"The lag points span {counted(self.rank, 'dimension')} and their closed cone is"
        if self.pointed:
            return f"{span} pointed: {self.cause()}. So one ray a dimension is enough."
        return f"{span} not pointed: {self.cause()}. It holds a line, which takes one ray more than the dimension."

    @abstractmethod
    def cause(self) -> str:
        """Why the cone is pointed, or is not."""

    @abstractmethod
    def count_on(self, lags: Lags) -> int:
        """H_min of the same curve on other lags, exactly but without a certificate."""

    @abstractmethod
    def per_mode_count(self) -> int | None:
        """H_min(modes) of Table 1, where it is defined."""

    @abstractmethod
    def notes(self) -> list[Note]:
        """What a reader must know about near ties."""

    @abstractmethod
    def heads(self) -> Heads:
        """`h_min` rays in the curve's coordinates, with their attention. May raise `NoProofError`."""

    @abstractmethod
    def line(self) -> dict[str, Any]:
        """The certificate's witness for a cone that is not pointed. May raise `NoProofError`."""
