"""The one interface through which any model is measured, and its adapter for our own transformer."""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from types import MappingProxyType
from typing import Any

import torch
from torch import Tensor, nn

from empirical._model.activations import Activations, Edit
from empirical._model.first_layer import FirstLayer
from empirical._model.frozen import Frozen
from empirical._model.transformer import Architecture, Transformer, activations, untrained
from spectral import InputError


class Model(ABC):
    """A model that, given tokens, returns its logits and what each layer did. Tensors come and go on the CPU."""

    architecture: Architecture
    """For other people's models, only the sizes mean anything."""
    is_language_model: bool = False
    """Whether it may have a vocabulary of its own, in which a process has to be spelt."""
    tokenizer: Any = None
    special_ids: Mapping[str, int] = MappingProxyType({})
    """The ids of "bos", "eos" and "pad", as far as the model records them."""

    @abstractmethod
    def run(self, tokens: Tensor, edit: Edit | None = None) -> Activations:
        """Run the model on token ids of shape (batch, position)."""

    @abstractmethod
    def untrained(self) -> "Model":
        """Return the same kind of model with fresh random weights, the same on every call."""


class OwnModel(Model):
    """Our `Transformer`, as a float32 copy on the CPU."""

    def __init__(self, transformer: Transformer) -> None:
        weights = {name: weight.detach().float().cpu() for name, weight in transformer.weights.items()}
        self.architecture = transformer.architecture
        self.transformer = Frozen(self.architecture, weights)
        self.first_layer = FirstLayer(self.transformer)

    def run(self, tokens: Tensor, edit: Edit | None = None) -> Activations:
        return activations(self.transformer, tokens, edit, self.first_layer.pattern(tokens))

    def untrained(self) -> Model:
        return OwnModel(untrained(self.architecture, init="default"))


@contextlib.contextmanager
def evaluating(module: nn.Module) -> Iterator[None]:
    """Switch off dropout and gradients, and leave the caller's model as it was."""
    modes = {part: part.training for part in module.modules()}
    module.eval()
    try:
        with torch.no_grad():
            yield
    finally:
        for part, mode in modes.items():
            part.training = mode


@contextlib.contextmanager
def fixed_seed() -> Iterator[None]:
    """Draw the same random weights each time, and leave the caller's random state as it was."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        yield


def on_cpu(tensor: Tensor) -> Tensor:
    """Return a tensor as the measurements take it."""
    return tensor.detach().cpu().float()


def require_measurable(model: Model, precision: torch.dtype) -> None:
    """Run a model once, and refuse it if it sees later tokens, or its attention does more than add to the stream.

    "What a head writes" has no meaning in the second case, as where a norm follows the attention.
    """
    tokens = torch.arange(8).view(2, 4)[:, : model.architecture.context] % model.architecture.vocabulary
    run = model.run(tokens)
    tolerance = max(1e-3, 4 * torch.finfo(precision).eps)
    other_ending = torch.cat([tokens[:, :-1], (tokens[:, -1:] + 1) % model.architecture.vocabulary], 1)
    leak = (model.run(other_ending).logits - run.logits)[:, :-1]
    if leak.norm() > tolerance * run.logits.norm():
        raise InputError("the model sees later tokens, so it cannot be compared with Bayes")

    stream = run.embedding
    for number, layer in enumerate(run.layers, start=1):
        bias = layer.before_mlp - stream - layer.head_outputs().sum(2)
        spread = (bias[0] - bias[1]).norm(dim=-1)
        if (spread > tolerance * (layer.after_mlp.norm(dim=-1) + stream.norm(dim=-1)).sum(0)).any():
            raise InputError(
                f"layer {number} does not just add its heads' outputs to the stream (a norm or a scale may follow the "
                "attention), so its heads cannot be measured; give its activations to empirical.probe"
            )
        stream = layer.after_mlp
