"""What an analysis says, in the few plain sentences that open its report, the command's text and its display."""

from collections.abc import Iterable

import numpy as np

from empirical._analysis.results import Analysis, why_no_evidence
from empirical._configuration.settings import PRESETS, Settings
from empirical._experiment.outcome import describe
from empirical.measure._results import by_factor
from empirical.measure._shares import shares
from spectral._support import Block, Column, Floats, Note, Table, counted, warnings_among

_HOLDS_BELIEF = 0.9  # The R^2 from which a layer is said to hold the belief,
_AS_GOOD = 0.01  # if it is also this near to the best layer's.
_NAMED_HEADS = 3
_NAMED_SHARE = 0.1
FAINT_HEAD = 0.02  # A kernel below this is taken for noise,
_FAINT_OUTPUT = 0.02  # and so is one of the output.
_COMPARED_LAGS = 3
_NO_GAIN = 1e-9
_LAG = "A token's lag is how many steps back it lies."
_BELIEF = "the belief (the exact chance of each hidden state)"


def answer(analysis: Analysis) -> str:
    """Return how well the model predicts the process."""
    prediction = analysis.prediction
    kl, context_free = prediction.trained_kl, prediction.context_free_kl
    where = " at its trained positions" if prediction.untrained_positions else ""
    if analysis.in_context:
        where = " at the later positions, once it has seen the process in context"
    if context_free < _NO_GAIN:
        verdict = "has nothing to gain from the context, which tells nothing about the next token"
    elif kl >= context_free:
        verdict = "predicts worse than with no context"
    else:
        verdict = f"makes {np.floor(1000 * (1 - kl / context_free)) / 10:g}% of the gain that the context allows"
    cost = "" if context_free < _NO_GAIN else f", and ignoring the context costs {context_free:.1e}"
    trained = f" ({describe(analysis.settings)})" if analysis.settings else ""
    return (
        f"{analysis.name} {verdict}, on {analysis.process.name}. Its loss above the best possible predictor's (the KL "
        f"to Bayes) is {kl:.1e} nats a token{where}{cost}. It has "
        f"{_shape(analysis.architecture.heads_by_layer)}{trained}."
    )


def findings(analysis: Analysis) -> list[str]:
    """Return a short paragraph for each question that a reader has after the `answer`."""
    factors = range(len(analysis.process.factors))
    nudge = nudge_caveat([analysis.settings]) if sum(analysis.architecture.heads_by_layer) > 1 else ""
    paragraphs = [
        _belief(analysis),
        _use(analysis),
        _joined([_LAG, *(_carriers(analysis, factor) for factor in factors), nudge]),
        _joined(_output(analysis, factor) for factor in factors),
        _theory(analysis),
        heads_together(analysis),
    ]
    return [paragraph for paragraph in paragraphs if paragraph]


def short_display(analysis: Analysis) -> list[Block]:
    """Return what a notebook shows."""
    return [answer(analysis), *_warnings(analysis), _belief(analysis), *_tables(analysis)]


def full_display(analysis: Analysis) -> list[Block]:
    """Return what the command prints: the answer, the warnings, the findings, and last what was assumed."""
    notes = [f"Note: {note}" for note in analysis.notes if Note(note).severity != "warning"]
    return [answer(analysis), *_warnings(analysis), *findings(analysis), *_tables(analysis), *notes]


def nudge_caveat(settings: Iterable[Settings | None]) -> str:
    """Return what must stand beside any division of work among heads, or nothing if no preset nudged them."""
    nudging = sorted({given.preset for given in settings if given and PRESETS[given.preset].nudge})
    if not nudging:
        return ""
    return (
        f'The preset "{nudging[0]}" nudges each head towards a lag of its own early in training, and that changes how '
        "the heads divide the work. To see what training finds by itself, use --preset paper."
    )


def heads_together(analysis: Analysis) -> str:
    """Return how well the heads' sum follows the theory, beside the best single head, for a model of one layer."""
    attention, control, raw = analysis.attention, analysis.control, analysis.raw
    if not (attention and control and raw and (fits := by_factor(attention.r2()))):
        return ""
    text = (
        f"The heads together weigh the earlier tokens as the theory asks with R\u00b2 {fits}, where an untrained "
        f"model has {by_factor(control.r2())}."
    )
    if alone := by_factor(np.fmax.reduce(raw.r2_all_lags)):
        text += (
            f" The attention of the best single head, freely rescaled, follows the same decay with R\u00b2 {alone}, or "
            f"{by_factor(np.fmax.reduce(raw.r2))} if it may keep to the even or the odd lags."
        )
    return text


def head_names(analysis: Analysis) -> list[str]:
    """Return a name for each head of each layer, both counted from 1."""
    by_layer = analysis.architecture.heads_by_layer
    if len(by_layer) == 1:
        return [f"head {head + 1}" for head in range(by_layer[0])]
    return [f"layer {layer + 1} head {head + 1}" for layer, heads in enumerate(by_layer) for head in range(heads)]


def _joined(sentences: Iterable[str]) -> str:
    return " ".join(filter(None, sentences))


def _warnings(analysis: Analysis) -> list[str]:
    return [f"Warning: {warning}" for warning in [*analysis.warnings, *warnings_among(map(Note, analysis.notes))]]


def _tables(analysis: Analysis) -> list[Block]:
    """Return the weights by lag, and for a folder of checkpoints their course."""
    tables = (analysis.attention or analysis.kernels)._display()
    if len(analysis.checkpoints) > 1:
        columns: list[Column | str] = ["step", Column("KL", ".2e"), Column("best probe's R^2", ".3f")]
        rows = [(f"{point.step:,}", point.prediction.kl, point.probes.best_r2) for point in analysis.checkpoints]
        tables.append(Table("Over training", columns, rows))
    return tables


def _shape(heads: tuple[int, ...]) -> str:
    each = counted(heads[0], "head")
    if len(heads) == 1:
        return f"one layer of {each}"
    return f"{len(heads)} layers of {each if len(set(heads)) == 1 else ' + '.join(map(str, heads)) + ' heads'}"


def _belief(analysis: Analysis) -> str:
    """Return where a probe finds the belief, and whether that shows anything."""
    best = np.fmax.reduce(analysis.probes.belief_r2_by_factor)
    each = f"The best layers give {by_factor(best)}." if len(best) > 1 and np.isfinite(best).any() else ""
    return _joined([_where_belief_appears(analysis), each, _evidence(analysis)])


def _where_belief_appears(analysis: Analysis) -> str:
    by_layer, joined = analysis.probes.belief_r2, analysis.probes.belief_r2_joined
    if np.isnan(by_layer).all():
        return "The belief never changes, so there is nothing to probe."
    together = f", and the layers joined give {joined:.3f}" if len(by_layer) > 1 else ""
    best = int(by_layer.argmax())
    if by_layer[best] < _HOLDS_BELIEF:
        return (
            f"No single layer holds {_BELIEF}: the best linear probe, after layer {best + 1}, has R\u00b2 "
            f"{by_layer[best]:.3f}{together}."
        )
    first = int(np.argmax(by_layer >= max(_HOLDS_BELIEF, by_layer[best] - _AS_GOOD)))
    peak = (
        f" (at best {by_layer[best]:.3f}, after layer {best + 1})" if by_layer[best] - by_layer[first] > 0.001 else ""
    )
    return f"A linear probe reads {_BELIEF} after layer {first + 1} with R\u00b2 {by_layer[first]:.3f}{peak}{together}."


def _use(analysis: Analysis) -> str:
    """Return the best result of the causal test."""
    causal = analysis.causal
    if analysis.prediction.context_free_kl < _NO_GAIN:
        return ""
    best = int(causal.written.argmin())
    return (
        f"To see whether the model uses what the probe reads, another sequence's belief was written there after layer "
        f"{causal.layers[best] + 1}. The model's KL to that sequence's prediction went from {causal.unchanged:.2g} to "
        f"{causal.written[best]:.2g}, where 0 would mean that it follows the written belief entirely. A random change "
        f"of the same size gave {causal.random[best]:.2g}."
    )


def _theory(analysis: Analysis) -> str:
    lead = "The theory counts the heads that it takes to add up the tokens' separate effects on the belief."
    if analysis.shape.h_min == 0:
        return (
            f"{lead} Here no earlier token has an effect by itself, so the count is 0. It says nothing of what the "
            "model gains from tokens in combination."
        )
    virtual = " A virtual head is a path through at most one head of each layer." * ("virtual" in analysis.shape.reason)
    shape = " A model's shape lists the heads of each layer." * ("shape" in analysis.shape.reason)
    return f"{lead}{shape} {analysis.shape.reason}{virtual}"


def _evidence(analysis: Analysis) -> str:
    probes = analysis.probes
    if np.isnan(probes.best_r2):
        return ""
    if np.isnan(probes.beyond_tokens):
        return "That is little evidence of Bayesian inference, since the belief is a linear function of the tokens."
    explained = f"{probes.beyond_tokens:.0%}" if probes.beyond_tokens > 0 else "none"
    text = f"A probe of the tokens alone gives {probes.controls.tokens:.3f}"
    joined_is_best = len(probes.belief_r2) > 1 and probes.belief_r2_joined == probes.best_r2
    text += f", and the {'joined' if joined_is_best else 'best'} probe explains {explained} of the rest."
    if reasons := why_no_evidence(analysis):
        text += f" So the probe's R\u00b2 is little evidence of Bayesian inference: {', and '.join(reasons)}."
    else:
        text += " That is over half, in a model that predicts well, so it is evidence of Bayesian inference."
    if (untrained := probes.controls.untrained) is not None and 1 - untrained <= 2 * (1 - probes.best_r2) + 1e-3:
        text += f" But an untrained model gives {untrained:.3f}, so the architecture alone does about as much."
    if probes.controls.next_token > 0.999:
        text += (
            " For this process, though, the belief can be read linearly from the best prediction itself. So any good "
            "predictor holds it, however it works inside."
        )
    return text


def _carriers(analysis: Analysis, factor: int) -> str:
    """Return which heads carry a factor's earlier tokens, and at which lag each is strongest."""
    subject = f"Factor {factor + 1}" if len(analysis.process.factors) > 1 else "The effect of earlier tokens"
    earlier = np.nan_to_num(np.concatenate(analysis.kernels.head)[:, factor, 1:])
    if np.abs(earlier).max(initial=0) < FAINT_HEAD:
        return f"{subject} is carried linearly by no head: each weighs every earlier token by under {FAINT_HEAD}."
    portions, names = shares(analysis.kernels.coupling[:, factor]), head_names(analysis)
    ranked = np.argsort(-portions)[:_NAMED_HEADS]
    named = [head for head in ranked if portions[head] >= _NAMED_SHARE or head == ranked[0]]
    parts = [f"{names[h]} ({portions[h]:.0%}, most at lag {1 + np.abs(earlier[h]).argmax()})" for h in named]
    rest = 1 - portions[named].sum()
    others = f"; other heads share the remaining {rest:.0%}" if rest >= _NAMED_SHARE else ""
    return f"{subject} is carried by {' and '.join(parts)}{others}."


def _output(analysis: Analysis, factor: int) -> str:
    """Return how the output weighs the last tokens beside Bayes, unless Bayes gives them no linear weight."""
    output, bayes = analysis.kernels.output[factor, :_COMPARED_LAGS], analysis.kernels.bayes[factor, :_COMPARED_LAGS]
    if np.abs(bayes).max() < _FAINT_OUTPUT:
        return ""
    subject = f"For factor {factor + 1} the" if len(analysis.process.factors) > 1 else "The"
    lags = f"the tokens at lags 0 to {len(bayes) - 1}"
    text = f"{subject} output weighs {lags} by {_signed(output)}, and Bayes by {_signed(bayes)}."
    clear = np.abs(bayes) >= _FAINT_OUTPUT
    missed = np.flatnonzero(clear & (output * np.sign(bayes) < np.abs(bayes) / 4))
    if not missed.size:
        return text
    lag = missed[0]
    fault = "has the wrong sign" if output[lag] * np.sign(bayes[lag]) <= -_FAINT_OUTPUT else "has almost no weight"
    alternates = lag == 1 and clear[0] and bayes[0] * bayes[1] < 0
    return f"{text} Lag {lag} {fault}{': the model misses the alternation' if alternates else ''}."


def _signed(values: Floats) -> str:
    return ", ".join(f"{value:z.2f}" for value in values)
