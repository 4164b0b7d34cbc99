"""The answer for a file of tokens."""

from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

from spectral._support import Block, Cell, Column, Displayed, Floats, Note, Table, counted, given_or_new_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True)
class Gain(Displayed):
    """The `gain` of `heads` heads over one fewer on held-out data, in nats a token, and its standard `error`."""

    heads: int
    gain: float
    error: float

    def pays(self, tolerance: float) -> bool:
        """Return whether the gain exceeds both the tolerance and twice its standard error.

        Args:
            tolerance: The least gain that counts, in nats a token.

        >>> Gain(heads=1, gain=0.01, error=0.002).pays(1e-5), Gain(heads=2, gain=0.003, error=0.002).pays(1e-5)
        (True, False)
        """
        return self.gain > max(tolerance, 2 * self.error)

    def to_json(self) -> dict[str, Any]:
        """Return the three fields under their names.

        >>> Gain(heads=1, gain=0.01, error=0.002).to_json()
        {'heads': 1, 'gain': 0.01, 'error': 0.002}
        """
        return asdict(self)

    def _display(self) -> list[Block]:
        return [f"Head {self.heads} gains {self.gain:z.2e} nats a token, with a standard error of {self.error:.1e}."]


@dataclass(frozen=True, repr=False, eq=False)
class DataCount(Displayed):
    """How many heads some data pay for. `conic.from_data` returns it.

    Attributes:
        h_data: The last head whose gain exceeds both the tolerance and twice its standard error, or 0.
        tokens: How many tokens were counted.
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
        notes: What was skipped or pooled, and any reason for doubt. Each is a string with a `severity`.

    >>> import conic
    >>> conic.from_data(["a", "a", "b", "b"] * 25_000, max_lag=2)
    <DataCount: 100,000 tokens pay for 1 head on lags 1..2>
    """

    h_data: int
    tokens: int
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
            "This is an estimate for one layer. It assumes that the data's statistics are the same all along a "
            "sequence, attention depends on lag alone, lag 0 is free through the skip connection, the prediction is "
            f"linear in the tokens, and the loss is quadratic in the error, averaged over contexts of 0 to "
            f"{self.max_lag + 1} tokens. It sees only pairs of tokens. An MLP, or attention that reads tokens, can "
            "use more."
        )

    def to_json(self) -> dict[str, Any]:
        """Return the object that `conic-hmin --data FILE --json` prints.

        >>> import conic
        >>> count = conic.from_data(["a", "a", "b", "b"] * 25_000, max_lag=2)
        >>> count.to_json()["h_data"]
        1
        """
        profiles = {"attention": self.attention.tolist(), "patterns": self.patterns.tolist()}
        return asdict(self) | profiles | {"notes": list(map(str, self.notes)), "assumptions": self.assumptions}

    def table(self) -> Table:
        """Return each head's gain as a table, which goes to CSV, Markdown and LaTeX.

        >>> import conic
        >>> count = conic.from_data(["a", "a", "b", "b"] * 25_000, max_lag=2)
        >>> count.table().to_csv().splitlines()[0]
        'heads,gain,error,pays'
        """
        columns = [
            Column("head", key="heads"),
            Column("gain", "z.2e"),
            Column("standard error", ".1e", "error"),
            Column("pays"),
        ]
        rows: list[list[Cell]] = [[row.heads, row.gain, row.error, row.pays(self.tolerance)] for row in self.gains]
        return Table("Each head's gain over one fewer, in nats a token, on held-out data", columns, rows)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw each head's gain with two standard errors.

        Args:
            ax: The axes to draw into. By default, those of a new pyplot figure.

        Returns:
            The axes.

        >>> import conic
        >>> from matplotlib.figure import Figure
        >>> count = conic.from_data(["a", "a", "b", "b"] * 25_000, max_lag=2)
        >>> count.plot(Figure().add_subplot()).get_xlabel()
        'head'
        """
        from conic._data.figure import draw_gains

        return draw_gains(self, given_or_new_axes(ax))

    @property
    def _answer(self) -> str:
        return f"These data pay for {counted(self.h_data, 'head')} on lags 1..{self.max_lag} (h_data = {self.h_data})."

    def _display(self) -> list[Block]:
        return [self._answer, *(note.labelled for note in self.notes), self.table()]
