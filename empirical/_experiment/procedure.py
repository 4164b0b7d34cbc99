"""A prediction put to the test: predict, train, judge."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from conic._surface import ShapeLike
from empirical._configuration.configuration import Configuration, Member
from empirical._configuration.cores import using_cores
from empirical._configuration.settings import Settings
from empirical._data.opening import SourceLike, read_source
from empirical._experiment.assessment import assess, awaited_members
from empirical._experiment.figures import loss_figure
from empirical._experiment.outcome import SOLE_NAME
from empirical._experiment.prediction import predict
from empirical._experiment.studies import PAPER_SEEDS, study_plan, study_settings
from empirical._experiment.sweeps import Sweep
from empirical._experiment.validation import Study, Validation
from empirical._runs.folder import RunFolder, default_folder
from empirical._training.sweep import Progress, complete, open_site
from spectral._shared import NumberLike
from spectral._support import json_bytes, note_about, save_figure, stamp, user_path, warning

if TYPE_CHECKING:
    from distributed import Client

_ROUNDED_OTHERWISE = warning(
    "rounded_otherwise",
    "This folder holds the floats as an earlier release rounded them, and its models and prediction are for those "
    "numbers. Choose a new folder to train on today's rounding.",
)


def validate(
    process: SourceLike,
    settings: Settings | None = None,
    *,
    q: NumberLike | None = None,
    heads: Iterable[int] | None = None,
    layers: int | None = None,
    shapes: Iterable[ShapeLike] | None = None,
    seeds: int = 5,
    expect: int | None = None,
    sample_size: NumberLike | None = None,
    tolerance: NumberLike | None = None,
    out: str | os.PathLike[str] | None = None,
    device: str | None = None,
    client: "Client | str | None" = None,
    progress: Progress | None = None,
    warn: Callable[[str], None] | None = None,
    threads: int | None = None,
) -> Validation:
    """Train transformers of several head counts or shapes, and say whether the loss levels off where the theory says.

    Everything is kept in a folder, and a second call trains only what is missing there. Before a spare head refutes the
    theory, both counts are trained again for three times the steps. docs/verdict.md has the rule.

    Args:
        process: One or more processes, the eigenvalues of Mess3 factors, or token data: an array, a path or
            `spectral.Tokens`. Data are counted as by `conic.from_data`, and a fifth is held out to score the models.
        settings: The model and its training. By default it is the paper's model under the preset "fast".
        q: The fidelity of the Mess3 factors, 0.6 by default.
        heads: The head counts of each layer to train. By default they run from 1 to two more than the theory's.
        layers: The number of layers, from 1 to 8, which all have as many heads. By default it is 1.
        shapes: In place of `heads` and `layers`, the heads layer by layer, such as `[(2, 1), (3,)]`.
        seeds: The number of models of each shape.
        expect: A head count to test in place of the theory's.
        sample_size: The number of tokens that the process was fitted to. The prediction is then the fewest heads that
            come within the fit's own noise.
        tolerance: The smallest gain that matters, in nats a token. By default it is 1e-5. With a sample size or token
            data it is at least their noise.
        out: The run folder. By default it lies under runs/, and is named by a hash of the process and the settings.
        device: "cpu", "cuda" or "cuda:N". By default it is CUDA where there is one.
        client: A Dask client, which is left open, or a scheduler's address. The models then train on that cluster.
        progress: A function to call with the steps done and the steps in all. A longer training counts afresh.
        warn: A function, such as `print`, to call with each warning on the prediction before training starts.
        threads: The most cores to use here. By default it is OMP_NUM_THREADS, or else all that the system grants.

    Raises:
        spectral.InputError: If an argument is out of range, the process has symbols or more than 4,096 tokens, the
            device or the cluster cannot be used, or the folder is in use, damaged or holds another run.
    """
    sweep = Sweep.read(
        seeds=seeds,
        heads=heads,
        layers=layers,
        shapes=shapes,
        expect=expect,
        sample_size=sample_size,
        tolerance=tolerance,
    )
    configuration = Configuration.of(SOLE_NAME, read_source(process, q), settings or Settings())
    (validation,) = validate_all({configuration: sweep}, out, device, client, progress, warn, threads)
    return validation


def run_study(
    name: str,
    settings: Settings | None = None,
    *,
    q: NumberLike | None = None,
    heads: Iterable[int] | None = None,
    seeds: int = PAPER_SEEDS,
    tolerance: NumberLike | None = None,
    out: str | os.PathLike[str] | None = None,
    device: str | None = None,
    client: "Client | str | None" = None,
    progress: Progress | None = None,
    warn: Callable[[str], None] | None = None,
    threads: int | None = None,
) -> Study:
    """Run `validate` for each configuration of a study, in one folder. The other arguments are those of `validate`.

    Args:
        name: "paper" (Figures 7 and 8, Appendix H), "init" (Table 2, Figure 12), "one-hot" (Figure 9), "depth",
            which sets width against depth, or "survey", which tests 24 random processes.
        settings: The model and its training, apart from what the study compares. By default they are the study's own.
        heads: The head counts to train, in place of the study's own. The study "depth" takes none.
    """
    plan = study_plan(
        name, settings or study_settings(name), q, Sweep.read(seeds=seeds, heads=heads, tolerance=tolerance)
    )
    return Study(validate_all(plan, out, device, client, progress, warn, threads), name)


def validate_all(
    plan: Mapping[Configuration, Sweep],
    out: str | os.PathLike[str] | None = None,
    device: str | None = None,
    client: "Client | str | None" = None,
    progress: Progress | None = None,
    warn: Callable[[str], None] | None = None,
    threads: int | None = None,
) -> list[Validation]:
    """Run `validate` for configurations that share a folder and train together."""
    for configuration, sweep in plan.items():
        sweep.require_room(configuration.settings)
    with using_cores(threads), open_site(device, client) as site:
        predictions = {given.name: predict(given, sweep) for given, sweep in plan.items()}
        with RunFolder.locked(default_folder(list(plan)) if out is None else user_path(out)) as folder:
            members: dict[str, list[Member]] = {}
            for (given, sweep), stored in zip(plan.items(), folder.adopt(list(plan)), strict=True):
                if stored.source != given.source:
                    warnings = (*predictions[given.name].warnings, _ROUNDED_OTHERWISE)
                    predictions[given.name] = replace(predict(stored, sweep), warnings=warnings)
                shapes = [forecast.shape for forecast in predictions[given.name].forecasts]
                members[given.name] = [Member(stored, shape, seed) for shape in shapes for seed in range(sweep.seeds)]
                if warn and not all(folder.model_path(member).exists() for member in members[given.name]):
                    for note in predictions[given.name].warnings:
                        warn(note_about(given.name, note) if len(plan) > 1 else note)

            folder.add("predictions", [{"configuration": name} | p.to_json() for name, p in predictions.items()])
            complete(folder, [member for group in members.values() for member in group], site, progress)
            judges = [partial(assess, folder, members[c.name], predictions[c.name], plan[c].tolerance) for c in plan]
            validations = [judge() for judge in judges]
            while again := [member for validation in validations for member in awaited_members(validation)]:
                complete(folder.longer(), again, site, progress)  # All configurations together, to fill a cluster.
                validations = [judges[i]() if awaited_members(v) else v for i, v in enumerate(validations)]
            _save_summary(folder, validations)
    return validations


def _save_summary(folder: RunFolder, validations: Sequence[Validation]) -> None:
    document = stamp("result") | {"configurations": [validation.to_json() for validation in validations]}
    folder.write(folder.path / "result.json", json_bytes(document))
    save_figure(loss_figure(validations), folder.path / "loss.png")
