"""The results of every measurement of one model, together."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from empirical._configuration.settings import Settings
from empirical._model.transformer import Architecture
from empirical.measure._attention import EffectiveAttention, RawAttention
from empirical.measure._coupling import Coupling
from empirical.measure._dynamics import TrainingDynamics
from empirical.measure._geometry import Geometry
from empirical.measure._interventions import LagAblation, QKInterventions
from empirical.measure._subspaces import FactorSubspaces, OVWrites
from spectral import FactoredProcess


@dataclass(frozen=True, repr=False)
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

    def __repr__(self) -> str:
        return f"<Analysis of {self.name} on {self.process.name}: KL {self.kl:.1e}, {len(self.warnings)} warnings>"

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


def plain(value: Any) -> Any:
    """Arrays as lists and NaN as None, for JSON."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [plain(item) for item in value]
    if isinstance(value, float):
        return float(value) if np.isfinite(value) else None
    return value
