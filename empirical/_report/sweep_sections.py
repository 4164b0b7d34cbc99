"""The report of one or more sweeps: the verdict, and then what is measured inside the models."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from scipy.special import stdtrit

from empirical._analysis.results import sections_on
from empirical._analysis.sweeps import Profile, by_heads, measure_sweeps
from empirical._analysis.terms import TERMS
from empirical._experiment.figures import label_sweep, places, sweep_panels
from empirical._experiment.validation import Validation
from empirical._experiment.wording import verdict_document
from empirical._report.study_sections import study_sections
from empirical.measure._figures import panels
from empirical.measure._measurement import nudge_caveat
from empirical.measure._results import plain
from spectral._support import Block, Document, Picture, Section, Table

# The configurations of the study "paper" that its section 3 walks through.
_WALKED_THROUGH = ("distinct-positive", "same-magnitude")
_MAX_PROFILED = 20  # With more configurations, their panels could not be read.
_INSIDE_DATA_MODELS = "To look inside a model, give its file and the same data to empirical-analyze or empirical-units."


def sweep_document(validations: Sequence[Validation]) -> tuple[Document, dict[str, Any]]:
    """Return the report and its numbers. On a process, this measures every model of one layer, and a few in full."""
    several = len(validations) > 1
    of_processes = [validation for validation in validations if not validation.prediction.tokens]
    profiled = of_processes if len(validations) <= _MAX_PROFILED else []
    featured = [validation for validation in of_processes if not several or validation.name in _WALKED_THROUGH]
    models, analyses = measure_sweeps(profiled, featured)

    measured = {v.name: by_heads(m) for v, m in zip(profiled, models, strict=True)}
    sections: list[Block] = [TERMS if of_processes else _INSIDE_DATA_MODELS, *study_sections(validations, measured)]
    if any(models):
        sections.append(_legibility(profiled, models))
    for name, analysis in analyses.items():
        heading = f"Inside one model of {name}" if several else "Inside one model"
        lead = "The next sections look inside one model: the best seed at the head count nearest the prediction."
        sections += sections_on(analysis, heading, f"{name}-" if several else "", lead)

    numbers = {
        "configurations": [validation.to_json() for validation in validations],
        "models": [plain(asdict(profile)) for group in models for profile in group],
        "analyses": [analysis.to_json() for analysis in analyses.values()],
    }
    return verdict_document(validations) + Document([], details=sections), numbers


def _legibility(validations: Sequence[Validation], models: Sequence[list[Profile]]) -> Section:
    header = ["configuration", "preset", "heads", "seed", "KL", "polysemy", "collaboration", "effective heads"]
    header += ["factor", "alpha R2", "raw R2", "skip", "diagonal"]
    rows = []
    for v, group in zip(validations, models, strict=True):
        for p in group:
            model = [v.name, v.settings.preset, p.heads, p.seed, p.kl, p.polysemy, p.collaboration, p.effective_heads]
            by_factor = zip(p.alpha_r2, p.raw_r2, p.skip, p.diagonal, strict=True)
            rows += [[*model, factor, *scores] for factor, scores in enumerate(by_factor, start=1)]
    introduction = (
        "The theory says what the heads must write together, and leaves open how they divide it. So a single head's "
        "attention need not look like any factor's decay. The routed sum should: it adds up the heads' attention, each "
        "times the signed strength with which that head writes to the factor."
    )
    if any(v.prediction.layers > 1 for v in validations):
        introduction += " Only models of one layer are measured so."
    fits = Picture(
        "legibility",
        partial(_legibility_figure, validations, models),
        caption="How well each model matches the theory's weights on lags 1 to 6, for its worst factor. The single "
        "head is judged leniently: its attention is freely rescaled, and may keep to the even or the odd lags.",
        look_for="The routed sum should be near 1 from the predicted head count on, even where no single head is.",
        source="Figure 7b",
    )
    shares = Picture(
        "sharing",
        partial(_sharing_figure, validations, models),
        caption="How the heads share the factors, with 95% intervals over seeds. Polysemy runs from 0, if each head "
        "writes for one factor, to 1, if for all evenly. Collaboration runs from 0, if each factor has one head, "
        "to 1, if all heads share it evenly. Effective heads is the number that in effect write for a factor.",
        look_for="Where polysemy and collaboration are both near 0, each head writes for one factor. Elsewhere "
        "only their sum matches one. That is what they write, and not what the model would lose without them.",
        source="Figures 7c and 8",
    )
    nudge = nudge_caveat(validation.settings for validation in validations)
    table = Table("", header, rows, name="models", shown=False)
    return Section("How the heads divide the work", [introduction, fits, shares, nudge, table])


def _legibility_figure(validations: Sequence[Validation], profiles: Sequence[list[Profile]]) -> Figure:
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


def _sharing_figure(validations: Sequence[Validation], profiles: Sequence[list[Profile]]) -> Figure:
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


def _half_interval(values: Sequence[float]) -> float:
    """Return half the width of the mean's 95% confidence interval, by Student's t. One value has none."""
    if len(values) < 2:
        return 0
    return float(np.std(values, ddof=1) / np.sqrt(len(values)) * stdtrit(len(values) - 1, 0.975))
