"""Every measurement of one model, together."""

import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from empirical import measure
from empirical._diagnosis import diagnose, shortened
from empirical._evaluation import kl_to_bayes
from empirical._folder import RunFolder
from empirical._loading import load
from empirical._model import Architecture, Transformer, untrained
from empirical._settings import MAX_WIDTH, Settings
from empirical._verdict import featured_runs
from empirical.measure._attention import EffectiveAttention, RawAttention
from empirical.measure._coupling import Coupling
from empirical.measure._data import process_of
from empirical.measure._dynamics import TrainingDynamics
from empirical.measure._geometry import Geometry
from empirical.measure._interventions import LagAblation, QKInterventions
from empirical.measure._subspaces import FactorSubspaces, OVWrites
from spectral import FactoredProcess, InputError
from spectral._factored import TokenOrder
from spectral._files import user_path
from spectral._numbers import read_integer
from spectral._spectrum import read_factors
from spectral._wiener import MAX_CONTEXT


@dataclass(frozen=True)
class Analysis:
    """The results of `empirical.measure` for one model. Read `warnings` first."""

    name: str
    process: FactoredProcess
    architecture: Architecture
    settings: Settings | None
    """How the model was trained, if by `validate`."""
    kl: float
    factor_kl: list[float]
    warnings: list[str]
    notes: list[str]
    attention: EffectiveAttention
    control: EffectiveAttention
    """The same for an untrained model. The regression's target holds zeta^k, and this shows what that alone yields."""
    raw: RawAttention
    coupling: Coupling
    subspaces: FactorSubspaces
    ov: OVWrites
    qk: QKInterventions
    ablation: LagAblation
    geometry: list[Geometry]
    dynamics: TrainingDynamics | None

    def to_json(self) -> dict[str, Any]:
        """The numbers as lists, with None where one is undefined. docs/measurements.md lists the keys."""
        return plain(
            {
                "name": self.name,
                "process": [factor.name for factor in self.process.factors],
                "token_order": self.process.token_order,
                "preset": self.settings and self.settings.preset,
                "warnings": self.warnings,
                "notes": self.notes,
                "heads": self.architecture.heads,
                "kl": self.kl,
                "factor_kl": self.factor_kl,
                "alpha": self.attention.alpha,
                "alpha_per_head": self.attention.per_head,
                "alpha_theory": self.attention.theory,
                "alpha_wiener": self.attention.wiener,
                "alpha_shape_errors": self.attention.shape_errors(),
                "skip": self.attention.skip,
                "alpha_r2": self.attention.r2(),
                "alpha_r2_relevant_lags": self.attention.r2(self.ablation.last_relevant),
                "alpha_largest_error": self.attention.largest_error(),
                "update_error": self.attention.update_error,
                "readout_r2": self.attention.readout_r2,
                "control": {"alpha": self.control.alpha, "alpha_r2": self.control.r2()},
                "raw_attention": asdict(self.raw),
                "coupling": self.coupling.matrix,
                "polysemy": self.coupling.polysemy,
                "collaboration": self.coupling.collaboration,
                "effective_heads": self.coupling.effective_heads,
                "mean_effective_heads": self.coupling.mean_effective_heads,
                "subspace_overlap": self.subspaces.overlap,
                "subspace_explained": self.subspaces.explained,
                "subspace_explained_together": self.subspaces.explained_together,
                "ov_writes": asdict(self.ov),
                "qk_interventions": asdict(self.qk),
                "lag_ablation": asdict(self.ablation),
                "geometry": [{"source": g.source, "target": g.target, "r2": g.r2} for g in self.geometry],
                "dynamics": self.dynamics and asdict(self.dynamics),
            }
        )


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
        raise InputError("give the process that the model was trained on, with --zeta or --process")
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


def plain(value: Any) -> Any:
    """Arrays as lists and NaN as None, for JSON."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [plain(item) for item in value]
    if isinstance(value, float):
        return float(value) if np.isfinite(value) else None
    return value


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
        notes=notes,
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
