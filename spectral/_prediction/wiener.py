"""The best linear (Wiener) predictor of the next token: in floats, and for short contexts in symbols."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import sympy as sp
from sympy.polys.matrices import DomainMatrix

from spectral._algebra.exact import to_sympy, total
from spectral._matrices.reading import FittedModel
from spectral._numbers.reading import read_integer
from spectral._numeric.arrays import NumericProcess
from spectral._process.exact import ExactProcess
from spectral._process.process import Process, one_process
from spectral._support import Floats, counted, progress
from spectral._support.errors import InputError

MAX_CONTEXT = 256
_MAX_FEATURES = 2304
_MAX_TOKENS = 12
_MAX_UNKNOWNS = {1: 10, 2: 6, 3: 3, 4: 2}
"""For each number of symbols, the most unknowns that may depend on each other. The formulas grow fast with both."""


def wiener_weights(process: Process | FittedModel, context: int = 10) -> Floats | sp.ImmutableMatrix:
    """Return the best linear weight of each lag for one factor, where Eq. 3 has zeta^k.

    `context` counts the positions of a sequence with its BOS, from 2 to 256, so the lags are 0 to `context - 2`. Tokens
    times lags may be at most 2,304. With symbols the weights are an exact row, and a refusal says how short the context
    must be. For a process other than Mess3, a weight is the part of the best linear term that lies along g(z).
    """
    factor = one_process(process)
    context = read_context([factor], context)
    if factor.free_symbols:
        return _symbolic_weights(factor, context)
    numeric = factor.numeric()
    return along_displacement(numeric, wiener_effects(numeric, context))


def along_displacement(process: NumericProcess, effects: Floats) -> Floats:
    """Return effects of shape (..., tokens, tokens) as multiples of that of g(z), or 0 if it has none.

    The projection is in the metric of the KL: a token counts by its frequency, and an outcome by the inverse of its.
    """
    marginal, own_effect = process.marginal, lag_effects(process, 1)[0]
    weighted = own_effect * marginal[:, None] / np.where(marginal > 0, marginal, 1)
    squared_length = (own_effect * weighted).sum()
    return (effects * weighted).sum((-2, -1)) / (squared_length if squared_length > 1e-24 else np.inf)


def lag_effects(process: NumericProcess, lags: int) -> Floats:
    """Return how token x at lag k shifts the next token's distribution. Shape (lags, tokens, tokens)."""
    return process.lag_updates(lags) @ process.emission


def wiener_effects(process: NumericProcess, context: int) -> Floats:
    """Return the least-squares counterpart of `lag_effects`, which counts correlated tokens once.

    The inputs are the one-hot tokens at lags 0 to `context - 2`. A lag counts by the share of positions that reach it.
    """
    lags, marginal = context - 1, process.marginal
    # Entry d is the covariance of a token with the one d steps after it.
    with_itself = np.diag(marginal) - np.outer(marginal, marginal)
    by_distance = [with_itself, *(marginal[:, None] * lag_effects(process, lags))]
    share = (lags - np.arange(lags)) / context

    def between(j: int, k: int) -> Floats:
        return share[j] * by_distance[j - k] if j > k else share[k] * by_distance[k - j].T

    with_each_other = np.block([[between(j, k) for k in range(lags)] for j in range(lags)])
    with_next_token = np.vstack([share[k] * by_distance[k + 1] for k in range(lags)])
    solution = np.linalg.lstsq(with_each_other, with_next_token, rcond=1e-12)[0]
    effects = solution.reshape(lags, len(marginal), -1)
    return effects - (marginal @ effects)[:, None]


def read_context(factors: Sequence[Process], context: int) -> int:
    """Return the context length, if a linear predictor of each factor is within the limits."""
    context = read_integer(context, "context", 2, MAX_CONTEXT)
    tokens = max(factor.token_count for factor in factors)
    if tokens * (context - 1) > _MAX_FEATURES:
        raise InputError(
            f"{tokens} tokens at {context - 1} lags is past the limit of {_MAX_FEATURES:,} inputs of a linear predictor"
        )
    return context


def _symbolic_weights(process: Process, context: int) -> sp.ImmutableMatrix:
    """Return the weights of lags 0 to `context - 2` as a row, for generic values of the symbols."""
    lags, symbols = context - 1, len(process.free_symbols)
    if process.token_count > _MAX_TOKENS:
        raise InputError(f"Wiener weights in symbols are limited to {_MAX_TOKENS} tokens; give values with subs")
    marginal, by_distance = _covariances(process._exact, min(lags, _MAX_UNKNOWNS[symbols]))
    field, tokens = by_distance[0].domain, len(marginal)
    if by_distance[1].is_zero_matrix:
        return sp.ImmutableMatrix.zeros(1, lags)

    # One-hot tokens always sum to 1, so the inputs are contrasts: token j against all tokens before it.
    rows = [[1] * j + [-j] + [0] * (tokens - j - 1) for j in range(1, tokens)]
    contrasts = DomainMatrix.from_list(rows, sp.ZZ).convert_to(field)
    with_tokens = [contrasts * covariance for covariance in by_distance]
    with_contrasts = [covariance * contrasts.transpose() for covariance in with_tokens]

    # The weight is the projection on the effect of g(z), in the metric of `along_displacement`.
    inverse_marginal = DomainMatrix.diag([1 / share for share in marginal], field).to_dense()
    weighted = by_distance[1] * inverse_marginal
    squared_length = total(weighted.mul_elementwise(inverse_marginal * by_distance[1]))
    direction = contrasts * weighted

    groups = _coupled_groups(with_contrasts[:lags], lags, symbols)
    weights = [field.zero] * lags
    with progress("Solving for the Wiener weights"):
        for group in groups:
            inputs = [covariance.extract(group, group) for covariance in with_contrasts]
            effects = _least_squares(inputs, [target.extract(group, range(tokens)) for target in with_tokens], lags)
            along = direction.extract(group, range(tokens))
            for lag, effect in enumerate(effects):
                weights[lag] += total(effect.mul_elementwise(along))
        return to_sympy(DomainMatrix([[weight / squared_length for weight in weights]], (1, lags), field))


def _covariances(process: ExactProcess, lags: int) -> tuple[list[Any], list[DomainMatrix]]:
    """Return the probabilities of the tokens that occur, and their covariance with the token 0 to `lags` steps on."""
    occurring = [matrix for matrix in process.matrices if process.mass(process.stationary * matrix)]
    after_token = DomainMatrix.vstack(*(process.stationary * matrix for matrix in occurring))
    emission = DomainMatrix.hstack(*(matrix * process.normaliser for matrix in occurring))
    marginal = process.stationary * emission
    independent = marginal.transpose() * marginal
    by_distance = [DomainMatrix.diag(marginal.to_list_flat(), marginal.domain).to_dense() - independent]
    for _ in range(lags):
        by_distance.append(after_token * emission - independent)
        after_token = after_token * process.transition
    return marginal.to_list_flat(), by_distance


def _coupled_groups(covariances: list[DomainMatrix], lags: int, symbols: int) -> list[list[int]]:
    """Return the contrasts in groups that are uncorrelated at every distance, as Mess3's two are, unless too large."""
    size, limit = covariances[0].shape[0], _MAX_UNKNOWNS[symbols]
    is_coupled = sp.Matrix(size, size, lambda i, j: int(any(matrix[i, j].element for matrix in covariances)))
    groups = list(is_coupled.connected_components())
    if lags * (largest := max(map(len, groups))) > limit:
        shorter = f"lower the context to {limit // largest + 1} or less, or " * (largest <= limit)
        raise InputError(
            f"Wiener weights in {counted(symbols, 'symbol')} are limited to {limit} coupled unknowns, and "
            f"a context of {lags + 1} has {lags * largest}; {shorter}give values with subs"
        )
    return groups


def _least_squares(inputs: list[DomainMatrix], targets: list[DomainMatrix], lags: int) -> list[DomainMatrix]:
    """Return each lag's effects, from the covariances by distance. A lag counts by the positions that reach it."""

    def between(j: int, k: int) -> DomainMatrix:
        return inputs[j - k] * (lags - j) if j > k else inputs[k - j].transpose() * (lags - k)

    rows = [
        DomainMatrix.hstack(*(between(j, k) for k in range(lags)), targets[j + 1] * (lags - j)) for j in range(lags)
    ]
    size, field = inputs[0].shape[0], inputs[0].domain
    reduced, denominator, _ = DomainMatrix.vstack(*rows).rref_den(method="CD" if field.is_FractionField else "GJ")
    effects = reduced[:, lags * size :].to_dense().convert_to(field) * (field.one / field.convert(denominator))
    return [effects[lag * size : (lag + 1) * size, :] for lag in range(lags)]
