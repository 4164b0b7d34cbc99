"""Small random models of the kinds that users bring."""

import math
import runpy
from pathlib import Path

import pytest
import torch
from torch import nn
from torch.nn import functional as F


class _Attention(nn.Module):
    def __init__(self, width, heads, context, bias, fused):
        super().__init__()
        self.heads, self.fused = heads, fused
        self.c_attn, self.c_proj = nn.Linear(width, 3 * width, bias), nn.Linear(width, width, bias)
        if not fused:
            self.register_buffer("bias", torch.ones(1, 1, context, context).tril())

    def forward(self, stream):
        queries, keys, values = self.c_attn(stream).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        if self.fused:
            mixed = F.scaled_dot_product_attention(queries, keys, values, is_causal=True)
        else:
            length = stream.shape[1]
            scores = queries @ keys.mT / math.sqrt(keys.shape[-1])
            mixed = scores.masked_fill(self.bias[:, :, :length, :length] == 0, -math.inf).softmax(-1) @ values
        return self.c_proj(mixed.transpose(1, 2).flatten(2))


class _Block(nn.Module):
    def __init__(self, width, heads, context, bias, fused):
        super().__init__()
        self.ln_1, self.ln_2 = nn.LayerNorm(width, bias=bias), nn.LayerNorm(width, bias=bias)
        self.attn = _Attention(width, heads, context, bias, fused)
        self.mlp = nn.ModuleDict(
            {"c_fc": nn.Linear(width, 4 * width, bias), "c_proj": nn.Linear(4 * width, width, bias)}
        )

    def forward(self, stream):
        stream = stream + self.attn(self.ln_1(stream))
        return stream + self.mlp.c_proj(F.gelu(self.mlp.c_fc(self.ln_2(stream))))


class NanoGPT(nn.Module):
    """It has the names and the calling convention of nanoGPT: without targets, it gives the last logits alone."""

    def __init__(self, vocab_size=11, block_size=9, n_layer=2, n_head=3, n_embd=12, bias=True, fused=True):
        super().__init__()
        self.arguments = {"vocab_size": vocab_size, "block_size": block_size, "n_layer": n_layer, "n_head": n_head}
        self.arguments |= {"n_embd": n_embd, "bias": bias, "dropout": 0.2}
        blocks = nn.ModuleList(_Block(n_embd, n_head, block_size, bias, fused) for _ in range(n_layer))
        tables = {"wte": nn.Embedding(vocab_size, n_embd), "wpe": nn.Embedding(block_size, n_embd)}
        rest = {"drop": nn.Dropout(0.2), "h": blocks, "ln_f": nn.LayerNorm(n_embd, bias=bias)}
        self.transformer, self.lm_head = nn.ModuleDict(tables | rest), nn.Linear(n_embd, vocab_size, bias=False)
        self.transformer.wte.weight = self.lm_head.weight

    def forward(self, tokens, targets=None):
        parts = self.transformer
        stream = parts.drop(parts.wte(tokens) + parts.wpe(torch.arange(tokens.shape[1], device=tokens.device)))
        for block in parts.h:
            stream = block(stream)
        if targets is None:
            return self.lm_head(parts.ln_f(stream)[:, [-1]]), None
        logits = self.lm_head(parts.ln_f(stream))
        return logits, F.cross_entropy(logits.flatten(0, 1), targets.view(-1))


class Encoder(nn.Module):
    """`nn.TransformerEncoder` under a causal mask."""

    def __init__(self, vocabulary=11, outputs=11, context=9, causal=True, **options):
        super().__init__()
        self.embedding, self.positions = nn.Embedding(vocabulary, 12), nn.Embedding(context, 12)
        layer = nn.TransformerEncoderLayer(12, 3, 16, **{"batch_first": True} | options)
        self.encoder = nn.TransformerEncoder(layer, 2, enable_nested_tensor=False)
        self.readout, self.causal = nn.Linear(12, outputs), causal

    def forward(self, tokens):
        length = tokens.shape[1]
        stream = self.embedding(tokens) + self.positions.weight[:length]
        mask = nn.Transformer.generate_square_subsequent_mask(length, tokens.device) if self.causal else None
        if self.encoder.layers[0].self_attn.batch_first:
            return self.readout(self.encoder(stream, mask))
        return self.readout(self.encoder(stream.transpose(0, 1), mask).transpose(0, 1))


def _perturbed(module):
    """Leave no bias at 0 and no gain at 1, so that one that is dropped shows."""
    for weight in module.parameters():
        weight.detach().add_(0.3 * torch.randn_like(weight))
    return module


@pytest.fixture(scope="module")
def lens():
    pytest.importorskip("transformer_lens")
    return runpy.run_path(str(Path(__file__).with_name("record_transformer_lens.py")))


@pytest.fixture
def nano_gpt():
    torch.manual_seed(0)
    return lambda **options: _perturbed(NanoGPT(**options))


@pytest.fixture
def encoder():
    torch.manual_seed(0)
    return lambda **options: _perturbed(Encoder(**options))
