"""Reading and editing the attention patterns of any PyTorch model, with no knowledge of its layout.

Nearly every transformer makes a pattern in one of two calls: `scaled_dot_product_attention`, or a softmax whose result
is square and causal. A `TorchFunctionMode` sees both, in the order of the layers, and can hand back another pattern.
"""

import contextlib
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

from spectral import InputError

PatternChange: TypeAlias = Callable[[int, Tensor], Tensor]
"""From a layer's number and its pattern, of shape (batch, head, destination, source), to the pattern to use."""

_SOFTMAXES = (F.softmax, torch.softmax, Tensor.softmax, torch.special.softmax)
_PRODUCTS = ("matmul", "bmm", "einsum", "scaled_dot_product_attention")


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


class Layout(NamedTuple):
    """The heads and the layer of each call that makes patterns. Where each head is a module, a layer takes several."""

    heads: Sequence[int]
    layers: Sequence[int]
    heads_first: bool = False
    """Whether the heads' axis comes before the batch's."""


class _Again(Exception):
    """The forward pass has to start over."""


class PatternHook(TorchFunctionMode):
    """Passes each attention pattern of one forward pass through an edit."""

    def __init__(self, edit: PatternEdit, tokens: Tensor, layout: Layout) -> None:
        super().__init__()
        self._edit, self._layout = edit, layout
        self._batch, self._length = tokens.shape
        self._gathered: list[Tensor] = []
        self._edited: dict[int, Tensor] = {}
        self.calls = 0
        self.projected = torch.empty(0)
        """The input of the latest linear map, which `nn.MultiheadAttention` shows to no other hook."""

    @property
    def layer(self) -> int:
        """The layer of the next pattern."""
        layers = self._layout.layers
        return layers[self.calls] if self.calls < len(layers) else layers[-1] + 1

    def run(self, forward: Callable[[], Tensor]) -> Tensor:
        """Return the logits. An edit needs all of a layer's heads, so a layer of several calls is run twice."""
        while True:
            self.calls = 0
            with contextlib.suppress(_Again), self:
                return forward()

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func is F.scaled_dot_product_attention:
            return self._attend(*args, **kwargs)
        if func is F.multi_head_attention_forward:
            if not hasattr(torch.overrides, "redispatch_function"):
                raise InputError(f"torch {torch.__version__} hides nn.MultiheadAttention's patterns; upgrade to 2.13")
            with self:  # A mode would otherwise not see the calls inside it.
                return torch.overrides.redispatch_function(func, types, args, kwargs)
        if func is F.linear and args:
            self.projected = args[0]
        result = func(*args, **kwargs)
        if func in _SOFTMAXES:
            source = args[1] if len(args) > 1 else kwargs.get("dim")
            return self._after_softmax(result, -1 if source is None else source)
        return result

    def _after_softmax(self, weights: Tensor, source: int) -> Tensor:
        """Edit the weights if they are a pattern: along some axis of positions, the first sees no other."""
        for destination in reversed(range(weights.ndim)):
            if destination != source % weights.ndim:
                square = weights.movedim((destination, source), (-2, -1))
                if square.shape[-2:] == (self._length, self._length) and not (square[..., 0, 1:] > 0).any():
                    return self._through_edit(square).movedim((-2, -1), (destination, source)).contiguous()
        return weights

    def _through_edit(self, weights: Tensor) -> Tensor:
        """Return the next call's weights after the edit, laid out as the model had them."""
        call, layer = self.calls, self.layer
        self.calls += 1
        if layer not in self._edit.layers:
            return weights
        heads, square = self._layout.heads[call], weights.shape[-2:]
        is_shared = weights.numel() == heads * square.numel() and self._batch > 1  # As where it sees positions alone.
        pattern = weights.reshape(heads, -1, *square).transpose(0, 1) if self._layout.heads_first else weights
        pattern = pattern.reshape(1 if is_shared else self._batch, heads, *square)
        pattern = self._edit_call(call, layer, pattern.expand(self._batch, -1, -1, -1).contiguous())
        shape = (self._batch, *weights.squeeze(0).shape) if is_shared else weights.shape
        return (pattern.transpose(0, 1) if self._layout.heads_first else pattern).reshape(shape)

    def _edit_call(self, call: int, layer: int, pattern: Tensor) -> Tensor:
        if len(set(self._layout.layers)) == len(self._layout.layers):
            return self._edit(layer, pattern)
        if call in self._edited:
            return self._edited[call]
        self._gathered.append(pattern)
        if self.layer == layer:
            return pattern
        edited = self._edit(layer, torch.cat(self._gathered, 1))
        parts = edited.split([part.shape[1] for part in self._gathered], 1)
        self._edited.update(enumerate(parts, self.calls - len(parts)))
        self._gathered = []
        raise _Again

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
        if not is_layer or self.layer not in self._edit.layers:
            self.calls += is_layer
            return F.scaled_dot_product_attention(
                query, key, value, attn_mask, dropout_p, is_causal, scale=scale, enable_gqa=enable_gqa
            )
        if enable_gqa:
            key = key.repeat_interleave(query.shape[-3] // key.shape[-3], -3)
            value = value.repeat_interleave(query.shape[-3] // value.shape[-3], -3)
        query_scale = query.shape[-1] ** -0.5 if scale is None else scale
        scores = (_precise(query) * query_scale) @ _precise(key).mT
        if is_causal:
            scores += scores.new_full(scores.shape[-2:], -math.inf).triu(1)
        if attn_mask is not None:
            scores += torch.where(attn_mask, 0.0, -math.inf) if attn_mask.dtype == torch.bool else attn_mask
        return (self._through_edit(scores.softmax(-1)) @ _precise(value)).to(value.dtype)


class Survey(PatternHook):
    """Finds the heads of each call on one sequence. It can spoil one call's weights, to see which others follow."""

    def __init__(self, tokens: Tensor, spoilt: int | None = None) -> None:
        calls = range(2**14)
        super().__init__(PatternEdit(NO_EDIT.change, frozenset(calls)), tokens, Layout((), calls))
        self._spoilt, self.heads = spoilt, list[int]()
        self.mixed: dict[int, Tensor] = {}
        """The first product after each call, which is that of its weights and its values."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = super().__torch_function__(func, types, args, kwargs)
        if getattr(func, "__name__", "").strip("_") in _PRODUCTS and self.calls - 1 not in self.mixed:
            self.mixed[self.calls - 1] = result.clone()
        return result

    def _through_edit(self, weights: Tensor) -> Tensor:
        self.heads.append(math.prod(weights.shape[:-2]))
        self.calls += 1
        return weights * torch.nan if self.calls - 1 == self._spoilt else weights


def _precise(tensor: Tensor) -> Tensor:
    return tensor.to(torch.promote_types(tensor.dtype, torch.float32))
