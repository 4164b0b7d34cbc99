"""A transformer built from a cover, with no training: the bound is reached through softmax and LayerNorm."""

import math

import numpy as np
import scipy.linalg

from conic import Cover
from conic._problem import lag_pattern
from empirical._configuration.settings import Settings
from empirical._model.transformer import EPSILON, Architecture, Transformer, as_tensors, blank_weights
from spectral import FactoredProcess, InputError
from spectral._input import read_factors
from spectral._support import Floats

_CARRIER = 20.0  # The length of a position's embedding. It dwarfs the beliefs, so the last LayerNorm is near linear.
_NEVER = -40.0  # The score that stands for a weight of 0.
_MAX_CANCELLATION = 1e4


def compile_cover(cover: Cover, process: object = None, *, context: int = 10) -> Transformer:
    """An attention-only model with `cover.h_min` heads whose `resid_mid` carries the constrained belief.

    Coordinate i of the factors' beliefs, side by side, is `resid_mid[..., 2 * i]`. The skip connection carries
    lag 0, the cover's heads carry lags 1 to `context - 2`, and BOS takes the attention that is left over.
    `process` must have the cover's lag curve; by default it is the cover's own, or Mess3 factors with q = 0.6.

    >>> import conic, torch
    >>> model = compile_cover(conic.solve([0.7, -0.5], first_lag=1, max_lag=8))
    >>> [round(x, 3) for x in model.resid_mid(torch.tensor([[9, 0, 0]]))[0, -1, :6:2].tolist()]
    [0.787, 0.107, 0.107]
    """
    if process is None and not (process := cover._question.factors or cover.curve.eigenvalues):
        raise InputError("no Mess3 factors have this cover's lag curve; give the process")
    factored = read_factors(process)
    if factored.lag_curve() != cover.curve:
        raise InputError("the cover was not solved for this process: their lag curves differ")
    if not cover.h_min:
        raise InputError("the cover has no heads, so there is no attention to compile")
    lags = range(1, Settings(context=context).context - 1)
    attention = np.array([list(cover.attention_at(lag)) for lag in lags], dtype=float)
    return compile_heads(factored, np.array(cover.rays, dtype=float), attention)


def compile_heads(process: FactoredProcess, rays: Floats, attention: Floats) -> Transformer:
    """The model whose heads write `rays` (heads, coordinates) with weights `attention` (lags from 1, heads)."""
    factors = [factor.numeric() for factor in process.factors]
    subtokens = process.split(range(process.token_count))
    prior = np.concatenate([factor.stationary for factor in factors])
    shifts = np.hstack([factor.displacements[z] for factor, z in zip(factors, subtokens, strict=True)])
    heads, context, states = len(rays), len(attention) + 2, len(prior)
    capacity = 1.25 * attention.sum(0) + 1e-30  # Attention is divided by this, and the value multiplied.
    if not (capacity[:, None] * np.abs(rays)).max() <= _MAX_CANCELLATION:
        raise InputError("the cover's heads nearly cancel, beyond what float32 holds; solve it on fewer lags")

    # The stream holds the beliefs, one axis a position, and a filler that gives every input the same length.
    # Each feature is stored beside its negative, so the mean is 0 and the first LayerNorm only divides by a constant.
    features = np.eye(states + context + 1)
    belief, position, filler = features[:states], features[states:-1], features[-1]
    store, load = np.kron(features, [1, -1]), np.kron(features, [[0.5], [-0.5]])
    beliefs = np.vstack([prior + shifts, prior])
    squares = (beliefs**2).sum(1)
    embedding = beliefs @ belief + np.sqrt(squares.max() - squares)[:, None] * filler
    scale = math.sqrt((squares.max() + _CARRIER**2) / len(features) + EPSILON)
    read_belief, read_position = scale * load @ belief.T, scale / _CARRIER * load @ position.T

    size = max(context, states)
    architecture = Architecture(process.token_count + 1, context, 2 * len(features), heads, size, mlp_width=0)
    w = blank_weights(architecture)
    w["W_E"], w["W_pos"] = embedding @ store, _CARRIER * position @ store
    for h in range(heads):
        scores = np.log(np.maximum(lag_pattern(attention[:, h] / capacity[h]), math.exp(_NEVER)))
        w["W_Q"][h, :, :context] = math.sqrt(size) * read_position @ scores
        w["W_K"][h, :, :context] = read_position
        w["W_V"][h, :, :states], w["b_V"][h, :states] = read_belief, -prior
        w["W_O"][h, :states] = capacity[h] * _write_map(process, rays[h]) @ belief @ store

    # The logits are log P(x) to first order around the prior.
    chances = [np.maximum(factor.marginal, math.exp(_NEVER)) for factor in factors]
    slopes = np.vstack([(f.emission / p)[:, z] for f, p, z in zip(factors, chances, subtokens, strict=True)])
    w["W_U"][:, :-1] = read_belief @ slopes
    w["b_U"][:-1] = sum(np.log(p)[z] for p, z in zip(chances, subtokens, strict=True)) - prior @ slopes
    w["b_U"][-1] = _NEVER
    return Transformer(architecture, as_tensors(w))


def _write_map(process: FactoredProcess, ray: Floats) -> Floats:
    """A ray as a map on displacements. Its coordinates in a factor are those of g, g T, g T^2, ..."""
    blocks, coordinates = [], iter(ray)
    for factor in process.factors:
        transition, block = factor.numeric().transition, np.zeros((factor.state_count,) * 2)
        for power in range(factor.lag_curve().start.cols):
            block += next(coordinates) * np.linalg.matrix_power(transition, power)
        blocks.append(block)
    return scipy.linalg.block_diag(*blocks)
