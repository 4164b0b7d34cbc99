"""What the report says about one or more sweeps."""

from collections.abc import Sequence
from dataclasses import asdict, replace

from empirical._analysis.pipeline import analyze_seeds
from empirical._analysis.profiles import Profile, by_heads, profiles
from empirical._analysis.results import Analysis
from empirical._configuration.shapes import shape_text
from empirical._experiment.loss_figure import loss_against_heads
from empirical._experiment.outcome import Validation, featured_runs
from empirical._experiment.summary import describe
from empirical._report import sweep_figures as figures
from empirical._report.document import Document, Picture, Section, Table
from empirical._report.findings import short_finding
from empirical._report.model_sections import model_sections
from empirical._report.study_sections import study_sections
from empirical.measure._results import plain

# The configurations of the study "paper" that its section 3 walks through.
_WALKED_THROUGH = ("distinct-positive", "same-magnitude")


def sweep_document(validations: Sequence[Validation]) -> Document:
    """Return the report of a validation or a study. This measures every model of one layer, and a few in full."""
    several = len(validations) > 1
    models = [profiles(replace(v, runs=[run for run in v.runs if len(run.shape) == 1])) for v in validations]
    measured = {v.name: by_heads(m) for v, m in zip(validations, models, strict=True)}
    sections = [_verdicts(validations), *study_sections(validations, measured)]
    if any(models):
        sections.append(_legibility(validations, models))

    analyses: list[Analysis] = []
    for validation in validations:
        runs = featured_runs(validation.runs, validation.h_predicted)
        if runs and (not several or validation.name in _WALKED_THROUGH):
            analyses.append(analyze_seeds([run.path for run in runs]))
            sections += _walk_through(analyses[-1], validation.name if several else None)

    findings = [f"{v.verdict.capitalize()}: {v.process} ({describe(v.settings)}). {v.reason}" for v in validations]
    if not several:
        findings += [short_finding(analysis) for analysis in analyses if not analysis.warnings]
    numbers = {
        "configurations": [validation.to_json() for validation in validations],
        "models": [plain(asdict(profile)) for group in models for profile in group],
        "analyses": [analysis.to_json() for analysis in analyses],
    }
    warnings = [warning for validation in validations for warning in validation.prediction.warnings]
    return Document(_title(validations), findings, sections, numbers, warnings)


def _title(validations: Sequence[Validation]) -> str:
    if len(validations) > 1:
        confirmed = sum(validation.verdict == "confirmed" for validation in validations)
        return f"{confirmed} of {len(validations)} predictions confirmed"
    (validation,) = validations
    if validation.prediction.forecasts:
        return f"The prediction for these shapes is {validation.verdict}"
    layers = validation.prediction.layers
    where = f" in each of {layers} layers" if layers > 1 else ""
    return f"The prediction H = {validation.h_predicted}{where} is {validation.verdict}"


def _walk_through(analysis: Analysis, name_in_study: str | None) -> list[Section]:
    """Return the sections on one model, the first of which says how it was chosen."""
    first, *rest = model_sections(analysis, f"{name_in_study}-" if name_in_study else "")
    lead = f"From here on: the best seed at the head count nearest the prediction, {analysis.name}."
    if name_in_study:
        lead += f" {short_finding(analysis)}"
    return [replace(first, parts=[lead, *first.parts], warnings=analysis.warnings), *rest]


def _verdicts(validations: Sequence[Validation]) -> Section:
    header = ["configuration", "preset", "heads", "best KL", "median KL", "seeds", "stalled", "diverged"]
    rows = []
    for v in validations:
        for row in v.head_counts:
            heads = shape_text(row.shape) if len(row.shape) > 1 else row.heads
            counts = [row.seeds, len(row.stalled), len(row.diverged)]
            rows.append([v.name, v.settings.preset, heads, row.best, row.median, *counts])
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
    rows = []
    for v, group in zip(validations, models, strict=True):
        for p in group:
            model = [v.name, v.settings.preset, p.heads, p.seed, p.kl, p.polysemy, p.collaboration, p.effective_heads]
            by_factor = zip(p.alpha_r2, p.raw_r2, p.skip, p.diagonal, strict=True)
            rows += [[*model, factor, *scores] for factor, scores in enumerate(by_factor, start=1)]
    fits = "Each model's match to the theory on lags 1 to 6 (Figure 7b). Only the single pattern has a fitted scale."
    if any(v.prediction.layers > 1 for v in validations):
        fits += " Only models of one layer are measured so."
    shares = "How the factors are shared among the heads (Figures 7c and 8), with 95% intervals over seeds."
    return Section(
        "Single heads against their routed sum",
        [
            Picture("legibility", fits, figures.legibility(validations, models)),
            Picture("sharing", shares, figures.sharing(validations, models)),
            Table("models", "", header, rows, on_page=False),
        ],
    )
