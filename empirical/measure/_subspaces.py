"""Each factor's subspace of the residual stream, and what the heads write into it (Appendix E)."""

import itertools
from dataclasses import dataclass

import numpy as np
import scipy.linalg
import torch

from empirical._model.transformer import Transformer
from empirical.measure import _data
from spectral._support import Floats

_FIXED_REALISATIONS = 8


@dataclass(frozen=True)
class FactorSubspaces:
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


@dataclass(frozen=True)
class OVWrites:
    """Shares have a column for each factor and a last one for the rest. They sum to 1 for orthogonal subspaces."""

    from_weights: Floats
    """(heads, factors + 1): Eq. 30, with OV = W_V W_O."""
    realised: Floats
    """(heads, factors + 1): Eq. 32, on real sequences."""
    cosines: Floats
    """(factors, heads, heads): Eq. 33. Near -1, two heads write into that factor with opposite signs."""


@torch.no_grad()
def factor_subspaces(model: Transformer, process: object) -> FactorSubspaces:
    """The top principal components of `resid_mid` while one factor varies and the others are held fixed (Eq. 29).

    The stream is centred at each position. Eight fixed realisations are pooled, so no single one tilts the result.
    """
    factored = _data.process_of(model, process)
    tokens = _data.fit_and_test(model, factored)[0]
    tokens = tokens[: len(tokens) - len(tokens) % _FIXED_REALISATIONS]
    subtokens = factored.split(tokens[:, 1:].cpu().numpy())
    bases, explained = [], []
    for n, factor in enumerate(factored.factors):
        varied = np.tile(subtokens[:, :_FIXED_REALISATIONS], (1, len(tokens) // _FIXED_REALISATIONS, 1))
        varied[n] = subtokens[n]
        stream = model.resid_mid(torch.cat([tokens[:, :1], torch.from_numpy(factored.join(varied)).to(tokens)], 1))
        variances, directions = np.linalg.eigh(_scatter(stream.unflatten(0, (-1, _FIXED_REALISATIONS))))
        updates = factor.numeric().lag_updates(factor.state_count)
        dimension = np.linalg.matrix_rank(updates.reshape(-1, factor.state_count), tol=1e-10)
        bases.append(directions[:, ::-1][:, :dimension].copy())
        explained.append(variances[::-1][:dimension].sum() / (variances.sum() or np.nan))

    scatter, span = _scatter(model.resid_mid(tokens)), _joint_span(bases)
    overlaps = [
        ((a.T @ b) ** 2).sum() / max(1, min(a.shape[1], b.shape[1])) for a, b in itertools.product(bases, bases)
    ]
    together = float(np.trace(span.T @ scatter @ span) / (np.trace(scatter) or np.nan))
    return FactorSubspaces(bases, np.array(explained), together, np.reshape(overlaps, (len(bases), -1)))


@torch.no_grad()
def ov_writes(model: Transformer, process: object, subspaces: FactorSubspaces | None = None) -> OVWrites:
    """Where each head writes (Eqs. 30 to 33). A head that writes nothing has NaN."""
    factored = _data.process_of(model, process)
    bases = (subspaces or factor_subspaces(model, factored)).bases
    folded = model.weights["ln1_w"][:, None] * model.weights["W_V"]  # So that folding LayerNorm changes nothing.
    circuits = _data.to_numpy((folded - folded.mean(1, keepdim=True)) @ model.weights["W_O"])
    outputs = _data.head_outputs(model, _data.fit_and_test(model, factored)[1]).transpose(0, 1).flatten(1, 2)

    def shares(scatters: Floats) -> Floats:
        inside = np.stack([np.trace(b.T @ scatters @ b, axis1=1, axis2=2) for b in [*bases, _joint_span(bases)]], 1)
        inside /= _nonzero(np.trace(scatters, axis1=1, axis2=2))[:, None]
        return np.column_stack([inside[:, :-1], 1 - inside[:, -1]])

    restricted = [(circuits @ basis).reshape(len(circuits), -1) for basis in bases]
    units = [maps / _nonzero(np.linalg.norm(maps, axis=1))[:, None] for maps in restricted]
    cosines = np.stack([unit @ unit.T for unit in units])
    return OVWrites(shares(circuits.mT @ circuits), shares(_data.to_numpy(outputs.mT @ outputs)), cosines)


def _scatter(stream: torch.Tensor) -> Floats:
    rows = _data.centred(stream).flatten(0, -2)
    return _data.to_numpy(rows.T @ rows)


def _joint_span(bases: list[Floats]) -> Floats:
    stacked = np.hstack(bases)
    return scipy.linalg.orth(stacked) if stacked.size else stacked


def _nonzero(values: Floats) -> Floats:
    return np.where(values > 0, values, np.nan)
