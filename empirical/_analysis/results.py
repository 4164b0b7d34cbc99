"""The results of every measurement of one model, together."""

from dataclasses import dataclass, field
from typing import Any

from matplotlib.axes import Axes

from empirical._configuration.settings import Settings
from empirical._model.transformer import Architecture
from empirical.measure._attention import EffectiveAttention
from empirical.measure._causal import CausalTest
from empirical.measure._coupling import Coupling
from empirical.measure._dynamics import TrainingDynamics
from empirical.measure._geometry import Geometry
from empirical.measure._interventions import LagAblation, QKInterventions
from empirical.measure._kernels import LagKernels
from empirical.measure._patterns import RawAttention
from empirical.measure._prediction import ModelLoss
from empirical.measure._probes import Probes
from empirical.measure._results import Plotted, Result, plain
from empirical.measure._subspaces import FactorSubspaces, OVWrites
from spectral import FactoredProcess
from spectral._support import Block, Displayed

_EVIDENCE_SHARE = 0.5  # Of the variance that the `tokens` control leaves, a probe must explain more than this,
_EVIDENCE_KL = 0.25  # and the model's KL must be at most this share of the context-free one.


@dataclass(frozen=True, repr=False)
class ShapeVerdict(Result):
    """Whether the model has enough heads to write Eq. 3 on its lags, if attention depends on lag alone."""

    suffices: bool | None
    """None if the bounds do not decide it."""
    h_min: int | None
    """The heads that one layer would need. None if the process is past the limits of `conic.depth`."""
    reason: str
    """Why, in words."""

    def _display(self) -> list[Block]:
        return [self.reason]


@dataclass(frozen=True, repr=False)
class Checkpoint(Displayed):
    """The `prediction`, `probes` and `kernels` at one `step` of training, as in `Analysis`. `name` is its file's."""

    step: int
    name: str
    prediction: ModelLoss
    probes: Probes
    kernels: LagKernels

    def __repr__(self) -> str:
        return f"<Checkpoint at step {self.step}: KL {self.prediction.kl:.1e}, probe R2 {self.probes.best_r2:.3f}>"

    def _display(self) -> list[Block]:
        return [f"{self.name}, at step {self.step:,}.", *self.prediction._display(), *self.probes._display()]

    def to_json(self) -> dict[str, Any]:
        """Return the numbers under the same keys as an analysis has them.

        >>> import conic, empirical, tempfile, torch
        >>> model = empirical.compile_cover(conic.solve([0.7], first_lag=1), context=5)
        >>> config, weights = empirical.to_transformer_lens(model, version=3)
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     for step in (0, 100):
        ...         torch.save({"cfg": config, "model": weights}, f"{folder}/step_{step}.pt")
        ...     analysis = empirical.analyze(folder, [0.7], sequences=64)
        >>> [checkpoint.to_json()["step"] for checkpoint in analysis.checkpoints]
        [0, 100]
        """
        return {"step": self.step, "name": self.name} | _general_json(self.prediction, self.probes, self.kernels)


@dataclass(frozen=True, repr=False)
class Analysis(Plotted):
    """Every measurement of one model, from `analyze`. Read `warnings` first. `plot` draws the probes.

    The fields from `attention` to `dynamics` are the paper's measurements of one layer. They are None for any other
    model, and `left_out` says why.

    Attributes:
        name: The model's file, or what kind of model it is.
        process: What it was measured on.
        architecture: Its sizes, with the context that was measured.
        settings: How it was trained, if by `validate`.
        kl: KL(Bayes || model), in nats a token.
        factor_kl: The same for each factor's own tokens.
        warnings: Reasons to doubt the numbers, such as a process that the model was not trained on.
        notes: What was assumed in reading the model and the process.
        bos: The id of the token that opens each sequence, or None.
        eos: The id of the token that ends one, or None.
        in_context: Whether this is a pretrained model, which is given the process in context and scored on the later
            positions.
        sequences: How many sequences the probes and kernels were measured on.
        prediction: The KL in detail, such as by position.
        probes: How much of the Bayes belief can be read from each layer.
        causal: Whether the model uses the belief that the probe reads.
        kernels: How strongly each earlier token acts, by lag.
        shape: Whether the model has enough heads.
        checkpoints: For a folder of checkpoints, each in the order of training.
        left_out: Why the measurements of one layer are None, or "".
        attention: From `measure.effective_attention`.
        control: The same for an untrained model. The regression's target holds zeta^k, and this shows what that alone
            yields.
        raw: From `measure.raw_attention`.
        coupling: From `measure.coupling`.
        subspaces: From `measure.factor_subspaces`.
        ov: From `measure.ov_writes`.
        qk: From `measure.qk_interventions`.
        ablation: From `measure.lag_ablation`.
        geometry: From `measure.belief_geometry`.
        dynamics: From `measure.training_dynamics`, for a model of one of our runs.

    >>> import conic, empirical
    >>> model = empirical.compile_cover(conic.solve([0.7], first_lag=1), context=5)
    >>> analysis = empirical.analyze(model, [0.7], sequences=64)
    >>> analysis.architecture.layers, analysis.left_out
    (1, '')
    """

    name: str
    process: FactoredProcess
    architecture: Architecture
    settings: Settings | None
    kl: float
    factor_kl: list[float]
    warnings: list[str]
    notes: list[str]

    bos: int | None = field(kw_only=True)
    eos: int | None = field(kw_only=True)
    in_context: bool = field(kw_only=True)
    sequences: int = field(kw_only=True)
    prediction: ModelLoss = field(kw_only=True)
    probes: Probes = field(kw_only=True)
    causal: CausalTest = field(kw_only=True)
    kernels: LagKernels = field(kw_only=True)
    shape: ShapeVerdict = field(kw_only=True)
    checkpoints: list[Checkpoint] = field(kw_only=True, default_factory=list)
    left_out: str = field(kw_only=True, default="")

    attention: EffectiveAttention | None = None
    control: EffectiveAttention | None = None
    raw: RawAttention | None = None
    coupling: Coupling | None = None
    subspaces: FactorSubspaces | None = None
    ov: OVWrites | None = None
    qk: QKInterventions | None = None
    ablation: LagAblation | None = None
    geometry: list[Geometry] | None = None
    dynamics: TrainingDynamics | None = None

    @property
    def probe_is_evidence(self) -> bool:
        """Whether the probe speaks for Bayesian inference: it is far above the `tokens` control, in a good model."""
        return not why_no_evidence(self)

    def __repr__(self) -> str:
        return f"<Analysis of {self.name} on {self.process.name}: KL {self.kl:.1e}, {len(self.warnings)} warnings>"

    def _display(self) -> list[Block]:
        from empirical._analysis.findings import short_display

        return short_display(self)

    def _draw(self, axes: Axes) -> None:
        self.probes.plot(axes)

    def to_json(self) -> dict[str, Any]:
        """Return the numbers as lists, with None where one is undefined. docs/measurements.md lists the keys.

        >>> import conic, empirical
        >>> model = empirical.compile_cover(conic.solve([0.7], first_lag=1), context=5)
        >>> numbers = empirical.analyze(model, [0.7], sequences=64).to_json()
        >>> numbers["layers"], len(numbers["probes"]["controls"])
        (1, 4)
        """
        about = {
            "name": self.name,
            "process": [factor.name for factor in self.process.factors],
            "token_order": self.process.token_order,
            "preset": self.settings and self.settings.preset,
            "warnings": self.warnings,
            "notes": self.notes,
            "layers": self.architecture.layers,
            "heads": self.architecture.heads,
            "heads_by_layer": self.architecture.heads_by_layer,
            "bos": self.bos,
            "eos": self.eos,
            "in_context": self.in_context,
            "sequences": self.sequences,
        }
        judgements = {
            "probe_is_evidence": self.probe_is_evidence,
            "causal_test": self.causal.to_json(),
            "shape": self.shape.to_json(),
            "left_out": self.left_out or None,
        }
        course = {"checkpoints": [checkpoint.to_json() for checkpoint in self.checkpoints]} if self.checkpoints else {}
        general = _general_json(self.prediction, self.probes, self.kernels)
        return plain(about | general | judgements | _one_layer_json(self) | course)


def why_no_evidence(analysis: Analysis) -> list[str]:
    """Return each reason why the probe is no evidence of Bayesian inference."""
    reasons, prediction = [], analysis.prediction
    if not analysis.probes.beyond_tokens > _EVIDENCE_SHARE:
        reasons.append("that is not over half")
    if any(getattr(note, "kind", "") == "poor-prediction" for note in analysis.warnings):
        reasons.append("the model predicts the stated process badly")
    elif prediction.trained_kl > _EVIDENCE_KL * prediction.context_free_kl:
        reasons.append("the model's KL is not well below the context-free one")
    return reasons


def _general_json(prediction: ModelLoss, probes: Probes, kernels: LagKernels) -> dict[str, Any]:
    losses = {
        "kl": prediction.kl,
        "factor_kl": prediction.factor_kl,
        "kl_by_position": prediction.by_position,
        "untrained_positions": prediction.untrained_positions,
        "trained_kl": prediction.trained_kl,
        "context_free_kl": prediction.context_free_kl,
        "alphabet_mass": prediction.alphabet_mass,
    }
    return plain(losses) | {"probes": probes.to_json()} | kernels.to_json()


def _one_layer_json(analysis: Analysis) -> dict[str, Any]:
    """Return the paper's measurements. Each is None if they were left out."""
    attention, control, coupling = analysis.attention, analysis.control, analysis.coupling
    subspaces, ablation, geometry = analysis.subspaces, analysis.ablation, analysis.geometry
    return {
        "alpha": attention and attention.alpha,
        "alpha_per_head": attention and attention.per_head,
        "alpha_theory": attention and attention.theory,
        "alpha_wiener": attention and attention.wiener,
        "alpha_shape_errors": attention and attention.shape_errors(),
        "skip": attention and attention.skip,
        "alpha_r2": attention and attention.r2(),
        "alpha_r2_relevant_lags": attention and ablation and attention.r2(ablation.last_relevant),
        "alpha_largest_error": attention and attention.largest_error(),
        "update_error": attention and attention.update_error,
        "readout_r2": attention and attention.readout_r2,
        "control": control and {"alpha": control.alpha, "alpha_r2": control.r2()},
        "raw_attention": analysis.raw and analysis.raw.to_json(),
        "coupling": coupling and coupling.matrix,
        "polysemy": coupling and coupling.polysemy,
        "collaboration": coupling and coupling.collaboration,
        "effective_heads": coupling and coupling.effective_heads,
        "mean_effective_heads": coupling and coupling.mean_effective_heads,
        "subspace_overlap": subspaces and subspaces.overlap,
        "subspace_explained": subspaces and subspaces.explained,
        "subspace_explained_together": subspaces and subspaces.explained_together,
        "ov_writes": analysis.ov and analysis.ov.to_json(),
        "qk_interventions": analysis.qk and analysis.qk.to_json(),
        "lag_ablation": ablation and ablation.to_json(),
        "geometry": geometry and [part.to_json() for part in geometry],
        "dynamics": analysis.dynamics and analysis.dynamics.to_json(),
    }
