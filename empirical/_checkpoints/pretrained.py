"""Opening a Hugging Face model from the Hub or from a folder. No code that comes with a model is run."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch

from empirical._configuration.extras import require_extra
from empirical._model.libraries import HuggingFaceModel
from spectral import InputError
from spectral._support import progress

HUB_PREFIX = "hf:"
_NEEDS_CODE = "it needs code of its own, which is never run; load it yourself and pass it to empirical.analyze"
WEIGHT_FILES = (
    "model.safetensors",
    "model.safetensors.index.json",
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
)


def is_pretrained_folder(path: Path) -> bool:
    """Return whether a folder was written by `save_pretrained`."""
    config = path / "config.json"
    has_weights = any(os.path.isfile(path / name) for name in WEIGHT_FILES)
    return has_weights and os.path.isfile(config) and b'"model_type"' in config.read_bytes()


def open_pretrained(name: str, revision: str | None = None) -> HuggingFaceModel:
    """Return the model of this name on the Hub, or in this folder, in float32 and with its tokenizer if it has one."""
    require_extra("pretrained")
    with progress(f"Loading {name}"), _quiet():
        try:
            module, loading = _load(name, revision)
        except InputError:
            raise
        except Exception as error:  # The Hub, the config and the weights each fail in their own way.
            raise InputError(_why_not_loaded(name, error)) from None
    if missing := sorted(loading["missing_keys"]):
        raise InputError(f"its files lack {len(missing)} weights of a causal language model, such as {missing[0]}")
    return HuggingFaceModel(module, find_tokenizer(name, revision))


def find_tokenizer(name: str, revision: str | None = None) -> Any:
    """Return the tokenizer that goes with a model's name or folder, or None."""
    if not name:
        return None
    with _quiet():
        from transformers import AutoTokenizer

        try:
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

    config = AutoConfig.from_pretrained(name, revision=revision, trust_remote_code=False)
    text_config = config.get_text_config()
    if any(getattr(part, "quantization_config", None) for part in (config, text_config)):
        raise InputError(f"its weights are quantised, so {_NEEDS_CODE}")
    is_multimodal = text_config is not config and type(config) in AutoModelForImageTextToText._model_mapping
    loader = AutoModelForImageTextToText if is_multimodal else AutoModelForCausalLM
    can_fuse = getattr(loader._model_mapping.get(type(config), None), "_supports_sdpa", False)
    has_cap = getattr(text_config, "attn_logit_softcapping", None)  # The fused attention would leave it out.
    config._experts_implementation = "eager"
    return loader.from_pretrained(
        name,
        revision=revision,
        config=config,
        attn_implementation="sdpa" if can_fuse and not has_cap else "eager",
        trust_remote_code=False,
        dtype=torch.float32,
        output_loading_info=True,
    )


def _why_not_loaded(name: str, error: Exception) -> str:
    text = " ".join(str(error).split())
    if "trust_remote_code" in text:
        return _NEEDS_CODE
    if (isinstance(error, OSError) or "model_type` key" in text) and not os.path.isdir(name):
        return (
            "it cannot be fetched from Hugging Face; check the name, any revision, the connection and your access "
            f"({text.split('. ')[0][:120]})"
        )
    return f"transformers cannot load it as a causal language model ({text.split('. ')[0][:200]})"


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    """Hold back the library's own bars and messages."""
    from huggingface_hub.utils import logging as hub_logging
    from transformers.utils import logging

    levels, had_bars = (logging.get_verbosity(), hub_logging.get_verbosity()), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    hub_logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(levels[0])
        hub_logging.set_verbosity(levels[1])
        if had_bars:
            logging.enable_progress_bar()
