"""What the report says about the paper's measurements of one layer."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from empirical._analysis.results import Analysis
from empirical._configuration.settings import PRESETS
from empirical._report import one_layer_figures as figures
from empirical._report.document import Picture, Section, Table, listed, number, numbered_table
from empirical.measure._dynamics import TrainingDynamics


def one_layer_sections(analysis: Analysis) -> list[Section]:
    """Return a section for each of the paper's measurements, or none if they were left out."""
    if analysis.left_out:
        return []
    sections = [_effective(analysis), _raw(analysis), _routing(analysis), _interventions(analysis), _geometry(analysis)]
    return [*sections, _dynamics(analysis.dynamics)] if analysis.dynamics else sections


def _effective(analysis: Analysis) -> Section:
    assert analysis.attention
    assert analysis.control
    assert analysis.ablation
    attention, heads = analysis.attention, range(1, analysis.architecture.heads + 1)
    columns: dict[str, Iterable[object]] = {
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
            Picture("alpha", caption, figures.effective_attention(attention, analysis.control, analysis.process)),
            numbered_table(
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
    assert analysis.raw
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
                figures.raw_attention(raw),
            ),
            numbered_table(
                "raw-fit",
                "Each head against |\u03b6|^k on all, even or odd lags, with one fitted scale.",
                "head",
                columns,
            ),
            replace(
                numbered_table("raw-profiles", "", "head", {f"lag {k}": p for k, p in enumerate(raw.profiles.T)}),
                on_page=False,
            ),
            replace(
                numbered_table("bos", "", "head", {f"position {d}": p for d, p in enumerate(raw.bos.T)}), on_page=False
            ),
        ],
    )


def _routing(analysis: Analysis) -> Section:
    assert analysis.subspaces
    assert analysis.coupling
    assert analysis.ov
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
            f"overlap is {number(subspaces.overlap)}. Each factor is served by {listed(coupling.effective_heads)} "
            "heads in effect (Eq. 23).",
            Picture(
                "ov",
                "Write shares (Eq. 32) and signed cosines between heads (Eq. 33), as in Figure 5.",
                figures.ov_writes(ov),
            ),
            numbered_table(
                "routing", "The coupling matrix (Eq. 15) and the write shares (Eqs. 30 and 32).", "head", columns
            ),
            Table("cosines", "", ["factor", "head", "other head", "cosine"], cosines, False),
        ],
    )


def _interventions(analysis: Analysis) -> Section:
    assert analysis.qk
    assert analysis.ablation
    caption = "The rise in loss when QK is shuffled (Figure 2) and when long lags are removed (Figure 10)."
    rises = {f"factor {n + 1}": rise for n, rise in enumerate(analysis.ablation.rise)}
    return Section(
        "Interventions",
        [
            Picture("interventions", caption, figures.interventions(analysis.qk, analysis.ablation)),
            Table("qk-interventions", "", ["shuffled", "rise"], list(vars(analysis.qk).items()), False),
            replace(numbered_table("lag-ablation", "", "shortest lag removed", rises), on_page=False),
        ],
    )


def _geometry(analysis: Analysis) -> Section:
    assert analysis.geometry
    caption = (
        "Beliefs regressed from the skip plus each head, from all heads (Appendix K), and after any MLP (Figure 1)."
    )
    rows = [[g.source, g.target, n + 1, r2] for g in analysis.geometry for n, r2 in enumerate(g.r2)]
    return Section(
        "Belief geometry by head",
        [
            Picture("geometry", caption, figures.geometry(analysis.geometry)),
            Table("geometry", "", ["source", "target", "factor", "R2"], rows, False),
        ],
    )


def _dynamics(dynamics: TrainingDynamics) -> Section:
    seeds = len(dynamics.energy)
    caption = (
        f"Each factor's loss, and each head's share of the final write energy (Figures 3 and 11). Mean and range "
        f"over {seeds} seed{'s' * (seeds > 1)}, with heads lettered and aligned by their final shares."
    )
    return Section("Training dynamics", [Picture("dynamics", caption, figures.dynamics(dynamics))])
