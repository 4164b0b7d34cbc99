"""What the report says about the paper's measurements of one layer."""

from collections.abc import Iterable

import numpy as np

from empirical._analysis.findings import nudge_caveat
from empirical._analysis.results import Analysis
from empirical._report import one_layer_figures as figures
from empirical._report.document import Picture, Section, Table, numbered_table
from empirical.measure._dynamics import TrainingDynamics
from empirical.measure._interventions import ABLATION_FLOOR
from empirical.measure._results import by_factor
from spectral._support import counted


def one_layer_sections(analysis: Analysis) -> list[Section]:
    """Return a section for each of the paper's measurements, or one that says why they were left out."""
    if analysis.left_out:
        return [Section("Left out", [f"The paper's measurements of one layer were left out: {analysis.left_out}."])]
    nudge = nudge_caveat([analysis.settings]) if analysis.architecture.heads > 1 else ""
    sections = [
        _effective(analysis, nudge),
        _raw(analysis, nudge),
        _routing(analysis, nudge),
        _interventions(analysis),
        _geometry(analysis, nudge),
    ]
    return [*sections, _dynamics(analysis.dynamics, nudge)] if analysis.dynamics else sections


def _effective(analysis: Analysis, nudge: str) -> Section:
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
    header = ["factor", "lag", "theory", "alpha", "untrained", *(f"head {h}" for h in heads)]
    introduction = (
        "A head's attention cannot be negative, but its values can add or subtract a token's effect on a factor's "
        "belief. The effective attention \u03b1 is the product of the two: the signed weight that a head gives the "
        "token at each lag. The theory constrains only its sum over the heads, which the paper calls the routed sum."
    )
    picture = Picture(
        "alpha",
        figures.effective_attention(attention, analysis.control, analysis.process),
        caption="The effective attention of each head, and their sum, for each factor.",
        look_for="The black line should pass through the red circles or the crosses, even where no single head does. "
        "The dotted line shows how much the fit alone would give.",
        source="Figure 6 and Eqs. 6 and 14",
    )
    legend = (
        "The sum against the theory, with no fitted scale. The last relevant lag is the longest whose removal costs "
        f"{ABLATION_FLOOR:g} nats. A shape error is the relative distance from the best multiple of the linear "
        "update's weights (Eq. 3) or of the Wiener weights. The current token arrives by the skip connection and by "
        "attention to itself (diagonal), and these two should sum to 1."
    )
    return Section(
        "What the heads write together",
        [
            introduction,
            picture,
            nudge,
            numbered_table("alpha-fit", legend, "factor", columns, source="Eqs. 3 and 28"),
            Table("alpha", "", header, by_lag, on_page=False),
        ],
    )


def _raw(analysis: Analysis, nudge: str) -> Section:
    assert analysis.raw
    raw = analysis.raw
    odd, even = raw.profiles[:, 1::2].sum(1), raw.profiles[:, 2::2].sum(1)
    columns: dict[str, Iterable[object]] = {"share on odd lags": odd / np.maximum(odd + even, 1e-30)}
    for n, patterns in enumerate(zip(*raw.best_pattern, strict=True)):
        columns |= {f"R2, factor {n + 1}": raw.r2[:, n], f"best lags, factor {n + 1}": patterns}
    picture = Picture(
        "raw-attention",
        figures.raw_attention(raw),
        caption="Left: each head's mean attention by lag. Right: what it leaves on BOS, which carries no information.",
        look_for="A smooth decay, or a zigzag that keeps to the even or the odd lags. Zigzags are one way for two "
        "heads to make an alternating weight. Attention on BOS falls as there are more tokens to attend to.",
        source="Figure 4 and Eq. 27",
    )
    legend = "How well each head alone follows each factor's decay, freely rescaled, on all, the even or the odd lags."
    return Section(
        "The heads' own attention",
        [
            picture,
            nudge,
            numbered_table("raw-fit", legend, "head", columns),
            numbered_table("raw-profiles", "", "head", {f"lag {k}": p for k, p in enumerate(raw.profiles.T)}),
            numbered_table("bos", "", "head", {f"position {d}": p for d, p in enumerate(raw.bos.T)}),
        ],
    )


def _routing(analysis: Analysis, nudge: str) -> Section:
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
    introduction = (
        "A factor's subspace is the part of the stream that varies when only that factor's tokens do. "
        f"{subspaces} The number of heads that in effect serve a factor is {by_factor(coupling.effective_heads)}."
    )
    picture = Picture(
        "ov",
        figures.ov_writes(ov),
        caption="Left: the share of each head's output that lies in each factor's subspace. Then, for each factor, the "
        "cosine between what two heads write there.",
        look_for="A bar of one colour is a head that serves one factor. A cosine near -1 is a pair of heads that write "
        "with opposite signs, as a negative eigenvalue requires.",
        source="Figure 5 and Eqs. 32 and 33",
    )
    legend = (
        "The coupling is the mean square of a head's effective attention from lag 1. The other columns are the share "
        "of its output in a factor's subspace, judged from its weights, and as realised on sequences."
    )
    return Section(
        "Where the heads write",
        [
            introduction,
            picture,
            nudge,
            numbered_table("routing", legend, "head", columns, source="Eqs. 15, 30 and 32"),
            Table("cosines", "", ["factor", "head", "other head", "cosine"], cosines, on_page=False),
        ],
    )


def _interventions(analysis: Analysis) -> Section:
    assert analysis.qk
    assert analysis.ablation
    picture = Picture(
        "interventions",
        figures.interventions(analysis.qk, analysis.ablation),
        caption="Left: the rise in loss when queries and keys see another sequence's tokens, when they see shuffled "
        "positions, and when attention weights are shuffled among the positions at one lag. Right: the rise when a "
        "lag and all longer ones are removed.",
        look_for="The theory assumes that attention depends on lag alone. Then only the bar for positions is tall. On "
        "the right, the lags above the dotted line are those that the model uses.",
        source="Figures 2 and 10",
    )
    rises = {f"factor {n + 1}": rise for n, rise in enumerate(analysis.ablation.rise)}
    return Section(
        "What attention depends on",
        [
            picture,
            Table("qk-interventions", "", ["shuffled", "rise"], list(vars(analysis.qk).items()), on_page=False),
            numbered_table("lag-ablation", "", "shortest lag removed", rises),
        ],
    )


def _geometry(analysis: Analysis, nudge: str) -> Section:
    assert analysis.geometry
    picture = Picture(
        "geometry",
        figures.geometry(analysis.geometry),
        caption="The constrained belief, as a linear fit reads it from the skip connection plus one head, and plus all "
        "heads. With an MLP, the last column is the Bayes belief after it. A point has the colour of its true belief.",
        look_for="An R\u00b2 near 1 from one head means that it carries that factor alone. If only all heads reach "
        "that, they share the work.",
        source="Figure 1 and Appendix K",
    )
    rows = [[g.source, g.target, n + 1, r2] for g in analysis.geometry for n, r2 in enumerate(g.r2)]
    table = Table("geometry", "", ["source", "target", "factor", "R2"], rows, on_page=False)
    return Section("Beliefs by head", [picture, nudge, table])


def _dynamics(dynamics: TrainingDynamics, nudge: str) -> Section:
    picture = Picture(
        "dynamics",
        figures.dynamics(dynamics),
        caption="Each factor's loss in training, and the variance that each head writes for it, as a share of what all "
        f"write at the end. Lines are means and bands are ranges, over {counted(len(dynamics.energy), 'seed')}. Heads "
        "are matched across seeds by their final shares, and so are lettered.",
        look_for="Whether the loss has levelled off, which factor is learnt first, and whether the bands are narrow, "
        "which means that the seeds divide the work alike.",
        source="Figures 3 and 11",
    )
    return Section("The course of training", [picture, nudge])
