"""What a missing head costs: an estimate of the loss for each head budget or shape, without training."""

import itertools
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import numpy as np

from conic._depth.problem import Problem
from conic._depth.shapes import Shape, read_layers
from conic._problem.lags import Lags
from conic._problem.question import read_question
from conic._solver.choice import find_count
from conic._tradeoff.result import Budget, ShapeBudget, Tradeoff
from spectral import FactoredProcess, InputError, predictor_losses
from spectral._input import ProcessLike, read_factors
from spectral._numbers import NumberLike, read_number, short_text
from spectral._process import Target, require_numbers
from spectral._support import Floats, Note

if TYPE_CHECKING:
    from conic._tradeoff.estimator import Estimator

MAX_LAG = 32
MAX_WORK = 300_000
_MAX_TOKEN_LAG = _MAX_SUBTOKENS = 16
_CANCELLING_RAY = 20
_NEAR_COPIES = 1e4  # A condition number.


def tradeoff(
    spectrum: ProcessLike,
    *,
    q: NumberLike | None = None,
    first_lag: int = 1,
    max_lag: int = 8,
    tolerance: NumberLike = "1e-7",
    token_attention: bool = False,
    target: Target = "belief",
    layers: int | None = None,
) -> Tradeoff:
    """Estimate the loss for each number of heads, without training.

    The loss is the KL above the best linear predictor's, to second order, if attention depends on lag alone and the
    prediction is linear in the tokens. It is averaged over contexts of 0 to `max_lag + 1` tokens.

    Args:
        spectrum: One or more processes, or the eigenvalues of Mess3 factors.
        q: The fidelity of those Mess3 factors. The default is 0.6.
        first_lag: 1 to leave lag 0 to the skip connection, or 0.
        max_lag: The last lag, at most 32.
        tolerance: The excess, in nats a token and at least 1e-12, below which a number of heads is enough.
        token_attention: Whether to add the estimate for one layer of heads whose scores also read the tokens. It takes
            about a second a head, and is limited to lags from 1 up to 16 and to 16 subtokens in all.
        target: What `h_min` counts, as for `solve`. The losses do not depend on it.
        layers: If given, the shapes of up to this many layers are estimated too.

    Returns:
        The loss and the best heads for each budget, and for each shape if `layers` is given.

    Raises:
        spectral.InputError: The input cannot be read, holds a symbol, or is past a limit.

    Examples:
        >>> [f"{budget.excess_kl:.1e}" for budget in tradeoff([0.7, -0.5]).budgets]
        ['6.1e-03', '5.8e-04', '0.0e+00']
        >>> curve = tradeoff([0.9, 0.45, -0.5], layers=2)
        >>> curve.h_tolerance, curve.shape_tolerance.heads_by_layer
        (3, (1, 1))
    """
    process = read_factors(spectrum, q)
    lags = Lags.read(first_lag, max_lag)
    max_lag = require_within_reach(process, lags.last)
    limit = _read_tolerance(tolerance)
    if layers is not None:
        layers = read_layers(layers)
        if lags.first == 0:
            raise InputError("with layers the skip connection serves lag 0, so the first lag is 1")
    if token_attention:
        _require_token_attention_within_reach(process, lags.first, max_lag)

    question = read_question(process, target, [])
    count = find_count(question, lags)
    estimator = _estimator(process, lags.first, max_lag)
    budgets = list(estimator.budgets(count.h_min, limit))
    shapes = list(estimator.shapes(layers, Problem(question, count), limit)) if layers else []
    token_excess = None
    if token_attention:
        token_excess = _token_excess(process, estimator, budgets[-1].heads, max_lag + 2)
    return Tradeoff(
        budgets=budgets,
        h_min=count.h_min,
        first_lag=lags.first,
        max_lag=max_lag,
        tolerance=limit,
        process=process.name,
        notes=_notes(process, budgets, shapes, lags.first, max_lag),
        token_excess_kl=token_excess,
        layers=layers,
        shapes=shapes,
    )


def excess_by_shape(process: FactoredProcess, shapes: Iterable[Shape], max_lag: int) -> list[float]:
    """Return the excess of each given shape on lags 1 to `max_lag`, as `tradeoff` does and within its limits."""
    estimator = _estimator(process, 1, require_within_reach(process, max_lag))
    return [estimator.optimum(tuple(shape)).excess for shape in shapes]


def excess_by_heads(process: FactoredProcess, lags: Lags) -> Iterator[float]:
    """Yield the excess of one layer of 0, 1, 2, ... heads without end, each searched for only when it is asked for."""
    estimator = _estimator(process, lags.first, require_within_reach(process, lags.last))
    for heads in itertools.count():
        yield estimator.optimum((heads,)).excess


def _estimator(process: FactoredProcess, first_lag: int, max_lag: int) -> "Estimator":
    from conic._tradeoff.estimator import Estimator  # Loads scipy.

    return Estimator(process, first_lag, max_lag)


def _notes(
    process: FactoredProcess, budgets: list[Budget], shapes: list[ShapeBudget], first_lag: int, max_lag: int
) -> list[Note]:
    """Return the signs that the estimate is rough."""
    losses = predictor_losses(process, max_lag + 2)
    without_heads = losses.current_token_kl if first_lag else losses.context_free_kl
    counted, estimate = without_heads - losses.best_linear_kl, budgets[0].excess_kl

    notes = []
    if abs(estimate - counted) > 0.2 * abs(counted) + 1e-6:
        notes.append(
            f"The second-order KL is rough for this process: it gives {estimate:.2e} at 0 heads, where the KL itself "
            f"gives {counted:.2e}."
        )
    large_rays = any(np.abs(budget.rays).max(initial=0) > _CANCELLING_RAY for budget in budgets)
    if large_rays or any(_has_near_copies(layer) for shape in shapes for layer in shape.attention):
        notes.append(
            "At some budgets the best heads are near copies with large writes that nearly cancel. A trained model may "
            "not find such heads, and then loses more."
        )
    return [Note(text) for text in notes]


def _has_near_copies(attention: Floats) -> bool:
    used = attention[:, attention.any(axis=0)]
    return bool(used.size and np.linalg.cond(used) > _NEAR_COPIES)


def _token_excess(process: FactoredProcess, estimator: "Estimator", most_heads: int, context: int) -> list[float]:
    """Return the excess of 0 to `most_heads` heads, if attention also reads the tokens."""
    from conic._tradeoff.token_attention import TokenAttention  # Loads scipy.
    from conic._tradeoff.token_starts import token_starts

    model = TokenAttention([factor.numeric() for factor in process.factors], context)
    losses = predictor_losses(process, context)
    fitted = [losses.current_token_kl]
    fitted += [model.kl(token_starts(process, estimator, heads)) for heads in range(1, most_heads + 1)]
    never_rising = np.minimum.accumulate(fitted)  # A larger budget can leave a head unused.
    return (never_rising - losses.best_linear_kl).tolist()


def _read_tolerance(tolerance: NumberLike) -> float:
    limit = read_number(tolerance, [])
    if not limit >= 1e-12:
        raise InputError(
            f"the tolerance {short_text(limit)} is below 1e-12 nats, which is all that floats resolve here"
        )
    return float(limit)


def require_within_reach(process: FactoredProcess, max_lag: int | None) -> int:
    """Return the last lag, if the estimate can be made up to it."""
    if max_lag is None or max_lag > MAX_LAG:
        raise InputError(f"a trade-off curve is limited to lags up to {MAX_LAG}")
    for factor in process.factors:
        require_numbers(factor)
    if sum((max_lag * factor.token_count) ** 2 for factor in process.factors) > MAX_WORK:
        raise InputError(
            f"out of reach for a trade-off curve: the sum over factors of (lags x tokens)^2 is past the limit of "
            f"{MAX_WORK:,}; reduce the max lag or the factors"
        )
    return max_lag


def _require_token_attention_within_reach(process: FactoredProcess, first_lag: int, max_lag: int) -> None:
    subtokens = sum(factor.token_count for factor in process.factors)
    if first_lag != 1 or max_lag > _MAX_TOKEN_LAG or subtokens > _MAX_SUBTOKENS:
        raise InputError(
            f"token attention is limited to lags from 1 up to {_MAX_TOKEN_LAG}, "
            f"and to {_MAX_SUBTOKENS} subtokens in all"
        )
