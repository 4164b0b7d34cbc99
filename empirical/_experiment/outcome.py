"""The outcome of a sweep: each model, each shape, and the verdict."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from empirical._configuration.settings import Settings
from empirical._configuration.shapes import Shape, in_order
from empirical._experiment.gains import TrainedGain
from empirical._experiment.prediction import Prediction
from empirical._experiment.verdict import Remedy, Verdict
from empirical._runs.folder import Run
from spectral import FactoredProcess
from spectral._support import Block, Column, Displayed, Table, given_or_new_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SOLE_NAME = "model"
"""The name of a configuration that is not part of a study."""

SHAPE_GAINS = (
    "The gain of 3 over 1+1 is how far the loss of one layer of three heads is below that of two layers of one."
)


@dataclass(frozen=True)
class HeadCount:
    """The seeds of one head count or shape.

    Attributes:
        heads: The heads of each layer. In a sweep over shapes, it counts the heads of all layers.
        best: The lowest KL, or None if every seed diverged.
        median: The median KL of the seeds that did not diverge.
        seeds: How many seeds were trained.
        stalled: The seeds that stalled.
        diverged: The seeds that diverged.
        shape: The heads layer by layer.
    """

    heads: int
    best: float | None
    median: float | None
    seeds: int
    stalled: list[int]
    diverged: list[int]
    shape: Shape


@dataclass(frozen=True)
class Validation(Displayed):
    """The outcome of a sweep, made by `validate`. KLs are in nats a token, to the exact predictor.

    Attributes:
        name: The configuration's name within its folder.
        process: The name of the process.
        settings: The model and its training.
        prediction: What the theory said before training.
        h_plateau: The fewest heads whose best seed is level with the best of all, or None if every model diverged.
            It does not decide the verdict.
        verdict: "confirmed", "refuted" or "unresolved".
        reason: Why, in words.
        head_counts: A row for each head count or shape.
        runs: Every trained model.
        folder: The run folder.
        tolerance: The smallest gain that matters.
        gains: What each head gains, with its 95% interval over seeds. These decide the verdict.
        remedy: What would settle "unresolved": more "seeds", more "steps", other "heads", or "nothing". Else None.
        doubts: Grounds for doubting the verdict, such as a loss that was still falling. Each is a sentence or two.

    Example:
        >>> import empirical, tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     validation = empirical.validate([0.7], Settings(width=4, steps=2), heads=[1], seeds=1, out=folder)
        >>> validation.h_predicted, validation.to_json()["verdict"]
        (1, 'unresolved')
    """

    name: str
    process: str
    settings: Settings
    prediction: Prediction
    h_plateau: int | None
    verdict: Verdict
    reason: str
    head_counts: list[HeadCount]
    runs: list[Run]
    folder: Path
    tolerance: float
    gains: list[TrainedGain]
    remedy: Remedy | None
    doubts: tuple[str, ...]
    _factors: FactoredProcess = field(repr=False)

    @property
    def h_predicted(self) -> int:
        """The head count that was tested."""
        return self.prediction.heads

    def to_json(self) -> dict[str, Any]:
        """Return what `empirical-validate --json` prints, less the path of the report.

        Example:
            >>> import empirical, tempfile
            >>> with tempfile.TemporaryDirectory() as folder:
            ...     validation = empirical.validate([0.7], Settings(width=4, steps=2), heads=[1], seeds=1, out=folder)
            >>> validation.to_json()["h_predicted"]
            1
        """
        from empirical._experiment.summary import validation_json

        return validation_json(self)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the loss of each head count or shape (Figure 7a).

        Args:
            ax: The axes to draw into. By default they are those of a new pyplot figure.

        Returns:
            The axes.

        Example:
            >>> import empirical, tempfile
            >>> from matplotlib.figure import Figure
            >>> with tempfile.TemporaryDirectory() as folder:
            ...     validation = empirical.validate([0.7], Settings(width=4, steps=2), heads=[1], seeds=1, out=folder)
            >>> validation.plot(Figure().add_subplot()).get_yscale()
            'log'
        """
        from empirical._experiment.loss_figure import draw_losses

        axes = given_or_new_axes(ax)
        draw_losses(axes, self)
        return axes

    def table(self) -> Table:
        """Return the gains as a table, which exports to CSV, Markdown and LaTeX.

        Example:
            >>> import empirical, tempfile
            >>> with tempfile.TemporaryDirectory() as folder:
            ...     validation = empirical.validate([0.7], Settings(width=4, steps=2), heads=[1], seeds=1, out=folder)
            >>> validation.table().to_csv().splitlines()[0]
            'name,predicted,gain,low,high,status,claim'
        """
        columns = [
            Column("gain of", key="name"),
            Column("predicted", ".1e"),
            Column("trained", ".2e", key="gain"),
            Column("95% from", ".2e", key="low"),
            Column("to", ".2e", key="high"),
            Column("result", key="status"),
            Column("required", key="claim"),
        ]
        rows = [[g.name, g.predicted, g.gain, g.low, g.high, g.status, g.claim] for g in self.gains]
        note = f"A head pays if its whole interval is above {self.tolerance:.2g}, and is idle if it is below."
        notes = [note, SHAPE_GAINS] if self.prediction.forecasts else [note]
        return Table("The fall in the mean KL to Bayes, in nats a token", columns, rows, notes, left=1)

    def _display(self) -> list[Block]:
        return [f"{self.verdict.capitalize()}, for {self.process}. {self.reason}", *self.doubts, self.table()]


def tabulate(runs: Sequence[Run]) -> list[HeadCount]:
    """Return a row for each shape, by its number of layers and then of heads."""
    rows = []
    for shape in in_order(run.shape for run in runs):
        seeds = [run for run in runs if run.shape == shape]
        losses = [run.kl for run in seeds if run.kl is not None]
        rows.append(
            HeadCount(
                heads=seeds[0].heads,
                best=min(losses, default=None),
                median=statistics.median(losses) if losses else None,
                seeds=len(seeds),
                stalled=[run.seed for run in seeds if run.stalled],
                diverged=[run.seed for run in seeds if run.kl is None],
                shape=shape,
            )
        )
    return rows


def featured_runs(runs: Sequence[Run], heads: int) -> list[Run]:
    """Return the seeds, best first, of the shape whose head count is nearest `heads`, leaving out those that diverged.

    A tie goes to more heads, and then to more layers.
    """
    finite = [run for run in runs if run.kl is not None]
    if not finite:
        return []
    nearest = min(finite, key=lambda run: (abs(run.heads - heads), -run.heads, -len(run.shape)))
    return sorted((run for run in finite if run.shape == nearest.shape), key=lambda run: run.kl or 0)
