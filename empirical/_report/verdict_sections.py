"""The opening of a sweep's report: the prediction, the models, the rule, the result and the grounds for doubt."""

from collections.abc import Callable, Sequence

from empirical._analysis.findings import nudge_caveat
from empirical._configuration.settings import PRESETS, Settings
from empirical._configuration.shapes import shape_text
from empirical._data.source import HELD_OUT_SEQUENCES
from empirical._experiment.gain_figure import trained_against_predicted
from empirical._experiment.loss_figure import loss_against_heads
from empirical._experiment.outcome import SHAPE_GAINS, Validation
from empirical._experiment.study import STUDY_COLUMNS, by_kind_of_model, study_cells, tallies
from empirical._experiment.summary import SHAPE_TERM, answer, claim, prediction_text, stall_text
from empirical._experiment.verdict import ESTIMATE_MARGIN
from empirical._report import sweep_figures as figures
from empirical._report.document import Folded, Picture, Section, Table
from spectral._support import PAPER, counted

_MAX_ROWS = 40  # A longer table is only a file.
_MAX_SPELLED_OUT = 6  # With more configurations, the paragraphs about single ones are folded away.


def title(validations: Sequence[Validation]) -> str:
    """Return the verdict as a heading."""
    if len(validations) > 1:
        confirmed = sum(validation.verdict == "confirmed" for validation in validations)
        return f"{confirmed} of {len(validations)} predictions confirmed"
    return f"The prediction {claim(validations[0].prediction)} is {validations[0].verdict}"


def question(validations: Sequence[Validation]) -> str:
    """Return what the run asks."""
    asked = "Do trained transformers gain from just that many heads, and from no more?"
    if _compares_shapes(validations):
        asked = f"Do the shapes that it says suffice train equally well, and better than the others? {SHAPE_TERM}"
    return (
        "The question: a theory says how many attention heads a transformer needs to predict data from a known hidden "
        f"process. {asked}"
    )


def short_answer(validations: Sequence[Validation]) -> str:
    """Return the answer to the question, and whether there are grounds for doubt."""
    if len(validations) == 1:
        text = answer(validations[0])
    else:
        text = f"{len(validations)} configurations were tested, each a process and a kind of model. "
        text += " ".join(tallies(validations))
    doubted = any(validation.doubts for validation in validations)
    return f"The answer: {text}{doubted * ' Read the grounds for doubt below before you cite this.'}"


def verdict_sections(validations: Sequence[Validation]) -> list[Section]:
    """Return the sections that a reader needs to judge the verdict."""
    return [
        _prediction(validations),
        _models(validations),
        _rule(validations),
        _result(validations),
        _doubts(validations),
    ]


def _about_each(validations: Sequence[Validation], say: Callable[[Validation], str]) -> list[str]:
    """Return each distinct text once. Unless it holds for all configurations, it follows the names of its own."""
    groups: dict[str, list[Validation]] = {}
    for validation in validations:
        groups.setdefault(say(validation), []).append(validation)
    kinds = by_kind_of_model(validations)

    def names(group: list[Validation]) -> str:
        whole_kinds = [kind.capitalize() for kind, members in kinds.items() if kind and members == group]
        return ", ".join(whole_kinds or [validation.name for validation in group])

    return [text if len(own) == len(validations) else f"{names(own)}: {text}" for text, own in groups.items() if text]


def _folded_if_many(validations: Sequence[Validation], summary: str, paragraphs: list[str]) -> Sequence[str | Folded]:
    many = len(validations) > _MAX_SPELLED_OUT and len(paragraphs) > 1
    return [Folded(summary, paragraphs)] if many else paragraphs


def _compares_shapes(validations: Sequence[Validation]) -> bool:
    return any(validation.prediction.forecasts for validation in validations)


def _prediction(validations: Sequence[Validation]) -> Section:
    theory = (
        f'The theory is that of "{PAPER}", here called the paper. '
        "To predict the next token, a layer adds up the effects of the earlier tokens, each with a weight that depends "
        "on how far back it lies (its lag). The process sets those weights, and some may be negative. A head's "
        "attention cannot be. The prediction is the fewest heads that can supply the weights all the same."
    )
    each = _about_each(validations, lambda v: f"The process is {v.process}. {prediction_text(v.prediction)}")
    return Section(
        "The prediction, and why", [theory, *_folded_if_many(validations, "The prediction for each process", each)]
    )


def _models(validations: Sequence[Validation]) -> Section:
    def sweep(validation: Validation) -> str:
        rows = validation.head_counts
        shapes = ", ".join(shape_text(row.shape) for row in rows)
        lead = "There is one layer, and the head counts are"
        if validation.prediction.layers > 1:
            lead = "Layer by layer, the head counts are"
        return f"{lead} {shapes}. Each is trained from {counted(rows[0].seeds, 'random seed')}."

    return Section(
        "The models",
        [
            *_about_each(validations, lambda validation: _architecture(validation.settings)),
            *_about_each(validations, lambda validation: _training(validation.settings)),
            *_folded_if_many(validations, "The head counts of each configuration", _about_each(validations, sweep)),
        ],
    )


def _architecture(settings: Settings) -> str:
    mlp = "attention but no MLP" if settings.attention_only else f"attention and an MLP of {4 * settings.width} neurons"
    sees = (
        "Queries and keys see only positions, so attention ignores the tokens, as the theory assumes."
        if settings.lag_only
        else "Attention may depend on the tokens, which the theory assumes it does not."
    )
    heads = (
        f"Each head has width {settings.head_width}." if settings.head_width else "A layer's heads share that width."
    )
    start = "Weights start small" if settings.init == "small" else "Weights start as in TransformerLens"
    embedding = ", and the token embedding is frozen as a one-hot code" if settings.one_hot else ""
    return (
        f"Each model is a transformer on {settings.context} positions, whose layers have {mlp}. Its residual stream "
        f"has width {settings.width}. {heads} {sees} {start}{embedding}."
    )


def _training(settings: Settings) -> str:
    recipe = PRESETS[settings.preset]
    steps = counted(settings.steps or recipe.steps, "step")
    target = "the exact chances of the next token" if recipe.exact_targets else "the sampled next token"
    return (
        f'Training is by the preset "{settings.preset}": {steps} of Adam, each on {recipe.batch} new sequences, '
        f"against {target}. {nudge_caveat([settings])}"
    ).strip()


def _rule(validations: Sequence[Validation]) -> Section:
    gains = (
        "A model's loss is its KL: its cross-entropy less that of the best possible predictor, in nats a token, on "
        f"{HELD_OUT_SEQUENCES:,} new sequences. A head's gain is the fall in the mean loss over seeds when that head "
        "is added. The first head's is over the best prediction from the current token alone. Seeds that stalled or "
        "diverged are left out."
    )
    stalls = _about_each(validations, lambda validation: stall_text(validation.settings))
    verdicts = (
        "A head pays if the whole 95% interval of its gain is above the tolerance, and is idle if it is all below. "
        "Otherwise it is open. The prediction is confirmed if the last predicted head pays and all later ones are "
        "idle. It is refuted if a later head pays, or if the last predicted one is idle although the theory puts its "
        f"gain at {ESTIMATE_MARGIN} times the tolerance or more. Anything else is unresolved, and so is a run that did "
        "not converge or a process that the theory predicts badly."
    )
    exceptions = "A later head does not refute if it only makes up for a count that did worse than the predicted one."
    if any(v.settings.attention_only and v.settings.lag_only for v in validations):
        exceptions += (
            " Nor do lag-only models without an MLP refute while they are under-trained: that is, while a linear "
            "predictor would remove half of the gain in dispute from their loss."
        )
    if any(v.prediction.heads > v.prediction.theory.at_most for v in validations):
        exceptions += " The user's own count is refuted if its last head is idle and the theory asks for fewer."
    tolerances = _about_each(
        validations, lambda v: f"The tolerance, which is the smallest gain that matters, is {v.tolerance:.2g} nats."
    )
    shapes = ""
    if _compares_shapes(validations):
        shapes = (
            f"Where shapes are compared, each gain is between two of them. {SHAPE_GAINS} The gain of a shape that "
            "suffices over one that falls short must pay, like a predicted head. Its gain over another that suffices, "
            "and is as deep or deeper, must be idle, like a later head."
        )
    return Section("The rule", [gains, *tolerances, *stalls, verdicts, exceptions, shapes])


def _result(validations: Sequence[Validation]) -> Section:
    several = len(validations) > 1
    gains = Picture(
        "gains",
        figures.gains(validations),
        caption="The gain of each head with its 95% interval, beside the theory's estimate."
        + several * " Of each configuration's later heads, only the one whose interval reaches highest is shown.",
        look_for="A head that is marked \u201cmust pay\u201d should lie wholly to the right of the tolerance, and one "
        "that is marked \u201cmust be idle\u201d wholly to the left. The scale is linear near 0, and logarithmic "
        "beyond.",
    )
    level = "A fall up to the prediction, and a level line after it."
    if _compares_shapes(validations):
        level = "The shapes in the shaded bands, which should suffice, should lie level, and below the others."
    losses = Picture(
        "loss",
        loss_against_heads(validations),
        caption="The loss of every model. The best linear predictor is the best weighted sum of the tokens, and the "
        "predicted excess is the loss that the theory expects from too few heads."
        + (len(validations) > _MAX_SPELLED_OUT)
        * " To read a single panel, open the PDF.",
        look_for=f"{level} Seeds that lie far apart widen the intervals.",
        source="Figure 7a",
    )
    reasons = [f"{several * f'{v.name}: '}{v.verdict.capitalize()}. {v.reason}" for v in validations]
    opening = [*_folded_if_many(validations, "The reason for each verdict", reasons), *_overview(validations)]
    return Section("The result", [*opening, _gain_table(validations), gains, losses, _loss_table(validations)])


def _overview(validations: Sequence[Validation]) -> list[Table | Picture]:
    """Return a study's own table and figure. Validations that were gathered otherwise share a name, and have none."""
    if not 1 < len(validations) == len({validation.name for validation in validations}):
        return []
    columns, rows = study_cells(validations)
    picture = Picture(
        "study",
        trained_against_predicted(validations),
        caption="The trained gain of the last predicted head against the theory's estimate, for each configuration.",
        look_for="Points on the diagonal, where the head gained what the theory estimated. The marker is the verdict, "
        "which also depends on the later heads.",
    )
    caption = f"A row for each process. {STUDY_COLUMNS}"
    return [Table("study", caption, [column.title for column in columns], rows), picture]


def _gain_table(validations: Sequence[Validation]) -> Table:
    header = ["configuration", "gain of", "predicted", "trained", "95% from", "to", "tolerance", "result", "required"]
    rows = [
        [v.name, gain.name, gain.predicted, gain.gain, gain.low, gain.high, v.tolerance, gain.status, gain.claim or ""]
        for v in validations
        for gain in v.gains
    ]
    caption = "Each head's gain in nats a token. The last column is what the prediction requires of it."
    alone = len(validations) == 1
    return Table("gains", caption, header, rows, on_page=alone or len(rows) <= _MAX_ROWS, first_column=int(alone))


def _loss_table(validations: Sequence[Validation]) -> Table:
    header = ["configuration", "preset", "heads", "best KL", "median KL", "seeds", "stalled", "diverged"]
    rows = []
    for v in validations:
        for row in v.head_counts:
            heads = shape_text(row.shape) if len(row.shape) > 1 else row.heads
            counts = [row.seeds, len(row.stalled), len(row.diverged)]
            rows.append([v.name, v.settings.preset, heads, row.best, row.median, *counts])
    return Table(
        "head-counts", "The seeds of each head count.", header, rows, on_page=len(validations) == 1, first_column=2
    )


def _doubts(validations: Sequence[Validation]) -> Section:
    checked = (
        "The run was checked for seeds that were left out, for a loss that was still falling, for a gain far from the "
        "predicted one, and for models that beat every linear predictor, as an MLP can."
    )
    found: Sequence[str | Folded] = validations[0].doubts
    if len(validations) > 1:
        doubted = sum(bool(validation.doubts) for validation in validations)
        each = _about_each(validations, lambda validation: " ".join(validation.doubts))
        summary = f"Grounds for doubt in {doubted} of the {len(validations)} configurations"
        found = _folded_if_many(validations, summary, each)
    return Section(
        "Grounds for doubt", [f"{checked} {'This was found:' if found else 'None of these was found.'}", *found]
    )
