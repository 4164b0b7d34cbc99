"""How far predictions are from the exact ones."""

import numpy as np
import torch
from torch import Tensor

from empirical._data.source import Oracle


def kl_between(exact: Tensor, predicted: Tensor) -> Tensor:
    """Return KL(exact || predicted) for distributions along the last axis."""
    return (exact * (_log(exact) - _log(predicted))).sum(-1)


def kl_by_factor(bayes: Tensor, log_chances: Tensor, oracle: Oracle) -> Tensor:
    """Return the KL in total and then of each factor, along the last axis.

    Both tensors have the joint tokens on their last axis. The model's chances may sum to less than 1, which counts in
    the total only.
    """
    total = (bayes * (_log(bayes) - log_chances)).sum(-1)
    by_factor = map(kl_between, marginals(bayes, oracle), marginals(log_chances.softmax(-1), oracle))
    return torch.stack([total, *by_factor], -1)


def marginals(joint: Tensor, oracle: Oracle) -> list[Tensor]:
    """Return each factor's distribution of subtokens, from distributions of joint tokens along the last axis."""
    subtokens = oracle.process.split(range(oracle.process.token_count))
    memberships = (np.eye(factor.token_count)[own] for factor, own in zip(oracle.factors, subtokens, strict=True))
    return [joint @ joint.new_tensor(membership) for membership in memberships]


def _log(chances: Tensor) -> Tensor:
    return chances.clamp(min=max(1e-300, torch.finfo(chances.dtype).tiny)).log()
