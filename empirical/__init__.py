"""Whether trained transformers agree with the theory. Needs the extra `empirical`.

Names load on first use, so that the commands can refuse bad input, or name the missing extra, without torch.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from empirical._model import Transformer
    from empirical._settings import Settings
    from empirical._storage import load_model
    from empirical._validate import validate
    from empirical._verdict import Validation

__all__ = ["Settings", "Transformer", "Validation", "load_model", "validate"]

_MODULES = {
    "Settings": "_settings",
    "Transformer": "_model",
    "Validation": "_verdict",
    "load_model": "_storage",
    "validate": "_validate",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'empirical' has no attribute {name!r}")
    return getattr(importlib.import_module(f"empirical.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
