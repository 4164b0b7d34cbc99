"""Taking every measurement of a model, a file or a run folder."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from empirical import measure
from empirical._analysis.diagnosis import diagnose, shortened
from empirical._analysis.results import Analysis
from empirical._checkpoints.opening import load
from empirical._configuration.settings import MAX_WIDTH
from empirical._data.divergence import kl_to_bayes
from empirical._experiment.outcome import featured_runs
from empirical._model.transformer import Transformer, untrained
from empirical._runs.folder import RunFolder
from empirical.measure._data import process_of
from spectral import FactoredProcess, InputError
from spectral._input import read_factors
from spectral._numbers import read_integer
from spectral._prediction import MAX_CONTEXT
from spectral._process import TokenOrder
from spectral._support import note_about, user_path


def analyze(
    model: Transformer | str | os.PathLike[str],
    process: object = None,
    *,
    q: object = None,
    token_order: TokenOrder | None = None,
    heads: int | None = None,
    activation: str | None = None,
    context: int | None = None,
) -> Analysis:
    """Measure a model, or a file that `load_model` opens, on a process. Our own files know their process.

    `process` is one or more processes, or the eigenvalues of Mess3 factors with fidelity `q`. `context` limits
    the positions that are used, for a model that was not trained on all of its own.
    """
    path = None if isinstance(model, Transformer) else user_path(model)
    network, trained, notes, assumed = (model, None, [], {"process"}) if path is None else load(path, heads, activation)
    assert isinstance(network, Transformer)
    own = trained and trained.configuration
    if process is not None:
        factored = read_factors(process, q)
    elif own and q is None:
        factored = own.process
    else:
        advice = "with --zeta or --process" if path else "or give its file from a run folder"
        raise InputError(f"give the process that the model was trained on, {advice}")
    factored = FactoredProcess(factored.factors, token_order or factored.token_order)
    positions = network.architecture.context
    if context is not None:
        network = shortened(network, read_integer(context, "context", 3, min(positions, MAX_CONTEXT)))
    elif positions > MAX_CONTEXT:
        raise InputError(f"{positions} positions is past the limit of {MAX_CONTEXT}; choose fewer with --context")

    analysis = _measure(
        path.name if path else "model",
        network,
        process_of(network, factored),
        notes,
        assumed | ({"process"} if not own or own.process != factored else set()),
    )
    if path and own:
        dynamics = measure.training_dynamics([path]) if own.process == factored else None
        return replace(analysis, settings=own.settings, dynamics=dynamics)
    return analysis


def analyze_seeds(paths: Sequence[Path], **options: Any) -> Analysis:
    """The analysis of the first model file, with the training dynamics of them all."""
    analysis = analyze(paths[0], **options)
    return replace(analysis, dynamics=measure.training_dynamics(paths)) if analysis.dynamics and paths[1:] else analysis


def analyze_folder(path: Path, heads: int | None = None, **options: Any) -> list[Analysis]:
    """For each configuration of a run folder, its best model with `heads` heads, or else nearest to H_min."""
    folder = RunFolder(path)
    if not folder.configurations:
        raise InputError(f"{str(path)!r} is not a run folder: it has no run.json")
    heads = None if heads is None else read_integer(heads, "heads", 1, MAX_WIDTH)
    analyses, finished = [], folder.finished()
    for name, configuration in folder.configurations.items():
        runs = [folder.run(member) for member in finished if member.configuration.name == name]
        featured = featured_runs(runs, heads or folder.h_min(name))
        if not featured or heads not in (None, featured[0].heads):
            wanted = f" with {heads} heads" if heads else ""
            raise InputError(f"{str(path)!r} holds no finished model{wanted} for {configuration.process.name}")
        analyses.append(analyze_seeds([run.path for run in featured], **options))
    return analyses


def _measure(name: str, model: Transformer, process: FactoredProcess, notes: list[str], assumed: set[str]) -> Analysis:
    model = Transformer(
        model.architecture, {key: weight.detach().float().cpu() for key, weight in model.weights.items()}
    )
    kl, factor_kl = kl_to_bayes(model, process)
    if not np.isfinite(kl):
        raise InputError(f"{name} gives logits that are not finite; it may have diverged")
    attention, subspaces = measure.effective_attention(model, process), measure.factor_subspaces(model, process)
    return Analysis(
        name=name,
        process=process,
        architecture=model.architecture,
        settings=None,
        kl=kl,
        factor_kl=factor_kl,
        warnings=diagnose(model, process, kl, assumed),
        notes=[*notes, *(note_about(factor.name, note) for factor in process.factors for note in factor.notes)],
        attention=attention,
        control=measure.effective_attention(untrained(model.architecture), process),
        raw=measure.raw_attention(model, process),
        coupling=measure.coupling(attention),
        subspaces=subspaces,
        ov=measure.ov_writes(model, process, subspaces),
        qk=measure.qk_interventions(model, process),
        ablation=measure.lag_ablation(model, process),
        geometry=measure.belief_geometry(model, process),
        dynamics=None,
    )
