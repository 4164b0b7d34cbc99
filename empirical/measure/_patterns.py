"""Each head's own attention pattern by lag, and how well it alone matches a factor (Figures 4 and 6)."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from empirical._checkpoints.opening import ModelLike
from empirical.measure._attention import SCORED_LAGS
from empirical.measure._figures import finish, head_label, panels
from empirical.measure._measurement import Measured, nudge, of_one_layer
from empirical.measure._one_layer import OneLayer
from empirical.measure._regression import r_squared, to_numpy
from empirical.measure._results import Plotted, by_factor, head_names, table_by_lag, table_of
from spectral import ProcessLike
from spectral._support import Block, Document, Floats, Picture, Section

_PARITIES = {"all": (0, 1), "even": (0,), "odd": (1,)}


@dataclass(frozen=True, repr=False)
class RawAttention(Plotted):
    """The attention patterns themselves, averaged over sequences."""

    profiles: Floats
    """(heads, lags): the mean weight at each lag from 0, leaving out BOS."""
    bos: Floats
    """(heads, positions): the weight on any BOS. It stands for Eq. 27, whose gamma cannot be told from an intercept."""
    r2: Floats
    """(heads, factors): the best R^2 of a profile against |zeta|^k on all, even or odd lags, with a fitted scale."""
    best_pattern: list[list[str]]
    """Which of the three that was, or "none"."""
    r2_all_lags: Floats
    """(heads, factors): the R^2 against the plain decay alone (Figure 6). It is NaN for a mode that never decays."""

    def _blocks(self) -> list[Block]:
        rows = dict(zip(head_names([len(self.profiles)]), self.profiles, strict=True))
        return [table_by_lag("Each head's mean attention on the token at each lag", rows)]

    def _draw(self, axes: Axes) -> None:
        for head, profile in enumerate(self.profiles):
            axes.plot(profile, "o-", markersize=4, label=head_label(head))
        finish(axes, "lag", "mean attention")


def raw_attention(model: ModelLike, process: ProcessLike) -> RawAttention:
    """Return each head's lag profile in a `model`, and its fit on lags 1 to 6 to each factor of a `process`."""
    subject = OneLayer.of(model, process)
    pattern = to_numpy(subject.layer.pattern(subject.scoring.tokens).mean(0))
    among_tokens = pattern[:, subject.first :, subject.first :]
    lags = subject.trial.length
    at_each_lag = [among_tokens.diagonal(-lag, 1, 2).mean(1) for lag in range(lags)]
    profiles = np.stack(at_each_lag, 1)
    updates = (factor.numeric().lag_updates(lags) for factor in subject.oracle.factors)
    decays = [np.linalg.norm(by_lag, axis=(1, 2)) for by_lag in updates]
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


def _describe(raw: RawAttention, found: Measured) -> Document:
    best = by_factor(np.fmax.reduce(raw.r2_all_lags))
    best = best and (
        f"The attention of the best single head, freely rescaled, follows the theory's decay with R\u00b2 {best}, or "
        f"{by_factor(np.fmax.reduce(raw.r2))} if it may keep to the even or the odd lags."
    )
    picture = Picture(
        "raw-attention",
        lambda: _figure(raw),
        caption="Left: each head's mean attention by lag. Right: what it leaves on BOS, which carries no information.",
        look_for="A smooth decay, or a zigzag that keeps to the even or the odd lags. Zigzags are one way for two "
        "heads to make an alternating weight. Attention on BOS falls as there are more tokens to attend to.",
        source="Figure 4 and Eq. 27",
    )
    heads: dict[str, Iterable[object]] = {"head": head_names([len(raw.profiles)])}
    odd = raw.profiles[:, 1::2].sum(1)
    even = raw.profiles[:, 2::2].sum(1)
    fits = heads | {"share on odd lags": odd / np.maximum(odd + even, 1e-30)}
    for n, patterns in enumerate(zip(*raw.best_pattern, strict=True)):
        fits |= {f"R2, factor {n + 1}": raw.r2[:, n], f"best lags, factor {n + 1}": patterns}
    tables = [
        table_of("How well each head alone follows each factor's decay, on all, even or odd lags", fits, "raw-fit"),
        table_of("", heads | {f"lag {lag}": weights for lag, weights in enumerate(raw.profiles.T)}, "raw-profiles"),
        table_of("", heads | {f"position {place}": weights for place, weights in enumerate(raw.bos.T)}, "bos"),
    ]
    return Document([], details=[Section("The heads' own attention", [best, picture, nudge(found), *tables])])


def _figure(raw: RawAttention) -> Figure:
    figure, ((by_lag, on_bos),) = panels(1, 2)
    raw.plot(by_lag)
    for bos in raw.bos:
        on_bos.plot(range(1, len(bos)), bos[1:], "o-", markersize=4)
    finish(on_bos, "position", "attention on BOS", legend=False)
    return figure


RAW = of_one_layer("raw", raw_attention, {"raw_attention": ""}, _describe)
