"""One fused Adam step for a whole ensemble, replayed from a captured graph on a GPU."""

import torch
from torch import Tensor
from torch.optim.adam import adam

from empirical._configuration.settings import Recipe
from empirical._training.batches import Batch
from empirical._training.ensemble import Ensemble
from empirical._training.graph import StepGraph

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
