"""Training one group. It touches no file: checkpoints and finished models leave as messages."""

import contextlib
import gc
import itertools
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import asdict
from functools import cache, partial
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.optim.adam import adam

from empirical._configuration.configuration import Group, Member, identities
from empirical._configuration.cores import keep_freed_memory
from empirical._configuration.settings import Recipe
from empirical._model.transformer import Architecture, Transformer, untrained
from empirical._runs.model_files import Checkpoint, pack, unpack
from empirical._training.batches import Batch, make_batches
from empirical._training.ensemble import Ensemble
from empirical._training.execution import explain
from empirical._training.scoring import score
from spectral import InputError

_PROGRESS_SECONDS = 0.5
_CURVE_SHARES = (0, 0.01, 0.02, 0.04, 0.07, 0.1, 0.15, 0.25, 0.5, 0.75, 1)
_CPU_CHUNK, _CARD_CHUNK = 2**20, 2**26  # Sampling peaks at about 16 bytes an entry.
_NOT_IN_SNAPSHOTS = ("ln2_w", "ln2_b", "_in", "_out", "ln_final_w", "ln_final_b", "_U")  # Endings of weights' names.
_WARM_UP_STEPS = 3
_CLEARING_STEPS = 100
_VANISHING = 1e-26  # A moment this small moves no weight, and does not decay to a subnormal float in those steps.

_adam = partial(adam, fused=True, amsgrad=False, beta1=0.9, weight_decay=0, eps=1e-8, maximize=False)
_capture_stream = cache(lambda device: torch.cuda.Stream(device))
"""A card's one stream for captures. cuBLAS keeps a workspace for each stream that it has ever seen."""


class Advanced(NamedTuple):
    """The group has taken so many steps."""

    step: int


class Finished(NamedTuple):
    """A member's name, and the content of its model file."""

    name: str
    data: bytes


Message = Advanced | Checkpoint | Finished
Messages = Generator[tuple[Group, Message], None, None]


def initial_model(member: Member) -> Transformer:
    """Return a member before its first step."""
    settings = member.configuration.settings
    architecture = Architecture(
        vocabulary=member.configuration.source.token_count + 1,
        context=settings.context,
        width=settings.width,
        heads_by_layer=member.shape,
        head_width=settings.head_width or settings.width // max(member.shape),
        mlp_width=0 if settings.attention_only else 4 * settings.width,
        lag_only=settings.lag_only,
    )
    return untrained(architecture, member.seed, settings.init, settings.one_hot)


class Trainer:
    """A group's models, optimiser and data. The data depend on the step alone, so that is all the random state."""

    def __init__(self, group: Group, resumed: Checkpoint | None = None) -> None:
        self.group, self.step = group, 0
        shared = group.members[0].configuration  # The members differ only in their heads, seeds and process's numbers.
        self._recipe, device = shared.recipe, torch.device(group.execution.device)
        keep_freed_memory()
        models = [initial_model(member) for member in group.members]
        self.ensemble = Ensemble(models, device, getattr(torch, group.execution.mlp_precision))
        self._optimiser = Optimiser(self.ensemble, self._recipe, frozen=("W_E",) if shared.settings.one_hot else ())
        self._curves: list[list[dict[str, Any]]] = [[] for _ in models]
        self._snapshots: dict[str, Tensor] = {}
        if resumed:
            tensors, record = unpack("checkpoint", resumed.data, "the checkpoint")
            for name, tensor in self._optimiser.state().items():
                tensor.copy_(tensors[name])
            self.step, self._curves = record["step"], record["curves"]
            self._snapshots = {name: tensor for name, tensor in tensors.items() if name.startswith("model")}
        self._batches = _batches(group, self.step)

    def advance(self) -> None:
        self._optimiser.step(self.step, next(self._batches))
        self.step += 1

    def run(self, checkpoint_seconds: float) -> Iterator[Message]:
        """Train to the end, and yield the progress, a checkpoint now and then, and at last each model's file."""
        marks = {round(share * self._recipe.steps) for share in _CURVE_SHARES}
        saved = reported = time.monotonic()
        yield Advanced(self.step)
        if not self.step:
            self._record_curves()
        while self.step < self._recipe.steps:
            self.advance()
            if self.step in marks:
                self._record_curves()
            now, done = time.monotonic(), self.step == self._recipe.steps
            if now - saved > checkpoint_seconds or done:
                record = {"members": identities(self.group.members), "step": self.step, "curves": self._curves}
                yield Checkpoint(self.step, pack("checkpoint", self._optimiser.state() | self._snapshots, record))
                # A large ensemble on a slow disk saves less often, so that saving takes a fifth of the time at most.
                took = time.monotonic() - now
                saved = now + took + max(0, 4 * took - checkpoint_seconds)
            if now - reported > _PROGRESS_SECONDS or done:
                reported = now
                yield Advanced(self.step)
        for index, member in enumerate(self.group.members):
            yield Finished(member.name, self._model_file(index))

    def _record_curves(self) -> None:
        """Note each model's loss at this step, with a snapshot of its embeddings and attention."""
        for index, member in enumerate(self.group.members):
            model = self.ensemble.model(index)
            self._curves[index].append({"step": self.step} | score(model, member.configuration.source, quick=True))
            for name, weight in model.weights.items():
                if not name.endswith(_NOT_IN_SNAPSHOTS):
                    self._snapshots[f"model{index}.step.{self.step}.{name}"] = weight.detach().half().cpu()

    def _model_file(self, index: int) -> bytes:
        member, model, prefix = self.group.members[index], self.ensemble.model(index), f"model{index}."
        snapshots = {name.removeprefix(prefix): t for name, t in self._snapshots.items() if name.startswith(prefix)}
        record = {
            "architecture": asdict(model.architecture),
            "configuration": member.configuration.record(),
            "seed": member.seed,
            "execution": asdict(self.group.execution),
            **score(model, member.configuration.source),
            "curve": self._curves[index],
        }
        return pack("model", dict(model.weights.items()) | snapshots, record)


def train(group: Group, resumed: Checkpoint | None, checkpoint_seconds: float) -> Generator[Message, None, None]:
    """Yield the messages of `Trainer.run`, on the group's number of threads."""
    threads = torch.get_num_threads()
    torch.set_num_threads(group.execution.threads)
    try:
        yield from Trainer(group, resumed).run(checkpoint_seconds)
    except (RuntimeError, MemoryError) as error:
        if advice := explain(error, group.execution.device):
            raise InputError(advice) from None
        raise  # A failure that the user cannot mend keeps its traceback.
    finally:
        torch.set_num_threads(threads)


def _batches(group: Group, step: int) -> Iterator[Batch]:
    """Yield the batches from a step on. They are sampled for as many steps at once as fit in memory, up to 100."""
    shared, seeds = group.members[0].configuration, [member.seed for member in group.members]
    source, context, size = shared.source, shared.settings.context, shared.recipe.batch
    factors = source.oracle.factors if source.oracle else ()
    widest = max([source.token_count + 1, *(factor.token_count * factor.state_count for factor in factors)])
    entries_a_step = len(seeds) * size * context * (widest + context)
    chunk = max(1, min(100, (_CPU_CHUNK if group.execution.kind == "cpu" else _CARD_CHUNK) // entries_a_step))
    sources = [member.configuration.source for member in group.members]
    draw = source.sampler(sources, context, torch.device(group.execution.device))
    for first in itertools.count(step - step % chunk, chunk):  # A resumed run keeps the chunks, and so their rounding.
        past = max(step - first, 0)
        yield from make_batches(draw(seeds, first * size, chunk * size), size, shared.recipe.exact_targets)[past:]


class Optimiser:
    """One fused Adam for a whole ensemble. It acts on each entry alone, so no model's update depends on another's."""

    def __init__(self, ensemble: Ensemble, recipe: Recipe, frozen: tuple[str, ...]) -> None:
        self._ensemble, self._recipe = ensemble, recipe
        self._trained = {name: weight for name, weight in ensemble.weights.items() if name not in frozen}
        self._first = [torch.zeros_like(weight) for weight in self._trained.values()]
        self._second = [torch.zeros_like(weight) for weight in self._trained.values()]
        self._device = self._first[0].device
        self._counts = [torch.zeros((), device=self._device) for _ in self._trained]
        self._rate = torch.zeros((), device=self._device)
        self._nudge = torch.zeros((), device=self._device)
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
        options: dict[str, Any] = {"capturable": self._device.type == "cuda", "beta2": self._recipe.beta2}
        with torch.no_grad():
            _adam(weights, gradients, self._first, self._second, [], self._counts, lr=self._rate, **options)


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
