"""Training whatever a run folder still lacks."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from typing import TYPE_CHECKING

from empirical._configuration.configuration import Member
from empirical._configuration.extras import require_extra
from empirical._runs.folder import RunFolder
from empirical._runs.model_files import Checkpoint
from empirical._training.execution import read_device
from empirical._training.pool import find_hardware, train_here
from empirical._training.trainer import Advanced, Messages
from spectral import InputError
from spectral._support import counted
from spectral._support import progress as stage

if TYPE_CHECKING:
    from distributed import Client

Progress = Callable[[int, int], None]
"""Called with the steps done and the steps in all, summed over the models that this call trains."""
Site = Callable[[RunFolder, Sequence[Member]], Messages]
"""Groups the members, tells the folder of each group, and trains them. Closing the generator stops that."""


@contextmanager
def open_site(device: str | None, client: "Client | str | None") -> Iterator[Site]:
    """Open this machine or a cluster. One that cannot be used is refused here, before anything is written."""
    if client is None:
        yield partial(train_here, find_hardware(device), not device)
        return
    require_extra("cluster")
    from empirical._training.cluster import Dispatcher
    from empirical._training.connection import connect

    device = read_device(device) if device else None
    if device not in (None, "cpu", "cuda"):
        raise InputError("on a cluster the device is cpu or cuda, since each worker uses a card of its own")
    with connect(client) as connection:
        connection.require_same_dask()
        yield lambda folder, members: Dispatcher(connection, device, folder, members).run()


def complete(folder: RunFolder, members: Sequence[Member], site: Site, progress: Progress | None) -> None:
    """Train every member that has no model file yet."""
    # Everything stored is read first, so that a corrupt file stops the run before it costs anything.
    missing = [member for member in members if not (folder.model_path(member).exists() and folder.run(member))]
    steps = dict.fromkeys((member.name for member in missing), 0)
    for group in folder.unfinished_groups(missing, ["cpu", "cuda"]):
        if checkpoint := folder.resume(group):
            steps |= {member.name: checkpoint.step for member in group.members if member.name in steps}
    if not missing:
        folder.save()
        return

    total = sum(member.configuration.recipe.steps for member in missing)
    with stage(f"Training {counted(len(steps), 'model')}", total) as shown, closing(site(folder, missing)) as messages:
        for group, message in messages:
            if isinstance(message, Advanced):
                steps |= {member.name: message.step for member in group.members if member.name in steps}
                shown.to(sum(steps.values()), total)
                if progress:
                    progress(sum(steps.values()), total)
            elif isinstance(message, Checkpoint):
                folder.write(folder.checkpoint_path(group), message.data)
            else:
                folder.save_model(group, message.name, message.data)
