"""What each kind of spectrum must work out."""

from abc import ABC, abstractmethod
from typing import Any, Literal

from conic._problem.heads import Heads
from conic._problem.lags import Lags
from conic._problem.spectrum import Mode, Spectrum
from spectral._support import Note


class Count(ABC):
    """H_min of one spectrum on one set of lags. The count is known at once; the proof is built when asked for."""

    spectrum: Spectrum
    lags: Lags
    rank: int
    pointed: bool
    decided_by: Literal["lp", "exact"]

    @property
    def h_min(self) -> int:
        """The rank, and one more if the closed cone holds a line: the theorem of docs/theory.md."""
        return self.rank if self.pointed else self.rank + 1

    @property
    def silent_modes(self) -> list[Mode]:
        """The eigenvalues that do not count. Where rounding was undone, those are only split copies, and left out."""
        if not self.spectrum.factors or self.spectrum.merged:
            return []
        from conic._solver.radius import other_modes  # Typed eigenvalues do without python-flint.

        return other_modes(self.spectrum, self.modes)

    @property
    def h_modes(self) -> int | None:
        """H_min(modes) of Table 1, where it is defined: for each modulus, 2 if a negative mode has it and else 1."""
        is_plain = all(mode.multiplicity == 1 and mode.real and not mode.imaginary for mode in self.modes)
        if self.lags != Lags(0, None) or not is_plain:
            return None
        factors = {mode.factor for mode in self.modes}
        negative = [mode.factor for mode in self.modes if mode.is_negative]
        mirrored = [tuple(x * (-1) ** (len(each) - 1 - power) for power, x in enumerate(each)) for each in negative]
        return len(self.modes) + sum(factor not in factors for factor in mirrored)

    @property
    @abstractmethod
    def modes(self) -> list[Mode]:
        """The distinct eigenvalues that count from the first lag on, by falling modulus."""

    @abstractmethod
    def count_on(self, lags: Lags) -> int:
        """H_min of the same curve on other lags, exactly but without a certificate."""

    @abstractmethod
    def notes(self) -> list[Note]:
        """What a reader must know about near ties."""

    @abstractmethod
    def heads(self) -> Heads:
        """`h_min` rays in the curve's coordinates, with their attention. May raise `NoProofError`."""

    @abstractmethod
    def line(self) -> dict[str, Any]:
        """The certificate's witness for a cone that is not pointed. May raise `NoProofError`."""
