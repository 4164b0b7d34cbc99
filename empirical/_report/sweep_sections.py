"""What the report says about one or more sweeps."""

from collections.abc import Sequence
from dataclasses import asdict, replace

from empirical._analysis.pipeline import analyze_seeds
from empirical._analysis.profiles import Profile, by_heads, profiles
from empirical._analysis.results import Analysis, plain
from empirical._experiment.loss_figure import loss_against_heads
from empirical._experiment.outcome import Validation, featured_runs
from empirical._experiment.summary import describe, validation_json
from empirical._report import sweep_figures as figures
from empirical._report.document import Document, Picture, Section, Table
from empirical._report.model_sections import finding, model_sections
from empirical._report.study_sections import study_sections

# The configurations of the study "paper" that its section 3 walks through.
_WALKED_THROUGH = ("distinct-positive", "same-magnitude")


def sweep_document(validations: Sequence[Validation]) -> Document:
    several = len(validations) > 1
    models = [profiles(validation) for validation in validations]
    measured = {v.name: by_heads(m) for v, m in zip(validations, models, strict=True)}
    sections = [_verdicts(validations), *study_sections(measured), _legibility(validations, models)]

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
    warnings = [warning for validation in validations for warning in validation.prediction.warnings]
    if several:
        confirmed = sum(validation.verdict == "confirmed" for validation in validations)
        title = f"{confirmed} of {len(validations)} predictions confirmed"
    else:
        title = f"The prediction H = {validations[0].h_predicted} is {validations[0].verdict}"
        findings += [finding(analysis) for analysis in analyses if not analysis.warnings]
    return Document(title, findings, sections, numbers, warnings)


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
            Picture("loss", caption, loss_against_heads(validations)),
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
