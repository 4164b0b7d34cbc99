"""What the report says about one model of any kind."""

from collections.abc import Sequence
from dataclasses import asdict, replace

import numpy as np

from empirical._analysis.findings import FAINT_HEAD, answer, findings, head_names, nudge_caveat
from empirical._analysis.results import Analysis
from empirical._report import model_figures as figures
from empirical._report.document import Document, Picture, Section, Table, numbered_table
from empirical._report.one_layer_sections import one_layer_sections
from empirical._report.terms import terms_section
from empirical.measure._shares import sharing_text

_QUESTION = (
    "The question: given data from a known process, does the transformer predict as well as is possible, does it track "
    "the process's hidden state, and which head carries which of the earlier tokens?"
)


def model_document(analyses: Sequence[Analysis]) -> Document:
    """Return the report on one or more models."""
    several = len(analyses) > 1
    records = [analysis.to_json() for analysis in analyses]
    sections = [*(_findings(analysis, several) for analysis in analyses), terms_section()]
    for number, analysis in enumerate(analyses, start=1):
        sections += model_sections(analysis, f"model{number}-" if several else "")
    return Document(
        title=f"{len(analyses)} models" if several else f"Analysis of {analyses[0].name}",
        findings=[_QUESTION, *map(answer, analyses)],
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
            parts=[
                replace(part, name=prefix + part.name) if isinstance(part, Table | Picture) else part
                for part in section.parts
            ],
        )
        for section in sections
    ]


def _findings(analysis: Analysis, named: bool) -> Section:
    return Section(f"{analysis.name}: Findings" if named else "Findings", [*findings(analysis)])


def _prediction(analysis: Analysis) -> Section:
    prediction = analysis.prediction
    method = (
        f"The model is measured on {analysis.sequences:,} new sequences of {len(prediction.by_position):,} positions. "
        "Each fit below is made on one half and scored on the other. The page counts layers and heads from 1, "
        "and positions and lags from 0."
    )
    if analysis.in_context:
        method += (
            f" The first {prediction.first_scored:,} positions are not scored. On the rest the model gives "
            f"{prediction.alphabet_mass:.1%} of its probability to the alphabet, over which it is renormalised."
        )
    picture = Picture(
        "kl-by-position",
        figures.kl_by_position(prediction),
        caption="How far the model's prediction is from the Bayes predictor's at each position.",
        look_for="A good model lies far below the dotted line throughout. A jump at the end means that those positions "
        "were not trained.",
    )
    return Section(
        "How well the model predicts",
        [
            *analysis.notes,
            method,
            picture,
            Table("kl-by-position", "", ["position", "KL"], list(enumerate(prediction.by_position)), on_page=False),
        ],
    )


def _probes(analysis: Analysis) -> Section:
    probes, causal = analysis.probes, analysis.causal
    introduction = (
        "A probe is a linear fit from the stream after a layer to the belief. Its R\u00b2 alone flatters, so it stands "
        "beside four controls: the same fit from the earlier tokens themselves (tokens), from the exact chances of the "
        "next token (next token), from an untrained model (untrained), and to the beliefs of other sequences "
        "(shuffled). Where the next token's chances settle the belief, that control is near 1, and any good predictor "
        "holds the belief by its last layer."
    )
    if len(probes.joined_layers) < analysis.architecture.layers:
        joined = ", ".join(str(layer + 1) for layer in probes.joined_layers)
        introduction += f" All layers together are too wide, so the joined probe reads layers {joined}."
    scores = Picture(
        "probes",
        figures.probes(analysis),
        caption="Left: the probes and their controls. Right: the stream is changed so that the probe reads another "
        "sequence's belief, and the model's prediction is compared with that belief's.",
        look_for="On the left, a probe well above the controls \u201ctokens\u201d and \u201cuntrained\u201d, which "
        "shows that training built the belief. On the right, a black bar far below the grey bar and the dotted line, "
        "which shows that the model uses what the probe reads.",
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
    geometry = Picture(
        "probe-geometry",
        figures.probe_geometry(analysis),
        caption="The true beliefs, and what the probes read. Each point is one position of a sequence, and has the "
        "colour of its true belief.",
        look_for="The first layer whose picture has the shape and the colours of the true one.",
    )
    return Section(
        "Belief probes",
        [
            introduction,
            scores,
            Table("probes", "On sequences that were held out of the fit.", ["probe", "R2"], summary),
            geometry,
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
        "A lag kernel says how strongly the token k steps back acts on a part of the model. For a head or the stream, "
        "it is a multiple of the effect that this token alone has on the belief. For the output, it is the rise in the "
        "probability that the same token comes next."
    )
    sharing = nudge = ""
    if len(kernels.coupling) > 1:
        nudge = nudge_caveat([analysis.settings])
    if (np.abs(np.concatenate(kernels.head)[..., 1:]) >= FAINT_HEAD).any():
        sharing = sharing_text(kernels.coupling)  # Shares of noise would mean nothing.
    picture = Picture(
        "kernels",
        figures.kernels(analysis),
        caption="A row for each factor. Left: each head, blue where it adds the token's effect and red where it "
        "subtracts it. Middle: the stream after each layer's attention. Right: the output.",
        look_for="Which head is strong at which lag, and whether the black lines follow the markers. The left and the "
        "middle are read through a fit to the theory, which flatters them, so trust the right where they disagree.",
    )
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
            picture,
            f"{sharing} {nudge}".strip(),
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
    picture = Picture(
        "checkpoints",
        figures.over_training(analysis),
        caption="The KL, the probes and the first factor's output kernel at each checkpoint. On the right, the dotted "
        "lines are the Bayes predictor's.",
        look_for="Whether the KL is still falling at the end, when the probe passes its control, and in what order the "
        "lags reach their dotted lines.",
    )
    return Section(
        "Over training",
        [
            picture,
            Table("checkpoints", "Each checkpoint.", header, rows, on_page=len(rows) <= 20),
        ],
    )
