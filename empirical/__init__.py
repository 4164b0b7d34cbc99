"""Whether trained transformers agree with the theory. Needs the extra `empirical`.

Names load on first use, so that the commands can refuse bad input, or name the missing extra, without torch.
"""

import importlib
from typing import TYPE_CHECKING, Any

import spectral._startup

if TYPE_CHECKING:
    from empirical import measure
    from empirical._analysis.pipeline import analyze
    from empirical._analysis.probing import probe
    from empirical._analysis.results import Analysis
    from empirical._checkpoints.editing import mix_heads, remove_heads
    from empirical._checkpoints.lens_layouts import to_transformer_lens
    from empirical._checkpoints.opening import ModelLike, as_model, load_model
    from empirical._configuration.settings import Settings
    from empirical._data.batches import batches
    from empirical._experiment.procedure import run_study, validate
    from empirical._experiment.validation import Study, Validation
    from empirical._model.compiler import compile_cover
    from empirical._model.interface import Model
    from empirical._model.transformer import Transformer
    from empirical._report.writing import write_report
    from empirical._units.find import find_units
    from empirical._units.result import Units
    from empirical.measure._prediction import kl_to_bayes

__all__ = [
    "Analysis",
    "Model",
    "ModelLike",
    "Settings",
    "Study",
    "Transformer",
    "Units",
    "Validation",
    "analyze",
    "as_model",
    "batches",
    "compile_cover",
    "find_units",
    "kl_to_bayes",
    "load_model",
    "measure",
    "mix_heads",
    "probe",
    "remove_heads",
    "run_study",
    "to_transformer_lens",
    "validate",
    "write_report",
]

_MODULES = {
    "Analysis": "_analysis.results",
    "Model": "_model.interface",
    "ModelLike": "_checkpoints.opening",
    "Settings": "_configuration.settings",
    "Study": "_experiment.validation",
    "Transformer": "_model.transformer",
    "Units": "_units.result",
    "Validation": "_experiment.validation",
    "analyze": "_analysis.pipeline",
    "as_model": "_checkpoints.opening",
    "batches": "_data.batches",
    "compile_cover": "_model.compiler",
    "find_units": "_units.find",
    "kl_to_bayes": "measure._prediction",
    "load_model": "_checkpoints.opening",
    "mix_heads": "_checkpoints.editing",
    "probe": "_analysis.probing",
    "remove_heads": "_checkpoints.editing",
    "run_study": "_experiment.procedure",
    "to_transformer_lens": "_checkpoints.lens_layouts",
    "validate": "_experiment.procedure",
    "write_report": "_report.writing",
}


def __getattr__(name: str) -> Any:
    if name == "measure":
        return importlib.import_module("empirical.measure")
    if name not in _MODULES:
        raise AttributeError(f"module 'empirical' has no attribute {name!r}")
    return getattr(importlib.import_module(f"empirical.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
