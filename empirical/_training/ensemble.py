"""The loss of many transformers at once, in batched products. It equals that of `Transformer`, computed faster.

Where tokens and heads are few, the first layer works on a small basis (`first_attention`). Other layers work on the
stream itself. Their patterns have the axes (source, destination * heads), as softmax is far faster off the last axis.
"""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from empirical._model.transformer import EPSILON, Transformer, weight_name
from empirical._training.batches import Batch
from empirical._training.by_hand import Tail, tail_gradients
from empirical._training.first_attention import after_norm, first_attention, norm_scale, without_mean
from empirical._training.stacking import column_count, head_layout, merge_heads, split_heads

_BASIS_PER_WIDTH = 3  # A basis of more than this many times the width costs more than the stream that it stands for.
_BASIS_PER_WIDTH_BY_HAND = {torch.float32: 1, torch.bfloat16: 1.25}  # Up to here, gradients by hand are the quicker.


class Ensemble:
    """Models of one depth that differ only in their weights and head counts.

    Each of `weights` has shape (models, rows, columns), in the layout of `stacking`.
    """

    def __init__(self, models: Sequence[Transformer], device: torch.device, mlp_dtype: torch.dtype) -> None:
        self._architectures = [model.architecture for model in models]
        self._sizes = sizes = self._architectures[0]
        self._mlp_dtype = mlp_dtype
        self._layouts = [head_layout(self._architectures, layer, device) for layer in range(sizes.layers)]
        merged = [merge_heads(model, column_count(self._architectures)) for model in models]
        self.weights = {name: torch.stack([w[name] for w in merged]).to(device).requires_grad_() for name in merged[0]}
        basis_size = (sizes.vocabulary + sizes.context) * (1 + self._layouts[0].value_mask.shape[1])
        self._on_basis = basis_size <= _BASIS_PER_WIDTH * sizes.width
        self._mlp_on_basis = sizes.mlp_width > 0 and basis_size <= sizes.width
        one_block_on_cpu = sizes.mlp_width > 0 and sizes.layers == 1 and device.type == "cpu"
        self._by_hand = one_block_on_cpu and basis_size <= _BASIS_PER_WIDTH_BY_HAND[mlp_dtype] * sizes.width

    def model(self, index: int) -> Transformer:
        """Return a copy of one member."""
        architecture = self._architectures[index]
        merged = {name: weight[index].detach() for name, weight in self.weights.items()}
        return Transformer(architecture, split_heads(merged, architecture))

    def gradients(self, batch: Batch, nudge: Tensor, weights: Sequence[Tensor]) -> tuple[Tensor, ...]:
        """Return the gradients of `loss` with respect to some of the weights."""
        if not self._by_hand:
            return torch.autograd.grad(self.loss(batch, nudge), weights)
        terms, basis = self._first_attention(batch, nudge)
        w = self.weights
        writing = w["W_out"].to(self._mlp_dtype)
        tail = Tail(terms, basis, self._reading(basis), writing, w["b_out"], *self._unembedding(batch))
        return torch.autograd.grad(tail, weights, tail_gradients(tail, batch.targets))

    def loss(self, batch: Batch, nudge: Tensor) -> Tensor:
        """Return the sum of the models' cross-entropies. `nudge` is added to each head's score at its own lag."""
        if self._on_basis:
            resid = self._first_mlp(*self._first_attention(batch, nudge))  # (models, rows, width)
        else:
            resid = torch.bmm(batch.inputs.mT, torch.cat([self.weights["W_E"], self.weights["W_pos"]], 1))
        for layer in range(1 if self._on_basis else 0, self._sizes.layers):
            resid = self._attention(resid, layer, batch, nudge)
            if self._sizes.mlp_width:
                resid = self._mlp(resid, layer)
        unembedding, bias = self._unembedding(batch)
        logits = torch.baddbmm(bias.mT, _standardise(resid), unembedding.mT).mT
        return -(logits.log_softmax(1) * batch.targets).sum()

    def _first_attention(self, batch: Batch, nudge: Tensor) -> tuple[Tensor, Tensor]:
        layout, context = self._layouts[0], self._sizes.context
        bias = torch.addcmul(layout.causal, nudge, layout.own_lag[0])  # The first layer's is the same in all models.
        by_head = bias.view(context, context, -1).permute(2, 0, 1)
        return first_attention(self.weights, layout, batch, by_head, self._sizes.lag_only)

    def _first_mlp(self, terms: Tensor, basis: Tensor) -> Tensor:
        """Return the stream after the first block, from its terms and basis before the MLP."""
        resid = torch.bmm(terms.mT, basis)
        if not self._mlp_on_basis:
            return self._mlp(resid, 0) if self._sizes.mlp_width else resid
        variance = (torch.bmm(torch.bmm(basis, basis.mT), terms) * terms).sum(1, keepdim=True) / self._sizes.width
        weight, dtype = self._reading(basis), self._mlp_dtype
        inputs = F.pad(terms * norm_scale(variance), (0, 0, 0, weight.shape[1] - terms.shape[1]), value=1)
        hidden = torch.bmm(inputs.mT.to(dtype), weight).relu_()
        return resid + self.weights["b_out"] + torch.bmm(hidden, self.weights["W_out"].to(dtype))

    def _reading(self, basis: Tensor) -> Tensor:
        """Return what each neuron of the first MLP reads from each basis vector, then its bias, then rows of 0s."""
        w, dtype = self.weights, self._mlp_dtype
        images, bias = after_norm(basis, w["ln2_w"], w["ln2_b"], w["W_in"].to(dtype), w["b_in"].to(dtype))
        spare = -(basis.shape[1] + 1) % 8  # Matrix units, on a GPU or a CPU, are slower on other sizes.
        return torch.cat([images, F.pad(bias, (0, 0, 0, spare))], 1)

    def _unembedding(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Return the weight (vocabulary, width) and the bias (vocabulary, 1 or rows) that read the normed stream."""
        weight, bias = self._folded("ln_final", "U", 0)
        return without_mean(weight.mT), bias.mT + batch.offsets if batch.offsets.numel() else bias.mT

    def _attention(self, resid: Tensor, layer: int, batch: Batch, nudge: Tensor) -> Tensor:
        """Return the stream after a layer's attention. Only the mixing is done for every position."""
        layout, context = self._layouts[layer], self._sizes.context
        models, rows, _ = resid.shape
        sequences, columns = len(batch.row_of_position) // (models * context), layout.value_mask.shape[-1]
        weight, bias = self._folded("ln1", "QKV", layer)
        score_bias = torch.addcmul(layout.causal, nudge, layout.own_lag)

        def by_sequence(weight: Tensor, bias: Tensor) -> Tensor:
            """Project the rows, and return the result as (models, sequences, context, columns)."""
            projected = torch.baddbmm(bias, _standardise(resid), weight).flatten(0, 1)
            return projected.index_select(0, batch.row_of_position).view(models, sequences, context, -1)

        if self._sizes.lag_only:
            queries, keys, _ = torch.baddbmm(bias, _standardise(self.weights["W_pos"]), weight)[:, None].chunk(3, -1)
            values = by_sequence(weight[..., 2 * columns :], bias[..., 2 * columns :])
            pattern = _for_each_sequence(_pattern(queries, keys, layout.key_mask, score_bias), sequences)
        else:
            queries, keys, values = by_sequence(weight, bias).chunk(3, -1)
            pattern = _pattern(queries, keys, layout.key_mask, score_bias)

        # Every head mixes all the columns, and then keeps its own.
        mixed = torch.bmm(pattern.mT, values.flatten(0, 1)).view(models * sequences * context, -1)
        mixed = mixed.index_select(0, batch.position_of_row).view(models, rows, -1, columns)
        mixed = (mixed * layout.value_mask.transpose(1, 2)).sum(2)
        return torch.baddbmm(resid + self._weight("b_O", layer), mixed, self._weight("W_O", layer))

    def _mlp(self, resid: Tensor, layer: int) -> Tensor:
        """Return the stream after a layer's MLP."""
        dtype = self._mlp_dtype
        weight, bias = self._folded("ln2", "in", layer)
        hidden = torch.baddbmm(bias.to(dtype), _standardise(resid).to(dtype), weight.to(dtype)).relu_()
        return resid + self._weight("b_out", layer) + torch.bmm(hidden, self._weight("W_out", layer).to(dtype))

    def _folded(self, norm: str, projection: str, layer: int) -> tuple[Tensor, Tensor]:
        """Return a projection's weight and bias, with the gain and shift of the LayerNorm before it taken in."""
        gain, shift = self._weight(f"{norm}_w", layer), self._weight(f"{norm}_b", layer)
        weight, bias = self._weight(f"W_{projection}", layer), self._weight(f"b_{projection}", layer)
        return gain.mT * weight, torch.baddbmm(bias, shift, weight)

    def _weight(self, name: str, layer: int) -> Tensor:
        return self.weights[weight_name(name, layer)]


def _pattern(queries: Tensor, keys: Tensor, key_mask: Tensor, bias: Tensor) -> Tensor:
    """Return the attention of queries on keys, which both have the shape (models, sequences, context, columns)."""
    asked = queries[:, :, :, None] * key_mask.transpose(1, 2)[:, None]  # Each head asks with its own columns.
    scores = keys @ asked.flatten(2, 3).mT + bias[:, None]
    return scores.flatten(0, 1).softmax(1)


def _for_each_sequence(pattern: Tensor, sequences: int) -> Tensor:
    """Repeat each model's one pattern for all its sequences."""
    return pattern[:, None].expand(-1, sequences, -1, -1).flatten(0, 1)


def _standardise(resid: Tensor) -> Tensor:
    return F.layer_norm(resid, resid.shape[-1:], eps=EPSILON)
