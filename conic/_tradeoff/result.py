"""`tradeoff`, and the `Tradeoff` that it returns: the loss of each number of heads or shape, without training."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from conic._depth.shapes import read_layers
from conic._depth.verdicts import Judge
from conic._problem.lags import Lags
from conic._problem.spectrum import read_spectrum
from conic._solver.choice import find_count
from conic._tradeoff.budgets import Budget, ShapeBudget, find_budgets, find_shapes
from conic._tradeoff.estimator import Estimator, LagOnly, Losses, require_within_reach
from spectral import FactoredProcess, InputError, ProcessLike, predictor_losses
from spectral._shared import NumberLike, Target, read_factors, read_number, short_text
from spectral._support import Block, Cell, Column, Displayed, Document, Note, Table, counted, given_or_new_axes, info

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_SHOWN = 8  # The most factors, and the most lags, in a table.
_LOWER_BOUND = Column("lower bound", ".3e", "lower_bound")
_VERDICTS = {True: "yes", False: "no", None: "unknown"}
_TITLE = "The estimated loss of {}, in nats a token above the best linear predictor, for {}"
_CANCELLING_RAY = 20
_NEAR_COPIES = 1e4  # A condition number.
_WHY = (
    "With too few heads, one pattern of attention must stand in for several, and the prediction suffers. The loss is "
    "that of the best heads that a search found. No heads that attend by lag alone can beat the lower bound."
)
_TERMS = (
    "The loss (excess KL) is the cross-entropy above that of the best linear predictor, which weighs each lag freely. "
    "A virtual head is a path through one or more heads of different layers. A shape writes Eq. 3 if it can supply the "
    "paper's linear belief update exactly."
)


@dataclass(frozen=True, repr=False)
class Tradeoff(Displayed):
    """The estimated loss for each number of heads, and on request for each shape. Made by `tradeoff`."""

    budgets: list[Budget]
    """One layer, from 0 heads to `h_window`, and on until the excess is below the tolerance."""
    h_window: int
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
    layers: int | None
    """If shapes were asked for, the most layers that they have."""
    shapes: list[ShapeBudget]
    """If asked for, by rising heads: every shape that falls short, and the smallest that do not."""
    _losses: list[Losses]
    """Those of `budgets`, and then those of any other estimator."""

    @property
    def h_min(self) -> int:
        """`h_window`: as for every result, the count is for its own `first_lag` and `max_lag`."""
        return self.h_window

    @property
    def h_tolerance(self) -> int:
        """The fewest heads in one layer with an excess below the tolerance, by either estimate if there are two."""
        return next(heads for heads in range(len(self.budgets)) if self._least_excess(heads) < self.tolerance)

    @property
    def shape_tolerance(self) -> ShapeBudget | None:
        """Of the shapes with an excess below the tolerance, one with the fewest heads, and then the fewest layers."""
        enough = [shape for shape in self.shapes if shape.excess_kl < self.tolerance]
        return min(enough, key=lambda shape: (shape.heads, len(shape.heads_by_layer), shape.excess_kl), default=None)

    @property
    def token_excess_kl(self) -> list[float] | None:
        """If asked for, each budget's excess for attention that also reads the tokens. It can be negative."""
        return next((losses.excess_kl for losses in self._losses[1:]), None)

    @property
    def assumptions(self) -> str:
        """What the estimate assumes, in words."""
        return self._losses[-1].assumptions

    def to_json(self) -> dict[str, Any]:
        """Return the keys that `--tradeoff` adds to the output of `conic-hmin --json`.

        - `tradeoff`: each budget's `heads`, `excess_kl`, `lower_bound`, `attention` (a row a lag), `rays` (a row a
          head) and `writes`. With token attention, `excess_kl` is that estimate, and the rest moves under `lag_only`
        - `window`, `h_window`: the curve's `first_lag` and `max_lag`, and the exact count on those lags
        - `tolerance`, `h_tolerance`: the loss that is enough, and the fewest heads in one layer that are below it
        - `tradeoff_shapes`: with layers, each shape's `heads_by_layer`, `heads`, `virtual_heads`, `excess_kl`,
          `lower_bound`, `suffices` and `attention` (a matrix a layer)
        - `shape_tolerance`: with layers, the shape below the tolerance with the fewest heads, and then layers
        - `tradeoff_process`, `tradeoff_notes`, `assumptions`: text
        """
        rows = [budget.to_json() for budget in self.budgets]
        for other in self._losses[1:]:
            rows = [{"heads": n, "excess_kl": other.excess_kl[n], "lag_only": row} for n, row in enumerate(rows)]
        answer = {
            "tradeoff": rows,
            "window": {"first_lag": self.first_lag, "max_lag": self.max_lag},
            "h_window": self.h_window,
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
        """Return `ax`, or new axes, with the excess against the heads, and a point for each of `shapes`."""
        from conic._tradeoff.figure import draw_budgets, draw_losses, draw_shapes  # Loads matplotlib.

        axes = given_or_new_axes(ax)
        if self.shapes:
            draw_shapes(axes, self.shapes, self.tolerance)
        else:
            draw_budgets(axes, self.budgets, self.h_window, self._lags)
        draw_losses(axes, self._losses, self.tolerance)
        return axes

    def table(self) -> Table:
        """Return a row for each number of heads, or for each of `shapes` if there are any."""
        if not self.shapes:
            return self._loss_table()
        columns = [Column("shape"), Column("heads"), Column("virtual heads", key="virtual_heads")]
        columns += [self._losses[0].column, _LOWER_BOUND]
        columns += [Column("below tolerance", key="below_tolerance"), Column("writes Eq. 3", key="suffices")]
        rows: list[list[Cell]] = []
        for shape in self.shapes:
            verdicts: list[Cell] = [shape.excess_kl < self.tolerance, _VERDICTS[shape.suffices]]
            rows.append([shape.name, shape.heads, shape.virtual_heads, shape.excess_kl, shape.lower_bound, *verdicts])
        return Table(_TITLE.format("each shape (the heads of each layer)", self._about), columns, rows, left=1)

    def __repr__(self) -> str:
        return f"Tradeoff(h_tolerance={self.h_tolerance}, tolerance={self.tolerance:g}, h_window={self.h_window})"

    def _document(self) -> Document:
        details: list[Block] = [_TERMS, self.assumptions]
        if smallest := self.shape_tolerance:
            details += [self._loss_table(), self._shape_heads_table(smallest) if smallest.heads else ""]
        elif len(self.budgets) > 1:
            details.append(self._heads_table())
        exact = f"The exact count for one layer on these lags (h_window) is {self.h_window}."
        return Document([f"{self._answer()} {exact}"], self.notes, [_WHY, self.table()], details)

    def _answer(self) -> str:
        """Return the fewest heads that come within the tolerance, and what one fewer loses."""
        heads, losing = self.h_tolerance, f"to lose less than {self.tolerance:g} nats a token for {self._about}"
        if smallest := self.shape_tolerance:
            layers = "1 layer needs" if self.layers == 1 else f"Up to {self.layers} layers need"
            shape = f", as {smallest.name} layer by layer," if len(smallest.heads_by_layer) > 1 else ""
            one_layer = f" One layer needs {heads}." if self.layers != 1 else ""
            return f"{layers} an estimated {counted(smallest.heads, 'head')}{shape} {losing}.{one_layer}"
        fewer = f" With {heads - 1} it loses {self._least_excess(heads - 1):.2g}." if heads else ""
        return f"One layer needs an estimated {counted(heads, 'head')} {losing}.{fewer}"

    def _loss_table(self) -> Table:
        """Return a row for each number of heads in one layer, with a column for each estimator."""
        own, *others = self._losses
        columns = [Column("heads"), own.column, _LOWER_BOUND, *(other.column for other in others)]
        rows: list[list[Cell]] = [
            [budget.heads, budget.excess_kl, budget.lower_bound, *(other.excess_kl[budget.heads] for other in others)]
            for budget in self.budgets
        ]
        return Table(_TITLE.format("each number of heads in one layer", self._about), columns, rows)

    def _heads_table(self) -> Table:
        factors = self.budgets[-1].rays.shape[1]
        columns = [f"factor {n + 1}" for n in range(min(factors, _SHOWN))]
        columns += [f"lag {lag}" for lag in self._lags.head(_SHOWN)]
        rows = [
            [budget.heads, head + 1, *budget.rays[head, :_SHOWN], *budget.attention[:_SHOWN, head]]
            for budget in self.budgets
            for head in range(budget.heads)
        ]
        cut = " (--json has every factor and lag)" if max(factors, self._lags.count) > _SHOWN else ""
        title = f"The best heads: what each writes to each factor, and its attention by lag{cut}"
        return Table(title, ["heads", "head", *(Column(name, "z.3f") for name in columns)], rows)

    def _shape_heads_table(self, shape: ShapeBudget) -> Table:
        rows = [
            [f"L{layer}H{head}", *profile[:_SHOWN]]
            for layer, attention in enumerate(shape.attention)
            for head, profile in enumerate(attention.T)
        ]
        title = f"The attention by lag of the shape {shape.name} (--json has every shape and lag)"
        return Table(title, ["head", *(Column(f"lag {lag}", "z.3f") for lag in self._lags.head(_SHOWN))], rows)

    def _figure(self) -> "Figure":
        """Return the plot. If a shape is enough, the virtual heads of the smallest stand beside it."""
        from matplotlib.figure import Figure

        from conic._tradeoff.figure import draw_composition

        figure = Figure(figsize=(6.4, 4.8), layout="constrained")
        if (smallest := self.shape_tolerance) and smallest.heads:
            figure.set_figwidth(11.5)
            left, right = figure.subplots(1, 2, width_ratios=(3, 2))
            self.plot(left)
            draw_composition(smallest, right)
        else:
            self.plot(figure.add_subplot())
        return figure

    def _least_excess(self, heads: int) -> float:
        return min(losses.excess_kl[heads] for losses in self._losses)

    @property
    def _lags(self) -> Lags:
        return Lags(self.first_lag, self.max_lag)

    @property
    def _about(self) -> str:
        return f"{self.process} on {self._lags}"


def tradeoff(
    spectrum: ProcessLike,
    *,
    q: NumberLike | None = None,
    first_lag: int = 1,
    max_lag: int = 8,
    tolerance: NumberLike = "1e-7",
    token_attention: bool = False,
    target: Target = "belief",
    layers: int | None = None,
) -> Tradeoff:
    """Return the estimated loss and the best heads for each number of heads, without training.

    The loss is the KL above the best linear predictor's, to second order, if attention depends on lag alone and the
    prediction is linear in the tokens. It is averaged over contexts of 0 to `max_lag + 1` tokens.

    Args:
        spectrum: One or more processes, or the eigenvalues of Mess3 factors.
        q: The fidelity of those Mess3 factors. The default is 0.6.
        first_lag: 1 to leave lag 0 to the skip connection, or 0.
        max_lag: The last lag, at most 32.
        tolerance: The excess, in nats a token and at least 1e-12, below which a number of heads is enough.
        token_attention: Whether to add the estimate for one layer of heads whose scores also read the tokens. It takes
            about a second a head, and is limited to lags from 1 up to 16 and to 16 subtokens in all.
        target: What `h_window` counts, as for `solve`. The losses do not depend on it.
        layers: If given, the shapes of up to this many layers are estimated too.

    Examples:
        >>> [f"{budget.excess_kl:.1e}" for budget in tradeoff([0.7, -0.5]).budgets]
        ['6.1e-03', '5.8e-04', '0.0e+00']
        >>> curve = tradeoff([0.9, 0.45, -0.5], layers=2)
        >>> curve.h_tolerance, curve.shape_tolerance.heads_by_layer
        (3, (1, 1))
    """
    process = read_factors(spectrum, q)
    lags = Lags.read(first_lag, max_lag)
    max_lag = require_within_reach(process, lags.last)
    if not (limit := read_number(tolerance, [])) >= 1e-12:
        raise InputError(f"the tolerance {short_text(limit)} is below 1e-12 nats, all that floats resolve here")
    if layers is not None:
        layers = read_layers(layers)
        if lags.first == 0:
            raise InputError("with layers the skip connection serves lag 0, so the first lag is 1")
    lag_only = LagOnly.of_process(process, lags.first, max_lag)
    estimators: list[Estimator] = [lag_only]
    if token_attention:
        from conic._tradeoff.token_attention import TokenAttention  # Loads most of scipy.

        estimators.append(TokenAttention(process, lag_only))

    count = find_count(read_spectrum(process, target, []), lags)
    budgets = find_budgets(process, lag_only, count.h_min, float(limit))
    shapes = list(find_shapes(lag_only, layers, Judge(count), float(limit))) if layers else []
    return Tradeoff(
        budgets=budgets,
        h_window=count.h_min,
        first_lag=lags.first,
        max_lag=max_lag,
        tolerance=float(limit),
        process=process.name,
        notes=_notes(process, budgets, shapes, lags.first, max_lag),
        layers=layers,
        shapes=shapes,
        _losses=[estimator.losses(len(budgets)) for estimator in estimators],
    )


def _notes(
    process: FactoredProcess, budgets: list[Budget], shapes: list[ShapeBudget], first_lag: int, max_lag: int
) -> list[Note]:
    losses = predictor_losses(process, max_lag + 2)
    without_heads = losses.current_token_kl if first_lag else losses.context_free_kl
    kl, estimate = without_heads - losses.best_linear_kl, budgets[0].excess_kl

    notes = []
    if abs(estimate - kl) > 0.2 * abs(kl) + 1e-6:
        wording = (
            "The second-order KL is rough for this process: it gives {estimate:.2e} at 0 heads, where the KL itself "
            "gives {kl:.2e}."
        )
        notes.append(info("rough_estimate", wording, estimate=estimate, kl=kl))
    large_rays = any(np.abs(budget.rays).max(initial=0) > _CANCELLING_RAY for budget in budgets)
    used = [layer[:, layer.any(axis=0)] for shape in shapes for layer in shape.attention if layer.any()]
    if large_rays or any(np.linalg.cond(layer) > _NEAR_COPIES for layer in used):
        wording = (
            "At some budgets the best heads are near copies with large writes that nearly cancel. A trained model may "
            "not find such heads, and then loses more."
        )
        notes.append(info("near_copies", wording))
    return notes
