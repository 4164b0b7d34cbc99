"""A folder of checkpoints, put in the order of training by the step in each name."""

import re
from pathlib import Path

from empirical._checkpoints.pretrained import is_pretrained_folder
from empirical._checkpoints.state_files import is_our_file
from spectral import InputError

_ENDINGS = (".pt", ".pth", ".ckpt", ".bin", ".safetensors")
_NOT_A_MODEL = re.compile(r"optim|(^|[\W_])opt($|[\W_\d])|scheduler|rng|scaler|training_args", re.IGNORECASE)
_NUMBER = r"(\d+(?:\.\d+)?(?:e\+?\d+)?)([kKM](?![a-zA-Z]))?"
_THOUSANDS = re.compile(r"(?<=\d)[_,](?=\d{3}(?!\d))")
_STEP_WORDS = ("step|iter|iteration|batch", "token|epoch|checkpoint|ckpt")
_UNITS = {"k": 10**3, "K": 10**3, "M": 10**6}


def checkpoints_by_step(folder: Path, notes: list[str]) -> dict[int, Path]:
    """Return the folder's checkpoints in the order of training. A lone one without a step is at step 0."""
    paths = _checkpoints_in(folder) or _checkpoints_in(folder / "checkpoints")
    if not paths:
        raise InputError(
            f"{str(folder)!r} is not a run folder (it has no run.json), and holds neither checkpoints "
            f"({', '.join(_ENDINGS)}) nor a Hugging Face model"
        )
    if len(paths) > 1 and any(is_our_file(path) for path in paths):
        raise InputError(f"{str(folder)!r} holds the models of a run; give the run's folder, or one of the files")
    names = [path.name if path.is_dir() else path.stem for path in paths]
    steps = steps_in(names)
    if len(paths) == 1:
        return {steps.get(names[0], 0): paths[0]}
    if not steps:
        raise InputError(
            f"the names in {str(folder)!r} do not show one step each, as in step_1000.pt; rename them or give one file"
        )
    by_step: dict[int, Path] = {}
    for name, path in zip(names, paths, strict=True):
        if name in steps and by_step.setdefault(steps[name], path) != path:
            raise InputError(
                f"{by_step[steps[name]].name!r} and {path.name!r} are both at step {steps[name]}; "
                "keep the checkpoints of one run in a folder"
            )
    if unplaced := [path.name for name, path in zip(names, paths, strict=True) if name not in steps]:
        notes.append(f"These have no step in their names, and were left out: {', '.join(unplaced)}.")
    return dict(sorted(by_step.items()))


def steps_in(names: list[str]) -> dict[str, int]:
    """Return the step of each name that has one: the number after a word like "step", or the one that varies."""
    for words in _STEP_WORDS:
        pattern = rf"(?i:{words})s?[\W_]?{_NUMBER}"
        matches = {name: re.search(pattern, _THOUSANDS.sub("", name)) for name in names}
        steps = {name: _value(*match.groups()) for name, match in matches.items() if match}
        if len(set(steps.values())) > 1:
            return steps
    numbers = {name: found for name in names if (found := re.findall(_NUMBER, name))}
    most = max(map(len, numbers.values()), default=0)
    numbers = {name: found for name, found in numbers.items() if len(found) == most}
    varying = [place for place in range(most) if most == 1 or len({found[place] for found in numbers.values()}) > 1]
    if len(varying) != 1 or any(re.search(r"seed[\W_]?\d", name, re.IGNORECASE) and most == 1 for name in numbers):
        return {}
    return {name: _value(*found[varying[0]]) for name, found in numbers.items()}


def _checkpoints_in(folder: Path) -> list[Path]:
    return [
        path
        for path in sorted(folder.glob("[!.]*"))
        if (path.suffix.lower() in _ENDINGS and path.is_file() and not _NOT_A_MODEL.search(path.stem))
        or is_pretrained_folder(path)
    ]


def _value(number: str, unit: str | None) -> int:
    return round(float(number) * _UNITS.get(unit or "", 1))
