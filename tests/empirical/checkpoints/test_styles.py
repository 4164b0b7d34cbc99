"""One transformer, written in the styles that people use. Each must have the same layers, patterns and edits."""

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F

import empirical
from empirical import as_model, mix_heads, remove_heads
from spectral import InputError

TOKENS = torch.randint(11, (4, 7), generator=torch.Generator().manual_seed(0))
MIXING = {layer: np.random.default_rng(layer).normal(size=(3, 4)) for layer in (0, 1)}


def mask(length):
    return torch.full((length, length), -torch.inf).triu(1)


def usual(q, k, v):
    """Like the others, it takes and gives (batch, head, position, head width)."""
    return (q @ k.mT + mask(q.shape[2])).softmax(-1) @ v


def heads_last(q, k, v):
    scores = torch.einsum("bhik,bhjk->bijh", q, k) + mask(q.shape[2])[:, :, None]
    return torch.einsum("bijh,bhjk->bhik", F.softmax(scores, dim=2), v)


def positions_first(q, k, v):
    scores = torch.einsum("bhik,bhjk->ijbh", q, k) + mask(q.shape[2])[:, :, None, None]
    return torch.einsum("ijbh,bhjk->bhik", nn.Softmax(1)(scores), v)


def heads_between(q, k, v):
    scores = torch.einsum("bhik,bhjk->bihj", q, k) + mask(q.shape[2])[:, None]
    return torch.einsum("bihj,bhjk->bhik", torch.softmax(scores, -1), v)


def transposed(q, k, v):
    return (v.mT @ (k @ q.mT + mask(q.shape[2]).T).softmax(dim=-2)).mT


def heads_first(q, k, v):
    folded = [part.transpose(0, 1).flatten(0, 1) for part in (q, k, v)]
    return usual(*(part[:, None] for part in folded)).view(q.shape[1], len(q), *v.shape[2:]).transpose(0, 1)


def one_by_one(q, k, v):
    return torch.cat([usual(*parts) for parts in zip(*(part.split(1, 1) for part in (q, k, v)), strict=True)], 1)


def fused_in_two_groups(q, k, v):
    groups = zip(*(part.split(2, 1) for part in (q, k, v)), strict=True)
    return torch.cat([F.scaled_dot_product_attention(*parts, is_causal=True, scale=1) for parts in groups], 1)


def shared_keys(q, k, v):
    return F.scaled_dot_product_attention(q, k[:, :1], v[:, :1], is_causal=True, enable_gqa=True)


class Block(nn.Module):
    def __init__(self, attend, heads):
        super().__init__()
        self.attend, self.heads = attend, heads
        self.qkv, self.out, self.norm = nn.Linear(12, 36), nn.Linear(12, 12), nn.LayerNorm(12)

    def forward(self, stream):
        parts = self.qkv(self.norm(stream)).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        written = self.out(self.attend(*parts).to(stream).transpose(1, 2).flatten(2))
        return stream + F.dropout(written, 0.5, self.training)


class Net(nn.Module):
    def __init__(self, attend=usual, heads=3, returns=lambda logits, stream: logits):
        super().__init__()
        torch.manual_seed(0)
        self.embed, self.place, self.read = nn.Embedding(11, 12), nn.Embedding(9, 12), nn.Linear(12, 11)
        self.blocks, self.returns = nn.Sequential(Block(attend, heads), Block(attend, heads)), returns

    def forward(self, tokens):
        stream = self.blocks(self.embed(tokens) + self.place(torch.arange(tokens.shape[1])))
        return self.returns(self.read(stream), stream)


def shown(module):
    """Return what the edits give, with the gradient to the first layer's pattern."""
    edited, patterns = mix_heads(remove_heads(module, [(0, 1)]), MIXING), {}
    logits = edited.logits(TOKENS, patterns.setdefault, gradients=True)
    (gradient,) = torch.autograd.grad(logits.square().mean(), patterns[0])
    on_three = edited(TOKENS[:3, :3])  # As many rows and positions as heads.
    return logits, patterns, gradient, on_three, [layer.head_outputs() for layer in edited.run(TOKENS).layers]


@pytest.mark.parametrize(
    "attend", [heads_last, positions_first, heads_between, transposed, heads_first, one_by_one, fused_in_two_groups]
)
def test_the_way_in_which_attention_is_written_changes_nothing(attend):
    assert as_model(Net(attend)).heads_by_layer == (3, 3)
    torch.testing.assert_close(shown(Net(attend)), shown(Net()), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(("attend", "dtype"), [(one_by_one, torch.float64), (shared_keys, torch.bfloat16)])
def test_a_removed_head_is_one_whose_output_weights_are_zero(attend, dtype):
    module = Net(attend).to(dtype)
    whole, removed = as_model(module)(TOKENS), remove_heads(module, [(1, 0)])(TOKENS)
    module.eval().blocks[1].out.weight.detach()[:, :4] = 0
    assert (removed - module(TOKENS)).norm() < 0.1 * (removed - whole).norm()


@pytest.mark.parametrize(
    "attend",
    [
        usual,
        lambda q, k, v: usual(torch.zeros(q.shape), torch.zeros(k.shape), v),  # No layer changes a later pattern.
        lambda q, k, v: 0 * usual(q, k, v),  # As where the output weights start at 0.
        lambda q, k, v: usual(q, k, v).nan_to_num(),
    ],
)
def test_layers_of_one_head_are_not_taken_for_the_heads_of_one_layer(attend):
    assert as_model(Net(attend, heads=1)).heads_by_layer == (1, 1)


@pytest.mark.parametrize(
    "returns",
    [
        lambda logits, stream: (logits, None),
        lambda logits, stream: (logits.sum(), logits),
        lambda logits, stream: [stream, logits, [stream]],
        lambda logits, stream: {"hidden": stream, "scores": logits},
    ],
)
def test_the_logits_are_found_among_other_results(returns):
    assert as_model(Net(returns=returns))(TOKENS).equal(Net().eval()(TOKENS))


def test_chances_and_rows_of_positions_are_not_taken_for_what_is_needed():
    module = Net()
    refused = {
        r"\.log\(\)": Net(returns=lambda logits, stream: logits.softmax(-1)),
        r"tokens\.T": lambda tokens: module(tokens.T).transpose(0, 1),
    }
    for cause, given in refused.items():
        for function in (as_model, lambda model: empirical.kl_to_bayes(model, [0.7, 0.3])):
            with pytest.raises(InputError, match=cause):
                function(given)


def test_a_model_that_gives_no_gradients_says_so():
    with pytest.raises(InputError, match="no_grad"):
        as_model(torch.no_grad()(Net().forward)).logits(TOKENS, lambda _, pattern: pattern, gradients=True)


def test_attention_that_takes_positions_first_shows_its_heads_in_a_block_that_does_not():
    class Turning(nn.Module):
        def __init__(self):
            super().__init__()
            self.attention = nn.MultiheadAttention(12, 3, bias=False)

        def forward(self, stream):
            turned = stream.transpose(0, 1)
            return stream + self.attention(turned, turned, turned, attn_mask=mask(len(turned)))[0].transpose(0, 1)

    run = as_model(nn.Sequential(nn.Embedding(11, 12), Turning(), nn.Linear(12, 11))).run(TOKENS[:, :4])
    written = run.layers[0].after_mlp - run.embedding
    torch.testing.assert_close(run.layers[0].head_outputs().sum(2), written)
    torch.testing.assert_close(run.layers[0].before_mlp, run.layers[0].after_mlp)
