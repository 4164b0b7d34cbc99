"""The main measurements over the checkpoints of one training."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from empirical.measure._figures import evenly_spaced, panels
from empirical.measure._kernels import KERNELS
from empirical.measure._loss import LOSS
from empirical.measure._measurement import Measured
from empirical.measure._prediction import KL_FLOOR, PREDICTION
from empirical.measure._probes import DRAWN_LAYERS, PROBES
from empirical.measure._results import table_of
from spectral._support import Document, Picture, Section

_SHOWN_STEPS, _DRAWN_LAGS = 6, 4
_Panels = dict[str, dict[str, float]]


def course_document(course: Sequence[Measured]) -> Document:
    """Return a short table of some checkpoints, and a section on them all."""
    if len(course) < 2:
        return Document([])
    steps = [point.step or 0 for point in course]
    points = [_numbers(point, course[-1]) for point in course]
    curves = {
        panel: {label: np.array([point[panel][label] for point in points]) for label in labels}
        for panel, labels in points[-1].items()
    }
    picture = Picture(
        "checkpoints",
        lambda: _figure(steps, curves),
        caption="The main measurements at each checkpoint. A dotted line is the target or the control of a curve.",
        look_for="Whether the loss is still falling at the end, when a probe passes its control, and in what order the "
        "lags reach their dotted lines.",
    )
    columns = {f"{panel}: {label}": values for panel in curves for label, values in curves[panel].items()}
    shown = sorted({0, *evenly_spaced(len(course), _SHOWN_STEPS - 1)})
    firsts = {panel: next(iter(curves[panel].values()))[shown] for panel in curves}
    summary = table_of("Over training", {"step": [steps[place] for place in shown]} | firsts)
    file = table_of("", {"step": steps} | columns, "checkpoints")
    return Document([], reason=[summary], details=[Section("Over training", [picture, file])])


def _numbers(point: Measured, last: Measured) -> _Panels:
    """Return a checkpoint's numbers, by the panel and the curve that show them. A panel's first is its main one."""
    if PREDICTION not in point:
        return {"loss": {"model": point[LOSS].mean, "_frequencies alone": point[LOSS].from_frequencies}}
    prediction = point[PREDICTION]
    numbers = {"KL": {"all positions": prediction.kl}}
    if untrained := last[PREDICTION].untrained_positions:
        numbers["KL"]["trained positions"] = np.delete(prediction.by_position, untrained).mean()
    if PROBES in point:
        probes = point[PROBES]
        by_layer = {f"layer {n}": probes.belief_r2[n] for n in evenly_spaced(len(probes.belief_r2), DRAWN_LAYERS)}
        numbers["probe's R2"] = {"joined": probes.belief_r2_joined, "_tokens": probes.controls.tokens, **by_layer}
    if KERNELS in point:
        kernel = numbers["output kernel"] = {}
        for lag, weight in enumerate(point[KERNELS].output[0, :_DRAWN_LAGS]):
            kernel |= {f"lag {lag}": weight, f"_Bayes, lag {lag}": point[KERNELS].bayes[0, lag]}
    return numbers


def _figure(steps: list[int], curves: dict[str, dict[str, Any]]) -> Figure:
    """Draw each panel. A label that starts with an underscore marks the dotted line of the curve before it."""
    figure, (row,) = panels(1, len(curves), 4.1, 3.4)
    first = min(step for step in steps if step)
    for axes, (panel, labelled) in zip(row, curves.items(), strict=True):
        for label, values in labelled.items():
            is_dotted = label[0] == "_"
            style = {"linestyle": ":", "color": axes.lines[-1].get_color()} if is_dotted else {"marker": "."}
            axes.plot(steps, np.maximum(values, KL_FLOOR) if panel == "KL" else values, label=label, **style)
        if steps[-1] > 30 * first:
            axes.set_xscale("symlog", linthresh=10 ** np.floor(np.log10(first)), linscale=0.3)
        scale = "log" if panel == "KL" else "linear"
        axes.set(xlabel="step", ylabel=panel, xlim=(steps[0], steps[-1]), yscale=scale)
        axes.legend(fontsize=8)
    return figure
