"""What the report says about one model of any kind."""

from collections.abc import Sequence
from dataclasses import asdict, replace

import numpy as np

from empirical._analysis.results import Analysis
from empirical._report import model_figures as figures
from empirical._report.document import Document, Picture, Section, Table, numbered_table
from empirical._report.findings import FAINT_HEAD, findings, head_names
from empirical._report.one_layer_sections import one_layer_sections


def model_document(analyses: Sequence[Analysis]) -> Document:
    """Return the report on one or more models."""
    several = len(analyses) > 1
    records = [analysis.to_json() for analysis in analyses]
    sections = []
    for number, analysis in enumerate(analyses, start=1):
        sections += model_sections(analysis, f"model{number}-" if several else "")
    return Document(
        title=f"{len(analyses)} models" if several else f"Analysis of {analyses[0].name}",
        findings=[" ".join(findings(analysis)) for analysis in analyses] if several else findings(analyses[0]),
        warnings=[f"{a.name}: {warning}" if several else warning for a in analyses for warning in a.warnings],
        sections=sections,
        numbers={"configurations": records} if several else records[0],
    )


def model_sections(analysis: Analysis, prefix: str) -> list[Section]:
    """Return the sections on one model. `prefix` sets its files apart from those of others in the same report."""
    sections = [_prediction(analysis), _probes(analysis), _kernels(analysis)]
    if len(analysis.checkpoints) > 1:
        sections.append(_training(analysis))
    sections += one_layer_sections(analysis)
    return [
        replace(
            section,
            title=f"{analysis.name}: {section.title}" if prefix else section.title,
            parts=[part if isinstance(part, str) else replace(part, name=prefix + part.name) for part in section.parts],
        )
        for section in sections
    ]


def _prediction(analysis: Analysis) -> Section:
    prediction = analysis.prediction
    method = (
        f"The probes and kernels use {analysis.sequences:,} sequences of {len(prediction.by_position):,} positions. "
        "The first half fits each probe, and the second scores it. The page counts layers and heads from 1, and "
        "positions and lags from 0."
    )
    if analysis.in_context:
        method += (
            f" The first {prediction.first_scored:,} positions are not scored. On the rest the model gives "
            f"{prediction.alphabet_mass:.1%} of its probability to the alphabet, over which it is renormalised."
        )
    caption = "How far the model's prediction is from the Bayes predictor's at each position."
    return Section(
        "Prediction",
        [
            *analysis.notes,
            method,
            Picture("kl-by-position", caption, figures.kl_by_position(prediction)),
            Table("kl-by-position", "", ["position", "KL"], list(enumerate(prediction.by_position)), on_page=False),
        ],
    )


def _probes(analysis: Analysis) -> Section:
    probes, causal = analysis.probes, analysis.causal
    introduction = (
        "A probe is an affine map from the stream after a layer to the Bayes belief. Alone its R\u00b2 flatters, so it "
        "stands beside the same probe from the earlier tokens, from the exact distribution of the next token, from an "
        "untrained model, and to the beliefs of other sequences (shuffled)."
    )
    if len(probes.joined_layers) < analysis.architecture.layers:
        joined = ", ".join(str(layer + 1) for layer in probes.joined_layers)
        introduction += f" All layers together are too wide, so the joined probe reads layers {joined}."
    caption = (
        "Left: the probes and their controls. Right: another sequence's belief is written into the probe's subspace, "
        "and the model's prediction is compared with that belief's. If the model uses what the probe reads, the KL "
        "falls far below both the unchanged model's and that after a random change of the same size."
    )
    summary = [["best layer", probes.belief_r2.max()]]
    if analysis.architecture.layers > 1:
        summary.append(["layers joined", probes.belief_r2_joined])
    summary += [[f"control: {name.replace('_', ' ')}", r2] for name, r2 in asdict(probes.controls).items()]
    by_layer = {"R2": probes.belief_r2} | {f"factor {n + 1}": r2 for n, r2 in enumerate(probes.belief_r2_by_factor.T)}
    writes = [
        [layer + 1, causal.unchanged, written, random]
        for layer, written, random in zip(causal.layers, causal.written, causal.random, strict=True)
    ]
    geometry = "The true beliefs, and what the probes read. A point has the colour of its true belief."
    return Section(
        "Belief probes",
        [
            introduction,
            Picture("probes", caption, figures.probes(analysis)),
            Table("probes", "On sequences that were held out of the fit.", ["probe", "R2"], summary),
            Picture("probe-geometry", geometry, figures.probe_geometry(analysis)),
            replace(
                numbered_table("probes-by-layer", "Each layer, in all and by factor.", "layer", by_layer),
                on_page=len(analysis.process.factors) > 1,
            ),
            Table("causal-test", "", ["layer", "unchanged", "belief written", "random change"], writes, on_page=False),
        ],
    )


def _kernels(analysis: Analysis) -> Section:
    kernels = analysis.kernels
    introduction = (
        "A lag kernel says how much of the token k steps back a part of the model carries. For a head or a stream it "
        "is a multiple of that token's displacement, as each layer's read-out of Eq. 3 sees it. For the output it is "
        "the rise in the probability that the same token comes next."
    )
    if (np.abs(np.concatenate(kernels.head)[..., 1:]) >= FAINT_HEAD).any():  # Shares of noise would mean nothing.
        introduction += (
            f" From the heads' kernels, polysemy is {kernels.polysemy:.2f} (0 if each head serves one factor) and "
            f"collaboration is {kernels.collaboration:.2f} (0 if each factor has one head)."
        )
    caption = "For each factor: the heads, the stream after each layer's attention, and the output."
    sources = dict(zip(head_names(analysis), np.concatenate(kernels.head), strict=True))
    sources |= {f"stream, layer {layer}": kernel for layer, kernel in enumerate(kernels.stream, start=1)}
    sources |= {"Eq. 3": kernels.theory, "Wiener": kernels.wiener, "Bayes belief": kernels.belief}
    sources |= {"output": kernels.output, "Bayes output": kernels.bayes}
    rows = [[name, n, *by_lag] for name, kernel in sources.items() for n, by_lag in enumerate(kernel, start=1)]
    header = ["source", "factor", *(f"lag {lag}" for lag in range(kernels.theory.shape[1]))]
    return Section(
        "Lag kernels",
        [
            introduction,
            Picture("kernels", caption, figures.kernels(analysis)),
            Table("kernels", "", header, rows, False),
        ],
    )


def _training(analysis: Analysis) -> Section:
    layers = [f"R2, layer {layer + 1}" for layer in range(analysis.architecture.layers)]
    header = ["step", "KL", *layers, "R2, joined", "polysemy", "collaboration"]
    rows = []
    for point in analysis.checkpoints:
        scores = [*point.probes.belief_r2, point.probes.belief_r2_joined]
        rows.append([point.step, point.prediction.kl, *scores, point.kernels.polysemy, point.kernels.collaboration])
    caption = (
        "The KL, the probes and the first factor's output kernel at each checkpoint. Dotted lines are the targets."
    )
    return Section(
        "Over training",
        [
            Picture("checkpoints", caption, figures.over_training(analysis)),
            Table("checkpoints", "Each checkpoint.", header, rows, on_page=len(rows) <= 20),
        ],
    )
