"""What the report says about one model."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from empirical._analysis.results import Analysis
from empirical._configuration.settings import PRESETS
from empirical._experiment.summary import describe
from empirical._report import model_figures as figures
from empirical._report.document import Document, Picture, Section, Table, number


def model_document(analyses: Sequence[Analysis]) -> Document:
    several = len(analyses) > 1
    records = [analysis.to_json() for analysis in analyses]
    return Document(
        title=f"{len(analyses)} models" if several else f"Analysis of {analyses[0].name}",
        findings=[finding(analysis) for analysis in analyses],
        warnings=[f"{a.name}: {warning}" if several else warning for a in analyses for warning in a.warnings],
        sections=[s for i, a in enumerate(analyses, start=1) for s in model_sections(a, f"model{i}-" * several)],
        numbers={"configurations": records} if several else records[0],
    )


def finding(analysis: Analysis) -> str:
    """The paper's claim, for this model: the routed sum beside the best single pattern."""
    a, process = analysis.architecture, analysis.process.name
    trained = f" ({describe(analysis.settings)})" if analysis.settings else ""
    raw = np.fmax.reduce(analysis.raw.r2)
    return (
        f"{analysis.name}{trained} has {a.heads} head{'s' * (a.heads > 1)} and a KL of {analysis.kl:.1e} on {process}. "
        f"By factor, the routed sum of its heads has R\u00b2 {_listed(analysis.attention.r2())} against the "
        f"theory (untrained: {_listed(analysis.control.r2())}). With a fitted scale, the best single pattern has "
        f"{_listed(np.fmax.reduce(analysis.raw.r2_all_lags))} against the plain decay, and {_listed(raw)} if it may "
        "keep to the even or the odd lags. "
        f"Polysemy is {analysis.coupling.polysemy:.2f} and collaboration {analysis.coupling.collaboration:.2f}."
    )


def model_sections(analysis: Analysis, prefix: str) -> list[Section]:
    """`prefix` sets this model's files apart from those of others in the same report."""
    sections = [_effective(analysis), _raw(analysis), _routing(analysis), _interventions(analysis), _geometry(analysis)]
    if analysis.dynamics:
        seeds = len(analysis.dynamics.energy)
        caption = (
            f"Each factor's loss, and each head's share of the final write energy (Figures 3 and 11). Mean and range "
            f"over {seeds} seed{'s' * (seeds > 1)}, with heads lettered and aligned by their final shares."
        )
        sections.append(
            Section("Training dynamics", [Picture("dynamics", caption, figures.dynamics(analysis.dynamics))])
        )
    return [
        replace(
            section,
            title=f"{analysis.name}: {section.title}" if prefix else section.title,
            parts=[part if isinstance(part, str) else replace(part, name=prefix + part.name) for part in section.parts],
        )
        for section in sections
    ]


def _effective(analysis: Analysis) -> Section:
    attention, heads = analysis.attention, range(1, analysis.architecture.heads + 1)
    columns = {
        "KL": analysis.factor_kl,
        "R2, lags 1-6": attention.r2(),
        "largest error": attention.largest_error(),
        "last relevant lag": analysis.ablation.last_relevant,
        "R2 up to it": attention.r2(analysis.ablation.last_relevant),
        "shape error, Eq. 3": attention.shape_errors()[:, 0],
        "shape error, Wiener": attention.shape_errors()[:, 1],
        "untrained R2": analysis.control.r2(),
        "lag 0: skip": attention.skip,
        "lag 0: diagonal": attention.alpha[:, 0],
    }
    by_lag = [
        [n + 1, k, attention.theory[n, k], alpha, analysis.control.alpha[n, k], *attention.per_head[:, n, k]]
        for (n, k), alpha in np.ndenumerate(attention.alpha)
    ]
    caption = (
        "What the heads write for a token at each lag, as a multiple of its displacement (Eqs. 6 and 14, Figure 6)."
    )
    return Section(
        "Effective subspace attention",
        [
            *analysis.notes,
            Picture("alpha", caption, figures.effective_attention(analysis)),
            _table(
                "alpha-fit",
                "R\u00b2 has no fitted scale. The two shares of lag 0 should sum to 1 (Eq. 28).",
                "factor",
                columns,
            ),
            Table(
                "alpha",
                "",
                ["factor", "lag", "theory", "alpha", "untrained", *(f"head {h}" for h in heads)],
                by_lag,
                False,
            ),
        ],
    )


def _raw(analysis: Analysis) -> Section:
    raw = analysis.raw
    odd, even = raw.profiles[:, 1::2].sum(1), raw.profiles[:, 2::2].sum(1)
    columns: dict[str, Iterable[object]] = {"share on odd lags": odd / np.maximum(odd + even, 1e-30)}
    for n, patterns in enumerate(zip(*raw.best_pattern, strict=True)):
        columns |= {f"R2, factor {n + 1}": raw.r2[:, n], f"best lags, factor {n + 1}": patterns}
    nudged = analysis.settings and PRESETS[analysis.settings.preset].nudge
    nudge = "This preset nudges head h towards lag h early in training, which favours some divisions of the work."
    return Section(
        "The heads' own patterns",
        [
            *([nudge] if nudged else []),
            Picture(
                "raw-attention",
                "Attention by lag (Figure 4), and on BOS by position (Eq. 27).",
                figures.raw_attention(analysis),
            ),
            _table(
                "raw-fit",
                "Each head against |\u03b6|^k on all, even or odd lags, with one fitted scale.",
                "head",
                columns,
            ),
            replace(
                _table("raw-profiles", "", "head", {f"lag {k}": p for k, p in enumerate(raw.profiles.T)}), on_page=False
            ),
            replace(_table("bos", "", "head", {f"position {d}": p for d, p in enumerate(raw.bos.T)}), on_page=False),
        ],
    )


def _routing(analysis: Analysis) -> Section:
    subspaces, coupling, ov = analysis.subspaces, analysis.coupling, analysis.ov
    columns = {}
    for n in range(len(subspaces.bases)):
        columns[f"coupling, factor {n + 1}"] = coupling.matrix[:, n]
        columns[f"from weights, factor {n + 1}"] = ov.from_weights[:, n]
        columns[f"realised, factor {n + 1}"] = ov.realised[:, n]
    cosines = [[n + 1, i + 1, j + 1, cosine] for (n, i, j), cosine in np.ndenumerate(ov.cosines) if i < j]
    return Section(
        "Where the heads write",
        [
            f"The factors' subspaces hold {subspaces.explained_together:.1%} of the stream's variance, and their "
            f"overlap is {number(subspaces.overlap)}. Each factor is served by {_listed(coupling.effective_heads)} "
            "heads in effect (Eq. 23).",
            Picture(
                "ov",
                "Write shares (Eq. 32) and signed cosines between heads (Eq. 33), as in Figure 5.",
                figures.ov_writes(analysis),
            ),
            _table("routing", "The coupling matrix (Eq. 15) and the write shares (Eqs. 30 and 32).", "head", columns),
            Table("cosines", "", ["factor", "head", "other head", "cosine"], cosines, False),
        ],
    )


def _interventions(analysis: Analysis) -> Section:
    caption = "The rise in loss when QK is shuffled (Figure 2) and when long lags are removed (Figure 10)."
    rises = {f"factor {n + 1}": rise for n, rise in enumerate(analysis.ablation.rise)}
    return Section(
        "Interventions",
        [
            Picture("interventions", caption, figures.interventions(analysis)),
            Table("qk-interventions", "", ["shuffled", "rise"], list(vars(analysis.qk).items()), False),
            replace(_table("lag-ablation", "", "shortest lag removed", rises), on_page=False),
        ],
    )


def _geometry(analysis: Analysis) -> Section:
    caption = (
        "Beliefs regressed from the skip plus each head, from all heads (Appendix K), and after any MLP (Figure 1)."
    )
    rows = [[g.source, g.target, n + 1, r2] for g in analysis.geometry for n, r2 in enumerate(g.r2)]
    return Section(
        "Belief geometry",
        [
            Picture("geometry", caption, figures.geometry(analysis.geometry)),
            Table("geometry", "", ["source", "target", "factor", "R2"], rows, False),
        ],
    )


def _table(name: str, caption: str, index: str, columns: dict) -> Table:
    """Named columns, after one that counts the rows from 1."""
    rows = [[i, *row] for i, row in enumerate(zip(*columns.values(), strict=True), start=1)]
    return Table(name, caption, [index, *columns], rows)


def _listed(values: Iterable[float]) -> str:
    return ", ".join(number(float(value)) for value in values)
