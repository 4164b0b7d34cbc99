"""One fused Adam step for a whole ensemble, replayed from a captured graph on a GPU."""

import contextlib
import gc
from collections.abc import Callable, Iterable, Iterator
from functools import cache

import torch
from torch import Tensor
from torch.optim.adam import adam

from empirical._configuration.settings import Recipe
from empirical._training.batches import Batch
from empirical._training.ensemble import Ensemble

_WARM_UP_STEPS = 3
_CLEARING_STEPS = 100
_VANISHING = 1e-26  # A moment this small moves no weight, and does not decay to a subnormal float in those steps.


class Optimiser:
    """Adam acts on each entry alone, so no model's update depends on another's."""

    def __init__(self, ensemble: Ensemble, recipe: Recipe, frozen: tuple[str, ...]) -> None:
        self._ensemble, self._recipe = ensemble, recipe
        self._trained = {name: weight for name, weight in ensemble.weights.items() if name not in frozen}
        self._first = [torch.zeros_like(weight) for weight in self._trained.values()]
        self._second = [torch.zeros_like(weight) for weight in self._trained.values()]
        self._device = self._first[0].device
        self._counts = [torch.zeros((), device=self._device) for _ in self._trained]
        self._rate, self._nudge = torch.zeros((), device=self._device), torch.zeros((), device=self._device)
        self._graph: StepGraph | None = None

    def state(self) -> dict[str, Tensor]:
        """Return the live tensors that a resumed run must get back: weights, moments and step counts."""
        state = {f"weight.{name}": weight.detach() for name, weight in self._ensemble.weights.items()}
        for kind, tensors in (("first", self._first), ("second", self._second), ("count", self._counts)):
            state |= {f"{kind}.{name}": tensor for name, tensor in zip(self._trained, tensors, strict=True)}
        return state

    def restore(self, saved: dict[str, Tensor]) -> None:
        """Go back to a saved `state`."""
        for name, tensor in self.state().items():
            tensor.copy_(saved[name])

    def step(self, index: int, batch: Batch) -> None:
        """Take step number `index` of the recipe."""
        self._rate.fill_(self._recipe.learning_rate_at(index))
        self._nudge.fill_(self._recipe.nudge_at(index))
        if self._device.type != "cuda":
            self._update(batch)
            if index % _CLEARING_STEPS == 0:
                self._clear_vanishing_moments()
            return
        self._graph = self._graph or StepGraph(self._update, batch, self.state().values())
        self._graph.replay(batch)

    def _clear_vanishing_moments(self) -> None:
        """Set to 0 what is left of a dead neuron's moments, before it is subnormal. A CPU is slow on such floats."""
        for moment in self._first + self._second:
            moment.masked_fill_(moment.abs() < _VANISHING, 0)

    def _update(self, batch: Batch) -> None:
        weights = list(self._trained.values())
        gradients = self._ensemble.gradients(batch, self._nudge, weights)
        with torch.no_grad():
            adam(
                weights,
                [gradient.contiguous() for gradient in gradients],
                self._first,
                self._second,
                [],
                self._counts,
                fused=True,
                capturable=self._device.type == "cuda",
                amsgrad=False,
                beta1=0.9,
                beta2=self._recipe.beta2,
                lr=self._rate,
                weight_decay=0,
                eps=1e-8,
                maximize=False,
            )


class StepGraph:
    """A step recorded once, so that a GPU does not wait for Python. Only a card's latest graph may be replayed."""

    def __init__(self, step: Callable[[Batch], None], batch: Batch, state: Iterable[Tensor]) -> None:
        """Record `step` on batches shaped like this one. Recording needs real steps first, so `state` is put back."""
        self._device = batch[0].device
        self._buffers = Batch(*(tensor.clone() for tensor in batch))
        before = [(tensor, tensor.clone()) for tensor in state]
        gc.collect()  # An earlier graph that died after this capture would take the stream's cuBLAS workspace along.
        with torch.cuda.device(self._device), _tf32_products():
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
def _tf32_products() -> Iterator[None]:
    """Let CUDA multiply float32 matrices in TF32 for a while."""
    matmul = torch.backends.cuda.matmul
    before, matmul.fp32_precision = matmul.fp32_precision, "tf32"
    try:
        yield
    finally:
        matmul.fp32_precision = before


@cache
def _capture_stream(device: torch.device) -> "torch.cuda.Stream":
    """Return a card's one stream for captures. cuBLAS keeps a workspace for each stream that it has ever seen."""
    return torch.cuda.Stream(device)
