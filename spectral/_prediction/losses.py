"""How close simple predictors of the next token come to Bayes."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, fields
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from spectral._matrices.reading import FittedModel
from spectral._numeric.arrays import NumericProcess, bayes_update, next_token
from spectral._prediction.wiener import lag_effects, read_context, wiener_effects
from spectral._process.factored import FactoredProcess, factors_of
from spectral._process.process import Process
from spectral._support import Cell, Column, Displayed, Document, Floats, Note, Table, progress, warning

_FLOOR = 1e-6
_MAX_ENTRIES = 2**21


@dataclass(frozen=True)
class PredictorLosses(Displayed):
    """Nats a token, averaged over contexts of 0 to `context - 1` tokens and summed over independent factors.

    A linear prediction can leave the simplex, so it is clipped at 1e-6 and renormalised.
    """

    bayes_cross_entropy: float
    """The loss of the Bayes predictor, which no model can beat."""
    context_free_kl: float
    """KL to Bayes of the predictor that ignores the context."""
    current_token_kl: float
    """KL to Bayes of the best predictor that sees only the last token."""
    constrained_kl: float
    """KL to Bayes of the constrained belief (Eq. 3), read out linearly."""
    best_linear_kl: float
    """KL to Bayes of the least-squares (Wiener) predictor: a sum of one term a lag, each a function of its token."""
    constrained_clipped: float
    """The share of contexts in which a factor's prediction was clipped, averaged over the factors."""
    best_linear_clipped: float
    """The same for the least-squares predictor."""
    enumerated: bool
    """True if every word was counted, and False if long words were sampled."""

    @property
    def predicts_badly(self) -> bool:
        """Whether the best linear predictor removes less than half of the context-free predictor's KL."""
        return self.best_linear_kl > self.context_free_kl / 2 + 1e-12

    def to_json(self) -> dict[str, Any]:
        """Return the fields under their names."""
        return asdict(self)

    def table(self) -> Table:
        """Return a row for each predictor, as a table that goes to CSV, Markdown and LaTeX."""
        rows: list[list[Cell]] = [
            ["ignoring the context", self.context_free_kl],
            ["the current token alone", self.current_token_kl],
            ["the linear update (Eq. 3)", self.constrained_kl],
            ["the best linear predictor", self.best_linear_kl],
        ]
        notes = [f"The Bayes predictor's own loss is {self.bayes_cross_entropy:.6g} nats a token."]
        for name, share in (("Eq. 3", self.constrained_clipped), ("The best linear one", self.best_linear_clipped)):
            if share:
                notes.append(f"{name} is clipped at a probability of 1e-6 in {100 * share:.3g}% of contexts.")
        if not self.enumerated:
            notes.append("Long contexts were sampled.")
        columns: list[Column | str] = ["predictor", Column("KL", ".3e", key="kl")]
        return Table("Loss beyond that of Bayes (KL), in nats a token", columns, rows, notes, left=1)

    def _document(self) -> Document:
        return Document([], loss_warnings(self), [self.table()])


def loss_warnings(losses: PredictorLosses) -> list[Note]:
    """Return a warning if no linear predictor does well, and one if Eq. 3 does worse than ignoring the context."""
    notes = []
    if losses.predicts_badly:
        gained = 1 - losses.best_linear_kl / losses.context_free_kl if losses.context_free_kl else 0
        wording = (
            "The theory does not apply here. The tokens matter in combination, and the best sum of one term for each "
            "token gains {share} of what Bayes gains from the context."
        )
        notes.append(warning("not_linear", wording, share=f"only {gained:.0%}" if gained >= 0.01 else "next to none"))
    if losses.constrained_kl > losses.context_free_kl + 1e-12:
        wording = (
            "The linear update (Eq. 3) predicts worse than ignoring the context: its KL to Bayes is "
            "{constrained_kl:.3g} nats a token, against {context_free_kl:.3g}. "
            "With the best weights in its place, that is {best_linear_kl:.3g}."
        )
        notes.append(warning("update_harms", wording, **losses.to_json()))
    return notes


def predictor_losses(process: Process | FactoredProcess | FittedModel, context: int = 10) -> PredictorLosses:
    """Return how far from Bayes the constrained belief, the best linear predictor and two simpler ones are.

    Like H_min, these are about the long run: the contexts are drawn from the stationary distribution.
    The process must have no symbols. `context` is as in `wiener_weights`.
    """
    factors = factors_of(process)
    context = read_context(factors, context)
    parts = [_factor_losses(factor, context) for factor in factors]
    totals: dict[str, Any] = {f.name: sum(getattr(part, f.name) for part in parts) for f in fields(PredictorLosses)}
    totals |= {name: totals[name] / len(parts) for name in ("constrained_clipped", "best_linear_clipped")}
    return PredictorLosses(**totals | {"enumerated": all(part.enumerated for part in parts)})


class _Contexts(NamedTuple):
    """The words of one length."""

    words: NDArray[np.int64]
    probabilities: Floats
    bayes: Floats
    """The exact distribution of the next token after each word."""
    complete: bool
    """False if the words are only a sample."""


@lru_cache(maxsize=256)
def _factor_losses(factor: Process, context: int) -> PredictorLosses:
    process = factor.numeric()
    effects = lag_effects(process, context - 1)
    predictors = (effects[:0], effects[:1], effects, wiener_effects(process, context))  # In the order of the fields.
    entropy, scores = 0.0, np.zeros((len(predictors), 2))
    with progress("Scoring the linear predictors", total=context) as advance:
        for contexts in _contexts_by_length(process, context):
            entropy += _mean_log_ratio(contexts, 1, contexts.bayes) / context
            scores += 1 / context * np.array([_score(contexts, process.marginal, each) for each in predictors])
            advance()
    kl, clipped = scores.T.tolist()
    return PredictorLosses(entropy, kl[0], kl[1], kl[2], kl[3], clipped[2], clipped[3], contexts.complete)


def _score(contexts: _Contexts, marginal: Floats, effects: Floats) -> tuple[float, float]:
    """Return the KL to Bayes of the marginal plus one effect a lag, and the share of contexts where it is clipped."""
    prediction, floor = np.tile(marginal, (len(contexts.words), 1)), np.minimum(_FLOOR, marginal)
    for lag, effect in enumerate(effects[: contexts.words.shape[1]]):
        prediction += effect.take(contexts.words[:, -1 - lag], axis=0)
    is_clipped = (prediction < floor - 1e-12).any(axis=1)
    prediction = np.maximum(prediction, floor)
    prediction /= prediction.sum(axis=1, keepdims=True)
    return max(0.0, _mean_log_ratio(contexts, contexts.bayes, prediction)), float(contexts.probabilities @ is_clipped)


def _mean_log_ratio(contexts: _Contexts, top: Floats | float, bottom: Floats) -> float:
    """Return the mean of log(top / bottom) over the words and the tokens that follow them."""
    possible = (contexts.bayes > 0) & (bottom > 0)
    log_top = np.log(np.where(possible, top, 1))
    log_bottom = np.log(np.where(possible, bottom, 1))
    logarithms = log_top - log_bottom
    return float(contexts.probabilities @ (contexts.bayes * logarithms).sum(axis=1))


def _contexts_by_length(process: NumericProcess, context: int) -> Iterator[_Contexts]:
    """Yield the possible words of each length below `context`, or a sample of them once they are too many."""
    random = np.random.default_rng(0)
    limit = _MAX_ENTRIES // max(context, *process.matrices.shape)
    beliefs = process.stationary[None]
    current = _Contexts(np.zeros((1, 0), dtype=np.int64), np.ones(1), next_token(process, beliefs), complete=True)
    yield current
    for _ in range(context - 1):
        prefix, token = np.nonzero(current.bayes)
        probabilities = current.probabilities[prefix] * current.bayes[prefix, token]
        too_many = len(probabilities) > limit
        if too_many:
            kept, probabilities = _stratified_sample(probabilities, limit, random)
            prefix, token = prefix[kept], token[kept]
        beliefs, _ = bayes_update(process, beliefs[prefix], token)
        words = np.vstack([current.words.T.take(prefix, axis=1), token]).T  # Each position's tokens lie together.
        current = _Contexts(words, probabilities, next_token(process, beliefs), current.complete and not too_many)
        yield current


def _stratified_sample(weights: Floats, size: int, random: np.random.Generator) -> tuple[NDArray[np.intp], Floats]:
    """Return the indices that `size` evenly spread draws hit, and each one's share of the draws. It is unbiased."""
    draws = (np.arange(size) + random.random(size)) / size * weights.sum()
    kept, hits = np.unique(np.searchsorted(weights.cumsum()[:-1], draws), return_counts=True)
    return kept, hits / size
