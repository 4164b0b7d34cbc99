"""The paper's transformer (Appendix L): one pre-norm block, laid out as in TransformerLens."""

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
    """The sizes of a transformer. BOS is the last token id."""

    vocabulary: int
    context: int
    width: int
    heads: int
    head_width: int
    mlp_width: int
    """0 for an attention-only model."""
    lag_only: bool = False
    """Whether queries and keys see positions alone."""
    activation: str = "relu"


def weight_shapes(a: Architecture) -> dict[str, tuple[int, ...]]:
    """The name and shape of every weight."""
    d, h, k, m = a.width, a.heads, a.head_width, a.mlp_width
    shapes: dict[str, tuple[int, ...]] = {"W_E": (a.vocabulary, d), "W_pos": (a.context, d)}
    shapes |= {"ln1_w": (d,), "ln1_b": (d,), "W_Q": (h, d, k), "W_K": (h, d, k), "W_V": (h, d, k)}
    shapes |= {"b_Q": (h, k), "b_K": (h, k), "b_V": (h, k), "W_O": (h, k, d), "b_O": (d,)}
    if m:
        shapes |= {"ln2_w": (d,), "ln2_b": (d,), "W_in": (d, m), "b_in": (m,), "W_out": (m, d), "b_out": (d,)}
    return shapes | {"ln_final_w": (d,), "ln_final_b": (d,), "W_U": (d, a.vocabulary), "b_U": (a.vocabulary,)}


class Transformer(nn.Module):
    """Embeddings, one attention layer, an optional MLP and an unembedding. Vectors are rows.

    Tokens have shape (batch, position) and start with BOS. `weights` holds the parameters under their
    TransformerLens names, such as `weights["W_Q"]` of shape (heads, width, head width).
    """

    architecture: Architecture
    weights: nn.ParameterDict

    def __init__(self, architecture: Architecture, weights: Mapping[str, Tensor]) -> None:
        super().__init__()
        self.architecture = architecture
        self.weights = nn.ParameterDict({name: nn.Parameter(weights[name]) for name in weight_shapes(architecture)})

    def forward(self, tokens: Tensor) -> Tensor:
        """Logits, of shape (batch, position, vocabulary)."""
        return self.unembed(self.resid_post(self.resid_mid(tokens)))

    def resid_pre(self, tokens: Tensor) -> Tensor:
        """(batch, position, width)"""
        return self.weights["W_E"][tokens] + self.weights["W_pos"][: tokens.shape[1]]

    def pattern(self, tokens: Tensor, positions: Tensor | None = None) -> Tensor:
        """A^(h)_(d,s), of shape (batch, head, destination, source). `positions` replaces 0, 1, 2, ... for QK."""
        length = tokens.shape[1]
        seen = self.weights["W_pos"][None, :length] if positions is None else self.weights["W_pos"][positions]
        if not self.architecture.lag_only:
            seen = seen + self.weights["W_E"][tokens]
        scores = self._project(seen, "Q") @ self._project(seen, "K").mT / math.sqrt(self.architecture.head_width)
        future = torch.ones(length, length, dtype=torch.bool, device=scores.device).triu(1)
        return scores.masked_fill(future, -math.inf).softmax(-1).expand(len(tokens), -1, -1, -1)

    def values(self, tokens: Tensor) -> Tensor:
        """v^(h)_s before W_O, of shape (batch, head, source, head width)."""
        return self._project(self.resid_pre(tokens), "V")

    def resid_mid(self, tokens: Tensor, pattern: Tensor | None = None) -> Tensor:
        """The residual stream after attention (Eq. 25), with the model's own pattern unless one is given."""
        mixed = (self.pattern(tokens) if pattern is None else pattern) @ self.values(tokens)
        return self.resid_pre(tokens) + written(self, mixed) + self.weights["b_O"]

    def resid_post(self, resid_mid: Tensor) -> Tensor:
        """The residual stream after the MLP."""
        if not self.architecture.mlp_width:
            return resid_mid
        hidden = self._norm(resid_mid, "ln2") @ self.weights["W_in"] + self.weights["b_in"]
        hidden = ACTIVATIONS[self.architecture.activation](hidden)
        return resid_mid + hidden @ self.weights["W_out"] + self.weights["b_out"]

    def unembed(self, resid_post: Tensor) -> Tensor:
        return self._norm(resid_post, "ln_final") @ self.weights["W_U"] + self.weights["b_U"]

    def _project(self, resid: Tensor, kind: str) -> Tensor:
        projected = torch.einsum("bsw,hwk->bhsk", self._norm(resid, "ln1"), self.weights[f"W_{kind}"])
        return projected + self.weights[f"b_{kind}"][:, None]

    def _norm(self, resid: Tensor, name: str) -> Tensor:
        return F.layer_norm(resid, resid.shape[-1:], self.weights[f"{name}_w"], self.weights[f"{name}_b"], EPSILON)


def written(model: Transformer, mixed: Tensor) -> Tensor:
    """What all heads add to the stream, for mixed values of shape (batch, head, destination, head width)."""
    return torch.einsum("bhdk,hkw->bdw", mixed, model.weights["W_O"])


def untrained(architecture: Architecture, seed: int = 0, init: Init = "small", one_hot: bool = False) -> Transformer:
    """Matrices from U(-0.02, 0.02) or N(0, 0.8^2 / width) (Appendix G)."""
    random, weights = np.random.default_rng(seed), blank_weights(architecture)
    spread = 0.8 / math.sqrt(architecture.width)
    for name, shape in weight_shapes(architecture).items():
        if name.startswith("W_"):
            weights[name] = random.uniform(-0.02, 0.02, shape) if init == "small" else random.normal(0, spread, shape)
    if one_hot:
        weights["W_E"] = np.eye(architecture.vocabulary, architecture.width)
    return Transformer(architecture, as_tensors(weights))


def blank_weights(architecture: Architecture) -> dict[str, Floats]:
    """LayerNorm's gains at 1, and all else at 0."""
    return {name: np.full(shape, float(name.endswith("_w"))) for name, shape in weight_shapes(architecture).items()}


def as_tensors(weights: Mapping[str, Floats]) -> dict[str, Tensor]:
    return {name: torch.from_numpy(array).float() for name, array in weights.items()}
