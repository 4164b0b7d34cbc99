"""How well linear predictors do on a cover's processes, which says how far its count can be trusted."""

from dataclasses import dataclass

from spectral import FactoredProcess, InputError, PredictorLosses, Process, predictor_losses
from spectral._support import Note

_PREDICTS_BADLY = Note(
    "The theory predicts this process badly: the best linear predictor removes less than half of the KL of "
    "ignoring the context. H_min then says little about what a transformer needs."
)


@dataclass(frozen=True)
class Predictors:
    """The predictors' losses, with what a reader must know about them."""

    losses: PredictorLosses | None
    """None for eigenvalues alone, and for a process that is out of reach."""
    notes: tuple[Note, ...] = ()


def assess_predictors(factors: tuple[Process, ...]) -> Predictors:
    """Return the losses on the processes that a cover was made for, if there are any."""
    if not factors:
        return Predictors(None)
    try:
        losses = predictor_losses(FactoredProcess(factors))
    except InputError as error:
        return Predictors(None, (Note(f"How well the theory predicts is not computed: {error}."),))
    return Predictors(losses, (_PREDICTS_BADLY,) if losses.predicts_badly else ())
