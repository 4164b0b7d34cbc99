"""The one number to watch in a training loop of one's own."""

from empirical._checkpoints.opening import ModelLike, open_model
from empirical._data.opening import read_source
from empirical._model.interface import on_cpu
from empirical._model.vocabulary import BosLike, find_vocabulary
from empirical.measure._prediction import divergences
from empirical.measure._trial import Batch, Trial
from spectral import InputError, ProcessLike

_CONTEXT = 10  # That of `batches`.
_BATCH_ENTRIES, _BATCH_TOKENS = 2**22, 2**14


def kl_to_bayes(
    model: ModelLike,
    process: ProcessLike,
    *,
    context: int | None = None,
    sequences: int | None = None,
    bos: BosLike = "auto",
) -> float:
    """Return how far a model's loss is above the best possible one, in nats a token. It is the `kl` of `analyze`.

    The model's mode, its gradients and torch's random state stay as they were, and every call scores the same
    held-out sequences.

    Args:
        model: Anything that `as_model` takes. It need have no attention, so a recurrent model will do.
        process: One or more processes, or the eigenvalues of Mess3 factors.
        context: How many positions to score. The default is all that the model has, or 10 if it shows no limit.
        sequences: How many sequences to score. The default is 4,096, or fewer where they are long.
        bos: The id of BOS, or None if there is none. By default it is inferred.

    >>> import conic, empirical
    >>> model = empirical.compile_cover(conic.solve([0.7], first_lag=1))
    >>> kl_to_bayes(model, [0.7]) < kl_to_bayes(empirical.remove_heads(model, [(0, 0)]), [0.7]) / 3
    True
    """
    source, opened = read_source(process), open_model(model, needs_patterns=False).model
    if source.oracle is None:
        raise InputError("the KL to Bayes needs a known process; on token data, watch the held-out loss")
    vocabulary = find_vocabulary(opened, source.token_count, bos)
    context = _CONTEXT if context is None and opened.context is None else context
    trial = Trial.of(opened, source, vocabulary, context, sequences)
    size, total = max(1, min(_BATCH_TOKENS, _BATCH_ENTRIES // opened.vocabulary) // trial.positions), 0.0
    for first in range(0, trial.sequences, size):
        batch = Batch(trial, range(trial.sequences)[first : first + size])
        logits = batch.scored(on_cpu(opened(batch.tokens)))
        total += float(divergences(trial, batch.targets, logits)[..., 0].mean(1).sum())
    return total / trial.sequences
