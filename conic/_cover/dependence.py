"""What a dependence between factors costs, in heads and in loss.

A joint process has the products of its factors' modes, with or without a dependence. So the fair comparison is with the
joint process of independent factors, and not with the factors apart.
"""

from dataclasses import dataclass
from typing import Any

from conic._problem.lags import Lags
from conic._problem.question import Question, read_question
from conic._solver.choice import find_count
from spectral import FactoredProcess, InputError, PredictorLosses, Process, joint, predictor_losses
from spectral._process import independent_factors
from spectral._support import Note


@dataclass(frozen=True)
class Dependence:
    """A process of dependent factors, beside the same factors without the dependence."""

    process: Process
    independent: FactoredProcess
    h_min: int
    h_independent: int
    """The count for the joint process of the independent factors."""
    h_apart: int
    """The count for the independent factors, each with a belief of its own."""

    @property
    def note(self) -> Note:
        """The three counts in words."""
        text = (
            f"{self.process.name}: H_min is {self.h_min} with the dependence between its factors, and "
            f"{self.h_independent} for the joint process of independent ones, {self.independent.name}."
        )
        if self.h_apart != self.h_independent:
            text += f" Given apart those need {self.h_apart}: a joint belief also has the products of their modes."
        return Note(text)

    def losses(self) -> tuple[PredictorLosses, PredictorLosses] | None:
        """Return the predictors' losses with the dependence and without it, or None if they are out of reach."""
        try:
            return predictor_losses(self.process), predictor_losses(joint(self.independent))
        except InputError:
            return None

    def to_json(self) -> dict[str, Any]:
        """Return an item of the key "dependence"."""
        dependent, independent = [losses.to_json() for losses in self.losses() or ()] or (None, None)
        return {
            "process": self.process.name,
            "dependent": {"h_min": self.h_min, "predictors": dependent},
            "independent": {"process": self.independent.name, "h_min": self.h_independent, "predictors": independent},
            "h_apart": self.h_apart,
        }


def dependences(question: Question, lags: Lags) -> list[Dependence]:
    """Return the comparison for each of the question's processes that was built from dependent factors."""

    def count(source: Process | FactoredProcess) -> int:
        return find_count(read_question(source, question.target, []), lags).h_min

    found = []
    for process in dict.fromkeys(question.factors):
        if factors := independent_factors(process):
            try:
                found.append(Dependence(process, factors, count(process), count(joint(factors)), count(factors)))
            except InputError:  # A comparison that is past a limit must not cost the user the count itself.
                continue
    return found
