"""How far a count can be trusted: the losses of linear predictors, and what a dependence between factors costs.

A joint process has the products of its factors' modes, with or without a dependence. So the fair comparison is with the
joint process of independent factors, and not with the factors apart.
"""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

from conic._problem.spectrum import read_spectrum
from conic._solver.choice import find_count
from conic._solver.count import Count
from spectral import FactoredProcess, InputError, PredictorLosses, Process, joint, predictor_losses
from spectral._shared import independent_factors
from spectral._support import Note, Table, info, warning

_ROUNDING = 1e-12


def assess_predictors(factors: tuple[Process, ...]) -> tuple[PredictorLosses | None, list[Note]]:
    """Return the losses if there are processes within reach, and why the count may say little about a transformer."""
    try:
        losses = predictor_losses(FactoredProcess(factors)) if factors else None
    except InputError as error:
        return None, [info("no_predictors", "How well the theory predicts is not computed: {why}.", why=str(error))]
    return losses, list(_doubts(losses)) if losses else []


def _doubts(losses: PredictorLosses) -> Iterator[Note]:
    if losses.predicts_badly:
        wording = (
            "The theory predicts this process badly, so H_min says little about what a transformer needs. The theory "
            "adds up one term for each earlier token, and here the best such sum brings {share:.0%} of what the "
            "context is worth. The rest takes tokens in combination, as XOR does."
        )
        yield warning("predicts_badly", wording, share=max(1 - losses.best_linear_kl / losses.context_free_kl, 0))
    if losses.constrained_kl > losses.context_free_kl + _ROUNDING:
        wording = (
            "H_min counts the heads of the paper's belief update (Eq. 3), which here predicts worse than ignoring the "
            "context. Its loss above the best possible prediction is {constrained_kl:.3g} nats a token, against "
            "{context_free_kl:.3g}."
        )
        if not losses.predicts_badly:
            wording += " Better weights for each lag reach {best_linear_kl:.3g}, and --tradeoff counts their heads."
        yield warning("worse_than_no_context", wording, **asdict(losses))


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
        wording = (
            "{name}: H_min is {h_min} with the dependence between its factors, and {h_independent} for the joint "
            "process of independent ones, {independent}."
        )
        if self.h_apart != self.h_independent:
            wording += " Given apart those need {h_apart}: a joint belief also has the products of their modes."
        counts = {"h_min": self.h_min, "h_independent": self.h_independent, "h_apart": self.h_apart}
        return info("dependence", wording, name=self.process.name, independent=self.independent.name, **counts)

    @cached_property
    def losses(self) -> tuple[PredictorLosses, PredictorLosses] | None:
        """The predictors' losses with the dependence and without it, or None if they are out of reach."""
        try:
            return predictor_losses(self.process), predictor_losses(joint(self.independent))
        except InputError:
            return None

    def table(self) -> Table:
        rows = [["H_min", str(self.h_min), str(self.h_independent)]]
        title = f"What the dependence costs in {self.process.name}, as one joint process"
        if both := self.losses:
            contexts = "all" if all(losses.enumerated for losses in both) else "sampled"
            title += f", in nats a token over {contexts} contexts"
            rows += [
                ["Bayes cross-entropy", *(f"{losses.bayes_cross_entropy:.4f}" for losses in both)],
                ["KL, ignoring the context", *(f"{losses.context_free_kl:.3e}" for losses in both)],
                ["KL, linear update", *(f"{losses.constrained_kl:.3e}" for losses in both)],
                ["KL, best linear", *(f"{losses.best_linear_kl:.3e}" for losses in both)],
            ]
        return Table(title, ["", "dependent", "independent"], rows, left=1)

    def to_json(self) -> dict[str, Any]:
        dependent, independent = [losses.to_json() for losses in self.losses or ()] or (None, None)
        return {
            "process": self.process.name,
            "dependent": {"h_min": self.h_min, "predictors": dependent},
            "independent": {"process": self.independent.name, "h_min": self.h_independent, "predictors": independent},
            "h_apart": self.h_apart,
        }


def dependences(count: Count) -> list[Dependence]:
    """Return the comparison for each of the spectrum's processes that was built from dependent factors."""

    def h_min(given: Process | FactoredProcess) -> int:
        return find_count(read_spectrum(given, count.spectrum.target, []), count.lags).h_min

    found = []
    for process in dict.fromkeys(count.spectrum.factors):
        if factors := independent_factors(process):
            try:
                found.append(Dependence(process, factors, h_min(process), h_min(joint(factors)), h_min(factors)))
            except InputError:  # A comparison that is past a limit must not cost the user the count itself.
                continue
    return found
