"""Any PyTorch module or function from token ids to logits as a `Model`, and the checks that it can be one."""

import contextlib
import copy
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

from empirical._model.interface import MAX_COPIED, Activations, Edit, Model, on_cpu
from empirical._model.patterns import NO_EDIT, Layout, PatternEdit, PatternHook, Survey
from empirical._model.streams import Block, find_blocks, read_blocks
from spectral import InputError

_TOLERANCE = 1e-3
USE_PROBE = "give its activations to empirical.probe"


class TorchModel(Model):
    """A function from ids to logits, whose patterns are reached through `PatternHook` once `with_patterns` is called.

    The modules that it runs, `roots`, are in evaluation mode while it does, and are then left as they were.
    """

    heads_by_layer: tuple[int, ...] = ()
    _blocks: Sequence[Block] = ()
    _fresh: Callable[..., Model | None]
    """Each subclass's way to the same kind of model with random weights, on the CPU."""

    def __init__(
        self, function: Callable[[Tensor], Any], roots: Sequence[nn.Module], vocabulary: int, context: int | None
    ) -> None:
        self._function, self._roots = function, roots
        self.vocabulary, self.context = vocabulary, context
        if weights := _weights(roots):
            self.device, self.dtype = weights[0].device, max(weights, key=Tensor.numel).dtype
        length = min(context or 5, 5)
        shape = (2 if length == 3 else 3, length)  # The axes differ in length, so that they can be told apart.
        self._probe = (torch.arange(shape[0])[:, None] + torch.arange(length) ** 2 // 2) % vocabulary
        with _running():
            self._require_predictor()

    def with_patterns(self) -> Self:
        """Find the patterns and return the model, or refuse it with the cause."""
        with _running(), torch.no_grad():
            survey, tokens = Survey(self._probe[:1]), self.read_tokens(self._probe[:1])
            survey.run(partial(self._logits, tokens))
            if not survey.heads:
                raise InputError(
                    "no attention pattern was found in the model. If it is a transformer, it must call softmax or "
                    'scaled_dot_product_attention in Python (attn_implementation="eager" in Hugging Face), with no '
                    f"extra column for a sink. If it is no transformer, {USE_PROBE}"
                )
            self._layout = Layout(survey.heads, self._layers_of_calls(survey, tokens))
            self.heads_by_layer = tuple(np.bincount(self._layout.layers, survey.heads).astype(int).tolist())
            if not self._rows_are_apart():
                self._layout = self._layout._replace(heads_first=True)
            self._require_faithful()
        with contextlib.suppress(Exception), torch.no_grad():  # Its patterns serve without the blocks.
            self._find_blocks()
        return self

    def forward(self, tokens: Tensor, edit: PatternEdit) -> Tensor:
        if not edit.layers:
            return self._logits(tokens)
        hook = PatternHook(edit, tokens, self._layout)
        logits = hook.run(partial(self._logits, tokens))
        if hook.calls != (usual := len(self._layout.heads)):
            raise InputError(f"the model's patterns cannot all be found: it made {usual} before, and now {hook.calls}")
        return logits

    def run(self, tokens: Tensor, edit: Edit | None = None, patterns: PatternEdit = NO_EDIT) -> Activations:
        return self._read(self._blocks, tokens, edit, patterns) if self._blocks else super().run(tokens)

    def untrained(self) -> Model | None:
        if sum(weight.numel() for weight in _weights(self._roots)) > MAX_COPIED:
            return None
        with contextlib.suppress(Exception), fixed_seed():  # A user's class may fail in any way. It is only a control.
            return self._fresh()
        return None

    def _logits(self, tokens: Tensor) -> Tensor:
        with borrowed(self._roots):
            return _logits_in(self._function(tokens), tokens, self.vocabulary)

    @torch.no_grad()
    def _read(self, blocks: Sequence[Block], tokens: Tensor, edit: Edit | None, patterns: PatternEdit) -> Activations:
        ids = self.read_tokens(tokens)
        return read_blocks(blocks, partial(self._logits, ids), PatternHook(patterns, ids, self._layout), edit)

    def _differ(self, first: Tensor, second: Tensor, roundings: int = 4) -> bool:
        """Return whether two results differ by more than so many roundings in the model's precision."""
        tolerance = max(_TOLERANCE, *(roundings * torch.finfo(dtype).eps for dtype in (self.dtype, first.dtype)))
        first, second = on_cpu(first), on_cpu(second)
        finite = first.isfinite() & second.isfinite()  # A model may rule an id out with a logit of minus infinity.
        return bool((first - second)[finite].norm() > tolerance * first[finite].norm())

    def _layers_of_calls(self, survey: Survey, tokens: Tensor) -> Sequence[int]:
        return range(len(survey.heads))

    def _require_predictor(self) -> None:
        """Refuse the model unless its logits depend on the earlier tokens of their own row alone."""
        tokens, own = self._probe, self(self._probe)
        others = (tokens + 1) % self.vocabulary
        if own.isnan().any():
            raise InputError("the model's logits are not numbers, so some of its weights may be broken")
        if (own >= 0).all() and not self._differ(own.sum(-1), torch.ones(tokens.shape)):
            raise InputError("the model returns chances, and not logits; pass `lambda tokens: model(tokens).log()`")
        if self._differ(own, self(tokens)):
            raise InputError("the model's logits differ between two runs; switch off its dropout")
        other_rows_changed = torch.cat([others[:-1], tokens[-1:]])
        if self._differ(own[-1], self(other_rows_changed)[-1]):
            raise InputError(
                "the model's rows affect each other. If it takes (position, batch), pass "
                "`lambda tokens: model(tokens.T).transpose(0, 1)`"
            )
        last_token_changed = torch.cat([tokens[:, :-1], others[:, -1:]], 1)
        if self._differ(own[:, :-1], self(last_token_changed)[:, :-1]):
            raise InputError("the model sees later tokens, so it does not predict them; give it a causal mask")

    def _rows_are_apart(self) -> bool:
        """Return whether removing the first row's patterns changes that row's logits, and next to nothing else."""
        kept = self.logits(self._probe, NO_EDIT.change)
        removed = self.logits(self._probe, lambda _, pattern: torch.cat([0 * pattern[:1], pattern[1:]]))
        change = on_cpu(removed - kept).nan_to_num(0)
        return bool(change[1:].norm() <= change[0].norm() / 10)

    def _require_faithful(self) -> None:
        """Refuse the model unless its positions meet only in the patterns found, and reading those changes nothing."""
        tokens, others = self._probe, (self._probe + 1) % self.vocabulary
        if self._differ(self(tokens), self.logits(tokens, NO_EDIT.change), roundings=16):
            raise InputError("the model's logits change when its patterns are read, so an edit would not be faithful")
        if self._layout.heads_first and not self._rows_are_apart():
            raise InputError("the axes of batch and head cannot be told apart in the model's patterns")
        alone = partial(self.logits, edit=lambda _, pattern: torch.eye(tokens.shape[1]).to(pattern).expand_as(pattern))
        earlier_changed = torch.cat([others[:, :-1], tokens[:, -1:]], 1)
        if self._differ(alone(tokens)[:, -1], alone(earlier_changed)[:, -1]):
            raise InputError(
                f"the model's patterns cannot all be found: with the {len(self.heads_by_layer)} that were found shut "
                f"off, earlier tokens still reach its logits, as through a recurrence or a convolution; {USE_PROBE}"
            )

    def _find_blocks(self) -> None:
        """Keep the blocks, as far as interventions bear out that they show the stream and the heads' outputs."""
        tokens, tolerance = self.read_tokens(self._probe), max(_TOLERANCE, 4 * torch.finfo(self.dtype).eps)
        modules = dict.fromkeys(module for root in self._roots for module in root.modules())
        hook = PatternHook(NO_EDIT, tokens, self._layout)
        blocks = find_blocks(modules, partial(self._logits, tokens), hook, self.heads_by_layer, tolerance)
        plain = [block._replace(shows_heads=False) for block in blocks]
        swap = Edit(len(blocks) - 1, lambda stream: stream.roll(1, 0))
        if not blocks or self._differ(self(tokens).roll(1, 0), self._read(plain, tokens, swap, NO_EDIT).logits):
            return
        self._blocks, self.has_stream = plain, True
        everywhere = frozenset(range(len(blocks)))
        without_first = PatternEdit(lambda _, pattern: torch.cat([0 * pattern[:, :1], pattern[:, 1:]], 1), everywhere)
        layers = self._read(blocks, tokens, None, without_first).layers
        if all(layer.mixed is not None and not layer.mixed[:, :, 0].any() for layer in layers):
            self._blocks, self.has_head_outputs = blocks, True


class PlainModel(TorchModel):
    """A module or function that states none of its sizes. They are read off the tables that it looks things up in.

    Trying larger ids and lengths until one fails would be simpler, but on a GPU such a failure ends the process.
    """

    def __init__(self, function: Callable[[Tensor], Any]) -> None:
        owner = getattr(function, "__self__", function)
        roots = [owner] if isinstance(owner, nn.Module) else []
        with contextlib.suppress(InputError):  # This run finds its modules, and fails if they are not on the CPU.
            _Lookups([1, 0]).watch(function, roots)
        short = _Lookups([1, 0]).watch(function, roots)
        long = _Lookups([1, 0, 1]).watch(function, roots)
        context = min(short.by_position & long.by_position, default=None)  # In one run, a size may fit by chance.
        super().__init__(function, roots, min(long.by_token, default=long.outputs), context)

    def _layers_of_calls(self, survey: Survey, tokens: Tensor) -> Sequence[int]:
        """Return the layer of each call. A layer goes on until a call is reached by what its first call gave."""
        layers: list[int] = []
        while (first := len(layers)) < len(survey.heads):
            layers.append(len(set(layers)))
            spoilt = Survey(tokens, first)
            with contextlib.suppress(Exception):  # The model may object to numbers that are not finite.
                spoilt.run(partial(self._logits, tokens))
            both = spoilt.mixed.keys() & survey.mixed.keys()
            while (call := len(layers)) in both and spoilt.mixed[call].equal(survey.mixed[call]):
                layers.append(layers[-1])
        return layers

    def _fresh(self) -> Model | None:
        if not isinstance(self._function, nn.Module):
            return None
        module = copy.deepcopy(self._function).to("cpu", torch.float32)
        for weight in module.parameters():
            weight.detach().fill_(torch.nan)  # A weight that no module resets then has the copy refused.
        for part in reversed(list(module.modules())):  # A module may reset its parts in a way of its own.
            for reset in ("reset_parameters", "_reset_parameters"):
                getattr(part, reset, lambda: None)()
        return PlainModel(module).with_patterns()


class _Lookups(TorchFunctionMode):
    """What one run on these ids shows: the sizes of the tables that it reads by token or by position."""

    def __init__(self, ids: list[int]) -> None:
        super().__init__()
        self._ids, self.by_token, self.by_position = ids, set[int](), set[int]()

    def watch(self, function: Callable[[Tensor], Any], roots: list[nn.Module]) -> Self:
        """Run the function on the device of its modules, and add to `roots` those that are new."""
        known = {module for root in roots for module in root.modules()}
        tokens = torch.tensor([self._ids], device=next((weight.device for weight in _weights(roots)), "cpu"))

        def meet(module: nn.Module, _: Any) -> None:
            if module not in known:
                known.update(module.modules())
                roots.append(module)
                stack.enter_context(borrowed([module]))

        with _running(), torch.no_grad(), borrowed(roots), contextlib.ExitStack() as stack:
            with nn.modules.module.register_module_forward_pre_hook(meet), self:
                result = function(tokens)
            self.outputs = _logits_in(result, tokens, min(self.by_token, default=0)).shape[-1]
        return self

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
                    after_ellipsis = args[1][args[1].index(...) + 1 :]
                    axes_left = sum(part is not None for part in after_ellipsis)
                    sizes = sizes[len(sizes) - axes_left :]
                elif index is not None and sizes:
                    self._note(index, sizes.pop(0))
        return result

    def _note(self, index: Any, size: int) -> None:
        if isinstance(index, slice):
            taken = list(range(size)[index][: len(self._ids) + 1])
        else:
            taken = []
            if isinstance(index, Tensor) and index.numel() == len(self._ids):
                taken = index.flatten().tolist()
        if taken == self._ids:
            self.by_token.add(size)
        elif taken == list(range(len(self._ids))):
            self.by_position.add(size)


def _weights(roots: Sequence[nn.Module]) -> list[Tensor]:
    return [weight for root in roots for weight in root.parameters() if weight.is_floating_point()]


def _logits_in(result: Any, tokens: Tensor, vocabulary: int) -> Tensor:
    """Return the logits in what a model returned. Refuse it unless they are there for every position."""
    parts = result.get("logits", [*result.values()]) if isinstance(result, Mapping) else result
    parts = getattr(parts, "logits", parts)
    parts = parts if isinstance(parts, tuple | list) else [parts]
    tensors = [part for part in parts if isinstance(part, Tensor) and part.is_floating_point() and part.ndim]
    if not tensors:
        raise InputError(f"the model returns a {type(result).__name__} in which no logits were found")
    # BOS and EOS may be inputs alone.
    fitting = (part for part in tensors if vocabulary - part.shape[-1] in (0, 1, 2))
    logits = next(fitting, tensors[0])
    if logits.shape[:-1] == tokens.shape:
        return logits
    if logits.shape[:-1] in ((len(tokens),), (len(tokens), 1)):
        raise InputError(
            "the model returns only the last position's logits. nanoGPT does so without targets: pass "
            "`lambda tokens: model(tokens, tokens)[0]` in its place"
        )
    raise InputError(f"the model returns the shape {tuple(logits.shape)}, and not (batch, position, vocabulary)")


@contextlib.contextmanager
def _running() -> Iterator[None]:
    """Refuse a model whose first runs fail, in whatever way its own code does."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"the model cannot be run on a few token ids ({type(error).__name__}: {str(error)[:200]}). Give a function "
            "that takes ids of shape (batch, position) alone, of any length up to its context, and returns logits. If "
            f"it is no transformer, {USE_PROBE}"
        ) from error


@contextlib.contextmanager
def borrowed(roots: Sequence[nn.Module]) -> Iterator[None]:
    """Switch off dropout, compilation and the parameters' gradients, and leave the caller's modules as they were."""
    training = [module for root in roots for module in root.modules() if module.training]
    learning = [weight for weight in _weights(roots) if weight.requires_grad] if torch.is_grad_enabled() else []

    def switch(on: bool) -> None:
        for module in training:
            module.training = on
        for weight in learning:
            weight.requires_grad_(on)

    may_compile = "torch._dynamo" in sys.modules  # Loading it takes seconds.
    switch(False)
    try:
        with torch.compiler.set_stance("force_eager") if may_compile else contextlib.nullcontext():
            yield
    finally:
        switch(True)


@contextlib.contextmanager
def fixed_seed() -> Iterator[None]:
    """Draw the same random weights each time, and leave the caller's random state as it was."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        yield
