"""What a sweep found, as plain data and as tables. Its wording and its figures are made from this."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from operator import attrgetter
from pathlib import Path
from typing import Any

from empirical._configuration.configuration import Configuration
from empirical._configuration.settings import PRESETS, Settings, stored_settings
from empirical._configuration.shapes import Shape, shape_text
from empirical._experiment.gains import TrainedGain
from empirical._experiment.prediction import Prediction
from empirical._experiment.seeds import HeadCount
from empirical._experiment.verdict import Remedy, Verdict
from empirical._runs.folder import Run
from spectral._support import Cell, Column, Note, Table, counted

SOLE_NAME = "model"
"""The name of a configuration that is not part of a study."""

_MAX_ROWS = 40  # In a study, a longer table is only a file.
_SUFFICES = {True: "yes", False: "no", None: "open"}


@dataclass(frozen=True)
class TrainedUnits:
    """What one trained model uses, as `find_units` measures it at the verdict's tolerance. It may need fewer heads.

    Attributes:
        shape: Its heads, layer by layer.
        seed: Its seed.
        units: For each layer, the fewest attention patterns that its heads can share.
        pruned_heads: For each layer, the fewest heads that pruning can keep.
        kl: The KL from the unchanged model, with all layers cut to their units.
    """

    shape: Shape
    seed: int
    units: list[int]
    pruned_heads: list[int]
    kl: float


@dataclass(frozen=True)
class Outcome:
    """The fields of a `Validation`, which describes them."""

    name: str
    process: str
    settings: Settings
    prediction: Prediction
    verdict: Verdict
    reason: Note
    remedy: Remedy | None
    doubts: tuple[Note, ...]
    tolerance: float
    share: float | None
    gains: list[TrainedGain]
    head_counts: list[HeadCount]
    runs: list[Run]
    longer_runs: list[Run]
    units: TrainedUnits | None
    folder: Path
    _configuration: Configuration = field(repr=False)

    @property
    def h_predicted(self) -> int:
        """The head count that was tested."""
        return self.prediction.heads

    def to_json(self) -> dict[str, Any]:
        """Return what `empirical-validate --json` prints, less `report`, the path of the page.

        - `name`, `process`: the configuration's name, and that of its process or token file.
        - `preset`, `settings`, `layers`: the models and their training.
        - `h_predicted`: the head count that was tested.
        - `verdict`, `reason`: "confirmed", "refuted" or "unresolved", and why.
        - `remedy`: for "unresolved", what would settle it: "seeds", "steps", "heads", "data" or "nothing". Else null.
        - `doubts`: a sentence for each ground for doubt.
        - `tolerance`: the smallest gain that matters, in nats a token.
        - `share`: the share of attention's whole gain that the predicted heads reach, or null.
        - `gains`: the fields of each `TrainedGain`.
        - `prediction`: the fields of the `Prediction`.
        - `head_counts`: the fields of each shape's `HeadCount`.
        - `runs`: the fields of each model's `Run`, and whether it `diverged`. On token data, `loss` stands for `kl`.
        - `longer_runs`: the same for the models that were trained again for longer.
        - `units`: the fields of the largest model's `TrainedUnits`, or null.
        - `folder`: the run folder.
        """
        return {
            "name": self.name,
            "process": self.process,
            "preset": self.settings.preset,
            "settings": stored_settings(self.settings),
            "layers": self.prediction.layers,
            "h_predicted": self.h_predicted,
            "verdict": self.verdict,
            "reason": str(self.reason),
            "remedy": self.remedy,
            "doubts": list(map(str, self.doubts)),
            "tolerance": self.tolerance,
            "share": self.share,
            "gains": [_record(gain) | {"over": list(gain.over)} for gain in self.gains],
            "prediction": self.prediction.to_json(),
            "head_counts": list(map(_record, self.head_counts)),
            "runs": list(map(_run_record, self.runs)),
            "longer_runs": list(map(_run_record, self.longer_runs)),
            "units": self.units and _record(self.units),
            "folder": str(self.folder),
        }


def _record(part: TrainedGain | HeadCount | Run | TrainedUnits) -> dict[str, Any]:
    return asdict(part) | {"shape": list(part.shape)}


def _run_record(run: Run) -> dict[str, Any]:
    record = {key: value for key, value in _record(run).items() if not key.startswith("block_")}
    return record | {"path": str(run.path), "diverged": run.loss is None}


def describe(settings: Settings) -> str:
    """Return the preset, and whatever differs from the paper's model."""
    usual = asdict(Settings(preset=settings.preset))
    parts = [f"preset {settings.preset}", counted(settings.steps or PRESETS[settings.preset].steps, "step")]
    for key, value in asdict(settings).items():
        if key != "steps" and value != usual[key]:
            flag = key.replace("_", "-")
            parts.append(flag if value is True else f"{flag} {value}")
    return ", ".join(parts)


def gain_table(outcomes: Sequence[Outcome]) -> Table:
    """Return a row for each gain."""
    columns = [
        Column("gain of", key="name"),
        Column("predicted", ".1e"),
        Column("trained", ".2e", key="gain"),
        Column("95% from", ".2e", key="low"),
        Column("to", ".2e", key="high"),
        Column("result", key="status"),
        Column("required", key="claim"),
        Column("first gain", key="first_gain", shown=False),
    ]
    cells = attrgetter("name", "predicted", "gain", "low", "high", "status", "claim", "first_gain")
    rows = [list(map(cells, outcome.gains)) for outcome in outcomes]
    tolerances = " or ".join(sorted({f"{outcome.tolerance:.2g}" for outcome in outcomes}))
    title = f"The fall in the mean loss, in nats a token. A head pays above the tolerance of {tolerances}"
    return _table("gains", title, columns, outcomes, rows)


def loss_table(outcomes: Sequence[Outcome]) -> Table:
    """Return a row for each shape: what the theory says of it, and how its seeds did."""
    columns = [Column("heads"), Column("suffices"), Column("estimated excess", ".2e")]
    digits = ".5f" if outcomes[0].prediction.tokens else ".2e"
    columns += [Column("best", digits), Column("median", digits), *map(Column, ("seeds", "stalled", "diverged"))]

    def rows(outcome: Outcome) -> list[list[Cell]]:
        cells: list[list[Cell]] = []
        for row, forecast in zip(outcome.head_counts, outcome.prediction.forecasts, strict=True):
            theory = [shape_text(row.shape), _SUFFICES[forecast.suffices], forecast.excess_kl]
            cells.append([*theory, row.best, row.median, row.seeds, len(row.stalled), len(row.diverged)])
        return cells

    title = "The losses. The excess is how far above the best linear predictor the theory expects a shape to stay"
    return _table("head-counts", title, columns, outcomes, list(map(rows, outcomes)))


def _table(
    name: str, title: str, columns: list[Column], outcomes: Sequence[Outcome], rows: Sequence[Sequence[Sequence[Cell]]]
) -> Table:
    """Return the rows of each outcome as one table. If there are several outcomes, a first column names them."""
    if len(outcomes) == 1:
        return Table(title, columns, rows[0], left=1, name=name)
    named = [[outcome.name, *row] for outcome, own in zip(outcomes, rows, strict=True) for row in own]
    return Table(title, ["configuration", *columns], named, left=2, name=name, shown=len(named) <= _MAX_ROWS)
