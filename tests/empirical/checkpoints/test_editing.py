"""Any PyTorch model as a `Model`: its sizes, its edits, and the causes for which one is refused."""

import inspect
import json

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F

import empirical
import spectral
from empirical import as_model, mix_heads, remove_heads
from empirical._checkpoints.editing import write_mixing
from empirical._model.transformer import Architecture, untrained
from spectral import InputError

TOKENS = torch.randint(11, (4, 7), generator=torch.Generator().manual_seed(0))
MIXING = np.random.default_rng(0).normal(size=(3, 4))


def wrapped(module):
    return lambda tokens: module(tokens, tokens)[0]


def ours(**options):
    return untrained(Architecture(11, 9, 12, (3, 3), 4, 8, **options), init="default")


class Bare(nn.Module):
    """One layer of raw parameters, which are indexed and sliced."""

    def __init__(self, context=9):
        super().__init__()
        self.table, self.readout = nn.Parameter(torch.randn(11, 6)), nn.Parameter(torch.randn(6, 10))
        self.positions = nn.Parameter(torch.randn(1, context, 6)) if context else None

    def forward(self, tokens):
        stream = self.table[tokens] + (0 if self.positions is None else self.positions[..., : tokens.shape[1], :])
        heads = stream.unflatten(-1, (2, 3)).transpose(1, 2)
        mixed = F.scaled_dot_product_attention(heads, heads, heads, is_causal=True)
        return {"logits": (stream + mixed.transpose(1, 2).flatten(2)) @ self.readout}


def test_the_sizes_of_a_plain_model_are_read_off_its_tables(nano_gpt, encoder):
    modules = [wrapped(nano_gpt()), wrapped(nano_gpt(fused=False)), encoder(outputs=10), encoder().forward]
    assert {(m.vocabulary, m.context, m.heads_by_layer) for m in map(as_model, modules)} == {(11, 9, (3, 3))}
    for context in (9, None):
        model = as_model(Bare(context))
        assert (model.vocabulary, model.context, model.heads_by_layer) == (11, context, (2,))


@pytest.mark.parametrize("options", [{}, {"lag_only": True}])
def test_removing_heads_of_our_model_is_zeroing_their_output_weights(options):
    model = ours(**options)
    edited = remove_heads(remove_heads(model, torch.tensor([[0, 2]])), np.array([[1, 0], [1, 1]]))
    weights = {name: weight.detach().clone() for name, weight in model.weights.items()}
    weights["W_O"][2] = weights["layer1_W_O"][:2] = 0
    by_hand = empirical.Transformer(model.architecture, weights)(TOKENS)
    torch.testing.assert_close([edited(TOKENS), edited.run(TOKENS).logits], [by_hand, by_hand])


def test_a_mixed_pattern_is_the_formula_entry_by_entry(encoder):
    module = encoder()
    own, mixed = as_model(module).patterns(TOKENS)[1][0], mix_heads(module, {1: MIXING}).patterns(TOKENS)[1][0]
    expected = np.zeros(own.shape)
    for head, destination in np.ndindex(3, 7):
        for source in range(1, destination + 1):
            patterns = [*own[:, destination, source], source == destination]
            expected[head, destination, source] = MIXING[head] @ patterns
        expected[head, destination, 0] = 1 - expected[head, destination].sum()
    np.testing.assert_allclose(mixed, expected, atol=1e-5)
    torch.testing.assert_close(mix_heads(module, {0: np.eye(3)})(TOKENS), module.eval()(TOKENS))


def test_sharing_one_heads_pattern_is_copying_its_queries_and_keys():
    model = ours()
    weights = {name: weight.detach().clone() for name, weight in model.weights.items()}
    for name in ("W_Q", "W_K"):
        weights[name][:] = weights[name][1].clone()
    shared = mix_heads(model, {0: torch.tensor([[0, 1, 0]] * 3)})
    torch.testing.assert_close(shared(TOKENS), empirical.Transformer(model.architecture, weights)(TOKENS))


def test_a_mixing_file_gives_the_same_model_and_fits_no_other(tmp_path):
    model, path = as_model(ours()), tmp_path / "mixing.json"
    write_mixing(path, model, {1: MIXING})
    assert mix_heads(model, path)(TOKENS).equal(mix_heads(model, {1: MIXING})(TOKENS))
    stored = "tests/data/stored/format-1/outputs/mixing.json"
    assert mix_heads(model, stored)(TOKENS).equal(mix_heads(model, path)(TOKENS))
    with pytest.raises(InputError, match=r"\[3, 3\] heads"):
        mix_heads(Bare(), path)
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format_version": 2}))
    with pytest.raises(InputError, match="upgrade"):
        mix_heads(model, path)
    path.write_text("mine")
    with pytest.raises(InputError, match="left as it is"):
        write_mixing(path, model, {})


@pytest.mark.parametrize(
    ("edit", "given", "cause"),
    [
        (remove_heads, (0, 1), "list of pairs"),
        (remove_heads, [(2, 0)], "layer 2"),
        (remove_heads, [(0, 3)], "head 3"),
        (remove_heads, [(0, -1)], "negative"),
        (mix_heads, np.eye(3), "layer: matrix"),
        (mix_heads, {0: np.eye(2)}, r"shape \(3, 4\)"),
        (mix_heads, {0: np.full((3, 4), np.nan)}, "not finite"),
        (mix_heads, {0: 1j * np.eye(3)}, "real numbers"),
        (mix_heads, "no-such-file.json", "No such file"),
    ],
)
def test_a_wrong_edit_is_named(edit, given, cause):
    with pytest.raises(InputError, match=cause):
        edit(ours(), given)


def test_the_callers_model_is_left_as_it_was(nano_gpt):
    module = nano_gpt().train()
    module.transformer.h[0].eval()
    module.transformer.wpe.requires_grad_(False)

    def state():
        modes = [(part.training, len(part._forward_hooks), len(part._forward_pre_hooks)) for part in module.modules()]
        weights = [(weight.tolist(), weight.requires_grad, weight.grad) for weight in module.parameters()]
        return modes, weights, torch.get_rng_state().tolist(), dict(nn.modules.module._global_forward_pre_hooks)

    before, patterns = state(), {}
    edited = mix_heads(remove_heads(wrapped(module), [(0, 0)]), {1: MIXING})
    edited.run(TOKENS)
    edited.untrained()
    edited.logits(TOKENS, patterns.setdefault, gradients=True).sum().backward()
    with pytest.raises(ZeroDivisionError):
        edited.logits(TOKENS, lambda *_: 1 / 0)
    assert state() == before


def test_a_model_runs_on_its_own_device(nano_gpt, other_device):
    module, own = nano_gpt(fused=False), ours()
    for given, moved in ((wrapped(module), module), (own, own)):
        expected = mix_heads(remove_heads(given, [(0, 0)]), {1: MIXING})(TOKENS)
        moved.to(other_device)
        edited = mix_heads(remove_heads(given, [(0, 0)]), {1: MIXING})
        assert edited(TOKENS).device == next(moved.parameters()).device == other_device
        torch.testing.assert_close([edited(TOKENS).cpu(), edited.run(TOKENS).logits], [expected, expected])


@pytest.mark.parametrize("options", [{}, {"lag_only": True}])
def test_predicting_step_by_step_gives_the_same_logits(options):
    for model in (as_model(ours(**options)), remove_heads(ours(**options), [(0, 0)])):
        predict = model.predictor()
        stepwise = torch.stack([predict(TOKENS[:, :length]) for length in (2, 3, 7)], 1)
        torch.testing.assert_close(stepwise, model(TOKENS)[:, [1, 2, 6]])


def test_the_kl_to_bayes_is_that_of_all_words_and_needs_no_attention(encoder):
    process = spectral.mess3(0.1, 0.7)
    arrays = process.numeric()
    words = torch.cartesian_prod(*[torch.arange(3)] * 3)
    chances = torch.tensor(
        [(arrays.start @ np.linalg.multi_dot(arrays.matrices[word])).sum() for word in words.numpy()]
    )
    entropy = -(chances * chances.log()).sum() / 3
    recurrent = nn.Sequential(nn.Embedding(4, 4), nn.GRU(4, 4, batch_first=True))
    for module, run in ((encoder(vocabulary=4, outputs=3, context=3), lambda x: x), (recurrent, lambda x: x[0])):
        random = torch.get_rng_state()
        kl = empirical.kl_to_bayes(module.train(), process, context=3)
        assert module.training
        assert random.equal(torch.get_rng_state())
        logits = run(module.eval()(F.pad(words[:, :-1], (1, 0), value=3)))
        loss = chances @ F.cross_entropy(logits.mT, words, reduction="none").mean(1).double()
        assert kl == pytest.approx((loss - entropy).item(), rel=0.03)


def test_an_untrained_control_keeps_nothing_of_the_weights_or_is_left_out(encoder):
    first, second = (as_model(encoder()).untrained() for _ in range(2))
    assert first(TOKENS).equal(second(TOKENS))
    assert as_model(Bare()).untrained() is None


class Recurrent(nn.Module):
    def __init__(self, then=None):
        super().__init__()
        self.embedding, self.lstm, self.then = nn.Embedding(11, 11), nn.LSTM(11, 11, batch_first=True), then

    def forward(self, tokens):
        return self.lstm(self.embedding(tokens))[0] + (self.then(tokens) if self.then else 0)


class Deaf(empirical.Model):
    vocabulary, context, heads_by_layer = 3, 4, (1,)

    def forward(self, tokens, edit):
        return torch.eye(3)[tokens]


def test_a_model_that_cannot_be_measured_is_refused_with_the_cause(nano_gpt, encoder):
    module = encoder()
    refused = [
        (nano_gpt(), r"lambda tokens: model\(tokens, tokens\)\[0\]"),
        (Recurrent(), "no attention pattern.*empirical.probe"),
        (Recurrent(then=module), "cannot all be found"),
        (encoder(causal=False), "sees later tokens"),
        (lambda tokens: F.dropout(module(tokens)), "between two runs"),
        (lambda tokens: module(tokens) * torch.nan, "not numbers"),
        (lambda tokens: module(tokens).mT, "batch, position, vocabulary"),
        (lambda tokens: None, "no logits"),
        (module.encoder, "cannot be run on a few token ids"),
        (Deaf(), "must pass patterns"),
        (module.state_dict(), "state dict"),
        (type(module), "class"),
        (None, "NoneType"),
    ]
    for given, cause in refused:
        with pytest.raises(InputError, match=cause):
            as_model(given)


def test_a_model_whose_logits_change_under_the_hook_is_refused(encoder):
    module = encoder()

    def other_path(tokens):  # As a library does that keeps a fast path for plain tensors.
        return module(tokens) * (2 if torch.overrides.has_torch_function([tokens]) else 1)

    with pytest.raises(InputError, match="logits change"):
        as_model(other_path)


def test_no_public_function_answers_a_wrong_model_with_a_raw_error(nano_gpt):
    class Unfinished(empirical.Model):
        def forward(self, tokens, edit):
            return tokens

    others = {"process": [0.7], "source": [0.7], "heads": [(0, 0)], "mixing": {}}
    public = [getattr(package, name) for package in (empirical, empirical.measure) for name in package.__all__]
    takers = [f for f in public if inspect.isfunction(f) and "model" in inspect.signature(f).parameters]
    assert len(takers) > 10
    for function in takers:
        rest = [p for p in inspect.signature(function).parameters.values() if p.name != "model"]
        arguments = {p.name: others[p.name] for p in rest if p.name in ("process", "source") or p.default is p.empty}
        for model in (None, 3, {"W_E": 1}, np.eye(3), nn.Linear(3, 3), nano_gpt(), Unfinished(), len, "no-such.pt"):
            with pytest.raises(InputError):
                function(model, **arguments)
