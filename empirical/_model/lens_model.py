"""The adapter for a live TransformerLens model: a HookedTransformer (2 and 3) or a TransformerBridge (4)."""

import copy
from collections.abc import Callable
from typing import Any

from torch import Tensor

from empirical._model.activations import Activations, Edit, LayerActivations
from empirical._model.hugging_face_model import HuggingFaceModel
from empirical._model.interface import Model, evaluating, fixed_seed, on_cpu, require_measurable
from empirical._model.transformer import Architecture
from spectral import InputError


def is_lens_model(model: Any) -> bool:
    """Return whether this is a TransformerLens model, without importing the library."""
    return all(hasattr(model, name) for name in ("cfg", "blocks", "run_with_hooks"))


def require_causal(attention_dir: Any) -> None:
    """Refuse a model that can see the token that it is to predict."""
    if attention_dir != "causal":
        raise InputError(
            f"its attention_dir is {attention_dir!r}: a model that sees later tokens cannot be compared with Bayes"
        )


class LensModel(Model):
    """A TransformerLens model, read through its hooks."""

    def __init__(self, module: Any) -> None:
        config = module.cfg
        require_causal(getattr(config, "attention_dir", "causal"))
        self._module = module
        self._weight = next(module.parameters())
        self.tokenizer = getattr(module, "tokenizer", None)
        self.is_language_model = self.tokenizer is not None
        self.architecture = Architecture(
            vocabulary=config.d_vocab,
            context=config.n_ctx,
            width=config.d_model,
            heads=config.n_heads,
            head_width=config.d_head,
            mlp_width=0 if config.attn_only else config.d_mlp or 4 * config.d_model,
            later_heads=(config.n_heads,) * (config.n_layers - 1),
        )
        require_measurable(self, self._weight.dtype)

    def run(self, tokens: Tensor, edit: Edit | None = None) -> Activations:
        kept: dict[tuple[int, str], Tensor] = {}

        def keeper(layer: int, name: str) -> Callable[..., Tensor]:
            def keep(tensor: Tensor, hook: Any) -> Tensor:
                kept[layer, name] = on_cpu(tensor)
                if edit and (layer, name) == (edit.layer, "hook_resid_post"):
                    return edit.change(kept[layer, name]).to(tensor)
                return tensor

            return keep

        names = ["hook_resid_pre", "attn.hook_z", "hook_resid_post"]
        if self.architecture.mlp_width:
            names.append("hook_mlp_out")
        layers = range(self.architecture.layers)
        hooks = [(f"blocks.{layer}.{name}", keeper(layer, name)) for layer in layers for name in names]
        with evaluating(self._module):
            logits = self._module.run_with_hooks(tokens.to(self._weight.device), fwd_hooks=hooks)

        def read_layer(layer: int) -> LayerActivations:
            after_mlp = kept[layer, "hook_resid_post"]
            before_mlp = after_mlp - kept.get((layer, "hook_mlp_out"), 0)  # A parallel MLP has no hook_resid_mid.
            output_map = on_cpu(self._module.blocks[layer].attn.W_O)
            return LayerActivations(kept[layer, "attn.hook_z"], output_map, before_mlp, after_mlp)

        return Activations(kept[0, "hook_resid_pre"], [read_layer(layer) for layer in layers], on_cpu(logits))

    def untrained(self) -> Model:
        wrapped = getattr(self._module, "original_model", None)
        if hasattr(wrapped, "config_class"):  # A bridge around a Hugging Face model.
            return HuggingFaceModel.with_random_weights(wrapped)
        config = copy.copy(self._module.cfg)
        config.seed, config.tokenizer_name, config.init_weights, config.device = None, None, True, "cpu"
        build = type(self._module) if wrapped is None else type(self._module).boot_native
        with fixed_seed():
            return LensModel(build(config))
