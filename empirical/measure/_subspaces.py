"""Each factor's subspace of the residual stream, and what the heads write into it (Appendix E)."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.linalg
import torch
from matplotlib.axes import Axes

from empirical._model.transformer import Transformer
from empirical.measure._axes import factor_colour, finish
from empirical.measure._data import OneLayer, centred
from empirical.measure._results import Plotted, Result, factor_columns, numbered_rows, to_numpy
from spectral import Process
from spectral._input import ProcessLike
from spectral._support import Block, Floats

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

    @property
    def overlap(self) -> float:
        """The mean over pairs of factors, and 0 for one factor."""
        pairs = self.overlaps[np.triu_indices(len(self.bases), 1)]
        return float(pairs.mean()) if len(pairs) else 0.0

    def _numbers(self) -> dict[str, Any]:
        return super()._numbers() | {"overlap": self.overlap}

    def _display(self) -> list[Block]:
        text = (
            f"The factors' subspaces hold {self.explained_together:.1%} of the variance of the stream after attention."
        )
        if len(self.bases) > 1:
            text += f" Their overlap is {self.overlap:.3f}, from 0 if they are at right angles to 1 if they coincide."
        return [text]


@dataclass(frozen=True, repr=False)
class OVWrites(Plotted):
    """Shares have a column for each factor and a last one for the rest. They sum to 1 for orthogonal subspaces."""

    from_weights: Floats
    """(heads, factors + 1): Eq. 30, with OV = W_V W_O."""
    realised: Floats
    """(heads, factors + 1): Eq. 32, on real sequences."""
    cosines: Floats
    """(factors, heads, heads): Eq. 33. Near -1, two heads write into that factor with opposite signs."""

    def _display(self) -> list[Block]:
        title = "The share of each head's output that lies in each factor's subspace"
        return [numbered_rows(title, "head", self._realised_shares())]

    def _draw(self, axes: Axes) -> None:
        heads = range(1, len(self.realised) + 1)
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


def factor_subspaces(model: Transformer, process: ProcessLike) -> FactorSubspaces:
    """Find the top principal components of `resid_mid` while one factor varies and the others are fixed (Eq. 29).

    The stream is centred at each position. Eight fixed realisations are pooled, so no single one tilts the result.

    Args:
        model: A transformer of one layer.
        process: One or more processes, or the eigenvalues of Mess3 factors with q = 0.6.

    Returns:
        A basis for each factor, the variance that they explain, and how far they overlap.

    Raises:
        InputError: If the model has several layers, or its vocabulary does not fit the process.

    >>> import conic, empirical
    >>> subspaces = factor_subspaces(empirical.compile_cover(conic.solve([0.7, -0.5])), [0.7, -0.5])
    >>> [basis.shape[1] for basis in subspaces.bases], round(subspaces.overlap, 3)
    ([2, 2], 0.0)
    """
    subject = OneLayer.of(model, process)
    bases, explained = principal_subspaces(subject)
    scatter, span = _scatter(subject.layer.resid_mid(subject.fitting.tokens)), _joint_span(bases)
    return FactorSubspaces(
        bases=bases,
        explained=np.array(explained),
        explained_together=float(np.trace(span.T @ scatter @ span) / (np.trace(scatter) or np.nan)),
        overlaps=np.array([[_overlap(first, second) for second in bases] for first in bases]),
    )


def ov_writes(model: Transformer, process: ProcessLike, subspaces: FactorSubspaces | None = None) -> OVWrites:
    """Measure into which factor's subspace each head writes (Eqs. 30 to 33).

    Args:
        model: A transformer of one layer.
        process: One or more processes, or the eigenvalues of Mess3 factors with q = 0.6.
        subspaces: The result of `factor_subspaces`, to save measuring it again.

    Returns:
        The shares and the cosines. A head that writes nothing has NaN.

    Raises:
        InputError: If the model has several layers, or its vocabulary does not fit the process.

    >>> import conic, empirical
    >>> writes = ov_writes(empirical.compile_cover(conic.solve([-0.5], first_lag=1)), [-0.5])
    >>> round(float(writes.cosines[0, 0, 1]), 3)
    -1.0
    """
    subject = OneLayer.of(model, process)
    bases, weights = (subspaces or factor_subspaces(model, subject.process)).bases, subject.model.weights
    folded = weights["ln1_w"][:, None] * weights["W_V"]  # So that folding LayerNorm changes nothing.
    if model.architecture.layer_norm:
        folded = folded - folded.mean(1, keepdim=True)
    circuits = to_numpy(folded @ weights["W_O"])
    tokens, output_map = subject.scoring.tokens, to_numpy(weights["W_O"])
    mixed = (subject.layer.pattern(tokens) @ subject.model.values(tokens)).transpose(0, 1).flatten(1, 2)
    return OVWrites(
        from_weights=_shares(circuits.mT @ circuits, bases),
        realised=_shares(output_map.mT @ to_numpy(mixed.mT @ mixed) @ output_map, bases),
        cosines=np.stack([_cosines(circuits @ basis) for basis in bases]),
    )


def principal_subspaces(subject: OneLayer) -> tuple[list[Floats], list[float]]:
    """Return each factor's basis, and the share of the variance that it explains while only that factor varies."""
    bases, explained = [], []
    for n, factor in enumerate(subject.process.factors):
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
    stream = subject.layer.resid_mid(torch.cat([any_bos, torch.from_numpy(subject.process.join(varied))], 1))
    return stream.unflatten(0, (samples, _FIXED_REALISATIONS))


def _dimension(factor: Process) -> int:
    """Return the dimension of the space that a factor's updates span."""
    updates = factor.numeric().lag_updates(factor.state_count)
    return int(np.linalg.matrix_rank(updates.reshape(-1, factor.state_count), tol=1e-10))


def _overlap(first: Floats, second: Floats) -> float:
    """Return the mean squared cosine of the principal angles between two orthonormal bases."""
    return ((first.T @ second) ** 2).sum() / max(1, min(first.shape[1], second.shape[1]))


def _shares(scatters: Floats, bases: list[Floats]) -> Floats:
    """Return the share of each head's scatter matrix that lies in each basis, and last the share outside them all."""
    totals = _nonzero(np.trace(scatters, axis1=1, axis2=2))

    def inside(basis: Floats) -> Floats:
        return np.trace(basis.T @ scatters @ basis, axis1=1, axis2=2) / totals

    return np.column_stack([*map(inside, bases), 1 - inside(_joint_span(bases))])


def _cosines(maps: Floats) -> Floats:
    """Return the cosine between each two heads' maps, taken as long vectors."""
    vectors = maps.reshape(len(maps), -1)
    units = vectors / _nonzero(np.linalg.norm(vectors, axis=1))[:, None]
    return units @ units.T


def _scatter(stream: torch.Tensor) -> Floats:
    rows = centred(stream).flatten(0, -2)
    return to_numpy(rows.T @ rows)


def _joint_span(bases: list[Floats]) -> Floats:
    stacked = np.hstack(bases)
    return scipy.linalg.orth(stacked) if stacked.size else stacked


def _nonzero(values: Floats) -> Floats:
    return np.where(values > 0, values, np.nan)
