"""The decays in the curve of a model's predictions against earlier tokens.

Let c_t be the one-hot token and p_t the prediction after it, both centred by position and divided by the square root
of the token's frequency. For a model that tracks a hidden Markov model, the curve C_k = E[c_(t-k)ᵀ p_t] is a sum of
terms ζ^k M. The rates ζ are the eigenvalues of the map that shifts the curve by one lag. It is fitted on a block
Hankel matrix (Ho and Kalman), which tells modes apart by the tokens that they concern as well as by their rates.
"""

import itertools
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse.csgraph import connected_components

from spectral._support import Floats, Note, info

Complexes = NDArray[np.complex128]

MIN_LAGS, MAX_LAGS = 4, 6
MAX_MODES = 6
RESOLUTION = 0.05
"""Rates that are closer are one mode, and a rate with a larger error is no rate."""
_ABOVE_NOISE = 3
_LEAST_SHARE = 0.05  # Of the strongest direction. A trained model's own errors are about that large.
_LEAST_STRENGTH = (2 * 1e-5) ** 0.5  # A correlation r is worth r^2 / 2 nats.
_LEAST_FIT = 0.95

_NO_CURVE = (
    "No single earlier token moves the model's predictions by more than the noise, so they show no decays. "
    "What it computes may lie in combinations of tokens."
)
_NO_FIT = "The model's predictions are no short sum of decays ({cause}), so no rates are given."
_PRODUCTS = (
    "The decay {rates:list} is left out. It is the product of two others, which independent factors give without a "
    "head of its own."
)
_REVEALED = "H_min counts no head for {rates:list}, which the current token alone gives, as in a Markov chain."


@dataclass(frozen=True)
class Decay:
    """One term of the curve. A complex rate stands for its conjugate too."""

    rate: complex
    error: float
    dimensions: int
    strength: float
    """The correlation that each of its dimensions brings at lag 0."""
    needs_attention: bool
    """False if the current token alone gives it, as in a Markov chain, where C_(k+1) = C_k C_0."""
    readers: Complexes
    """(token, direction): the functions of an earlier token that fade at this rate."""


@dataclass(frozen=True)
class Fit:
    """The decays of a curve, or none with a note that says why."""

    decays: tuple[Decay, ...]
    notes: tuple[Note, ...]


def fit_decays(groups: Floats) -> Fit:
    """Return the decays of a curve, given its estimate from each of an even number of groups of sequences.

    `groups` has the shape (group, lag, token, token).
    """
    curve, blocks = groups.mean(0), groups.shape[1] // 2
    noise = (groups[::2].mean(0) - groups[1::2].mean(0)) / 2
    left, sizes, right = np.linalg.svd(_hankel(curve, blocks))
    least = max(_ABOVE_NOISE * np.linalg.norm(_hankel(noise, blocks), 2), _LEAST_SHARE * sizes[0], _LEAST_STRENGTH)
    order = int((sizes > least).sum())
    if not order:
        return Fit((), (info("no_pair_statistics", _NO_CURVE),))
    left, right, root = left[:, :order], right[:order], np.sqrt(sizes[:order])

    def shift(curve: Floats) -> Floats:
        now, later = (left.T @ _hankel(curve[first:], blocks) @ right.T for first in (0, 1))
        return root[:, None] * np.linalg.solve(now, later) / root

    rates, vectors = np.linalg.eig(shift(curve))
    duals, tokens = np.linalg.pinv(vectors), curve.shape[-1]
    readers = (left[:tokens] * root) @ vectors
    writers = duals @ (root[:, None] * right[:, :tokens])
    without_each = (groups.sum(0) - groups) / (len(groups) - 1)
    replicates = np.array([np.diag(duals @ shift(other) @ vectors) for other in without_each])

    decays, fitted = [], np.zeros(curve.shape, complex)
    for members in _clusters(rates):
        rate = complex(np.round(rates[members].mean(), 12))
        error = replicates[:, members].mean(1).std() * np.sqrt(len(groups) - 1)  # The jackknife.
        matrix = readers[:, members] @ writers[members]
        strength = np.linalg.norm(matrix) / np.sqrt(len(members))
        dimensions = len(members) * (2 if rate.imag else 1)
        unrevealed = np.linalg.norm(rate * matrix - matrix @ curve[0]) / np.linalg.norm(matrix)
        needs_attention = bool(unrevealed > min(_ABOVE_NOISE * error, RESOLUTION))
        decays.append(Decay(rate, float(error), dimensions, float(strength), needs_attention, readers[:, members]))
        fitted += np.multiply.outer(rate ** np.arange(len(curve)), matrix)

    # Lag 0 needs no attention, and must not hide a poor fit of the lags that do.
    squared_error = np.sum(np.abs(curve - fitted)[1:] ** 2)
    misfit = squared_error - np.sum(noise[1:] ** 2)
    return _judged(decays, float(1 - misfit / max(np.sum(curve[1:] ** 2), least**2)))


def _hankel(curve: Floats, blocks: int) -> Floats:
    return np.block([[curve[row + column] for column in range(blocks)] for row in range(blocks)])


def _clusters(rates: Complexes) -> list[NDArray[np.intp]]:
    """Return the indices of each set of rates that steps within the resolution connect."""
    count, labels = connected_components(np.abs(rates[:, None] - rates) < RESOLUTION)
    return [np.flatnonzero(labels == label) for label in range(count)]


def _judged(decays: list[Decay], explained: float) -> Fit:
    """Return the decays that are no products of others, if they are few and certain and explain the curve."""
    products = [decay for decay in decays if _is_product(decay, decays)]
    own = [decay for decay in decays if decay.rate.imag >= 0 and not any(decay is other for other in products)]
    causes = {
        f"the best sum explains {max(explained, 0):.0%} of their dependence on earlier tokens": explained < _LEAST_FIT,
        f"it would take {len(own)} rates": len(own) > MAX_MODES,
        "the sample leaves a rate uncertain": any(decay.error > RESOLUTION for decay in own),
        "a term would grow with the lag": any(abs(decay.rate) > 1 + RESOLUTION for decay in own),
    }
    if cause := next((cause for cause, holds in causes.items() if holds), None):
        return Fit((), (info("no_decays_fit", _NO_FIT, cause=cause, explained=explained),))
    left_out = [rate_text(decay.rate) for decay in products if decay.rate.imag >= 0]
    notes = [info("product_of_decays", _PRODUCTS, rates=left_out)] if left_out else []
    if revealed := [rate_text(decay.rate) for decay in own if not decay.needs_attention]:
        notes.append(info("decay_without_attention", _REVEALED, rates=revealed))
    return Fit(tuple(sorted(own, key=lambda decay: -decay.rate.real)), tuple(notes))


def _is_product(decay: Decay, decays: list[Decay]) -> bool:
    """Return whether two other decays give this one's rate and strength, as independent parts of a token would.

    The correlation of a token with the next one is a decay's strength, which is one step faded already.
    """
    stronger = [other for other in decays if other.strength > decay.strength]
    for one, other in itertools.combinations_with_replacement(stronger, 2):
        room = one.dimensions * other.dimensions if one is not other else one.dimensions**2 // 2
        same_rate = abs(decay.rate - one.rate * other.rate) < RESOLUTION + _ABOVE_NOISE * decay.error
        if room and same_rate and 0.5 < decay.strength / (one.strength * other.strength) < 2:
            return True
    return False


def rate_text(rate: complex) -> str:
    """Return a rate with two decimals, and a complex one with its conjugate."""
    return f"{rate.real:.2f} ± {abs(rate.imag):.2f}i" if rate.imag else f"{rate.real:.2f}"
