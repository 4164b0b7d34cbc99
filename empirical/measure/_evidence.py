"""Whether the belief probes are evidence of Bayesian inference, and whether the model uses what they read."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from matplotlib.axes import Axes
from torch import Tensor

from empirical._model.interface import Edit
from empirical.measure._diagnosis import DIAGNOSIS
from empirical.measure._figures import alone, evenly_spaced
from empirical.measure._measurement import Measured, Measurement, Subject
from empirical.measure._prediction import KL_FLOOR, PREDICTION, divergences
from empirical.measure._probes import PROBES, ProbeTally
from empirical.measure._regression import Affine
from empirical.measure._results import Plotted, table_of
from empirical.measure._trial import Batch, Trial
from spectral._support import Block, Document, Floats, Note, Picture, Section, info

_BEYOND_TOKENS = 0.5  # Of the variance that the `tokens` control leaves, a probe must explain more than this,
_KL_SHARE = 0.25  # and the model's KL must be at most this share of the context-free one.
_MAX_LAYERS = 4
_TOKENS = 2560


def objections(found: Measured) -> list[Note]:
    """Return each reason why the probe is no evidence of Bayesian inference."""
    reasons, prediction, share = [], found[PREDICTION], found[PROBES].beyond_tokens
    if np.isnan(share):
        reasons.append(info("linear-belief", "the belief is a linear function of the tokens"))
    elif share <= _BEYOND_TOKENS:
        wording = "it explains {share:.0%} of what the tokens alone leave, which is not over half"
        reasons.append(info("near-tokens", wording, share=max(share, 0)))
    if found[DIAGNOSIS]:
        reasons.append(info("poor-prediction", "the model predicts the stated process badly"))
    elif prediction.trained_kl > _KL_SHARE * prediction.context_free_kl:
        reasons.append(info("near-context-free", "the model's KL is not well below the context-free one"))
    return reasons


def caveats(found: Measured) -> list[Note]:
    """Return each other way in which so good a probe could have come about."""
    probes, notes = found[PROBES], []
    if (untrained := probes.controls.untrained) is not None and 1 - untrained <= 2 * (1 - probes.best_r2) + 1e-3:
        wording = "But an untrained model gives {r2:.3f}, so the architecture alone does about as much."
        notes.append(info("untrained-as-good", wording, r2=untrained))
    if probes.controls.next_token > 0.999:
        notes.append(info("belief-in-prediction", "But any good predictor of this process holds the belief."))
    return notes


def _describe_evidence(is_evidence: bool, found: Measured) -> Document:
    probes = found[PROBES]
    if np.isnan(probes.best_r2):
        return Document([])
    verdict = f"The probe is little evidence of Bayesian inference: {', and '.join(objections(found))}."
    if is_evidence:
        share = f"The probe explains {probes.beyond_tokens:.0%} of what the tokens alone leave"
        verdict = " ".join([f"{share}, so it is evidence of Bayesian inference.", *caveats(found)])
    rule = (
        "A probe counts as evidence if it explains over half of the variance that a probe of the tokens alone leaves, "
        "in a model that predicts the stated process well: its KL is at most a quarter of the cost of ignoring the "
        "context, and no other process or setting explains it far better."
    )
    return Document([], reason=[verdict], details=[Section("When a probe is evidence", [rule], folded=True)])


def _is_evidence(subject: Subject) -> bool:
    """Return whether the probe speaks for Bayesian inference: it is far above the `tokens` control, in a good model."""
    return not objections(subject.found)


EVIDENCE = Measurement("probe_is_evidence", PROBES.needs, _is_evidence, {"probe_is_evidence": ""}, _describe_evidence)


@dataclass(frozen=True, repr=False)
class CausalTest(Plotted):
    """The KL from the prediction of another sequence's belief to the model's, in nats a token."""

    layers: list[int]
    """The layers after which the stream was changed, one at a time: all, or four evenly spaced ones."""
    unchanged: float
    """With nothing written."""
    written: Floats
    """(layers,): with the other belief written into the probe's subspace. Near 0, the model acts on it."""
    random: Floats
    """(layers,): with a change of the same length in a random direction."""

    def _blocks(self) -> list[Block]:
        title = "The KL from another sequence's prediction to the model's, once the stream is changed"
        unchanged = np.full(len(self.layers), self.unchanged)
        kls = {"unchanged": unchanged, "belief written": self.written, "random change": self.random}
        return [table_of(title, {"after layer": self.layers, **kls}, "causal-test")]

    def _draw(self, axes: Axes) -> None:
        places = np.arange(len(self.layers))
        axes.bar(places - 0.2, self.written, 0.4, color="black", label="belief written")
        axes.bar(places + 0.2, self.random, 0.4, color="0.7", label="random change")
        axes.axhline(self.unchanged, color="C0", linestyle=":", label="unchanged")
        axes.set_xticks(places, list(map(str, self.layers)))
        axes.set(xlabel="after layer", ylabel="KL from the other belief's prediction")
        axes.legend(fontsize=8)


def causal_test(trial: Trial, probes: ProbeTally, untrained_positions: list[int]) -> CausalTest:
    """Write an unrelated sequence's belief at every scored position, and score all but the untrained ones."""
    layers = evenly_spaced(trial.model.architecture.layers, _MAX_LAYERS)
    writers = {layer: _Writer(*probes.probe_of(layer)) for layer in layers}
    generator = torch.Generator().manual_seed(0)
    sequences = trial.scoring[: max(2, _TOKENS // trial.positions)]
    sums = np.zeros(1 + 2 * len(layers))
    for batch in trial.batches(sequences, "Writing other beliefs"):
        edits: list[Edit | None] = [None]
        edits += [Edit(layer, writers[layer].change(batch)) for layer in layers]
        edits += [Edit(layer, writers[layer].change(batch, generator)) for layer in layers]
        for i, edit in enumerate(edits):
            logits = batch.scored(trial.model.run(batch.tokens, edit).logits)
            by_position = divergences(trial, batch.unrelated, logits)[..., 0].sum(0).numpy()
            sums[i] += np.delete(by_position, untrained_positions).mean()
    means = sums / len(sequences)
    written, random = np.split(means[1:], 2)
    return CausalTest(layers, float(means[0]), written, random)


class _Writer:
    """Makes a probe read a given belief, by the change of the stream that is smallest against its own covariance.

    The change that is shortest in plain length would lie along directions in which the stream hardly varies. The
    probe leans on those, but the model has no reason to.
    """

    def __init__(self, probe: Affine, covariance: Tensor) -> None:
        self._probe = probe
        with_reading = probe.weights.T @ covariance
        self._directions = torch.linalg.pinv(with_reading @ probe.weights, rtol=1e-8, hermitian=True) @ with_reading

    def change(self, batch: Batch, generator: torch.Generator | None = None) -> Callable[[Tensor], Tensor]:
        """Return the function that writes the unrelated beliefs, or, given a generator, as much at random."""

        def write(stream: Tensor) -> Tensor:
            shift = (batch.unrelated.bayes - self._probe(batch.scored(stream))) @ self._directions
            if generator is not None:
                noise = torch.randn(shift.shape, generator=generator)
                shift = shift.norm(dim=-1, keepdim=True) * noise / noise.norm(dim=-1, keepdim=True)
            changed = stream.clone()
            batch.scored(changed).add_(shift.to(stream))
            return changed

        return write


def _take_causal(subject: Subject) -> CausalTest:
    return causal_test(subject.trial, subject.tallies[PROBES.name], subject.found[PREDICTION].untrained_positions)


def _describe_causal(causal: CausalTest, found: Measured) -> Document:
    best = int(causal.written.argmin())
    finding = (
        f"Writing another sequence's belief after layer {causal.layers[best]} moves the KL to that sequence's "
        f"prediction from {causal.unchanged:.2g} to {causal.written[best]:.2g} ({causal.random[best]:.2g} at random)."
    )
    picture = Picture(
        "causal-test",
        lambda: alone(causal),
        caption="The stream is changed so that the probe reads another sequence's belief, and the model's prediction "
        "is compared with that belief's. The random change has the same size.",
        look_for="A black bar far below the grey bar and the dotted line, which shows that the model uses what the "
        "probe reads.",
    )
    section = Section("Whether the model uses the belief", [picture, *causal._blocks()])
    return Document([], reason=[finding] * (found[PREDICTION].context_free_kl >= KL_FLOOR), details=[section])


CAUSAL = Measurement("causal", PROBES.needs, _take_causal, {"causal_test": ""}, _describe_causal)
