"""The few plain sentences with which the report on a model, and the command's output, open."""

import numpy as np

from empirical._analysis.results import Analysis, why_no_evidence
from empirical._experiment.summary import describe
from empirical._report.document import listed
from empirical.measure._shares import shares
from spectral._support import Floats

_HOLDS_BELIEF = 0.9  # The R^2 from which a layer is said to hold the belief,
_AS_GOOD = 0.01  # if it is also this near to the best layer's.
_NAMED_HEADS = 3
_NAMED_SHARE = 0.1
FAINT_HEAD = 0.02  # A kernel below this is taken for noise,
_FAINT_OUTPUT = 0.02  # and so is one of the output.
_COMPARED_LAGS = 3
_NO_GAIN = 1e-9


def findings(analysis: Analysis) -> list[str]:
    """Return a short paragraph for each question that a reader brings."""
    paragraphs = [
        _nearness(analysis),
        f"{_where_belief_appears(analysis)}{_by_factor(analysis)} {_evidence(analysis)}",
        _use(analysis),
        " ".join(_carriers(analysis, factor) for factor in range(len(analysis.process.factors))),
        " ".join(_output(analysis, factor) for factor in range(len(analysis.process.factors))).strip(),
        _theory(analysis),
        _routed_sum(analysis),
    ]
    return [paragraph for paragraph in paragraphs if paragraph]


def short_finding(analysis: Analysis) -> str:
    """Return how near Bayes the model is and the paper's claim for it, for a report that leads with a sweep."""
    return f"{_nearness(analysis)} {_routed_sum(analysis)}"


def _routed_sum(analysis: Analysis) -> str:
    """Return the paper's claim for this model, the routed sum beside the best single pattern, or why it has none."""
    attention, control, raw, coupling = analysis.attention, analysis.control, analysis.raw, analysis.coupling
    if not (attention and control and raw and coupling):
        return (
            "The paper's measurements of one layer (effective attention, raw patterns, subspaces, OV writes, QK "
            f"shuffles, lag ablation and per-head geometry) were left out: {analysis.left_out}."
        )
    return (
        f"By factor, the routed sum of the heads has R\u00b2 {listed(attention.r2())} against the theory (untrained: "
        f"{listed(control.r2())}). With a fitted scale, the best single pattern has "
        f"{listed(np.fmax.reduce(raw.r2_all_lags))} against the plain decay, and {listed(np.fmax.reduce(raw.r2))} if "
        "it may keep to the even or the odd lags. "
        f"Polysemy is {coupling.polysemy:.2f} and collaboration {coupling.collaboration:.2f}."
    )


def head_names(analysis: Analysis) -> list[str]:
    """Return a name for each head of each layer, both counted from 1."""
    by_layer = analysis.architecture.heads_by_layer
    if len(by_layer) == 1:
        return [f"head {head + 1}" for head in range(by_layer[0])]
    return [f"layer {layer + 1} head {head + 1}" for layer, heads in enumerate(by_layer) for head in range(heads)]


def _nearness(analysis: Analysis) -> str:
    prediction = analysis.prediction
    kl, context_free = prediction.trained_kl, prediction.context_free_kl
    trained = f" ({describe(analysis.settings)})" if analysis.settings else ""
    where = " at its trained positions" if prediction.untrained_positions else ""
    if analysis.in_context:
        where = " at the later positions, once it has seen the process in context"
    if context_free < _NO_GAIN:
        verdict = "The context tells nothing about the next token here."
    elif kl >= context_free:
        verdict = f"Ignoring the context costs {context_free:.2g}, so the model predicts worse than with no context."
    else:
        saved = np.floor(1000 * (1 - kl / context_free)) / 10
        verdict = f"Ignoring the context costs {context_free:.2g}, and the model saves {saved:g}% of that."
    return (
        f"{analysis.name}{trained} has {_shape(analysis.architecture.heads_by_layer)}. On {analysis.process.name} its "
        f"KL to the Bayes predictor is {kl:.1e} nats a token{where}. {verdict}"
    )


def _shape(heads: tuple[int, ...]) -> str:
    each = f"{heads[0]} head{'s' * (heads[0] != 1)}"
    if len(heads) == 1:
        return f"one layer of {each}"
    return f"{len(heads)} layers of {each if len(set(heads)) == 1 else ' + '.join(map(str, heads)) + ' heads'}"


def _where_belief_appears(analysis: Analysis) -> str:
    by_layer, joined = analysis.probes.belief_r2, analysis.probes.belief_r2_joined
    if np.isnan(by_layer).all():
        return "The belief never changes, so there is nothing to probe."
    together = f", and the layers joined give {joined:.3f}" if len(by_layer) > 1 else ""
    best = int(by_layer.argmax())
    if by_layer[best] < _HOLDS_BELIEF:
        return (
            f"No single layer holds the Bayes belief: the best probe, after layer {best + 1}, has R\u00b2 "
            f"{by_layer[best]:.3f}{together}."
        )
    first = int(np.argmax(by_layer >= max(_HOLDS_BELIEF, by_layer[best] - _AS_GOOD)))
    peak = (
        f" (at best {by_layer[best]:.3f}, after layer {best + 1})" if by_layer[best] - by_layer[first] > 0.001 else ""
    )
    return f"A probe reads the Bayes belief after layer {first + 1} with R\u00b2 {by_layer[first]:.3f}{peak}{together}."


def _by_factor(analysis: Analysis) -> str:
    best = np.fmax.reduce(analysis.probes.belief_r2_by_factor)
    return f" By factor, the best layers give {listed(best)}." if len(best) > 1 else ""


def _use(analysis: Analysis) -> str:
    """Return the best result of the causal test."""
    causal = analysis.causal
    if analysis.prediction.context_free_kl < _NO_GAIN:
        return ""
    best = int(causal.written.argmin())
    return (
        f"Writing another sequence's belief after layer {causal.layers[best] + 1} takes the KL from that belief's "
        f"prediction from {causal.unchanged:.2g} to {causal.written[best]:.2g}, and a random change of the same size "
        f"to {causal.random[best]:.2g}."
    )


def _theory(analysis: Analysis) -> str:
    lead = "The theory counts the heads that write Eq. 3, the linear part of the update."
    if analysis.shape.h_min == 0:
        return f"{lead} Here that takes none, so it says nothing of what the model gains from earlier tokens."
    return f"{lead} {analysis.shape.reason}"


def _evidence(analysis: Analysis) -> str:
    probes = analysis.probes
    if np.isnan(probes.best_r2):
        return ""
    if np.isnan(probes.beyond_tokens):
        return "That is little evidence of Bayesian inference, since the belief is a linear function of the tokens."
    explained = f"{probes.beyond_tokens:.0%}" if probes.beyond_tokens > 0 else "none"
    text = f"The tokens alone give {probes.controls.tokens:.3f}, and the best probe explains {explained} of the rest."
    if reasons := why_no_evidence(analysis):
        text += f" So the probe's R\u00b2 is little evidence of Bayesian inference: {', and '.join(reasons)}."
    else:
        text += " That is over half, in a model that predicts well, so it is evidence of Bayesian inference."
    if (untrained := probes.controls.untrained) is not None and 1 - untrained <= 2 * (1 - probes.best_r2) + 1e-3:
        text += f" But an untrained model gives {untrained:.3f}, so the architecture alone does about as much."
    if probes.controls.next_token > 0.999:
        text += " Here the belief is a linear image of the next token's distribution, so any good predictor holds it."
    return text


def _carriers(analysis: Analysis, factor: int) -> str:
    """Return which heads carry a factor's earlier tokens, and at which lag each is strongest."""
    subject = f"Factor {factor + 1}" if len(analysis.process.factors) > 1 else "The past"
    earlier = np.nan_to_num(np.concatenate(analysis.kernels.head)[:, factor, 1:])
    if np.abs(earlier).max(initial=0) < FAINT_HEAD:
        return f"{subject} is carried linearly by no head: each kernel is below {FAINT_HEAD} from lag 1 on."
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
