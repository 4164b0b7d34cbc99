"""Training on this machine."""

from collections.abc import Sequence

from empirical._configuration.configuration import Member
from empirical._runs.folder import RunFolder
from empirical._training import execution as rules
from empirical._training.messages import Messages
from empirical._training.pool import train_in_pool


class ThisMachine:
    """The site that trains on this machine's cores, or on one of its cards."""

    def __init__(self, device: str | None) -> None:
        self._device, self._execution = device, rules.choose_execution(device)

    def train(self, folder: RunFolder, members: Sequence[Member]) -> Messages:
        """Train the members. Stored groups go on as they began, and the rest are grouped for this machine."""
        offered = [self._execution] if self._device else [self._execution, rules.choose_execution("cpu")]
        by_kind, groups = {execution.kind: execution for execution in offered}, []
        for group in folder.unfinished_groups(members):
            if here := by_kind.get(group.execution.kind):
                groups.append(rules.continued(group, here.device, rules.available_cores()))
            elif folder.resume(group):
                raise folder.begun_elsewhere(group)
        covered = {member.name for group in groups for member in group.members}
        rest = [member for member in members if member.name not in covered]
        hardware = rules.Hardware(self._execution, rules.free_card_memory(self._execution))
        groups += rules.make_groups(rest, hardware, rules.worker_count(self._execution))
        folder.begin(groups, rules.library_versions())
        return train_in_pool(groups, folder.resume)
