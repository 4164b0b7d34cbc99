"""Whether a model predicts the process that it is said to, and if not, the setting or process that explains it."""

import itertools
import math
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.optimize import least_squares
from torch import Tensor
from torch.optim import LBFGS

from empirical._checkpoints.lens_layouts import with_heads
from empirical._checkpoints.opening import Assumption
from empirical._configuration.settings import Settings
from empirical._data.source import source_of
from empirical._experiment.verdict import CONVERGED_KL, converged
from empirical._model.interface import OwnModel
from empirical._model.transformer import ACTIVATIONS, Transformer
from empirical._model.vocabulary import find_vocabulary
from empirical._training.scoring import kl_between
from empirical.measure._measurement import Measurement, Subject, oracle
from empirical.measure._prediction import PREDICTION, ModelLoss, measure_prediction, predicted_by_factor
from empirical.measure._trial import Batch, Trial
from spectral import InputError, NumericProcess, Process, mess3, predictor_losses
from spectral._shared import TokenOrder
from spectral._support import Floats, Note, warning

_SEQUENCES = 256
_FITTED_POSITIONS = 32
_GAIN = 3  # An explanation must lower the KL by this factor.
_FREE_FIT_SHARE = 0.01  # Below this share of the context-free KL, a free fit may just follow a good model's errors.
_MAX_TRIED_HEADS = 12
_GUESSES: dict[Assumption, str] = {
    "LayerNorm": "a model trained without LayerNorm",
    "process": "another process or zeta",
}
_LEAD = "The model predicts the stated process badly (KL {kl:.1e}), so the measurements below may mean little. "
_BOUNDS = ([1e-4, 1e-4], [0.5, 1 - 1e-4])  # Of Mess3's p and q.
_GRID = list(itertools.product([0.01, 0.05, 0.15, 0.27, 0.4, 0.49], [0.05, 0.2, 0.5, 0.7, 0.95]))
_NO_MEMORY = 2e-3  # Of the spread of a predicted probability over the words.
_ROUNDING_COST = 1.2  # Rounding the parameters may raise the mismatch by this factor.
_STEPS = 100


class _Explanation(NamedTuple):
    kl: float
    cause: str


def diagnose(trial: Trial, prediction: ModelLoss, assumed: Collection[Assumption]) -> list[Note]:
    """Return no warning, or one of the kind "poor-prediction", which names the likely cause.

    Each alternative to what was `assumed` is tried. One under which the model predicts far better is the likely cause.
    """
    if trial.vocabulary.in_context:  # Nobody claims that it was trained on the process.
        return []
    # The last position is often untrained, and under a wrong assumption that does not show.
    trial = replace(trial, positions=min(prediction.untrained_positions, default=max(3, trial.positions - 1)))
    kl, stated = prediction.trained_kl, _quick_kl(trial)
    is_poor = kl > CONVERGED_KL
    tried = [_Explanation(_quick_kl(other), cause) for other, cause in _alternatives(trial, assumed, is_poor)]
    best = min(tried, default=_Explanation(math.inf, ""))
    if _GAIN * best.kl > stated and is_poor and "process" in assumed:
        best = _other_process(trial, stated, prediction.context_free_kl)
    if _GAIN * best.kl <= stated and stated > CONVERGED_KL / 10:
        wording = _LEAD + "The likely cause is {cause}: that gives a KL of {explained_kl:.1e}."
        return [warning("poor-prediction", wording, kl=kl, cause=best.cause, explained_kl=best.kl)]

    baseline, baseline_kl = _baseline(trial, prediction)
    if converged(kl, baseline_kl):
        return []
    causes = [*(guess for key, guess in _GUESSES.items() if key in assumed), "too little training"]
    wording = _LEAD + baseline + " {baseline_kl:.1e}. The likely cause is {cause}."
    cause = f"{', '.join(causes)} or too few heads"
    return [warning("poor-prediction", wording, kl=kl, baseline_kl=baseline_kl, cause=cause)]


def _baseline(trial: Trial, prediction: ModelLoss) -> tuple[str, float]:
    """Return a loss that a trained model should come near, with the words that lead up to it."""
    length = min(prediction.untrained_positions, default=len(prediction.by_position)) - trial.has_bos
    try:
        return "The best linear predictor has", predictor_losses(trial.oracle.process, length + 1).best_linear_kl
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
    others = [*_other_activations(trial)] if "activation" in assumed else []
    others += _other_bos(trial) if "BOS" in assumed and is_poor else ()
    yield from others
    if not is_poor:
        return
    for (other, cause), (with_order, order_cause) in itertools.product(others, reordered):
        yield replace(other, source=with_order.source), f"{order_cause} with {cause}"
    if "process" in assumed and trial.positions > (usual := Settings().context):
        yield replace(trial, positions=usual), f"untrained late positions (try --context {usual})"
    if isinstance(trial.model, OwnModel):
        for model, cause in _other_models(trial.model.transformer, assumed):
            yield replace(trial, model=OwnModel(model)), cause


def _other_token_order(trial: Trial) -> Iterator[tuple[Trial, str]]:
    if len(trial.oracle.factors) > 1:
        order: TokenOrder = "simplexity" if trial.oracle.process.token_order == "paper" else "paper"
        other = source_of(trial.oracle.factors, order)
        yield replace(trial, source=other), f"the token order (try --token-order {order})"


def _other_activations(trial: Trial) -> Iterator[tuple[Trial, str]]:
    sizes = trial.model.architecture
    if isinstance(trial.model, OwnModel) and sizes.mlp_width:
        for name in ACTIVATIONS.keys() - {sizes.activation}:
            model = Transformer(replace(sizes, activation=name), dict(trial.model.transformer.weights))
            yield replace(trial, model=OwnModel(model)), f"the activation (try --activation {name})"


def _other_bos(trial: Trial) -> Iterator[tuple[Trial, str]]:
    size, tokens = trial.model.vocabulary, trial.source.token_count
    choices: dict[int, list[int | str]] = {
        tokens + 1: [tokens, 0, "none"],
        tokens + 2: [tokens, 0, size - 1],
    }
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


def _other_process(trial: Trial, stated_kl: float, context_free_kl: float) -> _Explanation:
    """Return the nearest Mess3 factors if they explain the model, and otherwise a free fit of the stated factors."""
    batch = Batch(replace(trial, positions=min(trial.positions, _FITTED_POSITIONS)), range(_SEQUENCES))
    predicted = [own.numpy() for own in predicted_by_factor(trial, batch.logits)]
    by_factor = list(zip(trial.oracle.factors, batch.targets.subwords, predicted, strict=True))
    if max(own.std(0).max() for own in predicted) <= _NO_MEMORY:  # That is no sign of any particular process.
        return _Explanation(math.inf, "")
    if all(factor.token_count == 3 for factor in trial.oracle.factors):
        found = [nearest_mess3(words, own) for _, words, own in by_factor]
        kl = _quick_kl(replace(trial, source=source_of(found, trial.oracle.process.token_order)))
        if _GAIN * kl <= stated_kl:
            names = " ".join(f'"{factor.name}"' for factor in found)
            return _Explanation(kl, f"another process (try --process {names})")
    if stated_kl < _FREE_FIT_SHARE * context_free_kl:
        return _Explanation(math.inf, "")
    shares = [refit(factor.numeric(), words, own) for factor, words, own in by_factor]
    total_after = np.sum([after for _, after in shares])
    total_before = np.sum([before for before, _ in shares])
    left = total_after / total_before
    by_factors = sum(measure_prediction(trial, _SEQUENCES).factor_kl)  # The rest, such as probability on BOS, stays.
    cause = "a process with as many states and other probabilities, or too little training"
    return _Explanation(float(stated_kl - (1 - left) * min(by_factors, stated_kl)), cause)


def nearest_mess3(words: NDArray[np.int64], predicted: Floats) -> Process:
    """Return the Mess3 process, in few decimals, nearest to predictions of shape (words, last positions, tokens)."""

    def misses(parameters: Floats) -> Floats:
        p, q = parameters
        along_p, along_q = [2 - 4 * p, 4 * p - 1], [1 - q, q]
        matrices = np.einsum("a,b,abxij->xij", along_p, along_q, _corners())
        candidate = NumericProcess(matrices, np.full(3, 1 / 3), np.zeros((3, 3)))
        exact = candidate.predictions(words)
        return (np.sqrt(exact[:, -predicted.shape[1] :]) - np.sqrt(predicted)).ravel()

    def mismatch(parameters: Floats) -> float:
        return float(np.square(misses(parameters)).sum())

    # The mismatch is flat where tokens say nothing, at p = 1/3 and q = 1/3, so no search would cross q = 1/3.
    sides = [[point for point in _GRID if (point[1] > 1 / 3) == side] for side in (True, False)]
    starts = (min(np.array(side), key=mismatch) for side in sides)
    fits = [least_squares(misses, start, bounds=_BOUNDS, max_nfev=20).x for start in starts]
    best = min(fits, key=mismatch)
    rounded = (best.round(decimals).clip(*_BOUNDS) for decimals in (2, 3))
    p, q = next((point for point in rounded if mismatch(point) <= _ROUNDING_COST * mismatch(best)), best)
    return mess3(f"{p:.4f}", f"{q:.4f}")


@torch.inference_mode(False)
def refit(stated: NumericProcess, words: NDArray[np.int64], predicted: Floats) -> tuple[float, float]:
    """Return the KL from a process to the predictions, before and after every entry of its matrices is fitted to them.

    Half of the words fit, and the others score. The entries may be of either sign, so this serves generalised
    processes too, and no bound can hold the search.
    """
    matrices, start = (torch.tensor(array, requires_grad=True) for array in (stated.matrices, stated.start))
    normaliser, tokens = torch.tensor(stated.normaliser), torch.from_numpy(words)
    wanted = torch.from_numpy(predicted)

    def predictions(rows: slice) -> Tensor:
        excess = matrices.sum(0) @ normaliser - normaliser  # Without it, the chances of all tokens sum to 1.
        valid = matrices - torch.outer(excess, normaliser) / (len(matrices) * normaliser @ normaliser)
        beliefs = [start.expand(len(tokens[rows]), -1)]
        for column in tokens[rows].T:
            updated = torch.einsum("bi,bij->bj", beliefs[-1], valid[column])
            beliefs.append(torch.nn.functional.normalize(updated))
        last_beliefs = torch.stack(beliefs[-wanted.shape[1] :], 1)
        emission = valid @ normaliser
        chances = (last_beliefs @ emission.T).abs() + 1e-12
        return chances / chances.sum(-1, keepdim=True)

    def mismatch() -> Tensor:
        optimiser.zero_grad()
        ours, theirs = predictions(fitting), wanted[fitting]
        distances = ((ours - theirs).square() / (ours + theirs)).sum(-1)
        loss = distances.mean().add(1e-12).log()
        loss.backward()
        return loss

    def held_out_kl() -> float:
        return float(kl_between(predictions(scoring).detach(), wanted[scoring]).mean())

    fitting, scoring = slice(len(words) // 2), slice(len(words) // 2, None)
    before = held_out_kl()
    optimiser = LBFGS([matrices, start], max_iter=_STEPS, tolerance_change=1e-4, line_search_fn="strong_wolfe")
    optimiser.step(mismatch)
    return before, held_out_kl()


@cache
def _corners() -> Floats:
    """Return four members of Mess3. Its matrices are linear in p and in q, so these give all the others quickly."""
    return np.array([[mess3(p, q).numeric().matrices for q in (0, 1)] for p in ("1/4", "1/2")])


def _take(subject: Subject) -> list[Note]:
    warnings = diagnose(subject.trial, subject.found[PREDICTION], subject.opened.assumed)
    subject.found.warnings[:0] = warnings
    return warnings


DIAGNOSIS = Measurement("diagnosis", [oracle], _take, keys={})
