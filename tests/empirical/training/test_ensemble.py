"""The readable model against real TransformerLens, and the fast ensemble against the readable model."""

from dataclasses import replace
from pathlib import Path

import pytest
import torch
from torch.nn import functional as F

from empirical import Settings, Transformer
from empirical._configuration.configuration import Configuration, Execution, Group, Member, read_model_shape
from empirical._data.sampling import Sampler, Sequences
from empirical._model.transformer import Architecture, layer_shapes, weight_name
from empirical._training.batches import make_batches
from empirical._training.ensemble import Ensemble, split_heads
from empirical._training.trainer import Trainer, initial_model
from spectral._input.spectrum import read_factors

CPU = torch.device("cpu")
FLOAT32 = Execution("cpu", 1, "float32")


def member(heads, seed=0, zeta=(0.7, -0.5), **settings):
    return Member(Configuration.of("model", read_factors(zeta), Settings(**settings)), read_model_shape(heads), seed)


def test_logits_and_gradients_match_transformer_lens():
    recorded = torch.load(Path(__file__).parents[2] / "data" / "transformer_lens" / "v3-plain.pt")

    def renamed(tensors):
        return {"_".join(key.split(".")[-2 if "ln" in key else -1 :]): value for key, value in tensors.items()}

    model = Transformer(Architecture(10, 10, 24, (3,), 8, 96), renamed(recorded["state_dict"]))
    logits = model(recorded["tokens"])
    torch.testing.assert_close(logits, recorded["logits"])
    F.cross_entropy(logits.flatten(0, 1), recorded["following"].flatten()).backward()
    torch.testing.assert_close({name: w.grad for name, w in model.weights.items()}, renamed(recorded["gradients"]))


@pytest.mark.parametrize("exact_targets", [True, False])
@pytest.mark.parametrize(
    ("heads", "settings"),
    [
        ((2, 1), {}),
        ((2, 7), {"lag_only": True}),
        ((3, 5), {"width": 16}),
        ((1, 2), {"width": 24}),
        ((2, 1), {"width": 60, "lag_only": True, "zeta": (0.5,), "context": 14}),
        ((2, 1), {"context": 20}),  # So many rows that dead neurons are left out.
        ((2, 3), {"width": 32, "attention_only": True}),
        ((2, 3), {"width": 32, "attention_only": True, "lag_only": True}),
        (("1,1", "2,3"), {"width": 64}),
        (("0,1", "0,2"), {"width": 24, "lag_only": True}),
        ((1, 3), {"width": 16, "lag_only": True, "attention_only": True, "context": 3}),
        ((2, 3), {"width": 48, "zeta": (0.7, 0.4, -0.5), "context": 6}),
        (("1,1", "2,3"), {"width": 16}),
        (("2,1,1", "1,0,3"), {"width": 16, "lag_only": True}),
        (("0,2", "0,1"), {"width": 12, "attention_only": True, "context": 5}),
        (("1,0", "2,0"), {"width": 12, "attention_only": True, "lag_only": True}),
        (("1,1,1,1", "1,2,1,1"), {"width": 24, "head_width": 4}),
    ],
)
def test_the_ensemble_has_each_models_own_loss_and_gradient(heads, settings, exact_targets):
    members = [member(count, seed, init="default", **settings) for seed, count in enumerate(heads)]
    models, generator = [initial_model(m) for m in members], torch.Generator().manual_seed(0)
    for weight in (weight for model in models for weight in model.parameters()):
        weight.data += 0.1 * torch.randn(weight.shape, generator=generator)
    if "b_in" in models[0].weights:
        models[0].weights["b_in"].data[::3] = -20  # Neurons that are never on.
    configuration = members[0].configuration
    data = Sampler([configuration.source.oracle.process] * 2, configuration.settings.context, CPU).sample([0, 1], 0, 32)
    ensemble = Ensemble(models, CPU, torch.float32)
    batch, nudge = make_batches(data, 32, exact_targets)[0], torch.zeros(())
    loss = ensemble.loss(batch, nudge)
    loss.backward()
    by_autograd = tuple(weight.grad for weight in ensemble.weights.values())
    torch.testing.assert_close(ensemble.gradients(batch, nudge, list(ensemble.weights.values())), by_autograd)

    for index, model in enumerate(models):
        targets = F.pad(data.predictions[index].float(), (0, 1)) if exact_targets else data.following[index]
        alone = F.cross_entropy(model(data.tokens[index]).flatten(0, 1), targets.flatten(0, 1))
        alone.backward()
        loss = loss - alone
        gradients = split_heads({name: w.grad[index] for name, w in ensemble.weights.items()}, model.architecture)
        torch.testing.assert_close(gradients, {name: w.grad for name, w in model.weights.items()})
        torch.testing.assert_close(ensemble.model(index).state_dict(), model.state_dict(), rtol=0, atol=0)
    assert abs(loss) < 1e-5


@pytest.mark.parametrize("with_offsets", [False, True])
@pytest.mark.parametrize(
    "settings", [{}, {"context": 20}, {"width": 16}, {"width": 32, "attention_only": True, "lag_only": True}]
)
def test_offsets_join_the_logits_and_nothing_is_learnt_after_a_sequences_end(settings, with_offsets):
    members = [member(heads, heads, init="default", **settings) for heads in (1, 2)]
    models, generator = [initial_model(m) for m in members], torch.Generator().manual_seed(0)
    shape = (2, 32, models[0].architecture.context)
    offsets = torch.randn(*shape, 9, generator=generator) * with_offsets
    real = torch.arange(shape[-1]) < torch.randint(1, 2 * shape[-1], (2, 32, 1), generator=generator)
    following = torch.randint(9, shape, generator=generator)
    data = Sequences(following, 9, offsets=offsets if with_offsets else None, real=real)
    ensemble = Ensemble(models, CPU, torch.float32)
    found = ensemble.gradients(make_batches(data, 32, False)[0], torch.zeros(()), list(ensemble.weights.values()))
    for index, model in enumerate(models):
        logits = model(data.tokens[index]) + F.pad(offsets[index], (0, 1))
        (F.cross_entropy(logits.mT, following[index], reduction="none") * real[index]).mean().backward()
        gradients = {name: gradient[index] for name, gradient in zip(ensemble.weights, found, strict=True)}
        expected = {name: weight.grad for name, weight in model.weights.items()}
        torch.testing.assert_close(split_heads(gradients, model.architecture), expected)


def in_lens_layout(weights, architecture):
    """Weights or gradients under the names and shapes of TransformerLens 4, whose linear maps are transposed."""
    state = {"embed.weight": weights["W_E"], "pos_embed.weight": weights["W_pos"]}
    state |= {"ln_final.weight": weights["ln_final_w"], "ln_final.bias": weights["ln_final_b"]}
    state |= {"unembed.weight": weights["W_U"].T, "unembed.bias": weights["b_U"]}
    for layer in range(architecture.layers):
        w = {name: weights[weight_name(name, layer)] for name in layer_shapes(architecture, layer)}
        block = {f"attn.{k.lower()}": (w[f"W_{k}"].mT.flatten(0, 1), w[f"b_{k}"].flatten()) for k in "QKV"}
        block["attn.o"] = (w["W_O"].flatten(0, 1).T, w["b_O"])
        block |= {f"mlp.{k}": (w[f"W_{k}"].T, w[f"b_{k}"]) for k in ("in", "out")}
        block |= {k: (w[f"{k}_w"], w[f"{k}_b"]) for k in ("ln1", "ln2")}
        for part, (weight, bias) in block.items():
            state |= {f"blocks.{layer}.{part}.weight": weight, f"blocks.{layer}.{part}.bias": bias}
    return state


@pytest.mark.slow
def test_a_deep_ensemble_has_the_gradients_of_transformer_lens():
    pytest.importorskip("transformer_lens", reason="needs transformer-lens")
    from transformer_lens.config import TransformerBridgeConfig
    from transformer_lens.model_bridge import TransformerBridge

    members = [member([heads] * 4, heads, init="default", width=16, head_width=4) for heads in (1, 2)]
    models = [initial_model(m) for m in members]
    data = Sampler([members[0].configuration.source.oracle.process] * 2, 10, CPU).sample([0, 1], 0, 32)
    ensemble = Ensemble(models, CPU, torch.float32)
    ensemble.loss(make_batches(data, 32, exact_targets=False)[0], torch.zeros(())).backward()
    for index, model in enumerate(models):
        a = model.architecture
        sizes = {"n_layers": 4, "d_model": 16, "n_heads": a.heads, "d_head": 4, "d_mlp": 64, "n_ctx": 10, "d_vocab": 10}
        lens = TransformerBridge.boot_native(
            TransformerBridgeConfig(**sizes, act_fn="relu", normalization_type="LN"), device="cpu"
        )
        lens.load_state_dict(in_lens_layout(model.weights, a))
        F.cross_entropy(lens(data.tokens[index]).flatten(0, 1), data.following[index].flatten()).backward()
        theirs = {name: weight.grad for name, weight in lens.state_dict(keep_vars=True).items()}
        ours = split_heads({name: weight.grad[index] for name, weight in ensemble.weights.items()}, a)
        untrained = {"unembed.bias": None}  # TransformerLens 4 holds this one at 0.
        torch.testing.assert_close(in_lens_layout(ours, a) | untrained, theirs)


@pytest.mark.parametrize(("preset", "shape", "other"), [("fast", 2, 7), ("paper", 2, 7), ("fast", "1,2", "3,1")])
def test_a_member_steps_as_it_would_alone(preset, shape, other):
    ours = member(shape, 3, preset=preset)
    alone = Trainer(Group((ours,), FLOAT32))
    together = Trainer(Group((member(other, 1, zeta=(0.5, 0.1), preset=preset), ours), FLOAT32))
    alone.advance()
    together.advance()
    tokens = torch.tensor([[9, 0, 4, 8, 2, 1, 1, 7, 3, 5]])
    assert not torch.allclose(alone.ensemble.model(0)(tokens), initial_model(ours)(tokens), atol=1e-3)
    torch.testing.assert_close(together.ensemble.model(1)(tokens), alone.ensemble.model(0)(tokens))


@pytest.mark.parametrize(("width", "dead_neurons"), [(24, 0), (120, 300), (120, 480)])
def test_the_paper_preset_is_plain_adam_on_sampled_tokens(width, dead_neurons):
    ours = member(2, 5, preset="paper", width=width)
    trainer, model = Trainer(Group((ours,), FLOAT32)), initial_model(ours)
    trainer.ensemble.weights["b_in"].data[..., :dead_neurons] = -20
    model.weights["b_in"].data[:dead_neurons] = -20
    optimiser, sampler = (
        torch.optim.Adam(model.parameters(), 5e-4),
        Sampler([ours.configuration.source.oracle.process], 10, CPU),
    )
    for step in range(5):
        data = sampler.sample([5], 128 * step, 128)
        optimiser.zero_grad()
        F.cross_entropy(model(data.tokens[0]).flatten(0, 1), data.following[0].flatten()).backward()
        optimiser.step()
        trainer.advance()
    torch.testing.assert_close(trainer.ensemble.model(0)(data.tokens[0]), model(data.tokens[0]), atol=1e-4, rtol=0)


@pytest.mark.parametrize("settings", [{"width": 24}, {"width": 64}, {"preset": "paper"}])
def test_bfloat16_products_stay_close_to_float32(settings):
    tokens, logits = torch.tensor([[9, 0, 4, 8]]), []
    for precision in ("float32", "bfloat16"):
        trainer = Trainer(Group((member(2, **settings),), replace(FLOAT32, mlp_precision=precision)))
        for _ in range(10):
            trainer.advance()
        logits.append(trainer.ensemble.model(0)(tokens))
    assert 0 < (logits[0] - logits[1]).abs().max() < 1e-2


def paper_gradients(precision, heads, dead_neurons):
    trainer = Trainer(
        Group((member(heads, preset="paper", init="default"),), replace(FLOAT32, mlp_precision=precision))
    )
    weights = trainer.ensemble.weights
    weights["b_in"].data[..., :dead_neurons] = -20
    data = Sampler([read_factors((0.7, -0.5))], 10, CPU).sample([0], 0, 128)
    batch = make_batches(data, 128, exact_targets=False)[0]
    return dict(zip(weights, trainer.ensemble.gradients(batch, torch.zeros(()), list(weights.values())), strict=True))


@pytest.mark.parametrize(("heads", "dead_neurons"), [(2, 0), (2, 301), (6, 301)])
def test_bfloat16_gradients_stay_close_to_float32(heads, dead_neurons):
    exact, rounded = (paper_gradients(precision, heads, dead_neurons) for precision in ("float32", "bfloat16"))
    for name, gradient in exact.items():
        assert (rounded[name] - gradient).norm() < 0.1 * gradient.norm(), name  # Rounding flips a few of the ReLUs.
    assert not rounded["W_in"][..., :dead_neurons].any()


@pytest.mark.parametrize("exact_targets", [False, True])
def test_spare_rows_fill_the_tiles_and_count_for_nothing(exact_targets):
    data = Sampler([read_factors((0.7, -0.5))], 10, CPU).sample([0], 0, 5)
    batch = make_batches(data, 5, exact_targets=exact_targets)[0]
    used = 1 + 9 * 5  # BOS, and then each sequence's own rows.
    assert batch.targets.shape[-1] == 48
    assert batch.row_of_position.max() == used - 1
    assert not batch.targets[..., used:].any()


def test_dying_neurons_leave_few_sizes_of_product(monkeypatch):
    sizes, real = set(), torch.bmm

    def recording(left, right):
        sizes.add((left.shape, right.shape))
        return real(left, right)

    monkeypatch.setattr(torch, "bmm", recording)
    paper_gradients("float32", 2, 305)
    first = set(sizes)
    for dead_neurons in (306, 308, 310):
        paper_gradients("float32", 2, dead_neurons)
    assert sizes == first
    paper_gradients("float32", 2, 400)
    assert sizes != first


@pytest.mark.parametrize("settings", [{"width": 24}, {"preset": "paper"}])
def test_a_diverged_member_leaves_the_others_untouched(settings):
    trainers = [Trainer(Group((member(2, 0, **settings), member(2, 1, **settings)), FLOAT32)) for _ in range(2)]
    trainers[1].ensemble.weights["W_E"].data[0] = torch.nan
    for trainer in trainers * 3:
        trainer.advance()
    assert trainers[1].ensemble.model(0).weights["W_U"].isnan().all()
    torch.testing.assert_close(*(trainer.ensemble.model(1).state_dict() for trainer in trainers), rtol=0, atol=0)


def test_the_model_options():
    small, default = (initial_model(member(2, init=init)).weights for init in ("small", "default"))
    assert 0.0199 < small["W_in"].abs().max() <= 0.02
    assert default["W_in"].std().item() == pytest.approx(0.8 / 120**0.5, rel=0.02)

    trainer = Trainer(Group((member(7, one_hot=True, lag_only=True, attention_only=True),), FLOAT32))
    trainer.advance()
    model = trainer.ensemble.model(0)
    assert torch.equal(model.weights["W_E"], torch.eye(10, 120))
    assert model.weights["W_Q"].shape == (7, 120, 17)
    assert "W_in" not in model.weights
    pattern = model.pattern(torch.tensor([[9, 0, 1], [9, 5, 5]]))
    assert torch.equal(pattern[0], pattern[1])


def test_vanishing_moments_are_cleared_before_they_are_subnormal():
    trainer = Trainer(Group((member(1, width=12, zeta=(0.5,), context=3),), FLOAT32))
    trainer.advance()
    trainer.ensemble.weights["b_in"].data[:] = -20
    moment = trainer._optimiser.state()["first.W_out"].fill_(1e-22)
    while trainer.step <= 100:
        assert moment.min() >= torch.finfo().tiny
        trainer.advance()
    assert not moment.any()
