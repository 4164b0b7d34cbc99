"""The outcome of a study: its validations, side by side in one table and one figure."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import takewhile
from typing import TYPE_CHECKING, Any, get_args

import numpy as np

from empirical._experiment.gains import TrainedGain
from empirical._experiment.outcome import Validation
from empirical._experiment.verdict import Verdict
from spectral import FactoredProcess, Process
from spectral._support import Block, Cell, Column, Displayed, Table, given_or_new_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

STUDY_COLUMNS = (
    "'heads' is the predicted count, and 'predicted' the theory's estimate of the last one's gain. 'gain' is that "
    "head's trained gain, and 'later' the largest of any later head, all in nats a token. A factor's size is its "
    "states x its tokens, and a semicolon separates two factors' eigenvalues."
)


class Study(Displayed, list[Validation]):
    """A list of validations, one for each configuration of a study. `run_study` makes it.

    Example:
        >>> import empirical, tempfile
        >>> tiny = empirical.Settings(width=12, steps=2)
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     study = empirical.run_study("one-hot", tiny, heads=[1], seeds=1, out=folder)
        >>> study.to_json()["study"], study[0].verdict
        ('one-hot', 'unresolved')
    """

    def __init__(self, validations: Iterable[Validation] = (), name: str = "") -> None:
        # It takes what a list takes, since `dataclasses.asdict` and the like rebuild a list by calling its type.
        super().__init__(validations)
        self._name = name

    def to_json(self) -> dict[str, Any]:
        """Return what `empirical-validate --study --json` prints, less the path of the report.

        Example:
            >>> import empirical, tempfile
            >>> tiny = empirical.Settings(width=12, steps=2)
            >>> with tempfile.TemporaryDirectory() as folder:
            ...     list(empirical.run_study("one-hot", tiny, heads=[1], seeds=1, out=folder).to_json())
            ['study', 'preset', 'configurations']
        """
        records = [validation.to_json() for validation in self]
        return {"study": self._name, "preset": self[0].settings.preset, "configurations": records}

    def table(self) -> Table:
        """Return a row for each process: the prediction, and for each kind of model the gains and the verdict.

        Example:
            >>> import empirical, tempfile
            >>> tiny = empirical.Settings(width=12, steps=2)
            >>> with tempfile.TemporaryDirectory() as folder:
            ...     study = empirical.run_study("one-hot", tiny, heads=[1], seeds=1, out=folder)
            >>> study.table().to_json()["rows"][0]["one-hot verdict"]
            'unresolved'
        """
        return study_table(self)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw each trained gain of the predicted head against the theory's estimate of it.

        Args:
            ax: The axes to draw into. By default they are those of a new pyplot figure.

        Returns:
            The axes.

        Example:
            >>> import empirical, tempfile
            >>> from matplotlib.figure import Figure
            >>> tiny = empirical.Settings(width=12, steps=2)
            >>> with tempfile.TemporaryDirectory() as folder:
            ...     study = empirical.run_study("one-hot", tiny, heads=[1], seeds=1, out=folder)
            >>> study.plot(Figure().add_subplot()).get_xscale()
            'log'
        """
        from empirical._experiment.gain_figure import draw_gains

        axes = given_or_new_axes(ax)
        draw_gains(axes, self)
        return axes

    def _display(self) -> list[Block]:
        return [self.table()]


def study_table(validations: Sequence[Validation]) -> Table:
    """Return the table of `Study.table`."""
    columns, rows = study_cells(validations)
    notes = [STUDY_COLUMNS, *tallies(validations)]
    return Table("The verdicts, with the predicted and the trained gains", columns, rows, notes, left=3)


def tallies(validations: Sequence[Validation]) -> list[str]:
    """Return a sentence for each kind of model, which counts its verdicts."""
    sentences, kinds = [], by_kind_of_model(validations)
    unnamed = "In all" if len(kinds) == 1 else "The rest"
    for kind, group in kinds.items():
        counts = Counter(validation.verdict for validation in group)
        tally = ", ".join(f"{counts[verdict]} {verdict}" for verdict in get_args(Verdict))
        sentences.append(f"{kind.capitalize() or unnamed}: {tally}.")
    return sentences


def study_cells(validations: Sequence[Validation]) -> tuple[list[Column], list[list[Cell]]]:
    """Return the columns and the rows of a study's table."""
    columns = [Column("process"), Column("sizes"), Column("eigenvalues"), Column("heads"), Column("predicted", ".1e")]
    kinds = by_kind_of_model(validations)
    for kind in kinds:
        columns += [Column(f"{kind} {title}".strip(), ".1e") for title in ("gain", "later", "verdict")]

    rows = []
    for process, group in _by_process(validations).items():
        sizes = ", ".join(f"{factor.state_count}x{factor.token_count}" for factor in process.factors)
        eigenvalues = "; ".join(map(_eigenvalues, process.factors))
        first = deciding_gain(group[0])
        row: list[Cell] = [_shared_name(group), sizes, eigenvalues, group[0].h_predicted]
        row.append(first.predicted if first else None)
        for of_kind in kinds.values():
            row += next((_results(validation) for validation in of_kind if validation._factors == process), [None] * 3)
        rows.append(row)
    return columns, rows


def deciding_gain(validation: Validation) -> TrainedGain | None:
    """Return the gain that must pay. Where several must, as among shapes, it is the one that is priced lowest."""
    required = [gain for gain in validation.gains if gain.claim == "pays"]
    return min(required, key=lambda gain: gain.predicted or 0, default=None)


def by_kind_of_model(validations: Sequence[Validation]) -> dict[str, list[Validation]]:
    """Return the validations by the ending of their names, such as "lag-only". It is "" if a study has one kind."""
    kinds: dict[str, list[Validation]] = {}
    for group in _by_process(validations).values():
        for validation in group:
            kind = validation.name.removeprefix(_shared_name(group)).removeprefix("-")
            kinds.setdefault(kind, []).append(validation)
    return kinds


def _results(validation: Validation) -> list[Cell]:
    """Return the gain of the predicted head, the largest gain of a later one, and the verdict."""
    deciding = deciding_gain(validation)
    later = [gain.gain for gain in validation.gains if gain.claim == "idle" and gain.gain is not None]
    return [deciding.gain if deciding else None, max(later, default=None), validation.verdict]


def _by_process(validations: Sequence[Validation]) -> dict[FactoredProcess, list[Validation]]:
    groups: dict[FactoredProcess, list[Validation]] = {}
    for validation in validations:
        groups.setdefault(validation._factors, []).append(validation)
    return groups


def _shared_name(group: Sequence[Validation]) -> str:
    """Return the words with which all names begin: "draw-4" for "draw-4-full" and "draw-4-lag-only"."""
    by_place = zip(*(validation.name.split("-") for validation in group), strict=False)
    return "-".join(words[0] for words in takewhile(lambda words: len(set(words)) == 1, by_place))


def _eigenvalues(factor: Process) -> str:
    """Return the distinct eigenvalues beside 1 to two places, the largest first. A complex pair is written once."""
    values = sorted(np.linalg.eigvals(factor.numeric().transition), key=lambda value: abs(value - 1))[1:]
    values.sort(key=abs, reverse=True)
    texts = [f"{v.real:z.2f}" + (f"±{abs(v.imag):.2f}i" if abs(v.imag) >= 0.005 else "") for v in values]
    return ", ".join(dict.fromkeys(texts))
