"""A run folder: what was asked and predicted, the checkpoints, and the finished models."""

import contextlib
import math
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import KW_ONLY, asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import filelock
import numpy as np

from conic._surface import Shape
from empirical._configuration.configuration import Configuration, Group, Member, digest_of, identities, read_model_shape
from empirical._data.source import Source, identity_of
from empirical._runs import model_files as files
from empirical._runs.lock import take_lock
from empirical._runs.model_files import Checkpoint
from spectral import InputError, Process
from spectral._shared import process_record, why_inexact
from spectral._support import json_bytes, read_json, require_replaceable, stamp, write_atomically

_SUBFOLDERS = ("models", "checkpoints", "longer", "figures", "tables")
_OUTPUTS = (*_SUBFOLDERS, "result.json", "loss.png", "report.html", "measurements.json")
_FEWEST_DECIMALS, _MOST_DECIMALS = 6, 32
_LOSSES = ("loss", "block_losses", "block_tokens", "training_loss")
_LISTS = ("predictions", "versions", "configurations", "groups")
_DELETE_IT = "delete that file to train its models again, and keep the others"
_BY_HEART_NATS, _BY_HEART_ERRORS = 0.01, 3
_WRITTEN = (".run.json", ".result.json", "models/.*.safetensors", "checkpoints/.*.safetensors")


@dataclass(frozen=True)
class Run:
    """One trained model.

    Attributes:
        heads: The heads of each layer. In a sweep over shapes, it counts the heads of all layers.
        seed: The seed of its weights and its data.
        kl: Its KL to the exact predictor in nats a token. It is None on token data, and if the model diverged.
        factor_kl: The KL of each factor's marginal, where there is a `kl`.
        path: Its file, which `load_model` opens.
        stalled: Whether it is far worse than a model that it could have matched.
        shape: The heads layer by layer.
        loss: What models are compared by: `kl`, or on token data the held-out cross-entropy. None if it diverged.
        block_losses: On token data, the loss in each held-out block. All models have the same blocks.
        block_tokens: The number of tokens in each of those blocks.
        training_loss: On token data, the cross-entropy on a sample of the training tokens.
    """

    heads: int
    seed: int
    kl: float | None
    factor_kl: list[float] | None
    path: Path
    stalled: bool = False
    _: KW_ONLY
    shape: Shape
    loss: float | None = None
    block_losses: Sequence[float] = field(default=(), repr=False)
    block_tokens: Sequence[int] = field(default=(), repr=False)
    training_loss: float | None = None

    @property
    def memorised(self) -> bool:
        """Whether it does far better on its training tokens than on held-out ones, and that is beyond chance."""
        if self.loss is None or self.training_loss is None:
            return False
        shares = np.divide(self.block_tokens, sum(self.block_tokens))
        error = np.linalg.norm(shares * np.subtract(self.block_losses, self.loss))
        return bool(self.loss - self.training_loss > _BY_HEART_NATS + _BY_HEART_ERRORS * error)


def featured_runs(runs: Sequence[Run], heads: int) -> list[Run]:
    """Return the seeds, best first, of the shape whose head count is nearest `heads`, leaving out those that diverged.

    A tie goes to more heads, and then to more layers.
    """
    finite = [run for run in runs if run.loss is not None]
    finite.sort(key=lambda run: (abs(run.heads - heads), -run.heads, -len(run.shape)))
    return sorted((run for run in finite if run.shape == finite[0].shape), key=lambda run: run.loss or 0)


class RunFolder:
    """A run folder, as laid out in docs/training.md. Every write is atomic, and only the holder of the lock writes."""

    def __init__(self, path: Path, lock: filelock.BaseFileLock | None = None) -> None:
        self.path, self._lock = path, lock
        self._index = path / "run.json"
        self._record: dict[str, Any] = stamp("run") | {"marks_its_files": True} | {key: [] for key in _LISTS}
        self.configurations: dict[str, Configuration] = {}
        if self._index.exists():
            self._read()
        # An early release left its figure unmarked, and may have rounded floats otherwise.
        self._is_early = not self._record.get("marks_its_files")
        for name in _WRITTEN if lock else ():
            for leftover in path.glob(f"{name}.[0-9]*.partial"):
                leftover.unlink()

    @classmethod
    @contextlib.contextmanager
    def locked(cls, path: Path) -> Iterator[Self]:
        """Open the folder for this process alone, making it if need be. The lock ends when the process does."""
        try:
            _require_ours(path)
            path.mkdir(parents=True, exist_ok=True)
            lock = take_lock(path / ".lock")
        except filelock.Timeout:
            raise InputError(f"another process is using {str(path)!r}; wait for it, or choose another folder") from None
        except OSError as error:
            raise InputError(f"cannot use {str(path)!r} as a run folder: {error.strerror}") from None
        try:
            folder = cls(path, lock)
            require_replaceable(path / "loss.png", "unmarked figure" if folder._is_early else "figure")
            yield folder
        finally:
            lock.release()

    def adopt(self, configurations: Sequence[Configuration]) -> list[Configuration]:
        """Return the configurations as this folder holds them. Other settings are refused; a stored recipe is kept."""
        if not self.configurations:
            self.configurations = {c.name: c for c in configurations}
        if conflict := self.conflict(configurations):
            raise InputError(f"{str(self.path)!r} holds {conflict}; choose another folder")
        for given in configurations:
            if not given.source.oracle:  # The folder has only the hash of these tokens.
                self.configurations[given.name] = replace(self.configurations[given.name], source=given.source)
        return [self.configurations[c.name] for c in configurations]

    def longer(self) -> "RunFolder":
        """Return the folder inside this one that holds the same configurations, trained for longer."""
        _require_ours(self.path / "longer")
        inner = RunFolder(self.path / "longer", self._lock)
        inner.adopt([configuration.longer() for configuration in self.configurations.values()])
        inner.add("predictions", self._record["predictions"])
        return inner

    def conflict(self, configurations: Sequence[Configuration]) -> str | None:
        """Return what the folder holds in place of these configurations, or None if it holds them."""
        if set(self.configurations) != {c.name for c in configurations}:
            return "another study or run"
        for new in configurations:
            old = self.configurations[new.name]
            before, now = asdict(old.settings), asdict(new.settings)
            changes = [f"{key} {before[key]}, not {now[key]}" for key in now if before[key] != now[key]]
            if old.source != new.source and not (self._is_early and _rounded_otherwise(old.source, new.source)):
                changes.insert(0, _difference(old.source, new.source))
            if changes:
                return f"a run with other settings ({'; '.join(changes)})"
        return None

    def unfinished_groups(self, wanted: Sequence[Member], kinds: Collection[str]) -> list[Group]:
        """Return the stored groups that have work left on a wanted model, and can go on with these kinds of device."""
        missing = {member.name for member in wanted if not self.model_path(member).exists()}
        unfinished = []
        for group in self._groups():
            lacking = [member.name in missing for member in group.members]
            # Without a checkpoint a group starts from step 0, which pays only if all its models are needed.
            if group.execution.kind in kinds:
                if all(lacking) or (any(lacking) and self.checkpoint_path(group).exists()):
                    unfinished.append(group)
            elif any(lacking) and self.resume(group):
                raise InputError(
                    f"{str(self.path)!r} has models half trained on {group.execution.kind}; finish them there, "
                    "or delete its checkpoints folder to start those again"
                )
        return unfinished

    def add(self, key: str, entries: Sequence[dict[str, Any]]) -> None:
        """Note "predictions" or "versions" for the next `save`."""
        self._record[key] += [entry for entry in entries if entry not in self._record[key]]

    def begin(self, groups: Sequence[Group], versions: dict[str, str]) -> None:
        """Write run.json, before any of these groups trains with libraries of these versions."""
        names = {member.name for group in groups for member in group.members}
        others = [group for group in self._groups() if names.isdisjoint(member.name for member in group.members)]
        self._record["groups"] = [group.record() for group in (*others, *groups)]
        self.add("versions", [versions])
        self.save()

    def save(self) -> None:
        """Write run.json, in the latest format."""
        self._record |= stamp("run") | {"configurations": [c.record() for c in self.configurations.values()]}
        self._record["groups"] = [group.record() for group in self._groups()]
        self.write(self._index, json_bytes(self._record))

    def h_min(self, name: str) -> int:
        """Return the heads of a layer that the theory first predicted for a configuration."""
        first = next(p for p in self._record["predictions"] if p["configuration"] == name)
        if enough := [forecast["shape"] for forecast in first.get("forecasts", ()) if forecast["suffices"]]:
            return int(max(min(enough, key=sum)))
        return int(first["bounds"]["at_most"] if first.get("bounds") else first.get("h_data") or first["h_min"] or 0)

    def model_path(self, member: Member) -> Path:
        return self.path / "models" / f"{member.name}.safetensors"

    def checkpoint_path(self, group: Group) -> Path:
        return self.path / "checkpoints" / f"{group.members[0].name}.safetensors"

    def finished(self) -> list[Member]:
        """Return every model that has been trained to the end, in order."""
        members = []
        for path in self.path.glob("models/*.safetensors"):
            match = re.fullmatch(r"(?P<name>.+)-h(?P<shape>\d+(\+\d+)*)-s(?P<seed>\d+)", path.stem)
            if match and match["name"] in self.configurations:
                shape = read_model_shape(match["shape"])
                members.append(Member(self.configurations[match["name"]], shape, int(match["seed"])))
        return sorted(members, key=lambda m: (m.configuration.name, len(m.shape), m.shape, m.seed))

    def run(self, member: Member) -> Run:
        """Return a finished model's result, once its file has proved whole and this folder's own."""
        path = self.model_path(member)
        _, record = _read_file("model", path)
        stated = _essence(record["configuration"]), files.read_architecture(record).heads_by_layer, record["seed"]
        if stated != (_essence(member.configuration.record()), member.shape, member.seed):
            raise InputError(f"{str(path)!r} is from another run, or was renamed; {_DELETE_IT}")
        kl, heads = record.get("kl"), max(member.shape)
        losses: dict[str, Any] = {"loss": kl} | {key: record[key] for key in _LOSSES if key in record}
        return Run(heads, member.seed, kl, record.get("factor_kl"), path, shape=member.shape, **losses)

    def resume(self, group: Group) -> Checkpoint | None:
        """Return the group's last checkpoint, if it has one."""
        if not (path := self.checkpoint_path(group)).exists():
            return None
        data, record = _read_file("checkpoint", path)
        return Checkpoint(record["step"], data) if record["members"] == identities(group.members) else None

    def save_model(self, group: Group, name: str, data: bytes) -> None:
        """Store a finished model, and drop the group's checkpoint with the last of them."""
        self.write(self.model_path(next(member for member in group.members if member.name == name)), data)
        if all(self.model_path(member).exists() for member in group.members):
            self.checkpoint_path(group).unlink(missing_ok=True)

    def write(self, path: Path, data: bytes) -> None:
        """Write a file of this folder whole, or leave the earlier one."""
        if isinstance(self._lock, filelock.SoftFileLease) and self._lock.compromise is not None:  # It lapsed.
            raise InputError(f"this process lost its lock on {str(self.path)!r}; the same command resumes")
        with contextlib.suppress(OSError):  # The write then fails, and says why.
            path.parent.mkdir(exist_ok=True)
        try:
            write_atomically(path, data)
        except InputError as error:
            raise InputError(f"{error}; what was saved is kept, and the same command resumes") from None

    def _groups(self) -> list[Group]:
        return [Group.from_record(record, self.configurations) for record in self._record["groups"]]

    def _read(self) -> None:
        advice = "restore it, or choose another folder"
        try:
            self._record = read_json(self._index)
        except InputError as error:
            raise InputError(f"cannot read {str(self._index)!r}: {error}; {advice}") from None
        files.require_format(self._record, "run", self._index)
        try:
            self.configurations = {r["name"]: Configuration.from_record(r) for r in self._record["configurations"]}
            self._record |= {key: list(self._record[key]) for key in _LISTS}
            self._groups()
            for name in self.configurations:
                self.h_min(name)
        except (ValueError, LookupError, TypeError, AttributeError, StopIteration) as error:
            raise InputError(f"{str(self._index)!r} is corrupt ({error!r}); {advice}") from None


def _require_ours(path: Path) -> None:
    """Raise `InputError` if a run in this folder could replace another tool's file."""
    taken = [name for name in _OUTPUTS if (path / name).exists()]
    if taken and not (path / "run.json").exists():
        raise InputError(f"{str(path)!r} holds {taken[0]!r} but no run.json; choose another folder")
    for name, kind in [(".lock", "lock"), ("run.json", "run"), ("result.json", "result")]:
        require_replaceable(path / name, kind)


def default_folder(configurations: Sequence[Configuration]) -> Path:
    """Return the folder that a request always gets, however it is spelt, so that a repeated command resumes.

    An earlier release may have rounded the same floats otherwise, and so chosen another name. That folder is kept.
    """
    preset = configurations[0].settings.preset
    named = Path("runs", f"{preset}-{digest_of(configurations)}")
    if not named.exists() and any(c.source.oracle and why_inexact(c.source.oracle.process) for c in configurations):
        for index in sorted(Path("runs").glob(f"{preset}-????????/run.json")):
            with contextlib.suppress(InputError):  # Another run's damage is no concern of this one.
                if not RunFolder(index.parent).conflict(configurations):
                    return index.parent
    return named


def _essence(record: dict[str, Any]) -> list[Any]:
    """Return a configuration's record without the name of its source, since a token file may have been renamed."""
    return [record["name"], record["settings"], record["recipe"], identity_of(record)]


def _rounded_otherwise(stored: Source, given: Source) -> bool:
    """Return whether a stored process is the given floats, as the first release rounded them."""
    if not (stored.oracle and given.oracle and stored.layout == given.layout):
        return False
    pairs = zip(stored.oracle.factors, given.oracle.factors, strict=True)
    return all(old == new or _within_rounding(old, new) for old, new in pairs)


def _within_rounding(stored: Process, given: Process) -> bool:
    """That release rounded T, and each token's share of a move, to one number of decimals. The entries show it."""
    matrices_alone = all(process_record(p).keys() == {"name", "matrices"} for p in (stored, given))  # As all were then.
    of_moves, of_both = _decimals([stored.transition]), _decimals(stored.matrices)
    decimals = max(of_moves, of_both - of_moves)
    # One entry of each row of T took up that row's error, and one token's share of each move did the same.
    tolerance = 2 * (stored.state_count + stored.token_count) * 10.0**-decimals
    is_near = np.abs(stored.numeric().matrices - given.numeric().matrices).max() <= tolerance
    return bool(why_inexact(given) and matrices_alone and decimals >= _FEWEST_DECIMALS and is_near)


def _decimals(matrices: Sequence[Any]) -> int:
    """Return how many decimals write all the entries exactly."""
    denominator = math.lcm(*(entry.q for matrix in matrices for entry in matrix))
    return next((count for count in range(_MOST_DECIMALS) if 10**count % denominator == 0), _MOST_DECIMALS)


def _difference(old: Source, new: Source) -> str:
    """Return what to say of a stored source that is not the one given."""
    if not (old.oracle and new.oracle):
        return f"the process {old.name}" if old.oracle else f"other tokens, from {old.name} as it was then"
    stored, given = old.oracle.process, new.oracle.process
    same_matrices = [factor.matrices for factor in stored.factors] == [factor.matrices for factor in given.factors]
    if same_matrices and stored.token_order == given.token_order:
        return "another start or normaliser"
    other_numbers = " with other numbers" if stored.name == given.name and not same_matrices else ""
    return f"the process {stored.name}{other_numbers} in the {stored.token_order} token order"


def _read_file(kind: str, path: Path) -> tuple[bytes, dict[str, Any]]:
    """Return the content of a model or checkpoint and its record, or say what to do about its damage."""
    try:
        data = files.read_bytes(path)
        return data, files.unpack(kind, data, path)[1]
    except files.LaterFormatError:
        raise
    except InputError as error:
        raise InputError(f"{error}; {_DELETE_IT}") from None
