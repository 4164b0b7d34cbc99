"""Hugging Face models: live, in a folder or on the Hub. No code that comes with a model is run."""

import contextlib
import copy
import os
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from empirical._configuration.extras import require_extra
from empirical._model.interface import Model
from empirical._model.torch_model import TorchModel, borrowed
from spectral import InputError
from spectral._support import progress

_NEEDS_CODE = "it needs code of its own, which is never run; load it yourself and pass it to empirical.analyze"
WEIGHT_FILE = re.compile(r"(model\.safetensors|pytorch_model\.bin)(\.index\.json)?")


class HuggingFaceModel(TorchModel):
    """A causal language model of `transformers`. Of one that also takes images, the text alone is used."""

    is_language_model = True

    def __init__(self, module: Any, tokenizer: Any = None) -> None:
        if module.get_output_embeddings() is None or module.config.is_encoder_decoder:
            raise InputError(f"a {type(module).__name__} does not continue a text; load it with AutoModelForCausalLM")
        self._module, self.tokenizer = module, tokenizer
        config = module.config.get_text_config()
        context = getattr(config, "max_position_embeddings", None) or getattr(config, "max_seq_len", None)
        super().__init__(self._call, [module], config.vocab_size, context or 2048)  # Bloom states none.
        self.with_patterns()
        self.special_ids = self._special_ids(config)
        stated = getattr(config, "intermediate_size", None) or getattr(config, "n_inner", None)
        mlp_width = stated if isinstance(stated, int) else 4 * self.architecture.width
        self.architecture = replace(self.architecture, mlp_width=mlp_width)

    def predictor(self) -> Callable[[Tensor], Tensor]:
        cache, done = None, 0

        def predict(tokens: Tensor) -> Tensor:
            nonlocal cache, done
            ids = self.read_tokens(tokens)
            with torch.no_grad(), borrowed([self._module]):
                result = self._call(ids, done, past_key_values=cache, use_cache=True)
            cache = result.get("past_key_values")
            done = 0 if cache is None else ids.shape[1]
            return result.logits[:, -1]

        return predict

    def _fresh(self) -> Model:
        return HuggingFaceModel(type(self._module)(copy.deepcopy(self._module.config)))

    def _call(self, tokens: Tensor, done: int = 0, use_cache: bool = False, **cache: Any) -> Any:
        mask = tokens.new_ones(tokens.shape)
        return self._module(input_ids=tokens[:, done:], attention_mask=mask, use_cache=use_cache, **cache)

    def _special_ids(self, config: Any) -> dict[str, int]:
        """Return the special ids that are the user's own.

        A config holds its class's default ids whether or not they were meant. So such an id counts only if the
        tokenizer has it too, or the model never predicts it. Beside a true BOS, an EOS need only be the rarest id.
        """
        stated, defaults = (special_ids_in(holder, self.vocabulary) for holder in (config, type(config)()))
        chosen = {name: token for name, token in stated.items() if token != defaults.get(name)}
        if self.tokenizer is not None:
            return chosen | special_ids_in(self.tokenizer, self.vocabulary)
        chosen |= {name: token for name, token in stated.items() if token in self.never_predicted}
        ordinary = [token for token in range(self.vocabulary) if token not in stated.values()]
        chances = self.mean_chances
        if "bos" in chosen and "eos" in stated and (chances[ordinary] > 2 * chances[stated["eos"]]).all():
            chosen["eos"] = stated["eos"]
        return chosen


def special_ids_in(holder: Any, vocabulary: int) -> dict[str, int]:
    """Return the special ids that a config or a tokenizer names, as far as the model has them."""
    named = {name: getattr(holder, f"{name}_token_id", None) for name in ("bos", "eos", "pad")}
    return {name: token for name, token in named.items() if isinstance(token, int) and 0 <= token < vocabulary}


def is_pretrained_folder(path: Path) -> bool:
    """Return whether a folder was written by `save_pretrained`."""
    config = path / "config.json"
    has_weights = os.path.isfile(config) and any(WEIGHT_FILE.fullmatch(file.name) for file in path.iterdir())
    return has_weights and b'"model_type"' in config.read_bytes()


def open_pretrained(name: str, revision: str | None = None) -> HuggingFaceModel:
    """Return the model of this name on the Hub, or in this folder, in float32 and with its tokenizer if it has one."""
    require_extra("pretrained")
    with progress(f"Loading {name}"), _quiet():
        try:
            module, loading = _load(name, revision)
        except Exception as error:  # The Hub, the config and the weights each fail in their own way.
            raise InputError(_why_not_loaded(name, error)) from None
    if loading["mismatched_keys"]:
        raise InputError("its weights do not have the sizes that its config.json gives")
    if missing := sorted(loading["missing_keys"]):
        raise InputError(f"its files lack {len(missing)} weights of a causal language model, such as {missing[0]}")
    used = {re.sub(r"\d+", "#", key) for key in module.state_dict()}
    if spare := sorted(key for key in loading["unexpected_keys"] if re.sub(r"\d+", "#", key) in used):
        raise InputError(f"its files hold more layers than its config.json gives, such as {spare[0]}")
    return HuggingFaceModel(module, find_tokenizer(name, revision))


def find_tokenizer(name: str, revision: str | None = None) -> Any:
    from transformers import AutoTokenizer

    try:
        with _quiet():
            tokenizer = AutoTokenizer.from_pretrained(name, revision=revision, trust_remote_code=False)
    except (OSError, TypeError, ValueError):
        return None
    # Where there are no tokenizer files, some classes make one that knows its special tokens alone.
    return tokenizer if len(tokenizer) > len(tokenizer.all_special_ids) else None


def _load(name: str, revision: str | None) -> tuple[Any, dict[str, Any]]:
    """Return the module and what was missing from its files.

    A config can name kernels for attention, for experts or for quantised weights, which transformers would fetch from
    the Hub and run. So the first two are set here, and the third is refused.
    """
    from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForImageTextToText

    source = {"pretrained_model_name_or_path": name, "revision": revision, "trust_remote_code": False}
    config = AutoConfig.from_pretrained(**source)
    text_config = config.get_text_config()
    if any(getattr(part, "quantization_config", None) for part in (config, text_config)):
        raise InputError(f"its weights are quantised, so {_NEEDS_CODE}")
    is_multimodal = text_config is not config and type(config) in AutoModelForImageTextToText._model_mapping
    loader = AutoModelForImageTextToText if is_multimodal else AutoModelForCausalLM
    can_fuse = getattr(loader._model_mapping.get(type(config), None), "_supports_sdpa", False)
    has_cap = getattr(text_config, "attn_logit_softcapping", None)  # The fused attention would leave it out.
    config._experts_implementation = "eager"
    attention = "sdpa" if can_fuse and not has_cap else "eager"
    source |= {"output_loading_info": True, "ignore_mismatched_sizes": True}  # The caller refuses those in plain words.
    return loader.from_pretrained(**source, config=config, attn_implementation=attention, dtype=torch.float32)


def _why_not_loaded(name: str, error: Exception) -> str:
    text = " ".join(str(error).split())
    cause = text.split(". ")[0][:160]
    if isinstance(error, InputError) or "trust_remote_code" in text:
        return text if isinstance(error, InputError) else _NEEDS_CODE
    if (isinstance(error, OSError) or "model_type` key" in text) and not os.path.isdir(name):
        return f"it cannot be fetched from Hugging Face; check the name, revision, connection and access ({cause})"
    return f"transformers cannot load it as a causal language model ({cause})"


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    """Hold back the library's own bars and messages."""
    from huggingface_hub.utils import logging as hub_logging
    from transformers.utils import logging

    with contextlib.ExitStack() as restore:
        for library in (logging, hub_logging):
            restore.callback(library.set_verbosity, library.get_verbosity())
            library.set_verbosity_error()
        if logging.is_progress_bar_enabled():
            restore.callback(logging.enable_progress_bar)
            logging.disable_progress_bar()
        yield
