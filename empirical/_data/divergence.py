"""How far predictions are from the exact ones."""

import torch
from torch import Tensor

from empirical._data.source import Oracle

TINY = 1e-300
"""Stands for a probability of 0 under a logarithm."""


def kl_between(exact: Tensor, predicted: Tensor) -> Tensor:
    """Return KL(exact || predicted) for distributions along the last axis."""
    return (torch.xlogy(exact, exact) - torch.xlogy(exact, predicted.clamp(min=TINY))).sum(-1)


def kl_by_factor(bayes: Tensor, log_chances: Tensor, oracle: Oracle) -> Tensor:
    """Return the KL in total and then of each factor, along the last axis.

    Both tensors have the joint tokens on their last axis. The model's chances may sum to less than 1, which counts in
    the total only.
    """
    total = (torch.xlogy(bayes, bayes) - bayes * log_chances).sum(-1)
    by_factor = map(kl_between, marginals(bayes, oracle), marginals(log_chances.softmax(-1), oracle))
    return torch.stack([total, *by_factor], -1)


def marginals(joint: Tensor, oracle: Oracle) -> list[Tensor]:
    """Return each factor's distribution of subtokens, from distributions of joint tokens along the last axis."""
    return [joint @ own.T for own in oracle.memberships(joint)]
