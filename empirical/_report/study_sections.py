"""The comparisons that the studies make, beside the paper's published figures."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from matplotlib.figure import Figure

from empirical._analysis.sweeps import Profile
from empirical._configuration.configuration import shape_text
from empirical._experiment.studies import DEPTH_CASES, KINDS_OF_MODEL, REACH
from empirical._experiment.validation import Validation
from empirical.measure._figures import panels
from empirical.measure._measurement import nudge_caveat
from spectral._support import Picture, Section, Table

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


def study_sections(validations: Sequence[Validation], measured: Measured) -> list[Section]:
    """Return each comparison whose configurations are among those that were trained."""
    nudge = nudge_caveat(validation.settings for validation in validations)
    return [
        *_table_2(measured),
        *_appendix_h(measured, nudge),
        *_one_hot(measured, nudge),
        *_width_against_depth(validations),
    ]


def _width_against_depth(validations: Sequence[Validation]) -> list[Section]:
    trained = {v.name: {row.shape: row.best for row in v.head_counts} for v in validations}
    rows = []
    for ending in KINDS_OF_MODEL:
        for name, case in DEPTH_CASES.items():
            if best := trained.get(name + ending):
                losses = [best[shape] for shape in case.shapes]
                deep, plateau = losses[0], losses[-1]
                reached = None if deep is None or plateau is None else "yes" if deep <= plateau + REACH else "no"
                rows.append([name + ending, shape_text(case.predicted), case.h_min, *losses, reached])
    header = ["configuration", "predicted shape", "H_min", "KL: predicted shape", "one head fewer"]
    header += ["as many in one layer", "H_min in one layer", "reaches the plateau"]
    question = (
        "Can a few heads in several layers do the work of more heads in one? A shape lists the heads layer by layer. "
        "H_min is the number that the theory asks of one layer."
    )
    caption = (
        f"The best seeds. A shape reaches the plateau if it is at most {REACH:.0e} above H_min heads in one layer."
    )
    table = Table("", header, rows, [caption], left=1, name="depth")
    return [Section("Width against depth", [question, table])] if rows else []


def _table_2(measured: Measured) -> list[Section]:
    rows = []
    for (name, heads), published in _TABLE_2.items():
        losses = [[p.kl for p in measured.get(f"{name}-{init}", {}).get(heads, [])] for init in ("small", "default")]
        if all(losses):
            small, default = losses
            ratio = np.mean(default) / np.mean(small)
            rows.append([name, heads, *_mean_and_spread(small), *_mean_and_spread(default), ratio, *published])
    header = ["configuration", "heads", "small", "std", "default", "std", "ratio", "paper: small", "paper: default"]
    question = (
        "Do small initial weights train to a lower loss than TransformerLens's default ones? A ratio above 1 says so."
    )
    caption = (
        "The mean KL over seeds and its standard deviation (std), for each initialisation. The last two columns are "
        'the published values, which are for the preset "paper".'
    )
    table = Table("", header, rows, [caption], left=1, name="init", source="Table 2")
    return [Section("Small against default initialisation", [question, table])] if rows else []


def _appendix_h(measured: Measured, nudge: str) -> list[Section]:
    groups = measured.get("distinct-magnitude", {})
    if not {2, 3} <= set(groups):
        return []
    rows = [[heads, *_means(groups[heads], "kl", "raw_r2", "alpha_r2")] for heads in (2, 3)]
    header = ["heads", "KL", "raw R2, 0.7", "raw R2, -0.5", "alpha R2, 0.7", "alpha R2, -0.5"]
    question = (
        "For the eigenvalues (0.7, -0.5), two heads suffice if they share the factors. Three would give each factor "
        "its own. Does the third head lower the loss, or only make the single heads easier to read?"
    )
    caption = (
        "Means over seeds. For each eigenvalue, raw R\u00b2 is how well the best single head's attention follows its "
        "decay, and alpha R\u00b2 how well the heads' signed sum does."
    )
    table = Table("", header, rows, [caption], name="two-against-three", source="Appendix H")
    return [Section("Two heads against three", [question, table, nudge])]


def _one_hot(measured: Measured, nudge: str) -> list[Section]:
    groups = {kind: measured.get(f"same-magnitude-{kind}", {}).get(2, []) for kind in ("learned", "one-hot")}
    if not all(groups.values()):
        return []
    rows = [[kind, *_means(models, "kl", "skip", "diagonal")] for kind, models in groups.items()]
    header = ["embedding", "KL", "skip, 0.5", "skip, -0.5", "diagonal, 0.5", "diagonal, -0.5"]
    question = (
        "The current token can reach the belief by the skip connection, or by attention to itself (diagonal). Does the "
        "split change if the token embedding is frozen as a one-hot code, and not learned?"
    )
    picture = Picture(
        "one-hot",
        partial(_attention_by_lag, groups),
        caption="The mean attention by lag in models of two heads, with its range over seeds. Head A is the one with "
        "more weight on lag 0.",
        look_for="A difference between the two embeddings at lag 0.",
        source="Figure 9",
    )
    caption = "The two shares of the current token for each eigenvalue, averaged over seeds. They should sum to 1."
    table = Table("", header, rows, [caption], left=1, name="one-hot", source="Eq. 28")
    return [Section("Learned against one-hot embeddings", [question, picture, table, nudge])]


def _attention_by_lag(groups: dict[str, list[Profile]]) -> Figure:
    """Return Figure 9: each head's mean attention and its range over seeds, for models of one head count."""
    stacks = {label: np.array([p.by_lag for p in models]) for label, models in groups.items()}
    figure, (grid,) = panels(1, next(iter(stacks.values())).shape[1])
    for head, axes in enumerate(grid):
        for label, stack in stacks.items():
            axes.plot(stack[:, head].mean(0), "o-", markersize=4, label=label)
            axes.fill_between(range(stack.shape[2]), stack[:, head].min(0), stack[:, head].max(0), alpha=0.2)
        axes.set(title=f"head {chr(ord('A') + head)}", xlabel="lag", ylabel="mean attention")
        axes.legend(fontsize=8)
    return figure


def _means(models: list[Profile], *fields: str) -> list[float]:
    return np.hstack([np.mean([getattr(p, field) for p in models], axis=0) for field in fields]).tolist()


def _mean_and_spread(losses: list[float]) -> tuple[float, float | None]:
    return float(np.mean(losses)), float(np.std(losses, ddof=1)) if len(losses) > 1 else None
