"""What a measurement is, what it may need, and how a list of them is taken.

To add one, write a file that defines a `Measurement`, and put that in the list in `_list.py`.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar

from empirical._checkpoints.opening import Opened
from empirical._checkpoints.rows import Rows
from empirical._configuration.settings import PRESETS, Settings
from empirical._data.source import Oracle
from empirical._model.interface import OwnModel
from empirical._model.passes import Sample
from empirical._model.transformer import Architecture
from empirical.measure._one_layer import as_measured, why_not_one_layer
from empirical.measure._results import plain, value_of
from empirical.measure._trial import Batch, Trial
from spectral import Process, ProcessLike
from spectral._support import Document, Note, progress

R = TypeVar("R")


@dataclass(frozen=True, repr=False)
class Measured:
    """What is known of one model on one source. It holds no weights."""

    name: str
    """The model's file, or what kind of model it is."""
    source_name: str
    """What it was measured on."""
    oracle: Oracle | None
    """The process behind that, if it is known."""
    architecture: Architecture
    """The model's sizes, with the context that was measured."""
    settings: Settings | None
    """How it was trained, if by `validate`."""
    bos: int | None
    """The id of the token that opens each sequence, or None."""
    eos: int | None
    """The id of the token that ends one, or None."""
    in_context: bool
    """Whether this is a pretrained model, which is given a process in context and scored on the later positions."""
    sequences: int
    """How many sequences it was measured on."""
    warnings: list[Note]
    """Reasons to doubt the numbers, such as a process that the model was not trained on."""
    notes: list[Note]
    """What was assumed in reading the model and the source."""
    step: int | None = None
    """The step of training, for one of a folder of checkpoints."""
    results: dict[str, Any] = field(default_factory=dict)
    """The result of each measurement that was taken, by its name."""
    skipped: dict[str, str] = field(default_factory=dict)
    """Why each other measurement was left out, by its name."""

    def __getitem__(self, measurement: "Measurement[R]") -> R:
        return self.results[measurement.name]

    def __contains__(self, measurement: "Measurement[Any]") -> bool:
        return measurement.name in self.results

    @property
    def factors(self) -> tuple[Process, ...]:
        """The independent parts of the process. Without an oracle there are none."""
        return self.oracle.factors if self.oracle else ()


class Tally(Protocol):
    """Sums over the one pass that all measurements share: first the fitting sequences, and then the scoring ones."""

    def fit(self, batch: Batch) -> None: ...

    def score(self, batch: Batch) -> None: ...


@dataclass(frozen=True)
class Subject:
    """A model while it is being measured. `found` holds the results so far."""

    opened: Opened
    rows: Rows
    found: Measured
    sample: Sample
    """The rows for a measurement that runs the model once."""
    edited: Sample
    """The first few of them, for one that runs it once for each head."""
    known: Trial | None
    """The same with the oracle's targets, if the source has an oracle."""
    sequences_given: bool = False
    """Whether the user chose the number of sequences."""
    other_seeds: Sequence[Path] = ()
    """The files of the same run that differ from this model's in their seed alone."""
    sibling: Measured | None = None
    """Another checkpoint of the same model, from which what does not depend on the weights is taken."""
    tallies: dict[str, Any] = field(default_factory=dict)

    @property
    def trial(self) -> Trial:
        """`known`, for a measurement that needs an oracle."""
        assert self.known
        return self.known

    @property
    def is_own_source(self) -> bool:
        """Whether the model's own file says that it was trained on this source."""
        return bool(self.opened.trained and self.opened.trained.configuration.source == self.trial.source)

    @cached_property
    def one_layer(self) -> tuple[OwnModel, ProcessLike]:
        """The model and the process, as the paper's measurements take them."""
        return as_measured(self.trial), self.trial.oracle.process


Keys = Mapping[str, str | Callable[[Measured], Any]]
Need = Callable[[Subject], str]
"""It returns why a subject does not meet it, or "" if the subject does."""


@dataclass(frozen=True)
class Measurement(Generic[R]):
    """One question about a model, whose answer is a result of type R."""

    name: str
    """Its attribute of an `Analysis`, and its key in `skipped`."""
    needs: Sequence[Need]
    take: Callable[[Subject], R]
    """It may read the results of the measurements before it in the list, if it has their needs too."""
    keys: Keys
    """Its JSON: each key's attribute of the result ("" for all of it), or a function. "a.b" is b inside a."""
    describe: Callable[[R, Measured], Document] = lambda *_: Document([])
    """What it has to say: a short finding as the document's reason, and its section as the details."""
    tally: Callable[[Trial], Tally] | None = None
    """What it sums over the shared pass. `take` finds that in `Subject.tallies`."""
    over_training: bool = False
    """Whether it is taken at every checkpoint of a folder, and not only at the last."""

    def add_json(self, found: Measured, numbers: dict[str, Any]) -> None:
        """Put the result under its keys. If it was skipped, they are null."""
        for key, where in self.keys.items():
            outer, _, inner = key.rpartition(".")
            if (parent := numbers[outer] if outer else numbers) is None:
                continue
            parent[inner] = None
            if self in found:
                parent[inner] = plain(where(found) if callable(where) else value_of(found[self], where))


def take_all(measurements: Sequence[Measurement[Any]], subject: Subject) -> None:
    """Take each measurement whose needs are met, and note why each other one is skipped."""
    found, taken = subject.found, []
    for measurement in measurements:
        if reason := next(filter(None, (need(subject) for need in measurement.needs)), ""):
            found.skipped[measurement.name] = reason
        else:
            taken.append(measurement)
    subject.tallies.update({m.name: m.tally(subject.trial) for m in taken if m.tally})
    if subject.tallies:
        run_tallies(subject.trial, list(subject.tallies.values()))
    for measurement in taken:
        with progress(f"Measuring: {measurement.name.replace('_', ' ')}"):
            found.results[measurement.name] = measurement.take(subject)


def run_tallies(trial: Trial, tallies: Sequence[Tally], whose: str = "") -> None:
    """Run the model once on each sequence, for all tallies together."""
    for batch in trial.batches(trial.fitting, f"Fitting{whose}"):
        for tally in tallies:
            tally.fit(batch)
    for batch in trial.batches(trial.scoring, f"Scoring{whose}"):
        for tally in tallies:
            tally.score(batch)


def oracle(subject: Subject) -> str:
    """The need of a known process."""
    return "" if subject.found.oracle else "it needs a known process (give --process or --zeta)"


def stream(subject: Subject) -> str:
    """The need of the residual stream after each layer."""
    return "" if subject.opened.model.has_stream else "it needs the residual stream, which this model does not show"


def head_outputs(subject: Subject) -> str:
    """The need of what each head adds to the stream."""
    shown = subject.opened.model.has_head_outputs
    return "" if shown else "it needs what each head adds to the stream, which this model does not show"


def one_layer(subject: Subject) -> str:
    """The need of the paper's own model of one layer."""
    return why_not_one_layer(subject.opened.model)


def of_one_layer(
    name: str, measure: Callable[[OwnModel, ProcessLike], R], keys: Keys, describe: Callable[[R, Measured], Document]
) -> Measurement[R]:
    """Return the entry of one of the paper's measurements, which take a model and a process."""
    return Measurement(name, [oracle, one_layer], lambda subject: measure(*subject.one_layer), keys, describe)


def nudge_caveat(settings: Iterable[Settings | None]) -> str:
    """Return what must stand beside any division of work among heads, or nothing if no preset nudged them."""
    nudging = sorted({given.preset for given in settings if given and PRESETS[given.preset].nudge})
    if not nudging:
        return ""
    return (
        f'The preset "{nudging[0]}" nudges each head towards a lag of its own early in training, and that changes how '
        "the heads divide the work. To see what training finds by itself, use --preset paper."
    )


def nudge(found: Measured) -> str:
    """Return the same for one model, if it has several heads."""
    return nudge_caveat([found.settings]) if sum(found.architecture.heads_by_layer) > 1 else ""
