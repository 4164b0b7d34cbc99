"""Each head's own attention pattern by lag, and how well it alone matches a factor (Figures 4 and 6)."""

from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes

from empirical._model.transformer import Transformer
from empirical.measure._attention import SCORED_LAGS
from empirical.measure._axes import finish, head_label
from empirical.measure._data import OneLayer
from empirical.measure._results import Plotted, r_squared, table_by_lag, to_numpy
from spectral._input import ProcessLike
from spectral._support import Block, Floats

_PARITIES = {"all": (0, 1), "even": (0,), "odd": (1,)}


@dataclass(frozen=True, repr=False)
class RawAttention(Plotted):
    """The attention patterns themselves, averaged over sequences."""

    profiles: Floats
    """(heads, lags): the mean weight at each lag from 0, leaving out BOS."""
    bos: Floats
    """(heads, positions): the weight on BOS (Eq. 27). It is 0 for a model without one."""
    r2: Floats
    """(heads, factors): the best R^2 of a profile against |zeta|^k on all, even or odd lags, with a fitted scale."""
    best_pattern: list[list[str]]
    """Which of the three that was, or "none"."""
    r2_all_lags: Floats
    """(heads, factors): the R^2 against the plain decay alone (Figure 6). It is NaN for a mode that never decays."""

    def _display(self) -> list[Block]:
        rows = {f"head {head}": profile for head, profile in enumerate(self.profiles, start=1)}
        return [table_by_lag("Each head's mean attention on the token at each lag", rows)]

    def _draw(self, axes: Axes) -> None:
        for head, profile in enumerate(self.profiles):
            axes.plot(profile, "o-", markersize=4, label=head_label(head))
        finish(axes, "lag", "mean attention")


def raw_attention(model: Transformer, process: ProcessLike) -> RawAttention:
    """Measure each head's lag profile, and how well it alone matches a factor on lags 1 to 6 (Figure 4).

    Args:
        model: A transformer of one layer.
        process: One or more processes, or the eigenvalues of Mess3 factors with q = 0.6.

    Returns:
        The profiles, and their fits to each factor's decay.

    Raises:
        InputError: If the model has several layers, or its vocabulary does not fit the process.

    >>> import conic, empirical
    >>> model = empirical.compile_cover(conic.solve([-0.5], first_lag=1))
    >>> sorted(raw_attention(model, [-0.5]).best_pattern)
    [['even'], ['odd']]
    """
    subject = OneLayer.of(model, process)
    pattern = to_numpy(subject.layer.pattern(subject.scoring.tokens).mean(0))
    among_tokens = pattern[:, subject.first :, subject.first :]
    lags = subject.trial.length
    profiles = np.stack([among_tokens.diagonal(-lag, 1, 2).mean(1) for lag in range(lags)], 1)
    decays = [np.linalg.norm(factor.numeric().lag_updates(lags), axis=(1, 2)) for factor in subject.process.factors]
    fits = [[_fits(profile, decay) for decay in decays] for profile in profiles]
    return RawAttention(
        profiles=profiles,
        bos=pattern[:, :, 0] * subject.trial.has_bos,
        r2=np.array([[max(fit.values(), default=np.nan) for fit in head] for head in fits]),
        best_pattern=[[max(fit, key=fit.__getitem__, default="none") for fit in head] for head in fits],
        r2_all_lags=np.array([[fit.get("all", np.nan) for fit in head] for head in fits]),
    )


def _fits(profile: Floats, decay: Floats) -> dict[str, float]:
    """Return the R^2 of a profile against the best multiple of a decay, for each choice of lags that has one."""
    lags = np.arange(len(profile))[1 : SCORED_LAGS + 1]
    fits = {}
    for name, parities in _PARITIES.items():
        shape = decay[lags] * np.isin(lags % 2, parities)
        if len(lags) >= 3 and shape @ shape > 1e-20:
            fits[name] = r_squared(shape * (shape @ profile[lags]) / (shape @ shape), profile[lags])
    fits = {name: r2 for name, r2 in fits.items() if np.isfinite(r2)}
    if fits and np.allclose(decay[lags], decay[1], rtol=1e-9, atol=0):
        # A constant has the R^2 0 whatever the profile, so only a parity that beats it says anything.
        return {name: r2 for name, r2 in fits.items() if name != "all" and r2 > 0}
    return fits
