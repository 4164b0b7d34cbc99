"""Whether a model predicts the process that it is said to, and if not, the likely reason."""

from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np
import torch
from scipy.optimize import minimize
from scipy.special import rel_entr

from empirical._checkpoints.lens_layouts import with_heads
from empirical._configuration.settings import Settings
from empirical._data.divergence import kl_to_bayes, marginals
from empirical._data.sampling import held_out
from empirical._experiment.verdict import CONVERGED_KL, converged
from empirical._model.transformer import ACTIVATIONS, Transformer
from spectral import FactoredProcess, NumericProcess, mess3, predictor_losses
from spectral._support import Floats

_SEQUENCES = 256
_GAIN = 3  # An explanation must lower the KL by this factor.
_MAX_TRIED_HEADS = 12
_RANGES = [(-0.5, 0.99), (0.34, 0.99)]  # Of zeta and q.


def diagnose(model: Transformer, process: FactoredProcess, kl: float, assumed: Collection[str]) -> list[str]:
    """No warning, or one that names the change of assumption under which the model predicts far better.

    `assumed` holds what the file did not record, out of "process", "activation", "heads" and "LayerNorm".
    """
    stated = kl_to_bayes(model, process, _SEQUENCES).total
    candidates = [
        (kl_to_bayes(m, p, _SEQUENCES).total, cause) for m, p, cause in _alternatives(model, process, kl, assumed)
    ]
    best, cause = min(candidates, default=(np.inf, ""))
    ternary = "process" in assumed and all(factor.token_count == 3 for factor in process.factors)
    if _GAIN * best > stated and kl > CONVERGED_KL and ternary:
        best, cause = _nearest_mess3(model, process)
    lead = f"The model predicts the stated process badly (KL {kl:.1e}), so the measurements below may mean little."
    if _GAIN * best <= stated and stated > CONVERGED_KL / 10:
        return [f"{lead} The likely cause is {cause}: that gives a KL of {best:.1e}."]
    linear = predictor_losses(process, model.architecture.context).best_linear_kl
    if converged(kl, linear):
        return []
    guesses = {"LayerNorm": "a model trained without LayerNorm", "process": "another process or zeta"}
    causes = [*(guess for key, guess in guesses.items() if key in assumed), "too little training"]
    return [
        f"{lead} The best linear predictor has {linear:.1e}. The likely cause is {', '.join(causes)} or too few heads."
    ]


def shortened(model: Transformer, context: int) -> Transformer:
    """The model on its first positions only."""
    weights = dict(model.weights) | {"W_pos": model.weights["W_pos"][:context].detach()}
    return Transformer(replace(model.architecture, context=context), weights)


def _alternatives(
    model: Transformer, process: FactoredProcess, kl: float, assumed: Collection[str]
) -> Iterator[tuple[Transformer, FactoredProcess, str]]:
    a, paper_context = model.architecture, Settings().context
    other_order = FactoredProcess(process.factors, "simplexity" if process.token_order == "paper" else "paper")
    order_cause = f"the token order (try --token-order {other_order.token_order})"
    reorder = len(process.factors) > 1 and "process" in assumed
    if reorder:
        yield model, other_order, order_cause
    for name in ACTIVATIONS if a.mlp_width and "activation" in assumed else ():
        if name != a.activation:
            changed = Transformer(replace(a, activation=name), dict(model.weights))
            yield changed, process, f"the activation (try --activation {name})"
            if kl > CONVERGED_KL and reorder:
                yield changed, other_order, f"{order_cause} with the activation (try --activation {name})"
    if kl > CONVERGED_KL:
        for heads in range(1, _MAX_TRIED_HEADS + 1) if "heads" in assumed else ():
            if heads != a.heads and a.heads * a.head_width % heads == 0:
                yield with_heads(model, heads), process, f"the number of heads (try --heads {heads})"
        if a.context > paper_context and "process" in assumed:
            yield shortened(model, paper_context), process, f"untrained late positions (try --context {paper_context})"


@torch.no_grad()
def _nearest_mess3(model: Transformer, process: FactoredProcess) -> tuple[float, str]:
    """The Mess3 factors whose predictions are closest to the model's, with the model's KL to them."""
    tokens = held_out(process, model.architecture.context, _SEQUENCES).tokens
    predicted = marginals(model(tokens).double()[..., :-1].softmax(-1), process)
    # The matrices are linear in zeta and in q, so four members of the family give all the others.
    corners = np.array([[mess3(zeta=zeta, q=q).numeric().matrices for q in (0, 1)] for zeta in (0, "1/2")])
    prior = mess3(zeta=0).numeric().stationary

    def mismatch(parameters: Floats, subwords: Floats, target: Floats) -> float:
        zeta, q = parameters
        matrices = np.einsum("a,b,abxij->xij", [1 - 2 * zeta, 2 * zeta], [1 - q, q], corners)
        candidate = NumericProcess(matrices, prior, np.zeros((3, 3)))
        return float(np.sqrt(abs(rel_entr(candidate.predictions(subwords), target + 1e-30).sum(-1).mean())))

    found = []
    for subwords, target in zip(process.split(tokens[:, 1:].numpy()), predicted, strict=True):
        data = (subwords, target.numpy())
        # The mismatch is flat in q at zeta = 0, so start once on each side.
        fits = [minimize(mismatch, [zeta, 0.65], data, "Nelder-Mead", bounds=_RANGES) for zeta in (-0.3, 0.5)]
        fit = min(fits, key=lambda result: result.fun)
        found.append(mess3(zeta=f"{fit.x[0]:.2f}", q=f"{fit.x[1]:.2f}"))
    names = " ".join(f'"{factor.name}"' for factor in found)
    kl = kl_to_bayes(model, FactoredProcess(found, process.token_order), _SEQUENCES).total
    return kl, f"another zeta or q (try --process {names})"
