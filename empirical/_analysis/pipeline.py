"""Analysing whatever the user points at: a model, a file, a folder of checkpoints or a run folder."""

import contextlib
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from empirical._analysis.results import Analysis
from empirical._checkpoints.files import checkpoints_by_step, featured_models
from empirical._checkpoints.opening import Assumption, ModelLike, Opened, Overrides, PathLike, open_model
from empirical._checkpoints.pretrained import is_pretrained_folder
from empirical._checkpoints.rows import Rows, RowsLike, model_rows, source_vocabulary
from empirical._configuration.cores import using_cores
from empirical._data.opening import read_source
from empirical._data.source import Source, source_of
from empirical._model.interface import Model
from empirical._model.passes import Sample, rough_size
from empirical._model.vocabulary import BosLike
from empirical.measure._list import MEASUREMENTS
from empirical.measure._measurement import Subject, take_all
from empirical.measure._trial import MAX_SEQUENCES, MIN_SEQUENCES, Trial
from spectral import InputError
from spectral._shared import NumberLike, TokenOrder, is_token_data, read_integer
from spectral._support import Note, info, note_about, progress, user_path, warning, warnings_among

_WORK = 3e12  # Weights times tokens, in one pass over the usual sample.
_TOKENS, _EDITED_TOKENS = (2**12, 2**17), (2**9, 2**14)  # The fewest and the most.


@dataclass(frozen=True)
class Request:
    """What the user says about the source and the sequences. None leaves a choice to the model."""

    source: RowsLike = None
    bos: BosLike = "auto"
    alphabet: Sequence[str | int] | None = None
    context: int | None = None
    sequences: int | None = None


def analyze(
    model: ModelLike,
    source: RowsLike = None,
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
    """Measure any transformer: its loss, where each head attends and what removing it costs, and more on a process.

    For a folder of checkpoints the measurements are those of the last, and `checkpoints` follows the main ones.

    Args:
        model: Anything that `as_model` takes, a folder of checkpoints, or the folder of one run.
        source: A process or several, the eigenvalues of Mess3 factors, a token array, or a token or text file. By
            default it is the process that one of our files records, or else the model's own samples.
        q: The fidelity of those Mess3 factors. The default is 0.6.
        token_order: How the factors' tokens make a joint token: "paper" (z1 + 3 z2) or "simplexity" (3 z1 + z2).
        heads: The heads of each layer, which a TransformerLens 4 state dict does not record.
        activation: The MLP's activation, for a state dict without a config. The default is "relu".
        context: How many positions to use. On a process the default is all, 10 for a model with over 256, or 1,000
            for a pretrained one. Otherwise it is the length of the data's rows if they fit, or else up to 128.
        bos: The id of BOS, or None if there is none. By default it is inferred.
        config: A JSON or YAML file with a state dict's TransformerLens config. By default one is sought inside and
            beside the file.
        sequences: How many sequences to measure on. By default a large model gets fewer than a small one.
        alphabet: The model's token for each of the process's, as text or as an id. For a pretrained model the
            default is " A", " B", and so on.
        threads: The most cores to use. By default it is OMP_NUM_THREADS, or else all that the system grants.

    >>> import conic, empirical
    >>> model = empirical.compile_cover(conic.solve([0.7], first_lag=1), context=5)
    >>> analysis = analyze(model, [0.7], sequences=512)
    >>> analysis.kernels.head[0][0, 0, 1:3].round(2).tolist(), analysis.shape.suffices
    ([0.7, 0.49], True)
    """
    if source is not None and not is_token_data(source):
        source = read_source(source, q)
    elif q is not None:
        raise InputError("q goes with eigenvalues, so give those too")
    if token_order:
        if not (isinstance(source, Source) and source.oracle):
            raise InputError("a token order goes with a process, so give that too")
        source = source_of(source.oracle.factors, token_order)
    request = Request(source, bos, alphabet, context, sequences)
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
        overrides = replace(overrides, heads=None)
        return [measure_model(open_model(best, overrides), request, rest) for best, *rest in seeds]
    if path and os.path.isdir(path) and not is_pretrained_folder(path):
        return [_analyze_checkpoints(path, overrides, request)]
    return [measure_model(open_model(model, overrides), request)]


def measure_model(
    opened: Opened, request: Request, other_seeds: Sequence[Path] = (), sibling: Analysis | None = None
) -> Analysis:
    """Take every measurement that a model allows, or the main ones if a `sibling` checkpoint has had the rest."""
    model, own = opened.model, opened.trained.configuration if opened.trained else None
    source, notes = _source(own.source if own else None, request.source), list(opened.notes)
    trial, context, asked = None, request.context, request.sequences
    if isinstance(source, Source) and source.oracle:
        vocabulary = source_vocabulary(model, source, request.bos, request.alphabet)
        trial = Trial.of(model, source, vocabulary, context, asked)
        if context is None and trial.positions != model.context:
            notes.append(info("positions", "It was given {count:,} positions (see --context).", count=trial.positions))
        context = trial.positions
        notes += [note_about(factor.name, note) for factor in source.oracle.factors for note in factor.notes]
    rows = model_rows(model, source, context=context, bos=request.bos, alphabet=request.alphabet)
    if not (own and isinstance(source, Source) and own.source == source):
        unrecorded: set[Assumption] = {"process", "BOS"} if request.bos == "auto" else {"process"}
        opened = replace(opened, assumed=opened.assumed | unrecorded)
        notes += rows.notes
    sample, edited = _samples(model, rows, asked, trial)

    warnings = warnings_among(notes)
    analysis = Analysis(
        name=opened.name,
        source_name=rows.name,
        oracle=rows.oracle,
        architecture=replace(model.architecture, context=rows.positions),
        settings=own.settings if own else None,
        bos=rows.bos,
        eos=rows.vocabulary.eos if rows.vocabulary else model.special_ids.get("eos"),
        in_context=bool(trial and trial.vocabulary.in_context),
        sequences=len(sample.indices),
        warnings=warnings,
        notes=[note for note in notes if note not in warnings],
    )
    subject = Subject(opened, rows, analysis, sample, edited, trial, asked is not None, other_seeds, sibling)
    take_all([m for m in MEASUREMENTS if m.over_training or not sibling], subject)
    return analysis


def _source(own: Source | None, given: RowsLike) -> RowsLike:
    """Return what to measure a model on. Ours know their process, and of their own data take the held-out part."""
    if own and own.oracle and given is None:
        return own
    if own and not own.oracle and given is not None:
        with contextlib.suppress(InputError):  # Data that are too few to train on are other data.
            if (as_in_training := read_source(given)) == own:
                return as_in_training
    return given


def _samples(model: Model, rows: Rows, asked: int | None, trial: Trial | None) -> tuple[Sample, Sample]:
    """Return the rows to run the model on once, and those to run it on for each head. A large model gets fewer.

    Asking for more than the usual number raises both in proportion.
    """
    sizes = model.architecture
    weights = rough_size(model)
    usual = max(MIN_SEQUENCES, int(np.clip(_WORK / weights, *_TOKENS)) // rows.positions)
    for_edits = int(np.clip(2 * _WORK / weights / sum(sizes.heads_by_layer), *_EDITED_TOKENS)) // rows.positions
    wanted = usual if asked is None else read_integer(asked, "sequences", MIN_SEQUENCES, MAX_SEQUENCES)
    count = trial.sequences if trial else min(wanted, rows.count or wanted)
    sample = Sample(rows.draw, range(count), rows.positions)
    return sample, sample.part(0, max(2, for_edits, for_edits * wanted // usual))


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
                analysis = measure_model(opened, request, sibling=course[0] if course else None)
                course.append(replace(analysis, step=step))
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
