"""What the heads write into each factor's subspace (Eqs. 30 to 33)."""

import math
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from empirical._checkpoints.opening import ModelLike
from empirical.measure._figures import MAX_NAMED_HEADS, factor_colour, finish, panels
from empirical.measure._measurement import Measured, Measurement, nudge
from empirical.measure._one_layer import OneLayer
from empirical.measure._results import Plotted, factor_columns, head_names, plain, table_of, to_numpy
from empirical.measure._subspaces import SUBSPACES, FactorSubspaces, joint_span, principal_subspaces
from spectral import InputError, ProcessLike
from spectral._support import Block, Document, Floats, Picture, Section, Table


@dataclass(frozen=True, repr=False)
class OVWrites(Plotted):
    """Shares have a column for each factor and a last one for the rest. They sum to 1 for orthogonal subspaces."""

    from_weights: Floats
    """(heads, factors + 1): Eq. 30, with OV = W_V W_O, and LayerNorm's gain and centring folded into W_V."""
    realised: Floats
    """(heads, factors + 1): Eq. 32, on real sequences."""
    cosines: Floats
    """(factors, heads, heads): Eq. 33. Near -1, two heads write into that factor with opposite signs."""

    def _blocks(self) -> list[Block]:
        title = "The share of each head's output that lies in each factor's subspace, on sequences and by its weights"
        columns = self._realised_shares() | factor_columns(self.from_weights[:, :-1], "by weights, ")
        return [table_of(title, {"head": head_names([len(self.realised)]), **columns}, "routing", "Eqs. 30 and 32")]

    def _draw(self, axes: Axes) -> None:
        heads = range(len(self.realised))
        bottom = np.zeros(len(heads))
        for n, (name, shares) in enumerate(self._realised_shares().items()):
            colour = "0.8" if name == "elsewhere" else factor_colour(n)
            axes.bar(heads, np.nan_to_num(shares), bottom=bottom, label=name, color=colour)
            bottom += np.nan_to_num(shares)
        finish(axes, "head", "share of the head's output", legend=False)
        legend_rows = math.ceil(self.realised.shape[1] / 2)
        axes.set(ylim=(0, 1.08 + 0.1 * legend_rows), yticks=np.linspace(0, 1, 6))  # Room above the bars.
        axes.legend(fontsize=8, loc="upper center", ncols=2)

    def _realised_shares(self) -> dict[str, Floats]:
        return factor_columns(self.realised[:, :-1]) | {"elsewhere": self.realised[:, -1]}


def ov_writes(model: ModelLike, process: ProcessLike, subspaces: FactorSubspaces | None = None) -> OVWrites:
    """Return into which subspace of a `process` each head of a `model` writes. One that writes nothing has NaN.

    Give `subspaces`, from `factor_subspaces`, to save measuring them again.
    """
    subject = OneLayer.of(model, process)
    if not isinstance(subspaces, FactorSubspaces | None):
        raise InputError(f"subspaces must come from factor_subspaces, not be a {type(subspaces).__name__}")
    bases, weights = subspaces.bases if subspaces else principal_subspaces(subject)[0], subject.model.weights
    folded = weights["ln1_w"][:, None] * weights["W_V"]  # So that folding LayerNorm changes nothing.
    if subject.model.architecture.layer_norm:
        folded = folded - folded.mean(1, keepdim=True)
    circuits = to_numpy(folded @ weights["W_O"])
    tokens, output_map = subject.scoring.tokens, to_numpy(weights["W_O"])
    mixed = (subject.layer.pattern(tokens) @ subject.model.values(tokens)).transpose(0, 1).flatten(1, 2)
    return OVWrites(
        from_weights=_shares(circuits.mT @ circuits, bases),
        realised=_shares(output_map.mT @ to_numpy(mixed.mT @ mixed) @ output_map, bases),
        cosines=np.stack([_cosines(circuits @ basis) for basis in bases]),
    )


def _shares(scatters: Floats, bases: list[Floats]) -> Floats:
    """Return the share of each head's scatter matrix that lies in each basis, and last the share outside them all."""
    totals = _nonzero(np.trace(scatters, axis1=1, axis2=2))

    def inside(basis: Floats) -> Floats:
        return np.trace(basis.T @ scatters @ basis, axis1=1, axis2=2) / totals

    return np.column_stack([*map(inside, bases), 1 - inside(joint_span(bases))])


def _cosines(maps: Floats) -> Floats:
    """Return the cosine between each two heads' maps, taken as long vectors."""
    vectors = maps.reshape(len(maps), -1)
    units = vectors / _nonzero(np.linalg.norm(vectors, axis=1))[:, None]
    return units @ units.T


def _nonzero(values: Floats) -> Floats:
    return np.where(values > 0, values, np.nan)


def _describe(writes: OVWrites, found: Measured) -> Document:
    picture = Picture(
        "ov",
        lambda: _figure(writes),
        caption="Left: the share of each head's output that lies in each factor's subspace. Then, for each factor, the "
        "cosine between what two heads write there.",
        look_for="A bar of one colour is a head that writes into one subspace. A cosine near -1 is a pair of heads "
        "that write with opposite signs, as a negative eigenvalue requires.",
        source="Figure 5 and Eqs. 32 and 33",
    )
    cosines = [plain([n + 1, i, j, cosine]) for (n, i, j), cosine in np.ndenumerate(writes.cosines) if i < j]
    file = Table("", ["factor", "head", "other head", "cosine"], cosines, name="cosines", shown=False)
    return Document([], details=[Section("Where the heads write", [picture, nudge(found), *writes._blocks(), file])])


def _figure(writes: OVWrites) -> Figure:
    """Draw each head's write shares, and the cosines between heads."""
    figure, ((shares, *by_factor),) = panels(1, 1 + len(writes.cosines), 3.6, 3.2)
    writes.plot(shares)
    for n, (axes, cosines) in enumerate(zip(by_factor, writes.cosines, strict=True)):
        axes.imshow(cosines, vmin=-1, vmax=1, cmap="RdBu")
        for (i, j), cosine in np.ndenumerate(cosines) if len(cosines) <= MAX_NAMED_HEADS else ():
            colour = "white" if abs(cosine) > 0.6 else "black"
            axes.text(j, i, f"{cosine:.2f}", ha="center", va="center", color=colour, fontsize=9)
        axes.set(title=f"signed cosine, factor {n + 1}", xlabel="head", ylabel="head")
        axes.locator_params(integer=True, min_n_ticks=1)
    return figure


OV = Measurement(
    "ov",
    SUBSPACES.needs,
    lambda subject: ov_writes(*subject.one_layer, subject.found[SUBSPACES]),
    {"ov_writes": ""},
    _describe,
)
