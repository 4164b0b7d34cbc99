"""The figures of a sweep over head counts."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from scipy.special import stdtrit

from empirical._analysis.profiles import Profile, by_heads
from empirical._experiment.gains import TrainedGain
from empirical._experiment.loss_figure import label_sweep, places, sweep_panels
from empirical._experiment.outcome import Validation
from empirical._report.panels import panels

_COLOURS = {"pays": "C0", "idle": "0.45", "open": "C1"}
_REQUIRED = {"pays": " (must pay)", "idle": " (must be idle)", None: ""}


def gains(validations: Sequence[Validation]) -> Figure:
    """Return a row for each gain: its interval against the tolerance. A study shows only those that decide."""
    several = len(validations) > 1
    rows = [(v, gain) for v in validations for gain in (_deciding(v.gains) if several else v.gains)]
    figure, ((axes,),) = panels(1, 1, 9, 1.2 + (0.22 if several else 0.4) * len(rows))
    axes.set_xscale("symlog", linthresh=10 ** np.floor(np.log10(min(v.tolerance for v in validations))))
    for y, (validation, gain) in enumerate(rows):
        axes.vlines(validation.tolerance, y - 0.5, y + 0.5, color="0.2", linestyle="--", linewidth=1, label="tolerance")
        if gain.predicted is not None:
            axes.plot(gain.predicted, y, "D", color="crimson", mfc="none", ms=8, label="theory's estimate")
        if gain.gain is not None:
            axes.plot(gain.gain, y, "o", color=_COLOURS[gain.status], label=gain.status)
        if gain.low is not None and gain.high is not None:
            axes.plot([gain.low, gain.high], [y, y], "|-", color=_COLOURS[gain.status])
    axes.axvline(0, color="0.85", linewidth=0.7, zorder=0)
    labels = [f"{several * f'{v.name}: '}{gain.name}{_REQUIRED[gain.claim]}" for v, gain in rows]
    axes.set_yticks(range(len(rows)), labels, fontsize=8 if several else 10, parse_math=False)
    axes.set(xlabel="gain (nats a token)", ylim=(len(rows) - 0.5, -0.5))
    handles, names = axes.get_legend_handles_labels()
    once = dict(sorted(zip(names, handles, strict=True), key=lambda entry: entry[0]))
    figure.legend(once.values(), once.keys(), loc="outside upper center", ncols=len(once), fontsize=9, frameon=False)
    return figure


def legibility(validations: Sequence[Validation], profiles: Sequence[list[Profile]]) -> Figure:
    """Return Figure 7b: each model's worst factor, for the routed sum and for the best single pattern."""
    figure, grid = sweep_panels(validations)
    for axes, validation, models in zip(grid, validations, profiles, strict=True):
        across = np.array([places(validation)[(profile.heads,)] for profile in models])
        for shift, field, label in ((-0.1, "alpha_r2", "routed sum"), (0.1, "raw_r2", "best single head")):
            scores = [np.maximum(np.fmin.reduce(getattr(p, field)), 0) for p in models]
            axes.plot(across + shift, scores, "o", markersize=4, alpha=0.7, label=label)
        label_sweep(axes, validation, "R\u00b2 of the worst factor (at least 0)")
        axes.set_ylim(-0.05, 1.05)
    return figure


def sharing(validations: Sequence[Validation], profiles: Sequence[list[Profile]]) -> Figure:
    """Return Figures 7c and 8: the mean over seeds, with its 95% confidence interval."""
    figure, (grid,) = panels(1, 3, 4.2, 4)
    fields = {"polysemy": "polysemy", "collaboration": "collaboration", "effective_heads": "effective heads"}
    most = max((profile.heads for models in profiles for profile in models), default=1)
    for axes, (field, label) in zip(grid, fields.items(), strict=True):
        for validation, models in zip(validations, profiles, strict=True):
            values = {heads: [getattr(p, field) for p in seeds] for heads, seeds in by_heads(models).items()}
            errors = [_half_interval(by_seed) for by_seed in values.values()]
            means = [np.mean(by_seed) for by_seed in values.values()]
            axes.errorbar(list(values), means, errors, fmt="o-", markersize=4, linewidth=1, label=validation.name)
        axes.set(xlabel="heads", ylabel=label, ylim=(0, 1.05 * (most if field == "effective_heads" else 1)))
        axes.locator_params(axis="x", integer=True, min_n_ticks=1)
    if len(validations) > 1:
        figure.legend(*grid[0].get_legend_handles_labels(), loc="outside lower center", ncols=5, fontsize=8)
    return figure


def attention_by_lag(groups: dict[str, list[Profile]]) -> Figure:
    """Return Figure 9: each head's mean attention and its range over seeds, for models of one head count."""
    stacks = {label: np.array([p.by_lag for p in models]) for label, models in groups.items()}
    figure, (grid,) = panels(1, next(iter(stacks.values())).shape[1])
    for head, axes in enumerate(grid):
        for label, stack in stacks.items():
            axes.plot(stack[:, head].mean(0), "o-", markersize=4, label=label)
            axes.fill_between(range(stack.shape[2]), stack[:, head].min(0), stack[:, head].max(0), alpha=0.2)
        axes.set(title=f"head {chr(ord('A') + head)}", xlabel="lag", ylabel="mean attention")
        axes.legend(fontsize=8)
    return figure


def _deciding(gains: Sequence[TrainedGain]) -> Sequence[TrainedGain]:
    """Return the gains that must pay, and of those that must be idle the one whose interval reaches highest."""
    idle = sorted((gain for gain in gains if gain.claim == "idle"), key=lambda gain: gain.high or gain.gain or 0)
    return [*(gain for gain in gains if gain.claim == "pays"), *idle[-1:]] or gains[-1:]


def _half_interval(values: Sequence[float]) -> float:
    """Return half the width of the mean's 95% confidence interval, by Student's t. One value has none."""
    if len(values) < 2:
        return 0
    return float(np.std(values, ddof=1) / np.sqrt(len(values)) * stdtrit(len(values) - 1, 0.975))
