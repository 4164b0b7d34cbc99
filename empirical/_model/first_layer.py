"""A first layer's attention, looked up in tables.

There a query, a key or a value depends only on one token and its position. A small vocabulary has few such pairs, so
each score and each head's write is computed once, however many sequences there are.
"""

import math
from functools import cached_property

import torch
from torch import Tensor
from torch.nn import functional as F

from empirical._model.transformer import Transformer

_MAX_SCORES = 2**21
_CPU_CHUNK, _CARD_CHUNK = 2**21, 2**24


def chunk_entries(device: torch.device) -> int:
    """Return how many entries one tensor of an evaluation should have. A card needs few, large operations."""
    return _CPU_CHUNK if device.type == "cpu" else _CARD_CHUNK


class FirstLayer:
    """Gives what a model's `pattern` and `resid_mid` give. Where the tables would be too large, it asks the model."""

    def __init__(self, model: Transformer) -> None:
        self._model, sizes = model, model.architecture
        self._device = model.weights["W_E"].device
        self._pair_count = sizes.vocabulary * sizes.context
        self.has_tables = sizes.heads * self._pair_count**2 <= _MAX_SCORES

    def pattern(self, tokens: Tensor) -> Tensor:
        """Return the attention weights, of shape (batch, head, destination, source)."""
        if not self.has_tables:
            return self._model.pattern(tokens)
        pairs = self._pairs(tokens)
        weights = self._weights(pairs.flatten(), pairs.repeat_interleave(tokens.shape[1], 0))
        return weights.unflatten(2, tokens.shape).permute(2, 0, 3, 1)

    def resid_mid(self, tokens: Tensor) -> Tensor:
        """Return the stream after attention, of shape (batch, position, width)."""
        return self.resid_mid_at(tokens, torch.arange(tokens.numel(), device=self._device)).unflatten(0, tokens.shape)

    def resid_mid_at(self, tokens: Tensor, places: Tensor) -> Tensor:
        """Return the stream after attention at some places of the flattened tokens, of shape (places, width)."""
        if not self.has_tables:
            return self._model.resid_mid(tokens).flatten(0, 1)[places]
        pairs, heads, length = self._pairs(tokens), self._model.architecture.heads, tokens.shape[1]
        first_row_of_head = self._pair_count * torch.arange(heads, device=self._device)[:, None]
        streams, widest = [], max(heads * length, self._model.architecture.width)
        for part in places.split(max(1, chunk_entries(self._device) // widest)):
            destinations, sources = pairs.flatten()[part], pairs[part // length]
            weights = self._weights(destinations, sources).flatten(0, 1).T.contiguous()
            rows = (sources[:, None] + first_row_of_head).flatten(1)
            written = F.embedding_bag(rows, self._writes, per_sample_weights=weights, mode="sum")
            streams.append(written + F.embedding(destinations, self._skip))
        return streams[0] if len(streams) == 1 else torch.cat(streams)

    def _pairs(self, tokens: Tensor) -> Tensor:
        """Return each token's row in the tables."""
        return tokens * self._model.architecture.context + torch.arange(tokens.shape[1], device=self._device)

    def _weights(self, destinations: Tensor, sources: Tensor) -> Tensor:
        """Return (head, source, place). The places come last, since a softmax over a short last axis is slow."""
        entries = (destinations * self._pair_count + sources.T).flatten()
        scores = torch.stack([of_head.index_select(0, entries) for of_head in self._scores])
        return scores.unflatten(1, sources.T.shape).softmax(1)

    @cached_property
    def _embedding(self) -> Tensor:
        """(token, position, width)"""
        return self._model.weights["W_E"][:, None] + self._model.weights["W_pos"]

    @cached_property
    def _skip(self) -> Tensor:
        """(pair, width): the stream before the heads write."""
        return (self._embedding + self._model.weights["b_O"]).flatten(0, 1).detach()

    @cached_property
    def _scores(self) -> Tensor:
        """(head, destination's pair * source's pair), with minus infinity for a later source."""
        sizes = self._model.architecture
        seen = self._model.weights["W_pos"].expand_as(self._embedding) if sizes.lag_only else self._embedding
        scores = self._by_head(seen, "Q") @ self._by_head(seen, "K").mT / math.sqrt(sizes.head_width)
        positions = torch.arange(self._pair_count, device=self._device) % sizes.context
        return scores.masked_fill(positions[:, None] < positions, -math.inf).flatten(1).detach()

    @cached_property
    def _writes(self) -> Tensor:
        """(head * pair, width): what a head writes if it attends to that pair alone."""
        return (self._by_head(self._embedding, "V") @ self._model.weights["W_O"]).flatten(0, 1).detach()

    def _by_head(self, stream: Tensor, kind: str) -> Tensor:
        """Return the queries, keys or values as (head, pair, head width)."""
        return self._model._project(stream, kind, 0).transpose(0, 1).flatten(1, 2)
