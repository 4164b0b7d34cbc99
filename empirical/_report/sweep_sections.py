"""The report of sweeps: the verdict, what is measured inside the models, and the comparisons of the studies."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from scipy.special import stdtrit

from empirical._analysis.results import TERMS, sections_on
from empirical._analysis.sweeps import Profile, by_heads, measure_sweeps
from empirical._configuration.configuration import shape_text
from empirical._experiment.figures import label_sweep, places, sweep_panels
from empirical._experiment.studies import DEPTH_CASES, KINDS_OF_MODEL, REACH
from empirical._experiment.validation import Validation
from empirical._experiment.wording import verdict_document
from empirical.measure._figures import panels
from empirical.measure._measurement import nudge_caveat
from empirical.measure._results import plain
from spectral._support import Block, Document, Picture, Section, Table

# The configurations of the study "paper" that its section 3 walks through.
_WALKED_THROUGH = ("distinct-positive", "same-magnitude")
_SHARING = ("polysemy", "collaboration", "effective_heads")
_MAX_PROFILED = 20  # With more configurations, their panels could not be read.
_INSIDE_DATA_MODELS = "To look inside a model, give its file and the same data to empirical-analyze or empirical-units."
# Table 2 as published: the mean KL with small and with default initialisation.
_TABLE_2 = {
    ("identical-positive", 1): (0.00039, 0.00045),
    ("distinct-positive", 2): (0.00018, 0.00034),
    ("distinct-magnitude", 2): (0.00030, 0.00040),
    ("distinct-magnitude", 3): (0.00029, 0.00049),
    ("same-magnitude", 2): (0.00028, 0.00091),
    ("identical-negative", 2): (0.00016, 0.00106),
}

Measured = dict[str, dict[int, list[Profile]]]
"""The profiles by configuration and head count."""


def sweep_document(validations: Sequence[Validation]) -> tuple[Document, dict[str, Any]]:
    """Return the report and its numbers. On a process, this measures every model of one layer, and a few in full."""
    several = len(validations) > 1
    of_processes = [validation for validation in validations if not validation.prediction.tokens]
    profiled = of_processes if len(validations) <= _MAX_PROFILED else []
    featured = [validation for validation in of_processes if not several or validation.name in _WALKED_THROUGH]
    models, analyses = measure_sweeps(profiled, featured)

    measured = {v.name: by_heads(m) for v, m in zip(profiled, models, strict=True)}
    sections: list[Block] = [TERMS if of_processes else _INSIDE_DATA_MODELS, *_study_sections(validations, measured)]
    if any(models):
        sections.append(_legibility(profiled, models))
    for name, analysis in analyses.items():
        heading = f"Inside one model of {name}" if several else "Inside one model"
        lead = "The next sections look inside one model: the best seed at the head count nearest the prediction."
        sections += sections_on(analysis, heading, f"{name}-" if several else "", lead)

    numbers = {
        "configurations": [validation.to_json() for validation in validations],
        "models": [plain(profile) for group in models for profile in group],
        "analyses": [analysis.to_json() for analysis in analyses.values()],
    }
    return verdict_document(validations) + Document([], details=sections), numbers


def _legibility(validations: Sequence[Validation], models: Sequence[list[Profile]]) -> Section:
    header = ["configuration", "preset", "heads", "seed", "KL", "polysemy", "collaboration", "effective heads"]
    header += ["factor", "alpha R2", "raw R2", "skip", "diagonal"]
    rows = []
    for v, group in zip(validations, models, strict=True):
        for p in group:
            model = [v.name, v.settings.preset, *(p[field] for field in ("heads", "seed", "kl", *_SHARING))]
            by_factor = zip(p["alpha_r2"], p["raw_r2"], p["skip"], p["diagonal"], strict=True)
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
        across = np.array([places(validation)[(profile["heads"],)] for profile in models])
        for shift, field, label in ((-0.1, "alpha_r2", "routed sum"), (0.1, "raw_r2", "best single head")):
            scores = [np.maximum(np.fmin.reduce(p[field]), 0) for p in models]
            axes.plot(across + shift, scores, "o", markersize=4, alpha=0.7, label=label)
        label_sweep(axes, validation, "R\u00b2 of the worst factor (at least 0)")
        axes.set_ylim(-0.05, 1.05)
    return figure


def _sharing_figure(validations: Sequence[Validation], profiles: Sequence[list[Profile]]) -> Figure:
    """Return Figures 7c and 8: the mean over seeds, with its 95% confidence interval."""
    figure, (grid,) = panels(1, 3, 4.2, 4)
    most = max((profile["heads"] for models in profiles for profile in models), default=1)
    for axes, field in zip(grid, _SHARING, strict=True):
        for validation, models in zip(validations, profiles, strict=True):
            values = {heads: [p[field] for p in seeds] for heads, seeds in by_heads(models).items()}
            errors = [_half_interval(by_seed) for by_seed in values.values()]
            means = [np.mean(by_seed) for by_seed in values.values()]
            axes.errorbar(list(values), means, errors, fmt="o-", markersize=4, linewidth=1, label=validation.name)
        top = most if field == "effective_heads" else 1
        axes.set(xlabel="heads", ylabel=field.replace("_", " "), ylim=(0, 1.05 * top))
        axes.locator_params(axis="x", integer=True, min_n_ticks=1)
    if len(validations) > 1:
        figure.legend(*grid[0].get_legend_handles_labels(), loc="outside lower center", ncols=5, fontsize=8)
    return figure


def _half_interval(values: Sequence[float]) -> float:
    """Return half the width of the mean's 95% confidence interval, by Student's t. One value has none."""
    if len(values) < 2:
        return 0
    standard_error = np.std(values, ddof=1) / np.sqrt(len(values))
    return float(standard_error * stdtrit(len(values) - 1, 0.975))


def _study_sections(validations: Sequence[Validation], measured: Measured) -> list[Section]:
    """Return each comparison whose configurations are among those that were trained."""
    nudge = nudge_caveat(validation.settings for validation in validations)
    return [
        *_table_2(measured),
        *_appendix_h(measured, nudge),
        *_one_hot(measured, nudge),
        *_width_against_depth(validations),
    ]


def _width_against_depth(validations: Sequence[Validation]) -> list[Section]:
    trained = {v.name: {row.shape: row.best for row in v.head_counts} for v in validations}
    rows = []
    for ending in KINDS_OF_MODEL:
        for name, case in DEPTH_CASES.items():
            if best := trained.get(name + ending):
                losses = [best[shape] for shape in case.shapes]
                deep, plateau = losses[0], losses[-1]
                reached = None if deep is None or plateau is None else "yes" if deep <= plateau + REACH else "no"
                rows.append([name + ending, shape_text(case.predicted), case.h_min, *losses, reached])
    header = ["configuration", "predicted shape", "H_min", "KL: predicted shape", "one head fewer"]
    header += ["as many in one layer", "H_min in one layer", "reaches the plateau"]
    question = (
        "Can a few heads in several layers do the work of more heads in one? A shape lists the heads layer by layer. "
        "H_min is the number that the theory asks of one layer."
    )
    caption = f"The best seeds. A shape reaches the plateau if at most {REACH:.0e} above H_min heads in one layer."
    table = Table("", header, rows, [caption], left=1, name="depth")
    return [Section("Width against depth", [question, table])] if rows else []


def _table_2(measured: Measured) -> list[Section]:
    rows = []
    for (name, heads), published in _TABLE_2.items():
        by_init = [measured.get(f"{name}-{init}", {}).get(heads, []) for init in ("small", "default")]
        losses = [[p["kl"] for p in seeds] for seeds in by_init]
        if all(losses):
            small, default = losses
            ratio = np.mean(default) / np.mean(small)
            rows.append([name, heads, *_mean_and_spread(small), *_mean_and_spread(default), ratio, *published])
    header = ["configuration", "heads", "small", "std", "default", "std", "ratio", "paper: small", "paper: default"]
    question = "Do small initial weights reach a lower loss than TransformerLens's default? A ratio above 1 says so."
    caption = (
        "The mean KL over seeds and its standard deviation (std), for each initialisation. The last two columns are "
        'the published values, which are for the preset "paper".'
    )
    table = Table("", header, rows, [caption], left=1, name="init", source="Table 2")
    return [Section("Small against default initialisation", [question, table])] if rows else []


def _appendix_h(measured: Measured, nudge: str) -> list[Section]:
    groups = measured.get("distinct-magnitude", {})
    if not {2, 3} <= set(groups):
        return []
    rows = [[heads, *_means(groups[heads], "kl", "raw_r2", "alpha_r2")] for heads in (2, 3)]
    header = ["heads", "KL", "raw R2, 0.7", "raw R2, -0.5", "alpha R2, 0.7", "alpha R2, -0.5"]
    question = (
        "For the eigenvalues (0.7, -0.5), two heads suffice if they share the factors. Three would give each factor "
        "its own. Does the third head lower the loss, or only make the single heads easier to read?"
    )
    caption = (
        "Means over seeds. For each eigenvalue, raw R\u00b2 is how well the best single head's attention follows its "
        "decay, and alpha R\u00b2 how well the heads' signed sum does."
    )
    table = Table("", header, rows, [caption], name="two-against-three", source="Appendix H")
    return [Section("Two heads against three", [question, table, nudge])]


def _one_hot(measured: Measured, nudge: str) -> list[Section]:
    groups = {kind: measured.get(f"same-magnitude-{kind}", {}).get(2, []) for kind in ("learned", "one-hot")}
    if not all(groups.values()):
        return []
    rows = [plain([kind, *_means(models, "kl", "skip", "diagonal")]) for kind, models in groups.items()]
    header = ["embedding", "KL", "skip, 0.5", "skip, -0.5", "diagonal, 0.5", "diagonal, -0.5"]
    question = (
        "The current token can reach the belief by the skip connection, or by attention to itself (diagonal). Does the "
        "split change if the token embedding is frozen as a one-hot code, and not learned?"
    )
    picture = Picture(
        "one-hot",
        partial(_attention_by_lag, groups),
        caption="The mean attention by lag in models of two heads, with its range over seeds. Head A is the one with "
        "more weight on lag 0.",
        look_for="A difference between the two embeddings at lag 0.",
        source="Figure 9",
    )
    caption = "The two shares of the current token for each eigenvalue, averaged over seeds. They should sum to 1."
    table = Table("", header, rows, [caption], left=1, name="one-hot", source="Eq. 28")
    return [Section("Learned against one-hot embeddings", [question, picture, table, nudge])]


def _attention_by_lag(groups: dict[str, list[Profile]]) -> Figure:
    """Return Figure 9: each head's mean attention and its range over seeds, for models of one head count."""
    stacks = {label: np.array([p["by_lag"] for p in models]) for label, models in groups.items()}
    figure, (grid,) = panels(1, next(iter(stacks.values())).shape[1])
    for head, axes in enumerate(grid):
        for label, stack in stacks.items():
            axes.plot(stack[:, head].mean(0), "o-", markersize=4, label=label)
            lowest, highest = stack[:, head].min(0), stack[:, head].max(0)
            axes.fill_between(range(stack.shape[2]), lowest, highest, alpha=0.2)
        axes.set(title=f"head {chr(ord('A') + head)}", xlabel="lag", ylabel="mean attention")
        axes.legend(fontsize=8)
    return figure


def _means(models: list[Profile], *fields: str) -> list[float]:
    means = [np.mean([p[field] for p in models], axis=0) for field in fields]
    return np.hstack(means).tolist()


def _mean_and_spread(losses: list[float]) -> tuple[float, float | None]:
    return float(np.mean(losses)), float(np.std(losses, ddof=1)) if len(losses) > 1 else None
