"""Processes that may explain a model's predictions better than the stated one does.

Each search takes some words of one factor, and the model's distribution of the next token at each of the last
positions of those words: (words, positions, tokens).
"""

import itertools
from functools import cache

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.optimize import least_squares
from torch import Tensor
from torch.optim import LBFGS

from empirical._data.divergence import kl_between
from spectral import NumericProcess, Process, mess3
from spectral._support import Floats

_BOUNDS = ([1e-4, 1e-4], [0.5, 1 - 1e-4])  # Of Mess3's p and q.
_GRID = list(itertools.product([0.01, 0.05, 0.15, 0.27, 0.4, 0.49], [0.05, 0.2, 0.5, 0.7, 0.95]))
_NO_MEMORY = 2e-3  # Of the spread of a predicted probability over the words.
_ROUNDING_COST = 1.2  # Rounding the parameters may raise the mismatch by this factor.
_STEPS = 100


def nearest_mess3(words: NDArray[np.int64], predicted: Floats) -> Process:
    """Return the Mess3 process whose Bayes predictor comes closest to the predictions, in few decimals."""

    def misses(parameters: Floats) -> Floats:
        p, q = parameters
        matrices = np.einsum("a,b,abxij->xij", [2 - 4 * p, 4 * p - 1], [1 - q, q], _corners())
        exact = NumericProcess(matrices, np.full(3, 1 / 3), np.zeros((3, 3))).predictions(words)
        return (np.sqrt(exact[:, -predicted.shape[1] :]) - np.sqrt(predicted)).ravel()

    def mismatch(parameters: Floats) -> float:
        return float(np.square(misses(parameters)).sum())

    # The mismatch is flat where tokens say nothing, at p = 1/3 and q = 1/3, so no search would cross q = 1/3.
    sides = [[point for point in _GRID if (point[1] > 1 / 3) == side] for side in (True, False)]
    fits = [least_squares(misses, min(np.array(side), key=mismatch), bounds=_BOUNDS, max_nfev=20).x for side in sides]
    best = min(fits, key=mismatch)
    rounded = (best.round(decimals).clip(*_BOUNDS) for decimals in (2, 3))
    p, q = next((point for point in rounded if mismatch(point) <= _ROUNDING_COST * mismatch(best)), best)
    return mess3(f"{p:.4f}", f"{q:.4f}")


def has_memory(predicted: Floats) -> bool:
    """Return whether predictions depend on the tokens. If not, they are no sign of any particular process."""
    return bool(predicted.std(0).max() > _NO_MEMORY)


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
            beliefs.append(torch.nn.functional.normalize(torch.einsum("bi,bij->bj", beliefs[-1], valid[column])))
        chances = (torch.stack(beliefs[-wanted.shape[1] :], 1) @ (valid @ normaliser).T).abs() + 1e-12
        return chances / chances.sum(-1, keepdim=True)

    def mismatch() -> Tensor:
        optimiser.zero_grad()
        ours, theirs = predictions(fitting), wanted[fitting]
        loss = ((ours - theirs).square() / (ours + theirs)).sum(-1).mean().add(1e-12).log()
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
