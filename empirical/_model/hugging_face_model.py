"""The adapter for a causal language model of Hugging Face's `transformers`."""

import contextlib
import copy
from collections.abc import Callable
from typing import Any, NamedTuple, Self

from torch import Tensor, nn

from empirical._model.activations import Activations, Edit, LayerActivations
from empirical._model.interface import Model, evaluating, fixed_seed, on_cpu, require_measurable
from empirical._model.transformer import Architecture
from spectral import InputError

# Where a block keeps W_O, in the families of GPT-2, Llama, GPT-NeoX, GPT-J, GPT-Neo and Phi.
_OUTPUT_MAPS = (
    "attn.c_proj",
    "self_attn.o_proj",
    "attention.dense",
    "attn.out_proj",
    "attn.attention.out_proj",
    "self_attn.dense",
)


class _Block(NamedTuple):
    whole: nn.Module
    output_map: Any
    mlp: nn.Module


def is_hugging_face_model(model: Any) -> bool:
    """Return whether this is a `transformers` model, without importing the library."""
    return isinstance(model, nn.Module) and hasattr(model, "config") and hasattr(model, "get_output_embeddings")


class HuggingFaceModel(Model):
    """A causal language model, read through hooks on its blocks."""

    is_language_model = True

    def __init__(self, module: Any, tokenizer: Any = None) -> None:
        config = module.config
        if module.get_output_embeddings() is None:
            raise InputError(f"a {type(module).__name__} gives no logits; load it with AutoModelForCausalLM")
        self._module, self.tokenizer = module, tokenizer
        self._weight = next(module.parameters())
        self._blocks = _find_blocks(module)
        recorded = {name: getattr(config, f"{name}_token_id", None) for name in ("bos", "eos", "pad")}
        self.special_ids = {
            name: i for name, i in recorded.items() if isinstance(i, int) and 0 <= i < config.vocab_size
        }
        heads = config.num_attention_heads
        stated_mlp_width = getattr(config, "intermediate_size", None) or getattr(config, "n_inner", None)
        self.architecture = Architecture(
            vocabulary=config.vocab_size,
            context=config.max_position_embeddings,
            width=config.hidden_size,
            heads=heads,
            head_width=len(_matrix(self._blocks[0].output_map)) // heads,
            mlp_width=stated_mlp_width or 4 * config.hidden_size,
            later_heads=(heads,) * (len(self._blocks) - 1),
        )
        require_measurable(self, self._weight.dtype)

    @classmethod
    def with_random_weights(cls, module: Any) -> Self:
        """Return a model of the same class and config, as its library initialises one."""
        with fixed_seed():
            return cls(type(module)(copy.deepcopy(module.config)))

    def untrained(self) -> Model:
        return self.with_random_weights(self._module)

    def run(self, tokens: Tensor, edit: Edit | None = None) -> Activations:
        kept: dict[tuple[int, str], Tensor] = {}

        def keep_input(layer: int, name: str) -> Callable[..., None]:
            return lambda _, inputs: kept.update({(layer, name): on_cpu(inputs[0])})

        def keep_output(layer: int, name: str) -> Callable[..., Any]:
            def keep(_: nn.Module, inputs: Any, output: Any) -> Any:
                tensor = output if isinstance(output, Tensor) else output[0]
                kept[layer, name] = on_cpu(tensor)
                if edit is None or (layer, name) != (edit.layer, "after_mlp"):
                    return output
                changed = edit.change(kept[layer, name]).to(tensor)
                return changed if isinstance(output, Tensor) else (changed, *output[1:])

            return keep

        with evaluating(self._module), contextlib.ExitStack() as hooks:
            hooks.enter_context(self._blocks[0].whole.register_forward_pre_hook(keep_input(0, "embedding")))
            for layer, block in enumerate(self._blocks):
                hooks.enter_context(block.output_map.register_forward_pre_hook(keep_input(layer, "mixed")))
                hooks.enter_context(block.mlp.register_forward_hook(keep_output(layer, "mlp")))
                hooks.enter_context(block.whole.register_forward_hook(keep_output(layer, "after_mlp")))
            ids = tokens.to(self._weight.device)
            logits = self._module(input_ids=ids, attention_mask=ids.new_ones(ids.shape), use_cache=False)[0]

        by_head = (self.architecture.heads, self.architecture.head_width)
        layers = [
            LayerActivations(
                mixed=kept[layer, "mixed"].unflatten(-1, by_head),
                output_map=on_cpu(_matrix(block.output_map)).unflatten(0, by_head),
                before_mlp=kept[layer, "after_mlp"] - kept[layer, "mlp"],
                after_mlp=kept[layer, "after_mlp"],
            )
            for layer, block in enumerate(self._blocks)
        ]
        return Activations(kept[0, "embedding"], layers, on_cpu(logits))


def _find_blocks(module: Any) -> list[_Block]:
    """Return the model's blocks: the list of modules that each have an attention output and an MLP."""
    for candidates in module.modules():
        if not isinstance(candidates, nn.ModuleList) or not len(candidates):
            continue
        parts = [dict(block.named_modules()) for block in candidates]
        for name in _OUTPUT_MAPS:
            if all(name in part and "mlp" in part for part in parts):
                return [_Block(part[""], part[name], part["mlp"]) for part in parts]
    raise InputError(
        f"the blocks of a {type(module).__name__} are not laid out like those of GPT-2, Llama or GPT-NeoX; "
        "give its activations to empirical.probe"
    )


def _matrix(linear: Any) -> Tensor:
    """Return a linear map as (inputs, outputs). GPT-2's Conv1D stores it so, and nn.Linear the other way round."""
    return linear.weight.T if isinstance(linear, nn.Linear) else linear.weight
