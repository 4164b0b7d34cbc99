"""Our transformer for scoring and measuring, where most of the time goes into the MLP."""

from collections.abc import Mapping
from functools import cached_property

import torch
from torch import Tensor
from torch.nn import functional as F

from empirical._model.transformer import Architecture, Transformer

_BLOCK = 512  # So many rows' neurons stay in the cache.


class Frozen(Transformer):
    """A `Transformer` without gradients. On a CPU its MLP takes blocks of rows through oneDNN.

    torch's default library for float32 is MKL, which runs at half oneDNN's rate on AMD's processors.
    """

    def __init__(self, architecture: Architecture, weights: Mapping[str, Tensor]) -> None:
        super().__init__(architecture, weights)
        self.requires_grad_(False)

    def resid_post(self, resid_mid: Tensor, *, layer: int = 0) -> Tensor:
        """Return the stream after a layer's MLP, as `Transformer` does."""
        rows = resid_mid.reshape(-1, self.architecture.width)
        if len(rows) < _BLOCK or not self._suits_onednn(rows):
            return super().resid_post(resid_mid, layer=layer)
        reading, writing = self._for_onednn("in", layer), self._for_onednn("out", layer)
        after = torch.empty_like(rows)
        for block, result in zip(rows.split(_BLOCK), after.split(_BLOCK), strict=True):
            if len(block) == _BLOCK:
                hidden = F.linear(self._norm(block, "ln2", layer).to_mkldnn(), *reading).relu_()
                torch.add(block, F.linear(hidden, *writing).to_dense(), out=result)
            else:  # oneDNN would compile and keep a product for each size of a last block.
                result.copy_(super().resid_post(block, layer=layer))
        return after.view(resid_mid.shape)

    def _suits_onednn(self, rows: Tensor) -> bool:
        has_relu = self.architecture.mlp_width > 0 and self.architecture.activation == "relu"
        is_supported = rows.is_cpu and rows.dtype == torch.float32 and torch.backends.mkldnn.is_available()
        return has_relu and is_supported and self._is_finite

    @cached_property
    def _is_finite(self) -> bool:
        """Whether all weights are finite. oneDNN's ReLU turns NaN into 0, which would hide a broken model."""
        return all(weight.isfinite().all() for weight in self.parameters())

    def _for_onednn(self, projection: str, layer: int) -> tuple[Tensor, Tensor]:
        """Return a projection's weight and bias as `F.linear` takes them."""
        weight, bias = self._weight(f"W_{projection}", layer), self._weight(f"b_{projection}", layer)
        return weight.T.contiguous().to_mkldnn(), bias.to_mkldnn()
