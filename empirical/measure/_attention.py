"""Attention by lag: what each head's pattern shows, and what the heads write together."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from empirical._model.transformer import Transformer
from empirical.measure import _data
from spectral import InputError, NumericProcess, Process, wiener_weights
from spectral._support import Floats

SCORED_LAGS = 6
_PATTERNS = {"all": (0, 1), "even": (0,), "odd": (1,)}


@dataclass(frozen=True)
class EffectiveAttention:
    """Effective subspace attention, averaged over positions and tokens. Lags run from 0 to `context - 2`.

    A factor whose tokens say nothing about its state has NaN throughout.
    """

    per_token: list[Floats]
    """For each factor, (heads, lags, subtokens): the mean of Eq. 14 given the lag and the subtoken (Eq. 16)."""
    per_head: Floats
    """(heads, factors, lags): Eq. 14."""
    theory: Floats
    """(factors, lags): what Eq. 5 asks for, which is zeta^k for Mess3."""
    skip: Floats
    """(factors,): the skip connection's share of lag 0. Diagonal attention's is `alpha[:, 0]` (Eq. 28)."""
    readout_r2: Floats
    """(factors,): how well f_n recovers the update from the stream, on sequences that it was not fitted on."""
    update_error: Floats
    """(factors,): the squared error of the whole written vector on lags 1 to 6, relative to that of writing 0."""

    wiener: Floats
    """(factors, lags): the best linear weights, relative to that of lag 0."""

    @property
    def alpha(self) -> Floats:
        """(factors, lags): the sum over heads (Eqs. 6, 7 and 13)."""
        return self.per_head.sum(0)

    def r2(self, last_lags: list[int] | None = None) -> Floats:
        """For each factor, 1 - SSE/SST against the theory on lags 1 to 6, or to its last lag. NaN below three lags."""
        lasts = [SCORED_LAGS] * len(self.theory) if last_lags is None else last_lags
        pairs = [(a[1 : k + 1], t[1 : k + 1]) for a, t, k in zip(self.alpha, self.theory, lasts, strict=True)]
        return np.array([_data.r_squared(*pair) if len(pair[0]) >= 3 else np.nan for pair in pairs])

    def shape_errors(self) -> Floats:
        """(factors, 2): the distance on lags 1 to 6 from the nearest multiple of Eq. 3's weights, and of Wiener's.

        Each is relative to the length of alpha. The regression sets the scale, so only the shape tells them apart.
        """
        alpha = self.alpha[:, None, 1 : SCORED_LAGS + 1]
        shapes = np.stack([self.theory, self.wiener], 1)[..., 1 : SCORED_LAGS + 1]
        lengths = (alpha**2).sum(-1) * (shapes**2).sum(-1)
        return np.sqrt((1 - (alpha * shapes).sum(-1) ** 2 / np.where(lengths > 1e-20, lengths, np.nan)).clip(0))

    def largest_error(self) -> Floats:
        """For each factor, on lags 1 to 6."""
        return np.abs(self.alpha - self.theory)[:, 1 : SCORED_LAGS + 1].max(1)


@dataclass(frozen=True)
class RawAttention:
    """The attention patterns themselves, averaged over sequences."""

    profiles: Floats
    """(heads, lags): the mean weight at each lag from 0, leaving out BOS."""
    bos: Floats
    """(heads, positions): the weight on BOS (Eq. 27)."""
    r2: Floats
    """(heads, factors): the best R^2 of a profile against |zeta|^k on all, even or odd lags, with a fitted scale."""
    best_pattern: list[list[str]]
    """Which of the three that was."""
    r2_all_lags: Floats
    """(heads, factors): the R^2 against the plain decay alone (Figure 6)."""


@torch.no_grad()
def effective_attention(model: Transformer, process: object) -> EffectiveAttention:
    """alpha_n(k) = <f_n(sum_h A v), g_n(z)> / |g_n(z)|^2 (Eqs. 6, 7 and 11 to 14).

    f_n is the linear part of a ridge regression from `resid_mid` to the constrained belief. Values are centred over
    tokens at each position. Where |g(z)| differs between tokens, numerator and denominator are averaged apart.
    """
    factored = _data.process_of(model, process)
    fit, test = _data.fit_and_test(model, factored)
    beliefs = [_data.targets(factored, tokens, NumericProcess.constrained_beliefs) for tokens in (fit, test)]
    f = _data.readout(model.resid_mid(fit), beliefs[0])

    pattern, values = model.pattern(test), _data.centred_values(model, factored, test)
    routed = torch.einsum("bhsk,hkn->bhsn", values.double(), model.weights["W_O"].double() @ f)
    carried = _data.centred(model.resid_pre(test)).double() @ f
    recovered = _data.centred(model.resid_mid(test, pattern)).double() @ f
    subtokens = torch.from_numpy(factored.split(test[:, 1:].cpu().numpy())).to(test.device)
    columns = (_data.by_factor(factored, x) for x in (routed, carried, recovered, _data.centred(beliefs[1])))
    per_token, per_head, *rest = zip(
        *(_factor_attention(pattern, *parts) for parts in zip(factored.factors, subtokens, *columns, strict=True)),
        strict=True,
    )
    wiener = np.array([_relative_wiener(factor, test.shape[1]) for factor in factored.factors])
    return EffectiveAttention(list(per_token), np.stack(per_head, 1), *map(np.array, [*rest, wiener]))


@torch.no_grad()
def raw_attention(model: Transformer, process: object) -> RawAttention:
    """Each head's lag profile, and how well it alone matches a factor on lags 1 to 6 (Figure 4)."""
    factored = _data.process_of(model, process)
    pattern = _data.to_numpy(model.pattern(_data.fit_and_test(model, factored)[1]).mean(0))
    lags = np.arange(model.architecture.context - 1)
    profiles = np.stack([pattern[:, 1:, 1:].diagonal(-k, 1, 2).mean(1) for k in lags], 1)

    scored = lags[1 : SCORED_LAGS + 1]
    scores = np.full((len(profiles), len(factored.factors), len(_PATTERNS)), -np.inf)
    for n, factor in enumerate(factored.factors):
        decay = np.linalg.norm(factor.numeric().lag_updates(len(lags)), axis=(1, 2))[scored]
        for i, parities in enumerate(_PATTERNS.values()):
            candidate = decay * np.isin(scored % 2, parities)
            if len(scored) >= 3 and candidate @ candidate > 1e-20:
                for h, profile in enumerate(profiles[:, scored]):
                    scores[h, n, i] = _data.r_squared(
                        candidate * (candidate @ profile) / (candidate @ candidate), profile
                    )
    best = scores.max(-1)
    names = np.where(np.isfinite(best), np.array(list(_PATTERNS))[scores.argmax(-1)], "none")
    best, plain = (np.where(np.isfinite(r2), r2, np.nan) for r2 in (best, scores[..., 0]))
    return RawAttention(profiles, pattern[:, :, 0], best, names.tolist(), plain)


def _relative_wiener(factor: Process, context: int) -> Floats:
    try:
        weights = wiener_weights(factor, context)
    except InputError:  # Too many tokens and lags.
        return np.full(context - 1, np.nan)
    return weights / (weights[0] or np.nan)


def _factor_attention(
    pattern: Tensor, factor: Process, subtokens: Tensor, routed: Tensor, carried: Tensor, *stream_and_belief: Tensor
) -> tuple[Floats, Floats, Floats, float, float, float]:
    """One factor's part of each field of `EffectiveAttention`."""
    numeric, lags = factor.numeric(), pattern.shape[-1] - 1
    chances, updates = numeric.marginal, numeric.lag_updates(lags)
    one_hot = torch.nn.functional.one_hot(subtokens, factor.token_count).double()

    def mean_by_token(vectors: Tensor) -> Floats:
        """(batch, ..., sources from 1, states) to (..., subtokens, states)."""
        seen = one_hot[:, : vectors.shape[-2]]
        counts = seen.sum((0, 1)).clamp(min=1)[:, None]
        return _data.to_numpy(torch.einsum("bsz,b...sn->...zn", seen, vectors) / counts)

    by_lag = (pattern[:, :, 1:, 1:].diagonal(-k, 2, 3)[..., None] * routed[:, :, 1 : 1 + lags - k] for k in range(lags))
    written = np.stack([mean_by_token(vectors) for vectors in by_lag], 1)  # (heads, lags, subtokens, states)

    g = updates[0]
    lengths = (g * g).sum(-1)
    along_g = chances[:, None] * g / (chances @ lengths or np.nan)
    scored = slice(1, SCORED_LAGS + 1)
    error, size = ((chances[:, None] * x[scored] ** 2).sum() for x in (written.sum(0) - updates, updates))
    return (
        (written * g).sum(-1) / np.where(lengths > 0, lengths, np.nan),
        (written * along_g).sum((-2, -1)),
        (updates * along_g).sum((-2, -1)),
        float((mean_by_token(carried[:, 1:]) * along_g).sum()),
        _data.r_squared(*map(_data.to_numpy, stream_and_belief)),
        float(error / size) if size > 1e-20 else np.nan,
    )
