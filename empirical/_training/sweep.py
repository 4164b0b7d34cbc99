"""Training whatever a run folder still lacks."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Protocol

from empirical._configuration.configuration import Member
from empirical._configuration.extras import require_extra
from empirical._runs.folder import RunFolder
from empirical._runs.groups import Checkpoint
from empirical._training.local import ThisMachine
from empirical._training.messages import Advanced, Messages

if TYPE_CHECKING:
    from distributed import Client

Progress = Callable[[int, int], None]
"""Called with the steps done and the steps in all, summed over the models that this call trains."""


class Site(Protocol):
    """A place where models train."""

    def train(self, folder: RunFolder, members: Sequence[Member]) -> Messages:
        """Group the members, tell the folder of each group, and train them. Closing the generator stops that."""


@contextlib.contextmanager
def open_site(device: str | None, client: "Client | str | None") -> Iterator[Site]:
    """Open this machine or a cluster. One that cannot be used is refused here, before anything is written."""
    if client is None:
        yield ThisMachine(device)
        return
    require_extra("cluster")
    from empirical._training.cluster import Cluster
    from empirical._training.connection import connect

    with connect(client) as connection:
        yield Cluster(connection, device)


def complete(
    folder: RunFolder,
    members: Sequence[Member],
    predictions: Sequence[dict[str, Any]],
    site: Site,
    progress: Progress | None,
) -> None:
    """Record the predictions, then train every member that has no model file yet."""
    # Everything stored is read first, so that a corrupt file stops the run before it costs anything.
    missing = []
    for member in members:
        if folder.model_path(member).exists():
            folder.run(member)
        else:
            missing.append(member)
    steps = dict.fromkeys((member.name for member in missing), 0)
    for group in folder.unfinished_groups(missing):
        if checkpoint := folder.resume(group):
            steps |= {member.name: checkpoint.step for member in group.members if member.name in steps}
    folder.add_predictions(predictions)
    if not missing:
        folder.save()
        return

    total = sum(member.configuration.recipe.steps for member in missing)
    with contextlib.closing(site.train(folder, missing)) as messages:
        for group, message in messages:
            if isinstance(message, Advanced):
                steps |= {member.name: message.step for member in group.members if member.name in steps}
                if progress:
                    progress(sum(steps.values()), total)
            elif isinstance(message, Checkpoint):
                folder.save_checkpoint(group, message.data)
            else:
                folder.save_model(group, message.name, message.data)
