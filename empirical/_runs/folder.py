"""A run folder: what was asked and predicted, the checkpoints, and the finished models."""

import contextlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

import filelock

from empirical._configuration.configuration import Configuration, Member, identities
from empirical._runs.groups import Checkpoint, Group
from empirical._runs.model_files import LaterFormatError, read_bytes, require_format, unpack
from spectral import InputError
from spectral._support import json_bytes, read_json, stamp, write_atomically

_OUTPUTS = ("models", "checkpoints", "result.json", "loss.png", "report.html", "measurements.json", "figures", "tables")
_WRITTEN = (".run.json", ".result.json", "models/.*.safetensors", "checkpoints/.*.safetensors")


@dataclass(frozen=True)
class Run:
    """One trained model. Its losses are None if it diverged."""

    heads: int
    seed: int
    kl: float | None
    factor_kl: list[float] | None
    path: Path
    stalled: bool = False


class RunFolder:
    """The layout is in docs/formats.md. Every write is atomic, and only the holder of the lock writes."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._index = path / "run.json"
        self._record: dict[str, Any] = {
            **stamp("run"),
            "configurations": [],
            "predictions": [],
            "versions": [],
            "groups": [],
        }
        self.configurations: dict[str, Configuration] = {}
        self._groups: list[Group] = []
        if self._index.exists():
            self._read()

    @classmethod
    @contextlib.contextmanager
    def locked(cls, path: Path) -> Iterator[Self]:
        """The folder, made if need be, for this process alone. The system frees the lock when the process dies."""
        lock = filelock.FileLock(path / ".lock", timeout=0)
        try:
            taken = [name for name in _OUTPUTS if (path / name).exists()]
            if taken and not (path / "run.json").exists():
                raise InputError(f"{str(path)!r} holds {taken[0]!r} but no run.json; choose another folder")
            path.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except filelock.Timeout:
            raise InputError(f"another process is using {str(path)!r}; wait for it, or choose another folder") from None
        except OSError as error:
            raise InputError(f"cannot use {str(path)!r} as a run folder: {error.strerror}") from None
        try:
            for leftover in [p for name in _WRITTEN for p in path.glob(f"{name}.[0-9]*.partial")]:
                leftover.unlink()
            yield cls(path)
        finally:
            lock.release()

    def adopt(self, configurations: Sequence[Configuration]) -> list[Configuration]:
        """The configurations as this folder holds them. Other settings are refused; a stored recipe is kept."""
        if not self.configurations:
            self.configurations = {c.name: c for c in configurations}
        if set(self.configurations) != {c.name for c in configurations}:
            raise InputError(f"{str(self.path)!r} holds another study or run; choose another folder")
        for new in configurations:
            old = self.configurations[new.name]
            before, now = asdict(old.settings), asdict(new.settings)
            changes = [f"{key} {before[key]}, not {now[key]}" for key in now if before[key] != now[key]]
            if old.process != new.process:
                changes.insert(0, f"the process {old.process.name} in the {old.process.token_order} token order")
            if changes:
                raise InputError(
                    f"{str(self.path)!r} holds a run with other settings ({'; '.join(changes)}); choose another folder"
                )
        return [self.configurations[c.name] for c in configurations]

    def unfinished_groups(self, wanted: Sequence[Member]) -> list[Group]:
        """The stored groups that have work left on a wanted model."""
        missing = {member.name for member in wanted if not self.model_path(member).exists()}
        return [
            group
            for group in self._groups
            if any(member.name in missing for member in group.members)
            and (self._checkpoint_path(group).exists() or all(member.name in missing for member in group.members))
        ]

    def add_predictions(self, predictions: Sequence[dict[str, Any]]) -> None:
        """They are written by the next `begin` or `save`."""
        self._add("predictions", predictions)

    def begin(self, groups: Sequence[Group], versions: dict[str, str]) -> None:
        """Write run.json, before any of these groups trains with libraries of these versions."""
        names = {member.name for group in groups for member in group.members}
        self._groups = [g for g in self._groups if names.isdisjoint(m.name for m in g.members)] + list(groups)
        self._add("versions", [versions])
        self.save()

    def save(self) -> None:
        self._record["configurations"] = [c.record() for c in self.configurations.values()]
        self._record["groups"] = [group.record() for group in self._groups]
        self.write(self._index, json_bytes(self._record))

    def h_min(self, name: str) -> int:
        """The H_min that was recorded for a configuration."""
        return next(int(p["h_min"]) for p in self._record["predictions"] if p["configuration"] == name)

    def model_path(self, member: Member) -> Path:
        return self.path / "models" / f"{member.name}.safetensors"

    def finished(self) -> list[Member]:
        """Every model that has been trained to the end, in order."""
        matches = (re.fullmatch(r"(.+)-h(\d+)-s(\d+)", p.stem) for p in self.path.glob("models/*.safetensors"))
        found = sorted((m[1], int(m[2]), int(m[3])) for m in matches if m and m[1] in self.configurations)
        return [Member(self.configurations[name], heads, seed) for name, heads, seed in found]

    def run(self, member: Member) -> Run:
        """A finished model's result, once its file has proved whole and this folder's own."""
        with _advice():
            _, record = unpack("model", read_bytes(self.model_path(member)), self.model_path(member))
            stated = (record["configuration"], record["architecture"]["heads"], record["seed"])
            if stated != (member.configuration.record(), member.heads, member.seed):
                raise InputError(f"{str(self.model_path(member))!r} is from another run, or was renamed")
        return Run(member.heads, member.seed, record["kl"], record["factor_kl"], self.model_path(member))

    def resume(self, group: Group) -> Checkpoint | None:
        """The group's last checkpoint, if it has one."""
        path = self._checkpoint_path(group)
        if not path.exists():
            return None
        with _advice():
            _, record = unpack("checkpoint", data := read_bytes(path), path)
        return Checkpoint(record["step"], data) if record["members"] == identities(group.members) else None

    def begun_elsewhere(self, group: Group) -> InputError:
        return InputError(
            f"{str(self.path)!r} has models half trained on {group.execution.kind}; finish them there, "
            "or delete its checkpoints folder to start those again"
        )

    def save_checkpoint(self, group: Group, data: bytes) -> None:
        self.write(self._checkpoint_path(group), data)

    def save_model(self, group: Group, name: str, data: bytes) -> None:
        """Store a finished model, and drop the group's checkpoint with the last of them."""
        self.write(self.model_path(next(member for member in group.members if member.name == name)), data)
        if all(self.model_path(member).exists() for member in group.members):
            self._checkpoint_path(group).unlink(missing_ok=True)

    def write(self, path: Path, data: bytes) -> None:
        with contextlib.suppress(OSError):  # The write then fails, and says why.
            path.parent.mkdir(exist_ok=True)
        try:
            write_atomically(path, data)
        except InputError as error:
            raise InputError(f"{error}; what was saved is kept, and the same command resumes") from None

    def _checkpoint_path(self, group: Group) -> Path:
        return self.path / "checkpoints" / f"{group.members[0].name}.safetensors"

    def _add(self, key: str, entries: Sequence[dict[str, Any]]) -> None:
        self._record[key] += [entry for entry in entries if entry not in self._record[key]]

    def _read(self) -> None:
        advice = "restore it, or choose another folder"
        try:
            self._record = read_json(self._index)
        except InputError as error:
            raise InputError(f"cannot read {str(self._index)!r}: {error}; {advice}") from None
        require_format(self._record, "run", self._index)
        try:
            self.configurations = {r["name"]: Configuration.from_record(r) for r in self._record["configurations"]}
            self._groups = [Group.from_record(record, self.configurations) for record in self._record["groups"]]
            for key in ("predictions", "versions"):
                self._record[key] = list(self._record[key])
            for name in self.configurations:
                self.h_min(name)
        except (ValueError, LookupError, TypeError, AttributeError, StopIteration) as error:
            raise InputError(f"{str(self._index)!r} is corrupt ({error!r}); {advice}") from None


@contextlib.contextmanager
def _advice() -> Iterator[None]:
    try:
        yield
    except LaterFormatError:
        raise
    except InputError as error:
        raise InputError(f"{error}; delete that file to train its models again, and keep the others") from None
