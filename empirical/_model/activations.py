"""What a forward pass hands to the measurements, whoever built the model."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor


@dataclass(frozen=True)
class LayerActivations:
    """One layer's part of a forward pass. A stream has the shape (batch, position, width)."""

    mixed: Tensor
    """(batch, position, head, head width): each head's values, mixed by its attention."""
    output_map: Tensor
    """(head, head width, width): W_O, through which a head writes its mixed values into the stream."""
    before_mlp: Tensor
    """The stream after attention."""
    after_mlp: Tensor
    """The stream after the whole layer."""

    def head_outputs(self, readout: Tensor | None = None) -> Tensor:
        """Return what each head writes (Eq. 31), as (batch, position, head, width), or as `readout` reads it."""
        output_map = self.output_map if readout is None else self.output_map.to(readout) @ readout
        return torch.einsum("bphk,hkw->bphw", self.mixed.to(output_map), output_map)


@dataclass(frozen=True)
class Activations:
    """A whole forward pass."""

    embedding: Tensor
    """The stream that enters the first layer."""
    layers: list[LayerActivations]
    logits: Tensor
    """(batch, position, vocabulary)"""


class Edit(NamedTuple):
    """A change to the stream after one layer, which the rest of the forward pass then sees."""

    layer: int
    change: Callable[[Tensor], Tensor]
