"""The paper's transformer (Appendix L), with any number of pre-norm blocks, laid out as in TransformerLens."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from empirical._configuration.settings import Init
from spectral._support import Floats

EPSILON = 1e-5
ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": F.relu,
    "gelu": F.gelu,
    "gelu_new": partial(F.gelu, approximate="tanh"),
    "silu": F.silu,
}


@dataclass(frozen=True)
class Architecture:
    """The sizes and options of a transformer."""

    vocabulary: int
    """The number of tokens, any BOS included."""
    context: int
    """The most positions that it takes."""
    width: int
    """That of the residual stream."""
    heads_by_layer: tuple[int, ...]
    """The heads of each layer."""
    head_width: int
    """That of each head's queries, keys and values."""
    mlp_width: int
    """0 for an attention-only model."""
    lag_only: bool = False
    """Whether queries and keys see positions alone, in every layer."""
    activation: str = "relu"
    """The MLP's: "relu", "gelu", "gelu_new" or "silu"."""
    layer_norm: bool = True
    """False for a model with no normalisation at all."""
    epsilon: float = EPSILON
    """What LayerNorm adds to the variance."""

    @property
    def heads(self) -> int:
        """The heads of the first layer."""
        return self.heads_by_layer[0]

    @property
    def layers(self) -> int:
        """The number of layers."""
        return len(self.heads_by_layer)


def weight_name(name: str, layer: int) -> str:
    """Return the name of a layer's weight: "W_Q" in layer 0, "layer1_W_Q" in layer 1, and so on."""
    return f"layer{layer}_{name}" if layer else name


def layer_shapes(architecture: Architecture, layer: int) -> dict[str, tuple[int, ...]]:
    """Return the shape of each weight of one layer, under its plain name."""
    width, head_width, mlp_width = architecture.width, architecture.head_width, architecture.mlp_width
    heads = architecture.heads_by_layer[layer]
    shapes: dict[str, tuple[int, ...]] = {"ln1_w": (width,), "ln1_b": (width,)}
    shapes |= {f"W_{kind}": (heads, width, head_width) for kind in "QKV"}
    shapes |= {f"b_{kind}": (heads, head_width) for kind in "QKV"}
    shapes |= {"W_O": (heads, head_width, width), "b_O": (width,)}
    if mlp_width:
        shapes |= {"ln2_w": (width,), "ln2_b": (width,)}
        shapes |= {"W_in": (width, mlp_width), "b_in": (mlp_width,), "W_out": (mlp_width, width), "b_out": (width,)}
    return shapes


def weight_shapes(architecture: Architecture) -> dict[str, tuple[int, ...]]:
    width, vocabulary = architecture.width, architecture.vocabulary
    shapes: dict[str, tuple[int, ...]] = {"W_E": (vocabulary, width), "W_pos": (architecture.context, width)}
    for layer in range(architecture.layers):
        shapes |= {weight_name(name, layer): shape for name, shape in layer_shapes(architecture, layer).items()}
    return shapes | {"ln_final_w": (width,), "ln_final_b": (width,), "W_U": (width, vocabulary), "b_U": (vocabulary,)}


class Transformer(nn.Module):
    """Embeddings, layers of attention with an optional MLP, and an unembedding. Vectors are rows.

    Tokens are integer tensors of shape (batch, position). Layers count from 0. The methods check nothing, so a
    token, a length or a layer that the model does not have raises torch's own error or a `KeyError`.

    The weights have their TransformerLens names, such as "W_Q" of shape (heads, width, head width). Those of later
    layers have a prefix, as in "layer1_W_Q".
    """

    def __init__(self, architecture: Architecture, weights: Mapping[str, Tensor]) -> None:
        super().__init__()
        self.architecture = architecture
        self.weights = nn.ParameterDict({name: nn.Parameter(weights[name]) for name in weight_shapes(architecture)})

    def forward(self, tokens: Tensor) -> Tensor:
        """Return the logits, of shape (batch, position, vocabulary)."""
        return self.unembed(self.resid_pre(tokens, layer=self.architecture.layers))

    def resid_pre(self, tokens: Tensor, *, layer: int = 0) -> Tensor:
        """Return the stream (batch, position, width) that enters a layer. One past the last gives the final stream."""
        stream = self.weights["W_E"][tokens] + self.weights["W_pos"][: tokens.shape[1]]
        for earlier in range(layer):
            stream = self.resid_post(self._attend(stream, earlier)[1], layer=earlier)
        return stream

    def pattern(self, tokens: Tensor, positions: Tensor | None = None, *, layer: int = 0) -> Tensor:
        """Return a layer's attention weights, of shape (batch, head, destination, source).

        `positions` replaces 0, 1, 2, ... in the position embedding that queries and keys see.
        """
        return self._pattern(self.resid_pre(tokens, layer=layer), layer, positions)

    def values(self, tokens: Tensor, *, layer: int = 0) -> Tensor:
        """Return a layer's values before W_O, of shape (batch, head, source, head width)."""
        return self._project(self.resid_pre(tokens, layer=layer), "V", layer)

    def resid_mid(self, tokens: Tensor, pattern: Tensor | None = None, *, layer: int = 0) -> Tensor:
        """Return the stream after a layer's attention (Eq. 25), with any `pattern` in place of the layer's own."""
        return self._attend(self.resid_pre(tokens, layer=layer), layer, pattern)[1]

    def resid_post(self, resid_mid: Tensor, *, layer: int = 0) -> Tensor:
        """Return the stream after a layer's MLP, of shape (..., width). In a model with no MLP, it is unchanged."""
        if not self.architecture.mlp_width:
            return resid_mid
        hidden = self._norm(resid_mid, "ln2", layer) @ self._weight("W_in", layer) + self._weight("b_in", layer)
        hidden = ACTIVATIONS[self.architecture.activation](hidden)
        return resid_mid + hidden @ self._weight("W_out", layer) + self._weight("b_out", layer)

    def unembed(self, resid_post: Tensor) -> Tensor:
        """Return the logits, of shape (..., vocabulary), from the stream after the last layer."""
        return self._norm(resid_post, "ln_final") @ self.weights["W_U"] + self.weights["b_U"]

    def _continue(self, tokens: Tensor, cache: dict[tuple[int, str], Tensor]) -> Tensor:
        """Return the last position's logits. `cache` has the keys and values so far, and gains the new ones."""
        done = cache[0, "K"].shape[2] if cache else 0
        for position in range(done, tokens.shape[1]):
            place = self.weights["W_pos"][position].expand(len(tokens), 1, -1)
            stream = self.weights["W_E"][tokens[:, position, None]] + place
            for layer in range(self.architecture.layers):
                seen = place if self.architecture.lag_only else stream
                new_key = self._project(seen, "K", layer)
                new_value = self._project(stream, "V", layer)
                for kind, new in (("K", new_key), ("V", new_value)):
                    cache[layer, kind] = torch.cat([cache[layer, kind], new], 2) if position else new
                mixed = F.scaled_dot_product_attention(
                    self._project(seen, "Q", layer), cache[layer, "K"], cache[layer, "V"]
                )
                stream = self.resid_post(self._write(stream, mixed.transpose(1, 2), layer), layer=layer)
        return self.unembed(stream[:, 0])

    def _attend(self, stream: Tensor, layer: int, pattern: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Return the heads' mixed values, and the stream once they are written into it."""
        if pattern is None:
            pattern = self._pattern(stream, layer)
        mixed = (pattern @ self._project(stream, "V", layer)).transpose(1, 2)
        return mixed, self._write(stream, mixed, layer)

    def _write(self, stream: Tensor, mixed: Tensor, layer: int) -> Tensor:
        return stream + torch.einsum("bphk,hkw->bpw", mixed, self._weight("W_O", layer)) + self._weight("b_O", layer)

    def _pattern(self, stream: Tensor, layer: int, positions: Tensor | None = None) -> Tensor:
        batch, length, _ = stream.shape
        in_order = self.weights["W_pos"][None, :length]
        seen = in_order if self.architecture.lag_only else stream
        if positions is not None:
            seen = seen - in_order + self.weights["W_pos"][positions]
        queries, keys = self._project(seen, "Q", layer), self._project(seen, "K", layer)
        scores = queries @ keys.mT / math.sqrt(self.architecture.head_width)
        future = torch.ones(length, length, dtype=torch.bool, device=scores.device).triu(1)
        return scores.masked_fill(future, -math.inf).softmax(-1).expand(batch, -1, -1, -1)

    def _project(self, stream: Tensor, kind: str, layer: int) -> Tensor:
        projected = torch.einsum("bsw,hwk->bhsk", self._norm(stream, "ln1", layer), self._weight(f"W_{kind}", layer))
        return projected + self._weight(f"b_{kind}", layer)[:, None]

    def _norm(self, stream: Tensor, name: str, layer: int = 0) -> Tensor:
        if not self.architecture.layer_norm:
            return stream
        gain, bias = self._weight(f"{name}_w", layer), self._weight(f"{name}_b", layer)
        return F.layer_norm(stream, stream.shape[-1:], gain, bias, self.architecture.epsilon)

    def _weight(self, name: str, layer: int) -> Tensor:
        return self.weights[weight_name(name, layer)]


def untrained(architecture: Architecture, seed: int = 0, init: Init = "small", one_hot: bool = False) -> Transformer:
    """Return a model with matrices from U(-0.02, 0.02) or N(0, 0.8^2 / width) (Appendix G)."""
    random, weights = np.random.default_rng(seed), blank_weights(architecture)
    spread = 0.8 / math.sqrt(architecture.width)
    for name, shape in weight_shapes(architecture).items():
        if "W_" in name:
            weights[name] = random.uniform(-0.02, 0.02, shape) if init == "small" else random.normal(0, spread, shape)
    if one_hot:
        weights["W_E"] = np.eye(architecture.vocabulary, architecture.width)
    return Transformer(architecture, as_tensors(weights))


def blank_weights(architecture: Architecture) -> dict[str, Floats]:
    """Return weights with LayerNorm's gains at 1, and all else at 0."""
    shapes = weight_shapes(architecture)
    return {name: np.full(shape, float(name.endswith("_w"))) for name, shape in shapes.items()}


def as_tensors(weights: Mapping[str, Floats]) -> dict[str, Tensor]:
    return {name: torch.from_numpy(array).float() for name, array in weights.items()}
