"""Each factor's subspace of the residual stream, and what the heads write there (Appendix E, Eqs. 29 to 33)."""

import math
from dataclasses import dataclass

import numpy as np
import scipy.linalg
import torch
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from empirical._checkpoints.opening import ModelLike
from empirical.measure._figures import MAX_NAMED_HEADS, factor_colour, finish, panels
from empirical.measure._measurement import Measured, nudge, of_one_layer
from empirical.measure._one_layer import OneLayer, centred
from empirical.measure._regression import to_numpy
from empirical.measure._results import Plotted, Result, factor_columns, head_names, plain, table_of
from spectral import InputError, Process, ProcessLike
from spectral._support import Block, Document, Floats, Picture, Section, Table

_FIXED_REALISATIONS = 8


@dataclass(frozen=True, repr=False)
class FactorSubspaces(Result):
    """Where in the stream after attention each factor lies."""

    bases: list[Floats]
    """For each factor, an orthonormal basis of shape (width, dimension): 2 dimensions for Mess3."""
    explained: Floats
    """(factors,): the share of the variance that each basis explains while only its factor varies."""
    explained_together: float
    """The share that their joint span explains while all factors vary."""
    overlaps: Floats
    """(factors, factors): the mean squared cosine of the principal angles. 0 is orthogonal."""

    _derived = ("overlap",)

    @property
    def overlap(self) -> float:
        """The mean over pairs of factors, and 0 for one factor."""
        pairs = self.overlaps[np.triu_indices(len(self.bases), 1)]
        return float(pairs.mean()) if len(pairs) else 0.0

    def _blocks(self) -> list[Block]:
        text = f"The factors' subspaces hold {self.explained_together:.1%} of the stream's variance after attention."
        if len(self.bases) > 1:
            text += f" Their overlap is {self.overlap:.3f}, from 0 if they are at right angles to 1 if they coincide."
        return [text]


def factor_subspaces(model: ModelLike, process: ProcessLike) -> FactorSubspaces:
    """Return the principal components of a `model`'s `resid_mid` while one factor of a `process` varies (Eq. 29).

    The stream is centred at each position. Eight fixed realisations of the other factors are pooled, so that no single
    one tilts the result.
    """
    subject = OneLayer.of(model, process)
    bases, explained = principal_subspaces(subject)
    scatter, span = _scatter(subject.layer.resid_mid(subject.fitting.tokens)), joint_span(bases)
    return FactorSubspaces(
        bases=bases,
        explained=np.array(explained),
        explained_together=float(np.trace(span.T @ scatter @ span) / (np.trace(scatter) or np.nan)),
        overlaps=np.array([[_overlap(first, second) for second in bases] for first in bases]),
    )


def principal_subspaces(subject: OneLayer) -> tuple[list[Floats], list[float]]:
    """Return each factor's basis, and the share of the variance that it explains while only that factor varies."""
    bases, explained = [], []
    for n, factor in enumerate(subject.oracle.factors):
        variances, directions = np.linalg.eigh(_scatter(_stream_while_one_varies(subject, n)))
        largest = np.argsort(-variances)[: _dimension(factor)]
        bases.append(directions[:, largest])
        explained.append(variances[largest].sum() / (variances.sum() or np.nan))
    return bases, explained


def _stream_while_one_varies(subject: OneLayer, factor: int) -> torch.Tensor:
    """Return `resid_mid` as (samples, realisations, positions, width). A realisation fixes all the other factors."""
    tokens, subwords = subject.fitting.tokens, subject.fitting.targets.subwords
    samples = len(tokens) // _FIXED_REALISATIONS
    count = samples * _FIXED_REALISATIONS
    varied = np.tile(subwords[:, :_FIXED_REALISATIONS], (1, samples, 1))
    varied[factor] = subwords[factor, :count]
    any_bos = tokens[:count, : subject.first]
    joined = torch.from_numpy(subject.oracle.process.join(varied))
    stream = subject.layer.resid_mid(torch.cat([any_bos, joined], 1))
    return stream.unflatten(0, (samples, _FIXED_REALISATIONS))


def _dimension(factor: Process) -> int:
    """Return the dimension of the space that a factor's updates span."""
    updates = factor.numeric().lag_updates(factor.state_count)
    return int(np.linalg.matrix_rank(updates.reshape(-1, factor.state_count), tol=1e-10))


def _overlap(first: Floats, second: Floats) -> float:
    """Return the mean squared cosine of the principal angles between two orthonormal bases."""
    angles = min(first.shape[1], second.shape[1])
    return ((first.T @ second) ** 2).sum() / max(1, angles)


def _scatter(stream: torch.Tensor) -> Floats:
    rows = centred(stream).flatten(0, -2)
    return to_numpy(rows.T @ rows)


def joint_span(bases: list[Floats]) -> Floats:
    """Return an orthonormal basis of all that some bases span."""
    stacked = np.hstack(bases)
    return scipy.linalg.orth(stacked) if stacked.size else stacked


def _describe_subspaces(subspaces: FactorSubspaces, _: Measured) -> Document:
    meaning = "A factor's subspace is the part of the stream that varies when only that factor's tokens do."
    return Document([], details=[Section("The factors' subspaces", [meaning, *subspaces._blocks()])])


_KEYS = {f"subspace_{key}": key for key in ("overlap", "explained", "explained_together")}
SUBSPACES = of_one_layer("subspaces", factor_subspaces, _KEYS, _describe_subspaces)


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
    mixed = subject.layer.pattern(tokens) @ subject.model.values(tokens)
    mixed = mixed.transpose(0, 1).flatten(1, 2)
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


def _describe_writes(writes: OVWrites, found: Measured) -> Document:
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


OV = of_one_layer("ov", ov_writes, {"ov_writes": ""}, _describe_writes)
