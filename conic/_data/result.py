"""The answer for a file of tokens."""

from dataclasses import asdict, astuple, dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from spectral._support import Block, Column, Displayed, Document, Floats, Note, Table, counted, given_or_new_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

SPARE_HEADS = 2  # Gains need not fall in order, so at least so many heads are tried beyond the count.
_SHOWN_TOKENS = 8
_SHOWN_LAGS = 12


@dataclass(frozen=True)
class Gain(Displayed):
    """The `gain` of `heads` heads over one fewer on held-out data, in nats a token, and its standard `error`."""

    heads: int
    gain: float
    error: float

    def pays(self, tolerance: float) -> bool:
        """Return whether the gain exceeds both the tolerance, in nats a token, and twice its standard error."""
        return self.gain > max(tolerance, 2 * self.error)

    def to_json(self) -> dict[str, Any]:
        """Return the three fields under their names."""
        return asdict(self)

    def _document(self) -> Document:
        return Document([f"Head {self.heads} gains {self.gain:z.2e} ± {self.error:.1e} nats a token."])


@dataclass(frozen=True, repr=False, eq=False)
class DataCount(Displayed):
    """How many heads some data pay for. `conic.from_data` returns it.

    Attributes:
        h_data: The last head whose gain exceeds both the tolerance and twice its standard error, or 0.
        tokens: How many tokens the data hold, without markers and padding.
        copied_tokens: How many of those are copies of earlier stretches, and were not used again.
        gains: From 1 head on, each with the fields `heads`, `gain` and `error`.
        current_token_gain: The nats a token that lag 0 saves, with no head.
        resolution: About the least true gain, in nats, with which one more head would stand out from the noise.
        too_few: Whether the data are too few to tell: a head of ordinary worth could have gone unseen.
        attention: (max_lag, h_data): the heads' lag profiles from lag 1, fitted to all the data, each with a peak of 1.
        patterns: (max_lag, h_data): the profiles of either sign that the heads supply together, strongest first.
        max_lag: The last lag.
        tolerance: The least gain that counts, in nats.
        sequences: How many unbroken runs of tokens there are.
        vocabulary: The tokens' names, the commonest first.
        read_as: How the data were read.
        notes: What was skipped, left out or pooled, and any reason for doubt. Each is a string with a `severity`.
    """

    h_data: int
    tokens: int
    copied_tokens: int
    gains: list[Gain]
    current_token_gain: float
    resolution: float
    too_few: bool
    attention: Floats
    patterns: Floats
    max_lag: int
    tolerance: float
    sequences: int
    vocabulary: list[str]
    read_as: str
    notes: list[Note]

    def __repr__(self) -> str:
        heads = counted(self.h_data, "head")
        doubt = ", but are too few to rule out more" if self.too_few else ""
        return f"<DataCount: {self.tokens:,} tokens pay for {heads} on lags 1..{self.max_lag}{doubt}>"

    @property
    def assumptions(self) -> str:
        """What the estimate takes for granted."""
        return (
            "This is an estimate for one layer. It assumes that tokens depend on each other alike all along a "
            "sequence, attention depends on lag alone, lag 0 is free through the skip connection, the prediction is "
            f"linear in the tokens, and the loss is quadratic in the error, averaged over contexts of 0 to "
            f"{self.max_lag + 1} tokens. It sees only pairs of tokens. An MLP, or attention that reads tokens, can "
            "use more."
        )

    def to_json(self) -> dict[str, Any]:
        """Return the object that `conic-hmin --data FILE --json` prints.

        - `h_data`, `tokens`, `copied_tokens`, `current_token_gain`, `resolution`, `too_few`, `max_lag`, `tolerance`,
          `sequences`, `vocabulary`, `read_as`, `assumptions`, `notes`: as the attributes of `DataCount`.
        - `gains`: `[{heads, gain, error}]`. Eight heads are tried, or `max_lag` if that is less, and more while they
          pay. A useless head has a small negative gain, because it fits noise.
        - `attention`: a row a lag, a column a head. Other heads with the same span gain as much, so no column belongs
          to one entry of `gains`.
        - `patterns`: a row a lag, a column a pattern. Unlike the heads, these are unique.
        """
        profiles = {"attention": self.attention.tolist(), "patterns": self.patterns.tolist()}
        return asdict(self) | profiles | {"notes": list(map(str, self.notes)), "assumptions": self.assumptions}

    def table(self, heads: int | None = None) -> Table:
        """Return each head's gain, or that of the first `heads`, as a table that goes to CSV, Markdown and LaTeX."""
        columns = [Column("head", key="heads"), Column("gain", "z.2e"), Column("standard error", ".1e", "error")]
        rows = [[*astuple(gain), gain.pays(self.tolerance)] for gain in self.gains[:heads]]
        return Table("Each head's held-out gain over one fewer, in nats a token", [*columns, Column("pays")], rows)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw each head's gain with two standard errors, into `ax` or a new pyplot figure, and return the axes."""
        axes, rows = given_or_new_axes(ax), np.array(list(map(astuple, self.gains)))
        paying, rest = np.split(rows, [self.h_data])
        for part, colour, label in ((paying, "C0", "counted"), (rest, "0.55", "not counted")):
            if len(part):
                axes.errorbar(part[:, 0], part[:, 1], 2 * part[:, 2], fmt="o", color=colour, capsize=3, label=label)
        axes.axhline(0, color="0.8", linewidth=0.8, zorder=0)
        axes.axhline(self.tolerance, color="C3", linestyle="--", linewidth=1, label="tolerance")
        axes.set_yscale("symlog", linthresh=10 ** np.floor(np.log10(max(self.tolerance, 1e-7))))
        axes.autoscale_view()
        axes.locator_params(axis="x", integer=True, min_n_ticks=1)
        axes.set(xlabel="head", ylabel="held-out gain ± 2 errors (nats a token)")
        axes.set_title(f"{self.tokens:,} tokens: count {self.h_data}" + ", too few" * self.too_few, fontsize=10)
        axes.legend(fontsize=8)
        return axes

    def _figure(self) -> "Figure":
        """Return the gains beside the profiles, if any head pays. Each profile is a row, since lines would tangle."""
        from matplotlib.figure import Figure

        figure = Figure(figsize=(10 if self.h_data else 5, 4.6), layout="constrained")
        axes = figure.subplot_mosaic([["gains", "head"], ["gains", "pattern"]] if self.h_data else [["gains"]])
        self.plot(axes.pop("gains"))
        shown = {"head": ("Lag profiles", self.attention), "pattern": ("Signed patterns", self.patterns)}
        extent = (0.5, self.max_lag + 0.5, self.h_data + 0.5, 0.5)
        for row, panel in axes.items():
            title, profiles = shown[row]
            image = panel.imshow(profiles.T, "RdBu", vmin=-1, vmax=1, aspect="auto", extent=extent)
            panel.locator_params(integer=True, min_n_ticks=1)
            panel.set(xlabel="lag", ylabel=row)
            panel.set_title(title, fontsize=10)
        if axes:
            figure.colorbar(image, ax=list(axes.values()), label="weight, as a share of the row's peak")
        return figure

    def _document(self) -> Document:
        heads = counted(self.h_data, "head")
        names = [*map(repr, self.vocabulary[:_SHOWN_TOKENS])]
        if len(self.vocabulary) > _SHOWN_TOKENS:
            names.append("...")
        reading = (
            f"Read as {self.read_as}. That gave {counted(self.tokens, 'token')} in "
            f"{counted(self.sequences, 'sequence')}, with a vocabulary of {len(self.vocabulary)}: {', '.join(names)}"
        )
        limit = (
            f"A head pays if its gain exceeds both {self.tolerance:g} and twice its error. Noise could hide a further "
            f"head that gains under about {self.resolution:.0e}."
        )
        method = (
            "Each head weighs earlier tokens by their lag, the distance back. Heads were fitted to half of the data. A "
            "head's gain is the cross-entropy that it saves on the other half. The count is the last head that pays. "
            f"The current token needs no head, and gains {self.current_token_gain:z.2e}."
        )
        patterns: list[Block] = [
            _by_lag("The patterns that the counted heads supply together, strongest first", "pattern", self.patterns),
            "Attention cannot be negative, so a pattern that changes sign is a difference of heads, and takes two even "
            "alone. Heads may therefore look alike, and the last pattern may be only noise.",
        ]
        profiles = [_by_lag("Lag profiles: the attention of the counted heads", "head", self.attention)]
        warnings = [note for note in self.notes if note.severity == "warning"]
        return Document(
            answer=[f"These data pay for {heads} on lags 1..{self.max_lag} (h_data = {self.h_data})."],
            doubts=[*warnings, reading, *(note for note in self.notes if note not in warnings)],
            reason=[self.table(self.h_data + SPARE_HEADS), limit],
            details=[method, *patterns * (self.h_data > 1), *profiles * (self.h_data > 0), self.assumptions],
        )


def _by_lag(title: str, noun: str, profiles: Floats) -> Table:
    shown = profiles[:_SHOWN_LAGS].T
    lags = [Column(f"lag {lag}", "z.2f") for lag in range(1, shown.shape[1] + 1)]
    cut = " (--json has every lag)" * (len(profiles) > _SHOWN_LAGS)
    return Table(title + cut, [noun, *lags], [[number, *row] for number, row in enumerate(shown, 1)])
