"""The loss of attention whose scores also read the tokens, by a direct fit of the model in `token_model`."""

import itertools
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from scipy.linalg import block_diag
from scipy.optimize import OptimizeResult, minimize

from conic._depth.shapes import Shape
from conic._problem.lags import lag_pattern
from conic._tradeoff.estimator import Estimator, LagOnly
from conic._tradeoff.profiles import nearby_heads, orthonormal
from conic._tradeoff.token_model import Sample, Weights, loss_and_gradient
from spectral import FactoredProcess, InputError, NumericProcess, predictor_losses
from spectral._shared import along_displacement
from spectral._support import Column, Floats, progress

Start = tuple[Floats, list[Floats]]
"""The attention, as an array (lags, heads), and for each factor its writes, as an array (heads, tokens, tokens)."""

_MAX_LAG = _MAX_SUBTOKENS = 16
_UNTRAINABLE_RAY = 1000
_FITTED_SEQUENCES = 768
_SCORED_SEQUENCES = 8192
_ITERATIONS = 400
_TRIAL_ITERATIONS = 100
_SCORE_STEP = 4.0  # The loss is far flatter in the scores than in the logits, so they move in larger units.
_LOSS_SCALE = 1e3  # L-BFGS tests for convergence on a scale of 1.


class TokenAttention(Estimator):
    """Fits one layer of heads to one sample of a process's sequences, and scores them on another."""

    label = "attention that reads tokens"
    column = Column("with tokens", ".3e", "token_excess_kl")

    def __init__(self, process: FactoredProcess, lag_only: LagOnly) -> None:
        subtokens = sum(factor.token_count for factor in process.factors)
        if lag_only.first_lag != 1 or lag_only.max_lag > _MAX_LAG or subtokens > _MAX_SUBTOKENS:
            raise InputError(
                f"token attention is limited to lags from 1 up to {_MAX_LAG}, and to {_MAX_SUBTOKENS} subtokens in all"
            )
        factors = [factor.numeric() for factor in process.factors]
        self._factors, self._lag_only, self._context = factors, lag_only, lag_only.max_lag + 2
        self._fitted = Sample(factors, self._context, _FITTED_SEQUENCES, seed=0)
        self._scored = Sample(factors, self._context, _SCORED_SEQUENCES, seed=1)
        self._marginal = np.concatenate([factor.marginal for factor in factors]).clip(1e-9)
        self._own_effect = block_diag(*(factor.displacements @ factor.emission for factor in factors))
        losses = predictor_losses(process, self._context)
        self._best_linear_kl, self._kl_by_heads = losses.best_linear_kl, [losses.current_token_kl]

    @property
    def assumptions(self) -> str:
        return (
            "These are estimates for a model without an MLP. With tokens, the KL is that of a reduced model of "
            "softmax attention, fitted from one start on sampled sequences, so it is noisy. It can beat the best "
            "linear predictor, which makes its excess negative while further heads still help. The other "
            "figures assume attention that depends on lag alone, a linear prediction and a quadratic KL."
        )

    def excess(self, shape: Shape) -> float:
        (heads,) = shape
        for missing in range(len(self._kl_by_heads), heads + 1):
            self._kl_by_heads.append(self._kl(token_starts(self._factors, self._lag_only, missing)))
        return min(self._kl_by_heads[: heads + 1]) - self._best_linear_kl  # A larger budget can leave a head unused.

    def _kl(self, starts: Iterable[Start]) -> float:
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


def token_starts(factors: Sequence[NumericProcess], lag_only: LagOnly, heads: int) -> Iterator[Start]:
    """Yield the best lag-only heads and then, if there are several heads and factors, heads that share the factors out.

    A head has one softmax, so scores that read one factor's tokens disturb what it writes to the others. Heads that
    keep to their own factors avoid that. The fit seldom finds them by itself where the factors are alike.
    """
    attention, writes = _gentle_start(factors, lag_only, heads)
    yield attention, writes

    groups = min(heads, len(factors))
    if groups == 1:
        return
    attention, writes = np.zeros_like(attention), [np.zeros_like(write) for write in writes]
    for group in range(groups):
        own = slice(group, None, groups)  # Both heads and factors are dealt to the groups in turn.
        alone = LagOnly(lag_only.statistics[own], first_lag=1)
        attention[:, own], own_writes = _gentle_start(factors[own], alone, len(range(heads)[own]))
        for write, own_write in zip(writes[own], own_writes, strict=True):
            write[own] = own_write
    yield attention, writes


def _gentle_start(factors: Sequence[NumericProcess], lag_only: LagOnly, heads: int) -> Start:
    """Return the best attention and writes, or those of nearby heads if the writes are too large to train."""
    (attention,) = lag_only.optimum((heads,)).layers
    rays = map(along_displacement, factors, lag_only.writes(attention))
    if max(np.abs(ray).max() for ray in rays) >= _UNTRAINABLE_RAY:
        attention = nearby_heads(orthonormal(attention), slack=0.1)
    return attention.T, lag_only.writes(attention)


def _flattened(weights: Weights) -> Floats:
    return np.concatenate([part.ravel() for part in weights])


def _shaped_like(model: Weights, flat: Floats) -> Weights:
    pieces = np.split(flat, np.cumsum([part.size for part in model])[:-1])
    return Weights(*(piece.reshape(part.shape) for piece, part in zip(pieces, model, strict=True)))
