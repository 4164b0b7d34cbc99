"""The figures of the paper's measurements of one layer."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from empirical._report.panels import panels
from empirical.measure._attention import EffectiveAttention
from empirical.measure._axes import MAX_NAMED_HEADS, finish
from empirical.measure._dynamics import TrainingDynamics, draw_course
from empirical.measure._geometry import Geometry
from empirical.measure._interventions import LagAblation, QKInterventions
from empirical.measure._patterns import RawAttention
from empirical.measure._subspaces import OVWrites
from spectral import FactoredProcess


def effective_attention(attention: EffectiveAttention, control: EffectiveAttention, process: FactoredProcess) -> Figure:
    """Draw each factor's alpha by head, against the theory and an untrained model."""
    figure, grid = panels(1, len(attention.theory), 4.8, 3.6)
    for n, axes in enumerate(grid[0]):
        lags = range(1, attention.theory.shape[1])
        axes.plot(lags, control.alpha[n, 1:], ":", color="0.5", label="untrained model")
        attention.plot(axes, n)
        axes.get_legend().set_visible(not n)
        axes.set_title(f"factor {n + 1}: {process.factors[n].name}", fontsize=10, parse_math=False)
    return figure


def raw_attention(raw: RawAttention) -> Figure:
    """Draw each head's attention by lag, and on BOS by position."""
    figure, ((by_lag, on_bos),) = panels(1, 2)
    raw.plot(by_lag)
    for bos in raw.bos:
        on_bos.plot(range(1, len(bos)), bos[1:], "o-", markersize=4)
    finish(on_bos, "position", "attention on BOS", legend=False)
    return figure


def ov_writes(ov: OVWrites) -> Figure:
    """Draw each head's write shares, and the cosines between heads."""
    factors, heads, _ = ov.cosines.shape
    figure, grid = panels(1, 1 + factors, 3.6, 3.2)
    ov.plot(grid[0, 0])
    for n, axes in enumerate(grid[0, 1:]):
        axes.imshow(ov.cosines[n], vmin=-1, vmax=1, cmap="RdBu", extent=(0.5, heads + 0.5, heads + 0.5, 0.5))
        for (i, j), cosine in np.ndenumerate(ov.cosines[n]) if heads <= MAX_NAMED_HEADS else ():
            colour = "white" if abs(cosine) > 0.6 else "black"
            axes.text(j + 1, i + 1, f"{cosine:.2f}", ha="center", va="center", color=colour, fontsize=9)
        axes.set(title=f"signed cosine, factor {n + 1}", xlabel="head", ylabel="head")
        axes.locator_params(integer=True, min_n_ticks=1)
    return figure


def interventions(qk: QKInterventions, removal: LagAblation) -> Figure:
    """Draw the rise in loss under each shuffle, and without the long lags."""
    figure, ((shuffles, ablation),) = panels(1, 2)
    qk.plot(shuffles)
    removal.plot(ablation)
    return figure


def geometry(geometries: Sequence[Geometry]) -> Figure:
    """Draw the beliefs that each part of the stream gives."""
    shown = [g for i, g in enumerate(geometries) if i < MAX_NAMED_HEADS or not g.source.startswith("head")]
    figure, grid = panels(len(shown[0].truth), len(shown), 2.6, 2.7)
    for column, result in zip(grid.T, shown, strict=True):
        for n, axes in enumerate(column):
            result.plot(axes, n)
    return figure


def dynamics(result: TrainingDynamics) -> Figure:
    """Draw each factor's KL and each head's write energy against the step."""
    heads, factors = result.energy.shape[2:]
    figure, ((losses, *by_factor),) = panels(1, 1 + factors, 3.8, 3.2)
    result.plot(losses)
    # A legend skips a label that starts with an underscore.
    labels = [f"head {chr(ord('A') + h)}" if h < MAX_NAMED_HEADS else f"_{h}" for h in range(heads)]
    for n, axes in enumerate(by_factor):
        draw_course(axes, result.steps, {label: (result.energy[:, :, h, n], f"C{h}") for h, label in enumerate(labels)})
        axes.set(ylabel=f"variance written for factor {n + 1}", ylim=(0, None))
    return figure
