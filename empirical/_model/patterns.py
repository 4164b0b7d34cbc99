"""Reading and editing the attention patterns of any PyTorch model, with no knowledge of its layout.

Nearly every transformer makes a pattern in one of two calls: `scaled_dot_product_attention`, or a softmax whose result
is square and causal. A `TorchFunctionMode` sees both, in the order of the layers, and can hand back another pattern.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

from spectral import InputError

PatternChange: TypeAlias = Callable[[int, Tensor], Tensor]
"""From a layer's number and its pattern, of shape (batch, head, destination, source), to the pattern to use."""

_SOFTMAXES = (F.softmax, torch.softmax, Tensor.softmax, torch.special.softmax)


@dataclass(frozen=True)
class PatternEdit:
    """A change to the patterns of some layers. The other layers need not form theirs."""

    change: PatternChange
    layers: frozenset[int]

    def __call__(self, layer: int, pattern: Tensor) -> Tensor:
        """Return the pattern that the layer is to use. The change sees it in at least float32."""
        if layer not in self.layers:
            return pattern
        changed = self.change(layer, _precise(pattern))
        if not isinstance(changed, Tensor) or changed.shape != pattern.shape:
            raise InputError(f"an edit must return a tensor of the pattern's shape, {tuple(pattern.shape)}")
        return changed.to(pattern)

    def then(self, later: "PatternEdit") -> "PatternEdit":
        """Return the edit that makes this change first, and the later one to its result."""
        return PatternEdit(lambda layer, pattern: later(layer, self(layer, pattern)), self.layers | later.layers)


NO_EDIT = PatternEdit(lambda _, pattern: pattern, frozenset())


def mix_pattern(pattern: Tensor, matrix: Tensor) -> Tensor:
    """Return the pattern that `mix_heads` defines, for a matrix (heads, heads + 1). Gradients flow to both."""
    matrix = matrix.to(pattern)
    of_heads, of_current, sums = matrix[:, :-1], matrix[:, -1:], pattern.sum(-1)
    mixed = (of_heads @ pattern.flatten(2)).view(pattern.shape)
    mixed.diagonal(dim1=-2, dim2=-1).add_(of_current)
    mixed[..., 0].add_(sums - of_heads @ sums - of_current)
    return mixed


class PatternHook(TorchFunctionMode):
    """While it is entered, passes each attention pattern of one forward pass through an edit.

    `heads_by_layer` is needed unless the batch is one sequence, as some models fold batch and head into one axis.
    """

    def __init__(self, edit: PatternEdit, tokens: Tensor, heads_by_layer: Sequence[int] | None = None) -> None:
        super().__init__()
        self._edit, self._heads_by_layer = edit, heads_by_layer
        self._batch, self._length = tokens.shape
        self.seen = 0
        """How many patterns the model has made so far."""
        self.projected: Tensor | None = None
        """The input of the latest linear map, which `nn.MultiheadAttention` shows to no other hook."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func is F.scaled_dot_product_attention:
            return self._attend(*args, **kwargs)
        if func is F.multi_head_attention_forward:
            return self._look_inside(func, types, args, kwargs)
        if func is F.linear and args:
            self.projected = args[0]
        result = func(*args, **kwargs)
        return self._edited(result) if func in _SOFTMAXES and self._is_pattern(result) else result

    def _is_pattern(self, weights: Tensor) -> bool:
        """Return whether a softmax is over the positions, and the first of them sees no other."""
        return weights.shape[-2:] == (self._length, self._length) and not (weights[..., 0, 1:] > 0).any()

    def _edited(self, weights: Tensor) -> Tensor:
        """Return the next layer's weights after the edit, laid out as the model had them."""
        layer, self.seen = self.seen, self.seen + 1
        if layer not in self._edit.layers:
            return weights
        matrices = math.prod(weights.shape[:-2])
        heads = matrices if self._heads_by_layer is None else self._heads_by_layer[layer]
        shape = (self._batch, heads, self._length, self._length)
        if matrices == self._batch * heads:
            return self._edit(layer, weights.reshape(shape)).reshape(weights.shape)
        # All sequences share one pattern, as where queries and keys see positions alone.
        for_each = weights.reshape(shape[1:]).expand(shape).contiguous()
        return self._edit(layer, for_each).reshape(self._batch, *weights.squeeze(0).shape)

    def _attend(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        attn_mask: Tensor | None = None,
        dropout_p: float = 0.0,
        is_causal: bool = False,
        scale: float | None = None,
        enable_gqa: bool = False,
    ) -> Tensor:
        """Stand in for `scaled_dot_product_attention`, which is left to serve a layer that is not edited."""
        is_layer = query.shape[-2] == key.shape[-2] == self._length
        if not is_layer or self.seen not in self._edit.layers:
            self.seen += is_layer
            return F.scaled_dot_product_attention(
                query, key, value, attn_mask, dropout_p, is_causal, scale=scale, enable_gqa=enable_gqa
            )
        if enable_gqa:
            key, value = (part.repeat_interleave(query.shape[-3] // part.shape[-3], -3) for part in (key, value))
        scores = (_precise(query) * (query.shape[-1] ** -0.5 if scale is None else scale)) @ _precise(key).mT
        if is_causal:
            scores += scores.new_full(scores.shape[-2:], -math.inf).triu(1)
        if attn_mask is not None:
            scores += torch.where(attn_mask, 0.0, -math.inf) if attn_mask.dtype == torch.bool else attn_mask
        return (self._edited(scores.softmax(-1)) @ _precise(value)).to(value.dtype)

    def _look_inside(self, func: Any, types: Any, args: Any, kwargs: Any) -> Any:
        """Call a function of torch whose inner calls a mode would otherwise not see."""
        if not hasattr(torch.overrides, "redispatch_function"):
            raise InputError(
                f"torch {torch.__version__} hides the patterns of nn.MultiheadAttention, as it has no "
                "torch.overrides.redispatch_function; upgrade to torch 2.13"
            )
        with self:
            return torch.overrides.redispatch_function(func, types, args, kwargs)


def _precise(tensor: Tensor) -> Tensor:
    return tensor.to(torch.promote_types(tensor.dtype, torch.float32))
