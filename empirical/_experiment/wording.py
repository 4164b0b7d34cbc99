"""What one or more outcomes have to say, for the terminal, a notebook and the report alike."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from empirical._configuration.configuration import LONGER, shape_text
from empirical._configuration.settings import Settings
from empirical._data.source import HELD_OUT_SEQUENCES
from empirical._experiment import figures
from empirical._experiment.outcome import (
    Outcome,
    by_kind_of_model,
    describe,
    gain_table,
    loss_table,
    study_table,
    tallies,
)
from empirical._experiment.prediction import Bounds, Prediction
from empirical._experiment.seeds import STALL_SHARE, stall_factor
from empirical._experiment.verdict import ESTIMATE_MARGIN
from spectral._support import PAPER, Block, Document, Picture, Section, counted, info, note_about

_MAX_SPELLED_OUT = 6  # With more configurations, a page folds away the paragraphs about single ones.
_VERBS = {"confirmed": "bear out", "refuted": "contradict", "unresolved": "neither confirm nor refute"}
_FORECASTS = {True: "should suffice", False: "should fall short", None: "the theory leaves open"}

_THEORY = (
    f'The theory is that of "{PAPER}", here called the paper. To predict the next token, a layer adds up the effects '
    "of the earlier tokens, each with a weight that depends on how far back it lies (its lag). The data set those "
    "weights, and some may be negative. A head's attention cannot be. The prediction is the fewest heads that can "
    "supply the weights all the same. Do trained transformers gain from just that many, and from no more?"
)
_GAINS = (
    "A head's gain is the fall in the mean loss over seeds when that head is added, in nats a token. The first head's "
    "is over the best prediction from the current token alone. The tolerance is the smallest gain that matters. A "
    "head pays if the whole 95% interval of its gain is above it, is idle if that is all below, and else is open. In "
    "the table of gains, 'predicted' is the theory's estimate, and 'required' the result that the prediction needs."
)
_VERDICTS = (
    "The prediction is confirmed if the last predicted head pays and all later ones are idle. It is refuted if a "
    "later head pays, or if the last predicted one is idle although the theory puts its gain at "
    f"{ESTIMATE_MARGIN} times the tolerance or more, or asks for fewer heads than the user expects. Anything else is "
    "unresolved, and so is a run that did not converge or that the theory does not describe."
)
_EXCEPTIONS = (
    "A later head may only learn sooner. So before it refutes the theory, both counts are trained again for "
    f"{LONGER} times the steps, and judged by those. A later head does not refute if it only makes up for a count "
    "that did worse than the predicted one. Nor do lag-only models without an MLP refute while they are under-trained: "
    "that is, while a linear predictor would remove half of the gain in dispute from their loss."
)
_UNITS = (
    "A layer's units are the fewest attention patterns that its heads can share, with a KL from the unchanged model "
    "within the tolerance. Pruning keeps some real heads, rescaled. Both are measured on the best seed of the largest "
    "shape. Training can spread one job over several heads, so an idle head need not be removable."
)
_SHAPES = (
    "A shape lists a model's heads layer by layer. The gain of 3 over 1+1 is how far the loss of one layer of three "
    "heads is below that of two layers of one. The gain of a shape that suffices over one that falls short must pay, "
    "like a predicted head. Its gain over another that suffices, and is as deep or deeper, must be idle."
)


def verdict_document(outcomes: Sequence[Outcome]) -> Document:
    """Return the verdicts with their table and their doubts, and as details all that a referee needs."""
    details = [_result(outcomes), _prediction(outcomes), _models(outcomes), _rule(outcomes)]
    if len(outcomes) > 1:
        return _overview(outcomes) + Document([], details=details)
    (outcome,) = outcomes
    claim = _claim(outcome.prediction)
    reading = " ".join(outcome.prediction.notes)
    notes = [info("reading", "{text}", text=reading)] if reading else []
    notes += outcome.prediction.warnings
    return Document(
        answer=[_answer(outcome, claim), gain_table(outcomes), " ".join(_remarks(outcome))],
        doubts=[*notes, *(f"Doubt: {doubt}" for doubt in outcome.doubts)],
        details=details,
        title=f"The prediction {claim} is {outcome.verdict}",
    )


def _answer(outcome: Outcome, claim: str) -> str:
    """Return the verdict with its reason and the share. That the theory does not apply comes before all else."""
    verdict = f"Verdict: {outcome.verdict}."
    if outcome.reason.kind in ("beyond_theory", "predicts_badly"):
        return f"{outcome.reason} {verdict} The prediction {claim}, on {outcome.process}, is not tested."
    sentences = [verdict, f"The trained models {_VERBS[outcome.verdict]} the prediction {claim}, on {outcome.process}."]
    sentences.append(outcome.reason)
    if outcome.share is not None:
        sentences.append(f"The predicted heads reach {outcome.share:.2%} of attention's whole gain.")
    return " ".join(sentences)


def _remarks(outcome: Outcome) -> Iterator[str]:
    """Yield a sentence for each gain that was measured again, and what the largest model's units are."""
    first, longer = outcome.settings.steps, outcome._configuration.longer().settings.steps
    for gain in outcome.gains:
        if gain.first_gain is not None:
            yield f"The gain of {gain.name} is after {longer:,} steps. After {first:,} it was {gain.first_gain:.1e}."
    if used := outcome.units:
        heads, units, kept = _layered(used.shape, "head"), _layered(used.units, "unit"), shape_text(used.pruned_heads)
        yield (
            f"The largest model has {heads} and uses {units} (shared attention patterns). Pruning must keep {kept}. A "
            "model can use more than it needs."
        )


def _layered(counts: Sequence[int], noun: str) -> str:
    return f"{shape_text(counts)} {noun}s" if len(counts) > 1 else counted(counts[0], noun)


def _overview(outcomes: Sequence[Outcome]) -> Document:
    """Return the opening for several outcomes. Those that no study gathered can share a name, and get no table."""
    answer: list[Block] = [f"{len(outcomes)} predictions were tested. {' '.join(tallies(outcomes))}"]
    details: list[Block] = []
    if len({outcome.name for outcome in outcomes}) == len(outcomes):
        answer.append(study_table(outcomes))
        caption = "The trained gain of the last predicted head against the theory's estimate, for each configuration."
        look_for = "Points on the diagonal. The marker is the verdict, which also depends on the later heads."
        details.append(Picture("study", partial(figures.study_figure, outcomes), caption, look_for))
    doubts: list[Block] = [note_about(o.name, note) for o in outcomes for note in o.prediction.warnings]
    if doubted := sum(bool(outcome.doubts) for outcome in outcomes):
        doubts.append(f"Doubt: {doubted} of these verdicts have grounds for doubt, which the report gives.")
    reasons = [" ".join([f"Verdict on {o.name}: {o.verdict}.", o.reason, *_remarks(o), *o.doubts]) for o in outcomes]
    details.append(Section("Each verdict's reason and doubts", reasons, folded=len(outcomes) > _MAX_SPELLED_OUT))
    confirmed = sum(outcome.verdict == "confirmed" for outcome in outcomes)
    return Document(answer, doubts, details=details, title=f"{confirmed} of {len(outcomes)} predictions confirmed")


def _claim(prediction: Prediction) -> str:
    """Return the words that follow "the prediction"."""
    if not prediction.per_layer:
        return "for these shapes"
    where = f" in each of {prediction.layers} layers" if prediction.layers > 1 else ""
    return f"of {counted(prediction.heads, 'head')}{where}"


def _about_each(outcomes: Sequence[Outcome], say: Callable[[Outcome], str]) -> list[str]:
    """Return each distinct text once. Unless it holds for all configurations, it follows the names of its own."""
    groups: dict[str, list[Outcome]] = {}
    for outcome in outcomes:
        groups.setdefault(say(outcome), []).append(outcome)
    kinds = by_kind_of_model(outcomes)

    def names(group: list[Outcome]) -> str:
        whole_kinds = [kind.capitalize() for kind, members in kinds.items() if kind and members == group]
        return ", ".join(whole_kinds or [outcome.name for outcome in group])

    return [text if len(own) == len(outcomes) else f"{names(own)}: {text}" for text, own in groups.items()]


def _result(outcomes: Sequence[Outcome]) -> Section:
    several = len(outcomes) > 1
    gains = Picture(
        "gains",
        partial(figures.gain_figure, outcomes),
        caption="The gain of each head with its 95% interval, beside the theory's estimate."
        + several * " Of each configuration's later heads, only the one whose interval reaches highest is shown.",
        look_for="A head that must pay should lie wholly to the right of the tolerance, and one that must be idle "
        "wholly to the left. The scale is linear near 0, and logarithmic beyond.",
    )
    losses = Picture(
        "loss",
        partial(figures.loss_figure, outcomes),
        caption="The loss of every model. The best linear predictor is the best weighted sum of the tokens, and the "
        "predicted excess is the loss that the theory expects from too few heads.",
        look_for="The shaded models should lie level, and below the others. Seeds far apart widen the intervals.",
        source="Figure 7a",
    )
    return Section("The result", [gain_table(outcomes) if several else "", gains, losses, loss_table(outcomes), _UNITS])


def _prediction(outcomes: Sequence[Outcome]) -> Section:
    each = _about_each(outcomes, lambda o: f"The tokens come from {o.process}. {_prediction_text(o.prediction)}")
    many = len(each) > _MAX_SPELLED_OUT
    return Section("The prediction, and why", [_THEORY, *([Section("Each process", each, True)] if many else each)])


def _prediction_text(prediction: Prediction) -> str:
    """Return what the theory asks for, and why."""
    lags = "the previous token" if prediction.max_lag == 1 else f"the previous {prediction.max_lag} tokens"
    heads = counted(prediction.one_layer, "head")
    sentences = [f"To weigh {lags} as the theory says, one layer needs {heads} (H_min). {prediction.reason}"]
    if prediction.tokens:
        sentences = [f"By how often one token follows another, the training tokens pay for {heads} on {lags} (h_data)."]
    layers = f" {'in each of' if prediction.per_layer else 'shared among'} {prediction.layers} layers"
    if prediction.bounds:
        sentences.append(f"A later head can read an earlier one, so it takes {_heads(prediction.bounds)}{layers}.")
    if prediction.h_tolerance is not None:
        sentences.append(
            "But the process was fitted to a sample, and coming within that sample's noise of "
            f"{prediction.tolerance:.1e} nats takes {_heads(prediction.theory)}{layers if prediction.bounds else ''}."
        )
    for suffices, words in _FORECASTS.items():
        if shapes := [shape_text(f.shape) for f in prediction.forecasts if f.suffices is suffices]:
            sentences.append(f"Models that {words}: {', '.join(shapes)}.")
    if prediction.expected is not None:
        sentences.append(f"This run tests the user's own count of {prediction.expected} instead.")
    return " ".join(sentences)


def _heads(bounds: Bounds) -> str:
    return (f"{bounds.at_least} to " if bounds.at_least < bounds.at_most else "") + counted(bounds.at_most, "head")


def _models(outcomes: Sequence[Outcome]) -> Section:
    architectures = _about_each(outcomes, lambda outcome: _architecture(outcome.settings))
    return Section("The models", [*architectures, *_about_each(outcomes, _training)])


def _architecture(settings: Settings) -> str:
    mlp = "attention but no MLP" if settings.attention_only else f"attention and an MLP of {4 * settings.width} neurons"
    sees = "Attention may depend on the tokens, which the theory assumes it does not."
    if settings.lag_only:
        sees = "Queries and keys see only positions, so attention ignores the tokens, as the theory assumes."
    heads = f"Each head has width {settings.head_width}" if settings.head_width else "A layer's heads share that width"
    start = "Weights start small" if settings.init == "small" else "Weights start as in TransformerLens"
    embedding = ", and the token embedding is frozen as a one-hot code" if settings.one_hot else ""
    return (
        f"Each model is a transformer on {settings.context} positions, whose layers have {mlp}. Its residual stream "
        f"has width {settings.width}. {heads}. {sees} {start}{embedding}."
    )


def _training(outcome: Outcome) -> str:
    recipe = outcome._configuration.recipe
    target = "the exact chances of the next token" if recipe.exact_targets else "the sampled next token"
    nudge = " At first each head is nudged towards a lag of its own, so that fewer seeds stall." if recipe.nudge else ""
    return (
        f"Each shape is trained from {counted(outcome.head_counts[0].seeds, 'random seed')} by Adam "
        f"({describe(outcome.settings)}). A step takes {recipe.batch} sequences, against {target}.{nudge}"
    )


def _rule(outcomes: Sequence[Outcome]) -> Section:
    shapes = "" if all(outcome.prediction.per_layer for outcome in outcomes) else _SHAPES
    return Section("The rule", [*_about_each(outcomes, _scoring), _GAINS, _VERDICTS, _EXCEPTIONS, shapes])


def _scoring(outcome: Outcome) -> str:
    if outcome.prediction.tokens:
        return (
            "A model's loss is its cross-entropy on the held-out tokens. Models are compared block by block, so an "
            "interval covers that sample as well as the seeds. The tolerance is at least what the sample resolves. A "
            "seed is left out if it diverged or stalled. It has stalled if it is behind the best of its shape by the "
            f"tolerance and {STALL_SHARE:.0%} of attention's gain. The theory does not describe data on which the best "
            "model gains over twice as much from the earlier tokens as the best linear predictor does."
        )
    return (
        "A model's loss is its KL: its cross-entropy less that of the best possible predictor, on "
        f"{HELD_OUT_SEQUENCES:,} new sequences. A seed is left out if it diverged or stalled. It has stalled if its KL "
        f"is over {stall_factor(outcome.settings):g} times that of a model with no more heads, and above it by more "
        "than the tolerance."
    )
