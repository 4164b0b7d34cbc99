"""The results of every measurement of one model, together: their JSON, and what they have to say."""

import copy
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from matplotlib.axes import Axes

from empirical._analysis.course import course_document
from empirical._experiment.outcome import describe
from empirical.measure._list import MEASUREMENTS
from empirical.measure._measurement import Measured
from empirical.measure._results import Plotted, plain
from spectral import ProcessLike
from spectral._support import PAPER, Block, Document, Picture, Section, Table, Terms, counted

_MAIN = ("probes", "kernels")  # The short text says why the first of these is missing. The report has all.
_IN_JSON = ("name", "warnings", "notes", "bos", "eos", "in_context", "sequences", "skipped")
_MEANINGS = {
    "The paper": f'"{PAPER}". It gives the theory that is tested here.',
    "Process": "What makes the data. It moves between hidden states and emits a token at each step. Models see only "
    "the tokens. Mess3 is a process with three states and three tokens. A token names the state with chance q.",
    "Factor": "One of several independent processes that run side by side, written A x B. A token then stands for one "
    "token of each.",
    "Belief": "The exact chance of each hidden state, given the tokens so far, by Bayes' rule. The Bayes predictor "
    "predicts from it, and no model can do better.",
    "KL": "How far one prediction is from another, in nats a token. A model's KL to Bayes is its cross-entropy less "
    "that of the Bayes predictor, and 0 is perfect.",
    "Loss": "The cross-entropy of the next token, in nats. A figure after \u00b1 is a standard error.",
    "Ignoring the context": "Predicting from no token at all, not even the current one.",
    "Lag": "How many steps back a token lies. The current token has lag 0.",
    "Linear update": "The theory's stand-in for Bayes' rule (the paper's Eq. 3): add up the effect that each token "
    "would have alone, faded by its lag. The result is the constrained belief.",
    "Eigenvalue \u03b6 (zeta)": "How an effect fades. In Mess3 the linear update gives lag k the weight \u03b6^k, "
    "which alternates in sign if \u03b6 is negative.",
    "Best linear predictor": "The same kind of sum with the best weights by least squares, the Wiener weights.",
    "Lag-only model": "One whose attention sees positions and not tokens, as the theory assumes. A full model has "
    "ordinary attention and an MLP.",
    "Stream": "The transformer's residual stream. The skip connection is its direct path from the current token.",
    "L1H5": "Head 5 of layer 1. Layers, heads and positions count from 0.",
    "BOS": "The special token that begins a sequence.",
    "R\u00b2": "The share of the variance that a fit explains: 1 is perfect, and 0 is no better than a constant.",
}
TERMS = Section("Terms", [Terms(_MEANINGS)], folded=True)
"""A page opens offline, so it cannot link to the manual for them."""


@dataclass(frozen=True, repr=False)
class Analysis(Measured, Plotted):
    """Every measurement of one model, from `analyze`. Read `warnings` first.

    Each measurement's result is an attribute, such as `prediction`, `probes` or `kernels`. It is None if the model or
    the source does not allow that measurement, and `skipped` then says why. `plot` draws the probes, or
    without them the cost of removing each head.
    """

    checkpoints: Sequence["Analysis"] = ()
    """For a folder of checkpoints, the main measurements of each, in the order of training."""

    def __getattr__(self, name: str) -> Any:
        if not any(measurement.name == name for measurement in MEASUREMENTS):
            raise AttributeError(f"an Analysis has no attribute {name!r}")
        return self.results.get(name)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *(measurement.name for measurement in MEASUREMENTS)]

    def __repr__(self) -> str:
        return f"<Analysis of {self.name} on {self.source_name}: {counted(len(self.warnings), 'warning')}>"

    def __str__(self) -> str:
        return self._short_text()

    @property
    def process(self) -> ProcessLike | None:
        """The process that the model was measured on, if it is known."""
        return self.oracle.process if self.oracle else None

    @property
    def left_out(self) -> str:
        """Why the paper's measurements of one layer were skipped, or ""."""
        return self.skipped.get("attention", "")

    def to_json(self) -> dict[str, Any]:
        """Return the numbers as lists, with None where one is undefined or was skipped.

        Layers and heads count from 0. Each measurement adds its own keys to these:

        - `name`, `warnings`, `notes`, `bos`, `eos`, `in_context`, `sequences`, `skipped`, `left_out`: the attributes.
        - `source`: what it was measured on.
        - `process`, `token_order`: the name of each factor of the process, and how their tokens make one id.
        - `preset`: how the model was trained, if by `empirical-validate`.
        - `layers`, `heads_by_layer`, `heads`: the model's shape, and the heads of its first layer.
        - `checkpoints`: for a folder of them, the main measurements of each, with its `step`.
        """
        numbers = {name: getattr(self, name) for name in _IN_JSON} | {
            "source": self.source_name,
            "process": self.oracle and [factor.name for factor in self.factors],
            "token_order": self.oracle and self.oracle.process.token_order,
            "preset": self.settings and self.settings.preset,
            "layers": self.architecture.layers,
            "heads": self.architecture.heads,
            "heads_by_layer": self.architecture.heads_by_layer,
            "left_out": self.left_out or None,
        }
        if self.step is not None:
            numbers["step"] = self.step
        for measurement in MEASUREMENTS:
            if measurement in self or measurement.name in self.skipped:
                measurement.add_json(self, numbers)
        return plain(numbers | ({"checkpoints": self.checkpoints} if self.checkpoints else {}))

    def _document(self) -> Document:
        parts = [m.describe(self[m], self) for m in MEASUREMENTS if m in self]
        whole = sum([*parts, course_document(self.checkpoints), self._skipped()], Document([]))
        trained = f" ({describe(self.settings)})" if self.settings else ""
        shape = _shape(self.architecture.heads_by_layer)
        opening = f"{self.name} has {shape}{trained}, and was measured on {self.source_name}."
        return Document(
            answer=_run_together([opening, *whole.answer]),
            doubts=[*self.warnings, *self.notes],
            reason=_run_together(whole.reason),
            details=whole.details,
            title=f"Analysis of {self.name}",
        )

    def _skipped(self) -> Document:
        by_reason = defaultdict(list)
        for name, reason in self.skipped.items():
            by_reason[reason].append(name)
        reasons = [f"{', '.join(names)}: {reason}." for reason, names in by_reason.items()]
        main = [
            f'The measurement "{name}" was skipped: {self.skipped[name]}.' for name in _MAIN if name in self.skipped
        ]
        return Document([], reason=main[:1], details=[Section("Measurements that were skipped", reasons)])

    def _draw(self, axes: Axes) -> None:
        (self.probes or self.head_removal or self.loss).plot(axes)


def analyses_document(analyses: Sequence[Analysis]) -> Document:
    """Return the report on one or more models."""
    if len(analyses) == 1:
        return analyses[0]._document() + Document([], details=[TERMS])
    sections = [sections_on(a, f"{a.name} on {a.source_name}", f"model{n}-") for n, a in enumerate(analyses, start=1)]
    summaries, details = [first for first, *_ in sections], [block for _, *rest in sections for block in rest]
    return Document(summaries, details=[*details, TERMS], title=f"{len(analyses)} models")


def analyses_json(analyses: Sequence[Analysis]) -> dict[str, Any]:
    """Return the numbers of one model, or those of several under `configurations`."""
    records = [analysis.to_json() for analysis in analyses]
    return records[0] if len(records) == 1 else {"configurations": records}


def sections_on(analysis: Analysis, heading: str, prefix: str, lead: str = "") -> list[Block]:
    """Return all that an analysis says, for a report of several things. `prefix` sets its files apart."""
    document = analysis._document()
    summary = Section(heading, [lead, *document.blocks(explain=False)])
    details = [Section(f"{heading}: in detail", document.details)] if prefix else document.details
    return [_set_apart(block, prefix) for block in (summary, *details)]


def _set_apart(block: Block, prefix: str) -> Block:
    if isinstance(block, Section):
        return replace(block, blocks=[_set_apart(inner, prefix) for inner in block.blocks])
    if isinstance(block, Picture):
        return replace(block, name=prefix + block.name)
    if isinstance(block, Table) and block.name:
        block = copy.copy(block)
        block.name = prefix + block.name
    return block


def _run_together(blocks: Sequence[Block]) -> list[Block]:
    """Return the sentences as one paragraph, and then the other blocks."""
    sentences = [block for block in blocks if isinstance(block, str)]
    return [" ".join(filter(None, sentences)), *(block for block in blocks if not isinstance(block, str))]


def _shape(heads: tuple[int, ...]) -> str:
    each = counted(heads[0], "head") if len(set(heads)) == 1 else f"{' + '.join(map(str, heads))} heads"
    return f"{counted(len(heads), 'layer')} of {each}"
