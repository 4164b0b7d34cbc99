"""`depth`, and the `Depth` that it returns."""

import copy
import os
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from conic._certificate.checking import verify
from conic._depth.certificate import certify
from conic._depth.choice import construct
from conic._depth.construction import Construction
from conic._depth.problem import Problem
from conic._depth.shapes import Shape, ShapeLike, read_layers, read_shape, shape_text, virtual_heads
from conic._depth.summary import depth_answer, depth_caveats, depth_table
from conic._problem.lags import Lags
from conic._problem.question import read_question
from conic._solver.choice import find_count
from conic._verify import Verification
from spectral import InputError, LagCurve
from spectral._input import SpectrumLike
from spectral._numbers import NumberLike, read_integer
from spectral._process import Target
from spectral._support import (
    Block,
    Displayed,
    Note,
    Table,
    counted,
    distinct_notes,
    json_bytes,
    user_path,
    write_atomically,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MAX_CONSTRUCTED_LAG = 1024


@dataclass(frozen=True, eq=False)
class Depth(Displayed):
    """Bounds on the heads that several layers need to write a lag curve. Made by `depth`.

    Both bounds of each pair are proved. Where they differ, the true number is not known, and lies between them.

    Examples:
        >>> depth([0.9, 0.45, -0.5], layers=2)
        Depth(layers=2, at_least=2, at_most=2, heads_by_layer=(1, 1), per_layer_at_least=1, per_layer_at_most=1)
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
    _problem: Problem = field(repr=False)

    @property
    def h_min(self) -> int:
        """The heads that one layer needs on the same lags."""
        return self._problem.count.h_min

    @property
    def max_lag(self) -> int | None:
        """The last lag, or None for all lags. The first is 1, since the skip connection carries lag 0."""
        return self._problem.count.lags.last

    @property
    def curve(self) -> LagCurve:
        """The lag curve that the heads write."""
        return self._problem.question.curve

    def suffices(self, shape: ShapeLike) -> bool | None:
        """Return whether a model of this shape can write the lag curve.

        Args:
            shape: The heads of each layer, such as (2, 1) or "2,1". It may have any number of layers up to 128.

        Returns:
            True or False where that is proved, and None where the shape lies between the bounds.

        Raises:
            spectral.InputError: The shape cannot be read.

        Examples:
            >>> bounds = depth([0.7, -0.5, -0.3], layers=2)
            >>> bounds.suffices((2, 1)), bounds.suffices((1, 1))
            (True, False)
            >>> print(depth(["0.3+0.4j"], layers=2).suffices("1,1"))
            None
        """
        return self._problem.suffices(read_shape(shape))

    def explain(self, shape: ShapeLike) -> str:
        """Return a sentence that says whether a shape suffices, and why.

        Args:
            shape: The heads of each layer, as for `suffices`.

        Raises:
            spectral.InputError: The shape cannot be read.

        Examples:
            >>> depth([0.9, 0.45, -0.5], layers=2).explain([2])
            'The shape 2 is too small: it makes 2 virtual heads, and the process needs 3.'
        """
        heads = read_shape(shape)
        subject = f"The shape {shape_text(heads)}"
        if reason := self._problem.why_too_small(heads):
            return f"{subject} is too small: {reason}."
        plan = self._problem.plan(heads)
        if plan is None:
            return f"{subject} lies between the bounds: it has enough virtual heads, but no construction is known."
        if plan.kind == "side by side":
            needed = counted(self.h_min, "head")
            return f"{subject} suffices: one layer would need {needed}, and its layers together have at least as many."
        paths = counted(virtual_heads(heads), "virtual head")
        if plan.kind == "delays":
            return f"{subject} suffices: it makes {paths}, enough to give each lag its own."
        return f"{subject} suffices: its layers can share the modes, and it makes {paths}."

    def construction(self, shape: ShapeLike | None = None, *, max_lag: NumberLike | None = None) -> Construction:
        """Return heads that write the lag curve: their attention by lag, their value maps and the read-out.

        Args:
            shape: A shape that suffices. The default is `heads_by_layer`. Heads that it can spare are left out.
            max_lag: The last lag to list, at most 1,024. The default is the window's last, or 16 for all lags.

        Returns:
            The heads in floats. Its `cancellation` says how much they magnify rounding.

        Raises:
            spectral.InputError: The shape is not known to suffice, the lag is outside the window or the limit, or the
                heads cancel beyond what floats hold.

        Examples:
            >>> heads = depth([0.9, 0.45, -0.5], layers=3).construction((1, 1, 1))
            >>> heads.shape, heads.error < 1e-12
            ((1, 1, 0), True)
        """
        heads = self.heads_by_layer if shape is None else read_shape(shape)
        if not self.suffices(heads):
            raise InputError(f"there are no heads to build. {self.explain(heads)}")
        last = read_integer(self.max_lag or 16 if max_lag is None else max_lag, "max lag", 1, _MAX_CONSTRUCTED_LAG)
        if last not in self._problem.count.lags:
            raise InputError(f"lag {last} is not covered: these bounds are for {self._problem.count.lags}")
        return construct(self._problem, heads, last)

    def certificate(self) -> dict[str, Any]:
        """Return the proof of all four bounds and of `h_min`, as a JSON document that `conic.verify` checks.

        Raises:
            spectral.InputError: The proof for one layer is out of reach, as for a process of more than 16 modes.

        Examples:
            >>> import conic
            >>> conic.verify(depth([0.9, 0.45, -0.5], layers=2).certificate()).depth["at_most"]
            2
        """
        return copy.deepcopy(self._proof[0])

    def save_certificate(self, path: str | os.PathLike[str]) -> None:
        """Write the certificate to a JSON file.

        Args:
            path: The file. One that exists is replaced, and is left as it was if the write fails.

        Raises:
            spectral.InputError: The proof is out of reach, or the file cannot be written.

        Examples:
            >>> import conic, tempfile
            >>> with tempfile.TemporaryDirectory() as folder:
            ...     depth([0.9, 0.45, -0.5], layers=2).save_certificate(f"{folder}/proof.json")
            ...     bool(conic.verify(f"{folder}/proof.json"))
            True
        """
        write_atomically(user_path(path), json_bytes(self._proof[0]))

    def verify(self) -> bool:
        """Check the certificate afresh, in exact arithmetic.

        Returns:
            Whether it proves every bound.

        Raises:
            spectral.InputError: The proof is out of reach.

        Examples:
            >>> depth([0.9, 0.45, -0.5], layers=2).verify()
            True
        """
        return bool(verify(self._proof[0]))

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw how many heads suffice, for each number of layers up to `layers`.

        Args:
            ax: The axes to draw into. The default is those of a new figure.

        Returns:
            The axes.

        Examples:
            >>> from matplotlib.figure import Figure
            >>> depth([0.9, 0.45, -0.5], layers=2).plot(Figure().subplots()).get_xlabel()
            'Layers'
        """
        from conic._depth.figure import draw_shapes  # Loads matplotlib.

        return draw_shapes(self._problem, self.layers, ax)

    def table(self) -> Table:
        """Return the bounds for each number of layers as a table, which goes to CSV, Markdown and LaTeX.

        Returns:
            A row for 1, 2, ... layers, up to `layers`. Past 10 layers, only that last row is given.

        Examples:
            >>> print(depth([0.9, 0.45, -0.5], layers=2).table().to_csv())
            layers,at_least,at_most,shape,virtual_heads,per_layer_at_least,per_layer_at_most
            1,3,3,3,3,3,3
            2,2,2,1 + 1,3,1,1
        """
        return depth_table(self)

    def _display(self) -> list[Block]:
        return [depth_answer(self), *depth_caveats(self), *(note.labelled for note in self.notes), self.table()]

    @cached_property
    def _proof(self) -> tuple[dict[str, Any], Verification]:
        return certify(self._problem, self.to_json())

    def to_json(self) -> dict[str, Any]:
        """Return the object that `conic-hmin --layers L --json` prints under "depth".

        Examples:
            >>> depth([0.9, 0.45, -0.5], layers=2).to_json()["heads_by_layer"]
            [1, 1]
        """
        return {
            "layers": self.layers,
            "at_least": self.at_least,
            "at_most": self.at_most,
            "heads_by_layer": list(self.heads_by_layer),
            "per_layer_at_least": self.per_layer_at_least,
            "per_layer_at_most": self.per_layer_at_most,
        }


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

    Returns:
        Bounds on the heads in all and on the heads of each layer, with the verdict on any shape.

    Raises:
        spectral.InputError: The input cannot be read, or is past a stated limit.

    Examples:
        >>> seven = [0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3]
        >>> [depth(seven, layers).heads_by_layer for layers in (1, 2, 3)]
        [(7,), (3, 1), (1, 1, 1)]
    """
    layer_count, lags = read_layers(layers), Lags.read(1, max_lag)
    notes: list[str] = []
    question = read_question(spectrum, target, notes)
    return find_depth(Problem(question, find_count(question, lags)), layer_count, distinct_notes(notes))


def find_depth(problem: Problem, layers: int, notes: tuple[Note, ...] = ()) -> Depth:
    """Return the bounds for a problem that has been read."""
    shape = problem.smallest_shape(layers)
    per_layer_at_least, per_layer_at_most = problem.per_layer_bounds(layers)
    return Depth(
        layers=layers,
        at_least=problem.fewest_possible(layers),
        at_most=sum(shape),
        heads_by_layer=shape,
        per_layer_at_least=per_layer_at_least,
        per_layer_at_most=per_layer_at_most,
        notes=notes,
        _problem=problem,
    )
