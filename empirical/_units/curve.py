"""A layer's KL against the number of patterns, and which of its points still have to be measured."""

from dataclasses import dataclass, field

import numpy as np

from empirical._model.passes import Estimate
from spectral._support import Floats

_TINY = 1e-12
_MOST_CORRECTION = 30  # A larger ratio of measured to estimated KL is rounding, and says nothing of other points.


@dataclass
class Curve:
    """One way to cut a layer: the matrix and the estimated KL at each count, from 0 to all heads."""

    matrices: list[Floats]
    proposed: list[float]
    measured: dict[int, Estimate] = field(default_factory=dict)

    def values(self) -> Floats:
        """Return the KL at each count: as measured, or else the estimate as corrected by the measured neighbours."""
        counts = sorted(count for count in self.measured if self.proposed[count] > _TINY)
        ratios = np.array([self.measured[count].mean / self.proposed[count] for count in counts])
        ratios = ratios.clip(1 / _MOST_CORRECTION, _MOST_CORRECTION)
        correction = np.interp(range(len(self.proposed)), counts, np.log(ratios)) if counts else 0
        values = np.multiply(self.proposed, np.exp(correction))
        for count, point in self.measured.items():
            values[count] = point.mean
        return values

    def fewest(self, tolerance: float) -> int:
        """Return the least count whose KL is within the tolerance."""
        return int(np.argmax(self.values() <= tolerance))

    def next_to_measure(self, tolerance: float) -> int | None:
        """Return a count on which `fewest` rests and that is not measured yet: that count or the one below."""
        fewest = self.fewest(tolerance)
        return next((count for count in (fewest, fewest - 1) if count >= 0 and count not in self.measured), None)
