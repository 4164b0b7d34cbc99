"""Analysing whatever the user points at: a model, a file, a folder of checkpoints or a run folder."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from empirical._analysis.course import FOLLOWED
from empirical._analysis.results import Analysis
from empirical._checkpoints.opening import Assumption, ModelLike, Opened, Overrides, PathLike, open_model
from empirical._checkpoints.pretrained import is_pretrained_folder
from empirical._checkpoints.series import checkpoints_by_step, featured_models
from empirical._configuration.cores import using_cores
from empirical._data.opening import SourceLike, read_source
from empirical._data.source import Source
from empirical._model.vocabulary import BosLike, find_vocabulary
from empirical.measure._list import MEASUREMENTS
from empirical.measure._measurement import Subject, take_all
from empirical.measure._trial import Trial, source_of
from spectral import InputError
from spectral._shared import NumberLike, TokenOrder
from spectral._support import Note, note_about, progress, user_path, warning, warnings_among


@dataclass(frozen=True)
class Request:
    """What the user says about the source and the sequences. None leaves a choice to the model."""

    source: Source | None = None
    token_order: TokenOrder | None = None
    bos: BosLike = "auto"
    alphabet: Sequence[str | int] | None = None
    context: int | None = None
    sequences: int | None = None


def analyze(
    model: ModelLike,
    source: SourceLike | None = None,
    *,
    q: NumberLike | None = None,
    token_order: TokenOrder | None = None,
    heads: int | None = None,
    activation: str | None = None,
    context: int | None = None,
    bos: BosLike = "auto",
    config: PathLike | None = None,
    sequences: int | None = None,
    alphabet: Sequence[str | int] | None = None,
    threads: int | None = None,
) -> Analysis:
    """Measure a model of any depth on a process.

    Args:
        model: Our `Transformer`, a live TransformerLens or Hugging Face model, a file that holds a state dict or one
            of our models, a folder of checkpoints, of one run or of a Hugging Face model, or "hf:NAME".
        source: One or more processes, or the eigenvalues of Mess3 factors. Our own files know theirs.
        q: The fidelity of those Mess3 factors. The default is 0.6.
        token_order: How the factors' tokens make a joint token: "paper" (z1 + 3 z2) or "simplexity" (3 z1 + z2).
        heads: The heads of each layer, which a TransformerLens 4 state dict does not record.
        activation: The MLP's activation, for a state dict without a config. The default is "relu".
        context: How many positions to use. The default is all, or up to 1,000 for a pretrained model.
        bos: The id of BOS, or None if there is none. By default it is inferred.
        config: A JSON or YAML file with a state dict's TransformerLens config. By default one is sought inside and
            beside the file.
        sequences: How many sequences to measure on. The default is 4,096, or fewer where they are long.
        alphabet: The model's token for each of the process's, as text or as an id. For a pretrained model the
            default is " A", " B", and so on.
        threads: The most cores to use. By default it is OMP_NUM_THREADS, or else all that the system grants.

    Returns:
        Every measurement that the model allows. For a folder of checkpoints they are those of the last, and
        `checkpoints` follows the main ones over training.

    Raises:
        InputError: If the model cannot be opened, or does not fit the process. The message names the cause.

    >>> import conic, empirical
    >>> model = empirical.compile_cover(conic.solve([0.7], first_lag=1), context=5)
    >>> analysis = analyze(model, [0.7], sequences=512)
    >>> analysis.kernels.head[0][0, 0, 1:3].round(2).tolist(), analysis.shape.suffices
    ([0.7, 0.49], True)
    """
    if source is None and q is not None:
        raise InputError("q goes with eigenvalues, so give those too")
    request = Request(
        None if source is None else read_source(source, q), token_order, bos, alphabet, context, sequences
    )
    with using_cores(threads):
        first, *others = analyze_all(model, Overrides.read(heads, activation, config), request)
    if others:
        raise InputError(f"{str(model)!r} holds {1 + len(others)} configurations; give a file in its models folder")
    return first


def analyze_all(model: ModelLike, overrides: Overrides, request: Request) -> list[Analysis]:
    """Return the analysis of a model, or one for each configuration of a run folder."""
    path = user_path(model) if isinstance(model, str | os.PathLike) else None
    if path and os.path.exists(path / "run.json"):
        seeds = featured_models(path, overrides.heads)
        return [_measure_seeds(paths, replace(overrides, heads=None), request) for paths in seeds]
    if path and os.path.isdir(path) and not is_pretrained_folder(path):
        return [_analyze_checkpoints(path, overrides, request)]
    return [_measure(open_model(model, overrides), request)]


def analyze_seeds(paths: Sequence[Path]) -> Analysis:
    """Return the analysis of the first of a run's model files, with the training dynamics of them all."""
    return _measure_seeds(paths, Overrides(), Request())


def _measure_seeds(paths: Sequence[Path], overrides: Overrides, request: Request) -> Analysis:
    return _measure(open_model(paths[0], overrides), request, other_seeds=paths[1:])


def _measure(
    opened: Opened, request: Request, other_seeds: Sequence[Path] = (), sibling: Analysis | None = None
) -> Analysis:
    """Take every measurement that a model allows, or the main ones if a `sibling` checkpoint has had the rest."""
    model, own = opened.model, opened.trained.configuration if opened.trained else None
    source = request.source or (own.source if own else None)
    if not (source and source.oracle):
        raise InputError("give the process to measure the model on, with --zeta or --process")
    if request.token_order:
        source = source_of(source.oracle.factors, request.token_order)
    vocabulary = find_vocabulary(model, source.token_count, request.bos, request.alphabet)
    trial = Trial.of(model, source, vocabulary, request.context, request.sequences)

    notes = list(opened.notes)
    if not (own and own.source == source):
        unrecorded: set[Assumption] = {"process", "BOS"} if request.bos == "auto" else {"process"}
        opened = replace(opened, assumed=opened.assumed | unrecorded)
        notes += [vocabulary.note] if vocabulary.note else []
    notes += [note_about(factor.name, note) for factor in trial.oracle.factors for note in factor.notes]
    warnings = warnings_among(opened.notes)
    analysis = Analysis(
        name=opened.name,
        source_name=source.name,
        oracle=source.oracle,
        architecture=replace(model.architecture, context=trial.positions),
        settings=own.settings if own else None,
        bos=vocabulary.bos,
        eos=vocabulary.eos,
        in_context=vocabulary.in_context,
        sequences=trial.sequences,
        warnings=warnings,
        notes=[note for note in notes if note not in warnings],
    )
    subject = Subject(opened, trial, analysis, request.sequences is not None, other_seeds, sibling)
    take_all(FOLLOWED if sibling else MEASUREMENTS, subject)
    return analysis


def _analyze_checkpoints(folder: Path, overrides: Overrides, request: Request) -> Analysis:
    """Return the analysis of the last checkpoint that can be measured, with the course of all that can."""
    notes: list[Note] = []
    paths = checkpoints_by_step(folder, notes)
    course: list[Analysis] = []  # From the last step back.
    failures: dict[int, InputError] = {}
    with progress("Measuring checkpoints", total=len(paths)) as advance:
        for step, path in reversed(paths.items()):
            try:
                opened = open_model(path, overrides)
                if not course:
                    sizes = opened.model.architecture
                elif opened.model.architecture != sizes:
                    raise InputError(f"its sizes or settings are not those of {course[0].name}")
                course.append(replace(_measure(opened, request, sibling=course[0] if course else None), step=step))
            except InputError as error:  # One damaged file, such as that being written, need not stop the rest.
                failures[step] = error
            advance()
    if not course:
        raise failures[max(failures)]
    last, wording = course[0], "{file} was left out: {cause}."
    left_out = [warning("left-out", wording, file=paths[s].name, cause=str(failures[s])) for s in sorted(failures)]
    return replace(
        last,
        name=f"{folder.resolve().name}/{last.name}",
        checkpoints=course[::-1],
        notes=[*last.notes, *notes],
        warnings=[*last.warnings, *left_out],
    )
