"""What the models of Hugging Face and TransformerLens state: their sizes, their special ids, and how to start anew."""

import copy
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from empirical._model.interface import Model
from empirical._model.torch_model import TorchModel, borrowed
from empirical._model.transformer import Architecture
from spectral import InputError

_SPECIAL = ("bos", "eos", "pad")


def is_hugging_face_model(model: Any) -> bool:
    """Return whether this is a `transformers` model, without importing the library."""
    return hasattr(getattr(model, "config", None), "get_text_config") and hasattr(model, "get_output_embeddings")


def is_lens_model(model: Any) -> bool:
    """Return whether this is a TransformerLens model, without importing the library."""
    return all(hasattr(model, name) for name in ("cfg", "blocks", "run_with_hooks"))


class HuggingFaceModel(TorchModel):
    """A causal language model of `transformers`. Of one that also takes images, the text alone is used."""

    is_language_model = True

    def __init__(self, module: Any, tokenizer: Any = None) -> None:
        if module.get_output_embeddings() is None or module.config.is_encoder_decoder:
            raise InputError(f"a {type(module).__name__} does not continue a text; load it with AutoModelForCausalLM")
        self._module, self.tokenizer = module, tokenizer
        config = self._config = module.config.get_text_config()
        context = getattr(config, "max_position_embeddings", None) or getattr(config, "max_seq_len", None)
        super().__init__(self._call, [module], config.vocab_size, context or 2048)  # Bloom states none.
        self.with_patterns()
        self.special_ids = self._special_ids()

    @cached_property
    def architecture(self) -> Architecture:
        stated = getattr(self._config, "intermediate_size", None) or getattr(self._config, "n_inner", None)
        sizes = super().architecture
        return replace(sizes, mlp_width=stated if isinstance(stated, int) else 4 * sizes.width)

    def predictor(self) -> Callable[[Tensor], Tensor]:
        cache, done = None, 0

        def predict(tokens: Tensor) -> Tensor:
            nonlocal cache, done
            ids = self.read_tokens(tokens)
            with torch.no_grad(), borrowed([self._module]):
                result = self._module(
                    input_ids=ids[:, done:], attention_mask=torch.ones_like(ids), past_key_values=cache, use_cache=True
                )
            cache = result.get("past_key_values")
            done = 0 if cache is None else ids.shape[1]
            return result.logits[:, -1]

        return predict

    def _fresh(self) -> Model:
        return HuggingFaceModel(type(self._module)(copy.deepcopy(self._module.config)))

    def _call(self, tokens: Tensor) -> Any:
        return self._module(input_ids=tokens, attention_mask=tokens.new_ones(tokens.shape), use_cache=False)

    def _special_ids(self) -> dict[str, int]:
        """Return the special ids that are the user's own.

        A config holds its class's default ids whether or not they were meant. So such an id counts only if the
        tokenizer has it too, or the model never predicts it. Beside a true BOS, an EOS need only be the rarest id.
        """
        stated, defaults = _ids_in(self._config, self.vocabulary), _ids_in(type(self._config)(), self.vocabulary)
        chosen = {name: token for name, token in stated.items() if token != defaults.get(name)}
        if self.tokenizer is not None:
            return chosen | _ids_in(self.tokenizer, self.vocabulary)
        if chosen == stated:
            return chosen
        chosen |= {name: token for name, token in stated.items() if token in self.never_predicted}
        ordinary = [token for token in range(self.vocabulary) if token not in stated.values()]
        chances = self.mean_chances
        if "bos" in chosen and "eos" in stated and (chances[ordinary] > 2 * chances[stated["eos"]]).all():
            chosen["eos"] = stated["eos"]
        return chosen


class LensModel(TorchModel):
    """A HookedTransformer of TransformerLens 2 or 3, or a TransformerBridge of 4."""

    def __init__(self, module: Any) -> None:
        config = module.cfg
        require_causal(getattr(config, "attention_dir", "causal"))
        self._module, self.tokenizer = module, getattr(module, "tokenizer", None)
        self.is_language_model = self.tokenizer is not None
        super().__init__(module, [module], config.d_vocab, config.n_ctx)
        self.with_patterns()
        self.special_ids = _ids_in(self.tokenizer, self.vocabulary)
        mlp_width = 0 if config.attn_only else config.d_mlp or 4 * config.d_model
        self.architecture = Architecture(
            self.vocabulary, config.n_ctx, config.d_model, self.heads_by_layer, config.d_head, mlp_width
        )

    def _fresh(self) -> Model:
        wrapped: Any = getattr(self._module, "original_model", None)
        if hasattr(wrapped, "config_class"):  # A bridge around a Hugging Face model.
            return HuggingFaceModel(type(wrapped)(copy.deepcopy(wrapped.config)))
        config = copy.copy(self._module.cfg)
        config.seed, config.tokenizer_name, config.init_weights, config.device = None, None, True, "cpu"
        build = type(self._module) if wrapped is None else type(self._module).boot_native
        return LensModel(build(config))


def require_causal(attention_dir: Any) -> None:
    """Refuse a TransformerLens model that can see the token that it is to predict."""
    if attention_dir != "causal":
        raise InputError(f"its attention_dir is {attention_dir!r}: it sees the later tokens that it is to predict")


def _ids_in(holder: Any, vocabulary: int) -> dict[str, int]:
    """Return the special ids that a config or a tokenizer names, as far as the model has them."""
    named = {name: getattr(holder, f"{name}_token_id", None) for name in _SPECIAL}
    return {name: token for name, token in named.items() if isinstance(token, int) and 0 <= token < vocabulary}
