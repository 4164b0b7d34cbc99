"""Each factor's subspace of the residual stream (Appendix E)."""

from dataclasses import dataclass

import numpy as np
import scipy.linalg
import torch

from empirical._checkpoints.opening import ModelLike
from empirical.measure._measurement import Measured, Measurement, one_layer, oracle
from empirical.measure._one_layer import OneLayer, centred
from empirical.measure._results import Result, to_numpy
from spectral import Process, ProcessLike
from spectral._support import Block, Document, Floats, Section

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
        text = (
            f"The factors' subspaces hold {self.explained_together:.1%} of the variance of the stream after attention."
        )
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
    stream = subject.layer.resid_mid(torch.cat([any_bos, torch.from_numpy(subject.oracle.process.join(varied))], 1))
    return stream.unflatten(0, (samples, _FIXED_REALISATIONS))


def _dimension(factor: Process) -> int:
    """Return the dimension of the space that a factor's updates span."""
    updates = factor.numeric().lag_updates(factor.state_count)
    return int(np.linalg.matrix_rank(updates.reshape(-1, factor.state_count), tol=1e-10))


def _overlap(first: Floats, second: Floats) -> float:
    """Return the mean squared cosine of the principal angles between two orthonormal bases."""
    return ((first.T @ second) ** 2).sum() / max(1, min(first.shape[1], second.shape[1]))


def _scatter(stream: torch.Tensor) -> Floats:
    rows = centred(stream).flatten(0, -2)
    return to_numpy(rows.T @ rows)


def joint_span(bases: list[Floats]) -> Floats:
    """Return an orthonormal basis of all that some bases span."""
    stacked = np.hstack(bases)
    return scipy.linalg.orth(stacked) if stacked.size else stacked


def _describe(subspaces: FactorSubspaces, _: Measured) -> Document:
    meaning = "A factor's subspace is the part of the stream that varies when only that factor's tokens do."
    return Document([], details=[Section("The factors' subspaces", [meaning, *subspaces._blocks()])])


SUBSPACES = Measurement(
    "subspaces",
    [oracle, one_layer],
    lambda subject: factor_subspaces(*subject.one_layer),
    {f"subspace_{key}": key for key in ("overlap", "explained", "explained_together")},
    _describe,
)
