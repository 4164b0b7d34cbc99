"""Whether the model has as many heads as the theory says that the process needs."""

from dataclasses import dataclass

import conic
from empirical.measure._measurement import Measured, Measurement, Subject, oracle
from empirical.measure._results import Result
from spectral import InputError
from spectral._support import Block, Document, Section


@dataclass(frozen=True, repr=False)
class ShapeVerdict(Result):
    """Whether the model has enough heads to write Eq. 3 on its lags, if attention depends on lag alone."""

    suffices: bool | None
    """None if the bounds do not decide it."""
    h_min: int | None
    """The heads that one layer would need. None if the process is past the limits of `conic.depth`."""
    reason: str
    """Why, in words."""

    def _blocks(self) -> list[Block]:
        return [self.reason]


def _take(subject: Subject) -> ShapeVerdict:
    trial, shape = subject.trial, subject.found.architecture.heads_by_layer
    try:
        bounds = conic.depth(trial.oracle.process, 1, max_lag=trial.length - 1)
        return ShapeVerdict(bounds.suffices(shape), bounds.h_min, bounds.explain(shape))
    except InputError as error:
        return ShapeVerdict(None, None, f"Whether the shape suffices is not decided: {error}.")


def _describe(verdict: ShapeVerdict, found: Measured) -> Document:
    lead = "The theory counts the heads that it takes to add up the tokens' separate effects on the belief."
    if found.architecture.layers > 1:
        lead += " A shape lists the heads of each layer. A virtual head is a path through at most one head of each."
    reason = verdict.reason
    if verdict.h_min == 0:
        reason = "Here the count is 0, as no earlier token has an effect by itself. Tokens in combination still may."
    too_few = [f"In theory it has too few heads: one layer would need {verdict.h_min}."] * (verdict.suffices is False)
    return Document([], reason=too_few, details=[Section("The heads that the process needs", [f"{lead} {reason}"])])


SHAPE = Measurement("shape", [oracle], _take, {"shape": ""}, _describe)
