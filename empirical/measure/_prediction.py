"""How far a model's predictions are from the Bayes predictor's, position by position."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from matplotlib.axes import Axes
from torch import Tensor

from empirical._checkpoints.opening import ModelLike, open_model
from empirical._checkpoints.rows import source_vocabulary
from empirical._data.opening import read_source
from empirical._data.source import HELD_OUT_SEQUENCES, Oracle
from empirical._model.interface import on_cpu
from empirical._model.vocabulary import BosLike
from empirical._training.scoring import kl_between, kl_by_factor, marginals
from empirical.measure._figures import alone, finish
from empirical.measure._measurement import Measured, Measurement, Subject, one_layer, oracle
from empirical.measure._results import Plotted, table_of
from empirical.measure._trial import Batch, Targets, Trial, tokens_by_factor
from spectral import InputError, ProcessLike
from spectral._support import Block, Document, Floats, Picture, Section, warning

KL_FLOOR = 1e-9  # Below this a KL counts as 0, as on a log scale.
_MARKED_POSITIONS = 64
_BATCH_ENTRIES, _BATCH_TOKENS = 2**22, 2**14
_JUMP = 10  # An untrained position's KL is this many times any earlier one's,
_NOTICEABLE = 1e-4  # and at least this.
_MIN_TRAINED = 3  # The first positions are easy, so a jump among them says nothing.
_SETTLED = 5  # Up to here a good model's KL may still climb steeply,
_EARLY_SHARE = 0.02  # so a jump must also reach this share of the context-free KL.


@dataclass(frozen=True, repr=False)
class ModelLoss(Plotted):
    """KL(Bayes || model) in nats a token. Positions count from 0, any BOS included."""

    kl: float
    """The mean over the scored positions."""
    factor_kl: list[float]
    """The same for each factor's own tokens."""
    by_position: Floats
    """(positions,): the KL at each position, scored or not."""
    first_scored: int
    """0, except for a pretrained model, which first has to learn the process from the context."""
    untrained_positions: list[int]
    """The positions whose KL is out of all proportion to that of the earlier ones."""
    trained_kl: float
    """The mean over the scored positions that do not look untrained."""
    context_free_kl: float
    """What it costs on those same positions to ignore the tokens."""
    alphabet_mass: float
    """The mean probability that the model gives to the process's tokens at all."""

    def _blocks(self) -> list[Block]:
        kl, context_free = self.trained_kl, self.context_free_kl
        where = " at its trained positions" * bool(self.untrained_positions)
        where += " at the later positions, once it has seen the process in context" * bool(self.first_scored)
        loss = f"The model's KL to the Bayes predictor is {kl:.1e} nats a token{where}."
        if context_free < KL_FLOOR:
            return [f"{loss} There is nothing to gain from the context, which tells nothing about the next token."]
        verdict = f"makes {np.floor(1000 * (1 - kl / context_free)) / 10:g}% of the gain that the context allows"
        if kl >= context_free:
            verdict = "predicts worse than with no context"
        return [f"{loss} Ignoring the context costs {context_free:.1e}, so it {verdict}."]

    def _draw(self, axes: Axes) -> None:
        kl, untrained = np.maximum(self.by_position, KL_FLOOR), self.untrained_positions
        line_style = "o-" if len(kl) <= _MARKED_POSITIONS else "-"
        axes.semilogy(kl, line_style, color="black", ms=4, lw=0.8, label="model")
        axes.axhline(max(self.context_free_kl, KL_FLOOR), color="C0", linestyle=":", label="ignoring the context")
        if untrained:
            axes.plot(untrained, kl[untrained], "o", color="crimson", label="looks untrained")
        if self.first_scored:
            axes.axvspan(0, self.first_scored, color="0.92", zorder=0, label="not scored")
        finish(axes, "position", "KL to Bayes (nats)")


class PredictionTally:
    """Sums the KL over batches."""

    def __init__(self, trial: Trial) -> None:
        self._trial, self._sequences = trial, 0
        self._kl = torch.zeros(trial.positions, 1 + len(trial.oracle.factors), dtype=torch.float64)
        self._context_free = torch.zeros(trial.positions, dtype=torch.float64)
        self._mass = torch.zeros(trial.positions, dtype=torch.float64)

    def fit(self, batch: Batch) -> None:
        """Take in one batch. A model that has diverged is refused here, before it spoils any regression."""
        targets = replace(batch.targets, first_scored=0) if self._trial.first_scored else batch.targets
        log_chances = _log_chances(self._trial, batch.logits)
        self._sequences += len(log_chances)
        self._kl += _divergences(self._trial, targets, log_chances).sum(0)
        self._context_free += kl_between(targets.next_token, targets.context_free).sum(0)
        self._mass += log_chances.exp().sum((0, 2))
        if not self._kl.isfinite().all():
            raise InputError("the model gives logits that are not finite; it may have diverged")

    score = fit

    def extend(self, sequences: int) -> None:
        """Go on through the held-out sequences, until this many have been taken in."""
        for batch in self._trial.batches(range(self._sequences, sequences), "Measuring the KL"):
            self.fit(batch)

    def result(self) -> ModelLoss:
        """Return the means."""
        kl = (self._kl / self._sequences).numpy()
        context_free = (self._context_free / self._sequences).numpy()
        first = self._trial.first_scored
        untrained = [] if self._trial.vocabulary.in_context else untrained_positions(kl[:, 0], context_free)
        trained = [position for position in range(first, len(kl)) if position not in untrained]
        total, *factors = kl[first:].mean(0).tolist()
        return ModelLoss(
            kl=total,
            factor_kl=factors,
            by_position=kl[:, 0],
            first_scored=first,
            untrained_positions=untrained,
            trained_kl=float(kl[trained, 0].mean()),
            context_free_kl=float(context_free[trained].mean()),
            alphabet_mass=float(self._mass[first:].mean() / self._sequences),
        )


def kl_to_bayes(
    model: ModelLike,
    process: ProcessLike,
    *,
    context: int | None = None,
    sequences: int | None = None,
    bos: BosLike = "auto",
    alphabet: Sequence[str | int] | None = None,
) -> float:
    """Return how far a model's loss is above the best possible one, in nats a token. It is the `kl` of `analyze`.

    The model's mode, its gradients and torch's random state stay as they were, and every call scores the same
    held-out sequences.

    Args:
        model: Anything that `as_model` takes. It need have no attention, so a recurrent model will do.
        process: One or more processes, or the eigenvalues of Mess3 factors.
        context: How many positions to score. The default is all that the model has, or 10 if that is over 256.
        sequences: How many sequences to score. The default is 4,096, or fewer where they are long.
        bos: The id of BOS, or None if there is none. By default it is inferred.
        alphabet: The model's token for each of the process's, as for `analyze`.
    """
    source, opened = read_source(process), open_model(model, needs_patterns=False).model
    if source.oracle is None:
        raise InputError("the KL to Bayes needs a known process; on token data, watch the held-out loss")
    vocabulary = source_vocabulary(opened, source, bos, alphabet)
    trial = Trial.of(opened, source, vocabulary, context, sequences)
    size, total = max(1, min(_BATCH_TOKENS, _BATCH_ENTRIES // opened.vocabulary) // trial.positions), 0.0
    for first in range(0, trial.sequences, size):  # `Trial.batches` needs sizes that only a transformer shows.
        batch = Batch(trial, range(trial.sequences)[first : first + size])
        logits = batch.scored(on_cpu(opened(batch.tokens)))
        total += float(divergences(trial, batch.targets, logits)[..., 0].mean(1).sum())
    return total / trial.sequences


def measure_prediction(trial: Trial, sequences: int) -> ModelLoss:
    """Return the KL on the first held-out sequences, and measure nothing else."""
    tally = PredictionTally(trial)
    tally.extend(sequences)
    return tally.result()


def divergences(trial: Trial, targets: Targets, logits: Tensor) -> Tensor:
    """Return the KL from the targets' prediction, in total and then by factor: (sequences, positions, 1 + factors)."""
    return _divergences(trial, targets, _log_chances(trial, logits))


def predicted_by_factor(trial: Trial, logits: Tensor) -> list[Tensor]:
    """Return the model's distribution of each factor's next token, given that a token of the process comes next."""
    return marginals(logits[..., _columns(trial, logits)].double().softmax(-1), trial.oracle)


def untrained_positions(kl: Floats, context_free: Floats) -> list[int]:
    """Return the positions from the first jump in the KL on that stay above it.

    A jump does not count as far as the process itself gets harder there, which `context_free` shows.
    """
    for position in range(_MIN_TRAINED, len(kl)):
        harder = context_free[position] / max(context_free[:position].max(), 1e-12)
        threshold = max(_NOTICEABLE, _JUMP * max(1, harder) * kl[:position].max())
        if position < _SETTLED:
            threshold = max(threshold, _EARLY_SHARE * context_free[position])
        if kl[position] > threshold:
            return [later for later in range(position, len(kl)) if kl[later] > threshold]
    return []


def _columns(trial: Trial, logits: Tensor) -> list[int]:
    """Return where the logits have the process's tokens. A model may have no output for BOS."""
    ids, outputs = list(trial.vocabulary.ids), logits.shape[-1]
    if outputs == len(ids) < trial.model.vocabulary:
        return list(range(outputs))
    if max(ids) >= outputs:
        raise InputError(f"the model has only {outputs} outputs, so it cannot predict token {max(ids)}")
    return ids


def _log_chances(trial: Trial, logits: Tensor) -> Tensor:
    """Return the log probability of each of the process's tokens, out of the model's whole vocabulary."""
    precise = logits if trial.vocabulary.in_context else logits.double()  # A language model's logits are large.
    return logits[..., _columns(trial, logits)].double() - precise.logsumexp(-1, keepdim=True)


def _divergences(trial: Trial, targets: Targets, log_chances: Tensor) -> Tensor:
    """Mass on BOS counts against a model that was trained on the process. A pretrained model's is renormalised."""
    if trial.vocabulary.in_context:
        log_chances = log_chances.log_softmax(-1)
    bayes = _joint(trial.oracle, tokens_by_factor(trial.oracle, targets.next_token))
    return kl_by_factor(bayes, log_chances, trial.oracle)


def _joint(known: Oracle, by_factor: tuple[Tensor, ...]) -> Tensor:
    """Return the distribution of joint tokens, from those of the independent factors."""
    joint = torch.ones(())
    for chances, subtokens in zip(by_factor, known.process.split(range(known.process.token_count)), strict=True):
        joint = joint * chances[..., subtokens]
    return joint


def _take(subject: Subject) -> ModelLoss:
    tally = subject.tallies["prediction"]
    if not (subject.sequences_given or subject.sibling) and (subject.is_own_source or not one_layer(subject)):
        tally.extend(HELD_OUT_SEQUENCES)  # A run scores its models on so many, and the same number gives the same KL.
    prediction = tally.result()
    if positions := prediction.untrained_positions:
        wording = (
            "From position {first} on, the model looks untrained: its KL is {kl:.1e}. It may have had no target there, "
            "or EOS. --context {first} keeps the measurements to the trained positions."
        )
        kl = float(prediction.by_position[positions].mean())
        subject.found.warnings.append(warning("untrained-positions", wording, first=positions[0], kl=kl))
    return prediction


def _describe(prediction: ModelLoss, found: Measured) -> Document:
    method = f"Each fit on this page is made on half of the {found.sequences:,} sequences, and scored on the others."
    if found.in_context:
        method += (
            f" The first {prediction.first_scored:,} positions are not scored. On the rest the model gives "
            f"{prediction.alphabet_mass:.1%} of its probability to the alphabet, over which it is renormalised."
        )
    picture = Picture(
        "kl-by-position",
        lambda: alone(prediction, height=2.9),
        caption="How far the model's prediction is from the Bayes predictor's at each position.",
        look_for="A good model lies far below the dotted line throughout. A jump at the end means that those positions "
        "were not trained.",
    )
    columns = {"position": range(len(prediction.by_position)), "KL": prediction.by_position}
    section = Section("How well the model predicts", [method, picture, table_of("", columns, "kl-by-position")])
    return Document(prediction._blocks(), details=[section])


_KEYS = ("kl", "factor_kl", "untrained_positions", "trained_kl", "context_free_kl", "alphabet_mass")
_JSON = {key: key for key in _KEYS} | {"kl_by_position": "by_position"}
PREDICTION = Measurement("prediction", [oracle], _take, _JSON, _describe, PredictionTally, over_training=True)
