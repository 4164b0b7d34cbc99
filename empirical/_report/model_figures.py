"""The figures that any model has: its KL, its probes, its lag kernels and their course over training."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from empirical._analysis.findings import head_names
from empirical._analysis.results import Analysis
from empirical._report.panels import panels
from empirical.measure._axes import finish
from empirical.measure._kernels import SHOWN_LAGS
from empirical.measure._prediction import KL_FLOOR, ModelLoss
from empirical.measure._probes import evenly_spaced
from spectral._figures import draw_beliefs

_SHOWN_HEADS = 12
_SHOWN_LAYERS = 4


def kl_by_position(prediction: ModelLoss) -> Figure:
    """Draw the KL at each position, beside the cost of ignoring the context."""
    figure, ((axes,),) = panels(1, 1, 6.5, 2.9)
    prediction.plot(axes)
    axes.legend(fontsize=8, loc="center left", bbox_to_anchor=(1, 0.5))
    return figure


def probes(analysis: Analysis) -> Figure:
    """Draw the probes against their controls, and the causal test."""
    figure, ((scores, writes),) = panels(1, 2, 4.8, 3.5)
    analysis.probes.plot(scores)
    analysis.causal.plot(writes)
    return figure


def probe_geometry(analysis: Analysis) -> Figure:
    """Draw each factor's true beliefs, and beside them what some layers' probes read."""
    result, layers = analysis.probes, analysis.architecture.layers
    columns = {"true belief": result.truth}
    columns |= {f"layer {layer + 1}": result.recovered[layer] for layer in evenly_spaced(layers, _SHOWN_LAYERS)}
    if layers > 1:
        columns["layers joined"] = result.recovered[-1]
    factors = analysis.process.factors
    figure, grid = panels(len(factors), len(columns), 2.1, 2.2)
    ends = np.cumsum([factor.state_count for factor in factors])
    for n, (row, factor) in enumerate(zip(grid, factors, strict=True)):
        states = slice(ends[n] - factor.state_count, ends[n])
        for axes, (title, points) in zip(row, columns.items(), strict=True):
            draw_beliefs(axes, points[:, states], result.truth[:, states])
            axes.set_title(f"factor {n + 1}, {title}" if len(factors) > 1 else title, fontsize=9)
    return figure


def kernels(analysis: Analysis) -> Figure:
    """Draw a row for each factor: the heads' kernels, the streams', and the output's."""
    result = analysis.kernels
    figure, grid = panels(len(analysis.process.factors), 3, 4.1, 3.4)
    for n, (heads, streams, output) in enumerate(grid):
        _head_kernels(heads, analysis, n)
        result.plot(streams, factor=n)
        streams.set_title(f"factor {n + 1}: {analysis.process.factors[n].name}", fontsize=10, parse_math=False)
        output.plot(result.output[n, :SHOWN_LAGS], ".-", color="black", label="model")
        output.plot(result.bayes[n, :SHOWN_LAGS], "+", color="darkorange", ms=9, label="Bayes")
        finish(output, "lag", "kernel of the output")
    return figure


def over_training(analysis: Analysis) -> Figure:
    """Draw the KL, the probes and the first factor's output kernel against the step."""
    figure, ((loss, scores, output),) = panels(1, 3, 4.1, 3.4)
    course = analysis.checkpoints
    steps = [point.step for point in course]
    loss.semilogy(steps, [max(point.prediction.kl, KL_FLOOR) for point in course], ".-", color="black", label="model")
    if untrained := analysis.prediction.untrained_positions:
        trained = [np.delete(point.prediction.by_position, untrained).mean() for point in course]
        loss.semilogy(steps, trained, ".-", color="0.6", label="its trained positions")
    for layer in evenly_spaced(analysis.architecture.layers, _SHOWN_LAYERS):
        scores.plot(steps, [point.probes.belief_r2[layer] for point in course], ".-", label=f"layer {layer + 1}")
    scores.plot(steps, [point.probes.belief_r2_joined for point in course], ".--", color="black", label="joined")
    scores.axhline(analysis.probes.controls.tokens, color="0.4", linestyle=":", label="control: tokens")
    for lag, target in enumerate(analysis.kernels.bayes[0, :4]):
        output.plot(
            steps, [point.kernels.output[0, lag] for point in course], ".-", color=f"C{lag}", label=f"lag {lag}"
        )
        output.axhline(target, color=f"C{lag}", linestyle=":")

    first = min(step for step in steps if step)
    labels = ("KL to Bayes (nats)", "R\u00b2 of the Bayes belief", "kernel of the output")
    for axes, label in zip((loss, scores, output), labels, strict=True):
        if steps[-1] > 30 * first:
            axes.set_xscale("symlog", linthresh=10 ** np.floor(np.log10(first)), linscale=0.3)
        axes.set(xlabel="step", ylabel=label, xlim=(steps[0], steps[-1]))
        axes.legend(fontsize=8)
    return figure


def _head_kernels(axes: Axes, analysis: Analysis, factor: int) -> None:
    """Draw the kernels of the heads that carry most of a factor, as a map of head against lag."""
    strongest = np.sort(np.argsort(-analysis.kernels.coupling[:, factor])[:_SHOWN_HEADS])
    values = np.concatenate(analysis.kernels.head)[strongest, factor, :SHOWN_LAGS]
    limit = max(np.abs(np.nan_to_num(values)).max(), 0.05)
    image = axes.imshow(values, cmap="RdBu", vmin=-limit, vmax=limit, aspect="auto")
    names = head_names(analysis)
    axes.set_yticks(range(len(strongest)), [names[head] for head in strongest], fontsize=8)
    axes.set_title("heads" if len(strongest) == len(names) else f"the {len(strongest)} strongest heads", fontsize=10)
    axes.set_xlabel("lag")
    axes.locator_params(axis="x", integer=True, min_n_ticks=1)
    axes.figure.colorbar(image, ax=axes, pad=0.02)
