"""A model's modes, from its own samples: their rates, their subspaces of the stream, and H_min for them."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

import conic
from empirical._model.interface import Model, on_cpu
from empirical._model.passes import Sample
from empirical._units.decays import MAX_LAGS, MIN_LAGS, RESOLUTION, Decay, fit_decays
from spectral._support import Floats, Note, info, progress, warning

MAX_VOCABULARY = 512
MAX_POSITIONS = 12
MIN_POSITIONS = MIN_LAGS + 2  # The first is often BOS, and the last may never have been trained.
_GROUPS = 16
_LEAST_COUNT = 100  # A rarer token's frequency is too uncertain to divide by.
_SUBSPACE_TOKENS = 2**15
_ERRORS = 3

_NOT_TRIED = "No decays were sought, as {cause}."
_OPEN = "Within the rates' errors, H_min could be {least} to {most}, so none is given."


@dataclass(frozen=True)
class ModelMode:
    """One decay of a model's predictions. A complex rate stands for its conjugate too."""

    rate: complex
    """The factor by which an earlier token's effect fades with each step."""
    error: float
    """The standard error of `rate`, from the sample."""
    dimensions: int
    """How many directions of the prediction fade at this rate."""
    subspace: Floats | None = field(repr=False)
    """(width, dimensions): an orthonormal basis of where the stream holds it, after the last layer's attention.

    It comes from a regression. It is None if the model does not show its stream."""

    def to_json(self) -> dict[str, Any]:
        """Return the attributes as plain values, with the rate as [real, imaginary]."""
        subspace = None if self.subspace is None else self.subspace.tolist()
        return vars(self) | {"rate": [self.rate.real, self.rate.imag], "subspace": subspace}


@dataclass(frozen=True)
class Modes:
    """A model's modes and the heads that they need, or notes that say why there are none."""

    modes: tuple[ModelMode, ...] = ()
    h_min: int | None = None
    notes: tuple[Note, ...] = ()


def why_not_tried(model: Model, positions: int) -> Note | None:
    """Return why a model's modes cannot be sought, if that is so."""
    causes = {
        f"the model has {model.vocabulary:,} tokens, and counting their pairs takes at most {MAX_VOCABULARY}": (
            model.vocabulary > MAX_VOCABULARY
        ),
        f"that takes a context of at least {MIN_POSITIONS}": positions < MIN_POSITIONS,
    }
    return next((info("modes_not_sought", _NOT_TRIED, cause=cause) for cause, holds in causes.items() if holds), None)


def find_modes(model: Model, own_samples: Sample, max_lag: int) -> Modes:
    """Return the modes that a model shows on its own samples, and H_min for them on the lags 1 to `max_lag`."""
    size = len(own_samples.indices) // _GROUPS
    samples, curves = [], []
    with progress("Sampling the model for its decays", _GROUPS) as advance:
        for group in range(_GROUPS):
            part = own_samples.part(group * size, size)
            samples.append(torch.cat([tokens.cpu() for tokens, _ in part.batches(model)]))
            curves.append(_curve(model, samples[-1], part.batch_size(model)))
            advance()
    tokens = torch.cat(samples)
    counts = tokens[:, 1:-1].flatten().bincount(minlength=model.vocabulary).numpy()
    common = np.flatnonzero(counts >= _LEAST_COUNT)
    scaled = np.eye(model.vocabulary)[:, common] / np.sqrt(counts[common] / counts.sum())
    fit = fit_decays(scaled.T @ np.array(curves) @ scaled)
    if not fit.decays:
        return Modes(notes=fit.notes)

    subspaces: list[Floats | None] = [None] * len(fit.decays)
    if model.has_stream:
        few = tokens[: _SUBSPACE_TOKENS // tokens.shape[1]]
        subspaces[:] = _subspaces(model, few, own_samples.batch_size(model), scaled, fit.decays)
    modes = tuple(
        ModelMode(decay.rate, decay.error, decay.dimensions, subspace)
        for decay, subspace in zip(fit.decays, subspaces, strict=True)
    )
    attended = [decay for decay in fit.decays if decay.needs_attention]
    counts_of_heads = {heads_needed(rates, max_lag) for rates in _within_errors(attended)}
    least, most = min(counts_of_heads), max(counts_of_heads)
    if least < most:
        return Modes(modes, None, (*fit.notes, warning("h_min_open", _OPEN, least=least, most=most)))
    return Modes(modes, least, fit.notes)


def _curve(model: Model, tokens: Tensor, batch_size: int) -> Floats:
    """Return the covariance of each token with the prediction k steps later, as (lag, token, predicted token)."""
    batches = tokens.split(batch_size)
    chances = torch.cat([on_cpu(model(batch))[:, 1:-1].softmax(-1) for batch in batches])
    predictions = torch.nn.functional.pad(chances, (0, model.vocabulary - chances.shape[-1]))
    predictions -= predictions.mean(0)
    one_hot = torch.nn.functional.one_hot(tokens[:, 1:-1], model.vocabulary).float()
    length = one_hot.shape[1]
    sums = [
        torch.einsum("bti,btj->ij", one_hot[:, : length - lag], predictions[:, lag:]) / (length - lag)
        for lag in range(min(length, MAX_LAGS))
    ]
    return torch.stack(sums).numpy() / (len(tokens) - 1)


def _subspaces(
    model: Model, tokens: Tensor, batch_size: int, scaled: Floats, decays: tuple[Decay, ...]
) -> list[Floats]:
    """Return each decay's subspace: the stream's coefficients on the earlier tokens, faded at its rate.

    The current token is regressed out too, as the embedding holds it with no help from attention.
    """
    lasts = (model.run(batch).layers[-1] for batch in tokens.split(batch_size))
    streams = torch.cat([last.after_mlp if last.before_mlp is None else last.before_mlp for last in lasts])
    current = scaled[tokens[:, 1:-1].numpy()]
    signals = [_faded(current, decay) for decay in decays]
    inputs, stream = (
        (values - values.mean(0)).reshape(-1, values.shape[-1])
        for values in (np.concatenate([*signals, current], -1), streams[:, 1:-1].numpy())
    )
    coefficients = np.linalg.lstsq(inputs.T @ inputs, inputs.T @ stream, rcond=1e-10)[0]
    parts = np.split(coefficients, np.cumsum([decay.dimensions for decay in decays]))
    return [np.linalg.qr(part.T)[0] for part in parts[:-1]]


def _faded(current: Floats, decay: Decay) -> Floats:
    """Return, at each position, the sum over earlier tokens of rate^(lag - 1) times their readers, as real numbers."""
    read = current @ decay.readers
    faded = np.zeros_like(read, complex)
    for position in range(1, read.shape[1]):
        faded[:, position] = decay.rate * faded[:, position - 1] + read[:, position - 1]
    # A real rate's readers may be complex mixtures, whose two parts span no more than its dimensions.
    parts = np.concatenate([faded.real, faded.imag], -1)
    directions = np.linalg.svd(parts.reshape(-1, parts.shape[-1]), full_matrices=False)[2]
    return parts @ directions[: decay.dimensions].T


def _within_errors(decays: list[Decay]) -> list[list[complex]]:
    """Return the rates as they were found, and with each moved in turn as far as its error allows."""
    rates = [decay.rate for decay in decays]
    spectra = [rates]
    for index, decay in enumerate(decays):
        for direction in (1, -1, 1j, -1j) if decay.rate.imag else (1, -1):
            moved = decay.rate + direction * min(_ERRORS * decay.error, RESOLUTION)
            spectra.append([*rates[:index], moved, *rates[index + 1 :]])
    return spectra


def heads_needed(rates: list[complex], max_lag: int) -> int:
    """Return H_min for these rates on the lags 1 to `max_lag`. A rate that cannot be told from 0 needs no head."""
    inside = [rate / max(abs(rate) / 0.999, 1) for rate in rates if abs(rate) >= RESOLUTION]
    typed = [f"{rate:.3f}" if rate.imag else f"{rate.real:.3f}" for rate in inside]
    return conic.solve(typed, first_lag=1, max_lag=max_lag, certify=False).h_min if typed else 0
