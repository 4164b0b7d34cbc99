"""The loss of many transformers at once, in batched products. It equals that of `Transformer`, computed faster.

The first layer sees only *embeddings*, of tokens and positions. So its stream is a combination of those and of their
images under each head. Where that basis is small, the weights are applied to it once, and each row of the batch needs
only its coefficients. Rows then run along the last axis, where elementwise work is fastest.

Other layers work on the stream itself. Their patterns have the axes (source, destination * heads), as softmax is far
faster off the last axis.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from empirical._model.transformer import EPSILON, Architecture, Transformer, weight_name, weight_shapes
from empirical._training.batches import Batch
from empirical._training.by_hand import Tail, norm_scale, tail_gradients

_BASIS_PER_WIDTH = 3  # A basis of more than this many times the width costs more than the stream that it stands for.
_BASIS_PER_WIDTH_BY_HAND = {torch.float32: 1, torch.bfloat16: 1.25}  # Up to here, gradients by hand are the quicker.
_NEVER = -1e30  # A score that gets no attention. Unlike minus infinity, it can be multiplied by 0.


class _HeadLayout(NamedTuple):
    """Where one layer's heads lie in each model. `heads` is the most that any of the models has there."""

    value_mask: Tensor
    """(models, heads, 1, columns): 1 on a head's own columns. It is all 0 for a head that a model lacks."""
    key_mask: Tensor
    """The same, over the square root of the head width."""
    causal: Tensor
    """(source, destination * heads), like the scores: far below any score where the source is in the future."""
    own_lag: Tensor
    """(models, source, destination * heads): 1 at the lag that each head is nudged towards."""


class Ensemble:
    """Models of one depth that differ only in their weights and head counts.

    Each of `weights` has shape (models, rows, columns), as checkpoints store it. A layer's heads lie side by side,
    padded with zeros, and its queries, keys and values are one matrix `W_QKV` and one bias `b_QKV`.
    """

    def __init__(self, models: Sequence[Transformer], device: torch.device, mlp_dtype: torch.dtype) -> None:
        self._architectures = [model.architecture for model in models]
        self._sizes = sizes = self._architectures[0]
        self._mlp_dtype = mlp_dtype
        self._layouts = [_head_layout(self._architectures, layer, device) for layer in range(sizes.layers)]
        merged = [merge_heads(model, _column_count(self._architectures)) for model in models]
        self.weights: dict[str, Tensor] = {}
        for name in merged[0]:
            stacked = torch.stack([w[name] for w in merged])
            self.weights[name] = stacked.to(device).requires_grad_()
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
            embeddings = torch.cat([self.weights["W_E"], self.weights["W_pos"]], 1)
            resid = torch.bmm(batch.inputs.mT, embeddings)
        for layer in range(1 if self._on_basis else 0, self._sizes.layers):
            resid = self._attention(resid, layer, batch, nudge)
            if self._sizes.mlp_width:
                resid = self._mlp(resid, layer)
        unembedding, bias = self._unembedding(batch)
        logits = torch.baddbmm(bias.mT, _standardise(resid), unembedding.mT).mT
        return -(logits.log_softmax(1) * batch.targets).sum()

    def _first_attention(self, batch: Batch, nudge: Tensor) -> tuple[Tensor, Tensor]:
        """Return the stream `terms.mT @ basis`: terms (models, vectors, rows), and basis vectors of mean 0."""
        w, layout, vocabulary, context = self.weights, self._layouts[0], self._sizes.vocabulary, self._sizes.context
        own_lag = layout.own_lag[0]  # The first layer's is the same in all models.
        score_bias = torch.addcmul(layout.causal, nudge, own_lag).view(context, context, -1).permute(2, 0, 1)
        (models, embedding_count, rows), heads = batch.inputs.shape, len(score_bias)
        embeddings = _without_mean(torch.cat([w["W_E"], w["W_pos"]], 1))
        projected, biases = _after_norm(embeddings, w["ln1_w"], w["ln1_b"], w["W_QKV"], w["b_QKV"])
        queries, keys, values = projected.chunk(3, -1)
        query_bias, _, value_bias = biases.chunk(3, -1)  # A key's bias adds the same to all scores, so does nothing.

        # The rows of both circuits run over (head, embedding).
        keys_by_head = (keys[:, None] * layout.key_mask).flatten(1, 2)
        queries_and_bias = torch.cat([queries, query_bias], 1)
        qk, qk_bias = torch.bmm(keys_by_head, queries_and_bias.mT).split([embedding_count, 1], -1)
        values_by_head = (values[:, None] * layout.value_mask).flatten(1, 2)
        ov = torch.bmm(torch.cat([value_bias, values_by_head], 1), w["W_O"])
        ov_bias, ov = ov.split([1, heads * embedding_count], 1)

        # What LayerNorm multiplies by, for each source of each row.
        token_vectors, position_vectors = embeddings.split([vocabulary, context], 1)
        scale_table = norm_scale((position_vectors[:, :, None] + token_vectors[:, None]).square().mean(-1))
        scales = scale_table.gather(2, batch.prefixes)[:, None]  # (models, 1, source, rows)
        source_tokens = batch.prefixes[:, None].expand(-1, heads, -1, -1)
        own_position = batch.inputs[:, vocabulary:]

        # `asked` is what each query asks of each embedding: (models, heads, embeddings, queries).
        if self._sizes.lag_only:
            alone = norm_scale(position_vectors.square().mean(-1))
            asked = torch.addcmul(qk_bias, qk[..., vocabulary:], alone[:, None]).unflatten(1, (heads, -1))
            of_positions = asked[:, :, vocabulary:]
            by_position = torch.addcmul(score_bias, of_positions, alone[:, None, :, None]).softmax(2)
            pattern = torch.bmm(by_position.flatten(1, 2), own_position).view_as(source_tokens)
        else:
            own_scale = (scales[:, 0] * own_position).sum(1, keepdim=True)
            asked = torch.baddbmm(qk_bias, qk, batch.inputs * own_scale).unflatten(1, (heads, -1))
            of_tokens, of_positions = asked.split([vocabulary, context], 2)
            scores = of_tokens.gather(2, source_tokens) + of_positions
            pattern = torch.addcmul(score_bias @ own_position[0], scores, scales).softmax(2)

        weights = pattern * scales  # Each source adds its weight to its position's image, and to its token's.
        mixed = F.pad(weights, (0, 0, vocabulary, 0)).scatter_add_(2, source_tokens, weights)
        terms = torch.cat([batch.inputs, mixed.view(models, -1, rows)], 1)
        return terms, _without_mean(torch.cat([w["W_E"], w["W_pos"] + w["b_O"] + ov_bias, ov], 1))

    def _first_mlp(self, terms: Tensor, basis: Tensor) -> Tensor:
        """Return the stream after the first block, from its terms and basis before the MLP."""
        resid = torch.bmm(terms.mT, basis)
        if not self._mlp_on_basis:
            return self._mlp(resid, 0) if self._sizes.mlp_width else resid
        gram = torch.bmm(basis, basis.mT)
        variance = (torch.bmm(gram, terms) * terms).sum(1, keepdim=True) / self._sizes.width
        weight, dtype = self._reading(basis), self._mlp_dtype
        extra_rows = weight.shape[1] - terms.shape[1]
        inputs = F.pad(terms * norm_scale(variance), (0, 0, 0, extra_rows), value=1)
        hidden = torch.bmm(inputs.mT.to(dtype), weight).relu_()
        return resid + self.weights["b_out"] + torch.bmm(hidden, self.weights["W_out"].to(dtype))

    def _reading(self, basis: Tensor) -> Tensor:
        """Return what each neuron of the first MLP reads from each basis vector, then its bias, then rows of 0s."""
        w, dtype = self.weights, self._mlp_dtype
        images, bias = _after_norm(basis, w["ln2_w"], w["ln2_b"], w["W_in"].to(dtype), w["b_in"].to(dtype))
        spare = -(basis.shape[1] + 1) % 8  # Matrix units, on a GPU or a CPU, are slower on other sizes.
        return torch.cat([images, F.pad(bias, (0, 0, 0, spare))], 1)

    def _unembedding(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Return the weight (vocabulary, width) and the bias (vocabulary, 1 or rows) that read the normed stream."""
        weight, bias = self._folded("ln_final", "U", 0)
        return _without_mean(weight.mT), bias.mT + batch.offsets if batch.offsets.numel() else bias.mT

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
            of_positions = torch.baddbmm(bias, _standardise(self.weights["W_pos"]), weight)
            queries, keys, _ = of_positions[:, None].chunk(3, -1)
            values = by_sequence(weight[..., 2 * columns :], bias[..., 2 * columns :])
            pattern = _pattern(queries, keys, layout.key_mask, score_bias)
            pattern = pattern[:, None].expand(-1, sequences, -1, -1).flatten(0, 1)  # The same for every sequence.
        else:
            queries, keys, values = by_sequence(weight, bias).chunk(3, -1)
            pattern = _pattern(queries, keys, layout.key_mask, score_bias)

        # Every head mixes all the columns, and then keeps its own.
        mixed = torch.bmm(pattern.mT, values.flatten(0, 1)).view(models * sequences * context, -1)
        mixed = mixed.index_select(0, batch.position_of_row).view(models, rows, -1, columns)
        mixed = (mixed * layout.value_mask.transpose(1, 2)).sum(2)
        return torch.baddbmm(resid + self._weight("b_O", layer), mixed, self._weight("W_O", layer))

    def _mlp(self, resid: Tensor, layer: int) -> Tensor:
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


def _column_count(architectures: Sequence[Architecture]) -> int:
    """Return the columns that hold a layer's heads: the stream's width if they share that, or else all they need."""
    if all(a.head_width == a.width // max(a.heads_by_layer) for a in architectures):
        return architectures[0].width
    return max(max(a.heads_by_layer) * a.head_width for a in architectures)


def _head_layout(architectures: Sequence[Architecture], layer: int, device: torch.device) -> _HeadLayout:
    """Return the layout of one layer. A model's heads are nudged to lags 1, 2, ..., counting on from layer to layer."""
    context, columns = architectures[0].context, _column_count(architectures)
    heads = torch.arange(max(1, *(a.heads_by_layer[layer] for a in architectures)))
    lag = (torch.arange(context) - torch.arange(context)[:, None])[..., None]  # (source, destination, 1)

    masks, own_lags = [], []
    for a in architectures:
        owner = torch.arange(columns) // a.head_width
        masks.append((owner == heads[:, None]) & (owner < a.heads_by_layer[layer]))
        earlier_heads = sum(a.heads_by_layer[:layer])
        own_lags.append(lag == 1 + (earlier_heads + heads) % (context - 2))
    value_mask = torch.stack(masks)[:, :, None].float()
    root = torch.tensor([math.sqrt(a.head_width) for a in architectures])
    return _HeadLayout(
        value_mask=value_mask.to(device),
        key_mask=(value_mask / root[:, None, None, None]).to(device),
        causal=torch.where(lag < 0, _NEVER, 0).repeat_interleave(len(heads), -1).flatten(1).to(device),
        own_lag=torch.stack(own_lags).float().flatten(2).to(device),
    )


def merge_heads(model: Transformer, columns: int) -> dict[str, Tensor]:
    """Return a model's weights as an ensemble holds them."""
    merged = {name: weight.detach() for name, weight in model.weights.items()}
    for layer, heads in enumerate(model.architecture.heads_by_layer):
        spare = columns - heads * model.architecture.head_width
        matrices = [merged.pop(weight_name(f"W_{kind}", layer)).transpose(0, 1).flatten(1) for kind in "QKV"]
        biases = [merged.pop(weight_name(f"b_{kind}", layer)).flatten() for kind in "QKV"]
        output = merged.pop(weight_name("W_O", layer)).flatten(0, 1)
        padded = [F.pad(matrix, (0, spare)) for matrix in matrices]
        merged[weight_name("W_QKV", layer)] = torch.cat(padded, 1)
        merged[weight_name("b_QKV", layer)] = torch.cat([F.pad(bias, (0, spare)) for bias in biases])
        merged[weight_name("W_O", layer)] = F.pad(output, (0, 0, 0, spare))
    return {name: torch.atleast_2d(weight) for name, weight in merged.items()}


def split_heads(merged: dict[str, Tensor], architecture: Architecture) -> dict[str, Tensor]:
    """Return copies of one model's weights as `Transformer` takes them. This undoes `merge_heads`."""
    weights, head_width = dict(merged), architecture.head_width
    for layer, heads in enumerate(architecture.heads_by_layer):
        used = heads * head_width
        matrices = merged[weight_name("W_QKV", layer)].chunk(3, 1)
        biases = merged[weight_name("b_QKV", layer)].chunk(3, 1)
        for kind, matrix, bias in zip("QKV", matrices, biases, strict=True):
            by_head = matrix[:, :used].unflatten(1, (heads, head_width))
            weights[weight_name(f"W_{kind}", layer)] = by_head.transpose(0, 1)
            weights[weight_name(f"b_{kind}", layer)] = bias[:, :used]
        weights[weight_name("W_O", layer)] = merged[weight_name("W_O", layer)][:used]
    return {
        name: weights[name].reshape(shape).clone(memory_format=torch.contiguous_format)
        for name, shape in weight_shapes(architecture).items()
    }


def _pattern(queries: Tensor, keys: Tensor, key_mask: Tensor, bias: Tensor) -> Tensor:
    """Return the attention of queries on keys, which both have the shape (models, sequences, context, columns)."""
    asked = queries[:, :, :, None] * key_mask.transpose(1, 2)[:, None]  # Each head asks with its own columns.
    scores = keys @ asked.flatten(2, 3).mT + bias[:, None]
    return scores.flatten(0, 1).softmax(1)


def _after_norm(basis: Tensor, gain: Tensor, shift: Tensor, weight: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]:
    """Return what a LayerNorm and a projection make of each basis vector, and their joint bias, in its type."""
    normalised = torch.cat([basis * gain, shift], 1).to(weight.dtype)
    images, shifted = torch.bmm(normalised, weight).split([basis.shape[1], 1], 1)
    return images, shifted + bias


def _without_mean(vectors: Tensor) -> Tensor:
    """Return each vector less the mean of its entries, which no LayerNorm can see."""
    return vectors - vectors.mean(-1, keepdim=True)


def _standardise(resid: Tensor) -> Tensor:
    return F.layer_norm(resid, resid.shape[-1:], eps=EPSILON)
