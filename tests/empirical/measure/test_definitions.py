"""Each measurement against its definition, written out with plain least squares, on a model with no symmetry."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from empirical import Transformer, measure
from empirical._data.sampling import held_out
from empirical._data.source import ProcessSource
from empirical._model.interface import Edit, OwnModel
from empirical._model.transformer import Architecture, untrained
from empirical._model.vocabulary import Vocabulary
from empirical.measure._evidence import _Writer, causal_test
from empirical.measure._kernels import KernelTally
from empirical.measure._measurement import run_tallies
from empirical.measure._prediction import PredictionTally
from empirical.measure._probes import ProbeTally, untrained_r2
from empirical.measure._regression import Affine
from empirical.measure._trial import Batch, Trial
from spectral import FactoredProcess, mess3, sns, wiener_weights

HALF = 64
PROCESS = FactoredProcess([mess3(zeta=-0.4, q=0.8), sns("0.2", "0.6")])
FACTORS = [factor.numeric() for factor in PROCESS.factors]
STATES = [slice(0, 3), slice(3, 5)]
SEQUENCES = held_out(PROCESS, 9, 2 * HALF)
TOKENS, WORDS = SEQUENCES.tokens, PROCESS.split(SEQUENCES.tokens[:, 1:].numpy())
BAYES = np.dstack([factor.beliefs(words) for factor, words in zip(FACTORS, WORDS, strict=True)])
CONSTRAINED = np.dstack([factor.constrained_beliefs(words) for factor, words in zip(FACTORS, WORDS, strict=True)])


def random_model(*later_heads):
    model = untrained(Architecture(7, 9, 8, (3, *later_heads), 2, 5), init="default")
    generator = torch.Generator().manual_seed(0)
    weights = {name: w.detach() + 0.3 * torch.randn(w.shape, generator=generator) for name, w in model.weights.items()}
    return Transformer(model.architecture, weights).requires_grad_(False)


MODEL = random_model()


@pytest.fixture(autouse=True)
def few_sequences(monkeypatch):
    monkeypatch.setattr("empirical.measure._one_layer._SEQUENCES", HALF)


def close(measured, expected, atol=1e-4):
    assert np.shape(measured) == np.shape(expected)
    np.testing.assert_allclose(measured, expected, atol=atol)


def rows(values):
    """Centred at each position, with a row for each sequence and position."""
    values = np.asarray(values, dtype=float)
    return (values - values.mean(0)).reshape(-1, values.shape[-1])


def readout(stream, target):
    inputs = rows(stream[:HALF])
    gram = inputs.T @ inputs
    return np.linalg.solve(gram + 1e-5 * np.trace(gram) * np.eye(len(gram)), inputs.T @ rows(target[:HALF]))


def r2(estimate, truth):
    return 1 - ((estimate - truth) ** 2).sum() / (rows(truth) ** 2).sum()


def head_outputs(model, layer=0):
    mixed = model.pattern(TOKENS, layer=layer) @ model.values(TOKENS, layer=layer)
    return (mixed @ model.weights[f"layer{layer}_W_O" if layer else "W_O"]).numpy()


def along_g(factor, vectors):
    weighted = factor.marginal[:, None] * factor.displacements
    return (vectors * weighted).sum((-2, -1)) / (factor.displacements * weighted).sum()


def test_effective_attention():
    attention, f = measure.effective_attention(MODEL, PROCESS), readout(MODEL.resid_mid(TOKENS), CONSTRAINED)
    table = MODEL.values(torch.arange(6)[:, None].expand(-1, 9)).numpy()
    values = MODEL.values(TOKENS[HALF:]).numpy() - np.tensordot(PROCESS.numeric().marginal, table, 1)
    read, pattern = values @ MODEL.weights["W_O"].numpy() @ f, MODEL.pattern(TOKENS[HALF:]).numpy()
    skipped = (rows(MODEL.resid_pre(TOKENS[HALF:])) @ f).reshape(HALF, 9, 5)[:, 1:]
    recovered = (rows(MODEL.resid_mid(TOKENS[HALF:])) @ f).reshape(HALF, 9, 5)
    for n, (factor, states, words) in enumerate(zip(FACTORS, STATES, WORDS[:, HALF:], strict=True)):
        written = np.zeros((3, 8, *factor.displacements.shape))
        for lag, token in np.ndindex(written.shape[1:3]):
            b, s = np.nonzero(words[:, : 8 - lag] == token)
            written[:, lag, token] = (pattern[b, :, s + 1 + lag, s + 1][..., None] * read[b, :, s + 1, states]).mean(0)
        close(attention.per_head[:, n], along_g(factor, written))
        close(attention.per_token[n], (written * factor.displacements).sum(-1) / (factor.displacements**2).sum(-1))
        by_token = np.array([skipped[words == token][:, states].mean(0) for token in range(len(factor.marginal))])
        close(attention.skip[n], along_g(factor, by_token))
        truth = rows(CONSTRAINED[HALF:, :, states]).reshape(HALF, 9, -1)
        close(attention.readout_r2[n], r2(recovered[..., states], truth))
        wanted = factor.lag_updates(7)[1:]
        missed, size = (factor.marginal @ (x**2).sum((0, 2)) for x in (written.sum(0)[1:7] - wanted, wanted))
        close(attention.update_error[n], missed / size)
        wiener = wiener_weights(PROCESS.factors[n], 9)
        close(attention.wiener[n], wiener / wiener[0])
    close(attention.largest_error(), np.abs(attention.alpha - attention.theory)[:, 1:7].max(1))

    coupling = measure.coupling(attention)
    close(coupling.matrix, np.transpose([(alpha[:, 1:] ** 2).mean((1, 2)) for alpha in attention.per_token]))
    shares = coupling.matrix / coupling.matrix.sum(0)
    close(coupling.effective_heads, np.exp(-(shares * np.log(shares)).sum(0)))


def test_raw_attention():
    raw = measure.raw_attention(MODEL, PROCESS)
    lags, expected = np.arange(1, 7), np.zeros((3, 2, 3))
    for head, n, choice in np.ndindex(expected.shape):
        shape = [0.4, 0.2][n] ** lags * [1, lags % 2 == 0, lags % 2 == 1][choice]
        profile = raw.profiles[head, 1:7]
        expected[head, n, choice] = 1 - np.linalg.lstsq(shape[:, None], profile)[1][0] / (6 * profile.var())
    close(raw.r2, expected.max(-1))
    close(raw.r2_all_lags, expected[..., 0])
    assert raw.best_pattern == np.array(["all", "even", "odd"])[expected.argmax(-1)].tolist()


@pytest.mark.parametrize(("context", "has_fit"), [(4, False), (5, True)])
def test_a_pattern_needs_three_lags_to_be_fitted(context, has_fit):
    raw = measure.raw_attention(untrained(Architecture(4, context, 4, (1,), 2, 0), init="default"), [0.7])
    assert (raw.best_pattern != [["none"]]) == np.isfinite(raw.r2).all() == has_fit


def test_belief_geometry():
    skip, middle = MODEL.resid_pre(TOKENS).numpy(), MODEL.resid_mid(TOKENS)
    streams = [*(skip + head_outputs(MODEL)[:, head] for head in range(3)), middle, MODEL.resid_post(middle)]
    results = measure.belief_geometry(MODEL, PROCESS)
    assert [(result.source, result.target) for result in results][2:] == [
        ("L0H2", "constrained"),
        ("all heads", "constrained"),
        ("after the MLP", "Bayes"),
    ]
    for result, stream, belief in zip(results, map(np.asarray, streams), [CONSTRAINED] * 4 + [BAYES], strict=True):
        recovered = (stream[HALF:] - stream[:HALF].mean(0)) @ readout(stream, belief) + belief[:HALF].mean(0)
        close(result.r2, [r2(recovered[..., states], belief[HALF:, :, states]) for states in STATES])
        close(np.hstack(result.recovered), recovered.reshape(-1, 5))
        close(np.hstack(result.truth), belief[HALF:].reshape(-1, 5))


def test_subspaces_and_ov_writes():
    subspaces, writes = measure.factor_subspaces(MODEL, PROCESS), measure.ov_writes(MODEL, PROCESS)
    for n, basis in enumerate(subspaces.bases):
        pooled = []
        for fixed in range(8):
            words = WORDS[:, fixed:HALF:8].copy()
            words[1 - n] = WORDS[1 - n, fixed]
            pooled.append(rows(MODEL.resid_mid(torch.tensor(np.insert(PROCESS.join(words), 0, 6, axis=1)))))
        _, lengths, directions = np.linalg.svd(np.vstack(pooled), full_matrices=False)
        close(np.abs(directions[: 2 - n] @ basis), np.eye(2 - n))
        close(subspaces.explained[n], (lengths[: 2 - n] ** 2).sum() / (lengths**2).sum())
    first, second = subspaces.bases
    overlap = ((first.T @ second) ** 2).sum()
    close(subspaces.overlaps, [[1, overlap], [overlap, 1]])
    close(subspaces.overlap, overlap)
    close(replace(subspaces, bases=[first] * 3, overlaps=np.arange(9).reshape(3, 3)).overlap, (1 + 2 + 5) / 3)

    span = np.linalg.qr(np.hstack(subspaces.bases))[0]

    def shares(vectors):
        first_share, second_share, both = (
            ((vectors @ b) ** 2).sum() / (vectors**2).sum() for b in (first, second, span)
        )
        return [first_share, second_share, 1 - both]

    close(subspaces.explained_together, 1 - shares(rows(MODEL.resid_mid(TOKENS[:HALF])))[2])
    weights = {name: weight.numpy() for name, weight in MODEL.weights.items()}
    circuits = (np.eye(8) - 1 / 8) @ np.diag(weights["ln1_w"]) @ weights["W_V"] @ weights["W_O"]
    close(writes.from_weights, [shares(circuit) for circuit in circuits])
    close(writes.realised, [shares(head_outputs(MODEL)[HALF:, head]) for head in range(3)])
    for cosines, basis in zip(writes.cosines, subspaces.bases, strict=True):
        units = np.array([(circuit @ basis).ravel() / np.linalg.norm(circuit @ basis) for circuit in circuits])
        close(cosines, units @ units.T)


def test_without_layer_norm_the_ov_circuit_is_not_centred():
    model = Transformer(replace(MODEL.architecture, layer_norm=False), dict(MODEL.weights) | {"ln1_w": torch.ones(8)})
    subspaces, circuit = measure.factor_subspaces(model, PROCESS), model.weights["W_V"][0] @ model.weights["W_O"][0]
    circuit = circuit.detach().numpy()
    share = ((circuit @ subspaces.bases[0]) ** 2).sum() / (circuit**2).sum()
    close(measure.ov_writes(model, PROCESS, subspaces).from_weights[0, 0], share)


def kl(exact, logits):
    return torch.xlogy(exact, exact / logits.double().softmax(-1)[..., :6]).sum(-1)


def test_the_token_shuffle_scores_all_factors_together():
    tokens, exact = TOKENS[: HALF // 2], SEQUENCES.predictions[: HALF // 2]
    shuffled = MODEL.unembed(MODEL.resid_post(MODEL.resid_mid(tokens, MODEL.pattern(tokens.roll(1, 0)))))
    close(
        measure.qk_interventions(MODEL, PROCESS).tokens, (kl(exact, shuffled) - kl(exact, MODEL(tokens))).mean(), 1e-6
    )


def survey(trial):
    prediction, probes, kernels = tallies = PredictionTally(trial), ProbeTally.of(trial), KernelTally(trial)
    run_tallies(trial, tallies)
    return SimpleNamespace(prediction=prediction.result(), probes=probes, kernels=kernels.result())


@pytest.mark.parametrize("first", [0, 4], ids=["trained", "in context"])
@pytest.mark.slow
def test_the_survey_of_a_deep_model(first, monkeypatch):
    monkeypatch.setattr("empirical.measure._trial._BATCH_ENTRIES", 9000)  # Several batches, and the last one short.
    model = random_model(1, 2)
    trial = Trial(
        OwnModel(model), ProcessSource(PROCESS), Vocabulary(tuple(range(6)), 6, in_context=bool(first)), 9, 2 * HALF
    )
    found, logits = survey(trial), model(TOKENS)
    seen = logits[..., :6] if first else logits
    by_position = kl(SEQUENCES.predictions, seen).mean(0)
    close(found.prediction.by_position, by_position)
    close([found.prediction.kl, found.prediction.trained_kl], [by_position[first:].mean()] * 2)
    close(found.prediction.alphabet_mass, 1 - logits.softmax(-1)[:, first:, 6].mean())

    one_hot = np.dstack([np.eye(len(f.marginal))[words] - f.marginal for f, words in zip(FACTORS, WORDS, strict=True)])
    codes = np.dstack([np.pad(one_hot, ((0, 0), (1 + lag, 0), (0, 0)))[:, :9] for lag in range(8)])

    def slopes(values):
        return np.linalg.lstsq(rows(codes[HALF:, first:]), rows(values[HALF:, first:]), rcond=1e-8)[0].reshape(8, 5, -1)

    def kernel(values):
        return [
            along_g(factor, slopes(values)[:, states, states]) for factor, states in zip(FACTORS, STATES, strict=True)
        ]

    probes = found.probes.result()
    for layer in range(3):
        stream = model.resid_mid(TOKENS, layer=layer)
        f = readout(stream[:, first:], CONSTRAINED[:, first:])
        close(found.kernels.stream[layer], kernel(stream.numpy() @ f), 1e-3)
        close(
            found.kernels.head[layer],
            [kernel(output @ f) for output in head_outputs(model, layer).swapaxes(0, 1)],
            1e-3,
        )
        read = found.probes.probe_of(layer)[0](model.resid_post(stream, layer=layer)[HALF:, first:]).reshape(-1, 5)
        truth = BAYES[HALF:, first:].reshape(-1, 5)
        close(probes.recovered[layer], read)
        close(probes.belief_r2[layer], 1 - ((read.numpy() - truth) ** 2).mean(0).sum() / truth.var(0).sum())
    close(found.kernels.belief, kernel(BAYES), 1e-3)
    joint = logits[..., :6].softmax(-1).unflatten(-1, (2, 3)).numpy()
    traces = np.einsum("kxx->kx", slopes(np.dstack([joint.sum(-2), joint.sum(-1)])))
    close(found.kernels.output, [traces[:, :3].sum(1) / 2, traces[:, 3:].sum(1)], 1e-3)
    assert untrained_r2(trial) == survey(replace(trial, model=trial.model.untrained())).probes.result().best_r2

    batch, causal = Batch(trial, trial.scoring), causal_test(trial, found.probes, [] if first else [8])
    other = torch.tensor(PROCESS.numeric().predictions(batch.unrelated.words))
    scored = slice(first, 9 if first else 8)
    edit = Edit(1, _Writer(*found.probes.probe_of(1)).change(batch))
    for measured, run in ((causal.unchanged, None), (causal.written[1], edit)):
        edited = trial.model.run(batch.tokens, run).logits
        close(measured, kl(other, edited[..., :6] if first else edited)[:, scored].mean())
    assert (causal.layers, len(causal.random)) == ([0, 1, 2], 3)
    assert not np.array_equal(batch.unrelated.words, batch.targets.words)


def test_a_belief_is_written_along_the_streams_own_variation_and_the_control_is_as_long():
    trial = Trial(OwnModel(MODEL), ProcessSource(PROCESS), Vocabulary(tuple(range(6)), 6, in_context=True), 9, 8)
    batch, generator = Batch(trial, range(4)), torch.Generator().manual_seed(0)
    stream, weights, root = (torch.randn(*s, generator=generator).double() for s in [(4, 9, 8), (8, 5), (8, 8)])
    probe = Affine(weights, torch.ones(5))
    writer = _Writer(probe, root.T @ root)
    change, random = (writer.change(batch, g)(stream) - stream for g in (None, generator))
    assert not change[:, :4].any()
    close(probe(stream + change)[:, 4:], batch.unrelated.bayes)
    shortest_when_whitened = (change @ weights) @ torch.linalg.pinv(root @ weights) @ root
    close(change, shortest_when_whitened)
    close(random.norm(dim=-1), change.norm(dim=-1))
    assert abs(torch.cosine_similarity(random.flatten(), change.flatten(), 0)) < 0.3
