"""How well linear predictors do on a cover's processes, which says how far its count can be trusted."""

from dataclasses import dataclass

from spectral import FactoredProcess, InputError, PredictorLosses, Process, predictor_losses
from spectral._support import Note

_PREDICTS_BADLY = Note(
    "The theory predicts this process badly: the best linear predictor removes less than half of the KL of "
    "ignoring the context. H_min then says little about what a transformer needs."
)
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Predictors:
    """The predictors' losses, with what a reader must know about them."""

    losses: PredictorLosses | None
    """None for eigenvalues alone, and for a process that is out of reach."""
    notes: tuple[Note, ...] = ()

    @property
    def caveats(self) -> list[str]:
        """Why the count may say little about a transformer, in everyday words."""
        losses = self.losses
        if losses is None:
            return []
        caveats = []
        if losses.predicts_badly:
            share = 1 - losses.best_linear_kl / losses.context_free_kl
            caveats.append(
                "Warning: The theory predicts this process badly, so H_min says little about what a transformer needs. "
                "The theory adds up one term for each earlier token, and here the best such sum brings "
                f"{max(share, 0):.0%} of what the context is worth. The rest takes tokens in combination, as XOR does."
            )
        if losses.constrained_kl > losses.context_free_kl + _ROUNDING:
            remedy = (
                f" Better weights for each lag reach {losses.best_linear_kl:.3g}, and --tradeoff counts their heads."
            )
            caveats.append(
                "Warning: H_min counts the heads of the paper's belief update (Eq. 3), which here predicts worse than "
                f"ignoring the context. Its loss above the best possible prediction is {losses.constrained_kl:.3g} "
                f"nats a token, against {losses.context_free_kl:.3g}.{'' if losses.predicts_badly else remedy}"
            )
        return caveats


def assess_predictors(factors: tuple[Process, ...]) -> Predictors:
    """Return the losses on the processes that a cover was made for, if there are any."""
    if not factors:
        return Predictors(None)
    try:
        losses = predictor_losses(FactoredProcess(factors))
    except InputError as error:
        return Predictors(None, (Note(f"How well the theory predicts is not computed: {error}."),))
    return Predictors(losses, (_PREDICTS_BADLY,) if losses.predicts_badly else ())
