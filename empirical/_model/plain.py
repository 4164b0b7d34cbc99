"""A PyTorch module or function that states none of its sizes. They are read off the tables that it looks things up in.

Trying larger ids and lengths until one fails would be simpler, but on a GPU such a failure ends the process.
"""

import contextlib
import copy
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

from empirical._model.interface import Model
from empirical._model.torch_model import TorchModel, borrowed, logits_in, running
from spectral import InputError

_RESETS = ("reset_parameters", "_reset_parameters")


class PlainModel(TorchModel):
    """Any module or function from token ids to logits."""

    def __init__(self, function: Callable[[Tensor], Any]) -> None:
        short, long = (_watch(function, tokens) for tokens in ([[1, 0]], [[1, 0, 1]]))
        context = min(short.by_position & long.by_position, default=None)  # In one run, a size may fit by chance.
        super().__init__(function, long.roots, min(long.by_token, default=long.outputs), context)

    def _fresh(self) -> Model | None:
        if not isinstance(self._function, nn.Module):
            return None
        module = copy.deepcopy(self._function).to("cpu", torch.float32)
        for weight in module.parameters():
            weight.detach().fill_(torch.nan)  # A weight that no module resets then has the copy refused.
        for part in reversed(list(module.modules())):  # A module may reset its parts in a way of its own.
            for reset in _RESETS:
                getattr(part, reset, lambda: None)()
        return PlainModel(module).with_patterns()


class _Lookups(TorchFunctionMode):
    """What one run shows: its modules, and the sizes of the tables that it reads by token or by position."""

    def __init__(self, tokens: list[list[int]], device: torch.device) -> None:
        super().__init__()
        self._ids, self.device, self.outputs = tokens[0], device, 0
        self.roots: list[nn.Module] = []
        self.by_token: set[int] = set()
        self.by_position: set[int] = set()

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **kwargs or {})
        if func is F.embedding:
            self._note(args[0], len(args[1]))
        elif func is F.one_hot:
            self._note(args[0], result.shape[-1])
        elif func is Tensor.__getitem__:
            sizes = list(args[0].shape)
            for index in args[1] if isinstance(args[1], tuple) else (args[1],):
                if index is Ellipsis:
                    sizes = sizes[len(sizes) - sum(part is not None for part in args[1][args[1].index(...) + 1 :]) :]
                elif index is not None and sizes:
                    self._note(index, sizes.pop(0))
        return result

    def _note(self, index: Any, size: int) -> None:
        if isinstance(index, slice):
            taken = list(range(size)[index][: len(self._ids) + 1])
        else:
            taken = index.flatten().tolist() if isinstance(index, Tensor) and index.numel() == len(self._ids) else []
        if taken == self._ids:
            self.by_token.add(size)
        elif taken == list(range(len(self._ids))):
            self.by_position.add(size)


def _watch(function: Callable[[Tensor], Any], tokens: list[list[int]], device: torch.device | None = None) -> _Lookups:
    """Run the function once. If its modules turn out to be on another device than the tokens, run it there."""
    seen = _Lookups(tokens, device or torch.device("cpu"))
    known: set[nn.Module] = set()

    def meet(module: nn.Module, _: Any = None) -> None:
        if module in known:
            return
        known.update(module.modules())
        seen.roots.append(module)
        stack.enter_context(borrowed([module]))
        if device is None and (weight := next(module.parameters(), None)) is not None and not weight.is_cpu:
            raise _Elsewhere(weight.device)

    try:
        with contextlib.ExitStack() as stack, torch.no_grad():
            stack.enter_context(nn.modules.module.register_module_forward_pre_hook(meet))
            if isinstance(owner := getattr(function, "__self__", function), nn.Module):
                meet(owner)
            ids = torch.tensor(tokens, device=seen.device)
            with running(), seen:
                seen.outputs = logits_in(function(ids), ids).shape[-1]
    except _Elsewhere as found:
        return _watch(function, tokens, found.args[0])
    return seen


class _Elsewhere(InputError):
    """The model is on this device."""
