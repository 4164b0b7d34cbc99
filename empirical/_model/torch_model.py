"""Any PyTorch module or function from token ids to logits as a `Model`, and the checks that it can be one."""

import contextlib
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, Self

import torch
from torch import Tensor, nn

from empirical._model.interface import MAX_COPIED, Activations, Edit, Model, on_cpu
from empirical._model.patterns import NO_EDIT, PatternEdit, PatternHook
from empirical._model.streams import Block, find_blocks, read_blocks
from spectral import InputError

_TOLERANCE = 1e-3
USE_PROBE = "give its activations to empirical.probe"


class TorchModel(Model):
    """A PyTorch model, whose patterns are reached through `PatternHook`.

    Args:
        function: From ids to logits, or to a result that starts with them or has them as `logits`.
        roots: The modules that it runs. They are in evaluation mode while it does, and are then left as they were.
        vocabulary: The number of ids that it takes.
        context: The most positions that it takes, if it has a limit.

    It has only logits until `with_patterns` is called.
    """

    heads_by_layer: tuple[int, ...] = ()

    def __init__(
        self, function: Callable[[Tensor], Any], roots: Sequence[nn.Module], vocabulary: int, context: int | None
    ) -> None:
        self._function, self._roots = function, roots
        self.vocabulary, self.context = vocabulary, context
        if weights := [weight for root in roots for weight in root.parameters() if weight.is_floating_point()]:
            self.device, self.dtype = weights[0].device, max(weights, key=Tensor.numel).dtype
        length = min(context or 5, 5)
        shape = (2 if length == 3 else 3, length)  # The axes differ in length, so that they can be told apart.
        self._probe = (torch.arange(shape[0])[:, None] + torch.arange(length) ** 2 // 2) % vocabulary

    def with_patterns(self) -> Self:
        """Find the patterns and return the model, or refuse it with the cause."""
        with running():
            self.heads_by_layer = self._count_heads()
            self._require_measurable()
        return self

    def forward(self, tokens: Tensor, edit: PatternEdit) -> Tensor:
        if not edit.layers:
            return self._logits(tokens)
        with PatternHook(edit, tokens, self.heads_by_layer) as hook:
            logits = self._logits(tokens)
        if hook.seen != len(self.heads_by_layer):
            raise InputError(
                f"the model made {hook.seen} attention patterns on {tokens.shape[1]} positions, but "
                f"{len(self.heads_by_layer)} on a few, so they cannot all be found"
            )
        return logits

    @property
    def has_stream(self) -> bool:
        return bool(self._blocks)

    @property
    def has_head_outputs(self) -> bool:
        return self.has_stream and self._blocks[0].shows_heads

    def run(self, tokens: Tensor, edit: Edit | None = None, patterns: PatternEdit = NO_EDIT) -> Activations:
        return self._read(self._blocks, tokens, edit, patterns) if self._blocks else super().run(tokens)

    def untrained(self) -> Model | None:
        if sum(weight.numel() for root in self._roots for weight in root.parameters()) > MAX_COPIED:
            return None
        with contextlib.suppress(Exception), fixed_seed():  # A user's class may fail in any way. It is only a control.
            return self._fresh()
        return None

    def _fresh(self) -> Model | None:
        """Return the same kind of model with random weights, on the CPU."""
        return None

    def _logits(self, tokens: Tensor) -> Tensor:
        with borrowed(self._roots):
            return logits_in(self._function(tokens), tokens)

    @torch.no_grad()
    def _read(self, blocks: list[Block], tokens: Tensor, edit: Edit | None, patterns: PatternEdit) -> Activations:
        ids = self.read_tokens(tokens)
        return read_blocks(blocks, partial(self._logits, ids), PatternHook(patterns, ids, self.heads_by_layer), edit)

    def _differ(self, first: Tensor, second: Tensor, roundings: int = 4) -> bool:
        """Return whether two results differ by more than so many roundings in the model's precision."""
        tolerance = max(_TOLERANCE, *(roundings * torch.finfo(dtype).eps for dtype in (self.dtype, first.dtype)))
        first, second = on_cpu(first), on_cpu(second)
        finite = first.isfinite() & second.isfinite()  # A model may rule an id out with a logit of minus infinity.
        return bool((first - second)[finite].norm() > tolerance * first[finite].norm())

    @torch.no_grad()
    def _count_heads(self) -> tuple[int, ...]:
        found: dict[int, Tensor] = {}
        tokens = self.read_tokens(self._probe[:1])
        with PatternHook(PatternEdit(found.setdefault, frozenset(range(4096))), tokens):
            self._logits(tokens)
        return tuple(pattern.shape[1] for pattern in found.values())

    def _require_measurable(self) -> None:
        """Refuse the model, with the cause, unless it is causal and its positions meet only in the patterns found."""
        tokens, own = self._probe, self(self._probe)
        others = (tokens + 1) % self.vocabulary
        if own.isnan().any():
            raise InputError("the model's logits are not numbers, so some of its weights may be broken")
        if self._differ(own, self(tokens)):
            raise InputError("the model's logits differ between two runs; switch off its dropout")
        if self._differ(own[:, :-1], self(torch.cat([tokens[:, :-1], others[:, -1:]], 1))[:, :-1]):
            raise InputError("the model sees later tokens, so it does not predict them; give it a causal mask")
        if not self.heads_by_layer:
            raise InputError(
                "no attention pattern was found in the model. If it is a transformer, it must take (batch, position) "
                'and call softmax or scaled_dot_product_attention in Python (attn_implementation="eager" in Hugging '
                f"Face), with no extra column for a sink. If it is no transformer, {USE_PROBE}"
            )
        if self._differ(own, self.logits(tokens, lambda _, pattern: pattern), roundings=16):
            raise InputError("the model's logits change when its patterns are read, so an edit would not be faithful")
        in_turn = zip(self.patterns(tokens), self.patterns(tokens.roll(1, 0)), strict=True)
        if any(self._differ(pattern.roll(1, 0), rolled) for pattern, rolled in in_turn):
            raise InputError("the model's patterns are not laid out as (batch, head, destination, source)")
        alone = partial(self.logits, edit=lambda _, pattern: torch.eye(tokens.shape[1]).to(pattern).expand_as(pattern))
        if self._differ(alone(tokens)[:, -1], alone(torch.cat([others[:, :-1], tokens[:, -1:]], 1))[:, -1]):
            raise InputError(
                f"the model's patterns cannot all be found: with the {len(self.heads_by_layer)} that were found shut "
                f"off, earlier tokens still reach its logits, as through a recurrence or a convolution; {USE_PROBE}"
            )

    @cached_property
    def _blocks(self) -> list[Block]:
        """The blocks, as far as interventions bear out that they show the stream and the heads' outputs."""
        tokens = self.read_tokens(self._probe)
        modules = dict.fromkeys(module for root in self._roots for module in root.modules())
        hook = PatternHook(NO_EDIT, tokens, self.heads_by_layer)
        tolerance = max(_TOLERANCE, 4 * torch.finfo(self.dtype).eps)
        with torch.no_grad():
            blocks = find_blocks(modules, partial(self._logits, tokens), hook, self.heads_by_layer, tolerance)
        plain = [replace(block, shows_heads=False) for block in blocks]
        swap = Edit(len(blocks) - 1, lambda stream: stream.roll(1, 0))
        if not blocks or self._differ(self(tokens).roll(1, 0), self._read(plain, tokens, swap, NO_EDIT).logits):
            return []
        return blocks if all(block.shows_heads for block in blocks) and self._are_heads(blocks) else plain

    def _are_heads(self, blocks: list[Block]) -> bool:
        """Return whether the first head's output, as the blocks give it, goes when its pattern does."""

        def without_first(_: int, pattern: Tensor) -> Tensor:
            return torch.cat([0 * pattern[:, :1], pattern[:, 1:]], 1)

        run = self._read(blocks, self._probe, None, PatternEdit(without_first, frozenset(range(len(blocks)))))
        return not any(layer.head_outputs()[:, :, 0].any() for layer in run.layers)


def logits_in(result: Any, tokens: Tensor) -> Tensor:
    """Return the logits in what a model returned. Refuse it unless they are there for every position."""
    logits = result.get("logits") if isinstance(result, Mapping) else getattr(result, "logits", result)
    logits = logits[0] if isinstance(logits, tuple | list) and logits else logits
    if not isinstance(logits, Tensor) or not logits.is_floating_point():
        raise InputError(f"the model returns a {type(result).__name__} in which no logits were found")
    if logits.shape[:-1] == tokens.shape:
        return logits
    if logits.shape[:-1] in ((len(tokens),), (len(tokens), 1)):
        raise InputError(
            "the model returns only the last position's logits. nanoGPT does so without targets: pass "
            "`lambda tokens: model(tokens, tokens)[0]` in its place"
        )
    raise InputError(
        f"the model returns the shape {tuple(logits.shape)} for tokens of shape {tuple(tokens.shape)}, where logits "
        "of shape (batch, position, vocabulary) are needed"
    )


@contextlib.contextmanager
def running() -> Iterator[None]:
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
    all_weights = (weight for root in roots for weight in root.parameters())
    learning = [weight for weight in all_weights if weight.requires_grad] if torch.is_grad_enabled() else []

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
