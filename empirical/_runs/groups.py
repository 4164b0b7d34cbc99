"""Models that train together, as a run folder records them."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

from empirical._configuration.configuration import Configuration, Member


@dataclass(frozen=True)
class Execution:
    device: str
    threads: int
    mlp_precision: str
    """The type of the MLP's matrix products. Weights, the optimiser and evaluation are always float32 or better."""

    @property
    def kind(self) -> str:
        return self.device.partition(":")[0]


class Group(NamedTuple):
    """Models that train as one ensemble."""

    members: tuple[Member, ...]
    execution: Execution

    @classmethod
    def from_record(cls, record: dict[str, Any], configurations: Mapping[str, Configuration]) -> "Group":
        members = tuple(Member(configurations[name], heads, seed) for name, heads, seed in record["members"])
        return cls(members, Execution(record["device"], record["threads"], record["mlp_precision"]))

    def record(self) -> dict[str, Any]:
        return {"members": [[m.configuration.name, m.heads, m.seed] for m in self.members], **asdict(self.execution)}


class Checkpoint(NamedTuple):
    step: int
    data: bytes
