"""The figures of the paper's measurements of one layer."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from empirical._report.panels import finish, panels
from empirical.measure._attention import EffectiveAttention
from empirical.measure._dynamics import TrainingDynamics
from empirical.measure._geometry import Geometry
from empirical.measure._interventions import ABLATION_FLOOR, LagAblation, QKInterventions
from empirical.measure._patterns import RawAttention
from empirical.measure._subspaces import OVWrites
from spectral import FactoredProcess
from spectral._figures import draw_beliefs

_MAX_PANELS = 6  # Heads beyond this many get no geometry panel and no legend entry.


def effective_attention(attention: EffectiveAttention, control: EffectiveAttention, process: FactoredProcess) -> Figure:
    """Draw each factor's alpha by head, against the theory and an untrained model."""
    figure, grid = panels(1, len(attention.theory), 4.8, 3.6)
    lags = np.arange(1, attention.theory.shape[1])
    for n, axes in enumerate(grid[0]):
        for h, alpha in enumerate(attention.per_head[:, n]):
            axes.plot(lags, alpha[1:], ".-", linewidth=0.9, alpha=0.7, label=_head_label(h))
        axes.plot(lags, control.alpha[n, 1:], ":", color="0.5", label="untrained model")
        axes.plot(lags, attention.alpha[n, 1:], "-", color="black", linewidth=2, label="sum of heads")
        axes.plot(
            lags, attention.theory[n, 1:], "o", color="crimson", markerfacecolor="none", ms=9, label="theory (Eq. 3)"
        )
        axes.plot(lags, attention.wiener[n, 1:], "x", color="teal", ms=7, label="best linear (Wiener)")
        axes.set_title(f"factor {n + 1}: {process.factors[n].name}", fontsize=10, parse_math=False)
        finish(axes, "lag", "effective attention \u03b1", legend=not n)
    return figure


def raw_attention(raw: RawAttention) -> Figure:
    """Draw each head's attention by lag, and on BOS by position."""
    figure, ((by_lag, on_bos),) = panels(1, 2)
    for h, (profile, bos) in enumerate(zip(raw.profiles, raw.bos, strict=True)):
        by_lag.plot(profile, "o-", markersize=4, label=_head_label(h))
        on_bos.plot(range(1, len(bos)), bos[1:], "o-", markersize=4)
    finish(by_lag, "lag", "mean attention", legend=True)
    finish(on_bos, "position", "attention on BOS")
    return figure


def ov_writes(ov: OVWrites) -> Figure:
    """Draw each head's write shares, and the cosines between heads."""
    factors, heads, _ = ov.cosines.shape
    figure, grid = panels(1, 1 + factors, 3.6, 3.2)
    bottom, names = np.zeros(heads), [*(f"factor {n + 1}" for n in range(factors)), "elsewhere"]
    for n, (shares, name) in enumerate(zip(np.nan_to_num(ov.realised).T, names, strict=True)):
        grid[0, 0].bar(
            range(1, heads + 1), shares, bottom=bottom, label=name, color="0.8" if n == factors else f"C{n + 4}"
        )
        bottom += shares
    finish(grid[0, 0], "head", "share of realised writes", legend=True)
    for n, axes in enumerate(grid[0, 1:]):
        axes.imshow(ov.cosines[n], vmin=-1, vmax=1, cmap="RdBu", extent=(0.5, heads + 0.5, heads + 0.5, 0.5))
        for (i, j), cosine in np.ndenumerate(ov.cosines[n]) if heads <= _MAX_PANELS else ():
            colour = "white" if abs(cosine) > 0.6 else "black"
            axes.text(j + 1, i + 1, f"{cosine:.2f}", ha="center", va="center", color=colour, fontsize=9)
        axes.set(title=f"signed cosine, factor {n + 1}", xlabel="head", ylabel="head")
        axes.locator_params(integer=True, min_n_ticks=1)
    return figure


def interventions(qk: QKInterventions, removal: LagAblation) -> Figure:
    """Draw the rise in loss under each shuffle, and without the long lags."""
    figure, ((shuffles, ablation),) = panels(1, 2)
    bars = shuffles.bar(["tokens", "positions", "within lag"], [qk.tokens, qk.positions, qk.within_lag], color="0.45")
    shuffles.bar_label(bars, fmt="%.1e")
    shuffles.set(xlabel="what is shuffled", ylabel="rise in loss (nats)", ymargin=0.12)
    ablation.set_ylim(ABLATION_FLOOR / 200, 3 * max(removal.rise.max(), ABLATION_FLOOR))
    for n, rise in enumerate(removal.rise):
        shown = np.maximum(rise, ABLATION_FLOOR / 100)
        ablation.semilogy(range(1, len(rise) + 1), shown, "o-", color=f"C{n + 4}", label=f"factor {n + 1}")
    ablation.axhline(ABLATION_FLOOR, color="0.3", linestyle=":", label="floor")
    ablation.set(xlabel="shortest lag removed", ylabel="rise in loss (nats)")
    ablation.locator_params(axis="x", integer=True, min_n_ticks=1)
    ablation.legend(fontsize=8)
    return figure


def geometry(geometries: Sequence[Geometry]) -> Figure:
    """Draw the beliefs that each part of the stream gives."""
    shown = [g for i, g in enumerate(geometries) if i < _MAX_PANELS or not g.source.startswith("head")]
    figure, grid = panels(len(shown[0].truth), len(shown), 2.6, 2.7)
    for column, result in zip(grid.T, shown, strict=True):
        for n, axes in enumerate(column):
            draw_beliefs(axes, result.recovered[n], result.truth[n])
            axes.set_title(
                f"factor {n + 1}, {result.source}\n{result.target}, R\u00b2 = {result.r2[n]:.3f}", fontsize=9
            )
    return figure


def dynamics(result: TrainingDynamics) -> Figure:
    """Draw each factor's KL and each head's write energy against the step."""
    factors = result.factor_kl.shape[-1]
    figure, grid = panels(1, 1 + factors, 3.8, 3.2)
    for n in range(factors):
        _band(grid[0, 0], result.steps, result.factor_kl[:, :, n], f"factor {n + 1}", f"C{n + 4}")
        for h in range(result.energy.shape[2]):
            label = f"head {chr(ord('A') + h)}" if h < _MAX_PANELS else None
            _band(grid[0, n + 1], result.steps, result.energy[:, :, h, n], label, f"C{h}")
        grid[0, n + 1].set(ylabel=f"energy written into factor {n + 1}", ylim=(0, None))
    grid[0, 0].set(ylabel="KL to Bayes", yscale="log")
    for axes in grid[0]:
        axes.set_xscale("symlog", linthresh=10 ** np.floor(np.log10(result.steps[1])), linscale=0.3)
        axes.set(xlabel="step", xlim=(0, result.steps[-1]))
        axes.legend(fontsize=8)
    return figure


def _band(axes: Axes, steps: list[int], values: Any, label: str | None, colour: str) -> None:
    axes.plot(steps, values.mean(0), ".-", color=colour, label=label)
    axes.fill_between(steps, values.min(0), values.max(0), color=colour, alpha=0.2, linewidth=0)


def _head_label(head: int) -> str | None:
    return f"head {head + 1}" if head < _MAX_PANELS else None
