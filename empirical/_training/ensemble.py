"""The loss of many transformers at once, in batched products. It equals that of `Transformer`, computed faster.

The first block sees only tokens and positions, so up to its MLP the residual stream is a combination of a few fixed
vectors: the embeddings, and their images under each head. Its weights are applied to that basis, and only the
coefficients are handled for each position. Later blocks have no such basis, and work on the stream itself.

Attention patterns have the axes (source, destination * heads), because softmax is far faster off the last axis.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from empirical._model.transformer import EPSILON, Transformer, weight_name
from empirical._training.batches import Batch
from empirical._training.stacking import column_count, head_layout, merge_heads, split_heads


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
        # The inputs of a sequence without tokens, which is what lag-only queries and keys see.
        self._positions = F.pad(torch.eye(sizes.context), (sizes.vocabulary, 0)).repeat(len(models), 1, 1).to(device)

    def model(self, index: int) -> Transformer:
        """Return a copy of one member."""
        architecture = self._architectures[index]
        merged = {name: weight[index].detach() for name, weight in self.weights.items()}
        return Transformer(architecture, split_heads(merged, architecture))

    def loss(self, batch: Batch, nudge: Tensor) -> Tensor:
        """Return the sum of the models' cross-entropies. `nudge` is added to each head's score at its own lag."""
        resid = self._first_mlp(*self._first_attention(batch, nudge))  # (models, rows, width)
        for layer in range(1, self._sizes.layers):
            resid = self._attention(resid, layer, batch, nudge)
            if self._sizes.mlp_width:
                resid = self._mlp(resid, layer)
        w = self.weights
        bias = torch.baddbmm(w["b_U"], w["ln_final_b"], w["W_U"])
        logits = torch.baddbmm(bias.mT, w["W_U"].mT * w["ln_final_w"], _standardise(resid).mT)
        return -(logits.log_softmax(1) * batch.targets.mT).sum()

    def _first_attention(self, batch: Batch, nudge: Tensor) -> tuple[Tensor, Tensor]:
        """Return the stream after the first attention at the batch's rows, as coefficients and their basis."""
        w, layout, context = self.weights, self._layouts[0], self._sizes.context
        models, positions, _ = batch.inputs.shape
        embeddings = torch.cat([w["W_E"], w["W_pos"]], 1)
        sources, projected = self._after_norm(batch.inputs, embeddings, "ln1", "QKV")
        sources = sources.view(-1, context, sources.shape[-1])
        queries, keys, values = projected.chunk(3, -1)

        # The rows of both circuits run over (head, basis vector).
        qk = torch.bmm((keys[:, None] * layout.key_mask).flatten(1, 2), queries.mT)
        ov = torch.bmm((values[:, None] * layout.value_mask).flatten(1, 2), w["W_O"])
        bias = torch.addcmul(layout.causal, nudge, layout.own_lag[0])  # The first layer's is the same in all models.
        if self._sizes.lag_only:
            seen, _ = self._after_norm(self._positions, embeddings, "ln1", "QKV")
            pattern = _for_each_sequence(_circuit_pattern(seen, qk, bias), positions // context)
        else:
            pattern = _circuit_pattern(sources, qk, bias)
        mixed = torch.bmm(pattern.mT, sources).view(models * positions, -1)

        terms = torch.cat([batch.inputs.flatten(0, 1), mixed], 1).index_select(0, batch.position_of_row)
        return terms.view(models, -1, terms.shape[1]), torch.cat([w["W_E"], w["W_pos"] + w["b_O"], ov], 1)

    def _first_mlp(self, terms: Tensor, basis: Tensor) -> Tensor:
        """Return the stream after the first block, from the stream `terms @ basis` before its MLP."""
        if not self._sizes.mlp_width:
            return torch.bmm(terms, basis)
        w, dtype = self.weights, self._mlp_dtype
        inputs, weight = self._after_norm(terms, basis, "ln2", "in", rows=terms.shape[1])
        spare = -inputs.shape[-1] % 8  # Products are fastest on whole SIMD vectors, and tensor cores need them.
        inputs, weight = F.pad(inputs, (0, spare)), F.pad(weight, (0, 0, 0, spare))
        hidden = torch.bmm(inputs.to(dtype), weight.to(dtype)).relu_()
        return torch.baddbmm(w["b_out"], terms, basis) + torch.bmm(hidden, w["W_out"].to(dtype))

    def _after_norm(
        self, terms: Tensor, basis: Tensor, norm: str, projection: str, rows: float = math.inf
    ) -> tuple[Tensor, Tensor]:
        """Return two factors of LayerNorm(terms @ basis) @ W + b. The first ends in ones, for the biases."""
        gain, shift = self.weights[f"{norm}_w"], self.weights[f"{norm}_b"]
        weight, bias = self.weights[f"W_{projection}"], self.weights[f"b_{projection}"]
        _, size, width = basis.shape
        if size / width + size / rows < 1:  # Projecting the basis once is cheaper than projecting every row.
            centred = basis - basis.mean(-1, keepdim=True)
            variance = (torch.bmm(terms, torch.bmm(centred, centred.mT) / width) * terms).sum(-1, keepdim=True)
            left = terms * (variance + EPSILON).rsqrt()
            right = torch.bmm(torch.cat([centred * gain, shift], 1), weight) + F.pad(bias, (0, 0, size, 0))
        else:
            left = torch.addcmul(shift, _standardise(torch.bmm(terms, basis)), gain)
            right = torch.cat([weight, bias], 1)
        return F.pad(left, (0, 1), value=1), right

    def _attention(self, resid: Tensor, layer: int, batch: Batch, nudge: Tensor) -> Tensor:
        """Return the stream after a later layer's attention. Only the mixing is done for every position."""
        layout, context = self._layouts[layer], self._sizes.context
        models, rows, _ = resid.shape
        sequences, columns = batch.inputs.shape[1] // context, layout.value_mask.shape[-1]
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
        """Return the stream after a later layer's MLP."""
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


def _circuit_pattern(seen: Tensor, qk: Tensor, bias: Tensor) -> Tensor:
    """Return the attention among coefficients `seen` of shape (models * sequences, context, basis vectors)."""
    sequences, _, size = seen.shape
    asked = torch.bmm(seen.view(len(qk), -1, size), qk.mT).view(sequences, -1, size)
    return torch.baddbmm(bias, seen, asked.mT).softmax(1)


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
