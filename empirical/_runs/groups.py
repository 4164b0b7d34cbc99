"""Models that train together, as a run folder records them."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

from empirical._configuration.configuration import Configuration, Member
from empirical._configuration.shapes import read_model_shape


@dataclass(frozen=True)
class Execution:
    """Where a group trains, and in what precision."""

    device: str
    threads: int
    mlp_precision: str
    """The type of the MLP's matrix products. Weights, the optimiser and evaluation are always float32 or better."""

    @property
    def kind(self) -> str:
        """The device without its index: "cpu" or "cuda"."""
        return self.device.partition(":")[0]


class Group(NamedTuple):
    """Models that train as one ensemble."""

    members: tuple[Member, ...]
    execution: Execution

    @classmethod
    def from_record(cls, record: dict[str, Any], configurations: Mapping[str, Configuration]) -> "Group":
        """Return the group that `record` wrote. Format 1 has a head count where format 2 has a shape."""
        members = []
        for name, shape, seed in record["members"]:
            members.append(Member(configurations[name], read_model_shape(shape), seed))
        return cls(tuple(members), Execution(record["device"], record["threads"], record["mlp_precision"]))

    def record(self) -> dict[str, Any]:
        """Return the group as JSON."""
        members = [[member.configuration.name, list(member.shape), member.seed] for member in self.members]
        return {"members": members, **asdict(self.execution)}


class Checkpoint(NamedTuple):
    """A group part way through its training. `data` is the content of its file."""

    step: int
    data: bytes
