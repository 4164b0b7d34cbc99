"""Whether trained transformers agree with the theory. Needs the extra `empirical`.

Names load on first use, so that the commands can refuse bad input, or name the missing extra, without torch.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from empirical import measure
    from empirical._analysis import Analysis
    from empirical._analyze import analyze
    from empirical._compile import compile_cover
    from empirical._loading import load_model
    from empirical._model import Transformer
    from empirical._report import write_report
    from empirical._settings import Settings
    from empirical._transformer_lens import to_transformer_lens
    from empirical._validate import run_study, validate
    from empirical._validation import Validation

__all__ = [
    "Analysis",
    "Settings",
    "Transformer",
    "Validation",
    "analyze",
    "compile_cover",
    "load_model",
    "measure",
    "run_study",
    "to_transformer_lens",
    "validate",
    "write_report",
]

_MODULES = {
    "Analysis": "_analysis",
    "Settings": "_settings",
    "Transformer": "_model",
    "Validation": "_validation",
    "analyze": "_analyze",
    "compile_cover": "_compile",
    "load_model": "_loading",
    "run_study": "_validate",
    "to_transformer_lens": "_transformer_lens",
    "validate": "_validate",
    "write_report": "_report",
}


def __getattr__(name: str) -> Any:
    if name == "measure":
        return importlib.import_module("empirical.measure")
    if name not in _MODULES:
        raise AttributeError(f"module 'empirical' has no attribute {name!r}")
    return getattr(importlib.import_module(f"empirical.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
