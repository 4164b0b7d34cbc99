"""What the paper's one-layer measurements share: a checked model, its sequences, and its centred values."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import torch
from torch import Tensor

from empirical._checkpoints.opening import ModelLike, as_model
from empirical._data.source import Oracle
from empirical._model.first_layer import FirstLayer
from empirical._model.interface import Model, OwnModel
from empirical._model.transformer import Transformer
from empirical._model.vocabulary import in_usual_order
from empirical.measure._trial import Batch, Trial
from spectral import InputError, ProcessLike

_SEQUENCES = 2048
_MAX_ENTRIES = 2**25


@dataclass(frozen=True)
class OneLayer:
    """A model whose values each depend on one token, set to work on a process.

    That holds only in a first layer: a later one's values mix the tokens that earlier heads attended to. Eqs. 6 to
    33 rest on it, so they are measured through this class, which cannot be made for a deeper model.
    """

    model: Transformer
    """Its ids are the process's tokens, and then any BOS."""
    trial: Trial

    @classmethod
    def of(cls, model: ModelLike, process: ProcessLike) -> Self:
        """Check the model against the process, and choose a sample whose activations fit in memory."""
        opened = as_model(model)
        if reason := why_not_one_layer(opened):
            raise InputError(f"this measurement cannot be taken: {reason}; empirical.analyze takes any model")
        own = as_measured(Trial.given(opened, process))
        sizes = own.architecture
        widest = max(sizes.heads * sizes.context, sizes.heads * sizes.width, sizes.mlp_width, sizes.vocabulary)
        half = max(64, min(_SEQUENCES, _MAX_ENTRIES // (sizes.context * widest)))
        return cls(own.transformer, replace(Trial.given(own, process), sequences=2 * half))

    @property
    def oracle(self) -> Oracle:
        return self.trial.oracle

    @property
    def first(self) -> int:
        """The position of the first token: 1 after BOS, and otherwise 0."""
        return int(self.trial.has_bos)

    @cached_property
    def fitting(self) -> Batch:
        """The sequences that a regression is fitted on."""
        return Batch(self.trial, self.trial.fitting)

    @cached_property
    def scoring(self) -> Batch:
        """As many others, to score it on."""
        return Batch(self.trial, self.trial.scoring)

    @cached_property
    def layer(self) -> FirstLayer:
        """The quick way to the model's attention pattern, and to the stream after it."""
        return FirstLayer(self.model)

    def centred_values(self, tokens: Tensor, maps: Tensor) -> Tensor:
        """Return each value less its mean over tokens at that position: (batch, head, source, outputs).

        The values are looked up in a table with a row for each token and position. BOS has 0. Each head's values are
        multiplied by its own part of `maps`, of shape (head, head width, outputs).
        """
        process, positions = self.oracle.process, tokens.shape[1]
        count = process.token_count
        subtokens = process.split(range(count))
        marginals = [f.numeric().marginal[z] for f, z in zip(process.factors, subtokens, strict=True)]
        chances = np.prod(marginals, 0)
        table = self.model.values(torch.arange(count)[:, None].expand(-1, positions))
        table = table - torch.tensordot(torch.from_numpy(chances).float(), table, 1)
        table = table.to(maps) @ maps
        with_bos = torch.cat([table, torch.zeros_like(table[:1])])
        return with_bos[tokens, :, torch.arange(positions)].transpose(1, 2)


def why_not_one_layer(model: Model) -> str:
    """Return why the paper's measurements do not apply to a model, or "" if they do."""
    if (layers := len(model.heads_by_layer)) > 1:
        return f"it needs values that depend on one token, and the model has {layers} layers"
    if not isinstance(model, OwnModel):
        return "it needs the weights of the paper's block, with learned positions, a plain LayerNorm and no edits"
    return ""


def as_measured(trial: Trial) -> OwnModel:
    """Return a trial's model on its first positions only, with the process's tokens as its first ids."""
    assert isinstance(trial.model, OwnModel)
    model = in_usual_order(trial.model.transformer, trial.vocabulary)
    weights = dict(model.weights) | {"W_pos": model.weights["W_pos"][: trial.positions].detach()}
    own = OwnModel(Transformer(replace(model.architecture, context=trial.positions), weights))
    own.special_ids = {"bos": own.vocabulary - 1} if trial.has_bos else {}
    return own


def centred(values: Tensor) -> Tensor:
    """Return values less their mean over sequences, at each position."""
    return values - values.mean(0)
