"""A prediction put to the test: predict, train, judge."""

import contextlib
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from empirical._configuration.configuration import Configuration, Member, digest_of
from empirical._configuration.settings import MAX_WIDTH, Settings
from empirical._experiment.outcome import Validation, flag_stalls, tabulate
from empirical._experiment.prediction import Prediction, predict, prediction_json
from empirical._experiment.studies import PAPER_SEEDS, STUDIES, study_configurations
from empirical._experiment.summary import validation_json
from empirical._experiment.verdict import judge, plateau_factor
from empirical._runs.folder import RunFolder
from empirical._training.sweep import Progress, complete, open_site
from spectral import InputError
from spectral._input import read_factors
from spectral._numbers import read_integer
from spectral._support import json_bytes, save_figure, stamp, user_path

if TYPE_CHECKING:
    from distributed import Client

MAX_SEEDS = 1000


def validate(
    process: object,
    settings: Settings | None = None,
    *,
    q: object = None,
    heads: Iterable[int] | None = None,
    seeds: int = 5,
    expect: int | None = None,
    out: str | os.PathLike[str] | None = None,
    device: str | None = None,
    client: "Client | str | None" = None,
    progress: Progress | None = None,
) -> Validation:
    """Train transformers of several head counts, and say whether the loss levels off at H_min, or at `expect`.

    `process` is one or more processes, or the eigenvalues of Mess3 factors with fidelity `q`. By default the head
    counts are 1 to H_min + 2. Everything is kept in the folder `out`, and a second call trains only what is
    missing there. `progress` is called with the steps done and the steps in all.

    With `client`, a Dask client or a scheduler's address, the models train on that cluster. A client is left open.
    """
    configuration = Configuration.of("model", read_factors(process, q), settings or Settings())
    (validation,) = validate_all([configuration], heads, seeds, expect, out, device, client, progress)
    return validation


def run_study(
    name: str,
    settings: Settings | None = None,
    *,
    q: object = None,
    heads: Iterable[int] | None = None,
    seeds: int = PAPER_SEEDS,
    out: str | os.PathLike[str] | None = None,
    device: str | None = None,
    client: "Client | str | None" = None,
    progress: Progress | None = None,
) -> list[Validation]:
    """`validate` for each configuration of one of the paper's experiments, in one folder.

    The studies are "paper" (Figures 7 and 8, Appendix H), "init" (Table 2, Figure 12) and "one-hot" (Figure 9).
    """
    configurations = study_configurations(name, settings or Settings(), q)
    heads = STUDIES[name].heads if heads is None else heads
    return validate_all(configurations, heads, seeds, None, out, device, client, progress)


def validate_all(
    configurations: Sequence[Configuration],
    heads: Iterable[int] | None,
    seeds: int,
    expect: int | None,
    out: str | os.PathLike[str] | None,
    device: str | None,
    client: "Client | str | None",
    progress: Progress | None,
) -> list[Validation]:
    """`validate` for configurations that share a folder and train together."""
    seeds = read_integer(seeds, "seeds", 1, MAX_SEEDS)
    expect = None if expect is None else read_integer(expect, "expect", 0, MAX_WIDTH)
    chosen = None if heads is None else _read_heads(heads, min(c.settings.width for c in configurations))
    with contextlib.ExitStack() as stack:
        site = stack.enter_context(open_site(device, client))
        predictions = [predict(c, expect) for c in configurations]
        path = _default_folder(configurations) if out is None else user_path(out)
        folder = stack.enter_context(RunFolder.locked(path))
        sweeps = [
            [Member(c, count, seed) for count in chosen or _default_heads(c, prediction) for seed in range(seeds)]
            for c, prediction in zip(folder.adopt(configurations), predictions, strict=True)
        ]
        records = [
            {"configuration": c.name} | prediction_json(p) for c, p in zip(configurations, predictions, strict=True)
        ]
        complete(folder, [member for sweep in sweeps for member in sweep], records, site, progress)
        validations = [_assess(folder, sweep, p) for sweep, p in zip(sweeps, predictions, strict=True)]
        _save_summary(folder, validations)
    return validations


def _assess(folder: RunFolder, members: Sequence[Member], prediction: Prediction) -> Validation:
    """The verdict on finished models of one configuration."""
    configuration = members[0].configuration
    runs = flag_stalls([folder.run(member) for member in members], configuration.settings)
    rows = tabulate(runs)
    best = {row.heads: row.best for row in rows if row.best is not None}
    plateau, verdict, reason = judge(best, prediction, plateau_factor(configuration.settings))
    return Validation(
        name=configuration.name,
        process=configuration.process.name,
        settings=configuration.settings,
        prediction=prediction,
        h_plateau=plateau,
        verdict=verdict,
        reason=reason,
        head_counts=rows,
        runs=runs,
        folder=folder.path,
    )


def _default_heads(configuration: Configuration, prediction: Prediction) -> list[int]:
    """1 to H_min + 2, and both neighbours of an expected count, as far as they fit in the width."""
    counts = {*range(1, prediction.h_min + 3), *range(prediction.heads - 1, prediction.heads + 2)}
    return sorted(count for count in counts if 1 <= count <= configuration.settings.width)


def _read_heads(heads: Any, width: int) -> list[int]:
    """Distinct head counts, in order. A head needs at least one dimension of the width."""
    counts = sorted({read_integer(h, "heads", 1, 10**6) for h in (heads if isinstance(heads, Iterable) else [heads])})
    if not counts:
        raise InputError("no head counts were given")
    if counts[-1] > width:
        raise InputError(f"{counts[-1]} heads do not fit in a width of {width}")
    return counts


def _default_folder(configurations: Sequence[Configuration]) -> Path:
    """A name that the same request always gets, however it is spelt, so that a repeated command resumes."""
    return Path("runs") / f"{configurations[0].settings.preset}-{digest_of(configurations)}"


def _save_summary(folder: RunFolder, validations: Sequence[Validation]) -> None:
    from empirical._experiment.loss_figure import loss_against_heads

    document = stamp("result") | {"configurations": [validation_json(validation) for validation in validations]}
    folder.write(folder.path / "result.json", json_bytes(document))
    save_figure(loss_against_heads(validations), folder.path / "loss.png")
