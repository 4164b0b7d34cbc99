"""The study "depth": eight processes for which layers save heads, and what counts as a success.

They were chosen by the theory and the estimated losses alone, before any of them was trained. Each has three to five
modes, and the estimate prices both a missing head of the deep shape and the last head of one layer above 2e-5 nats.
"""

from typing import NamedTuple

from empirical._configuration.shapes import Shape

DEPTH_SETTINGS = {"steps": 2400, "width": 64, "context": 12}
DEPTH_VARIANTS = {
    "-lag-only": {"attention_only": True, "lag_only": True},
    "-full": {"attention_only": False, "lag_only": False},
}

REACH = 1e-5
"""A shape reaches the plateau if its best KL is at most this far above that of one layer with H_min heads."""


class DepthCase(NamedTuple):
    """A process with the four shapes that are trained on it."""

    factors: tuple[str, ...]
    predicted: Shape
    """The fewest heads that are proved to suffice if every one of so many layers has some."""
    one_fewer: Shape
    h_min: int
    """The heads that one layer needs. Its loss with these is the plateau."""

    @property
    def shapes(self) -> tuple[Shape, ...]:
        """The predicted shape, that with one head fewer, as many heads in one layer, and H_min in one layer."""
        return self.predicted, self.one_fewer, (sum(self.predicted),), (self.h_min,)


def _mess3(*eigenvalues: str) -> tuple[str, ...]:
    return tuple(f"mess3(zeta={zeta})" for zeta in eigenvalues)


_CYCLE_3 = "noisy_cycle(3, 0.2, 0.6)"  # Its modes are 0.8 times the two complex cube roots of 1.
_CYCLE_4 = "noisy_cycle(4, 0.2, 0.5)"  # Its modes are 0.8i, -0.8i and -0.8.

DEPTH_CASES = {
    "three-real": DepthCase(_mess3("0.9", "0.45", "-0.5"), (1, 1), (1,), 3),
    "three-real-slow": DepthCase(_mess3("0.95", "0.5", "-0.45"), (1, 1), (1,), 3),
    "four-with-3-cycle": DepthCase((*_mess3("0.9", "0.5"), _CYCLE_3), (2, 1), (1, 1), 4),
    "four-with-4-cycle": DepthCase((*_mess3("0.9"), _CYCLE_4), (2, 1), (1, 1), 4),
    "five-with-4-cycle": DepthCase((*_mess3("0.9", "0.5"), _CYCLE_4), (2, 1), (1, 1), 5),
    "4-cycle-alone": DepthCase((_CYCLE_4,), (1, 1, 1), (1, 1), 4),
    "four-mixed-signs": DepthCase((*_mess3("0.9", "-0.5"), _CYCLE_3), (1, 1, 1), (1, 1), 4),
    "five-mixed-signs": DepthCase((*_mess3("0.95", "0.6", "-0.5"), "noisy_cycle(3, 0.1, 0.6)"), (1, 1, 1), (1, 1), 5),
}
