"""Analysing whatever the user points at: a model, a file, a folder of checkpoints or a run folder."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from empirical._analysis.measuring import Request, measure_checkpoint, measure_model
from empirical._analysis.results import Analysis, Checkpoint
from empirical._checkpoints.opened import Overrides, PathLike
from empirical._checkpoints.opening import ModelLike, open_model
from empirical._checkpoints.pretrained import is_pretrained_folder
from empirical._checkpoints.series import checkpoints_by_step
from empirical._configuration.cores import using_cores
from empirical._experiment.seeds import featured_runs
from empirical._model.vocabulary import BosLike
from empirical._runs.folder import RunFolder
from spectral import InputError
from spectral._input import ProcessLike, read_factors
from spectral._numbers import NumberLike
from spectral._process import TokenOrder
from spectral._support import progress, user_path


def analyze(
    model: ModelLike,
    process: ProcessLike | None = None,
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
        process: One or more processes, or the eigenvalues of Mess3 factors. Our own files know theirs.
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
    if process is None and q is not None:
        raise InputError("q goes with eigenvalues, so give those too")
    factored = None if process is None else read_factors(process, q)
    request = Request(factored, token_order, bos, alphabet, context, sequences)
    with using_cores(threads):
        first, *others = analyze_all(model, Overrides.read(heads, activation, config), request)
    if others:
        raise InputError(f"{str(model)!r} holds {1 + len(others)} configurations; give a file in its models folder")
    return first


def analyze_all(model: ModelLike, overrides: Overrides, request: Request) -> list[Analysis]:
    """Return the analysis of a model, or one for each configuration of a run folder."""
    path = user_path(model) if isinstance(model, str | os.PathLike) else None
    if path and os.path.exists(path / "run.json"):
        seeds = _featured_models(path, overrides.heads)
        return [_measure_seeds(paths, replace(overrides, heads=None), request) for paths in seeds]
    if path and os.path.isdir(path) and not is_pretrained_folder(path):
        return [_analyze_checkpoints(path, overrides, request)]
    return [measure_model(open_model(model, overrides), request)]


def analyze_seeds(paths: Sequence[Path]) -> Analysis:
    """Return the analysis of the first of a run's model files, with the training dynamics of them all."""
    return _measure_seeds(paths, Overrides(), Request())


def _measure_seeds(paths: Sequence[Path], overrides: Overrides, request: Request) -> Analysis:
    return measure_model(open_model(paths[0], overrides), request, other_seeds=paths[1:])


def _featured_models(path: Path, heads: int | None) -> list[list[Path]]:
    """Return for each configuration its seeds' files, best first, with `heads` heads or else nearest to H_min."""
    folder = RunFolder(path)
    files, finished = [], folder.finished()
    for name, configuration in folder.configurations.items():
        runs = [folder.run(member) for member in finished if member.configuration.name == name]
        featured = featured_runs(runs, heads or folder.h_min(name))
        if not featured or heads not in (None, featured[0].heads):
            wanted = f" with {heads} heads" if heads else ""
            raise InputError(f"{str(path)!r} holds no finished model{wanted} for {configuration.process.name}")
        files.append([run.path for run in featured])
    if not files:
        raise InputError(f"{str(path)!r} holds no finished model")
    return files


def _analyze_checkpoints(folder: Path, overrides: Overrides, request: Request) -> Analysis:
    """Return the analysis of the last checkpoint that can be measured, with the course of all that can."""
    notes: list[str] = []
    paths = checkpoints_by_step(folder, notes)
    last: Analysis | None = None
    course: list[Checkpoint] = []
    failures: dict[int, InputError] = {}
    with progress("Measuring checkpoints", total=len(paths)) as advance:
        for step, path in reversed(paths.items()):
            try:
                opened = open_model(path, overrides)
                if last is None:
                    last, sizes = measure_model(opened, request), opened.model.architecture
                    course.append(Checkpoint(step, opened.name, last.prediction, last.probes, last.kernels))
                elif opened.model.architecture == sizes:
                    course.append(measure_checkpoint(opened, request, step, last.probes.controls.untrained))
                else:
                    raise InputError(f"its sizes or settings are not those of {last.name}")
            except InputError as error:  # One damaged file, such as that being written, need not stop the rest.
                failures[step] = error
            advance()
    if last is None:
        raise failures[max(failures)]
    skipped = [f"{paths[step].name} was left out: {error}." for step, error in sorted(failures.items())]
    return replace(
        last,
        name=f"{folder.resolve().name}/{last.name}",
        checkpoints=course[::-1],
        notes=[*last.notes, *notes],
        warnings=[*last.warnings, *skipped],
    )
