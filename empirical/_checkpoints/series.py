"""The models of a folder: checkpoints, put in order by the step in each name, or those of one of our runs."""

import re
from collections import Counter
from pathlib import Path

from empirical._checkpoints.pretrained import is_pretrained_folder
from empirical._checkpoints.state_files import is_our_file, is_step_folder
from empirical._runs.folder import RunFolder, featured_runs
from spectral import InputError
from spectral._support import Note, info

_ENDINGS = (".pt", ".pth", ".ckpt", ".bin", ".safetensors")
_NOT_A_MODEL = re.compile(r"optim|(^|[\W_])opt($|[\W_\d])|scheduler|rng|scaler|training_args", re.IGNORECASE)
_NUMBER = re.compile(r"\d+(?:\.\d+)?(?:e\+?\d+)?(?:[kKMB](?![a-zA-Z]))?")
_GROUPED = re.compile(r"(?<=step[\W_])\d{1,3}([_,]\d{3})+$")  # As in step_10_000.
_UNITS = {"k": 10**3, "K": 10**3, "M": 10**6, "B": 10**9}


def checkpoints_by_step(folder: Path, notes: list[Note]) -> dict[int, Path]:
    """Return the folder's checkpoints in the order of training. A lone one without a step is at step 0."""
    paths = _checkpoints_in(folder) or _checkpoints_in(folder / "checkpoints")
    if not paths:
        raise InputError(
            f"{str(folder)!r} is not a run folder (it has no run.json), and holds neither checkpoints "
            f"({', '.join(_ENDINGS)}) nor a Hugging Face model"
        )
    if len(paths) > 1 and any(is_our_file(path) for path in paths):
        raise InputError(f"{str(folder)!r} holds the models of a run; give the run's folder, or one of the files")
    steps = steps_in(list(paths.values()))
    if len(paths) == 1:
        return {steps.get(name, 0): path for path, name in paths.items()}
    if not steps:
        raise InputError(f"the names in {str(folder)!r} do not show one step each, as in step_1000.pt; give one file")
    by_step: dict[int, Path] = {}
    for path, name in paths.items():
        if name in steps and by_step.setdefault(steps[name], path) != path:
            first, second = (str(each.relative_to(folder)) for each in (by_step[steps[name]], path))
            raise InputError(f"{first!r} and {second!r} are both at step {steps[name]}; keep one run in a folder")
    if unplaced := [str(path.relative_to(folder)) for path, name in paths.items() if name not in steps]:
        notes.append(info("not_in_series", "Left out, as not named like the others: {names:list}.", names=unplaced))
    return dict(sorted(by_step.items()))


def featured_models(path: Path, heads: int | None) -> list[list[Path]]:
    """Return for each configuration of a run its seeds' files, best first, with `heads` heads or nearest to H_min."""
    folder = RunFolder(path)
    files, finished = [], folder.finished()
    for name, configuration in folder.configurations.items():
        runs = [folder.run(member) for member in finished if member.configuration.name == name]
        featured = featured_runs(runs, heads or folder.h_min(name))
        if not featured or heads not in (None, featured[0].heads):
            wanted = f" with {heads} heads" if heads else ""
            raise InputError(f"{str(path)!r} holds no finished model{wanted} for {configuration.source.name}")
        files.append([run.path for run in featured])
    if not files:
        raise InputError(f"{str(path)!r} holds no finished model")
    return files


def steps_in(names: list[str]) -> dict[str, int]:
    """Return the step of each name that follows the commonest pattern, such as "step_#" or "#".

    Other names, such as "best_step_1500" or "mess3_final", get none. Nor does any, if the step cannot be told.
    """
    plain = {name: _GROUPED.sub(lambda match: re.sub("[_,]", "", match[0]), name) for name in names}
    patterns = {name: tuple(_NUMBER.split(text)) for name, text in plain.items() if _NUMBER.search(text)}
    ranked = Counter(patterns.values()).most_common(2)
    if not ranked or (len(ranked) == 2 and ranked[0][1] == ranked[1][1]):
        return {}
    pattern = ranked[0][0]
    series = [name for name in patterns if patterns[name] == pattern]
    columns = zip(*(map(_value, _NUMBER.findall(plain[name])) for name in series), strict=True)
    steps = _step_column([(before.lower(), column) for before, column in zip(pattern, columns, strict=False)])
    return dict(zip(series, map(int, steps), strict=False))


def _step_column(columns: list[tuple[str, tuple[float, ...]]]) -> tuple[float, ...]:
    """Return the steps, given each number of the pattern as the text before it and its value in each name."""
    counts = [(before, values) for before, values in columns if all(value.is_integer() for value in values)]
    varying = [(before, values) for before, values in counts if len(set(values)) > 1 or len(columns) == 1]
    if any(re.search(r"seed[\W_]?$", before) for before, _ in varying):
        return ()
    for before, values in varying:
        if len(varying) == 1 or re.search(r"(step|iter|iteration|batch)s?[\W_]?$", before):
            return values
    if any(re.search("epoch|token|checkpoint|ckpt", before) for before, _ in varying):
        together = sorted(zip(*(values for _, values in varying), strict=True))
        if all(list(values) == sorted(values) for values in zip(*together, strict=True)):  # They agree on the order.
            return max((values for _, values in varying), key=max)
    return ()


def _checkpoints_in(folder: Path) -> dict[Path, str]:
    """Return each checkpoint with the name that should show its step: its own, or that of the folder that it is in."""
    found = {}
    for path in sorted(folder.glob("[!.]*")):
        if is_pretrained_folder(path):
            found[path] = path.name
        elif path.is_dir() and is_step_folder(path):
            found |= dict.fromkeys(_checkpoints_in(path), path.name)
        elif path.suffix.lower() in _ENDINGS and path.is_file() and not _NOT_A_MODEL.search(path.stem):
            found[path] = path.stem
    return found


def _value(number: str) -> float:
    """Return a number such as "200", "1e6" or "1.5k"."""
    return float(round(float(number[:-1]) * _UNITS[number[-1]]) if number[-1] in _UNITS else number)
