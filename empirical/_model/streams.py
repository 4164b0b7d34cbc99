"""Finding the residual stream and the heads' outputs of any PyTorch model, by watching its modules on a few tokens.

A layer's block is the largest module that makes just that layer's pattern, and maps a stream to a stream. Its writer
is the first module inside it whose output is then added to that stream. If the writer is a linear map, it is W_O.
"""

import contextlib
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from empirical._model.interface import Activations, Edit, LayerActivations, on_cpu
from empirical._model.patterns import PatternHook


class Block(NamedTuple):
    """Where one layer's activations can be read."""

    module: nn.Module
    heads: int
    positions_first: bool
    """Whether its stream has the shape (position, batch, width), as by default in `nn.TransformerEncoder`."""
    writer: nn.Module | None
    shows_heads: bool

    def turned(self, stream: Tensor) -> Tensor:
        """Return its stream as (batch, position, width), or the other way."""
        return stream.transpose(0, 1) if self.positions_first else stream


class _Call(NamedTuple):
    module: nn.Module
    taken: Tensor
    given: Tensor
    layers: range
    """Those whose patterns were made during the call. If none were, it starts at the next."""
    projected: Tensor


def find_blocks(
    modules: Iterable[nn.Module],
    forward: Callable[[], Tensor],
    hook: PatternHook,
    heads_by_layer: Sequence[int],
    tolerance: float,
) -> list[Block]:
    """Return each layer's block, or nothing unless each block takes the stream that the one before it gave."""
    calls, logits = _watch(modules, forward, hook)
    counts = Counter(call.module for call in calls)
    blocks, stream = [], None
    for layer, heads in enumerate(heads_by_layer):
        after = [call for call in calls if call.layers.stop == layer + 1 and counts[call.module] == 1]
        own = [call for call in after if list(call.layers) == [layer]]
        whole = next(
            (call for call in own[::-1] if call.taken.ndim == 3 and call.taken.shape == call.given.shape), None
        )
        if whole is None or (stream is not None and not torch.equal(stream, whole.taken)):
            return []
        inside = after[: [call.module for call in after].index(whole.module)]
        writer, stream = _find_writer(whole, inside, tolerance), whole.given
        blocks.append(Block(whole.module, heads, len(stream) != len(logits), writer, _output_map(writer) is not None))
    return blocks


def read_blocks(
    blocks: Sequence[Block], forward: Callable[[], Tensor], hook: PatternHook, edit: Edit | None
) -> Activations:
    """Run the model, and return what its blocks did."""
    parts = [(block.module, block.writer, getattr(block.writer, "hook_z", None)) for block in blocks]
    modules = [module for part in parts for module in part if module is not None]
    with _editing(blocks[edit.layer], edit) if edit else contextlib.nullcontext():
        calls, logits = _watch(modules, forward, hook)
    latest = {call.module: call for call in calls}
    embedding = blocks[0].turned(latest[blocks[0].module].taken)
    return Activations(embedding, [_layer_activations(block, latest) for block in blocks], on_cpu(logits))


def _editing(block: Block, edit: Edit) -> Any:
    """Return the handle of a hook that edits the block's output."""

    def change(_: nn.Module, __: Any, output: Any) -> Any:
        changed = block.turned(edit.change(block.turned(_copy(output)))).to(_first_tensor(output))
        return changed if isinstance(output, Tensor) else (changed, *output[1:])

    return block.module.register_forward_hook(change)


def _layer_activations(block: Block, calls: dict[nn.Module, _Call]) -> LayerActivations:
    whole = calls[block.module]
    if block.writer is None:
        return LayerActivations(block.turned(whole.given))
    write, after, before = calls[block.writer], block.turned(whole.given), block.turned(whole.taken)
    if isinstance(block.writer, nn.MultiheadAttention):  # Its layout need not be the block's.
        before = before + (write.given if block.writer.batch_first else write.given.transpose(0, 1))
        mixed = on_cpu(write.projected).unflatten(0, (-1, len(after))).transpose(0, 1)
    else:
        before = before + block.turned(write.given.reshape_as(whole.taken))
        mixed = block.turned(calls[getattr(block.writer, "hook_z", block.writer)].taken)
    if not block.shows_heads or (matrix := _output_map(block.writer)) is None:
        return LayerActivations(after, before)
    by_head = (block.heads, -1)
    return LayerActivations(after, before, mixed.flatten(2).unflatten(2, by_head), on_cpu(matrix).unflatten(0, by_head))


def _watch(
    modules: Iterable[nn.Module], forward: Callable[[], Tensor], hook: PatternHook
) -> tuple[list[_Call], Tensor]:
    """Return the calls of these modules in the order of their ends, and the logits."""
    begun: dict[nn.Module, tuple[Tensor, int]] = {}
    calls = []

    def on_entry(module: nn.Module, args: Any, kwargs: Any) -> None:
        begun[module] = _copy([*args, *kwargs.values()]), hook.layer

    def on_exit(module: nn.Module, _: Any, output: Any) -> None:
        taken, first = begun[module]
        calls.append(_Call(module, taken, _copy(output), range(first, hook.layer), hook.projected))

    with contextlib.ExitStack() as hooks:
        for module in modules:
            hooks.enter_context(module.register_forward_pre_hook(on_entry, with_kwargs=True))
            hooks.enter_context(module.register_forward_hook(on_exit, prepend=True))  # Before any edit.
        return calls, hook.run(forward)


def _find_writer(block: _Call, inside: list[_Call], tolerance: float) -> nn.Module | None:
    """Return the first module whose output, added to the block's input, is seen later in the block.

    That sum is a later module's input, or the block's output with or without a later module's, such as a parallel MLP.
    """
    stream, result = block.taken, block.given

    def streams(tensors: Iterable[Tensor]) -> list[Tensor]:
        return [part.reshape(stream.shape) for part in tensors if part.numel() == stream.numel()]

    for place, call in enumerate(inside):
        later = inside[place + 1 :]
        later_inputs = streams(c.taken for c in later)
        later_outputs = streams(c.given for c in later)
        seen = [result, *later_inputs, *(result - part for part in later_outputs)]
        is_turned = isinstance(call.module, nn.MultiheadAttention) and call.given.shape != stream.shape
        for written in streams([call.given.transpose(0, 1) if is_turned else call.given]):
            rounding = tolerance * (stream.norm(dim=-1) + result.norm(dim=-1))
            allowed = torch.minimum(rounding, written.norm(dim=-1) / 4)
            misses = ((stream + written - sum_).norm(dim=-1) for sum_ in seen)
            if any((miss - allowed).median() <= 0 for miss in misses):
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


def _first_tensor(value: Any) -> Tensor:
    """Return the first tensor of floats among a module's arguments or results, or else an empty one."""
    parts = value if isinstance(value, tuple | list) else [value]
    return next((part for part in parts if isinstance(part, Tensor) and part.is_floating_point()), torch.empty(0))


def _copy(value: Any) -> Tensor:
    return _first_tensor(value).detach().to("cpu", torch.float32, copy=True)  # The model may write into its own.
