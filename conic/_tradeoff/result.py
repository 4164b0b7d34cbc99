"""What `tradeoff` returns."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from conic._depth.shapes import Shape, shape_text, virtual_heads
from conic._tradeoff.summary import budget_table, shape_table, tradeoff_answer
from spectral._support import Block, Displayed, Floats, Note, Table, counted, given_or_new_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True)
class Budget(Displayed):
    """The best use that was found for a number of heads in one layer."""

    heads: int
    excess_kl: float
    """Nats a token above the best linear predictor's KL."""
    lower_bound: float
    """No attention that depends on lag alone has a smaller excess, within the second-order model."""
    attention: Floats = field(repr=False)
    """(lags, heads). A head has a peak of 1, or is all 0 if it is of no use."""
    rays: Floats = field(repr=False)
    """(heads, factors): each write as a multiple of the effect of g(z). For Mess3 that is the whole write."""
    writes: list[Floats] = field(repr=False)
    """For each factor, (heads, tokens, tokens): how a unit of attention on a token shifts the next one's chances."""

    def to_json(self) -> dict[str, Any]:
        """Return the fields as plain lists and numbers.

        Examples:
            >>> import conic
            >>> conic.tradeoff([0.7], max_lag=3).budgets[1].to_json()["heads"]
            1
        """
        return {
            "heads": self.heads,
            "excess_kl": self.excess_kl,
            "lower_bound": self.lower_bound,
            "rays": self.rays.tolist(),
            "attention": self.attention.tolist(),
            "writes": [write.tolist() for write in self.writes],
        }

    def _display(self) -> list[Block]:
        return [f"With {counted(self.heads, 'head')}, {_loss_text(self)}"]


@dataclass(frozen=True)
class ShapeBudget(Displayed):
    """The best use that was found for a shape: a number of heads in each layer."""

    heads_by_layer: Shape
    """Widest first, and (0,) for no heads. The estimate is the same in any order, and with empty layers between."""
    excess_kl: float
    """Nats a token above the best linear predictor's KL."""
    lower_bound: float
    """That of one layer with a head for each virtual head."""
    suffices: bool | None
    """Whether the shape writes the lag curve of Eq. 3 exactly on these lags, as `Depth.suffices` says."""
    attention: list[Floats] = field(repr=False)
    """For each layer, (lags, heads). A head has a peak of 1, or is all 0 if it is of no use."""

    @property
    def heads(self) -> int:
        """The heads of all layers together."""
        return sum(self.heads_by_layer)

    @property
    def virtual_heads(self) -> int:
        """The paths through at least one head: ∏(1 + H_l) - 1."""
        return virtual_heads(self.heads_by_layer)

    @property
    def name(self) -> str:
        """The shape as text, such as "2 + 1"."""
        return shape_text(self.heads_by_layer)

    def to_json(self) -> dict[str, Any]:
        """Return the fields as plain lists and numbers.

        Examples:
            >>> import conic
            >>> conic.tradeoff([0.7], max_lag=3, layers=2).shape_tolerance.to_json()["heads_by_layer"]
            [1]
        """
        return {
            "heads_by_layer": list(self.heads_by_layer),
            "heads": self.heads,
            "virtual_heads": self.virtual_heads,
            "excess_kl": self.excess_kl,
            "lower_bound": self.lower_bound,
            "suffices": self.suffices,
            "attention": [layer.tolist() for layer in self.attention],
        }

    def _display(self) -> list[Block]:
        return [f"With the shape {self.name} (the heads of each layer), {_loss_text(self)}"]


@dataclass(frozen=True, repr=False)
class Tradeoff(Displayed):
    """The estimated loss for each number of heads, and on request for each shape. Made by `tradeoff`.

    Examples:
        >>> import conic
        >>> curve = conic.tradeoff([0.7, 0.6], tolerance=1e-4)
        >>> curve.h_min, curve.h_tolerance, f"{curve.budgets[1].excess_kl:.1e}"
        (2, 1, '2.0e-05')
    """

    budgets: list[Budget]
    """One layer, from 0 heads to `h_min`, and on until the excess is below the tolerance."""
    h_min: int
    """The exact count for one layer on these lags."""
    first_lag: int
    """The first lag that the heads serve. If it is 1, the skip connection serves lag 0."""
    max_lag: int
    """The last lag."""
    tolerance: float
    """The excess, in nats a token, below which a budget is enough."""
    process: str
    """The name of the process."""
    notes: list[Note]
    """Signs that the estimate is rough for this process."""
    token_excess_kl: list[float] | None = None
    """If asked for, each budget's excess for attention that also reads the tokens. It can be negative."""
    layers: int | None = None
    """If shapes were asked for, the most layers that they have."""
    shapes: list[ShapeBudget] = field(default_factory=list)
    """If asked for, by rising heads: every shape that falls short, and the smallest that do not."""

    @property
    def h_tolerance(self) -> int:
        """The fewest heads in one layer with an excess below the tolerance, by either estimate if there are two."""
        excesses = [budget.excess_kl for budget in self.budgets]
        if self.token_excess_kl:
            excesses = list(map(min, excesses, self.token_excess_kl))
        return next(heads for heads, excess in enumerate(excesses) if excess < self.tolerance)

    @property
    def shape_tolerance(self) -> ShapeBudget | None:
        """Of the shapes with an excess below the tolerance, one with the fewest heads, and then the fewest layers."""
        enough = [shape for shape in self.shapes if shape.excess_kl < self.tolerance]
        return min(enough, key=lambda shape: (shape.heads, len(shape.heads_by_layer), shape.excess_kl), default=None)

    @property
    def assumptions(self) -> str:
        """What the estimate assumes, in words."""
        if self.token_excess_kl:
            return (
                "These are estimates for a model without an MLP. With tokens, the KL is that of a reduced model of "
                "softmax attention, fitted from one start on sampled sequences, so it is noisy. It can beat the best "
                "linear predictor, which makes its excess negative while further heads still help. The other "
                "figures assume attention that depends on lag alone, a linear prediction and a quadratic KL."
            )
        lag_0 = ", lag 0 is free through the skip connection" if self.first_lag else ""
        return (
            f"This is an estimate. It assumes that attention depends on lag alone{lag_0}, the prediction is linear in "
            f"the tokens, and the KL is quadratic in the error, averaged over contexts of 0 to {self.max_lag + 1} "
            "tokens. The lower bound is proved under the same assumptions. An MLP, or attention that reads tokens, can "
            "do better."
        )

    def to_json(self) -> dict[str, Any]:
        """Return the keys that `--tradeoff` adds to the output of `conic-hmin --json`.

        Returns:
            Plain lists, numbers and strings, as described in docs/tradeoff.md.

        Examples:
            >>> import conic
            >>> [row["heads"] for row in conic.tradeoff([0.7, -0.5]).to_json()["tradeoff"]]
            [0, 1, 2]
        """
        rows = [budget.to_json() for budget in self.budgets]
        if self.token_excess_kl:
            rows = [
                {"heads": row["heads"], "excess_kl": excess, "lag_only": row}
                for row, excess in zip(rows, self.token_excess_kl, strict=True)
            ]
        answer = {
            "tradeoff": rows,
            "tradeoff_process": self.process,
            "tradeoff_notes": [str(note) for note in self.notes],
            "tolerance": self.tolerance,
            "h_tolerance": self.h_tolerance,
            "assumptions": self.assumptions,
        }
        if self.shape_tolerance:
            answer["tradeoff_shapes"] = [shape.to_json() for shape in self.shapes]
            answer["shape_tolerance"] = list(self.shape_tolerance.heads_by_layer)
        return answer

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the excess against the number of heads, with a point for each shape if there are shapes.

        Args:
            ax: The axes to draw into. By default, those of a new pyplot figure.

        Returns:
            The axes.

        Examples:
            >>> import conic
            >>> from matplotlib.figure import Figure
            >>> conic.tradeoff([0.7, -0.5]).plot(Figure().add_subplot()).get_xlabel()
            'heads'
        """
        from conic._tradeoff.figure import draw_tradeoff

        axes = given_or_new_axes(ax)
        draw_tradeoff(self, axes)
        return axes

    def table(self) -> Table:
        """Return the curve as a table, which goes to CSV, Markdown and LaTeX.

        Returns:
            A row for each number of heads, or for each shape if there are shapes.

        Examples:
            >>> import conic
            >>> print(conic.tradeoff([0.7]).table().to_csv())
            heads,excess_kl,lower_bound
            0,0.00506...,0.00506...
            1,...
        """
        return shape_table(self) if self.shapes else budget_table(self)

    def __repr__(self) -> str:
        return f"Tradeoff(h_tolerance={self.h_tolerance}, tolerance={self.tolerance:g}, h_min={self.h_min})"

    def _display(self) -> list[Block]:
        return [tradeoff_answer(self), *(note.labelled for note in self.notes), self.table()]


def _loss_text(budget: Budget | ShapeBudget) -> str:
    return f"the estimated loss is {budget.excess_kl:.3g} nats a token above the best linear predictor's."
