"""A transformer built from a cover, with no training: the bound is reached through softmax and LayerNorm.

A *path* takes one head or the skip connection in each layer, and its *slot* is the tokens' displacements weighted by
that path's attention. The belief is the prior plus each slot times its ray. A head copies every earlier slot to a new
one and adds those to the belief, so the stream holds the belief and the slots that a later layer will read.
"""

import math
from collections.abc import Sequence

import numpy as np
import scipy.linalg

from conic import Cover, Depth
from conic._surface import lag_pattern
from empirical._configuration.settings import Settings
from empirical._model.transformer import EPSILON, Architecture, Transformer, as_tensors, blank_weights, weight_name
from spectral import FactoredProcess, InputError, ProcessLike
from spectral._shared import read_factors
from spectral._support import Floats

# The length of a position's embedding. It dwarfs the rest of the stream, so LayerNorm is nearly linear. It has to be
# longer where a head reads through a LayerNorm what another wrote, since the rays multiply that error.
_CARRIER = 20.0
_DEEP_CARRIER = 2000.0
_NEVER = -40.0  # The score that stands for a weight of 0.
_HEADROOM = 1.25  # A head's weights on the tokens sum to at most the inverse of this. BOS gets the rest.
_MAX_CANCELLATION = 1e4


def compile_cover(cover: Cover | Depth, process: ProcessLike | None = None, *, context: int = 10) -> Transformer:
    """Return an attention-only model whose stream carries the constrained belief (Eq. 3), with no training.

    The skip connection carries lag 0, the heads carry lags 1 to `context - 2`, and BOS takes the attention that is
    left over. After the last layer, coordinate i of the factors' beliefs, side by side, is `resid_mid[..., 2 * i]`.

    `cover` comes from `conic.solve`, for one layer of `h_min` heads, or from `conic.depth`, for its `heads_by_layer`.
    `process` has the cover's lag curve, and is by default the cover's own, or Mess3 factors with q = 0.6. `context`
    counts BOS, which is the model's last token.

    >>> import conic, torch
    >>> model = compile_cover(conic.solve([0.7, -0.5], first_lag=1, max_lag=8))
    >>> [round(x, 3) for x in model.resid_mid(torch.tensor([[9, 0, 0]]))[0, -1, :6:2].tolist()]
    [0.787, 0.107, 0.107]
    """
    if not isinstance(cover, Cover | Depth):
        raise InputError(f"give the result of conic.solve or of conic.depth, not a {type(cover).__name__}")
    if process is None and not (process := cover.processes or cover.curve.eigenvalues):
        raise InputError("no Mess3 factors have this cover's lag curve; give the process")
    factored = read_factors(process)
    if factored.lag_curve() != cover.curve:
        raise InputError("the cover was not solved for this process: their lag curves differ")
    if not cover.h_min:
        raise InputError("the cover has no heads, so there is no attention to compile")
    max_lag = Settings(context=context).context - 2
    if isinstance(cover, Depth):
        heads = cover.construction(max_lag=max_lag)
        return compile_layers(factored, heads.readout[1:], heads.attention)
    attention = np.array([list(cover.attention_at(lag)) for lag in range(1, max_lag + 1)], dtype=float)
    return compile_layers(factored, np.array(cover.rays, dtype=float), [attention.T])


def compile_layers(process: FactoredProcess, rays: Floats, attention: Sequence[Floats]) -> Transformer:
    """Return the model with these weights, an array (heads, lags from 1) for each layer.

    `rays` has a row for each path through at least one head, in the order of `Construction.paths`.
    """
    shape, context = [len(layer) for layer in attention], attention[0].shape[1] + 2
    _require_little_cancellation(rays, attention)
    last_with_heads = max(layer for layer, heads in enumerate(shape) if heads)
    slots_read = math.prod(1 + heads for heads in shape[:last_with_heads])
    stream = _Stream(process, [_write_map(process, ray) for ray in rays], slots_read, context)

    architecture = Architecture(
        vocabulary=process.token_count + 1,
        context=context,
        width=stream.width,
        heads_by_layer=tuple(shape),
        head_width=max(context, slots_read * len(stream.prior)),
        mlp_width=0,
    )
    weights = blank_weights(architecture)
    weights["W_E"], weights["W_pos"] = stream.token_embedding, stream.position_embedding
    filled = 1  # The slots so far. The first is the token's own displacement.
    for layer, heads in enumerate(attention):
        for head, by_lag in enumerate(heads):
            own = {name: weights[weight_name(name, layer)][head] for name in ("W_Q", "W_K", "W_V", "b_V", "W_O")}
            written = range((1 + head) * filled, (2 + head) * filled)
            _set_head(own, stream, by_lag, read=range(filled), written=written)
        filled *= 1 + len(heads)
    _set_unembedding(weights, stream, process)
    return Transformer(architecture, as_tensors(weights))


class _Stream:
    """Where things lie in the stream, and the matrices that read them after a LayerNorm or write them.

    Its features are the belief, the slots that a later layer reads, one axis a position, and a filler that gives
    every input the same length. Each is stored beside its negative, so the mean is 0 and LayerNorm only rescales.
    """

    def __init__(self, process: FactoredProcess, write_maps: list[Floats], slots_read: int, context: int) -> None:
        factors = [factor.numeric() for factor in process.factors]
        self.prior = np.concatenate([factor.stationary for factor in factors])
        states = len(self.prior)
        features = np.eye(slots_read * states + context + 1)
        belief, *kept = np.split(features[: slots_read * states], slots_read)
        position, filler = features[slots_read * states : -1], features[-1]
        store = np.kron(features, [1, -1])
        load = np.kron(features, [[0.5], [-0.5]])
        self.width = 2 * len(features)

        subtokens = process.split(range(process.token_count))
        shifts = np.hstack([factor.displacements[z] for factor, z in zip(factors, subtokens, strict=True)])
        beliefs = np.vstack([self.prior + shifts, self.prior])  # After each token alone, and after BOS.
        squares, carrier = (beliefs**2).sum(1), _DEEP_CARRIER if kept else _CARRIER
        self.token_embedding = (beliefs @ belief + np.sqrt(squares.max() - squares)[:, None] * filler) @ store
        self.position_embedding = carrier * position @ store

        scale = math.sqrt((squares.max() + carrier**2) / len(features) + EPSILON)  # What LayerNorm divides by.
        self.read_position = scale / carrier * load @ position.T
        self.read_belief = scale * load @ belief.T
        # Slot 0 needs no room of its own. With the prior, it is what the belief holds beyond the other slots' shares.
        read_kept = [scale * load @ slot.T for slot in kept]
        shares = sum(read @ write_map for read, write_map in zip(read_kept, write_maps, strict=False))
        self.read_slot = [self.read_belief - shares, *read_kept]

        self.write_slot = {slot: write_map @ belief @ store for slot, write_map in enumerate(write_maps, start=1)}
        for slot, place in enumerate(kept, start=1):
            self.write_slot[slot] += place @ store


def _set_head(weights: dict[str, Floats], stream: _Stream, by_lag: Floats, read: range, written: range) -> None:
    """Fill in one head's weights, so that it mixes the slots `read` by lag and adds them to the slots `written`."""
    capacity = _HEADROOM * by_lag.sum() + 1e-30  # Attention is divided by this, and the value multiplied.
    scores = np.log(np.maximum(lag_pattern(by_lag / capacity), math.exp(_NEVER)))
    head_width, context, states = len(weights["b_V"]), len(scores), len(stream.prior)
    weights["W_Q"][:, :context] = math.sqrt(head_width) * stream.read_position @ scores
    weights["W_K"][:, :context] = stream.read_position
    weights["W_V"][:, : len(read) * states] = np.hstack([stream.read_slot[slot] for slot in read])
    weights["b_V"][:states] = -stream.prior
    weights["W_O"][: len(read) * states] = capacity * np.vstack([stream.write_slot[slot] for slot in written])


def _set_unembedding(weights: dict[str, Floats], stream: _Stream, process: FactoredProcess) -> None:
    """Make the logits log P(x) to first order around the prior."""
    slopes, log_chances = [], np.zeros(process.token_count)
    for factor, subtokens in zip(process.factors, process.split(range(process.token_count)), strict=True):
        arrays = factor.numeric()
        chances = np.maximum(arrays.marginal, math.exp(_NEVER))
        slopes.append((arrays.emission / chances)[:, subtokens])
        log_chances += np.log(chances)[subtokens]
    weights["W_U"][:, :-1] = stream.read_belief @ np.vstack(slopes)
    weights["b_U"][:-1] = log_chances - stream.prior @ np.vstack(slopes)
    weights["b_U"][-1] = _NEVER


def _require_little_cancellation(rays: Floats, attention: Sequence[Floats]) -> None:
    masses = np.ones(1)  # Each path's total weight.
    for layer in attention:
        masses = np.kron([1, *layer.sum(1)], masses)
    if not (_HEADROOM * masses[1:, None] * np.abs(rays)).max() <= _MAX_CANCELLATION:
        raise InputError("the cover's heads nearly cancel, beyond what float32 holds; solve it on fewer lags")


def _write_map(process: FactoredProcess, ray: Floats) -> Floats:
    """Return a ray as a map on displacements. Its coordinates in a factor are those of g, g T, g T^2, ..."""
    blocks, coordinates = [], iter(ray)
    for factor in process.factors:
        transition, block = factor.numeric().transition, np.zeros((factor.state_count,) * 2)
        for power in range(factor.lag_curve().start.cols):
            block += next(coordinates) * np.linalg.matrix_power(transition, power)
        blocks.append(block)
    return scipy.linalg.block_diag(*blocks)
