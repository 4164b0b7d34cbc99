"""Finding the residual stream and the heads' outputs of any PyTorch model, by watching its modules on a few tokens.

A layer's block is the largest module that makes just that layer's pattern, and maps a stream to a stream. Its writer
is the first module inside it whose output is then added to that stream. If the writer is a linear map, it is W_O.
"""

import contextlib
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from empirical._model.interface import Activations, Edit, LayerActivations, on_cpu
from empirical._model.patterns import PatternHook


@dataclass(frozen=True)
class Block:
    """Where one layer's activations can be read."""

    module: nn.Module
    heads: int
    positions_first: bool
    """Whether its stream has the shape (position, batch, width), as by default in `nn.TransformerEncoder`."""
    writer: nn.Module | None
    shows_heads: bool


@dataclass(frozen=True)
class _Call:
    module: nn.Module
    taken: Tensor | None
    given: Tensor | None
    layers: range
    """Those whose patterns were made during the call. If none were, it starts at the next."""


def find_blocks(
    modules: Iterable[nn.Module],
    forward: Callable[[], Tensor],
    hook: PatternHook,
    heads_by_layer: Sequence[int],
    tolerance: float,
) -> list[Block]:
    """Return each layer's block, or nothing unless each block takes the stream that the one before it gave."""
    calls, batch = _watch(modules, forward, hook)
    blocks, stream = [], None
    for layer, heads in enumerate(heads_by_layer):
        after = [call for call in calls if call.layers.stop == layer + 1]
        wholes = [call for call in after if layer in call.layers and len(call.layers) == 1 and _keeps_shape(call)]
        if not wholes:
            return []
        whole = wholes[-1]
        assert whole.taken is not None
        if stream is not None and not torch.equal(stream, whole.taken):
            return []
        inside = after[: [call.module for call in after].index(whole.module)]
        writer, stream = _find_writer(whole, inside, tolerance), whole.given
        matrix = None if writer is None else _output_map(writer)
        blocks.append(Block(whole.module, heads, len(whole.taken) != batch, writer, matrix is not None))
    return blocks


def read_blocks(
    blocks: Sequence[Block], forward: Callable[[], Tensor], hook: PatternHook, edit: Edit | None
) -> Activations:
    """Run the model, and return what its blocks did."""
    kept: list[dict[str, Tensor]] = [{} for _ in blocks]

    def keep(layer: int, name: str, value: Any) -> None:
        tensor = _first_tensor(value)
        assert tensor is not None
        tensor = tensor.transpose(0, 1) if blocks[layer].positions_first else tensor
        kept[layer][name] = tensor.detach().to("cpu", torch.float32, copy=True)  # The model may write into its own.

    def on_entry(layer: int, name: str, _: nn.Module, args: Any, kwargs: Any) -> None:
        keep(layer, name, [*args, *kwargs.values()])

    def on_write(layer: int, writer: nn.Module, _: Any, output: Any) -> None:
        keep(layer, "written", output)
        if isinstance(writer, nn.MultiheadAttention) and hook.projected is not None:
            kept[layer]["mixed"] = on_cpu(hook.projected).unflatten(0, (-1, len(kept[layer]["taken"]))).transpose(0, 1)

    def on_exit(layer: int, _: nn.Module, __: Any, output: Any) -> Any:
        keep(layer, "given", output)
        if edit is None or edit.layer != layer:
            return output
        changed = edit.change(kept[layer]["given"]).to(_first_tensor(output))
        changed = changed.transpose(0, 1) if blocks[layer].positions_first else changed
        return changed if isinstance(output, Tensor) else (changed, *output[1:])

    with contextlib.ExitStack() as hooks:
        for layer, block in enumerate(blocks):
            entries = {"taken": block.module}
            if block.shows_heads:
                entries["mixed"] = getattr(block.writer, "hook_z", block.writer)
            for name, module in entries.items():
                hooks.enter_context(module.register_forward_pre_hook(partial(on_entry, layer, name), with_kwargs=True))
            if block.writer is not None:
                hooks.enter_context(block.writer.register_forward_hook(partial(on_write, layer)))
            hooks.enter_context(block.module.register_forward_hook(partial(on_exit, layer)))
        with hook:
            logits = forward()
    return Activations(kept[0]["taken"], list(map(_layer_activations, blocks, kept)), on_cpu(logits))


def _layer_activations(block: Block, kept: dict[str, Tensor]) -> LayerActivations:
    layer = LayerActivations(kept["given"], kept["taken"] + kept["written"] if "written" in kept else None)
    if not block.shows_heads or (matrix := _output_map(block.writer)) is None:
        return layer
    mixed = kept["mixed"].flatten(2).unflatten(2, (block.heads, -1))
    return replace(layer, mixed=mixed, output_map=on_cpu(matrix).unflatten(0, (block.heads, -1)))


def _watch(modules: Iterable[nn.Module], forward: Callable[[], Tensor], hook: PatternHook) -> tuple[list[_Call], int]:
    """Return the call of each module that runs just once, in the order of their ends, and the size of the batch."""
    begun: dict[nn.Module, tuple[Tensor | None, int]] = {}
    calls = []

    def copy(value: Any) -> Tensor | None:
        tensor = _first_tensor(value)
        return None if tensor is None else on_cpu(tensor).clone()

    def on_entry(module: nn.Module, args: Any, kwargs: Any) -> None:
        begun[module] = copy([*args, *kwargs.values()]), hook.seen

    def on_exit(module: nn.Module, _: Any, output: Any) -> None:
        taken, first = begun[module]
        calls.append(_Call(module, taken, copy(output), range(first, hook.seen)))

    with contextlib.ExitStack() as hooks:
        for module in modules:
            hooks.enter_context(module.register_forward_pre_hook(on_entry, with_kwargs=True))
            hooks.enter_context(module.register_forward_hook(on_exit))
        with hook:
            batch = len(forward())
    counts = Counter(call.module for call in calls)
    return [call for call in calls if counts[call.module] == 1], batch


def _find_writer(block: _Call, inside: list[_Call], tolerance: float) -> nn.Module | None:
    """Return the first module whose output, added to the block's input, is seen later in the block.

    That sum is a later module's input, or the block's output with or without a later module's, such as a parallel MLP.
    """
    assert block.taken is not None
    assert block.given is not None
    stream, result = block.taken, block.given

    def streams(tensors: Iterable[Tensor | None]) -> list[Tensor]:
        return [part.reshape(stream.shape) for part in tensors if part is not None and part.numel() == stream.numel()]

    for place, call in enumerate(inside):
        later = inside[place + 1 :]
        seen = [result, *streams(c.taken for c in later), *(result - part for part in streams(c.given for c in later))]
        for written in streams([call.given]):
            allowed = torch.minimum(tolerance * (stream.norm(dim=-1) + result.norm(dim=-1)), written.norm(dim=-1) / 4)
            if any(((stream + written - sum_).norm(dim=-1) - allowed).median() <= 0 for sum_ in seen):
                return call.module
    return None


def _output_map(writer: Any) -> Tensor | None:
    """Return a writer's matrix as (inputs, outputs), if it is a linear map of a kind that we know."""
    if hasattr(writer, "hook_z"):  # TransformerLens's attention
        return writer.W_O.flatten(0, 1)
    if type(writer).__name__ == "Conv1D":  # GPT-2's linear map
        return writer.weight
    linear = writer.out_proj if isinstance(writer, nn.MultiheadAttention) else writer
    return linear.weight.T if isinstance(linear, nn.Linear) and linear.weight.is_floating_point() else None


def _keeps_shape(call: _Call) -> bool:
    return call.taken is not None and call.given is not None and call.taken.shape == call.given.shape


def _first_tensor(value: Any) -> Tensor | None:
    """Return the first tensor of floats among a module's arguments or results."""
    parts = value if isinstance(value, tuple | list) else [value]
    return next((part for part in parts if isinstance(part, Tensor) and part.is_floating_point()), None)
