"""What the report says about a sweep or a study."""

from collections.abc import Sequence
from dataclasses import asdict, replace

import numpy as np

from empirical._analysis import Analysis, analyze_seeds, plain
from empirical._profiles import Profile, by_heads, profiles
from empirical._report import sweep_figures as figures
from empirical._report.document import Document, Picture, Section, Table
from empirical._report.model_sections import finding, model_sections
from empirical._summary import describe, validation_json
from empirical._verdict import Validation, featured_runs

# The configurations of the study "paper" that its section 3 walks through.
_WALKED_THROUGH = ("distinct-positive", "same-magnitude")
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


def sweep_document(validations: Sequence[Validation]) -> Document:
    several = len(validations) > 1
    models = [profiles(validation) for validation in validations]
    measured = {v.name: by_heads(m) for v, m in zip(validations, models, strict=True)}
    sections = [_verdicts(validations), *_table_2(measured), *_appendix_h(measured), *_one_hot(measured)]
    sections.append(_legibility(validations, models))

    analyses: list[Analysis] = []
    for validation in validations:
        runs = featured_runs(validation.runs, validation.h_predicted)
        if runs and (not several or validation.name in _WALKED_THROUGH):
            analyses.append(analysis := analyze_seeds([run.path for run in runs]))
            first, *rest = model_sections(analysis, f"{validation.name}-" * several)
            lead = f"From here on: the best seed at the head count nearest the prediction, {analysis.name}."
            lead += f" {finding(analysis)}" * several
            sections += [replace(first, parts=[lead, *first.parts], warnings=analysis.warnings), *rest]

    findings = [f"{v.verdict.capitalize()}: {v.process} ({describe(v.settings)}). {v.reason}" for v in validations]
    numbers = {
        "configurations": [validation_json(validation) for validation in validations],
        "models": [plain(asdict(profile)) for group in models for profile in group],
        "analyses": [analysis.to_json() for analysis in analyses],
    }
    if several:
        confirmed = sum(validation.verdict == "confirmed" for validation in validations)
        return Document(f"{confirmed} of {len(validations)} predictions confirmed", findings, sections, numbers)
    title = f"The prediction H = {validations[0].h_predicted} is {validations[0].verdict}"
    return Document(title, findings + [finding(a) for a in analyses if not a.warnings], sections, numbers)


def _verdicts(validations: Sequence[Validation]) -> Section:
    rows = [
        [v.name, v.settings.preset, row.heads, row.best, row.median, row.seeds, len(row.stalled), len(row.diverged)]
        for v in validations
        for row in v.head_counts
    ]
    header = ["configuration", "preset", "heads", "best KL", "median KL", "seeds", "stalled", "diverged"]
    caption = "The loss against the head count (Figure 7a). Each head count is scored by its best seed."
    return Section(
        "Loss against heads",
        [
            Picture("loss", caption, figures.loss_against_heads(validations)),
            Table("head-counts", "The seeds of each head count.", header, rows, on_page=len(validations) == 1),
        ],
    )


def _legibility(validations: Sequence[Validation], models: Sequence[list[Profile]]) -> Section:
    header = ["configuration", "preset", "heads", "seed", "KL", "polysemy", "collaboration", "effective heads"]
    header += ["factor", "alpha R2", "raw R2", "skip", "diagonal"]
    rows = [
        [v.name, v.settings.preset, p.heads, p.seed, p.kl, p.polysemy, p.collaboration, p.effective_heads, n, *scores]
        for v, group in zip(validations, models, strict=True)
        for p in group
        for n, scores in enumerate(zip(p.alpha_r2, p.raw_r2, p.skip, p.diagonal, strict=True), start=1)
    ]
    fits = "Each model's match to the theory on lags 1 to 6 (Figure 7b). Only the single pattern has a fitted scale."
    shares = "How the factors are shared among the heads (Figures 7c and 8), with 95% intervals over seeds."
    return Section(
        "Single heads against their routed sum",
        [
            Picture("legibility", fits, figures.legibility(validations, models)),
            Picture("sharing", shares, figures.sharing(validations, models)),
            Table("models", "", header, rows, on_page=False),
        ],
    )


def _table_2(measured: Measured) -> list[Section]:
    rows = []
    for (name, heads), published in _TABLE_2.items():
        losses = [[p.kl for p in measured.get(f"{name}-{init}", {}).get(heads, [])] for init in ("small", "default")]
        if all(losses):
            summaries = [x for kls in losses for x in (np.mean(kls), np.std(kls, ddof=1) if kls[1:] else None)]
            rows.append([name, heads, *summaries, np.mean(losses[1]) / np.mean(losses[0]), *published])
    header = ["configuration", "heads", "small", "std", "default", "std", "ratio", "paper: small", "paper: default"]
    caption = "The mean KL over seeds for each initialisation, beside Table 2, which is for the preset paper."
    return [Section("Small against default initialisation", [Table("init", caption, header, rows)])] if rows else []


def _appendix_h(measured: Measured) -> list[Section]:
    groups = measured.get("distinct-magnitude", {})
    if not {2, 3} <= set(groups):
        return []
    rows = [[heads, *_means(groups[heads], "kl", "raw_r2", "alpha_r2")] for heads in (2, 3)]
    header = ["heads", "KL", "raw R2, 0.7", "raw R2, -0.5", "alpha R2, 0.7", "alpha R2, -0.5"]
    caption = "The conic minimum and the per-mode count for (0.7, -0.5), averaged over seeds (Appendix H)."
    return [Section("Two heads against three", [Table("two-against-three", caption, header, rows)])]


def _one_hot(measured: Measured) -> list[Section]:
    groups = {kind: measured.get(f"same-magnitude-{kind}", {}).get(2, []) for kind in ("learned", "one-hot")}
    if not all(groups.values()):
        return []
    rows = [[kind, *_means(models, "kl", "skip", "diagonal")] for kind, models in groups.items()]
    header = ["embedding", "KL", "skip, 0.5", "skip, -0.5", "diagonal, 0.5", "diagonal, -0.5"]
    caption = "Attention by lag with two heads (Figure 9). Head A is the one with more weight on lag 0."
    parts: list[str | Table | Picture] = [
        Picture("one-hot", caption, figures.attention_by_lag(groups)),
        Table("one-hot", "The shares of lag 0 in each factor, averaged over seeds (Eq. 28).", header, rows),
    ]
    return [Section("Learned against one-hot embeddings", parts)]


def _means(models: list[Profile], *fields: str) -> list[float]:
    return np.hstack([np.mean([getattr(p, field) for p in models], axis=0) for field in fields]).tolist()
