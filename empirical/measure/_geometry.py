"""Belief geometry read linearly from parts of the residual stream."""

from dataclasses import dataclass

import numpy as np
import torch

from empirical._model.transformer import Transformer
from empirical.measure import _data
from spectral import NumericProcess
from spectral._support import Floats

_KEPT_SEQUENCES = 300


@dataclass(frozen=True)
class Geometry:
    source: str
    """"head 1", ..., "all heads" or "after the MLP"."""
    target: str
    """"constrained" or "Bayes"."""
    r2: Floats
    """(factors,), on sequences that the regression was not fitted on."""
    recovered: list[Floats]
    """For each factor, a sample of the regressed beliefs, of shape (points, states)."""
    truth: list[Floats]
    """The beliefs that those points stand for."""


@torch.no_grad()
def belief_geometry(model: Transformer, process: object) -> list[Geometry]:
    """The constrained belief from the skip plus each head, and plus all heads (Appendix K).

    With an MLP, a last entry regresses the Bayes belief from the stream after it (Figure 1).
    """
    factored = _data.process_of(model, process)
    tokens = torch.cat(_data.fit_and_test(model, factored))
    half, skip, outputs = len(tokens) // 2, model.resid_pre(tokens), _data.head_outputs(model, tokens)
    beliefs = {
        "constrained": _data.targets(factored, tokens, NumericProcess.constrained_beliefs),
        "Bayes": _data.targets(factored, tokens, NumericProcess.beliefs),
    }

    def regress(source: str, stream: torch.Tensor, target: str = "constrained") -> Geometry:
        fitted, truth = beliefs[target].split(half)
        recovered = (stream[half:] - stream[:half].mean(0)).double() @ _data.readout(stream[:half], fitted)
        ours, theirs = (
            [*map(_data.to_numpy, _data.by_factor(factored, x))] for x in (recovered + fitted.mean(0), truth)
        )
        scores = np.array([_data.r_squared(*pair) for pair in zip(ours, theirs, strict=True)])
        return Geometry(
            source,
            target,
            scores,
            *([x[:_KEPT_SEQUENCES].reshape(-1, x.shape[-1]) for x in xs] for xs in (ours, theirs)),
        )

    resid_mid = skip + outputs.sum(1) + model.weights["b_O"]
    results = [regress(f"head {h + 1}", skip + outputs[:, h]) for h in range(model.architecture.heads)]
    results.append(regress("all heads", resid_mid))
    if model.architecture.mlp_width:
        resid_post = torch.cat([model.resid_post(part) for part in resid_mid.split(128)])
        results.append(regress("after the MLP", resid_post, "Bayes"))
    return results
