"""`depth`, and the `Depth` that it returns."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from conic._certificate import Certified, Proof
from conic._depth.construction import Construction, construct
from conic._depth.shapes import Shape, ShapeLike, heads_between, read_layers, read_shape, used_text, virtual_heads
from conic._depth.verdicts import Judge, certify
from conic._problem.lags import Lags
from conic._problem.spectrum import estimate_notes, read_spectrum
from conic._solver.choice import find_count
from conic._solver.count import Count
from spectral import InputError, SpectrumLike
from spectral._shared import NumberLike, Target, read_integer
from spectral._support import Cell, Column, Document, Note, Table, counted, distinct_notes, info

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MAX_CONSTRUCTED_LAG = 1024
_DRAWN_LAGS = 16
_LISTED_LAYERS = 10
_COLUMNS = (
    Column("layers"),
    Column("heads, at least", key="at_least"),
    Column("at most", key="at_most"),
    Column("shape"),
    Column("virtual heads", key="virtual_heads"),
    Column("in each layer, at least", key="per_layer_at_least"),
    Column("at most", key="per_layer_at_most"),
)
_HOW_LAYERS_HELP = (
    "Layers save heads because a head can read what a head of an earlier layer wrote. It then applies both patterns of "
    "attention in turn, which makes a new pattern at no cost. Each path through one or more heads is such a virtual "
    "head. Together they must supply every mode (decay pattern) of the process. A shape lists the heads of each layer."
)


@dataclass(frozen=True, eq=False)
class Depth(Certified):
    """Bounds on the heads that several layers need to write a lag curve. Made by `depth`.

    Both bounds of each pair are proved. Where they differ, the true number is not known, and lies between them.
    The certificate proves all four and `h_min`. It has the limits of that for one layer. The lags start at 1,
    since the skip connection carries lag 0.
    """

    layers: int
    """The number of layers."""
    at_least: int
    """No model of so many layers does with fewer heads in all."""
    at_most: int
    """So many heads in all are enough."""
    heads_by_layer: Shape
    """How those `at_most` heads are shared among the layers. The layers may come in any order."""
    per_layer_at_least: int
    """If all layers have as many heads, each needs at least so many."""
    per_layer_at_most: int
    """So many heads in each layer are enough."""
    notes: tuple[Note, ...] = field(repr=False)
    """What was assumed in reading the input."""
    _judge: Judge = field(repr=False)
    _count: Count = field(repr=False)

    def suffices(self, shape: ShapeLike) -> bool | None:
        """Return whether a model of this `shape`, such as (2, 1) or "2,1", can write the lag curve.

        It is None where the shape lies between the bounds. The shape may have any number of layers up to 128.
        """
        return self._judge.suffices(read_shape(shape))

    def explain(self, shape: ShapeLike) -> str:
        """Return a sentence that says whether a shape suffices, and why. The shape is as for `suffices`."""
        return self._judge.explain(read_shape(shape))

    def construction(self, shape: ShapeLike | None = None, *, max_lag: NumberLike | None = None) -> Construction:
        """Return heads that write the lag curve: their attention by lag, their value maps and the read-out.

        They are in floats, and are refused if they cancel beyond what floats hold.

        Args:
            shape: A shape that suffices. The default is `heads_by_layer`. Heads that it can spare are left out.
            max_lag: The last lag to list, at most 1,024. The default is the window's last, or 16 for all lags.
        """
        heads = self.heads_by_layer if shape is None else read_shape(shape)
        if not self.suffices(heads):
            raise InputError(f"there are no heads to build. {self.explain(heads)}")
        last = read_integer(self.max_lag or 16 if max_lag is None else max_lag, "max lag", 1, _MAX_CONSTRUCTED_LAG)
        if last not in self._count.lags:
            raise InputError(f"lag {last} is not covered: these bounds are for {self._count.lags}")
        return construct(self._judge, heads, last)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Return `ax`, or new axes, with how many heads suffice for each number of layers up to `layers`."""
        from conic._depth.figure import draw_shapes  # Loads matplotlib.

        return draw_shapes(self._judge, self.layers, ax)

    def table(self) -> Table:
        """Return the bounds for 1, 2, ... layers up to 10, and for `layers`."""
        judge = self._judge
        rows: list[list[Cell]] = []
        for layers in [*range(1, min(self.layers, _LISTED_LAYERS + 1)), self.layers]:
            shape = judge.smallest_shape(layers)
            totals = [judge.fewest_possible(layers), sum(shape)]
            rows.append([layers, *totals, used_text(shape), virtual_heads(shape), *judge.per_layer_bounds(layers)])
        return Table("The heads that each number of layers needs", _COLUMNS, rows)

    def to_json(self) -> dict[str, Any]:
        """Return the object that `conic-hmin --layers L --json` prints under "depth".

        - `layers`, `at_least`, `at_most`, `heads_by_layer`, `per_layer_at_least`, `per_layer_at_most`: the attributes
        """
        return {
            "layers": self.layers,
            "at_least": self.at_least,
            "at_most": self.at_most,
            "heads_by_layer": list(self.heads_by_layer),
            "per_layer_at_least": self.per_layer_at_least,
            "per_layer_at_most": self.per_layer_at_most,
        }

    def _document(self) -> Document:
        doubts = list(self.notes)
        if self.at_least < self.at_most or self.per_layer_at_least < self.per_layer_at_most:
            wording = "The bounds do not meet. Both ends of a range are proved, and the true number is not known."
            doubts.append(info("open_bounds", wording))
        is_certified = self._judge.early_proof and self._proof.verification
        answer = self._answer() + (" These bounds are certified." if is_certified else "")
        if self.layers == 1 or not self.at_most:
            return Document([answer], doubts)
        return Document([answer], doubts, [self._judge.verdicts(self.layers), self.table()], [_HOW_LAYERS_HELP])

    def _answer(self) -> str:
        need = f"{counted(self.layers, 'layer needs', 'layers need')} {heads_between(self.at_least, self.at_most)}"
        about = f"for {self._count.spectrum.name} on {self._count.lags}"
        if self.layers == 1 or not self.at_most:
            return f"{need} {about}."
        if max(self.heads_by_layer) == self.at_most:
            shape = f"One layer of {counted(self.at_most, 'head')} is enough"
        else:
            shape = f"Layers of {used_text(self.heads_by_layer)} heads are enough"
        spare = ", with none in any other layer" if 0 in self.heads_by_layer else ""
        each = heads_between(self.per_layer_at_least, self.per_layer_at_most)
        return f"{need} in all {about}. {shape}{spare}. If all layers have as many heads, each needs {each}."

    def _figure(self) -> "Figure":
        """Return which shapes suffice, beside how the heads of the smallest compose."""
        from matplotlib.figure import Figure

        figure = Figure(figsize=(11, 4.8), layout="constrained")
        shapes, paths = figure.subplots(1, 2)
        self.plot(shapes)
        lags = max(_DRAWN_LAGS, 2 * self.h_min)
        try:
            self.construction(max_lag=min(lags, self.max_lag or lags, _MAX_CONSTRUCTED_LAG)).plot(paths)
        except InputError as error:  # The heads of one layer have limits of their own.
            paths.set_axis_off()
            paths.text(0.5, 0.5, f"The heads are not drawn: {error}.", ha="center", wrap=True)
        return figure

    @cached_property
    def _proof(self) -> Proof:
        return certify(self._judge, self.to_json())


def depth(
    spectrum: SpectrumLike, layers: NumberLike, *, max_lag: NumberLike | None = None, target: Target = "belief"
) -> Depth:
    """Return bounds on the attention heads that a spectrum needs in several layers.

    A head that reads an earlier head's output applies the convolution of their attention. So layers multiply heads.

    Args:
        spectrum: Eigenvalues, a lag curve or processes, as for `solve`.
        layers: The number of layers, from 1 to 128.
        max_lag: The last lag, at most 10,000. None means all lags. The first lag is 1.
        target: "belief" or "predictive", as for `solve`.

    Examples:
        >>> seven = [0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3]
        >>> [depth(seven, layers).heads_by_layer for layers in (1, 2, 3)]
        [(7,), (3, 1), (1, 1, 1)]
    """
    layer_count, lags = read_layers(layers), Lags.read(1, max_lag)
    notes: list[Note] = []
    count = find_count(read_spectrum(spectrum, target, notes), lags)
    return find_depth(Judge(count), layer_count, distinct_notes([*notes, *estimate_notes(count.spectrum)]))


def find_depth(judge: Judge, layers: int, notes: tuple[Note, ...] = ()) -> Depth:
    shape = judge.smallest_shape(layers)
    per_layer_at_least, per_layer_at_most = judge.per_layer_bounds(layers)
    bounds = Depth(
        layers=layers,
        at_least=judge.fewest_possible(layers),
        at_most=sum(shape),
        heads_by_layer=shape,
        per_layer_at_least=per_layer_at_least,
        per_layer_at_most=per_layer_at_most,
        notes=notes,
        _judge=judge,
        _count=judge.count,
    )
    if judge.early_proof:
        bounds.certificate()  # It raises if the verifier disagrees, so that no such bound is returned.
    return bounds
