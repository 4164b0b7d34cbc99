"""A training step recorded once as a CUDA graph, so that a GPU does not wait for Python between its small kernels."""

import contextlib
import gc
from collections.abc import Callable, Iterable, Iterator
from functools import cache

import torch
from torch import Tensor

from empirical._training.batches import Batch

_WARM_UP_STEPS = 3


class StepGraph:
    """A recorded step, with TF32 products. Only a card's latest graph may be replayed."""

    def __init__(self, step: Callable[[Batch], None], batch: Batch, state: Iterable[Tensor]) -> None:
        """Record `step` on batches shaped like this one. Recording needs real steps first, so `state` is put back."""
        self._device = batch[0].device
        self._buffers = Batch(*(tensor.clone() for tensor in batch))
        before = [(tensor, tensor.clone()) for tensor in state]
        gc.collect()  # An earlier graph that died after this capture would take the stream's cuBLAS workspace along.
        with torch.cuda.device(self._device), tf32_products():
            self._graph, stream = torch.cuda.CUDAGraph(), _capture_stream(self._device)
            stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(stream):
                for _ in range(_WARM_UP_STEPS):
                    step(self._buffers)
            torch.cuda.current_stream().wait_stream(stream)
            with torch.cuda.graph(self._graph, stream=stream):
                step(self._buffers)
        for tensor, saved in before:
            tensor.copy_(saved)

    def replay(self, batch: Batch) -> None:
        """Take the step on another batch."""
        with torch.cuda.device(self._device):
            for buffer, tensor in zip(self._buffers, batch, strict=True):
                buffer.copy_(tensor)
            self._graph.replay()


@contextlib.contextmanager
def tf32_products() -> Iterator[None]:
    """Let CUDA multiply float32 matrices in TF32 for a while.

    torch 2.9 brought a new switch, and reading the old one raises an error once anyone has used the new.
    """
    matmul = torch.backends.cuda.matmul
    switch, on = ("fp32_precision", "tf32") if hasattr(matmul, "fp32_precision") else ("allow_tf32", True)
    before = getattr(matmul, switch)
    if before == on:
        yield
        return
    setattr(matmul, switch, on)
    try:
        yield
    finally:
        setattr(matmul, switch, before)


@cache
def _capture_stream(device: torch.device) -> "torch.cuda.Stream":
    """Return a card's one stream for captures. cuBLAS keeps a workspace for each stream that it has ever seen."""
    return torch.cuda.Stream(device)
