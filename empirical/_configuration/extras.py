"""Saying which extra to install, instead of failing on an import."""

import importlib.util

from spectral import InputError

_TRAINING = ("torch", "safetensors", "filelock", "threadpoolctl", "yaml")
_MODULES = {"empirical": _TRAINING, "cluster": (*_TRAINING, "distributed"), "pretrained": (*_TRAINING, "transformers")}


def require_extra(extra: str) -> None:
    for module in _MODULES[extra]:
        if importlib.util.find_spec(module) is None:
            advice = f"install the extra conic-heads[{extra}] (in a clone: pip install '.[{extra}]')"
            raise InputError(f"{module} is not installed; {advice}")
