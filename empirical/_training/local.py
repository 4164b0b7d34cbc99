"""Training on this machine."""

from collections.abc import Sequence

import torch

from empirical._configuration.configuration import Member
from empirical._runs.folder import RunFolder
from empirical._training import execution as rules
from empirical._training.cards import free_card_memory
from empirical._training.messages import Messages, log
from empirical._training.pool import train_in_pool
from empirical._training.worker_process import call_in_worker
from spectral import InputError


class ThisMachine:
    """The site that trains on this machine's cores, or on one of its cards."""

    def __init__(self, device: str | None) -> None:
        self._device = device
        self._hardware = _hardware_of(device) if device else _best_hardware()

    def train(self, folder: RunFolder, members: Sequence[Member]) -> Messages:
        """Train the members. Stored groups go on as they began, and the rest are grouped for this machine."""
        chosen = self._hardware.execution
        offered = [chosen] if self._device else [chosen, rules.choose_execution("cpu")]
        by_kind, groups = {execution.kind: execution for execution in offered}, []
        for group in folder.unfinished_groups(members):
            if here := by_kind.get(group.execution.kind):
                groups.append(rules.continued(group, here.device, rules.available_cores()))
            elif folder.resume(group):
                raise folder.begun_elsewhere(group)
        covered = {member.name for group in groups for member in group.members}
        rest = [member for member in members if member.name not in covered]
        groups += rules.make_groups(rest, self._hardware, rules.worker_count(chosen))
        folder.begin(groups, rules.library_versions())
        return train_in_pool(groups, folder.resume)


def _best_hardware() -> rules.Hardware:
    """Return the first card if it works, or else the CPU."""
    if torch.cuda.is_available():
        try:
            return _hardware_of("cuda")
        except InputError as error:
            log.warning("Training on the CPU, because %s.", error)
    return _hardware_of("cpu")


def _hardware_of(device: str) -> rules.Hardware:
    """Return what a device offers. Another process tries a card, so that this one never holds it."""
    execution = rules.choose_execution(device)
    if execution.kind == "cpu":
        return rules.Hardware(execution, card_memory=0)
    return rules.Hardware(execution, call_in_worker(free_card_memory, execution.device))
