"""Taking every measurement that one opened model allows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import conic
from empirical import measure
from empirical._analysis.diagnosis import diagnose, untrained_warning
from empirical._analysis.results import Analysis, Checkpoint, ShapeVerdict
from empirical._checkpoints.opened import Opened
from empirical._data.source import HELD_OUT_SEQUENCES
from empirical._model.interface import OwnModel
from empirical._model.transformer import Transformer, untrained
from empirical._model.vocabulary import BosLike, find_vocabulary, in_usual_order
from empirical.measure._causal import causal_test
from empirical.measure._survey import survey, untrained_r2
from empirical.measure._trial import Trial
from spectral import FactoredProcess, InputError
from spectral._process import TokenOrder
from spectral._support import Note, note_about, progress, warnings_among


@dataclass(frozen=True)
class Request:
    """What the user says about the process and the sequences. None leaves a choice to the model."""

    process: FactoredProcess | None = None
    token_order: TokenOrder | None = None
    bos: BosLike = "auto"
    alphabet: Sequence[str | int] | None = None
    context: int | None = None
    sequences: int | None = None

    def trial(self, opened: Opened) -> Trial:
        """Return the trial of this model on the stated process, or on its own if it is from one of our runs."""
        process = self.process or (opened.trained and opened.trained.configuration.process)
        if not process:
            raise InputError("give the process to measure the model on, with --zeta or --process")
        process = FactoredProcess(process.factors, self.token_order or process.token_order)
        vocabulary = find_vocabulary(opened.model, process.token_count, self.bos, self.alphabet)
        return Trial.of(opened.model, process, vocabulary, self.context, self.sequences)


def measure_model(opened: Opened, request: Request, other_seeds: Sequence[Path] = ()) -> Analysis:
    """Return the analysis of one model. The files of a run's `other_seeds` join it in the training dynamics."""
    trial = request.trial(opened)
    process, vocabulary = trial.process, trial.vocabulary
    own = opened.trained and opened.trained.configuration
    is_own_process = bool(own and own.process == process)
    left_out = _why_not_one_layer(trial)

    # A run scores its models on more sequences, and the same number gives the same KL.
    as_in_runs = request.sequences is None and (is_own_process or not left_out)
    found = survey(trial, kl_sequences=HELD_OUT_SEQUENCES if as_in_runs else 0)
    prediction = found.prediction
    assumed = set(opened.assumed)
    if not is_own_process:
        assumed.add("process")
        if request.bos == "auto":
            assumed.add("BOS")
    doubts = warnings_among(map(Note, opened.notes))
    notes = [note for note in opened.notes if note not in doubts]
    if vocabulary.note and not is_own_process:
        notes.append(vocabulary.note)
    analysis = Analysis(
        name=opened.name,
        process=process,
        architecture=replace(opened.model.architecture, context=trial.positions),
        settings=own.settings if own else None,
        kl=prediction.kl,
        factor_kl=prediction.factor_kl,
        warnings=[*doubts, *diagnose(trial, prediction, assumed), *untrained_warning(trial, prediction)],
        notes=[*notes, *(note_about(factor.name, note) for factor in process.factors for note in factor.notes)],
        bos=vocabulary.bos,
        eos=vocabulary.eos,
        in_context=vocabulary.in_context,
        sequences=trial.sequences,
        prediction=prediction,
        probes=found.probes.result(untrained_r2(trial)),
        causal=causal_test(trial, found.probes, prediction.untrained_positions),
        kernels=found.kernels,
        shape=_judge_shape(trial),
        left_out=left_out,
    )
    if left_out:
        return analysis
    with progress("Measuring the attention patterns"):
        analysis = _with_one_layer_measurements(analysis, trial)
    if is_own_process and opened.path:
        analysis = replace(analysis, dynamics=measure.training_dynamics([opened.path, *other_seeds]))
    return analysis


def measure_checkpoint(opened: Opened, request: Request, step: int, untrained_control: float | None) -> Checkpoint:
    """Return the few measurements that are followed over training."""
    found = survey(request.trial(opened))
    return Checkpoint(step, opened.name, found.prediction, found.probes.result(untrained_control), found.kernels)


def _why_not_one_layer(trial: Trial) -> str:
    """Return why the paper's own measurements do not apply, or nothing if they do."""
    if (layers := trial.model.architecture.layers) > 1:
        return f"they need values that depend on one token, and the model has {layers} layers"
    if not isinstance(trial.model, OwnModel):
        return "they need the paper's block, with learned positions and a plain LayerNorm, and this model has another"
    return ""


def _with_one_layer_measurements(analysis: Analysis, trial: Trial) -> Analysis:
    assert isinstance(trial.model, OwnModel)
    process = trial.process
    model = _shortened(in_usual_order(trial.model.transformer, trial.vocabulary), trial.positions)
    attention = measure.effective_attention(model, process)
    subspaces = measure.factor_subspaces(model, process)
    return replace(
        analysis,
        attention=attention,
        control=measure.effective_attention(untrained(model.architecture), process),
        raw=measure.raw_attention(model, process),
        coupling=measure.coupling(attention),
        subspaces=subspaces,
        ov=measure.ov_writes(model, process, subspaces),
        qk=measure.qk_interventions(model, process),
        ablation=measure.lag_ablation(model, process),
        geometry=measure.belief_geometry(model, process),
    )


def _shortened(model: Transformer, positions: int) -> Transformer:
    """Return the model on its first positions only."""
    weights = dict(model.weights) | {"W_pos": model.weights["W_pos"][:positions].detach()}
    return Transformer(replace(model.architecture, context=positions), weights)


def _judge_shape(trial: Trial) -> ShapeVerdict:
    """Return whether the model's heads can write Eq. 3 on the lags that its context holds."""
    shape = trial.model.architecture.heads_by_layer
    try:
        with progress("Counting the heads that the process needs"):
            bounds = conic.depth(trial.process, 1, max_lag=trial.length - 1)
            return ShapeVerdict(bounds.suffices(shape), bounds.h_min, bounds.explain(shape))
    except InputError as error:
        return ShapeVerdict(None, None, f"Whether the shape suffices is not decided: {error}.")
