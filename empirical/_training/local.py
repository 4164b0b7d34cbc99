"""Training on this machine."""

import math
from collections.abc import Sequence
from dataclasses import replace

import torch

from empirical._configuration import Member
from empirical._folder import RunFolder
from empirical._training import execution as rules
from empirical._training.execution import Group
from empirical._training.pool import train_in_pool
from empirical._training.trainer import Messages
from spectral import InputError


class ThisMachine:
    def __init__(self, device: str | None) -> None:
        self._device, self._execution = device, rules.choose_execution(device)

    def train(self, folder: RunFolder, members: Sequence[Member]) -> Messages:
        """Stored groups go on as they began. The models that remain are grouped by the rule for this machine."""
        groups = [here for group in folder.unfinished_groups(members) if (here := self._placed(group, folder))]
        covered, execution = {member.name for group in groups for member in group.members}, self._execution
        memory = math.inf if execution.kind == "cpu" else torch.cuda.mem_get_info(execution.device)[0]
        rest = [member for member in members if member.name not in covered]
        groups += rules.make_groups(rest, execution, memory, rules.worker_count(execution))
        folder.begin(groups, rules.library_versions())
        return train_in_pool(groups, folder.resume)

    def _placed(self, group: Group, folder: RunFolder) -> Group | None:
        """The group on this machine's device of its kind, or None if it has not begun and must be formed again."""
        stored = group.execution
        here = rules.choose_execution("cpu") if stored.kind == "cpu" and not self._device else self._execution
        if here.kind == stored.kind:
            threads = min(stored.threads, rules.available_cores())
            return Group(group.members, replace(stored, device=here.device, threads=threads))
        if folder.resume(group):
            raise InputError(
                f"{str(folder.path)!r} has models half trained on {stored.kind}; finish them there, "
                "or delete its checkpoints folder to start those again"
            )
        return None
