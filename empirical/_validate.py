"""A prediction put to the test: predict, train, judge."""

import os
from collections.abc import Iterable, Sequence

from empirical._execution import choose_execution
from empirical._folder import RunFolder
from empirical._prediction import Prediction
from empirical._request import MAX_SEEDS, default_folder, read_heads
from empirical._settings import MAX_WIDTH, Configuration, Member, Settings
from empirical._studies import PAPER_SEEDS, STUDIES, study_configurations
from empirical._summary import save_summary
from empirical._sweep import Progress, complete
from empirical._verdict import Validation, flag_stalls, judge, plateau_factor, tabulate
from spectral._files import user_path
from spectral._numbers import read_integer
from spectral._spectrum import read_factors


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
    progress: Progress | None = None,
) -> Validation:
    """Train transformers of several head counts, and say whether the loss levels off at H_min, or at `expect`.

    `process` is one or more processes, or the eigenvalues of Mess3 factors with fidelity `q`. By default the head
    counts are 1 to H_min + 2. Everything is kept in the folder `out`, and a second call trains only what is
    missing there. `progress` is called with the steps done and the steps in all.
    """
    configuration = Configuration.of("model", read_factors(process, q), settings or Settings())
    (validation,) = validate_all([configuration], heads, seeds, expect, out, device, progress)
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
    progress: Progress | None = None,
) -> list[Validation]:
    """`validate` for each configuration of one of the paper's experiments, in one folder.

    The studies are "paper" (Figures 7 and 8, Appendix H), "init" (Table 2, Figure 12) and "one-hot" (Figure 9).
    """
    configurations = study_configurations(name, settings or Settings(), q)
    heads = STUDIES[name].heads if heads is None else heads
    return validate_all(configurations, heads, seeds, None, out, device, progress)


def validate_all(
    configurations: Sequence[Configuration],
    heads: Iterable[int] | None,
    seeds: int,
    expect: int | None,
    out: str | os.PathLike[str] | None,
    device: str | None,
    progress: Progress | None,
) -> list[Validation]:
    """`validate` for configurations that share a folder and train together."""
    seeds = read_integer(seeds, "seeds", 1, MAX_SEEDS)
    expect = None if expect is None else read_integer(expect, "expect", 0, MAX_WIDTH)
    chosen = None if heads is None else read_heads(heads, min(c.settings.width for c in configurations))
    choose_execution(device)
    predictions = [Prediction.of(c, expect) for c in configurations]
    with RunFolder.locked(default_folder(configurations) if out is None else user_path(out)) as folder:
        sweeps = [
            [Member(c, count, seed) for count in chosen or _default_heads(c, prediction) for seed in range(seeds)]
            for c, prediction in zip(folder.adopt(configurations), predictions, strict=True)
        ]
        records = [{"configuration": c.name} | p.record() for c, p in zip(configurations, predictions, strict=True)]
        complete(folder, [member for sweep in sweeps for member in sweep], records, device, progress)
        validations = [assess(folder, sweep, p) for sweep, p in zip(sweeps, predictions, strict=True)]
        save_summary(folder, validations)
    return validations


def assess(folder: RunFolder, members: Sequence[Member], prediction: Prediction) -> Validation:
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
