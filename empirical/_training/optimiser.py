"""One fused Adam step for a whole ensemble, replayed from a captured graph on a GPU."""

import contextlib
import gc
from collections.abc import Callable, Iterable
from functools import cache, partial

import torch
from torch import Tensor
from torch.optim.adam import adam

from empirical._configuration.settings import Recipe
from empirical._training.batches import Batch
from empirical._training.ensemble import Ensemble

_WARM_UP_STEPS = 3
_CLEARING_STEPS = 100
_VANISHING = 1e-26  # A moment this small moves no weight, and does not decay to a subnormal float in those steps.

_adam = partial(adam, fused=True, amsgrad=False, beta1=0.9, weight_decay=0, eps=1e-8, maximize=False)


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

    def step(self, index: int, batch: Batch) -> None:
        """Take step number `index` of the recipe."""
        self._rate.fill_(self._recipe.learning_rate_at(index))
        self._nudge.fill_(self._recipe.nudge_at(index))
        if self._device.type == "cuda":
            self._graph = self._graph or StepGraph(self._update, batch, self.state().values())
            self._graph.replay(batch)
            return
        self._update(batch)
        if index % _CLEARING_STEPS == 0:  # A dead neuron's moments would turn subnormal, and a CPU is slow on those.
            for moment in self._first + self._second:
                moment.masked_fill_(moment.abs() < _VANISHING, 0)

    def _update(self, batch: Batch) -> None:
        weights = list(self._trained.values())
        gradients = [gradient.contiguous() for gradient in self._ensemble.gradients(batch, self._nudge, weights)]
        state, capturable = (self._first, self._second, [], self._counts), self._device.type == "cuda"
        with torch.no_grad():
            _adam(weights, gradients, *state, capturable=capturable, beta2=self._recipe.beta2, lr=self._rate)


class StepGraph:
    """A step recorded once, so that a GPU does not wait for Python. Only a card's latest graph may be replayed."""

    def __init__(self, step: Callable[[Batch], None], batch: Batch, state: Iterable[Tensor]) -> None:
        """Record `step` on batches shaped like this one. Recording needs real steps first, so `state` is put back."""
        self._device = batch[0].device
        self._buffers = Batch(*(tensor.clone() for tensor in batch))
        before = [(tensor, tensor.clone()) for tensor in state]
        gc.collect()  # An earlier graph that died after this capture would take the stream's cuBLAS workspace along.
        with torch.cuda.device(self._device), contextlib.ExitStack() as undo:
            matmul = torch.backends.cuda.matmul
            undo.callback(setattr, matmul, "fp32_precision", matmul.fp32_precision)
            matmul.fp32_precision = "tf32"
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
        with torch.cuda.device(self._device):
            for buffer, tensor in zip(self._buffers, batch, strict=True):
                buffer.copy_(tensor)
            self._graph.replay()


@cache
def _capture_stream(device: torch.device) -> "torch.cuda.Stream":
    """Return a card's one stream for captures. cuBLAS keeps a workspace for each stream that it has ever seen."""
    return torch.cuda.Stream(device)
