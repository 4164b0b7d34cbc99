"""The measurements that any model allows, taken together so that it runs on each sequence once."""

from dataclasses import dataclass, replace

from torch import Tensor

from empirical._model.activations import Activations
from empirical._model.interface import OwnModel
from empirical._model.transformer import Transformer
from empirical._model.vocabulary import find_vocabulary
from empirical.measure._kernels import KernelTally, LagKernels
from empirical.measure._prediction import ModelLoss, PredictionTally
from empirical.measure._probes import ProbeTally
from empirical.measure._trial import Batch, Trial
from spectral._input import ProcessLike, read_factors


@dataclass(frozen=True)
class Survey:
    prediction: ModelLoss
    probes: ProbeTally
    kernels: LagKernels


def survey(trial: Trial, kl_sequences: int = 0) -> Survey:
    """Measure the KL, the probes and the kernels. The KL is measured on `kl_sequences` if those are more."""
    prediction, probes, kernels = PredictionTally(trial), _probe_tally(trial), KernelTally(trial)
    for batch in trial.batches(trial.fitting, "Fitting the probes"):
        run = trial.model.run(batch.tokens)
        prediction.add(batch, run.logits)
        probes.fit(_streams(batch, run), batch.targets, batch.unrelated)
        kernels.fit(batch, run)
    prediction.result()  # A model that has diverged is refused here, before it spoils the regressions.
    for batch in trial.batches(trial.scoring, "Scoring the probes"):
        run = trial.model.run(batch.tokens)
        prediction.add(batch, run.logits)
        probes.score(_streams(batch, run), batch.targets, batch.unrelated)
        kernels.score(batch, run)
    for batch in trial.batches(range(trial.sequences, kl_sequences), "Measuring the KL"):
        prediction.add(batch, trial.model.run(batch.tokens).logits)
    return Survey(prediction.result(), probes, kernels.result())


def untrained_r2(trial: Trial) -> float:
    """Return the R^2 of the best probe of an untrained model of the same kind."""
    trial = replace(trial, model=trial.model.untrained())
    probes = _probe_tally(trial)
    for verb, sequences, take in (("Fitting", trial.fitting, probes.fit), ("Scoring", trial.scoring, probes.score)):
        for batch in trial.batches(sequences, f"{verb} the probes of an untrained model"):
            take(_streams(batch, trial.model.run(batch.tokens)), batch.targets, batch.unrelated)
    return probes.result().best_r2


def lag_kernels(model: Transformer, process: ProcessLike) -> LagKernels:
    """Measure which head carries which lag for which factor, in a model of any depth.

    For other people's models, and for BOS at another id, read `empirical.analyze(...).kernels`.

    Args:
        model: A transformer whose ids are the process's tokens, then any BOS and EOS.
        process: One or more processes, or the eigenvalues of Mess3 factors with q = 0.6.

    Returns:
        The kernels of each head, each layer's stream and the output, beside those of the theory.

    Raises:
        InputError: If the model's vocabulary does not fit the process.

    >>> import conic, empirical
    >>> model = empirical.compile_cover(conic.solve([0.7], first_lag=1))
    >>> lag_kernels(model, [0.7]).stream[0, 0, :3].round(2).tolist()
    [1.0, 0.7, 0.49]
    """
    own, factored = OwnModel(model), read_factors(process)
    return survey(Trial.of(own, factored, find_vocabulary(own, factored.token_count))).kernels


def _probe_tally(trial: Trial) -> ProbeTally:
    sizes = trial.model.architecture
    return ProbeTally(trial.process, [sizes.width] * sizes.layers, trial.lags)


def _streams(batch: Batch, run: Activations) -> list[Tensor]:
    return [batch.scored(layer.after_mlp) for layer in run.layers]
