"""The loss of attention whose scores also read the tokens, by a direct fit of the model in `token_model`."""

import itertools
from collections.abc import Iterable, Sequence

import numpy as np
from scipy.linalg import block_diag
from scipy.optimize import OptimizeResult, minimize

from conic._problem.heads import lag_pattern
from conic._tradeoff.token_model import Sample, Weights, loss_and_gradient
from conic._tradeoff.token_starts import Start
from spectral import NumericProcess
from spectral._support import Floats, progress

_FITTED_SEQUENCES = 768
_SCORED_SEQUENCES = 8192
_ITERATIONS = 400
_TRIAL_ITERATIONS = 100
_SCORE_STEP = 4.0  # The loss is far flatter in the scores than in the logits, so they move in larger units.
_LOSS_SCALE = 1e3  # L-BFGS tests for convergence on a scale of 1.


class TokenAttention:
    """Fits heads to one sample of a process's sequences, and scores them on another."""

    def __init__(self, factors: Sequence[NumericProcess], context: int) -> None:
        self._context = context
        self._fitted = Sample(factors, context, _FITTED_SEQUENCES, seed=0)
        self._scored = Sample(factors, context, _SCORED_SEQUENCES, seed=1)
        self._marginal = np.concatenate([factor.marginal for factor in factors]).clip(1e-9)
        self._own_effect = block_diag(*(factor.displacements @ factor.emission for factor in factors))

    def kl(self, starts: Iterable[Start]) -> float:
        """Return the KL to Bayes, on fresh sequences, of the best fit from these sets of lag-only heads."""
        fits: list[tuple[float, Weights]] = []
        for attention, writes in starts:
            to_beat = min((loss for loss, _ in fits), default=np.inf)
            fits.append(self._fit(self._start(attention, writes), to_beat))
        _, best = min(fits, key=lambda fit: fit[0])
        return loss_and_gradient(best, self._scored)[0]

    def _fit(self, start: Weights, to_beat: float) -> tuple[float, Weights]:
        """The loss on the fitted sample, and the weights. The fit gives up if its first steps do not beat `to_beat`."""
        units = Weights(*map(np.ones_like, start))
        units.position_scores[:] = units.token_scores[:] = _SCORE_STEP
        steps = _flattened(units)

        def objective(point: Floats) -> tuple[float, Floats]:
            loss, gradient = loss_and_gradient(_shaped_like(start, point * steps), self._fitted)
            return _LOSS_SCALE * loss, _LOSS_SCALE * steps * _flattened(gradient)

        with progress(f"Fitting attention that reads tokens, heads: {len(start.values)}", _ITERATIONS) as advance:
            iterations = itertools.count(1)

            def after_step(intermediate_result: OptimizeResult) -> None:  # scipy goes by this argument's name.
                advance()
                if next(iterations) == _TRIAL_ITERATIONS and intermediate_result.fun > _LOSS_SCALE * to_beat:
                    raise StopIteration

            found = minimize(
                objective,
                _flattened(start) / steps,
                jac=True,
                method="L-BFGS-B",
                callback=after_step,
                options={"maxiter": _ITERATIONS, "maxcor": 40, "ftol": 1e-9},
            )
        return found.fun / _LOSS_SCALE, _shaped_like(start, found.x * steps)

    def _start(self, attention: Floats, writes: Sequence[Floats]) -> Weights:
        """The weights that mimic lag-only heads. A shift in a probability p is about p times that in its logit."""
        position_scores, values = [], []
        for head, profile in enumerate(attention.T):
            capacity = 1.1 * profile.sum() + 1e-9  # A softmax's weights sum to 1, and BOS takes what is left.
            position_scores.append(np.log(lag_pattern(profile / capacity) + 0.01))
            values.append(capacity * block_diag(*(write[head] for write in writes)) / self._marginal)
        return Weights(
            position_scores=np.array(position_scores),
            token_scores=np.zeros_like(values),
            values=np.array(values),
            skip=self._own_effect / self._marginal,
            offsets=np.zeros((self._context, len(self._marginal))),
            bias=np.log(self._marginal),
            saturation=np.array([0.3]),
        )


def _flattened(weights: Weights) -> Floats:
    return np.concatenate([part.ravel() for part in weights])


def _shaped_like(model: Weights, flat: Floats) -> Weights:
    pieces = np.split(flat, np.cumsum([part.size for part in model])[:-1])
    return Weights(*(piece.reshape(part.shape) for piece, part in zip(pieces, model, strict=True)))
