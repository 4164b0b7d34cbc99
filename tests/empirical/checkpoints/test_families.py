"""One test for every kind of model: the logits are its own, and a removed head is one whose output weights are 0."""

import re

import pytest
import torch
import transformers

from empirical import as_model, mix_heads, remove_heads
from spectral import InputError

TOKENS = torch.randint(3, 11, (4, 7), generator=torch.Generator().manual_seed(0))
SIZES = {"vocab_size": 11, "hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4, "pad_token_id": 0}
SIZES |= {"bos_token_id": 1, "eos_token_id": 2, "max_position_embeddings": 9, "intermediate_size": 16}
GROUPED = {"num_key_value_heads": 2, "head_dim": 8}
FAMILIES = {
    "bloom": {},
    "codegen": {"rotary_dim": 4},
    "cohere": {"num_key_value_heads": 2},
    "falcon": {},
    "gemma": GROUPED,
    "gemma2": GROUPED | {"sliding_window": 4},
    "gemma3_text": GROUPED | {"sliding_window": 4},
    "gpt2": {},
    "gpt_bigcode": {},
    "gpt_neo": {"attention_types": [[["global", "local"], 1]], "window_size": 4},
    "gpt_neox": {},
    "gptj": {"rotary_dim": 4},
    "granite": {"num_key_value_heads": 2, "residual_multiplier": 0.5},
    "llama": GROUPED,
    "mistral": GROUPED | {"sliding_window": 4},
    "mixtral": GROUPED,
    "mpt": {"max_seq_len": 9},
    "olmo": {},
    "olmo2": {"num_key_value_heads": 2},
    "opt": {"ffn_dim": 16, "word_embed_proj_dim": 32},
    "phi": {},
    "phi3": {"num_key_value_heads": 2},
    "qwen2": {"num_key_value_heads": 2},
    "qwen3": GROUPED,
    "stablelm": {"num_key_value_heads": 2},
    "starcoder2": {"num_key_value_heads": 2},
}
OUTPUT = re.compile(r".*\.1\.(\w+\.)?\w*att(n|ention)\.(o_proj|out_proj|c_proj|dense)")


def hugging_face(family, attention=None, **changes):
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(family, **SIZES | FAMILIES.get(family, {}) | changes)
    module = transformers.AutoModelForCausalLM.from_config(config, attn_implementation=attention)
    for weight in module.parameters():
        weight.detach().add_(0.2 * torch.randn_like(weight))
    return module


def zero_head(module, head, heads):
    """Zero a head's part of the output weights of layer 1."""
    if hasattr(module, "blocks") and isinstance(module.blocks[1].attn.W_O, torch.nn.Parameter):
        module.blocks[1].attn.W_O.detach()[head] = 0
        return
    if hasattr(module, "blocks"):  # TransformerLens 4
        linear = module.blocks[1].attn.o
    else:
        (linear,) = [part for name, part in module.named_modules() if OUTPUT.fullmatch(name)]
    by_input = linear.weight.detach() if type(linear).__name__ == "Conv1D" else linear.weight.detach().T
    by_input.chunk(heads)[head].zero_()


def check(module, logits=lambda module, tokens: module(tokens), given=None, tolerance=1e-4):
    def near(first, second):
        return (first - second).norm() < tolerance * second.norm()

    given = module if given is None else given
    model, edited = as_model(given), remove_heads(given, [(1, 1)])
    heads = model.heads_by_layer[1]
    whole, read, removed = model(TOKENS), model.logits(TOKENS, lambda _, pattern: pattern), edited(TOKENS)
    unmixed = mix_heads(model, {0: torch.eye(heads)})(TOKENS)
    assert module.training
    own = logits(module.eval(), TOKENS)
    assert near(whole, own)
    assert near(read, own)
    assert near(unmixed, own)
    zero_head(module, 1, heads)
    assert near(removed, logits(module, TOKENS))
    assert not near(removed, own)
    return model


def of_hugging_face(module, tokens):
    return module(tokens).logits


@pytest.mark.slow
@pytest.mark.parametrize("attention", [None, "eager"])
@pytest.mark.parametrize("family", FAMILIES)
def test_hugging_face(family, attention):
    model = check(hugging_face(family, attention), of_hugging_face)
    assert (model.heads_by_layer, model.has_stream) == ((4, 4), True)
    rescales_its_heads = family in ("gemma2", "gemma3_text", "granite", "olmo2")
    assert model.has_head_outputs != rescales_its_heads

    predict = model.predictor()
    stepwise = torch.stack([predict(TOKENS[:, :length]) for length in range(1, 8)], 1)
    torch.testing.assert_close(stepwise, model(TOKENS), atol=1e-4, rtol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("family", ["gpt2", "llama", "bloom"])
def test_hugging_face_in_bfloat16(family):
    assert check(hugging_face(family).bfloat16(), of_hugging_face, tolerance=0.03).dtype == torch.bfloat16


@pytest.mark.slow
def test_transformer_lens(lens):
    check(lens["perturbed"](**lens["DEEP"] | {"d_vocab": 11, "n_ctx": 9}).train())


@pytest.mark.parametrize("fused", [True, False])
def test_nano_gpt(nano_gpt, fused):
    module = nano_gpt(fused=fused)
    model = check(module, lambda module, tokens: module(tokens, tokens)[0], lambda tokens: module(tokens, tokens)[0])
    assert model.has_head_outputs


@pytest.mark.parametrize("options", [{}, {"norm_first": True}, {"batch_first": False}], ids=str)
def test_transformer_encoder(encoder, options):
    assert check(encoder(**options)).has_head_outputs


@pytest.mark.slow
def test_a_compiled_model(encoder):
    module = encoder()
    check(module, given=torch.compile(module, backend="eager"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("family", "changes", "cause"),
    [
        ("gpt_oss", GROUPED | {"num_local_experts": 2, "num_experts_per_tok": 1}, "sink"),
        ("mamba", {}, "empirical.probe"),
        ("lfm2", {"num_key_value_heads": 2, "layer_types": ["conv", "full_attention"]}, "cannot all be found"),
        ("bert", {}, "sees later tokens"),
    ],
)
def test_a_family_whose_patterns_cannot_all_be_found_is_refused(family, changes, cause):
    with pytest.raises(InputError, match=cause):
        as_model(hugging_face(family, **changes))
