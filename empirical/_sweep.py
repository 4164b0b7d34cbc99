"""Training whatever a run folder still lacks."""

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

from empirical._execution import Group, choose_execution, make_groups
from empirical._folder import RunFolder
from empirical._settings import Member
from empirical._training import Advanced, Checkpoint
from empirical._workers import train_locally
from spectral import InputError

Progress = Callable[[int, int], None]
"""Called with the steps done and the steps in all, summed over the models that this call trains."""


def complete(
    folder: RunFolder,
    members: Sequence[Member],
    predictions: Sequence[dict[str, Any]],
    device: str | None,
    progress: Progress | None,
) -> None:
    """Record the predictions, then train every member that has no model file yet."""
    groups = _plan(folder, members, device)
    # Everything stored is read first, so that a corrupt file stops the run before it costs anything.
    for member in members:
        if folder.model_path(member).exists():
            folder.run(member)
    steps = {group: state[1]["step"] if (state := folder.resume(group)) else 0 for group in groups}
    folder.begin(predictions, groups)
    if not groups:
        return

    total = sum(member.configuration.recipe.steps for group in groups for member in group.members)
    done = sum(step * len(group.members) for group, step in steps.items())
    with contextlib.closing(train_locally(groups, folder.resume)) as messages:
        for group, message in messages:
            if isinstance(message, Advanced):
                done += (message.step - steps[group]) * len(group.members)
                steps[group] = message.step
                if progress:
                    progress(done, total)
            elif isinstance(message, Checkpoint):
                folder.save_checkpoint(group, message.data)
            else:
                folder.save_model(group, message.name, message.data)


def _plan(folder: RunFolder, members: Sequence[Member], device: str | None) -> list[Group]:
    """Stored groups go on as they began. The models that remain are grouped by the rule for this machine."""
    execution = choose_execution(device)
    resumed = []
    for group in folder.unfinished_groups(members):
        try:
            movable = choose_execution(device or group.execution.device).device != group.execution.device
        except InputError:
            movable = True
        if not movable:
            resumed.append(group)
        elif folder.resume(group):
            raise InputError(
                f"{str(folder.path)!r} has models half trained on {group.execution.device}; finish them there, "
                "or delete its checkpoints folder to start those again"
            )
    covered = {member.name for group in resumed for member in group.members}
    missing = [m for m in members if m.name not in covered and not folder.model_path(m).exists()]
    return resumed + make_groups(missing, execution)
