"""The loss of many transformers at once, in batched products. It equals that of `Transformer`, computed faster.

One block sees only tokens and positions, so up to the MLP its residual stream is a combination of a few fixed
vectors: the embeddings, and their images under each head. The weights are applied to that basis, and only the
coefficients are handled for each position.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from empirical._model.transformer import EPSILON, Architecture, Transformer, weight_shapes
from empirical._training.batches import Batch

_PER_HEAD = ("W_Q", "W_K", "W_V", "b_Q", "b_K", "b_V", "W_O")


class Ensemble:
    """Models that differ only in their weights and head counts.

    Each of `weights` has shape (models, rows, columns). A model's heads lie side by side along the width, padded
    with zeros where their count does not divide it, so that every head count has weights of one shape.
    """

    def __init__(self, models: Sequence[Transformer], device: torch.device, mlp_dtype: torch.dtype) -> None:
        self._architectures = [model.architecture for model in models]
        self._shape = shape = self._architectures[0]
        self._mlp_dtype = mlp_dtype
        merged = [_merge_heads(model) for model in models]
        self.weights = {name: torch.stack([w[name] for w in merged]).to(device).requires_grad_() for name in merged[0]}

        heads = max(a.heads for a in self._architectures)
        owner = torch.stack([torch.arange(shape.width) // a.head_width for a in self._architectures])
        used = torch.tensor([[h < a.heads for h in range(heads)] for a in self._architectures])
        mask = (owner[:, None] == torch.arange(heads)[:, None]) & used[..., None]
        root = torch.tensor([math.sqrt(a.head_width) for a in self._architectures])
        self._value_mask = mask[:, :, None].float().to(device)  # (models, heads, 1, width)
        self._key_mask = self._value_mask / root[:, None, None, None].to(device)

        # Both of shape (source, destination * heads), like the scores.
        lag = (torch.arange(shape.context) - torch.arange(shape.context)[:, None])[..., None]
        self._causal = torch.where(lag < 0, -math.inf, 0).repeat_interleave(heads, -1).flatten(1).to(device)
        self._own_lag = (lag == 1 + torch.arange(heads) % (shape.context - 2)).float().flatten(1).to(device)
        self._positions = F.pad(torch.eye(shape.context), (shape.vocabulary, 0)).repeat(len(models), 1, 1).to(device)

    def model(self, index: int) -> Transformer:
        """A copy of one member."""
        architecture = self._architectures[index]
        merged = {name: weight[index].detach() for name, weight in self.weights.items()}
        return Transformer(architecture, _split_heads(merged, architecture))

    def loss(self, batch: Batch, nudge: Tensor) -> Tensor:
        """The sum of the models' cross-entropies. `nudge` is added to head h's score at lag h + 1."""
        w = self.weights
        terms, basis = self._resid_mid(batch, nudge)
        if self._shape.mlp_width:
            inputs, weight = self._after_norm(terms, basis, "ln2", "in", terms.shape[1])
            spare = -inputs.shape[-1] % 8  # Products are fastest on whole SIMD vectors, and tensor cores need them.
            inputs, weight = F.pad(inputs, (0, spare)), F.pad(weight, (0, 0, 0, spare))
            hidden = torch.bmm(inputs.to(self._mlp_dtype), weight.to(self._mlp_dtype)).relu_()
            resid = torch.baddbmm(w["b_out"], terms, basis) + torch.bmm(hidden, w["W_out"].to(self._mlp_dtype))
        else:
            resid = torch.bmm(terms, basis)
        bias = torch.baddbmm(w["b_U"], w["ln_final_b"], w["W_U"])
        logits = torch.baddbmm(bias.mT, w["W_U"].mT * w["ln_final_w"], _standardise(resid).mT)
        return -(logits.log_softmax(1) * batch.targets.mT).sum()

    def _resid_mid(self, batch: Batch, nudge: Tensor) -> tuple[Tensor, Tensor]:
        """The stream after attention at the batch's rows, as coefficients and their basis."""
        w, context = self.weights, self._shape.context
        models, positions, _ = batch.inputs.shape
        embeddings = torch.cat([w["W_E"], w["W_pos"]], 1)
        sources, projected = self._after_norm(batch.inputs, embeddings, "ln1", "QKV")
        sources = sources.view(-1, context, sources.shape[-1])
        queries, keys, values = projected.chunk(3, -1)

        # The rows of both circuits run over (head, basis vector).
        qk = torch.bmm((keys[:, None] * self._key_mask).flatten(1, 2), queries.mT)
        ov = torch.bmm((values[:, None] * self._value_mask).flatten(1, 2), w["W_O"])
        bias = torch.addcmul(self._causal, nudge, self._own_lag)
        if self._shape.lag_only:
            seen, _ = self._after_norm(self._positions, embeddings, "ln1", "QKV")
            pattern = _pattern(seen, qk, bias)[:, None].expand(-1, positions // context, -1, -1).flatten(0, 1)
        else:
            pattern = _pattern(sources, qk, bias)
        mixed = torch.bmm(pattern.mT, sources).view(models * positions, -1)

        terms = torch.cat([batch.inputs.flatten(0, 1), mixed], 1).index_select(0, batch.rows)
        return terms.view(models, -1, terms.shape[1]), torch.cat([w["W_E"], w["W_pos"] + w["b_O"], ov], 1)

    def _after_norm(
        self, terms: Tensor, basis: Tensor, norm: str, layer: str, rows: float = math.inf
    ) -> tuple[Tensor, Tensor]:
        """Two factors of LayerNorm(terms @ basis) @ W + b. The first ends in a column of ones, for the biases."""
        gain, shift, weight, bias = (
            self.weights[name] for name in (f"{norm}_w", f"{norm}_b", f"W_{layer}", f"b_{layer}")
        )
        _, size, width = basis.shape
        if size / width + size / rows < 1:  # Projecting the basis once is cheaper than projecting every row.
            centred = basis - basis.mean(-1, keepdim=True)
            variance = (torch.bmm(terms, torch.bmm(centred, centred.mT) / width) * terms).sum(-1, keepdim=True)
            left, right = terms * (variance + EPSILON).rsqrt(), torch.bmm(torch.cat([centred * gain, shift], 1), weight)
            right = right + F.pad(bias, (0, 0, size, 0))
        else:
            left, right = (
                torch.addcmul(shift, _standardise(torch.bmm(terms, basis)), gain),
                torch.cat([weight, bias], 1),
            )
        return F.pad(left, (0, 1), value=1), right


def _pattern(seen: Tensor, qk: Tensor, bias: Tensor) -> Tensor:
    """Attention of shape (sequences, source, destination * heads): softmax is far faster off the last axis."""
    sequences, _, size = seen.shape
    asked = torch.bmm(seen.view(len(qk), -1, size), qk.mT).view(sequences, -1, size)
    return torch.baddbmm(bias, seen, asked.mT).softmax(1)


def _standardise(resid: Tensor) -> Tensor:
    return F.layer_norm(resid, resid.shape[-1:], eps=EPSILON)


def _merge_heads(model: Transformer) -> dict[str, Tensor]:
    a = model.architecture
    w = {name: weight.detach() for name, weight in model.weights.items()}
    spare = a.width - a.heads * a.head_width
    merged = {name: weight for name, weight in w.items() if name not in _PER_HEAD} | {
        "W_QKV": torch.cat([F.pad(w[f"W_{kind}"].transpose(0, 1).flatten(1), (0, spare)) for kind in "QKV"], 1),
        "b_QKV": torch.cat([F.pad(w[f"b_{kind}"].flatten(), (0, spare)) for kind in "QKV"]),
        "W_O": F.pad(w["W_O"].flatten(0, 1), (0, 0, 0, spare)),
    }
    return {name: torch.atleast_2d(weight) for name, weight in merged.items()}


def _split_heads(merged: dict[str, Tensor], a: Architecture) -> dict[str, Tensor]:
    used = a.heads * a.head_width
    w = merged | {"W_O": merged["W_O"][:used]}
    for kind, matrix, bias in zip("QKV", merged["W_QKV"].chunk(3, 1), merged["b_QKV"].chunk(3, 1), strict=True):
        w[f"W_{kind}"] = matrix[:, :used].unflatten(1, (a.heads, a.head_width)).transpose(0, 1)
        w[f"b_{kind}"] = bias[:, :used]
    return {
        name: w[name].reshape(shape).clone(memory_format=torch.contiguous_format)
        for name, shape in weight_shapes(a).items()
    }
