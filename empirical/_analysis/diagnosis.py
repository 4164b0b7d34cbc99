"""Whether a model predicts the process that it is said to, and if not, the likely reason."""

import math
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import rel_entr

from empirical._checkpoints.lens_layouts import with_heads
from empirical._checkpoints.opened import Assumption
from empirical._configuration.settings import Settings
from empirical._experiment.verdict import CONVERGED_KL, converged
from empirical._model.interface import OwnModel
from empirical._model.transformer import ACTIVATIONS, Transformer
from empirical._model.vocabulary import find_vocabulary
from empirical.measure._prediction import ModelLoss, measure_prediction, predicted_by_factor
from empirical.measure._trial import Batch, Trial
from spectral import FactoredProcess, InputError, NumericProcess, mess3, predictor_losses
from spectral._support import Floats

_SEQUENCES = 256
_GAIN = 3  # An explanation must lower the KL by this factor.
_MAX_TRIED_HEADS = 12
_RANGES = [(-0.5, 0.99), (0.34, 0.99)]  # Of zeta and q.
_NO_MEMORY = 2e-3  # Below this zeta (q - 1/3)^2, a token moves the next one's probability by under 0.003.
_GUESSES: dict[Assumption, str] = {
    "LayerNorm": "a model trained without LayerNorm",
    "process": "another process or zeta",
}


class _Explanation(NamedTuple):
    kl: float
    cause: str


def untrained_warning(trial: Trial, prediction: ModelLoss) -> list[str]:
    """Return a warning if some positions look untrained, and otherwise none."""
    positions = prediction.untrained_positions
    if not positions:
        return []
    if len(positions) == 1:
        subject = f"Position {positions[0]} (counted from 0) looks untrained: its KL is"
    else:
        subject = f"{len(positions)} positions from {positions[0]} on (counted from 0) look untrained: their KL is"
    cause = "have been trained to predict EOS" if trial.vocabulary.eos is not None else "have had no target"
    return [
        f"{subject} {prediction.by_position[positions].mean():.1e}, and that of the others "
        f"{prediction.trained_kl:.1e}. The end of the context may {cause}. The probes and kernels use all positions; "
        f"--context {positions[0]} keeps to the trained ones."
    ]


def diagnose(trial: Trial, prediction: ModelLoss, assumed: Collection[Assumption]) -> list[str]:
    """Return no warning, or one that says that the model predicts badly and names the likely cause.

    Each alternative to what was `assumed` is tried. One under which the model predicts far better is the likely cause.
    """
    if trial.vocabulary.in_context:  # Nobody claims that it was trained on the process.
        return []
    trial = replace(trial, positions=min(prediction.untrained_positions, default=trial.positions))
    kl, stated = prediction.trained_kl, _quick_kl(trial)
    is_poor = kl > CONVERGED_KL
    tried = [_Explanation(_quick_kl(other), cause) for other, cause in _alternatives(trial, assumed, is_poor)]
    best = min(tried, default=_Explanation(math.inf, ""))
    could_be_mess3 = "process" in assumed and all(factor.token_count == 3 for factor in trial.process.factors)
    if _GAIN * best.kl > stated and is_poor and could_be_mess3:
        best = _nearest_mess3(trial)

    lead = f"The model predicts the stated process badly (KL {kl:.1e}), so the measurements below may mean little."
    if _GAIN * best.kl <= stated and stated > CONVERGED_KL / 10:
        return [f"{lead} The likely cause is {best.cause}: that gives a KL of {best.kl:.1e}."]
    baseline, baseline_kl = _baseline(trial, prediction)
    if converged(kl, baseline_kl):
        return []
    causes = [*(guess for key, guess in _GUESSES.items() if key in assumed), "too little training"]
    return [f"{lead} {baseline} {baseline_kl:.1e}. The likely cause is {', '.join(causes)} or too few heads."]


def _baseline(trial: Trial, prediction: ModelLoss) -> tuple[str, float]:
    """Return a loss that a trained model should come near, with the words that lead up to it."""
    try:
        return "The best linear predictor has", predictor_losses(trial.process, trial.length + 1).best_linear_kl
    except InputError:  # Too many tokens and lags.
        return "Ignoring the context costs", prediction.context_free_kl


def _quick_kl(trial: Trial) -> float:
    try:
        return measure_prediction(trial, _SEQUENCES).kl
    except InputError:  # Under a wrong assumption the logits may overflow.
        return math.inf


def _alternatives(trial: Trial, assumed: Collection[Assumption], is_poor: bool) -> Iterator[tuple[Trial, str]]:
    """Yield the trial with an assumption changed, and how to name that. Some matter only for a poor model."""
    reordered = list(_other_token_order(trial)) if "process" in assumed else []
    yield from reordered
    for other, cause in _other_activations(trial) if "activation" in assumed else ():
        yield other, cause
        for with_order, order_cause in reordered if is_poor else ():
            yield replace(other, process=with_order.process), f"{order_cause} with {cause}"
    if not is_poor:
        return
    if "BOS" in assumed:
        for other, cause in _other_bos(trial):
            yield other, cause
            for with_order, order_cause in reordered:
                yield replace(other, process=with_order.process), f"{order_cause} with {cause}"
    if "process" in assumed and trial.positions > (usual := Settings().context):
        yield replace(trial, positions=usual), f"untrained late positions (try --context {usual})"
    if isinstance(trial.model, OwnModel):
        for model, cause in _other_models(trial.model.transformer, assumed):
            yield replace(trial, model=OwnModel(model)), cause


def _other_token_order(trial: Trial) -> Iterator[tuple[Trial, str]]:
    if len(trial.process.factors) > 1:
        other = FactoredProcess(
            trial.process.factors, "simplexity" if trial.process.token_order == "paper" else "paper"
        )
        yield replace(trial, process=other), f"the token order (try --token-order {other.token_order})"


def _other_activations(trial: Trial) -> Iterator[tuple[Trial, str]]:
    sizes = trial.model.architecture
    if isinstance(trial.model, OwnModel) and sizes.mlp_width:
        for name in ACTIVATIONS.keys() - {sizes.activation}:
            model = Transformer(replace(sizes, activation=name), dict(trial.model.transformer.weights))
            yield replace(trial, model=OwnModel(model)), f"the activation (try --activation {name})"


def _other_bos(trial: Trial) -> Iterator[tuple[Trial, str]]:
    size, tokens = trial.model.architecture.vocabulary, trial.process.token_count
    choices: dict[int, list[int | str]] = {tokens + 1: [tokens, 0, "none"], tokens + 2: [tokens, 0, size - 1]}
    vocabularies = {f"--bos {bos}": find_vocabulary(trial.model, tokens, bos) for bos in choices.get(size, [])}
    if size == tokens + 2:  # BOS and EOS may come first.
        ids = range(2, size)
        vocabularies[f"--bos 0 --alphabet {' '.join(map(str, ids))}"] = find_vocabulary(trial.model, tokens, 0, ids)
    for flags, vocabulary in vocabularies.items():
        yield replace(trial, vocabulary=vocabulary), f"the id of BOS (try {flags})"


def _other_models(model: Transformer, assumed: Collection[Assumption]) -> Iterator[tuple[Transformer, str]]:
    """Yield the other models that the same state dict could stand for."""
    sizes, weights = model.architecture, dict(model.weights)
    for heads in range(1, _MAX_TRIED_HEADS + 1) if "heads" in assumed else ():
        if heads != sizes.heads and sizes.heads * sizes.head_width % heads == 0:
            yield with_heads(model, heads), f"the number of heads (try --heads {heads})"
    if "LayerNorm" in assumed:
        cause = 'a model without LayerNorm (try a --config with "normalization_type": null)'
        yield Transformer(replace(sizes, layer_norm=False), weights), cause
    if "scale" in assumed:
        queries = {name: w * math.sqrt(sizes.head_width) for name, w in weights.items() if name.endswith("_Q")}
        yield Transformer(sizes, weights | queries), 'unscaled attention (try a --config with "use_attn_scale": false)'


def _nearest_mess3(trial: Trial) -> _Explanation:
    """Return the Mess3 factors whose predictions are closest to the model's, with the model's KL to them."""
    batch = Batch(trial, range(_SEQUENCES))
    predicted = predicted_by_factor(trial, trial.model.run(batch.tokens).logits)
    fits = [_fit_mess3(words, own.numpy()) for words, own in zip(batch.targets.subwords, predicted, strict=True)]
    if all(abs(zeta) * (q - 1 / 3) ** 2 < _NO_MEMORY for zeta, q in fits):  # The model ignores the context.
        return _Explanation(math.inf, "")
    found = [mess3(zeta=f"{zeta:.2f}", q=f"{q:.2f}") for zeta, q in fits]
    names = " ".join(f'"{factor.name}"' for factor in found)
    kl = _quick_kl(replace(trial, process=FactoredProcess(found, trial.process.token_order)))
    return _Explanation(kl, f"another zeta or q (try --process {names})")


def _fit_mess3(words: NDArray[np.int64], predicted: Floats) -> Floats:
    """Return the zeta and q for which Bayes predicts most like this after each token of these words."""
    # Building an exact process for each step of the search would be slow. But the matrices are linear in zeta and
    # in q, so these four members of the family give all the others.
    corners = np.array([[mess3(zeta=zeta, q=q).numeric().matrices for q in (0, 1)] for zeta in (0, "1/2")])
    uniform, positions = np.full(3, 1 / 3), predicted.shape[1]

    def mismatch(parameters: Floats) -> float:
        zeta, q = parameters
        matrices = np.einsum("a,b,abxij->xij", [1 - 2 * zeta, 2 * zeta], [1 - q, q], corners)
        exact = NumericProcess(matrices, uniform, np.zeros((3, 3))).predictions(words)[:, -positions:]
        return float(np.sqrt(abs(rel_entr(exact, predicted + 1e-30).sum(-1).mean())))

    # The mismatch is flat in q at zeta = 0, so start once on each side.
    fits = [minimize(mismatch, [zeta, 0.65], method="Nelder-Mead", bounds=_RANGES) for zeta in (-0.3, 0.5)]
    return min(fits, key=lambda fit: fit.fun).x
