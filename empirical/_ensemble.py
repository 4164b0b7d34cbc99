"""The loss of many transformers at once, in batched products. It equals that of `Transformer`, computed faster.

One block sees only a token and a position, so its normalised input is a combination of vocabulary + context
fixed vectors. Q, K, V and O are applied to those few vectors, and attention mixes their coefficients.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from empirical._batches import Batch
from empirical._model import EPSILON, Architecture, Transformer

_PER_HEAD = ("W_Q", "W_K", "W_V", "b_Q", "b_K", "b_V", "W_O")


class Ensemble:
    """Models that differ only in their weights and head counts.

    `weights` has a leading axis of models. A model's heads lie side by side along the width, padded with zeros
    where their count does not divide it, so that every head count has weights of one shape.
    """

    def __init__(self, models: Sequence[Transformer], device: torch.device, mlp_dtype: torch.dtype) -> None:
        self._architectures = [model.architecture for model in models]
        self._shape = shape = self._architectures[0]
        self._mlp_dtype = mlp_dtype
        merged = [_merge_heads(model) for model in models]
        self.weights = {name: torch.stack([w[name] for w in merged]).to(device).requires_grad_() for name in merged[0]}

        self._heads = max(a.heads for a in self._architectures)
        owner = torch.stack([torch.arange(shape.width) // a.head_width for a in self._architectures])
        used = torch.tensor([[h < a.heads for h in range(self._heads)] for a in self._architectures])
        mask = (owner[:, None] == torch.arange(self._heads)[:, None]) & used[..., None]
        root = torch.tensor([math.sqrt(a.head_width) for a in self._architectures])
        self._head_mask = mask[:, :, None].float().to(device)  # (models, heads, 1, width)
        self._query_mask = self._head_mask / root[:, None, None, None].to(device)

        # Both of shape (source, destination * heads), like the scores.
        lag = (torch.arange(shape.context) - torch.arange(shape.context)[:, None])[..., None]
        preferred = 1 + torch.arange(self._heads) % (shape.context - 2)
        self._causal = torch.where(lag < 0, -math.inf, 0).repeat_interleave(self._heads, -1).flatten(1).to(device)
        self._own_lag = (lag == preferred).float().flatten(1).to(device)

    def model(self, index: int) -> Transformer:
        """A copy of one member."""
        architecture = self._architectures[index]
        merged = {name: weight[index].detach() for name, weight in self.weights.items()}
        return Transformer(architecture, _split_heads(merged, architecture))

    def losses(self, batch: Batch, nudge: Tensor) -> Tensor:
        """Each model's cross-entropy. `nudge` is added to head h's score at lag h + 1."""
        w = self.weights
        resid = self._resid_mid(batch, nudge)
        if self._shape.mlp_width:
            normed = torch.addcmul(w["ln2_b"][:, None], _standardise(resid), w["ln2_w"][:, None])
            hidden = self._mlp_product(normed, w["W_in"], w["b_in"]).relu_()
            resid = resid + self._mlp_product(hidden, w["W_out"], w["b_out"])
        bias = torch.baddbmm(w["b_U"][:, None], w["ln_final_b"][:, None], w["W_U"])
        logits = torch.baddbmm(bias.mT, (w["ln_final_w"][..., None] * w["W_U"]).mT, _standardise(resid).mT)
        return -(logits.log_softmax(1) * batch.targets.mT).sum((1, 2))

    def _resid_mid(self, batch: Batch, nudge: Tensor) -> Tensor:
        w, context = self.weights, self._shape.context
        models, positions, _ = batch.inputs.shape
        embeddings = torch.cat([w["W_E"], w["W_pos"]], 1)
        basis, coefficients = self._normalised_inputs(embeddings, batch.inputs)
        size = basis.shape[1]
        basis = basis * w["ln1_w"][:, None]
        last = F.pad(basis.new_ones(1, 1), (0, 0, size, 0))  # A last coefficient, always 1, carries the biases.
        projected = torch.baddbmm(last * w["b_QKV"][:, None], torch.cat([basis, w["ln1_b"][:, None]], 1), w["W_QKV"])
        queries, keys, values = projected.chunk(3, -1)
        sources = F.pad(coefficients, (0, 1), value=1).view(-1, context, size + 1)

        # The rows of both circuits run over (head, basis vector).
        qk = (keys[:, None] * self._query_mask).flatten(1, 2) @ queries.mT
        ov = (values[:, None] * self._head_mask).flatten(1, 2) @ w["W_O"]
        bias = torch.addcmul(self._causal, nudge, self._own_lag)
        if self._shape.lag_only:
            alone = F.pad(torch.eye(context, device=basis.device), (self._shape.vocabulary, 0)).expand(models, -1, -1)
            seen = F.pad(self._normalised_inputs(embeddings, alone)[1], (0, 1), value=1)
            pattern = _pattern(seen, qk, bias).repeat_interleave(positions // context, 0)
        else:
            pattern = _pattern(sources, qk, bias)
        mixed = (pattern.mT @ sources).view(models, positions, -1)

        terms = torch.cat([batch.inputs, mixed], -1).flatten(0, 1)
        rows = batch.rows + torch.arange(0, models * positions, positions, device=basis.device)[:, None]
        terms = terms.index_select(0, rows.flatten()).unflatten(0, (models, -1))
        return torch.baddbmm(w["b_O"][:, None], terms, torch.cat([embeddings, ov], 1))

    def _normalised_inputs(self, embeddings: Tensor, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """A basis, and the coefficients in it of each input after LayerNorm without gain or bias."""
        models, size, width = embeddings.shape
        if size > width:  # A large vocabulary: the axes of the residual stream are the smaller basis.
            return torch.eye(width, device=inputs.device).expand(models, -1, -1), _standardise(inputs @ embeddings)
        centred = embeddings - embeddings.mean(-1, keepdim=True)
        variance = (inputs @ (centred @ centred.mT / width) * inputs).sum(-1, keepdim=True)
        return centred, inputs * (variance + EPSILON).rsqrt()

    def _mlp_product(self, inputs: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        dtype = self._mlp_dtype
        return torch.baddbmm(bias[:, None].to(dtype), inputs.to(dtype), weight.to(dtype))


def _pattern(seen: Tensor, qk: Tensor, bias: Tensor) -> Tensor:
    """Attention of shape (sequences, source, destination * heads): softmax is far faster off the last axis."""
    sequences, _, size = seen.shape
    asked = (seen.view(len(qk), -1, size) @ qk.mT).view(sequences, -1, size)
    return torch.baddbmm(bias, seen, asked.mT).softmax(1)


def _standardise(resid: Tensor) -> Tensor:
    return F.layer_norm(resid, resid.shape[-1:], eps=EPSILON)


def _merge_heads(model: Transformer) -> dict[str, Tensor]:
    a = model.architecture
    w = {name: weight.detach() for name, weight in model.weights.items()}
    spare = a.width - a.heads * a.head_width
    return {name: weight for name, weight in w.items() if name not in _PER_HEAD} | {
        "W_QKV": torch.cat([F.pad(w[f"W_{kind}"].transpose(0, 1).flatten(1), (0, spare)) for kind in "QKV"], 1),
        "b_QKV": torch.cat([F.pad(w[f"b_{kind}"].flatten(), (0, spare)) for kind in "QKV"]),
        "W_O": F.pad(w["W_O"].flatten(0, 1), (0, 0, 0, spare)),
    }


def _split_heads(merged: dict[str, Tensor], a: Architecture) -> dict[str, Tensor]:
    heads, used = (a.heads, a.head_width), a.heads * a.head_width
    w = merged | {"W_O": merged["W_O"][:used].unflatten(0, heads)}
    for kind, matrix, bias in zip("QKV", merged["W_QKV"].chunk(3, 1), merged["b_QKV"].chunk(3), strict=True):
        w[f"W_{kind}"] = matrix[:, :used].unflatten(1, heads).transpose(0, 1)
        w[f"b_{kind}"] = bias[:used].view(heads)
    return {name: weight.clone(memory_format=torch.contiguous_format) for name, weight in w.items()}
