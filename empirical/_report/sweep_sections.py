"""What the report says about one or more sweeps."""

from collections.abc import Sequence
from dataclasses import asdict

from empirical._analysis.findings import answer, heads_together, nudge_caveat
from empirical._analysis.profiles import Profile, by_heads
from empirical._analysis.results import Analysis
from empirical._analysis.sweeps import measure_sweeps
from empirical._experiment.outcome import Validation
from empirical._report import sweep_figures as figures
from empirical._report.document import Document, Picture, Section, Table
from empirical._report.model_sections import model_sections
from empirical._report.study_sections import study_sections
from empirical._report.terms import terms_section
from empirical._report.verdict_sections import question, short_answer, title, verdict_sections
from empirical.measure._results import plain

# The configurations of the study "paper" that its section 3 walks through.
_WALKED_THROUGH = ("distinct-positive", "same-magnitude")
_MAX_PROFILED = 20  # With more configurations, their panels could not be read.


def sweep_document(validations: Sequence[Validation]) -> Document:
    """Return the report of a validation or a study. This measures every model of one layer, and a few in full."""
    several = len(validations) > 1
    profiled = validations if len(validations) <= _MAX_PROFILED else []
    featured = [validation for validation in validations if not several or validation.name in _WALKED_THROUGH]
    models, analyses = measure_sweeps(profiled, featured)

    measured = {v.name: by_heads(m) for v, m in zip(profiled, models, strict=True)}
    sections = [*verdict_sections(validations), terms_section(), *study_sections(validations, measured)]
    if any(models):
        sections.append(_legibility(profiled, models))
    for name, analysis in analyses.items():
        sections += _walk_through(analysis, name if several else None)

    numbers = {
        "configurations": [validation.to_json() for validation in validations],
        "models": [plain(asdict(profile)) for group in models for profile in group],
        "analyses": [analysis.to_json() for analysis in analyses.values()],
    }
    warnings = [
        f"{several * f'{validation.name}: '}{warning}"
        for validation in validations
        for warning in validation.prediction.warnings
    ]
    return Document(title(validations), [question(validations), short_answer(validations)], sections, numbers, warnings)


def _walk_through(analysis: Analysis, name_in_study: str | None) -> list[Section]:
    """Return the sections on one model, after one that says how it was chosen."""
    lead = "The next sections look inside one model: the best seed at the head count nearest the prediction."
    heading = f"Inside one model of {name_in_study}" if name_in_study else "Inside one model"
    first = Section(heading, [lead, answer(analysis), heads_together(analysis)], analysis.warnings)
    return [first, *model_sections(analysis, f"{name_in_study}-" if name_in_study else "")]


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
        figures.legibility(validations, models),
        caption="How well each model matches the theory's weights on lags 1 to 6, for its worst factor. The single "
        "head is judged leniently: its attention is freely rescaled, and may keep to the even or the odd lags.",
        look_for="The routed sum should be near 1 from the predicted head count on, even where no single head is.",
        source="Figure 7b",
    )
    shares = Picture(
        "sharing",
        figures.sharing(validations, models),
        caption="How the heads share the factors, with 95% intervals over seeds. Polysemy runs from 0, if each head "
        "serves one factor, to 1, if each serves all evenly. Collaboration runs from 0, if each factor has one head, "
        "to 1, if all heads share it evenly. Effective heads is the number that in effect serve a factor.",
        look_for="Where polysemy and collaboration are both near 0, a head is a unit with a job of its own. Elsewhere "
        "only the heads together make sense.",
        source="Figures 7c and 8",
    )
    nudge = nudge_caveat(validation.settings for validation in validations)
    table = Table("models", "", header, rows, on_page=False)
    return Section("How the heads divide the work", [introduction, fits, shares, nudge, table])
