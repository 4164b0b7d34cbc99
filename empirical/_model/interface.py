"""`Model`, the one interface through which any transformer is run, edited and measured, and our own behind it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from types import MappingProxyType
from typing import Any, NamedTuple, TypeAlias

import torch
from numpy.typing import ArrayLike
from torch import Tensor

from empirical._model.first_layer import FirstLayer
from empirical._model.patterns import NO_EDIT, Layout, PatternChange, PatternEdit, PatternHook
from empirical._model.transformer import Architecture, Transformer, untrained, weight_name
from spectral import InputError
from spectral._shared import read_integer

IdsLike: TypeAlias = Tensor | ArrayLike

_NEVER = 0.05  # An id whose mean chance is below this share of an even one is taken never to be predicted.
MAX_SMALL_VOCABULARY = 4096  # Among more ids, ordinary ones are as rare as that.
_BATCH_ENTRIES = 2**23
_SHORT_CONTEXT = 10  # For a model that shows no limit. It is that of `batches`, and few are trained on less.
MAX_COPIED = 2**28  # The parameters of an untrained control, which then takes 1 GiB.


class LayerActivations(NamedTuple):
    """One layer's part of a forward pass. A stream has the shape (batch, position, width)."""

    after_mlp: Tensor
    """The stream after the whole layer."""
    before_mlp: Tensor | None = None
    """The stream after attention, if the model shows it. One with head outputs always does."""
    mixed: Tensor | None = None
    """(batch, position, head, head width): each head's values, mixed by its attention."""
    output_map: Tensor | None = None
    """(head, head width, width): W_O, through which a head writes its mixed values into the stream."""

    def head_outputs(self, readout: Tensor | None = None) -> Tensor:
        """Return what each head writes (Eq. 31), as (batch, position, head, width), or as `readout` reads it."""
        if self.mixed is None or self.output_map is None:
            raise InputError("the model does not show what each head writes")
        output_map = self.output_map if readout is None else self.output_map.to(readout) @ readout
        return torch.einsum("bphk,hkw->bphw", self.mixed.to(output_map), output_map)


class Activations(NamedTuple):
    """A whole forward pass, in float32 on the CPU."""

    embedding: Tensor
    """The stream that enters the first layer."""
    layers: list[LayerActivations]
    """What each layer did."""
    logits: Tensor
    """(batch, position, vocabulary)."""


class Edit(NamedTuple):
    """A change to the stream after one layer, which the rest of the forward pass then sees."""

    layer: int
    change: Callable[[Tensor], Tensor]


class Model(ABC):
    """A transformer from token ids to logits, whose attention patterns can be read and edited.

    Tokens have the shape (batch, position), and a pattern (batch, head, destination, source). Layers and heads count
    from 0. To implement it, set `vocabulary`, `context` and `heads_by_layer`, and write `forward`.

    >>> class Averaging(Model):  # One head, which predicts the mean of the tokens so far.
    ...     vocabulary, context, heads_by_layer = 2, 8, (1,)
    ...     def forward(self, tokens, edit):
    ...         batch, length = tokens.shape
    ...         pattern = torch.ones(batch, 1, length, length).tril() / torch.arange(1, length + 1)[:, None]
    ...         return edit(0, pattern)[:, 0] @ torch.eye(2)[tokens]
    >>> Averaging()([[0, 1]]).tolist()
    [[[1.0, 0.0], [0.5, 0.5]]]
    """

    vocabulary: int
    """The number of ids that it takes. It may give logits for fewer, where BOS is only ever an input."""
    context: int | None
    """The most positions that it takes, or None if it shows no limit."""
    heads_by_layer: tuple[int, ...]
    """The heads of each layer. With grouped queries, those are the queries' heads."""
    device: torch.device = torch.device("cpu")
    """Where it runs."""
    dtype: torch.dtype = torch.float32
    """The precision that it runs in."""
    tokenizer: Any = None
    """Its Hugging Face tokenizer, if it has one."""
    special_ids: Mapping[str, int] = MappingProxyType({})
    """The ids of "bos", "eos" and "pad", as far as the model records them."""
    is_language_model: bool = False
    """Whether it may have a vocabulary of its own, in which a process has to be spelt."""
    token_names: Sequence[str] = ()
    """The token of the data that each id stands for, if `validate` trained it on data, which renumbers them."""
    has_stream: bool = False
    """Whether `run` works."""
    has_head_outputs: bool = False
    """Whether `run` also gives what each head adds to the stream."""

    @abstractmethod
    def forward(self, tokens: Tensor, edit: PatternEdit) -> Tensor:
        """Return the logits, with `edit(layer, pattern)` in place of each layer's pattern. Callers use `logits`.

        The tokens are checked and on `device`. A layer that is not in `edit.layers` need not call `edit`.
        """

    def __call__(self, tokens: IdsLike) -> Tensor:
        """Return the logits, of shape (batch, position, vocabulary), on the model's device and with no gradients."""
        return self.logits(tokens)

    def logits(
        self,
        tokens: IdsLike,
        edit: PatternChange | None = None,
        *,
        layers: Iterable[int] | None = None,
        gradients: bool = False,
    ) -> Tensor:
        """Return the logits with `edit(layer, pattern)` in place of the pattern of each of `layers`, by default all.

        The edit gets the patterns in order, in at least float32. With `gradients`, those flow from the logits to the
        patterns and to what the edit uses, even under `torch.no_grad`, but never to the model's parameters.
        """
        chosen = frozenset(self.read_layers(layers if edit else ()))
        given = edit or NO_EDIT.change
        change = (lambda layer, pattern: given(layer, pattern.requires_grad_())) if gradients else given
        with torch.inference_mode(False), torch.set_grad_enabled(gradients):
            logits = self.forward(self.read_tokens(tokens), PatternEdit(change, chosen))
        if gradients and chosen and not logits.requires_grad:
            raise InputError("no gradient reaches the model's patterns; take torch.no_grad out of its forward pass")
        return logits

    def patterns(self, tokens: IdsLike) -> list[Tensor]:
        """Return each layer's pattern, of shape (batch, head, destination, source), on the model's device."""
        found: dict[int, Tensor] = {}
        self.logits(tokens, found.setdefault)
        return list(found.values())

    def predictor(self) -> Callable[[Tensor], Tensor]:
        """Return a function from tokens to the last position's logits, for rows that grow from call to call.

        A model that can keep its keys and values between the calls overrides this, and is then sampled faster.
        """

        def predict(tokens: Tensor) -> Tensor:
            widest = max(self.vocabulary, max(self.heads_by_layer) * tokens.shape[1])
            parts = tokens.split(max(1, _BATCH_ENTRIES // (widest * tokens.shape[1])))
            return torch.cat([self(part)[:, -1].clone() for part in parts])

        return predict

    def run(self, tokens: Tensor, edit: Edit | None = None, patterns: PatternEdit = NO_EDIT) -> Activations:
        """Return what each layer did, with one edit of the stream and one of the patterns. Optional."""
        raise InputError("the model does not show its stream")

    def untrained(self) -> "Model | None":
        """Return the same kind of model with fresh weights, the same on every call, or None. Optional."""
        return None

    @cached_property
    def architecture(self) -> Architecture:
        """Its sizes, with 0 for those that it does not show."""
        width = head_width = 0
        if self.has_stream:
            first = self.run(torch.zeros(1, 2, dtype=torch.int64)).layers[0]
            width, head_width = first.after_mlp.shape[-1], 0 if first.mixed is None else first.mixed.shape[-1]
        return Architecture(self.vocabulary, self.context or 0, width, tuple(self.heads_by_layer), head_width, 0)

    @cached_property
    def bos(self) -> int | None:
        """The id that begins a sequence, or None. Unless recorded, it is the first of one or two never predicted."""
        if "bos" in self.special_ids or self.tokenizer is not None:
            return self.special_ids.get("bos")
        unused = [token for token in self.never_predicted if token not in self.special_ids.values()]
        return unused[0] if len(unused) in (1, 2) else None

    @cached_property
    def mean_chances(self) -> Tensor:
        """The mean chance that it gives to each id, after a few random tokens."""
        shape = (64 if self.vocabulary <= MAX_SMALL_VOCABULARY else 2, min(self.context or 6, 6))
        tokens = torch.randint(self.vocabulary, shape, generator=torch.Generator().manual_seed(0))
        chances = on_cpu(self(tokens)).softmax(-1).mean((0, 1))
        return torch.nn.functional.pad(chances, (0, self.vocabulary - len(chances)))

    @property
    def never_predicted(self) -> list[int]:
        """The ids of a small vocabulary to which it gives next to no chance, as a trained model does to BOS."""
        if self.vocabulary > MAX_SMALL_VOCABULARY:
            return []
        return (self.mean_chances < _NEVER / self.vocabulary).nonzero()[:, 0].tolist()

    def _bos_harm(self, tokens: Tensor, targets: Tensor) -> float:
        """Return by how many standard errors the targets are likelier without the id that begins each row."""
        with_bos, without = (
            torch.nn.functional.cross_entropy(on_cpu(self(tokens[:, first:])).mT, targets[:, first:], reduction="none")
            for first in (0, 1)
        )
        counts = targets[targets >= 0].bincount()
        chances = counts[targets[:, 0].clamp(min=0)] / (counts.sum() + self.vocabulary)  # Of a first token with no BOS.
        harm = with_bos.sum(1) - without.sum(1) + chances.log()
        return float(harm.mean() / harm.std(correction=0)) * len(harm) ** 0.5

    def read_context(self, context: int | None, usual: int) -> int:
        """Return how many positions to use: those asked for, or else all that the model has, up to `usual`."""
        if context is not None:
            return read_integer(context, "context", 2, self.context or 2**20)
        return min(self.context or _SHORT_CONTEXT, usual)

    def read_layers(self, layers: Iterable[int] | None) -> list[int]:
        """Return these layers in order, or all of them for None. Refuse one that the model does not have."""
        last = len(self.heads_by_layer) - 1
        chosen = range(last + 1) if layers is None else layers
        if not isinstance(chosen, Iterable):
            raise InputError(f"give the layers as a list, such as [{chosen}]")
        return sorted({read_integer(layer, "a layer", 0, last) for layer in chosen})

    def read_tokens(self, tokens: IdsLike) -> Tensor:
        """Return token ids on the model's device. Refuse those that it cannot take."""
        try:
            ids = torch.as_tensor(tokens)
        except (RuntimeError, TypeError, ValueError):
            raise InputError(f"token ids are needed, in rows of one length, not this {type(tokens).__name__}") from None
        if ids.ndim != 2 or not ids.numel() or ids.is_floating_point():
            raise InputError(f"integer ids of shape (batch, position) are needed, not {ids.dtype} {tuple(ids.shape)}")
        if self.context and ids.shape[1] > self.context:
            raise InputError(f"the model takes at most {self.context} positions, not {ids.shape[1]}")
        ids = ids.long().contiguous().clone()  # Autograd cannot keep a tensor that was made in inference mode.
        lowest, highest = map(int, ids.aminmax())
        if lowest < 0 or highest >= self.vocabulary:
            raise InputError(f"the model's ids are 0 to {self.vocabulary - 1}, not {lowest if lowest < 0 else highest}")
        return ids.to(self.device)


class OwnModel(Model):
    """Our `Transformer`, in float32."""

    has_stream = has_head_outputs = True

    def __init__(self, transformer: Transformer) -> None:
        sizes = self.architecture = transformer.architecture
        self.vocabulary, self.context, self.heads_by_layer = sizes.vocabulary, sizes.context, sizes.heads_by_layer
        self.device = transformer.weights["W_E"].device
        weights = {name: weight.detach().float() for name, weight in transformer.weights.items()}
        self._on_device = Transformer(sizes, weights).requires_grad_(False)
        self._first_layer = FirstLayer(self._on_device)
        self.transformer = Transformer(sizes, {name: weights[name].cpu() for name in weights}).requires_grad_(False)
        """The same on the CPU, for the measurements that read its weights."""

    def forward(self, tokens: Tensor, edit: PatternEdit) -> Tensor:
        hook = PatternHook(edit, tokens, Layout(self.heads_by_layer, range(len(self.heads_by_layer))))
        return hook.run(lambda: self._on_device(tokens)) if edit.layers else self._on_device(tokens)

    def run(self, tokens: Tensor, edit: Edit | None = None, patterns: PatternEdit = NO_EDIT) -> Activations:
        model, tokens = self._on_device, tokens.to(self.device)
        stream = embedding = model.resid_pre(tokens)
        layers = []
        for layer in range(len(self.heads_by_layer)):
            pattern = model._pattern(stream, layer) if layer else self._first_layer.pattern(tokens)
            mixed, before_mlp = model._attend(stream, layer, patterns(layer, pattern))
            stream = model.resid_post(before_mlp, layer=layer)
            output_map = model.weights[weight_name("W_O", layer)]
            layers.append(LayerActivations(*map(on_cpu, (stream, before_mlp, mixed, output_map))))
            if edit and edit.layer == layer:
                stream = edit.change(on_cpu(stream)).to(stream)
        return Activations(on_cpu(embedding), layers, on_cpu(model.unembed(stream)))

    def predictor(self) -> Callable[[Tensor], Tensor]:
        cache: dict[tuple[int, str], Tensor] = {}
        return lambda tokens: self._on_device._continue(self.read_tokens(tokens), cache)

    def untrained(self) -> Model | None:
        if sum(weight.numel() for weight in self.transformer.parameters()) > MAX_COPIED:
            return None
        return OwnModel(untrained(self.architecture, init="default"))


class EditedModel(Model):
    """Another model, whose patterns always pass through an edit. Any further edit sees the result."""

    def __init__(self, whole: Model, edit: PatternEdit) -> None:
        self._whole, self._edit = whole, edit
        for name in (*Model.__annotations__, "architecture", "mean_chances", "bos", "_bos_harm"):  # As if unedited.
            setattr(self, name, getattr(whole, name))

    def forward(self, tokens: Tensor, edit: PatternEdit) -> Tensor:
        return self._whole.forward(tokens, self._edit.then(edit))

    def run(self, tokens: Tensor, edit: Edit | None = None, patterns: PatternEdit = NO_EDIT) -> Activations:
        return self._whole.run(tokens, edit, self._edit.then(patterns))

    def untrained(self) -> Model | None:
        fresh = self._whole.untrained()
        return fresh and EditedModel(fresh, self._edit)


def require_implemented(model: Model) -> None:
    """Refuse a user's own subclass unless it states its sizes, and passes each layer's pattern to the edit."""
    name = type(model).__name__
    if missing := [size for size in ("vocabulary", "context", "heads_by_layer") if not hasattr(model, size)]:
        raise InputError(f"a Model must set `{missing[0]}`, and {name} does not")
    shapes = [tuple(pattern.shape) for pattern in model.patterns([[0, 0]])]
    if shapes != (stated := [(1, heads, 2, 2) for heads in model.heads_by_layer]):
        raise InputError(f"on two tokens, {name}.forward must pass patterns of shapes {stated} to `edit`, not {shapes}")


def on_cpu(tensor: Tensor) -> Tensor:
    """Return a tensor as the measurements take it."""
    return tensor.detach().cpu().float()
