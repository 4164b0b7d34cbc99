"""What a sweep found, as plain data and as tables. Its wording and its figures are made from this."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from itertools import takewhile
from operator import attrgetter
from pathlib import Path
from typing import Any, get_args

import numpy as np

from empirical._configuration.configuration import Configuration, Shape, shape_text
from empirical._configuration.settings import PRESETS, Settings, stored_settings
from empirical._experiment.gains import TrainedGain
from empirical._experiment.prediction import Prediction
from empirical._experiment.seeds import HeadCount
from empirical._experiment.verdict import Remedy, Verdict
from empirical._runs.folder import Run
from spectral import Process
from spectral._support import Cell, Column, Note, Table, counted

SOLE_NAME = "model"
"""The name of a configuration that is not part of a study."""

_MAX_ROWS = 40  # In a study, a longer table is only a file.
_SUFFICES = {True: "yes", False: "no", None: "open"}
_STUDY_COLUMNS = (
    "'heads' is the predicted count, and 'predicted' the theory's estimate of the last one's gain. 'gain' is that "
    "head's trained gain, and 'later' the largest of any later head, all in nats a token. 'share' is how much of "
    "attention's whole gain the predicted heads reach. A factor's size is its states x its tokens, and a semicolon "
    "separates two factors' eigenvalues."
)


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

        Its keys are the attributes, with `preset`, `layers` and `h_predicted`. Those of `prediction`, `gains`,
        `head_counts`, `units` and both lists of runs are the attributes of `Prediction`, `TrainedGain`, `HeadCount`,
        `TrainedUnits` and `Run`. A run has `diverged` in place of its blocks. On token data, `loss` stands for `kl`.
        """
        return {name: value for name, value in vars(self).items() if name != "_configuration"} | {
            "preset": self.settings.preset,
            "settings": stored_settings(self.settings),
            "layers": self.prediction.layers,
            "h_predicted": self.h_predicted,
            "reason": str(self.reason),
            "doubts": list(map(str, self.doubts)),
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


def study_table(outcomes: Sequence[Outcome]) -> Table:
    """Return a row for each process: the prediction, and for each kind of model the gains and the verdict."""
    columns = [Column("process"), Column("sizes"), Column("eigenvalues"), Column("heads"), Column("predicted", ".1e")]
    kinds = by_kind_of_model(outcomes)
    for kind in kinds:
        columns += [Column(f"{kind} {title}".strip(), ".1e") for title in ("gain", "later")]
        columns += [Column(f"{kind} share".strip(), ".2%"), Column(f"{kind} verdict".strip())]

    rows = []
    for group in _by_source(outcomes):
        source, gain = group[0]._configuration.source, deciding_gain(group[0])
        factors = source.oracle.factors if source.oracle else ()
        sizes = ", ".join(f"{factor.state_count}x{factor.token_count}" for factor in factors)
        eigenvalues = "; ".join(map(_eigenvalues, factors))
        row: list[Cell] = [_shared_name(group), sizes, eigenvalues, group[0].h_predicted]
        row.append(gain.predicted if gain else None)
        for of_kind in kinds.values():
            row += next((_results(outcome) for outcome in of_kind if outcome in group), [None] * 4)
        rows.append(row)
    title = "The verdicts, with the predicted and the trained gains"
    return Table(title, columns, rows, [_STUDY_COLUMNS], left=3, name="study")


def tallies(outcomes: Sequence[Outcome]) -> list[str]:
    """Return a sentence for each kind of model, which counts its verdicts."""
    sentences, kinds = [], by_kind_of_model(outcomes)
    unnamed = "In all" if len(kinds) == 1 else "The rest"
    for kind, group in kinds.items():
        counts = Counter(outcome.verdict for outcome in group)
        tally = ", ".join(f"{counts[verdict]} {verdict}" for verdict in get_args(Verdict))
        sentences.append(f"{kind.capitalize() or unnamed}: {tally}.")
    return sentences


def deciding_gain(outcome: Outcome) -> TrainedGain | None:
    """Return the gain that must pay. Where several must, as among shapes, it is the one that is priced lowest."""
    required = [gain for gain in outcome.gains if gain.claim == "pays"]
    return min(required, key=lambda gain: gain.predicted or 0, default=None)


def by_kind_of_model(outcomes: Sequence[Outcome]) -> dict[str, list[Outcome]]:
    """Return the outcomes by the ending of their names, such as "lag-only". It is "" if a study has one kind."""
    kinds: dict[str, list[Outcome]] = {}
    for group in _by_source(outcomes):
        for outcome in group:
            kinds.setdefault(outcome.name.removeprefix(_shared_name(group)).removeprefix("-"), []).append(outcome)
    return kinds


def _results(outcome: Outcome) -> list[Cell]:
    """Return the gain of the predicted head, the largest gain of a later one, the share and the verdict."""
    deciding = deciding_gain(outcome)
    later = [gain.gain for gain in outcome.gains if gain.claim == "idle" and gain.gain is not None]
    return [deciding.gain if deciding else None, max(later, default=None), outcome.share, outcome.verdict]


def _by_source(outcomes: Sequence[Outcome]) -> list[list[Outcome]]:
    sources = dict.fromkeys(outcome._configuration.source for outcome in outcomes)
    return [[outcome for outcome in outcomes if outcome._configuration.source == source] for source in sources]


def _shared_name(group: Sequence[Outcome]) -> str:
    """Return the words with which all names begin: "draw-4" for "draw-4-full" and "draw-4-lag-only"."""
    by_place = zip(*(outcome.name.split("-") for outcome in group), strict=False)
    return "-".join(words[0] for words in takewhile(lambda words: len(set(words)) == 1, by_place))


def _eigenvalues(factor: Process) -> str:
    """Return the distinct eigenvalues beside 1 to two places, the largest first. A complex pair is written once."""
    spectrum = np.linalg.eigvals(factor.numeric().transition)
    values = sorted(spectrum, key=lambda value: abs(value - 1))[1:]
    values.sort(key=abs, reverse=True)
    texts = [f"{v.real:z.2f}" + (f"±{abs(v.imag):.2f}i" if abs(v.imag) >= 0.005 else "") for v in values]
    return ", ".join(dict.fromkeys(texts))
