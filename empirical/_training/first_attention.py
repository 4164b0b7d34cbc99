"""The stream after an ensemble's first attention, as combinations of a few fixed vectors.

The first layer sees only tokens and positions. So its stream is a combination of the embeddings and of their images
under each head. The weights are applied to that basis once, and each row of the batch needs only its coefficients.

Rows run along the last axis, where elementwise work is fastest. An *embedding* is a token's or a position's.
"""

from collections.abc import Mapping

import torch
from torch import Tensor
from torch.nn import functional as F

from empirical._model.transformer import EPSILON
from empirical._training.batches import Batch
from empirical._training.stacking import HeadLayout


def first_attention(
    w: Mapping[str, Tensor], layout: HeadLayout, batch: Batch, score_bias: Tensor, lag_only: bool
) -> tuple[Tensor, Tensor]:
    """Return the stream `terms.mT @ basis`, as terms (models, vectors, rows) and a basis (models, vectors, width).

    Each vector of the basis has mean 0. `score_bias` has the shape (heads, source, destination).
    """
    vocabulary, context = w["W_E"].shape[1], w["W_pos"].shape[1]
    models, embedding_count, rows = batch.inputs.shape
    heads = len(score_bias)
    embeddings = without_mean(torch.cat([w["W_E"], w["W_pos"]], 1))
    projected, biases = after_norm(embeddings, w["ln1_w"], w["ln1_b"], w["W_QKV"], w["b_QKV"])
    queries, keys, values = projected.chunk(3, -1)
    query_bias, _, value_bias = biases.chunk(3, -1)  # A key's bias adds the same to all scores, and so does nothing.

    # The rows of both circuits run over (head, embedding).
    keys_by_head = (keys[:, None] * layout.key_mask).flatten(1, 2)
    qk, qk_bias = torch.bmm(keys_by_head, torch.cat([queries, query_bias], 1).mT).split([embedding_count, 1], -1)
    ov = torch.bmm(torch.cat([value_bias, (values[:, None] * layout.value_mask).flatten(1, 2)], 1), w["W_O"])
    ov_bias, ov = ov.split([1, heads * embedding_count], 1)

    # What LayerNorm multiplies by, for each source of each row.
    token_vectors, position_vectors = embeddings.split([vocabulary, context], 1)
    scale_table = norm_scale((position_vectors[:, :, None] + token_vectors[:, None]).square().mean(-1))
    scales = scale_table.gather(2, batch.prefixes)[:, None]  # (models, 1, source, rows)
    source_tokens = batch.prefixes[:, None].expand(-1, heads, -1, -1)
    own_position = batch.inputs[:, vocabulary:]

    # `asked` is what each query asks of each embedding: (models, heads, embeddings, queries).
    if lag_only:
        alone = norm_scale(position_vectors.square().mean(-1))
        asked = torch.addcmul(qk_bias, qk[..., vocabulary:], alone[:, None]).unflatten(1, (heads, -1))
        by_position = torch.addcmul(score_bias, asked[:, :, vocabulary:], alone[:, None, :, None]).softmax(2)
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
    return terms, without_mean(torch.cat([w["W_E"], w["W_pos"] + w["b_O"] + ov_bias, ov], 1))


def after_norm(basis: Tensor, gain: Tensor, shift: Tensor, weight: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]:
    """Return what a LayerNorm and the projection after it make of each basis vector, and their joint bias.

    Both have the type of the projection's weight and bias.
    """
    normalised = torch.cat([basis * gain, shift], 1).to(weight.dtype)
    images, shifted = torch.bmm(normalised, weight).split([basis.shape[1], 1], 1)
    return images, shifted + bias


def without_mean(vectors: Tensor) -> Tensor:
    """Return each vector less the mean of its entries, which no LayerNorm can see."""
    return vectors - vectors.mean(-1, keepdim=True)


def norm_scale(variance: Tensor) -> Tensor:
    """Return what LayerNorm multiplies a vector of this variance by."""
    return (variance + EPSILON).rsqrt()
